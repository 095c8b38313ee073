//! The configuration and local storage of the `review` command, for use by other front ends.
//!
//! - [`Config`] reads the operator's settings and builds a [`Review`](review_core::Review) from them. Start
//!   with [`Config::from_environment`].
//! - [`Store`] records which findings the user has dismissed.
//! - [`Reports`] stores the most recent reports.
//!
//! Unlike the rest of the library, this module reads environment variables, and its error messages mention
//! the command's flags.

mod activity;
mod backtest;
mod checkpoints;
mod config;
mod credentials;
mod dependencies;
mod files;
mod forges;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod ids;
mod journal;
mod local;
mod options;
mod proofs;
mod reports;
mod reviewers;
mod sandbox;
mod sandbox_section;
mod store;
mod suggestions;
mod wiring;

pub(crate) use activity::{ActivityQuery, ActivitySourceOptions};
pub(crate) use backtest::{Results, Variant};
pub(crate) use checkpoints::Checkpoints;
pub use config::Config;
pub(crate) use files::{is_in_work_tree, read_text, variable};
pub(crate) use journal::undo_interrupted_apply;
pub(crate) use local::run_and_save;
pub(crate) use options::{ForgeKind, Format, Options, ReviewerKind, ReviewerOptions};
pub(crate) use proofs::{MAX_EVENT_BYTES, apply_tests};
pub use reports::{Reports, StoredReport};
pub use store::Store;
pub(crate) use suggestions::apply_suggestions;
#[cfg(test)]
pub(crate) use {
    config::{Section, role_names, variable_name},
    dependencies::RegistryKey,
    sandbox_section::SandboxSection,
};

/// An error in the configuration, the local storage or the repository. The message says what to fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, an argument or a stored file is invalid.
    #[error("{0}")]
    Invalid(String),
    /// A file in the local storage cannot be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The repository is missing or cannot be read.
    #[error(transparent)]
    Source(#[from] review_core::source::SourceError),
}

/// Converts each of the listed error types to [`Error::Invalid`].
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
