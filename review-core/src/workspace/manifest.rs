//! The manifest, and its stored form.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    change::{CommitId, Digest, Document, FileMode, RepoPath},
    text,
};

/// Every path that differs between a baseline, `HEAD`, the index and the work tree.
///
/// Its `snapshot_id` follows from its content alone: not from a folder, a remote, the time or
/// the order of discovery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The version of this format.
    pub(super) protocol_version: u32,
    /// The repository's first commit. It is outside `snapshot_id`, as a shallow clone has another.
    pub(super) repository: Option<CommitId>,
    /// The commit that `change` in each entry is measured from.
    pub(super) baseline: Option<CommitId>,
    /// The identity of the baseline, the entries and the context.
    pub(super) snapshot_id: Digest,
    /// The changed paths, in byte order.
    pub(super) entries: Vec<ManifestEntry>,
    /// Supporting material, which is not part of the change.
    pub(super) context: Vec<ContextEntry>,
}

/// One path of a [`Manifest`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ManifestEntry {
    /// The path.
    #[serde(flatten)]
    pub path: RepoPath,
    /// From the baseline to the content under review.
    #[serde(flatten)]
    pub reviewed: Step,
    /// From `HEAD` to the index.
    pub staged: Option<Step>,
    /// From the index to the work tree.
    pub unstaged: Option<Step>,
    /// The index's base, ours and theirs, while the path is in conflict.
    pub conflict: Option<[Option<FileState>; 3]>,
}

/// How a path differs between two states, and where that leaves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// The kind of difference.
    pub change: ChangeKind,
    /// The earlier name, after a rename.
    pub renamed_from: Option<RepoPath>,
    /// The file in the later state; absent if there is none.
    #[serde(flatten)]
    pub file: Option<FileState>,
}

/// The mode and content identity of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileState {
    /// Its mode, in git's octal.
    pub mode: FileMode,
    /// The SHA-256 of its content.
    pub sha256: Digest,
    /// The size of its content.
    pub bytes: u64,
}

/// The ways in which a path can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// New.
    Added,
    /// Other content, or another execute bit.
    Modified,
    /// Gone.
    Deleted,
    /// Moved here, perhaps with edits.
    Renamed,
    /// A file, symlink or submodule became one of the others.
    TypeChanged,
    /// In the work tree and not in the index.
    Untracked,
    /// Marked with `git add --intent-to-add`.
    IntentToAdd,
    /// Unmerged.
    Conflicted,
    /// Back at the baseline, although the index or `HEAD` differs.
    Unchanged,
}

/// The identity of a supporting [`Document`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ContextEntry {
    /// Its name.
    pub name: String,
    /// The SHA-256 of its text.
    pub sha256: Digest,
}

/// Why a manifest cannot be built or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManifestError {
    /// It is not a manifest.
    #[error("not a manifest: {0}")]
    Malformed(String),
    /// A later release wrote it.
    #[error("the manifest has protocol version {0}, which needs a later release")]
    UnknownVersion(u32),
    /// The same path was given twice.
    #[error("a manifest cannot list {0} twice")]
    RepeatedPath(RepoPath),
}

impl Manifest {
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
        let snapshot_id = identity(baseline.as_ref(), &entries, &[]);
        let (protocol_version, context) = (Self::VERSION, Vec::new());
        Ok(Self { protocol_version, repository, baseline, snapshot_id, entries, context })
    }

    /// Returns a manifest of only the entries that are `wanted`, to compare a part of two work trees.
    #[must_use]
    pub fn filtered(mut self, wanted: impl FnMut(&ManifestEntry) -> bool) -> Self {
        self.entries.retain(wanted);
        self.snapshot_id = self.computed_id();
        self
    }

    /// The same state, supported by `documents`.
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

    /// The identity of the whole state.
    pub fn snapshot_id(&self) -> Digest {
        self.snapshot_id
    }

    /// The commit that the entries are measured from.
    pub fn baseline(&self) -> Option<&CommitId> {
        self.baseline.as_ref()
    }

    /// The changed paths, in byte order.
    pub fn entries(&self) -> &[ManifestEntry] {
        &self.entries
    }

    /// The supporting documents.
    pub fn context(&self) -> &[ContextEntry] {
        &self.context
    }

    /// The stored form.
    pub fn to_json(&self) -> String {
        text::harden_json(&serde_json::to_string_pretty(self).unwrap_or_default())
    }

    /// Reads the stored form. Whether it is true is for [`Manifest::verify`] to say.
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

    /// The JSON Schema of the stored form.
    pub fn json_schema() -> String {
        text::json_schema::<Self>()
    }

    pub(super) fn computed_id(&self) -> Digest {
        identity(self.baseline.as_ref(), &self.entries, &self.context)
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

/// Stored manifests depend on these exact bytes: a change to them is a new protocol version.
fn identity(
    baseline: Option<&CommitId>,
    entries: &[ManifestEntry],
    context: &[ContextEntry],
) -> Digest {
    Digest::of(
        serde_json::to_vec(&(Manifest::VERSION, baseline, entries, context)).unwrap_or_default(),
    )
}

impl ManifestEntry {
    /// A path with no staged or unstaged part yet.
    pub fn new(path: RepoPath, reviewed: Step) -> Self {
        Self { path, reviewed, staged: None, unstaged: None, conflict: None }
    }
}

impl Step {
    /// A `change` that leaves `file` at the path.
    pub fn new(change: ChangeKind, file: Option<FileState>) -> Self {
        Self { change, renamed_from: None, file }
    }
}

impl FileState {
    /// A file of `bytes` bytes whose content hashes to `sha256`.
    pub fn new(mode: FileMode, sha256: Digest, bytes: u64) -> Self {
        Self { mode, sha256, bytes }
    }

    /// The state of a file that holds `content`.
    pub fn of(mode: FileMode, content: &[u8]) -> Self {
        Self::new(mode, Digest::of(content), content.len() as u64)
    }
}
