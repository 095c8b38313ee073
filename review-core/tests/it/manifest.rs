//! A manifest's identity, and its verification.

use std::collections::HashSet;

use proptest::prelude::*;
use review_core::{
    change::{Document, FileMode, RepoPath},
    workspace::{ChangeKind, FileState, Manifest, ManifestEntry, MismatchKind, Step},
};

use crate::support::*;

fn step(change: ChangeKind, content: &str) -> Step {
    Step::new(change, Some(FileState::of(FileMode::Regular, content.as_bytes())))
}

/// A partly staged edit, a rename, a deletion, an untracked file and a conflict.
fn entries() -> Vec<ManifestEntry> {
    let mut edited = ManifestEntry::new(path("a"), step(ChangeKind::Modified, "two"));
    edited.staged = Some(step(ChangeKind::Modified, "one"));
    edited.unstaged = Some(edited.reviewed.clone());
    let mut renamed = ManifestEntry::new(path("b"), step(ChangeKind::Renamed, "same"));
    renamed.reviewed.renamed_from = Some(path("old"));
    let deleted = ManifestEntry::new(path("c"), Step::new(ChangeKind::Deleted, None));
    let odd =
        ManifestEntry::new(RepoPath::new(b"d \n\xff").unwrap(), step(ChangeKind::Untracked, ""));
    let mut conflicted = ManifestEntry::new(path("e"), step(ChangeKind::Conflicted, "both"));
    conflicted.conflict = Some([None, edited.reviewed.file.clone(), renamed.reviewed.file.clone()]);
    vec![edited, renamed, deleted, odd, conflicted]
}

fn of(entries: Vec<ManifestEntry>) -> Manifest {
    Manifest::new(Some(commit('0')), Some(commit(MERGE_BASE)), entries).unwrap()
}

pub(crate) fn sample() -> Manifest {
    of(entries()).with_context(&[Document::new("plan.md", "The plan.")])
}

#[test]
fn each_difference_is_named_and_gives_another_identity() {
    use MismatchKind::{Extra, Missing, Mixed, Stale};
    let edited = |edit: fn(&mut Vec<ManifestEntry>)| {
        let mut entries = entries();
        edit(&mut entries);
        of(entries)
    };
    let cases = [
        (Manifest::new(Some(commit('0')), None, entries()).unwrap(), Stale, "baseline"),
        (edited(|all| drop(all.remove(2))), Missing, "c"),
        (
            edited(|all| all.push(ManifestEntry::new(path("z"), all[0].reviewed.clone()))),
            Extra,
            "z",
        ),
        (edited(|all| all[0].reviewed = step(ChangeKind::Modified, "three")), Stale, "a"),
        (
            edited(|all| all[0].reviewed.file.as_mut().unwrap().mode = FileMode::Executable),
            Stale,
            "a",
        ),
        (edited(|all| all[0].staged = Some(step(ChangeKind::Modified, "other"))), Mixed, "a"),
        (edited(|all| all[0].unstaged = None), Mixed, "a"),
        (edited(|all| all[1].reviewed.renamed_from = Some(path("older"))), Mixed, "b"),
        (edited(|all| all[1].reviewed.change = ChangeKind::Added), Mixed, "b"),
        (edited(|all| all[2].reviewed = step(ChangeKind::Modified, "back")), Stale, "c"),
        (edited(|all| all[4].conflict = None), Mixed, "e"),
        (sample(), Extra, "context \"plan.md\""),
    ];
    let expected = of(entries());
    let mut ids = HashSet::from([expected.snapshot_id()]);
    for (observed, kind, subject) in cases {
        let [found] = &expected.verify(&observed)[..] else { panic!("{subject}") };
        assert_eq!((found.kind, &*found.subject), (kind, subject));
        assert_ne!(found.expected, found.observed);
        assert!(ids.insert(observed.snapshot_id()));
    }
}

#[test]
fn the_repository_and_the_context_are_verified_too() {
    let kinds = |expected: &Manifest, observed: Manifest| {
        expected.verify(&observed).iter().map(|found| found.kind).collect::<Vec<_>>()
    };
    let elsewhere = Manifest::new(Some(commit('1')), Some(commit(MERGE_BASE)), entries()).unwrap();
    assert_eq!(kinds(&of(entries()), elsewhere), [MismatchKind::Stale]);
    assert_eq!(kinds(&sample(), of(entries())), [MismatchKind::Missing]);
    let replanned = sample().with_context(&[Document::new("plan.md", "Another.")]);
    assert_eq!(kinds(&sample(), replanned), [MismatchKind::Stale]);
}

#[test]
fn a_doctored_manifest_is_unverifiable() {
    let id = sample().snapshot_id().to_string();
    let doctored = Manifest::from_json(&sample().to_json().replace(&id, &"0".repeat(64))).unwrap();
    let found = doctored.verify(&sample());
    assert_eq!((found[0].kind, &found[0].observed), (MismatchKind::Unverifiable, &id));
    assert!(Manifest::from_json(&sample().to_json().replace("\"old\"", "\"../old\"")).is_err());
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn the_order_of_discovery_changes_nothing(
        shuffled in Just(entries()).prop_shuffle(),
        documents in Just(vec![Document::new("a", "1"), Document::new("b", "2")]).prop_shuffle(),
    ) {
        let sorted = [Document::new("a", "1"), Document::new("b", "2")];
        let (one, other) = (of(shuffled).with_context(&documents), of(entries()).with_context(&sorted));
        prop_assert_eq!(one.to_json(), other.to_json());
        prop_assert_eq!(one.verify(&other), []);
    }
}
