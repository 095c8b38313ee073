//! Finds the environment variables that contain credentials, so that they can be hidden from child processes.

use std::{collections::BTreeMap, ffi::OsString, path::Path};

/// The minimum length of a secret. A shorter value is assumed to be a placeholder, and would match ordinary
/// text.
const SHORTEST_SECRET: usize = 8;

/// Environment variables, as a map from name to value.
type Variables = BTreeMap<OsString, OsString>;

/// Returns whether a variable's `name` suggests that it contains a secret.
pub(crate) fn is_secret(name: &str) -> bool {
    has_word(name, &["TOKEN", "KEY", "APIKEY", "SECRET", "PASSWORD", "PAT"])
}

/// Returns whether the variable `name` is a credential for GitLab, Gitea or Forgejo.
pub(crate) fn is_of_other_forges(name: &str) -> bool {
    name.eq_ignore_ascii_case("CI_JOB_TOKEN")
        || has_word(name, &["GITLAB", "GITEA", "FORGEJO"]) && is_secret(name)
}

/// Returns the names of the variables that `is_credential` accepts, and of any other variable whose value
/// contains one of those credentials.
pub(crate) fn holders(variables: &Variables, is_credential: fn(&str) -> bool) -> Vec<&OsString> {
    let tokens = values(variables, is_credential);
    let holds = |name: &OsString, value: &str| {
        is_credential(&name.to_string_lossy()) || tokens.iter().any(|token| value.contains(token))
    };
    let holders = variables.iter().filter(|(name, value)| holds(name, &value.to_string_lossy()));
    holders.map(|(name, _)| name).collect()
}

/// Returns the values of the variables whose names `is_secret` accepts, except for values that cannot be
/// secrets because they are too short or are absolute paths.
pub(crate) fn values(variables: &Variables, is_secret: fn(&str) -> bool) -> Vec<&str> {
    // Skip `GIT_CONFIG_KEY_0`, whose value is a setting's name, and variables like `…_KEY_FILE`, whose value
    // is a path.
    let is_secret = |name: &str| is_secret(name) && !name.starts_with("GIT_CONFIG_");
    let named = variables.iter().filter(|(name, _)| is_secret(&name.to_string_lossy()));
    let values = named.filter_map(|(_, value)| value.to_str()).map(str::trim);
    values
        .filter(|value| value.len() >= SHORTEST_SECRET && !Path::new(value).is_absolute())
        .collect()
}

/// Returns whether `name`, split at `_` and `-`, contains one of `words`. Case is ignored.
pub(crate) fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(['_', '-']).any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
}
