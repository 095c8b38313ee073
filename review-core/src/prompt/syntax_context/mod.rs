//! Uses a parser to find code that helps to review a change: the functions that enclose the changed lines,
//! the definitions that those lines use, and the code that uses the changed definitions.

mod changed;
mod name_use;
mod reader;
mod related;

use reader::Parsed;
pub(crate) use reader::SyntaxReader;
use std::collections::HashMap;

pub(super) use related::{Related, Relation};

use crate::{
    change::{FileDiff, RepoPath, Side, classify},
    outline::{Definition, SourceFile},
    snapshot::SourceError,
};

/// The maximum number of changed files that are parsed. The code found for more files would not fit in a
/// prompt.
const MAX_CHANGED_FILES: usize = 100;

/// The unchanged code that helps to understand a change: enclosing functions, definitions and callers. It is
/// empty if the review has no [`Outline`](crate::outline::Outline) to parse files with.
#[derive(Default)]
pub(crate) struct SyntaxContext {
    files: HashMap<RepoPath, ParsedChange>,
    /// The related definitions and callers, most relevant first.
    pub(super) related: Vec<Related>,
}

/// A changed file that was parsed successfully.
pub(super) struct ParsedChange {
    pub(super) source: SourceFile,
    /// The definitions that enclose the changed lines, in file order.
    pub(super) blocks: Vec<Definition>,
}

impl SyntaxContext {
    /// Parses the changed `files`, and searches the repository for related code. If the search could not read
    /// all of the repository, the error is returned together with the incomplete result.
    pub(crate) async fn new(
        files: &[&FileDiff],
        reader: &SyntaxReader<'_>,
    ) -> (Self, Option<SourceError>) {
        let has_grammar = |file: &&FileDiff| {
            reader.outline.language(file.path()).is_some() && !file.hunks().is_empty()
        };
        let mut files: Vec<_> = files.iter().copied().filter(has_grammar).collect();
        files.sort_by_cached_key(|file| classify::is_test(file.path()));
        files.truncate(MAX_CHANGED_FILES);
        let present = files.iter().filter(|file| file.entry(Side::New).is_some());
        let parsed = reader.parse(present.map(|file| file.path().clone()).collect()).await;

        let changes: Vec<_> = files
            .iter()
            .map(|file| changed::FileAnalysis::new(file, parsed.get(file.path())))
            .collect();
        let (related, error) = related::find(&changes, &parsed, reader).await;
        let mut blocks: HashMap<_, _> =
            changes.into_iter().map(|change| (change.path.clone(), change.blocks)).collect();
        let parsed_change = |(path, Parsed { source, .. })| {
            let blocks = blocks.remove(&path).unwrap_or_default();
            (path, ParsedChange { source, blocks })
        };
        (Self { files: parsed.into_iter().map(parsed_change).collect(), related }, error)
    }

    pub(super) fn file(&self, file: &FileDiff) -> Option<&ParsedChange> {
        self.files.get(file.path()).filter(|_| file.entry(Side::New).is_some())
    }
}
