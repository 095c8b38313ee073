//! The identity of uncommitted work, and the checks that a reviewer saw exactly that.

mod manifest;
mod payload;
mod verify;

pub use manifest::{
    ChangeKind, ContextEntry, FileState, Manifest, ManifestEntry, ManifestError, Step,
};
pub(crate) use payload::Payload;
pub use verify::{Mismatch, MismatchKind};
