//! A pull request's name, from a person or an event, leads nowhere else in a URL.

#![no_main]

use review_github::{PullRequestId, webhook::Event};

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|text: &str| {
    let events = ["pull_request", "issue_comment"].map(|name| Event::parse(name, text.as_bytes()));
    let named = events.into_iter().flatten().flatten().map(|event| event.pull_request);
    for name in named.chain(text.parse()).map(|id| id.to_string()) {
        assert_eq!(name.parse::<PullRequestId>().expect("its own form").to_string(), name);
        assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./#".contains(&byte)));
        assert!(
            name.split(['/', '#']).filter(|part| !matches!(*part, "" | "." | "..")).count() == 3
        );
    }
});
