//! Fetches a pull request's reviews, threads and comments with GraphQL. One request is usually enough.

use review_core::{change::CommitId, ledger::Position};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    Error,
    api::{Api, MAX_PAGES, too_many_pages},
};

/// The query for one page each of a pull request's threads, reviews and comments.
const HISTORY_QUERY: &str =
    concat!(include_str!("history.graphql"), include_str!("comment.graphql"));
/// The query for a further page of the comments in one thread.
const REPLIES_QUERY: &str =
    concat!(include_str!("replies.graphql"), include_str!("comment.graphql"));
/// The query for one page of the edit history of a review's body.
const REVISIONS_QUERY: &str = include_str!("revisions.graphql");
/// The start of a marker, which is the hidden HTML comment in which our bot stores the record of a review.
const MARKER_PREFIX: &str = "<!-- review:v";

/// A pull request's history, with all pages of each list. A field is `None` if GitHub's response omitted it.
#[derive(Default)]
pub(super) struct FetchedHistory {
    /// The login of the authenticated account.
    pub(super) viewer: Option<String>,
    pub(super) author: Option<String>,
    pub(super) repository_url: Option<String>,
    pub(super) position: Option<Position>,
    pub(super) threads: Option<Vec<Thread>>,
    pub(super) reviews: Option<Vec<Review>>,
    pub(super) comments: Option<Vec<Comment>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread {
    pub(super) id: String,
    pub(super) is_resolved: bool,
    pub(super) is_outdated: bool,
    pub(super) path: String,
    pub(super) line: Option<u32>,
    pub(super) original_line: Option<u32>,
    pub(super) comments: Page<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review {
    /// The review's numeric id. This is a GraphQL `BigInt`, which may arrive as a string or as a number.
    full_database_id: serde_json::Value,
    pub(super) submitted_at: Option<String>,
    #[serde(flatten)]
    pub(super) comment: Comment,
}

/// The fields that reviews, thread comments and pull request comments have in common.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Comment {
    #[serde(default)]
    pub(super) id: String,
    pub(super) url: Option<String>,
    pub(super) body: String,
    #[serde(default)]
    pub(super) state: String,
    #[serde(default)]
    pub(super) created_at: String,
    last_edited_at: Option<String>,
    viewer_did_author: bool,
    author: Option<Actor>,
    editor: Option<Actor>,
}

/// A user or a bot account.
#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Actor {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<T> {
    page_info: PageInfo,
    pub(super) nodes: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

/// Collects the pages of one GraphQL list.
struct Paginator<T> {
    /// The items so far, or `None` if a response omitted the list.
    nodes: Option<Vec<T>>,
    /// The cursor for the next page.
    after: Option<String>,
    has_more: bool,
}

#[derive(Deserialize)]
struct Data {
    viewer: Option<crate::wire::User>,
    repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    url: Option<String>,
    pull_request: PullRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    author: Option<Actor>,
    head_ref_oid: Option<CommitId>,
    base_ref_name: Option<String>,
    state: Option<String>,
    is_draft: Option<bool>,
    review_threads: Option<Page<Thread>>,
    reviews: Option<Page<Review>>,
    comments: Option<Page<Comment>>,
}

/// Fetches the history of pull request `number`. Each request gets the next page of every unfinished list.
pub(super) async fn fetch(api: &Api, number: u32) -> Result<FetchedHistory, Error> {
    let (mut threads, mut reviews, mut comments) =
        (Paginator::new(), Paginator::new(), Paginator::new());
    for _ in 0..MAX_PAGES {
        let variables = json!({
            "owner": api.repository.owner(), "name": api.repository.name(), "number": number,
            "threads": threads.has_more, "after": threads.after,
            "reviews": reviews.has_more, "afterReviews": reviews.after,
            "comments": comments.has_more, "afterComments": comments.after,
        });
        let data: Data = api.query(HISTORY_QUERY, variables).await?;
        let pull = data.repository.pull_request;
        threads.add_page(pull.review_threads);
        reviews.add_page(pull.reviews);
        comments.add_page(pull.comments);
        if threads.has_more || reviews.has_more || comments.has_more {
            continue;
        }
        for thread in threads
            .nodes
            .iter_mut()
            .flatten()
            .filter(|thread| thread.comments.page_info.has_next_page)
        {
            let after = thread.comments.page_info.end_cursor.take();
            thread.comments.nodes.extend(
                fetch_remaining_pages(api, REPLIES_QUERY, &thread.id, "comments", after).await?,
            );
        }
        let (state, is_draft) = (pull.state.unwrap_or_default(), pull.is_draft == Some(true));
        let head_and_base = pull.head_ref_oid.zip(pull.base_ref_name);
        return Ok(FetchedHistory {
            viewer: data.viewer.map(|viewer| viewer.login),
            author: pull.author.as_ref().map(Actor::login),
            repository_url: data.repository.url,
            position: head_and_base
                .map(|(head, base_name)| crate::wire::position(head, base_name, &state, is_draft)),
            threads: threads.nodes,
            reviews: reviews.nodes,
            comments: comments.nodes,
        });
    }
    Err(too_many_pages())
}

impl Review {
    /// Returns the numeric id that the REST API uses for this review.
    pub(super) fn number(&self) -> Result<u64, Error> {
        let id = &self.full_database_id;
        id.as_u64()
            .or_else(|| id.as_str()?.parse().ok())
            .ok_or_else(|| Error::Unexpected("a review has no id".into()))
    }

    /// Returns the review's body as its author last wrote it, ignoring edits by other people. Returns `None`
    /// if the complete text of that revision is not available.
    pub(super) async fn body_by_author(&self, api: &Api) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Revision {
            edited_at: String,
            deleted_at: Option<String>,
            /// The complete text of the revision, despite the field's name.
            diff: Option<String>,
            editor: Option<Actor>,
        }
        if !self.comment.is_edited_by_other() {
            return Ok(Some(self.comment.body.clone()));
        }
        let revisions: Vec<Revision> =
            fetch_remaining_pages(api, REVISIONS_QUERY, &self.comment.id, "userContentEdits", None)
                .await?;
        let by_author =
            revisions.into_iter().filter(|revision| revision.editor == self.comment.author);
        let latest = by_author.max_by(|a, b| a.edited_at.cmp(&b.edited_at));
        let text = latest.filter(|it| it.deleted_at.is_none()).and_then(|it| it.diff);
        // GitHub does not guarantee that a revision has the complete text. Our bot starts each review with a
        // marker, the hidden comment that records the review's result. If the review had a marker and the
        // revision does not start with one, treat the revision as incomplete. Accepting it would make the
        // review appear to have no record.
        let had_marker =
            |text: &str| text.contains(MARKER_PREFIX) || self.comment.body.contains(MARKER_PREFIX);
        Ok(text.filter(|text| text.starts_with(MARKER_PREFIX) || !had_marker(text)))
    }
}

impl Comment {
    /// Returns the author's login, or `None` if the account was deleted.
    pub(super) fn login(&self) -> Option<String> {
        self.author.as_ref().map(Actor::login)
    }

    /// Returns whether the authenticated account, whose login is `viewer`, wrote this comment.
    ///
    /// The login is compared too, because GitHub does not guarantee that `viewerDidAuthor` is set for an App
    /// installation's token.
    pub(super) fn is_by(&self, viewer: Option<&str>) -> bool {
        self.viewer_did_author
            || viewer.is_some_and(|viewer| self.login().as_deref() == Some(viewer))
    }

    /// Returns whether the last edit was made by someone other than the author. Anyone with write access can
    /// edit a comment.
    pub(super) fn is_edited_by_other(&self) -> bool {
        self.last_edited_at.is_some() && self.editor != self.author
    }
}

impl Actor {
    /// Returns the login in the form that the REST API uses, in which a bot's login ends in `[bot]`.
    fn login(&self) -> String {
        let Self { kind, login } = self;
        if kind == "Bot" { format!("{login}[bot]") } else { login.clone() }
    }
}

impl<T> Paginator<T> {
    fn new() -> Self {
        Self { nodes: Some(Vec::new()), after: None, has_more: true }
    }

    fn add_page(&mut self, page: Option<Page<T>>) {
        match (page, &mut self.nodes) {
            _ if !self.has_more => {}
            (Some(page), Some(nodes)) => {
                nodes.extend(page.nodes);
                (self.has_more, self.after) =
                    (page.page_info.has_next_page, page.page_info.end_cursor);
            }
            _ => (self.has_more, self.nodes) = (false, None),
        }
    }
}

/// Fetches the items of the list `field` on the GraphQL node `id`, from the cursor `after` to the last page.
async fn fetch_remaining_pages<T: DeserializeOwned>(
    api: &Api,
    query: &str,
    id: &str,
    field: &str,
    mut after: Option<String>,
) -> Result<Vec<T>, Error> {
    let mut nodes = Vec::new();
    for _ in 0..MAX_PAGES {
        let data: serde_json::Value = api.query(query, json!({ "id": id, "after": after })).await?;
        let page = Page::<T>::deserialize(&data["node"][field])
            .map_err(|_| Error::Unexpected(format!("the list of {field} is missing")))?;
        nodes.extend(page.nodes);
        if !page.page_info.has_next_page {
            return Ok(nodes);
        }
        after = page.page_info.end_cursor;
    }
    Err(too_many_pages())
}
