//! Implements [`Forge`] for the in-memory pull request. A review reads and posts through this side, while a
//! test uses the methods of [`MemoryForge`] itself.

use std::sync::Arc;

use async_trait::async_trait;

use super::{LOGIN, MemoryForge, SimulatedFailure, StoredReview, commit, time};
use crate::{
    change::{CommitId, Entry, Pins, RepoPath, Thread},
    ledger::{Comment, History, OwnReview, Position, PostedThread, ReviewState},
    publish::{
        Access, Anchors, CheckRun, Forge, ForgeError, ForgeErrorKind, ForgeIssue, Limits, Pull,
        ReviewDraft, other_numbers,
    },
    source::{Blob, Change, Memory, Snapshot, SourceError, Tree, VersionControl},
    testing::lock,
};

impl MemoryForge {
    /// Returns `head` and its ancestors, newest first.
    fn log(&self, head: Option<CommitId>) -> Vec<CommitId> {
        let parents = &lock(&self.repository).parents;
        std::iter::successors(head, |commit| parents.get(commit)?.clone()).collect()
    }

    fn files(&self, merge_base: &CommitId, head: &CommitId) -> Option<Memory> {
        lock(&self.repository).files.get(&(merge_base.clone(), head.clone())).cloned()
    }

    fn edit(&self, id: u64, edit: impl FnOnce(&mut StoredReview)) -> Result<(), ForgeError> {
        let found = lock(&self.state).reviews.iter_mut().find(|review| review.id == id).map(edit);
        found.ok_or_else(|| ForgeError::new(ForgeErrorKind::Refused, "no such review"))
    }
}

#[async_trait]
impl Forge for MemoryForge {
    fn name(&self) -> String {
        format!("#{}", self.number)
    }

    fn limits(&self) -> Limits {
        Limits { publishes_pending: true, ..Limits::default() }
    }

    async fn pull(&self) -> Result<Pull, ForgeError> {
        let state = lock(&self.state);
        let unpushed = || ForgeError::new(ForgeErrorKind::Refused, "nothing has been pushed");
        Ok(Pull {
            old_base: Some(commit(&state.base)),
            author: Some("author".into()),
            description: state.description.clone(),
            labels: state.labels.clone(),
            is_from_a_fork: state.is_from_a_fork,
            ..Pull::new(state.position().ok_or_else(unpushed)?)
        })
    }

    async fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>, ForgeError> {
        Ok(Some(commit(branch)))
    }

    async fn code(&self, pull: &Pull, base: &CommitId) -> Result<Change, SourceError> {
        let head = &pull.position.head;
        let mut change = self.files(base, head).ok_or_else(commit_is_gone)?.change();
        change.pins = Pins::new(base.clone(), base.clone(), head.clone());
        change.snapshot = Arc::new(Files { forge: self.clone(), files: Some(change.snapshot) });
        Ok(change)
    }

    async fn history(&self) -> Result<History, ForgeError> {
        let state = lock(&self.state);
        let (mut reviews, mut threads) = (Vec::new(), Vec::new());
        for StoredReview { id, state: review_state, draft } in &state.reviews {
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
                let comments =
                    [comment].into_iter().chain(state.comments_in(Some(&name))).collect();
                threads.push(PostedThread::new(name, place, comments));
            }
        }
        let mut history = History::new(reviews, threads, state.comments_in(None).collect());
        (history.author, history.login) = (Some("author".into()), Some(LOGIN.into()));
        history.position = state.position();
        history.foreign_reviews.clone_from(&state.foreign_reviews);
        Ok(history)
    }

    async fn access(&self, login: &str) -> Result<Access, ForgeError> {
        Ok(lock(&self.repository).access.get(login).copied().unwrap_or(Access::None))
    }

    async fn others(&self, commits: &[CommitId]) -> Result<Vec<Box<dyn Forge>>, ForgeError> {
        let pulls = lock(&self.repository).pulls.clone();
        let shares_code = |number: &u32| {
            let head = lock(&pulls[*number as usize - 1]).head.clone();
            head.as_ref().is_some_and(|head| commits.contains(head))
                || commits.first().is_some_and(|ours| self.log(head).contains(ours))
        };
        let numbers =
            other_numbers(self.number, (1..=pulls.len() as u32).rev().filter(shares_code));
        let other = |number: u32| Self {
            state: Arc::clone(&pulls[number as usize - 1]),
            number,
            ..self.clone()
        };
        Ok(numbers.into_iter().map(|number| Box::new(other(number)) as _).collect())
    }

    async fn issue(&self, number: u32) -> Result<Option<ForgeIssue>, ForgeError> {
        Ok(lock(&self.repository).issues.get(&number).cloned())
    }

    async fn anchors(&self, position: &Position) -> Result<Arc<Anchors>, ForgeError> {
        let files = self.files(&commit(&position.base_name), &position.head).unwrap_or_default();
        Ok(Arc::new(Anchors::from(&files.change().diff)))
    }

    async fn post_review(&self, _: &CommitId, review: &ReviewDraft) -> Result<u64, ForgeError> {
        let mut state = lock(&self.state);
        let (id, next_failure, mut draft) =
            (state.next_serial(), state.next_failure.take(), review.clone());
        let pending = state.reviews.extract_if(.., |review| review.state == ReviewState::Pending);
        draft.comments.extend(pending.flat_map(|review| review.draft.comments));
        let review_state = match next_failure {
            Some(SimulatedFailure::Interrupted) => ReviewState::Pending,
            _ if review.requests_changes => ReviewState::Blocking,
            _ => ReviewState::Commented,
        };
        state.reviews.push(StoredReview { id, state: review_state, draft });
        next_failure.map_or(Ok(id), |_| Err(connection_lost()))
    }

    async fn edit_review(&self, id: u64, body: &str) -> Result<(), ForgeError> {
        self.edit(id, |review| review.draft.body = body.into())
    }

    async fn discard_review(&self, id: u64) -> Result<(), ForgeError> {
        lock(&self.state).reviews.retain(|review| review.id != id);
        Ok(())
    }

    async fn withdraw_review(&self, id: u64, _: &str) -> Result<(), ForgeError> {
        self.edit(id, |review| review.state = ReviewState::Commented)
    }

    async fn report_check(&self, _: &CommitId, check: &CheckRun) -> Result<(), ForgeError> {
        lock(&self.repository).checks.push(check.clone());
        Ok(())
    }

    async fn resolve_thread(&self, id: &str) -> Result<(), ForgeError> {
        lock(&self.state).resolved.push(id.into());
        Ok(())
    }

    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<(), ForgeError> {
        let mut state = lock(&self.state);
        state.add_comment(thread, LOGIN, body);
        state
            .next_failure
            .take_if(|next_failure| *next_failure == SimulatedFailure::LostResponse)
            .map_or(Ok(()), |_| Err(connection_lost()))
    }
}

/// A snapshot of the files for one merge base and head. It can also open the snapshots of other commits in
/// the repository.
struct Files {
    forge: MemoryForge,
    /// The files, or `None` if [`MemoryForge::forget`] was called for one of the two commits.
    files: Option<Arc<dyn Snapshot>>,
}

#[async_trait]
impl Snapshot for Files {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        self.files.as_ref().ok_or_else(commit_is_gone)?.read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.files.as_ref().ok_or_else(commit_is_gone)?.list(tree, folder).await
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for Files {
    fn at_revision(&self, merge_base: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        let files = self.forge.files(merge_base, head)?;
        let is_forgotten =
            lock(&self.forge.repository).forgotten.iter().any(|id| id == merge_base || id == head);
        let files = (!is_forgotten).then(|| Arc::new(files) as _);
        Some(Arc::new(Self { forge: self.forge.clone(), files }))
    }
}

fn commit_is_gone() -> SourceError {
    SourceError::Unavailable("the repository no longer has that commit".into())
}

fn connection_lost() -> ForgeError {
    ForgeError::new(ForgeErrorKind::Unanswered, "the connection was lost")
}
