//! Provides an in-memory pull request, for testing reviews and publishing without a real forge.

mod interface;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use super::lock;
use crate::{
    change::{CommitId, Digest},
    ledger::{Comment, ForeignReview, Position, PullState, ReviewState},
    publish::{Access, CheckRun, ForgeIssue, PlannedReply, ReviewDraft},
    source::Memory,
};

/// The login of the reviewing bot.
const LOGIN: &str = "reviewer[bot]";

/// An in-memory pull request for tests. It implements [`Forge`](crate::publish::Forge), and therefore also
/// [`Source`](crate::source::Source). Clones refer to the same pull request.
///
/// The pull request's author is `author`, its base branch is `main`, and the reviewing bot's login is
/// `reviewer[bot]`.
///
/// Posting is not atomic. An [interrupted post](Self::cut_off_next_post) leaves a pending review, whose
/// comments are published together with the next review.
#[derive(Clone, Debug)]
pub struct MemoryForge {
    state: Arc<Mutex<State>>,
    repository: Arc<Mutex<Repository>>,
    number: u32,
}

/// The state that all pull requests of a repository share.
#[derive(Debug, Default)]
struct Repository {
    /// The pull request with the number `N` is at the index `N - 1`.
    pulls: Vec<Arc<Mutex<State>>>,
    /// Each pushed commit, with its parent.
    parents: HashMap<CommitId, Option<CommitId>>,
    /// The files of the change for each pair of merge base and head.
    files: HashMap<(CommitId, CommitId), Memory>,
    /// The commits whose files can no longer be read.
    forgotten: Vec<CommitId>,
    access: HashMap<String, Access>,
    checks: Vec<CheckRun>,
    issues: HashMap<u32, ForgeIssue>,
}

/// The state of one pull request.
#[derive(Debug)]
struct State {
    /// The head commit, or `None` before the first push.
    head: Option<CommitId>,
    base: String,
    state: PullState,
    description: Option<String>,
    labels: Vec<String>,
    is_from_a_fork: bool,
    reviews: Vec<StoredReview>,
    /// The comments that are not part of a review, each with the id of its thread if it is in one.
    comments: Vec<(Option<String>, Comment)>,
    /// The ids of the resolved threads.
    resolved: Vec<String>,
    /// The reviews by other accounts that start with a marker, the hidden line in which our bot records a
    /// review.
    foreign_reviews: Vec<ForeignReview>,
    /// The failure to simulate in the next write.
    next_failure: Option<SimulatedFailure>,
    /// The number of reviews and comments written so far. Their ids and timestamps are derived from it.
    serial: u64,
}

#[derive(Debug)]
struct StoredReview {
    id: u64,
    state: ReviewState,
    draft: ReviewDraft,
}

/// A network failure that a test can simulate.
#[derive(Clone, Copy, Debug, PartialEq)]
enum SimulatedFailure {
    /// The write takes effect, but the caller gets an error instead of the response.
    LostResponse,
    /// Posting a review stops before the review is submitted.
    Interrupted,
}

impl MemoryForge {
    /// Creates a pull request that has no commits yet. Call [`push`](Self::push) before reviewing it.
    pub fn new() -> Self {
        Self::open(&Arc::default(), None, "main".into())
    }

    /// Opens another pull request in the same repository, with the same head and base. The new pull request
    /// has its own reviews and comments. Commits, access levels and checks are shared across the
    /// repository.
    pub fn open_another(&self) -> Self {
        let State { head, base, .. } = &*lock(&self.state);
        Self::open(&self.repository, head.clone(), base.clone())
    }

    /// Pushes a new head commit, and returns its id. `change` is the complete difference between the base
    /// and the new head, not the difference from the previous head. To get the merge base, call
    /// [`Source::capture`](crate::source::Source::capture) and read the change's `pins`.
    pub fn push(&self, change: Memory) -> CommitId {
        let (mut state, mut repository) = (lock(&self.state), lock(&self.repository));
        let id = commit(&repository.parents.len().to_string());
        repository.parents.insert(id.clone(), state.head.replace(id.clone()));
        repository.files.insert((commit(&state.base), id.clone()), change);
        id
    }

    /// Makes the earlier commit `head` the head again. Does nothing unless `push` or `retarget` has stored
    /// that commit's difference from the current base branch.
    pub fn reset(&self, head: &CommitId) {
        let mut state = lock(&self.state);
        if lock(&self.repository).files.contains_key(&(commit(&state.base), head.clone())) {
            state.head = Some(head.clone());
        }
    }

    /// Changes the base branch to `base`, without changing the head. `change` is the complete difference
    /// between the new base and the head.
    pub fn retarget(&self, base: &str, change: Memory) {
        let mut state = lock(&self.state);
        state.base = base.into();
        let range = state.head.clone().map(|head| (commit(base), head));
        lock(&self.repository).files.extend(range.map(|range| (range, change)));
    }

    /// Makes the files of an earlier `commit` unavailable, as a force push can.
    pub fn forget(&self, commit: &CommitId) {
        lock(&self.repository).forgotten.push(commit.clone());
    }

    /// Opens, closes or merges the pull request, or makes it a draft.
    pub fn set_state(&self, state: PullState) {
        lock(&self.state).state = state;
    }

    /// Makes the pull request come from a fork.
    pub fn set_fork(&self) {
        lock(&self.state).is_from_a_fork = true;
    }

    /// Sets the pull request's description.
    pub fn set_description(&self, description: &str) {
        lock(&self.state).description = Some(description.into());
    }

    /// Creates or replaces the repository's issue with this `number`. The issue is not confidential.
    pub fn set_issue(&self, number: u32, title: &str, body: &str) {
        let issue = ForgeIssue { is_confidential: false, ..ForgeIssue::new(title, body) };
        lock(&self.repository).issues.insert(number, issue);
    }

    /// Gives the pull request a label.
    pub fn add_label(&self, label: &str) {
        lock(&self.state).labels.push(label.into());
    }

    /// Gives `login` write access.
    pub fn add_writer(&self, login: &str) {
        lock(&self.repository).access.insert(login.into(), Access::Write);
    }

    /// Makes `login` an admin.
    pub fn add_admin(&self, login: &str) {
        lock(&self.repository).access.insert(login.into(), Access::Admin);
    }

    /// Posts a review with this `body` as `login`, an account other than the reviewing bot.
    pub fn review_as(&self, login: &str, body: &str) {
        let mut state = lock(&self.state);
        let review = ForeignReview::new(state.next_serial(), Some(login), body);
        state.foreign_reviews.extend(review);
    }

    /// Posts a comment as `login`, outside any thread.
    pub fn comment(&self, login: &str, body: &str) {
        lock(&self.state).add_comment(None, login, body);
    }

    /// Posts a reply in `thread` as `login`. The threads of the review with the id `N` have the ids `N-0`,
    /// `N-1` and so on.
    pub fn comment_in(&self, thread: &str, login: &str, body: &str) {
        lock(&self.state).add_comment(Some(thread), login, body);
    }

    /// Returns the bot's comments that are not part of a review, oldest first.
    pub fn replies(&self) -> Vec<PlannedReply> {
        let ours = |(thread, comment): &(Option<String>, Comment)| {
            comment
                .is_ours
                .then(|| PlannedReply { thread: thread.clone(), body: comment.body.clone() })
        };
        lock(&self.state).comments.iter().filter_map(ours).collect()
    }

    /// Simulates a lost response. The next review or reply is posted, but the call returns an error.
    pub fn lose_next_reply(&self) {
        lock(&self.state).next_failure = Some(SimulatedFailure::LostResponse);
    }

    /// Simulates an interrupted post. The next review's comments are stored, but the review stays pending
    /// and the call returns an error.
    pub fn cut_off_next_post(&self) {
        lock(&self.state).next_failure = Some(SimulatedFailure::Interrupted);
    }

    /// Returns the bot's submitted reviews, oldest first. `requests_changes` is false for a review whose
    /// request for changes was withdrawn.
    pub fn reviews(&self) -> Vec<ReviewDraft> {
        let state = lock(&self.state);
        let submitted = state.reviews.iter().filter(|review| review.state != ReviewState::Pending);
        submitted
            .map(|review| ReviewDraft {
                requests_changes: review.state == ReviewState::Blocking,
                ..review.draft.clone()
            })
            .collect()
    }

    /// Returns the check runs (statuses on a commit) that were reported in the repository, oldest first.
    pub fn checks(&self) -> Vec<CheckRun> {
        lock(&self.repository).checks.clone()
    }

    /// Adds an open pull request to `repository`, with the next free number.
    fn open(repository: &Arc<Mutex<Repository>>, head: Option<CommitId>, base: String) -> Self {
        let state = Arc::new(Mutex::new(State {
            head,
            base,
            state: PullState::Open,
            description: None,
            labels: Vec::new(),
            is_from_a_fork: false,
            reviews: Vec::new(),
            comments: Vec::new(),
            resolved: Vec::new(),
            foreign_reviews: Vec::new(),
            next_failure: None,
            serial: 0,
        }));
        let pulls = &mut lock(repository).pulls;
        pulls.push(Arc::clone(&state));
        Self { state, repository: Arc::clone(repository), number: pulls.len() as u32 }
    }
}

impl Default for MemoryForge {
    fn default() -> Self {
        Self::new()
    }
}

impl State {
    fn position(&self) -> Option<Position> {
        Some(Position { head: self.head.clone()?, base_name: self.base.clone(), state: self.state })
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn add_comment(&mut self, thread: Option<&str>, login: &str, body: &str) {
        let serial = self.next_serial();
        let comment = Comment {
            id: serial.to_string(),
            author: Some(login.into()),
            body: body.into(),
            created_at: time(serial),
            is_ours: login == LOGIN,
            is_bot: login.ends_with("[bot]"),
            ..Comment::default()
        };
        self.comments.push((thread.map(Into::into), comment));
    }

    fn comments_in(&self, thread: Option<&str>) -> impl Iterator<Item = Comment> {
        let comments = self.comments.iter().filter(move |(within, _)| within.as_deref() == thread);
        comments.map(|(_, comment)| comment.clone())
    }
}

/// Returns a made-up commit id that is always the same for the same `name`.
fn commit(name: &str) -> CommitId {
    Digest::of(name).to_string().parse().expect("a SHA-256 is a commit id")
}

/// Returns a made-up timestamp that sorts in the order of `serial`.
fn time(serial: u64) -> String {
    format!("{serial:020}")
}
