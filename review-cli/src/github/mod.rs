//! GitHub features that need git.
//!
//! [`TreeCache::source`] gives a pull request's reviewers a local copy of its files. [`pull_request_base`]
//! finds the base for a gate review (the strict review by several specialist reviewers) of the current
//! branch.
//!
//! ```no_run
//! use review_cli::{TokioTimer, github::TreeCache};
//! use review_core::Review;
//! use review_github::{Auth, GitHub};
//!
//! # async fn example(token: &str) -> Result<(), Box<dyn std::error::Error>> {
//! let pull_request = GitHub::new(Auth::token(token))?.pull_request("acme/shop#7".parse()?);
//! let source = TreeCache::new("/var/cache/review").source(pull_request);
//! let outcome = Review::new(source, TokioTimer::new()).run().await?;
//! # Ok(()) }
//! ```

mod base;
mod source;

pub use base::{LookupError, origin, pull_request_base};
pub use source::CachedPullRequest;

pub use crate::git::cache::TreeCache;
