//! Recognises credentials by their published formats.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{literals, private_key, secret::Secret};

// The kinds of secret that other modules refer to. A kind is shown in the mask, as in `[masked private key]`.
pub(crate) const PRIVATE_KEY: &str = "private key";
pub(crate) const AWS_KEY: &str = "AWS access key";
pub(crate) const GOOGLE_KEY: &str = "Google API key";
/// The endings of the `-----BEGIN …` and `-----END …` lines of a PEM or PGP private key.
const KEY_LABELS: [&str; 2] = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
/// Text that documentation uses in place of the random part of a token.
const PLACEHOLDERS: [&str; 7] = ["EXAMPLE", "your-", "your_", "YOUR-", "YOUR_", "xxxxxx", "XXXXXX"];

/// The format of one kind of credential.
struct Format {
    kind: &'static str,
    prefixes: &'static [&'static str],
    /// The characters that may follow the prefix, in addition to letters and digits.
    punctuation: &'static [u8],
    /// The minimum number of characters after the prefix.
    min_length: usize,
}

const fn format(
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static [u8],
    min_length: usize,
) -> Format {
    Format { kind, prefixes, punctuation, min_length }
}

/// The recognised formats. Each row gives the kind, the prefixes, the punctuation that may follow a prefix,
/// and the minimum length after the prefix.
const FORMATS: [Format; 13] = [
    format("GitHub token", &["ghp_", "gho_", "ghu_", "ghr_", "ghs_", "github_pat_"], b"_", 36),
    format("GitLab token", &["glpat-"], b"_.-", 20),
    format(AWS_KEY, &["AKIA", "ASIA"], b"", 16),
    format("Anthropic key", &["sk-ant-"], b"_-", 32),
    format("OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-None-"], b"_-", 32),
    // This must come after the longer prefixes that start with `sk-`, because the first match wins.
    format("OpenAI key", &["sk-"], b"", 48),
    format("Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-"], b"-", 24),
    format("Stripe key", &["sk_live_", "rk_live_"], b"", 24),
    format(GOOGLE_KEY, &["AIza"], b"_-", 35),
    format("npm token", &["npm_"], b"", 36),
    format("PyPI token", &["pypi-AgE"], b"_-", 50),
    format("Hugging Face token", &["hf_"], b"", 34),
    format(PRIVATE_KEY, &KEY_LABELS, b"", 0),
];

/// Finds any of the prefixes in `FORMATS`.
static PREFIXES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    literals::searcher(FORMATS.iter().flat_map(|format| format.prefixes).copied())
});

pub(super) fn kinds() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|format| format.kind)
}

/// Returns whether `bytes` may contain a credential. This is a fast test without false negatives: `false`
/// means that [`find`] would find nothing.
pub(crate) fn may_be_in(bytes: &[u8]) -> bool {
    PREFIXES.is_match(bytes)
}

/// Returns the credentials in `bytes`, in order. A private key gives one `Secret` for each run of base64.
pub(crate) fn find(bytes: &[u8]) -> Vec<Secret> {
    let mut secrets = Vec::new();
    // The bytes before this offset have been examined. They are not read again, which keeps the search
    // linear.
    let mut examined_until = 0;
    for hit in PREFIXES.find_iter(bytes) {
        let prefix = str::from_utf8(&bytes[hit.range()]).unwrap_or_default();
        let Some(format) = FORMATS.iter().find(|format| format.prefixes.contains(&prefix)) else {
            continue;
        };
        if hit.start() < examined_until {
            continue;
        }
        if format.kind == PRIVATE_KEY {
            let lines = private_key::base64_ranges(bytes, hit.range(), examined_until);
            examined_until = lines.last().map_or(hit.end(), |line| line.end.max(hit.end()));
            secrets.extend(lines.into_iter().map(|range| Secret { range, kind: PRIVATE_KEY }));
        } else if starts_a_word(&bytes[..hit.start()]) {
            let rest = &bytes[hit.end()..];
            // A GitHub App token may consist of the app's id and a JWT, which contains dots. For other GitHub
            // tokens a dot ends the match, so that code after the token, such as `.len()`, is not masked.
            let app_id = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let is_jwt = prefix == "ghs_" && app_id > 0 && rest[app_id..].starts_with(b"_eyJ");
            let punctuation = if is_jwt { b"_.-" } else { format.punctuation };
            let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || punctuation.contains(byte);
            let end = hit.end() + rest.iter().take_while(is_part).count();
            // If this match is rejected, the letters and digits after the prefix may still start a real
            // token, as in `sk-ghp_…`. So for formats without punctuation, resume right after the prefix.
            examined_until = if punctuation.is_empty() { hit.end() } else { end };
            if looks_real(format, str::from_utf8(&bytes[hit.end()..end]).unwrap_or_default()) {
                examined_until = end;
                secrets.push(Secret { range: hit.start()..examined_until, kind: format.kind });
            }
        }
    }
    secrets
}

/// Returns whether a token may start after the text `before`. That is the case if the text does not end in a
/// letter or digit, or if it ends in an escape sequence such as `\n` or `%3A`.
fn starts_a_word(before: &[u8]) -> bool {
    // The number of bytes at the end of `before` that are searched for an escape sequence.
    const MAX_ESCAPE_BYTES: usize = 10;
    let tail = before.iter().rev().take(MAX_ESCAPE_BYTES);
    let length = tail.take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let (lead, word) = before.split_at(before.len() - length);
    let is_hex = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
    match (lead.last(), word) {
        (_, []) | (Some(b'\\'), [_]) => true,
        // Numeric escapes: `\x3a`, `\u003a` and `\072`.
        (Some(b'\\'), [b'x' | b'u' | b'U' | b'0'..=b'3', digits @ ..]) => is_hex(digits),
        (Some(b'\\'), [b'4'..=b'7', b'0'..=b'7']) => true,
        // Percent-encoding (`%3A`), double percent-encoding (`%253A`) and quoted-printable (`=3D`).
        (Some(b'%'), [b'u', digits @ ..] | digits) => digits.len() % 2 == 0 && is_hex(digits),
        (Some(b'='), digits @ [_, _]) => is_hex(digits),
        // The end of a terminal's colour code.
        (Some(b'[' | b';'), [digits @ .., b'm']) => digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// Returns whether `body`, the text after the prefix, looks like a real token and not like a placeholder or
/// an ordinary identifier.
fn looks_real(format: &Format, body: &str) -> bool {
    let distinct = body.bytes().fold(0u128, |seen, byte| seen | 1 << (byte & 127)).count_ones();
    let has = |class: fn(&u8) -> bool| body.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    // The prefixes `AKIA`, `ASIA` and `sk-` also occur in ordinary text, so these need the exact length.
    let fits = match format.prefixes[0] {
        "AKIA" => body.len() == format.min_length && !has(u8::is_ascii_lowercase),
        "sk-" => body.len() == format.min_length && is_mixed,
        _ => has(u8::is_ascii_digit) || is_mixed,
    };
    let is_placeholder = PLACEHOLDERS.iter().any(|word| body.contains(word));
    fits && body.len() >= format.min_length && distinct >= 8 && !is_placeholder
}
