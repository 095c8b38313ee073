//! No stream of Claude Code's or Codex's that shows a write or a sub-agent is accepted.

#![no_main]

use std::sync::LazyLock;

use review_cli::process::{Claude, Codex};
use review_core::{
    reviewer::{Attestation, Request},
    testing::{Clock, request},
};
use review_fuzz::sample;
use serde_json::Value;

static REQUEST: LazyLock<Request> = LazyLock::new(|| request(&sample().change(), Clock::new()));

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|stream: &str| {
    let events = || stream.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let attestation = Attestation::ReadOnly { tools: vec!["Read".into()] };
    if Claude::accepts(&REQUEST, &attestation, stream) {
        for event in events() {
            assert!(event["parent_tool_use_id"].is_null());
            if event["type"] == "system" {
                assert_ne!(event["subtype"], "task_started");
                if event["subtype"] == "init" {
                    assert!(list(&event["tools"]).iter().all(|tool| tool == "Read"));
                    assert!(list(&event["mcp_servers"]).is_empty());
                }
            } else if event["type"] == "assistant" {
                let blocks = list(&event["message"]["content"]);
                let mut calls = blocks.iter().filter(|block| block["type"] == "tool_use");
                assert!(calls.all(|call| call["name"] != "Write" && call["name"] != "Task"));
            }
        }
    }
    if Codex::accepts(&REQUEST, stream) {
        for event in events() {
            let kind = &event["item"]["type"];
            assert!(kind != "collab_tool_call" && kind != "file_change");
        }
    }
});
