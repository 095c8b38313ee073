//! What can be found without a model. Checks run in every flow, and their findings show even when
//! the review is blocked.

mod bidi;
mod built_in;
mod credentials;
pub(crate) mod history;
mod lint;
mod lockfile;
mod whole_file;

use async_trait::async_trait;

pub(crate) use built_in::BuiltIn;
pub use lint::{Lint, LintError};

use crate::{change::FileDiff, finding::Finding, secrets, snapshot::Snapshot};

/// Whether `text` holds a secret that would be masked in a prompt.
pub fn contains_secret(text: &str) -> bool {
    secrets::mask(text) != text
}

/// Why a [`Check`] did not run to its end. It blocks the review.
pub type CheckError = Box<dyn std::error::Error + Send + Sync>;

/// A source of findings that are facts, such as a linter. No verifier is asked about them.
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
    /// What its findings are reported under: lower-case letters, digits and hyphens.
    fn name(&self) -> &str;

    /// Whatever decides its findings besides the change. It is only ever hashed: a review is
    /// repeated when it differs.
    fn configuration(&self) -> String {
        String::new()
    }

    /// All of its findings in `files`, which are the changed ones that are not excluded. The model
    /// is told of them, and an earlier one that is not among them is closed.
    async fn run(
        &self,
        files: &[&FileDiff],
        snapshot: &dyn Snapshot,
    ) -> Result<Vec<Finding>, CheckError>;
}
