//! Reads the nesting of a file from its indentation, so that a file need not be parsed to learn which type or
//! function a line is in.

use super::language::Language;
use crate::outline::{SourceFile, mentions};

/// The maximum number of lines over which the header of a type is read.
const MAX_HEADER_LINES: u32 = 6;
/// The keywords that introduce a type with members.
const TYPE_KEYWORDS: &str = "class struct interface trait enum union record module type";
/// The words that may stand before one of the [`TYPE_KEYWORDS`].
const MODIFIERS: &str = "pub crate super export default declare abstract public private protected internal \
    static final sealed partial readonly unsafe typedef const";

/// A line that opens the members of a type, such as `class Cart(Base):` or `impl Total for Cart {`. The
/// signature of a Go or C++ method counts too, because it names the method's type.
pub(crate) struct TypeHeader {
    pub(crate) line: u32,
    pub(crate) name: String,
    /// The types that the type extends or implements. Each is a path, such as `["nn", "Module"]`.
    pub(crate) parents: Vec<Vec<String>>,
    /// Whether the line is the signature of a method.
    pub(crate) is_method: bool,
}

/// Returns, for each line, the number of the line that opens its block. A top-level line has 0.
pub(super) fn openers(source: &SourceFile, language: Language) -> Vec<u32> {
    let mut open = Vec::<(usize, u32)>::new();
    let opener = |(number, line): (u32, &str)| {
        let indent = line.len() - line.trim_start().len();
        let depth = open.partition_point(|(outer, _)| *outer < indent);
        let opener = depth.checked_sub(1).map_or(0, |index| open[index].1);
        if starts_a_statement(line, language) {
            open.truncate(depth);
            open.push((indent, number));
        }
        opener
    };
    source.lines().map(opener).collect()
}

/// Returns whether `line` can open a block. A comment, a label or a line that only continues a signature
/// cannot.
pub(super) fn starts_a_statement(line: &str, language: Language) -> bool {
    let code = line.trim();
    let is_label = language == Language::C && code.ends_with(':') && !code.contains(' ');
    !(code.is_empty()
        || code.starts_with(['{', '}', ')', ']', '>', '*', '/'])
        || (code.starts_with('#') && language != Language::Script)
        || code == "where"
        || is_label)
}

/// Reads line `number` as the header of a type.
pub(super) fn type_header(
    source: &SourceFile,
    language: Language,
    number: u32,
) -> Option<TypeHeader> {
    let line = source.line(number)?;
    let code = line.trim();
    let header = |name: &str, parents, is_method| {
        Some(TypeHeader { line: number, name: name.into(), parents, is_method })
    };
    if let Some((_, name)) = go_receiver(code).filter(|_| language == Language::Go) {
        return header(name, Vec::new(), true);
    }
    if language == Language::C && code.contains('(') {
        let (scope, _) = code.split('(').next()?.rsplit_once("::")?;
        let is_signature = !line.starts_with([' ', '\t']) && !code.ends_with(';');
        return header(words(scope).last().filter(|_| is_signature)?, Vec::new(), true);
    }
    let keyword = words(code).find(|word| !is_one_of(word, MODIFIERS))?;
    if language == Language::Go && keyword != "type" {
        let is_in_a_group = code.ends_with(" struct {") || code.ends_with(" interface {");
        return header(keyword, Vec::new(), false).filter(|_| is_in_a_group);
    }
    let is_impl = language == Language::Rust && keyword == "impl";
    if !is_impl && !is_one_of(keyword, TYPE_KEYWORDS) {
        return None;
    }
    let text = header_text(source, language, number);
    let rest = text.split_once(keyword)?.1.strip_prefix(' ')?.trim_start();
    if is_impl {
        let (implemented, target) = rest.split_once(" for ").unwrap_or(("", rest));
        return header(type_paths(target).first()?.last()?, type_paths(implemented), false);
    }
    let name = words(rest).find(|word| !is_one_of(word, "class struct"))?;
    let parents = type_paths(rest.split_once(name)?.1);
    header(name, parents, false).filter(|_| rest.starts_with(is_word_char))
}

/// Returns the name and the type of the receiver, if `code` is the signature of a Go method.
pub(super) fn go_receiver(code: &str) -> Option<(&str, &str)> {
    let receiver = code.strip_prefix("func (")?.split([')', '[']).next()?;
    Some((words(receiver).next()?, words(receiver).last()?))
}

/// Returns the header that starts on line `first` as one line, without its generic parameters and bounds.
fn header_text(source: &SourceFile, language: Language, first: u32) -> String {
    let (opening, closing) = match language {
        Language::Python => ("[", "]"),
        Language::Ruby => ("", ""),
        _ => ("<([", ">)]"),
    };
    let (mut text, mut depth) = (String::new(), 0_usize);
    for line in (first..first + MAX_HEADER_LINES).map_while(|number| source.line(number)) {
        let code = line.split(['{', '#', ';']).next().unwrap_or_default();
        for c in code.replace("->", " ").replace("=>", " ").chars() {
            depth += usize::from(opening.contains(c));
            text.extend((depth == 0).then_some(c));
            depth = depth.saturating_sub(usize::from(closing.contains(c)));
        }
        text.push(' ');
        let is_complete = match language {
            Language::Python => code.trim_end().ends_with(':'),
            Language::Ruby => true,
            _ => line.contains(['{', ';']),
        };
        if is_complete {
            break;
        }
    }
    text.split(" where ").next().unwrap_or_default().into()
}

/// Returns each path in `text` that ends in a capitalised name, such as `nn.Module`.
fn type_paths(text: &str) -> Vec<Vec<String>> {
    let paths = text.split(|c: char| !is_word_char(c) && !".:\\=".contains(c));
    let paths = paths.filter(|path| !path.contains('='));
    paths
        .map(|path| Vec::from_iter(words(path).map(String::from)))
        .filter(|path| path.last().is_some_and(|name| is_capitalised(name)))
        .collect()
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    mentions::words(text.as_bytes()).map(|word| &text[word])
}

/// Returns whether `word` is in the space-separated `list`.
pub(crate) fn is_one_of(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

pub(super) fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()
}

pub(super) fn is_capitalised(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}
