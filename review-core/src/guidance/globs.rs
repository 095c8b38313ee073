//! Matches repository paths against glob patterns.

use globset::{Candidate, GlobBuilder, GlobSet};

use super::{Unreadable, yaml};
use crate::change::RepoPath;

/// Path patterns in the style of `.gitignore`, without negation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globs(GlobSet);

impl Globs {
    /// Compiles `patterns`. A pattern that matches a folder also matches everything inside that folder.
    pub(crate) fn new(patterns: &[String]) -> Result<Self, Unreadable> {
        let mut globs = Vec::new();
        // As in `.gitignore`, a blank pattern matches nothing. Blank patterns often come from an unset
        // variable in the configuration.
        for pattern in patterns.iter().filter(|pattern| !pattern.trim().is_empty()) {
            if pattern.starts_with('!') {
                return Err(Unreadable(format!(
                    "the pattern {pattern:?} is negated, which is not supported"
                )));
            }
            let glob = anchor(pattern.trim_end_matches('/'));
            globs.push(format!("{glob}/**"));
            globs.extend((!pattern.ends_with('/')).then_some(glob));
        }
        Self::compile(&globs)
    }

    /// Compiles a `.gitattributes` pattern. Unlike in `.gitignore`, matching a folder does not match the
    /// files inside the folder.
    pub(crate) fn for_attribute(pattern: &str) -> Result<Self, Unreadable> {
        Self::compile(&[anchor(pattern)])
    }

    pub(crate) fn matches(&self, path: &RepoPath) -> bool {
        self.matches_bytes(path.as_bytes())
    }

    pub(crate) fn matches_bytes(&self, path: &[u8]) -> bool {
        !self.0.is_empty() && self.0.is_match_candidate(&Candidate::from_bytes(path))
    }

    fn compile(globs: &[String]) -> Result<Self, Unreadable> {
        let build = |glob: &String| {
            GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).build()
        };
        let set = globs.iter().map(build).collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
        set.map(Self).map_err(|error| Unreadable(error.to_string()))
    }
}

/// Converts `pattern` to a glob that is relative to the repository's root. A pattern without a slash matches
/// at any depth.
fn anchor(pattern: &str) -> String {
    match pattern.strip_prefix("./").or(pattern.strip_prefix('/')) {
        Some(rooted) => rooted.into(),
        None if pattern.contains('/') => pattern.into(),
        None => format!("**/{pattern}"),
    }
}

/// Splits a hand-written list at commas and line breaks, and removes the quotes around each item. A comma
/// inside `{…}` is part of a glob and does not separate items.
pub(super) fn split(list: &str) -> Vec<String> {
    let items = yaml::lines(list).flat_map(|line| {
        let mut depth = 0i32;
        line.split(move |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        })
    });
    let items = items.map(|item| item.trim().trim_matches(['"', '\'']));
    items.filter(|item| !item.is_empty()).map(Into::into).collect()
}
