//! The diff, held against `git diff` on generated histories.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use review_core::{
    change::{BinaryKind, Content, Diff, FileMode, Side},
    source::{MAX_FILE_BYTES, SourceError, Tree},
    workspace::FileState,
};

use crate::support::{capture::*, repo::Repo};

pub(crate) const NAMES: [&[u8]; 9] = [
    b"a.rs",
    b"src/b.rs",
    b"src/deep/b.rs",
    b"src.rs",
    b"with space.txt",
    b"quo\"te\\",
    b"line\nbreak",
    "\u{fc}n\u{ef}/\u{65e5}\u{672c}.md".as_bytes(),
    if cfg!(target_os = "linux") { b"latin-\xe9" } else { b"latin" },
];

const LINES: [&[u8]; 8] = [
    b"\n",
    b"}\n",
    b"    }\n",
    b"    if ready {\n",
    b"--- a/x\n",
    b"@@ -1 +1 @@\n",
    b"crlf\r\n",
    b"caf\xe9\n",
];

#[derive(Clone, Debug)]
enum Edit {
    Splice { at: Index, removed: usize, added: Vec<u8> },
    DropFinalNewline,
    Move(Index),
    Delete,
    Executable,
    Symlink,
    Binary,
    Empty,
}

pub(crate) fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

pub(crate) fn name(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn text(lines: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u8>> {
    let line = prop_oneof![
        2 => prop::sample::select(&LINES[..]).prop_map(Vec::from),
        5 => (0..3usize, any::<u32>()).prop_map(|(depth, n)| format!("{}call_{n}();\n", "    ".repeat(depth)).into()),
    ];
    prop::collection::vec(line, lines).prop_map(|lines| lines.concat())
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        14 => (any::<Index>(), 0..4usize, text(0..4)).prop_map(|(at, removed, added)| Edit::Splice { at, removed, added }),
        3 => any::<Index>().prop_map(Edit::Move),
        6 => prop::sample::select(
            &[Edit::DropFinalNewline, Edit::Delete, Edit::Executable, Edit::Symlink, Edit::Binary, Edit::Empty][..]
        ),
    ]
}

fn apply(repo: &Repo, file: &[u8], edit: &Edit) {
    let place = repo.path().join(name(file));
    let old = fs::read(&place).unwrap_or_default();
    if place.is_symlink() {
        repo.remove(&place);
    }
    match edit {
        Edit::Splice { at, removed, added } => {
            let mut lines: Vec<_> = old.split_inclusive(|&byte| byte == b'\n').collect();
            let start = at.index(lines.len() + 1);
            lines.splice(start..lines.len().min(start + removed), [&added[..]]);
            repo.write(&place, lines.concat());
        }
        Edit::DropFinalNewline => repo.write(&place, old.trim_ascii_end()),
        Edit::Binary => repo.write(&place, [b"\0", &old[..]].concat()),
        Edit::Empty => repo.write(&place, ""),
        _ if !place.exists() => {}
        Edit::Move(to) => {
            let to = repo.path().join("moved").join(name(to.get::<&[u8]>(&NAMES)));
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::rename(place, to).unwrap();
        }
        Edit::Delete => repo.remove(place),
        Edit::Executable => fs::set_permissions(place, fs::Permissions::from_mode(0o755)).unwrap(),
        Edit::Symlink => {
            repo.remove(&place);
            std::os::unix::fs::symlink("nowhere", place).unwrap();
        }
    }
}

/// Names, modes, and each hunk's ranges and lines.
fn shape(diff: &Diff) -> Vec<String> {
    let file = |file: &review_core::change::FileDiff| {
        let mut text = format!(
            "{:?} binary: {}\n",
            file.sides(),
            matches!(file.content(), Content::Binary { .. })
        );
        for hunk in file.hunks() {
            text += &format!("{:?} {:?}\n", hunk.range(Side::Old), hunk.range(Side::New));
            for line in hunk.lines() {
                text += &format!(
                    "{:?} {:?} {} {}\n",
                    line.old,
                    line.new,
                    line.text.escape_ascii(),
                    line.lacks_newline
                );
            }
        }
        text
    };
    diff.files().iter().map(file).collect()
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_scope_equals_git_diff(
        start in prop::collection::vec(text(10..80), NAMES.len()),
        edits in prop::collection::vec((prop::sample::select(&NAMES[..]), edit()), 1..30),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let repo = Repo::new();
        NAMES.iter().zip(start).for_each(|(file, text)| repo.write(name(file), text));
        repo.commit("Start");
        repo.git(&["switch", "--create", "topic"]);
        let (early, late) = edits.split_at(edits.len() / 2);
        early.iter().for_each(|(file, edit)| apply(&repo, file, edit));
        repo.commit("Early");
        late.iter().for_each(|(file, edit)| apply(&repo, file, edit));

        let uncommitted = runtime.block_on(capture(repo.open().uncommitted().base("main")));
        repo.git(&["add", "--all"]);
        let staged = runtime.block_on(capture(repo.open().staged().base("main")));
        repo.commit("Late");
        let commits = runtime.block_on(capture(repo.open().commits()));

        let expected = Diff::parse(&repo.git_bytes(&["diff", "-M", "main...topic"])).unwrap();
        prop_assert_eq!(shape(&commits.diff), shape(&expected));
        prop_assert_eq!(&staged.diff, &commits.diff);
        prop_assert_eq!(&uncommitted.diff, &commits.diff);
    }
}

#[tokio::test]
async fn attributes_hide_no_lines() {
    let repo = Repo::on_topic(&[("a.rs", "old\n")]);
    repo.commit_files(
        "Hide",
        &[(".gitattributes", "*.rs -diff binary export-ignore\n"), ("a.rs", "new\n")],
    );
    assert_says(&packet(&capture(repo.open().commits()).await), "-old\n+new\n");
}

#[tokio::test]
async fn files_past_the_limit_keep_their_kind_and_identity() {
    let repo = Repo::on_topic(&[]);
    let large = |start: &str, end: &str| [start, &"x".repeat(MAX_FILE_BYTES), end].concat();
    repo.write("text", large("", "1"));
    let first = capture(repo.open().uncommitted()).await;
    let content = first.diff.files()[0].content();
    assert!(
        matches!(content, Content::Unavailable(reason) if reason.contains("larger than 16 MiB"))
    );
    let read = first.snapshot.read(Tree::New, &path("text"), usize::MAX).await;
    assert_eq!(read, Err(SourceError::TooLarge { limit: MAX_FILE_BYTES }));

    repo.git(&["add", "--all"]);
    let staged = capture(repo.open().staged().quiet()).await;
    assert_eq!(staged.diff, first.diff);
    let expected = FileState::of(FileMode::Regular, large("", "1").as_bytes());
    for change in [&first, &staged] {
        assert_eq!(
            change.manifest.as_ref().unwrap().entries()[0].reviewed.file.as_ref(),
            Some(&expected)
        );
    }

    repo.commit_files("Other text", &[("text", &large("", "2"))]);
    assert_ne!(packet(&capture(repo.open().commits().quiet()).await), packet(&first));
    repo.commit_files("Data", &[("text", &large("\0", ""))]);
    let data = capture(repo.open().commits().quiet()).await.diff;
    assert!(matches!(data.files()[0].content(), Content::Binary { kind: BinaryKind::Data, .. }));
}

#[tokio::test]
async fn a_small_file_that_is_stored_as_a_delta_on_a_huge_one_is_read() {
    let huge = "a line of a huge file\n".repeat(MAX_FILE_BYTES / 10);
    let small = &huge[..huge.len() / 16];
    let repo = Repo::on_topic(&[("file", &huge)]);
    repo.commit_files("Shrink", &[("file", small)]);
    repo.git(&["repack", "-ad"]);
    let stored =
        repo.git(&["cat-file", "--batch-all-objects", "--batch-check=%(objectsize) %(deltabase)"]);
    assert_says(&stored, &format!("{} {}", small.len(), repo.git(&["rev-parse", "main:file"])));

    let change = capture(repo.open().commits().quiet()).await;
    let file = change.snapshot.version_control().compare(&change.diff.files()[0]).await.unwrap();
    assert!(matches!(file.content(), Content::Unavailable(_)));
    assert!(read(&change, Tree::New, "file").await.unwrap() == small);
}
