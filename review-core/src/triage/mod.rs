//! From what was stated to what counts: ground, recognise, merge, set aside, carry, verify.
//!
//! No other module says what fails a review, or what is carried to the next.

mod bar;
mod earlier;
mod fixes;
mod later;
mod rules;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub use bar::Bar;
pub(crate) use bar::requests_changes;
use earlier::{Earlier, Kinship};
pub(crate) use fixes::{bare, bare_code};
use futures_util::FutureExt as _;
pub use rules::{SeverityRule, SeverityRules};

use crate::{
    change::{Digest, RepoPath},
    finding::{
        Class, Dismissal, Finding, Grounder, Placement, Severity, Verification, Withheld,
        assign_ids, group_alike, make_ids_unique, merge_by_id, merge_duplicates, name_by_words,
    },
    notes::Notes,
    report::{Decision, Fixed, Receipt, Ruled, Verdict},
    role::RoleName,
    snapshot::Snapshot,
    source::{Change, Memory},
};

/// Sets findings aside by the embedder's own rule, before the verdict. They stay in the report.
#[auto_impl::auto_impl(Box, Arc)]
pub trait Filter: Send + Sync {
    /// What the report calls it. A review is repeated under another name, so change the name with
    /// the rule.
    fn name(&self) -> &str;

    /// Why `finding` does not count, or `None` if it does.
    fn set_aside(&self, finding: &Finding) -> Option<String>;
}

/// Findings that have been tied to their code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Grounded {
    /// Those that count, each once and with its id.
    pub findings: Vec<Finding>,
    /// The others.
    pub withheld: Vec<Withheld>,
    /// Those of a pull request's last review that are fixed.
    pub fixed: Vec<Fixed>,
}

/// Ties `stated` findings to the code in `source`, and merges those that are one.
///
/// A finding whose code is not there is withheld, unless it would fail at `bar`.
///
/// ```
/// use review_core::{finding::*, source::Memory, triage};
///
/// let source = Memory::new().added("calc.py".parse()?, "def mean(xs):\n    return sum(xs) / len(xs)\n");
/// let mut stated = Finding::new("b/calc.py".parse()?, Some(9), Severity::Low, "Divides by zero.");
/// stated.quote = Some("len(xs)".into());
///
/// let grounded = triage::ground(vec![stated], &source, &triage::Bar::new(FailOn::Nothing));
/// assert_eq!(grounded.findings[0].location(), "calc.py:2");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn ground(stated: Vec<Finding>, source: &Memory, bar: &Bar) -> Grounded {
    let change = source.change();
    let criteria = Criteria { bar: bar.clone(), checks: Vec::new(), filters: Vec::new() };
    let ground = async {
        let mut triage =
            Triage::new(&change, source, change.diff.packet_sha256(), &criteria, &[]).await;
        let findings = triage.admit(stated).await;
        triage.finish(findings).0
    };
    ground.now_or_never().expect("memory is read without waiting")
}

const RESOLVED: &str = "it is below the bar, and its thread was resolved";

/// Those of `withheld` that are settled. A resolved thread settles none: another bar may hold it.
pub(crate) fn set_aside(withheld: &[Withheld]) -> impl Iterator<Item = &Withheld> {
    withheld.iter().filter(|it| it.reason != RESOLVED)
}

/// What one run's triage goes by.
pub(crate) struct Criteria {
    pub(crate) bar: Bar,
    /// The names under which facts are reported.
    pub(crate) checks: Vec<RoleName>,
    pub(crate) filters: Vec<Arc<dyn Filter>>,
}

/// The triage of one change. It keeps what it sets aside.
pub(crate) struct Triage<'a> {
    change: &'a Change,
    criteria: &'a Criteria,
    grounder: Grounder<'a>,
    earlier: Earlier,
    dismissals: HashMap<&'a str, Vec<&'a Dismissal>>,
    withheld: Vec<Withheld>,
    /// The gravest under each id that is listed there.
    set_aside: HashMap<String, Severity>,
    fixed: Vec<Fixed>,
    /// The files that are read, and the review that answers for the rest.
    partly: Option<(HashSet<&'a RepoPath>, &'a Receipt)>,
}

impl<'a> Triage<'a> {
    /// Reads the code through `view`. `last_pass` are the findings of the gate's previous report.
    pub(crate) async fn new(
        change: &'a Change,
        view: &'a dyn Snapshot,
        packet: Digest,
        criteria: &'a Criteria,
        last_pass: &[Finding],
    ) -> Self {
        let mut grounder = Grounder::new(&change.diff, view, packet);
        let earlier = Earlier::follow(change, view, last_pass, &mut grounder).await;
        let mut dismissals: HashMap<_, Vec<_>> = HashMap::new();
        for dismissal in &change.dismissals {
            dismissals.entry(&*dismissal.id).or_default().push(dismissal);
        }
        Self {
            change,
            criteria,
            grounder,
            earlier,
            dismissals,
            withheld: Vec::new(),
            set_aside: HashMap::new(),
            fixed: Vec::new(),
            partly: None,
        }
    }

    /// Grounds, names and merges `stated`, and returns those that are not set aside.
    pub(crate) async fn admit(&mut self, stated: Vec<Finding>) -> Vec<Finding> {
        let bar = &self.criteria.bar;
        let mut findings = Vec::new();
        for mut finding in stated {
            finding.class = if self.is_fact(&finding) {
                bar.class_of_fact(&finding)
            } else {
                bar.class(&finding)
            };
            if finding.is_historical() {
                findings.push(finding);
                continue;
            }
            match self.grounder.place(&mut finding).await {
                Placement::Nowhere(reason) if !bar.holds(&finding) => {
                    self.withheld.push(finding.withhold(reason))
                }
                _ => findings.push(self.recognised(finding)),
            }
        }
        let (known, mut new): (Vec<_>, Vec<_>) = merge_duplicates(findings)
            .into_iter()
            .partition(|finding| self.earlier.has(&finding.id));
        assign_ids(&mut new);
        // What fails only by its role gets an id of that role, so that dismissed advice cannot cover it.
        for finding in new.iter_mut().filter(|finding| bar.fails_by_role(finding)) {
            finding.id = Digest::of_fields([&finding.id, &finding.role]).short();
        }
        let findings = merge_by_id(known).into_iter().chain(new).collect();
        self.unless_set_aside(findings)
    }

    /// `findings`, with those of different roles that are plainly one defect as one.
    pub(crate) fn grouped(&self, findings: Vec<Finding>) -> Vec<Finding> {
        group_alike(findings, |a, b| a.role != b.role && !self.is_fact(a) && !self.is_fact(b))
    }

    /// `known` findings, with those of a `further` pass. What only repeats one is grouped with it.
    pub(crate) fn with_further(
        &self,
        mut known: Vec<Finding>,
        further: Vec<Finding>,
    ) -> Vec<Finding> {
        let first: HashSet<_> = known.iter().map(|finding| finding.body.clone()).collect();
        known.extend(further);
        let mut all = merge_duplicates(known);
        make_ids_unique(&mut all);
        group_alike(all, |a, b| {
            first.contains(&a.body) != first.contains(&b.body)
                && !self.is_fact(a)
                && !self.is_fact(b)
        })
    }

    /// `fresh`, with the earlier findings that still hold up the merge.
    ///
    /// They are merged, never replaced, so that each wording keeps its own claim to a verifier.
    pub(crate) fn with_carried(&mut self, fresh: Vec<Finding>) -> Vec<Finding> {
        // A linter's finding ends when the linter no longer reports it: it misses nothing on a second
        // look, and the mend can be on another line.
        let (checks, found) =
            (&self.criteria.checks, HashSet::<_>::from_iter(fresh.iter().flat_map(Finding::ids)));
        let is_rerun =
            |role: &str| checks.iter().any(|check| check.is_free() && check.as_str() == role);
        let (cleared, carried) = self.carried().into_iter().partition::<Vec<_>, _>(|finding| {
            finding.roles().into_iter().all(is_rerun) && !found.contains(&finding.id)
        });
        for finding in cleared {
            let reason = format!("{} no longer reports it", finding.role);
            self.withhold(finding, reason);
        }
        if carried.is_empty() {
            fresh
        } else {
            merge_duplicates(merge_by_id([fresh, carried].concat()))
        }
    }

    fn carried(&mut self) -> Vec<Finding> {
        let bar = &self.criteria.bar;
        let carried = self.earlier.standing(|finding| self.is_fact(finding));
        let carried = carried.map(|finding| Finding {
            class: bar.class(finding),
            verified: None,
            ..finding.clone()
        });
        let lasts = |finding: &Finding| bar.holds(finding) || self.was_not_reread(finding);
        let mut carried = merge_duplicates(carried.filter(lasts).collect());
        make_ids_unique(&mut carried);
        self.unless_set_aside(carried)
    }

    /// The findings to show beside `receipt`'s verdict, or `None` if that verdict is out of date: a
    /// later review may have found more in this very code.
    pub(crate) fn repeat(&mut self, receipt: &Receipt) -> Option<Vec<Finding>> {
        let carried = self.carried();
        let is_graver = carried.iter().any(|finding| Some(finding.severity) > receipt.gravest);
        let now_fails = receipt.verdict == Verdict::Pass
            && self.criteria.bar.verdict(&carried) != Verdict::Pass;
        (!is_graver && !now_fails).then_some(carried)
    }

    /// Takes out those that a verifier is to look at. No fact is one: its secret would show only masked.
    pub(crate) fn doubted(&self, findings: &mut Vec<Finding>) -> Vec<Finding> {
        findings
            .extract_if(.., |finding| self.criteria.bar.holds(finding) && !self.is_fact(finding))
            .collect()
    }

    /// Returns the findings that stand, and the other wordings of those that fell. Each of these is
    /// owed a verifier of its own, because a merge is a guess.
    pub(crate) fn apply(
        &mut self,
        verified: Vec<(Finding, (Verification, Option<String>))>,
    ) -> (Vec<Finding>, Vec<Finding>) {
        let (mut standing, mut reworded) = (Vec::new(), Vec::new());
        for (finding, (verification, evidence)) in verified {
            match verification {
                Verification::Confirmed => {
                    let verified = evidence.or(Some("it gave no evidence".into()));
                    standing.push(Finding { missing_verification: None, verified, ..finding })
                }
                Verification::Unproven { missing } => {
                    standing.push(unproven(Finding { verified: evidence, ..finding }, missing))
                }
                Verification::Refuted { evidence } => {
                    let holds = |other: &Finding| self.criteria.bar.holds(other);
                    reworded.extend(finding.reworded().filter(holds));
                    standing.extend(
                        finding.ungrouped().into_iter().skip(1).filter(|other| !holds(other)),
                    );
                    self.withhold(finding, format!("refuted by a verifier: {evidence}"));
                }
            }
        }
        (merge_by_id(standing), reworded)
    }

    /// The simplifier's findings, which are advice unless the operator's rules name it.
    pub(crate) async fn admit_advice(&mut self, mut stated: Vec<Finding>) -> Vec<Finding> {
        if !self.criteria.bar.names(&RoleName::Simplifier) {
            for finding in &mut stated {
                (finding.severity, finding.class) = (Severity::Low, Some(Class::Suggestion));
            }
        }
        self.admit(stated).await
    }

    /// `verified`, with `late` findings that no verifier has seen.
    pub(crate) fn with_late(&self, verified: Vec<Finding>, late: Vec<Finding>) -> Vec<Finding> {
        let late = late.into_iter().map(|finding| match self.criteria.bar.fails(&finding) {
            true => unproven(finding, "it was raised after the verification stage".into()),
            false => finding,
        });
        self.grouped(merge_duplicates(verified.into_iter().chain(late).collect()))
    }

    /// The findings that a judge's `decisions`, which are in their order, do not reject.
    pub(crate) fn with_decisions(
        &mut self,
        findings: Vec<Finding>,
        decisions: &[Decision],
    ) -> Vec<Finding> {
        let mut accepted = Vec::new();
        for (finding, decision) in findings.into_iter().zip(decisions) {
            match (decision.decision, &decision.evidence) {
                (Ruled::Reject, Some(evidence)) => self.withheld.push(finding.withhold(evidence)),
                _ => accepted.push(finding),
            }
        }
        accepted
    }

    pub(crate) fn dismissal(&self, finding: &Finding) -> Option<&'a Dismissal> {
        let mut named = self.dismissals.get(&*finding.id)?.iter().copied();
        named.find(|dismissal| finding.severity <= dismissal.severity)
    }

    /// Ends with the `findings` that count. The notes say what grounding had to do without.
    pub(crate) fn finish(self, mut findings: Vec<Finding>) -> (Grounded, Notes) {
        make_ids_unique(&mut findings);
        let fixed = self.all_fixed(&findings);
        (Grounded { findings, withheld: self.withheld, fixed }, self.grounder.notes)
    }

    pub(crate) fn is_fact(&self, finding: &Finding) -> bool {
        finding
            .roles()
            .into_iter()
            .any(|role| self.criteria.checks.iter().any(|check| check.as_str() == role))
    }

    /// Gives `finding` the id of the same defect's earlier report, and never that of another's.
    fn recognised(&self, mut finding: Finding) -> Finding {
        let needs_its_role = self.criteria.bar.fails_by_role(&finding);
        match self
            .earlier
            .kinship(&finding, |earlier| !needs_its_role || earlier.role == finding.role)
        {
            Kinship::SameAs(id) => finding.id = id.into(),
            Kinship::Namesake => name_by_words(&mut finding),
            Kinship::New => {}
        }
        finding
    }

    fn unless_set_aside(&mut self, findings: Vec<Finding>) -> Vec<Finding> {
        let (mut kept, mut others) = (Vec::new(), Vec::new());
        for finding in findings {
            let Some(reason) = self.reason_to_set_aside(&finding) else {
                kept.push(finding);
                continue;
            };
            // What was merged into it has to be set aside in its own right.
            others.extend(
                finding.reworded().filter(|other| self.reason_to_set_aside(other).is_none()),
            );
            self.withhold(finding, reason);
        }
        kept.extend(merge_duplicates(others));
        make_ids_unique(&mut kept);
        kept
    }

    fn reason_to_set_aside(&self, finding: &Finding) -> Option<String> {
        let dismissed = self.dismissal(finding).map(|dismissal| {
            format!(
                "dismissed by {}: {}",
                dismissal.by.as_deref().unwrap_or("a person"),
                dismissal.reason
            )
        });
        dismissed.or_else(|| self.is_resolved(finding).then(|| RESOLVED.into())).or_else(|| {
            let mut filters = self.criteria.filters.iter();
            filters.find_map(|filter| {
                Some(format!("set aside by {}: {}", filter.name(), filter.set_aside(finding)?))
            })
        })
    }

    /// Lists `finding` as withheld, unless it is there already, within another or by itself.
    fn withhold(&mut self, finding: Finding, reason: String) {
        if self.set_aside.get(&finding.id) < Some(&finding.severity) {
            self.set_aside.extend(finding.ids().map(|id| (id.clone(), finding.severity)));
            self.withheld.push(finding.withhold(reason));
        }
    }
}

/// It still counts, but not as a proven blocker.
fn unproven(finding: Finding, missing: String) -> Finding {
    Finding {
        class: finding.class.min(Some(Class::Important)),
        missing_verification: Some(missing),
        ..finding
    }
}
