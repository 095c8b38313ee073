//! Only a comment that starts with `/review` is a command, and a text closes only issues that it names.

#![no_main]

use std::sync::LazyLock;

use review_core::{
    fuzzing,
    ledger::{Command, Position},
    publish::{ClosingSyntax, Pull},
};

static PULL: LazyLock<Pull> = LazyLock::new(|| {
    let mut pull = Pull::new(Position::new("1".repeat(40).parse().expect("an id"), "main"));
    pull.repository = Some("a/b".into());
    pull.repository_url = Some("https://forge.invalid/a/b".into());
    pull
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(command) = Command::parse(text) {
        assert!(text.trim_start().to_ascii_lowercase().starts_with("/review"));
        if let Command::Dismiss(arguments) | Command::Restore(arguments) = command {
            fuzzing::dismissal_arguments(arguments);
        }
    }
    for syntax in [ClosingSyntax::GitHub, ClosingSyntax::GitLab] {
        let [in_a_message, in_a_description] = fuzzing::closed_issues(text, syntax, &PULL);
        assert!(in_a_message.iter().all(|number| text.contains(&number.to_string())));
        assert!(!in_a_message.contains(&0) && !in_a_description.contains(&0));
        if !in_a_description.is_empty() {
            let code = review_core::text::fenced("", text);
            assert!(fuzzing::closed_issues(&code, syntax, &PULL)[1].is_empty());
        }
    }
});
