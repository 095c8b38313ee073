//! The caches of pip and Poetry give only an archive that has the lockfile's checksum, and nothing for a package
//! that must be public. npm's cache gives a public package only if its index has the checksum.
//!
//! The input is the files of a wheel, and also an entry of npm's index. Its first line is the wheel's name in
//! Poetry's cache. If it ends in `!`, the lockfile has another checksum.

#![no_main]

use std::{fs, path::PathBuf, sync::LazyLock};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_cli::dependencies::{PackageManager, fuzzing::cached};
use review_core::{
    dependencies::{CacheAccess, Checksum, Ecosystem},
    fuzzing,
};
use review_fuzz::archive::{gzip, tar, zip};
use sha2::{Digest as _, Sha256, Sha512};

const NPM_KEY: &str = "make-fetch-happen:request-cache:https://registry.npmjs.org/a/-/a-1.tgz";
const PIP_FILE: &str = "http-v2/a/a/a/a/a/a.body";
const POETRY_FOLDER: &str = "artifacts/a/a/a/a";

static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = std::env::temp_dir().join(format!("review-fuzz-{}", std::process::id()));
    for folder in ["http-v2/a/a/a/a/a", POETRY_FOLDER] {
        fs::create_dir_all(cache.join(folder)).expect("a folder");
    }
    cache
});
/// The file of npm's index entry, and the hash of the archive that is in npm's cache.
static NPM: LazyLock<(PathBuf, [u8; 64])> = LazyLock::new(|| {
    let file = |folder: &str, hash: &[u8]| {
        let name = hex::encode(hash);
        let folder = CACHE.join("_cacache").join(folder).join(&name[..2]).join(&name[2..4]);
        fs::create_dir_all(&folder).expect("a folder");
        folder.join(&name[4..])
    };
    let archive = gzip(&tar(b"0package/package.json\n{\"name\": \"a\"}"));
    let hash = Sha512::digest(&archive);
    fs::write(file("content-v2/sha512", &hash), archive).expect("a file");
    (file("index-v5", &Sha256::digest(NPM_KEY)), hash.into())
});

libfuzzer_sys::fuzz_target!(|input: &str| {
    python(input);
    npm(input);
});

fn python(input: &str) {
    let (wheel, is_forged) = (zip(input.as_bytes()), input.ends_with('!'));
    let checksum =
        Checksum::Sha256(Sha256::digest(if is_forged { &[][..] } else { &wheel }).into());
    let package = fuzzing::package(Ecosystem::Python, "a-b", "1.0", checksum).expect("a package");
    let has = |manager, access| matches!(cached(manager, &CACHE, &package, access), Ok(Some(_)));
    let check = |manager, evidence: &str| {
        assert!(!has(manager, CacheAccess::Public));
        if has(manager, CacheAccess::Any) {
            let evidence = evidence.to_ascii_lowercase().replace(['_', '.'], "-");
            assert!(!is_forged && evidence.contains("a-b-1-0-"));
        }
    };
    fs::write(CACHE.join(PIP_FILE), &wheel).expect("the cache can be written");
    check(PackageManager::Pip, input);

    // Without a slash, the name cannot lead out of the folder.
    let name = input.split(['\n', '/', '\\']).next().unwrap_or_default();
    let file = CACHE.join(POETRY_FOLDER).join(name);
    if fs::hard_link(CACHE.join(PIP_FILE), &file).is_ok() {
        check(PackageManager::Poetry, name);
        fs::remove_file(file).expect("it was just created");
    }
}

fn npm(input: &str) {
    let (index, hash) = &*NPM;
    // A `$` stands for the checksum, which a fuzzer would not guess.
    let integrity = STANDARD.encode(hash);
    let entry = input.replace('$', &integrity);
    fs::write(index, &entry).expect("the cache can be written");
    let package = fuzzing::package(Ecosystem::Npm, "a", "1", Checksum::Sha512(*hash));
    let found =
        cached(PackageManager::Npm, &CACHE, &package.expect("a package"), CacheAccess::Public);
    assert_eq!(found.expect("the archive is intact").is_some(), entry.contains(&integrity));
}
