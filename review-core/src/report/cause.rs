//! The machine-readable reasons why a review could not be completed.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The broad category of a [`Blocker`](super::Blocker).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum BlockerCode {
    /// The review could not be completed, for example because of a timeout, a crash, a network error, an
    /// exhausted budget, a truncated prompt or an unreviewed file.
    #[serde(rename = "REVIEW_INFRASTRUCTURE_BLOCKED")]
    Infrastructure,
    /// A reviewer tried to write files or to delegate to another agent, or could not show that it did
    /// neither.
    #[serde(rename = "REVIEW_ORCHESTRATION_VIOLATION")]
    Violation,
    /// The code changed while it was reviewed.
    #[serde(rename = "WORKSPACE_MISMATCH")]
    WorkspaceMismatch,
    /// The review-and-fix loop reached its round limit while findings that the judge had accepted were still
    /// unfixed.
    #[serde(rename = "REVIEW_SAFETY_LIMIT_REACHED")]
    SafetyLimit,
    /// A reviewer's answer or a judge's decisions were not in the required format.
    #[serde(rename = "INVALID_REVIEW_RESULT")]
    InvalidResult,
}

impl fmt::Display for BlockerCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Defines [`Cause`] from a list that gives each variant, its name in reports and its [`BlockerCode`].
macro_rules! causes {
    ($($(#[$doc:meta])* $name:ident = $word:literal in $code:ident,)*) => {
        /// The specific reason why a review could not be completed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Cause {
            $($(#[$doc])* $name,)*
        }

        impl Cause {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];

            /// Returns the name of this cause in a JSON report, such as `timeout`.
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
    /// A step exceeded its deadline, or the run exceeded its `max_time`.
    Timeout = "timeout" in Infrastructure,
    /// The calling program cancelled the run.
    Cancelled = "cancelled" in Infrastructure,
    /// The change could not be read.
    SourceFailed = "source_failed" in Infrastructure,
    /// The repository's policy could not be fetched or parsed, so no code was sent to a reviewer.
    PolicyUnreadable = "policy_unreadable" in Infrastructure,
    /// Some guidance could not be loaded, and the operator set `require_guidance`.
    GuidanceMissing = "guidance_missing" in Infrastructure,
    /// A check (a rule that produces findings without a model) did not finish.
    CheckFailed = "check_failed" in Infrastructure,
    /// A `Filter` failed while deciding whether a finding counts towards the verdict.
    FilterFailed = "filter_failed" in Infrastructure,
    /// Proofs were asked for, but the sandbox cannot start or does not isolate. No code from the change was run.
    SandboxUnusable = "sandbox_unusable" in Infrastructure,
    /// A reviewer crashed or is misconfigured, or its request was refused.
    ReviewerFailed = "reviewer_failed" in Infrastructure,
    /// A reviewer is temporarily overloaded or unreachable.
    ReviewerUnavailable = "reviewer_unavailable" in Infrastructure,
    /// A reviewer reported that it could not review the entire change.
    NotCovered = "fatal_coverage_error" in Infrastructure,
    /// The review-and-fix loop was given a reviewer that is not attested, that is, not shown to be read-only.
    UnattestedReviewer = "unattested_reviewer" in Infrastructure,
    /// Some changed files were neither reviewed nor excluded.
    UnreviewedFiles = "unreviewed_files" in Infrastructure,
    /// The change is too large for the single reviewer of a review-and-fix loop.
    ChangeTooLarge = "change_too_large" in Infrastructure,
    /// The run exceeded its token limit.
    TokenBudget = "token_budget" in Infrastructure,
    /// The run exceeded its cost limit.
    CostBudget = "cost_budget" in Infrastructure,
    /// The review is being replayed from recorded model answers, and none was recorded for one of its
    /// prompts.
    ReplayMiss = "replay_miss" in Infrastructure,
    /// The recorded model answers, from which a review can be replayed, could not be read or written.
    RecordingFailed = "recording_failed" in Infrastructure,
    /// The judge, which accepts or rejects findings in a review-and-fix loop, failed.
    JudgeFailed = "judge_failed" in Infrastructure,
    /// A tool of the host failed. The host is the agent application that runs the reviewers as its own tasks.
    HostFailed = "host_failed" in Infrastructure,
    /// A reviewer task that was started on the host application may still be running.
    CleanupFailed = "cleanup_failed" in Infrastructure,
    /// The policy skips the pull request, but an earlier review of the same commit was blocked.
    BlockedEarlier = "blocked_earlier" in Infrastructure,
    /// The review could not be posted.
    PublishFailed = "publish_failed" in Infrastructure,
    /// A reviewer tried to write files or to delegate to another agent, or could not show that it did
    /// neither.
    Violation = "violation" in Violation,
    /// The code changed while it was reviewed.
    WorkspaceChanged = "workspace_changed" in WorkspaceMismatch,
    /// The review-and-fix loop reached its round limit while findings that the judge had accepted were still
    /// unfixed.
    RoundLimit = "round_limit" in SafetyLimit,
    /// A reviewer's answer was invalid.
    InvalidAnswer = "invalid_answer" in InvalidResult,
    /// The judge's decisions in a review-and-fix loop were invalid.
    InvalidDecisions = "invalid_decisions" in InvalidResult,
}
