//! Keeps secrets out of the files that `review init` writes.

use std::{env, path::Path};

use reqwest::Url;
use review_core::checks;
use review_github::http;

use crate::command::exit::Failure;

/// The last word of the name of a flag, a header or a variable that holds a secret.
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
/// A shorter value of a variable is a placeholder, and would match ordinary text.
const SHORTEST_SECRET: usize = 8;
/// A run of letters and digits of this length in a URL may be a key.
const SHORTEST_KEY_IN_URL: usize = 16;

/// Fails if one of the hook's `--name=value` arguments may hold a secret. The error does not repeat it.
pub(super) fn refuse_in_command(arguments: &[String], is_committed: bool) -> Result<(), Failure> {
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

/// Whether `value` may hold a secret. For a file that `is_committed`, a part of a URL that looks random counts too.
pub(super) fn may_hold_secret(value: &str, is_committed: bool) -> bool {
    let words = value.split(|c: char| c.is_whitespace() || "\"'".contains(c));
    let mut urls = words.filter_map(|word| {
        let scheme = word[..word.find("://")?].rfind('=').map_or(0, |at| at + 1);
        Url::parse(&word[scheme..]).ok()
    });
    checks::contains_secret(value)
        || repeats_a_secret_variable(value)
        || urls
            .any(|url| http::may_hold_credential(&url) || (is_committed && has_random_part(&url)))
}

fn has_random_part(url: &Url) -> bool {
    let is_random = |run: &str| {
        let has = |class: fn(&char) -> bool| run.chars().any(|c| class(&c));
        let is_mixed = has(char::is_ascii_uppercase) && has(char::is_ascii_lowercase);
        run.len() >= SHORTEST_KEY_IN_URL && (has(char::is_ascii_digit) || is_mixed)
    };
    // A UUID's runs are short, so it is known by its shape.
    let is_uuid =
        |part: &str| part.len() == 36 && part.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let mut parts = url.path().split('/').chain(url.query()).chain(url.fragment());
    parts.any(|part| {
        is_uuid(part) || part.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
    })
}

fn repeats_a_secret_variable(value: &str) -> bool {
    env::vars_os().any(|(name, secret)| {
        let secret = secret.to_string_lossy();
        let secret = secret.trim();
        names_a_secret(&name.to_string_lossy())
            && secret.len() >= SHORTEST_SECRET
            && !Path::new(secret).is_absolute()
            && value.contains(secret)
    })
}

/// Whether `command` gives a value to a name such as `--api-key`, `TOKEN=` or `Authorization:`.
fn passes_secret(command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"'=:".contains(c));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    // A variable, a path, a scheme or another flag is not the secret itself.
    let is_literal = |word: &str| !word.starts_with(['$', '/', '~', '-']) && !names_a_secret(word);
    words.windows(2).any(|pair| names_a_secret(pair[0]) && is_literal(pair[1]))
}

fn names_a_secret(name: &str) -> bool {
    let last = name.rsplit(['_', '-']).next().unwrap_or_default();
    !name.starts_with(['$', '/']) && SECRET_WORDS.iter().any(|word| last.eq_ignore_ascii_case(word))
}
