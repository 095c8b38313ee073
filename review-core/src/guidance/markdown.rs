//! The structure of a file of rules: its frontmatter, its imports and its sections.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use regex::Regex;

use super::{Unreadable, unreadable::decode};
use crate::text;

/// The frontmatter has a limit of its own, as deeply nested YAML takes quadratic time.
const MAX_FRONTMATTER_BYTES: usize = 8 << 10;
const MAX_TITLES_NAMED: usize = 4;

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
    /// keeps the headings above it, which say what it is about. If none fits, its opening does.
    pub(super) fn new(text: &str, room: usize) -> Self {
        if text.len() <= room {
            return Self { text: text.into(), cut: Vec::new() };
        }
        let sections = sections(text);
        let ends = sections.iter().skip(1).map(|next| next.heading.start).chain([text.len()]);
        let mut fitted = Self { text: String::new(), cut: Vec::new() };
        let mut above = Vec::<(HeadingLevel, &str)>::new();
        for (section, end) in sections.iter().zip(ends) {
            let (heading, whole) =
                (&text[section.heading.clone()], &text[section.heading.start..end]);
            above.retain(|(level, _)| *level < section.level);
            let size = whole.len() + above.iter().map(|(_, it)| it.len()).sum::<usize>();
            let is_bare = whole.trim() == heading.trim();
            if !is_bare && fitted.text.len() + size <= room {
                fitted.text.extend(above.drain(..).map(|(_, heading)| heading).chain([whole]));
            } else {
                above.push((section.level, heading));
                fitted.cut.extend((!is_bare).then(|| title(heading)));
            }
        }
        if fitted.text.is_empty() {
            fitted = Self { text: opening(text, room).into(), cut: vec!["its end".into()] };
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

/// The first paragraphs and list items of `text`, as far as they fit whole in `room` bytes.
fn opening(text: &str, room: usize) -> &str {
    let blocks = Parser::new(text).into_offset_iter().filter(|(event, _)| {
        matches!(event, Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::CodeBlock))
    });
    let end = blocks.map(|(_, block)| block.end).take_while(|end| *end <= room).max();
    &text[..end.unwrap_or(0)]
}

fn title(heading: &str) -> String {
    match heading.lines().next() {
        Some(line) => format!("\"{}\"", text::shorten(line.trim_matches(['#', ' ']), 40)),
        None => "its opening".into(),
    }
}
