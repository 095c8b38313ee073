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

/// A stored manifest that cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManifestError {
    /// It is not a manifest.
    #[error("not a manifest: {0}")]
    Malformed(String),
    /// A later release wrote it.
    #[error("the manifest has protocol version {0}, which needs a later release")]
    UnknownVersion(u32),
}

impl Manifest {
    const VERSION: u32 = 1;

    /// A manifest of `entries`, found in any order.
    pub fn new(
        repository: Option<CommitId>,
        baseline: Option<CommitId>,
        mut entries: Vec<ManifestEntry>,
    ) -> Self {
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let snapshot_id = identity(baseline.as_ref(), &entries, &[]);
        Self {
            protocol_version: Self::VERSION,
            repository,
            baseline,
            snapshot_id,
            entries,
            context: Vec::new(),
        }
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
