//! Defines the discussion on a pull request: our bot's reviews, the threads and the comments.
//!
//! A forge adapter reads these from its forge, and marks the ones that our bot's account wrote.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::marker::{self, FindingTag, MarkerError, ReplyMarker, ReviewRecord};
use crate::{
    change::{CommitId, Digest, Thread},
    verdict::Verdict,
    workspace::{Mismatch, MismatchKind},
};

/// The reviews, threads and comments on a pull request.
///
/// A forge adapter creates this with [`History::new`], and then sets the public fields that it knows. "Our
/// bot" is the account that posts the reviews. A "marker" is the hidden first line in which our bot stores
/// its data.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// The pull request's head, base and state, if the forge returned them together with the history.
    pub position: Option<Position>,
    /// The error message, if the threads and comments could not be read.
    pub failure: Option<String>,
    /// The login of the pull request's author. The author may ask questions even without write access.
    pub author: Option<String>,
    /// Our bot's login, which people use to mention the bot in a comment.
    pub login: Option<String>,
    /// The URL prefix for links to code. `/COMMIT/PATH#LINE` is appended to it.
    pub code_url: Option<String>,
    /// The reason why our bot must not request changes on this pull request, or `None` if it may.
    pub cannot_block: Option<String>,
    /// Whether comments cannot start a review on this pull request. If true, our bot tells people to retry
    /// the CI job after they write a command.
    pub commands_need_a_retry: bool,
    /// The reviews that start with a marker like our bot's, but that another account posted.
    pub foreign_reviews: Vec<ForeignReview>,
    /// The logins that our bot used in the past, according to the operator. The open findings of these
    /// accounts count towards the verdict even if the accounts no longer have write access.
    pub earlier_accounts: Vec<String>,
    /// Our bot's reviews, oldest first.
    pub(crate) reviews: Vec<OwnReview>,
    pub(crate) threads: Vec<PostedThread>,
    /// The comments that are outside any thread.
    pub(crate) comments: Vec<Comment>,
}

/// The head commit, base branch and state of a pull request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Position {
    /// The head commit of the pull request.
    pub head: CommitId,
    /// The name of the branch that the pull request is to be merged into.
    pub base_name: String,
    /// Whether the pull request is open, a draft, closed or merged.
    pub state: PullState,
}

/// Whether a pull request is open, a draft, closed or merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PullState {
    /// The pull request is open and ready for review.
    Open,
    /// The pull request is open and marked as a draft.
    Draft,
    /// The pull request was closed without being merged.
    Closed,
    /// The pull request was merged.
    Merged,
}

/// The result of the last attempt to review a commit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastResult {
    Passed,
    /// The review passed, but it left out some files or guidance.
    PassedInPart,
    Failed,
    /// The review could not be completed.
    Blocked,
}

/// A review that our bot's account wrote.
#[derive(Clone, Debug)]
pub struct OwnReview {
    pub(crate) id: u64,
    pub(crate) state: ReviewState,
    pub(crate) submitted_at: String,
    /// The time in RFC 3339 format, if `submitted_at` has another format.
    posted_at: Option<String>,
    /// The login of the account that wrote the review, if the adapter gave it.
    author: Option<String>,
    /// The data in the review's marker (its hidden first line). It is `None` if the review has no marker, and
    /// an error if the marker cannot be read.
    pub(super) record: Option<Result<ReviewRecord, MarkerError>>,
    pub(crate) body: String,
}

/// A review that starts with a marker (the hidden line in which our bot stores its findings), but that
/// another account posted. Such a review can add open findings, but cannot end a finding or supply a verdict.
#[derive(Clone, Debug)]
pub struct ForeignReview {
    pub(super) author: String,
    pub(super) is_by_installed_app: bool,
    pub(super) review: OwnReview,
}

/// The state of a review on the forge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReviewState {
    /// The review has not been submitted.
    Pending,
    /// The review requests changes.
    Blocking,
    /// The review only comments, or its request for changes has been withdrawn.
    Commented,
}

/// A thread of comments on a line of a pull request.
#[derive(Clone, Debug)]
pub struct PostedThread {
    pub(crate) id: String,
    /// The finding that our bot opened this thread for, or `None` if the thread is not known to be our
    /// bot's.
    pub(crate) tag: Option<FindingTag>,
    /// The thread's location and text in the form that a reviewer is shown, without our bot's hidden marker
    /// lines.
    pub(crate) shown: Thread,
    pub(crate) comments: Vec<Comment>,
}

/// A comment on a pull request, inside or outside a thread.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comment {
    /// The login of the comment's author, or `None` if the account was deleted.
    pub author: Option<String>,
    /// The text of the comment.
    pub body: String,
    /// The time when the comment was written. Sorting these strings must put them in time order.
    pub created_at: String,
    /// The same time in RFC 3339 format, for statistics. It is needed only if `created_at` has another format.
    pub posted_at: Option<String>,
    /// Whether our bot's account wrote the comment.
    pub is_ours: bool,
    /// Whether someone other than the comment's author has edited it, or may have edited it.
    pub is_altered: bool,
    /// The unique id of the comment. If the id is empty, a command in the comment gets no answer.
    pub id: String,
    /// Whether a bot account wrote the comment.
    pub is_bot: bool,
    /// The URL of the comment on the forge's website.
    pub url: Option<String>,
}

impl History {
    /// Creates a history from our bot's `reviews`, the `threads`, and the `comments` that are outside any
    /// thread.
    pub fn new(
        mut reviews: Vec<OwnReview>,
        threads: Vec<PostedThread>,
        comments: Vec<Comment>,
    ) -> Self {
        reviews.sort_by_key(|review| review.id);
        Self { reviews, threads, comments, ..Self::default() }.with_trust_restored()
    }

    /// Undoes the effect of a `Comment::is_altered` flag that was set by mistake. On some forges, a push
    /// makes a thread's comments look as if someone else had edited them. The flag is cleared if a review's
    /// marker (hidden record) has the comment's hash. A thread gets its `tag` back if a marker lists the same
    /// finding on the same line.
    fn with_trust_restored(mut self) -> Self {
        let mut threads = std::mem::take(&mut self.threads);
        let legacy_unaltered =
            HashSet::<_>::from_iter(self.records().flat_map(|(_, it)| &it.legacy_unaltered));
        let opened = self.records().flat_map(|(_, record)| &record.opened);
        let opened =
            HashSet::<_>::from_iter(opened.map(|it| (&it.id, it.severity, &it.path, it.line)));
        for thread in &mut threads {
            for comment in thread.comments.iter_mut().filter(|comment| comment.is_altered) {
                comment.is_altered =
                    !legacy_unaltered.contains(&Digest::of_fields([&comment.id, &comment.body]));
            }
            if let Some(first) = thread.comments.first().filter(|it| it.is_ours && it.is_altered) {
                let place = &thread.shown;
                thread.tag =
                    marker::read(&first.body).and_then(Result::ok).filter(|tag: &FindingTag| {
                        opened.contains(&(&tag.id, tag.severity, &place.path, place.line))
                    });
            }
        }
        Self { threads, ..self }
    }

    /// Returns how the last attempt to review `head` ended, if there was one. An attempt that posted only overflow
    /// reviews counts as incomplete.
    pub(crate) fn last_result(&self, head: &CommitId) -> Option<LastResult> {
        self.last_result_among(head, |_| true)
    }

    /// Returns whether the last attempt to review `head` was blocked. A skip is not such an attempt, and
    /// neither is an overflow review, whose findings are in the ledger.
    pub(crate) fn is_blocked(&self, head: &CommitId) -> bool {
        let is_attempt = |record: &ReviewRecord| !record.receipt.skipped && !record.is_overflow;
        self.last_result_among(head, is_attempt) == Some(LastResult::Blocked)
    }

    /// Works like [`Self::last_result`], but ignores the reviews for which `counts` returns false.
    fn last_result_among(
        &self,
        head: &CommitId,
        counts: impl Fn(&ReviewRecord) -> bool,
    ) -> Option<LastResult> {
        let records = self.records().filter(|(_, it)| it.receipt.head == *head && counts(it));
        let reviews = records.map(|(review, ReviewRecord { receipt, .. })| {
            let result = match receipt.verdict {
                Verdict::Pass if receipt.can_withdraw() => LastResult::Passed,
                Verdict::Pass => LastResult::PassedInPart,
                _ if receipt.can_withdraw() => LastResult::Failed,
                _ => LastResult::Blocked,
            };
            (&review.submitted_at, result)
        });
        let notices = self.all_comments().filter(|(comment, _)| {
            matches!(comment.reply_marker(), Some(ReplyMarker::Blocked { head: blocked, .. }) if blocked == *head)
        });
        let notices = notices.map(|(comment, _)| (&comment.created_at, LastResult::Blocked));
        notices.chain(reviews).max_by_key(|(time, _)| *time).map(|(_, result)| result)
    }

    /// Returns our bot's submitted reviews that have a readable marker, each with the marker's data, oldest
    /// first.
    pub(crate) fn records(&self) -> impl DoubleEndedIterator<Item = (&OwnReview, &ReviewRecord)> {
        let submitted = self.reviews.iter().filter(|review| review.state != ReviewState::Pending);
        submitted.filter_map(|review| Some((review, review.record.as_ref()?.as_ref().ok()?)))
    }

    /// Returns the id of the newest review in [`Self::records`], or 0 if there is none.
    pub(crate) fn newest_review_id(&self) -> u64 {
        self.records().next_back().map_or(0, |(review, _)| review.id)
    }

    /// Returns the markers of our bot's replies.
    pub(crate) fn reply_markers(&self) -> impl Iterator<Item = ReplyMarker> {
        self.all_comments().filter_map(|(comment, _)| comment.reply_marker())
    }

    /// Returns the logins under which our bot has posted a marker. A login may be returned several times.
    pub(crate) fn own_accounts(&self) -> impl Iterator<Item = &str> {
        let reviews = self.reviews.iter().filter(|review| review.has_marker());
        let replies = self.all_comments().filter(|(comment, _)| comment.reply_marker().is_some());
        let authors = reviews.map(|it| &it.author).chain(replies.map(|(it, _)| &it.author));
        authors.filter_map(|author| author.as_deref().or(self.login.as_deref()))
    }

    /// Returns the logins of the other accounts that have posted the marker of a review or of a reply.
    pub(crate) fn other_marker_authors(&self) -> BTreeSet<&str> {
        let replies = self.all_comments().filter(|(comment, _)| {
            !comment.is_ours && matches!(marker::read::<ReplyMarker>(&comment.body), Some(Ok(_)))
        });
        let reviewers = self.foreign_reviews.iter().map(|review| &*review.author);
        reviewers.chain(replies.filter_map(|(comment, _)| comment.author.as_deref())).collect()
    }

    /// Returns every comment, together with its thread if it is in one.
    pub(crate) fn all_comments(&self) -> impl Iterator<Item = (&Comment, Option<&PostedThread>)> {
        let in_threads = self
            .threads
            .iter()
            .flat_map(|thread| thread.comments.iter().map(move |comment| (comment, Some(thread))));
        self.comments.iter().map(|comment| (comment, None)).chain(in_threads)
    }
}

impl Position {
    /// Creates the position of an open pull request from the commit `head` into the branch `base_name`.
    pub fn new(head: CommitId, base_name: impl Into<String>) -> Self {
        Self { head, base_name: base_name.into(), state: PullState::Open }
    }

    /// Compares this position with the `head` and `base_name` that were reviewed, and returns the
    /// differences. An argument that is `None` is not compared. The base matters because a different base
    /// gives a different diff, and can have different guidance and policy.
    pub fn drift(&self, head: Option<&CommitId>, base_name: Option<&str>) -> Vec<Mismatch> {
        let pairs = [
            ("head", head.map(CommitId::as_str), self.head.as_str()),
            ("base", base_name, &self.base_name),
        ];
        let moved = pairs.into_iter().filter_map(|(subject, was, is)| {
            was.filter(|was| *was != is)
                .map(|was| Mismatch::new(MismatchKind::Stale, subject, was, is))
        });
        moved.collect()
    }
}

impl OwnReview {
    /// Creates a review. A later review must have a higher `id`. `submitted_at` must have the same format
    /// as [`Comment::created_at`].
    ///
    /// `body` must be the text as our bot's account last wrote it, without anyone else's edits. Pass `None`
    /// if that text is not available. For a pending review that has no body yet, pass the body of one of
    /// its comments.
    pub fn new(
        id: u64,
        state: ReviewState,
        submitted_at: impl Into<String>,
        body: Option<&str>,
    ) -> Self {
        let record = match body {
            Some(body) => marker::read(body),
            None => Some(Err(MarkerError)).filter(|_| state != ReviewState::Pending),
        };
        Self {
            id,
            state,
            submitted_at: submitted_at.into(),
            posted_at: None,
            author: None,
            record,
            body: body.unwrap_or_default().into(),
        }
    }

    /// Creates a review that our bot's account has not submitted yet. `texts` are its body and the bodies
    /// of its comments.
    ///
    /// Publishing may discard the review only if every text is empty or starts with our bot's hidden marker
    /// line. Any other text could be a person's draft.
    pub fn pending<'a>(id: u64, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let is_ours = texts.into_iter().all(|text| text.is_empty() || marker::is_marked(text));
        let record = is_ours.then_some(Err(MarkerError));
        Self { record, ..Self::new(id, ReviewState::Pending, "", None) }
    }

    /// Converts `comment` to a review with this `id`, for a forge that stores reviews as ordinary comments.
    /// Returns `None` if the comment is not one of our bot's reviews.
    ///
    /// If someone else has edited a comment by our bot, the comment may have been a review. It is then
    /// returned as a review whose marker cannot be read.
    pub fn in_comment(id: u64, comment: &Comment) -> Option<Self> {
        let body = Some(&*comment.body).filter(|_| !comment.is_altered);
        let review = Self {
            posted_at: comment.posted_at.clone(),
            author: comment.author.clone(),
            ..Self::new(id, ReviewState::Commented, &comment.created_at, body)
        };
        (comment.is_ours && comment.reply_marker().is_none() && review.has_marker())
            .then_some(review)
    }

    /// Sets the `login` of the account that wrote the review. Statistics name the accounts that they counted.
    #[must_use]
    pub fn by(self, login: Option<&str>) -> Self {
        Self { author: login.map(Into::into), ..self }
    }

    /// Returns when the review was posted, in RFC 3339 format if the adapter gave that.
    pub(crate) fn time(&self) -> &str {
        self.posted_at.as_ref().unwrap_or(&self.submitted_at)
    }

    /// Returns whether the review has a marker, even an unreadable one. A review without a marker may have
    /// been written by a person who uses the same account as our bot.
    pub fn has_marker(&self) -> bool {
        self.record.is_some()
    }
}

impl ForeignReview {
    /// Creates a submitted review by another account. Returns `None` if `body` does not start with a
    /// review's marker. Pass `None` as the `author` of a deleted account, which is then named `ghost`.
    pub fn new(id: u64, author: Option<&str>, body: &str) -> Option<Self> {
        let review = OwnReview::new(id, ReviewState::Commented, "", Some(body));
        let is_a_reply = matches!(marker::read::<ReplyMarker>(body), Some(Ok(_)));
        let author = author.unwrap_or("ghost").into();
        (review.has_marker() && !is_a_reply).then_some(Self {
            author,
            is_by_installed_app: false,
            review,
        })
    }

    /// Marks the review's author as an app that only an admin could have installed in the repository. The
    /// review's open findings then count towards the verdict without a check for write access.
    #[must_use]
    pub fn by_installed_app(self) -> Self {
        Self { is_by_installed_app: true, ..self }
    }
}

impl Comment {
    /// Returns when the comment was posted, in RFC 3339 format if the adapter gave that.
    pub(crate) fn time(&self) -> &str {
        self.posted_at.as_ref().unwrap_or(&self.created_at)
    }

    /// Returns the comment's marker, if the comment is one of our bot's replies.
    pub(crate) fn reply_marker(&self) -> Option<ReplyMarker> {
        marker::read(&self.body).filter(|_| self.is_ours)?.ok()
    }
}

impl PostedThread {
    /// Returns whether our bot has replied in this thread to say that the finding has ended.
    pub(crate) fn is_closed(&self) -> bool {
        self.comments.iter().any(|comment| comment.reply_marker() == Some(ReplyMarker::Closed {}))
    }

    /// Splits the `comments` on one line into threads, for a forge that does not separate them. The
    /// comments must be ordered oldest first.
    ///
    /// Each finding that our bot posted starts a thread. If exactly one finding precedes another comment,
    /// that comment joins the finding's thread. Otherwise the comment goes into a separate thread that has no
    /// finding, so that a dismissal is never applied to a finding by guessing.
    pub fn on_one_line(comments: Vec<(Thread, Comment)>) -> Vec<Self> {
        let (mut finding_threads, mut unassigned) = (Vec::new(), None);
        for (place, comment) in comments {
            match &mut finding_threads[..] {
                _ if comment.is_ours && marker::is_marked(&comment.body) => {
                    finding_threads.push((place, vec![comment]))
                }
                [(_, only)] => only.push(comment),
                _ => unassigned.get_or_insert((place, Vec::new())).1.push(comment),
            }
        }
        let threads = finding_threads.into_iter().chain(unassigned);
        threads
            .map(|(place, comments)| Self::new(comments[0].id.clone(), place, comments))
            .collect()
    }

    /// Creates a thread. `place` gives its location, and `comments` are its comments, oldest first. Any
    /// comments that are already in `place` are replaced.
    pub fn new(id: impl Into<String>, mut place: Thread, comments: Vec<Comment>) -> Self {
        let opening = comments.first().filter(|first| first.is_ours && !first.is_altered);
        let tag = opening.and_then(|first| marker::read(&first.body)?.ok());
        let author_and_text = |comment: &Comment| {
            (comment.author.clone().unwrap_or("ghost".into()), marker::strip(&comment.body).into())
        };
        place.comments = comments.iter().map(author_and_text).collect();
        Self { id: id.into(), tag, shown: place, comments }
    }
}
