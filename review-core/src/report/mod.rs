//! What a review found, and its forms for people and for tools.

mod advice;
mod blocker;
mod cause;
mod details;
mod diagnostics;
mod finding;
mod json;
mod markdown;
mod outcome;
mod sarif;
mod wording;

pub use blocker::Blocker;
pub use cause::{BlockerCode, Cause};
pub use details::{Decision, GateDetails, PreviousFinding, PreviousStatus, Round, Ruling};
pub(crate) use finding::{Style, folded};
pub use json::ReportError;
pub use outcome::{
    Carried, Coverage, Omitted, Outcome, ReviewerReport, RoleReport, RunUsage, Scope,
};

pub use crate::{
    ledger::{Flow, ReadRecord, Receipt},
    verdict::Verdict,
};
