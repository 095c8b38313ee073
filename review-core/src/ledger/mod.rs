//! Tracks findings from one review of a change to the next.
//!
//! The [`Ledger`] stores the findings, dismissals and [`Receipt`]s of earlier reviews. Start there if your
//! source stores reviews itself. A forge adapter starts with [`History`], from which the ledger of a pull
//! request is rebuilt.
//!
//! A finding that counts towards the verdict keeps counting until evidence ends it. It does not end merely
//! because a reviewer omits it, because its lines are edited, or because another finding has similar words.
//! After each push, an earlier finding goes through these steps:
//!
//! 1. **Rebuild.** Each review that our bot posts starts with a marker, which is a hidden record of the
//!    review. The ledger is rebuilt from the markers and from the `/review dismiss` and `/review restore`
//!    comments. It includes the findings of up to ten other pull requests from the same commits. The gate
//!    (a review by several specialists) can also rebuild a ledger from its last JSON report.
//! 2. **Follow.** The commit at which the finding was last seen is compared with the head. The diff shows
//!    whether the finding's code is unchanged, was edited or moved, or has left the change. If the code is
//!    gone, and no code has been added since the finding was first reported, the finding ends without a
//!    model call. Only if the earlier commit cannot be read are the files searched for the code that the
//!    finding quotes.
//! 3. **Match.** A new report on the same lines is the same finding only if its text is the same, or if the
//!    `finding-grouper` role says so. Otherwise the report is a new finding, and both findings count.
//! 4. **Recheck.** If nobody has reported the finding again and its code was edited, a verifier checks it.
//!    A verifier also checks the findings that are nearest to the push's other edits. A finding is fixed
//!    only if the verifier says so. If the finding's own code is unchanged, the verifier must also quote
//!    the edit that fixed it. Without that quote the finding stays open, unless the run allows a verifier
//!    to refute it as wrong. If the verifier crashes or gives no verdict, the finding stays open and the
//!    report has a warning. A finding from a check is fixed when the check no longer reports it.
//!    If the operator asks for proofs, a finding's stored test is run first. While the test fails in the same
//!    way, no verifier is asked. Otherwise a verifier is always asked, and is shown the test's output.
//! 5. **Set aside.** A dismissal or a filter stops the finding from counting. The finding stays in the
//!    ledger, so it counts again after `/review restore`.
//! 6. **Record.** The next marker stores the finding's new lines, or how the finding ended. An edit that no
//!    verifier has checked is not recorded, so the next run asks a verifier again. A finding that has ended
//!    is reopened if its fix is edited or its code comes back.
//!
//! A [`Receipt`] lets a later run reuse a verdict, or skip the files that an earlier review has read.
//! Neither kind of reuse can end a finding.

mod commands;
mod dismissals;
mod earlier;
mod entry;
mod fates;
mod follow;
mod foreign;
mod head;
mod history;
mod incremental;
pub(crate) mod marker;
pub(crate) mod matching;
mod push;
pub(crate) mod quotes;
mod rebuild;
mod receipt;
pub(crate) mod recheck;
mod record;
mod reuse;
mod runs;
mod spending;

pub use commands::Command;
pub(crate) use dismissals::{Dismissals, Rights, Target};
pub(crate) use earlier::EarlierFindings;
pub use entry::Ledger;
pub(crate) use entry::{Entry, Status};
pub use fates::Fate;
pub(crate) use fates::FindingHistory;
pub(crate) use foreign::ForeignAccount;
pub(crate) use head::{CurrentChange, Revision};
pub(crate) use history::LastResult;
pub use history::{
    Comment, ForeignReview, History, OwnReview, Position, PostedThread, PullState, ReviewState,
};
pub(crate) use incremental::{FullReviewNeeded, IncrementalReview, carry};
// This is public only for the webhook events in `review-github`.
#[doc(hidden)]
pub use marker::is_marked;
pub(crate) use rebuild::{InheritedFindings, entries_after_report};
pub use receipt::{Flow, ReadRecord, Receipt};
pub(crate) use record::LedgerUpdate;
pub(crate) use reuse::{ReusedDetails, ReviewInput, StoredReview};
pub(crate) use runs::{RunKind, kind_and_spending};
pub(crate) use spending::{ReplyWork, RunRecord, Spending};
