//! Finds the variables that hold credentials, so that they are kept from child programs.

use std::{collections::BTreeMap, ffi::OsString, path::Path};

/// A shorter value is a placeholder, and would match ordinary text.
const SHORTEST_SECRET: usize = 8;

type Variables = BTreeMap<OsString, OsString>;

pub(crate) fn is_secret(name: &str) -> bool {
    has_word(name, &["TOKEN", "KEY", "APIKEY", "SECRET", "PASSWORD", "PAT"])
}

/// Whether it names a credential of GitLab, Gitea or Forgejo.
pub(crate) fn is_of_other_forges(name: &str) -> bool {
    name.eq_ignore_ascii_case("CI_JOB_TOKEN")
        || has_word(name, &["GITLAB", "GITEA", "FORGEJO"]) && is_secret(name)
}

/// The variables that are named as credentials, and those that hold a copy of one.
pub(crate) fn holders(variables: &Variables, is_credential: fn(&str) -> bool) -> Vec<&OsString> {
    let tokens = values(variables, is_credential);
    let holds = |name: &OsString, value: &str| {
        is_credential(&name.to_string_lossy()) || tokens.iter().any(|token| value.contains(token))
    };
    let holders = variables.iter().filter(|(name, value)| holds(name, &value.to_string_lossy()));
    holders.map(|(name, _)| name).collect()
}

/// The secrets in the variables that are named as such.
pub(crate) fn values(variables: &Variables, is_secret: fn(&str) -> bool) -> Vec<&str> {
    // `GIT_CONFIG_KEY_0` names a setting, and `…_KEY_FILE` a path.
    let is_secret = |name: &str| is_secret(name) && !name.starts_with("GIT_CONFIG_");
    let named = variables.iter().filter(|(name, _)| is_secret(&name.to_string_lossy()));
    let values = named.filter_map(|(_, value)| value.to_str()).map(str::trim);
    values
        .filter(|value| value.len() >= SHORTEST_SECRET && !Path::new(value).is_absolute())
        .collect()
}

pub(crate) fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(['_', '-']).any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
}
