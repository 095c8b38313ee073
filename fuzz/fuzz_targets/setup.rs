//! `--since` and the rules of a GitLab pipeline are read from any text, and one true alternative starts a pipeline.
//!
//! Both parsers belong to the `review` command, which takes long to build. So their files are included here,
//! with the two names that they take from the rest of the command.

#![no_main]

mod app {
    pub(crate) fn read_text(_: &std::path::Path, _: u64) -> Result<String, ()> {
        Err(())
    }
}
#[path = "../../review-cli/src/command/init/gitlab_rules.rs"]
mod gitlab_rules;
mod job {
    pub(crate) const GITLAB_FILE: &str = "review.yml";
}
#[path = "../../review-cli/src/command/args/since.rs"]
mod since;

use std::path::Path;

use gitlab_rules::{Tristate, starts_for_merge_requests};
use review_core::insight::Time;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = text.parse::<since::Since>();
    if let Ok(time) = text.parse::<Time>() {
        assert_eq!(time.to_string().parse::<Time>().ok(), Some(time));
    }

    // The folder does not exist, so no include is read.
    let starts = |pipeline| starts_for_merge_requests(Path::new("no-such-folder"), &pipeline);
    _ = serde_yaml::from_str(text).map(starts);
    let rule = json!({"if": format!("$CI_MERGE_REQUEST_ID || {text}")});
    let pipeline = serde_yaml::to_value(json!({"workflow": {"rules": [rule]}})).expect("YAML");
    assert!(starts(pipeline) == Tristate::Yes);
});
