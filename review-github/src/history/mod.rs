//! What has been said on a pull request, and what our earlier reviews recorded there.

mod dismissal;
mod graphql;

use std::collections::BTreeMap;

pub(crate) use dismissal::Command;
use graphql::Words;
use review_core::{
    change::{self, RepoPath},
    finding::Finding,
    report::Receipt,
};

use crate::{
    Error,
    client::Api,
    marker::{self, Kept, Record, Tag, Unreadable},
    wire::{self, Position},
};

#[derive(Debug, Default)]
pub(crate) struct History {
    /// Where the pull request stood when this was read, if GraphQL said.
    pub(crate) position: Option<Position>,
    /// Our own reviews, oldest first.
    pub(crate) reviews: Vec<OwnReview>,
    pub(crate) threads: Vec<Thread>,
    /// The conversation outside threads.
    comments: Vec<Words>,
    /// Why there are no threads or comments here.
    pub(crate) failure: Option<String>,
}

/// A review that our account wrote and that has, or had, a marker.
#[derive(Debug)]
pub(crate) struct OwnReview {
    pub(crate) id: u64,
    state: String,
    submitted_at: String,
    pub(crate) record: Result<Record, Unreadable>,
}

#[derive(Debug)]
pub(crate) struct Thread {
    pub(crate) id: String,
    /// The finding that we opened it for.
    pub(crate) tag: Option<Tag>,
    pub(crate) shown: change::Thread,
    comments: Vec<Words>,
}

impl History {
    /// Threads may fail and leave a `failure`. Our reviews may not: without them, a rerun would
    /// be a second chance, and a retry a second review.
    pub(crate) async fn fetch(api: &Api, number: u32) -> Result<Self, Error> {
        if api.is_anonymous() {
            return Ok(Self {
                failure: Some("GitHub shows them only with a token".into()),
                ..Self::default()
            });
        }
        let (fetched, failure) = match graphql::fetch(api, number).await {
            Ok(fetched) if fetched.threads.is_some() => (fetched, None),
            Ok(fetched) => (fetched, Some("GitHub left them out".into())),
            Err(error) => (graphql::Fetched::default(), Some(error.to_string())),
        };
        let mut reviews = match fetched.reviews {
            Some(reviews) => own_reviews(api, reviews).await?,
            None => own_reviews_by_rest(api, number, fetched.viewer).await?,
        };
        reviews.sort_by_key(|review| review.id);
        Ok(Self {
            position: fetched.position,
            reviews,
            threads: fetched.threads.into_iter().flatten().filter_map(Thread::new).collect(),
            comments: fetched.comments.unwrap_or_default(),
            failure,
        })
    }

    /// Our submitted reviews, oldest first.
    pub(crate) fn records(&self) -> impl DoubleEndedIterator<Item = (&OwnReview, &Record)> {
        let submitted = self.reviews.iter().filter(|review| !review.is_pending());
        submitted.filter_map(|review| Some((review, review.record.as_ref().ok()?)))
    }

    /// The id of our newest submitted review, or 0.
    pub(crate) fn newest(&self) -> u64 {
        self.records().next_back().map_or(0, |(review, _)| review.id)
    }

    pub(crate) fn receipts(&self) -> Vec<Receipt> {
        self.records().map(|(_, record)| record.receipt.clone()).collect()
    }

    /// Everything that a review of ours opened and no later one settled, by id. Threads play no
    /// part, so resolving, editing or deleting one clears nothing.
    pub(crate) fn open(&self) -> BTreeMap<&str, &Kept> {
        let mut open = BTreeMap::new();
        for (_, record) in self.records() {
            for id in &record.settled {
                open.remove(id.as_str());
            }
            open.extend(record.opened.iter().map(|kept| (kept.id.as_str(), kept)));
        }
        open
    }

    pub(crate) fn open_findings(&self) -> Vec<Finding> {
        self.open().into_values().map(Finding::from).collect()
    }
}

impl OwnReview {
    fn new(
        id: u64,
        state: String,
        submitted_at: Option<String>,
        record: Result<Record, Unreadable>,
    ) -> Self {
        Self { id, state, submitted_at: submitted_at.unwrap_or_default(), record }
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    pub(crate) fn is_blocking(&self) -> bool {
        self.state == "CHANGES_REQUESTED"
    }
}

impl Thread {
    /// `None` for a thread of an unsubmitted review, which only its author can see.
    fn new(thread: graphql::Thread) -> Option<Self> {
        let comments: Vec<_> =
            thread.comments.nodes.into_iter().filter(|words| words.state != "PENDING").collect();
        let first = comments.first()?;
        let is_ours = first.viewer_did_author && !first.is_altered();
        let tag = marker::read(&first.body).and_then(Result::ok).filter(|_| is_ours);
        let mut shown = change::Thread::new(
            RepoPath::new(thread.path).ok()?,
            thread.line.or(thread.original_line),
        );
        (shown.resolved, shown.outdated) = (thread.is_resolved, thread.is_outdated);
        let said = |words: &Words| {
            (words.login().unwrap_or_else(|| "ghost".into()), marker::strip(&words.body).into())
        };
        shown.comments = comments.iter().map(said).collect();
        Some(Self { id: thread.id, tag, shown, comments })
    }
}

async fn own_reviews(api: &Api, reviews: Vec<graphql::Review>) -> Result<Vec<OwnReview>, Error> {
    let mut own = Vec::new();
    for review in reviews.into_iter().filter(|review| review.words.viewer_did_author) {
        let record = match review.authentic_body(api).await? {
            Some(body) => marker::read(&body),
            None => Some(Err(Unreadable)),
        };
        if let Some(record) = record {
            own.push(OwnReview::new(
                review.number()?,
                review.words.state,
                review.submitted_at,
                record,
            ));
        }
    }
    Ok(own)
}

async fn own_reviews_by_rest(
    api: &Api,
    number: u32,
    viewer: Option<String>,
) -> Result<Vec<OwnReview>, Error> {
    let mut reviews: Vec<wire::Review> = api.list(&format!("pulls/{number}/reviews")).await?;
    reviews.retain(|review| review.body.as_deref().is_some_and(marker::is_marked));
    let login = match viewer {
        _ if reviews.is_empty() => return Ok(Vec::new()),
        Some(login) => login,
        None => api.login().await.map_err(|error| {
            Error::Unavailable(format!(
                "GraphQL failed, and so did asking whose credentials these are ({error})"
            ))
        })?,
    };
    reviews.retain(|review| {
        review.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(&login))
    });
    let own = reviews.into_iter().filter_map(|review| {
        let record = marker::read(review.body.as_deref()?)?;
        Some(OwnReview::new(review.id, review.state, review.submitted_at, record))
    });
    Ok(own.collect())
}
