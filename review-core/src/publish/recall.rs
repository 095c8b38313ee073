//! Reads the ledger from a forge.

use std::collections::HashMap;

use super::{Access, Forge, ForgeError, accounts::OtherAccounts};
use crate::{
    change::CommitId,
    ledger::{Dismissals, History, InheritedFindings, LastResult, Position, PullState, Rights},
    report::Outcome,
    source::{Change, SourceError},
};

/// Gives `change` its pull request's threads and its ledger. That takes in the findings of other
/// pull requests from the same commits, because findings belong to the code.
pub(super) async fn recall(forge: &dyn Forge, change: &mut Change) -> Result<(), SourceError> {
    let unavailable =
        |what: &str, error| SourceError::Unavailable(format!("cannot read {what}: {error}"));
    let history =
        forge.history().await.map_err(|error| unavailable("our earlier reviews", error))?;
    let dismissals = dismissals(forge, &history).await;
    if let Some(id) = dismissals.lost_reviews.first() {
        return Err(SourceError::Unavailable(format!(
            "the record in our review {id} was edited away or needs a later release, so its findings are \
             unknown; someone with write access can go on without it by commenting `/review dismiss review-{id}`"
        )));
    }
    change.warnings.extend_from_slice(&dismissals.warnings);
    change.degraded.extend(history.failure.iter().map(|failure| {
        format!("earlier threads, dismissals and edits to our reviews could not be read: {failure}")
    }));

    let commits = Vec::from_iter(
        change.pins.head.iter().chain(change.commits.iter().map(|it| &it.id)).cloned(),
    );
    let (mut inherited, mut accounts) = (InheritedFindings::default(), OtherAccounts::new(forge));
    let unknown_access = |error| unavailable("the access of another reviewing account", error);
    accounts.read(&forge.name(), &history, |_| true).await.map_err(unknown_access)?;
    match others(forge, &commits).await {
        Ok(others) => {
            for (name, theirs, other) in others {
                // People have let that code into our base. A merge into another branch says nothing.
                let is_let_in = theirs.state == PullState::Merged
                    && change.base_name.as_ref() == Some(&theirs.base_name);
                if is_let_in {
                    continue;
                }
                // If its head is one of our commits, all of its reviews count. Otherwise it is ahead
                // of us, and only its reviews of our commits do.
                let is_ours =
                    |commit: &CommitId| commits.contains(&theirs.head) || commits.contains(commit);
                accounts.read(&name, &other, is_ours).await.map_err(unknown_access)?;
                if other.records().next().is_some() {
                    inherited.add(&other, self::dismissals(forge, &other).await, is_ours);
                }
            }
        }
        Err(error) if error.is_refusal() => {
            change.degraded.push(format!(
                "the findings of other pull requests from these commits could not be read: {error}"
            ));
        }
        Err(error) => return Err(unavailable("the other pull requests from these commits", error)),
    }
    let (open, warnings) = accounts.finish();
    inherited.add_foreign(open);
    change.warnings.extend(warnings);
    // Our author is bound by the same rule, wherever they gave the dismissal.
    let mut is_admin = None;
    for dismissal in &mut inherited.dismissals {
        let Some(author) = dismissal.by.as_ref().filter(|by| history.is_author(by)) else {
            continue;
        };
        if is_admin.is_none() {
            is_admin = Some(forge.access(author).await.is_ok_and(|it| it == Access::Admin));
        }
        dismissal.is_by_author |= is_admin != Some(true);
    }
    change.ledger = history.ledger(&dismissals, inherited);
    change.threads = history.threads.into_iter().map(|thread| thread.shown).collect();
    Ok(())
}

/// Returns the name of another pull request in which the commit that `outcome` passes or skips has
/// failed or was blocked. A verdict against the same base has taken that one's findings into account.
pub(super) async fn failing_elsewhere(
    forge: &dyn Forge,
    outcome: &Outcome,
    ours: &Position,
) -> Result<Option<String>, ForgeError> {
    let others = match others(forge, std::slice::from_ref(&ours.head)).await {
        Err(error) if error.is_refusal() => return Ok(None),
        others => others?,
    };
    let failing = others.into_iter().find(|(_, theirs, history)| {
        theirs.head == ours.head
            && theirs.state != PullState::Merged
            && !(theirs.base_name == ours.base_name && outcome.verdict.is_some())
            && history.last_result(&ours.head).is_some_and(|result| result != LastResult::Passed)
    });
    Ok(failing.map(|(name, ..)| name))
}

/// Returns where the pull request stands, and asks only if `history` did not say.
pub(super) async fn position(forge: &dyn Forge, history: &History) -> Result<Position, ForgeError> {
    match &history.position {
        Some(position) => Ok(position.clone()),
        None => forge.position().await,
    }
}

/// Returns the other pull requests from `commits`.
async fn others(
    forge: &dyn Forge,
    commits: &[CommitId],
) -> Result<Vec<(String, Position, History)>, ForgeError> {
    let mut others = Vec::new();
    for other in forge.others(commits).await? {
        let history = other.history().await?;
        let position = position(&*other, &history).await?;
        others.push((other.name(), position, history));
    }
    Ok(others)
}

pub(super) async fn dismissals(forge: &dyn Forge, history: &History) -> Dismissals {
    let mut rights = HashMap::new();
    for login in history.dismissers() {
        let access = forge.access(login).await.map_err(|error| error.to_string());
        rights.insert(
            login,
            access
                .map(|it| Rights { can_write: it >= Access::Write, is_admin: it == Access::Admin }),
        );
    }
    history.dismissals(&rights)
}
