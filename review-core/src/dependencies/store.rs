//! The trait through which a review gets the files of a package.

use async_trait::async_trait;

use super::{
    contents::{Contents, TooLarge},
    package::{CacheAccess, Ecosystem, Package},
};

/// Supplies the files of locked packages.
///
/// A store must return only files that match one of the package's [checksums](Package::checksums), and must
/// run none of their code. A review asks for a package only when a model reads it, and at most once. An error
/// is shown to the model, and never blocks the review.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait DependencyStore: Send + Sync {
    /// Returns the files of `package` if they are on this machine, in a cache entry that `access` allows.
    /// This method must not use the network.
    async fn cached(
        &self,
        package: &Package,
        access: CacheAccess,
    ) -> Result<Option<Contents>, StoreError>;

    /// Returns whether this store has any cache of `ecosystem`. If it has neither a cache nor a registry, the
    /// model is not offered those packages. By default it has one.
    fn has_cache(&self, _ecosystem: Ecosystem) -> bool {
        true
    }

    /// Returns the registry that the operator named for `ecosystem`. By default there is none.
    fn registry(&self, _ecosystem: Ecosystem) -> Option<Registry> {
        None
    }

    /// Downloads `package` from the [`registry`](Self::registry). This is called only for a package that is
    /// not [`cached`](Self::cached), and whose name may be sent to that registry.
    async fn download(&self, _package: &Package) -> Result<Contents, StoreError> {
        Err(StoreError::new("this store cannot download"))
    }
}

/// A registry that packages may be downloaded from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registry {
    /// The registry's address, as a lockfile would name it.
    pub url: String,
    /// Globs for the names that must not be sent to the registry, unless a lock entry names the registry. As
    /// in `GOPRIVATE`, a glob also matches everything under a path, so `@corp` matches `@corp/ui`.
    pub private: Vec<String>,
}

/// The reason why a store cannot supply a package. A model reads the message, so it must hold no local path
/// and no credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(String);

impl Registry {
    /// Creates a registry that has no private names.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), private: Vec::new() }
    }
}

impl StoreError {
    /// Creates an error from a `message` that continues "The source of serde 1.0.0 is not available: ".
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<TooLarge> for StoreError {
    fn from(error: TooLarge) -> Self {
        Self(error.to_string())
    }
}
