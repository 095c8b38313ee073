//! The options of `review mcp`.

use clap::Args;

#[derive(Args)]
pub(crate) struct McpArgs {
    /// What branches are compared with [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
}
