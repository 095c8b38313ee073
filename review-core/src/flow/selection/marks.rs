//! What the trusted commit says of the changed files: by `.gitattributes`, or by a notice in them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    change::{Diff, FileDiff, RepoPath, Side, classify},
    guidance::{Globs, TrustedCommit, below},
    notes::Notes,
    source::MAX_FILE_BYTES,
};

const ATTRIBUTES: &str = ".gitattributes";
const MAX_ATTRIBUTES_BYTES: usize = 256 << 10;

/// Each folder's rules for one attribute, in their file's order.
type Rules = BTreeMap<Option<RepoPath>, Vec<(Globs, bool)>>;

#[derive(Default)]
pub(super) struct Marks {
    generated: Rules,
    filtered: Rules,
    noticed: BTreeSet<RepoPath>,
    /// The folders whose attributes the change edits.
    edited: BTreeSet<Option<RepoPath>>,
}

impl Marks {
    pub(super) async fn load(diff: &Diff, trusted: &TrustedCommit<'_>, notes: &mut Notes) -> Self {
        let paths = || diff.files().iter().flat_map(FileDiff::entries).map(|entry| &entry.path);
        let edited =
            paths().filter(|path| path.lowercase_name() == ATTRIBUTES).map(RepoPath::parent);
        let mut marks = Self { edited: edited.collect(), ..Self::default() };
        let folders: BTreeSet<_> =
            paths().flat_map(RepoPath::folders).map(Some).chain([None]).collect();
        let files: Vec<_> =
            folders.iter().map(|folder| RepoPath::in_folder(folder.as_ref(), ATTRIBUTES)).collect();
        let reads = trusted.read_many(&files, MAX_ATTRIBUTES_BYTES).await;
        for ((folder, path), read) in folders.into_iter().zip(&files).zip(reads) {
            match read {
                Ok(Some(blob)) => {
                    let text = String::from_utf8_lossy(&blob.bytes);
                    marks.generated.insert(folder.clone(), parse(&text, "linguist-generated"));
                    marks.filtered.insert(folder, parse(&text, "filter"));
                }
                Ok(None) => {}
                // One unreadable file voids all attributes, as it may be the one that takes a mark
                // off again.
                Err(error) => {
                    (marks.generated, marks.filtered) = Default::default();
                    notes.warnings.push(format!(
                        "{path} could not be read, so no attribute marks a file as generated: {error}"
                    ));
                    break;
                }
            }
        }
        marks.read_notices(diff.files(), trusted).await;
        marks
    }

    /// Looks up those of `files` that open with a generator's notice.
    pub(super) async fn read_notices(&mut self, files: &[FileDiff], trusted: &TrustedCommit<'_>) {
        const AT_ONCE: usize = 8;
        let suspects = files
            .iter()
            .filter(|file| file.looked_generated)
            .filter_map(|file| file.entry(Side::Old));
        for paths in Vec::from_iter(suspects.map(|entry| entry.path.clone())).chunks(AT_ONCE) {
            let reads = paths.iter().zip(trusted.read_many(paths, MAX_FILE_BYTES).await);
            let noticed = reads.filter(|(_, read)| matches!(read, Ok(Some(blob)) if classify::has_generated_notice(&blob.bytes)));
            self.noticed.extend(noticed.map(|(path, _)| path.clone()));
        }
    }

    pub(super) fn is_generated(&self, path: &RepoPath) -> bool {
        value(&self.generated, path).unwrap_or(self.noticed.contains(path))
    }

    /// Whether the filter on `path` is not of the change's own making.
    pub(super) fn trusts_filter(&self, path: &RepoPath) -> bool {
        value(&self.filtered, path) == Some(true)
            || !above(path).any(|folder| self.edited.contains(&folder))
    }
}

fn above(path: &RepoPath) -> impl Iterator<Item = Option<RepoPath>> {
    [None].into_iter().chain(path.folders().map(Some))
}

/// The innermost folder's last matching rule decides.
fn value(rules: &Rules, path: &RepoPath) -> Option<bool> {
    let decide = |folder: Option<RepoPath>| {
        let inside = below(path, folder.as_ref());
        Some(rules.get(&folder)?.iter().rfind(|(globs, _)| globs.matches_bytes(inside))?.1)
    };
    above(path).take_while(|_| !rules.is_empty()).filter_map(decide).last()
}

fn parse(text: &str, attribute: &str) -> Vec<(Globs, bool)> {
    let rule = |line: &str| {
        let mut words = line.split_whitespace();
        let pattern = words.next().filter(|pattern| !pattern.starts_with('#'))?;
        let is_set = words.rev().find_map(|word| {
            let (name, value) = word.split_once('=').unwrap_or((word, "true"));
            (name.trim_start_matches(['-', '!']) == attribute)
                .then_some(name == attribute && value != "false")
        })?;
        Some((Globs::for_attribute(pattern).ok()?, is_set))
    };
    text.trim_start_matches('\u{feff}').lines().filter_map(rule).collect()
}
