//! Fetches the lines that each commit of a pull request adds, within a limit on the number of requests.

use std::{
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use review_core::{
    change::{CommitId, Content, Diff, Entry, FileDiff, FileMode, RepoPath, Sides},
    source::{CommitDiff, MAX_FILE_BYTES, SourceError, Tree},
};

use super::{
    changes::MAX_COMPARED_FILES,
    trees::{TreeFile, Trees},
};
use crate::{
    Error,
    wire::{self, ListedFile},
};

/// The maximum number of requests for the diffs of individual commits. A commit costs one request for each
/// parent, and one for each file that has no patch.
const MAX_REQUESTS: usize = 2000;

/// The parents of each commit in a pull request, and the number of requests used to read the commits so far.
pub(super) struct Commits {
    parents: HashMap<CommitId, Vec<CommitId>>,
    requests: AtomicUsize,
}

impl Commits {
    pub(super) fn new(pages: &[wire::Comparison]) -> Self {
        let parents = |commit: &wire::Commit| {
            (commit.sha.clone(), commit.parents.iter().map(|parent| parent.sha.clone()).collect())
        };
        let parents = pages.iter().flat_map(|page| &page.commits).map(parents).collect();
        Self { parents, requests: AtomicUsize::new(0) }
    }

    /// Returns the changes that `commit` adds. If an API limit prevents reading the commit, the result
    /// records the reason and is not an error.
    pub(super) async fn diff(
        &self,
        commit: &CommitId,
        trees: &Trees,
    ) -> Result<CommitDiff, SourceError> {
        match self.read(commit, trees).await {
            Err(SourceError::Precondition(reason)) => Ok(CommitDiff::unread(reason)),
            read => read,
        }
    }

    /// Fetches the diff of `commit` against each of its parents. Fails with `SourceError::Precondition` if an
    /// API limit prevents that.
    async fn read(&self, commit: &CommitId, trees: &Trees) -> Result<CommitDiff, SourceError> {
        let parents = self.parents.get(commit).filter(|parents| !parents.is_empty());
        let parents = parents.ok_or(SourceError::Precondition(
            "GitHub cannot compare a commit that has no parent".into(),
        ))?;
        let (mut read, mut lists) = (CommitDiff::default(), Vec::new());
        for parent in parents {
            lists.push(self.compare(parent, commit, trees).await?);
        }
        // `lists` has the changed files against each parent, and GitHub truncates long lists. One complete
        // list is enough for a merge commit. A file that the merge itself changes differs from every parent,
        // so it appears in every list.
        let is_complete = |list: &Vec<_>| list.len() < MAX_COMPARED_FILES;
        if lists.iter().any(is_complete) {
            lists.retain(is_complete);
        } else {
            read.gap = Some(format!("GitHub lists only {MAX_COMPARED_FILES} files of a commit"));
        }
        let names = |list: &Vec<ListedFile>| {
            HashSet::from_iter(list.iter().map(|file| file.filename.clone()))
        };
        let common: HashSet<_> = lists.iter().map(names).reduce(|a, b| &a & &b).unwrap_or_default();
        for list in lists {
            let mut diffs = Vec::new();
            for file in list
                .iter()
                .filter(|file| file.status != "removed" && common.contains(&file.filename))
            {
                let Some(path) = file.path() else { continue };
                diffs.push(match file.hunks() {
                    Some(hunks) => FileDiff::new(added(path), Content::Text(hunks)),
                    None => self.diff_from_blob(file, path, trees).await?,
                });
            }
            read.against_parents.push(Diff::new(diffs));
        }
        Ok(read)
    }

    /// Fetches GitHub's list of the files that differ between `parent` and `commit`.
    async fn compare(
        &self,
        parent: &CommitId,
        commit: &CommitId,
        trees: &Trees,
    ) -> Result<Vec<ListedFile>, SourceError> {
        self.count_request()?;
        match trees
            .api
            .get::<wire::Comparison>(&format!("compare/{parent}...{commit}?per_page=1"))
            .await
        {
            Ok(comparison) => Ok(comparison.files),
            // This is how GitHub says that a diff is too large.
            Err(error @ Error::Refused { status: 406 | 422, .. }) => {
                Err(SourceError::Precondition(error.to_string()))
            }
            Err(error) => Err(error.to_source_error("a commit")),
        }
    }

    /// Builds the diff for a file that has no patch, by treating every line as added.
    ///
    /// The diff is empty if the merge base or the head has the same blob. That content is either not new or
    /// is covered by the pull request's own diff.
    async fn diff_from_blob(
        &self,
        file: &ListedFile,
        path: RepoPath,
        trees: &Trees,
    ) -> Result<FileDiff, SourceError> {
        let unavailable =
            |path, reason: String| Ok(FileDiff::new(added(path), Content::Unavailable(reason)));
        let Some(id) = &file.sha else { return unavailable(path, "GitHub sent no patch".into()) };
        for tree in [Tree::New, Tree::Old] {
            if trees.find(tree, &path).await?.is_some_and(|stored| stored.id == *id) {
                return Ok(FileDiff::new(added(path), Content::Text(Vec::new())));
            }
        }
        self.count_request()?;
        match trees.content(&TreeFile::blob(id), MAX_FILE_BYTES).await {
            Ok(bytes) => Ok(FileDiff::between(added(path), &[], &bytes)),
            Err(error) => unavailable(path, error.to_string()),
        }
    }

    /// Counts one request. Fails if `MAX_REQUESTS` have already been made.
    fn count_request(&self) -> Result<(), SourceError> {
        match self.requests.fetch_add(1, Relaxed) < MAX_REQUESTS {
            true => Ok(()),
            false => Err(SourceError::Precondition(format!(
                "only {MAX_REQUESTS} requests to GitHub are spent on single commits"
            ))),
        }
    }
}

/// Describes `path` as an added regular file. GitHub's file list has no modes, and callers need only the
/// lines.
fn added(path: RepoPath) -> Sides {
    Sides::Added(Entry::new(path, FileMode::Regular))
}
