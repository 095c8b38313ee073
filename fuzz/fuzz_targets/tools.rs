//! Whatever a model passes to a tool, it gets a bounded result and the review goes on.

#![no_main]

use std::sync::LazyLock;

use review_core::{
    fuzzing,
    reviewer::{Request, ToolCall},
    testing::{Clock, request},
};
use review_fuzz::{finish, path, sample};

const TOOLS: [&str; 5] = ["read_file", "list_files", "search", "read_symbol", "find_references"];
/// The limit is so low that some results are cut.
const MAX_BYTES: usize = 60;

static REQUEST: LazyLock<Request> = LazyLock::new(|| {
    request(&sample().unchanged(path("src/é.txt"), b"a\r\n\xff\n\nb").change(), Clock::new())
});

review_fuzz::mutate_json!();

// The first byte chooses the tool.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((&tool, arguments)) = review_fuzz::choose(&TOOLS, input) else { return };
    let call = ToolCall::new("1", tool, arguments);
    let result = finish(fuzzing::tool_result(&call, &REQUEST, MAX_BYTES));
    assert!(result.starts_with("```") || result.starts_with("Error: "), "{result}");
    // Escapes and the fence add to the limit, and an error has a limit of its own.
    assert!(result.chars().count() <= 12 * MAX_BYTES, "{result}");
});
