//! Reads git's index, and compares it with `HEAD`.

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
    trees::{PathBudget, to_repo_path},
    unreadable,
    worker::Worker,
};

/// The assume-unchanged and skip-worktree flags, which tell git not to check a file for edits.
const UNWATCHED: Flags = Flags::ASSUME_VALID.union(Flags::SKIP_WORKTREE);

/// The base, "ours" and "theirs" versions of each unmerged path.
pub(super) type Conflicts = BTreeMap<RepoPath, [Option<File>; 3]>;

/// A snapshot of the index, with each sparse directory entry expanded into its files.
pub(super) struct Index {
    pub(super) state: State,
    /// The original flags of each entry. [`UNWATCHED`] is cleared from the entries in `state`, because it
    /// would stop gix from finding untracked files next to those entries.
    pub(super) flags: Vec<Flags>,
}

impl Worker {
    pub(super) fn index(&self) -> Result<Index> {
        // Skip verifying the index's checksum. Git also leaves that to `git fsck`.
        let (path, hash) = (self.repository.index_file(), self.git.object_hash());
        let file = gix::index::File::at_or_default(path, hash, true, Default::default()).map_err(
            |error| unreadable(format!("{}: {}", path.display(), super::with_causes(&error))),
        )?;
        let mut state = State::from(file);
        self.expand_sparse_folders(&mut state)?;
        // If a sparse checkout omits `.gitignore` or `.gitattributes` files, gix reads them from the object
        // store, so a partial clone must fetch them.
        let is_read_by_gix = |entry: &&Entry| {
            entry.flags.contains(Flags::SKIP_WORKTREE)
                && [".gitignore", ".gitattributes"]
                    .iter()
                    .any(|it| entry.path(&state).ends_with_str(it))
        };
        self.fetch(state.entries().iter().filter(is_read_by_gix).map(|entry| entry.id));
        let flags = state.entries().iter().map(|entry| entry.flags).collect();
        for (entry, path) in state.entries_mut_with_paths() {
            // A `.gitignore` keeps its flags, because they make gix read it from the index when it is not on
            // disk.
            if !path.ends_with(b".gitignore") {
                entry.flags.remove(UNWATCHED);
            }
        }
        Ok(Index { state, flags })
    }

    /// Replaces each sparse directory entry with entries for the files inside it.
    fn expand_sparse_folders(&self, state: &mut State) -> Result<()> {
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

    /// Returns the changes that a commit would make, sorted by path. A path with a conflict appears as a
    /// deletion.
    pub(super) fn staged(&self, head: Option<ObjectId>, index: &Index) -> Result<Vec<Delta>> {
        let state = &index.state;
        let mut is_compared = vec![false; state.entries().len()];
        let mut deltas = Vec::new();
        let budget = PathBudget::default();
        let mut folders =
            Vec::from_iter(self.root(head)?.map(|root| (Vec::new(), root, state.tree())));
        while let Some((prefix, id, cached_tree)) = folders.pop() {
            self.check_cancelled()?;
            let range = state.prefixed_entries_range(prefix.as_slice().into()).unwrap_or_default();
            // The index caches the tree id of each unmodified folder. If that id matches `HEAD`'s, nothing in
            // the folder is staged.
            if cached_tree.is_some_and(|tree| tree.num_entries.is_some() && tree.id == id) {
                is_compared[range].fill(true);
                continue;
            }
            let subfolders = cached_tree.iter().flat_map(|tree| &tree.children);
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
                at.into_iter().for_each(|at| is_compared[range.start + at] = true);
                let new = at.and_then(|at| staged_file(&entries[at]));
                if new.as_ref() != Some(&old) {
                    budget.spend(1, prefix.len())?;
                    deltas.push(Delta::new(
                        to_repo_path([&prefix, child.name].concat())?,
                        Some(old),
                        new,
                    ));
                }
            }
        }
        for (entry, _) in
            state.entries().iter().zip(is_compared).filter(|(_, is_compared)| !is_compared)
        {
            if let Some(new) = staged_file(entry) {
                deltas.push(Delta::new(to_repo_path(entry.path(state).to_vec())?, None, Some(new)));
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
            let stages =
                conflicts.entry(to_repo_path(entry.path(&self.state).to_vec())?).or_default();
            stages[entry.stage_raw() as usize - 1] = entry_file(entry);
        }
        Ok(conflicts)
    }
}

/// Returns the file that an index entry refers to, even if the entry has a conflict or is only intent-to-add.
pub(super) fn entry_file(entry: &Entry) -> Option<File> {
    Some(File::stored(file_mode(entry.mode.to_tree_entry_mode()?.kind())?, entry.id))
}

/// Returns the file that a commit would contain for `entry`. Returns `None` if the entry has a conflict, or
/// was added only with `git add --intent-to-add`.
pub(super) fn staged_file(entry: &Entry) -> Option<File> {
    entry_file(entry)
        .filter(|_| entry.stage_raw() == 0 && !entry.flags.contains(Flags::INTENT_TO_ADD))
}
