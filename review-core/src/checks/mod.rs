//! Checks, which produce findings without a model.
//!
//! Checks run in every kind of review, and their findings are shown even when the review could not be
//! completed. The built-in checks look for credentials, conflict markers, bidirectional control characters,
//! suspicious lockfile edits and compiled code. Implement [`Check`] to add your own, or use [`Lint`] to
//! report a linter's results.

mod bidi;
mod built_in;
mod credentials;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
pub(crate) mod history;
mod lint;
mod lockfile;
mod whole_file;

use async_trait::async_trait;

pub(crate) use built_in::BuiltIn;
pub use lint::{Lint, LintError};

use crate::{change::FileDiff, finding::Finding, secrets, snapshot::Snapshot};

/// Returns whether `text` contains a secret that would be masked in a prompt.
pub fn contains_secret(text: &str) -> bool {
    secrets::mask(text) != text
}

/// The error that a [`Check`] returns when it cannot finish. The review then counts as incomplete, and cannot
/// pass.
pub type CheckError = Box<dyn std::error::Error + Send + Sync>;

/// A rule that produces findings without a model, such as a linter.
///
/// A check's findings are taken as true. They are not sent to a verifier, the model that tries to refute a
/// reviewer's findings.
///
/// ```
/// use review_core::{async_trait, change::FileDiff, checks::*, finding::*, source::Snapshot};
///
/// struct NoPrints;
///
/// #[async_trait]
/// impl Check for NoPrints {
///     fn name(&self) -> &str {
///         "no-prints"
///     }
///
///     async fn run(&self, files: &[&FileDiff], _: &dyn Snapshot) -> Result<Vec<Finding>, CheckError> {
///         let mut findings = Vec::new();
///         for file in files {
///             for line in file.hunks().iter().flat_map(|hunk| hunk.lines()) {
///                 if line.old.is_none() && line.text.trim_ascii().starts_with(b"print(") {
///                     findings.push(Finding::new(file.path().clone(), line.new, Severity::High, "Use the log."));
///                 }
///             }
///         }
///         Ok(findings)
///     }
/// }
/// ```
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Check: Send + Sync {
    /// Returns the name under which the check's findings are reported. It may contain only lower-case
    /// letters, digits and hyphens.
    fn name(&self) -> &str;

    /// Returns a text that represents the check's configuration, such as its settings. Include everything
    /// that affects the findings, except for the change under review. The text is only hashed, and never
    /// shown. If the text changes, the result of an earlier review is not reused.
    fn configuration(&self) -> String {
        String::new()
    }

    /// Returns all of the check's findings in `files`, which are the changed files that are not excluded.
    ///
    /// The reviewer is told about these findings. If this check reported a finding in an earlier review and
    /// does not return it again, that finding is closed.
    async fn run(
        &self,
        files: &[&FileDiff],
        snapshot: &dyn Snapshot,
    ) -> Result<Vec<Finding>, CheckError>;
}
