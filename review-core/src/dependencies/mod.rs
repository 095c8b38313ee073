//! Lets a reviewer read the source of the packages that a repository's lockfiles pin.
//!
//! This module decides which lockfile governs a changed file, which version and checksum it pins on each side
//! of the change, and where the package may be taken from. A [`DependencyStore`] supplies the files. Pass one
//! to [`Review::dependencies`](crate::Review::dependencies). `review-cli` has a store that reads the package
//! managers' caches and downloads from registries.

mod access;
mod contents;
mod formats;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod imports;
mod lock;
mod package;
mod projects;
mod reader;
mod registry_settings;
mod store;

pub use contents::{Contents, MAX_ARCHIVE_BYTES, TooLarge};
pub use package::{CacheAccess, Checksum, Ecosystem, Package};
pub(crate) use reader::{Dependencies, OpenPackage};
pub use store::{DependencyStore, Registry, StoreError};
