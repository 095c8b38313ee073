//! The index, and how it differs from `HEAD`.

use std::collections::BTreeMap;

use gix::{
    ObjectId,
    bstr::ByteSlice,
    index::{
        Entry, State,
        entry::{Flags, Mode},
    },
};
use review_core::change::{FileMode, RepoPath};

use super::{
    Result,
    file::{Delta, File},
    folder::file_mode,
    trees::{PathBudget, checked},
    unreadable,
    worker::Worker,
};

/// The marks that tell git not to look at a file.
const UNWATCHED: Flags = Flags::ASSUME_VALID.union(Flags::SKIP_WORKTREE);

/// Base, ours and theirs for each unmerged path.
pub(super) type Conflicts = BTreeMap<RepoPath, [Option<File>; 3]>;

/// The index as it was at one moment, with sparse folders spelled out.
pub(super) struct Index {
    pub(super) state: State,
    /// Each entry's own flags. Those in `state` lack [`UNWATCHED`], which would also keep gix
    /// from finding untracked files beside it.
    pub(super) flags: Vec<Flags>,
}

impl Worker {
    pub(super) fn index(&self) -> Result<Index> {
        // Like git, this leaves the checksum to `git fsck`.
        let (path, hash) = (self.repository.index_file(), self.git.object_hash());
        let file = gix::index::File::at_or_default(path, hash, true, Default::default()).map_err(
            |error| unreadable(format!("{}: {}", path.display(), super::with_causes(&error))),
        )?;
        let mut state = State::from(file);
        self.expand(&mut state)?;
        // gix reads these files from their objects where a sparse checkout leaves them out.
        let is_read_by_gix = |entry: &&Entry| {
            entry.flags.contains(Flags::SKIP_WORKTREE)
                && [".gitignore", ".gitattributes"]
                    .iter()
                    .any(|it| entry.path(&state).ends_with_str(it))
        };
        self.fetch(state.entries().iter().filter(is_read_by_gix).map(|entry| entry.id));
        let flags = state.entries().iter().map(|entry| entry.flags).collect();
        for (entry, path) in state.entries_mut_with_paths() {
            // The mark is what makes gix take an absent ignore file from the index.
            if !path.ends_with(b".gitignore") {
                entry.flags.remove(UNWATCHED);
            }
        }
        Ok(Index { state, flags })
    }

    fn expand(&self, state: &mut State) -> Result<()> {
        let mut files = Vec::new();
        for folder in state.entries().iter().filter(|entry| entry.mode.is_sparse()) {
            files.extend(self.files(folder.path(state), Some(folder.id))?);
        }
        if files.is_empty() {
            return Ok(());
        }
        state.remove_entries(|_, _, entry| entry.mode.is_sparse());
        for (path, file) in files {
            let mode = match file.mode {
                FileMode::Regular => Mode::FILE,
                FileMode::Executable => Mode::FILE_EXECUTABLE,
                FileMode::Symlink => Mode::SYMLINK,
                FileMode::Submodule => Mode::COMMIT,
            };
            state.dangerously_push_entry(
                Default::default(),
                file.id,
                Flags::SKIP_WORKTREE,
                mode,
                path.as_bytes().into(),
            );
        }
        state.sort_entries();
        Ok(())
    }

    /// What a commit would change, by path. Paths in conflict are among them, as deletions.
    pub(super) fn staged(&self, head: Option<ObjectId>, index: &Index) -> Result<Vec<Delta>> {
        let state = &index.state;
        let mut settled = vec![false; state.entries().len()];
        let mut deltas = Vec::new();
        let budget = PathBudget::default();
        let mut folders =
            Vec::from_iter(self.root(head)?.map(|root| (Vec::new(), root, state.tree())));
        while let Some((prefix, id, remembered)) = folders.pop() {
            self.proceed()?;
            let range = state.prefixed_entries_range(prefix.as_slice().into()).unwrap_or_default();
            // Git remembers which folders it has not touched since it wrote them as trees.
            if remembered.is_some_and(|tree| tree.num_entries.is_some() && tree.id == id) {
                settled[range].fill(true);
                continue;
            }
            let subfolders = remembered.iter().flat_map(|tree| &tree.children);
            let subfolders: BTreeMap<_, _> =
                subfolders.map(|tree| (&tree.name[..], tree)).collect();
            let entries = &state.entries()[range.clone()];
            for child in self.folder(Some(id))?.children() {
                let Some(old) = child.file() else {
                    budget.spend(1, prefix.len())?;
                    folders.push((
                        [&prefix, child.name, b"/"].concat(),
                        child.id(),
                        subfolders.get(child.name).copied(),
                    ));
                    continue;
                };
                let at = entries
                    .binary_search_by(|entry| {
                        entry.path(state).as_bytes()[prefix.len()..].cmp(child.name)
                    })
                    .ok();
                at.into_iter().for_each(|at| settled[range.start + at] = true);
                let new = at.and_then(|at| staged_file(&entries[at]));
                if new.as_ref() != Some(&old) {
                    budget.spend(1, prefix.len())?;
                    deltas.push(Delta::new(
                        checked([&prefix, child.name].concat())?,
                        Some(old),
                        new,
                    ));
                }
            }
        }
        for (entry, _) in state.entries().iter().zip(settled).filter(|(_, settled)| !settled) {
            if let Some(new) = staged_file(entry) {
                deltas.push(Delta::new(checked(entry.path(state).to_vec())?, None, Some(new)));
            }
        }
        deltas.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(deltas)
    }
}

impl Index {
    pub(super) fn conflicts(&self) -> Result<Conflicts> {
        let mut conflicts = Conflicts::new();
        for entry in self.state.entries().iter().filter(|entry| entry.stage_raw() > 0) {
            let stages = conflicts.entry(checked(entry.path(&self.state).to_vec())?).or_default();
            stages[entry.stage_raw() as usize - 1] = entry_file(entry);
        }
        Ok(conflicts)
    }
}

pub(super) fn entry_file(entry: &Entry) -> Option<File> {
    Some(File::stored(file_mode(entry.mode.to_tree_entry_mode()?.kind())?, entry.id))
}

/// What a commit would hold for `entry`: nothing while it is in conflict, or only announced.
pub(super) fn staged_file(entry: &Entry) -> Option<File> {
    entry_file(entry)
        .filter(|_| entry.stage_raw() == 0 && !entry.flags.contains(Flags::INTENT_TO_ADD))
}
