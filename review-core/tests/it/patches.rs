//! A patch, applied in memory or taken alone.

use std::sync::Arc;

use proptest::prelude::*;
use review_core::{
    change::{Content, Pins},
    source::Change,
    source::{Memory, Patch, PatchError, Tree},
};

use crate::support::*;

fn apply(patch: impl AsRef<[u8]>, files: &[(&str, &str)]) -> Result<Change, PatchError> {
    let base =
        files.iter().fold(Memory::new(), |base, (name, text)| base.unchanged(path(name), text));
    block_on(Patch::parse(patch)?.applied_to(Arc::new(base), Pins::default()))
}

fn new_side(change: &Change, name: &str) -> Option<String> {
    let blob = block_on(change.snapshot.read(Tree::New, &path(name), usize::MAX)).unwrap();
    blob.map(|blob| String::from_utf8(blob.bytes).unwrap())
}

fn between(old: &str, new: &str) -> String {
    String::from_utf8(Memory::new().edited(path("a"), old, new).change().diff.to_packet()).unwrap()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_diff_makes_the_new_file_of_the_old(old in "([abc]\r?\n){0,30}[ab]?", new in "([abc]\r?\n){0,30}[ab]?") {
        prop_assume!(old != new);
        let change = apply(between(&old, &new), &[("a", &old)]).unwrap();
        prop_assert_eq!(new_side(&change, "a"), Some(new));
    }
}

#[test]
fn a_hunk_follows_its_context_and_applies_only_once() {
    let (old, new) = (numbered(1..=9), numbered(1..=9).replace("_5 = 5", "_5 = 0"));
    let moved = apply(between(&old, &new), &[("a", &format!("top\n{old}"))]).unwrap();
    assert_eq!(new_side(&moved, "a").unwrap(), format!("top\n{new}"));
    for new in [new, format!("top\n{old}"), format!("{old}end\n")] {
        assert!(matches!(
            apply(between(&old, &new), &[("a", &new)]),
            Err(PatchError::DoesNotApply(_))
        ));
    }
    assert!(matches!(apply(between(&old, ""), &[]), Err(PatchError::DoesNotApply(_))));
}

#[test]
fn a_patch_as_windows_saves_it_is_the_same_change() {
    let patch = between("a\nb\n", "a\nB\n");
    let crlf = format!("\u{feff}{}", patch.replace('\n', "\r\n"));
    let wide = Vec::from_iter(crlf.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [crlf.into_bytes(), wide] {
        assert_eq!(apply(saved, &[("a", "a\nb\n")]).unwrap().diff.to_packet(), patch.as_bytes());
    }
    assert!(matches!(Patch::parse("\n"), Err(PatchError::Empty)));
}

#[test]
fn a_series_is_its_sum_and_keeps_its_messages() {
    let mail = |id: &str, subject: &str, diff: &str| {
        format!(
            "From {} Mon Sep 17 00:00:00 2001\nFrom: A\nSubject: {subject}\n---\n a | 1\n\n{diff}-- \n2.47\n\n",
            id.repeat(40)
        )
    };
    let series = [
        mail("1", "Edit", &between("1\n", "2\n")),
        mail(
            "2",
            "Move",
            "diff --git a/a b/b\nsimilarity index 100%\nrename from a\nrename to b\n",
        ),
        mail(
            "3",
            "Drop",
            "diff --git a/c b/c\ndeleted file mode 100644\n--- a/c\n+++ /dev/null\n@@ -1 +0,0 @@\n-c\n",
        ),
    ];
    let change = apply(series.concat(), &[("a", "1\n"), ("c", "c\n"), ("d", "d\n")]).unwrap();
    let packet = String::from_utf8(change.diff.to_packet()).unwrap();
    assert_has(&packet, "rename from a\nrename to b\n--- a/a\n+++ b/b\n@@ -1 +1 @@\n-1\n+2\n");
    assert_has(&packet, "diff --git a/c b/c\ndeleted");
    assert_eq!(
        Vec::from_iter(change.commits.iter().map(|it| &*it.message)),
        ["Drop", "Move", "Edit"]
    );
    let mut listed = block_on(change.snapshot.list(Tree::New, None)).unwrap();
    listed.sort();
    assert_eq!(Vec::from_iter(listed.iter().map(|entry| entry.path.to_string())), ["b", "d"]);
    assert_eq!(new_side(&change, "a"), None);
}

#[test]
fn a_copy_leaves_its_original() {
    let copy = "diff --git a/a b/b\nsimilarity index 100%\ncopy from a\ncopy to b\n";
    let change = apply(between("1\n", "2\n") + copy, &[("a", "1\n")]).unwrap();
    assert_eq!([new_side(&change, "a").unwrap(), new_side(&change, "b").unwrap()], ["2\n", "1\n"]);
    assert_has(&String::from_utf8(change.diff.to_packet()).unwrap(), "b/b\nnew file");
    assert_eq!(apply(copy, &[("a", "1\n")]).unwrap().diff.files().len(), 1);
}

#[test]
fn no_later_edit_makes_a_binary_patch_read() {
    let series = "diff --git a/x b/x\nnew file mode 100644\nGIT binary patch\nliteral 1\nIc${Nk000620RR91\n\n\
                  diff --git a/x b/x\nold mode 100644\nnew mode 100755\n";
    let change = apply(series, &[]).unwrap();
    assert!(matches!(change.diff.files()[0].content(), Content::Binary { .. }));
}

#[test]
fn looking_for_a_hunk_takes_a_bounded_effort() {
    let line = "a".repeat(999) + "\n";
    let old = line.repeat(3000) + "b\nc\n";
    let context = format!(" {line}").repeat(1000);
    let patch =
        |start| format!("--- a/a\n+++ b/a\n@@ -{start},1002 +{start},1001 @@\n{context}-b\n c\n");
    assert!(apply(patch(1990), &[("a", &old)]).is_ok());
    assert!(matches!(apply(patch(1), &[("a", &old)]), Err(PatchError::DoesNotApply(_))));
}

fn mail(number: u8, headers: &str, body: &str) -> String {
    let id = number.to_string().repeat(40);
    format!(
        "From {id} Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Step {number}\n{headers}\n{body}\n"
    )
}

#[test]
fn an_encoded_mail_is_decoded_and_one_that_cannot_be_is_refused() {
    use base64::{Engine as _, engine::general_purpose::STANDARD};
    let (first, second) = (between("x = 1\n", "x = 2\n"), between("x = 2\n", "x = 3\n"));
    let series = |headers: &str, body: &str| {
        apply(mail(1, "", &first) + &mail(2, headers, body), &[("a", "x = 1\n")])
    };
    let (base64, parts) =
        ("Content-Transfer-Encoding: base64\n", "Content-Type: multipart/mixed; boundary=cut\n");
    let attached = |bytes: &[u8]| {
        format!("--cut\n\nSee below.\n--cut\n{base64}\n{}\n--cut--", STANDARD.encode(bytes))
    };
    for (headers, body) in [
        (base64, STANDARD.encode(&second)),
        ("content-transfer-encoding: BASE64\n", STANDARD.encode(second.replace('\n', "\r\n"))),
        ("Content-Transfer-Encoding: quoted-printable\n", second.replace('=', "=3D")),
        (parts, attached(second.as_bytes())),
    ] {
        let change = series(headers, &body).unwrap();
        assert_eq!((new_side(&change, "a").unwrap(), change.commits.len()), ("x = 3\n".into(), 2));
    }
    for (headers, body) in [
        (base64, "%%%".into()),
        ("Content-Transfer-Encoding: x-uuencode\n", "begin".into()),
        (parts, attached(b"\x1f\x8b\0\0")),
        ("", format!("Subject: Pasted\n{base64}\n{}", STANDARD.encode(&second))),
    ] {
        assert!(matches!(series(headers, &body), Err(PatchError::Unreadable(_))), "{body}");
    }
}

/// One path's part of an `svn diff`. `old` is the label of its old side.
fn svn(name: &str, old: &str, hunks: &str, properties: &str) -> String {
    let (double, single) = ("=".repeat(67), "_".repeat(67));
    format!(
        "Index: {name}\n{double}\n--- {name}\t({old})\n+++ {name}\t(working copy)\n{hunks}\n\
         Property changes on: {name}\n{single}\n{properties}"
    )
}

const SVN_EXECUTABLE: &str =
    "Added: svn:executable\n## -0,0 +1 ##\n+*\n\\ No newline at end of property\n";

#[test]
fn subversion_properties_are_reviewed_as_text_beside_the_files() {
    let externals = "Added: svn:externals\n## -0,0 +1 ##\n+^/vendor lib\n\
        Modified: svn:mergeinfo\n## -0,0 +0,1 ##\n   Merged /branches/fix:r7\n";
    let patch = [
        svn("edited", "revision 4", "@@ -1 +1 @@\n-1\n+2\n", SVN_EXECUTABLE),
        svn("folder", "revision 4", "", "Modified: svn:ignore\n## -1 +1 ##\n--- a\n+++ b\n"),
        svn("new one", "nonexistent", "@@ -0,0 +1 @@\n+new\n", SVN_EXECUTABLE),
        svn("same", "revision 4", "", SVN_EXECUTABLE),
        svn(".", "revision 4", "", externals),
    ];
    let base = [("edited", "1\n"), ("folder/inner", "0\n"), ("same", "0\n")];
    for patch in [patch.concat(), patch.concat().replace('\n', "\r\n")] {
        let change = apply(patch, &base).unwrap();
        let packet = String::from_utf8(change.diff.to_packet()).unwrap();
        assert_has(&packet, "b/edited\nold mode 100644\nnew mode 100755\n");
        assert_has(&packet, "b/same\nold mode 100644\nnew mode 100755\n");
        assert_has(&packet, "new file mode 100755\n");
        assert_eq!(change.diff.files().len(), 8, "{packet}");
        assert_eq!(new_side(&change, "edited").unwrap(), "2\n");
        assert_eq!(new_side(&change, "new one").unwrap(), "new\n");
        assert_eq!(new_side(&change, ".svn-properties").unwrap(), externals);
        assert_has(&new_side(&change, "folder.svn-properties").unwrap(), "--- a\n+++ b\n");
    }
    assert_eq!(apply(&patch[1], &base).unwrap().diff.files().len(), 1);
}

#[test]
fn nothing_in_a_subversion_patch_is_dropped() {
    let binary = "Index: logo\n====\nCannot display: file marked as a binary type.\nsvn:mime-type = image/png\n";
    let change = apply(binary, &[("logo", "\0")]).unwrap();
    assert!(matches!(change.diff.files()[0].content(), Content::Binary { .. }));
    let added = format!("{binary}\nProperty changes on: logo\n____\nAdded: svn:mime-type\n");
    assert!(apply(added, &[]).unwrap().diff.file(&path("logo")).is_some());

    let properties = "\nProperty changes on: a\n____\nAdded: note\n## -0,0 +1 ##\n+text\n";
    let mode = format!("diff --git a/b b/b\nold mode 100644\nnew mode 100755\n{properties}");
    assert!(apply(mode, &[("b", "1\n")]).unwrap().diff.file(&path("b")).is_some());
    assert!(Patch::parse(format!("{properties}--- b\n+++ b\n@@ -1 +1 @@\n-1\n+2\n")).is_err());
    assert!(Patch::parse(svn("../out", "revision 4", "", SVN_EXECUTABLE)).is_err());
}

#[test]
fn a_file_that_subversion_only_names_is_unreviewed() {
    let edit = "Index: a\n====\n--- a\t(revision 1)\n+++ a\t(working copy)\n@@ -1 +1 @@\n-1\n+2\n";
    for patch in
        [format!("Index: copy\n====\n{edit}"), format!("{edit}Index: copy\r\n====\r\n\r\n")]
    {
        let change = apply(&patch, &[("a", "1\n")]).unwrap();
        assert!(matches!(
            change.diff.file(&path("copy")).unwrap().content(),
            Content::Unavailable(_)
        ));
        let review = review_core::Review::new(Patch::parse(patch).unwrap(), Clock::default());
        assert_has(&single(review).blocker.unwrap().message, "svn diff --git");
    }
}

#[test]
fn subversions_git_format_is_read_with_its_copies_links_and_empty_files() {
    let entry = |name: &str, from: &str, rest: &str| {
        format!("Index: {name}\n====\ndiff --git a/{from} b/{name}\n{rest}")
    };
    let patch = [
        entry("copy", "icon@2", "copy from icon@2@17\ncopy to copy\n"),
        entry("empty", "empty", "new file mode 100644\n"),
        entry(
            "link",
            "link",
            "new file mode 120644\n--- a/link\t(nonexistent)\n+++ b/link\t(working copy)\n@@ -0,0 +1 @@\n+copy\n",
        ),
        entry("moved", "old@1", "rename from old@1\nrename to moved\n"),
    ];
    let change = apply(patch.concat(), &[("icon@2", "1\n"), ("old@1", "2\n")]).unwrap();
    for (name, content) in [("copy", "1\n"), ("empty", ""), ("link", "copy\n"), ("moved", "2\n")] {
        assert_eq!(new_side(&change, name).unwrap(), content);
    }
}
