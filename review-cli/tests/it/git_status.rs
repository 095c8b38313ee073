//! The manifest, held against `git status` on generated states.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
};

use proptest::prelude::*;
use review_core::{
    change::{FileMode, RepoPath, Side},
    source::Change,
    source::{MAX_FILE_BYTES, Tree},
    workspace::{ChangeKind, FileState, Manifest, Step},
};

use crate::{
    git_diff::{NAMES, name, seeded},
    support::{capture::*, repo::Repo},
};

#[derive(Clone, Copy, Debug)]
enum Action {
    Write(u8),
    Delete,
    Executable,
    Symlink,
    Folder,
    Nested,
    Add,
    IntendToAdd,
    Forget,
    Move,
    Conflict,
    Commit,
}

fn action() -> impl Strategy<Value = Action> {
    use Action::*;
    let rare =
        [Delete, Executable, Symlink, Folder, Nested, IntendToAdd, Forget, Move, Conflict, Commit];
    prop_oneof![4 => (0..3u8).prop_map(Write), 3 => Just(Add), 10 => prop::sample::select(rare.to_vec())]
}

/// Git refuses some actions in some states, which makes a state as good as any.
fn attempt(repo: &Repo, arguments: &[&str], files: &[&[u8]]) {
    let mut git = repo.command("git");
    git.arg("--literal-pathspecs")
        .args(arguments)
        .args(files.iter().map(|file| OsStr::from_bytes(file)));
    git.output().unwrap();
}

fn act(repo: &Repo, file: &[u8], action: Action) {
    let place = repo.path().join(name(file));
    let clear = || {
        let _ = fs::remove_file(&place).or_else(|_| fs::remove_dir_all(&place));
        fs::create_dir_all(place.parent().unwrap()).unwrap();
    };
    match action {
        Action::Write(version) => {
            clear();
            repo.write(&place, [file, b"\n", &[b'0' + version, b'\n']].concat());
        }
        Action::Delete => clear(),
        Action::Executable => drop(fs::set_permissions(&place, fs::Permissions::from_mode(0o755))),
        Action::Symlink => {
            clear();
            std::os::unix::fs::symlink("nowhere", &place).unwrap();
        }
        Action::Folder => {
            clear();
            repo.write(place.join("inner"), file);
        }
        Action::Nested => {
            // Git's view of a file that becomes a repository depends on its version.
            let inner = repo.at(repo.path().join("nested"));
            inner.write("file", file);
            inner.git(&["init", "--template="]);
            inner.commit("Inner");
            if file.len().is_multiple_of(2) {
                attempt(repo, &["add", "nested"], &[]);
            }
        }
        Action::Add => attempt(repo, &["add", "--"], &[file]),
        Action::IntendToAdd => attempt(repo, &["add", "--intent-to-add", "--"], &[file]),
        Action::Forget => attempt(repo, &["rm", "--cached", "--force", "--"], &[file]),
        Action::Move => attempt(repo, &["mv", "--"], &[file, &[file, b".moved"].concat()]),
        Action::Conflict => {
            attempt(repo, &["rm", "-r", "--cached", "--force", "--"], &[file]);
            repo.write(repo.outside("side"), "side\n");
            let blob = repo.git(&["hash-object", "-w", "../side"]);
            let stages = [2, 3]
                .map(|stage| [format!("100644 {blob} {stage}\t").as_bytes(), file, b"\0"].concat());
            repo.write(repo.outside("stages"), stages.concat());
            let stages = fs::File::open(repo.outside("stages")).unwrap();
            repo.command("git")
                .args(["update-index", "-z", "--index-info"])
                .stdin(stages)
                .output()
                .unwrap();
        }
        Action::Commit => attempt(repo, &["commit", "--message=Step"], &[]),
    }
}

/// For each path, git's letter for the staged part and for the unstaged one, and the old name.
type Letters = BTreeMap<RepoPath, (char, char, Option<RepoPath>)>;

fn by_git(repo: &Repo) -> Letters {
    let run = |renames| {
        repo.git_bytes(&["--no-optional-locks", "status", "--porcelain=v2", "-z", "-uall", renames])
    };
    let repo_path =
        |bytes: &[u8]| RepoPath::new(bytes.strip_suffix(b"/").unwrap_or(bytes)).unwrap();
    let field = |record: &[u8], count| {
        repo_path(record.splitn(count, |&byte| byte == b' ').last().unwrap())
    };
    let mut letters = Letters::new();
    for record in run("--no-renames").split(|&byte| byte == 0) {
        match *record {
            [b'1', _, x, y, ..] => _ = letters.insert(field(record, 9), (x.into(), y.into(), None)),
            [b'u', ..] => _ = letters.insert(field(record, 11), ('U', 'U', None)),
            [b'?', ..] => letters.entry(field(record, 2)).or_insert(('.', '.', None)).1 = '?',
            _ => assert!(record.is_empty()),
        }
    }
    let with_renames = run("--renames");
    let mut records = with_renames.split(|&byte| byte == 0);
    while let Some(record) = records.next() {
        let Some(from) = record.starts_with(b"2").then(|| repo_path(records.next().unwrap()))
        else {
            continue;
        };
        if record[2] == b'R' {
            letters.get_mut(&from).unwrap().0 = '.';
            let to = letters.get_mut(&field(record, 10)).unwrap();
            (to.0, to.2) = ('R', Some(from));
        }
    }
    letters.retain(|_, (x, y, _)| (*x, *y) != ('.', '.'));
    letters
}

fn by_manifest(manifest: &Manifest) -> Letters {
    let letter = |step: &Option<Step>| match step.as_ref().map(|step| step.change) {
        None => '.',
        Some(ChangeKind::Untracked) => '?',
        Some(ChangeKind::IntentToAdd) => 'A',
        Some(ChangeKind::Conflicted) => 'U',
        Some(kind) => format!("{kind:?}").remove(0),
    };
    let entries = manifest
        .entries()
        .iter()
        .filter(|entry| entry.staged.is_some() || entry.unstaged.is_some());
    let from = |step: &Option<Step>| step.as_ref()?.renamed_from.clone();
    entries
        .map(|entry| {
            (
                entry.path.clone(),
                (letter(&entry.staged), letter(&entry.unstaged), from(&entry.staged)),
            )
        })
        .collect()
}

/// The manifest, the diff, the snapshot and the disk all tell the same story.
async fn assert_consistent(repo: &Repo, change: &Change) {
    let files = change.diff.files().iter();
    let mut in_diff: BTreeSet<_> = files
        .flat_map(|file| [Side::Old, Side::New].map(|side| file.entry(side)))
        .flatten()
        .map(|entry| &entry.path)
        .collect();
    for entry in change.manifest.as_ref().unwrap().entries() {
        assert_eq!(
            in_diff.remove(&entry.path),
            entry.reviewed.change != ChangeKind::Unchanged,
            "{entry:?}"
        );
        let served = change.snapshot.read(Tree::New, &entry.path, MAX_FILE_BYTES).await.unwrap();
        assert_eq!(served.map(|blob| FileState::of(blob.mode, &blob.bytes)), entry.reviewed.file);
    }
    assert!(change.diff.files().iter().all(|file| !in_diff.contains(file.path())), "{in_diff:?}");
    for entry in change.snapshot.list(Tree::New, None).await.unwrap() {
        let served =
            change.snapshot.read(Tree::New, &entry.path, MAX_FILE_BYTES).await.unwrap().unwrap();
        let place = repo.path().join(name(entry.path.as_bytes()));
        assert_eq!(entry.mode == FileMode::Symlink, place.is_symlink());
        if entry.mode.is_file() {
            assert_eq!(served.bytes, fs::read(&place).unwrap());
            assert_eq!(
                entry.mode == FileMode::Executable,
                place.metadata().unwrap().permissions().mode() & 0o100 != 0
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn the_manifest_equals_git_status(
        is_born in prop::bool::weighted(0.8),
        actions in prop::collection::vec((prop::sample::select(&NAMES[..]), action()), 1..25),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let repo = Repo::new();
        repo.git(&["config", "status.showUntrackedFiles", "no"]);
        NAMES.iter().skip(2).for_each(|file| act(&repo, file, Action::Write(0)));
        if is_born {
            repo.commit("Start");
        }
        let early = repo.open().uncommitted();
        runtime.block_on(early.manifest()).unwrap();
        actions.iter().for_each(|(file, action)| act(&repo, file, *action));

        let expected = by_git(&repo);
        for source in [repo.open().uncommitted(), early] {
            let manifest = runtime.block_on(source.manifest()).unwrap();
            prop_assert_eq!(&by_manifest(&manifest), &expected);
            let change = runtime.block_on(capture(source));
            prop_assert_eq!(change.manifest.as_ref(), Some(&manifest));
            runtime.block_on(assert_consistent(&repo, &change));
        }
        prop_assert_eq!(runtime.block_on(repo.open().require_clean()).is_ok(), expected.is_empty());
    }
}
