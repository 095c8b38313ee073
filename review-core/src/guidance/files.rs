//! The files that guidance and policy are read from, with links followed inside their tree.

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

const MAX_HOPS: usize = 8;
const MAX_LINK_BYTES: usize = 4096;
const MAX_LINKS_IN_A_FOLDER: usize = 200;
/// The most failed reads that the report names. In an outage, every read fails.
const MAX_FAILURES_NAMED: usize = 5;

/// One tree, and the record of what was made of it.
pub(super) struct Files<'a> {
    snapshot: &'a dyn Snapshot,
    tree: Tree,
    commit: Option<&'a CommitId>,
    /// Hides and masks guidance. It is `None` until the policy, which says what to hide, has been read.
    pub(super) filter: Option<ViewFilter>,
    pub(super) notes: Notes,
    pub(super) sources: GuidanceSources,
}

pub(super) struct File {
    /// Where it lies, after any links.
    pub(super) real: RepoPath,
    pub(super) bytes: Vec<u8>,
}

/// What guidance and policy were read from, and what could not be.
#[derive(Debug, Default)]
pub(crate) struct GuidanceSources {
    files: BTreeSet<RepoPath>,
    /// Where each file that was read lies, after any links.
    real: BTreeMap<RepoPath, RepoPath>,
    linked_folders: BTreeSet<RepoPath>,
    gaps: Vec<Gap>,
    /// How many of the first gaps are in the policy.
    policy_gaps: usize,
    /// The files that do not apply to this change, each with the reason.
    pub(crate) unused: Vec<String>,
}

/// A file that the review has to do without.
#[derive(Debug)]
struct Gap {
    kind: Missing,
    path: RepoPath,
    message: String,
}

impl GuidanceSources {
    /// Whether `path` was read or looked for, be it through a link or an import.
    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        self.files.contains(path) || self.linked_folders.iter().any(|folder| path.is_within(folder))
    }

    pub(crate) fn missing(&self) -> Option<Missing> {
        self.gaps.iter().map(|gap| gap.kind).max()
    }

    /// What is missing, for people.
    pub(crate) fn complaints(&self) -> impl Iterator<Item = &str> {
        self.gaps.iter().map(|gap| gap.message.as_str())
    }

    /// Whether the file at `path` could be read, and not be used.
    pub(crate) fn is_broken(&self, path: &RepoPath) -> bool {
        let mut broken = self.gaps.iter().filter(|gap| gap.kind == Missing::Unusable);
        broken.any(|gap| gap.path == *path || self.real.get(&gap.path) == Some(path))
    }

    /// Records that the policy has been read. Every gap so far is a gap in the policy.
    pub(super) fn finish_policy(&mut self) {
        self.policy_gaps = self.gaps.len();
    }

    /// Returns what is wrong with the policy, for people, and whether a retry may help.
    pub(crate) fn policy_faults(&self) -> Option<(String, Missing)> {
        let gaps = &self.gaps[..self.policy_gaps];
        let messages = Vec::from_iter(gaps.iter().map(|gap| gap.message.as_str()));
        Some((messages.join("\n"), gaps.iter().map(|gap| gap.kind).max()?))
    }

    /// Returns the files of a broken policy, under their names and behind any links.
    pub(crate) fn broken_policy_files(&self) -> Option<BTreeSet<RepoPath>> {
        let paths = self.gaps[..self.policy_gaps].iter().map(|gap| &gap.path);
        let paths = paths.flat_map(|path| [path].into_iter().chain(self.real.get(path)));
        (self.policy_gaps > 0).then(|| paths.cloned().collect())
    }

    pub(super) fn has_read(&self, path: &RepoPath) -> bool {
        self.files.contains(path)
    }
}

impl<'a> Files<'a> {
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

    /// Those of `paths` at which something may lie. Most are absent, so they are asked for at once.
    pub(super) async fn present(&self, paths: Vec<RepoPath>) -> Vec<RepoPath> {
        let reads = self.snapshot.read_many(self.tree, &paths, MAX_LINK_BYTES).await;
        let found = paths.into_iter().zip(reads).filter(|(_, read)| !matches!(read, Ok(None)));
        found.map(|(path, _)| path).collect()
    }

    /// Those of `folders` that may have something called `name`. The root is not among them.
    pub(super) async fn holding(
        &self,
        name: &'static str,
        folders: &[Option<RepoPath>],
    ) -> Vec<RepoPath> {
        let homes = folders.iter().flatten().map(|it| RepoPath::in_folder(Some(it), name));
        let homes =
            self.snapshot.version_control().existing_folders(self.tree, homes.collect()).await;
        homes.iter().filter_map(RepoPath::parent).collect()
    }

    /// A file that is known to be there. Not getting it is a gap.
    pub(super) async fn require(&mut self, path: &RepoPath, limit: usize) -> Option<File> {
        match self.find(path, limit).await {
            Ok(Some(file)) => return Some(file),
            Ok(None) => {
                self.reject(path, "it is not a file, or a link to a file in the repository")
            }
            Err(error) => self.fail(path, &error),
        }
        None
    }

    /// The file that `name` leads to, if it leads to one.
    pub(super) async fn find(
        &mut self,
        name: &RepoPath,
        limit: usize,
    ) -> Result<Option<File>, SourceError> {
        let mut path = name.clone();
        for _ in 0..=MAX_HOPS {
            self.sources.files.insert(path.clone());
            self.sources.real.insert(name.clone(), path.clone());
            let next = match self.snapshot.read(self.tree, &path, limit).await? {
                Some(blob) if blob.mode.is_file() => {
                    return Ok(Some(self.filtered(name, path, blob.bytes)));
                }
                Some(blob) => target(&path, &blob),
                None => self.through_linked_folder(&path).await?,
            };
            let Some(next) = next else { break };
            path = next;
        }
        Ok(None)
    }

    /// Masks the file that `name` has led to. An excluded one is given out as if it were empty.
    fn filtered(&mut self, name: &RepoPath, real: RepoPath, bytes: Vec<u8>) -> File {
        let Some(filter) = &self.filter else { return File { real, bytes } };
        // A skill is written for the reviewer, so a pattern such as `*.md` does not mean it.
        let is_a_skill =
            classify::has_folder(&real, ".review .pruefer") && classify::has_extension(&real, "md");
        if filter.hides(&real) && !is_a_skill {
            let warning = format!("{name} is not sent as guidance, because {real} is excluded");
            self.notes
                .warnings
                .extend((!self.notes.warnings.contains(&warning)).then_some(warning));
            return File { real, bytes: Vec::new() };
        }
        File { bytes: filter.mask(&real, &bytes).into_owned(), real }
    }

    /// What lies in `home` and is `wanted`, by the names that a checkout shows. A link that is left
    /// in it leads nowhere.
    pub(super) async fn list(
        &mut self,
        home: &RepoPath,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Vec<Entry> {
        self.walk(home, wanted).await.unwrap_or_else(|error| {
            self.fail(home, &error);
            Vec::new()
        })
    }

    /// Notes that `path` is broken.
    pub(super) fn reject(&mut self, path: &RepoPath, cause: impl Display) {
        self.gap(Missing::Unusable, path, format!("{path} was not used: {cause}"));
    }

    pub(super) fn fail(&mut self, path: &RepoPath, error: &SourceError) {
        let failures = self.sources.gaps.iter().filter(|gap| gap.kind == Missing::Unavailable);
        if matches!(error, SourceError::TooLarge { .. }) {
            self.reject(path, error);
        } else if failures.count() < MAX_FAILURES_NAMED {
            self.gap(Missing::Unavailable, path, format!("{path} could not be read: {error}"));
        }
    }

    pub(super) fn gap(&mut self, kind: Missing, path: &RepoPath, message: String) {
        self.notes.degrade(message.clone());
        self.sources.gaps.push(Gap { kind, path: path.clone(), message });
    }

    pub(super) fn warn(&mut self, path: &RepoPath, warning: impl Display) {
        self.notes.warnings.push(format!("{path}: {warning}"));
    }

    pub(super) fn pass_over(&mut self, path: &RepoPath, reason: &str) {
        self.sources.unused.push(format!("{path} does not apply: {reason}"));
    }

    pub(super) fn provenance(&self, path: &RepoPath, bytes: usize, reason: &str) -> Provenance {
        Provenance {
            path: Some(path.to_string()),
            commit: self.commit.cloned(),
            ..Provenance::new(Origin::Repository, bytes, Mode::Append, reason)
        }
    }

    async fn walk(
        &mut self,
        home: &RepoPath,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Vec<Entry>, SourceError> {
        let (mut entries, mut links) = (Vec::new(), 0);
        // Each entry as it is stored, with the name that it goes by and the links that led to it.
        let stored = self.snapshot.list(self.tree, Some(home)).await?;
        let mut pending = Vec::from_iter(stored.into_iter().map(|it| (it.path.clone(), it, 0)));
        while let Some((name, stored, hops)) = pending.pop() {
            if !wanted(&name) {
                continue;
            }
            let mut inside = Vec::new();
            if stored.mode == FileMode::Symlink && hops < MAX_HOPS && links < MAX_LINKS_IN_A_FOLDER
            {
                links += 1;
                inside = self.behind(&stored.path, &name).await?;
            }
            if inside.is_empty() {
                entries.push(Entry::new(name, stored.mode));
            }
            pending.extend(inside.into_iter().map(|(name, stored)| (name, stored, hops + 1)));
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// What the link at `link` leads to, each entry with the name that it has under `name`.
    async fn behind(
        &mut self,
        link: &RepoPath,
        name: &RepoPath,
    ) -> Result<Vec<(RepoPath, Entry)>, SourceError> {
        let blob = self.snapshot.read(self.tree, link, usize::MAX).await?;
        // A link to a folder that holds it is not followed, as that would have no end.
        let next = blob.and_then(|blob| target(link, &blob)).filter(|to| !link.is_within(to));
        let Some(mut to) = next else { return Ok(Vec::new()) };
        for _ in 0..MAX_HOPS {
            let Some(real) = self.through_linked_folder(&to).await? else { break };
            to = real;
        }
        let stored = self.snapshot.list(self.tree, Some(&to)).await?;
        let named = stored.into_iter().filter_map(|it| Some((moved(&it.path, &to, name)?, it)));
        let named = named.collect();
        self.sources.linked_folders.insert(to);
        Ok(named)
    }

    /// Where `path` lies, if a folder above it is a link.
    async fn through_linked_folder(
        &mut self,
        path: &RepoPath,
    ) -> Result<Option<RepoPath>, SourceError> {
        let folders = Vec::from_iter(path.folders());
        let reads = self.snapshot.read_many(self.tree, &folders, MAX_LINK_BYTES).await;
        for (folder, read) in folders.into_iter().zip(reads) {
            match read {
                Ok(Some(blob)) => {
                    let real = target(&folder, &blob).and_then(|to| moved(path, &folder, &to));
                    self.sources.files.extend(real.is_some().then_some(folder));
                    return Ok(real);
                }
                Ok(None) | Err(SourceError::TooLarge { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

/// The part of `path` below `folder`, which holds it. `None` is the root.
pub(crate) fn below<'p>(path: &'p RepoPath, folder: Option<&RepoPath>) -> &'p [u8] {
    let start = folder.map_or(0, |folder| folder.as_bytes().len() + 1);
    path.as_bytes().get(start..).unwrap_or_default()
}

fn target(path: &RepoPath, blob: &Blob) -> Option<RepoPath> {
    path.link_target(&blob.bytes).filter(|_| blob.mode == FileMode::Symlink)
}

/// `path`, with its start `from` replaced by `to`.
fn moved(path: &RepoPath, from: &RepoPath, to: &RepoPath) -> Option<RepoPath> {
    RepoPath::new([to.as_bytes(), path.as_bytes().strip_prefix(from.as_bytes())?].concat()).ok()
}
