//! What a forge says about a pull request, apart from its code and its comments.

use std::collections::HashSet;

use crate::{change::CommitId, ledger::Position};

/// The most pull requests that [`Forge::others`](super::Forge::others) returns.
pub const MAX_OTHERS: usize = 10;

/// A pull request's metadata.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pull {
    /// Its head, its base branch and its state.
    pub position: Position,
    /// A commit that the base branch was at before the pull request was merged or closed.
    pub old_base: Option<CommitId>,
    /// The repository that it is to be merged into, such as `acme/shop`.
    pub repository: Option<String>,
    /// The branch that it comes from.
    pub head_name: Option<String>,
    /// Its title.
    pub title: Option<String>,
    /// Its description.
    pub description: Option<String>,
    /// Its author's login.
    pub author: Option<String>,
    /// Its labels.
    pub labels: Vec<String>,
    /// How many files it changes, if the forge says.
    pub changed_files: Option<usize>,
}

impl Pull {
    /// A pull request of which only the position is known.
    pub fn new(position: Position) -> Self {
        Self {
            position,
            old_base: None,
            repository: None,
            head_name: None,
            title: None,
            description: None,
            author: None,
            labels: Vec::new(),
            changed_files: None,
        }
    }
}

/// The numbers for [`Forge::others`](super::Forge::others), out of those that an adapter `found`:
/// the first [`MAX_OTHERS`], without repeats and without its `own`.
pub fn other_numbers(own: u32, found: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut seen = HashSet::from([own]);
    found.into_iter().filter(|number| seen.insert(*number)).take(MAX_OTHERS).collect()
}
