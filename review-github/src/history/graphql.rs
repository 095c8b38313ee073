//! Reads a pull request's reviews, threads and comments, most often in one request.

use review_core::{change::CommitId, ledger::Position};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    Error,
    api::{Api, MAX_PAGES, too_many_pages},
};

const HISTORY: &str = concat!(include_str!("history.graphql"), include_str!("comment.graphql"));
const REPLIES: &str = concat!(include_str!("replies.graphql"), include_str!("comment.graphql"));
const REVISIONS: &str = include_str!("revisions.graphql");
const MARKER: &str = "<!-- review:v";

/// Each list to its end. What GitHub left out is `None`.
#[derive(Default)]
pub(super) struct Fetched {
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
    /// A `BigInt`, as a string or a number.
    full_database_id: serde_json::Value,
    pub(super) submitted_at: Option<String>,
    #[serde(flatten)]
    pub(super) comment: Comment,
}

/// Anything that somebody wrote.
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

/// One list, part of the way through.
struct Paging<T> {
    nodes: Option<Vec<T>>,
    after: Option<String>,
    is_open: bool,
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

pub(super) async fn fetch(api: &Api, number: u32) -> Result<Fetched, Error> {
    let (mut threads, mut reviews, mut comments) = (Paging::new(), Paging::new(), Paging::new());
    for _ in 0..MAX_PAGES {
        let variables = json!({
            "owner": api.repository.owner(), "name": api.repository.name(), "number": number,
            "threads": threads.is_open, "after": threads.after,
            "reviews": reviews.is_open, "afterReviews": reviews.after,
            "comments": comments.is_open, "afterComments": comments.after,
        });
        let data: Data = api.query(HISTORY, variables).await?;
        let pull = data.repository.pull_request;
        threads.take(pull.review_threads);
        reviews.take(pull.reviews);
        comments.take(pull.comments);
        if threads.is_open || reviews.is_open || comments.is_open {
            continue;
        }
        for thread in threads
            .nodes
            .iter_mut()
            .flatten()
            .filter(|thread| thread.comments.page_info.has_next_page)
        {
            let after = thread.comments.page_info.end_cursor.take();
            thread
                .comments
                .nodes
                .extend(rest_of(api, REPLIES, &thread.id, "comments", after).await?);
        }
        let (state, is_draft) = (pull.state.unwrap_or_default(), pull.is_draft == Some(true));
        let names = pull.head_ref_oid.zip(pull.base_ref_name);
        return Ok(Fetched {
            viewer: data.viewer.map(|viewer| viewer.login),
            author: pull.author.as_ref().map(Actor::login),
            repository_url: data.repository.url,
            position: names
                .map(|(head, base_name)| crate::wire::position(head, base_name, &state, is_draft)),
            threads: threads.nodes,
            reviews: reviews.nodes,
            comments: comments.nodes,
        });
    }
    Err(too_many_pages())
}

impl Review {
    pub(super) fn number(&self) -> Result<u64, Error> {
        let id = &self.full_database_id;
        id.as_u64()
            .or_else(|| id.as_str()?.parse().ok())
            .ok_or_else(|| Error::Unexpected("a review has no id".into()))
    }

    /// Its body as its author last left it; `None` if that revision cannot be had whole.
    pub(super) async fn authentic_body(&self, api: &Api) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Revision {
            edited_at: String,
            deleted_at: Option<String>,
            /// Despite its name, the whole text.
            diff: Option<String>,
            editor: Option<Actor>,
        }
        if !self.comment.is_altered() {
            return Ok(Some(self.comment.body.clone()));
        }
        let revisions: Vec<Revision> =
            rest_of(api, REVISIONS, &self.comment.id, "userContentEdits", None).await?;
        let own = revisions.into_iter().filter(|revision| revision.editor == self.comment.author);
        let latest = own.max_by(|a, b| a.edited_at.cmp(&b.edited_at));
        let text = latest.filter(|it| it.deleted_at.is_none()).and_then(|it| it.diff);
        // A revision that has lost its marker counts as not whole, or it would read as a review
        // with no record. GitHub does not promise the whole text.
        let had_marker = |text: &str| text.contains(MARKER) || self.comment.body.contains(MARKER);
        Ok(text.filter(|text| text.starts_with(MARKER) || !had_marker(text)))
    }
}

impl Comment {
    /// `None` for a deleted account.
    pub(super) fn login(&self) -> Option<String> {
        self.author.as_ref().map(Actor::login)
    }

    /// The login counts too, as GitHub does not promise `viewerDidAuthor` to an installation's token.
    pub(super) fn is_by(&self, viewer: Option<&str>) -> bool {
        self.viewer_did_author
            || viewer.is_some_and(|viewer| self.login().as_deref() == Some(viewer))
    }

    /// Whether someone else has edited it, as anyone with write access can.
    pub(super) fn is_altered(&self) -> bool {
        self.last_edited_at.is_some() && self.editor != self.author
    }
}

impl Actor {
    /// As REST spells it.
    fn login(&self) -> String {
        let Self { kind, login } = self;
        if kind == "Bot" { format!("{login}[bot]") } else { login.clone() }
    }
}

impl<T> Paging<T> {
    fn new() -> Self {
        Self { nodes: Some(Vec::new()), after: None, is_open: true }
    }

    fn take(&mut self, page: Option<Page<T>>) {
        match (page, &mut self.nodes) {
            _ if !self.is_open => {}
            (Some(page), Some(nodes)) => {
                nodes.extend(page.nodes);
                (self.is_open, self.after) =
                    (page.page_info.has_next_page, page.page_info.end_cursor);
            }
            _ => (self.is_open, self.nodes) = (false, None),
        }
    }
}

/// The list `field` of the node `id`, from `after` to its end.
async fn rest_of<T: DeserializeOwned>(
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
