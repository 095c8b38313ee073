//! What is to be written, and what was.

use std::fmt;

use crate::{
    change::{RepoPath, Side},
    ledger::marker,
    text,
};

/// What to publish beside the review. By default, nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PublishOptions {
    pub(super) check_run: Option<String>,
    pub(super) resolve_threads: bool,
    pub(super) explain_blockers: bool,
    /// The `/review` comments that the review answers.
    pub(crate) answers: Vec<String>,
}

/// The writes that publishing would make now. What has been done already is not in it.
///
/// It displays as text that is safe for a terminal or a CI log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The review to post.
    pub review: Option<ReviewDraft>,
    /// The check run to create.
    pub check_run: Option<CheckRun>,
    /// The ids of our reviews that ask for changes and are to be dismissed.
    pub dismiss: Vec<u64>,
    /// The ids of our threads that are to be resolved.
    pub resolve: Vec<String>,
    /// Closing words for our threads, and why a review was blocked.
    pub replies: Vec<PlannedReply>,
    /// The ids of our older reviews that are to be folded away.
    pub fold: Vec<u64>,
}

/// A comment of ours that belongs to no review.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlannedReply {
    /// The id of its thread. Without one, it is on the pull request itself.
    pub thread: Option<String>,
    /// Its Markdown, after our marker.
    pub body: String,
}

/// A review that is ready to post.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReviewDraft {
    /// Whether it asks for changes. If not, it comments; it cannot approve.
    pub requests_changes: bool,
    /// Its Markdown, after our marker.
    pub body: String,
    /// Its inline comments.
    pub comments: Vec<InlineComment>,
}

/// A comment on lines of the diff.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InlineComment {
    /// The file; the new name of a renamed one.
    pub path: RepoPath,
    /// The side that the lines count on.
    pub side: Side,
    /// The first line, if there are several.
    pub start_line: Option<u32>,
    /// The last line.
    pub line: u32,
    /// Its Markdown, after our marker.
    pub body: String,
}

/// A completed check run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckRun {
    /// The name by which branch protection can require it.
    pub name: String,
    /// `success`, `failure` or `skipped`.
    pub conclusion: &'static str,
    /// The verdict, in one line.
    pub title: String,
    /// The report, in Markdown.
    pub summary: String,
}

/// What publishing did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// The id of the review that this call posted. `None` if there was none to post, or if it
    /// was there already.
    pub review: Option<u64>,
    /// How many of our earlier requests for changes were dismissed.
    pub dismissed: usize,
    /// How many of our threads were resolved.
    pub resolved: usize,
    /// Steps that failed or were done another way. A later call tries failed ones again.
    pub warnings: Vec<String>,
}

impl PublishOptions {
    /// Also reports the verdict as a check run called `name`. On GitHub that takes an App's token,
    /// such as a workflow's, with `checks: write`.
    pub fn check_run(self, name: impl Into<String>) -> Self {
        Self { check_run: Some(name.into()), ..self }
    }

    /// Also says in a comment why a review was blocked, once for each commit and cause.
    pub fn explain_blockers(self) -> Self {
        Self { explain_blockers: true, ..self }
    }

    /// Also resolves our threads whose finding was fixed, refuted or dismissed. On GitHub that
    /// takes `contents: write`.
    pub fn resolve_threads(self) -> Self {
        Self { resolve_threads: true, ..self }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = Vec::new();
        match &self.review {
            None => out.push("No review would be posted.".into()),
            Some(review) => {
                out.push(format!(
                    "This review would be posted, as {}:",
                    if review.requests_changes { "REQUEST_CHANGES" } else { "COMMENT" }
                ));
                out.push(marker::strip(&review.body).into());
                for comment in &review.comments {
                    let start =
                        comment.start_line.map(|line| format!("{line}-")).unwrap_or_default();
                    out.push(format!(
                        "With this comment on {}:{start}{}:",
                        comment.path, comment.line
                    ));
                    out.push(marker::strip(&comment.body).into());
                }
            }
        }
        out.extend(
            self.check_run
                .iter()
                .map(|run| format!("The check `{}` would end in {}.", run.name, run.conclusion)),
        );
        out.extend(self.dismiss.iter().map(|id| format!("Our review {id} would be dismissed.")));
        out.extend(self.replies.iter().map(|PlannedReply { thread, body }| {
            let place =
                thread.as_ref().map_or("the pull request".into(), |id| format!("our thread {id}"));
            format!("This would be said in {place}: {}", marker::strip(body))
        }));
        out.extend(self.fold.iter().map(|id| format!("Our review {id} would be folded.")));
        out.extend(self.resolve.iter().map(|id| format!("Our thread {id} would be resolved.")));
        f.write_str(&text::for_terminal(&out.join("\n\n")))
    }
}
