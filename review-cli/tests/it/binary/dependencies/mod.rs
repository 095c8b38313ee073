//! The source of dependencies, from a registry on loopback and from real package managers' caches.

mod installed;
mod registry;

use std::{
    fs,
    io::{Cursor, Write as _},
    process::Command,
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256, Sha512};
use tar::EntryType;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{Ran, model};
use crate::support::{repo::Repo, server::Say};
use registry::Registry;

/// Reviews `repo` with a model that makes `calls`. Returns all the text that the model got.
fn seen_with(repo: &Repo, calls: &[(&str, Value)], amend: impl FnOnce(&mut Command)) -> String {
    let add = |say: Say, (tool, arguments): &(&str, Value)| say.and_call(tool, arguments.clone());
    let calling = calls.iter().fold(Say::default(), add);
    let (server, flags) = model(move |request| match request.raw.contains("tool_call_id") {
        true => Say::findings(request, json!([])),
        false => calling.clone(),
    });
    let mut command = repo.binary(&format!("--base main {flags}"));
    amend(&mut command);
    assert_eq!(Ran::of(&mut command).json()["blocker"], Value::Null);
    server.requests().last().unwrap().text()
}

fn seen(repo: &Repo, calls: &[(&str, Value)]) -> String {
    seen_with(repo, calls, |_| {})
}

fn read(dependency: &str, path: &str) -> (&'static str, Value) {
    ("read_file", json!({"dependency": dependency, "path": path}))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}

fn configure(repo: &Repo, registries: &str) {
    repo.file_outside("home/.config/review/config.yaml", format!("registries: {{{registries}}}"));
}

/// Writes the paths without a check, as a hostile archive would have them.
fn tar_gz(entries: &[(&str, EntryType, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, kind, content) in entries {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, *content).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        archive.start_file(*path, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn npm_archive(name: &str, more: &[(&str, EntryType, &[u8])]) -> Vec<u8> {
    let manifest = json!({"name": name}).to_string();
    let usual = [
        ("package/package.json", EntryType::Regular, manifest.as_bytes()),
        ("package/index.js", EntryType::Regular, b"from npm"),
    ];
    tar_gz(&[&usual, more].concat())
}

/// A repository whose base locks `archive` as the package `name`.
fn npm_repo(name: &str, archive: &[u8], resolved: Option<&str>) -> Repo {
    let integrity = format!("sha512-{}", STANDARD.encode(Sha512::digest(archive)));
    let entry = json!({"version": "1.0.0", "integrity": integrity, "resolved": resolved});
    let lock = json!({"packages": {format!("node_modules/{name}"): entry}});
    let repo = Repo::on_topic(&[("package-lock.json", &lock.to_string())]);
    repo.commit_files("Add a file", &[("a.js", "let a;\n")]);
    repo
}

/// Returns what a model gets for `call` if the lockfile pins `locked`, and the registry serves `served`.
fn from_npm(locked: &[u8], served: &[u8], call: (&str, Value)) -> String {
    let (repo, registry) = (npm_repo("pad", locked, None), Registry::start());
    registry.serve("/pad/-/pad-1.0.0.tgz", served);
    configure(&repo, &format!("npm: '{}'", registry.url));
    seen(&repo, &[call])
}

#[test]
fn each_ecosystem_is_downloaded_from_the_operators_registry_once() {
    let (registry, bystander) = (Registry::start(), Registry::start());
    let url = &registry.url;
    let npm = npm_archive("@x/pad", &[]);
    registry.serve("/npm/@x/pad/-/pad-1.0.0.tgz", &npm);

    let krate = tar_gz(&[("itoa-1.0.0/src/lib.rs", EntryType::Regular, b"from cargo")]);
    registry.serve(
        "/cargo/config.json",
        json!({"dl": format!("{url}/dl/{{prefix}}/{{crate}}-{{version}}")}).to_string(),
    );
    registry.redirect("/dl/it/oa/itoa-1.0.0", "/stored");
    registry.serve("/stored", &krate);
    let cargo_lock = format!(
        "[[package]]\nname = \"itoa\"\nversion = \"1.0.0\"\nsource = \"sparse+{url}/cargo/\"\nchecksum = \"{}\"\n",
        sha256(&krate)
    );

    let wheel = zip(&[("six.py", "from python")]);
    let links = format!(
        "<a href=\"x#sha256={}\"></a><a href=\"../../six.whl#sha256={}\"></a>",
        sha256(""),
        sha256(&wheel)
    );
    registry.serve("/simple/six/", links);
    registry.serve("/six.whl", &wheel);
    let uv_lock = format!(
        "[[package]]\nname = \"six\"\nversion = \"1.0\"\nsource = {{ registry = \"{url}/simple\" }}\n\
         wheels = [{{ url = \"{}/six.whl\", hash = \"sha256:{}\" }}]\n",
        bystander.url,
        sha256(&wheel)
    );

    let file = "a.invalid/Pad@v1.0.0/pad.go";
    registry.serve("/go/a.invalid/!pad/@v/v1.0.0.zip", zip(&[(file, "from go")]));
    registry.serve(
        "/go/a.invalid/swapped/@v/v1.0.0.zip",
        zip(&[("a.invalid/swapped@v1.0.0/pad.go", "swapped code")]),
    );
    let sum = STANDARD.encode(Sha256::digest(format!("{}  {file}\n", sha256("from go"))));
    let go_sum = format!("a.invalid/Pad v1.0.0 h1:{sum}\na.invalid/swapped v1.0.0 h1:{sum}\n");
    let go_mod = "require a.invalid/Pad v1.0.0\nrequire a.invalid/swapped v1.0.0\n";

    let repo = npm_repo("@x/pad", &npm, Some(&format!("{url}/npm/elsewhere.tgz")));
    repo.commit_files(
        "Lock",
        &[
            ("Cargo.lock", &cargo_lock),
            ("uv.lock", &uv_lock),
            ("go.mod", go_mod),
            ("go.sum", &go_sum),
        ],
    );
    let calls = [
        read("@x/pad", "index.js"),
        read("itoa", "src/lib.rs"),
        read("six", "six.py"),
        read("a.invalid/Pad", "pad.go"),
    ];
    assert_has(&seen(&repo, &calls), "no registry is configured");
    assert!(registry.paths().is_empty());

    configure(
        &repo,
        &format!(
            "cargo: 'sparse+{url}/cargo/', npm: '{url}/npm', python: '{url}/simple/', go: '{url}/go'"
        ),
    );
    let mut counts = Vec::new();
    for _ in 0..2 {
        let text = seen(&repo, &calls);
        ["npm", "cargo", "python", "go"]
            .iter()
            .for_each(|it| assert_has(&text, &format!("1 from {it}")));
        counts.push(registry.paths().len());
    }
    assert_eq!((counts, bystander.paths().len()), (vec![7, 7], 0));

    for file in fs::read_dir(repo.outside("home/.cache/review/packages")).unwrap() {
        fs::write(file.unwrap().path(), "damaged").unwrap();
    }
    assert_has(&seen(&repo, &calls), "1 from npm");
    assert_has(
        &seen(&repo, &[read("a.invalid/swapped", "pad.go")]),
        "does not match the lockfile's checksum",
    );
}

#[test]
fn a_dependency_is_not_offered_if_its_source_certainly_cannot_be_had() {
    let sum = STANDARD.encode([0; 32]);
    let go_sum = format!("a.invalid/old v1.0.0 h1:{sum}\nb.invalid/new v1.0.0 h1:{sum}\n");
    let go_mod = "require a.invalid/old v1.0.0\n";
    let repo = Repo::on_topic(&[("go.mod", go_mod), ("go.sum", &go_sum)]);
    let code = "package a\n\nimport \"a.invalid/old\"\nimport \"b.invalid/new\"\n";
    let go_mod = format!("{go_mod}require b.invalid/new v1.0.0\n");
    repo.commit_files("Import", &[("a.go", code), ("go.mod", &go_mod)]);
    let offered = || {
        let text = seen(&repo, &[("list_files", json!({}))]);
        let list = text.split_once("## Dependencies").map_or("", |(_, list)| list);
        ["a.invalid/old v1", "b.invalid/new v1"].map(|it| list.contains(it))
    };
    assert_eq!(offered(), [false, false]);
    // A cache may be read only for what the base depends on.
    repo.file_outside("home/go/pkg/mod/cache/lock", "");
    assert_eq!(offered(), [true, false]);
    let registry = Registry::start();
    configure(&repo, &format!("go: '{}'", registry.url));
    assert_eq!((offered(), registry.paths().len()), ([true, true], 0));
}

#[test]
fn an_archive_must_have_the_locked_checksum_and_the_locked_name() {
    let (pad, other) = (npm_archive("pad", &[]), npm_archive("secret", &[]));
    let changed = npm_archive("pad", &[("package/more", EntryType::Regular, b"")]);
    assert_has(
        &from_npm(&pad, &changed, read("pad", "index.js")),
        "does not match the lockfile's checksum",
    );
    assert_has(&from_npm(&other, &other, read("pad", "index.js")), "belongs to another package");
    assert_has(&from_npm(b"junk", b"junk", read("pad", "index.js")), "damaged");
}

#[test]
fn only_regular_files_inside_the_package_are_unpacked() {
    let archive = npm_archive(
        "pad",
        &[
            ("package/../escape", EntryType::Regular, b"x"),
            ("../escape", EntryType::Regular, b"x"),
            ("/escape", EntryType::Regular, b"x"),
            ("package/link", EntryType::Symlink, b""),
            ("package/hard", EntryType::Link, b""),
            ("package/device", EntryType::Char, b""),
        ],
    );
    let text = from_npm(&archive, &archive, ("list_files", json!({"dependency": "pad"})));
    assert_has(&text, "In pad 1.0.0:\nindex.js\npackage.json\n```");
}

#[test]
fn an_archive_that_expands_too_far_is_refused() {
    let zeros = vec![0; 5 << 20];
    let folders = vec![("package/folder", EntryType::Directory, &b""[..]); 50_000];
    for entries in [&[("package/zeros", EntryType::Regular, &zeros[..])][..], &folders] {
        let archive = npm_archive("pad", entries);
        assert_has(
            &from_npm(&archive, &archive, read("pad", "index.js")),
            "larger than the limits",
        );
    }
}

#[test]
fn a_registry_cannot_redirect_to_another_service_or_for_ever() {
    let (registry, bystander) = (Registry::start(), Registry::start());
    let repo = npm_repo("pad", b"", None);
    configure(&repo, &format!("npm: '{}'", registry.url));
    let path = "/pad/-/pad-1.0.0.tgz";
    assert_has(&seen(&repo, &[read("pad", "a")]), "the registry answered 404");
    registry.redirect(path, path);
    assert_has(&seen(&repo, &[read("pad", "a")]), "redirected too often");
    registry.redirect(path, &bystander.url);
    assert_has(&seen(&repo, &[read("pad", "a")]), "not allowed");
    assert!(bystander.paths().is_empty());
}

#[test]
fn a_scope_with_its_own_registry_in_the_users_settings_is_private() {
    let (repo, registry) = (npm_repo("@corp/ui", b"", None), Registry::start());
    configure(&repo, &format!("npm: '{}'", registry.url));
    repo.file_outside("home/.npmrc", "@corp:registry=https://corp.invalid\n");
    assert_has(&seen(&repo, &[read("@corp/ui", "a")]), "may be private");
    assert!(registry.paths().is_empty());
}

#[test]
fn a_cache_serves_a_private_crate_only_if_the_base_locks_it_and_never_from_the_work_tree() {
    let archive = tar_gz(&[("secret-1.0.0/lib.rs", EntryType::Regular, b"private code")]);
    let lock = format!(
        "[[package]]\nname = \"secret\"\nversion = \"1.0.0\"\nsource = \"sparse+https://corp.invalid/\"\nchecksum = \"{}\"\n",
        sha256(&archive)
    );
    let file = "registry/cache/corp.invalid-0123/secret-1.0.0.crate";
    let reads_it = |base: &str, is_in_work_tree: bool| {
        let repo = Repo::on_topic(&[("Cargo.lock", base), (".gitignore", "cargo\n")]);
        repo.commit_files("Use it", &[("Cargo.lock", &lock), ("a.rs", "use secret;\n")]);
        let home = if is_in_work_tree { repo.path().join("cargo") } else { repo.outside("cargo") };
        repo.write(home.join(file), &archive);
        let text =
            seen_with(&repo, &[read("secret", "lib.rs")], |it| _ = it.env("CARGO_HOME", home));
        text.contains("private code")
    };
    assert_eq!(
        [reads_it(&lock, false), reads_it("", false), reads_it(&lock, true)],
        [true, false, false]
    );
}

#[test]
fn an_old_commit_gets_the_version_that_it_pinned() {
    let (archive, registry) = (npm_archive("pad", &[]), Registry::start());
    let repo = npm_repo("pad", &archive, None);
    let old_commit = repo.git(&["rev-parse", "HEAD"]);
    let lock = fs::read_to_string(repo.path().join("package-lock.json")).unwrap();
    repo.commit_files("Upgrade", &[("package-lock.json", &lock.replace("1.0.0", "2.0.0"))]);
    repo.git(&["branch", "--force", "main"]);
    registry.serve("/pad/-/pad-1.0.0.tgz", &archive);
    configure(&repo, &format!("npm: '{}'", registry.url));
    let text =
        seen_with(&repo, &[read("pad", "index.js")], |it| _ = it.args(["--commit", &old_commit]));
    assert_has(&text, "In pad 1.0.0:");
}

#[test]
fn a_wrong_registry_setting_is_refused_without_quoting_a_password() {
    let repo = super::change();
    configure(&repo, "maven: 'https://a.invalid'");
    repo.review("").refused("not one of cargo, npm, python and go");
    for url in ["https://me:hunter2@a.invalid", "https://a.invalid/?key=hunter2", "file:///a"] {
        configure(&repo, &format!("npm: '{url}'"));
        let ran = repo.review("").exits(2).says("registries: npm: a registry must be");
        assert!(!ran.stderr.contains("hunter2"));
    }
}
