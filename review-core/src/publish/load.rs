//! Loads the ledger (the findings, dismissals and verdicts of earlier reviews) from a forge.

use std::collections::HashMap;

use super::{Access, Forge, ForgeError, accounts::OtherAccounts};
use crate::{
    change::CommitId,
    ledger::{Dismissals, History, InheritedFindings, LastResult, Position, PullState, Rights},
    report::Outcome,
    source::{Change, SourceError},
};

/// Reads the pull request's ledger from its `history`, and stores it in `change`. The ledger includes the
/// findings of other pull requests from the same commits, because a finding applies to the code in
/// whichever pull request it appears.
pub(super) async fn load_ledger(
    forge: &dyn Forge,
    history: &History,
    change: &mut Change,
) -> Result<(), SourceError> {
    let dismissals = dismissals(forge, history).await;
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
    let unknown_access =
        |error: ForgeError| error.to_source_error("the access of another reviewing account");
    accounts.read(&forge.name(), history, |_| true).await.map_err(unknown_access)?;
    match others(forge, &commits).await {
        Ok(others) => {
            for (name, their_position, other) in others {
                // Skip a pull request that was merged into the same base branch, because people have accepted
                // its code there. A merge into a different branch does not show that they accept the code in
                // this base.
                let is_merged_into_our_base = their_position.state == PullState::Merged
                    && change.base_name.as_ref() == Some(&their_position.base_name);
                if is_merged_into_our_base {
                    continue;
                }
                // If the other pull request's head is one of this pull request's commits, all of its
                // reviews apply. Otherwise it has additional commits, and only its reviews of the shared
                // commits apply.
                let is_shared = |commit: &CommitId| {
                    commits.contains(&their_position.head) || commits.contains(commit)
                };
                accounts.read(&name, &other, is_shared).await.map_err(unknown_access)?;
                if other.records().next().is_some() {
                    inherited.add(&other, self::dismissals(forge, &other).await, is_shared);
                }
            }
        }
        Err(error) if error.is_permanent() => {
            change.degraded.push(format!(
                "the findings of other pull requests from these commits could not be read: {error}"
            ));
        }
        Err(error) => {
            return Err(error.to_source_error("the other pull requests from these commits"));
        }
    }
    let (open, warnings) = accounts.finish();
    inherited.add_foreign(open);
    change.warnings.extend(warnings);
    // A pull request's author may be barred from dismissing severe findings. Mark the dismissals that this
    // pull request's author gave on other pull requests, so that the same rule applies to them. Admins are
    // exempt.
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
    change.ledger.is_head_blocked =
        change.pins.head.as_ref().is_some_and(|head| history.is_blocked(head));
    Ok(())
}

/// Returns the name of another unmerged pull request with the same head, if the review of that head failed or
/// could not be completed there. A pull request with the same base is ignored if `outcome` has a verdict,
/// because that verdict already includes the other pull request's findings.
pub(super) async fn failing_elsewhere(
    forge: &dyn Forge,
    outcome: &Outcome,
    our_position: &Position,
) -> Result<Option<String>, ForgeError> {
    let others = match others(forge, std::slice::from_ref(&our_position.head)).await {
        Err(error) if error.is_permanent() => return Ok(None),
        others => others?,
    };
    let failing = others.into_iter().find(|(_, their_position, history)| {
        their_position.head == our_position.head
            && their_position.state != PullState::Merged
            && !(their_position.base_name == our_position.base_name && outcome.verdict.is_some())
            && history
                .last_result(&our_position.head)
                .is_some_and(|result| result != LastResult::Passed)
    });
    Ok(failing.map(|(name, ..)| name))
}

/// Returns the pull request's head, base and state from `history`. Requests them from the forge only if
/// `history` does not have them.
pub(super) async fn position(forge: &dyn Forge, history: &History) -> Result<Position, ForgeError> {
    match &history.position {
        Some(position) => Ok(position.clone()),
        None => forge.position().await,
    }
}

/// Returns the name, position and history of each other pull request that shares `commits`.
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

/// Looks up the access of each person who wrote a dismiss or restore command, and returns the resulting
/// dismissals.
pub(super) async fn dismissals(forge: &dyn Forge, history: &History) -> Dismissals {
    let mut rights = HashMap::new();
    for login in history.dismissers() {
        let access = forge.access(login).await.map_err(|error| error.to_string());
        rights.insert(login, access.map(Rights::from));
    }
    history.dismissals(&rights)
}
