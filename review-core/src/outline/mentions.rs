//! Finds names in a whole tree by their text alone, so that only a few files need parsing.

use std::{
    collections::{BTreeMap, HashMap},
    ops::{ControlFlow, Range},
    sync::{Arc, Mutex, PoisonError},
};

use aho_corasick::{AhoCorasick, MatchKind};

use crate::{
    change::{Entry, RepoPath, is_binary},
    encoding,
    snapshot::{PathFilter, Snapshot, SourceError, Tree},
};

/// Longer lines are passed over, as they are minified or generated.
const MAX_LINE_BYTES: usize = 1000;
/// For each name and usage, in one file.
const MAX_MENTIONS: usize = 3;

const DEFINERS: &str = "fn def func function class struct enum union trait interface record type module macro_rules define";
const BINDERS: &str = "const static let var";
/// Words after which a name with brackets is a call.
const OPERATORS: &str =
    "return await new else throw raise yield case if while go defer in not and or assert match";

/// A name on a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    /// Its index among the names that were looked for.
    pub(crate) name: usize,
    pub(crate) line: u32,
    pub(crate) usage: MentionKind,
}

/// What a line seems to do with a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum MentionKind {
    /// A word such as `fn` or `class` leads it.
    Declared,
    /// It stands where a method's or a constant's name would.
    MayBeDeclared,
    Called,
    Other,
}

/// Where `names` stand as whole words, outside comment lines, in the files that are `wanted`.
/// If the scan fails, its error comes with what was found in the files that could be read.
pub(crate) async fn find(
    snapshot: &dyn Snapshot,
    tree: Tree,
    folder: Option<&RepoPath>,
    names: &[&str],
    wanted: PathFilter,
) -> (BTreeMap<RepoPath, Vec<Mention>>, Option<SourceError>) {
    let names = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(names);
    let names = match names {
        Ok(names) => names,
        Err(error) => return (BTreeMap::new(), Some(SourceError::Precondition(error.to_string()))),
    };
    let found = Arc::new(Mutex::new(BTreeMap::new()));
    let into = Arc::clone(&found);
    let visit = move |entry: &Entry, bytes: &[u8]| {
        let bytes = &*encoding::from_utf16(bytes);
        let mentions = in_file(&names, bytes);
        if !mentions.is_empty() && entry.mode.is_file() && !is_binary(bytes) {
            into.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(entry.path.clone(), mentions);
        }
        ControlFlow::Continue(())
    };
    let error = snapshot.scan(tree, folder, wanted, Arc::new(visit)).await.err();
    (std::mem::take(&mut found.lock().unwrap_or_else(PoisonError::into_inner)), error)
}

/// The name that `line` declares, where a word in it says so.
pub(crate) fn declared(line: &[u8]) -> Option<&str> {
    let mut words = words(line).take(8).filter(|_| line.len() <= MAX_LINE_BYTES);
    let is_name = |word: &Range<usize>| !is_among(&line[word.clone()], &[DEFINERS, BINDERS]);
    let name = words
        .find(|word| is_name(word) && usage(line, word.clone()) == Some(MentionKind::Declared))?;
    str::from_utf8(&line[name]).ok()
}

/// Where each word of `text` stands.
pub(crate) fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.chunk_by(|a, b| is_in_word(*a) == is_in_word(*b)).filter_map(move |run| {
        end += run.len();
        is_in_word(run[0]).then_some(end - run.len()..end)
    })
}

/// Whether `range` is no part of a longer word of `text`.
pub(super) fn is_word(text: &[u8], range: Range<usize>) -> bool {
    let neighbours = [text[..range.start].last(), text.get(range.end)];
    !neighbours.into_iter().flatten().any(|byte| is_in_word(*byte))
}

fn in_file(names: &AhoCorasick, bytes: &[u8]) -> Vec<Mention> {
    let (mut mentions, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
    let (mut number, mut line) = (0, 0..0);
    for found in names.find_iter(bytes) {
        if !is_word(bytes, found.range()) {
            continue;
        }
        if found.start() >= line.end {
            number += memchr::memchr_iter(b'\n', &bytes[line.end..found.start()]).count() as u32;
            let start = memchr::memrchr(b'\n', &bytes[..found.start()]).map_or(0, |at| at + 1);
            let length = memchr::memchr(b'\n', &bytes[found.end()..]);
            line = start..length.map_or(bytes.len(), |length| found.end() + length);
        }
        let within = found.start() - line.start..found.end() - line.start;
        let Some(usage) = usage(&bytes[line.clone()], within) else { continue };
        let name = found.pattern().as_usize();
        let count = counts.entry((name, usage)).or_default();
        *count += 1;
        if *count <= MAX_MENTIONS {
            mentions.push(Mention { name, line: number + 1, usage });
        }
    }
    mentions
}

/// `None` on a line that is no code to read.
fn usage(line: &[u8], name: Range<usize>) -> Option<MentionKind> {
    let code = line.trim_ascii();
    let is_comment = [&b"//"[..], b"/*", b"* ", b"# "].iter().any(|mark| code.starts_with(mark));
    if line.len() > MAX_LINE_BYTES || is_comment {
        return None;
    }
    let (before, after) = (&line[..name.start], line[name.end..].trim_ascii_start());
    let previous = words(before).last().map_or(&[][..], |word| &before[word]);
    let is_led = matches!(before.trim_ascii_end().strip_suffix(previous), Some(lead) if !lead.ends_with(b"."))
        || before.ends_with(b"macro_rules! ");
    let is_import = [&b"import "[..], b"use ", b"using "].iter().any(|word| code.starts_with(word));
    // A Go method's name follows its receiver.
    let is_method =
        before.starts_with(b"func (") && before.ends_with(b") ") && after.starts_with(b"(");
    let is_outermost = !line[0].is_ascii_whitespace();
    let leads = |words| is_led && !is_import && is_among(previous, &[words]);
    if is_method || leads(DEFINERS) || (is_outermost && leads(BINDERS)) {
        return Some(MentionKind::Declared);
    }
    let opens_the_line =
        !before.iter().any(|byte| b"=.(!{\"'".contains(byte)) && !is_among(previous, &[OPERATORS]);
    let has_brackets = matches!(
        after,
        [b'(' | b'<', ..] | [b'!', b'(' | b'[' | b'{', ..] | [b':', b':', b'<', ..]
    );
    let is_statement = previous.is_empty() && matches!(code, [.., b')'] | [.., b')', b';']);
    let is_signature = has_brackets && !is_statement;
    let is_bound = matches!(after, [b'=', b' ', ..] | [b':', b' ', ..]);
    Some(if opens_the_line && !is_import && (is_signature || is_bound) {
        MentionKind::MayBeDeclared
    } else if has_brackets || after.starts_with(b"{") || before.ends_with(b"<") {
        MentionKind::Called
    } else {
        MentionKind::Other
    })
}

fn is_among(word: &[u8], lists: &[&str]) -> bool {
    lists.iter().flat_map(|list| list.split(' ')).any(|known| known.as_bytes() == word)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
