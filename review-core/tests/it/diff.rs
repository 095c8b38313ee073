//! Git's unified format.

use proptest::prelude::*;
use review_core::change::{
    BinaryKind, Content, Diff, Digest, Entry, FileDiff, FileMode, RepoPath, Side, Sides,
};

use crate::support::*;

fn only(patch: impl AsRef<[u8]>) -> FileDiff {
    let mut files = Diff::parse(patch.as_ref()).unwrap().into_files();
    assert_eq!(files.len(), 1);
    files.remove(0)
}

fn sides(file: &FileDiff) -> String {
    let side =
        |side| file.entry(side).map(|e| format!("{} {}", e.mode, e.path)).unwrap_or_default();
    format!("{} => {}", side(Side::Old), side(Side::New))
}

#[test]
fn names_and_modes_are_read() {
    for (header, expected) in [
        ("a/x b/y b/x b/y\nold mode 100644\nnew mode 100755", "100644 x b/y => 100755 x b/y"),
        ("\"a/\\303\\251\" \"b/\\303\\251\"\nnew file mode 100644", " => 100644 é"),
        ("a/é b/é\r\ndeleted file mode 120000\r", "120000 é => "),
        (r#""a/\"\t\377" "b/\"\t\377""#, r#"100644 "\"\t\377" => 100644 "\"\t\377""#),
        (
            "a/lib b/lib\nindex 1..2 160000\n@@ -1 +1 @@\n-Subproject commit 1\n+Subproject commit 2",
            "160000 lib => 160000 lib",
        ),
        (
            "a/a b \"b/c\\nd\"\nsimilarity index 100%\nrename from a b\nrename to \"c\\nd\"",
            "100644 a b => 100644 \"c\\nd\"",
        ),
    ] {
        assert_eq!(sides(&only(format!("diff --git {header}\n"))), expected);
    }
}

#[test]
fn content_is_never_taken_for_a_header() {
    let file = only(
        b"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +7,4 @@ fn x\n--- a/y\n+++ b/y\n\
          +diff --git a/y b/y\n+@@ -1 +1 @@\r\n caf\xe9\n\\ No newline at end of file\n",
    );
    let lines =
        file.hunks()[0].lines().map(|line| (line.old, line.new, line.text, line.lacks_newline));
    let expected: [(_, _, &[u8], _); 5] = [
        (Some(7), None, b"-- a/y", false),
        (None, Some(7), b"++ b/y", false),
        (None, Some(8), b"diff --git a/y b/y", false),
        (None, Some(9), b"@@ -1 +1 @@\r", false),
        (Some(8), Some(10), b"caf\xe9", true),
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
    let commentable = (1..20).filter(|&line| file.hunk_at(Side::New, line).is_some());
    assert!(commentable.eq(7..=10));
}

#[test]
fn a_patchs_word_for_a_binary_is_not_believed() {
    for body in ["Binary files a/x and b/x differ\n", "GIT binary patch\nliteral 1\nIcmZPo\n\n"] {
        let file = only(format!("diff --git a/x b/x\nindex 1..2 100644\n{body}"));
        assert!(matches!(file.content(), Content::Binary { kind: BinaryKind::Unexamined, .. }));
    }
}

#[test]
fn a_damaged_patch_is_an_error() {
    let start = "diff --git a/x b/x\n--- a/x\n+++ b/x\n";
    for patch in [
        start.into(),
        format!("{start}@@ -1,2 +1,2 @@\n a\n"),
        format!("{start}@@ -1 +1 @@\n-a\n+b\n+c\n"),
        format!("{start}@@ -5 +5 @@\n a\n@@ -1 +1 @@\n b\n"),
        format!("{start}@@ -1 +4294967295,2 @@\n a\n+b\n"),
        "diff --git a/../x b/../x\n".into(),
        "diff --git a/x b/y\n".into(),
        "diff --git a/x b/x\nnew file mode 040000\n".into(),
        "diff --cc x\n".into(),
        "Not a patch at all.\n".into(),
        format!("commit 1\n\n{start}@@ -1 +1 @@\n-a\n+b\n\n+c\n"),
        format!("{start}@@ -1 +1 @@\n-a\n+b\n\n@@ -9 +9 @@\n-a\n+b\n"),
        format!("{start}@@ -1 +1 @@\n-a\n+b\nOnly in new: hidden.sh\n"),
    ] {
        assert!(Diff::parse(patch.as_bytes()).is_err(), "{patch}");
    }
}

#[test]
fn a_patch_is_read_in_the_forms_that_people_have_it() {
    let hunk = "@@ -1 +1 @@\n-a\n+b\n";
    let git =
        format!("diff --git a/src/x b/src/x\nindex 1..2 100644\n--- a/src/x\n+++ b/src/x\n{hunk}");
    let date = "\t2026-01-02 03:04:05.000000000 +0100";
    for patch in [
        format!("\u{feff}\n\n{git}\n  \n"),
        git.replace(" a/", " ").replace(" b/", " "),
        git.replace(" a/", " i/").replace(" b/", " w/"),
        format!("commit 1\nAuthor: A <a@example.invalid>\n\n    Mend it\n\n    - twice\n\n{git}"),
        format!(
            "From 1 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Mend\n\n- it\n---\n src/x | 2 +-\n\n{git}-- \n2.47.3\n\n"
        ),
        format!("--- src/x.orig{date}\n+++ src/x{date}\n{hunk}"),
        format!("diff -ru old/src/x new/src/x\n--- old/src/x{date}\n+++ new/src/x{date}\n{hunk}"),
        format!("--- a/src/x\n+++ b/src/x\n{hunk}"),
    ] {
        assert_eq!(
            Diff::parse(patch.as_bytes()).unwrap(),
            Diff::parse(git.as_bytes()).unwrap(),
            "{patch}"
        );
    }
    for absent in ["/dev/null", "old/x\t1970-01-01 01:00:00.000000000 +0100"] {
        let file = only(format!("--- {absent}\n+++ b/x{date}\n@@ -0,0 +1 @@\n+a\n"));
        assert_eq!(file.sides(), &Sides::Added(Entry::new(path("x"), FileMode::Regular)));
    }
    let renamed = "From 1\n\ndiff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to y\n-- \n2.47.3\n";
    assert_eq!(only(renamed).path(), &path("y"));
}

#[test]
fn the_highest_line_number_can_be_shown() {
    let diff = Diff::parse(b"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +4294967294,0 @@\n-a\n");
    let repo = Repo::default().with(move |change| change.diff = diff.clone().unwrap());
    assert_has(&prompt_of(checks(&repo)), " -a\n");
}

fn entry() -> impl Strategy<Value = Entry> {
    let name = prop::collection::vec(prop::sample::select(&b"ab/ \"\\\n\r\xc3\xa9"[..]), 1..7);
    let modes = [FileMode::Regular, FileMode::Executable, FileMode::Symlink, FileMode::Submodule];
    (name, prop::sample::select(modes.to_vec()))
        .prop_filter_map("a path", |(name, mode)| Some(Entry::new(RepoPath::new(name).ok()?, mode)))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_packet_reads_back_and_its_hunks_turn_the_old_file_into_the_new(
        (old_entry, new_entry) in (entry(), entry()),
        [old, new] in prop::array::uniform2("((a|a|a|a|a|b|@@ |-|\\\\|\r|)\n){0,24}b?"),
    ) {
        let sides = Sides::Changed { old: old_entry, new: new_entry };
        let diff = Diff::new(vec![FileDiff::between(sides.clone(), old.as_bytes(), new.as_bytes())]);
        prop_assert_eq!(diff.packet_sha256(), Digest::of(diff.to_packet()));
        let file = only(diff.to_packet());
        prop_assert_eq!(file.sides(), &sides);

        let mut lines: Vec<Vec<u8>> = old.split_inclusive('\n').map(Into::into).collect();
        for hunk in file.hunks().iter().rev() {
            let range = hunk.range(Side::Old);
            let kept = hunk.lines().filter(|line| line.new.is_some());
            let kept = kept.map(|line| [line.text, &b"\n"[usize::from(line.lacks_newline)..]].concat());
            lines.splice(range.start as usize - 1..range.end as usize - 1, kept);
        }
        prop_assert_eq!(lines.concat(), new.as_bytes());
    }
}
