//! Renders the Markdown of a follow-up review, which lists the findings that are new, fixed, closed or
//! still open.

use std::collections::{HashMap, HashSet};

use super::{
    planner::Planner,
    render::{self, HOW_TO_DISMISS, RESERVE_BYTES, TextLocation},
};
use crate::{
    change::Side,
    finding::Finding,
    ledger::{OwnReview, Status, marker::ReviewRecord},
    report::{Style, collapsed_section},
    text::code_span,
};

impl Planner<'_> {
    /// Renders what has changed since the `last` review, in at most `max_bytes`. `record` is the new
    /// review's record, and `locations` says where each of the outcome's findings is shown.
    pub(super) fn render_update(
        &self,
        last: &OwnReview,
        record: &ReviewRecord,
        locations: &[TextLocation],
        max_bytes: usize,
    ) -> String {
        let outcome = self.outcome;
        let before = self.history.entries(|review, _| review <= last.id);
        let before =
            before.iter().filter(|entry| entry.status == Status::Open).map(|it| &it.finding);
        let before: HashMap<_, _> = before.map(|finding| (&finding.id, finding)).collect();
        let is_known = |finding: &Finding, location| {
            before.get(&finding.id).is_some_and(|it| it.severity >= finding.severity)
                || location == TextLocation::Thread
        };
        let [mut new, mut new_low_severity, mut open, mut open_low_severity] =
            [const { Vec::new() }; 4];
        for (finding, &location) in outcome.findings.iter().zip(locations) {
            let full_text = || {
                let style = Style { room: max_bytes, with_code: false, offer: None };
                format!("\n{}\n\n{}\n\n", self.title(finding), finding.explanation(style))
            };
            // An earlier comment does not show a proof that is new, or whose result has changed.
            let has_news = finding.proof.as_ref().is_some_and(|proof| {
                let was_proved = before.get(&finding.id).is_some_and(|it| it.is_proved());
                proof.changed_run().is_some() || (proof.is_proved() && !was_proved)
            });
            match (is_known(finding, location), location) {
                (true, _) if has_news => open.push(full_text()),
                (true, TextLocation::Folded) => open_low_severity.push(self.item(finding)),
                (true, _) => open.push(self.item(finding)),
                (false, TextLocation::Folded) => new_low_severity.push(full_text()),
                (false, TextLocation::Body) => new.push(full_text()),
                (false, _) => new.push(self.item(finding)),
            }
        }
        let fixed =
            Vec::from_iter(outcome.fixed.iter().map(|fixed| self.ended_item(&fixed.finding, "")));
        let ended = record.ended.iter().map(|(id, _)| id);
        let closed_ids: HashSet<_> =
            ended.chain(record.dismissed.iter().map(|it| &it.id)).collect();
        let closed = outcome.withheld.iter().filter(|it| closed_ids.contains(&it.finding.id));
        let closed = closed
            .map(|it| self.ended_item(&it.finding, &format!(" ({})", render::line(&it.reason))));

        let mut out = format!("**{}**\n\n", render::line(&outcome.headline()));
        if let Some(blocker) = &outcome.blocker {
            let message = render::block(&blocker.message, max_bytes / 32);
            out += &format!("{message}\n\n{}\n\n", blocker.what_to_do());
        }
        let has_new_findings = !new.is_empty() || !new_low_severity.is_empty();
        let mut end =
            render::notes_of_an_update(outcome, self.limits.name, has_new_findings, max_bytes / 5);
        if outcome.findings.iter().any(|finding| outcome.threshold().blocks(finding)) {
            end += &format!(
                "To clear a finding, push a fix. {HOW_TO_DISMISS} In the finding's thread, you can leave \
                 out the id.\n\n"
            );
        }
        end += &render::signature(outcome, "");

        let mut max_bytes = max_bytes.saturating_sub(out.len() + end.len() + RESERVE_BYTES);
        let mut left_out = 0;
        let mut fit = |entries: Vec<String>| {
            let count = entries.len();
            let fits = |entry: &String| {
                max_bytes.checked_sub(entry.len()).map(|rest| max_bytes = rest).is_some()
            };
            let entries = Vec::from_iter(entries.into_iter().filter(fits));
            left_out += count - entries.len();
            (entries.len(), entries.concat())
        };
        for (heading, entries, low_severity) in [
            ("New", new, new_low_severity),
            ("Fixed", fixed, Vec::new()),
            ("Closed", closed.collect(), Vec::new()),
            ("Still open", open, open_low_severity),
        ] {
            let ((count, entries), (low_count, low_severity)) = (fit(entries), fit(low_severity));
            if count + low_count > 0 {
                out += &format!("**{heading}**\n\n");
                out.extend((count > 0).then(|| format!("{}\n\n", entries.trim())));
                out.extend((low_count > 0).then(|| {
                    collapsed_section(low_count, &format!("{}\n\n", low_severity.trim())) + "\n"
                }));
            }
        }
        out + &render::left_out(left_out) + &end
    }

    /// Renders an open finding as a list item.
    fn item(&self, finding: &Finding) -> String {
        let proof = if finding.proof_still_fails() { " Its test still fails." } else { "" };
        format!("- {} {}{proof}\n", self.title(finding), render::line(&finding.body))
    }

    /// Renders a finding that has ended as a list item. The item links to the finding's thread but never to
    /// its line, because that line may now contain other code.
    fn ended_item(&self, finding: &Finding, remark: &str) -> String {
        let location = linked_location(finding, self.thread_url(finding));
        format!("- {location} {}{remark}\n", render::line(&finding.body))
    }

    /// Renders the severity, the linked location and the id of `finding`.
    fn title(&self, finding: &Finding) -> String {
        let location =
            linked_location(finding, self.thread_url(finding).or_else(|| self.code_url(finding)));
        format!("{} {location} {}", render::severity_label(finding), code_span(&finding.id))
    }

    fn thread_url(&self, finding: &Finding) -> Option<String> {
        let mut threads = self.history.threads.iter().filter(|thread| !thread.is_closed());
        let thread = threads.rfind(|it| it.tag.as_ref().is_some_and(|tag| tag.id == finding.id))?;
        thread.comments.first()?.url.clone()
    }

    /// Returns the URL of the finding's file and line on the forge's website.
    fn code_url(&self, finding: &Finding) -> Option<String> {
        let scope = &self.outcome.scope;
        let commit = if finding.side == Side::Old { &scope.merge_base } else { &scope.head };
        let commit = finding.commit.as_ref().or(commit.as_ref())?;
        let escape = |&byte: &u8| match byte {
            _ if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) => char::from(byte).into(),
            _ => format!("%{byte:02X}"),
        };
        let path: String = finding.path.as_bytes().iter().map(escape).collect();
        let line = finding.line.map(|line| format!("#L{line}")).unwrap_or_default();
        Some(format!("{}/{commit}/{path}{line}", self.history.code_url.as_ref()?))
    }
}

/// Renders the location of `finding` as a link to `url`. The link is omitted if the URL has characters that
/// could break the Markdown.
fn linked_location(finding: &Finding, url: Option<String>) -> String {
    let location = render::span(&finding.location());
    let is_plain =
        |url: &String| url.bytes().all(|it| it.is_ascii_graphic() && !b"<>()\\".contains(&it));
    url.filter(is_plain).map_or(location.clone(), |url| format!("[{location}]({url})"))
}
