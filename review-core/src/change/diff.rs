use std::{
    collections::BTreeMap,
    fmt::{self, Write as _},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, Hunk, RepoPath, Side, path::write_quoted};

/// Every changed file, ordered by path. Clones share their content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diff {
    files: Arc<Vec<FileDiff>>,
}

/// How one file changed. It has an old side, a new side or both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    sides: Sides,
    pub(crate) content: Content,
    /// Each side opens with a generator's notice: worth a look at the trusted commit.
    pub(crate) looked_generated: bool,
    /// Lines of either side that hold a secret which only the whole file reveals, and what a reviewer sees instead.
    pub(crate) masked_lines: BTreeMap<Vec<u8>, String>,
    /// What a reviewer should know that its lines do not show.
    pub(crate) notes: Vec<String>,
    /// It is binary, and each side opens as a picture or the like does.
    pub(crate) is_media: bool,
    /// Its new side is compiled code, whose content this stands for.
    pub(super) compiled: Option<Digest>,
    /// It is binary, and yet has these changed lines of text.
    pub(super) legible: Vec<Hunk>,
}

/// The names and modes of a changed file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sides {
    /// Only on the new side.
    Added(Entry),
    /// Only on the old side.
    Deleted(Entry),
    /// On both sides; a rename if the paths differ.
    Changed {
        /// Before.
        old: Entry,
        /// After.
        new: Entry,
    },
}

/// A file's place in a tree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Entry {
    /// Where it is.
    pub path: RepoPath,
    /// What it is.
    pub mode: FileMode,
}

/// The kinds of file that git stores.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum FileMode {
    /// An ordinary file.
    #[serde(rename = "100644")]
    Regular,
    /// A file with its execute bit set.
    #[serde(rename = "100755")]
    Executable,
    /// A symbolic link, whose content is its target's name.
    #[serde(rename = "120000")]
    Symlink,
    /// A submodule, whose content is the line `Subproject commit <id>`.
    #[serde(rename = "160000")]
    Submodule,
}

/// What is known of a changed file's content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// The changed lines. Empty for a pure rename, a mode change or an empty file.
    Text(Vec<Hunk>),
    /// One side or both are binary.
    Binary {
        /// What the bytes say about it.
        kind: BinaryKind,
        /// Stands for the bytes in the packet, so that other bytes make another packet.
        identity: Digest,
    },
    /// The lines could not be had, for this reason. It stands for them in the packet, so it
    /// should name the content where it can.
    Unavailable(String),
    /// It is on disk as a clean filter, such as git-crypt's, has yet to make it. That may be a secret.
    Filtered,
    /// It has not been compared yet. See [`Snapshot::compare`](crate::source::Snapshot::compare).
    Deferred {
        /// The size of both sides together.
        bytes: u64,
        /// Stands for them in the packet.
        identity: Digest,
    },
}

/// Whether a binary file could be hiding code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BinaryKind {
    /// Nothing suggests that it is a program.
    Data,
    /// It starts with `#!`.
    Script,
    /// It was text before this change.
    WasText,
    /// A patch called it binary, and nobody has seen its bytes. Attributes can cause that.
    Unexamined,
}

impl Diff {
    /// Collects files that were found in any order.
    pub fn new(mut files: Vec<FileDiff>) -> Self {
        files.sort_by(|a, b| a.path().cmp(b.path()));
        Self { files: Arc::new(files) }
    }

    /// The changed files.
    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    /// Returns the path of each changed file. A renamed file gives both its old and its new path.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        let files = self.files().iter();
        files.flat_map(|file| file.renamed_from().into_iter().chain([file.path()]))
    }

    /// Takes the diff apart, to mend or replace some of its files.
    pub fn into_files(self) -> Vec<FileDiff> {
        Arc::unwrap_or_clone(self.files)
    }

    /// Copies the files if a clone shares them. No path may be changed.
    pub(crate) fn files_mut(&mut self) -> &mut [FileDiff] {
        Arc::<Vec<_>>::make_mut(&mut self.files)
    }

    /// The file whose [`FileDiff::path`] is `path`. Where a path was deleted and then
    /// reused, the one that has a new side.
    pub fn file(&self, path: &RepoPath) -> Option<&FileDiff> {
        let start = self.files.partition_point(|file| file.path() < path);
        let named = self.files[start..].iter().take_while(|file| file.path() == path);
        named.max_by_key(|file| file.entry(Side::New).is_some())
    }

    /// The whole diff in git's unified format.
    pub fn to_packet(&self) -> Vec<u8> {
        self.packet_chunks().flatten().collect()
    }

    /// The identity of [`Diff::to_packet`].
    pub fn packet_sha256(&self) -> Digest {
        Digest::of_chunks(self.packet_chunks())
    }

    pub(crate) fn packet_chunks(&self) -> impl Iterator<Item = Vec<u8>> {
        self.files.iter().map(|file| {
            let mut chunk = PacketHeader(file).to_string().into_bytes();
            chunk.reserve(file.size() + 32 * file.hunks().len());
            file.hunks().iter().for_each(|hunk| hunk.write_unified(&mut chunk));
            chunk
        })
    }
}

impl FileDiff {
    /// A file whose content is already known. [`FileDiff::between`] works it out from blobs.
    pub fn new(sides: Sides, content: Content) -> Self {
        let (masked_lines, notes, legible) = Default::default();
        Self {
            sides,
            content,
            looked_generated: false,
            masked_lines,
            notes,
            is_media: false,
            compiled: None,
            legible,
        }
    }

    /// The new name, or the old one of a deleted file.
    pub fn path(&self) -> &RepoPath {
        match &self.sides {
            Sides::Added(entry) | Sides::Deleted(entry) | Sides::Changed { new: entry, .. } => {
                &entry.path
            }
        }
    }

    /// Its names and modes.
    pub fn sides(&self) -> &Sides {
        &self.sides
    }

    /// Its name and mode on one side, if it is there.
    pub fn entry(&self, side: Side) -> Option<&Entry> {
        match (&self.sides, side) {
            (Sides::Added(entry) | Sides::Changed { new: entry, .. }, Side::New)
            | (Sides::Deleted(entry) | Sides::Changed { old: entry, .. }, Side::Old) => Some(entry),
            _ => None,
        }
    }

    /// What changed in it.
    pub fn content(&self) -> &Content {
        &self.content
    }

    /// Its hunks, in order; none unless it is text.
    pub fn hunks(&self) -> &[Hunk] {
        match &self.content {
            Content::Text(hunks) => hunks,
            _ => &[],
        }
    }

    /// The hunk that shows `line`. Only such lines can take an inline comment.
    pub fn hunk_at(&self, side: Side, line: u32) -> Option<&Hunk> {
        let hunks = self.hunks();
        let index = hunks.partition_point(|hunk| hunk.range(side).end <= line);
        hunks.get(index).filter(|hunk| hunk.range(side).contains(&line))
    }

    /// The numbers of the lines that the change added or removed, in order.
    pub(crate) fn changed_lines(&self, side: Side) -> Vec<u32> {
        let lines = self.hunks().iter().flat_map(Hunk::lines);
        lines.filter(|line| line.is_changed()).filter_map(|line| line.number(side)).collect()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.entry(Side::Old).into_iter().chain(self.entry(Side::New))
    }

    pub(crate) fn renamed_from(&self) -> Option<&RepoPath> {
        self.entry(Side::Old).map(|old| &old.path).filter(|old| *old != self.path())
    }
}

impl Sides {
    /// `None` if the file is on neither side.
    pub fn new(old: Option<Entry>, new: Option<Entry>) -> Option<Self> {
        match (old, new) {
            (Some(old), Some(new)) => Some(Self::Changed { old, new }),
            (old, new) => old.map(Self::Deleted).or(new.map(Self::Added)),
        }
    }
}

impl Entry {
    /// The file of this `mode` at `path`.
    pub fn new(path: RepoPath, mode: FileMode) -> Self {
        Self { path, mode }
    }
}

impl FileMode {
    /// Reads git's six octal digits. `None` for a folder, or anything else.
    pub fn from_octal(digits: &[u8]) -> Option<Self> {
        match digits {
            b"100644" | b"100664" => Some(Self::Regular),
            b"100755" => Some(Self::Executable),
            b"120000" => Some(Self::Symlink),
            b"160000" => Some(Self::Submodule),
            _ => None,
        }
    }

    /// Whether it is a regular or an executable file.
    pub fn is_file(self) -> bool {
        matches!(self, Self::Regular | Self::Executable)
    }
}

impl fmt::Display for FileMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
        })
    }
}

struct PacketHeader<'a>(&'a FileDiff);

impl fmt::Display for PacketHeader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.0;
        let name = |f: &mut fmt::Formatter<'_>, lead: &str, prefix, entry: Option<&Entry>| {
            f.write_str(lead)?;
            match entry {
                Some(entry) => write_quoted(f, prefix, entry.path.as_bytes()),
                None => f.write_str("/dev/null"),
            }
        };
        let (old, new) = (file.entry(Side::Old), file.entry(Side::New));
        name(f, "diff --git ", "a/", old.or(new))?;
        name(f, " ", "b/", new.or(old))?;
        match &file.sides {
            Sides::Added(new) => write!(f, "\nnew file mode {}", new.mode)?,
            Sides::Deleted(old) => write!(f, "\ndeleted file mode {}", old.mode)?,
            Sides::Changed { old, new } => {
                if old.mode != new.mode || old.mode != FileMode::Regular {
                    write!(f, "\nold mode {}\nnew mode {}", old.mode, new.mode)?;
                }
                if old.path != new.path {
                    write!(f, "\nrename from {}\nrename to {}", old.path, new.path)?;
                }
            }
        }
        match &file.content {
            Content::Text(hunks) if hunks.is_empty() => {}
            Content::Text(_) => {
                name(f, "\n--- ", "a/", old)?;
                name(f, "\n+++ ", "b/", new)?;
            }
            Content::Binary { identity, .. } | Content::Deferred { identity, .. } => {
                write!(f, "\nBinary files differ: {identity}")?
            }
            Content::Filtered => f.write_str("\nBinary files differ")?,
            Content::Unavailable(reason) => {
                write!(f, "\nBinary files differ: {}", Digest::of(reason))?;
            }
        }
        f.write_char('\n')
    }
}
