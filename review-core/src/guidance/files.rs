//! Reads guidance and policy files from one git tree. Symlinks are followed only within that tree.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use super::{Missing, Mode, Origin, Provenance};
use crate::{
    change::{CommitId, Entry, FileMode, RepoPath, classify},
    notes::Notes,
    snapshot::{Blob, Snapshot, SourceError, Tree},
    view::ViewFilter,
};

/// The maximum length of a chain of symlinks that is followed. The limit guards against cycles.
const MAX_SYMLINK_HOPS: usize = 8;
/// The maximum size of a symlink's target path. It limits the reads that only test whether a path exists or
/// is a symlink.
const MAX_LINK_BYTES: usize = 4096;
/// The maximum number of symlinks that are followed while one folder and its subfolders are listed.
const MAX_LINKS_IN_A_FOLDER: usize = 200;
/// The maximum number of failed reads that are reported. Without a limit, an outage would produce a message
/// for every file.
const MAX_REPORTED_FAILURES: usize = 5;

/// Reads files from one git tree, and records which files were read and which could not be used.
pub(super) struct FileReader<'a> {
    snapshot: &'a dyn Snapshot,
    tree: Tree,
    commit: Option<&'a CommitId>,
    /// Hides excluded files and masks secrets. This is `None` until the policy has been read, because the
    /// policy says which files are excluded.
    pub(super) filter: Option<ViewFilter>,
    pub(super) notes: Notes,
    pub(super) sources: GuidanceSources,
}

pub(super) struct File {
    /// The path of the file after following symlinks.
    pub(super) resolved_path: RepoPath,
    pub(super) bytes: Vec<u8>,
}

/// A record of the guidance and policy files that were read, and of the files that could not be used.
#[derive(Debug, Default)]
pub(crate) struct GuidanceSources {
    /// Every path that was read or looked up, including symlinks and their targets.
    files: BTreeSet<RepoPath>,
    /// Maps each requested path to the path that results from following symlinks.
    resolved_paths: BTreeMap<RepoPath, RepoPath>,
    /// The targets of the symlinks that were found while listing folders.
    linked_folders: BTreeSet<RepoPath>,
    missing_files: Vec<MissingFile>,
    /// The number of entries at the start of `missing_files` that concern the policy and not the guidance.
    policy_error_count: usize,
    /// A message for each guidance file that does not apply to this change, with the reason.
    pub(crate) unused: Vec<String>,
}

/// A guidance or policy file that could not be used, in full or in part.
#[derive(Debug)]
struct MissingFile {
    kind: Missing,
    path: RepoPath,
    message: String,
}

impl GuidanceSources {
    /// Returns whether `path` was read or looked up, either directly or through a symlink or an import.
    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        self.files.contains(path) || self.linked_folders.iter().any(|folder| path.is_within(folder))
    }

    /// Returns why some guidance or policy files could not be used, or `None` if all could be. If some files
    /// are `Unusable` and others are `Unavailable`, returns `Unavailable`.
    pub(crate) fn missing(&self) -> Option<Missing> {
        self.missing_files.iter().map(|missing| missing.kind).max()
    }

    /// Returns a human-readable message for each file that could not be used.
    pub(crate) fn missing_messages(&self) -> impl Iterator<Item = &str> {
        self.missing_files.iter().map(|missing| missing.message.as_str())
    }

    /// Returns whether the file at `path` is unusable because it is invalid or exceeds a limit.
    pub(crate) fn is_broken(&self, path: &RepoPath) -> bool {
        let mut broken =
            self.missing_files.iter().filter(|missing| missing.kind == Missing::Unusable);
        broken.any(|missing| {
            missing.path == *path || self.resolved_paths.get(&missing.path) == Some(path)
        })
    }

    /// Records that the policy has been read. The policy is read before any guidance, so every entry in
    /// `missing_files` so far counts as an error in the policy.
    pub(super) fn finish_policy(&mut self) {
        self.policy_error_count = self.missing_files.len();
    }

    /// Returns the policy's errors as human-readable text, or `None` if there are no errors. The `Missing`
    /// value tells whether a retry may help.
    pub(crate) fn policy_errors(&self) -> Option<(String, Missing)> {
        let missing_files = &self.missing_files[..self.policy_error_count];
        let messages = Vec::from_iter(missing_files.iter().map(|missing| missing.message.as_str()));
        Some((messages.join("\n"), missing_files.iter().map(|missing| missing.kind).max()?))
    }

    /// Returns the paths of the policy files that could not be used, and the targets of any that are
    /// symlinks. Returns `None` if the policy has no errors.
    pub(crate) fn broken_policy_files(&self) -> Option<BTreeSet<RepoPath>> {
        let paths =
            self.missing_files[..self.policy_error_count].iter().map(|missing| &missing.path);
        let paths = paths.flat_map(|path| [path].into_iter().chain(self.resolved_paths.get(path)));
        (self.policy_error_count > 0).then(|| paths.cloned().collect())
    }

    /// Returns whether exactly this `path` was read or looked up. Unlike with `has`, it is not enough for the
    /// path to be inside a symlinked folder that was listed.
    pub(super) fn has_read(&self, path: &RepoPath) -> bool {
        self.files.contains(path)
    }
}

impl<'a> FileReader<'a> {
    pub(super) fn new(
        snapshot: &'a dyn Snapshot,
        tree: Tree,
        commit: Option<&'a CommitId>,
    ) -> Self {
        Self {
            snapshot,
            tree,
            commit,
            filter: None,
            notes: Notes::default(),
            sources: GuidanceSources::default(),
        }
    }

    /// Returns `paths` without the paths that are known not to exist. The paths are looked up in one batch,
    /// because there are many and most do not exist.
    pub(super) async fn existing_paths(&self, paths: Vec<RepoPath>) -> Vec<RepoPath> {
        let reads = self.snapshot.read_many(self.tree, &paths, MAX_LINK_BYTES).await;
        let found = paths.into_iter().zip(reads).filter(|(_, read)| !matches!(read, Ok(None)));
        found.map(|(path, _)| path).collect()
    }

    /// Returns the `folders` that may contain a subfolder called `name`. The root (`None`) is never returned.
    pub(super) async fn folders_containing(
        &self,
        name: &'static str,
        folders: &[Option<RepoPath>],
    ) -> Vec<RepoPath> {
        let candidates = folders.iter().flatten().map(|it| RepoPath::in_folder(Some(it), name));
        let candidates =
            self.snapshot.version_control().existing_folders(self.tree, candidates.collect()).await;
        candidates.iter().filter_map(RepoPath::parent).collect()
    }

    /// Reads a file that is expected to exist. On failure, records the file as missing and returns `None`.
    pub(super) async fn require(&mut self, path: &RepoPath, limit: usize) -> Option<File> {
        match self.find(path, limit).await {
            Ok(Some(file)) => return Some(file),
            Ok(None) => self
                .record_unusable(path, "it is not a file, or a link to a file in the repository"),
            Err(error) => self.record_read_error(path, &error),
        }
        None
    }

    /// Reads the file at `name`, following symlinks. Returns `None` if the path does not resolve to a file.
    pub(super) async fn find(
        &mut self,
        name: &RepoPath,
        limit: usize,
    ) -> Result<Option<File>, SourceError> {
        let mut path = name.clone();
        for _ in 0..=MAX_SYMLINK_HOPS {
            self.sources.files.insert(path.clone());
            self.sources.resolved_paths.insert(name.clone(), path.clone());
            let next = match self.snapshot.read(self.tree, &path, limit).await? {
                Some(blob) if blob.mode.is_file() => {
                    return Ok(Some(self.filtered(name, path, blob.bytes)));
                }
                Some(blob) => symlink_target(&path, &blob),
                None => self.resolve_linked_folder(&path).await?,
            };
            let Some(next) = next else { break };
            path = next;
        }
        Ok(None)
    }

    /// Masks the secrets in the file that `name` resolved to. If the file is excluded from the review, adds a
    /// warning and returns the file with empty content.
    fn filtered(&mut self, name: &RepoPath, resolved_path: RepoPath, bytes: Vec<u8>) -> File {
        let Some(filter) = &self.filter else { return File { resolved_path, bytes } };
        // Exclusion patterns such as `*.md` do not hide the Markdown files in `.review/` (the skills),
        // because those files are written for the reviewer.
        let is_a_skill = classify::has_folder(&resolved_path, ".review .pruefer")
            && classify::has_extension(&resolved_path, "md");
        if filter.hides(&resolved_path) && !is_a_skill {
            let reason = match self.sources.policy_errors() {
                Some(_) => "the policy cannot be read".into(),
                None => format!("{resolved_path} is excluded"),
            };
            let warning = format!("{name} is not sent as guidance, because {reason}");
            self.notes
                .warnings
                .extend((!self.notes.warnings.contains(&warning)).then_some(warning));
            return File { resolved_path, bytes: Vec::new() };
        }
        File { bytes: filter.mask(&resolved_path, &bytes).into_owned(), resolved_path }
    }

    /// Recursively lists the entries in `folder` for which `wanted` returns true. Records any read error.
    ///
    /// Symlinks are followed, and the entries behind a symlink get paths under the symlink's path, as in a
    /// checkout. An entry that is still a symlink in the result could not be resolved.
    pub(super) async fn list(
        &mut self,
        folder: &RepoPath,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Vec<Entry> {
        self.walk(folder, wanted).await.unwrap_or_else(|error| {
            self.record_read_error(folder, &error);
            Vec::new()
        })
    }

    /// Records that the file at `path` was not used because it is invalid or exceeds a limit.
    pub(super) fn record_unusable(&mut self, path: &RepoPath, cause: impl Display) {
        self.record_missing(Missing::Unusable, path, format!("{path} was not used: {cause}"));
    }

    /// Records that `path` could not be read. A file that is too large counts as unusable, and any other
    /// failure as unavailable.
    pub(super) fn record_read_error(&mut self, path: &RepoPath, error: &SourceError) {
        let failures = self
            .sources
            .missing_files
            .iter()
            .filter(|missing| missing.kind == Missing::Unavailable);
        if matches!(error, SourceError::TooLarge { .. }) {
            self.record_unusable(path, error);
        } else if failures.count() < MAX_REPORTED_FAILURES {
            self.record_missing(
                Missing::Unavailable,
                path,
                format!("{path} could not be read: {error}"),
            );
        }
    }

    /// Records that the file at `path` could not be used, and marks the review as degraded (done without an
    /// input that it should have had).
    pub(super) fn record_missing(&mut self, kind: Missing, path: &RepoPath, message: String) {
        self.notes.degrade(message.clone());
        self.sources.missing_files.push(MissingFile { kind, path: path.clone(), message });
    }

    pub(super) fn warn(&mut self, path: &RepoPath, warning: impl Display) {
        self.notes.warnings.push(format!("{path}: {warning}"));
    }

    /// Records that the guidance file at `path` does not apply to this change.
    pub(super) fn record_unused(&mut self, path: &RepoPath, reason: &str) {
        self.sources.unused.push(format!("{path} does not apply: {reason}"));
    }

    /// Returns the record of where a layer of guidance came from: the file at `path` in this commit. `reason`
    /// says why the file applies to the change.
    pub(super) fn provenance(&self, path: &RepoPath, bytes: usize, reason: &str) -> Provenance {
        Provenance {
            path: Some(path.to_string()),
            commit: self.commit.cloned(),
            ..Provenance::new(Origin::Repository, bytes, Mode::Append, reason)
        }
    }

    /// Implements [`Self::list`].
    async fn walk(
        &mut self,
        folder: &RepoPath,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Vec<Entry>, SourceError> {
        let (mut entries, mut links) = (Vec::new(), 0);
        // Each pending item has the path as seen through symlinks, the entry in the git tree, and the number
        // of symlinks that were followed to reach the entry.
        let stored = self.snapshot.list(self.tree, Some(folder)).await?;
        let mut pending = Vec::from_iter(stored.into_iter().map(|it| (it.path.clone(), it, 0)));
        while let Some((name, stored, hops)) = pending.pop() {
            if !wanted(&name) {
                continue;
            }
            let mut children = Vec::new();
            if stored.mode == FileMode::Symlink
                && hops < MAX_SYMLINK_HOPS
                && links < MAX_LINKS_IN_A_FOLDER
            {
                links += 1;
                children = self.list_link_target(&stored.path, &name).await?;
            }
            if children.is_empty() {
                entries.push(Entry::new(name, stored.mode));
            }
            pending.extend(children.into_iter().map(|(name, stored)| (name, stored, hops + 1)));
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// Lists the entries at the target of the symlink `link`. Each entry is paired with its path as seen
    /// through the symlink, which appears at the path `name`. For example, if `name` is `rules` and the
    /// target is `docs`, the entry `docs/a.md` is paired with `rules/a.md`.
    async fn list_link_target(
        &mut self,
        link: &RepoPath,
        name: &RepoPath,
    ) -> Result<Vec<(RepoPath, Entry)>, SourceError> {
        let blob = self.snapshot.read(self.tree, link, usize::MAX).await?;
        // Do not follow a symlink to one of its own parent folders, because the listing would never end.
        let next =
            blob.and_then(|blob| symlink_target(link, &blob)).filter(|to| !link.is_within(to));
        let Some(mut to) = next else { return Ok(Vec::new()) };
        for _ in 0..MAX_SYMLINK_HOPS {
            let Some(resolved_path) = self.resolve_linked_folder(&to).await? else { break };
            to = resolved_path;
        }
        let stored = self.snapshot.list(self.tree, Some(&to)).await?;
        let named =
            stored.into_iter().filter_map(|it| Some((replace_prefix(&it.path, &to, name)?, it)));
        let named = named.collect();
        self.sources.linked_folders.insert(to);
        Ok(named)
    }

    /// If a parent folder of `path` is a symlink, returns `path` with that folder replaced by the symlink's
    /// target.
    async fn resolve_linked_folder(
        &mut self,
        path: &RepoPath,
    ) -> Result<Option<RepoPath>, SourceError> {
        let folders = Vec::from_iter(path.folders());
        let reads = self.snapshot.read_many(self.tree, &folders, MAX_LINK_BYTES).await;
        for (folder, read) in folders.into_iter().zip(reads) {
            match read {
                Ok(Some(blob)) => {
                    let resolved_path = symlink_target(&folder, &blob)
                        .and_then(|to| replace_prefix(path, &folder, &to));
                    self.sources.files.extend(resolved_path.is_some().then_some(folder));
                    return Ok(resolved_path);
                }
                Ok(None) | Err(SourceError::TooLarge { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

/// Returns `path` relative to `folder`, which must contain `path`. A `folder` of `None` means the root.
pub(crate) fn relative_to_folder<'p>(path: &'p RepoPath, folder: Option<&RepoPath>) -> &'p [u8] {
    let start = folder.map_or(0, |folder| folder.as_bytes().len() + 1);
    path.as_bytes().get(start..).unwrap_or_default()
}

fn symlink_target(path: &RepoPath, blob: &Blob) -> Option<RepoPath> {
    path.link_target(&blob.bytes).filter(|_| blob.mode == FileMode::Symlink)
}

/// Returns `path` with its prefix `from` replaced by `to`.
fn replace_prefix(path: &RepoPath, from: &RepoPath, to: &RepoPath) -> Option<RepoPath> {
    RepoPath::new([to.as_bytes(), path.as_bytes().strip_prefix(from.as_bytes())?].concat()).ok()
}
