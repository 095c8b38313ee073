//! Defines the options for publishing, the planned writes, and the result of publishing.

use std::fmt;

use crate::{
    change::{CommitId, RepoPath, Side},
    ledger::marker,
    text,
};

/// Options for what to publish in addition to the review. By default, all options are off.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PublishOptions {
    pub(super) check_run: Option<String>,
    pub(super) resolve_threads: bool,
    pub(super) explain_blockers: bool,
    /// The ids of the `/review` comments that asked for this review.
    pub(crate) answers: Vec<String>,
}

/// The writes that publishing would make now. Writes that were already made are not included.
///
/// The `Display` output is safe to print in a terminal or a CI log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The review to post.
    pub review: Option<ReviewDraft>,
    /// The check run to create.
    pub check_run: Option<CheckRun>,
    /// The ids of our bot's reviews whose request for changes is to be withdrawn.
    pub dismiss: Vec<u64>,
    /// The ids of our bot's threads that are to be resolved.
    pub resolve: Vec<String>,
    /// The comments to post. Each says that a thread's finding has ended, or explains why the review could
    /// not be completed.
    pub replies: Vec<PlannedReply>,
    /// The ids of our bot's older reviews whose text is to be collapsed.
    pub fold: Vec<u64>,
}

/// A comment by our bot that is not part of a review.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlannedReply {
    /// The id of the thread to reply in, or `None` to comment on the pull request itself.
    pub thread: Option<String>,
    /// The Markdown text of the comment. Its first line is our bot's hidden marker.
    pub body: String,
}

/// A review that is ready to post.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReviewDraft {
    /// Whether the review requests changes. Otherwise the review only comments. It never approves.
    pub requests_changes: bool,
    /// The Markdown text of the review. Its first line is our bot's hidden marker.
    pub body: String,
    /// The inline comments of the review.
    pub comments: Vec<InlineComment>,
}

/// A comment on lines of the diff.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InlineComment {
    /// The path of the file. For a renamed file, this is the new path.
    pub path: RepoPath,
    /// The side of the diff that the line numbers refer to.
    pub side: Side,
    /// The first line of the comment's range, or `None` if the comment is on a single line.
    pub start_line: Option<u32>,
    /// The last line of the comment's range, or its only line.
    pub line: u32,
    /// The Markdown text of the comment. Its first line is our bot's hidden marker.
    pub body: String,
}

/// A completed check run, which is the status that a forge shows for a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckRun {
    /// The name of the check. Branch protection rules use this name to require the check.
    pub name: String,
    /// The result of the check: `success`, `failure` or `skipped`.
    pub conclusion: &'static str,
    /// The verdict, in one line.
    pub title: String,
    /// The report, in Markdown.
    pub summary: String,
}

/// A summary of the writes that publishing made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// The id of the review that this call posted. It is `None` if there was no review to post, or if the
    /// review was already posted.
    pub review: Option<u64>,
    /// The commit on which this call reported the check. It is `None` if no check was reported.
    pub checked_commit: Option<CommitId>,
    /// The number of our bot's earlier requests for changes that were withdrawn.
    pub dismissed: usize,
    /// The number of our bot's threads that were resolved.
    pub resolved: usize,
    /// Messages about steps that failed or needed a fallback. A later call retries the failed steps.
    pub warnings: Vec<String>,
}

impl PublishOptions {
    /// Also reports the verdict as a check run called `name`. On GitHub, this requires an App's token with
    /// the `checks: write` permission. A workflow's token is such a token.
    pub fn check_run(self, name: impl Into<String>) -> Self {
        Self { check_run: Some(name.into()), ..self }
    }

    /// Also posts a comment that explains why a review could not be completed. The comment is posted once for
    /// each commit and cause.
    pub fn explain_blockers(self) -> Self {
        Self { explain_blockers: true, ..self }
    }

    /// Also resolves our bot's threads whose finding was fixed, refuted or dismissed. On GitHub, this
    /// requires the `contents: write` permission.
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
