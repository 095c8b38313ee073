//! Captures what a pushed tag publishes in addition to its commit, so that it can be checked for credentials.

use std::sync::Arc;

use gix::{ObjectId, objs::Kind};
use review_core::{
    change::{Diff, Pins, Tag},
    source::Change,
};

use super::{Result, ids::commit_id, snapshot::GitSnapshot, unreadable, worker::Worker};

impl Worker {
    /// Returns a change that has no files, and contains the object `id` that the ref `name` points to. If a
    /// tag points to another tag, that tag is included too.
    pub(super) fn capture_tag(&self, name: &str, mut id: ObjectId) -> Result<Change> {
        let mut pins = Pins::default();
        pins.trusted = self.shared_default().map(|base| commit_id(base.tip)).transpose()?;
        let snapshot = Arc::new(GitSnapshot::of_commits(&self.repository, &pins));
        let mut change = Change::new(pins, Diff::default(), snapshot);
        change.head_name = Some(name.into());
        loop {
            self.check_cancelled()?;
            let kind = self.git.find_header(id).map_err(unreadable)?.kind();
            match kind {
                Kind::Commit => return Ok(change),
                Kind::Tree => {
                    let gap =
                        format!("{name} points to a tree, which cannot be checked for credentials");
                    change.gaps.push(gap);
                    return Ok(change);
                }
                Kind::Tag | Kind::Blob => {
                    let bytes = self.object(id, kind)?;
                    change.tags.push(Tag::new(
                        commit_id(id)?,
                        name,
                        String::from_utf8_lossy(&bytes),
                    ));
                }
            }
            if kind == Kind::Blob {
                return Ok(change);
            }
            id =
                self.git.find_tag(id).and_then(|tag| tag.target_id()).map_err(unreadable)?.detach();
        }
    }
}
