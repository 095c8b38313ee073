//! Recognises credentials by their published formats.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::{private_key, secret::Secret};

pub(crate) const PRIVATE_KEY: &str = "private key";
pub(crate) const AWS_KEY: &str = "AWS access key";
pub(crate) const GOOGLE_KEY: &str = "Google API key";
const KEY_LABELS: [&str; 2] = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
/// What documentation writes in place of a token's random part.
const PLACEHOLDERS: [&str; 7] = ["EXAMPLE", "your-", "your_", "YOUR-", "YOUR_", "xxxxxx", "XXXXXX"];

struct Format {
    kind: &'static str,
    prefixes: &'static [&'static str],
    /// What may follow the prefix beside letters and digits.
    punctuation: &'static [u8],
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

const FORMATS: [Format; 13] = [
    format("GitHub token", &["ghp_", "gho_", "ghu_", "ghr_", "ghs_", "github_pat_"], b"_", 36),
    format("GitLab token", &["glpat-"], b"_.-", 20),
    format(AWS_KEY, &["AKIA", "ASIA"], b"", 16),
    format("Anthropic key", &["sk-ant-"], b"_-", 32),
    format("OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-None-"], b"_-", 32),
    // After the longer prefixes that start with it.
    format("OpenAI key", &["sk-"], b"", 48),
    format("Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-"], b"-", 24),
    format("Stripe key", &["sk_live_", "rk_live_"], b"", 24),
    format(GOOGLE_KEY, &["AIza"], b"_-", 35),
    format("npm token", &["npm_"], b"", 36),
    format("PyPI token", &["pypi-AgE"], b"_-", 50),
    format("Hugging Face token", &["hf_"], b"", 34),
    format(PRIVATE_KEY, &KEY_LABELS, b"", 0),
];

static PREFIXES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let prefixes = FORMATS.iter().flat_map(|format| format.prefixes);
    // A vector search does the work. The default automaton would only take longer to build.
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .match_kind(MatchKind::LeftmostFirst)
        .build(prefixes)
        .expect("a few short literals always build")
});

pub(super) fn kinds() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|format| format.kind)
}

/// A quick test that never misses: `false` means that [`find`] would find nothing.
pub(crate) fn may_be_in(bytes: &[u8]) -> bool {
    PREFIXES.is_match(bytes)
}

/// The secrets in `bytes`, in order. Each run of a private key's base64 is one.
pub(crate) fn find(bytes: &[u8]) -> Vec<Secret> {
    let mut secrets = Vec::new();
    // Everything before this has been looked at, which keeps the search linear.
    let mut done = 0;
    for hit in PREFIXES.find_iter(bytes) {
        let prefix = str::from_utf8(&bytes[hit.range()]).unwrap_or_default();
        let Some(format) = FORMATS.iter().find(|format| format.prefixes.contains(&prefix)) else {
            continue;
        };
        if hit.start() < done {
            continue;
        }
        if format.kind == PRIVATE_KEY {
            let lines = private_key::around(bytes, hit.range(), done);
            done = lines.last().map_or(hit.end(), |line| line.end.max(hit.end()));
            secrets.extend(lines.into_iter().map(|range| Secret { range, kind: PRIVATE_KEY }));
        } else if starts_a_word(&bytes[..hit.start()]) {
            let rest = &bytes[hit.end()..];
            // An app's token may be its id and a JWT. Anywhere else, a dot would lead into code.
            let app_id = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let is_jwt = prefix == "ghs_" && app_id > 0 && rest[app_id..].starts_with(b"_eyJ");
            let punctuation = if is_jwt { b"_.-" } else { format.punctuation };
            let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || punctuation.contains(byte);
            let end = hit.end() + rest.iter().take_while(is_part).count();
            // Letters and digits that are no token may be the start of one, as after `sk-`.
            done = if punctuation.is_empty() { hit.end() } else { end };
            if looks_issued(format, str::from_utf8(&bytes[hit.end()..end]).unwrap_or_default()) {
                done = end;
                secrets.push(Secret { range: hit.start()..done, kind: format.kind });
            }
        }
    }
    secrets
}

/// Whether `before` ends in neither a letter nor a digit, or in an escape that is spelt with them.
fn starts_a_word(before: &[u8]) -> bool {
    const MAX_ESCAPE_BYTES: usize = 10;
    let tail = before.iter().rev().take(MAX_ESCAPE_BYTES);
    let length = tail.take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let (lead, word) = before.split_at(before.len() - length);
    let is_hex = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
    match (lead.last(), word) {
        (_, []) | (Some(b'\\'), [_]) => true,
        // `\x3a`, `\u003a` and `\072`.
        (Some(b'\\'), [b'x' | b'u' | b'U' | b'0'..=b'3', digits @ ..]) => is_hex(digits),
        (Some(b'\\'), [b'4'..=b'7', b'0'..=b'7']) => true,
        // `%3A`, `%253A` where it was encoded again, and `=3D` in mail.
        (Some(b'%'), [b'u', digits @ ..] | digits) => digits.len() % 2 == 0 && is_hex(digits),
        (Some(b'='), digits @ [_, _]) => is_hex(digits),
        // The end of a terminal's colour code.
        (Some(b'[' | b';'), [digits @ .., b'm']) => digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// Tells an issued token from a placeholder or an identifier that starts like one.
fn looks_issued(format: &Format, body: &str) -> bool {
    let distinct = body.bytes().fold(0u128, |seen, byte| seen | 1 << (byte & 127)).count_ones();
    let has = |class: fn(&u8) -> bool| body.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    // These prefixes are common, so the length has to be exact.
    let fits = match format.prefixes[0] {
        "AKIA" => body.len() == format.min_length && !has(u8::is_ascii_lowercase),
        "sk-" => body.len() == format.min_length && is_mixed,
        _ => has(u8::is_ascii_digit) || is_mixed,
    };
    let is_placeholder = PLACEHOLDERS.iter().any(|word| body.contains(word));
    fits && body.len() >= format.min_length && distinct >= 8 && !is_placeholder
}
