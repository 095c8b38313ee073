//! Reads and parses source files as they are after the change.

use std::collections::BTreeMap;

use futures_util::{StreamExt as _, stream};

use crate::{
    change::RepoPath,
    encoding,
    outline::{Outline, SourceFile, Symbols},
    snapshot::{Blob, PathFilter, Tree},
    view::View,
};

/// The maximum size of a source file that is read to find related code.
const MAX_FILE_BYTES: usize = 1 << 20;

/// The maximum number of files that are parsed concurrently.
const PARSED_AT_ONCE: usize = 4;

/// The text of a source file, and the names that it defines and uses.
pub(super) struct Parsed {
    pub(super) source: SourceFile,
    pub(super) symbols: Symbols,
}

/// Reads and parses files as they are after the change. It reads through a `View`, which hides excluded files
/// and masks secrets.
pub(crate) struct SyntaxReader<'a> {
    pub(crate) outline: &'a dyn Outline,
    pub(crate) view: &'a View,
    /// Selects the files that may be searched for related code.
    pub(crate) wanted: PathFilter,
}

impl SyntaxReader<'_> {
    /// Returns the content of each of `paths`, skipping files that cannot be read.
    pub(super) async fn read(&self, paths: Vec<RepoPath>) -> Vec<(RepoPath, Vec<u8>)> {
        let blobs = self.view.files().read_many(Tree::New, &paths, MAX_FILE_BYTES).await;
        let file = |(path, blob): (_, Result<Option<Blob>, _>)| {
            Some((
                path,
                encoding::from_utf16(&blob.ok()?.filter(|blob| blob.mode.is_file())?.bytes)
                    .into_owned(),
            ))
        };
        paths.into_iter().zip(blobs).filter_map(file).collect()
    }

    /// Parses each of `paths`, skipping files that cannot be read or parsed.
    pub(super) async fn parse(&self, paths: Vec<RepoPath>) -> BTreeMap<RepoPath, Parsed> {
        let parses: Vec<_> = (self.read(paths).await.into_iter())
            .map(|(path, bytes)| async move {
                let symbols = self.outline.symbols(&path, &bytes).await?;
                Some((path, Parsed { source: SourceFile::new(&bytes), symbols }))
            })
            .collect();
        let parsed: Vec<_> = stream::iter(parses).buffer_unordered(PARSED_AT_ONCE).collect().await;
        parsed.into_iter().flatten().collect()
    }
}
