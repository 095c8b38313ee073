//! Gitea's API, which Forgejo shares.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use reqwest::Method;
use review_core::{
    change::{CommitId, Diff, RepoPath, Side, Thread},
    ledger::{Comment, History, OwnReview, PostedThread, ReviewState},
    publish::{CheckRun, InlineComment, Limits, ReviewDraft},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    adapter::{Adapter, Pull, State},
    api::{Api, Error, Result, encode},
};

pub(super) struct Gitea {
    api: Arc<Api>,
    /// Who we are, and whether that is an admin of the repository.
    account: OnceCell<(User, bool)>,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    login: String,
}

#[derive(Deserialize)]
struct PullRequest {
    state: String,
    #[serde(default)]
    draft: bool,
    merged: bool,
    title: String,
    body: Option<String>,
    user: Option<User>,
    labels: Option<Vec<Label>>,
    head: Branch,
    base: Branch,
    merge_base: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Branch {
    label: String,
    #[serde(rename = "ref")]
    name: String,
    /// Empty once the branch is gone.
    sha: String,
}

/// Its body is always as it was posted: an edit changes only its entry on the page.
#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    state: String,
    dismissed: bool,
    body: String,
    comments_count: usize,
    submitted_at: String,
}

#[derive(Deserialize)]
struct Remark {
    id: u64,
    user: Option<User>,
    body: String,
    html_url: String,
    created_at: String,
    updated_at: String,
    #[serde(default)]
    path: String,
    /// The line on the new side, and that on the old. The other is 0.
    #[serde(default)]
    position: u32,
    #[serde(default)]
    original_position: u32,
    resolver: Option<IgnoredAny>,
}

impl Gitea {
    pub(super) fn new(api: Arc<Api>) -> Self {
        Self { api, account: OnceCell::new() }
    }

    fn path(&self, rest: &str) -> String {
        format!("repos/{}{rest}", self.api.repository)
    }

    fn reviews_path(&self, rest: &str) -> String {
        self.path(&format!("/pulls/{}/reviews{rest}", self.api.number))
    }

    fn comments_path(&self) -> String {
        self.path(&format!("/issues/{}/comments", self.api.number))
    }

    async fn account(&self) -> Result<&(User, bool)> {
        let ask = async || {
            let repository: Value = self.api.get(&self.path("")).await?;
            Ok((self.api.get("user").await?, repository["permissions"]["admin"] == true))
        };
        self.account.get_or_try_init(ask).await
    }

    /// A person's permission leaves out what a team gives them on the code alone.
    async fn is_in_a_writing_team(&self, login: &str) -> Result<bool> {
        let teams: Vec<Value> = match self.api.get(&self.path("/teams")).await {
            // It is no organisation's.
            Err(error) => return error.unless(405).map(|()| false),
            Ok(teams) => teams,
        };
        let writes = |team: &&Value| team["units_map"]["repo.code"] == "write";
        let mut answer = Ok(false);
        for id in teams.iter().filter(writes).filter_map(|team| team["id"].as_u64()) {
            match self.api.list::<User>(&format!("teams/{id}/members?limit=50")).await {
                Ok(members) if members.iter().any(|member| member.login == login) => {
                    return Ok(true);
                }
                Err(error) if matches!(error.status(), Some(403 | 404)) => {
                    answer = Err(Error::refused(
                        "seeing a team's members takes the scope `read:organization`, and a place in that team",
                    ))
                }
                members => drop(members?),
            }
        }
        answer
    }

    async fn remarks(&self, review: &Review) -> Result<Vec<Remark>> {
        match review.comments_count {
            0 => Ok(Vec::new()),
            _ => self.api.get(&self.reviews_path(&format!("/{}/comments", review.id))).await,
        }
    }
}

#[async_trait]
impl Adapter for Gitea {
    fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        (limits.publishes_pending, limits.pushes_alter_comments) = (true, true);
        (limits.has_suggestions, limits.manages_threads, limits.edits_reviews) =
            (false, false, false);
        limits
    }

    async fn pull(&self) -> Result<Pull> {
        let pull: PullRequest =
            self.api.get(&self.path(&format!("/pulls/{}", self.api.number))).await?;
        Ok(Pull {
            state: match &*pull.state {
                "open" if pull.draft => State::Draft,
                "open" => State::Open,
                _ if pull.merged => State::Merged,
                _ => State::Closed,
            },
            head: pull
                .head
                .sha
                .parse()
                .map_err(|_| Error::Unexpected("it names no head".into()))?,
            head_name: pull.head.label,
            base_name: pull.base.name,
            tip: pull.base.sha.parse().ok(),
            parted_at: pull.merge_base.parse().ok(),
            title: pull.title,
            description: pull.body,
            author: pull.user.map(|user| user.login),
            labels: pull.labels.into_iter().flatten().map(|label| label.name).collect(),
        })
    }

    async fn history(&self) -> Result<History> {
        let (us, is_admin) = self.account().await?;
        let (mut own, mut inline) = (Vec::new(), Vec::new());
        for review in self.api.list::<Review>(&self.reviews_path("?limit=50")).await? {
            let is_ours = review.user.as_ref().is_some_and(|user| user.id == us.id);
            let state = match &*review.state {
                "PENDING" if is_ours => {
                    let remarks = self.remarks(&review).await?;
                    let texts = remarks.iter().map(|remark| &*remark.body).chain([&*review.body]);
                    own.push(OwnReview::pending(review.id, texts));
                    continue;
                }
                "PENDING" => continue,
                "REQUEST_CHANGES" if !review.dismissed => ReviewState::Blocking,
                _ => ReviewState::Commented,
            };
            inline.extend(self.remarks(&review).await?);
            if is_ours {
                own.push(OwnReview::new(
                    review.id,
                    state,
                    utc(&review.submitted_at)?,
                    Some(&review.body),
                ));
            }
        }
        let comments: Vec<Remark> = self.api.get(&self.comments_path()).await?;
        let comments = comments.into_iter().map(|remark| remark.into_comment(us));
        let mut history = History::new(own, threads(inline, us)?, comments.collect::<Result<_>>()?);
        history.login = Some(us.login.clone());
        history.code_url = Some(self.api.home() + "/src/commit");
        history.cannot_block = (!is_admin)
            .then(|| "on Gitea, only an admin of the repository could withdraw that again".into());
        Ok(history)
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        let path = self.path(&format!("/collaborators/{}/permission", encode(login)));
        let access = self.api.find::<Value>(&path).await.or_else(|error| {
            error.unless(403)?;
            Err(Error::refused(
                "Gitea tells that only to an admin of the repository, which we are not",
            ))
        })?;
        match access.as_ref().and_then(|access| access["permission"].as_str()) {
            Some("read") => self.is_in_a_writing_team(login).await,
            permission => Ok(matches!(permission, Some("write" | "admin" | "owner"))),
        }
    }

    async fn post_review(&self, head: &CommitId, review: &ReviewDraft, _: &Diff) -> Result<u64> {
        let comment = |InlineComment { path, side, line, body, .. }: &InlineComment| {
            let position = if *side == Side::Old { "old_position" } else { "new_position" };
            json!({ "path": path.to_string_lossy(), position: line, "body": body })
        };
        let body = json!({
            "commit_id": head,
            "event": if review.requests_changes { "REQUEST_CHANGES" } else { "COMMENT" },
            "body": review.body,
            "comments": Vec::from_iter(review.comments.iter().map(comment)),
        });
        Ok(self.api.once::<Review>(Method::POST, &self.reviews_path(""), &body).await?.id)
    }

    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<()> {
        let body =
            json!({ "context": check.name, "state": check.conclusion, "description": check.title });
        self.api.write(Method::POST, &self.path(&format!("/statuses/{head}")), body).await
    }

    async fn reply(&self, _: Option<&str>, body: &str) -> Result<()> {
        self.api.post_once(&self.comments_path(), json!({ "body": body })).await
    }

    async fn discard_review(&self, id: u64) -> Result<()> {
        let path = self.reviews_path(&format!("/{id}"));
        self.api.write(Method::DELETE, &path, Value::Null).await.or_else(|error| error.unless(404))
    }

    async fn withdraw_review(&self, id: u64, reason: &str) -> Result<()> {
        let path = self.reviews_path(&format!("/{id}/dismissals"));
        self.api.post_once(&path, json!({ "message": reason })).await
    }
}

impl Remark {
    fn into_comment(self, us: &User) -> Result<Comment> {
        let mut comment = Comment::default();
        // Gitea never says who edited. Its own accounts, such as that of Actions, have ids below 0.
        comment.is_altered = self.updated_at != self.created_at;
        comment.is_bot = self.user.as_ref().is_some_and(|user| user.id < 0);
        comment.is_ours = self.user.as_ref().is_some_and(|user| user.id == us.id);
        (comment.id, comment.author) = (self.id.to_string(), self.user.map(|user| user.login));
        (comment.created_at, comment.url) = (utc(&self.created_at)?, Some(self.html_url));
        comment.body = self.body;
        Ok(comment)
    }
}

/// Gitea has no threads, only the comments on each line.
fn threads(mut remarks: Vec<Remark>, us: &User) -> Result<Vec<PostedThread>> {
    remarks.sort_by_key(|remark| remark.id);
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for remark in remarks {
        let Ok(path) = RepoPath::new(&*remark.path) else { continue };
        let mut place = Thread::new(path, Some(remark.position.max(remark.original_position)));
        place.resolved = remark.resolver.is_some();
        let line = lines.entry((remark.path.clone(), remark.position, remark.original_position));
        line.or_default().push((place, remark.into_comment(us)?));
    }
    Ok(lines.into_values().flat_map(PostedThread::on_one_line).collect())
}

/// Gitea gives its local time, which does not sort across a change of the clocks.
fn utc(time: &str) -> Result<String> {
    let time = time.parse::<jiff::Timestamp>();
    time.map(|time| time.to_string())
        .map_err(|_| Error::Unexpected("a time is not RFC 3339".into()))
}
