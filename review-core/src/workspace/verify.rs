//! Compares two manifests and describes their differences.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FileState, Manifest, ManifestEntry, Step};
use crate::change::CommitId;

/// The text for the `expected` or `observed` side of a mismatch when that side does not exist.
pub(super) const NOTHING: &str = "nothing";

/// One difference between the expected and the actual state of the code under review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Mismatch {
    /// The kind of difference.
    pub kind: MismatchKind,
    /// The item that differs, such as a file path, `HEAD` or `baseline`.
    pub subject: String,
    /// The state that was recorded earlier, such as a hash or a commit id.
    pub expected: String,
    /// The state that was found during verification.
    pub observed: String,
}

/// The kinds of [`Mismatch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MismatchKind {
    /// The item was recorded earlier but no longer exists.
    Missing,
    /// The item exists but was not recorded earlier.
    Extra,
    /// The item exists but differs from what was recorded.
    Stale,
    /// The file's content is as expected, but the file was staged, unstaged or committed differently.
    Mixed,
    /// The item could not be checked.
    Unverifiable,
}

impl Manifest {
    /// Compares `observed` with this manifest, and returns every difference. An empty list means that they
    /// match.
    ///
    /// Also reports a mismatch if this manifest's `snapshot_id` does not match its own content.
    pub fn verify(&self, observed: &Manifest) -> Vec<Mismatch> {
        use MismatchKind::{Extra, Missing, Mixed, Stale, Unverifiable};
        let mut mismatches = Vec::new();
        if self.snapshot_id != self.computed_id() {
            mismatches.push(Mismatch::new(
                Unverifiable,
                "snapshot_id",
                self.snapshot_id,
                self.computed_id(),
            ));
        }
        let name = |id: &Option<CommitId>| id.as_ref().map_or(NOTHING.into(), CommitId::to_string);
        for (subject, expected, observed) in [
            ("repository", &self.repository, &observed.repository),
            ("baseline", &self.baseline, &observed.baseline),
        ] {
            if expected != observed {
                mismatches.push(Mismatch::new(Stale, subject, name(expected), name(observed)));
            }
        }

        let mut unmatched: BTreeMap<_, _> =
            observed.entries.iter().map(|entry| (&entry.path, entry)).collect();
        for expected in &self.entries {
            let (kind, actual) = match unmatched.remove(&expected.path) {
                None => (Missing, NOTHING.into()),
                Some(actual) if actual == expected => continue,
                Some(actual) if actual.reviewed.file == expected.reviewed.file => {
                    (Mixed, describe(actual))
                }
                Some(actual) => (Stale, describe(actual)),
            };
            mismatches.push(Mismatch::new(kind, &expected.path, describe(expected), actual));
        }
        mismatches.extend(
            unmatched
                .into_iter()
                .map(|(path, actual)| Mismatch::new(Extra, path, NOTHING, describe(actual))),
        );

        let mut unmatched: Vec<_> = observed.context.iter().collect();
        let subject = |name| format!("context {name:?}");
        for expected in &self.context {
            let at = unmatched.iter().position(|actual| actual.name == expected.name);
            match at.map(|at| unmatched.remove(at)) {
                Some(actual) if actual == expected => {}
                Some(actual) => mismatches.push(Mismatch::new(
                    Stale,
                    subject(&actual.name),
                    expected.sha256,
                    actual.sha256,
                )),
                None => mismatches.push(Mismatch::new(
                    Missing,
                    subject(&expected.name),
                    expected.sha256,
                    NOTHING,
                )),
            }
        }
        mismatches.extend(
            unmatched
                .iter()
                .map(|actual| Mismatch::new(Extra, subject(&actual.name), NOTHING, actual.sha256)),
        );
        mismatches
    }
}

/// Describes `entry` for a `Mismatch`, as in `modified 100644 HASH, staged: added 100644 HASH`.
fn describe(entry: &ManifestEntry) -> String {
    let step = |step: &Step| {
        let mut words = format!("{:?}", step.change).to_lowercase();
        words.extend(step.renamed_from.iter().map(|from| format!(" from {from}")));
        words.extend(step.file.iter().map(|file| format!(" {file}")));
        words
    };
    let mut words = step(&entry.reviewed);
    words.extend(entry.staged.iter().map(|staged| format!(", staged: {}", step(staged))));
    words.extend(entry.unstaged.iter().map(|unstaged| format!(", unstaged: {}", step(unstaged))));
    words.extend(
        entry.conflict.iter().flatten().flatten().map(|stage| format!(", in conflict: {stage}")),
    );
    words
}

impl Mismatch {
    /// Creates a mismatch that says that `subject` should be `expected` but is `observed`.
    pub fn new(
        kind: MismatchKind,
        subject: impl fmt::Display,
        expected: impl fmt::Display,
        observed: impl fmt::Display,
    ) -> Self {
        Self {
            kind,
            subject: subject.to_string(),
            expected: expected.to_string(),
            observed: observed.to_string(),
        }
    }

    /// Describes the mismatch as something that happened during the review, such as "a.rs was changed while
    /// the review ran". The description omits content hashes.
    pub(crate) fn in_words(&self) -> String {
        let commit = |id: &str| id.parse::<CommitId>().ok().map(|id| id.short().to_string());
        let what = match (self.kind, commit(&self.expected).zip(commit(&self.observed))) {
            (_, Some((from, to))) => &format!("moved from {from} to {to}"),
            (MismatchKind::Missing, _) => "was taken out of the change",
            (MismatchKind::Extra | MismatchKind::Stale, _) => "was changed",
            (MismatchKind::Mixed, _) => "was staged, unstaged or committed",
            (MismatchKind::Unverifiable, _) => return self.to_string(),
        };
        format!("{} {what} while the review ran", self.subject)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = format!("{:?}", self.kind).to_lowercase();
        write!(
            f,
            "{} is {kind} (expected {}; observed {})",
            self.subject, self.expected, self.observed
        )
    }
}

impl fmt::Display for FileState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.mode, self.sha256)
    }
}
