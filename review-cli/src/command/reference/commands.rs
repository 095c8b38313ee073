//! Generates the page on commands, flags and environment variables.

use clap::{Arg, ArgAction, Args, Command, CommandFactory as _, Id};

use super::markdown::{
    Description, arguments_of, by_heading, choices, code, code_list, fill, sentences, table,
};
use crate::{
    app::{ActivitySourceOptions, Options, variable_name},
    command::args::{Cli, Scope},
};

/// Flags that several commands take. The page lists them once.
struct SharedFlags {
    title: &'static str,
    group: Option<Id>,
    arguments: Vec<Arg>,
}

impl SharedFlags {
    fn of<T: Args>(title: &'static str) -> Self {
        Self { title, group: T::group_id(), arguments: arguments_of::<T>() }
    }

    fn are_taken_by(&self, command: &Command) -> bool {
        command.get_groups().any(|group| Some(group.get_id()) == self.group.as_ref())
    }

    fn section(&self, commands: &[&Command]) -> String {
        let takers = commands.iter().filter(|command| self.are_taken_by(command));
        let takers = code_list(takers.map(|command| full_name(command)), "and");
        let table = flag_table(&self.arguments);
        format!("## {}\n\nThe commands {takers} take these arguments.\n\n{table}", self.title)
    }
}

pub(super) fn page() -> String {
    let root = Cli::command();
    let subcommands = Vec::from_iter(root.get_subcommands().cloned().map(with_arguments));
    let commands = Vec::from_iter([&root].into_iter().chain(&subcommands));
    let shared = [
        SharedFlags::of::<Scope>("Flags that select the change"),
        SharedFlags::of::<ActivitySourceOptions>("Flags that select past reviews"),
    ];
    let settings = arguments_of::<Options>();
    let global = root.get_arguments().filter(|it| it.is_global_set() && !is_setting(it));
    let sections = commands.iter().map(|command| command_section(command, &shared));
    fill(
        include_str!("commands.md"),
        &[
            ("index", index(&commands)),
            ("commands", Vec::from_iter(sections).join("\n\n")),
            ("shared", shared.each_ref().map(|flags| flags.section(&commands)).join("\n\n")),
            ("global", flag_table(&Vec::from_iter(global.cloned()))),
            ("settings", by_heading(&settings, flag_table)),
        ],
    )
}

/// Builds the arguments of `subcommand`, which clap otherwise does only when that subcommand is run.
fn with_arguments(subcommand: Command) -> Command {
    let mut subcommand = subcommand.disable_help_flag(true);
    subcommand.build();
    subcommand
}

/// Returns whether `argument` is a setting. Only the settings have a heading in the help.
fn is_setting(argument: &Arg) -> bool {
    argument.get_help_heading().is_some()
}

fn full_name(command: &Command) -> String {
    match command.get_name() {
        "review" => "review".into(),
        subcommand => format!("review {subcommand}"),
    }
}

fn anchor(heading: &str) -> String {
    format!("#{}", heading.to_lowercase().replace(' ', "-"))
}

fn index(commands: &[&Command]) -> String {
    let link = |command: &&Command| {
        let name = full_name(command);
        format!("[{}]({})", code(&name), anchor(&name))
    };
    Vec::from_iter(commands.iter().map(link)).join(",\n")
}

fn command_section(command: &Command, shared: &[SharedFlags]) -> String {
    let name = full_name(command);
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let shared = Vec::from_iter(shared.iter().filter(|flags| flags.are_taken_by(command)));
    let is_shared = |argument: &Arg| {
        shared.iter().flat_map(|flags| &flags.arguments).any(|it| it.get_id() == argument.get_id())
    };
    let own = command
        .get_arguments()
        .filter(|it| !it.is_global_set() && !is_setting(it) && !is_shared(it));
    let own = Vec::from_iter(own.cloned());
    let usage = command.clone().bin_name(&name).render_usage().to_string();

    let mut paragraphs = vec![
        format!("## {}", code(&name)),
        sentences(&about),
        format!("```text\n{}\n```", usage.trim_start_matches("Usage: ")),
    ];
    paragraphs.extend((!own.is_empty()).then(|| flag_table(&own)));
    paragraphs.extend(shared.iter().map(|SharedFlags { title, .. }| {
        format!("{} also takes the [{}]({}).", code(&name), title.to_lowercase(), anchor(title))
    }));
    paragraphs.join("\n\n")
}

fn flag_table(arguments: &[Arg]) -> String {
    table(
        ["Argument", "Variable", "Default", "Meaning"],
        &Vec::from_iter(arguments.iter().map(flag_row)),
    )
}

fn flag_row(argument: &Arg) -> [String; 4] {
    let description = Description::of_argument(argument);
    let default = description.default_cell().unwrap_or_default();
    let mut meaning = description.meaning;
    if let Some(choices) = choices(argument) {
        meaning += &format!(" The value is {choices}.");
    }
    if matches!(argument.get_action(), ArgAction::Append) && !argument.is_positional() {
        meaning += " You can repeat this flag.";
    }
    let mut variable = String::new();
    if is_setting(argument) {
        variable = code(&variable_name(argument));
        if !argument.is_global_set() {
            meaning += " A subcommand takes this flag only if its own section lists the flag.";
        }
    }
    [code(&synopsis(argument)), variable, default, meaning]
}

/// Returns `argument` as it is typed, such as `--base REV`.
fn synopsis(argument: &Arg) -> String {
    let value = argument.get_value_names().unwrap_or_default().join(" ");
    match argument.get_long() {
        None if argument.is_last_set() => format!("-- {value}…"),
        None => value,
        Some(flag) if !argument.get_action().takes_values() => format!("--{flag}"),
        Some(flag) if argument.is_require_equals_set() => format!("--{flag}[={value}]"),
        Some(flag) => format!("--{flag} {value}"),
    }
}
