//! The Markdown of a later review: what is new, what was fixed and what is still open.

use std::collections::{HashMap, HashSet};

use super::{
    planner::Planner,
    render::{self, Place, RESERVE_BYTES},
};
use crate::{
    change::Side,
    finding::Finding,
    ledger::{OwnReview, Status, marker::Record},
    report::{Style, folded},
    text::code_span,
};

const TO_CLEAR: &str = "To clear a finding, push a fix. With write access, you can also reply \
    `/review dismiss wrong REASON` or `/review dismiss accepted REASON` in its thread, or comment \
    `/review dismiss ID REASON`. `/review restore ID` undoes that.";

impl Planner<'_> {
    /// What has changed from the `last` review to the one of `record`, in at most `room` bytes.
    pub(super) fn update(
        &self,
        last: &OwnReview,
        record: &Record,
        places: &[Place],
        room: usize,
    ) -> String {
        let outcome = self.outcome;
        let before = self.history.entries(|review, _| review <= last.id);
        let before =
            before.iter().filter(|entry| entry.status == Status::Open).map(|it| &it.finding);
        let before: HashMap<_, _> = before.map(|finding| (&finding.id, finding.severity)).collect();
        let is_known = |finding: &Finding, place| {
            before.get(&finding.id) >= Some(&finding.severity) || place == Place::Thread
        };
        let [mut new, mut new_lows, mut open, mut open_lows] = [const { Vec::new() }; 4];
        for (finding, &place) in outcome.findings.iter().zip(places) {
            let whole = || {
                let style = Style { room, with_code: false, offer: None };
                format!("\n{}\n\n{}\n\n", self.name(finding), finding.explanation(style))
            };
            match (is_known(finding, place), place) {
                (true, Place::Folded) => open_lows.push(self.item(finding)),
                (true, _) => open.push(self.item(finding)),
                (false, Place::Folded) => new_lows.push(whole()),
                (false, Place::Body) => new.push(whole()),
                (false, _) => new.push(self.item(finding)),
            }
        }
        let fixed =
            Vec::from_iter(outcome.fixed.iter().map(|fixed| self.past_item(&fixed.finding, "")));
        let ended = record.ended.iter().map(|(id, _)| id);
        let settled: HashSet<_> = ended.chain(record.dismissed.iter().map(|it| &it.id)).collect();
        let closed = outcome.withheld.iter().filter(|it| settled.contains(&it.finding.id));
        let closed = closed
            .map(|it| self.past_item(&it.finding, &format!(" ({})", render::line(&it.reason))));

        let mut out = format!("**{}**\n\n", render::line(&outcome.headline()));
        if let Some(blocker) = &outcome.blocker {
            let message = render::block(&blocker.message, room / 32);
            out += &format!("{message}\n\n{}\n\n", blocker.what_to_do());
        }
        let has_news = !new.is_empty() || !new_lows.is_empty();
        let mut end = render::notes_of_an_update(outcome, self.limits.name, has_news, room / 5);
        if outcome.findings.iter().any(|finding| outcome.threshold().blocks(finding)) {
            end += &format!("{TO_CLEAR}\n\n");
        }
        end += &render::signature(outcome, "");

        let mut room = room.saturating_sub(out.len() + end.len() + RESERVE_BYTES);
        let mut left_out = 0;
        let mut fit = |entries: Vec<String>| {
            let count = entries.len();
            let fits =
                |entry: &String| room.checked_sub(entry.len()).map(|rest| room = rest).is_some();
            let entries = Vec::from_iter(entries.into_iter().filter(fits));
            left_out += count - entries.len();
            (entries.len(), entries.concat())
        };
        for (heading, entries, lows) in [
            ("New", new, new_lows),
            ("Fixed", fixed, Vec::new()),
            ("Closed", closed.collect(), Vec::new()),
            ("Still open", open, open_lows),
        ] {
            let ((count, entries), (low_count, lows)) = (fit(entries), fit(lows));
            if count + low_count > 0 {
                out += &format!("**{heading}**\n\n");
                out.extend((count > 0).then(|| format!("{}\n\n", entries.trim())));
                out.extend(
                    (low_count > 0)
                        .then(|| folded(low_count, &format!("{}\n\n", lows.trim())) + "\n"),
                );
            }
        }
        out + &render::left_out(left_out) + &end
    }

    fn item(&self, finding: &Finding) -> String {
        format!("- {} {}\n", self.name(finding), render::line(&finding.body))
    }

    /// Only its thread is linked, because its line may hold other code by now.
    fn past_item(&self, finding: &Finding, remark: &str) -> String {
        let place = linked(finding, self.thread_url(finding));
        format!("- {place} {}{remark}\n", render::line(&finding.body))
    }

    fn name(&self, finding: &Finding) -> String {
        let place = linked(finding, self.thread_url(finding).or_else(|| self.code_url(finding)));
        format!("{} {place} {}", render::weight(finding), code_span(&finding.id))
    }

    fn thread_url(&self, finding: &Finding) -> Option<String> {
        let mut threads = self.history.threads.iter().filter(|thread| !thread.is_closed());
        let thread = threads.rfind(|it| it.tag.as_ref().is_some_and(|tag| tag.id == finding.id))?;
        thread.comments.first()?.url.clone()
    }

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

fn linked(finding: &Finding, url: Option<String>) -> String {
    let place = render::span(&finding.location());
    let is_plain =
        |url: &String| url.bytes().all(|it| it.is_ascii_graphic() && !b"<>()\\".contains(&it));
    url.filter(is_plain).map_or(place.clone(), |url| format!("[{place}]({url})"))
}
