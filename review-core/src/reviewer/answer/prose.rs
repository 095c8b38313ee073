//! Detects a defect that an answer describes in prose but omits from its list of findings.
//!
//! Prose never affects the verdict, and this detection can be wrong. So a match creates no finding. It only
//! causes a follow-up message, which asks the model whether the defect belongs in the list.

use std::sync::LazyLock;

use regex::Regex;

use super::{scan, severity};
use crate::{finding::Severity, text};

/// The words that make up a count of findings, such as `Critical: none found, High: 0`. Such a line does not
/// describe a defect.
const TALLY: &str = "no none nothing zero n a found identified to report severity low medium high critical \
    blocker severe major minor issue issues finding findings defect defects problem problems bug bugs concern concerns";

/// Returns the first line of `prose` that starts with a severity label above `listed`, which is the highest
/// severity in the answer's list of findings. A label looks like `CRITICAL:` or `- [high]`.
///
/// Each line that is returned costs an extra request, in which the model is asked to correct its answer. So
/// two cases that rarely change a verdict are ignored: a line labelled `low`, and a line labelled `critical`
/// when the list already has a `high` finding.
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

/// Returns whether `statement` only counts findings, as in `none found`, and so describes no defect.
fn is_tally(statement: &str) -> bool {
    let mut words = statement.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.all(|word| TALLY.split(' ').any(|known| word.eq_ignore_ascii_case(known)))
}
