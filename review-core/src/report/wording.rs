//! The text and the display rules that the terminal, Markdown and pull request reports share.

use std::fmt;

use super::{Carried, Outcome, PreviousStatus, ReviewerReport, RoleReport, RunUsage, Verdict};
use crate::{
    finding::{Class, Finding, Severity, Withheld, WithheldCause},
    guidance::{Missing, Origin, Provenance},
    role::RoleName,
    text::count,
    usage::Usage,
};

impl Outcome {
    /// Returns a one-line summary with the verdict and the numbers of findings and reviewed files. If the
    /// review did not finish, the line says why.
    pub fn headline(&self) -> String {
        let line = match &self.blocker {
            Some(blocker) if self.findings.is_empty() => blocker.headline(),
            Some(blocker) => {
                format!("{}; {} so far", blocker.headline(), count(self.findings.len(), "finding"))
            }
            None => self.verdict_in_words(),
        };
        match self.work_tree_guidance {
            true => format!("{line} (a trial of the work tree's guidance)"),
            false => line,
        }
    }

    /// If the review was a trial of the work tree's unmerged guidance, returns a notice that it was not a
    /// real review.
    pub(super) fn trial_notice(&self) -> Option<&'static str> {
        self.work_tree_guidance.then_some(
            "This is a trial of the work tree's guidance. A real review uses the base's guidance.",
        )
    }

    /// Returns the headline of a review that has no blocker, such as `PASS: 0 findings, 3 files reviewed`.
    fn verdict_in_words(&self) -> String {
        let findings = count(
            self.reused.as_ref().map_or(self.findings.len(), |earlier| earlier.findings),
            "finding",
        );
        let mut line = match (self.verdict, &self.skipped) {
            (None, reason) => {
                format!("Nothing to review: {}", reason.as_deref().unwrap_or_default())
            }
            (Some(verdict), Some(reason)) => {
                format!("{verdict}: {findings}, though no reviewer ran ({reason})")
            }
            (Some(verdict), None) => {
                format!(
                    "{verdict}: {findings}, {} reviewed",
                    count(self.coverage.reviewed.len(), "file")
                )
            }
        };
        if let Some(Carried { from, files }) = &self.coverage.carried {
            line += &match files.len() == self.coverage.reviewed.len() {
                true => format!(", unchanged since {}", from.short()),
                false => {
                    format!(" ({} unchanged since {})", count(files.len(), "file"), from.short())
                }
            };
        }
        match self.dismissed().count() {
            0 => {}
            dismissed => line += &format!(", {dismissed} dismissed"),
        }
        match self.coverage.unreviewed() {
            0 => {}
            left => line += &format!(", with {} unreviewed", count(left, "file")),
        }
        line += match self.coverage.missing_guidance {
            Some(Missing::Unavailable) => ", without guidance or policy that could not be fetched",
            Some(Missing::Unusable) => ", without guidance or policy that could not be used",
            None => "",
        };
        if self.reused.is_some() {
            line += ", as recorded by an earlier run";
        } else if self.findings_reused {
            line += ", from an earlier review of the same code";
        } else if self.reviewer.replayed {
            line += ", replayed from a recording";
        } else if self.resumed {
            line += ", resumed from a run that did not finish";
        }
        line
    }

    /// Returns the [withheld](Self::withheld) findings to list in a human-readable report. A refuted finding is
    /// left out if the gate already lists it as fixed.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn withheld_to_show(&self) -> impl Iterator<Item = &Withheld> {
        self.withheld.iter().filter(|it| {
            it.cause != Some(WithheldCause::Refuted) || !self.gate_lists_as_fixed(&it.finding)
        })
    }

    /// Returns the [fixed](Self::fixed) findings to list in a human-readable report, except for those that the
    /// gate already lists as fixed.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn fixed_to_show(&self) -> impl Iterator<Item = &Finding> {
        self.fixed.iter().map(|fixed| &fixed.finding).filter(|it| !self.gate_lists_as_fixed(it))
    }

    /// Returns whether `finding` is among the gate's previous findings, with the status `fixed`.
    fn gate_lists_as_fixed(&self, finding: &Finding) -> bool {
        let mut previous = self.gate.iter().flat_map(|gate| &gate.previous);
        previous.any(|it| it.status == PreviousStatus::Fixed && it.id == finding.id)
    }

    /// Returns the [roles](Self::roles) to list in a human-readable report. The slice is empty if all roles
    /// used the same reviewer, and none of them was the prover.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn roles_to_show(&self) -> &[RoleReport] {
        let differs = |role: &RoleReport| {
            role.sandbox.is_some()
                || (&role.reviewer.kind, &role.reviewer.model)
                    != (&self.reviewer.kind, &self.reviewer.model)
        };
        if self.roles.iter().any(differs) { &self.roles } else { &[] }
    }

    /// Returns the layers of [guidance](Self::guidance) to list in a human-readable report. These are the
    /// layers that were sent to a model, except for the built-in layer.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn guidance_to_show(&self) -> impl Iterator<Item = &Provenance> {
        let applies_to = |layer: &Provenance, role: &str| {
            layer.roles.is_empty() || layer.roles.iter().any(|it| it.eq_ignore_ascii_case(role))
        };
        self.guidance.iter().filter(move |layer| {
            let was_sent = self.roles.iter().any(|asked| applies_to(layer, &asked.role))
                || (self.findings_reused && applies_to(layer, RoleName::Reviewer.as_str()));
            was_sent && layer.active && layer.origin != Origin::Default
        })
    }

    /// Returns whether `finding` is shown in a collapsed section of a report, without an inline comment on
    /// the pull request. This is true for a `low` finding that does not block the merge, except in a gate
    /// review, where findings are shown by `Class`.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn is_collapsed(&self, finding: &Finding) -> bool {
        finding.severity == Severity::Low
            && finding.class.is_none()
            && !self.threshold().blocks(finding)
    }

    /// Returns the recommended next steps after a gate review (a review by several specialists). The list is
    /// empty for any other kind of review.
    pub fn recommended_action(&self) -> Vec<String> {
        let Some(gate) = &self.gate else { return Vec::new() };
        let has = |class| self.findings.iter().any(|finding| finding.class == Some(class));
        let fails = self.threshold().verdict(&self.findings) != Verdict::Pass;
        let found =
            |class| self.findings.iter().filter(|finding| finding.class == Some(class)).count();
        let hidden: usize =
            Class::ALL.map(|class| found(class).saturating_sub(class.max_shown())).iter().sum();
        let see_all = format!(
            "This report leaves out {}. The JSON report has all of them.",
            count(hidden, "finding")
        );
        let steps = [
            (
                self.blocker.is_some(),
                "The review did not finish, so these counts are not final. Run the gate again once the cause is removed.",
            ),
            (
                gate.churn,
                "Failing findings are still changing after three or more passes. This is review churn: a person should decide.",
            ),
            (has(Class::Critical), "Fix the Critical findings first."),
            (has(Class::Important), "Resolve the Important findings."),
            (has(Class::Suggestion), "Take the Suggestions or leave them."),
            (hidden > 0, &see_all),
            (
                fails && !gate.churn && self.blocker.is_none(),
                "Run the gate again with this report as its previous one, to check the fixes.",
            ),
            (
                true,
                "Stop at Critical 0 and Important 0. Suggestions alone are no reason for another pass.",
            ),
        ];
        steps.into_iter().filter(|(applies, _)| *applies).map(|(_, step)| step.into()).collect()
    }
}

impl Class {
    /// All classes, in the order of the sections in a report.
    pub const ALL: [Self; 3] = [Self::Critical, Self::Important, Self::Suggestion];

    /// Returns the title of the report section for this class. `found` is the number of findings in the
    /// class.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn heading(self, found: usize) -> String {
        let name = match self {
            Self::Critical => "Critical Issues",
            Self::Important => "Important Issues",
            Self::Suggestion => "Suggestions",
        };
        match found.saturating_sub(self.max_shown()) {
            0 => format!("{name} ({found} found)"),
            left_out => format!("{name} ({} shown, {left_out} left out)", self.max_shown()),
        }
    }

    /// Returns the maximum number of findings of this class that a human-readable report shows. A JSON report
    /// always has all findings.
    ///
    /// This is public only for the terminal report in `review-cli`.
    #[doc(hidden)]
    pub fn max_shown(self) -> usize {
        match self {
            Self::Critical => usize::MAX,
            Self::Important => 5,
            Self::Suggestion => 3,
        }
    }
}

impl fmt::Display for ReviewerReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        if let Some(model) = &self.model {
            write!(f, " {model}")?;
        }
        f.write_str(match (self.replayed, self.attested) {
            (true, _) => ", replayed and unattested",
            (false, true) => ", attested read-only",
            (false, false) if self.kind == RoleName::Checks.as_str() => "",
            (false, false) => ", unattested",
        })
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Critical => "Critical",
            Self::Important => "Important",
            Self::Suggestion => "Suggestion",
        })
    }
}

impl fmt::Display for PreviousStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

impl fmt::Display for RunUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} s", self.elapsed_ms as f64 / 1000.0)?;
        write_usage(f, &self.total)?;
        self.cost_usd_at_least.map_or(Ok(()), |cost| write!(f, ", at least USD {cost:.4}"))
    }
}

impl RoleReport {
    /// Describes the role's reviewer, and what it was able to do.
    pub(crate) fn performer(&self) -> String {
        let ReviewerReport { kind, model, replayed, .. } = &self.reviewer;
        let Some(sandbox) = &self.sandbox else { return self.reviewer.to_string() };
        let model = model.as_ref().map(|model| format!(" {model}")).unwrap_or_default();
        let replayed = if *replayed { ", replayed" } else { "" };
        format!("{kind}{model}{replayed}, runs code in a sandbox ({sandbox})")
    }
}

impl fmt::Display for RoleReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.role, self.performer(), count(self.answers, "answer"))?;
        write_usage(f, &self.usage)
    }
}

fn write_usage(f: &mut fmt::Formatter<'_>, usage: &Usage) -> fmt::Result {
    if usage.tokens() > 0 {
        let Usage { input_tokens, cached_tokens, output_tokens, .. } = usage;
        write!(f, ", {input_tokens} tokens in ({cached_tokens} cached), {output_tokens} out")?;
    }
    usage.cost_usd.map_or(Ok(()), |cost| write!(f, ", USD {cost:.4}"))
}
