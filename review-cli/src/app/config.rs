//! Loads the operator's settings. A flag overrides a `REVIEW_*` variable, and a variable overrides the YAML
//! file.
//!
//! Each of these three sources is called a layer. Variables and YAML entries are converted to flags and
//! parsed by clap, so that all three layers accept the same values.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use clap::{ArgAction, ArgMatches, Args, FromArgMatches as _, ValueEnum};
use review_core::{flow::Gate, reviewer::Price, triage::SeverityRules};
use serde::de::DeserializeOwned;
use serde_yaml::{Mapping, Value};

use super::{
    Error, Options, ReviewerOptions,
    dependencies::Registries,
    files::{is_in_work_tree, read_text, user_folder, variable},
    sandbox_section::SandboxSection,
};
use crate::git::Repository;

pub(super) const MAX_CONFIG_BYTES: u64 = 256 << 10;
/// The start of the name of each environment variable that holds a setting.
const VARIABLE_PREFIX: &str = "REVIEW_";
/// The role that judges a backtest's findings. It takes no part in a review.
pub(super) const JUDGE: &str = "judge";

/// The settings of the operator, the person who runs the review. Create a `Config` with
/// [`Config::from_environment`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Config {
    /// The settings that can also be given as command-line flags.
    pub(crate) options: Options,
    /// The configuration file that was read, if any.
    pub file: Option<PathBuf>,
    /// Whether to reuse the answers that the last unfinished run saved (`--resume`).
    pub(crate) resume: bool,
    /// Whether to only estimate the review's size and cost (`--estimate`). An estimate needs no API key.
    pub(crate) estimate_only: bool,
    pub(super) severity_rules: SeverityRules,
    pub(super) prices: BTreeMap<String, Price>,
    /// The registries that dependencies may be downloaded from.
    pub(super) registries: Registries,
    /// The `sandbox` section of the configuration file, if it has one.
    pub(super) sandbox: Option<SandboxSection>,
    /// The `roles` section of the configuration file. Each entry has the name of a role (a job in a review,
    /// such as `verifier`) and the settings that override the main reviewer's settings for that role.
    pub(super) roles: Vec<(String, ArgMatches)>,
}

/// The keys of the configuration file that have no command-line flag. The manual shows the variants' comments.
#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(crate) enum Section {
    /// This section gives a role, such as the verifier, its own reviewer or model. Each entry maps the name
    /// of a role to settings that override the main settings for that role.
    Roles,
    /// This section lists what models cost, in US dollars per million tokens. Each entry maps the name of a
    /// model to the keys below.
    Prices,
    /// This section names the package registries from which the source of dependencies may be downloaded.
    /// Without it, nothing is downloaded.
    Registries,
    /// This section configures the sandbox in which --prove runs tests. If you write a single word in place
    /// of the section, the word is read as the value of --sandbox.
    Sandbox,
    /// This section decides whether the gate classes a finding as Critical, Important or a Suggestion.
    SeverityRules,
}

/// One setting: its name as shown in error messages, and the command-line flags that it converts to.
type Setting = (String, Vec<String>);

impl Config {
    /// Reads the settings as [`Self::from_environment`] does, and then overrides them with the command's
    /// `flags`.
    pub(crate) fn load(file: Option<PathBuf>, flags: &ArgMatches) -> Result<Self, Error> {
        let mut config = Self::from_environment(file)?;
        config.overlay(flags)?;
        Ok(config)
    }

    /// Reads the configuration file, and then overrides its settings with the `REVIEW_*` environment
    /// variables.
    ///
    /// If `file` is `None`, the file that `REVIEW_CONFIG` names is read. Without that variable,
    /// `~/.config/review/config.yaml` is read if it exists.
    pub fn from_environment(file: Option<PathBuf>) -> Result<Self, Error> {
        let file = file
            .or(variable("REVIEW_CONFIG")?.map(Into::into))
            .or(default_file().filter(|file| file.exists()));
        let mut config = Self { file: file.clone(), ..Self::default() };
        // Building the parser takes a noticeable share of a small review's time.
        if file.is_none() && !has_setting_variables() {
            return Ok(config);
        }
        let mut parser = parser::<Options>();
        if let Some(file) = file {
            let yaml =
                serde_yaml::from_str(&read_text(&file, MAX_CONFIG_BYTES)?).map_err(Error::from);
            yaml.and_then(|yaml| config.settings_in_yaml(entries(yaml), &parser))
                .and_then(|layer| config.apply_layer(layer, &mut parser))
                .map_err(|error| format!("{}: {error}", file.display()))?;
        }
        config.apply_layer(settings_in_environment(&parser)?, &mut parser)?;
        Ok(config)
    }

    /// Opens the repository of the current folder.
    ///
    /// Fails if the configuration file is inside that repository, where the change under review could edit
    /// it.
    pub fn repository(&self) -> Result<Repository, Error> {
        let repository = Repository::from_env()?;
        self.file.iter().try_for_each(|file| require_outside(file, &repository))?;
        Ok(repository)
    }

    /// Returns a copy of these settings that the YAML `entries` override. As with a role, a different
    /// endpoint gets none of the keys and headers that were meant for the present one.
    pub(super) fn overridden_by(&self, entries: Vec<(String, Value)>) -> Result<Self, Error> {
        let (mut config, mut parser) = (self.clone(), parser::<Options>());
        let has_own_roles = entries.iter().any(|(name, _)| name == "roles");
        let layer = parse(config.settings_in_yaml(entries, &parser)?, &mut parser)?;
        let mut reviewer = config.options.reviewer.clone();
        reviewer.overlay(&layer)?;
        let own_roles = has_own_roles.then(|| config.roles.clone());
        config.overlay(&layer)?;
        (config.options.reviewer, config.roles) = (reviewer, own_roles.unwrap_or(config.roles));
        Ok(config)
    }

    /// Returns whether the operator allows keys and tokens to be sent over plain HTTP.
    pub(crate) fn allows_http(&self) -> bool {
        self.options.allow_http == Some(true)
    }

    /// Parses the configuration file. Each [`Section`] is stored in `self`. The other settings are returned.
    fn settings_in_yaml(
        &mut self,
        entries: impl IntoIterator<Item = (String, Value)>,
        parser: &clap::Command,
    ) -> Result<Vec<Setting>, Error> {
        let mut settings = Vec::new();
        for (name, value) in entries {
            let parsed = match Section::from_str(&name, false) {
                Ok(Section::SeverityRules) => {
                    from_yaml(value).map(|rules| self.severity_rules = rules)
                }
                Ok(Section::Prices) => from_yaml::<Option<BTreeMap<_, _>>>(value)
                    .map(|prices| self.prices.extend(prices.unwrap_or_default())),
                Ok(Section::Registries) => from_yaml(value)
                    .and_then(Registries::parse)
                    .map(|registries| self.registries = registries),
                // A single word under this name is the value of `--sandbox`.
                Ok(Section::Sandbox) if value.is_mapping() => from_yaml(value)
                    .and_then(SandboxSection::validated)
                    .map(|section| self.sandbox = Some(section)),
                Ok(Section::Roles) => {
                    from_yaml(value).and_then(parse_roles).map(|roles| self.roles = roles)
                }
                Ok(Section::Sandbox) | Err(_) => {
                    settings.push(setting(name, value, parser)?);
                    continue;
                }
            };
            parsed.map_err(|error| format!("{name}: {error}"))?;
        }
        Ok(settings)
    }

    fn apply_layer(
        &mut self,
        layer: Vec<Setting>,
        parser: &mut clap::Command,
    ) -> Result<(), Error> {
        if layer.is_empty() { Ok(()) } else { self.overlay(&parse(layer, parser)?) }
    }

    /// Overrides the current settings with the settings in `layer`.
    fn overlay(&mut self, layer: &ArgMatches) -> Result<(), Error> {
        // If `layer` selects a different `--reviewer`, drop the `roles` section. That section was written for
        // the old reviewer, and must not be applied to the new reviewer's server.
        if self.options.reviewer.clear_replaced_settings(layer) {
            self.roles.clear();
        }
        Ok(self.options.update_from_arg_matches(layer)?)
    }
}

impl ReviewerOptions {
    /// Overrides the main reviewer's settings with a role's settings.
    pub(super) fn overlay(&mut self, layer: &ArgMatches) -> Result<(), Error> {
        let changes_endpoint = self.is_endpoint_changed_by(layer);
        if changes_endpoint {
            (self.header, self.api_key_env) = Default::default();
        }
        let changes_reviewer = self.clear_replaced_settings(layer);
        self.update_from_arg_matches(layer)?;
        self.has_own_endpoint |= changes_endpoint || (changes_reviewer && self.endpoint.is_some());
        Ok(())
    }

    /// If `layer` selects a different reviewer or endpoint, clears the settings that were meant for the old
    /// one, such as its headers, so that a secret is never sent to a different server. Returns whether
    /// `layer` selects a different reviewer.
    fn clear_replaced_settings(&mut self, layer: &ArgMatches) -> bool {
        let named = layer.get_one("reviewer").copied();
        let changes_reviewer =
            self.reviewer.zip(named).is_some_and(|(current, new)| current != new);
        if changes_reviewer {
            *self = Self { idle_timeout: self.idle_timeout, ..Self::default() };
        } else if self.endpoint.is_some() && self.is_endpoint_changed_by(layer) {
            (self.header, self.api, self.api_key_env) = Default::default();
        }
        changes_reviewer
    }

    fn is_endpoint_changed_by(&self, layer: &ArgMatches) -> bool {
        layer.get_one("endpoint").is_some_and(|url| self.endpoint.as_ref() != Some(url))
    }
}

/// Fails if the configuration `file` is inside `repository`, where the change under review could edit it.
pub(super) fn require_outside(file: &Path, repository: &Repository) -> Result<(), Error> {
    if !is_in_work_tree(file, repository) {
        return Ok(());
    }
    Err(format!(
        "{} is inside the reviewed repository, where a change could edit it. Move it out; a repository's own \
         settings go in .review/config.yaml",
        file.display()
    )
    .into())
}

/// Returns the names that the `roles` section accepts.
pub(crate) fn role_names() -> Result<Vec<String>, Error> {
    Ok([vec!["reviewer".into(), "prover".into(), JUDGE.into()], Gate::new().role_names()?].concat())
}

/// Parses the `roles` section of the configuration file into one layer of settings for each role.
fn parse_roles(yaml: Option<Mapping>) -> Result<Vec<(String, ArgMatches)>, Error> {
    let known = role_names()?;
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

/// Returns a clap parser for the flags that `T` defines.
fn parser<T: Args>() -> clap::Command {
    T::augment_args_for_update(clap::Command::new("review").no_binary_name(true))
}

/// Parses a layer's flags. Each setting is first parsed alone, so that an error can name the setting.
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

/// Returns the entries of a YAML mapping, with each key in lower case and with `-` replaced by `_`.
pub(super) fn entries(yaml: Option<Mapping>) -> impl Iterator<Item = (String, Value)> {
    let name = |key| scalar(key).unwrap_or_default().to_ascii_lowercase().replace('-', "_");
    yaml.into_iter().flatten().map(move |(key, value)| (name(key), value))
}

/// Converts one YAML entry to flags. Fails if `parser` has no option with this name.
fn setting(name: String, value: Value, parser: &clap::Command) -> Result<Setting, Error> {
    if !parser.get_arguments().any(|argument| argument.get_id() == &name) {
        let known =
            Vec::from_iter(parser.get_arguments().map(|argument| argument.get_id().as_str()));
        // Only the top-level parser has `format`, so a parser without it is the one for a role's settings.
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

/// Returns a setting's values as text, or `None` if `value` has an unsupported shape.
///
/// With `may_be_pairs`, each entry of a mapping becomes the text `NAME: VALUE`. This is needed because YAML
/// parses an unquoted `NAME: VALUE` as a mapping.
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

/// Returns whether any `REVIEW_*` variable is set. Letter case is ignored, as Windows ignores it.
fn has_setting_variables() -> bool {
    env::vars_os()
        .any(|(name, _)| name.to_string_lossy().to_ascii_uppercase().starts_with(VARIABLE_PREFIX))
}

/// Converts the `REVIEW_*` variables to flags. The variable of a repeatable flag has one value on each line.
fn settings_in_environment(parser: &clap::Command) -> Result<Vec<Setting>, Error> {
    let mut settings = Vec::new();
    for argument in parser.get_arguments().filter(|argument| argument.get_id() != "help") {
        let name = variable_name(argument);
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

/// Returns the name of the environment variable that sets `argument`.
pub(crate) fn variable_name(argument: &clap::Arg) -> String {
    format!("{VARIABLE_PREFIX}{}", argument.get_id().as_str().to_ascii_uppercase())
}

/// Returns one `--name=value` argument for each of `values`.
fn as_flags(name: &str, values: Vec<String>) -> Vec<String> {
    values.iter().map(|value| format!("--{}={value}", name.replace('_', "-"))).collect()
}

/// Returns a YAML string, number or boolean as text, or `None` for any other value.
fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(boolean) => Some(boolean.to_string()),
        _ => None,
    }
}

fn default_file() -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("review/config.yaml"))
}
