//! The lockfile check reports only lines that exist, and nothing for an edit that adds only a blank line.

#![no_main]

use review_core::{checks::Check as _, finding::Finding, fuzzing, source::Memory};
use review_fuzz::{finish, path};

/// A lockfile and its manifest. The check reads most formats alike, whatever the file's name.
const PROJECTS: [[&str; 2]; 3] =
    [["go.sum", "go.mod"], ["yarn.lock", "package.json"], ["composer.lock", "composer.json"]];

// The first byte chooses the project. A `§` separates the old lockfile, the new one and the manifest.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((first, texts)) = input.split_at_checked(1) else { return };
    let names = PROJECTS[usize::from(first.as_bytes()[0].wrapping_sub(b'0')) % PROJECTS.len()];
    let mut texts = texts.split('§');
    let (old, new) = (texts.next().unwrap_or_default(), texts.next());
    let manifest = texts.next().unwrap_or_default();
    match new {
        Some(new) => {
            let lines = 1..=new.lines().count() as u32;
            for finding in check(names, [old, new, manifest]) {
                assert!(finding.line.is_none_or(|line| lines.contains(&line)), "{finding:?}");
            }
        }
        None => assert_eq!(check(names, [&format!("{old}\n"), &format!("{old}\n\n"), ""]), []),
    }
});

fn check([lockfile, manifest]: [&str; 2], [old, new, declared]: [&str; 3]) -> Vec<Finding> {
    let change =
        Memory::new().edited(path(lockfile), old, new).unchanged(path(manifest), declared).change();
    let files = Vec::from_iter(change.diff.files());
    finish(fuzzing::built_in_checks().run(&files, &*change.snapshot)).expect("the checks run")
}
