//! Renders the Markdown of a review. All text from a model or from the change's author is escaped with the
//! functions in `crate::text`.

use crate::{
    finding::{Finding, WithheldCause},
    report::{Outcome, Style, collapsed_section},
    text::{self, code_span, shorten},
};

/// The maximum number of items in each of the sections that follow the findings, such as "Warnings".
const MAX_LISTED: usize = 30;
/// The length to which one-line text, such as a warning or a path, is shortened.
const MAX_LINE_CHARS: usize = 300;
/// The maximum length of the one-line summary of a finding whose full text is in a comment.
const SUMMARY_CHARS: usize = 100;
/// The heading for the findings that reviewers had produced before the review was blocked.
const INCOMPLETE: &str = "Findings from an incomplete review";
/// The heading for the files that needed a review but did not get one.
const UNREVIEWED: &str = "Not reviewed";
/// The heading for the review's limitations, such as guidance that could not be read.
const DEGRADED: &str = "Degraded coverage";
/// The heading for the run's warnings.
const WARNINGS: &str = "Warnings";
/// The advice on dismissing a finding.
pub(super) const HOW_TO_DISMISS: &str = "With write access, comment `/review dismiss ID wrong REASON` for a \
    false alarm, or `/review dismiss ID accepted REASON` for a risk that you accept. `/review restore ID` undoes that.";
/// The number of bytes that are reserved for headings, and for the line that counts the findings that did
/// not fit.
pub(super) const RESERVE_BYTES: usize = 400;

/// Where the full text of a finding is shown on the pull request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextLocation {
    /// In the body of the review.
    Body,
    /// In a collapsed section of the review's body.
    Folded,
    /// In a new inline comment.
    Inline,
    /// In a thread that an earlier review opened.
    Thread,
}

/// Renders `outcome` in at most `max_bytes`. `forge` is the forge's name. `locations` says where each
/// finding's full text is shown, in the order of the findings. If the list is too short, the remaining
/// findings are shown in the body.
pub(super) fn report(
    outcome: &Outcome,
    forge: &str,
    locations: &[TextLocation],
    max_bytes: usize,
) -> String {
    let footer = footer(outcome);
    if outcome.gate.is_some() {
        let report = format!("{}\n\n{footer}", outcome.to_markdown().trim_end());
        if report.len() <= max_bytes {
            return report;
        }
    }
    let mut out = format!("**{}**\n\n", line(&outcome.headline()));
    if let Some(blocker) = &outcome.blocker {
        out +=
            &format!("{}\n\n{}\n\n", block(&blocker.message, max_bytes / 32), blocker.what_to_do());
    }
    if !outcome.summary.trim().is_empty() {
        out += &format!("{}\n\n", block(&outcome.summary, max_bytes / 32));
    }
    let notes = notes(outcome, forge, max_bytes / 5, |_| true);
    let bytes_for_findings =
        max_bytes.saturating_sub(out.len() + notes.len() + footer.len() + RESERVE_BYTES);
    out + &findings(outcome, locations, bytes_for_findings) + &notes + &footer
}

/// Renders the inline comment for `finding`. `suggestion_fence` is the text after a code fence's backticks,
/// such as `suggestion`, that makes the forge offer to commit the finding's suggestion. If it is `None`, the
/// suggestion cannot be committed.
pub(super) fn comment(
    finding: &Finding,
    suggestion_fence: Option<&str>,
    max_bytes: usize,
) -> String {
    format!(
        "{} {}\n\n{}",
        severity_label(finding),
        code_span(&finding.id),
        finding.explanation(Style { room: max_bytes, with_code: false, offer: suggestion_fence })
    )
}

/// Renders the outcome's findings in about `max_bytes`, in up to three sections: those shown in full here,
/// those with a new inline comment, and those with an earlier thread.
fn findings(outcome: &Outcome, locations: &[TextLocation], max_bytes: usize) -> String {
    let (mut in_body, mut inline, mut threaded) = (String::new(), String::new(), String::new());
    let (mut low, mut low_count, mut size, mut left_out) = (String::new(), 0, 0, 0);
    for (index, finding) in outcome.findings.iter().enumerate() {
        let name = format!(
            "{} {} {}",
            severity_label(finding),
            span(&finding.location()),
            code_span(&finding.id)
        );
        let location = locations.get(index).copied().unwrap_or(TextLocation::Body);
        let summary =
            || format!("- {name} {}\n", text::markdown_line(&finding.body, SUMMARY_CHARS));
        let (section, entry) = match location {
            TextLocation::Body | TextLocation::Folded => (
                if location == TextLocation::Body { &mut in_body } else { &mut low },
                format!(
                    "{name}\n\n{}\n\n",
                    finding.explanation(Style { room: max_bytes, with_code: false, offer: None })
                ),
            ),
            TextLocation::Inline => (&mut inline, summary()),
            TextLocation::Thread => (&mut threaded, summary()),
        };
        if size + entry.len() <= max_bytes {
            size += entry.len();
            section.push_str(&entry);
            low_count += usize::from(location == TextLocation::Folded);
        } else if matches!(location, TextLocation::Body | TextLocation::Folded) {
            left_out += 1;
        }
    }
    if low_count > 0 {
        in_body += &(collapsed_section(low_count, &low) + "\n");
    }
    in_body += &self::left_out(left_out);
    [
        ("Findings", in_body),
        ("Commented inline", inline),
        ("Still open in earlier threads", threaded),
    ]
    .into_iter()
    .filter(|(_, entries)| !entries.is_empty())
    .map(|(heading, entries)| format!("### {heading}\n\n{}\n\n", entries.trim_end()))
    .collect()
}

/// Returns a sentence that says how many findings did not fit, or an empty string if `count` is 0.
pub(super) fn left_out(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!("Findings that did not fit here, and are in the run's report: {count}.\n\n"),
    }
}

/// Renders the findings of a review that could not be completed: those that count towards the verdict, and
/// those that could be parsed from the reviewers' incomplete answers.
pub(super) fn findings_of_a_blocked_review(outcome: &Outcome, max_bytes: usize) -> String {
    findings(outcome, &[], max_bytes / 2)
        + &notes(outcome, "", max_bytes / 2, |heading| heading == INCOMPLETE)
}

/// Renders the notes (the sections after the findings) for a review that follows an earlier one. Notes about
/// gaps, such as unreviewed files, are always visible. The other notes are in a collapsed section. If the
/// review has no new findings, that section has only the warnings.
pub(super) fn notes_of_an_update(
    outcome: &Outcome,
    forge: &str,
    has_new_findings: bool,
    max_bytes: usize,
) -> String {
    let is_a_gap = |heading: &str| [INCOMPLETE, UNREVIEWED, DEGRADED].contains(&heading);
    let is_wanted = |heading: &str| !is_a_gap(heading) && (has_new_findings || heading == WARNINGS);
    let mut out = notes(outcome, forge, max_bytes / 2, is_a_gap);
    let rest = notes(outcome, forge, max_bytes / 2, is_wanted);
    out.extend(
        (!rest.is_empty())
            .then(|| format!("<details><summary>Notes</summary>\n\n{rest}</details>\n\n")),
    );
    out
}

/// Renders the sections that follow the findings, such as warnings and excluded files. A section is
/// included only if `is_wanted` returns true for its heading.
fn notes(
    outcome: &Outcome,
    forge: &str,
    max_bytes: usize,
    is_wanted: impl Fn(&str) -> bool,
) -> String {
    let coverage = &outcome.coverage;
    let omitted = |excluded: bool| {
        let omitted = coverage.omitted.iter().filter(move |omitted| omitted.excluded == excluded);
        omitted.map(|omitted| {
            format!("{}: {}", span(&omitted.path.to_string()), line(&omitted.reason))
        })
    };
    let unlisted = (coverage.unlisted > 0)
        .then(|| format!("Files that {forge} did not list: {}", coverage.unlisted));
    let withheld = outcome.withheld.iter().filter(|it| it.cause != Some(WithheldCause::Resolved));
    let warnings = outcome.warnings.iter().filter(|warning| !coverage.degraded.contains(warning));
    let incomplete = outcome.incomplete_findings.iter();
    let incomplete = incomplete
        .map(|f| format!("{} {}: {}", severity_label(f), span(&f.location()), line(&f.body)));
    let sections: [(&str, Vec<String>); 7] = [
        (INCOMPLETE, incomplete.collect()),
        (UNREVIEWED, unlisted.into_iter().chain(omitted(false)).collect()),
        (DEGRADED, coverage.degraded.iter().map(|text| line(text)).collect()),
        (
            "Set aside",
            withheld
                .map(|w| {
                    // An unproven finding may well be right, and no comment shows its text.
                    let is_unproven = w.cause == Some(WithheldCause::Unproven);
                    let body = is_unproven.then(|| line(&w.finding.body) + " Set aside: ");
                    format!(
                        "{} {}: {}{}",
                        span(&w.finding.location()),
                        code_span(&w.finding.id),
                        body.unwrap_or_default(),
                        line(&w.reason)
                    )
                })
                .collect(),
        ),
        (WARNINGS, warnings.map(|text| line(text)).collect()),
        ("Guidance", outcome.guidance_to_show().map(|layer| span(&layer.to_string())).collect()),
        ("Excluded", omitted(true).collect()),
    ];
    let mut out = String::new();
    for (heading, entries) in
        sections.iter().filter(|(heading, entries)| !entries.is_empty() && is_wanted(heading))
    {
        out += &format!("### {heading}\n\n");
        let mut shown = 0;
        while shown < entries.len().min(MAX_LISTED) && out.len() + entries[shown].len() <= max_bytes
        {
            out += &format!("- {}\n", entries[shown]);
            shown += 1;
        }
        if shown < entries.len() {
            out += &format!("- and {} more\n", entries.len() - shown);
        }
        out.push('\n');
    }
    out
}

/// Renders the last line of a review. If there are findings, the line also explains how to dismiss them.
fn footer(outcome: &Outcome) -> String {
    match outcome.findings.is_empty() {
        true => signature(outcome, ""),
        false => signature(outcome, &format!(" {HOW_TO_DISMISS}")),
    }
}

/// Renders the last line of a review, which names the reviewer and the commit, and ends with `advice`.
pub(super) fn signature(outcome: &Outcome, advice: &str) -> String {
    let commit =
        outcome.scope.head.as_ref().map(|head| format!(" at {}", head.short())).unwrap_or_default();
    let prover = outcome.roles.iter().find(|role| role.sandbox.is_some());
    let prover =
        prover.map(|it| format!(" Prover: {}.", line(&it.performer()))).unwrap_or_default();
    format!("<sub>Reviewer{commit}: {}.{prover}{advice}</sub>", line(&outcome.reviewer.to_string()))
}

/// Renders the severity of `finding`, preceded by its `Class` if it has one, as in `**Important** (high)`.
pub(super) fn severity_label(finding: &Finding) -> String {
    match finding.class {
        Some(class) => format!("**{class}** ({})", finding.severity),
        None => format!("**{}**", finding.severity),
    }
}

/// Shortens `text` to `max_chars` and escapes it for use as a Markdown block. Each character can take up to
/// about four bytes in the result.
pub(super) fn block(text: &str, max_chars: usize) -> String {
    text::for_markdown(&shorten(&text::visible(text), max_chars))
}

/// Shortens and escapes `text` for use as one line of Markdown.
pub(super) fn line(text: &str) -> String {
    text::markdown_line(text, MAX_LINE_CHARS)
}

/// Shortens `text` and formats it as inline code.
pub(super) fn span(text: &str) -> String {
    code_span(&shorten(text, MAX_LINE_CHARS))
}
