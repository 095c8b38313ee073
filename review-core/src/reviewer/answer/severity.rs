//! Interprets the words that models use for a severity. Settings and policies do not use this module: they
//! accept only `low`, `medium`, `high` and `critical`.

use crate::finding::Severity;

/// The synonyms of each severity. An ambiguous word is listed under its most severe meaning. For example,
/// `P1` is critical, because it is the highest level on a scale that has no `P0`.
const WORDS: [(Severity, &str); 4] = [
    (
        Severity::Critical,
        "critical, crit, blocker, blocking, showstopper, show stopper, severe, fatal, catastrophic, \
         emergency, urgent, highest, very high, p0, p1, s0, s1, sev0, sev1",
    ),
    (
        Severity::High,
        "high, major, error, important, serious, significant, bug, must fix, should fix, required, \
         non critical, noncritical, p2, s2, sev2",
    ),
    (
        Severity::Medium,
        "medium, med, mid, moderate, minor, warning, warn, caution, normal, non blocking, nonblocking, \
         question, concern, \
         p3, s3, sev3",
    ),
    (
        Severity::Low,
        "low, lowest, very low, nit, nitpick, trivial, negligible, cosmetic, style, info, information, \
         informational, note, notice, hint, suggestion, optional, nice to have, p4, p5, s4, sev4",
    ),
];

/// Words that add nothing to a severity, as in `high priority` and `medium to high`.
const FILLERS: [&str; 7] = ["severity", "priority", "risk", "impact", "issue", "to", "or"];

/// Returns the severity that a model means by `text`, ignoring case and punctuation. For a range such as
/// `medium-high`, returns the more severe end. Returns `None` if `text` contains an unknown word.
pub(super) fn read(text: &str) -> Option<Severity> {
    let text = text.to_lowercase();
    let words =
        Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()));
    look_up(&words.join(" ")).or_else(|| {
        let rated = words.into_iter().filter(|word| !FILLERS.contains(word));
        rated.map(look_up).collect::<Option<Vec<_>>>()?.into_iter().max()
    })
}

/// Returns the severity under which `WORDS` lists exactly this lower-case `phrase`.
fn look_up(phrase: &str) -> Option<Severity> {
    let entry = WORDS.iter().find(|(_, words)| words.split(", ").any(|word| word == phrase));
    entry.map(|&(severity, _)| severity)
}
