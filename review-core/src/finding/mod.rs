//! A finding, its id, and how it is tied to the code.

mod disposition;
mod ground;
mod id;
mod mending;
mod merge;
mod quote;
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
