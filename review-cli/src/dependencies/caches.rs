//! Knows where each package manager keeps a package in its cache.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::dependencies::{CacheAccess, Checksum, Contents, Ecosystem, Package, StoreError};
use sha2::{Digest as _, Sha256};
use zip::ZipArchive;

use super::{
    archive,
    disk::{self, children, descendants},
    download::{escape_for_go, npm_archive_path},
    unpacked,
};

/// A package manager whose cache can be read. Each variant says which folder is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PackageManager {
    /// `CARGO_HOME`.
    Cargo,
    /// The folder that `npm config get cache` prints.
    Npm,
    /// The folder above the one that `pnpm store path` prints, up to pnpm 10.
    Pnpm,
    /// For Yarn 1, the folder above the one that `yarn cache dir` prints. For later versions, the folder of zip
    /// files.
    Yarn,
    /// The folder that `uv cache dir` prints.
    Uv,
    /// The folder that `poetry config cache-dir` prints.
    Poetry,
    /// The folder that `pip cache dir` prints, from pip 23.3 on.
    Pip,
    /// `GOMODCACHE`.
    Go,
}

/// The files of a package, or `None` if they are not there.
type Lookup = Result<Option<Contents>, StoreError>;

impl PackageManager {
    pub(super) fn ecosystem(self) -> Ecosystem {
        match self {
            Self::Cargo => Ecosystem::Cargo,
            Self::Npm | Self::Pnpm | Self::Yarn => Ecosystem::Npm,
            Self::Uv | Self::Poetry | Self::Pip => Ecosystem::Python,
            Self::Go => Ecosystem::Go,
        }
    }

    /// Looks for `package` in this package manager's cache, which is in the folder `cache`.
    pub(super) fn find(self, cache: &Path, package: &Package, access: CacheAccess) -> Lookup {
        let archives = match (self, package.ecosystem(), access) {
            (Self::Cargo, Ecosystem::Cargo, _) => cargo(cache, package, access),
            (Self::Npm, Ecosystem::Npm, _) => Vec::from_iter(npm(cache, package, access)),
            (Self::Uv, Ecosystem::Python, _) => return uv(cache, package, access),
            // The other caches are not searched for where a package came from.
            (.., CacheAccess::Public) => return Ok(None),
            (Self::Pnpm, Ecosystem::Npm, _) => return pnpm(cache, package),
            (Self::Yarn, Ecosystem::Npm, _) => yarn(cache, package),
            (Self::Poetry, Ecosystem::Python, _) => poetry(cache, package),
            (Self::Pip, Ecosystem::Python, _) => pip(cache, package),
            (Self::Go, Ecosystem::Go, _) => vec![go(cache, package)],
            _ => return Ok(None),
        };
        first_usable(archives, |file| archive::open_file(&file, package))
    }
}

/// Returns the first package that `open` finds among `candidates`. A damaged candidate is an error only if no
/// other one can be used.
pub(super) fn first_usable<T>(
    candidates: impl IntoIterator<Item = T>,
    open: impl Fn(T) -> Lookup,
) -> Lookup {
    let mut result = Ok(None);
    for candidate in candidates {
        match open(candidate) {
            Ok(None) => {}
            Ok(found) => return Ok(found),
            error => result = error,
        }
    }
    result
}

/// Cargo has a folder `HOST-HASH` for each registry.
fn cargo(home: &Path, package: &Package, access: CacheAccess) -> Vec<PathBuf> {
    let is_public = |folder: &Path| {
        let host = file_name(folder).rsplit_once('-').map(|(host, _)| host);
        host.is_some_and(|host| Ecosystem::Cargo.default_registry().contains(&host))
    };
    let file = format!("{}-{}.crate", package.name(), package.version());
    let registries = children(&home.join("registry/cache"), "").into_iter();
    let allowed = registries.filter(|folder| access == CacheAccess::Any || is_public(folder));
    allowed.map(|folder| folder.join(&file)).collect()
}

/// npm stores an archive under its hash, and has an index from each downloaded URL to that hash.
fn npm(cache: &Path, package: &Package, access: CacheAccess) -> Option<PathBuf> {
    let Some(Checksum::Sha512(hash)) = package.checksums().first() else { return None };
    let file = |folder: &str, hash: &[u8]| {
        let name = hex::encode(hash);
        cache.join("_cacache").join(folder).join(&name[..2]).join(&name[2..4]).join(&name[4..])
    };
    let came_from = |host: &&str| {
        let key =
            format!("make-fetch-happen:request-cache:https://{host}/{}", npm_archive_path(package));
        let entry = disk::read(&file("index-v5", &Sha256::digest(key))).ok().flatten();
        entry.is_some_and(|it| String::from_utf8_lossy(&it).contains(&STANDARD.encode(hash)))
    };
    let is_allowed =
        access == CacheAccess::Any || Ecosystem::Npm.default_registry().iter().any(came_from);
    is_allowed.then(|| file("content-v2/sha512", hash))
}

/// pnpm has a list of files for each archive, under the archive's hash.
fn pnpm(cache: &Path, package: &Package) -> Lookup {
    let Some(Checksum::Sha512(hash)) = package.checksums().first() else { return Ok(None) };
    let hash = hex::encode(hash);
    first_usable(children(cache, "v"), |store| {
        // pnpm 10 names the list after half of the hash and the package. Earlier versions use the whole hash.
        let mut indexes = children(&store.join("index").join(&hash[..2]), &hash[2..64]);
        indexes
            .push(store.join("files").join(&hash[..2]).join(format!("{}-index.json", &hash[2..])));
        first_usable(indexes, |index| unpacked::pnpm(&store, &index, package))
    })
}

/// Yarn 1 keeps the archive among the unpacked files. Later versions keep a zip file of their own making.
fn yarn(cache: &Path, package: &Package) -> Vec<PathBuf> {
    let (name, version) = (package.name(), package.version());
    let flat_name = name.replace('/', "-");
    if let Some(Checksum::YarnZip(_)) = package.checksums().first() {
        return children(cache, &format!("{flat_name}-npm-{version}-"));
    }
    let entries = children(&cache.join("v6"), &format!("npm-{flat_name}-{version}-")).into_iter();
    entries.map(|it| it.join("node_modules").join(name).join(".yarn-tarball.tgz")).collect()
}

/// uv has a folder `pypi` for the default registry, and a folder under `index` for each other one.
fn uv(cache: &Path, package: &Package, access: CacheAccess) -> Lookup {
    let mut registries = Vec::new();
    for wheels in children(cache, "wheels-v") {
        registries.push(wheels.join("pypi"));
        if access == CacheAccess::Any {
            registries.extend(children(&wheels.join("index"), ""));
        }
    }
    let files = registries.iter().flat_map(|it| children(&it.join(package.name()), ""));
    let records = files.filter(|file| file.extension().is_some_and(|it| it == "http"));
    first_usable(records, |record| unpacked::uv(&record, package))
}

/// Poetry keeps each archive under its own name, four folders deep.
fn poetry(cache: &Path, package: &Package) -> Vec<PathBuf> {
    let mut files = descendants(&cache.join("artifacts"), 5);
    files.retain(|file| starts_with_python_id(file_name(file), package));
    files
}

/// pip keeps each response under the hash of its URL, five folders deep. Only a wheel's own list of files tells
/// which package it is.
fn pip(cache: &Path, package: &Package) -> Vec<PathBuf> {
    let is_the_wheel = |file: &Path| {
        let wheel = ZipArchive::new(File::open(file).ok()?).ok()?;
        let mut names = wheel.file_names().flatten();
        Some(
            names
                .any(|it| it.ends_with(".dist-info/RECORD") && starts_with_python_id(&it, package)),
        )
    };
    let mut files = descendants(&cache.join("http-v2"), 6);
    files.retain(|it| {
        file_name(it).ends_with(".body") && it.is_file() && is_the_wheel(it) == Some(true)
    });
    files
}

fn go(cache: &Path, package: &Package) -> PathBuf {
    let [module, version] = [package.name(), package.version()].map(escape_for_go);
    cache.join("cache/download").join(module).join("@v").join(version + ".zip")
}

/// Returns whether `name`, such as `PyYAML-6.0.tar.gz`, starts with the name and the version of `package`.
fn starts_with_python_id(name: &str, package: &Package) -> bool {
    let normalized = |text: &str| text.to_ascii_lowercase().replace(['_', '.'], "-");
    normalized(name).starts_with(&normalized(&format!("{}-{}-", package.name(), package.version())))
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
