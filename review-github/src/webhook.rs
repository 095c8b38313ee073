//! Events from GitHub: a webhook's deliveries, and the event behind a workflow run.

use review_core::{change::CommitId, ledger::Command};
use ring::hmac;
use serde_json::Value;

use crate::{Error, PullRequestId};

/// Something that happened on a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Where it happened.
    pub pull_request: PullRequestId,
    /// The pull request's head at the time, where the event says.
    pub head: Option<CommitId>,
    /// What it means for a review.
    pub kind: EventKind,
}

/// What an [`Event`] means for a review.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// It was opened, reopened, pushed to, made ready, edited or unlabelled.
    Changed,
    /// Someone commented `/review`. Anyone can, so let an
    /// [`Inbox`](review_core::conversation::Inbox) decide whether that forces a review.
    Requested {
        /// Their login.
        by: String,
    },
    /// Someone commented `/review dismiss` or `/review restore`. The next review decides whether that counts.
    Dismissed {
        /// Their login.
        by: String,
    },
    /// Nothing that calls for a review, such as any comment by a bot.
    Other,
    /// Someone may have a question for us. An [`Inbox`](review_core::conversation::Inbox) can tell.
    Asked {
        /// Their login.
        by: String,
    },
}

/// Whether `signature`, the `X-Hub-Signature-256` header, is that of `body` under `secret`.
///
/// It compares in constant time. Call it on the raw body, before parsing. An empty secret,
/// which anyone could sign with, verifies nothing.
#[must_use]
pub fn is_signed(secret: &[u8], signature: &str, body: &[u8]) -> bool {
    let tag = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    !secret.is_empty()
        && tag.is_some_and(|tag| {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret), body, &tag).is_ok()
        })
}

impl Event {
    /// Reads the event called `name`: the `X-GitHub-Event` header, or `GITHUB_EVENT_NAME`.
    /// `None` if it is not about one pull request.
    pub fn parse(name: &str, payload: &[u8]) -> Result<Option<Self>, Error> {
        let payload: Value = serde_json::from_slice(payload)
            .map_err(|error| Error::Invalid(format!("the event is not JSON: {error}")))?;
        let issue = &payload["issue"];
        let subject =
            if issue["pull_request"].is_object() { issue } else { &payload["pull_request"] };
        let (Some(repository), Some(number)) =
            (payload["repository"]["full_name"].as_str(), subject["number"].as_u64())
        else {
            return Ok(None);
        };
        let kind = match (name, payload["action"].as_str().unwrap_or_default()) {
            (
                "pull_request" | "pull_request_target",
                "opened" | "reopened" | "synchronize" | "ready_for_review" | "edited" | "unlabeled",
            ) => EventKind::Changed,
            ("issue_comment" | "pull_request_review_comment", "created") => {
                EventKind::of_comment(&payload["comment"])
            }
            _ => EventKind::Other,
        };
        let head = subject["head"]["sha"].as_str().and_then(|sha| sha.parse().ok());
        Ok(Some(Self { pull_request: format!("{repository}#{number}").parse()?, head, kind }))
    }
}

impl EventKind {
    fn of_comment(comment: &Value) -> Self {
        let (body, user) = (comment["body"].as_str().unwrap_or_default(), &comment["user"]);
        let is_person = |login: &&str| user["type"] != "Bot" && !login.ends_with("[bot]");
        let Some(by) = user["login"].as_str().filter(is_person).map(str::to_owned) else {
            return Self::Other;
        };
        let is_mention = comment["in_reply_to_id"].is_number() && body.contains('@');
        match Command::parse(body) {
            Some(Command::Review) => Self::Requested { by },
            Some(Command::Dismiss(_) | Command::Restore(_)) => Self::Dismissed { by },
            _ if is_mention || Command::arguments(body).is_some() => Self::Asked { by },
            _ => Self::Other,
        }
    }
}
