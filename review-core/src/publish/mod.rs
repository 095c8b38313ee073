//! Puts an outcome on its pull request, once: a pure [`Plan`], and the writes that carry it out.
//!
//! An adapter implements [`Forge`], which also makes it a [`Source`](crate::source::Source).

mod accounts;
mod eligibility;
mod error;
mod forge;
mod merge_gate;
mod outcome;
mod plan;
mod planner;
mod recall;
mod record;
mod render;
mod send;
mod source;
mod tidy;
mod update;

pub use error::PublishError;
pub use forge::{
    Access, Anchors, Forge, ForgeError, ForgeErrorKind, Limits, MAX_OTHERS, Pull, other_numbers,
};
pub use merge_gate::MergeGate;
pub use outcome::{plan, publish};
pub use plan::{
    CheckRun, InlineComment, Plan, PlannedReply, PublishOptions, Published, ReviewDraft,
};
pub(crate) use send::reply_once;
