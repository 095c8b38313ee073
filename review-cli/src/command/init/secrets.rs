//! Keeps secrets out of the files that `review init` writes.

use std::{env, path::Path};

use reqwest::Url;
use review_core::checks;
use review_github::http;

use crate::command::exit::Failure;

/// Words that mark a flag, a header or a variable as secret when its name ends with one of them.
const SECRET_WORDS: [&str; 10] = [
    "apikey",
    "auth",
    "authorization",
    "bearer",
    "key",
    "pass",
    "password",
    "pat",
    "secret",
    "token",
];
/// The minimum length at which an environment variable's value is treated as a secret. A shorter value is
/// probably a placeholder, and searching for it would also match ordinary text.
const MIN_SECRET_LENGTH: usize = 8;
/// The minimum length of a sequence of letters and digits in a URL that is treated as a possible key.
const MIN_URL_KEY_LENGTH: usize = 16;

/// Fails if one of the hook's `--name=value` arguments may contain a secret. The error does not quote the
/// value.
pub(super) fn reject_secret_arguments(
    arguments: &[String],
    is_committed: bool,
) -> Result<(), Failure> {
    let mut options = arguments.iter().filter_map(|argument| argument.split_once('='));
    let is_secret = |(name, value): &(&str, &str)| {
        may_hold_secret(value, is_committed) || (*name == "--command" && passes_secret(value))
    };
    match options.find(is_secret) {
        Some((name, _)) => Err(format!(
            "{name} may hold a secret, which a hook must not hold. Give a key in a variable or as a `header` \
             in the config file, or run the program through a script outside the repository"
        )
        .into()),
        None => Ok(()),
    }
}

/// Returns whether `value` may contain a secret. `is_committed` means that the value goes into a file that
/// will be committed. In that case, a random-looking part of a URL also counts as a secret.
pub(super) fn may_hold_secret(value: &str, is_committed: bool) -> bool {
    let words = value.split(|c: char| c.is_whitespace() || "\"'".contains(c));
    let mut urls = words.filter_map(|word| {
        let scheme = word[..word.find("://")?].rfind('=').map_or(0, |at| at + 1);
        Url::parse(&word[scheme..]).ok()
    });
    checks::contains_secret(value)
        || contains_secret_from_environment(value)
        || urls
            .any(|url| http::may_hold_credential(&url) || (is_committed && has_random_part(&url)))
}

/// Returns whether the path, query or fragment of `url` contains a UUID or other text that looks like a key.
fn has_random_part(url: &Url) -> bool {
    let is_random = |run: &str| {
        let has = |class: fn(&char) -> bool| run.chars().any(|c| class(&c));
        let is_mixed = has(char::is_ascii_uppercase) && has(char::is_ascii_lowercase);
        run.len() >= MIN_URL_KEY_LENGTH && (has(char::is_ascii_digit) || is_mixed)
    };
    // A UUID's groups are too short for `is_random`, so a UUID is recognized by its shape.
    let is_uuid = |runs: &[&str]| runs.iter().map(|run| run.len()).eq([8, 4, 4, 4, 12]);
    let mut parts = url.path().split('/').chain(url.query()).chain(url.fragment());
    parts.any(|part| {
        let runs = Vec::from_iter(part.split(|c: char| !c.is_ascii_alphanumeric()));
        runs.windows(5).any(is_uuid) || runs.into_iter().any(is_random)
    })
}

/// Returns whether `value` contains the value of an environment variable with a name such as `API_KEY`.
fn contains_secret_from_environment(value: &str) -> bool {
    env::vars_os().any(|(name, secret)| {
        let secret = secret.to_string_lossy();
        let secret = secret.trim();
        is_secret_name(&name.to_string_lossy())
            && secret.len() >= MIN_SECRET_LENGTH
            && !Path::new(secret).is_absolute()
            && value.contains(secret)
    })
}

/// Returns whether `command` passes a literal value to a name such as `--api-key`, `TOKEN=` or
/// `Authorization:`.
fn passes_secret(command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"'=:".contains(c));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    // A variable, a path, another flag or an authentication scheme such as `Bearer` is not itself a secret.
    let is_literal = |word: &str| !word.starts_with(['$', '/', '~', '-']) && !is_secret_name(word);
    words.windows(2).any(|pair| is_secret_name(pair[0]) && is_literal(pair[1]))
}

fn is_secret_name(name: &str) -> bool {
    let last = name.rsplit(['_', '-']).next().unwrap_or_default();
    !name.starts_with(['$', '/']) && SECRET_WORDS.iter().any(|word| last.eq_ignore_ascii_case(word))
}
