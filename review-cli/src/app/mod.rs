//! What the `review` command is made of, for another front end: the operator's configuration, the
//! wiring that turns it into a [`Review`](review_core::Review), and the store in git's own folder.
//!
//! Unlike the rest of the libraries it reads the environment, and its messages name the command's
//! flags. Start from [`Config::from_environment`].

mod checkpoints;
mod config;
mod credentials;
mod files;
mod forges;
mod ids;
mod journal;
mod local;
mod options;
mod reports;
mod reviewers;
mod store;
mod suggestions;
mod wiring;

pub(crate) use checkpoints::Checkpoints;
pub use config::Config;
pub(crate) use files::{is_in_work_tree, read_text, variable};
pub(crate) use journal::undo_interrupted_apply;
pub use local::run_and_keep;
pub(crate) use options::{ForgeKind, Format, Options, ReviewerKind, ReviewerOptions};
pub use reports::{Reports, StoredReport};
pub use store::Store;
pub use suggestions::apply_suggestions;

/// Why the application cannot start a review. Its text says what to mend.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, an argument or a stored file is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The store cannot be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// There is no usable repository.
    #[error(transparent)]
    Source(#[from] review_core::source::SourceError),
}

macro_rules! invalid_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::Invalid(error.to_string())
            }
        }
    )*};
}

invalid_from!(
    String,
    &str,
    clap::Error,
    serde_yaml::Error,
    crate::endpoint::SetupError,
    crate::forge::SetupError,
    review_core::finding::SuggestionError,
    review_core::flow::Error,
    review_github::Error
);
