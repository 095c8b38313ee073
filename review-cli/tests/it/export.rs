//! What an export holds, and what it never does.

use std::{
    fs,
    os::unix::fs::PermissionsExt as _,
    path::Path,
    time::{Duration, SystemTime},
};

use proptest::{prelude::*, test_runner::RngSeed};
use review_cli::process::Export;
use review_core::change::FileMode::{Executable, Regular, Submodule, Symlink};

use crate::support::{memory::Memory, sandbox::Sandbox};

async fn export(files: Memory, sandbox: &Sandbox) -> Export {
    let export = Export::write(&files, &files.diff(), &sandbox.path("tmp")).await.unwrap();
    export.verify().await.unwrap();
    export
}

fn omitted(export: &Export) -> Vec<String> {
    export.omitted().iter().map(ToString::to_string).collect()
}

#[tokio::test]
async fn files_keep_their_bytes_and_modes_in_a_private_folder() {
    let sandbox = Sandbox::new();
    let files = Memory::default()
        .keeping("deep/er/run.sh", Executable, "#!/bin/sh\r\n")
        .keeping("odd \"na\nme\"", Regular, b"\0\xff")
        .keeping("vendor/lib", Submodule, "Subproject commit 0");
    let export = export(files, &sandbox).await;
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode();
    let (script, odd) =
        (export.tree().join("deep/er/run.sh"), export.tree().join("odd \"na\nme\""));
    assert_eq!(
        (fs::read(&script).unwrap(), mode(&script) & 0o100),
        (b"#!/bin/sh\r\n".into(), 0o100)
    );
    assert_eq!((fs::read(&odd).unwrap(), mode(&odd) & 0o111), (b"\0\xff".into(), 0));
    assert!(export.tree().join("vendor/lib").is_dir());
    assert_eq!(mode(export.tree().parent().unwrap()) & 0o077, 0);
    drop(export);
    sandbox.assert_no_temporary_files();
}

#[tokio::test]
async fn no_spelling_of_dot_git_is_written() {
    let sandbox = Sandbox::new();
    let names = [".git/config", "a/.GIT/config", ".Git", ".git. /x", "GIT~1/x", ".g\u{200c}it/x"];
    let files =
        names.into_iter().fold(Memory::default(), |files, name| files.keeping(name, Regular, ""));
    let export = export(files.keeping(".gitignore", Regular, ""), &sandbox).await;
    assert_eq!(export.omitted().len(), names.len());
    assert_eq!(
        fs::read_dir(export.tree())
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect::<Vec<_>>(),
        [".gitignore"]
    );
}

#[tokio::test]
async fn a_name_that_is_taken_or_too_long_is_listed_and_nothing_is_written_through_a_link() {
    let sandbox = Sandbox::new();
    let long = "n".repeat(300);
    let files = Memory::default()
        .keeping("a", Regular, "first")
        .keeping("a/b", Regular, "")
        .keeping("d/up", Symlink, "..")
        .keeping("d/up/escape", Symlink, "../..")
        .keeping(&*long, Regular, "");
    let export = export(files, &sandbox).await;
    assert_eq!(omitted(&export), ["a/b", "d/up", &long]);
    assert_eq!(export.tree().join("d/up/escape").canonicalize().unwrap(), export.tree());
}

#[tokio::test]
async fn a_symlink_that_could_leave_becomes_a_plain_file() {
    let sandbox = Sandbox::new();
    let secret = sandbox.write("secret", "outside");
    let leaving = [
        ("absolute", secret.to_str().unwrap()),
        ("climbing", "../../../secret"),
        ("chained", "src/up/.."),
    ];
    let files = Memory::small().keeping("src/up", Symlink, "..").keeping(
        "docs/half",
        Symlink,
        "../src/./half.rs",
    );
    let files = leaving
        .into_iter()
        .fold(files, |files, (path, target)| files.keeping(path, Symlink, target));
    let export = export(files, &sandbox).await;
    for (path, target) in leaving {
        assert_eq!(fs::read_to_string(export.tree().join(path)).unwrap(), target);
    }
    assert!(fs::read_to_string(export.tree().join("src/up/docs/half")).unwrap().contains("n / 0"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_web_of_symlinks_leads_outside(
        links in prop::collection::btree_map("[ab](/[ab]){0,2}", r"(\.\.|\.|a|b)(/(\.\.|\.\.|a|b)){0,3}", 1..7),
    ) {
        let sandbox = Sandbox::new();
        let files = links.iter().fold(Memory::default(), |files, (path, target)| files.keeping(&**path, Symlink, &**target));
        let export = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(export(files, &sandbox));
        for real in links.keys().filter_map(|path| export.tree().join(path).canonicalize().ok()) {
            prop_assert!(real.starts_with(export.tree()), "{real:?}");
        }
    }
}

#[tokio::test]
async fn what_a_killed_run_left_is_swept_and_nothing_else() {
    let sandbox = Sandbox::new();
    let live = export(Memory::small(), &sandbox).await;
    sandbox.write("tmp/review-scratch-killed/lock", "");
    sandbox.write("tmp/review-scratch-killed/tree/a.rs", "");
    sandbox.write("tmp/review-scratch-old/tree/a.rs", "");
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    fs::File::open(sandbox.path("tmp/review-scratch-old"))
        .unwrap()
        .set_modified(yesterday)
        .unwrap();
    let kept = ["tmp/review-scratch-starting/lock.new", "tmp/other/lock"]
        .map(|name| sandbox.write(name, ""));
    std::os::unix::fs::symlink("other", sandbox.path("tmp/review-scratch-link")).unwrap();

    export(Memory::small(), &sandbox).await;
    assert!(
        !sandbox.path("tmp/review-scratch-killed").exists()
            && !sandbox.path("tmp/review-scratch-old").exists()
    );
    assert!(kept.iter().all(|path| path.exists()));
    live.verify().await.unwrap();
}
