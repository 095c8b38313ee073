//! The `review` command. It parses the arguments, calls the library and prints the results.

mod args;
mod backtest;
mod create;
mod dismissals;
mod doctor;
mod each_commit;
mod estimate;
mod exit;
mod hints;
mod hook_script;
mod init;
mod learn;
mod local;
mod mcp;
mod output;
mod pr;
mod pre_commit;
mod progress;
mod push;
#[cfg(test)]
mod reference;
mod rounds;
mod scope;
mod snapshot;
mod stats;
mod stored_reports;
mod terminal;
mod unused;

use std::{process::ExitCode, time::Duration};

use crate::app::{Config, Format};
use args::{Cli, Command, RootArgs};
use clap::{Args as _, CommandFactory as _, FromArgMatches as _, Subcommand as _};
use futures_util::FutureExt as _;

use exit::{BLOCKED, Exit, Failure, NOTHING_RAN};

/// The subcommands that run reviews, and so can estimate them.
const REVIEWING_SUBCOMMANDS: [&str; 4] = ["gate", "loop", "pr", "backtest"];
/// The subcommands that can resume a blocked run.
const RESUMING_SUBCOMMANDS: [&str; 2] = ["gate", "pr"];

/// Runs the `review` command with this process's arguments and environment, and returns its exit code.
///
/// The `review` binary only calls this function. Unlike the rest of the library, it prints to stdout and
/// stderr.
pub fn run_command() -> ExitCode {
    let matches = parse_arguments();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let exit = runtime.map_err(Failure::from).and_then(|runtime| {
        let exit = runtime.block_on(async {
            // On a signal the `run` future is dropped, which stops its child processes and removes its
            // temporary files.
            tokio::select! {
                biased;
                signalled = wait_for_signal() => signalled,
                exit = run(&matches) => exit,
            }
        });
        // Limit the wait, because a thread may be in a parsing or diffing step that cannot be interrupted.
        // All other tasks stop and clean up immediately.
        runtime.shutdown_timeout(Duration::from_millis(500));
        exit
    });
    ExitCode::from(exit.unwrap_or_else(|failure| {
        output::error(failure);
        if output::has_result() { BLOCKED } else { NOTHING_RAN }
    }))
}

/// Parses the command line.
///
/// clap copies every global option into every subcommand, and that copying takes a tenth of a small review's
/// time. So if the first argument names a subcommand, a parser with only that subcommand is tried first. Help
/// and error messages always come from the full parser.
fn parse_arguments() -> clap::ArgMatches {
    let subcommands = Command::augment_subcommands(clap::Command::default());
    let named = std::env::args_os().nth(1).and_then(|name| subcommands.find_subcommand(name));
    let matches = named.and_then(|subcommand| {
        let root = RootArgs::augment_args(clap::Command::new("review"));
        root.subcommand(subcommand).try_get_matches().ok()
    });
    matches.unwrap_or_else(|| hide_unused_flags(Cli::command()).get_matches())
}

/// Hides `--resume` and `--estimate` in the help of each subcommand that has no use for them.
fn hide_unused_flags(parser: clap::Command) -> clap::Command {
    let flags = [("resume", &RESUMING_SUBCOMMANDS[..]), ("estimate", &REVIEWING_SUBCOMMANDS)];
    flags.into_iter().fold(parser, |parser, (id, users)| {
        let flag = parser.get_arguments().find(|it| it.get_id() == id);
        let hidden = flag.map(|flag| flag.clone().hide(true));
        // A subcommand's own argument replaces the global argument of the same name.
        parser.mut_subcommands(|subcommand| match users.contains(&subcommand.get_name()) {
            true => subcommand,
            false => subcommand.args(&hidden),
        })
    })
}

async fn run(matches: &clap::ArgMatches) -> Exit {
    let Cli { subcommand, root } = Cli::from_arg_matches(matches)?;
    if subcommand.is_some() && root.scope != args::Scope::default() {
        return Err(
            "put --base, --head and the other options that say what to review after the subcommand"
                .into(),
        );
    }
    if subcommand.is_some() && root.work_tree_guidance {
        return Err("put --work-tree-guidance after the subcommand, if it has that flag".into());
    }
    let runs_a_review =
        matches.subcommand_name().is_none_or(|name| REVIEWING_SUBCOMMANDS.contains(&name));
    if (root.resume || root.estimate) && !runs_a_review {
        return Err("--resume and --estimate apply to review, gate and pr, and --estimate also to loop and backtest".into());
    }
    let mut config = Config::load(root.config, matches);
    if let Ok(config) = &mut config {
        (config.resume, config.estimate_only) = (root.resume, root.estimate);
        let prints_html = subcommand.as_ref().is_some_and(Command::prints_html);
        if config.options.format == Some(Format::Html) && !prints_html {
            return Err(output::HTML_IS_UNSUPPORTED.into());
        }
        unused::warn(subcommand.as_ref(), matches, config);
    }
    // Each command's future is boxed. Otherwise every run would set up stack space for all of them.
    match subcommand {
        None if root.scope.each_commit => {
            each_commit::run(&root.scope, &config?).boxed_local().await
        }
        None => {
            let config = config?;
            let scope = pre_commit::scope(root.scope, &config).await?;
            match root.work_tree_guidance {
                true => local::review_with_work_tree_guidance(&scope, &config).boxed_local().await,
                false => local::review(&scope, &config).boxed_local().await,
            }
        }
        Some(Command::Prompt(args)) => local::prompt(&args, &config?).boxed_local().await,
        Some(Command::Guidance(args)) => local::guidance(&args, &config?).boxed_local().await,
        Some(Command::Gate(args)) => local::gate(args, &config?).boxed_local().await,
        Some(Command::Loop(args)) => rounds::run(args, &config?).boxed_local().await,
        Some(Command::Pr(args)) => pr::run(args, &config?).boxed_local().await,
        Some(Command::Backtest(args)) => backtest::run(args, config?).boxed_local().await,
        Some(Command::Learn(args)) => learn::run(args, &config?).boxed_local().await,
        Some(Command::Snapshot(args)) => snapshot::run(args, &config?).boxed_local().await,
        Some(Command::Dismiss(args)) => {
            dismissals::run(args, config.ok().and_then(|it| it.options.format))
        }
        Some(Command::Stats(args)) => stats::run(args, &config?).boxed_local().await,
        Some(Command::Show(args)) => stored_reports::show(&args, &config?),
        Some(Command::Apply { ids, proof }) => {
            stored_reports::apply(&ids, proof).boxed_local().await
        }
        Some(Command::Ask(args)) => stored_reports::ask(args, &config?).boxed_local().await,
        Some(Command::PrePush { base, remote }) => {
            push::run(&remote[0], remote.get(1), base, config).boxed_local().await
        }
        Some(Command::Mcp(args)) => mcp::run(args, config).boxed_local().await,
        Some(Command::Init(args)) => init::run(&args, matches, &config?),
        Some(Command::Doctor { scope, probe }) => {
            doctor::run(&scope, probe, config).boxed_local().await
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "review", &mut script);
            output::print(String::from_utf8(script)?)
        }
    }
}

/// Waits for a termination signal, and returns the conventional exit code: 128 plus the signal's number.
#[cfg(unix)]
async fn wait_for_signal() -> Exit {
    use tokio::signal::unix::{SignalKind, signal};
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(tokio::select! {
        _ = hangup.recv() => 129,
        _ = interrupt.recv() => 130,
        _ = terminate.recv() => 143,
    })
}

#[cfg(not(unix))]
async fn wait_for_signal() -> Exit {
    tokio::signal::ctrl_c().await?;
    Ok(130)
}
