//! The fuzzers' way into the parsers of this module.

use super::toolbox::Toolbox;
use crate::reviewer::{Evidence, Request, ToolCall};

/// Returns what a model is told after its `call`, and panics if the call would end the review.
pub async fn tool_result(call: &ToolCall, request: &Request, max_bytes: usize) -> String {
    let result = Toolbox::new().run(call, request, max_bytes, &mut Evidence::new("fuzz")).await;
    result.expect("no call ends the review")
}
