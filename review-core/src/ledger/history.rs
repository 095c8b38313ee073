//! What has been said on a pull request: our reviews, the threads and the comments.
//!
//! An adapter reads these from its forge, and says which of them our own account wrote.

use std::collections::HashSet;

use super::marker::{self, FindingTag, MarkerError, Record, ReplyMarker};
use crate::{
    change::{CommitId, Digest, Thread},
    verdict::Verdict,
    workspace::{Mismatch, MismatchKind},
};

/// What has been said on a pull request.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// Where the pull request stood when this was read, if the same request said.
    pub position: Option<Position>,
    /// Why there are no threads or comments here.
    pub failure: Option<String>,
    /// The login of the pull request's author, who may ask questions.
    pub author: Option<String>,
    /// The login that people address us by.
    pub login: Option<String>,
    /// What a link to a line of code starts with, before `/COMMIT/PATH#LINE`.
    pub code_url: Option<String>,
    /// Why our reviews must not request changes here, if they must not.
    pub cannot_block: Option<String>,
    /// Whether no comment can start a review here, so that people must be told to retry the CI job.
    pub commands_need_a_retry: bool,
    /// The reviews that have our marker, but that another account posted.
    pub foreign_reviews: Vec<ForeignReview>,
    /// The logins that the operator says we used before. Their open findings count even if they no
    /// longer have write access.
    pub earlier_accounts: Vec<String>,
    /// Oldest first.
    pub(crate) reviews: Vec<OwnReview>,
    pub(crate) threads: Vec<PostedThread>,
    comments: Vec<Comment>,
}

/// Where a pull request stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Position {
    /// Its head.
    pub head: CommitId,
    /// The branch that it is to be merged into.
    pub base_name: String,
    /// Whether it is open.
    pub state: PullState,
}

/// Whether a pull request is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    /// It is open, and ready for review.
    Open,
    /// It is open, and marked as a draft.
    Draft,
    /// It was closed without being merged.
    Closed,
    /// It was merged.
    Merged,
}

/// How a review of a commit ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastResult {
    Passed,
    Failed,
    /// It did not fully happen.
    Blocked,
}

/// A review that our own account wrote.
#[derive(Clone, Debug)]
pub struct OwnReview {
    pub(crate) id: u64,
    pub(crate) state: ReviewState,
    pub(crate) submitted_at: String,
    /// `None` if it has no marker.
    pub(super) record: Option<Result<Record, MarkerError>>,
    pub(crate) body: String,
}

/// A review that has our marker, but that another account posted. It can only add open findings.
#[derive(Clone, Debug)]
pub struct ForeignReview {
    pub(super) author: String,
    pub(super) is_by_installed_app: bool,
    pub(super) review: OwnReview,
}

/// What a review does to its pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReviewState {
    /// It has not been submitted.
    Pending,
    /// It asks for changes.
    Blocking,
    /// It only comments, or has been withdrawn.
    Commented,
}

/// A discussion on a line.
#[derive(Clone, Debug)]
pub struct PostedThread {
    pub(crate) id: String,
    /// The finding that we opened it for.
    pub(crate) tag: Option<FindingTag>,
    pub(crate) shown: Thread,
    pub(crate) comments: Vec<Comment>,
}

/// Anything that somebody wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comment {
    /// The author's login. `None` for a deleted account.
    pub author: Option<String>,
    /// Its text.
    pub body: String,
    /// When it was written, in a form that sorts by time.
    pub created_at: String,
    /// Whether our own account wrote it.
    pub is_ours: bool,
    /// Whether anyone but its author has edited it, or may have.
    pub is_altered: bool,
    /// Tells it from every other. A command in a comment with none is not answered.
    pub id: String,
    /// Whether a program wrote it.
    pub is_bot: bool,
    /// Where people can read it.
    pub url: Option<String>,
}

impl History {
    /// `comments` are those outside any thread.
    pub fn new(
        mut reviews: Vec<OwnReview>,
        threads: Vec<PostedThread>,
        comments: Vec<Comment>,
    ) -> Self {
        reviews.sort_by_key(|review| review.id);
        Self { reviews, threads, comments, ..Self::default() }.with_trust_restored()
    }

    /// Trusts an altered comment again where one of our markers shows what it said. On some forges, a
    /// push makes the comments of a thread look altered.
    fn with_trust_restored(mut self) -> Self {
        let mut threads = std::mem::take(&mut self.threads);
        let vouched = HashSet::<_>::from_iter(self.records().flat_map(|(_, it)| &it.vouched));
        let opened = self.records().flat_map(|(_, record)| &record.opened);
        let opened =
            HashSet::<_>::from_iter(opened.map(|it| (&it.id, it.severity, &it.path, it.line)));
        for thread in &mut threads {
            for comment in thread.comments.iter_mut().filter(|comment| comment.is_altered) {
                comment.is_altered =
                    !vouched.contains(&Digest::of_fields([&comment.id, &comment.body]));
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

    /// Returns how the last attempt to review `head` ended, if there was one.
    pub(crate) fn last_result(&self, head: &CommitId) -> Option<LastResult> {
        let records = self.records().filter(|(_, it)| !it.is_overflow && it.receipt.head == *head);
        let reviews = records.map(|(review, Record { receipt, .. })| {
            let result = match receipt.verdict {
                Verdict::Pass if receipt.can_withdraw() => LastResult::Passed,
                _ if receipt.can_withdraw() => LastResult::Failed,
                _ => LastResult::Blocked,
            };
            (&review.submitted_at, result)
        });
        let notices = self.conversation().filter(|(comment, _)| {
            matches!(comment.note(), Some(ReplyMarker::Blocked { head: blocked, .. }) if blocked == *head)
        });
        let notices = notices.map(|(comment, _)| (&comment.created_at, LastResult::Blocked));
        notices.chain(reviews).max_by_key(|(time, _)| *time).map(|(_, result)| result)
    }

    /// Our submitted reviews, oldest first.
    pub(crate) fn records(&self) -> impl DoubleEndedIterator<Item = (&OwnReview, &Record)> {
        let submitted = self.reviews.iter().filter(|review| review.state != ReviewState::Pending);
        submitted.filter_map(|review| Some((review, review.record.as_ref()?.as_ref().ok()?)))
    }

    /// The id of our newest submitted review, or 0.
    pub(crate) fn newest(&self) -> u64 {
        self.records().next_back().map_or(0, |(review, _)| review.id)
    }

    /// The markers of our comments.
    pub(crate) fn notes(&self) -> impl Iterator<Item = ReplyMarker> {
        self.conversation().filter_map(|(comment, _)| comment.note())
    }

    /// Every comment, with its thread.
    pub(crate) fn conversation(&self) -> impl Iterator<Item = (&Comment, Option<&PostedThread>)> {
        let in_threads = self
            .threads
            .iter()
            .flat_map(|thread| thread.comments.iter().map(move |comment| (comment, Some(thread))));
        self.comments.iter().map(|comment| (comment, None)).chain(in_threads)
    }
}

impl Position {
    /// An open pull request from `head` into `base_name`.
    pub fn new(head: CommitId, base_name: impl Into<String>) -> Self {
        Self { head, base_name: base_name.into(), state: PullState::Open }
    }

    /// How it differs from what was reviewed. Another base is another diff, under other rules.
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
    /// The review `id`, where a later one has a higher id. `submitted_at` sorts like a comment's time.
    ///
    /// `body` must be as our account last wrote it, or `None` if that cannot be had. For a pending
    /// review that has none yet, give that of one of its comments.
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
            record,
            body: body.unwrap_or_default().into(),
        }
    }

    /// Our unsubmitted review `id`, of which `texts` are the body and the comments. It is ours to
    /// discard only if no person has written any of them.
    pub fn pending<'a>(id: u64, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let is_ours = texts.into_iter().all(|text| text.is_empty() || marker::is_marked(text));
        let record = is_ours.then_some(Err(MarkerError));
        Self { record, ..Self::new(id, ReviewState::Pending, "", None) }
    }

    /// The review `id` that `comment` is, on a forge where reviews are comments like any other.
    /// One of ours that somebody has altered may have been a review, and counts as a lost one.
    pub fn in_comment(id: u64, comment: &Comment) -> Option<Self> {
        let body = Some(&*comment.body).filter(|_| !comment.is_altered);
        let review = Self::new(id, ReviewState::Commented, &comment.created_at, body);
        (comment.is_ours && comment.note().is_none() && review.has_marker()).then_some(review)
    }

    /// Whether a program of ours wrote it. Otherwise a person may have, from the same account.
    pub fn has_marker(&self) -> bool {
        self.record.is_some()
    }
}

impl ForeignReview {
    /// The submitted review `id`, or `None` if its `body` does not open with a review's marker.
    /// `author` is `None` for a deleted account, which is then called `ghost`.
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

    /// Says that its author is a program that only an admin could have let into the repository.
    #[must_use]
    pub fn by_installed_app(self) -> Self {
        Self { is_by_installed_app: true, ..self }
    }
}

impl Comment {
    pub(crate) fn note(&self) -> Option<ReplyMarker> {
        marker::read(&self.body).filter(|_| self.is_ours)?.ok()
    }
}

impl PostedThread {
    /// Whether it has had our closing word.
    pub(crate) fn is_closed(&self) -> bool {
        self.comments.iter().any(|comment| comment.note() == Some(ReplyMarker::Closed {}))
    }

    /// The threads in one line's `comments`, oldest first, on a forge that keeps them together.
    ///
    /// Each finding of ours opens one. A later comment joins it, unless there are several that it
    /// could mean: a dismissal must not land on a finding by a guess.
    pub fn on_one_line(comments: Vec<(Thread, Comment)>) -> Vec<Self> {
        let (mut ours, mut loose) = (Vec::new(), None);
        for (place, comment) in comments {
            match &mut ours[..] {
                _ if comment.is_ours && marker::is_marked(&comment.body) => {
                    ours.push((place, vec![comment]))
                }
                [(_, only)] => only.push(comment),
                _ => loose.get_or_insert((place, Vec::new())).1.push(comment),
            }
        }
        let threads = ours.into_iter().chain(loose);
        threads
            .map(|(place, comments)| Self::new(comments[0].id.clone(), place, comments))
            .collect()
    }

    /// The thread `id` at `place`, whose comments are filled in from `comments`, oldest first.
    pub fn new(id: impl Into<String>, mut place: Thread, comments: Vec<Comment>) -> Self {
        let opening = comments.first().filter(|first| first.is_ours && !first.is_altered);
        let tag = opening.and_then(|first| marker::read(&first.body)?.ok());
        let said = |comment: &Comment| {
            (comment.author.clone().unwrap_or("ghost".into()), marker::strip(&comment.body).into())
        };
        place.comments = comments.iter().map(said).collect();
        Self { id: id.into(), tag, shown: place, comments }
    }
}
