//! GitLab's API.
//!
//! A review is its threads and then one note. Drafts are not used: GitLab publishes all of an
//! account's at once, and checks their positions only then.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use reqwest::Method;
use review_core::{
    change::{CommitId, Diff, RepoPath, Side, Thread},
    ledger::{Comment, History, OwnReview, PostedThread},
    publish::{CheckRun, ForgeErrorKind, InlineComment, Limits, ReviewDraft},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    adapter::{Adapter, Pull, State},
    api::{Api, Error, MAX_PAGES, Result, encode},
};

const DEVELOPER: u32 = 30;
/// REST does not say who edited a note.
const EDITORS: &str = "query($project: ID!, $iid: String!, $after: String) {
  project(fullPath: $project) { mergeRequest(iid: $iid) { notes(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id lastEditedBy { username } }
  } } }
}";

pub(super) struct Gitlab {
    api: Arc<Api>,
    account: OnceCell<User>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
}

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
    /// These two are missing until GitLab has worked out the diff.
    sha: Option<CommitId>,
    diff_refs: Option<DiffRefs>,
}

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
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u32>,
    old_line: Option<u32>,
}

impl Gitlab {
    pub(super) fn new(api: Arc<Api>) -> Self {
        Self { api, account: OnceCell::new() }
    }

    fn project(&self, rest: &str) -> String {
        format!("projects/{}/{rest}", encode(&self.api.repository))
    }

    fn path(&self, rest: &str) -> String {
        self.project(&format!("merge_requests/{}{rest}", self.api.number))
    }

    /// Who last edited each note, if anyone has.
    async fn editors(&self) -> Result<HashMap<u64, Option<String>>> {
        let (mut editors, mut after) = (HashMap::new(), Value::Null);
        for _ in 0..MAX_PAGES {
            let Api { repository, number, .. } = &*self.api;
            let variables =
                json!({ "project": repository, "iid": number.to_string(), "after": after });
            let query = json!({ "query": EDITORS, "variables": variables });
            let reply: Value = self.api.repeatable(Method::POST, "/api/graphql", query).await?;
            let page = &reply["data"]["project"]["mergeRequest"]["notes"];
            // An error leaves a null, which would read as a note that nobody has edited.
            let Some(notes) = page["nodes"].as_array().filter(|_| reply["errors"].is_null()) else {
                let why = reply["errors"][0]["message"].as_str().unwrap_or("it has no notes");
                return Err(Error::Unexpected(self.api.quote(why)));
            };
            editors.extend(notes.iter().filter_map(|note| {
                let id = note["id"].as_str()?.rsplit('/').next()?.parse().ok()?;
                Some((id, note["lastEditedBy"]["username"].as_str().map(Into::into)))
            }));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(editors);
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
        Err(Error::too_many_pages())
    }

    fn comment(&self, note: Note, us: &User, editors: &HashMap<u64, Option<String>>) -> Comment {
        let mut comment = Comment::default();
        comment.is_ours = note.author.as_ref().is_some_and(|author| author.id == us.id);
        comment.author = note.author.map(|author| author.username);
        comment.is_bot = comment.author.as_deref().is_some_and(is_bot);
        let by_nobody_else = |editor: &Option<_>| editor.is_none() || *editor == comment.author;
        comment.is_altered = note.updated_at != note.created_at
            && !editors.get(&note.id).is_some_and(by_nobody_else);
        // Ids rise with time, and an owner can backdate a note.
        (comment.id, comment.created_at) = (note.id.to_string(), format!("{:020}", note.id));
        let (home, number) = (self.api.home(), self.api.number);
        comment.url = Some(format!("{home}/-/merge_requests/{number}#note_{}", note.id));
        comment.body = note.body;
        comment
    }
}

#[async_trait]
impl Adapter for Gitlab {
    fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.counts_suggested_lines = true;
        limits
    }

    async fn pull(&self) -> Result<Pull> {
        let request: MergeRequest = self.api.get(&self.path("")).await?;
        Ok(Pull {
            state: match &*request.state {
                "merged" => State::Merged,
                "closed" => State::Closed,
                _ if request.draft => State::Draft,
                _ => State::Open,
            },
            head: request.sha.ok_or(Error::Unexpected("it has no commit yet".into()))?,
            head_name: request.source_branch,
            base_name: request.target_branch,
            tip: None,
            parted_at: request.diff_refs.and_then(|refs| refs.base_sha),
            title: request.title,
            description: request.description,
            author: request.author.map(|author| author.username),
            labels: request.labels,
        })
    }

    async fn tip(&self, pull: &Pull) -> Result<Option<CommitId>> {
        let path = self.project(&format!("repository/branches/{}", encode(&pull.base_name)));
        let branch = self.api.find::<Value>(&path).await?;
        Ok(branch.and_then(|branch| branch["commit"]["id"].as_str()?.parse().ok()))
    }

    async fn history(&self) -> Result<History> {
        let us = self.account.get_or_try_init(|| self.api.get::<User>("user")).await?;
        let mut discussions: Vec<Discussion> =
            self.api.list(&self.path("/discussions?per_page=100")).await?;
        // What is internal must reach neither a model nor a review that everyone can read.
        for discussion in &mut discussions {
            discussion.notes.retain(|note| !note.system && note.internal != Some(true));
        }
        let mut notes = discussions.iter().flat_map(|discussion| &discussion.notes);
        let is_touched = notes.any(|note| note.updated_at != note.created_at);
        let editors = if is_touched { self.editors().await? } else { HashMap::new() };

        let (mut reviews, mut threads, mut comments) = (Vec::new(), Vec::new(), Vec::new());
        for Discussion { id, notes } in discussions {
            let Some((first, place)) = notes.first().map(|first| (first.id, first.place())) else {
                continue;
            };
            let said =
                Vec::from_iter(notes.into_iter().map(|note| self.comment(note, us, &editors)));
            match place {
                Some(place) => threads.push(PostedThread::new(id, place, said)),
                None => {
                    let review = OwnReview::in_comment(first, &said[0]);
                    comments.extend(said.into_iter().skip(review.iter().count()));
                    reviews.extend(review);
                }
            }
        }
        let mut history = History::new(reviews, threads, comments);
        history.login = Some(us.username.clone());
        history.code_url = Some(self.api.home() + "/-/blob");
        history.cannot_block = Some("on GitLab, require the job or the commit status".into());
        Ok(history)
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Member {
            access_level: u32,
        }
        let users: Vec<User> = self.api.get(&format!("users?username={}", encode(login))).await?;
        let Some(user) = users.iter().find(|user| user.username == login) else { return Ok(false) };
        let member =
            self.api.find::<Member>(&self.project(&format!("members/all/{}", user.id))).await?;
        Ok(member.is_some_and(|member| member.access_level >= DEVELOPER))
    }

    async fn post_review(&self, head: &CommitId, review: &ReviewDraft, diff: &Diff) -> Result<u64> {
        let mut refs = None;
        if !review.comments.is_empty() {
            refs = self.api.get::<MergeRequest>(&self.path("")).await?.diff_refs;
            refs = refs.filter(|refs| refs.head_sha.as_ref() == Some(head));
        }
        for comment in &review.comments {
            let position = refs.as_ref().and_then(|refs| position(comment, refs, diff));
            let position = position.ok_or(Error::Unfit(
                ForgeErrorKind::Invalid,
                "GitLab has no diff of this commit yet",
            ))?;
            let body = json!({ "body": comment.body, "position": position });
            self.api.post_once(&self.path("/discussions"), body).await?;
        }
        let body = json!({ "body": review.body });
        Ok(self.api.once::<Created>(Method::POST, &self.path("/notes"), &body).await?.id)
    }

    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<()> {
        let state = if check.conclusion == "failure" { "failed" } else { check.conclusion };
        let path = self.project(&format!("statuses/{head}"));
        // With no ref it joins the commit's newest pipeline. A new one would hide that one's result.
        let mut body = json!({ "name": check.name, "state": state, "description": check.title });
        let Err(error) = self.api.write(Method::POST, &path, body.clone()).await else {
            return Ok(());
        };
        // A fork's commit is on no branch here.
        error.unless(404)?;
        body["ref"] = format!("refs/merge-requests/{}/head", self.api.number).into();
        self.api.write(Method::POST, &path, body).await
    }

    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<()> {
        let within = thread.map(|id| format!("/discussions/{}", encode(id))).unwrap_or_default();
        self.api.post_once(&self.path(&format!("{within}/notes")), json!({ "body": body })).await
    }

    async fn edit_review(&self, id: u64, body: &str) -> Result<()> {
        self.api
            .write(Method::PUT, &self.path(&format!("/notes/{id}")), json!({ "body": body }))
            .await
    }

    async fn resolve_thread(&self, id: &str) -> Result<()> {
        let path = self.path(&format!("/discussions/{}", encode(id)));
        self.api.write(Method::PUT, &path, json!({ "resolved": true })).await
    }
}

impl Note {
    fn place(&self) -> Option<Thread> {
        let Position { new_path, new_line, old_line } = self.position.as_ref()?;
        let mut place =
            Thread::new(RepoPath::new(new_path.as_deref()?).ok()?, new_line.or(*old_line));
        place.resolved = self.resolved == Some(true);
        Some(place)
    }
}

/// GitLab wants both paths, and both numbers of a line that is on both sides.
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

/// By the names that GitLab gives to the accounts of access tokens and services.
fn is_bot(login: &str) -> bool {
    let words = Vec::from_iter(login.split('_'));
    matches!(words[..], ["project" | "group", _, "bot", ..] | ["service", "account", ..])
}
