//! Defines the command-line arguments and subcommands.

mod backtest;
mod init;
mod learn;
mod mcp;
mod since;
mod stats;

use std::path::PathBuf;

use crate::{app::Options, process::CommandLine};
use clap::{Args, Parser, Subcommand};
use review_core::conversation::Inbox;
use review_core::finding::DismissalKind;

pub(crate) use self::{
    backtest::BacktestArgs, init::InitArgs, learn::LearnArgs, mcp::McpArgs, stats::StatsArgs,
};

const AFTER_HELP: &str = "\
Exit codes:
  0  The review passed, or there was nothing to review
  1  Findings failed the review
  2  Nothing ran, because of an error in the arguments, the configuration or the repository
  3  The review did not finish, so it has not passed

The options under Reviewer, Review and Pull requests are settings. For example, you can also set
--fail-on with the variable REVIEW_FAIL_ON, or with the key fail_on in the configuration file.";

/// Review a code change with a model, and exit with the verdict
#[derive(Parser)]
#[command(name = "review", version, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) subcommand: Option<Command>,
    #[command(flatten)]
    pub(crate) root: RootArgs,
}

#[derive(Args)]
pub(crate) struct RootArgs {
    #[command(flatten)]
    pub(crate) scope: Scope,
    /// Try out the guidance and policy in the work tree, instead of using those of the base. The report is
    /// marked as a trial
    #[arg(long, conflicts_with_all = ["each_commit", "resume", "estimate"])]
    pub(crate) work_tree_guidance: bool,
    /// The configuration file (also REVIEW_CONFIG) [default: ~/.config/review/config.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Continue the last blocked run. The answers that it saved are reused, and only the missing ones are
    /// requested
    #[arg(long, global = true)]
    pub(crate) resume: bool,
    /// Print how many model calls and tokens the review would take, and send nothing to a model
    #[arg(long, global = true)]
    pub(crate) estimate: bool,
    #[command(flatten)]
    options: Options,
}

// With `defer`, clap builds the arguments of only the subcommand that is run. The structs of arguments must
// then have no doc comment, because it would replace the subcommand's description in the help.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Review a branch with up to eight specialist reviewers, and then verify their findings
    Gate(GateArgs),
    /// Review and repair the work tree in rounds, until a round finds nothing to fix
    ///
    /// The reviewer must be `openai`, `anthropic` or `claude`. The fix, judge and test commands run without a
    /// shell.
    Loop(LoopArgs),
    /// Review a pull request on GitHub, GitLab or Gitea, and optionally post the result
    Pr(PrArgs),
    /// Print the prompt that the reviewer would get, and call no model
    Prompt(PreviewArgs),
    /// List the guidance that applies to the change, with its source and the reason why it applies
    Guidance(PreviewArgs),
    /// Print a manifest, which lists the work tree's changed files with their hashes, or verify an earlier
    /// manifest
    Snapshot(SnapshotArgs),
    /// Print a stored report in any format, or print one finding in full
    Show(ShowArgs),
    /// Apply the suggested fixes of findings to the work tree. If one cannot be applied, none is
    Apply {
        /// The ids of the findings. The first characters of an id are enough
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Add the tests that proved the findings, instead of applying their suggested fixes
        #[arg(long)]
        proof: bool,
    },
    /// Ask the reviewer a question about a finding
    Ask(AskArgs),
    /// Dismiss a finding, so that it does not count until its code changes
    Dismiss(DismissArgs),
    /// Print statistics on the reviews, findings, fixes, dismissals and cost of a period
    Stats(StatsArgs),
    /// Measure how well the reviewer does on this repository's past commits
    ///
    /// The command finds regressions, which are commits that were later fixed or reverted, and reviews each
    /// of them. A model then compares the findings with the real fix. If a backtest is interrupted, run the
    /// same command again to continue it.
    Backtest(BacktestArgs),
    /// Propose review rules from the reviewer's past mistakes, and write them to the work tree as skills
    ///
    /// The mistakes are the findings that were dismissed as wrong, and the regressions that the last backtest
    /// missed. A rule has no effect until it is merged.
    Learn(LearnArgs),
    /// Set up a pre-push hook, a CI job or a coding agent. With no flag, write a starter file for review
    /// rules
    Init(InitArgs),
    /// Run a Model Context Protocol server on stdio, through which a coding agent can request reviews
    Mcp(McpArgs),
    /// Review the commits that a push adds to a remote. The pre-push hook runs this command
    PrePush {
        /// The base branch, which supplies the guidance. Its commits are not reviewed [default: `git config
        /// review.base`, else the remote's default branch]
        #[arg(long, value_name = "REV")]
        base: Option<String>,
        /// The name of the remote, optionally followed by its URL. Git passes the pushed refs on stdin
        #[arg(required = true, num_args = 1..=2, value_name = "REMOTE")]
        remote: Vec<String>,
    },
    /// Check that the configuration, the repository and the reviewer are ready for a review
    Doctor {
        #[command(flatten)]
        scope: Scope,
        /// Also send each model one small test request, which holds none of your code
        #[arg(long)]
        probe: bool,
    },
    /// Print a script that completes this command's arguments in a shell
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Returns whether the subcommand accepts `--format html`.
    pub(crate) fn prints_html(&self) -> bool {
        matches!(self, Self::Backtest(_) | Self::Stats(_))
    }
}

#[derive(Args, Default, PartialEq)]
pub(crate) struct Scope {
    /// The base, which the change is compared with and which supplies the guidance [default: the default
    /// branch; `HEAD` with --uncommitted or --staged]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// The last commit of the change to review [default: HEAD]
    #[arg(long, value_name = "REV", group = "new_side")]
    pub(crate) head: Option<String>,
    /// Review only this commit, compared with its first parent
    #[arg(long, value_name = "REV", group = "new_side")]
    pub(crate) commit: Option<String>,
    /// Review each commit since the base separately
    #[arg(long, conflicts_with_all = ["commit", "patch", "uncommitted", "staged"])]
    pub(crate) each_commit: bool,
    /// Review a diff or a series of patch emails, from a file or from stdin. The work tree is not changed
    #[arg(long, value_name = "FILE|-", group = "new_side")]
    pub(crate) patch: Option<PathBuf>,
    /// Review the uncommitted changes in the work tree, including untracked files
    #[arg(long, group = "new_side")]
    pub(crate) uncommitted: bool,
    /// Review the staged changes. During a merge, review only your own edits to git's automatic result
    #[arg(long, group = "new_side")]
    pub(crate) staged: bool,
    /// Review only these files and folders
    #[arg(last = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct PreviewArgs {
    #[command(flatten)]
    pub(crate) scope: Scope,
    /// Use the guidance and policy in the work tree, instead of those of the base
    #[arg(long)]
    pub(crate) work_tree_guidance: bool,
}

#[derive(Args)]
pub(crate) struct GateArgs {
    /// The base: a commit id, or a branch that is then fetched from `origin` [default: the base of the
    /// branch's open pull request on GitHub]
    #[arg(long, value_name = "BRANCH|OID")]
    pub(crate) base: Option<String>,
    /// Use the default branch of `origin` as the base, so that no pull request is needed (also ALLOW_NO_PR=1)
    #[arg(long)]
    pub(crate) allow_no_pr: bool,
    /// The JSON report of the previous gate run. Its Critical and Important findings are checked again
    #[arg(long, value_name = "REPORT.json")]
    pub(crate) previous: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct LoopArgs {
    /// The base, which the work tree is compared with and which supplies the guidance [default: `HEAD` at the
    /// start of the loop]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// The command that repairs the work tree. It gets the accepted findings as JSON on stdin
    #[arg(long, value_name = "CMD")]
    pub(crate) fix_command: CommandLine,
    /// A command that accepts or rejects each finding. It gets the findings as JSON on stdin, and prints its
    /// decisions as JSON
    #[arg(long, value_name = "CMD")]
    pub(crate) judge_command: Option<CommandLine>,
    /// A command that must succeed for the loop to pass. If it fails after a repair, the fix command runs
    /// again
    #[arg(long, value_name = "CMD", value_parser = parse_single_command)]
    pub(crate) test_command: Option<CommandLine>,
    /// The most rounds to run, from 1 to 10
    #[arg(long, value_name = "N", default_value_t = review_core::flow::Rounds::LIMIT)]
    pub(crate) max_rounds: u32,
    /// Review only these files and folders
    #[arg(last = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(Args, Default)]
pub(crate) struct PrArgs {
    /// The pull request to review. A number alone means a pull request in the repository of `origin`
    /// [default: the pull request of the CI job]
    #[arg(value_name = "N|OWNER/REPO#N|URL")]
    pub(crate) pull_request: Option<String>,
    /// Post the review on the pull request. Without this flag, the review is only printed
    #[arg(long)]
    pub(crate) post: bool,
    /// Review with several specialists, as `review gate` does, instead of with one reviewer
    #[arg(long)]
    pub(crate) gate: bool,
    /// Have a second reviewer, the verifier, try to refute each finding that fails the review
    #[arg(long = "verify")]
    pub(crate) verify_findings: bool,
    /// Review the pull request even if it would be skipped, or has already been reviewed
    #[arg(long)]
    pub(crate) force: bool,
    /// Review all files of the pull request, instead of only those that changed since the last review
    #[arg(long)]
    pub(crate) full: bool,
    /// The most reviews and answers that people can request in the comments of one pull request
    #[arg(long, value_name = "N", default_value_t = Inbox::CAP)]
    pub(crate) max_requests: usize,
    /// Also append the report to this file, as Markdown
    #[arg(long, value_name = "FILE")]
    pub(crate) summary: Option<PathBuf>,
    /// Also post the verdict as a check run or commit status with this name
    #[arg(long, value_name = "NAME")]
    pub(crate) check_run: Option<String>,
    /// Resolve the reviewer's threads whose finding was fixed, refuted or dismissed
    #[arg(long)]
    pub(crate) resolve_threads: bool,
    /// An account that posted the reviews before the current one. Its open findings keep counting (also
    /// REVIEW_EARLIER_ACCOUNT) (repeatable)
    #[arg(long = "earlier-account", value_name = "LOGIN")]
    pub(crate) earlier_accounts: Vec<String>,
}

#[derive(Args)]
pub(crate) struct SnapshotArgs {
    /// The revision to compare the work tree with [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// Compare the work tree with this manifest. The exit code is 0 if they match, and 3 if they differ
    #[arg(long = "verify", value_name = "FILE")]
    pub(crate) manifest: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct ShowArgs {
    /// The id of a report or a finding. The first characters of the id are enough [default: the last report]
    pub(crate) id: Option<String>,
    /// List the stored reports
    #[arg(long, conflicts_with = "id")]
    pub(crate) list: bool,
}

#[derive(Args)]
pub(crate) struct AskArgs {
    /// The id of the finding. The first characters of the id are enough
    pub(crate) id: String,
    /// Your question about the finding
    #[arg(required = true)]
    pub(crate) question: Vec<String>,
    /// The patch that was reviewed. It is needed only if the finding came from a review with --patch
    #[arg(long, value_name = "FILE|-")]
    pub(crate) patch: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct DismissArgs {
    /// The id of the finding. The first characters of the id are enough
    #[arg(required_unless_present = "list")]
    pub(crate) id: Option<String>,
    /// Use `wrong` for a false alarm, and `accepted` for a real defect whose risk you accept
    #[arg(long, value_name = "wrong|accepted", default_value = "wrong", conflicts_with_all = ["undo", "list"])]
    pub(crate) kind: DismissalKind,
    /// The reason why the finding should not count
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["undo", "list"])]
    pub(crate) reason: Option<String>,
    /// Remove the finding's dismissal, so that it counts again
    #[arg(long, conflicts_with = "reason")]
    pub(crate) undo: bool,
    /// List the dismissed findings with their reasons
    #[arg(long, conflicts_with_all = ["id", "reason", "undo"])]
    pub(crate) list: bool,
}

/// Parses a command line, and rejects shell operators such as `&&`. The command runs without a shell, so a
/// second command after an operator would become arguments of the first. It would never run, and so could
/// never fail.
fn parse_single_command(
    text: &str,
) -> Result<CommandLine, Box<dyn std::error::Error + Send + Sync>> {
    let is_operator = |word: &String| ["&&", "||", "|"].contains(&&**word) || word.ends_with(';');
    if shell_words::split(text)?.iter().filter(|word| !word.contains(' ')).any(is_operator) {
        return Err("it runs without a shell; write it as \"sh -c 'first && second'\"".into());
    }
    Ok(text.parse()?)
}
