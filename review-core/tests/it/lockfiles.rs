//! What a lockfile installs cannot change unseen.

use review_core::{Review, source::Memory};

use crate::support::*;

const NPM: &str = r#"{
  "packages": {
    "node_modules/pad": {
      "version": "1.0.0",
      "resolved": "https://registry.npmjs.org/pad/-/pad-1.0.0.tgz",
      "integrity": "sha512-AAAAAAAAAAAAAAAAAAAAAAAA",
      "funding": {
        "url": "https://example.org/donate"
      }
    }
  }
}
"#;
const YARN: &str = r#""pad@^1":
  version "1.0.0"
  resolved "https://registry.yarnpkg.com/pad/-/pad-1.0.0.tgz#abc"
  integrity sha512-AAAAAAAAAAAAAAAAAAAAAAAA
"#;
const BERRY: &str = r#""pad@npm:^1":
  version: 1.0.0
  resolution: "pad@npm:1.0.0"
  checksum: 10/AAAAAAAAAAAAAAAAAAAAAAAA
"#;
const PNPM: &str = "packages:
  pad@1.0.0:
    resolution: {integrity: sha512-AAAAAAAAAAAAAAAAAAAAAAAA}
snapshots:
  pad@1.0.0:
    dev: true
";
const CARGO: &str = r#"[[package]]
name = "pad"
version = "1.0.0"
source = "registry+https://github.com/rust-lang/crates.io-index"
checksum = "AAAAAAAAAAAAAAAAAAAAAAAA"
"#;
const UV: &str = r#"[[package]]
name = "pad"
version = "1.0.0"
source = { registry = "https://pypi.org/simple" }
wheels = [
    { url = "https://files.pythonhosted.org/packages/ab/pad-1.0.0-py3-none-any.whl", hash = "sha256:AAAAAAAAAAAAAAAAAAAAAAAA" },
]
"#;
const ALL: [(&str, &str); 6] = [
    ("package-lock.json", NPM),
    ("yarn.lock", YARN),
    ("berry/yarn.lock", BERRY),
    ("pnpm-lock.yaml", PNPM),
    ("Cargo.lock", CARGO),
    ("uv.lock", UV),
];
const CRATES: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// The findings for an edit, which are the same alone, beside code and from a bare diff.
fn found(name: &str, old: &str, new: &str) -> String {
    assert_ne!(old, new);
    let patch = Memory::new().edited(path(name), old, new).change().diff.to_packet();
    let reviews = [
        checks(&Repo::default().edit(name, old, new)),
        review(&Repo::sample().edit(name, old, new), Script::clean()),
        Review::new(Memory::from_patch(patch).unwrap(), Clock::default()),
    ];
    let [alone, others @ ..] = reviews.map(|review| {
        let outcome = single(review);
        assert_eq!(outcome.exit_code(), u8::from(!outcome.findings.is_empty()), "{name}");
        String::from_iter(outcome.findings.iter().map(|finding| &*finding.body))
    });
    assert_eq!(others[0], alone);
    // The hunk of that edit does not show the package's name.
    let needs_the_file = alone.contains(".whl");
    assert_eq!(others[1].is_empty(), alone.is_empty() || needs_the_file, "{name}: {alone}");
    alone
}

#[test]
fn a_plain_bump_passes_with_no_model_call() {
    for (name, old) in ALL {
        let new = old
            .replace("1.0.0", "1.1.0")
            .replace("AAAA", "BBBB")
            .replace("example.org", "example.com");
        assert_eq!(found(name, old, &new), "");
        let script = Script::clean();
        single(review(&Repo::default().edit(name, old, new), script.clone()));
        assert!(script.seen().is_empty(), "{name}");
    }
}

#[test]
fn another_source_or_archive_fails() {
    for (index, from, to, says) in [
        (
            0,
            "registry.npmjs.org",
            "registry.npmjs.org.evil.test",
            "from the host registry.npmjs.org.evil.test",
        ),
        (0, "registry.npmjs.org", "registry.npmjs.org@evil.test", "from the host evil.test"),
        (0, "https://registry", "http://registry", "from the host http://registry.npmjs.org"),
        (0, "https://registry.npmjs.org", r"https:\/\/evil.test", "from the host evil.test"),
        (
            0,
            "https://registry.npmjs.org/pad/-/pad-1.0.0.tgz",
            "git+ssh://git@github.com/a/pad.git#abc",
            "repository github.com/a/pad",
        ),
        (0, "pad/-/pad-", "evil/-/evil-", "installs pad from the archive of evil"),
        (0, "pad/-/pad-", "@evil/pad/-/pad-", "the archive of @evil/pad"),
        (0, "pad-1.0.0.tgz", "pad-0.0.1.tgz", "the archive of pad-0.0.1.tgz"),
        (0, "registry.npmjs.org", r"evil.test\\@registry.npmjs.org", "from the host evil.test"),
        (0, "registry.npmjs.org", "registry.npmjs.org%2F@evil.test", "from the host evil.test"),
        (0, "https://registry.npmjs.org/pad/-/pad-1.0.0.tgz", "file:evil.tgz", "the file evil.tgz"),
        (1, "pad/-/pad-", "evil/-/evil-", "the archive of evil"),
        (2, "\"pad@npm:1.0.0", "\"evil@npm:1.0.0", "the archive of evil"),
        (
            3,
            "{integrity",
            "{tarball: https://evil.test/a.tgz, integrity",
            "takes pad from the host evil.test",
        ),
        (4, CRATES, "git+https://github.com/a/pad#abc", "takes pad from the git repository"),
        (
            2,
            "npm:1.0.0",
            "npm:1.0.0::__archiveUrl=https%3A%2F%2Fevil.test%2Fa.tgz",
            "the host evil.test",
        ),
        (4, CRATES, "sparse+https://evil.test/index/", "the host evil.test"),
        (5, "files.pythonhosted.org", "evil.test", "the host evil.test"),
        (5, "ab/pad-", "ab/pad_evil-", "the archive of pad_evil"),
    ] {
        let (name, old) = ALL[index];
        assert_has(&found(name, old, &old.replace(from, to)), says);
    }
}

#[test]
fn a_dropped_checksum_fails_with_or_without_a_bump() {
    for (name, old) in ALL {
        let strip = |line: &str| match line.split_once(", hash") {
            Some((kept, _)) => format!("{kept} }},\n"),
            None if line.contains("AAAA") => String::new(),
            None => format!("{line}\n"),
        };
        let new = String::from_iter(old.lines().map(strip));
        assert_has(&found(name, old, &new), "drops the checksum of pad");
        assert_has(&found(name, old, &new.replace("1.0.0", "1.1.0")), "drops the checksum of pad");
    }
}

#[test]
fn one_archive_of_several_may_not_lose_its_checksum() {
    let bare =
        "    { url = \"https://files.pythonhosted.org/packages/cd/pad-1.0.0-cp3.whl\" },\n]\n";
    assert_has(
        &found("uv.lock", UV, &UV.replace("},\n]\n", &format!("}},\n{bare}"))),
        "drops the checksum",
    );
}

#[test]
fn what_a_manifest_asks_for_passes() {
    let from_git = CARGO.replace(CRATES, "git+https://github.com/a/pad#abc");
    let repo =
        |manifest| Repo::default().edit("Cargo.lock", CARGO, &from_git).add("Cargo.toml", manifest);
    assert_eq!(
        reporting(&repo("pad = { git = \"https://github.com/a/pad.git\" }"), &[]).exit_code(),
        0
    );
    assert_eq!(
        reporting(&repo("pad = { git = \"https://github.com/a/pad-two\" }"), &[]).exit_code(),
        1
    );
    assert_eq!(reporting(&repo("# https://github.com/a/pad"), &[]).exit_code(), 1);

    let local = String::from_iter(CARGO.split_inclusive('\n').take(3));
    assert_eq!(found("Cargo.lock", CARGO, &local), "");
    let alias = YARN.replace("pad@^1", "pad@npm:real@^1").replace("pad/-/pad-", "real/-/real-");
    assert_eq!(found("yarn.lock", YARN, &alias), "");
}

#[test]
fn a_private_registry_may_serve_a_new_package_and_its_packages_may_not_turn_public() {
    let private = YARN.replace("registry.yarnpkg.com", "npm.corp.test");
    assert_eq!(
        found("yarn.lock", &private, &format!("{private}{}", private.replace("pad", "trim"))),
        ""
    );
    assert_has(&found("yarn.lock", &private, YARN), "from the public registry");
}

#[test]
fn an_alias_covers_only_its_own_name() {
    let shared = YARN
        .replace("\"pad@^1\"", "\"x@npm:evil@1\", pad@^1")
        .replace("pad/-/pad-", "evil/-/evil-");
    assert_has(&found("yarn.lock", YARN, &shared), "installs pad from the archive of evil");

    let pnpm = |specifier: &str, version: &str| {
        format!(
            "importers:\n  .:\n    dependencies:\n      pad:\n        specifier: {specifier}\n        version: {version}\n{PNPM}"
        )
    };
    assert_has(
        &found("pnpm-lock.yaml", &pnpm("^1", "1.0.0"), &pnpm("^1", "evil@1.0.0")),
        "archive of evil",
    );
    assert_eq!(
        found("pnpm-lock.yaml", &pnpm("^1", "1.0.0"), &pnpm("npm:real@^1", "real@1.0.0")),
        ""
    );
}

#[test]
fn a_second_checksum_for_a_go_module_is_reported_only_when_it_is_added() {
    let exit = |old: &str, new: &str| {
        reporting(&Repo::default().edit("go.sum", old, new), &[]).exit_code()
    };
    let (first, second) = ("a.test/pad v1.0.0 h1:AAAA=\n", "a.test/pad v1.0.0 h1:CCCC=\n");
    let others = String::from_iter((0..9).map(|it| format!("b.test/m{it} v1.0.0 h1:BBBB=\n")));
    let both = format!("{first}{second}");
    assert_eq!(exit(&both, &format!("{both}{others}")), 0);
    assert_eq!(exit(first, &format!("{second}{first}")), 1);
    assert_eq!(exit(&format!("{first}{others}"), &format!("{first}{others}{second}")), 1);
}

#[test]
fn a_go_modules_checksum_may_go_only_with_its_version() {
    let old = "a.test/pad v1.0.0 h1:AAAA=\na.test/pad v1.0.0/go.mod h1:BBBB=\n";
    let exit = |new: &str, required: &str| {
        let manifest = format!("require (\n\ta.test/pad {required}\n)\n");
        reporting(&Repo::default().edit("go.sum", old, new).keep("go.mod", manifest), &[])
            .exit_code()
    };
    assert_eq!(exit(&old.replace("v1.0.0", "v1.1.0"), "v1.1.0"), 0);
    assert_eq!(exit(&old.replace("AAAA", "CCCC"), "v1.0.0"), 1);
    assert_eq!(exit(old.split_once('\n').unwrap().1, "v1.0.0"), 1);
}
