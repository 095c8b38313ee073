//! What a later run needs of a review in order to reuse it.

use serde::{Deserialize, Serialize};

use crate::{
    change::Digest,
    finding::{Dismissal, Finding, Withheld, WithheldCause},
    text,
};

const MAX_SUMMARY_CHARS: usize = 1000;
const MAX_TEXT_CHARS: usize = 300;
/// A receipt shares a pull request's hidden record with the findings, which need the room more.
const MAX_ABRIDGED_BYTES: usize = 4000;

/// The parts of a report that decide nothing, and that a run without a reviewer could not work out again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReusedDetails {
    pub(crate) model: Option<String>,
    pub(crate) attested: bool,
    pub(crate) summary: String,
    pub(crate) withheld: Vec<Withheld>,
    /// How many more withheld findings there were.
    pub(crate) left_out: usize,
}

/// What a reviewer was given, whichever commits it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReviewInput {
    /// Stands for the changed files, the guidance, the policy, the settings and the reviewer.
    pub(crate) digest: Digest,
    /// The dismissals that the reviewer knew of. It may have kept quiet about those findings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dismissals: Vec<String>,
}

/// A review that was kept outside a pull request.
#[derive(Clone, Debug)]
pub(crate) struct KeptReview {
    pub(crate) input: ReviewInput,
    /// Whether a live reviewer read the whole change, under the trusted commit's guidance.
    pub(crate) is_reusable: bool,
    pub(crate) findings: Vec<Finding>,
    pub(crate) degraded: Vec<String>,
    pub(crate) recap: ReusedDetails,
}

impl ReusedDetails {
    /// Shortens it for a receipt. Dismissed and filtered findings are dropped, because the ledger has them.
    pub(crate) fn abridged(self) -> Self {
        let summary = text::shorten(&self.summary, MAX_SUMMARY_CHARS).into_owned();
        let is_wanted = |it: &&Withheld| {
            matches!(it.cause, Some(WithheldCause::Ungrounded | WithheldCause::Refuted))
        };
        let mut withheld = Vec::from_iter(self.withheld.iter().filter(is_wanted).map(abridged));
        let (count, mut bytes) = (withheld.len(), summary.len());
        withheld.retain(|it| {
            bytes += serde_json::to_vec(it).unwrap_or_default().len();
            bytes <= MAX_ABRIDGED_BYTES
        });
        Self { summary, left_out: count - withheld.len(), withheld, ..self }
    }
}

impl ReviewInput {
    pub(crate) fn new(digest: Digest, dismissals: &[Dismissal]) -> Self {
        let name = |dismissal: &Dismissal| format!("{} {}", dismissal.id, dismissal.severity);
        Self { digest, dismissals: dismissals.iter().map(name).collect() }
    }

    /// Returns whether every dismissal that its reviewer knew of still holds in `later`.
    pub(crate) fn dismissals_hold_in(&self, later: &Self) -> bool {
        self.dismissals.iter().all(|dismissal| later.dismissals.contains(dismissal))
    }
}

fn abridged(withheld: &Withheld) -> Withheld {
    let Withheld { finding, reason, cause, .. } = withheld;
    let short = |text: &str| text::shorten(text, MAX_TEXT_CHARS).into_owned();
    let finding = Finding {
        id: finding.id.clone(),
        role: finding.role.clone(),
        side: finding.side,
        end_line: finding.end_line,
        ..Finding::new(finding.path.clone(), finding.line, finding.severity, short(&finding.body))
    };
    Withheld { finding, reason: short(reason), cause: *cause, dismissal: None }
}
