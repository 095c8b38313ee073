//! Decides which findings fail a review, and computes the review's verdict. No other module makes these
//! decisions.

mod rules;
mod threshold;
mod triage;

pub use rules::{SeverityRule, SeverityRules};
pub(crate) use threshold::Extent;
pub use threshold::{Threshold, Verdict};
pub use triage::{Filter, FilterError};
pub(crate) use triage::{Filtered, Triage};
