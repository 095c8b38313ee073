//! The source of locked packages, from the package managers' caches on this machine and from registries.
//!
//! ```
//! use review_cli::dependencies::{PackageManager, PackageStore};
//! use review_core::dependencies::Ecosystem;
//!
//! let store = PackageStore::new()
//!     .cache(PackageManager::Cargo, "/home/ci/.cargo")
//!     .registry(Ecosystem::Npm, "https://npm.example.com")?;
//! // Pass the store to `Review::dependencies`.
//! # Ok::<(), review_cli::dependencies::InvalidRegistry>(())
//! ```

mod archive;
mod caches;
mod disk;
mod download;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod store;
mod unpacked;

pub use caches::PackageManager;
pub use store::{InvalidRegistry, PackageStore};
