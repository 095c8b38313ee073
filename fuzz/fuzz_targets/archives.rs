//! Whatever a package manager's cache holds, it is unpacked or refused without a panic. An npm archive is
//! accepted only under its own name, and no archive is accepted under another checksum.
//!
//! The first byte chooses the format, and whether the checksum is right. The rest is the file in the cache.

#![no_main]

use std::{fs, path::PathBuf, sync::LazyLock};

use review_cli::dependencies::{PackageManager, PackageStore};
use review_core::{
    dependencies::{CacheAccess, Checksum, DependencyStore as _, Ecosystem},
    fuzzing,
};
use review_fuzz::archive::{gzip, tar, zip};
use sha2::{Digest as _, Sha256, Sha512};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().build().expect("a runtime"));
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = std::env::temp_dir().join(format!("review-fuzz-{}", std::process::id()));
    for folder in
        ["registry/cache/a", "cache/download/a/@v", "v3/files/00", "wheels-v1/pypi/a/1/a.dist-info"]
    {
        fs::create_dir_all(cache.join(folder)).expect("a folder");
    }
    // These are the parts of the caches of uv and pnpm that the input refers to.
    fs::write(cache.join("wheels-v1/pypi/a/1.http"), "0".repeat(64)).expect("a record");
    fs::write(cache.join("wheels-v1/pypi/a/1/a.py"), "").expect("a file");
    let empty = hex::encode(Sha512::digest(""));
    let folder = cache.join("v3/files").join(&empty[..2]);
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join(&empty[2..]), ""))
        .expect("a file");
    cache
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    use Ecosystem::{Cargo, Go, Npm, Python};
    let Some((&choice, input)) = bytes.split_first() else { return };
    let (format, is_forged) = (choice & 7, choice >= 0xf0);
    let content = match format {
        0 => gzip(&tar(input)),
        1 => gzip(input),
        2 | 3 => zip(input),
        _ => input.into(),
    };
    let hashed = if is_forged { &b"another archive"[..] } else { &content };
    let (manager, ecosystem, checksum, file) = match format {
        2 => (
            PackageManager::Yarn,
            Npm,
            Checksum::YarnZip(Sha512::digest(hashed).into()),
            "a-npm-1-0.zip".into(),
        ),
        3 | 4 => (
            PackageManager::Go,
            Go,
            Checksum::GoFiles([0; 32]),
            "cache/download/a/@v/v1.zip".into(),
        ),
        5 => (
            PackageManager::Pnpm,
            Npm,
            Checksum::Sha512([0; 64]),
            format!("v3/files/00/{}-index.json", "0".repeat(126)),
        ),
        6 => (
            PackageManager::Uv,
            Python,
            Checksum::Sha256([0; 32]),
            "wheels-v1/pypi/a/1/a.dist-info/RECORD".into(),
        ),
        _ => (
            PackageManager::Cargo,
            Cargo,
            Checksum::Sha256(Sha256::digest(hashed).into()),
            "registry/cache/a/a-1.crate".into(),
        ),
    };
    fs::write(CACHE.join(file), &content).expect("the cache can be written");

    let version = if ecosystem == Go { "v1" } else { "1" };
    let package = fuzzing::package(ecosystem, "a", version, checksum).expect("a valid package");
    let store = PackageStore::new().cache(manager, &*CACHE);
    let found = RUNTIME.block_on(store.cached(&package, CacheAccess::Any));
    if let Ok(contents) = found {
        assert!(contents.is_some(), "the file was not found");
        assert!(ecosystem == Python || (ecosystem != Go && !is_forged));
        assert!(ecosystem != Npm || input.windows(12).any(|it| it == b"package.json"));
    }
});
