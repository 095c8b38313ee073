//! The result of a review.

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

/// The result of any flow. Its JSON form is a versioned format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// The version of this format.
    pub schema_version: u32,
    /// The flow that ran.
    pub flow: Flow,
    /// It is `None` if the review was skipped and no finding fails it.
    pub verdict: Option<Verdict>,
    /// Why no reviewer read the change. Earlier findings and the built-in checks can still fail it.
    pub skipped: Option<String>,
    /// Why the review did not fully happen. With one, the verdict is `NEEDS_FIXES`.
    pub blocker: Option<Blocker>,
    /// Who reviewed, for the first role. It is attested only if the reviewers of all roles are.
    pub reviewer: ReviewerReport,
    /// What was reviewed.
    pub scope: Scope,
    /// The reviewer's prose. It decides nothing.
    pub summary: String,
    /// The findings that count, gravest first.
    pub findings: Vec<Finding>,
    /// Findings that grounding, a verifier or a person set aside.
    pub withheld: Vec<Withheld>,
    /// What became of each changed path.
    pub coverage: Coverage,
    /// The layers of guidance, lowest first.
    pub guidance: Vec<Provenance>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the run took.
    pub usage: RunUsage,
    /// The severity at which a pull request review asks for changes, after the repository's policy.
    pub request_changes_threshold: Option<Severity>,
    /// The identity of the change, flow, reviewer, guidance and settings together.
    pub fingerprint: Option<Digest>,
    /// The earlier review whose verdict this one repeats, with no reviewer called.
    pub reused: Option<Receipt>,
    /// What only the gate reports.
    pub gate: Option<GateDetails>,
    /// The completed rounds of a review-and-fix loop.
    pub rounds: Vec<Round>,
    /// What could be read of a blocked review. These do not count, and are not all there is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incomplete_findings: Vec<Finding>,
    /// Who answered for each role that was called on, and what that took.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<RoleReport>,
    /// The lowest severity that fails. The gate has none, as it goes by class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_on: Option<Severity>,
    /// The findings of a pull request's last review that have been fixed since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Fixed>,
    /// For its [receipt](Self::receipt).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reading: Option<ReadRecord>,
    /// Whether the reviewer's findings were taken from an earlier review of the same code. The checks ran
    /// again, and the verdict was computed again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub findings_reused: bool,
    /// Whether some answers were taken from a blocked run. The reviewer is then not attested.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    /// Whether it is only a trial of guidance and policy that are not merged. No merge may rest on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub work_tree_guidance: bool,
    /// What a later review must match in order to reuse the findings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub(crate) input: Option<ReviewInput>,
}

/// Who reviewed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ReviewerReport {
    /// The kind of reviewer; `checks` if there was none.
    pub kind: String,
    /// The model, if known.
    pub model: Option<String>,
    /// Whether its launch ruled out writing and delegating, and nothing contradicted that.
    pub attested: bool,
    /// Whether any answer came from a recording.
    pub replayed: bool,
}

/// One role's share of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RoleReport {
    /// `reviewer`, `verifier` or a specialist's name.
    pub role: String,
    /// Who answered for it.
    pub reviewer: ReviewerReport,
    /// How many usable answers it gave.
    pub answers: usize,
    /// What it took.
    pub usage: Usage,
}

/// What was reviewed. Everything is `None` if the change could not be captured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Scope {
    /// The trusted commit.
    pub base: Option<CommitId>,
    /// The old side.
    pub merge_base: Option<CommitId>,
    /// The new side, or the `HEAD` beneath a work tree.
    pub head: Option<CommitId>,
    /// The identity of the reviewed state.
    pub snapshot_id: Option<Digest>,
    /// The SHA-256 of the whole diff.
    pub packet_sha256: Option<Digest>,
    /// The repository's identity, where the source knows it.
    pub repository: Option<String>,
    /// What people call the base.
    pub base_name: Option<String>,
    /// What people call the head.
    pub head_name: Option<String>,
    /// Whether the new side holds edits that are not committed.
    pub uncommitted: bool,
    /// How far the source's own record of reviews had come when the run began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<u64>,
    /// The name or the URL of the pull request, if `review pr` made the report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
}

/// What became of each changed path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Coverage {
    /// The paths that a reviewer answered for.
    pub reviewed: Vec<String>,
    /// The others.
    pub omitted: Vec<Omitted>,
    /// Changed files that the source could not name. They are unreviewed.
    pub unlisted: usize,
    /// What the review had to do without.
    pub degraded: Vec<String>,
    /// Why it went without some of the repository's guidance or policy, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_guidance: Option<Missing>,
    /// What was taken over from an earlier review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Carried>,
}

/// The files that no reviewer read in this run, because they are as an earlier whole review had them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Carried {
    /// The head of that review.
    pub from: CommitId,
    /// The files. They are among those that count as reviewed.
    pub files: Vec<String>,
}

/// A changed path that no reviewer answered for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Omitted {
    /// The path.
    #[serde(flatten)]
    pub path: RepoPath,
    /// Why.
    pub reason: String,
    /// Whether leaving it out was a choice. If not, it is unreviewed.
    pub excluded: bool,
}

/// What a run took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunUsage {
    /// The tokens and the cost of all roles together.
    #[serde(flatten)]
    pub total: Usage,
    /// Wall-clock time, in milliseconds.
    pub elapsed_ms: u64,
}

impl Outcome {
    pub(super) const VERSION: u32 = 1;

    /// An outcome that is not a pass until a flow makes it one.
    pub(crate) fn new(flow: Flow) -> Self {
        Self {
            schema_version: Self::VERSION,
            flow,
            verdict: Some(Verdict::NeedsFixes),
            skipped: None,
            blocker: None,
            reviewer: ReviewerReport::nobody(),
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

    /// Makes it `NEEDS_FIXES`, for a failure after the run, such as that of posting it. An earlier
    /// blocker stays, and this one becomes a warning.
    pub fn block(&mut self, blocker: Blocker) {
        (self.verdict, self.skipped) =
            (self.threshold().decide(&self.findings, Extent::Failed), None);
        match self.blocker {
            Some(_) => self.warnings.push(blocker.message),
            None => self.blocker = Some(blocker),
        }
    }

    /// Blocks it if it is of another commit than `expected`. A job's result belongs to its event's
    /// commit, which must not borrow a later one's verdict.
    pub fn require_head(&mut self, expected: &CommitId) {
        if let Some(reviewed) = self.scope.head.clone().filter(|head| head != expected) {
            self.block(
                vec![Mismatch::new(MismatchKind::Stale, "the event's head", expected, reviewed)]
                    .into(),
            );
        }
    }

    /// 0 for a pass or nothing to review, 1 for failing findings, 3 for a blocker.
    pub fn exit_code(&self) -> u8 {
        match (&self.blocker, self.verdict) {
            (Some(_), _) => 3,
            (None, Some(Verdict::NeedsFixes)) => 1,
            (None, Some(Verdict::Pass) | None) => 0,
        }
    }

    /// Whether there is a verdict, no skip, no blocker, no unreviewed file and no guidance that could not be
    /// fetched.
    pub fn is_whole(&self) -> bool {
        self.verdict.is_some()
            && self.skipped.is_none()
            && self.blocker.is_none()
            && self.coverage.unreviewed() == 0
            && self.coverage.missing_guidance != Some(Missing::Unavailable)
    }

    /// Returns the threshold that the review went by. The gate's findings have their classes already.
    pub(crate) fn threshold(&self) -> Threshold {
        let threshold = match self.flow {
            Flow::Gate => Threshold::gate(SeverityRules::default()),
            Flow::Single | Flow::Rounds => Threshold::new(FailOn::Nothing.or_from(self.fail_on)),
        };
        threshold.requesting_changes_from(self.request_changes_threshold)
    }

    /// Returns the findings to store for the next review of this change, for
    /// [`Memory::open_findings`](crate::source::Memory::open_findings).
    ///
    /// They are the findings that count, and those that would count again if their dismissal or their filter
    /// were taken back. After a [blocked](Self::blocker) review, keep the findings that you had stored before.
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

    /// Returns what to store so that a rerun can repeat this verdict. It is `None` if there is no
    /// verdict, if the review is not about commits, or if it was replayed or only a trial.
    pub fn receipt(&self) -> Option<Receipt> {
        self.verdict.and(self.receipt_including_skips())
    }

    /// A skip without a verdict is recorded as a pass that is not whole, so no rerun can repeat it.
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
            gravest: self.findings.iter().map(|finding| finding.severity).max(),
            skipped: self.skipped.is_some(),
            reading: self.reading.clone().filter(|_| self.is_whole()),
            recap: self.is_whole().then(|| Box::new(self.recap().abridged())),
        })
    }

    /// Returns what a run that reuses this review shows of it.
    pub(crate) fn recap(&self) -> ReusedDetails {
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
    pub(crate) fn nobody() -> Self {
        Self { kind: RoleName::Checks.to_string(), model: None, attested: false, replayed: false }
    }
}

impl Coverage {
    /// How many changed files were neither reviewed nor excluded.
    pub fn unreviewed(&self) -> usize {
        self.unlisted
            .saturating_add(self.omitted.iter().filter(|omitted| !omitted.excluded).count())
    }
}
