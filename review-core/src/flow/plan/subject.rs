//! What a report says that a plan was of.

use super::Plan;
use crate::{
    change::{CommitId, Digest},
    flow::{ending::Subject, since},
    report::{Carried, Reading, Scope},
    source::Change,
    workspace::Manifest,
};

impl Plan {
    pub(in crate::flow) fn subject(&self) -> Subject {
        let mut carried = Vec::from_iter(self.revisit.iter().flat_map(|it| &it.carried).cloned());
        carried.sort();
        let mut files = Vec::from_iter(self.files().map(|file| file.path().clone()));
        if !carried.is_empty() {
            files.extend_from_slice(&carried);
            files.sort();
        }
        let carried =
            self.revisit.as_ref().filter(|_| !carried.is_empty()).map(|revisit| Carried {
                from: revisit.from.clone(),
                files: carried.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
            });
        Subject {
            scope: self.scope(),
            guidance: self.guidance.provenance(),
            missing_guidance: self.sources.missing(),
            request_changes_threshold: self.settings.request_changes_threshold,
            fail_on: self.criteria.bar.threshold(),
            fingerprint: self.fingerprint,
            reading: self.reading(),
            files,
            carried,
            omitted: self.omitted.clone(),
            unlisted: self.change.unlisted_files,
            degraded: self.notes.degraded.clone(),
        }
    }

    fn reading(&self) -> Option<Reading> {
        let basis = self.basis?;
        let mut unread = Vec::from_iter(self.omitted.iter().map(|omitted| &omitted.path));
        unread.retain(|path| !self.excluded.matches(path));
        Reading::new(basis, since::paths(&self.change).len(), &unread, self.settings.full)
    }

    fn scope(&self) -> Scope {
        let Change { pins, manifest, .. } = &self.change;
        // Stored snapshot ids are made of these very words.
        let spelt = |id: &Option<CommitId>| {
            id.as_ref().map_or("None".into(), |id| format!("Some(CommitId(\"{id}\"))"))
        };
        let committed = || {
            Digest::of(format!("{} {} {}", spelt(&pins.merge_base), spelt(&pins.head), self.packet))
        };
        let has_edits = |manifest: &Manifest| {
            manifest
                .entries()
                .iter()
                .any(|entry| entry.staged.is_some() || entry.unstaged.is_some())
        };
        Scope {
            base: pins.trusted.clone(),
            merge_base: pins.merge_base.clone(),
            head: pins.head.clone(),
            snapshot_id: Some(manifest.clone().map_or_else(committed, |manifest| {
                manifest.with_context(&self.settings.context).snapshot_id()
            })),
            packet_sha256: Some(self.packet),
            repository: self.change.repository.clone(),
            base_name: self.change.base_name.clone(),
            head_name: self.change.head_name.clone(),
            uncommitted: manifest.as_ref().is_some_and(has_edits),
            cursor: self.change.cursor,
        }
    }
}
