//! Searches all the files of a git tree for names by plain text matching, so that only the few files that
//! match need to be parsed.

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

/// A line with more bytes than this is not read as code, because it is probably minified or generated.
pub(crate) const MAX_LINE_BYTES: usize = 1000;
/// The maximum number of mentions recorded in one file for each combination of name, kind and indentation.
const MAX_MENTIONS: usize = 3;

/// Keywords that introduce the definition of a function, a type, a module or a macro.
const DEFINITION_KEYWORDS: &str = "fn def func function class struct enum union trait interface record type module macro_rules define";
/// Keywords that introduce a constant or a variable.
const VARIABLE_KEYWORDS: &str = "const static let var";
/// Keywords that are followed by an expression. After one of them, `name(` is a call and not a declaration.
const EXPRESSION_KEYWORDS: &str =
    "return await new else throw raise yield case if while go defer in not and or assert match";

/// One occurrence of a name in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mention {
    /// The index of the name in the list that was passed to [`find`].
    pub(crate) name_index: usize,
    pub(crate) line: u32,
    pub(crate) kind: MentionKind,
    /// Whether the line has no indentation.
    pub(crate) is_top_level: bool,
}

/// How a line appears to use a name. The variants are ordered from most to least likely to be a declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum MentionKind {
    /// The name follows a keyword such as `fn` or `class`.
    Declared,
    /// No keyword precedes the name, but the line looks like the declaration of a method or a constant, as in
    /// `int total() {` or `LIMIT = 5`.
    MayBeDeclared,
    /// The name is called, or is used like a type, as in `x = total()`, `x = Cart {` or `Vec<Cart>`.
    Called,
    Other,
    /// The line is a comment, or is too long to be code that a person wrote.
    Comment,
}

/// Returns the whole-word occurrences of `names` in each file that `wanted` accepts. If the scan fails, the
/// error is returned together with the mentions in the files that could be read.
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
        let mentions = mentions_in_file(&names, bytes);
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

/// Returns the byte range of each word in `text`.
pub(crate) fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.chunk_by(|a, b| is_word_byte(*a) == is_word_byte(*b)).filter_map(move |run| {
        end += run.len();
        is_word_byte(run[0]).then_some(end - run.len()..end)
    })
}

/// Returns whether `range` is a whole word of `text`, and not part of a longer word. An empty range is no word.
pub(crate) fn is_word(text: &[u8], range: Range<usize>) -> bool {
    let neighbours = [text[..range.start].last(), text.get(range.end)];
    !range.is_empty() && !neighbours.into_iter().flatten().any(|byte| is_word_byte(*byte))
}

/// Returns the whole-word occurrences of `names` in the file content `bytes`.
fn mentions_in_file(names: &AhoCorasick, bytes: &[u8]) -> Vec<Mention> {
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
        let kind = classify(&bytes[line.clone()], within);
        let is_top_level = !bytes[line.start].is_ascii_whitespace();
        let name = found.pattern().as_usize();
        let count = counts.entry((name, kind, is_top_level)).or_default();
        *count += 1;
        if *count <= MAX_MENTIONS {
            mentions.push(Mention { name_index: name, line: number + 1, kind, is_top_level });
        }
    }
    mentions
}

/// Guesses how `line` uses the name at the byte range `name`.
pub(crate) fn classify(line: &[u8], name: Range<usize>) -> MentionKind {
    if line.len() > MAX_LINE_BYTES {
        return MentionKind::Comment;
    }
    let code = line.trim_ascii();
    let is_comment = [&b"//"[..], b"/*", b"* ", b"# "].iter().any(|mark| code.starts_with(mark));
    if is_comment {
        return MentionKind::Comment;
    }
    let (before, after) = (&line[..name.start], line[name.end..].trim_ascii_start());
    let previous = words(before).last().map_or(&[][..], |word| &before[word]);
    let follows_word = matches!(before.trim_ascii_end().strip_suffix(previous), Some(lead) if !lead.ends_with(b"."))
        || before.ends_with(b"macro_rules! ");
    let is_import = [&b"import "[..], b"use ", b"using "].iter().any(|word| code.starts_with(word));
    // A Go method's name follows its receiver.
    let is_method =
        before.starts_with(b"func (") && before.ends_with(b") ") && after.starts_with(b"(");
    // An Objective-C method's name follows its return type.
    let is_method = is_method
        || (matches!(before, [b'-' | b'+', b'(', ..] | [b'-' | b'+', b' ', b'(', ..])
            && before.trim_ascii_end().ends_with(b")")
            && !before.contains(&b':'));
    let is_top_level = !line[0].is_ascii_whitespace();
    let follows_keyword = |words| follows_word && !is_import && is_in_lists(previous, &[words]);
    if is_method
        || follows_keyword(DEFINITION_KEYWORDS)
        || (is_top_level && follows_keyword(VARIABLE_KEYWORDS))
    {
        return MentionKind::Declared;
    }
    let opens_the_line = !before.iter().any(|byte| b"=.(!{\"'".contains(byte))
        && !is_in_lists(previous, &[EXPRESSION_KEYWORDS]);
    let has_brackets = matches!(
        after,
        [b'(' | b'<', ..] | [b'!', b'(' | b'[' | b'{', ..] | [b':', b':', b'<', ..]
    );
    let is_statement = previous.is_empty() && matches!(code, [.., b')'] | [.., b')', b';']);
    let is_signature = has_brackets && !is_statement;
    let is_assigned = matches!(after, [b'=', b' ', ..] | [b':', b' ', ..]);
    if opens_the_line && !is_import && (is_signature || is_assigned) {
        MentionKind::MayBeDeclared
    } else if has_brackets || after.starts_with(b"{") || before.ends_with(b"<") {
        MentionKind::Called
    } else {
        MentionKind::Other
    }
}

/// Returns whether `word` is in any of `lists`, each of which is a string of words separated by spaces.
fn is_in_lists(word: &[u8], lists: &[&str]) -> bool {
    lists.iter().flat_map(|list| list.split(' ')).any(|known| known.as_bytes() == word)
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
