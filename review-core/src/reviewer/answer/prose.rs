//! Detects a defect that an answer describes in prose but omits from its list of findings.
//!
//! Prose never affects the verdict, and this detection can be wrong. So a match only causes the model to be
//! asked whether the defect belongs in the list.

use std::sync::LazyLock;

use regex::Regex;

use super::{scan, severity};
use crate::{finding::Severity, text};

/// The words that make up a count of findings, such as `Critical: none found, High: 0`. Such a line does not
/// describe a defect.
const TALLY: &str = "no none nothing zero n a found identified to report severity low medium high critical \
    blocker severe major minor issue issues finding findings defect defects problem problems bug bugs concern concerns";

/// Returns the first line of `prose` that starts with a severity label, such as `CRITICAL: …` or `- [high]
/// …`, that is more severe than `listed`. `listed` is the highest severity in the answer's list.
///
/// The label `low` is ignored, and `critical` is treated as `high`. Those differences rarely change a
/// verdict, and each question to the model costs a turn.
pub(super) fn unlisted_defect(prose: &str, listed: Option<Severity>) -> Option<String> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        let noun = r"(?:[ -](?:severity|priority|issues?|findings?|defects?|bugs?))?";
        let label = format!(r#"^[^a-z\n"'`]*(critical|blocker|severe|high|major|medium){noun}"#);
        scan::pattern(&format!(r"(?im){label}[*_]*(?:[:\])]| [-–—])[*_:]*\s+(\S.*)"))
    });
    let unlisted = LABELLED.captures_iter(prose).find(|found| {
        let labelled = severity::read(&found[1]).min(Some(Severity::High));
        labelled > listed && !is_tally(&found[2])
    });
    unlisted.map(|found| text::shorten(found[0].trim(), 200).replace('\n', " "))
}

fn is_tally(statement: &str) -> bool {
    let mut words = statement.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.all(|word| TALLY.split(' ').any(|known| word.eq_ignore_ascii_case(known)))
}
