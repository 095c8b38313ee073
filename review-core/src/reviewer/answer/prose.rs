//! Notices a defect that an answer states in prose, and leaves out of its list.
//!
//! Prose decides nothing, and these signs can mislead. So they only ever lead to a question.

use std::sync::LazyLock;

use regex::Regex;

use super::{scan, severity};
use crate::{finding::Severity, text};

/// The words of a tally such as `Critical: none found, High: 0`.
const TALLY: &str = "no none nothing zero n a found identified to report severity low medium high critical \
    blocker severe major minor issue issues finding findings defect defects problem problems bug bugs concern concerns";

/// The first line of `prose` that opens with a severity as its label, such as `CRITICAL: …` or
/// `- [high] …`, and is graver than all that is `listed`.
///
/// `low` is passed over, and `high` in the list answers for `critical`: such a step seldom changes a
/// verdict, and each question costs a turn.
pub(super) fn unlisted_defect(prose: &str, listed: Option<Severity>) -> Option<String> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        let noun = r"(?:[ -](?:severity|priority|issues?|findings?|defects?|bugs?))?";
        let label = format!(r#"^[^a-z\n"'`]*(critical|blocker|severe|high|major|medium){noun}"#);
        scan::pattern(&format!(r"(?im){label}[*_]*(?:[:\])]| [-–—])[*_:]*\s+(\S.*)"))
    });
    let unlisted = LABELLED.captures_iter(prose).find(|found| {
        let stated = severity::read(&found[1]).min(Some(Severity::High));
        stated > listed && !is_tally(&found[2])
    });
    unlisted.map(|found| text::shorten(found[0].trim(), 200).replace('\n', " "))
}

fn is_tally(statement: &str) -> bool {
    let mut words = statement.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.all(|word| TALLY.split(' ').any(|known| word.eq_ignore_ascii_case(known)))
}
