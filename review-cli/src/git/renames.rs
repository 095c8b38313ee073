//! Pairs deletions with additions, as `git diff -M` does.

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

/// Likeness is measured by a diff for each pair, whose cost has no bound of its own.
const MAX_SIMILAR_BYTES: usize = 1 << 20;
const MAX_BYTES_AMONG_MANY: usize = 128 << 10;

#[derive(Clone)]
struct Candidate<'a> {
    at: usize,
    kind: ChangeKind,
    file: &'a File,
}

/// The candidates' content, which for captured files is in no object store.
struct Blobs<'a> {
    worker: &'a Worker,
    files: HashMap<ObjectId, &'a File>,
    /// A larger file is paired only with its very like.
    limit: usize,
}

impl Worker {
    /// Merges each deletion that is a rename into its addition.
    pub(super) fn find_renames(&self, mut deltas: Vec<Delta>) -> Result<Vec<Delta>> {
        self.require_files(&deltas)?;
        for (from, to) in self.pairs(&deltas)? {
            deltas[to].old = deltas[from].old.take();
            deltas[to].renamed_from = Some(deltas[from].path.clone());
        }
        deltas.retain(|delta| delta.old.is_some() || delta.new.is_some());
        Ok(deltas)
    }

    fn pairs(&self, deltas: &[Delta]) -> Result<Vec<(usize, usize)>> {
        let candidates =
            deltas.iter().enumerate().filter_map(|(at, delta)| match (&delta.old, &delta.new) {
                (Some(file), None) => Some(Candidate { at, kind: ChangeKind::Deletion, file }),
                (None, Some(file)) => Some(Candidate { at, kind: ChangeKind::Addition, file }),
                _ => None,
            });
        let candidates: Vec<_> = candidates.collect();
        let mut pairs = Vec::new();
        if candidates.iter().all(|candidate| candidate.kind == candidates[0].kind) {
            return Ok(pairs);
        }
        let is_very_large = self.is_very_large(candidates.iter().map(|each| &deltas[each.at]))?;
        let blobs = Blobs {
            limit: if is_very_large { MAX_BYTES_AMONG_MANY } else { MAX_SIMILAR_BYTES },
            worker: self,
            files: candidates.iter().map(|each| (each.file.id, each.file)).collect(),
        };
        let mut tracker = Tracker::new(Rewrites { track_empty: true, ..Rewrites::default() });
        for candidate in candidates {
            let path = deltas[candidate.at].path.as_bytes();
            tracker.try_push_change(candidate, path.into());
        }
        // An empty index supplies no attributes, and `ToGit` runs no driver on a blob.
        let nothing = gix::index::State::new(self.git.object_hash());
        let attributes =
            self.git.attributes_only(&nothing, Source::IdMapping).map_err(unreadable)?.detach();
        let mut cache =
            gix::diff::resource_cache(&self.git, Mode::ToGit, attributes, Default::default())
                .map_err(unreadable)?;
        let emitted = tracker.emit(
            |to, from| {
                pairs.extend(from.map(|from| (from.change.at, to.change.at)));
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
        let content = self.worker.proceed().and_then(|()| {
            match self.worker.size(file)? > self.limit as u64 {
                // Its id resembles nothing, so only an exact rename is found.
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
