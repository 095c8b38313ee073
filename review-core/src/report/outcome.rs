//! Defines [`Outcome`], the result of a review, and the types of its fields.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blocker, GateDetails, Round};
use crate::{
    change::{CommitId, Digest, RepoPath},
    finding::{FailOn, Finding, Fixed, Severity, Withheld, WithheldCause},
    guidance::{Missing, Provenance},
    ledger::{Flow, ReadRecord, Receipt, ReusedDetails, ReviewInput},
    role::RoleName,
    usage::Usage,
    verdict::{Extent, SeverityRules, Threshold, Verdict},
    workspace::{Mismatch, MismatchKind},
};

/// The result of a review: the verdict, the findings, and a record of what was reviewed.
///
/// Every kind of review (see `Flow`) returns this type. Its JSON format is versioned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// The version of the JSON report format.
    pub schema_version: u32,
    /// The kind of review that ran.
    pub flow: Flow,
    /// Whether the change passed. There is no verdict if the review was skipped and no finding fails it.
    pub verdict: Option<Verdict>,
    /// The reason why the review was skipped, if it was. A skipped review can still fail because of earlier
    /// findings or the built-in checks.
    pub skipped: Option<String>,
    /// The reason why the review could not be completed, if any. When this is set, the verdict is
    /// `NEEDS_FIXES`.
    pub blocker: Option<Blocker>,
    /// The reviewer that ran. If several roles ran (see `roles`), this is the first role's reviewer, but its
    /// `attested` field is true only if the reviewers of all roles other than the prover were shown to be
    /// read-only.
    pub reviewer: ReviewerReport,
    /// The commits and the content that were reviewed.
    pub scope: Scope,
    /// The reviewer's summary of the change. The summary does not affect the verdict.
    pub summary: String,
    /// The findings that the verdict is based on, most severe first.
    pub findings: Vec<Finding>,
    /// The findings that do not affect the verdict, each with the reason. For example, a finding could not be
    /// matched to the code, a verifier refuted it, or a person dismissed it.
    pub withheld: Vec<Withheld>,
    /// Which changed paths were reviewed, and which were not.
    pub coverage: Coverage,
    /// The source of each piece of guidance (instructions on what the reviewer should look for), in the order
    /// in which the pieces were added.
    pub guidance: Vec<Provenance>,
    /// Messages about problems that did not stop the review.
    pub warnings: Vec<String>,
    /// The tokens, cost and time that the run used.
    pub usage: RunUsage,
    /// The lowest severity at which a pull request review requests changes, after applying the repository's
    /// policy.
    pub request_changes_threshold: Option<Severity>,
    /// A hash of the change, the kind of review, the reviewer, the guidance and the settings.
    pub fingerprint: Option<Digest>,
    /// The record of the earlier review whose verdict was reused, if any. When this is set, no reviewer was
    /// called.
    pub reused: Option<Receipt>,
    /// Additional results of the gate flow, which is a review by several specialists.
    pub gate: Option<GateDetails>,
    /// The completed rounds of a review-and-fix loop.
    pub rounds: Vec<Round>,
    /// The findings that could be recovered from a review that did not finish. They do not affect the
    /// verdict, and the list may be incomplete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incomplete_findings: Vec<Finding>,
    /// The reviewer and the usage of each role that was called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<RoleReport>,
    /// The lowest severity that fails the review. A gate review does not set this, because it decides by each
    /// finding's class (Critical, Important or Suggestion).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_on: Option<Severity>,
    /// The findings of the pull request's previous review that have since been fixed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Fixed>,
    /// A record of what the reviewer read, which lets a later review skip unchanged files. It is copied into
    /// the [receipt](Self::receipt).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reading: Option<ReadRecord>,
    /// Whether the reviewer's findings were taken from an earlier review of the same code. The checks ran
    /// again, and the verdict was computed again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub findings_reused: bool,
    /// Whether some reviewer answers were reused from an earlier run that did not finish. If so,
    /// `reviewer.attested` is false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    /// Whether the review was a trial of the unmerged guidance and policy in the work tree. The verdict of a
    /// trial must not be used to allow a merge.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub work_tree_guidance: bool,
    /// The inputs of this review. A later review can reuse the findings only if its inputs match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub(crate) input: Option<ReviewInput>,
}

/// A description of the reviewer that produced the findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ReviewerReport {
    /// The kind of reviewer, or `checks` if no reviewer ran.
    pub kind: String,
    /// The name of the model, if known.
    pub model: Option<String>,
    /// Whether the reviewer was started without any way to write or to delegate to another agent, and nothing
    /// during the run contradicted that.
    pub attested: bool,
    /// Whether any answer came from a recording.
    pub replayed: bool,
}

/// The reviewer and the usage of one role in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RoleReport {
    /// The name of the role: `reviewer`, `verifier`, `prover` or the name of a specialist.
    pub role: String,
    /// The reviewer that performed the role.
    pub reviewer: ReviewerReport,
    /// The number of valid answers that the role gave.
    pub answers: usize,
    /// The tokens and the cost that the role used.
    pub usage: Usage,
    /// The sandbox in which the role could write files and run commands. Only the prover has one, and the
    /// prover is never attested as read-only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
}

/// The commits and the content that were reviewed. The optional fields are unset if the change could not be
/// read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Scope {
    /// The tip of the base branch. Guidance and policy are read from this commit.
    pub base: Option<CommitId>,
    /// The commit that the change is compared with.
    pub merge_base: Option<CommitId>,
    /// The reviewed commit. For a review of uncommitted work, this is the work tree's `HEAD`.
    pub head: Option<CommitId>,
    /// A hash that identifies the reviewed content.
    pub snapshot_id: Option<Digest>,
    /// The SHA-256 of the complete diff.
    pub packet_sha256: Option<Digest>,
    /// An identifier of the repository, if the source of the change provides one.
    pub repository: Option<String>,
    /// The display name of the base, such as a branch name.
    pub base_name: Option<String>,
    /// The display name of the head, such as a branch name.
    pub head_name: Option<String>,
    /// Whether the reviewed content includes uncommitted edits.
    pub uncommitted: bool,
    /// The id of the bot's newest review on the pull request when this run began, or 0 if there was none. It
    /// is used to detect reviews that were posted during the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<u64>,
    /// The name or the URL of the pull request, if `review pr` made the report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// The address of the forge that has that pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge: Option<String>,
}

/// A record of which changed paths were reviewed, and why the other paths were not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Coverage {
    /// The changed paths that were reviewed.
    pub reviewed: Vec<String>,
    /// The changed paths that were not reviewed, each with the reason.
    pub omitted: Vec<Omitted>,
    /// The number of changed files whose paths the source could not list. These files count as unreviewed.
    pub unlisted: usize,
    /// A message for each input that the review should have had but did not, such as a guidance file. Such a
    /// review can still pass.
    pub degraded: Vec<String>,
    /// Whether the checks could not read a part of the change, and `allow_partial` let the review go on.
    /// `degraded` names those parts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_gaps: bool,
    /// The reason why some of the repository's guidance or policy was not used, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_guidance: Option<Missing>,
    /// The files that were not reviewed again because an earlier review covered them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Carried>,
}

/// The files that no reviewer read in this run, because they have not changed since an earlier complete
/// review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Carried {
    /// The head commit of the earlier review.
    pub from: CommitId,
    /// The paths of the unchanged files. They are also listed in the coverage's `reviewed` field.
    pub files: Vec<String>,
}

/// A changed path that was not reviewed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Omitted {
    /// The path of the changed file.
    #[serde(flatten)]
    pub path: RepoPath,
    /// The reason why the file was not reviewed.
    pub reason: String,
    /// Whether the file was excluded on purpose. If false, the file counts as unreviewed.
    pub excluded: bool,
}

/// The tokens, cost and time that a run used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunUsage {
    /// The tokens and the cost of all roles together.
    #[serde(flatten)]
    pub total: Usage,
    /// The cost of the requests whose cost is known, in US dollars. It is set only if that is a part of the
    /// requests, for example after an interruption. The total then has no `cost_usd`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd_at_least: Option<f64>,
    /// Wall-clock time, in milliseconds.
    pub elapsed_ms: u64,
}

impl Outcome {
    /// The version of the JSON report format, which a report stores as `schema_version`.
    pub(super) const VERSION: u32 = 1;

    /// Creates an empty outcome. The verdict starts as `NEEDS_FIXES`, so a review cannot pass unless the code
    /// that runs it sets the verdict.
    pub(crate) fn new(flow: Flow) -> Self {
        Self {
            schema_version: Self::VERSION,
            flow,
            verdict: Some(Verdict::NeedsFixes),
            skipped: None,
            blocker: None,
            reviewer: ReviewerReport::checks_only(),
            scope: Scope::default(),
            summary: String::new(),
            findings: Vec::new(),
            withheld: Vec::new(),
            coverage: Coverage::default(),
            guidance: Vec::new(),
            warnings: Vec::new(),
            usage: RunUsage::default(),
            request_changes_threshold: None,
            fingerprint: None,
            reused: None,
            gate: None,
            rounds: Vec::new(),
            incomplete_findings: Vec::new(),
            roles: Vec::new(),
            fail_on: None,
            fixed: Vec::new(),
            reading: None,
            findings_reused: false,
            resumed: false,
            work_tree_guidance: false,
            input: None,
        }
    }

    /// Records a failure that happened after the review, such as a failure to post it, and sets the verdict
    /// to `NEEDS_FIXES`.
    ///
    /// If the outcome already has a blocker, the message of `blocker` is added as a warning instead.
    pub fn block(&mut self, blocker: Blocker) {
        (self.verdict, self.skipped) =
            (self.threshold().decide(&self.findings, Extent::Failed), None);
        match self.blocker {
            Some(_) => self.warnings.push(blocker.message),
            None => self.blocker = Some(blocker),
        }
    }

    /// Fails the outcome with a `Blocker` if the reviewed head commit is not `expected`.
    ///
    /// Use this in CI, where a job's result is attached to the commit that triggered the job. Otherwise that
    /// commit could pass because a later commit was reviewed.
    pub fn require_head(&mut self, expected: &CommitId) {
        if let Some(reviewed) = self.scope.head.clone().filter(|head| head != expected) {
            self.block(
                vec![Mismatch::new(MismatchKind::Stale, "the event's head", expected, reviewed)]
                    .into(),
            );
        }
    }

    /// Returns the process exit code: 0 for a pass or nothing to review, 1 for failing findings, and 3 for a
    /// review that could not be completed.
    pub fn exit_code(&self) -> u8 {
        match (&self.blocker, self.verdict) {
            (Some(_), _) => 3,
            (None, Some(Verdict::NeedsFixes)) => 1,
            (None, Some(Verdict::Pass) | None) => 0,
        }
    }

    /// Returns whether the review is complete. A complete review has a verdict, was not skipped or blocked,
    /// left no file unreviewed and no part of the change unchecked, and could fetch all guidance.
    pub fn is_whole(&self) -> bool {
        self.verdict.is_some()
            && self.skipped.is_none()
            && self.blocker.is_none()
            && self.coverage.unreviewed() == 0
            && !self.coverage.has_gaps
            && self.coverage.missing_guidance != Some(Missing::Unavailable)
    }

    /// Returns the threshold that decides which findings fail this review. A gate review (a review by several
    /// specialists) may have used custom `SeverityRules`. The default rules are enough here, because the
    /// rules only assign a `Class`, and each finding already has one.
    pub(crate) fn threshold(&self) -> Threshold {
        let threshold = match self.flow {
            Flow::Gate => Threshold::gate(SeverityRules::default()),
            Flow::Single | Flow::Rounds => {
                Threshold::new(FailOn::Nothing.tightened_to(self.fail_on))
            }
        };
        threshold.requesting_changes_from(self.request_changes_threshold)
    }

    /// Returns the findings to store for the next review of this change, for
    /// [`Memory::open_findings`](crate::source::Memory::open_findings).
    ///
    /// The result contains [`findings`](Self::findings), and also the dismissed and filtered findings, which
    /// apply again if the dismissal or the filter is removed. After a [blocked](Self::blocker) review, do not
    /// replace the findings that you stored earlier.
    pub fn open_findings(&self) -> Vec<Finding> {
        let set_aside = self.withheld.iter().filter(|withheld| {
            matches!(withheld.cause, Some(WithheldCause::Dismissed | WithheldCause::Filtered))
        });
        self.findings.iter().chain(set_aside.map(|withheld| &withheld.finding)).cloned().collect()
    }

    /// Returns a sentence about how the verdict contradicts the rest of the outcome, if it does.
    pub(crate) fn contradiction(&self) -> Option<&'static str> {
        let threshold = self.threshold();
        match self.verdict {
            Some(Verdict::NeedsFixes) => None,
            _ if self.blocker.is_some() => {
                Some("the outcome has a blocker, and a verdict other than NEEDS_FIXES")
            }
            _ if self.findings.iter().any(|finding| threshold.fails(finding)) => {
                Some("the outcome has a failing finding, and a verdict other than NEEDS_FIXES")
            }
            Some(Verdict::Pass) if self.skipped.is_some() => {
                Some("the outcome says that the review was skipped, and also that it passed")
            }
            _ => None,
        }
    }

    /// Returns the findings that a person has dismissed.
    pub fn dismissed(&self) -> impl Iterator<Item = &Withheld> {
        self.withheld.iter().filter(|withheld| withheld.cause == Some(WithheldCause::Dismissed))
    }

    /// Returns a record of this review, which you can store so that a rerun can reuse the verdict.
    ///
    /// Returns `None` if there is no verdict, if the review included uncommitted work, if it was replayed
    /// from a recording, or if it was a trial of unmerged guidance.
    pub fn receipt(&self) -> Option<Receipt> {
        self.verdict.and(self.receipt_including_skips())
    }

    /// Like [`Self::receipt`], but also returns a receipt for a skipped review without a verdict. That
    /// receipt records an incomplete pass, which a rerun cannot reuse.
    pub(crate) fn receipt_including_skips(&self) -> Option<Receipt> {
        if self.work_tree_guidance {
            return None;
        }
        if self.reused.is_some() || self.scope.uncommitted || self.reviewer.replayed {
            return self.reused.clone();
        }
        Some(Receipt {
            head: self.scope.head.clone()?,
            merge_base: self.scope.merge_base.clone().or(self.scope.head.clone())?,
            flow: self.flow,
            reviewer: self.reviewer.kind.clone(),
            fingerprint: self.fingerprint?,
            verdict: self.verdict.unwrap_or(Verdict::Pass),
            whole: self.is_whole(),
            findings: self.findings.len(),
            highest_severity: self.findings.iter().map(|finding| finding.severity).max(),
            skipped: self.skipped.is_some(),
            reading: self.reading.clone().filter(|_| self.is_whole()),
            reused_details: self.is_whole().then(|| Box::new(self.reused_details().abridged())),
        })
    }

    /// Returns the details of this review that a later run displays when it reuses the review.
    pub(crate) fn reused_details(&self) -> ReusedDetails {
        ReusedDetails {
            model: self.reviewer.model.clone(),
            attested: self.reviewer.attested,
            summary: self.summary.clone(),
            withheld: self.withheld.clone(),
            left_out: 0,
        }
    }
}

impl ReviewerReport {
    /// Creates the value for a run in which no reviewer was called.
    pub(crate) fn checks_only() -> Self {
        Self { kind: RoleName::Checks.to_string(), model: None, attested: false, replayed: false }
    }
}

impl Coverage {
    /// Returns the number of changed files that were neither reviewed nor excluded.
    pub fn unreviewed(&self) -> usize {
        self.unlisted
            .saturating_add(self.omitted.iter().filter(|omitted| !omitted.excluded).count())
    }
}
