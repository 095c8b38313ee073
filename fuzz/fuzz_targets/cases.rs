//! A list of cases survives being printed, and a commit message can accuse only an earlier commit.

#![no_main]

use std::sync::LazyLock;

use review_core::{
    change::{CommitId, Entry, FileMode, Sides},
    insight::cases::{CaseList, CommitReader, Kind, LoggedCommit, Search, find, parse_list},
    source::SourceError,
};
use review_fuzz::{assert_quiet, path};

/// The ids `111…`, `222…` and so on, oldest first.
static IDS: LazyLock<Vec<CommitId>> = LazyLock::new(|| {
    (1..5).map(|digit| digit.to_string().repeat(40).parse().expect("an id")).collect()
});

/// A history in which each commit rewrites the one line of `a.py`.
struct OneLine;

impl CommitReader for OneLine {
    fn changed_files(&self, _: &CommitId, _: &CommitId) -> Result<Vec<Sides>, SourceError> {
        let entry = || Entry::new(path("a.py"), FileMode::Regular);
        Ok(vec![Sides::Changed { old: entry(), new: entry() }])
    }

    fn contents(
        &self,
        parent: &CommitId,
        commit: &CommitId,
        files: &[&Sides],
    ) -> Result<Vec<[Vec<u8>; 2]>, SourceError> {
        let sides = [parent, commit].map(|id| format!("total = {}\n", id.short()).into_bytes());
        Ok(vec![sides; files.len()])
    }
}

// A `§` separates the messages. The first commit has an empty message, and the second gets the first text.
libfuzzer_sys::fuzz_target!(|input: &str| {
    for case in parse_list(input).into_iter().flatten() {
        assert_eq!(case.fix.is_none(), case.kind == Kind::Ordinary);
    }
    let messages = [""].into_iter().chain(input.split('§'));
    let commits =
        Vec::from_iter(IDS.iter().zip(messages).enumerate().map(|(index, (id, text))| {
            LoggedCommit::new(id.clone(), IDS[index.saturating_sub(1)..index].into(), 0, text)
        }));
    let cases = find(&commits, &OneLine, &Search::default()).expect("the history can be read");
    if cases.is_empty() {
        return;
    }
    let text = CaseList::new(cases.clone(), None).to_text();
    assert_quiet(&text);
    let listed = parse_list(&text).expect("its own list");
    assert_eq!(listed.len(), cases.len());
    for (case, listed) in cases.iter().zip(listed) {
        assert!(case.fix.as_ref().is_none_or(|fix| fix.as_str() > case.commit.as_str()));
        assert!(listed.kind == case.kind && case.commit.as_str().starts_with(&listed.commit));
    }
});
