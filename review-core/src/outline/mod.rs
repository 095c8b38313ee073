//! What a file's syntax says, without a parser of our own.

mod file;
pub(crate) mod mentions;

use std::ops::RangeInclusive;

use async_trait::async_trait;

pub(crate) use file::SourceFile;

use crate::change::RepoPath;

/// Reads source files by their grammar, so that a prompt can show whole functions, the definitions
/// that they use and their callers. `review-cli` has one, in its `syntax` feature.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Outline: Send + Sync {
    /// The language of the file at `path`, if it has a grammar for it. Languages that use each
    /// other's names, such as C and C++, count as one.
    fn language(&self, path: &RepoPath) -> Option<&'static str>;

    /// What `text` defines and uses. `None` if it has no grammar, or takes too much work to parse.
    ///
    /// The same input must give the same result. Dropping the future stops the work.
    async fn symbols(&self, path: &RepoPath, text: &[u8]) -> Option<Symbols>;

    /// How many syntax errors `text` has, so that no suggestion is offered that adds one. `None` if
    /// there is no telling.
    async fn syntax_errors(&self, _path: &RepoPath, _text: &[u8]) -> Option<usize> {
        None
    }
}

/// The names in one file. Lines are counted from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbols {
    /// In the order of their first lines. They nest.
    pub definitions: Vec<Definition>,
    /// The line and name of each call, and of each mention of a type or a constant. Imports,
    /// comments and strings have none.
    pub uses: Vec<(u32, String)>,
}

/// Something that a file defines.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// Its own name, without that of its type or module. Empty for an anonymous function.
    pub name: String,
    /// What it is.
    pub kind: DefinitionKind,
    /// All of it, with its attributes or decorators, but not the comment above.
    pub lines: RangeInclusive<u32>,
    /// The line on which its body opens.
    pub signature_end: u32,
}

/// What a [`Definition`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DefinitionKind {
    /// A function, a method, a macro or a closure.
    Function,
    /// A class, struct, enum, interface, trait or alias.
    Type,
    /// A constant, or a variable outside any function.
    Value,
}

impl Definition {
    /// A definition whose signature is its first line.
    pub fn new(name: impl Into<String>, kind: DefinitionKind, lines: RangeInclusive<u32>) -> Self {
        Self { name: name.into(), kind, signature_end: *lines.start(), lines }
    }
}
