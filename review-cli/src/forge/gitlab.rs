//! Implements [`Forge`] for GitLab.
//!
//! A review is posted as one thread for each inline comment, followed by one note (GitLab's word for a
//! comment) with the review's body. Draft notes are not used, because GitLab publishes all of an account's
//! drafts at once, and validates their positions only then.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use reqwest::Method;
use review_core::{
    change::{CommitId, Diff, RepoPath, Side, Thread},
    ledger::{Comment, ForeignReview, History, OwnReview, Position, PostedThread, PullState},
    publish::{
        Access, Anchors, CheckRun, Forge, ForgeError, ForgeErrorKind, InlineComment, Limits, Pull,
        ReviewDraft, other_numbers,
    },
    source::{Change, SourceError},
};
use review_github::http::{Call, Error, encode_segment};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    api::{Api, MAX_PAGES, RUNNING, Result, too_many_pages},
    checkout::Checkout,
};

/// GitLab's numeric access level for the Developer role.
const DEVELOPER: u64 = 30;
/// GitLab's numeric access level for the Owner role.
const OWNER: u64 = 50;
/// The GraphQL query for the last editor of each note. The REST API does not report who edited a note.
const EDITORS_QUERY: &str = "query($project: ID!, $iid: String!, $after: String) {
  project(fullPath: $project) { mergeRequest(iid: $iid) { notes(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id lastEditedBy { username } }
  } } }
}";

/// A client for one merge request on GitLab.
pub(super) struct Gitlab {
    api: Api,
    checkout: Checkout,
    account: OnceCell<User>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
}

/// The response to a request that creates a note.
#[derive(Deserialize)]
struct Created {
    id: u64,
}

#[derive(Deserialize)]
struct MergeRequest {
    state: String,
    draft: bool,
    title: String,
    description: Option<String>,
    author: Option<User>,
    labels: Vec<String>,
    source_branch: String,
    target_branch: String,
    /// The head commit. `sha` and `diff_refs` are missing until GitLab has computed the diff.
    sha: Option<CommitId>,
    diff_refs: Option<DiffRefs>,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    sha: CommitId,
    #[serde(rename = "ref")]
    name: Option<String>,
}

/// A merge request, as it appears in a list.
#[derive(Deserialize)]
struct ListedMergeRequest {
    iid: u32,
    sha: Option<CommitId>,
}

/// The commits that identify one version of a merge request's diff. An inline comment must name them.
#[derive(Deserialize)]
struct DiffRefs {
    base_sha: Option<CommitId>,
    start_sha: Option<CommitId>,
    head_sha: Option<CommitId>,
}

#[derive(Deserialize)]
struct Discussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    author: Option<User>,
    body: String,
    created_at: String,
    updated_at: String,
    system: bool,
    internal: Option<bool>,
    resolved: Option<bool>,
    position: Option<NotePosition>,
}

#[derive(Deserialize)]
struct NotePosition {
    /// The head commit that this position refers to. GitLab moves it to the new head after a push, unless the
    /// push changed the note's line.
    head_sha: Option<String>,
    new_path: Option<String>,
    new_line: Option<u32>,
    old_line: Option<u32>,
}

impl Gitlab {
    pub(super) fn new(api: Api, checkout: Checkout) -> Self {
        Self { api, checkout, account: OnceCell::new() }
    }

    /// Returns a client for another merge request of the same project.
    fn with_number(&self, number: u32) -> Box<dyn Forge> {
        let checkout = Checkout::new(self.checkout.cache.clone());
        Box::new(Self::new(Api { number, ..self.api.clone() }, checkout))
    }

    /// Returns the API path of this project, followed by `/` and `rest`.
    fn project(&self, rest: &str) -> String {
        format!("projects/{}/{rest}", encode_segment(&self.api.repository))
    }

    /// Returns the API path of this merge request, followed by `rest`.
    fn path(&self, rest: &str) -> String {
        self.project(&format!("merge_requests/{}{rest}", self.api.number))
    }

    /// Maps each note's id to the user who last edited the note, or to `None` if nobody has.
    async fn editors(&self) -> Result<HashMap<u64, Option<String>>> {
        let (mut editors, mut after) = (HashMap::new(), Value::Null);
        for _ in 0..MAX_PAGES {
            let Api { repository, number, .. } = &self.api;
            let variables =
                json!({ "project": repository, "iid": number.to_string(), "after": after });
            let query = json!({ "query": EDITORS_QUERY, "variables": variables });
            let call = Call::with_body(Method::POST, self.api.rest.graphql_url(), query);
            let data: Value = self.api.send(call).await?.graphql_data()?;
            let page = &data["project"]["mergeRequest"]["notes"];
            let notes =
                page["nodes"].as_array().ok_or(Error::Unexpected("it has no notes".into()))?;
            editors.extend(notes.iter().filter_map(|note| {
                let id = note["id"].as_str()?.rsplit('/').next()?.parse().ok()?;
                Some((id, note["lastEditedBy"]["username"].as_str().map(Into::into)))
            }));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(editors);
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
        Err(too_many_pages().into())
    }

    /// Converts `note` to a `Comment`. The comment counts as altered if it was updated, unless `editors`
    /// shows that nobody edited it or that its own author edited it last.
    fn comment(&self, note: Note, bot: &User, editors: &HashMap<u64, Option<String>>) -> Comment {
        let mut comment = Comment::default();
        comment.is_ours = note.author.as_ref().is_some_and(|author| author.id == bot.id);
        comment.author = note.author.map(|author| author.username);
        comment.is_bot = comment.author.as_deref().is_some_and(is_bot);
        let by_nobody_else = |editor: &Option<_>| editor.is_none() || *editor == comment.author;
        comment.is_altered = note.updated_at != note.created_at
            && !editors.get(&note.id).is_some_and(by_nobody_else);
        // Use the zero-padded id as the creation time for sorting. Ids increase over time, whereas a project
        // owner can backdate a note's timestamp.
        (comment.id, comment.created_at) = (note.id.to_string(), format!("{:020}", note.id));
        let (web_url, number) = (&self.api.web_url, self.api.number);
        comment.url = Some(format!("{web_url}/-/merge_requests/{number}#note_{}", note.id));
        comment.body = note.body;
        comment
    }

    /// Reads the merge request's reviews, inline threads and general comments.
    async fn discussion(&self, head: &CommitId) -> Result<History> {
        let bot = self.account.get_or_try_init(|| self.api.get::<User>("user")).await?;
        let mut discussions: Vec<Discussion> =
            self.api.list(&self.path("/discussions?per_page=100")).await?;
        // Drop system notes and internal notes. Internal notes must not reach a model, or a review that
        // everyone can read.
        for discussion in &mut discussions {
            discussion.notes.retain(|note| !note.system && note.internal != Some(true));
        }
        let mut notes = discussions.iter().flat_map(|discussion| &discussion.notes);
        let has_updated_notes = notes.any(|note| note.updated_at != note.created_at);
        let editors = if has_updated_notes { self.editors().await? } else { HashMap::new() };

        let (mut reviews, mut threads, mut comments) = (Vec::new(), Vec::new(), Vec::new());
        let mut foreign = Vec::new();
        for Discussion { id, notes } in discussions {
            let Some((first, place)) = notes.first().map(|first| (first.id, first.place(head)))
            else {
                continue;
            };
            let thread_comments =
                Vec::from_iter(notes.into_iter().map(|note| self.comment(note, bot, &editors)));
            match place {
                Some(place) => threads.push(PostedThread::new(id, place, thread_comments)),
                None => {
                    let Comment { author, body, is_ours, .. } = &thread_comments[0];
                    if !is_ours {
                        foreign.extend(ForeignReview::new(first, author.as_deref(), body));
                    }
                    let review = OwnReview::in_comment(first, &thread_comments[0]);
                    comments.extend(thread_comments.into_iter().skip(review.iter().count()));
                    reviews.extend(review);
                }
            }
        }
        let mut history = History::new(reviews, threads, comments);
        (history.foreign_reviews, history.commands_need_a_retry) = (foreign, true);
        history.login = Some(bot.username.clone());
        history.code_url = Some(format!("{}/-/blob", self.api.web_url));
        history.cannot_block = Some("on GitLab, turn on \"Pipelines must succeed\" instead".into());
        Ok(history)
    }

    /// Returns the merge request's pipeline, if it runs on a merge of `head` with the target branch.
    /// Only that pipeline decides whether merging is allowed, and a status on `head` would not be part of it.
    async fn merged_results_pipeline(&self, head: &CommitId) -> Result<Option<Pipeline>, Error> {
        let request: MergeRequest = self.api.get(&self.path("")).await?;
        let merge_ref = format!("refs/merge-requests/{}/merge", self.api.number);
        let Some(pipeline) =
            request.head_pipeline.filter(|it| it.name.as_ref() == Some(&merge_ref))
        else {
            return Ok(None);
        };
        let commit: Value =
            self.api.find(&self.project(&format!("repository/commits/{}", pipeline.sha))).await?;
        let mut parents = commit["parent_ids"].as_array().into_iter().flatten();
        Ok(parents.any(|parent| parent == head.as_str()).then_some(pipeline))
    }

    /// Posts a commit status, given as the JSON `body`, in the pipeline that decides whether `head` can be
    /// merged.
    async fn post_status(&self, head: &CommitId, mut body: Value) -> Result<(), Error> {
        let path = |commit: &CommitId| self.project(&format!("statuses/{commit}"));
        if let Some(Pipeline { id, sha, name }) = self.merged_results_pipeline(head).await? {
            (body["pipeline_id"], body["ref"]) = (id.into(), name.into());
            return self.api.write(Method::POST, &path(&sha), body).await;
        }
        // Send no `ref` at first, so that the status joins the commit's newest pipeline. A `ref` could make
        // GitLab create a new pipeline, which would hide the existing pipeline's result.
        let Err(error) = self.api.write(Method::POST, &path(head), body.clone()).await else {
            return Ok(());
        };
        // Status 404 means that the commit is on no branch of this project, as with a fork. Use the merge
        // request's ref.
        error.default_on_status::<()>(&[404])?;
        body["ref"] = format!("refs/merge-requests/{}/head", self.api.number).into();
        self.api.write(Method::POST, &path(head), body).await
    }
}

#[async_trait]
impl Forge for Gitlab {
    fn name(&self) -> String {
        format!("{}!{}", self.api.repository, self.api.number)
    }

    fn limits(&self) -> Limits {
        let mut limits = self.api.rest.limits;
        limits.counts_suggested_lines = true;
        limits
    }

    async fn pull(&self) -> Result<Pull> {
        let wire: MergeRequest = self.api.get(&self.path("")).await?;
        let head = wire.sha.ok_or(Error::Unexpected("it has no commit yet".into()))?;
        let mut pull = Pull::new(Position::new(head, wire.target_branch));
        pull.position.state = match &*wire.state {
            "merged" => PullState::Merged,
            "closed" => PullState::Closed,
            _ if wire.draft => PullState::Draft,
            _ => PullState::Open,
        };
        pull.old_base = wire.diff_refs.and_then(|refs| refs.base_sha);
        (pull.repository, pull.head_name) =
            (Some(self.api.repository.clone()), Some(wire.source_branch));
        (pull.title, pull.description) = (Some(wire.title), wire.description);
        (pull.author, pull.labels) = (wire.author.map(|author| author.username), wire.labels);
        Ok(pull)
    }

    async fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        let path = self.project(&format!("repository/branches/{}", encode_segment(branch)));
        let branch: Value = self.api.find(&path).await?;
        Ok(branch["commit"]["id"].as_str().and_then(|id| id.parse().ok()))
    }

    async fn code(&self, pull: &Pull, base: &CommitId) -> Result<Change, SourceError> {
        self.checkout.code(&self.api, base, &pull.position.head).await
    }

    async fn history(&self) -> Result<History> {
        let pull = self.pull().await?;
        self.api.history(&pull, self.discussion(&pull.position.head)).await
    }

    async fn access(&self, login: &str) -> Result<Access> {
        let users: Vec<User> =
            self.api.get(&format!("users?username={}", encode_segment(login))).await?;
        let Some(user) = users.iter().find(|user| user.username == login) else {
            return Ok(Access::None);
        };
        let member: Value =
            self.api.find(&self.project(&format!("members/all/{}", user.id))).await?;
        Ok(match member["access_level"].as_u64() {
            Some(OWNER..) => Access::Admin,
            Some(DEVELOPER..) => Access::Write,
            _ => Access::None,
        })
    }

    async fn others(&self, commits: &[CommitId]) -> Result<Vec<Box<dyn Forge>>> {
        let Some(head) = commits.first() else { return Ok(Vec::new()) };
        let recent = self.project("merge_requests?state=all&order_by=updated_at&per_page=100");
        let mut found: Vec<ListedMergeRequest> =
            self.api.get(&recent).await.map_err(Error::into_listing_error)?;
        found.retain(|request| request.sha.as_ref().is_some_and(|sha| commits.contains(sha)));
        let containing = self.project(&format!("repository/commits/{head}/merge_requests"));
        found.extend(self.api.find::<Vec<ListedMergeRequest>>(&containing).await?);
        let numbers = other_numbers(self.api.number, found.iter().map(|request| request.iid));
        Ok(numbers.into_iter().map(|number| self.with_number(number)).collect())
    }

    async fn anchors(&self, position: &Position) -> Result<Arc<Anchors>> {
        Ok(Anchors::from(&self.checkout.diff(self, &position.head).await?).into())
    }

    async fn post_review(&self, head: &CommitId, review: &ReviewDraft) -> Result<u64> {
        let (mut refs, mut diff) = (None, Diff::default());
        if !review.comments.is_empty() {
            diff = self.checkout.diff(self, head).await?;
            refs = self.api.get::<MergeRequest>(&self.path("")).await?.diff_refs;
            refs = refs.filter(|refs| refs.head_sha.as_ref() == Some(head));
        }
        for comment in &review.comments {
            let position = refs.as_ref().and_then(|refs| position(comment, refs, &diff));
            let position = position.ok_or(ForgeError::new(
                ForgeErrorKind::Invalid,
                "GitLab has no diff of this commit yet",
            ))?;
            let body = json!({ "body": comment.body, "position": position });
            self.api.post_once(&self.path("/discussions"), body).await?;
        }
        let body = json!({ "body": review.body });
        Ok(self.api.post_once(&self.path("/notes"), body).await?.json::<Created>()?.id)
    }

    async fn start_check(&self, head: &CommitId, name: &str) -> Result<()> {
        let body = json!({ "name": name, "state": "running", "description": RUNNING });
        // GitLab responds with 400 if an interrupted run has left the status as `running`.
        let posted = self.post_status(head, body).await;
        posted.or_else(|error| error.default_on_status(&[400])).map_err(status_error)
    }

    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<()> {
        let body =
            |state| json!({ "name": check.name, "state": state, "description": check.title });
        let state = if check.conclusion == "failure" { "failed" } else { check.conclusion };
        let posted = match self.post_status(head, body(state)).await {
            // Older GitLab versions have no `skipped` state. The description still says that nothing was
            // reviewed.
            Err(Error::Refused { status: 400, .. }) if state == "skipped" => {
                self.post_status(head, body("success")).await
            }
            posted => posted,
        };
        posted.map_err(status_error)
    }

    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<()> {
        let within =
            thread.map(|id| format!("/discussions/{}", encode_segment(id))).unwrap_or_default();
        self.api
            .post_once(&self.path(&format!("{within}/notes")), json!({ "body": body }))
            .await
            .map(drop)
    }

    async fn edit_review(&self, id: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("/notes/{id}"));
        Ok(self.api.write(Method::PUT, &path, json!({ "body": body })).await?)
    }

    async fn resolve_thread(&self, id: &str) -> Result<()> {
        let path = self.path(&format!("/discussions/{}", encode_segment(id)));
        Ok(self.api.write(Method::PUT, &path, json!({ "resolved": true })).await?)
    }
}

impl Note {
    /// Returns the note's location in the diff, or `None` if it is not an inline note.
    fn place(&self, head: &CommitId) -> Option<Thread> {
        let NotePosition { head_sha, new_path, new_line, old_line } = self.position.as_ref()?;
        let mut place =
            Thread::new(RepoPath::new(new_path.as_deref()?).ok()?, new_line.or(*old_line));
        place.resolved = self.resolved == Some(true);
        place.outdated = head_sha.as_deref().is_some_and(|sha| sha != head.as_str());
        Some(place)
    }
}

/// Converts an error from posting a commit status. GitLab's 403 gives no reason, so advice is added to it.
fn status_error(error: Error) -> ForgeError {
    match error {
        Error::Refused { status: 403, .. } => ForgeError::new(
            ForgeErrorKind::Refused,
            format!(
                "{error}. If the source branch is protected, a commit status takes an account that may \
                 merge into it: give the token that right, or drop --check-run and let the job decide"
            ),
        ),
        error => error.into(),
    }
}

/// Builds the `position` of an inline comment. GitLab requires the old and the new path, and both line
/// numbers for a line that exists on both sides.
fn position(comment: &InlineComment, refs: &DiffRefs, diff: &Diff) -> Option<Value> {
    let (file, side) = (diff.file(&comment.path)?, comment.side);
    let mut lines = file.hunk_at(side, comment.line)?.lines();
    let line = lines.find(|line| line.number(side) == Some(comment.line))?;
    let old_path = file.entry(Side::Old).map_or(file.path(), |entry| &entry.path);
    let mut position = json!({
        "position_type": "text",
        "base_sha": refs.base_sha, "start_sha": refs.start_sha, "head_sha": refs.head_sha,
        "old_path": old_path.to_string_lossy(), "new_path": file.path().to_string_lossy(),
        "old_line": line.old, "new_line": line.new,
    });
    position.as_object_mut()?.retain(|_, value| !value.is_null());
    Some(position)
}

/// Returns whether `login` has the form that GitLab uses for access tokens' accounts and service accounts.
fn is_bot(login: &str) -> bool {
    let words = Vec::from_iter(login.split('_'));
    matches!(words[..], ["project" | "group", _, "bot", ..] | ["service", "account", ..])
}
