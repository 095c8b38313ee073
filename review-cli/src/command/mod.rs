//! The `review` command. It wires the libraries together and prints what they return.

mod args;
mod dismissals;
mod doctor;
mod estimate;
mod exit;
mod hints;
mod hook_script;
mod init;
mod kept;
mod local;
mod mcp;
mod output;
mod pr;
mod pre_commit;
mod progress;
mod push;
mod rounds;
mod scope;
mod snapshot;
mod stack;
mod terminal;

use std::{process::ExitCode, time::Duration};

use crate::app::Config;
use args::{Cli, Command};
use clap::{CommandFactory as _, FromArgMatches as _};

use exit::{BLOCKED, Exit, Failure, NOTHING_RAN};

/// Runs the `review` command with this process's arguments and environment, and returns its exit code.
///
/// This is the whole `review` binary. Unlike the rest of the library, it prints.
pub fn run_command() -> ExitCode {
    let matches = arguments();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let exit = runtime.map_err(Failure::from).and_then(|runtime| {
        let exit = runtime.block_on(async {
            // Dropping the run stops its processes and removes its files.
            tokio::select! {
                biased;
                signalled = interruption() => signalled,
                exit = run(&matches) => exit,
            }
        });
        // A parse or a diff can be in a step that cannot be stopped. All else ends at once, and cleans up.
        runtime.shutdown_timeout(Duration::from_millis(500));
        exit
    });
    ExitCode::from(exit.unwrap_or_else(|failure| {
        output::error(failure);
        if output::has_result() { BLOCKED } else { NOTHING_RAN }
    }))
}

/// clap copies each global option into each subcommand, which is a tenth of a small review's time.
/// So the one that is named first is tried alone. Help and errors come from the whole.
fn arguments() -> clap::ArgMatches {
    let whole = Cli::command();
    let named = std::env::args_os().nth(1).and_then(|name| whole.find_subcommand(name));
    let matches = named.and_then(|subcommand| {
        let root = clap::Command::new("review").args(whole.get_arguments());
        root.groups(whole.get_groups()).subcommand(subcommand).try_get_matches().ok()
    });
    matches.unwrap_or_else(|| whole.get_matches())
}

async fn run(matches: &clap::ArgMatches) -> Exit {
    let cli = Cli::from_arg_matches(matches)?;
    if cli.subcommand.is_some() && cli.scope != args::Scope::default() {
        return Err(
            "put --base, --head and the other options that say what to review after the subcommand"
                .into(),
        );
    }
    if cli.subcommand.is_some() && cli.work_tree_guidance {
        return Err("put --work-tree-guidance after the subcommand, if it has that flag".into());
    }
    let reviews =
        matches!(cli.subcommand, None | Some(Command::Gate(_) | Command::Loop(_) | Command::Pr(_)));
    if (cli.resume || cli.estimate) && !reviews {
        return Err("--resume and --estimate apply to review, gate, loop and pr".into());
    }
    let mut config = Config::load(cli.config, matches);
    if let Ok(config) = &mut config {
        (config.resumes, config.estimates) = (cli.resume, cli.estimate);
    }
    match cli.subcommand {
        None if cli.scope.each_commit => stack::run(&cli.scope, &config?).await,
        None => {
            let config = config?;
            let scope = pre_commit::scope(cli.scope, &config).await?;
            match cli.work_tree_guidance {
                true => local::trial(&scope, &config).await,
                false => local::review(&scope, &config).await,
            }
        }
        Some(Command::Prompt(args)) => local::prompt(&args, &config?).await,
        Some(Command::Guidance(args)) => local::guidance(&args, &config?).await,
        Some(Command::Gate(args)) => local::gate(args, &config?).await,
        Some(Command::Loop(args)) => rounds::run(args, &config?).await,
        Some(Command::Pr(args)) => pr::run(args, &config?).await,
        Some(Command::Snapshot(args)) => snapshot::run(args, &config?).await,
        Some(Command::Dismiss(args)) => {
            dismissals::run(args, config.ok().and_then(|it| it.options.format))
        }
        Some(Command::Show(args)) => kept::show(&args, &config?),
        Some(Command::Apply { ids }) => kept::apply(&ids).await,
        Some(Command::Ask(args)) => kept::ask(args, &config?).await,
        Some(Command::PrePush { base, remote }) => {
            push::run(&remote[0], remote.get(1), base, config).await
        }
        Some(Command::Mcp(args)) => mcp::run(args, config).await,
        Some(Command::Init(args)) => init::run(&args, matches, &config?),
        Some(Command::Doctor { scope, probe }) => doctor::run(&scope, probe, config).await,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "review", &mut script);
            output::print(String::from_utf8(script)?)
        }
    }
}

/// Waits for a request to stop, and returns the shell's exit code for it.
#[cfg(unix)]
async fn interruption() -> Exit {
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
async fn interruption() -> Exit {
    tokio::signal::ctrl_c().await?;
    Ok(130)
}
