//! Describes which files a piece of guidance applies to.

use std::fmt;

use super::{Globs, files::relative_to_folder};
use crate::change::RepoPath;

/// The files that a piece of guidance applies to: the files in `folder` that match one of `patterns`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PathScope {
    /// The folder that the guidance is limited to, or `None` for the repository's root.
    pub(super) folder: Option<RepoPath>,
    /// The glob patterns. If this is empty, every file in the folder is included.
    pub(super) patterns: Vec<String>,
}

impl PathScope {
    /// Creates the scope of every file in `folder`, or of the entire repository if `folder` is `None`.
    pub(super) fn of(folder: Option<&RepoPath>) -> Self {
        Self { folder: folder.cloned(), patterns: Vec::new() }
    }

    pub(super) fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the first path in `changed` that is inside this scope's folder and matches `globs`.
    ///
    /// Each path is tried relative to the root and relative to the folder, because people write patterns in
    /// both ways.
    pub(super) fn first_match<'a>(
        &self,
        globs: &Globs,
        changed: &[&'a RepoPath],
    ) -> Option<&'a RepoPath> {
        let folder = self.folder.as_ref();
        let mut inside = changed.iter().filter(|path| folder.is_none_or(|it| path.is_within(it)));
        inside
            .find(|path| {
                globs.matches(path) || globs.matches_bytes(relative_to_folder(path, folder))
            })
            .copied()
    }

    /// Adds this scope to `scopes`, unless it is already included. A scope of the entire repository replaces
    /// all the other scopes.
    pub(super) fn add_to(self, scopes: &mut Vec<Self>) {
        if self.is_everything() {
            scopes.clear();
        }
        if !scopes.iter().any(|known| *known == self || known.is_everything()) {
            scopes.push(self);
        }
    }

    /// Describes `scopes` in words, such as "files under web/", for a prompt or a report.
    pub(super) fn describe(scopes: &[Self]) -> String {
        Vec::from_iter(scopes.iter().map(Self::to_string)).join(", and ")
    }
}

impl fmt::Display for PathScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_everything() { "the whole repository" } else { "files" })?;
        if let Some(folder) = &self.folder {
            write!(f, " under {folder}/")?;
        }
        if !self.patterns.is_empty() {
            write!(f, " that match {}", self.patterns.join(" or "))?;
        }
        Ok(())
    }
}
