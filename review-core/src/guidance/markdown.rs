//! The structure of a file of rules: its frontmatter, its imports and its sections.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};
use regex::Regex;

use super::{Unreadable, unreadable::decode};
use crate::text;

/// The frontmatter has a limit of its own, as deeply nested YAML takes quadratic time.
const MAX_FRONTMATTER_BYTES: usize = 8 << 10;
const MAX_TITLES_NAMED: usize = 4;
const MAX_TITLE_CHARS: usize = 40;
/// Beside whole sections, a shorter opening of another would say too little.
const MIN_OPENING_BYTES: usize = 1 << 10;
/// The most room that is given up so that a text is cut at a better place.
const MAX_UNUSED_BYTES: usize = 2 << 10;
/// What separates a section that was cut from the next one.
const GAP: &str = "\n\n";

/// What is left of a text that had to fit.
pub(super) struct Fitted {
    pub(super) text: String,
    /// The titles of the sections that were left out.
    cut: Vec<String>,
}

struct Section {
    level: HeadingLevel,
    /// Empty for the text before the first heading.
    heading: Range<usize>,
}

/// A file's text, with its lines ended alike.
pub(super) fn read(bytes: &[u8], limit: usize) -> Result<String, Unreadable> {
    Ok(decode(bytes, limit)?.trim_start().replace("\r\n", "\n").replace('\r', "\n"))
}

/// The frontmatter, which is empty if there is none, and the rest.
pub(super) fn frontmatter(content: &str) -> Result<(&str, &str), Unreadable> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = content.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| is_fence(line)) else {
        return Ok(("", content));
    };
    let size: usize = lines.take_while(|line| !is_fence(line)).map(str::len).sum();
    let (inside, rest) = content[opening.len()..].split_at(size);
    if rest.is_empty() {
        return Err(Unreadable("its frontmatter opens with `---` and never closes".into()));
    }
    if size > MAX_FRONTMATTER_BYTES {
        let limit = MAX_FRONTMATTER_BYTES;
        return Err(Unreadable(format!("its frontmatter is larger than {limit} bytes")));
    }
    Ok((inside, rest.split_once('\n').map_or("", |(_, body)| body)))
}

/// The words after each `@` that starts a word, outside code and comments.
pub(super) fn imports(text: &str) -> Vec<String> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[\s(\[*])@((?:[\w./~+@-]|\\ )+)").expect("a valid pattern")
    });
    let literals = Parser::new(text).into_offset_iter().filter(|(event, range)| match event {
        Event::Code(_) | Event::InlineHtml(_) | Event::Start(Tag::CodeBlock(_)) => true,
        // Of HTML blocks, only a comment hides an import, as rules are often wrapped in tags.
        Event::Start(Tag::HtmlBlock) => text[range.clone()].trim_start().starts_with("<!--"),
        _ => false,
    });
    let (mut prose, mut end) = (String::new(), 0);
    for (_, literal) in literals {
        prose += text.get(end..literal.start).unwrap_or_default();
        prose.push(' ');
        end = literal.end;
    }
    prose += &text[end..];
    let names = IMPORT.captures_iter(&prose).map(|found| found[1].replace("\\ ", " "));
    names.map(|name| name.trim_end_matches('.').into()).collect()
}

impl Fitted {
    /// The whole sections of `text` that fit in `room` bytes, in their order. One that is kept also
    /// keeps the headings above it, which say what it is about. The room that is left goes to the
    /// opening of the first section that does not fit.
    pub(super) fn new(text: &str, room: usize) -> Self {
        if text.len() <= room {
            return Self { text: text.into(), cut: Vec::new() };
        }
        let sections = sections(text);
        let ends = sections.iter().skip(1).map(|next| next.heading.start).chain([text.len()]);
        let mut fitted = Self { text: String::new(), cut: Vec::new() };
        let mut above = Vec::<(HeadingLevel, &str)>::new();
        let mut first_left_out = None;
        for (section, end) in sections.iter().zip(ends) {
            let (heading, body) = (&text[section.heading.clone()], &text[section.heading.end..end]);
            above.retain(|(level, _)| *level < section.level);
            above.push((section.level, heading));
            if body.trim().is_empty() {
                continue;
            }
            let headings = String::from_iter(above.iter().map(|(_, heading)| *heading));
            if fitted.text.len() + headings.len() + body.len() <= room {
                fitted.text.extend([&*headings, body]);
                above.clear();
            } else {
                first_left_out.get_or_insert((fitted.text.len(), headings, heading, body));
                fitted.cut.push(title(heading));
            }
        }
        let Some((at, headings, heading, body)) = first_left_out else { return fitted };
        let spare = room.saturating_sub(fitted.text.len() + headings.len());
        if (spare >= MIN_OPENING_BYTES || fitted.text.is_empty())
            && let Some((kept, rest)) = opening(body, spare)
        {
            fitted.text.insert_str(at, &(headings + &kept));
            let part = match heading {
                _ if fitted.cut.len() == 1 && fitted.text[at..].ends_with(&kept) => {
                    "its end".into()
                }
                heading => format!("the end of {}", title(heading)),
            };
            let words = text::shorten(rest.lines().next().unwrap_or_default(), MAX_TITLE_CHARS);
            fitted.cut[0] = format!("{part} ({} bytes, from \"{words}\")", rest.len());
        }
        fitted
    }

    /// Says what was left out, if anything was.
    pub(super) fn loss(&self) -> Option<String> {
        if self.cut.is_empty() {
            return None;
        }
        if self.text.is_empty() {
            return Some("all of it is left out".into());
        }
        let mut titles = self.cut[..self.cut.len().min(MAX_TITLES_NAMED)].join(", ");
        if self.cut.len() > MAX_TITLES_NAMED {
            titles += &format!(" and {} more", self.cut.len() - MAX_TITLES_NAMED);
        }
        Some(format!("it goes without {titles}"))
    }
}

fn sections(text: &str) -> Vec<Section> {
    let mut sections = vec![Section { level: HeadingLevel::H6, heading: 0..0 }];
    for (event, heading) in Parser::new(text).into_offset_iter() {
        // A heading inside a list or a quotation starts no section.
        if let Event::Start(Tag::Heading { level, .. }) = event
            && (heading.start == 0 || text[..heading.start].ends_with('\n'))
        {
            sections.push(Section { level, heading });
        }
    }
    sections
}

/// Returns as much of `text` as fits in `room` bytes, and the rest. It cuts after a paragraph or a list
/// item if one ends nearby, and otherwise after a line, a sentence or a word. It is `None` if nothing fits.
fn opening(text: &str, room: usize) -> Option<(String, &str)> {
    let (mut block_end, mut code) = (None, None);
    for (event, block) in Parser::new(text).into_offset_iter() {
        match event {
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::CodeBlock)
                if block.end + GAP.len() <= room =>
            {
                block_end = block_end.max(Some(block.end));
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
                if block.start < room && block.end + GAP.len() > room =>
            {
                code.get_or_insert(block.start);
            }
            _ => {}
        }
    }
    // A code block that is cut gets a closing fence, or it would take in the rest of the prompt.
    let fence = code.map_or("", |start| {
        let block = text[start..].trim_start();
        &block[..block.len() - block.trim_start_matches(['`', '~']).len()]
    });
    let closing = if fence.is_empty() { String::new() } else { format!("\n{fence}") };
    let limit = text.floor_char_boundary(room.checked_sub(closing.len() + GAP.len())?);
    let after = |mark: &str| text[..limit].rfind(mark).map(|at| at + mark.len());
    let is_near = |end: &usize| (limit - (limit / 2).min(MAX_UNUSED_BYTES)..=limit).contains(end);
    let ends = [block_end, after("\n"), after(". "), after("。"), after(" ")];
    let mut end = ends.into_iter().flatten().find(is_near).unwrap_or(limit);
    let mut closing = &*closing;
    if let Some(start) = code.filter(|start| end <= start + fence.len()) {
        (end, closing) = (end.min(start), "");
    }
    let kept = text[..end].trim_end();
    (!kept.is_empty()).then(|| ([kept, closing, GAP].concat(), text[end..].trim()))
}

fn title(heading: &str) -> String {
    match heading.lines().next() {
        Some(line) => {
            format!("\"{}\"", text::shorten(line.trim_matches(['#', ' ']), MAX_TITLE_CHARS))
        }
        None => "its first section".into(),
    }
}
