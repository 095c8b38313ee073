//! Renders a report as Markdown.

use std::fmt::{self, Write};

use super::{Carried, GateDetails, Outcome, Ruling, Style, collapsed_section};
use crate::{
    finding::{Class, Finding},
    text::{code_span, count, for_markdown, markdown_line},
};

/// The maximum number of items in a bulleted list. Further items are only counted.
const MAX_LISTED: usize = 50;

impl Outcome {
    /// Renders the report as Markdown. Text from a model or a diff is sanitized, so that it cannot inject
    /// HTML, mention users or trigger bots.
    pub fn to_markdown(&self) -> String {
        Markdown(self).to_string()
    }
}

/// Displays an outcome as a Markdown report.
struct Markdown<'a>(&'a Outcome);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = self.0;
        let scope = &outcome.scope;
        f.write_str(if outcome.flow == super::Flow::Gate { "# PR Review" } else { "# Review" })?;
        if let (Some(head), Some(base)) = (&scope.head_name, &scope.base_name) {
            write!(f, ": {} vs {}", code_span(head), code_span(base))?;
        }
        writeln!(f, "\n\n**{}**", inline(&outcome.headline()))?;
        if let Some(blocker) = &outcome.blocker {
            // Put the message at the start of a line, because it may begin with a code fence, which only
            // works there.
            writeln!(f, "\n{}\n\n{}", for_markdown(&blocker.message), blocker.what_to_do())?;
        }
        for line in &outcome.coverage.degraded {
            writeln!(f, "\n**Degraded coverage**: {}", inline(line))?;
        }
        if !outcome.summary.is_empty() {
            writeln!(f, "\n{}", for_markdown(&outcome.summary))?;
        }
        match &outcome.gate {
            Some(gate) => write_gate(f, outcome, gate)?,
            None if outcome.findings.is_empty() => {}
            None => write_findings(f, outcome)?,
        }
        if !outcome.incomplete_findings.is_empty() {
            writeln!(f, "\n## Findings from an incomplete review")?;
            outcome.incomplete_findings.iter().try_for_each(|finding| write_finding(f, finding))?;
        }
        let rounds = outcome.rounds.iter().map(|round| {
            let accepted = round
                .decisions
                .iter()
                .filter(|decision| decision.decision == Ruling::Accept)
                .count();
            let (found, execution) =
                (count(round.findings.len(), "finding"), code_span(&round.execution_id));
            format!(
                "Round {}: {found}, {accepted} accepted; snapshot `{}`, execution {execution}",
                round.number,
                round.snapshot_id.short()
            )
        });
        write_list(f, "Rounds", rounds)?;
        let withheld = outcome.withheld_to_show().map(|withheld| {
            format!(
                "{}: {} Set aside: {}",
                code_span(&withheld.finding.location()),
                inline(&withheld.finding.body),
                inline(&withheld.reason)
            )
        });
        write_list(f, "Withheld", withheld)?;
        let fixed = outcome.fixed_to_show().map(|finding| {
            format!("{}: {}", code_span(&finding.location()), inline(&finding.body))
        });
        write_list(f, "Fixed", fixed)?;
        if let Some(Carried { from, files }) = &outcome.coverage.carried {
            let heading = format!("Carried from {}", from.short());
            write_list(f, &heading, files.iter().map(|path| code_span(path)))?;
        }
        for (heading, excluded) in [("Unreviewed", false), ("Excluded", true)] {
            let omitted =
                outcome.coverage.omitted.iter().filter(|omitted| omitted.excluded == excluded);
            write_list(
                f,
                heading,
                omitted.map(|omitted| {
                    format!("{}: {}", code_span(&omitted.path.to_string()), inline(&omitted.reason))
                }),
            )?;
        }
        let warnings =
            outcome.warnings.iter().filter(|warning| !outcome.coverage.degraded.contains(warning));
        write_list(f, "Warnings", warnings.map(|warning| inline(warning)))?;
        let guidance = outcome.guidance_to_show().map(|layer| code_span(&layer.to_string()));
        write_list(f, "Guidance", guidance)?;
        write_list(
            f,
            "Roles",
            outcome.roles_to_show().iter().map(|role| inline(&role.to_string())),
        )?;
        write!(f, "\n---\nReviewer: {}.", inline(&outcome.reviewer.to_string()))?;
        if let (Some(merge_base), Some(head)) = (&scope.merge_base, &scope.head) {
            write!(
                f,
                " Range: `{}...{}`{}.",
                merge_base.short(),
                head.short(),
                if scope.uncommitted { " and uncommitted edits" } else { "" }
            )?;
        }
        writeln!(f, " Took {}.", outcome.usage)
    }
}

fn write_findings(f: &mut impl Write, outcome: &Outcome) -> fmt::Result {
    let (low, others): (Vec<_>, Vec<_>) =
        outcome.findings.iter().partition(|finding| outcome.is_collapsed(finding));
    writeln!(f, "\n## Findings")?;
    others.iter().try_for_each(|finding| write_finding(f, finding))?;
    let mut collapsed = String::new();
    low.iter().try_for_each(|finding| write_finding(&mut collapsed, finding))?;
    if low.is_empty() {
        Ok(())
    } else {
        write!(f, "\n{}", collapsed_section(low.len(), &collapsed))
    }
}

/// Writes the report sections of a gate review (a review by several specialists): the findings by class, the
/// previous run's findings, the strengths and the recommended action.
fn write_gate(f: &mut impl Write, outcome: &Outcome, gate: &GateDetails) -> fmt::Result {
    for class in Class::ALL {
        let findings: Vec<_> =
            outcome.findings.iter().filter(|finding| finding.class == Some(class)).collect();
        writeln!(f, "\n## {}", class.heading(findings.len()))?;
        findings
            .into_iter()
            .take(class.max_shown())
            .try_for_each(|finding| write_finding(f, finding))?;
    }
    let previous = gate.previous.iter().map(|earlier| {
        format!(
            "**{}** {}: {}",
            earlier.status,
            code_span(&earlier.location),
            inline(&earlier.body)
        )
    });
    write_list(f, "Previous Findings", previous)?;
    let none = gate.strengths.is_empty().then(|| "None were noted.".into());
    write_list(f, "Strengths", gate.strengths.iter().map(|strength| inline(strength)).chain(none))?;
    writeln!(f, "\n## Recommended Action\n")?;
    (1..)
        .zip(outcome.recommended_action())
        .try_for_each(|(number, step)| writeln!(f, "{number}. {step}"))
}

fn write_finding(f: &mut impl Write, finding: &Finding) -> fmt::Result {
    let (location, roles) = (code_span(&finding.location()), inline(&finding.roles().join(", ")));
    let explanation = finding.explanation(Style { room: usize::MAX, with_code: true, offer: None });
    // The "Reported by" item continues the list of details. If there are no details, the item starts a new
    // list and needs a blank line before it.
    let separator = if finding.details().is_empty() { "\n" } else { "" };
    writeln!(
        f,
        "\n### {}: {location}\n\n{explanation}\n{separator}- Reported by {roles}, as {}",
        finding.severity,
        code_span(&finding.id)
    )
}

/// Writes `heading` and a bulleted list of up to `MAX_LISTED` items. Writes nothing if there are no items.
fn write_list(
    f: &mut impl Write,
    heading: &str,
    items: impl Iterator<Item = String>,
) -> fmt::Result {
    let mut items = items.peekable();
    if items.peek().is_some() {
        writeln!(f, "\n## {heading}\n")?;
    }
    items.by_ref().take(MAX_LISTED).try_for_each(|item| writeln!(f, "- {item}"))?;
    match items.count() {
        0 => Ok(()),
        more => writeln!(f, "- and {more} more"),
    }
}

/// Sanitizes `text` and puts it on one line of Markdown.
fn inline(text: &str) -> String {
    markdown_line(text, usize::MAX)
}
