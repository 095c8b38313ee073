//! Everything that happens to a finding between two pushes.
//!
//! A finding that counts keeps counting until evidence ends it. A reviewer's silence, an edit to its
//! lines and a likeness of words are not evidence. On the next push, it goes through these steps:
//!
//! 1. **Recall** (`recall`). Each review that we post has a hidden `marker`. The markers and the
//!    `/review dismiss` and `/review restore` comments (`dismissals`) give the [`Ledger`]. It also
//!    takes in the findings of up to ten other pull requests from the same commits. The gate can
//!    recall its last report as well.
//! 2. **Follow** (`follow`). The diff from the commit where the finding was last seen to the head
//!    (`push`) shows that its code is unchanged, edited or moved, or has left the change. Code that
//!    is gone ends the finding without a model, if no code has been added since it was first
//!    reported. The finding's quote is searched for only if that commit cannot be read.
//! 3. **Match** (`matching`). A new report on the same lines is the same finding only if it has the
//!    same text, or the `finding-grouper` says so. Otherwise it is a new finding, and both count.
//! 4. **Recheck** (`recheck`). If nobody has reported the finding again and its code was edited, it
//!    goes to a verifier. So do the findings that are nearest to the push's other edits. It is fixed
//!    only if the verifier says so, and where its own code is unchanged, quotes the edit that fixed
//!    it. Without that quote it stays open, unless the run lets a verifier refute it as wrong
//!    (`may_refute`). If the verifier crashes or gives no verdict, it stays open, with a warning. A
//!    check's finding is fixed when the check no longer reports it.
//! 5. **Set aside** (`earlier`). A dismissal or a filter keeps it from counting. It stays in the
//!    ledger, so it counts again when the dismissal is restored.
//! 6. **Record** (`record`). The next marker says where it is now, or how it ended. An edit that no
//!    verifier has looked at is not recorded, so the next run asks again. A finding that has ended
//!    is reopened if its fix is edited or its code comes back.
//!
//! A `receipt` lets a rerun repeat a verdict, and `carry` lets a review leave out the files that an
//! earlier one has read. Neither can end a finding.

mod carry;
mod commands;
mod dismissals;
mod earlier;
mod entry;
mod follow;
mod foreign;
mod head;
mod history;
pub(crate) mod marker;
pub(crate) mod matching;
mod push;
mod recall;
mod recap;
mod receipt;
pub(crate) mod recheck;
mod record;

pub(crate) use carry::{CarryError, IncrementalReview, carry};
pub use commands::Command;
pub(crate) use dismissals::{Dismissals, Rights, Target};
pub(crate) use earlier::EarlierFindings;
pub use entry::Ledger;
pub(crate) use entry::{Entry, Status};
pub(crate) use foreign::ForeignAccount;
pub(crate) use head::{CurrentChange, Revision};
pub(crate) use history::LastResult;
pub use history::{
    Comment, ForeignReview, History, OwnReview, Position, PostedThread, PullState, ReviewState,
};
pub(crate) use recall::{InheritedFindings, after_report};
pub(crate) use recap::{KeptReview, ReusedDetails, ReviewInput};
pub use receipt::{Flow, ReadRecord, Receipt};
pub(crate) use record::LedgerUpdate;
