//! Local git repositories as a [`Source`](review_core::source::Source) of changes to review.
//!
//! Start with [`Repository::open`]. Methods such as [`Repository::commits`], [`Repository::staged`] and
//! [`Repository::uncommitted`] then return a [`GitSource`] for the change.
//!
//! ```no_run
//! use review_cli::{TokioTimer, git::Repository};
//! use review_core::Review;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let source = Repository::open(".")?.commits().base("main");
//! let outcome = Review::new(source, TokioTimer::new()).run().await?;
//! # Ok(()) }
//! ```
//!
//! Capturing a change (reading it from the repository for a review) moves no ref and edits no file, and runs
//! none of the repository's filters, drivers or hooks. [`Repository::gate`] and [`Repository::push`] use the
//! network, and a partial or shallow clone fetches what a review needs from its own remote. Everything
//! asynchronous here needs a Tokio runtime.

mod base;
#[cfg(any(feature = "github", feature = "gitlab", feature = "gitea"))]
pub(crate) mod cache;
mod commit;
mod content;
mod conversion;
mod diff;
pub(crate) mod escalation;
#[cfg(any(feature = "github", feature = "gitlab", feature = "gitea"))]
pub(crate) mod fetch;
mod file;
mod folder;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gate;
mod history;
mod ids;
mod index;
mod merge;
mod partial;
mod past;
mod patch;
mod pins;
pub(crate) mod program;
mod promisor;
mod push;
mod references;
mod renames;
mod repository;
mod request;
mod shallow;
mod snapshot;
mod source;
mod tag;
mod trees;
mod work_tree;
mod worker;
mod workspace;

use std::error::Error;

pub use escalation::{Escalation, Retry};
pub use gate::GateBase;
pub use past::History;
pub use repository::Repository;
use review_core::{change::RepoPath, source::SourceError};
pub use source::GitSource;

type Result<T, E = SourceError> = std::result::Result<T, E>;

/// Wraps `error` in the general "cannot read the repository" error.
fn unreadable(error: impl Into<Box<dyn Error + Send + Sync>>) -> SourceError {
    SourceError::Unavailable(format!("cannot read the repository: {}", with_causes(&*error.into())))
}

/// Formats `error` with all of its causes, because gix reports the file name and the system's error only in
/// the causes.
fn with_causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut lines = Vec::from_iter(chain.map(ToString::to_string));
    lines.dedup();
    lines.join(": ")
}

/// Lists the first `shown` paths and counts the rest, as in "a, b and 3 more".
fn summarize_paths<'a>(paths: impl IntoIterator<Item = &'a RepoPath>, shown: usize) -> String {
    let mut paths = paths.into_iter();
    let names = paths.by_ref().take(shown).map(RepoPath::to_string).collect::<Vec<_>>().join(", ");
    match paths.count() {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
