//! Warns about the options that were given and have no effect on the command that runs.

use clap::{ArgMatches, parser::ValueSource};

use crate::{
    app::Config,
    command::{args::Command, output},
};

/// The kinds of review, which each use different options.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Single,
    Gate,
    Loop { has_judge: bool },
}

/// Prints a warning for each option that `subcommand` or its reviewer will ignore.
pub(crate) fn warn(subcommand: Option<&Command>, flags: &ArgMatches, config: &Config) {
    let flow = match subcommand {
        Some(Command::Gate(_)) => Some(Flow::Gate),
        Some(Command::Pr(args)) if args.gate => Some(Flow::Gate),
        Some(Command::Loop(args)) => Some(Flow::Loop { has_judge: args.judge_command.is_some() }),
        None | Some(Command::Pr(_) | Command::PrePush { .. }) => Some(Flow::Single),
        // These subcommands run no reviewer. `review init` reports the flags that it does not write.
        Some(
            Command::Apply { .. }
            | Command::Completions { .. }
            | Command::Dismiss(_)
            | Command::Init(_)
            | Command::Show(_)
            | Command::Snapshot(_)
            | Command::Stats(_),
        ) => return,
        Some(_) => None,
    };
    config.unused_reviewer_options().into_iter().for_each(output::warn);
    flow.into_iter().flat_map(|flow| unused_by(flow, flags, config)).for_each(output::warn);
}

/// Returns whether the option `id` was given on the command line.
pub(crate) fn is_flag(flags: &ArgMatches, id: &str) -> bool {
    flags.value_source(id) == Some(ValueSource::CommandLine)
}

/// Returns a warning for each option that `flow` ignores.
///
/// One configuration file serves every flow, so most options are reported only if they were given as flags.
/// `fail_on` and `passes` are always reported, because they change how strict a user expects a review to be.
fn unused_by(flow: Flow, flags: &ArgMatches, config: &Config) -> impl Iterator<Item = String> {
    let (options, is_flag) = (&config.options, |id| is_flag(flags, id));
    let (is_gate, is_loop) = (flow == Flow::Gate, matches!(flow, Flow::Loop { .. }));
    let name = if is_gate { "the gate" } else { "the loop" };
    let ignores = |option| format!("{option} does not apply to {name}");
    let has_passes = options.passes.is_some_and(|passes| passes > 1);
    [
        (
            options.fail_on.is_some() && is_gate,
            ignores("fail_on") + ", which follows its severity_rules",
        ),
        (
            options.fail_on.is_some() && flow == Flow::Loop { has_judge: true },
            ignores("fail_on") + ", because --judge-command chooses the findings",
        ),
        (has_passes && flow != Flow::Single, ignores("passes")),
        (is_flag("allow_partial") && flow != Flow::Single, ignores("--allow-partial")),
        (is_flag("max_parts") && is_loop, ignores("--max-parts")),
        (is_flag("verify") && is_loop, ignores("--verify")),
        (is_flag("specialists") && !is_gate, "--specialists applies only to the gate".into()),
        (is_flag("sandbox") && !config.proves(), "--sandbox applies only with --prove".into()),
    ]
    .into_iter()
    .filter_map(|(is_unused, warning)| is_unused.then_some(warning))
}
