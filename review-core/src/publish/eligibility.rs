//! Rejects outcomes that are not a valid review of the pull request on which they would be posted.

use std::{borrow::Cow, collections::HashSet};

use super::{Forge, PublishError};
use crate::{
    change::Side,
    finding::Finding,
    ledger::Ledger,
    report::{Coverage, Outcome},
    source::{Change, Source},
};

/// Fails if `outcome` cannot be posted at all, because it names no commit or its verdict contradicts its
/// findings or its `Blocker` (the error that stopped the review).
pub(super) fn require_postable(outcome: &Outcome) -> Result<(), PublishError> {
    // A run that was blocked before it read the change has no head commit. Its failure can still be posted.
    let never_saw_the_change = outcome.blocker.is_some() && outcome.scope.packet_sha256.is_none();
    if outcome.scope.head.is_none() && !never_saw_the_change {
        return Err(PublishError::Unfit(
            "the outcome names no commit, so it cannot be posted; name the commits with `Memory::range`",
        ));
    }
    outcome.contradiction().map_or(Ok(()), |contradiction| Err(PublishError::Unfit(contradiction)))
}

/// Fails if `outcome` would pass the pull request, but the review read a different change, or did not know
/// about an open finding of the pull request. This can happen only if the review read the change from a
/// source other than the forge.
pub(super) async fn require_matching_pass(
    forge: &dyn Forge,
    outcome: &Outcome,
) -> Result<(), PublishError> {
    if outcome.scope.cursor.is_some() || outcome.exit_code() != 0 {
        return Ok(());
    }
    let change = Source::capture(&forge).await?;
    require_same_change(&change, outcome)?;
    require_open_findings(&change.ledger, outcome)
}

/// Fails if `outcome` is not about the whole of `change`. Deleted files are not compared, because one diff
/// can show a rename where another shows a deletion and an addition.
fn require_same_change(change: &Change, outcome: &Outcome) -> Result<(), PublishError> {
    if outcome.scope.merge_base != change.pins.merge_base {
        return Err(PublishError::Unfit(
            "the review compared the head with another commit than the pull request's merge base, so its \
             pass cannot be posted",
        ));
    }
    let Coverage { reviewed, omitted, .. } = &outcome.coverage;
    let omitted = omitted.iter().map(|omitted| omitted.path.to_string_lossy());
    let covered = HashSet::<_>::from_iter(reviewed.iter().map(Cow::from).chain(omitted));
    let mut entries = change.diff.files().iter().filter_map(|file| file.entry(Side::New));
    if entries.any(|entry| !covered.contains(&entry.path.to_string_lossy())) {
        return Err(PublishError::Unfit(
            "the pull request changes a file that this review was not given, so its pass cannot be posted",
        ));
    }
    Ok(())
}

/// Fails if `ledger` has an open finding that blocks a merge, and `outcome` does not mention it.
fn require_open_findings(ledger: &Ledger, outcome: &Outcome) -> Result<(), PublishError> {
    let withheld = outcome.withheld.iter().map(|withheld| &withheld.finding);
    let fixed = outcome.fixed.iter().map(|fixed| &fixed.finding);
    let reported = outcome.findings.iter().chain(withheld).chain(fixed);
    let reported = HashSet::<_>::from_iter(reported.flat_map(Finding::ids));
    let is_dismissed = |finding: &Finding| {
        let mut dismissals = ledger.dismissals.iter().filter(|it| !it.is_by_author);
        dismissals.any(|it| it.id == finding.id && finding.severity <= it.severity)
    };
    let threshold = outcome.threshold();
    let mut open = ledger.open_findings().filter(|it| threshold.blocks(it) && !is_dismissed(it));
    if open.any(|finding| !reported.contains(&finding.id)) {
        return Err(PublishError::Unfit(
            "the pull request has an open finding that this review was not given, so its pass cannot be \
             posted; add it with `Memory::open_findings`, or review the pull request itself",
        ));
    }
    Ok(())
}
