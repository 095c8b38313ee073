//! The three flows: a single review, the specialist gate, and review-and-fix rounds.
//!
//! All start from a [`Review`], and share its steps: capture the change, read the trusted commit,
//! follow the earlier findings, run the checks, lay out the prompts, run the reviewers, verify, and
//! compute the verdict. Each step takes values and returns a value.

mod ask;
mod briefing;
mod checking;
mod checkpoint;
mod dispatch;
mod ending;
mod error;
mod estimate;
mod exemptions;
mod gate;
mod grouper;
pub mod host;
mod identity;
mod judgement;
mod plan;
mod prepared;
mod prompts;
mod repairer;
mod reuse;
mod review;
mod reviewers;
mod roles;
mod rounds;
mod run;
mod selection;
mod single;
mod stage;
mod storage;
mod trial;
mod verifier;

pub use ask::{AskError, Explanation};
pub use briefing::Briefing;
pub use checkpoint::{Checkpoint, CheckpointStore};
pub use error::Error;
pub use estimate::Estimate;
pub use gate::Gate;
pub use repairer::{RepairError, Repairer, TestRun};
pub use review::{NoSource, Review};
pub use roles::{Role, Route};
pub use rounds::Rounds;
pub use single::Preview;
pub use storage::Recordings;

pub use crate::progress::{Event, Observer};
