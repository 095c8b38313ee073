//! Converts between gix's `ObjectId` and the core crate's `CommitId`.

use gix::ObjectId;
use review_core::change::CommitId;

use super::{Result, unreadable};

pub(super) fn commit_id(id: ObjectId) -> Result<CommitId> {
    id.to_string().parse().map_err(unreadable)
}

pub(super) fn object_id(commit: &CommitId) -> ObjectId {
    ObjectId::from_hex(commit.as_str().as_bytes())
        .expect("a commit id has 40 or 64 hexadecimal digits")
}
