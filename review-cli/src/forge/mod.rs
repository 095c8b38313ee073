//! Pull requests on GitLab, Gitea and Forgejo.
//!
//! Create a [`Site`] for the server, and then call [`Site::pull_request`]. The code is fetched with
//! `git fetch`, and everything else uses the forge's API.
//!
//! ```no_run
//! use review_cli::{TokioTimer, forge::{Kind, Site, TreeCache}};
//! use review_core::{Review, publish::{self, PublishOptions}};
//!
//! # #[cfg(feature = "gitlab")]
//! # async fn example(token: &str) -> Result<(), Box<dyn std::error::Error>> {
//! let site = Site::new(Kind::Gitlab, "https://gitlab.com/api/v4")?.token(token);
//! let merge_request = site.pull_request("acme/web/shop!7", TreeCache::new("/var/cache/review"))?;
//! let outcome = Review::new(merge_request.clone(), TokioTimer::new()).run().await?;
//!
//! let options = PublishOptions::default().check_run("review");
//! publish::publish(&merge_request, &TokioTimer::new(), &outcome, &options).await?;
//! # Ok(()) }
//! ```

mod api;
mod checkout;
#[cfg(feature = "gitea")]
mod gitea;
#[cfg(feature = "gitlab")]
mod gitlab;
mod kind;
mod site;

pub use kind::Kind;
pub use site::{SetupError, Site};

pub use crate::git::cache::TreeCache;
