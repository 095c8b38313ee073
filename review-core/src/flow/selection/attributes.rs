//! Reads the attributes of the changed files from the trusted commit (the tip of the base branch): whether a
//! file is generated, and whether git passes its content through a filter program, as git-crypt does.
//!
//! The attributes come from `.gitattributes` files, and from "generated" notices at the top of files.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    change::{Diff, FileDiff, RepoPath, Side, classify},
    guidance::{Globs, TrustedCommit, relative_to_folder},
    notes::Notes,
    source::MAX_FILE_BYTES,
};

/// The name of the file from which git reads the attributes for a folder.
const ATTRIBUTES: &str = ".gitattributes";
/// The size limit for reading one `.gitattributes` file.
const MAX_ATTRIBUTES_BYTES: usize = 256 << 10;

/// The rules for one attribute, by the folder of their `.gitattributes` file (`None` is the root). A rule is
/// a pattern, and whether the pattern sets or unsets the attribute. Rules are in the order of their file.
type Rules = BTreeMap<Option<RepoPath>, Vec<(Globs, bool)>>;

/// The attributes that the trusted commit gives to the changed files.
#[derive(Default)]
pub(super) struct Attributes {
    /// The rules for the `linguist-generated` attribute.
    generated: Rules,
    /// The rules for the `filter` attribute.
    filtered: Rules,
    /// The files that start with a "generated" notice in the trusted commit.
    with_notice: BTreeSet<RepoPath>,
    /// The folders whose `.gitattributes` file the change edits.
    edited: BTreeSet<Option<RepoPath>>,
}

impl Attributes {
    pub(super) async fn load(diff: &Diff, trusted: &TrustedCommit<'_>, notes: &mut Notes) -> Self {
        let paths = || diff.files().iter().flat_map(FileDiff::entries).map(|entry| &entry.path);
        let edited =
            paths().filter(|path| path.lowercase_name() == ATTRIBUTES).map(RepoPath::parent);
        let mut attributes = Self { edited: edited.collect(), ..Self::default() };
        let folders = RepoPath::all_folders(paths()).into_iter().map(Some);
        let folders = Vec::from_iter([None].into_iter().chain(folders));
        let files: Vec<_> =
            folders.iter().map(|folder| RepoPath::in_folder(folder.as_ref(), ATTRIBUTES)).collect();
        let reads = trusted.read_many(&files, MAX_ATTRIBUTES_BYTES).await;
        for ((folder, path), read) in folders.into_iter().zip(&files).zip(reads) {
            match read {
                Ok(Some(blob)) => {
                    let text = String::from_utf8_lossy(&blob.bytes);
                    attributes.generated.insert(folder.clone(), parse(&text, "linguist-generated"));
                    attributes.filtered.insert(folder, parse(&text, "filter"));
                }
                Ok(None) => {}
                // If one file is unreadable, all rules are discarded, because that file might unset an
                // attribute that another file sets.
                Err(error) => {
                    (attributes.generated, attributes.filtered) = Default::default();
                    notes.warnings.push(format!(
                        "{path} could not be read, so no attribute marks a file as generated: {error}"
                    ));
                    break;
                }
            }
        }
        attributes.read_notices(diff.files(), trusted).await;
        attributes
    }

    /// For each of `files` that starts with a "generated" notice, records whether the file also has the
    /// notice in the trusted commit.
    pub(super) async fn read_notices(&mut self, files: &[FileDiff], trusted: &TrustedCommit<'_>) {
        /// The number of files that are read, and held in memory, at once.
        const BATCH_SIZE: usize = 8;
        let candidates = files
            .iter()
            .filter(|file| file.looked_generated)
            .filter_map(|file| file.entry(Side::Old));
        for paths in Vec::from_iter(candidates.map(|entry| entry.path.clone())).chunks(BATCH_SIZE) {
            let reads = paths.iter().zip(trusted.read_many(paths, MAX_FILE_BYTES).await);
            let with_notice = reads.filter(|(_, read)| matches!(read, Ok(Some(blob)) if classify::has_generated_notice(&blob.bytes)));
            self.with_notice.extend(with_notice.map(|(path, _)| path.clone()));
        }
    }

    /// Returns whether the trusted commit marks `path` as generated. A `linguist-generated` rule takes
    /// precedence over a notice in the file.
    pub(super) fn is_generated(&self, path: &RepoPath) -> bool {
        value(&self.generated, path).unwrap_or(self.with_notice.contains(path))
    }

    /// Returns whether it is certain that the change itself did not add the git `filter` attribute to `path`.
    /// A change could add the attribute to hide the file from review. The result is true if the trusted
    /// commit sets the filter, or if the change edits no `.gitattributes` file that applies to `path`.
    pub(super) fn trusts_filter(&self, path: &RepoPath) -> bool {
        value(&self.filtered, path) == Some(true)
            || !ancestors(path).any(|folder| self.edited.contains(&folder))
    }
}

/// Returns the folders that contain `path`, starting with the root (`None`).
fn ancestors(path: &RepoPath) -> impl Iterator<Item = Option<RepoPath>> {
    [None].into_iter().chain(path.folders().map(Some))
}

/// Returns whether the attribute is set for `path`, or `None` if no rule matches. The last matching rule in
/// the innermost folder takes precedence.
fn value(rules: &Rules, path: &RepoPath) -> Option<bool> {
    let decide = |folder: Option<RepoPath>| {
        let inside = relative_to_folder(path, folder.as_ref());
        Some(rules.get(&folder)?.iter().rfind(|(globs, _)| globs.matches_bytes(inside))?.1)
    };
    ancestors(path).take_while(|_| !rules.is_empty()).filter_map(decide).last()
}

/// Parses the rules for `attribute` from the `text` of a `.gitattributes` file.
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
