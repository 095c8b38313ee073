//! Formats a report as coloured text for a terminal.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};
use review_core::{
    Outcome, Verdict,
    finding::{Class, Finding, Severity},
    proof::Proof,
    report::{GateDetails, Ruling},
    text::for_terminal,
};

use crate::command::hints::append_flag_hint;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
/// The maximum number of lines of code that are shown for one finding.
const MAX_EXCERPT_LINES: usize = 8;
/// The length, in bytes, at which each shown line of a finding's code is cut.
const MAX_EXCERPT_BYTES: usize = 200;
/// The maximum number of items that are shown under a heading such as "Withheld". The rest are only counted.
const MAX_LISTED: usize = 20;

/// Displays a complete report.
pub(crate) struct Report<'a>(pub(crate) &'a Outcome);

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let outcome = self.0;
        if !outcome.summary.is_empty() {
            writeln!(f, "{BOLD}Summary{BOLD:#}\n  {}\n", indented(&outcome.summary))?;
        }
        match &outcome.gate {
            Some(gate) => write_gate(f, outcome, gate)?,
            None => write_findings(f, outcome)?,
        }
        if !outcome.incomplete_findings.is_empty() {
            writeln!(f, "{BOLD}Findings from an incomplete review{BOLD:#}\n")?;
            outcome.incomplete_findings.iter().try_for_each(|finding| write_finding(f, finding))?;
        }
        let rounds = outcome.rounds.iter().map(|round| {
            let accepted = round.decisions.iter().filter(|decision| decision.decision == Ruling::Accept).count();
            let (number, found, snapshot) = (round.number, round.findings.len(), round.snapshot_id.to_string());
            format!("{number}: {found} found, {accepted} accepted (snapshot {snapshot:.12}, execution {})", round.execution_id)
        });
        write_list(f, "Rounds", rounds)?;
        let withheld = outcome.withheld_to_show().map(|withheld| {
            format!(
                "{} (id {}): {} ({})",
                withheld.finding.location(),
                withheld.finding.id,
                withheld.finding.body,
                withheld.reason
            )
        });
        write_list(f, "Withheld", withheld)?;
        let fixed = outcome.fixed_to_show();
        write_list(f, "Fixed", fixed.map(|it| format!("{}: {}", it.location(), it.body)))?;
        if let Some(carried) = &outcome.coverage.carried {
            let heading = format!("Carried from {}", carried.from.short());
            write_list(f, &heading, carried.files.iter().cloned())?;
        }
        for (heading, excluded) in [("Excluded", true), ("Unreviewed", false)] {
            let omitted =
                outcome.coverage.omitted.iter().filter(|omitted| omitted.excluded == excluded);
            write_list(
                f,
                heading,
                omitted.map(|omitted| format!("{}: {}", omitted.path, omitted.reason)),
            )?;
        }
        write_list(
            f,
            "Degraded coverage",
            outcome.coverage.degraded.iter().map(|reason| append_flag_hint(reason)),
        )?;
        write_list(f, "Guidance", outcome.guidance_to_show().map(ToString::to_string))?;
        write_list(f, "Roles", outcome.roles_to_show().iter().map(ToString::to_string))?;

        let style = bold(match (&outcome.blocker, outcome.verdict) {
            (None, Some(Verdict::Pass)) => AnsiColor::Green,
            (None, Some(Verdict::NeedsFixes)) => AnsiColor::Red,
            _ => AnsiColor::Yellow,
        });
        writeln!(f, "{style}{}{style:#}", for_terminal(&outcome.headline()))?;
        if let Some(blocker) = &outcome.blocker {
            writeln!(f, "  {}", indented(&blocker.message))?;
            writeln!(f, "{}", append_flag_hint(&blocker.what_to_do()))?;
        }
        let cause = outcome.blocker.iter().map(|blocker| format!("cause: {}; ", blocker.cause));
        let scope_summary = String::from_iter(cause) + &scope_summary(outcome);
        writeln!(f, "{DIM}{}; {}{DIM:#}", for_terminal(&scope_summary), outcome.usage)
    }
}

/// Displays a single finding.
pub(crate) struct OneFinding<'a>(pub(crate) &'a Finding);

impl Display for OneFinding<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_finding(f, self.0)
    }
}

/// Returns one line that says which commits were reviewed, and by which reviewer.
pub(crate) fn scope_summary(outcome: &Outcome) -> String {
    let scope = &outcome.scope;
    let range = match (&scope.merge_base, &scope.head) {
        (Some(old), Some(new)) => Some(format!("{}...{}", old.short(), new.short())),
        (None, Some(new)) => Some(format!("all of {}", new.short())),
        (Some(old), None) => Some(format!("a patch to {}", old.short())),
        (None, None) => None,
    };
    let scope_summary = [
        range,
        scope.uncommitted.then(|| "uncommitted edits".into()),
        Some(format!("reviewer: {}", outcome.reviewer)),
    ];
    Vec::from_iter(scope_summary.into_iter().flatten()).join("; ")
}

/// Writes the findings of any review except `review gate`. A low-severity finding that does not fail the
/// review gets only one line, without its code.
fn write_findings(f: &mut Formatter<'_>, outcome: &Outcome) -> fmt::Result {
    let (low, others): (Vec<_>, Vec<_>) =
        outcome.findings.iter().partition(|finding| outcome.is_collapsed(finding));
    others.iter().try_for_each(|finding| write_finding(f, finding))?;
    let line = |finding: &&Finding| {
        let body = Vec::from_iter(finding.body.split_whitespace()).join(" ");
        format!("low {} ({}, id {}): {body}", finding.location(), finding.role, finding.id)
    };
    write_list(f, "Low findings", low.iter().map(line))
}

/// Writes the sections of a `review gate` report, starting with the findings grouped by their `Class`.
fn write_gate(f: &mut Formatter<'_>, outcome: &Outcome, gate: &GateDetails) -> fmt::Result {
    for class in Class::ALL {
        let findings: Vec<_> =
            outcome.findings.iter().filter(|finding| finding.class == Some(class)).collect();
        writeln!(f, "{BOLD}{}{BOLD:#}\n", class.heading(findings.len()))?;
        findings
            .into_iter()
            .take(class.max_shown())
            .try_for_each(|finding| write_finding(f, finding))?;
    }
    write_list(
        f,
        "Previous Findings",
        gate.previous
            .iter()
            .map(|earlier| format!("{}: {}: {}", earlier.status, earlier.location, earlier.body)),
    )?;
    write_list(f, "Strengths", gate.strengths.iter().cloned())?;
    write_list(
        f,
        "Recommended Action",
        outcome.recommended_action().iter().map(|step| append_flag_hint(step)),
    )
}

fn write_finding(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    let style = bold(match finding.severity {
        Severity::Critical | Severity::High => AnsiColor::Red,
        Severity::Medium => AnsiColor::Yellow,
        Severity::Low => AnsiColor::Cyan,
    });
    let outside = if finding.inline { "" } else { ", not on a line of the diff" };
    let origin =
        for_terminal(&format!("{}, id {}{outside}", finding.roles().join(", "), finding.id));
    writeln!(
        f,
        "{style}{}{style:#} {BOLD}{}{BOLD:#} {DIM}({origin}){DIM:#}",
        finding.severity,
        for_terminal(&finding.location())
    )?;
    if let Some((code, first)) = finding.code.as_ref().zip(finding.line) {
        for (line, number) in code.lines().zip(first..).take(MAX_EXCERPT_LINES) {
            let (shown, rest) = line.split_at(line.floor_char_boundary(MAX_EXCERPT_BYTES));
            writeln!(
                f,
                "{DIM}{number:>5} |{DIM:#} {}{}",
                for_terminal(shown),
                if rest.is_empty() { "" } else { "…" }
            )?;
        }
    }
    writeln!(f, "  {}", indented(&finding.body))?;
    for (label, detail) in finding.details().into_iter().chain(
        finding
            .suggestion
            .clone()
            .map(|code| ("Replace with", format!("(`review apply {}`)\n{code}", finding.id))),
    ) {
        writeln!(f, "  {DIM}{label}:{DIM:#} {}", indented(&detail))?;
    }
    finding.proof.iter().try_for_each(|proof| write_proof(f, proof, &finding.id))?;
    writeln!(f)
}

fn write_proof(f: &mut Formatter<'_>, proof: &Proof, id: &str) -> fmt::Result {
    writeln!(f, "  {BOLD}{}{BOLD:#}", proof.headline())?;
    for (label, text) in proof.sections() {
        writeln!(f, "  {DIM}{}:{DIM:#}", for_terminal(&label))?;
        for line in for_terminal(&text).lines() {
            writeln!(f, "    {DIM}|{DIM:#}{}", format!(" {line}").trim_end())?;
        }
    }
    if proof.is_proved() && !proof.files.is_empty() {
        writeln!(f, "  `review apply --proof {}` adds the test.", for_terminal(id))?;
    }
    Ok(())
}

fn write_list(
    f: &mut Formatter<'_>,
    heading: &str,
    items: impl Iterator<Item = String>,
) -> fmt::Result {
    let mut items = items.peekable();
    if items.peek().is_none() {
        return Ok(());
    }
    writeln!(f, "{BOLD}{heading}{BOLD:#}")?;
    items.by_ref().take(MAX_LISTED).try_for_each(|item| writeln!(f, "  {}", indented(&item)))?;
    match items.count() {
        0 => writeln!(f),
        more => writeln!(f, "  and {more} more; `--format json` lists all\n"),
    }
}

/// Escapes `text` and indents its continuation lines, so that untrusted text cannot imitate a line of the
/// report itself.
fn indented(text: &str) -> String {
    for_terminal(text.trim_end()).replace('\n', "\n  ")
}

fn bold(colour: AnsiColor) -> Style {
    BOLD.fg_color(Some(colour.into()))
}
