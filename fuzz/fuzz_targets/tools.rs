//! Whatever a model passes to a tool, it gets a bounded result and the review goes on.

#![no_main]

use std::sync::Arc;

use review_core::{
    Review,
    reviewer::{ToolCall, ToolLoop, Turn},
    testing::{Clock, ScriptedModel},
};
use review_fuzz::{CLEAN, path, run, sample};

libfuzzer_sys::fuzz_target!(|arguments: &str| {
    let calls =
        ["read_file", "list_files", "search"].map(|tool| ToolCall::new(tool, tool, arguments));
    let model =
        Arc::new(ScriptedModel::new([Turn::calling(calls.into()), Turn::new(CLEAN)].map(Ok)));
    let source = sample().unchanged(path("src/é.txt"), b"a\r\n\xff\n\nb");
    let outcome = run(Review::new(source, Clock::new()).reviewer(ToolLoop::new(model.clone())));
    assert_eq!(outcome.exit_code(), 0);
    let results = &model.chats()[1].exchanges[0].results;
    assert!(results.len() == 3 && results.iter().all(|result| result.len() <= 24_000));
});
