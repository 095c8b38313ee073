//! Reads and writes markers. A marker is the hidden first line of each review or comment that our bot
//! posts, and it is how the ledger is stored on a forge.
//!
//! The line is `<!-- review:v1 BASE64 -->`, where the Base64 text encodes JSON. Anyone can copy a marker,
//! so a marker is trusted only in text that our bot's account wrote. Later releases must still be able to
//! read version 1.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    receipt::Receipt,
    spending::{ReplyWork, RunRecord},
};
use crate::{
    change::{CommitId, Digest, RepoPath, Side},
    finding::{Class, Dismissal, Duplicate, Finding, Fix, Place, Severity, Tracking},
    proof::Proof,
    text::{self, is_same_text},
};

/// The text that starts a marker line. The version number follows it.
const OPENING: &str = "<!-- review:v";
/// The version of the marker format that this release reads and writes.
const VERSION: &str = "1";
/// The text that ends a marker line.
const CLOSING: &str = " -->";
/// The length to which a finding's text is cut in a marker.
const MAX_BODY_CHARS: usize = 400;
/// The maximum number of differently worded duplicates that are stored with one finding. A verifier has to
/// refute each wording separately, which can take one more model call.
const MAX_WORDINGS: usize = 8;
/// The length to which a finding's quoted code is cut in a marker.
const MAX_CODE_CHARS: usize = 600;

/// The data that is stored in the marker of a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReviewRecord {
    /// A hash of the review's result. Two runs with the same result have the same key, which lets
    /// publishing detect that the review is already posted.
    pub(crate) key: Digest,
    pub(crate) receipt: Receipt,
    /// The id of our bot's newest review at the time when the run began.
    pub(crate) after: u64,
    /// The findings that are new, or whose severity, wording or code has changed.
    pub(crate) opened: Vec<StoredFinding>,
    /// The lines, at this review's head, of the open findings that are not in `opened`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) seen: Vec<FindingLines>,
    /// The id of each finding that ended in this review, and how it ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ended: Vec<(String, Resolution)>,
    /// The dismissals that took effect in this review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) dismissed: Vec<Dismissal>,
    /// The restores that took effect in this review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) restored: Vec<Restore>,
    /// The ids of the `/review` comments that asked for this review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) answers: Vec<String>,
    /// Whether this is an overflow review. An overflow review is posted before the main review, only to
    /// store the findings that do not fit in the main review's marker.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_overflow: bool,
    /// The run that posted this review. Overflow reviews and the reviews of earlier releases have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<RunRecord>,
    /// The ids of the findings that were called fixed, perhaps only because their code was edited. These
    /// findings stay open. Only earlier releases wrote this field.
    #[serde(default, skip_serializing, rename = "fixed")]
    pub(super) legacy_unverified: Vec<String>,
    /// The ids of the findings that were refuted or dismissed. Only earlier releases wrote this field.
    #[serde(default, skip_serializing, rename = "settled")]
    pub(super) legacy_closed: Vec<String>,
    /// The id and the fix of each finding that a verifier found fixed. Only earlier releases wrote this
    /// field.
    #[serde(default, skip_serializing, rename = "mended")]
    pub(super) legacy_fixed: Vec<(String, Fix)>,
    /// A hash of the id and text of each dismissal comment that nobody but its author had edited at the
    /// time. Only earlier releases wrote this field.
    #[serde(default, skip_serializing, rename = "vouched")]
    pub(super) legacy_unaltered: Vec<Digest>,
}

/// A finding's id, its first line and its last line.
pub(super) type FindingLines = (String, Option<u32>, Option<u32>);

/// The id of a restored finding, and the time of the `/review restore` comment.
pub(super) type Restore = (String, String);

/// What ended a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Resolution {
    /// A verifier or a check decided that the finding is fixed. The fix is on these lines, so a later edit to
    /// them reopens the finding.
    Fixed(Vec<Place>),
    /// The finding's code is no longer part of the change.
    Left,
    /// A verifier showed that the finding is wrong.
    Refuted,
}

impl ReviewRecord {
    /// Creates a record that has no findings yet.
    pub(crate) fn new(key: Digest, receipt: Receipt, after: u64) -> Self {
        Self {
            key,
            receipt,
            after,
            opened: Vec::new(),
            seen: Vec::new(),
            ended: Vec::new(),
            dismissed: Vec::new(),
            restored: Vec::new(),
            answers: Vec::new(),
            is_overflow: false,
            run: None,
            legacy_unverified: Vec::new(),
            legacy_closed: Vec::new(),
            legacy_fixed: Vec::new(),
            legacy_unaltered: Vec::new(),
        }
    }
}

/// The data in the marker of a reply, which is any comment by our bot that is not part of a review. Later
/// runs read these markers so that they do not post the same reply twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReplyMarker {
    /// The reply says that the thread's finding has ended.
    Closed {},
    /// The reply explains why the review of the commit `head` could not be completed. Earlier releases did
    /// not write `run`.
    Blocked {
        head: CommitId,
        cause: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        run: Option<RunRecord>,
    },
    /// The reply answers the command in the comment whose id is `comment`. Earlier releases did not write
    /// `work`.
    Answered {
        comment: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        work: Option<ReplyWork>,
    },
    /// The reply refuses the command in the comment whose id is `comment`. `by` is the login of the person
    /// who wrote the command.
    Refused { comment: String, by: String },
}

/// The data in the marker of an inline comment. It identifies the finding that the comment reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FindingTag {
    pub(crate) id: String,
    pub(crate) severity: Severity,
}

/// A finding as a marker stores it, with only the fields that later reviews need. Long texts are truncated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredFinding {
    pub(crate) id: String,
    #[serde(flatten)]
    pub(super) path: RepoPath,
    pub(super) line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end_line: Option<u32>,
    #[serde(default, skip_serializing_if = "Tracking::is_exact")]
    tracking: Tracking,
    side: Side,
    pub(crate) severity: Severity,
    body: String,
    role: String,
    class: Option<Class>,
    code: Option<String>,
    /// Other reports of this finding, in different words. Each is a separate claim that a verifier has to
    /// refute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Duplicate>,
    /// If this finding was shown as part of a group, the id of the group's main finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    proof: Option<Box<Proof>>,
}

/// The error for a marker that is damaged, or that a later release wrote in an unknown format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MarkerError;

/// Returns the marker line that stores `marker`.
pub(crate) fn write(marker: &impl Serialize) -> String {
    format!(
        "{OPENING}{VERSION} {}{CLOSING}",
        STANDARD.encode(serde_json::to_vec(marker).unwrap_or_default())
    )
}

/// Returns an upper bound on the number of bytes that `item` adds to a marker.
pub(super) fn size(item: &impl Serialize) -> usize {
    (serde_json::to_vec(item).unwrap_or_default().len() + 1).div_ceil(3) * 4
}

/// Parses the marker on the first line of `body`. Returns `None` if that line is not a marker. Other lines
/// are never parsed, because they can contain text from a model or from the change's author.
pub(crate) fn read<T: DeserializeOwned>(body: &str) -> Option<Result<T, MarkerError>> {
    let line = body.lines().next()?.strip_prefix(OPENING)?;
    let payload =
        line.strip_suffix(CLOSING).and_then(|line| line.strip_prefix(VERSION)?.strip_prefix(' '));
    let json = payload.and_then(|payload| STANDARD.decode(payload).ok());
    Some(json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or(MarkerError))
}

/// Returns whether `body` starts with a marker, even an unreadable one.
#[doc(hidden)]
pub fn is_marked(body: &str) -> bool {
    body.starts_with(OPENING)
}

/// Returns the body of a reply: the line for `marker`, followed by `text`.
pub(crate) fn with_marker(marker: &ReplyMarker, text: &str) -> String {
    format!("{}\n\n{text}", write(marker))
}

/// Returns `body` without its marker line.
pub(crate) fn strip(body: &str) -> &str {
    if is_marked(body) {
        body.split_once('\n').map_or("", |(_, rest)| rest.trim_start())
    } else {
        body
    }
}

impl StoredFinding {
    /// Shortens `finding` for storage. `group` is the id of its group's main finding, or its own id.
    pub(crate) fn new(finding: &Finding, group: &str) -> Self {
        Self {
            id: finding.id.clone(),
            path: finding.path.clone(),
            line: finding.line,
            end_line: finding.end_line,
            tracking: finding.tracking,
            side: finding.side,
            severity: finding.severity,
            body: text::cut(&finding.body, MAX_BODY_CHARS).into(),
            role: finding.role.clone(),
            class: finding.class,
            code: finding.code.as_deref().map(|code| text::cut(code, MAX_CODE_CHARS).into()),
            also: wordings(finding),
            group: (group != finding.id).then(|| group.into()),
            commit: finding.commit.clone(),
            proof: finding.proof.as_ref().and_then(|proof| proof.for_a_marker()).map(Box::new),
        }
    }

    pub(crate) fn without_its_proof(&self) -> Self {
        Self { proof: None, ..self.clone() }
    }
}

/// Returns whether `finding` refers to the same code as the `stored` finding. Line numbers are ignored.
pub(super) fn is_on_same_code(stored: &Finding, finding: &Finding) -> bool {
    let code = finding.code.as_deref().map(|code| text::cut(code, MAX_CODE_CHARS));
    (&stored.path, stored.side, stored.tracking, stored.code.as_deref())
        == (&finding.path, finding.side, finding.tracking, code.as_deref())
}

/// Returns whether the `stored` finding already has all that a marker would store of the proof of `finding`.
pub(super) fn has_proof(stored: &Finding, finding: &Finding) -> bool {
    let is_attempted = finding.proof.as_ref().is_some_and(|it| it.for_a_marker().is_some());
    stored.is_proved() || !is_attempted || (stored.proof.is_some() && !finding.is_proved())
}

/// Returns whether the `stored` finding already has the text of `finding`, and the texts of the duplicates
/// that `wordings` selects.
pub(super) fn has_wordings(stored: &Finding, finding: &Finding) -> bool {
    let known =
        || [&stored.body].into_iter().chain(stored.also.iter().map(|duplicate| &duplicate.body));
    let mut bodies = [finding.body.clone()]
        .into_iter()
        .chain(wordings(finding).into_iter().map(|duplicate| duplicate.body));
    bodies.all(|body| known().any(|known| is_same_text(known, &body)))
}

/// Returns the duplicates that were merged into `finding`, shortened for storage. A duplicate is skipped if
/// it has the same text and no id of its own. Only the `MAX_WORDINGS` most severe duplicates are returned.
fn wordings(finding: &Finding) -> Vec<Duplicate> {
    let others = finding.also.iter().filter(|duplicate| {
        duplicate.id.is_some() || !is_same_text(&duplicate.body, &finding.body)
    });
    let mut others = Vec::from_iter(others);
    others.sort_by_key(|duplicate| std::cmp::Reverse((duplicate.class, duplicate.severity)));
    let stored = |duplicate: &Duplicate| Duplicate {
        body: text::cut(&duplicate.body, MAX_BODY_CHARS).into(),
        assessment: None,
        ..duplicate.clone()
    };
    others.into_iter().take(MAX_WORDINGS).map(stored).collect()
}

impl From<&StoredFinding> for Finding {
    fn from(stored: &StoredFinding) -> Self {
        let mut finding =
            Finding::new(stored.path.clone(), stored.line, stored.severity, &stored.body);
        finding.id.clone_from(&stored.id);
        finding.role.clone_from(&stored.role);
        finding.code.clone_from(&stored.code);
        finding.also.clone_from(&stored.also);
        finding.commit.clone_from(&stored.commit);
        finding.proof.clone_from(&stored.proof);
        finding.group.clone_from(&stored.group);
        (finding.side, finding.class) = (stored.side, stored.class);
        // Earlier releases did not store `end_line`, so it is computed from the length of the quoted code.
        let more_lines = stored.code.as_ref().map_or(0, |code| code.matches('\n').count() as u32);
        let end_of_quote =
            stored.line.filter(|_| more_lines > 0).map(|line| line.saturating_add(more_lines));
        finding.end_line = stored.end_line.or(end_of_quote);
        finding.tracking = stored.tracking;
        finding
    }
}
