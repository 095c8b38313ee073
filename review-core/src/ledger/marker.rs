//! What we store on a forge: a hidden first line in each review and comment.
//!
//! The line is `<!-- review:v1 BASE64 -->`, and holds JSON. It counts only in text that our own
//! account wrote, because anyone can copy one. Later releases must go on reading version 1.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    change::{CommitId, Digest, RepoPath, Side},
    finding::{Class, Echo, Finding, Severity, is_same_text},
    report::{Fix, Receipt},
    text,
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
    /// The same for any two runs that reached the same result.
    pub(crate) key: Digest,
    pub(crate) receipt: Receipt,
    /// How many files were reviewed, and how many omitted.
    pub(crate) coverage: (usize, usize),
    /// The id of our newest review when the run began.
    pub(crate) after: u64,
    /// Findings that this review opened, or made graver.
    pub(crate) opened: Vec<StoredFinding>,
    /// Open findings that a verifier refuted or a person dismissed.
    pub(crate) settled: Vec<String>,
    /// Findings whose threads can be resolved.
    pub(crate) fixed: Vec<String>,
    /// Open findings that rest while their fix is there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) mended: Vec<(String, Fix)>,
    /// The `/review` comments that it answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) answers: Vec<String>,
    /// Dismissals in threads that it saw unaltered, each by the digest of its id and text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) vouched: Vec<Digest>,
    /// It only holds findings for which the review after it has no room.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_overflow: bool,
}

/// The marker of any other comment of ours. It is how each is written once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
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
pub(crate) struct Tag {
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
    side: Side,
    pub(crate) severity: Severity,
    body: String,
    role: String,
    class: Option<Class>,
    code: Option<String>,
    /// Its other wordings. Each is a claim of its own, which a verifier has to refute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Echo>,
    /// The id of the finding that it was shown as part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<CommitId>,
}

/// A marker that is damaged, or that a later release wrote.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Unreadable;

pub(crate) fn write(marker: &impl Serialize) -> String {
    format!(
        "{OPENING}{VERSION} {}{CLOSING}",
        STANDARD.encode(serde_json::to_vec(marker).unwrap_or_default())
    )
}

/// Reads the first line alone, where no model's or author's text is ever put.
pub(crate) fn read<T: DeserializeOwned>(body: &str) -> Option<Result<T, Unreadable>> {
    let line = body.lines().next()?.strip_prefix(OPENING)?;
    let payload =
        line.strip_suffix(CLOSING).and_then(|line| line.strip_prefix(VERSION)?.strip_prefix(' '));
    let json = payload.and_then(|payload| STANDARD.decode(payload).ok());
    Some(json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or(Unreadable))
}

pub(crate) fn is_marked(body: &str) -> bool {
    body.starts_with(OPENING)
}

/// `text` under the marker `note`.
pub(crate) fn noted(note: &Note, text: &str) -> String {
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

/// Whether `open` has every wording that a marker would keep of `finding`.
pub(crate) fn says(open: &Finding, finding: &Finding) -> bool {
    let known = || [&open.body].into_iter().chain(open.also.iter().map(|echo| &echo.body));
    let mut bodies = [finding.body.clone()]
        .into_iter()
        .chain(wordings(finding).into_iter().map(|echo| echo.body));
    bodies.all(|body| known().any(|known| is_same_text(known, &body)))
}

/// The gravest of `finding`'s reports in other words or under other ids.
fn wordings(finding: &Finding) -> Vec<Echo> {
    let others = finding
        .also
        .iter()
        .filter(|echo| echo.id.is_some() || !is_same_text(&echo.body, &finding.body));
    let mut others = Vec::from_iter(others);
    others.sort_by_key(|echo| std::cmp::Reverse((echo.class, echo.severity)));
    let stored = |echo: &Echo| Echo {
        body: text::cut(&echo.body, MAX_BODY_CHARS).into(),
        assessment: None,
        ..echo.clone()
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
        (finding.side, finding.class) = (stored.side, stored.class);
        finding
    }
}
