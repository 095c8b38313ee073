//! Describes uncommitted work, by combining the differences between the baseline commit (the old side of the
//! diff), `HEAD`, the index and the work tree.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use gix::ObjectId;
use review_core::{
    change::{Digest, FileMode, RepoPath},
    workspace::{ChangeKind, ManifestEntry, Step},
};

use super::{
    Result,
    file::{Delta, File},
    index::Conflicts,
    summarize_paths,
    work_tree::{Detail, Unstaged},
    worker::Worker,
};

/// How the index and the work tree differ from `HEAD`.
#[derive(Default)]
pub(super) struct Status {
    staged: Vec<Delta>,
    pub(super) conflicts: Conflicts,
    pub(super) unstaged: Vec<Unstaged>,
    /// Edited files that are marked assume-unchanged or skip-worktree.
    unwatched: Vec<RepoPath>,
}

impl Worker {
    /// Compares the index with `head`, and the work tree with the index. If `detail` is `None`, the work tree
    /// is not read.
    pub(super) fn status(&self, head: Option<ObjectId>, detail: Option<Detail>) -> Result<Status> {
        self.work_tree()?;
        let index = self.index()?;
        let unstaged =
            detail.map(|detail| self.unstaged(&index, detail)).transpose()?.unwrap_or_default();
        let (unwatched, unstaged): (Vec<_>, _) =
            unstaged.into_iter().partition(|step| step.unwatched);
        let unwatched = unwatched.into_iter().map(|step| step.delta.path).collect();
        Ok(Status {
            staged: self.staged(head, &index)?,
            conflicts: index.conflicts()?,
            unstaged,
            unwatched,
        })
    }

    /// Returns the paths that `git status` would list.
    pub(super) fn uncommitted_paths(&self) -> Result<BTreeSet<RepoPath>> {
        if self.repository.work_tree().is_none() {
            return Ok(BTreeSet::new());
        }
        Ok(self
            .status(self.head()?, Some(Detail::Names))?
            .steps()
            .map(|delta| delta.path.clone())
            .collect())
    }

    /// Returns a hash that identifies the current uncommitted work, or `None` if there is no such work.
    pub(super) fn fingerprint(&self, detail: Detail) -> Result<Option<Digest>> {
        let status = self.status(self.head()?, Some(detail))?;
        let name =
            |file: &Option<File>| file.as_ref().map(|file| format!("{} {}", file.mode, file.id));
        let line = |delta: &Delta| {
            [
                delta.path.to_string(),
                name(&delta.old).unwrap_or_default(),
                name(&delta.new).unwrap_or_default(),
            ]
        };
        let lines: Vec<_> = status.steps().map(|delta| line(delta).join("\t") + "\n").collect();
        Ok((!lines.is_empty()).then(|| Digest::of_chunks(lines)))
    }

    /// Combines `committed`, the differences from the baseline commit to `HEAD`, with the staged and unstaged
    /// ones in `status`. Returns the entries for the `Manifest`, and the deltas to review, which go from the
    /// baseline to the final state and have renames detected.
    pub(super) fn reconcile(
        &self,
        committed: Vec<Delta>,
        status: &Status,
    ) -> Result<(Vec<ManifestEntry>, Vec<Delta>)> {
        let mut overall = BTreeMap::new();
        for step in committed.into_iter().chain(status.steps().cloned()) {
            match overall.entry(step.path.clone()) {
                Entry::Vacant(first) => _ = first.insert(step),
                Entry::Occupied(mut earlier) => earlier.get_mut().new = step.new,
            }
        }
        let changed = overall.values().chain(&status.staged).flat_map(Delta::files);
        self.fetch_files(changed.chain(status.conflicts.values().flatten().flatten()));
        let reviewed = self.find_renames(
            overall.values().filter(|delta| delta.old != delta.new).cloned().collect(),
        )?;
        let merged =
            status.staged.iter().filter(|delta| !status.conflicts.contains_key(&delta.path));
        let staged = self.find_renames(merged.cloned().collect())?;

        let files = overall
            .values()
            .chain(&staged)
            .map(|delta| &delta.new)
            .chain(status.conflicts.values().flatten());
        let files: BTreeMap<_, _> =
            files.flatten().map(|file| ((file.id, file.mode), file)).collect();
        let states = self.flat_map(&Vec::from_iter(files), |worker, (key, file)| {
            Ok([(*key, worker.state(file)?)])
        })?;
        let states = BTreeMap::from_iter(states);
        let state = |file: &Option<File>| {
            file.as_ref().and_then(|file| states.get(&(file.id, file.mode))).cloned()
        };
        let step = |delta: &Delta| {
            let mut step = Step::new(kind(delta), state(&delta.new));
            step.renamed_from.clone_from(&delta.renamed_from);
            step
        };

        let mut entries: BTreeMap<_, _> = overall
            .iter()
            .map(|(path, delta)| (path, ManifestEntry::new(path.clone(), step(delta))))
            .collect();
        let mut amend =
            |path: &RepoPath, amend: &dyn Fn(&mut ManifestEntry)| entries.get_mut(path).map(amend);
        for delta in reviewed.iter().filter(|delta| delta.renamed_from.is_some()) {
            amend(&delta.path, &|entry| entry.reviewed = step(delta));
        }
        for delta in &staged {
            amend(&delta.path, &|entry| entry.staged = Some(step(delta)));
        }
        for (path, stages) in &status.conflicts {
            amend(path, &|entry| {
                entry.staged = Some(Step::new(ChangeKind::Conflicted, None));
                entry.conflict = Some(stages.each_ref().map(state));
            });
        }
        for Unstaged { delta, kind: special, .. } in &status.unstaged {
            amend(&delta.path, &|entry| {
                entry.unstaged = Some(Step::new(special.unwrap_or(kind(delta)), state(&delta.new)))
            });
        }
        // The old path of a renamed file gets no entry, unless that path has a staged or unstaged change of
        // its own.
        for from in reviewed.iter().filter_map(|delta| delta.renamed_from.as_ref()) {
            if entries
                .get(from)
                .is_some_and(|entry| entry.staged.is_none() && entry.unstaged.is_none())
            {
                entries.remove(from);
            }
        }
        Ok((entries.into_values().collect(), reviewed))
    }
}

impl Status {
    /// Returns descriptions of the work on disk that no reviewer will see.
    pub(super) fn gaps(&self) -> Vec<String> {
        let has_unseen_files = |step: &&Unstaged| {
            let nested = step.delta.new.as_ref().filter(|file| file.mode == FileMode::Submodule);
            nested.is_some_and(|file| {
                file.captured.is_some() || step.kind == Some(ChangeKind::Untracked)
            })
        };
        let nested: Vec<_> =
            self.unstaged.iter().filter(has_unseen_files).map(|step| &step.delta.path).collect();
        let gaps = [
            ("work inside another repository is not reviewed", nested),
            (
                "edits to files marked assume-unchanged or skip-worktree are left out",
                self.unwatched.iter().collect(),
            ),
        ];
        let gaps = gaps.into_iter().filter(|(_, paths)| !paths.is_empty());
        gaps.map(|(what, paths)| format!("{what}: {}", summarize_paths(paths, 5))).collect()
    }

    /// Returns the staged deltas, followed by the unstaged ones.
    fn steps(&self) -> impl Iterator<Item = &Delta> {
        self.staged.iter().chain(self.unstaged.iter().map(|step| &step.delta))
    }
}

fn kind(delta: &Delta) -> ChangeKind {
    match (&delta.old, &delta.new) {
        _ if delta.renamed_from.is_some() => ChangeKind::Renamed,
        (old, new) if old == new => ChangeKind::Unchanged,
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Deleted,
        (Some(old), Some(new)) if old.is_same_type(new) => ChangeKind::Modified,
        _ => ChangeKind::TypeChanged,
    }
}
