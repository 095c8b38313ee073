//! The fuzzers' way into the parsers of this module.

use super::{
    backtest::Variant,
    config::Config,
    dependencies::{go_globs, npm_scopes},
    proofs::may_be_from_a_fork,
};

/// Overrides settings that have a secret header with `yaml`, as `review backtest --compare` does. Panics if
/// the header would go to another endpoint.
pub fn settings(yaml: &str) {
    const ENDPOINT: &str = "https://models.invalid";
    // The header contains all of `yaml`, so that `yaml` cannot set the same header itself.
    let header = format!("x-key: {yaml}");
    let mut before = Config::default();
    before.options.reviewer.endpoint = Some(ENDPOINT.into());
    before.options.reviewer.header = vec![header.clone()];
    let Ok(Variant { config: after, .. }) = Variant::new(&before).changed_by_yaml("a".into(), yaml)
    else {
        return;
    };
    let reviewer = &after.options.reviewer;
    assert!(reviewer.endpoint.as_deref() == Some(ENDPOINT) || !reviewer.header.contains(&header));
    assert!(after.sandbox.iter().flat_map(|it| &it.read).all(|folder| folder.is_absolute()));
}

/// Panics if other `text` in the settings of Go or npm hides a line that makes a package private.
pub fn private_packages(text: &str) {
    let settings = format!("{text}\nGOPRIVATE=corp/*\n@corp:registry=x\n{text}");
    assert!(go_globs(&settings, "GOPRIVATE", text).contains(&"corp/*"));
    assert!(npm_scopes(&settings).any(|scope| scope == "@corp"));
}

/// Reads `text` as the event of a CI job, and as the name of a repository in one. Panics if a fork's job could
/// pass for the repository's own.
pub fn ci_event(text: &str) {
    assert!(may_be_from_a_fork(text) || text.contains("full_name") || text.contains('\\'));
    let event = serde_json::json!({
        "pull_request": {"head": {"repo": {"full_name": text}}},
        "repository": {"full_name": "a/b"},
    });
    assert_eq!(may_be_from_a_fork(&event.to_string()), text != "a/b");
}
