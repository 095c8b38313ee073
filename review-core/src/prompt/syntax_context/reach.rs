//! Whether a name on a line can mean what some file defines, judged with no types to go by.

use crate::{
    change::RepoPath,
    outline::{SourceFile, mentions},
};

/// Stems that leave the naming of a module to its folder.
const NAMELESS: [&str; 5] = ["lib", "mod", "main", "index", "__init__"];
/// From these lengths, a name of several words is unlikely to be a library's too.
const DISTINCTIVE: usize = 10;
const DISTINCTIVE_METHOD: usize = 16;

/// A name, where it is used.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub(super) path: &'a RepoPath,
    pub(super) source: &'a SourceFile,
    pub(super) line: u32,
    pub(super) name: &'a str,
}

impl Use<'_> {
    /// How many signs there are that it means `home`'s definition, which may be the only one. With
    /// none it may as well be a library's.
    pub(super) fn reach(&self, home: &RepoPath, is_the_only_one: bool) -> usize {
        const CERTAIN: usize = 5;
        let path = home.to_string_lossy();
        let mut names = path.rsplit('/').filter_map(|name| name.split('.').next());
        let (stem, folder) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
        let module = if NAMELESS.contains(&stem) { folder } else { stem };
        let signs = |distinctive| match self.path == home {
            true => CERTAIN,
            false => {
                2 * usize::from(self.source.has_word(module))
                    + usize::from(self.path.parent() == home.parent())
                    + usize::from(is_the_only_one && self.has_words(distinctive))
            }
        };
        match self.qualifier() {
            None | Some("self" | "Self" | "this" | "cls" | "super") => signs(DISTINCTIVE),
            // After another dot it is a field, whose name says nothing of its type's home.
            Some(word)
                if self.is_root(word)
                    && [module, folder].iter().any(|name| is_same_name(word, name)) =>
            {
                CERTAIN
            }
            Some(_) if self.has_words(DISTINCTIVE) => signs(DISTINCTIVE_METHOD),
            // Go names a method's own object by a letter.
            Some(word) => usize::from(word.len() == 1 && self.path == home),
        }
    }

    /// The word before its `.`, `::` or `->`, which is empty after an expression.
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

    fn is_root(&self, qualifier: &str) -> bool {
        !self
            .source
            .line(self.line)
            .is_some_and(|line| line.contains(&format!(".{qualifier}.{}", self.name)))
    }

    /// Whether its name has several words, and at least `length` bytes.
    fn has_words(&self, length: usize) -> bool {
        let starts_a_word =
            |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        self.name.len() >= length
            && (self.name.trim_matches('_').contains('_')
                || self.name.as_bytes().windows(2).any(starts_a_word))
    }
}

/// `ShoppingCart` is at home in `shopping_cart.rs` and in `shopping-cart.ts`.
fn is_same_name(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    !a.is_empty() && letters(a) == letters(b)
}
