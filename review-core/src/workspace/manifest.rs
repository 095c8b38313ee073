//! Defines [`Manifest`], the list of changed files with their hashes, and its JSON format.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    change::{CommitId, Digest, Document, FileMode, RepoPath},
    text,
};

/// A list of every path that differs between a baseline commit, `HEAD`, the index and the work tree.
///
/// The `snapshot_id` depends only on the manifest's content. It does not depend on the repository's location,
/// its remotes, the time or the order in which files were found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The version of the manifest format.
    pub(super) protocol_version: u32,
    /// The repository's first commit. It is not included in `snapshot_id`, because a shallow clone has a
    /// different first commit.
    pub(super) repository: Option<CommitId>,
    /// The commit that the `change` field of each entry is relative to.
    pub(super) baseline: Option<CommitId>,
    /// A hash of the baseline, the entries and the context.
    pub(super) snapshot_id: Digest,
    /// The changed paths, sorted by their bytes.
    pub(super) entries: Vec<ManifestEntry>,
    /// The supporting documents that the reviewer receives. They are not part of the change.
    pub(super) context: Vec<ContextEntry>,
}

/// The state of one changed path in a [`Manifest`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ManifestEntry {
    /// The path of the changed file.
    #[serde(flatten)]
    pub path: RepoPath,
    /// The difference between the baseline and the content under review.
    #[serde(flatten)]
    pub reviewed: Step,
    /// The difference between `HEAD` and the index, if any.
    pub staged: Option<Step>,
    /// The difference between the index and the work tree, if any.
    pub unstaged: Option<Step>,
    /// For a path with a merge conflict, the three versions in the index: base, ours and theirs.
    pub conflict: Option<[Option<FileState>; 3]>,
}

/// The difference in one path between two states of the repository, and the resulting file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// The kind of difference.
    pub change: ChangeKind,
    /// The previous path, if the file was renamed.
    pub renamed_from: Option<RepoPath>,
    /// The file in the later state. It is absent if the later state has no file at this path.
    #[serde(flatten)]
    pub file: Option<FileState>,
}

/// The mode, content hash and size of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileState {
    /// The file's mode, in git's octal notation.
    pub mode: FileMode,
    /// The SHA-256 of the file's content.
    pub sha256: Digest,
    /// The size of the file's content, in bytes.
    pub bytes: u64,
}

/// The ways in which a path can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The file was added.
    Added,
    /// The file's content or executable bit changed.
    Modified,
    /// The file was deleted.
    Deleted,
    /// The file was moved to this path, and may also have been edited.
    Renamed,
    /// The path changed its type between regular file, symlink and submodule.
    TypeChanged,
    /// The file is in the work tree but not in the index.
    Untracked,
    /// The file was marked with `git add --intent-to-add`.
    IntentToAdd,
    /// The file has an unresolved merge conflict.
    Conflicted,
    /// The reviewed content is the same as in the baseline, but the index or `HEAD` has a different version.
    Unchanged,
}

/// The name and the hash of a supporting [`Document`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ContextEntry {
    /// The name of the document.
    pub name: String,
    /// The SHA-256 of the document's text.
    pub sha256: Digest,
}

/// The error for a manifest that cannot be built or parsed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManifestError {
    /// The text is not a valid manifest.
    #[error("not a manifest: {0}")]
    Malformed(String),
    /// The manifest has a protocol version that this release does not support.
    #[error("the manifest has protocol version {0}, which needs a later release")]
    UnknownVersion(u32),
    /// The same path was given twice.
    #[error("a manifest cannot list {0} twice")]
    RepeatedPath(RepoPath),
}

impl Manifest {
    /// The version of the manifest format, which a manifest stores as `protocol_version`.
    const VERSION: u32 = 1;

    /// Builds the manifest of the difference between two sets of files, which are given as paths and contents.
    ///
    /// `baseline` has the files before the work began, and `current` has them as they are now. To record
    /// every file, pass an empty `baseline`. All files are taken to be regular and not executable.
    ///
    /// # Errors
    ///
    /// Fails if one of the two sets has the same path twice.
    ///
    /// ```
    /// use review_core::workspace::{Manifest, MismatchKind};
    ///
    /// let baseline = [("calc.py".parse()?, "x = 1\n")];
    /// let reviewed = Manifest::from_files(baseline.clone(), [("calc.py".parse()?, "x = 2\n")])?;
    /// let stored = reviewed.to_json();
    ///
    /// // Before you merge, check that the files are still the ones that were reviewed.
    /// let now = Manifest::from_files(baseline, [("calc.py".parse()?, "x = 3\n")])?;
    /// let mismatches = Manifest::from_json(&stored)?.verify(&now);
    /// assert_eq!((mismatches[0].subject.as_str(), mismatches[0].kind), ("calc.py", MismatchKind::Stale));
    /// assert!(reviewed.verify(&reviewed).is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_files<C: AsRef<[u8]>>(
        baseline: impl IntoIterator<Item = (RepoPath, C)>,
        current: impl IntoIterator<Item = (RepoPath, C)>,
    ) -> Result<Self, ManifestError> {
        let (mut before, mut entries) = (file_states(baseline)?, Vec::new());
        for (path, state) in file_states(current)? {
            let change = match before.remove(&path) {
                None => ChangeKind::Added,
                Some(earlier) if earlier != state => ChangeKind::Modified,
                Some(_) => continue,
            };
            entries.push(ManifestEntry::new(path, Step::new(change, Some(state))));
        }
        let deleted = |path| ManifestEntry::new(path, Step::new(ChangeKind::Deleted, None));
        entries.extend(before.into_keys().map(deleted));
        Self::new(None, None, entries)
    }

    /// Builds a manifest from `entries`, which may be in any order. `repository` is the repository's first
    /// commit, and `baseline` is the commit that the entries are compared with.
    ///
    /// # Errors
    ///
    /// Fails if two entries have the same path.
    pub fn new(
        repository: Option<CommitId>,
        baseline: Option<CommitId>,
        mut entries: Vec<ManifestEntry>,
    ) -> Result<Self, ManifestError> {
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].path == pair[1].path) {
            return Err(ManifestError::RepeatedPath(pair[0].path.clone()));
        }
        let snapshot_id = compute_snapshot_id(baseline.as_ref(), &entries, &[]);
        let (protocol_version, context) = (Self::VERSION, Vec::new());
        Ok(Self { protocol_version, repository, baseline, snapshot_id, entries, context })
    }

    /// Returns the manifest with only the entries for which `wanted` returns true. Use this to compare a
    /// subset of the files in two work trees.
    #[must_use]
    pub fn filtered(mut self, wanted: impl FnMut(&ManifestEntry) -> bool) -> Self {
        self.entries.retain(wanted);
        self.snapshot_id = self.computed_id();
        self
    }

    /// Sets the supporting `documents`, and updates the `snapshot_id` to include them.
    #[must_use]
    pub fn with_context(mut self, documents: &[Document]) -> Self {
        let entry = |document: &Document| ContextEntry {
            name: document.name.clone(),
            sha256: Digest::of(&document.text),
        };
        self.context = documents.iter().map(entry).collect();
        self.context.sort();
        self.snapshot_id = self.computed_id();
        self
    }

    /// Returns the hash of the baseline, the entries and the supporting documents.
    pub fn snapshot_id(&self) -> Digest {
        self.snapshot_id
    }

    /// Returns the commit that the entries are compared with.
    pub fn baseline(&self) -> Option<&CommitId> {
        self.baseline.as_ref()
    }

    /// Returns the entries for the changed paths, sorted by the bytes of the path.
    pub fn entries(&self) -> &[ManifestEntry] {
        &self.entries
    }

    /// Returns the names and hashes of the supporting documents.
    pub fn context(&self) -> &[ContextEntry] {
        &self.context
    }

    /// Serializes the manifest as pretty-printed JSON.
    pub fn to_json(&self) -> String {
        text::harden_json(&serde_json::to_string_pretty(self).unwrap_or_default())
    }

    /// Parses a manifest that was written by [`to_json`](Self::to_json).
    ///
    /// This checks only the format. To check the `snapshot_id` and the files, call [`Manifest::verify`].
    pub fn from_json(json: &str) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Versioned {
            protocol_version: u32,
        }
        let json = json.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| ManifestError::Malformed(error.to_string());
        match serde_json::from_str::<Versioned>(json).map_err(malformed)?.protocol_version {
            Self::VERSION => serde_json::from_str(json).map_err(malformed),
            version => Err(ManifestError::UnknownVersion(version)),
        }
    }

    /// Returns the JSON Schema of the manifest format.
    pub fn json_schema() -> String {
        text::json_schema::<Self>()
    }

    /// Returns the value that `snapshot_id` should have for the manifest's current content.
    pub(super) fn computed_id(&self) -> Digest {
        compute_snapshot_id(self.baseline.as_ref(), &self.entries, &self.context)
    }
}

fn file_states(
    files: impl IntoIterator<Item = (RepoPath, impl AsRef<[u8]>)>,
) -> Result<BTreeMap<RepoPath, FileState>, ManifestError> {
    let mut states = BTreeMap::new();
    for (path, content) in files {
        if states.insert(path.clone(), FileState::of(FileMode::Regular, content.as_ref())).is_some()
        {
            return Err(ManifestError::RepeatedPath(path));
        }
    }
    Ok(states)
}

/// Computes a manifest's `snapshot_id`. Stored manifests contain this hash, so any change to the hashed bytes
/// requires a new protocol version.
fn compute_snapshot_id(
    baseline: Option<&CommitId>,
    entries: &[ManifestEntry],
    context: &[ContextEntry],
) -> Digest {
    Digest::of(
        serde_json::to_vec(&(Manifest::VERSION, baseline, entries, context)).unwrap_or_default(),
    )
}

impl ManifestEntry {
    /// Creates an entry that has no staged change, unstaged change or conflict.
    pub fn new(path: RepoPath, reviewed: Step) -> Self {
        Self { path, reviewed, staged: None, unstaged: None, conflict: None }
    }
}

impl Step {
    /// Creates a step of the kind `change`. `file` is the resulting file, or `None` if there is no file at
    /// the path afterwards.
    pub fn new(change: ChangeKind, file: Option<FileState>) -> Self {
        Self { change, renamed_from: None, file }
    }
}

impl FileState {
    /// Creates a file state from a known hash and a size in bytes.
    pub fn new(mode: FileMode, sha256: Digest, bytes: u64) -> Self {
        Self { mode, sha256, bytes }
    }

    /// Creates a file state by hashing `content`.
    pub fn of(mode: FileMode, content: &[u8]) -> Self {
        Self::new(mode, Digest::of(content), content.len() as u64)
    }
}
