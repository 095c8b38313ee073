//! Estimates whether a use of a name refers to the definition in a given file. No type information is
//! available, so this relies on file names, qualifiers and how distinctive the name is.

use crate::{
    change::RepoPath,
    outline::{SourceFile, mentions},
};

/// File stems for which the module is named after the folder, and not after the file. For example,
/// `cart/mod.rs` is the module `cart`.
const GENERIC_STEMS: [&str; 5] = ["lib", "mod", "main", "index", "__init__"];
/// A name counts as distinctive if it has several words and at least this many bytes, like `apply_coupon`. A
/// library is unlikely to define the same name.
const DISTINCTIVE_NAME_BYTES: usize = 10;
/// Replaces `DISTINCTIVE_NAME_BYTES` for the name in `value.name()`, if `value` is neither `self` nor the
/// module that defines the name. It is higher, because the type of `value` is unknown.
const DISTINCTIVE_METHOD_BYTES: usize = 16;

/// One use of a name, and its location.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub(super) path: &'a RepoPath,
    pub(super) source: &'a SourceFile,
    pub(super) line: u32,
    pub(super) name: &'a str,
}

impl Use<'_> {
    /// Returns a score for how likely this use is to refer to the definition in `defining_file`. Zero means
    /// that the name could just as well come from a library. `is_only_definition` says that no other file is
    /// known to define the name.
    pub(super) fn match_score(&self, defining_file: &RepoPath, is_only_definition: bool) -> usize {
        /// The highest score. It exceeds the sum of all the weaker signs that are counted below.
        const CERTAIN: usize = 5;
        let path = defining_file.to_string_lossy();
        let mut names = path.rsplit('/').filter_map(|name| name.split('.').next());
        let (stem, folder) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
        let module = if GENERIC_STEMS.contains(&stem) { folder } else { stem };
        let score = |min_length| match self.path == defining_file {
            true => CERTAIN,
            false => {
                2 * usize::from(self.source.has_word(module))
                    + usize::from(self.path.parent() == defining_file.parent())
                    + usize::from(is_only_definition && self.is_distinctive(min_length))
            }
        };
        match self.qualifier() {
            None | Some("self" | "Self" | "this" | "cls" | "super") => {
                score(DISTINCTIVE_NAME_BYTES)
            }
            // The qualifier matches the defining module or folder, as in `cart.total`. This does not apply to
            // `order.cart.total`, where `cart` is a field. A field's name does not show where the field's
            // type is defined.
            Some(word)
                if self.starts_expression(word)
                    && [module, folder].iter().any(|name| is_same_name(word, name)) =>
            {
                CERTAIN
            }
            Some(_) if self.is_distinctive(DISTINCTIVE_NAME_BYTES) => {
                score(DISTINCTIVE_METHOD_BYTES)
            }
            // In Go, a method's receiver usually has a one-letter name, so treat such a qualifier like
            // `self`.
            Some(word) => usize::from(word.len() == 1 && self.path == defining_file),
        }
    }

    /// Returns the word before the `.`, `::` or `->` that precedes the name. The word is empty if an
    /// expression comes before the separator, as in `f().name`. Returns `None` if the name is not qualified.
    fn qualifier(&self) -> Option<&str> {
        let line = self.source.line(self.line)?;
        let name =
            mentions::words(line.as_bytes()).find(|word| &line[word.clone()] == self.name)?;
        let before = Some(&line[..name.start]).filter(|before| !before.ends_with("..."))?;
        let before = [".", "::", "->"].iter().find_map(|mark| before.strip_suffix(mark))?;
        let word =
            mentions::words(before.as_bytes()).last().filter(|word| word.end == before.len());
        Some(word.map_or("", |word| &before[word]))
    }

    /// Returns whether `qualifier` starts the expression, and does not itself follow a dot.
    fn starts_expression(&self, qualifier: &str) -> bool {
        !self
            .source
            .line(self.line)
            .is_some_and(|line| line.contains(&format!(".{qualifier}.{}", self.name)))
    }

    /// Returns whether the name consists of several words and has at least `length` bytes.
    fn is_distinctive(&self, length: usize) -> bool {
        let starts_a_word =
            |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        self.name.len() >= length
            && (self.name.trim_matches('_').contains('_')
                || self.name.as_bytes().windows(2).any(starts_a_word))
    }
}

/// Compares two names, ignoring case, `_` and `-`. For example, `ShoppingCart` matches the file stems
/// `shopping_cart` and `shopping-cart`.
fn is_same_name(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    !a.is_empty() && letters(a) == letters(b)
}
