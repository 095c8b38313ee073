//! The three ways to review a change, which are called flows: a single review, the specialist gate, and
//! review-and-fix rounds.
//!
//! Start with [`Review`], which holds the configuration. [`Review::run`] runs a single review.
//! [`Review::gate`] runs several specialist reviewers and verifies their findings. [`Review::rounds`]
//! alternates between reviewing and repairing.
//!
//! The flows share their steps. Each flow captures the change, reads guidance and policy from the trusted
//! commit (the tip of the base branch), locates earlier findings in the current code, and runs the checks. It
//! then builds the prompts, runs the reviewers, verifies or proves findings where required, and computes the verdict.

mod ask;
mod backtest;
mod briefing;
mod checking;
mod checkpoint;
mod consultation;
mod dispatch;
mod dry_run;
mod error;
mod estimate;
mod exemptions;
mod flow_result;
mod gate;
mod grouper;
pub mod host;
mod identity;
mod judgement;
mod learn;
mod plan;
mod prepared;
mod prompts;
mod proving;
mod repairer;
mod reuse;
mod review;
mod reviewers;
mod roles;
mod rounds;
mod run;
pub(crate) mod selection;
mod single;
mod stage;
mod storage;
mod trial;
mod verifier;

pub use ask::{AskError, Explanation};
pub use backtest::{Backtest, BacktestEstimate, BacktestProgress, CaseSources, Configuration};
pub use briefing::Briefing;
pub use checkpoint::{Checkpoint, CheckpointStore};
pub use error::Error;
pub use estimate::Estimate;
pub use gate::Gate;
pub use learn::{Learn, LearnError};
pub use repairer::{RepairError, Repairer, TestRun};
pub use review::{NoSource, Review};
pub use roles::{Role, Route};
pub use rounds::Rounds;
pub use single::Preview;
pub use storage::Recordings;

pub use crate::progress::{Event, Observer};
