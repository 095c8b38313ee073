//! Implements [`Forge`] for Gitea, and for Forgejo, which has the same API.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use reqwest::Method;
use review_core::{
    change::{CommitId, RepoPath, Side, Thread},
    ledger::{
        Comment, ForeignReview, History, OwnReview, Position, PostedThread, PullState, ReviewState,
    },
    publish::{
        Access, Anchors, CheckRun, Forge, ForgeError, ForgeErrorKind, InlineComment, Limits, Pull,
        ReviewDraft, other_numbers,
    },
    source::{Change, SourceError},
};
use review_github::http::{Call, Error, encode_path, encode_segment};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    api::{Api, RUNNING, Result},
    checkout::Checkout,
};

/// How many of the repository's newest pull requests `Forge::others` checks for whether they contain the head
/// commit of the pull request under review. Each check costs one request.
const MAX_ANCESTRY_CHECKS: usize = 3;
/// The first Gitea version, as major and minor number, that supports the commit status `skipped`.
const FIRST_WITH_SKIPPED_STATE: [u32; 2] = [1, 25];

/// A client for one pull request on Gitea or Forgejo.
pub(super) struct Gitea {
    api: Api,
    checkout: Checkout,
    /// Our bot's account, and whether it is an admin of the repository.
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
    sha: String,
    repo_id: Option<i64>,
}

/// A review, as the API returns it. `body` is always the text that was first posted, because an edit changes
/// only the copy on the web page.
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

/// An inline or general comment, as the API returns it.
#[derive(Deserialize)]
struct WireComment {
    id: u64,
    user: Option<User>,
    body: String,
    html_url: String,
    created_at: String,
    updated_at: String,
    #[serde(default)]
    path: String,
    /// The comment's line on the new side of the diff, or 0 if the comment is on the old side.
    #[serde(default)]
    position: u32,
    /// The comment's line on the old side of the diff, or 0 if the comment is on the new side.
    #[serde(default)]
    original_position: u32,
    resolver: Option<IgnoredAny>,
}

impl Gitea {
    pub(super) fn new(api: Api, checkout: Checkout) -> Self {
        Self { api, checkout, account: OnceCell::new() }
    }

    /// Returns a client for another pull request of the same repository.
    fn with_number(&self, number: u32) -> Box<dyn Forge> {
        let checkout = Checkout::new(self.checkout.cache.clone());
        Box::new(Self::new(Api { number, ..self.api.clone() }, checkout))
    }

    /// Returns the API path of this repository, followed by `rest`.
    fn path(&self, rest: &str) -> String {
        format!("repos/{}{rest}", self.api.repository)
    }

    fn reviews_path(&self, rest: &str) -> String {
        self.path(&format!("/pulls/{}/reviews{rest}", self.api.number))
    }

    fn comments_path(&self) -> String {
        self.path(&format!("/issues/{}/comments", self.api.number))
    }

    async fn fetch_pull(&self) -> Result<PullRequest> {
        Ok(self.api.get(&self.path(&format!("/pulls/{}", self.api.number))).await?)
    }

    /// Converts a pull request from the API's format to a `Pull`.
    fn pull_from(&self, wire: PullRequest) -> Result<Pull> {
        let head =
            wire.head.sha.parse().map_err(|_| Error::Unexpected("it names no head".into()))?;
        let mut pull = Pull::new(Position::new(head, wire.base.name));
        pull.position.state = match &*wire.state {
            "open" if wire.draft => PullState::Draft,
            "open" => PullState::Open,
            _ if wire.merged => PullState::Merged,
            _ => PullState::Closed,
        };
        (pull.old_base, pull.head_name) = (wire.merge_base.parse().ok(), Some(wire.head.label));
        (pull.title, pull.description) = (Some(wire.title), wire.body);
        pull.repository = Some(self.api.repository.clone());
        pull.author = wire.user.map(|user| user.login);
        pull.labels = wire.labels.into_iter().flatten().map(|label| label.name).collect();
        Ok(pull)
    }

    /// Returns the account that the token belongs to, and whether it is an admin of the repository.
    async fn account(&self) -> Result<&(User, bool)> {
        let ask = async || {
            let repository: Value = self.api.get(&self.path("")).await?;
            Ok((self.api.get("user").await?, repository["permissions"]["admin"] == true))
        };
        self.account.get_or_try_init(ask).await
    }

    /// Returns whether `login` is in a team with write access to the code. This is needed because a team can
    /// have write access to the code alone (the unit `repo.code`), and the permission that Gitea reports for
    /// a user does not reflect that.
    async fn is_in_a_writing_team(&self, login: &str) -> Result<bool> {
        let teams: Vec<Value> = match self.api.get(&self.path("/teams")).await {
            // Status 405 means that the repository does not belong to an organisation, so it has no teams.
            Err(error) => return Ok(error.default_on_status(&[405])?),
            Ok(teams) => teams,
        };
        let writes = |team: &&Value| team["units_map"]["repo.code"] == "write";
        let mut answer = Ok(false);
        for id in teams.iter().filter(writes).filter_map(|team| team["id"].as_u64()) {
            match self.api.list::<User>(&format!("teams/{id}/members?limit=50")).await {
                Ok(members) if members.iter().any(|member| member.login == login) => {
                    return Ok(true);
                }
                Err(Error::Refused { status: 403 | 404, .. }) => {
                    answer = Err(ForgeError::new(
                        ForgeErrorKind::Refused,
                        "seeing a team's members takes the scope `read:organization`, and a place in that team",
                    ))
                }
                members => drop(members?),
            }
        }
        answer
    }

    /// Returns the number and the head commit of every other pull request, newest first.
    async fn other_heads(&self) -> Result<Vec<(u32, CommitId)>> {
        let refs = self.api.get::<Vec<Value>>(&self.path("/git/refs/pull")).await;
        let head = |found: &Value| {
            let number =
                found["ref"].as_str()?.strip_prefix("refs/pull/")?.strip_suffix("/head")?;
            Some((number.parse().ok()?, found["object"]["sha"].as_str()?.parse().ok()?))
        };
        let mut heads =
            Vec::from_iter(refs.map_err(Error::into_listing_error)?.iter().filter_map(head));
        heads.retain(|(number, _)| *number != self.api.number);
        heads.sort_by_key(|(number, _)| Reverse(*number));
        Ok(heads)
    }

    /// Whether `commit` is `head` or one of its ancestors.
    async fn contains(&self, head: &CommitId, commit: &CommitId) -> Result<bool> {
        let query =
            format!("sha={commit}&not={head}&limit=1&stat=false&verification=false&files=false");
        let lacking = self
            .api
            .find::<Option<Vec<IgnoredAny>>>(&self.path(&format!("/commits?{query}")))
            .await?;
        Ok(lacking.is_some_and(|commits| commits.is_empty()))
    }

    /// Returns whether the server supports the commit status `skipped`. An older server would store that
    /// status and then never allow the merge. Forgejo reports its compatible Gitea version after `+gitea-`,
    /// as in `9.0.0+gitea-1.22.0`.
    async fn has_skipped_state(&self) -> Result<bool> {
        let reply: Value = self.api.find("version").await?;
        let version = reply["version"].as_str().unwrap_or_default();
        let version = version.split_once("+gitea-").map_or(version, |(_, gitea)| gitea);
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        Ok([numbers.next(), numbers.next()] >= FIRST_WITH_SKIPPED_STATE.map(Some))
    }

    async fn post_status(
        &self,
        head: &CommitId,
        name: &str,
        state: &str,
        text: &str,
    ) -> Result<()> {
        let body = json!({ "context": name, "state": state, "description": text });
        Ok(self.api.write(Method::POST, &self.path(&format!("/statuses/{head}")), body).await?)
    }

    async fn inline_comments(&self, review: &Review) -> Result<Vec<WireComment>> {
        match review.comments_count {
            0 => Ok(Vec::new()),
            _ => Ok(self.api.get(&self.reviews_path(&format!("/{}/comments", review.id))).await?),
        }
    }

    /// Reads the pull request's reviews, inline threads and general comments.
    async fn discussion(&self) -> Result<History> {
        let (bot, is_admin) = self.account().await?;
        let (mut own, mut foreign, mut inline) = (Vec::new(), Vec::new(), Vec::new());
        for review in self.api.list::<Review>(&self.reviews_path("?limit=50")).await? {
            let is_ours = review.user.as_ref().is_some_and(|user| user.id == bot.id);
            let state = match &*review.state {
                "PENDING" if is_ours => {
                    let inline_comments = self.inline_comments(&review).await?;
                    let texts = inline_comments
                        .iter()
                        .map(|wire_comment| &*wire_comment.body)
                        .chain([&*review.body]);
                    own.push(OwnReview::pending(review.id, texts));
                    continue;
                }
                "PENDING" => continue,
                "REQUEST_CHANGES" if !review.dismissed => ReviewState::Blocking,
                _ => ReviewState::Commented,
            };
            inline.extend(self.inline_comments(&review).await?);
            if is_ours {
                own.push(OwnReview::new(
                    review.id,
                    state,
                    utc(&review.submitted_at)?,
                    Some(&review.body),
                ));
            } else {
                let author = review.user.as_ref().map(|user| &*user.login);
                foreign.extend(ForeignReview::new(review.id, author, &review.body));
            }
        }
        let comments: Vec<WireComment> = self.api.get(&self.comments_path()).await?;
        let comments = comments.into_iter().map(|wire_comment| wire_comment.into_comment(bot));
        let mut history =
            History::new(own, threads(inline, bot)?, comments.collect::<Result<_>>()?);
        history.foreign_reviews = foreign;
        history.login = Some(bot.login.clone());
        history.code_url = Some(format!("{}/src/commit", self.api.web_url));
        history.cannot_block = (!is_admin)
            .then(|| "on Gitea, only an admin of the repository could withdraw that again".into());
        Ok(history)
    }
}

#[async_trait]
impl Forge for Gitea {
    fn name(&self) -> String {
        format!("{}#{}", self.api.repository, self.api.number)
    }

    fn limits(&self) -> Limits {
        let mut limits = self.api.rest.limits;
        limits.publishes_pending = true;
        (limits.has_suggestions, limits.manages_threads, limits.edits_reviews) =
            (false, false, false);
        limits
    }

    async fn pull(&self) -> Result<Pull> {
        self.pull_from(self.fetch_pull().await?)
    }

    async fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        let branch: Value =
            self.api.find(&self.path(&format!("/branches/{}", encode_path(branch)))).await?;
        Ok(branch["commit"]["id"].as_str().and_then(|id| id.parse().ok()))
    }

    async fn code(&self, pull: &Pull, base: &CommitId) -> Result<Change, SourceError> {
        self.checkout.code(&self.api, base, &pull.position.head).await
    }

    async fn history(&self) -> Result<History> {
        let wire = self.fetch_pull().await?;
        // On a fork's pull request, a `/review` comment takes effect only when the review is rerun, because
        // Gitea gives no secrets to the job that the comment starts.
        let is_from_a_fork = wire.head.repo_id != wire.base.repo_id;
        let mut history = self.api.history(&self.pull_from(wire)?, self.discussion()).await?;
        history.commands_need_a_retry = is_from_a_fork;
        Ok(history)
    }

    async fn access(&self, login: &str) -> Result<Access> {
        let path = self.path(&format!("/collaborators/{}/permission", encode_segment(login)));
        let reply = match self.api.find::<Value>(&path).await {
            Err(Error::Refused { status: 403, .. }) => {
                let why = "Gitea tells that only to an admin of the repository, which we are not";
                return Err(ForgeError::new(ForgeErrorKind::Refused, why));
            }
            reply => reply?,
        };
        Ok(match reply["permission"].as_str() {
            Some("admin" | "owner") => Access::Admin,
            Some("write") => Access::Write,
            Some("read") if self.is_in_a_writing_team(login).await? => Access::Write,
            _ => Access::None,
        })
    }

    async fn others(&self, commits: &[CommitId]) -> Result<Vec<Box<dyn Forge>>> {
        let Some(own_head) = commits.first() else { return Ok(Vec::new()) };
        let heads = self.other_heads().await?.into_iter();
        let (mut found, rest): (Vec<_>, Vec<_>) =
            heads.partition(|(_, head)| commits.contains(head));
        for (number, head) in rest.into_iter().take(MAX_ANCESTRY_CHECKS) {
            if self.contains(&head, own_head).await? {
                found.push((number, head));
            }
        }
        let numbers = other_numbers(self.api.number, found.into_iter().map(|(number, _)| number));
        Ok(numbers.into_iter().map(|number| self.with_number(number)).collect())
    }

    async fn anchors(&self, position: &Position) -> Result<Arc<Anchors>> {
        Ok(Anchors::from(&self.checkout.diff(self, &position.head).await?).into())
    }

    async fn post_review(&self, head: &CommitId, review: &ReviewDraft) -> Result<u64> {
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
        Ok(self.api.post_once(&self.reviews_path(""), body).await?.json::<Review>()?.id)
    }

    async fn start_check(&self, head: &CommitId, name: &str) -> Result<()> {
        self.post_status(head, name, "pending", RUNNING).await
    }

    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<()> {
        let state = match check.conclusion {
            // Fall back to `success`. The status's description still says that nothing was reviewed.
            "skipped" if !self.has_skipped_state().await? => "success",
            state => state,
        };
        self.post_status(head, &check.name, state, &check.title).await
    }

    async fn reply(&self, _: Option<&str>, body: &str) -> Result<()> {
        self.api.post_once(&self.comments_path(), json!({ "body": body })).await.map(drop)
    }

    async fn discard_review(&self, id: u64) -> Result<()> {
        let url = self.api.rest.url(&self.reviews_path(&format!("/{id}")));
        let deleted = self.api.send(Call::new(Method::DELETE, url)).await;
        Ok(deleted.map(drop).or_else(|error| error.default_on_status(&[404]))?)
    }

    async fn withdraw_review(&self, id: u64, reason: &str) -> Result<()> {
        let path = self.reviews_path(&format!("/{id}/dismissals"));
        self.api.post_once(&path, json!({ "message": reason })).await.map(drop)
    }
}

impl WireComment {
    fn into_comment(self, bot: &User) -> Result<Comment> {
        let mut comment = Comment::default();
        // Gitea does not report who edited a comment, so any edit counts as an alteration. Gitea's built-in
        // accounts, such as the one for Actions, have negative ids.
        comment.is_altered = self.updated_at != self.created_at;
        comment.is_bot = self.user.as_ref().is_some_and(|user| user.id < 0);
        comment.is_ours = self.user.as_ref().is_some_and(|user| user.id == bot.id);
        (comment.id, comment.author) = (self.id.to_string(), self.user.map(|user| user.login));
        (comment.created_at, comment.url) = (utc(&self.created_at)?, Some(self.html_url));
        comment.body = self.body;
        Ok(comment)
    }
}

/// Builds threads by grouping inline comments by line, because Gitea's API has no threads.
fn threads(mut inline_comments: Vec<WireComment>, bot: &User) -> Result<Vec<PostedThread>> {
    inline_comments.sort_by_key(|wire_comment| wire_comment.id);
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for wire_comment in inline_comments {
        let Ok(path) = RepoPath::new(&*wire_comment.path) else { continue };
        let mut place =
            Thread::new(path, Some(wire_comment.position.max(wire_comment.original_position)));
        place.resolved = wire_comment.resolver.is_some();
        let line = lines.entry((
            wire_comment.path.clone(),
            wire_comment.position,
            wire_comment.original_position,
        ));
        line.or_default().push((place, wire_comment.into_comment(bot)?));
    }
    Ok(lines.into_values().flat_map(PostedThread::on_one_line).collect())
}

/// Converts a timestamp to UTC. Gitea reports local times, which sort wrongly across a daylight saving
/// change.
fn utc(time: &str) -> Result<String, Error> {
    let time = time.parse::<jiff::Timestamp>();
    time.map(|time| time.to_string())
        .map_err(|_| Error::Unexpected("a time is not RFC 3339".into()))
}
