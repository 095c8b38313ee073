use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kinds of [`Blocker`](super::Blocker).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum BlockerCode {
    /// A timeout, crash, transport failure, spent budget, shortened prompt or unreviewed file.
    #[serde(rename = "REVIEW_INFRASTRUCTURE_BLOCKED")]
    Infrastructure,
    /// A reviewer tried to write or delegate, or could not show that it did not.
    #[serde(rename = "REVIEW_ORCHESTRATION_VIOLATION")]
    Violation,
    /// The code changed while it was reviewed.
    #[serde(rename = "WORKSPACE_MISMATCH")]
    WorkspaceMismatch,
    /// The last round still had accepted findings.
    #[serde(rename = "REVIEW_SAFETY_LIMIT_REACHED")]
    SafetyLimit,
    /// An answer was not in the required form.
    #[serde(rename = "INVALID_REVIEW_RESULT")]
    InvalidResult,
}

impl fmt::Display for BlockerCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

macro_rules! causes {
    ($($(#[$doc:meta])* $name:ident = $word:literal in $code:ident,)*) => {
        /// What blocked a review, for programs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Cause {
            $($(#[$doc])* $name,)*
        }

        impl Cause {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];

            /// Its word in a report.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => $word,)*
                }
            }

            pub(crate) fn code(self) -> BlockerCode {
                match self {
                    $(Self::$name => BlockerCode::$code,)*
                }
            }
        }
    };
}

causes! {
    /// A step passed its deadline, or the run passed its `max_time`.
    Timeout = "timeout" in Infrastructure,
    /// The embedder cancelled the run.
    Cancelled = "cancelled" in Infrastructure,
    /// The change could not be read.
    SourceFailed = "source_failed" in Infrastructure,
    /// The policy could not be fetched or read, so nothing was sent.
    PolicyUnreadable = "policy_unreadable" in Infrastructure,
    /// Guidance is missing, and the operator requires it.
    GuidanceMissing = "guidance_missing" in Infrastructure,
    /// A check did not run to its end.
    CheckFailed = "check_failed" in Infrastructure,
    /// A filter could not say whether a finding counts.
    FilterFailed = "filter_failed" in Infrastructure,
    /// A reviewer crashed, was refused or is set up wrongly.
    ReviewerFailed = "reviewer_failed" in Infrastructure,
    /// A reviewer is overloaded or unreachable for now.
    ReviewerUnavailable = "reviewer_unavailable" in Infrastructure,
    /// A reviewer said that it could not cover the change.
    NotCovered = "fatal_coverage_error" in Infrastructure,
    /// The rounds were given a reviewer that is not attested.
    UnattestedReviewer = "unattested_reviewer" in Infrastructure,
    /// The rest was reviewed, but some files were not.
    UnreviewedFiles = "unreviewed_files" in Infrastructure,
    /// The change does not fit one reviewer of the rounds.
    ChangeTooLarge = "change_too_large" in Infrastructure,
    /// The run passed its limit on tokens.
    TokenBudget = "token_budget" in Infrastructure,
    /// The run passed its limit on money.
    CostBudget = "cost_budget" in Infrastructure,
    /// No answer is recorded for a prompt.
    ReplayMiss = "replay_miss" in Infrastructure,
    /// Recordings could not be read or written.
    RecordingFailed = "recording_failed" in Infrastructure,
    /// The rounds' judge crashed.
    JudgeFailed = "judge_failed" in Infrastructure,
    /// A host's tool failed.
    HostFailed = "host_failed" in Infrastructure,
    /// A host's task may have outlived the run.
    CleanupFailed = "cleanup_failed" in Infrastructure,
    /// The review could not be posted.
    PublishFailed = "publish_failed" in Infrastructure,
    /// A reviewer left its boundary.
    Violation = "violation" in Violation,
    /// The code changed while it was reviewed.
    WorkspaceChanged = "workspace_changed" in WorkspaceMismatch,
    /// The last round still had accepted findings.
    RoundLimit = "round_limit" in SafetyLimit,
    /// An answer could not be used.
    InvalidAnswer = "invalid_answer" in InvalidResult,
    /// A judge's decisions could not be used.
    InvalidDecisions = "invalid_decisions" in InvalidResult,
}
