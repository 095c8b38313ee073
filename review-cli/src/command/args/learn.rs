//! Defines the arguments of `review learn`.

use std::path::PathBuf;

use clap::Args;

use super::since::Since;
use crate::app::ActivitySourceOptions;

#[derive(Args)]
pub(crate) struct LearnArgs {
    /// Read the dismissals on pull requests since this date or age, such as `2026-03-01` or `90d` [default:
    /// 30d]
    #[arg(long, value_name = "DATE")]
    pub(crate) since: Option<Since>,
    #[command(flatten)]
    pub(crate) source: ActivitySourceOptions,
    /// Learn from the regressions that were missed in this JSON report of `review backtest` [default: the
    /// last backtest in this clone]
    #[arg(long, value_name = "REPORT.json")]
    pub(crate) backtest: Option<PathBuf>,
    /// Test the new rules on the cases in this file, which has the format of `review backtest --list`
    /// [default: the cases of every backtest in this clone]
    #[arg(long, value_name = "FILE")]
    pub(crate) cases: Option<PathBuf>,
    /// The branch whose code and guidance are read [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// Also use the mistakes that an earlier `review learn` has already considered
    #[arg(long)]
    pub(crate) reconsider: bool,
}
