//! Defines the arguments of `review backtest`.

use std::{num::NonZero, path::PathBuf};

use clap::Args;

use super::since::Since;

#[derive(Args)]
pub(crate) struct BacktestArgs {
    /// Print the cases (the commits to review) and call no model. You can edit the output and pass it to
    /// --cases
    #[arg(long, conflicts_with_all = ["compare", "fresh"])]
    pub(crate) list: bool,
    /// Use only commits made since this date, such as `2026-03-01` or `'6 months ago'`
    #[arg(long, value_name = "DATE")]
    pub(crate) since: Option<Since>,
    /// How many regressions to look for. The same number of ordinary commits is added [default: 20]
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<NonZero<usize>>,
    /// Review the cases in this file, which has the format that --list prints
    #[arg(long, value_name = "FILE", conflicts_with_all = ["since", "limit"])]
    pub(crate) cases: Option<PathBuf>,
    /// Also review the same cases with the settings in this YAML file, such as `model: NAME`, and compare the
    /// results (repeatable)
    #[arg(long, value_name = "CONFIG")]
    pub(crate) compare: Vec<PathBuf>,
    /// The branch whose history is searched, and whose guidance is used [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// Use the guidance and policy in the work tree, instead of those on the branch
    #[arg(long)]
    pub(crate) work_tree_guidance: bool,
    /// Review with several specialists, as `review gate` does, instead of with one reviewer
    #[arg(long)]
    pub(crate) gate: bool,
    /// Have a second reviewer, the verifier, try to refute each finding that fails the review
    #[arg(long = "verify")]
    pub(crate) verify_findings: bool,
    /// Discard the saved reviews of these cases, and review the cases again
    #[arg(long)]
    pub(crate) fresh: bool,
}
