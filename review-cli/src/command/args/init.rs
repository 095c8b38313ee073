//! The options of `review init`.

use clap::Args;

#[derive(Args)]
pub(crate) struct InitArgs {
    /// Install a pre-push hook that reviews with the options given here
    #[arg(long)]
    pub(crate) hook: bool,
    /// The hook's base, whose commits count as pushed [default: the remote's default branch]
    #[arg(long, value_name = "REV", requires = "hook")]
    pub(crate) base: Option<String>,
    /// Have the hook verify each failing finding
    #[arg(long = "verify", requires = "hook")]
    pub(crate) verify_findings: bool,
    /// Write a skill that has a coding agent review its own work
    #[arg(long)]
    pub(crate) agent: bool,
    /// Write a GitHub workflow that reviews each pull request
    #[arg(long, group = "job")]
    pub(crate) github: bool,
    /// Write a GitLab job that reviews each merge request
    #[arg(long, group = "job")]
    pub(crate) gitlab: bool,
    /// Write a Gitea or Forgejo workflow that reviews each pull request
    #[arg(long, group = "job")]
    pub(crate) gitea: bool,
    /// Where the workflow or job finds this project [default: the release that this binary is]
    #[arg(long, value_name = "OWNER/REPO@COMMIT", requires = "job")]
    pub(crate) action: Option<String>,
}
