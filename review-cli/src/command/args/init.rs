//! The options of `review init`.

use clap::Args;

#[derive(Args)]
pub(crate) struct InitArgs {
    /// Install a pre-push hook. The hook reviews with the options that you give to this command
    #[arg(long)]
    pub(crate) hook: bool,
    /// The base branch for the hook. Its commits are not reviewed [default: the remote's default branch]
    #[arg(long, value_name = "REV", requires = "hook")]
    pub(crate) base: Option<String>,
    /// Make the hook review with --verify
    #[arg(long = "verify", requires = "hook")]
    pub(crate) verify_findings: bool,
    /// Write a skill that tells a coding agent to review its own work
    #[arg(long)]
    pub(crate) agent: bool,
    /// Write a GitHub Actions workflow that reviews each pull request
    #[arg(long, group = "job")]
    pub(crate) github: bool,
    /// Write a GitLab CI job that reviews each merge request
    #[arg(long, group = "job")]
    pub(crate) gitlab: bool,
    /// Write a Gitea or Forgejo workflow that reviews each pull request
    #[arg(long, group = "job")]
    pub(crate) gitea: bool,
    /// The repository and commit from which the workflow or job installs `review` [default: the release of
    /// this binary]
    #[arg(long, value_name = "OWNER/REPO@COMMIT", requires = "job")]
    pub(crate) action: Option<String>,
}
