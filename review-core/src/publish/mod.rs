//! Posts the outcome of a review on its pull request, without ever posting it twice.
//!
//! Start with [`publish()`], which posts an outcome. [`plan()`] returns the same writes as a [`Plan`],
//! without making them.
//!
//! To support another forge (a code host such as GitHub), implement [`Forge`]. Every `Forge` is also a
//! [`Source`](crate::source::Source), so its pull request can be reviewed directly.
//!
//! In this module, "our bot" is the account that posts the reviews. Everything that it posts starts with a
//! marker, which is a hidden line that stores data for later runs.

mod accounts;
mod cleanup;
mod eligibility;
mod error;
mod forge;
pub(crate) mod issues;
mod load;
mod merge_gate;
mod outcome;
mod plan;
mod planner;
mod record;
mod render;
mod send;
mod source;
mod update;

pub(crate) use accounts::reason_to_distrust;
pub use error::PublishError;
pub use forge::{
    Access, Accounts, Anchors, ClosingSyntax, Forge, ForgeError, ForgeErrorKind, ForgeIssue,
    Limits, ListedPull, MAX_OTHERS, Pull, PullRequests, other_numbers,
};
pub use merge_gate::MergeGate;
pub use outcome::{plan, publish};
pub use plan::{
    CheckRun, InlineComment, Plan, PlannedReply, PublishOptions, Published, ReviewDraft,
};
pub(crate) use send::reply_once;
