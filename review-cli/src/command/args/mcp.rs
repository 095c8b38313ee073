//! The options of `review mcp`.

use std::ffi::OsString;

use clap::Args;

#[derive(Args)]
pub(crate) struct McpArgs {
    /// The repository to serve [default: that of the current folder, else the client's root]
    #[arg(long, value_name = "DIR")]
    pub(crate) repository: Option<OsString>,
    /// What branches are compared with [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
}
