//! Implements [`DependencyStore`] over caches and registries.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use reqwest::Url;
use review_core::{
    change::Digest,
    dependencies::{
        CacheAccess, Contents, DependencyStore, Ecosystem, Package, Registry, StoreError,
    },
};

use super::{
    archive,
    caches::{self, PackageManager},
    disk,
    download::Downloader,
};

/// Takes packages from the caches and the registries that it is given, and checks them against the lockfile.
///
/// A new store has neither. It runs no program, sends no credential, and unpacks only into memory.
#[derive(Clone, Debug, Default)]
pub struct PackageStore {
    caches: Vec<(PackageManager, PathBuf)>,
    registries: BTreeMap<Ecosystem, Url>,
    private: BTreeMap<Ecosystem, Vec<String>>,
    downloads: Option<PathBuf>,
    allows_proxy: bool,
}

/// The address of a registry cannot be used. The message does not quote the address, which may hold a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a registry must be an http:// or https:// address without a user, a password or a query")]
#[non_exhaustive]
pub struct InvalidRegistry;

impl PackageStore {
    /// Creates a store that has no packages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the cache that `manager` keeps in `folder`. The store only reads it. The change under review must
    /// not be able to write to the folder.
    #[must_use]
    pub fn cache(mut self, manager: PackageManager, folder: impl Into<PathBuf>) -> Self {
        self.caches.push((manager, folder.into()));
        self
    }

    /// Sets the registry for the packages of `ecosystem` that are in no cache. `url` is the address of a sparse
    /// index for Cargo, of a registry for npm, of a simple index for Python, and of a module proxy for Go.
    pub fn registry(mut self, ecosystem: Ecosystem, url: &str) -> Result<Self, InvalidRegistry> {
        let url = url.trim().trim_start_matches("sparse+").trim_end_matches('/');
        let url = Url::parse(&format!("{url}/")).map_err(|_| InvalidRegistry)?;
        let is_plain = url.username().is_empty()
            && [url.password(), url.query(), url.fragment()].iter().all(Option::is_none);
        if !is_plain || !matches!(url.scheme(), "http" | "https") {
            return Err(InvalidRegistry);
        }
        self.registries.insert(ecosystem, url);
        Ok(self)
    }

    /// Adds a glob for names that are not sent to the registry. See [`Registry::private`].
    #[must_use]
    pub fn private(mut self, ecosystem: Ecosystem, glob: impl Into<String>) -> Self {
        self.private.entry(ecosystem).or_default().push(glob.into());
        self
    }

    /// Keeps downloaded archives in `folder`, for later reviews. An archive is checked again each time it is
    /// used.
    #[must_use]
    pub fn downloads(mut self, folder: impl Into<PathBuf>) -> Self {
        self.downloads = Some(folder.into());
        self
    }

    /// Downloads through the proxy that variables such as `HTTPS_PROXY` name.
    #[must_use]
    pub fn proxy_from_environment(mut self) -> Self {
        self.allows_proxy = true;
        self
    }

    /// Returns the file that keeps the download of `package`. Its name is a hash, so that no text from a
    /// lockfile is in the path.
    fn download_file(&self, package: &Package) -> Option<PathBuf> {
        let id = [package.name().as_bytes(), b" ", package.version().as_bytes(), b" "];
        let checksums = package.checksums().iter().map(|checksum| checksum.as_bytes());
        let name = Digest::of_chunks(id.into_iter().chain(checksums));
        Some(self.downloads.as_ref()?.join(name.to_string()))
    }
}

#[async_trait]
impl DependencyStore for PackageStore {
    async fn cached(
        &self,
        package: &Package,
        access: CacheAccess,
    ) -> Result<Option<Contents>, StoreError> {
        let (caches, package) = (self.caches.clone(), package.clone());
        blocking(move || {
            caches::first_usable(&caches, |(manager, folder)| {
                manager.find(folder, &package, access)
            })
        })
        .await
    }

    fn has_cache(&self, ecosystem: Ecosystem) -> bool {
        self.caches.iter().any(|(manager, _)| manager.ecosystem() == ecosystem)
    }

    fn registry(&self, ecosystem: Ecosystem) -> Option<Registry> {
        let mut registry = Registry::new(self.registries.get(&ecosystem)?.as_str());
        registry.private = self.private.get(&ecosystem).cloned().unwrap_or_default();
        Some(registry)
    }

    async fn download(&self, package: &Package) -> Result<Contents, StoreError> {
        let registry = self.registries.get(&package.ecosystem());
        let registry = registry.ok_or(StoreError::new("no registry is configured"))?;
        let wanted = Arc::new((package.clone(), self.download_file(package)));

        let earlier = Arc::clone(&wanted);
        let earlier = blocking(move || {
            let (package, file) = &*earlier;
            file.as_ref().map_or(Ok(None), |file| archive::open_file(file, package))
        });
        if let Ok(Some(contents)) = earlier.await {
            return Ok(contents);
        }

        let bytes = Downloader::new(registry, self.allows_proxy).archive(package).await?;
        blocking(move || {
            let (package, file) = &*wanted;
            let contents = archive::open(&bytes, package)?;
            // If the archive cannot be kept, the next review downloads it again.
            let _ = file.as_ref().map(|file| disk::write(file, &bytes));
            Ok(contents)
        })
        .await
    }
}

/// Runs `work`, which reads files or unpacks an archive, on another thread.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| StoreError::new("it could not be unpacked"))?
}
