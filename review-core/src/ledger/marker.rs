//! What we store on a forge: a hidden first line in each review and comment.
//!
//! The line is `<!-- review:v1 BASE64 -->`, and holds JSON. It is trusted only in text that our
//! own account wrote, because anyone can copy one. Later releases must go on reading version 1.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::receipt::Receipt;
use crate::{
    change::{CommitId, Digest, RepoPath, Side},
    finding::{Class, Dismissal, Duplicate, Finding, Fix, Place, Severity, Tracking},
    text::{self, is_same_text},
};

const OPENING: &str = "<!-- review:v";
const VERSION: &str = "1";
const CLOSING: &str = " -->";
const MAX_BODY_CHARS: usize = 400;
/// The most wordings that are kept of a finding. Each can cost a verifier.
const MAX_WORDINGS: usize = 8;
const MAX_CODE_CHARS: usize = 600;

/// The marker of a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// It is the same for any two runs that reached the same result.
    pub(crate) key: Digest,
    pub(crate) receipt: Receipt,
    /// The id of our newest review when the run began.
    pub(crate) after: u64,
    /// The findings that are new, or whose severity, wording or code has changed.
    pub(crate) opened: Vec<StoredFinding>,
    /// The other open findings, which were followed to this review's head.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) seen: Vec<Seen>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ended: Vec<(String, Resolution)>,
    /// The dismissals that took effect in this review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) dismissed: Vec<Dismissal>,
    /// The id of each finding that was restored, and the time of that comment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) restored: Vec<(String, String)>,
    /// The `/review` comments that it answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) answers: Vec<String>,
    /// Whether it only holds findings for which the review after it has no room.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_overflow: bool,
    /// Written by earlier releases: the findings that were refuted or dismissed.
    #[serde(default, skip_serializing)]
    pub(super) settled: Vec<String>,
    /// Written by earlier releases: the findings that a verifier found fixed, each with its fix.
    #[serde(default, skip_serializing)]
    pub(super) mended: Vec<(String, Fix)>,
    /// Written by earlier releases: a digest of the id and the text of each dismissal that was seen unaltered.
    #[serde(default, skip_serializing)]
    pub(super) vouched: Vec<Digest>,
}

/// A finding's id, its first line and its last line.
pub(super) type Seen = (String, Option<u32>, Option<u32>);

/// What ended a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Resolution {
    /// A verifier or a check found it fixed. The fix depends on these lines.
    Fixed(Vec<Place>),
    /// Its code left the change.
    Left,
    /// A verifier showed that it is wrong.
    Refuted,
}

impl Record {
    /// Creates a record that says nothing about findings yet.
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
            settled: Vec::new(),
            mended: Vec::new(),
            vouched: Vec::new(),
        }
    }
}

/// The marker of any other comment of ours. It is how each is written once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReplyMarker {
    /// The last word in a finding's thread.
    Closed {},
    Blocked {
        head: CommitId,
        cause: String,
    },
    /// To the comment of this id.
    Answered {
        comment: String,
    },
    Refused {
        comment: String,
        by: String,
    },
}

/// The marker of an inline comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FindingTag {
    pub(crate) id: String,
    pub(crate) severity: Severity,
}

/// Enough of a finding to keep it counting.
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
    /// Its other wordings. Each is a claim of its own, which a verifier has to refute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Duplicate>,
    /// The id of the finding that it was shown as part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<CommitId>,
}

/// A marker that is damaged, or that a later release wrote.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MarkerError;

pub(crate) fn write(marker: &impl Serialize) -> String {
    format!(
        "{OPENING}{VERSION} {}{CLOSING}",
        STANDARD.encode(serde_json::to_vec(marker).unwrap_or_default())
    )
}

/// Returns how many bytes `item` adds to a marker, at most.
pub(super) fn size(item: &impl Serialize) -> usize {
    (serde_json::to_vec(item).unwrap_or_default().len() + 1).div_ceil(3) * 4
}

/// Reads the first line alone, where no model's or author's text is ever put.
pub(crate) fn read<T: DeserializeOwned>(body: &str) -> Option<Result<T, MarkerError>> {
    let line = body.lines().next()?.strip_prefix(OPENING)?;
    let payload =
        line.strip_suffix(CLOSING).and_then(|line| line.strip_prefix(VERSION)?.strip_prefix(' '));
    let json = payload.and_then(|payload| STANDARD.decode(payload).ok());
    Some(json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or(MarkerError))
}

pub(crate) fn is_marked(body: &str) -> bool {
    body.starts_with(OPENING)
}

/// `text` under the marker `note`.
pub(crate) fn noted(note: &ReplyMarker, text: &str) -> String {
    format!("{}\n\n{text}", write(note))
}

/// `body` as people see it.
pub(crate) fn strip(body: &str) -> &str {
    if is_marked(body) {
        body.split_once('\n').map_or("", |(_, rest)| rest.trim_start())
    } else {
        body
    }
}

impl StoredFinding {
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
        }
    }
}

/// Returns whether `finding` is on the code that the `stored` one was on, whatever its line number.
pub(super) fn is_on_same_code(stored: &Finding, finding: &Finding) -> bool {
    let code = finding.code.as_deref().map(|code| text::cut(code, MAX_CODE_CHARS));
    (&stored.path, stored.side, stored.tracking, stored.code.as_deref())
        == (&finding.path, finding.side, finding.tracking, code.as_deref())
}

/// Whether `open` has every wording that a marker would keep of `finding`.
pub(super) fn has_wordings(open: &Finding, finding: &Finding) -> bool {
    let known =
        || [&open.body].into_iter().chain(open.also.iter().map(|duplicate| &duplicate.body));
    let mut bodies = [finding.body.clone()]
        .into_iter()
        .chain(wordings(finding).into_iter().map(|duplicate| duplicate.body));
    bodies.all(|body| known().any(|known| is_same_text(known, &body)))
}

/// The gravest of `finding`'s reports in other words or under other ids.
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
        finding.group.clone_from(&stored.group);
        (finding.side, finding.class) = (stored.side, stored.class);
        // Earlier releases did not store the last line, but the code shows it.
        let more_lines = stored.code.as_ref().map_or(0, |code| code.matches('\n').count() as u32);
        let by_code =
            stored.line.filter(|_| more_lines > 0).map(|line| line.saturating_add(more_lines));
        finding.end_line = stored.end_line.or(by_code);
        finding.tracking = stored.tracking;
        finding
    }
}
