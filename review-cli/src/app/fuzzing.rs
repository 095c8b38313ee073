//! The fuzzers' way into the parsers of this module.

use super::{
    config::{Config, entries},
    dependencies::{go_globs, npm_scopes},
};

/// Overrides settings that have a secret header with `yaml`, as `review backtest --compare` does. Panics if
/// the header would go to another endpoint.
pub fn settings(yaml: &str) {
    const ENDPOINT: &str = "https://models.invalid";
    // The header contains all of `yaml`, so that `yaml` cannot set the same header itself.
    let header = format!("x-key: {yaml}");
    let Ok(mapping) = serde_yaml::from_str(yaml) else { return };
    let mut before = Config::default();
    before.options.reviewer.endpoint = Some(ENDPOINT.into());
    before.options.reviewer.header = vec![header.clone()];
    let Ok(after) = before.overridden_by(entries(mapping).collect()) else { return };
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
