//! Parses the `sandbox` section of the operator's configuration file.

use std::{collections::BTreeMap, env, path::PathBuf};

use serde::Deserialize;

use super::Error;

/// The `sandbox` section of the configuration file. The manual shows the fields' comments.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SandboxSection {
    /// Further folders and files that a command in the sandbox can read. Each path starts with `/` or `~/`.
    pub(super) read: Vec<PathBuf>,
    /// Further environment variables for a command in the sandbox.
    #[cfg_attr(test, schemars(with = "BTreeMap<String, String>"))]
    pub(super) env: BTreeMap<String, Scalar>,
    /// The container image in which tests run. You have to pull the image yourself.
    pub(super) image: Option<String>,
    /// Advice on how to run the project's tests, for the model that writes a proof.
    pub(super) hint: Option<String>,
}

/// The value of a variable, which YAML may have parsed as something other than text.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a variable's value must be text, a whole number, true or false")]
#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has a sandbox"))]
pub(super) enum Scalar {
    Text(String),
    Number(i64),
    Boolean(bool),
}

impl SandboxSection {
    /// Checks the values, and replaces a leading `~` in each folder.
    pub(super) fn validated(mut self) -> Result<Self, Error> {
        for folder in &mut self.read {
            if let (Ok(rest), Some(home)) = (folder.strip_prefix("~"), env::home_dir()) {
                *folder = home.join(rest);
            }
            if !folder.is_absolute() {
                return Err(format!("read: {} must start with / or ~/", folder.display()).into());
            }
        }
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match self.env.keys().find(|name| !is_name(name)) {
            Some(name) => Err(format!("env: {name:?} is not the name of a variable").into()),
            None => Ok(self),
        }
    }
}
