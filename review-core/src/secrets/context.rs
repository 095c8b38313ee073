//! Recognises secrets by what stands around them. Code, hashes and placeholders stay readable.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{formats::AWS_KEY, secret::Secret};

const PASSWORD: &str = "password";
const JWT: &str = "JWT";
const AWS_SECRET: &str = "AWS secret key";
const OTHER: &str = "secret";
pub(super) const KINDS: [&str; 4] = [PASSWORD, JWT, AWS_SECRET, OTHER];

/// No rule reads further than this past its cue, which keeps the search linear.
const MAX_VALUE_BYTES: usize = 8192;
const MAX_AUTHORITY_BYTES: usize = 512;
/// How far from an AWS key's id its secret is looked for.
const NEARBY_BYTES: usize = 400;
const AWS_SECRET_BYTES: usize = 40;

/// Text after which a secret may follow. A name is spelt in lower case, in capitals or capitalised.
static CUES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?-u)://|eyJ|[Bb]earer |Basic |ass[wp]|ASS[WP]|ecret|ECRET|oken|OKEN|[Kk]ey|KEY")
        .expect("this pattern is valid")
});

/// The ends of names that hold secrets, in lower case and without punctuation.
const PASSWORD_NAMES: [&str; 3] = ["password", "passwd", "passphrase"];
const SECRET_NAMES: [&str; 12] = [
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "secretkeybase",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "masterkey",
    "clientkeydata",
];
/// What examples and tests write in place of a secret.
const PLACEHOLDER_PARTS: [&str; 8] =
    ["example", "dummy", "fake", "changeme", "placeholder", "your", "xxxx", "***"];
const PLACEHOLDERS: [&str; 9] =
    ["password", "passwd", "pass", "pwd", "pw", "secret", "token", "bar", "x-oauth-basic"];

/// Returns the secrets in `text`, in any order. `known` are those that have a published format.
pub(super) fn find(text: &[u8], known: &[Secret]) -> Vec<Secret> {
    let (mut secrets, mut at) = (Vec::new(), 0);
    while let Some(cue) = CUES.find_at(text, at) {
        let (kind, range) = match cue.as_bytes() {
            b"://" => (PASSWORD, in_url(text, cue.end())),
            b"eyJ" => (JWT, jwt(text, cue.start())),
            [.., b' '] => (OTHER, in_header(text, cue.end())),
            _ => assigned(text, cue.end()).map_or((OTHER, None), |(kind, it)| (kind, Some(it))),
        };
        at = range.as_ref().map_or(cue.end(), |range| range.end);
        secrets.extend(range.map(|range| Secret { range, kind }));
    }
    for id in known.iter().filter(|secret| secret.kind == AWS_KEY) {
        secrets
            .extend(aws_secrets(text, &id.range).map(|range| Secret { range, kind: AWS_SECRET }));
    }
    secrets
}

/// The password in `scheme://user:password@host`, or a token that stands in the user's place.
fn in_url(text: &[u8], start: usize) -> Option<Range<usize>> {
    let is_part = |byte: u8| byte > b' ' && !b"/\"'`\\".contains(&byte);
    let authority = &text[run(text, start, MAX_AUTHORITY_BYTES, is_part)];
    let user_info = &authority[..memchr::memrchr(b'@', authority)?];
    let end = start + user_info.len();
    let Some(colon) = memchr::memchr(b':', user_info) else {
        let is_token = user_info.len() >= 20 && user_info.iter().all(|&byte| is_word(byte));
        return (is_token && digit_runs(user_info) > 1).then_some(start..end);
    };
    let (user, password) = (&user_info[..colon], &user_info[colon + 1..]);
    // In `host:8080?to=a@b.org`, the colon comes before a port.
    let after_digits = password.iter().find(|byte| !byte.is_ascii_digit());
    let is_port = password.first().is_some_and(u8::is_ascii_digit) && after_digits == Some(&b'?');
    let is_secret = password != user && !is_port && !is_placeholder(password);
    is_secret.then_some(start + colon + 1..end)
}

fn jwt(text: &[u8], start: usize) -> Option<Range<usize>> {
    let is_part = |byte: u8| is_word(byte) || byte == b'.';
    // An escape such as `%20` or `\n` may end in a letter or a digit, and a longer word is no token.
    let word_before = text[..start].iter().rev().take(6).take_while(|&&byte| is_word(byte)).count();
    if word_before > 5 {
        return None;
    }
    let token = &text[run(text, start, MAX_VALUE_BYTES, is_part)];
    let length = token.iter().rposition(|&byte| byte != b'.')? + 1;
    let parts = Vec::from_iter(token[..length].split(|&byte| byte == b'.'));
    let is_jwt = parts.len() >= 3 && parts[0].len() >= 16 && parts[parts.len() - 1].len() >= 8;
    is_jwt.then_some(start..start + length)
}

/// What follows `Bearer` or `Basic`.
fn in_header(text: &[u8], start: usize) -> Option<Range<usize>> {
    let range = run(text, start, MAX_VALUE_BYTES, |byte| is_word(byte) || b".+/=~".contains(&byte));
    let value = &text[range.clone()];
    let is_random = digit_runs(value) > 1 || value.ends_with(b"=");
    (value.len() >= 12 && is_random && !is_placeholder(value) && !value.starts_with(b"eyJ"))
        .then_some(range)
}

/// The literal that is given to the name around `at`, if that is the name of a secret.
fn assigned(text: &[u8], at: usize) -> Option<(&'static str, Range<usize>)> {
    const MAX_NAME_BYTES: usize = 24;
    let name_end = run(text, at, MAX_NAME_BYTES, is_word).end;
    let closed = run(text, name_end, 3, |byte| b"\\\"']".contains(&byte)).end;
    let spaced = run(text, closed, 32, |byte| b" \t".contains(&byte)).end;
    let operator = match &text[spaced..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => 2,
        [b'=' | b':', ..] => 1,
        _ => return None,
    };
    let name = text[name_end.saturating_sub(MAX_NAME_BYTES)..name_end].iter();
    let name = name.filter(|byte| byte.is_ascii_alphabetic()).map(u8::to_ascii_lowercase);
    let name = Vec::from_iter(name);
    let is_among = |names: &[&str]| names.iter().any(|known| name.ends_with(known.as_bytes()));
    let kind = match (is_among(&PASSWORD_NAMES), is_among(&SECRET_NAMES)) {
        (true, _) => PASSWORD,
        (_, true) => OTHER,
        _ => return None,
    };

    let start = run(text, spaced + operator, 32, |byte| b" \t".contains(&byte)).end;
    let opened = run(text, start, 2, |byte| b"\\\"'".contains(&byte)).end;
    let is_quoted = opened > start;
    let ends = if is_quoted { &b"\"'`\\"[..] } else { b"\"'`\\,;&()[]<>" };
    let range = run(text, opened, MAX_VALUE_BYTES, |byte| byte > b' ' && !ends.contains(&byte));
    let (value, next) = (&text[range.clone()], text.get(range.end));
    let is_literal = match is_quoted {
        true => next.is_some_and(|next| ends.contains(next)),
        // Without quotes it may be the name of a variable, a type or a function.
        false => {
            let ends_like_a_password = value.last().is_some_and(|it| !it.is_ascii_alphabetic());
            let is_a_setting = spaced == closed && kind == PASSWORD && ends_like_a_password;
            !next.is_some_and(|next| b"([<".contains(next))
                && !value.iter().any(|byte| b".:".contains(byte))
                && (digit_runs(value) > 1 || is_a_setting)
        }
    };
    (is_literal && looks_secret(value, kind)).then_some((kind, range))
}

/// Tells a secret from a word, a variable's name, a path or an address.
fn looks_secret(value: &[u8], kind: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let is_a_constant = value.contains(&b'_') && !has(u8::is_ascii_lowercase);
    let is_a_place = matches!(value, [b'/' | b'.' | b'~', ..] | [b'h', b't', b't', b'p', ..]);
    let (min_length, is_varied) = match kind {
        PASSWORD => (8, has(u8::is_ascii_digit) || has(|byte| b"!@#^&*".contains(byte))),
        _ => {
            (12, digit_runs(value) > 1 || (digit_runs(value) == 1 && !has(|it| b"_.".contains(it))))
        }
    };
    value.len() >= min_length
        && is_varied
        && has(u8::is_ascii_alphabetic)
        && !(is_a_constant || is_a_place || is_placeholder(value) || value.starts_with(b"eyJ"))
}

/// Whether `value` is a stand-in, or is filled in from a variable.
fn is_placeholder(value: &[u8]) -> bool {
    let value = String::from_utf8_lossy(value).to_ascii_lowercase();
    let is_a_variable = |name: &str| name.bytes().all(|byte| is_word(byte) || byte == b':');
    value.is_empty()
        || value.starts_with("test")
        || value.starts_with(['<', '['])
        || value.strip_prefix('$').is_some_and(is_a_variable)
        || matches!(value.as_bytes(), [b'%', _] | [b'%', b'(', ..] | [b'%', .., b'%'])
        || (value.contains('{') && value.contains('}'))
        || value.contains("$(")
        || PLACEHOLDERS.contains(&&*value)
        || PLACEHOLDER_PARTS.iter().any(|part| value.contains(part))
}

/// The runs of base64 near a key's `id` that have the length and the mix of an AWS secret key.
fn aws_secrets(text: &[u8], id: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"/+".contains(&byte);
    let starts = id.start.saturating_sub(NEARBY_BYTES)..text.len().min(id.end + NEARBY_BYTES);
    let opens = move |&at: &usize| match &text[..at] {
        [.., b'\\', b'n' | b't'] | [] => true,
        [.., before] => !is_base64(*before),
    };
    starts.filter(opens).map(move |at| run(text, at, AWS_SECRET_BYTES + 1, is_base64)).filter(
        |it| {
            let run = &text[it.clone()];
            let is_mixed =
                run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase);
            run.len() == AWS_SECRET_BYTES && is_mixed
        },
    )
}

/// The bytes from `start` that are all `wanted`, up to `limit` of them.
fn run(text: &[u8], start: usize, limit: usize, wanted: impl Fn(u8) -> bool) -> Range<usize> {
    start..start + text[start..].iter().take(limit).take_while(|&&byte| wanted(byte)).count()
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn digit_runs(value: &[u8]) -> usize {
    value.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty()).count()
}
