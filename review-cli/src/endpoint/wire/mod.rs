//! The request and response formats of the three protocols. This module does no I/O.

mod chat;
mod messages;
mod request;
mod responses;
mod turn;
mod usage;

pub(super) use request::ModelRequest;
use review_core::reviewer::Turn;
use serde_json::Value;
pub(super) use turn::{Assembler, StreamStatus};

use super::dialect::{Feature, Protocol};

impl Protocol {
    /// Returns the URL path for a request. `base` is the endpoint's path, which may already end with the
    /// protocol's suffix.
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

    /// Parses `reply` as the model's turn at position `index` in the chat. Returns `None` if the reply
    /// contains no turn.
    pub(super) fn turn(self, reply: Value, index: usize) -> serde_json::Result<Option<Turn>> {
        match self {
            _ if reply.is_null() => Ok(None),
            Self::Chat => chat::turn(reply, index),
            Self::Responses => responses::turn(reply),
            Self::Messages => messages::turn(reply),
        }
    }
}

impl ModelRequest<'_> {
    pub(super) fn body(self) -> Value {
        let mut body = match self.dialect.protocol {
            Protocol::Chat => chat::body(self),
            Protocol::Responses => responses::body(self),
            Protocol::Messages => messages::body(self),
        };
        body["model"] = self.model.into();
        body["stream"] = self.dialect.supports(Feature::Stream).into();
        body
    }
}
