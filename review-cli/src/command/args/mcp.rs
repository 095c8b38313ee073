//! The options of `review mcp`.

use std::ffi::OsString;

use clap::Args;

#[derive(Args)]
pub(crate) struct McpArgs {
    /// The repository to review [default: the current folder's repository, else the one open in the client]
    #[arg(long, value_name = "DIR")]
    pub(crate) repository: Option<OsString>,
    /// The base that branches are compared with [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
}
