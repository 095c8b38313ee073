//! Explains a `Blocker` (the reason why a review did not finish) to a person: what went wrong, and what to do
//! about it.

use super::{Blocker, Cause};

impl Blocker {
    /// Returns one line that says that the review did not finish, and why.
    pub fn headline(&self) -> String {
        format!("The review did not finish: {}", self.cause_in_words())
    }

    /// Returns advice on what to do so that the next run finishes.
    pub fn remedy(&self) -> &'static str {
        let Some(cause) = self.cause() else { return "Run the review again." };
        match cause {
            Cause::SourceFailed
            | Cause::PolicyUnreadable
            | Cause::GuidanceMissing
            | Cause::PublishFailed
                if self.retryable =>
            {
                "Run the review again later. If this keeps happening, check the network and the token."
            }
            Cause::Timeout => {
                "Run the review again. If it keeps running out of time, raise the time limit or review a smaller change."
            }
            Cause::SourceFailed => {
                "Check that the repository is complete, and that the token has every permission that it needs."
            }
            Cause::PolicyUnreadable => "Correct the policy file in a change of its own.",
            Cause::GuidanceMissing => "Correct the guidance file in a change of its own.",
            Cause::CheckFailed => {
                "Give the check what it could not read, such as missing commits or a linter's report."
            }
            Cause::Cancelled => "Run the review again.",
            Cause::FilterFailed => "Correct the filter, and run the review again.",
            Cause::SandboxUnusable => {
                "Install or allow what the sandbox needs, or turn proofs off."
            }
            Cause::ReviewerFailed => {
                "Check the reviewer's settings, such as its API key, endpoint, model or command."
            }
            Cause::ReviewerUnavailable => {
                "Run the review again later. If this keeps happening, check the endpoint or lower the concurrency."
            }
            Cause::NotCovered => {
                "Give the reviewer what it says it lacks, or review a smaller change."
            }
            Cause::UnattestedReviewer => {
                "Use a reviewer that is attested read-only: openai, anthropic or claude."
            }
            Cause::UnreviewedFiles => {
                "Exclude the files that need no review, or split the change into smaller ones."
            }
            Cause::ChangeTooLarge => "Run the loop on fewer files at a time.",
            Cause::TokenBudget => "Raise the limit on tokens, or review a smaller change.",
            Cause::CostBudget => "Raise the limit on cost, or review a smaller change.",
            Cause::ReplayMiss => "Record this review again.",
            Cause::RecordingFailed => "Check that the recordings can be read and written.",
            Cause::JudgeFailed => "Correct the judge, and run the loop again.",
            Cause::HostFailed => "Check the host's tools, and run the gate again.",
            Cause::CleanupFailed => "Stop the host's remaining tasks, and run the gate again.",
            Cause::BlockedEarlier => {
                "Push a new commit to skip the review, or comment `/review` to have this commit reviewed."
            }
            Cause::PublishFailed => {
                "Check that the token may write to the pull request, and run the review again. Nothing is posted twice."
            }
            Cause::Violation => {
                "Look in the change for text that gives the reviewer orders, and check the reviewer's own configuration."
            }
            Cause::WorkspaceChanged => {
                "Run the review again, and do not edit or push until it has finished."
            }
            Cause::RoundLimit => "Fix or dismiss the remaining findings, and run the loop again.",
            Cause::InvalidAnswer => {
                "Run the review again. If this keeps happening, allow more output tokens or use a stronger model."
            }
            Cause::InvalidDecisions => {
                "Make the judge accept or reject every finding, and give evidence for each rejection."
            }
        }
    }

    /// Returns the [headline](Self::headline), the message and the [remedy](Self::remedy), each on its own
    /// line. The message may hold text from a model or a diff, so escape the result before you show it.
    pub fn explanation(&self) -> String {
        format!("{}.\n{}\n{}", self.headline(), self.message, self.what_to_do())
    }

    /// Returns the [remedy](Self::remedy) with the prefix "What to do: ", which every report uses.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn what_to_do(&self) -> String {
        format!("What to do: {}", self.remedy())
    }

    /// Returns the cause as a clause, such as "it ran out of time".
    pub(super) fn cause_in_words(&self) -> &'static str {
        let Some(cause) = self.cause() else { return "something went wrong" };
        match cause {
            Cause::Timeout => "it ran out of time",
            Cause::SourceFailed => "the change could not be read",
            Cause::PolicyUnreadable => "the repository's review policy could not be read",
            Cause::GuidanceMissing => "required guidance is missing",
            Cause::CheckFailed => "a check could not run to its end",
            Cause::Cancelled => "it was cancelled",
            Cause::FilterFailed => "a filter could not say whether a finding counts",
            Cause::SandboxUnusable => "the sandbox did not pass its self-test",
            Cause::ReviewerFailed => "the reviewer failed or refused the request",
            Cause::ReviewerUnavailable => "the reviewer is overloaded or cannot be reached",
            Cause::NotCovered => "the reviewer could not read the whole change",
            Cause::UnattestedReviewer => "the reviewer is not known to be read-only",
            Cause::UnreviewedFiles => "some files could not be reviewed",
            Cause::ChangeTooLarge => "the change is too large for one reviewer",
            Cause::TokenBudget => "it reached its limit on tokens",
            Cause::CostBudget => "it reached its limit on cost",
            Cause::ReplayMiss => "an answer is missing from the recording",
            Cause::RecordingFailed => "the recordings could not be used",
            Cause::JudgeFailed => "the judge failed",
            Cause::HostFailed => "a tool of the host failed",
            Cause::CleanupFailed => "a task of the host could not be stopped",
            Cause::BlockedEarlier => "it was blocked earlier, and a skip does not lift the block",
            Cause::PublishFailed => "its result could not be posted",
            Cause::Violation => "the reviewer could not be shown to have only read the code",
            Cause::WorkspaceChanged => "the code changed while it was being reviewed",
            Cause::RoundLimit => "its last round still had findings",
            Cause::InvalidAnswer => "the reviewer's answer could not be used",
            Cause::InvalidDecisions => "the judge's decisions could not be used",
        }
    }
}
