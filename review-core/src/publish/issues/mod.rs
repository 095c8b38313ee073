//! Loads the issues that a pull request says it closes, so that a reviewer knows what was asked for.

#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod references;

use std::collections::{HashMap, HashSet};

use futures_util::future::join_all;
use references::References;

use super::forge::{Access, ClosingSyntax, Forge, ForgeIssue, Pull};
use crate::{change::Issue, ledger::Comment, source::Change, text::count};

/// The most issues that are requested from the forge for one review.
const MAX_ISSUES: usize = 5;

/// The most commenters whose access is looked up, to decide whether their comments close an issue.
const MAX_COMMENTERS: usize = 5;

/// Stores the issues that `pull` closes in `change`. `comments` are the pull request's comments outside any
/// thread. A failure is recorded in `change.degraded`, and never stops the review.
pub(super) async fn load_issues(
    forge: &dyn Forge,
    pull: &Pull,
    comments: &[Comment],
    change: &mut Change,
) {
    let references = References { syntax: forge.limits().closing_syntax, pull };
    let mut numbers = references.in_markdown(pull.description.as_deref().unwrap_or_default());
    // GitHub does not read the title itself, but puts it in the message of the merge or squash commit.
    numbers.extend(references.in_text(pull.title.as_deref().unwrap_or_default()));
    numbers.extend(change.commits.iter().rev().flat_map(|it| references.in_text(&it.message)));
    if references.syntax == ClosingSyntax::Gitea {
        numbers.extend(closed_by_writers(forge, &references, comments, &mut change.degraded).await);
    }
    let mut seen = HashSet::new();
    numbers.retain(|number| seen.insert(*number));
    if numbers.len() > MAX_ISSUES {
        change.degraded.push(format!(
            "the reviewer was not shown {}, because only the first {MAX_ISSUES} are read",
            count(numbers.len() - MAX_ISSUES, "linked issue")
        ));
        numbers.truncate(MAX_ISSUES);
    }

    let fetched = join_all(numbers.iter().map(|&number| forge.issue(number))).await;
    for (number, issue) in numbers.into_iter().zip(fetched) {
        match issue {
            Ok(Some(issue)) if may_be_shown(&issue, pull) => {
                change.issues.push(Issue::new(number, issue.title, issue.body));
            }
            // A confidential issue is treated like a missing one, so that the report does not reveal it.
            Ok(_) => {}
            Err(error) => {
                change
                    .degraded
                    .push(format!("the linked issue {number} could not be read: {error}"));
            }
        }
    }
}

/// Returns whether `issue` is in the repository of `pull`, and is not confidential.
fn may_be_shown(issue: &ForgeIssue, pull: &Pull) -> bool {
    let is_in_repository = |url: &String| {
        let rest = pull.repository_url.as_ref().and_then(|own| url.strip_prefix(own));
        rest.is_some_and(|rest| rest.starts_with('/'))
    };
    !issue.is_confidential && issue.url.as_ref().is_none_or(is_in_repository)
}

/// Returns the numbers of the issues that people with write access have closed in `comments`.
async fn closed_by_writers(
    forge: &dyn Forge,
    references: &References<'_>,
    comments: &[Comment],
    degraded: &mut Vec<String>,
) -> Vec<u32> {
    let (mut numbers, mut access, mut is_incomplete) = (Vec::new(), HashMap::new(), false);
    for comment in comments.iter().filter(|comment| !comment.is_ours) {
        let closed = references.in_markdown(&comment.body);
        let Some(author) = comment.author.as_ref().filter(|_| !closed.is_empty()) else { continue };
        if !access.contains_key(author) && access.len() < MAX_COMMENTERS {
            access.insert(author, forge.access(author).await.ok());
        }
        match access.get(author).copied().flatten() {
            Some(Access::None) => {}
            Some(Access::Write | Access::Admin) => numbers.extend(closed),
            None => is_incomplete = true,
        }
    }
    if is_incomplete {
        degraded.push(
            "an issue that a comment closes was not read, because the commenter's access is unknown".into(),
        );
    }
    numbers
}
