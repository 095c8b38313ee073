//! Keeps text from a diff, a person or a model from acting as anything but text.

use std::{borrow::Cow, fmt::Write as _};

use crate::escapes::Unescaped;

/// Ends a CRLF line, in a diff that has LF lines too.
pub(crate) const CR_MARK: char = '␍';

/// Breaks a token without changing how it looks.
const BREAK: char = '\u{200b}';

/// Replaces each `secret` in `text` with `mask`, also where JSON, Markdown, HTML or a URL has
/// escaped some of its characters.
pub fn without_secret(text: &str, secret: &str, mask: &str) -> String {
    if secret.is_empty() {
        return text.into();
    }
    let text = text.replace(secret, mask);
    let (plain, mut out, mut at) = (Unescaped::new(&text), String::new(), 0);
    for start in memchr::memmem::find_iter(plain.as_bytes(), secret) {
        let source = plain.source_of(start..start + secret.len());
        out.extend([&text[at..source.start], mask]);
        at = source.end;
    }
    out + &text[at..]
}

/// Spells out control and direction-changing characters as `\u{…}`. Tabs and newlines stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    // Not short-circuiting lets this run on whole vectors; most text is plain ASCII.
    let plain = |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    if text.bytes().fold(true, plain) || !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) { out.extend(c.escape_unicode()) } else { out.push(c) }
    }
    Cow::Owned(out)
}

/// [`visible`], and unable to pass for a workflow command in a CI log.
pub fn for_terminal(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for line in visible(text).split_inclusive('\n') {
        if line.trim_start().starts_with("::") {
            out.push_str(&line.replacen("::", &format!(":{BREAK}:"), 1));
        } else {
            out.push_str(line);
        }
    }
    out.replace("##[", &format!("##{BREAK}["))
}

/// Markdown that shows `text` and keeps its code formatting, but cannot mention anyone, link,
/// load an image, hold HTML or a hidden comment, give a command, suggest a commit, or leave a block open.
pub fn for_markdown(text: &str) -> String {
    let text = defuse(text);
    let mut lines = text.lines();
    let mut out = String::new();
    while let Some(line) = lines.next() {
        let line = line.trim_start();
        let ticks = leading_ticks(line);
        if ticks >= 3 && !line[ticks..].contains('`') {
            let is_close = |line: &str| {
                leading_ticks(line.trim()) >= ticks && line.trim().bytes().all(|b| b == b'`')
            };
            let code: Vec<_> = lines.by_ref().take_while(|line| !is_close(line)).collect();
            out.push_str(&code_block(&code.join("\n")));
        } else {
            push_prose(&mut out, line);
            out.push('\n');
        }
    }
    out.trim_end().to_owned()
}

/// One line of `text` as a Markdown code span.
pub fn code_span(text: &str) -> String {
    let text = defuse(text).replace('\n', " ");
    match "`".repeat(longest_tick_run(&text) + 1) {
        tick if tick.len() == 1 => format!("`{text}`"),
        ticks => format!("{ticks} {text} {ticks}"),
    }
}

/// A fenced block that `text` cannot close: its fence is longer than any run inside.
pub fn fenced(info: &str, text: &str) -> String {
    let fence = "`".repeat(longest_tick_run(text).max(2) + 1);
    let newline = if text.ends_with('\n') || text.is_empty() { "" } else { "\n" };
    [&fence, info, "\n", text, newline, &fence, "\n"].concat()
}

/// Escapes in serialised JSON what `serde_json` leaves alone but a terminal or a CI log acts on,
/// and ends it with a newline.
pub fn harden_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len() + 1);
    for c in json.replace("##[", "#\\u0023[").chars() {
        if is_hidden(c) {
            let _ = write!(out, "\\u{:04x}", c as u32);
        } else {
            out.push(c);
        }
    }
    out + "\n"
}

/// The JSON Schema of what we write, which has keys that we would not miss when reading.
pub(crate) fn json_schema<T: schemars::JsonSchema>() -> String {
    let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
    format!("{:#}\n", settings.into_generator().into_root_schema_for::<T>().as_value())
}

/// At most `max_chars` of `text`, saying how much is missing. A finding's code that is cut this
/// way can still be followed.
pub fn cut(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => {
            format!("{}… [cut: {} more characters]", &text[..end], text[end..].chars().count())
                .into()
        }
        None => text.into(),
    }
}

/// At most `max_chars` of `text`, and an ellipsis if there was more.
pub(crate) fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// At most `max_chars` of `text` as inert Markdown on one line, so that it cannot open a block.
pub(crate) fn markdown_line(text: &str, max_chars: usize) -> String {
    for_markdown(&shorten(&for_terminal(text), max_chars).replace('\n', " ").replace("```", "'''"))
}

/// What [`cut`] kept.
pub(crate) fn before_cut(text: &str) -> &str {
    text.rsplit_once("… [cut: ").map_or(text, |(kept, _)| kept)
}

/// `1 file`, `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || is_bidi_control(c)
        || matches!(c, '\u{2028}' | '\u{2029}')
}

pub(crate) fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn longest_tick_run(text: &str) -> usize {
    let (mut longest, mut run, mut expected) = (0, 0, 0);
    for at in memchr::memchr_iter(b'`', text.as_bytes()) {
        run = if at == expected { run + 1 } else { 1 };
        (longest, expected) = (longest.max(run), at + 1);
    }
    longest
}

fn leading_ticks(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte == b'`').count()
}

/// Bots read a comment's source, so these are broken even inside code.
pub(crate) fn defuse(text: &str) -> String {
    for_terminal(text).replace('@', &format!("@{BREAK}")).replace("<!--", &format!("<{BREAK}!--"))
}

/// `code`, which is [defused](defuse), as a block of which no line is a command.
pub(crate) fn code_block(code: &str) -> String {
    let mut out = String::with_capacity(code.len());
    for line in code.split_inclusive('\n') {
        out.extend(is_slash_command(line).then_some(BREAK));
        out.push_str(line);
    }
    fenced("", &out)
}

/// GitLab runs such a line as its poster, and some versions do so within a long fence too.
pub(crate) fn is_slash_command(line: &str) -> bool {
    line.strip_prefix('/').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn push_prose(out: &mut String, line: &str) {
    // A line can underline a heading inside a quotation too.
    let (quotation, line) =
        line.split_at(line.len() - line.trim_start_matches(['>', ' ', '\t']).len());
    out.push_str(quotation);
    let is_rule = line.starts_with('-') && line.chars().all(|c| matches!(c, '-' | ' ' | '\t'));
    if is_rule || line.starts_with(['=', '/']) {
        out.push('\\');
    }
    // Pieces alternate between prose and code. A `|` would end a span inside a table.
    let pieces: Vec<_> = line.split('`').collect();
    let has_spans = pieces.len() % 2 == 1 && !line.contains("``");
    for (index, piece) in pieces.into_iter().enumerate() {
        let is_code = index % 2 == 1;
        if has_spans && is_code && !piece.contains('|') {
            out.extend(["`", piece, "`"]);
            continue;
        }
        if is_code || (!has_spans && index > 0) {
            out.push_str("\\`");
        }
        let unlinked = piece.replace("://", &format!(":{BREAK}//"));
        let (mut ws, mut previous) = (0, ' ');
        for c in unlinked.chars() {
            if matches!(c, '\\' | '<' | '[' | ']' | '&' | '#' | '|' | '~' | '$') {
                out.push('\\');
            } else if c == '.' && ws >= 3 {
                out.push(BREAK);
            } else if previous == '!' && c.is_ascii_digit() {
                // GitLab and Gitea would link `!123` to that merge request, and leave a note on it.
                out.push(BREAK);
            }
            previous = c;
            ws = if matches!(c, 'w' | 'W') { ws + 1 } else { 0 };
            out.push(c);
        }
        if is_code && has_spans {
            out.push_str("\\`");
        }
    }
}

/// Returns whether two texts are the same, given that either may have been [cut](cut) short.
pub(crate) fn is_same_text(a: &str, b: &str) -> bool {
    let starts =
        |whole: &str, cut: &str| before_cut(cut) != cut && whole.starts_with(before_cut(cut));
    a == b || starts(a, b) || starts(b, a)
}
