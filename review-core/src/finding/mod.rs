//! Findings, which are the defects that a review reports.
//!
//! Start with [`Finding`] and its [`Severity`]. [`Findings`] divides a review's findings into those that
//! count towards the verdict, those that are [`Withheld`], and those that are [`Fixed`]. A [`Dismissal`]
//! records a person's decision that a finding should not count. [`apply_suggestions`] applies the fixes that
//! findings suggest to a file.

mod disposition;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod ground;
mod id;
mod merge;
mod quote;
mod repair;
mod severity;
mod suggestion;
mod types;

pub use disposition::{
    Dismissal, DismissalKind, Findings, Fix, Fixed, Verification, Withheld, WithheldCause,
};
pub(crate) use ground::{Grounder, Placement};
pub(crate) use id::{assign_ids, make_ids_unique};
pub(crate) use merge::{join, merge_by_id, merge_identical, regroup, sort_for_reading};
pub use severity::{FailOn, Severity, UnknownSeverity};
pub use suggestion::{SuggestionError, apply_suggestions};
pub use types::{Assessment, Class, Duplicate, Finding, ImpactScope, Place};
pub(crate) use types::{Kind, Tracking};
