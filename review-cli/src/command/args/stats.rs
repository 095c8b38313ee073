//! Defines the arguments of `review stats`.

use clap::Args;

use super::since::Since;
use crate::app::ActivitySourceOptions;

#[derive(Args)]
pub(crate) struct StatsArgs {
    /// The start of the period, as a date or an age, such as `2026-03-01` or `90d` [default: `30d` on a
    /// forge; no limit for stored reports]
    #[arg(long, value_name = "DATE")]
    pub(crate) since: Option<Since>,
    #[command(flatten)]
    pub(crate) source: ActivitySourceOptions,
}
