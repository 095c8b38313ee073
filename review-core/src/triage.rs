//! The steps between a reviewer's answer and the verdict, for use without a [`Review`](crate::Review).
//!
//! Call [`ground`] to locate parsed findings in the code, and then use a [`Threshold`] to compute the
//! verdict. To withhold findings during a review, implement [`Filter`].

use futures_util::FutureExt as _;

pub use crate::verdict::{Filter, FilterError, SeverityRule, SeverityRules, Threshold};
use crate::{
    finding::{Finding, Findings, Grounder, assign_ids},
    source::Memory,
    verdict::Triage,
};

/// Locates the `stated` findings (as a reviewer reported them) in the code of `source`. Returns them with
/// their locations corrected, their ids assigned and identical findings merged.
///
/// If a finding's code cannot be found, the finding is withheld, which means that it does not count. The
/// exception is a finding that is severe enough to fail the review at `threshold`.
///
/// ```
/// use review_core::{finding::*, source::Memory, triage};
///
/// let source = Memory::new().added("calc.py".parse()?, "def mean(xs):\n    return sum(xs) / len(xs)\n");
/// let mut stated = Finding::new("b/calc.py".parse()?, Some(9), Severity::Low, "Divides by zero.");
/// stated.quote = Some("len(xs)".into());
///
/// let grounded = triage::ground(vec![stated], &source, &triage::Threshold::new(FailOn::Nothing));
/// assert_eq!(grounded.findings[0].location(), "calc.py:2");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn ground(stated: Vec<Finding>, source: &Memory, threshold: &Threshold) -> Findings {
    let diff = source.change().diff;
    let triage = Triage { threshold: threshold.clone(), checks: Vec::new(), filters: Vec::new() };
    let mut grounder = Grounder::new(&diff, source, diff.packet_sha256());
    let grounding = triage.ground(stated, &mut grounder);
    let mut grounded = grounding.now_or_never().expect("memory is read without waiting");
    assign_ids(&mut grounded.findings, |_| false);
    grounded
}
