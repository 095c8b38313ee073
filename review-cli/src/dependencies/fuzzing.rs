//! The fuzzers' way into the parsers of this module.

use std::path::Path;

use reqwest::Url;
use review_core::dependencies::{CacheAccess, Contents, Package, StoreError};

use super::{caches::PackageManager, download::Downloader};

/// Asks `registry` for the archive of `package`.
pub async fn download(registry: &Url, package: &Package) -> Result<Vec<u8>, StoreError> {
    Downloader::new(registry, false).archive(package).await
}

/// Looks for `package` in a cache, on this thread.
pub fn cached(
    manager: PackageManager,
    cache: &Path,
    package: &Package,
    access: CacheAccess,
) -> Result<Option<Contents>, StoreError> {
    manager.find(cache, package, access)
}
