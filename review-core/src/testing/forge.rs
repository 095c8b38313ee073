use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::lock;
use crate::{
    change::{CommitId, Digest, Entry, Pins, RepoPath, Thread},
    ledger::{Comment, History, OwnReview, Position, PostedThread, ReviewState},
    publish::{
        self, Anchors, CheckRun, Forge, ForgeError, ForgeErrorKind, Limits, Reply, ReviewDraft,
    },
    source::{Blob, Change, Memory, Snapshot, Source, SourceError, Tree},
    workspace::Mismatch,
};

const BASE: &str = "main";
const LOGIN: &str = "reviewer[bot]";

/// A pull request in memory: a [`Source`] and a [`Forge`]. Clones share it.
///
/// Its writes are not atomic. A post that is cut off leaves a pending review, which the next post
/// publishes too. Its author is `author`, and we are `reviewer[bot]`.
#[derive(Clone, Debug, Default)]
pub struct MemoryForge(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    commits: Vec<(CommitId, Memory)>,
    head: usize,
    reviews: Vec<Stored>,
    /// Each with the id of its thread.
    comments: Vec<(Option<String>, Comment)>,
    writers: Vec<String>,
    resolved: Vec<String>,
    checks: Vec<CheckRun>,
    fault: Option<Fault>,
    /// Counts writes, for their ids and times.
    serial: u64,
}

#[derive(Debug)]
struct Stored {
    id: u64,
    state: ReviewState,
    draft: ReviewDraft,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    LostReply,
    CutOff,
}

impl MemoryForge {
    /// One with no commit yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a new commit the head, whose whole difference from the base is `change`.
    pub fn push(&self, change: Memory) -> CommitId {
        let mut state = lock(&self.0);
        let id = commit(&state.commits.len().to_string());
        state.head = state.commits.len();
        state.commits.push((id.clone(), change));
        id
    }

    /// Makes an earlier commit the head again. Any other id does nothing.
    pub fn reset(&self, head: &CommitId) {
        let mut state = lock(&self.0);
        state.head = state.commits.iter().position(|(id, _)| id == head).unwrap_or(state.head);
    }

    /// Gives `login` write access.
    pub fn add_writer(&self, login: &str) {
        lock(&self.0).writers.push(login.into());
    }

    /// Has `login` comment, outside any thread.
    pub fn comment(&self, login: &str, body: &str) {
        lock(&self.0).say(None, login, body);
    }

    /// Has `login` reply in `thread`. The threads of the review `N` are `N-0`, `N-1` and so on.
    pub fn comment_in(&self, thread: &str, login: &str, body: &str) {
        lock(&self.0).say(Some(thread), login, body);
    }

    /// Our comments that belong to no review, oldest first.
    pub fn replies(&self) -> Vec<Reply> {
        let ours = |(thread, comment): &(Option<String>, Comment)| {
            comment.is_ours.then(|| Reply { thread: thread.clone(), body: comment.body.clone() })
        };
        lock(&self.0).comments.iter().filter_map(ours).collect()
    }

    /// Has the next post or reply succeed, and its reply get lost.
    pub fn lose_next_reply(&self) {
        lock(&self.0).fault = Some(Fault::LostReply);
    }

    /// Has the next post end after its comments, before it is submitted.
    pub fn cut_off_next_post(&self) {
        lock(&self.0).fault = Some(Fault::CutOff);
    }

    /// Our submitted reviews, oldest first. One that was withdrawn no longer `requests_changes`.
    pub fn reviews(&self) -> Vec<ReviewDraft> {
        let state = lock(&self.0);
        let submitted = state.reviews.iter().filter(|review| review.state != ReviewState::Pending);
        submitted
            .map(|review| ReviewDraft {
                requests_changes: review.state == ReviewState::Blocking,
                ..review.draft.clone()
            })
            .collect()
    }

    /// The checks that were reported, oldest first.
    pub fn checks(&self) -> Vec<CheckRun> {
        lock(&self.0).checks.clone()
    }

    fn head(&self) -> Result<(CommitId, Change), ForgeError> {
        let state = lock(&self.0);
        let head = state.commits.get(state.head).map(|(id, files)| (id.clone(), files.change()));
        head.ok_or_else(|| ForgeError::new(ForgeErrorKind::Refused, "nothing has been pushed"))
    }

    fn edit(&self, id: u64, edit: impl FnOnce(&mut Stored)) -> Result<(), ForgeError> {
        let found = lock(&self.0).reviews.iter_mut().find(|review| review.id == id).map(edit);
        found.ok_or_else(|| ForgeError::new(ForgeErrorKind::Refused, "no such review"))
    }
}

impl State {
    fn next(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn say(&mut self, thread: Option<&str>, login: &str, body: &str) {
        let serial = self.next();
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

    fn said_in(&self, thread: Option<&str>) -> impl Iterator<Item = Comment> {
        let comments = self.comments.iter().filter(move |(within, _)| within.as_deref() == thread);
        comments.map(|(_, comment)| comment.clone())
    }
}

#[async_trait]
impl Source for MemoryForge {
    async fn capture(&self) -> Result<Change, SourceError> {
        let (head, mut change) =
            self.head().map_err(|error| SourceError::Precondition(error.to_string()))?;
        (change.pins, change.base_name) =
            (Pins::new(commit(BASE), commit(BASE), head), Some(BASE.into()));
        change.snapshot = Arc::new(Commits { forge: self.clone(), now: change.snapshot });
        publish::recall(self, &mut change).await?;
        Ok(change)
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        let position =
            self.position().await.map_err(|error| SourceError::Unavailable(error.to_string()))?;
        Ok(position.drift(captured.pins.head.as_ref(), captured.base_name.as_deref()))
    }
}

#[async_trait]
impl Forge for MemoryForge {
    fn limits(&self) -> Limits {
        Limits { publishes_pending: true, ..Limits::default() }
    }

    async fn history(&self) -> Result<History, ForgeError> {
        let state = lock(&self.0);
        let (mut reviews, mut threads) = (Vec::new(), Vec::new());
        for Stored { id, state: review_state, draft } in &state.reviews {
            reviews.push(OwnReview::new(*id, *review_state, time(*id), Some(&draft.body)));
            for (index, inline) in
                draft.comments.iter().enumerate().filter(|_| *review_state != ReviewState::Pending)
            {
                let (name, mut place) =
                    (format!("{id}-{index}"), Thread::new(inline.path.clone(), Some(inline.line)));
                place.resolved = state.resolved.contains(&name);
                let comment = Comment {
                    body: inline.body.clone(),
                    created_at: time(*id),
                    is_ours: true,
                    ..Comment::default()
                };
                let comments = [comment].into_iter().chain(state.said_in(Some(&name))).collect();
                threads.push(PostedThread::new(name, place, comments));
            }
        }
        let mut history = History::new(reviews, threads, state.said_in(None).collect());
        (history.author, history.login) = (Some("author".into()), Some(LOGIN.into()));
        history.position =
            state.commits.get(state.head).map(|(id, _)| Position::new(id.clone(), BASE));
        Ok(history)
    }

    async fn position(&self) -> Result<Position, ForgeError> {
        Ok(Position::new(self.head()?.0, BASE))
    }

    async fn can_write(&self, login: &str) -> Result<bool, ForgeError> {
        Ok(lock(&self.0).writers.iter().any(|writer| writer == login))
    }

    async fn anchors(&self, _: &Position) -> Result<Arc<Anchors>, ForgeError> {
        let mut anchors = Anchors::default();
        self.head()?
            .1
            .diff
            .files()
            .iter()
            .for_each(|file| anchors.insert(file.path().clone(), file.hunks()));
        Ok(anchors.into())
    }

    async fn post_review(&self, _: &CommitId, review: &ReviewDraft) -> Result<u64, ForgeError> {
        let mut state = lock(&self.0);
        let (id, fault, mut draft) = (state.next(), state.fault.take(), review.clone());
        let pending = state.reviews.extract_if(.., |review| review.state == ReviewState::Pending);
        draft.comments.extend(pending.flat_map(|review| review.draft.comments));
        let review_state = match fault {
            Some(Fault::CutOff) => ReviewState::Pending,
            _ if review.requests_changes => ReviewState::Blocking,
            _ => ReviewState::Commented,
        };
        state.reviews.push(Stored { id, state: review_state, draft });
        fault.map_or(Ok(id), |_| Err(lost()))
    }

    async fn edit_review(&self, id: u64, body: &str) -> Result<(), ForgeError> {
        self.edit(id, |review| review.draft.body = body.into())
    }

    async fn discard_review(&self, id: u64) -> Result<(), ForgeError> {
        lock(&self.0).reviews.retain(|review| review.id != id);
        Ok(())
    }

    async fn withdraw_review(&self, id: u64, _: &str) -> Result<(), ForgeError> {
        self.edit(id, |review| review.state = ReviewState::Commented)
    }

    async fn report_check(&self, _: &CommitId, check: &CheckRun) -> Result<(), ForgeError> {
        lock(&self.0).checks.push(check.clone());
        Ok(())
    }

    async fn resolve_thread(&self, id: &str) -> Result<(), ForgeError> {
        lock(&self.0).resolved.push(id.into());
        Ok(())
    }

    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<(), ForgeError> {
        let mut state = lock(&self.0);
        state.say(thread, LOGIN, body);
        state.fault.take_if(|fault| *fault == Fault::LostReply).map_or(Ok(()), |_| Err(lost()))
    }
}

/// The head's files, and a way to those of earlier heads.
struct Commits {
    forge: MemoryForge,
    now: Arc<dyn Snapshot>,
}

#[async_trait]
impl Snapshot for Commits {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        self.now.read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.now.list(tree, folder).await
    }

    fn revisit(&self, _: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        let state = lock(&self.forge.0);
        let (_, files) = state.commits.iter().find(|(id, _)| id == head)?;
        Some(Arc::new(files.clone()))
    }
}

fn lost() -> ForgeError {
    ForgeError::new(ForgeErrorKind::Unanswered, "the connection was lost")
}

fn commit(name: &str) -> CommitId {
    Digest::of(name).to_string().parse().expect("a SHA-256 is a commit id")
}

fn time(serial: u64) -> String {
    format!("{serial:020}")
}
