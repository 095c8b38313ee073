//! Recognises credentials by their published formats.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

const MASK_OPENING: &str = "[masked ";
pub(crate) const PRIVATE_KEY: &str = "private key";
pub(crate) const AWS_KEY: &str = "AWS access key";
pub(crate) const GOOGLE_KEY: &str = "Google API key";
const KEY_LABELS: [&str; 2] = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
/// The shortest run of base64 that is taken for a full line of a key.
const KEY_LINE: usize = 40;
/// What documentation writes in place of a token's random part.
const PLACEHOLDERS: [&str; 7] = ["EXAMPLE", "your-", "your_", "YOUR-", "YOUR_", "xxxxxx", "XXXXXX"];

/// A secret's place in a text. None spans a newline, so masking keeps line numbers.
pub(crate) struct Secret {
    pub(crate) range: Range<usize>,
    pub(crate) kind: &'static str,
}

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

/// `text`, with each secret replaced by a note of its kind.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    let secrets = find(text);
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut at) = (String::new(), 0);
    for Secret { range, kind } in secrets {
        masked.extend([&text[at..range.start], MASK_OPENING, kind, "]"]);
        at = range.end;
    }
    (masked + &text[at..]).into()
}

/// A quick test that never misses: `false` means that masking would change nothing.
pub(crate) fn may_be_in(bytes: &[u8]) -> bool {
    PREFIXES.is_match(bytes)
}

/// Whether `line` has a key's label, or a run of base64 as long as a line of one.
pub(crate) fn may_be_key_line(line: &[u8]) -> bool {
    let is_mixed = |run: &[u8]| {
        run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase)
    };
    base64_runs(line, 0..line.len()).any(|run| run.len() >= KEY_LINE && is_mixed(&line[run]))
        || memchr::memmem::find(line, b"PRIVATE KEY").is_some()
}

/// The lines of a file's private keys, each with its masked form. A hunk in the middle of a
/// key shows neither of its labels, so only the whole file can tell.
pub(crate) fn private_key_lines(file: &[u8]) -> Vec<(Vec<u8>, String)> {
    if memchr::memmem::find(file, b"PRIVATE KEY").is_none() {
        return Vec::new();
    }
    let content = crate::encoding::escaped(file);
    let masked = mask(&content);
    let lines = file.split(|&byte| byte == b'\n').zip(masked.split('\n'));
    let hidden = lines.filter(|(_, masked)| masked.contains(MASK_OPENING));
    hidden.map(|(line, masked)| (line.into(), masked.into())).collect()
}

/// The kind of a secret that is masked in `shown`, and was not already in `original`.
pub(crate) fn masked_kind(original: &str, shown: &str) -> Option<&'static str> {
    let masks = |text: &str, kind: &str| text.matches(&format!("{MASK_OPENING}{kind}]")).count();
    let kinds = FORMATS.iter().map(|format| format.kind).filter(|_| shown.contains(MASK_OPENING));
    kinds.into_iter().find(|kind| masks(shown, kind) > masks(original, kind))
}

/// Whether `text` holds neither a secret nor the mask of one.
pub(crate) fn is_unmasked(text: &str) -> bool {
    !text.contains(MASK_OPENING) && find(text).is_empty()
}

/// The secrets in `text`, in order. Each run of a private key's base64 is one.
pub(crate) fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    // Everything before this has been looked at, which keeps the search linear.
    let mut done = 0;
    for hit in PREFIXES.find_iter(text) {
        let prefix = &text[hit.range()];
        let Some(format) = FORMATS.iter().find(|format| format.prefixes.contains(&prefix)) else {
            continue;
        };
        if hit.start() < done {
            continue;
        }
        let bytes = text.as_bytes();
        if format.kind == PRIVATE_KEY {
            let label = &bytes[hit.start().saturating_sub(24)..hit.start()];
            let lines = match memchr::memmem::rfind(label, b"-----").map(|at| &label[at + 5..]) {
                Some(label) if label.starts_with(b"BEGIN") => {
                    key_lines(bytes, line_ranges(bytes, hit.end()..bytes.len()))
                }
                // A hunk can start in the middle of a key, and show only its end.
                Some(label) if label.starts_with(b"END") => {
                    let before = done.max(hit.start().saturating_sub(8192))..hit.start();
                    let lines: Vec<_> = line_ranges(bytes, before).collect();
                    key_lines(bytes, lines.into_iter().rev().skip(1))
                }
                _ => Vec::new(),
            };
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
            if looks_issued(format, &text[hit.end()..end]) {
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

/// The lines within `range`, ended by a newline or by `\n` in a string literal.
fn line_ranges(bytes: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    const MAX_LINE: usize = 8192;
    let mut at = range.start;
    std::iter::from_fn(move || {
        let rest = bytes.get(at..range.end.min(at + MAX_LINE)).filter(|rest| !rest.is_empty())?;
        let ends = |&index: &usize| {
            matches!(
                rest[index..],
                [b'\n', ..] | [b'\\', b'n', ..] | [b'-', b'-', b'-', b'-', b'-', b'B' | b'E', ..]
            )
        };
        let line = at..at + (0..rest.len()).find(ends).unwrap_or(rest.len());
        at = line.end + 1 + usize::from(bytes.get(line.end) == Some(&b'\\'));
        Some(line)
    })
}

/// The base64 on `lines`, in order, for as long as they look like a key's.
fn key_lines(bytes: &[u8], lines: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    // Headers and blank lines may come first; a string's quotes may stand between.
    const MAX_GAP: usize = 5;
    let (mut found, mut short, mut gap) = (Vec::new(), Vec::new(), 0);
    for line in lines {
        let is_armour = |window: &[u8]| matches!(window, b"-----" | b"----E" | b"----B");
        if bytes[line.clone()].windows(5).any(is_armour) {
            break;
        }
        let variety = |run: &Range<usize>| {
            let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
            classes.iter().filter(|class| bytes[run.clone()].iter().any(class)).count()
        };
        // A name that is called or selected is code, and the reviewer has to see it.
        let is_code = |run: &Range<usize>| {
            run.len() < KEY_LINE
                && (matches!(bytes[..run.start], [.., b'(' | b'.'])
                    || matches!(bytes[run.end..], [b'(' | b'.', ..]))
        };
        let runs = base64_runs(bytes, line)
            .filter(|run| run.len() >= 8 && variety(run) > 1 && !is_code(run));
        let runs: Vec<_> = runs.collect();
        // Two in five of a key's characters are capitals. A long name or address has far fewer.
        let opens_a_key = |run: &Range<usize>| {
            variety(run) > 2
                && 5 * bytes[run.clone()].iter().filter(|byte| byte.is_ascii_uppercase()).count()
                    >= run.len()
        };
        if runs.iter().any(|run| run.len() >= KEY_LINE && (!found.is_empty() || opens_a_key(run))) {
            found.append(&mut short);
            found.extend(runs);
            gap = 0;
        } else if gap == MAX_GAP || (gap > 1 && !found.is_empty()) {
            break;
        } else {
            short.extend(runs);
            gap += 1;
        }
    }
    // The last line of a key is short.
    if !found.is_empty() {
        found.append(&mut short);
    }
    found.sort_by_key(|run| run.start);
    found
}

fn base64_runs(bytes: &[u8], line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut at = line.start;
    std::iter::from_fn(move || {
        // A leading `+` or `=` is more likely an operator, and has to stay one.
        let start = (at..line.end).find(|&at| bytes[at].is_ascii_alphanumeric())?;
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"/=+".contains(&byte);
        at = (start..line.end).find(|&at| !is_base64(bytes[at])).unwrap_or(line.end);
        Some(start..at)
    })
}
