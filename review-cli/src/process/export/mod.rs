//! A snapshot as a folder, for programs that explore by themselves.

mod inventory;
mod names;
mod writer;

use std::{
    fs, io,
    path::Path,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use review_core::{
    change::{Diff, RepoPath},
    reviewer::{Reply, Request, ReviewerError},
    source::Snapshot,
};
use tokio::{sync::OnceCell, task::spawn_blocking};

use super::scratch::{self, Scratch};
use inventory::{Identity, Inventory};

const SHOWN_OMISSIONS: usize = 5;

/// The new side of a change in a private temporary folder, with its diff beside it.
///
/// Nothing in it leads outside: a symlink that could is written as a plain file that holds its
/// target, and no `.git` is written. A submodule is an empty folder, and files past
/// [`MAX_FILE_BYTES`](review_core::source::MAX_FILE_BYTES) are absent. Dropping it removes the folder.
#[derive(Debug)]
pub struct Export {
    inventory: Arc<Inventory>,
    omitted: Vec<RepoPath>,
    _scratch: Scratch,
}

impl Export {
    /// Writes an export inside `temp_folder`, from which it first sweeps what killed runs left.
    pub async fn write(
        snapshot: &dyn Snapshot,
        diff: &Diff,
        temp_folder: &Path,
    ) -> Result<Self, ReviewerError> {
        let failed = |error: io::Error| {
            ReviewerError::Failed(format!(
                "could not export the code to {}: {error}",
                temp_folder.display()
            ))
        };
        scratch::sweep(temp_folder).await;
        let scratch = Scratch::new(temp_folder).map_err(failed)?;
        let tree = scratch.folder("tree").map_err(failed)?;
        let (files, omitted) = writer::write(snapshot, &tree).await.map_err(failed)?;
        let (packet, bytes) = (scratch.path().join("change.diff"), diff.to_packet());
        fs::write(&packet, &bytes).map_err(failed)?;
        let inventory =
            Inventory { tree, files, packet, packet_identity: Identity::of_file(&bytes, false) };
        Ok(Self { inventory: Arc::new(inventory), omitted, _scratch: scratch })
    }

    /// The folder that stands for the repository's root.
    pub fn tree(&self) -> &Path {
        &self.inventory.tree
    }

    /// The file that holds the whole diff. It is not in the tree.
    pub fn packet(&self) -> &Path {
        &self.inventory.packet
    }

    /// Files that were not written: their names are git's own, or this file system cannot hold them.
    pub fn omitted(&self) -> &[RepoPath] {
        &self.omitted
    }

    /// Hashes everything again, and fails with [`ReviewerError::Mismatch`] on any difference.
    pub async fn verify(&self) -> Result<(), ReviewerError> {
        let inventory = Arc::clone(&self.inventory);
        match spawn_blocking(move || inventory.differences()).await {
            Ok(mismatches) if mismatches.is_empty() => Ok(()),
            Ok(mismatches) => Err(ReviewerError::Mismatch(mismatches)),
            Err(error) => {
                Err(ReviewerError::Failed(format!("could not check the exported code: {error}")))
            }
        }
    }

    /// A reply whose `answer` names files by their place in the repository.
    pub(super) fn reply(&self, answer: &str) -> Reply {
        let mut reply = Reply::new(answer.replace(&format!("{}/", self.tree().display()), ""));
        if !self.omitted.is_empty() {
            let shown: Vec<_> =
                self.omitted.iter().take(SHOWN_OMISSIONS).map(RepoPath::to_string).collect();
            let (count, shown) = (self.omitted.len(), shown.join(", "));
            reply.degraded.push(format!(
                "the reviewer's copy lacks files with unsafe names ({count}), such as {shown}"
            ));
        }
        reply
    }
}

/// An export that is written by the first request to need it, and removed after the last.
pub(super) type Shared = OnceCell<Export>;

/// Lets requests that run at the same time on the same snapshot use one export.
#[derive(Debug, Default)]
pub(super) struct Exports(Mutex<Vec<(usize, Weak<Shared>)>>);

impl Exports {
    /// Do not keep the result longer than `request`: its snapshot's address is the key.
    pub(super) fn share(&self, request: &Request) -> Arc<Shared> {
        let key = Arc::as_ptr(request.snapshot()).addr();
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|(_, export)| export.strong_count() > 0);
        known
            .iter()
            .filter(|(other, _)| *other == key)
            .find_map(|(_, export)| export.upgrade())
            .unwrap_or_else(|| {
                let export = Arc::default();
                known.push((key, Arc::downgrade(&export)));
                export
            })
    }
}
