//! The Markdown of a review. Every word of a model or an author goes through `text`.

use crate::{
    finding::{Finding, WithheldCause},
    report::{Outcome, Style, folded},
    text::{self, code_span, shorten},
};

const MAX_LISTED: usize = 30;
const MAX_LINE_CHARS: usize = 300;
const GIST_CHARS: usize = 100;
const INCOMPLETE: &str = "Findings from an incomplete review";
const UNREVIEWED: &str = "Not reviewed";
const DEGRADED: &str = "Degraded coverage";
const WARNINGS: &str = "Warnings";
/// Kept free for headings and for the count of what did not fit.
pub(super) const RESERVE_BYTES: usize = 400;

/// Where a finding's text is to be read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Body,
    /// In the body, where a reader has to open it.
    Folded,
    Inline,
    /// In a thread that an earlier review opened.
    Thread,
}

/// `outcome` in at most `room` bytes. A finding with no entry in `places` is in the body.
pub(super) fn report(outcome: &Outcome, forge: &str, places: &[Place], room: usize) -> String {
    let footer = footer(outcome);
    if outcome.gate.is_some() {
        let report = format!("{}\n\n{footer}", outcome.to_markdown().trim_end());
        if report.len() <= room {
            return report;
        }
    }
    let mut out = format!("**{}**\n\n", line(&outcome.headline()));
    if let Some(blocker) = &outcome.blocker {
        out += &format!("{}\n\n{}\n\n", block(&blocker.message, room / 32), blocker.what_to_do());
    }
    if !outcome.summary.trim().is_empty() {
        out += &format!("{}\n\n", block(&outcome.summary, room / 32));
    }
    let notes = notes(outcome, forge, room / 5, |_| true);
    let room_for_findings =
        room.saturating_sub(out.len() + notes.len() + footer.len() + RESERVE_BYTES);
    out + &findings(outcome, places, room_for_findings) + &notes + &footer
}

/// An inline comment, whose suggestion can be committed if there is an `offer`.
pub(super) fn comment(finding: &Finding, offer: Option<&str>, room: usize) -> String {
    format!(
        "{} {}\n\n{}",
        weight(finding),
        code_span(&finding.id),
        finding.explanation(Style { room, with_code: false, offer })
    )
}

fn findings(outcome: &Outcome, places: &[Place], room: usize) -> String {
    let (mut in_body, mut inline, mut threaded) = (String::new(), String::new(), String::new());
    let (mut low, mut lows, mut size, mut left_out) = (String::new(), 0, 0, 0);
    for (index, finding) in outcome.findings.iter().enumerate() {
        let name =
            format!("{} {} {}", weight(finding), span(&finding.location()), code_span(&finding.id));
        let place = places.get(index).copied().unwrap_or(Place::Body);
        let gist = || format!("- {name} {}\n", text::markdown_line(&finding.body, GIST_CHARS));
        let (section, entry) = match place {
            Place::Body | Place::Folded => (
                if place == Place::Body { &mut in_body } else { &mut low },
                format!(
                    "{name}\n\n{}\n\n",
                    finding.explanation(Style { room, with_code: false, offer: None })
                ),
            ),
            Place::Inline => (&mut inline, gist()),
            Place::Thread => (&mut threaded, gist()),
        };
        if size + entry.len() <= room {
            size += entry.len();
            section.push_str(&entry);
            lows += usize::from(place == Place::Folded);
        } else if matches!(place, Place::Body | Place::Folded) {
            left_out += 1;
        }
    }
    if lows > 0 {
        in_body += &(folded(lows, &low) + "\n");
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

pub(super) fn left_out(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!("Findings that did not fit here, and are in the run's report: {count}.\n\n"),
    }
}

/// Lists what counts in a blocked review, and what could be read of its reviewers' answers.
pub(super) fn findings_of_a_blocked_review(outcome: &Outcome, room: usize) -> String {
    findings(outcome, &[], room / 2)
        + &notes(outcome, "", room / 2, |heading| heading == INCOMPLETE)
}

/// What limits the verdict is always in sight. The rest is folded, and goes only with new findings.
pub(super) fn notes_of_an_update(
    outcome: &Outcome,
    forge: &str,
    has_news: bool,
    room: usize,
) -> String {
    let is_a_gap = |heading: &str| [INCOMPLETE, UNREVIEWED, DEGRADED].contains(&heading);
    let is_wanted = |heading: &str| !is_a_gap(heading) && (has_news || heading == WARNINGS);
    let mut out = notes(outcome, forge, room / 2, is_a_gap);
    let rest = notes(outcome, forge, room / 2, is_wanted);
    out.extend(
        (!rest.is_empty())
            .then(|| format!("<details><summary>Notes</summary>\n\n{rest}</details>\n\n")),
    );
    out
}

fn notes(outcome: &Outcome, forge: &str, room: usize, is_wanted: impl Fn(&str) -> bool) -> String {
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
    let incomplete =
        incomplete.map(|f| format!("{} {}: {}", weight(f), span(&f.location()), line(&f.body)));
    let sections: [(&str, Vec<String>); 7] = [
        (INCOMPLETE, incomplete.collect()),
        (UNREVIEWED, unlisted.into_iter().chain(omitted(false)).collect()),
        (DEGRADED, coverage.degraded.iter().map(|text| line(text)).collect()),
        (
            "Set aside",
            withheld
                .map(|w| {
                    format!(
                        "{} {}: {}",
                        span(&w.finding.location()),
                        code_span(&w.finding.id),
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
        while shown < entries.len().min(MAX_LISTED) && out.len() + entries[shown].len() <= room {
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

fn footer(outcome: &Outcome) -> String {
    let advice = if outcome.findings.is_empty() {
        ""
    } else {
        " With write access, reply `/review dismiss REASON` in a finding's thread, or comment \
         `/review dismiss ID REASON`, to overrule it. `/review restore ID` undoes that."
    };
    signature(outcome, advice)
}

pub(super) fn signature(outcome: &Outcome, advice: &str) -> String {
    let commit =
        outcome.scope.head.as_ref().map(|head| format!(" at {}", head.short())).unwrap_or_default();
    format!("<sub>Reviewer{commit}: {}.{advice}</sub>", line(&outcome.reviewer.to_string()))
}

pub(super) fn weight(finding: &Finding) -> String {
    match finding.class {
        Some(class) => format!("**{class}** ({})", finding.severity),
        None => format!("**{}**", finding.severity),
    }
}

/// Inert Markdown of about four bytes for each of `max_chars`, at worst.
pub(super) fn block(text: &str, max_chars: usize) -> String {
    text::for_markdown(&shorten(&text::visible(text), max_chars))
}

pub(super) fn line(text: &str) -> String {
    text::markdown_line(text, MAX_LINE_CHARS)
}

pub(super) fn span(text: &str) -> String {
    code_span(&shorten(text, MAX_LINE_CHARS))
}
