//! Verifies and parses GitHub events, from a webhook delivery or from the event file of a workflow run.
//!
//! Check a delivery's signature with [`is_signed`], and then call [`Event::parse`].

use review_core::{
    change::CommitId,
    ledger::{Command, is_marked},
};
use ring::hmac;
use serde_json::Value;

use crate::{Error, PullRequestId};

/// A GitHub event that concerns a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The pull request that the event is about.
    pub pull_request: PullRequestId,
    /// The pull request's head commit at the time of the event, if the payload includes it.
    pub head: Option<CommitId>,
    /// The kind of event, which tells whether a review is needed.
    pub kind: EventKind,
    /// Whether the event is about a comment that starts with the hidden line of a review's own comments. Such
    /// a comment never needs a run, whichever account posted it.
    pub is_own_comment: bool,
}

/// The kinds of [`Event`], grouped by how a review bot should react.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The pull request was opened, reopened, pushed to, marked as ready for review or edited, or a label was
    /// removed.
    Changed,
    /// Someone commented `/review`. Anyone can post this comment, so use an
    /// [`Inbox`](review_core::conversation::Inbox) to decide whether the comment should force a review.
    Requested {
        /// The login of the comment's author.
        by: String,
    },
    /// Someone commented `/review dismiss` to stop a finding from counting towards the verdict, or `/review
    /// restore` to undo that. The next review decides whether the command takes effect.
    Dismissed {
        /// The login of the comment's author.
        by: String,
    },
    /// The event needs no review. This includes every comment by a bot.
    Other,
    /// Someone posted a comment that may be a question for the bot. Use an
    /// [`Inbox`](review_core::conversation::Inbox) to find out.
    Asked {
        /// The login of the comment's author.
        by: String,
    },
}

/// Returns whether `signature`, the value of the `X-Hub-Signature-256` header, is a valid signature of `body`
/// with `secret`.
///
/// Call this on the raw body, before parsing. The comparison takes constant time. The result is always false
/// for an empty secret, because anyone could sign with an empty secret.
#[must_use]
pub fn is_signed(secret: &[u8], signature: &str, body: &[u8]) -> bool {
    let tag = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    !secret.is_empty()
        && tag.is_some_and(|tag| {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret), body, &tag).is_ok()
        })
}

impl Event {
    /// Parses an event's JSON `payload`. `name` is the value of the `X-GitHub-Event` header or of
    /// `GITHUB_EVENT_NAME`.
    ///
    /// Returns `None` if the event is not about a single pull request.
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
        let is_own_comment = payload["comment"]["body"].as_str().is_some_and(is_marked);
        let kind = match (name, payload["action"].as_str().unwrap_or_default()) {
            (
                "pull_request" | "pull_request_target",
                "opened" | "reopened" | "synchronize" | "ready_for_review" | "edited" | "unlabeled",
            ) => EventKind::Changed,
            ("issue_comment" | "pull_request_review_comment", "created") if !is_own_comment => {
                EventKind::of_comment(&payload["comment"])
            }
            _ => EventKind::Other,
        };
        let head = subject["head"]["sha"].as_str().and_then(|sha| sha.parse().ok());
        Ok(Some(Self {
            pull_request: format!("{repository}#{number}").parse()?,
            head,
            kind,
            is_own_comment,
        }))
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
