//! The three APIs' requests and replies. Nothing here does I/O.

mod ask;
mod chat;
mod messages;
mod responses;
mod turn;
mod usage;

pub(super) use ask::Ask;
use review_core::reviewer::Turn;
use serde_json::Value;
pub(super) use turn::{Assembler, Delta};

use super::dialect::{Extra, Wire};

impl Wire {
    /// The request's path, from an endpoint's that may already be that.
    pub(super) fn path(self, base: &str) -> String {
        let openai = base.trim_end_matches("/chat/completions").trim_end_matches("/responses");
        match self {
            Self::Chat => format!("{openai}/chat/completions"),
            Self::Responses => format!("{openai}/responses"),
            Self::Messages => {
                format!(
                    "{}/v1/messages",
                    base.trim_end_matches("/v1/messages").trim_end_matches("/v1")
                )
            }
        }
    }

    pub(super) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Chat => Box::<chat::Stream>::default(),
            Self::Responses => Box::<responses::Stream>::default(),
            Self::Messages => Box::<messages::Stream>::default(),
        }
    }

    /// The turn with this index in its chat. `None` if the reply has none.
    pub(super) fn turn(self, reply: Value, index: usize) -> serde_json::Result<Option<Turn>> {
        match self {
            _ if reply.is_null() => Ok(None),
            Self::Chat => chat::turn(reply, index),
            Self::Responses => responses::turn(reply),
            Self::Messages => messages::turn(reply),
        }
    }
}

impl Ask<'_> {
    pub(super) fn body(self) -> Value {
        let mut body = match self.dialect.wire {
            Wire::Chat => chat::body(self),
            Wire::Responses => responses::body(self),
            Wire::Messages => messages::body(self),
        };
        body["model"] = self.model.into();
        body["stream"] = self.dialect.takes(Extra::Stream).into();
        body
    }
}
