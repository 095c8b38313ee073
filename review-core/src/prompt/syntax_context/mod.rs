//! What syntax says of a change: the functions that it lies in, the definitions that it uses, and
//! the places that use what it changed.

mod changed;
mod reach;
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

/// The most changed files that are parsed. A prompt has no room for what more would add.
const MAX_CHANGED_FILES: usize = 100;

/// It is empty without an [`Outline`](crate::outline::Outline).
#[derive(Default)]
pub(crate) struct SyntaxContext {
    files: HashMap<RepoPath, Studied>,
    /// The most telling first.
    pub(super) related: Vec<Related>,
}

/// A changed file that has a grammar.
pub(super) struct Studied {
    pub(super) source: SourceFile,
    /// Those that hold its changed lines, in order.
    pub(super) blocks: Vec<Definition>,
}

impl SyntaxContext {
    /// The error says why the rest of the tree, or a part of it, could not be read.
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

        let changes: Vec<_> =
            files.iter().map(|file| changed::Changed::new(file, parsed.get(file.path()))).collect();
        let (related, error) = related::find(&changes, &parsed, reader).await;
        let mut blocks: HashMap<_, _> =
            changes.into_iter().map(|change| (change.path.clone(), change.blocks)).collect();
        let studied = |(path, Parsed { source, .. })| {
            let blocks = blocks.remove(&path).unwrap_or_default();
            (path, Studied { source, blocks })
        };
        (Self { files: parsed.into_iter().map(studied).collect(), related }, error)
    }

    pub(super) fn file(&self, file: &FileDiff) -> Option<&Studied> {
        self.files.get(file.path()).filter(|_| file.entry(Side::New).is_some())
    }
}
