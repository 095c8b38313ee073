//! What only the gate or only the rounds report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{change::Digest, finding::Finding, ledger::Entry};

/// What only the gate reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GateDetails {
    /// 1, or one more than the previous report's.
    pub pass: u32,
    /// The size of the whole diff, whose hash is the scope's `packet_sha256`.
    pub packet_bytes: usize,
    /// The specialists that answered.
    pub roles: Vec<String>,
    /// What they thought was done well.
    pub strengths: Vec<String>,
    /// What became of the previous report's Critical and Important findings.
    pub previous: Vec<PreviousFinding>,
    /// Whether failing findings are still changing at the third pass or later, so that a person
    /// should decide.
    pub churn: bool,
    /// The earlier findings as this pass began. The next pass needs them to reopen one that has ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub(crate) ledger: Vec<Entry>,
}

/// A finding of the previous pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PreviousFinding {
    /// Its id.
    pub id: String,
    /// Where it was.
    pub location: String,
    /// What it said.
    pub body: String,
    /// What became of it.
    pub status: PreviousStatus,
}

/// What became of an [`PreviousFinding`] finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PreviousStatus {
    /// The change was edited, and a verifier no longer finds it.
    Fixed,
    /// It still counts.
    Remaining,
    /// A person dismissed it, or a verifier refuted it in the unedited change.
    Dismissed,
}

/// A round whose review passed validation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Round {
    /// Counted from 1.
    pub number: u32,
    /// The state that it reviewed.
    pub snapshot_id: Digest,
    /// The reviewer's execution.
    pub execution_id: String,
    /// How many blobs were new to this round's payload.
    pub blobs_transferred: usize,
    /// What the reviewer found.
    pub findings: Vec<Finding>,
    /// The decision on each finding.
    pub decisions: Vec<Decision>,
}

/// A judge's decision on one finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Decision {
    /// The finding's id.
    pub id: String,
    /// Whether it is to be repaired.
    pub decision: Ruling,
    /// Why. A rejection needs it.
    pub evidence: Option<String>,
}

/// The two things that a judge can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    /// The finding is right.
    Accept,
    /// The finding is wrong.
    Reject,
}

impl GateDetails {
    pub(crate) fn new(pass: u32) -> Self {
        let (packet_bytes, roles, strengths, previous, churn, ledger) = Default::default();
        Self { pass, packet_bytes, roles, strengths, previous, churn, ledger }
    }
}

impl Decision {
    /// `finding` is to be repaired.
    pub fn accept(finding: &Finding) -> Self {
        Self { id: finding.id.clone(), decision: Ruling::Accept, evidence: None }
    }

    /// `finding` is wrong, as `evidence` shows.
    pub fn reject(finding: &Finding, evidence: impl Into<String>) -> Self {
        Self { id: finding.id.clone(), decision: Ruling::Reject, evidence: Some(evidence.into()) }
    }
}
