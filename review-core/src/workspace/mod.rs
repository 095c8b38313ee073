//! Identifies the exact state of uncommitted work, and verifies that a reviewer saw that state.
//!
//! A [`Manifest`] lists the changed files with the hashes of their content. Create one with
//! [`Manifest::from_files`]. [`Manifest::verify`] compares two manifests and returns each [`Mismatch`].

mod manifest;
mod payload;
mod verify;

pub use manifest::{
    ChangeKind, ContextEntry, FileState, Manifest, ManifestEntry, ManifestError, Step,
};
pub(crate) use payload::Payload;
pub use verify::{Mismatch, MismatchKind};
