//! The operator's settings: a flag, else a `REVIEW_*` variable, else the YAML file.
//!
//! Variables and the file are turned into flags and parsed as such, so that all three accept
//! the same values.

use std::{collections::BTreeMap, path::PathBuf};

use clap::{ArgAction, ArgMatches, Args, FromArgMatches as _};
use review_core::{flow::Gate, reviewer::Price, triage::SeverityRules};
use serde::de::DeserializeOwned;
use serde_yaml::{Mapping, Value};

use super::{
    Error, Options, ReviewerOptions,
    files::{is_in_work_tree, read_text, user_folder, variable},
};
use crate::git::Repository;

const MAX_CONFIG_BYTES: u64 = 256 << 10;

/// All of the operator's settings.
#[derive(Default)]
#[non_exhaustive]
pub struct Config {
    /// Those that are flags too.
    pub(crate) options: Options,
    /// The file that was read, if any.
    pub file: Option<PathBuf>,
    /// Whether a review takes up the last blocked run's answers.
    pub(crate) resumes: bool,
    /// Whether a review is only to be sized, for which a reviewer needs no key.
    pub(crate) estimates: bool,
    pub(super) severity_rules: SeverityRules,
    pub(super) prices: BTreeMap<String, Price>,
    /// The settings that each role lays over the reviewer's.
    pub(super) roles: Vec<(String, ArgMatches)>,
}

/// One setting of a layer: how the operator spelled its name, and its flags.
type Setting = (String, Vec<String>);

impl Config {
    /// Reads the settings as [`Self::from_environment`] does, and then the command's `flags`.
    pub(crate) fn load(named: Option<PathBuf>, flags: &ArgMatches) -> Result<Self, Error> {
        let mut config = Self::from_environment(named)?;
        config.overlay(flags)?;
        Ok(config)
    }

    /// Reads the `named` configuration file or the usual one, and then the `REVIEW_*` variables.
    pub fn from_environment(named: Option<PathBuf>) -> Result<Self, Error> {
        let file = named
            .or(variable("REVIEW_CONFIG")?.map(Into::into))
            .or(default_file().filter(|file| file.exists()));
        let mut config = Self { file: file.clone(), ..Self::default() };
        let mut parser = parser::<Options>();
        if let Some(file) = file {
            let text = read_text(&file, MAX_CONFIG_BYTES)?;
            let layer = config.settings_in(&text, &parser);
            layer
                .and_then(|layer| config.lay(layer, &mut parser))
                .map_err(|error| format!("{}: {error}", file.display()))?;
        }
        config.lay(settings_in_environment(&parser)?, &mut parser)?;
        Ok(config)
    }

    /// The repository of the current folder, which must not be where the settings came from.
    pub fn repository(&self) -> Result<Repository, Error> {
        let repository = Repository::from_env()?;
        match self.file.as_deref().filter(|file| is_in_work_tree(file, &repository)) {
            Some(file) => Err(format!(
                "{} is inside the reviewed repository, where a change could edit it. Move it out; a repository's own \
                 settings go in .review/config.yaml",
                file.display()
            )
            .into()),
            None => Ok(repository),
        }
    }

    /// Whether the operator allows keys and tokens to cross a network over plain HTTP.
    pub(crate) fn allows_http(&self) -> bool {
        self.options.allow_http == Some(true)
    }

    fn settings_in(&mut self, yaml: &str, parser: &clap::Command) -> Result<Vec<Setting>, Error> {
        let mut settings = Vec::new();
        for (name, value) in entries(serde_yaml::from_str(yaml)?) {
            let taken = match &*name {
                "severity_rules" => from_yaml(value).map(|rules| self.severity_rules = rules),
                "prices" => from_yaml::<Option<_>>(value)
                    .map(|prices| self.prices = prices.unwrap_or_default()),
                "roles" => from_yaml(value).and_then(roles).map(|roles| self.roles = roles),
                _ => {
                    settings.push(setting(name, value, parser)?);
                    continue;
                }
            };
            taken.map_err(|error| format!("{name}: {error}"))?;
        }
        Ok(settings)
    }

    fn lay(&mut self, layer: Vec<Setting>, parser: &mut clap::Command) -> Result<(), Error> {
        if layer.is_empty() { Ok(()) } else { self.overlay(&parse(layer, parser)?) }
    }

    fn overlay(&mut self, layer: &ArgMatches) -> Result<(), Error> {
        // Roles go with the reviewer that they were written for, or they would land on another's
        // server.
        if self.options.reviewer.make_way_for(layer) {
            self.roles.clear();
        }
        Ok(self.options.update_from_arg_matches(layer)?)
    }
}

impl ReviewerOptions {
    /// Lays a role's settings over the reviewer's.
    pub(super) fn overlay(&mut self, layer: &ArgMatches) -> Result<(), Error> {
        let moves = self.moves_in(layer);
        if moves {
            (self.header, self.api_key_env) = Default::default();
        }
        let is_another = self.make_way_for(layer);
        self.update_from_arg_matches(layer)?;
        self.has_own_endpoint = moves || (is_another && self.endpoint.is_some());
        Ok(())
    }

    /// Drops what belongs to a reviewer or a server that `layer` replaces, so that no secret goes
    /// to another's. Returns whether it names another reviewer.
    fn make_way_for(&mut self, layer: &ArgMatches) -> bool {
        let named = layer.get_one("reviewer").copied();
        let is_another = self.reviewer.zip(named).is_some_and(|(below, above)| below != above);
        if is_another {
            *self = Self { idle_timeout: self.idle_timeout, ..Self::default() };
        } else if self.endpoint.is_some() && self.moves_in(layer) {
            (self.header, self.api, self.api_key_env) = Default::default();
        }
        is_another
    }

    fn moves_in(&self, layer: &ArgMatches) -> bool {
        layer.get_one("endpoint").is_some_and(|url| self.endpoint.as_ref() != Some(url))
    }
}

/// Each role's own settings, as a layer.
fn roles(yaml: Option<Mapping>) -> Result<Vec<(String, ArgMatches)>, Error> {
    let known = [vec!["reviewer".into()], Gate::new().role_names()?].concat();
    let role = |(name, value): (String, Value)| {
        let name = name.replace('_', "-");
        if !known.contains(&name) {
            return Err(format!("{name:?} is not a role; they are {}", known.join(", ")).into());
        }
        let mut parser = parser::<ReviewerOptions>();
        let Value::Mapping(settings) = value else {
            return Err(format!("{name} needs settings, such as {{model: NAME}}").into());
        };
        let settings = entries(Some(settings)).map(|(name, value)| setting(name, value, &parser));
        let layer = settings.collect::<Result<_, _>>().and_then(|layer| parse(layer, &mut parser));
        Ok((name.clone(), layer.map_err(|error| format!("{name}: {error}"))?))
    };
    entries(yaml).map(role).collect()
}

fn parser<T: Args>() -> clap::Command {
    T::augment_args_for_update(clap::Command::new("review").no_binary_name(true))
}

fn parse(layer: Vec<Setting>, parser: &mut clap::Command) -> Result<ArgMatches, Error> {
    for (name, flags) in &layer {
        parser.try_get_matches_from_mut(flags).map_err(|error| {
            let message = error.to_string();
            let problem =
                message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            format!("{name}: {problem}")
        })?;
    }
    Ok(parser.try_get_matches_from_mut(layer.into_iter().flat_map(|(_, flags)| flags))?)
}

fn entries(yaml: Option<Mapping>) -> impl Iterator<Item = (String, Value)> {
    let name = |key| scalar(key).unwrap_or_default().to_ascii_lowercase().replace('-', "_");
    yaml.into_iter().flatten().map(move |(key, value)| (name(key), value))
}

fn setting(name: String, value: Value, parser: &clap::Command) -> Result<Setting, Error> {
    if !parser.get_arguments().any(|argument| argument.get_id() == &name) {
        let known =
            Vec::from_iter(parser.get_arguments().map(|argument| argument.get_id().as_str()));
        return Err(match known.contains(&"format") {
            true => format!("{name:?} is not a setting; `review --help` lists them"),
            false => format!("{name:?} is not a role's setting; they are {}", known.join(", ")),
        }
        .into());
    }
    let values = values(value, name == "header" || name == "exempt_paths")
        .ok_or(format!("{name} must be a value or a list of values"))?;
    Ok((name.clone(), as_flags(&name, values)))
}

/// A setting's values, as text. With `may_be_pairs`, a pair becomes `NAME: VALUE`, because YAML
/// reads such a line as a pair unless it is quoted.
fn values(value: Value, may_be_pairs: bool) -> Option<Vec<String>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::Sequence(items)
            if !items.iter().any(|item| item.is_sequence() || item.is_null()) =>
        {
            let items = items.into_iter().map(|item| values(item, may_be_pairs));
            Some(items.collect::<Option<Vec<_>>>()?.concat())
        }
        Value::Mapping(pairs) if may_be_pairs => {
            let mut lines = Vec::new();
            for (name, value) in pairs {
                let (name, values) =
                    (scalar(name)?, values(value, false).filter(|it| !it.is_empty())?);
                lines.extend(values.iter().map(|value| format!("{name}: {value}")));
            }
            Some(lines)
        }
        value => scalar(value).map(|value| vec![value]),
    }
}

fn from_yaml<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    Ok(serde_yaml::from_value(value)?)
}

fn settings_in_environment(parser: &clap::Command) -> Result<Vec<Setting>, Error> {
    let mut settings = Vec::new();
    for argument in parser.get_arguments().filter(|argument| argument.get_id() != "help") {
        let name = format!("REVIEW_{}", argument.get_id().as_str().to_ascii_uppercase());
        let Some(value) = variable(&name)? else { continue };
        let values = match argument.get_action() {
            ArgAction::Append => value
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .map(Into::into)
                .collect(),
            _ => vec![value],
        };
        settings.push((name, as_flags(argument.get_id().as_str(), values)));
    }
    Ok(settings)
}

fn as_flags(name: &str, values: Vec<String>) -> Vec<String> {
    values.iter().map(|value| format!("--{}={value}", name.replace('_', "-"))).collect()
}

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    }
}

fn default_file() -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("review/config.yaml"))
}
