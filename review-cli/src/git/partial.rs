//! Fetches the objects that a partial clone lacks from its promisor remotes (the remotes that have promised
//! to supply them), as git itself would.
//!
//! Any read of a missing object fetches it. Code that is about to read many objects should request them all
//! first, so that they arrive in one fetch.

use std::collections::BTreeSet;

use gix::{ObjectId, objs::Exists as _};
use review_core::{change::FileMode, source::SourceError};

use super::{
    Result,
    file::{Delta, File},
    program::{Failure, Git},
    unreadable,
    worker::Worker,
};

/// The maximum number of objects that one fetch requests.
const MAX_BATCH: usize = 50_000;
/// A remote refuses a whole batch if it lacks one object, so a refused batch is split in half and retried.
/// This is the maximum number of such splits in one call of `fetch`.
const MAX_SPLITS: usize = 16;

impl Worker {
    pub(super) fn is_partial_clone(&self) -> bool {
        self.repository.promisors().is_partial_clone()
    }

    /// Fetches the objects in `ids` that a partial clone lacks. Fetching a tree also fetches all of its
    /// subtrees.
    ///
    /// A failure is not reported here, but later, when the missing object is read.
    pub(super) fn fetch(&self, ids: impl IntoIterator<Item = ObjectId>) {
        if !self.is_partial_clone() {
            return;
        }
        let missing = self.absent(ids);
        if missing.is_empty() {
            return;
        }
        let mut failures = self.repository.promisors().failures();
        // Another thread may have fetched some of the objects while this thread waited for the lock.
        let missing = self.absent(missing.into_iter().filter(|id| !failures.refused.contains(id)));
        let (mut batches, mut splits) = (Vec::from_iter(missing.chunks(MAX_BATCH)), 0);
        while let Some(batch) = batches.pop().filter(|_| failures.outage.is_none()) {
            match self.fetch_batch(batch) {
                Ok(()) => {}
                Err(_) if self.check_cancelled().is_err() => return,
                // A remote refuses a whole batch if it lacks one of its objects.
                Err(Failure::MissingRef) if batch.len() > 1 && splits < MAX_SPLITS => {
                    batches.extend(batch.chunks(batch.len().div_ceil(2)));
                    splits += 1;
                }
                Err(Failure::MissingRef) => failures.refused.extend(batch),
                Err(failure) => failures.outage = Some(failure),
            }
        }
    }

    /// Fetches the object `id` if a partial clone lacks it. This is cheap if the object is already present.
    pub(super) fn fetch_one(&self, id: ObjectId) {
        if self.is_partial_clone()
            && id.kind() == self.git.object_hash()
            && !self.git.has_object(id)
        {
            self.fetch([id]);
        }
    }

    /// Fetches the content of `files`.
    pub(super) fn fetch_files<'a>(&self, files: impl IntoIterator<Item = &'a File>) {
        self.fetch(files.into_iter().filter(|file| is_a_blob(file)).map(|file| file.id));
    }

    /// Fetches the trees of `commits`.
    pub(super) fn fetch_trees(&self, commits: impl IntoIterator<Item = ObjectId>) {
        self.fetch(commits.into_iter().filter_map(|commit| self.root(Some(commit)).ok()?));
    }

    /// In a partial clone, fetches the trees of `commits` and of their parents, and then the old and new
    /// versions of the files that those commits add or edit.
    pub(super) fn fetch_commits(&self, commits: &[ObjectId]) {
        if !self.is_partial_clone() {
            return;
        }
        let parents = |commit: &ObjectId| self.parents(*commit).unwrap_or_default();
        self.fetch_trees(commits.iter().copied().chain(commits.iter().flat_map(parents)));
        let mut files = Vec::new();
        for commit in commits {
            let edits = self.own_edits(*commit).unwrap_or_default();
            files.extend(
                edits.into_iter().flat_map(|it| it.old.into_iter().flatten().chain([it.new])),
            );
        }
        self.fetch_files(&files);
    }

    /// Fetches the old and the new files of `deltas`. If one is still missing afterwards, fails with its
    /// path.
    pub(super) fn require_files(&self, deltas: &[Delta]) -> Result<()> {
        if !self.is_partial_clone() {
            return Ok(());
        }
        self.fetch_files(deltas.iter().flat_map(Delta::files));
        for delta in deltas {
            if let Some(file) = delta.files().find(|file| self.lacks(file)) {
                let (path, why) = (&delta.path, self.missing(file.id));
                return Err(SourceError::Unavailable(format!("cannot compare {path}: {why}")));
            }
        }
        Ok(())
    }

    /// Returns whether the content of `file` should be in the object store but is missing.
    pub(super) fn lacks(&self, file: &File) -> bool {
        is_a_blob(file) && !file.id.is_empty_blob() && !self.git.has_object(file.id)
    }

    /// Returns the error for an object that is still missing after any fetch.
    pub(super) fn missing(&self, id: ObjectId) -> SourceError {
        let promisors = self.repository.promisors();
        let Some(remote) = promisors.remotes.first() else {
            return unreadable(format!("the object {id} is missing; run `git fsck`"));
        };
        let failure = promisors.failures().outage.clone().unwrap_or(Failure::MissingRef);
        let remedy = match failure {
            Failure::MissingRef => "fetch the branch that has it, or run `git fsck`".into(),
            Failure::Forbidden => {
                format!("unset it, or run `git fetch --refetch --no-filter {remote}`")
            }
            _ => format!("review again once `git fetch {remote}` works without a prompt"),
        };
        SourceError::Unavailable(format!(
            "this partial clone could not fetch the object {id} from {remote}, as {failure}; {remedy}"
        ))
    }

    /// Returns the ids that are not in the object store, without duplicates.
    fn absent(&self, ids: impl IntoIterator<Item = ObjectId>) -> Vec<ObjectId> {
        // gix rescans for new pack files whenever an object is missing. Trigger one rescan by looking up the
        // null id, and then turn rescanning off.
        let hash = self.git.object_hash();
        self.git.has_object(hash.null());
        let mut objects = self.git.objects.clone();
        objects.refresh_never();
        let is_stored =
            |id: &ObjectId| id.kind() == hash && !id.is_empty_blob() && !id.is_empty_tree();
        let ids = BTreeSet::from_iter(ids.into_iter().filter(is_stored));
        ids.into_iter().filter(|id| !objects.exists(id)).collect()
    }

    /// Asks each promisor remote in turn, until one supplies all of `ids`.
    fn fetch_batch(&self, ids: &[ObjectId]) -> Result<(), Failure> {
        let mut failures = Vec::new();
        for remote in &self.repository.promisors().remotes {
            // Turn negotiation off. Otherwise the remote would omit every object that the local commits refer
            // to.
            let git = self.repository.program().args(["-c", "fetch.negotiationAlgorithm=noop"]);
            match self.fetch_objects(git, remote, "--filter=blob:none", ids) {
                Ok(()) => return Ok(()),
                Err(failure) => failures.push(failure),
            }
        }
        // Prefer to report `MissingRef`, because a remote that lacks only some objects can still be asked for
        // the others.
        let is_answered = failures.contains(&Failure::MissingRef);
        Err(failures.into_iter().find(|_| !is_answered).unwrap_or(Failure::MissingRef))
    }

    /// Runs `git fetch` with `option` for `ids`. The fetch updates no reference and ignores submodules.
    pub(super) fn fetch_objects(
        &self,
        git: Git,
        remote: &str,
        option: &str,
        ids: &[ObjectId],
    ) -> Result<(), Failure> {
        if !self.repository.may_fetch {
            return Err(Failure::Forbidden);
        }
        let git = git
            .args(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-prune-tags"])
            .args(["--no-write-fetch-head", "--no-recurse-submodules", "--stdin"])
            .args([option, "--", remote]);
        let input = String::from_iter(ids.iter().map(|id| format!("{id}\n")));
        git.run_blocking(input.as_bytes(), &self.cancelled)
    }
}

/// Returns whether the content of `file` belongs in the object store. That is not so for a submodule, or for
/// a file that was read from the work tree.
fn is_a_blob(file: &File) -> bool {
    file.captured.is_none() && file.mode != FileMode::Submodule
}
