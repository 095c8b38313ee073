//! Detects renames by pairing deleted files with added files, as `git diff -M` does.

use std::{collections::HashMap, convert::Infallible, ops::ControlFlow};

use gix::{
    ObjectId,
    diff::{
        Rewrites,
        blob::pipeline::Mode,
        rewrites::{
            Tracker,
            tracker::{Change, ChangeKind},
        },
    },
    objs::{
        Data, Find, FindHeader, Header, Kind,
        tree::{EntryKind, EntryMode},
    },
    oid,
    worktree::stack::state::attributes::Source,
};
use review_core::change::FileMode;

use super::{
    Result,
    file::{Delta, File},
    unreadable,
    worker::Worker,
};

/// The size limit for files that are compared for similarity. Similarity is measured by diffing each pair of
/// files, and nothing else limits the cost of those diffs.
const MAX_SIMILAR_BYTES: usize = 1 << 20;
/// Replaces `MAX_SIMILAR_BYTES` when the added and deleted files are very large in total (see
/// `is_very_large`).
const MAX_SIMILAR_BYTES_IN_LARGE_CHANGE: usize = 128 << 10;

/// A deleted or added file that may be one half of a rename.
#[derive(Clone)]
struct Candidate<'a> {
    /// The file's index in the list of deltas.
    index: usize,
    kind: ChangeKind,
    file: &'a File,
}

/// Supplies gix with the content of the files that may be renames. gix cannot read them all by itself,
/// because files that were captured from the work tree are not in the object store.
struct Blobs<'a> {
    worker: &'a Worker,
    files: HashMap<ObjectId, &'a File>,
    /// A file larger than this is paired only with an identical file.
    limit: usize,
}

impl Worker {
    /// Replaces each deletion and addition that form a rename with a single renamed delta.
    pub(super) fn find_renames(&self, mut deltas: Vec<Delta>) -> Result<Vec<Delta>> {
        self.require_files(&deltas)?;
        for (from, to) in self.pairs(&deltas)? {
            deltas[to].old = deltas[from].old.take();
            deltas[to].renamed_from = Some(deltas[from].path.clone());
        }
        deltas.retain(|delta| delta.old.is_some() || delta.new.is_some());
        Ok(deltas)
    }

    /// Returns the indexes of the deletion and the addition of each rename.
    fn pairs(&self, deltas: &[Delta]) -> Result<Vec<(usize, usize)>> {
        let candidates =
            deltas.iter().enumerate().filter_map(|(index, delta)| match (&delta.old, &delta.new) {
                (Some(file), None) => Some(Candidate { index, kind: ChangeKind::Deletion, file }),
                (None, Some(file)) => Some(Candidate { index, kind: ChangeKind::Addition, file }),
                _ => None,
            });
        let candidates: Vec<_> = candidates.collect();
        let mut pairs = Vec::new();
        if candidates.iter().all(|candidate| candidate.kind == candidates[0].kind) {
            return Ok(pairs);
        }
        let is_very_large =
            self.is_very_large(candidates.iter().map(|each| &deltas[each.index]))?;
        let blobs = Blobs {
            limit: if is_very_large {
                MAX_SIMILAR_BYTES_IN_LARGE_CHANGE
            } else {
                MAX_SIMILAR_BYTES
            },
            worker: self,
            files: candidates.iter().map(|each| (each.file.id, each.file)).collect(),
        };
        let mut tracker = Tracker::new(Rewrites { track_empty: true, ..Rewrites::default() });
        for candidate in candidates {
            let path = deltas[candidate.index].path.as_bytes();
            tracker.try_push_change(candidate, path.into());
        }
        // No external program can run here: an empty index has no attributes, and `ToGit` runs no diff driver.
        let empty_index = gix::index::State::new(self.git.object_hash());
        let attributes =
            self.git.attributes_only(&empty_index, Source::IdMapping).map_err(unreadable)?.detach();
        let mut cache =
            gix::diff::resource_cache(&self.git, Mode::ToGit, attributes, Default::default())
                .map_err(unreadable)?;
        let emitted = tracker.emit(
            |to, from| {
                pairs.extend(from.map(|from| (from.change.index, to.change.index)));
                ControlFlow::Continue(())
            },
            &mut cache,
            &blobs,
            |_| Ok::<_, Infallible>(()),
            Default::default(),
        );
        emitted.map_err(|error| {
            error.downcast_any_ref().cloned().unwrap_or_else(|| unreadable(error))
        })?;
        Ok(pairs)
    }
}

impl Change for Candidate<'_> {
    fn id(&self) -> Option<&oid> {
        Some(&self.file.id)
    }

    fn kind(&self) -> ChangeKind {
        self.kind
    }

    fn entry_mode(&self) -> EntryMode {
        EntryMode::from(match self.file.mode {
            FileMode::Regular => EntryKind::Blob,
            FileMode::Executable => EntryKind::BlobExecutable,
            FileMode::Symlink => EntryKind::Link,
            FileMode::Submodule => EntryKind::Commit,
        })
    }
}

impl Find for Blobs<'_> {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
        let Some(file) = self.files.get(id) else { return Ok(None) };
        let content = self.worker.check_cancelled().and_then(|()| {
            match self.worker.size(file)? > self.limit as u64 {
                // Use the id as the content. It is not similar to any other file, so only an exact rename is
                // found.
                true => Ok(id.to_string().into_bytes()),
                false => Ok(self.worker.content(file, self.limit)?.into_owned()),
            }
        });
        *buffer = content.map_err(gix::Error::from_error)?;
        Ok(Some(Data { kind: Kind::Blob, object_hash: id.kind(), data: buffer }))
    }
}

impl FindHeader for Blobs<'_> {
    fn try_header(&self, id: &oid) -> gix::Result<Option<Header>> {
        let size = self
            .files
            .get(id)
            .map(|file| self.worker.size(file))
            .transpose()
            .map_err(gix::Error::from_error)?;
        Ok(size.map(|size| Header { kind: Kind::Blob, size }))
    }
}
