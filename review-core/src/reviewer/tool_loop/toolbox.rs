//! The tools of one [`ToolLoop`](super::ToolLoop): ours, and the embedder's.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;

use super::{arguments::Failure, tools};
use crate::{
    reviewer::{Attestation, Capability, Evidence, Request, ReviewerError, ToolCall, ToolSpec},
    secrets,
    snapshot::Snapshot,
    text,
};

const MAX_RESULT_BYTES: usize = 24_000;
const MAX_ERROR_CHARS: usize = 500;

/// A tool of your own for a [`ToolLoop`](super::ToolLoop), such as a look-up in a tracker.
///
/// Its result is masked, cut to size and fenced as data, like that of the built-in tools.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Tool: Send + Sync {
    /// What the model is told of it.
    fn spec(&self) -> ToolSpec;

    /// What it can do, which is taken on trust. A reviewer only reads, so with anything but
    /// [`Capability::Observe`] the review is blocked before it starts.
    fn capability(&self) -> Capability;

    /// Answers a call. The `arguments` are JSON that a model wrote, under a change's influence. An
    /// error goes to the model, which may try again.
    async fn call(&self, arguments: &str, snapshot: &dyn Snapshot) -> Result<String, String>;
}

pub(super) struct Toolbox {
    pub(super) specs: Cow<'static, [ToolSpec]>,
    own: Vec<(&'static str, Arc<dyn Tool>)>,
}

impl Toolbox {
    pub(super) fn new() -> Self {
        static BUILT_IN: LazyLock<Vec<ToolSpec>> = LazyLock::new(tools::specs);
        Self { specs: Cow::Borrowed(&BUILT_IN), own: Vec::new() }
    }

    pub(super) fn add(&mut self, tool: Arc<dyn Tool>) {
        let spec = tool.spec();
        self.own.push((spec.name, tool));
        self.specs.to_mut().push(spec);
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.specs.iter().any(|spec| spec.name == name)
    }

    pub(super) fn own_names(&self) -> impl Iterator<Item = &str> {
        self.own.iter().map(|(name, _)| *name)
    }

    pub(super) fn attest(&self) -> Result<Attestation, ReviewerError> {
        for (name, tool) in &self.own {
            if tool.capability() != Capability::Observe {
                return Err(ReviewerError::Failed(format!(
                    "the tool {name:?} does more than observe, and a reviewer may only read"
                )));
            } else if self.specs.iter().filter(|spec| spec.name == *name).count() > 1 {
                return Err(ReviewerError::Failed(format!("two tools are called {name:?}")));
            }
        }
        let tools = self.specs.iter().map(|spec| spec.name.into()).collect();
        Ok(if self.own.is_empty() {
            Attestation::ReadOnly { tools }
        } else {
            Attestation::Declared { tools }
        })
    }

    /// Answers `call` in at most about `room` bytes, masked and fenced as data.
    pub(super) async fn run(
        &self,
        call: &ToolCall,
        request: &Request,
        room: usize,
        evidence: &mut Evidence,
    ) -> Result<String, ReviewerError> {
        let room = room.min(MAX_RESULT_BYTES);
        let result = match self.own.iter().find(|(name, _)| *name == call.name) {
            Some((_, tool)) => {
                let masked = |text: String| secrets::mask(&text).into_owned();
                tool.call(&call.arguments, &**request.view.files())
                    .await
                    .map(masked)
                    .map_err(|error| Failure::Told(masked(error)))
            }
            None if self.has(&call.name) => tools::answer(call, request, room).await,
            None => {
                let names = Vec::from_iter(self.specs.iter().map(|spec| spec.name)).join(", ");
                Err(Failure::Told(format!(
                    "no such tool; there are only {names}. When you are done, answer in a plain message"
                )))
            }
        };
        match result {
            Ok(result) if result.len() > room => {
                let kept = &result[..result.floor_char_boundary(room)];
                let kept = kept.rsplit_once('\n').map_or(kept, |(lines, _)| lines);
                Ok(text::fenced("text", &text::visible(kept))
                    + "The result was cut here. Ask for less, or for the rest.")
            }
            Ok(result) => Ok(text::fenced("text", &text::visible(&result))),
            Err(Failure::Told(problem)) => {
                Ok(format!("Error: {}", text::cut(&text::visible(&problem), MAX_ERROR_CHARS)))
            }
            Err(Failure::Outside(path)) => {
                evidence.denied_reads.push(path);
                Ok("Error: only paths inside the repository exist, relative to its root.".into())
            }
            Err(Failure::Source(error)) => Err(ReviewerError::Unavailable {
                message: format!("a tool could not read the code: {error}"),
                retry_after: None,
            }),
        }
    }
}

/// Whether `text` holds a call in a chat template's own notation, which the server did not parse.
pub(super) fn is_call_as_text(text: &str) -> bool {
    const OPENINGS: [&str; 5] =
        ["<tool_call>", "<function=", "<function_calls>", "[TOOL_CALLS]", "<｜tool"];
    let after_thinking = text.split_once("</think>").map_or(text, |(_, rest)| rest);
    let before_the_answer = after_thinking.split("REVIEW_SUMMARY_BEGIN").next().unwrap_or_default();
    let mut lines = before_the_answer.lines().map(str::trim_start);
    lines.any(|line| OPENINGS.iter().any(|opening| line.starts_with(opening)))
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.specs.iter().map(|spec| spec.name)).finish()
    }
}
