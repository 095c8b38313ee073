//! Recognises secrets by the text around them, such as `password = "…"` or `user:password@host`. Code, hashes
//! and placeholders are not treated as secrets, so a reviewer can still read them.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, Input};

use super::{formats::AWS_KEY, literals, secret::Secret, separator};

// The kinds of secret that this module finds. A kind is shown in the mask, as in `[masked password]`.
const PASSWORD: &str = "password";
const JWT: &str = "JWT";
const AWS_SECRET: &str = "AWS secret key";
const GENERIC_SECRET: &str = "secret";
pub(super) const KINDS: [&str; 4] = [PASSWORD, JWT, AWS_SECRET, GENERIC_SECRET];

/// The maximum number of bytes that are read after a match of [`CUES`]. The limit keeps the search linear.
const MAX_VALUE_BYTES: usize = 8192;
/// The maximum length of the `user:password@host` part of a URL.
const MAX_AUTHORITY_BYTES: usize = 512;
/// How many bytes before and after an AWS key id are searched for its secret key.
const NEARBY_BYTES: usize = 400;
/// The exact length of an AWS secret key.
const AWS_SECRET_BYTES: usize = 40;

/// Matches text that suggests that a secret is next to it. Fragments such as `ecret` omit the first letter,
/// so that they match both `secret` and `Secret`.
static CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let syntax = ["://", r":\/\/", "eyJ", "@tcp(", "slack.com/services/", " -u ", " --user "];
    let headers = ["Bearer ", "bearer ", "Basic "];
    let passwords = ["assw", "assp", "ASSW", "ASSP", "_pass", "_PASS", "PWD"];
    let others = ["ecret", "ECRET", "oken", "OKEN", "Key", "key", "KEY"];
    literals::searcher([&syntax[..], &headers, &passwords, &others].concat())
});

/// The endings of variable names that hold passwords, in lower case and without punctuation.
const PASSWORD_NAMES: [&str; 5] = ["password", "passwd", "passphrase", "pass", "pwd"];
/// The endings of variable names that hold secrets other than passwords, in lower case and without
/// punctuation.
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
/// A value that contains one of these is a placeholder from an example or a test.
const PLACEHOLDER_PARTS: [&str; 8] =
    ["example", "dummy", "fake", "changeme", "placeholder", "your", "xxxx", "***"];
/// A value that equals one of these is a placeholder. `bar` comes from `foo:bar`, and `x-oauth-basic` is the
/// fixed password that GitHub accepts when the user name is a token.
const PLACEHOLDERS: [&str; 9] =
    ["password", "passwd", "pass", "pwd", "pw", "secret", "token", "bar", "x-oauth-basic"];

/// Returns the secrets in `text`, in no particular order. `known` are the secrets that were already found by
/// their format. For each AWS key id among them, the nearby text is searched for the matching secret key.
pub(super) fn find(text: &[u8], known: &[Secret]) -> Vec<Secret> {
    let (mut secrets, mut at) = (Vec::new(), 0);
    // The earliest offset at which the `user:password` of a Go database address can start. It lags behind `at`,
    // because the password may itself contain a cue, as `mysecret1` does.
    let mut address_start = 0;
    while let Some(cue) = CUES.find(Input::new(text).range(at..)) {
        let (kind, range) = match &text[cue.range()] {
            b"@tcp(" => (PASSWORD, in_go_address(text, address_start..cue.start())),
            b"slack.com/services/" => (GENERIC_SECRET, in_webhook(text, cue.end())),
            b" -u " | b" --user " => (PASSWORD, in_user_option(text, cue.end())),
            [b':', ..] => (PASSWORD, in_url(text, cue.end())),
            b"eyJ" => (JWT, jwt(text, cue.start())),
            [.., b' '] => (GENERIC_SECRET, in_header(text, cue.end())),
            _ => assigned_secret(text, cue.end())
                .map_or((GENERIC_SECRET, None), |(kind, it)| (kind, Some(it))),
        };
        at = range.as_ref().map_or(cue.end(), |range| range.end);
        if range.is_some() || matches!(&text[cue.range()], b"@tcp(" | [b':', ..]) {
            address_start = at;
        }
        secrets.extend(range.map(|range| Secret { range, kind }));
    }
    for id in known.iter().filter(|secret| secret.kind == AWS_KEY) {
        secrets
            .extend(aws_secrets(text, &id.range).map(|range| Secret { range, kind: AWS_SECRET }));
    }
    secrets
}

/// Finds the password in `scheme://user:password@host`, or the token in `scheme://token@host`.
fn in_url(text: &[u8], start: usize) -> Option<Range<usize>> {
    let is_part = |byte: u8| byte > b' ' && !b"/\"'`\\".contains(&byte);
    let mut authority = &text[take_while(text, start, MAX_AUTHORITY_BYTES, is_part)];
    // People often leave a slash in a password unescaped. If a letter follows the colon, the text is not a
    // port, so read on past any slashes to look for the `@`.
    let after_colon = memchr::memchr(b':', authority).and_then(|at| authority.get(at + 1));
    if !authority.contains(&b'@') && after_colon.is_some_and(u8::is_ascii_alphabetic) {
        authority =
            &text[take_while(text, start, MAX_AUTHORITY_BYTES, |it| it == b'/' || is_part(it))];
    }
    let user_info = &authority[..memchr::memrchr(b'@', authority)?];
    let end = start + user_info.len();
    let Some(colon) = memchr::memchr(b':', user_info) else {
        let is_token = user_info.len() >= 20 && user_info.iter().all(|&byte| is_word(byte));
        return (is_token && digit_runs(user_info) > 1).then_some(start..end);
    };
    let (user, password) = (&user_info[..colon], &user_info[colon + 1..]);
    // In `host:8080?to=a@b.org`, the text after the colon is a port and a query, not a password.
    let after_digits = password.iter().find(|byte| !byte.is_ascii_digit());
    let is_port = password.first().is_some_and(u8::is_ascii_digit) && after_digits == Some(&b'?');
    let is_secret = password != user && !is_port && !is_placeholder(password);
    is_secret.then_some(start + colon + 1..end)
}

/// Finds the password in a Go database address, `user:password@tcp(host)`. `before` is the text up to the
/// `@`.
fn in_go_address(text: &[u8], before: Range<usize>) -> Option<Range<usize>> {
    let word =
        text[before.clone()].rsplit(|byte| *byte <= b' ' || b"\"'`".contains(byte)).next()?;
    let password = &word[memchr::memchr(b':', word)? + 1..];
    (!is_placeholder(password)).then(|| before.end - password.len()..before.end)
}

/// Finds the secret path of a Slack webhook URL.
fn in_webhook(text: &[u8], start: usize) -> Option<Range<usize>> {
    let range = take_while(text, start, MAX_AUTHORITY_BYTES, |byte| is_word(byte) || byte == b'/');
    (range.len() >= 32 && !is_placeholder(&text[range.clone()])).then_some(range)
}

/// Finds the password in curl's `-u user:password`.
fn in_user_option(text: &[u8], start: usize) -> Option<Range<usize>> {
    let start = take_while(text, start, 1, |byte| b"\"'".contains(&byte)).end;
    let pair = take_while(text, start, MAX_AUTHORITY_BYTES, |byte| {
        byte > b' ' && !b"\"'`".contains(&byte)
    });
    let password = start + memchr::memchr(b':', &text[pair.clone()])? + 1..pair.end;
    looks_secret(&text[password.clone()], PASSWORD).then_some(password)
}

/// Finds the JSON Web Token at `start`, which is the offset of the `eyJ` with which such a token begins.
fn jwt(text: &[u8], start: usize) -> Option<Range<usize>> {
    let is_part = |byte: u8| is_word(byte) || byte == b'.';
    // Ignore `eyJ` in the middle of a long word. A few word characters before it are allowed, because they
    // may be the end of an escape such as `%20` or `\n`.
    let word_before = text[..start].iter().rev().take(6).take_while(|&&byte| is_word(byte)).count();
    if word_before > 5 {
        return None;
    }
    let token = &text[take_while(text, start, MAX_VALUE_BYTES, is_part)];
    let length = token.iter().rposition(|&byte| byte != b'.')? + 1;
    let parts = Vec::from_iter(token[..length].split(|&byte| byte == b'.'));
    let is_jwt = parts.len() >= 3 && parts[0].len() >= 16 && parts[parts.len() - 1].len() >= 8;
    is_jwt.then_some(start..start + length)
}

/// Finds the credential after `Bearer` or `Basic` in an authorization header.
fn in_header(text: &[u8], start: usize) -> Option<Range<usize>> {
    let range =
        take_while(text, start, MAX_VALUE_BYTES, |byte| is_word(byte) || b".+/=~".contains(&byte));
    let value = &text[range.clone()];
    let is_random = digit_runs(value) > 1 || value.ends_with(b"=");
    (value.len() >= 12 && is_random && !is_placeholder(value) && !value.starts_with(b"eyJ"))
        .then_some(range)
}

/// Finds the secret in an assignment such as `db_password = "…"`, and returns its kind and range. `at` is an
/// offset inside the variable's name, or at its end. Returns `None` unless both the name and the value
/// suggest a secret.
fn assigned_secret(text: &[u8], at: usize) -> Option<(&'static str, Range<usize>)> {
    // Only this many bytes at the end of the variable's name are examined.
    const MAX_NAME_BYTES: usize = 24;
    let name_end = take_while(text, at, MAX_NAME_BYTES, is_word).end;
    let mut letters = text[name_end.saturating_sub(MAX_NAME_BYTES)..name_end].to_ascii_lowercase();
    letters.retain(u8::is_ascii_alphabetic);
    let ends_with_any = |names: &[&str]| names.iter().any(|it| letters.ends_with(it.as_bytes()));
    let kind = match (ends_with_any(&PASSWORD_NAMES), ends_with_any(&SECRET_NAMES)) {
        (true, _) => PASSWORD,
        (_, true) => GENERIC_SECRET,
        _ => return None,
    };
    let closed = take_while(text, name_end, 3, |byte| b"\\\"']".contains(&byte)).end;
    let spaced = take_while(text, closed, 32, |byte| b" \t".contains(&byte)).end;
    let operator = match &text[spaced..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => Some(2),
        [b'=' | b':', ..] => Some(1),
        _ => None,
    };
    let plain = operator.and_then(|length| {
        let start = take_while(text, spaced + length, 32, |byte| b" \t".contains(&byte)).end;
        let opened = take_while(text, start, 2, |byte| b"\\\"'".contains(&byte)).end;
        secret_literal(text, opened, kind, spaced == closed)
    });
    let after_separator = || {
        let separator = separator::at_start_of(&text[name_end..])?;
        secret_literal(text, name_end + separator.len(), kind, separator != b" ")
    };
    Some((kind, plain.or_else(after_separator)?))
}

/// Returns the range of the value at `start`, if the value is a literal that looks like a secret of this
/// `kind`. `is_a_setting` says that the line looks like configuration (`name=value`) and not like code
/// (`name = value`).
fn secret_literal(
    text: &[u8],
    start: usize,
    kind: &str,
    is_a_setting: bool,
) -> Option<Range<usize>> {
    let is_quoted = matches!(text[..start], [.., b'"' | b'\'']);
    let ends = if is_quoted { &b"\"'`\\"[..] } else { b"\"'`\\,;&()[]{}<>" };
    let range =
        take_while(text, start, MAX_VALUE_BYTES, |byte| byte > b' ' && !ends.contains(&byte));
    let (value, rest) = (&text[range.clone()], &text[range.end..]);
    let is_literal = match is_quoted {
        true => rest.first().is_some_and(|next| ends.contains(next)),
        // An unquoted value may be the name of a variable, a type or a function, so the test is stricter.
        false => {
            let ends_like_a_password = value.last().is_some_and(|it| !it.is_ascii_alphabetic());
            (rest.starts_with(b"</") || !matches!(rest, [b'(' | b'[' | b'<' | b'{', ..]))
                && !value.iter().any(|byte| b".:".contains(byte))
                && (digit_runs(value) > 2
                    || (is_a_setting && kind == PASSWORD && ends_like_a_password))
        }
    };
    (is_literal && looks_secret(value, kind)).then_some(range)
}

/// Returns whether `value` looks like a secret, and not like a word, a variable name, a path or a URL.
fn looks_secret(value: &[u8], kind: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let is_a_constant = value.contains(&b'_') && !has(u8::is_ascii_lowercase);
    let is_path_or_url = matches!(value, [b'/' | b'.' | b'~', ..] | [b'h', b't', b't', b'p', ..])
        || (memchr::memchr_iter(b'/', value).count() > 1 && !has(u8::is_ascii_uppercase));
    let (min_length, is_varied) = match kind {
        PASSWORD => (8, has(u8::is_ascii_digit) || has(|byte| b"!@#^&*".contains(byte))),
        _ => {
            (12, digit_runs(value) > 1 || (digit_runs(value) == 1 && !has(|it| b"_.".contains(it))))
        }
    };
    value.len() >= min_length
        && is_varied
        && has(u8::is_ascii_alphabetic)
        && !(is_a_constant || is_path_or_url || is_placeholder(value) || value.starts_with(b"eyJ"))
}

/// Returns whether `value` is an example value or a reference to a variable, such as `changeme` or
/// `${TOKEN}`.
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

/// Finds the runs of base64 near an AWS key `id` that look like a secret key: 40 characters in mixed case.
fn aws_secrets(text: &[u8], id: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"/+".contains(&byte);
    let starts = id.start.saturating_sub(NEARBY_BYTES)..text.len().min(id.end + NEARBY_BYTES);
    let opens = move |&at: &usize| match &text[..at] {
        [.., b'\\', b'n' | b't'] | [] => true,
        [.., before] => !is_base64(*before),
    };
    starts
        .filter(opens)
        .map(move |at| take_while(text, at, AWS_SECRET_BYTES + 1, is_base64))
        .filter(|it| {
            let run = &text[it.clone()];
            let is_mixed =
                run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase);
            run.len() == AWS_SECRET_BYTES && is_mixed
        })
}

/// Returns the range of consecutive `wanted` bytes that begins at `start` and is at most `limit` bytes long.
fn take_while(
    text: &[u8],
    start: usize,
    limit: usize,
    wanted: impl Fn(u8) -> bool,
) -> Range<usize> {
    start..start + text[start..].iter().take(limit).take_while(|&&byte| wanted(byte)).count()
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// Counts the separate groups of digits in `value`. A random token usually has several.
fn digit_runs(value: &[u8]) -> usize {
    value.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty()).count()
}
