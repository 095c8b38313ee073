//! Whatever a package manager's cache holds, it is unpacked or refused without a panic. An npm archive is
//! accepted only under its own name, and no archive is accepted under another checksum.
//!
//! The first byte chooses the format, and whether the checksum is right. The rest is the file in the cache.

#![no_main]

use std::{
    fs,
    io::{Cursor, Write as _},
    path::PathBuf,
    sync::LazyLock,
};

use flate2::Crc;
use review_cli::dependencies::{PackageManager, PackageStore};
use review_core::{
    dependencies::{CacheAccess, Checksum, DependencyStore as _, Ecosystem},
    fuzzing,
};
use sha2::{Digest as _, Sha256, Sha512};
use tokio::runtime::{Builder, Runtime};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

const TAR_BLOCK: usize = 512;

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

/// Splits `input` into files at each `|`. A file's first line is its name.
fn files(input: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    input.split(|byte| *byte == b'|').take(8).map(|file| {
        let mut parts = file.splitn(2, |byte| *byte == b'\n');
        (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
    })
}

/// Builds a tar file, whose checksums a fuzzer would not guess. The first byte of a name is the entry's type.
fn tar(input: &[u8]) -> Vec<u8> {
    let mut archive = Vec::new();
    for (name, content) in files(input) {
        let (kind, name) = name.split_first().unwrap_or((&b'0', b""));
        let (mut header, name) = ([0; TAR_BLOCK], &name[..name.len().min(100)]);
        let mut set = |at: usize, field: &[u8]| header[at..at + field.len()].copy_from_slice(field);
        set(0, name);
        set(124, format!("{:011o}", content.len()).as_bytes());
        set(148, b"        ");
        set(156, &[*kind]);
        set(257, b"ustar  ");
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..156].copy_from_slice(format!("{sum:07o}\0").as_bytes());
        archive.extend([&header, content].concat());
        archive.resize(archive.len().next_multiple_of(TAR_BLOCK), 0);
    }
    archive
}

/// Wraps `data` in one block that is not compressed, because setting up a compressor is slow.
fn gzip(data: &[u8]) -> Vec<u8> {
    let data = &data[..data.len().min(u16::MAX.into())];
    let (length, mut crc) = (data.len() as u16, Crc::new());
    crc.update(data);
    let header = b"\x1f\x8b\x08\0\0\0\0\0\0\0\x01";
    let trailer = [crc.sum(), crc.amount()].map(u32::to_le_bytes);
    [header, [length, !length].map(u16::to_le_bytes).as_flattened(), data, trailer.as_flattened()]
        .concat()
}

fn zip(input: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, content) in files(input) {
        if archive.start_file(String::from_utf8_lossy(name), options).is_ok() {
            archive.write_all(content).expect("memory can be written");
        }
    }
    archive.finish().expect("memory can be written").into_inner()
}
