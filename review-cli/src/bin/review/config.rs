//! The operator's settings: a flag, else a `REVIEW_*` variable, else the YAML file.
//!
//! Variables and the file are turned into flags and parsed as such, so that all three accept
//! the same values.

use std::{
    env, fs,
    io::{self, Read as _},
    path::{Path, PathBuf},
};

use clap::{ArgAction, ArgMatches, Args as _, FromArgMatches as _};
use review_cli::git::Repository;
use review_core::flow::SeverityRules;
use serde_yaml::{Mapping, Value};

use crate::{Failure, args::Options};

const MAX_CONFIG_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) options: Options,
    pub(crate) severity_rules: SeverityRules,
    /// The file that was read, if any.
    pub(crate) file: Option<PathBuf>,
}

/// One setting of a layer: how the operator spelled its name, and its flags.
type Setting = (String, Vec<String>);

impl Config {
    pub(crate) fn load(named: Option<PathBuf>, flags: &ArgMatches) -> Result<Self, Failure> {
        let file = named
            .or(variable("REVIEW_CONFIG")?.map(Into::into))
            .or(default_file().filter(|file| file.exists()));
        let mut config = Self { file: file.clone(), ..Self::default() };
        let mut parser =
            Options::augment_args_for_update(clap::Command::new("review").no_binary_name(true));
        if let Some(file) = file {
            let text = read_text(&file, MAX_CONFIG_BYTES)?;
            let layer = config.settings_in(&text, &parser);
            layer
                .and_then(|layer| config.lay(layer, &mut parser))
                .map_err(|error| format!("{}: {error}", file.display()))?;
        }
        config.lay(settings_in_environment(&parser)?, &mut parser)?;
        config.options.overlay(flags)?;
        Ok(config)
    }

    /// The repository of the current folder, which must not be where the settings came from.
    pub(crate) fn repository(&self) -> Result<Repository, Failure> {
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

    fn settings_in(&mut self, yaml: &str, parser: &clap::Command) -> Result<Vec<Setting>, Failure> {
        let mut settings = Vec::new();
        for (key, value) in serde_yaml::from_str::<Option<Mapping>>(yaml)?.unwrap_or_default() {
            let name = scalar(key).unwrap_or_default().to_ascii_lowercase().replace('-', "_");
            if name == "severity_rules" {
                self.severity_rules =
                    serde_yaml::from_value(value).map_err(|error| format!("{name}: {error}"))?;
                continue;
            }
            if !parser.get_arguments().any(|argument| argument.get_id() == &name) {
                return Err(format!("{name:?} is not a setting; `review --help` lists them").into());
            }
            let values = match value {
                Value::Null => Some(Vec::new()),
                Value::Sequence(items) => items.into_iter().map(scalar).collect(),
                value => scalar(value).map(|value| vec![value]),
            };
            let values = values.ok_or(format!("{name} must be a value or a list of values"))?;
            settings.push((name.clone(), as_flags(&name, values)));
        }
        Ok(settings)
    }

    fn lay(&mut self, layer: Vec<Setting>, parser: &mut clap::Command) -> Result<(), Failure> {
        if layer.is_empty() {
            return Ok(());
        }
        for (name, flags) in &layer {
            parser.try_get_matches_from_mut(flags).map_err(|error| {
                let message = error.to_string();
                let problem =
                    message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
                format!("{name}: {problem}")
            })?;
        }
        self.options.overlay(
            &parser.try_get_matches_from_mut(layer.into_iter().flat_map(|(_, flags)| flags))?,
        )
    }
}

impl Options {
    fn overlay(&mut self, layer: &ArgMatches) -> Result<(), Failure> {
        // One reviewer's endpoint must never be sent another reviewer's key.
        if self
            .reviewer
            .zip(layer.get_one("reviewer").copied())
            .is_some_and(|(below, above)| below != above)
        {
            (
                self.command,
                self.endpoint,
                self.model,
                self.context_tokens,
                self.max_output_tokens,
            ) = Default::default();
        }
        Ok(self.update_from_arg_matches(layer)?)
    }
}

fn settings_in_environment(parser: &clap::Command) -> Result<Vec<Setting>, Failure> {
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
    let named =
        env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or(env::home_dir().map(|home| home.join(".config")))?.join("review/config.yaml"))
}

/// A variable's value. An empty one counts as unset, as CI systems pass those for missing inputs.
pub(crate) fn variable(name: &str) -> Result<Option<String>, Failure> {
    match env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(env::VarError::NotPresent) => Ok(None),
        Err(env::VarError::NotUnicode(_)) => Err(format!("{name} is not UTF-8").into()),
    }
}

/// A text file that the operator named, without its byte-order mark.
pub(crate) fn read_text(file: &Path, limit: u64) -> Result<String, Failure> {
    let read = || {
        let mut bytes = Vec::new();
        fs::File::open(file)?.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit {
            return Err(io::Error::other(format!("it is larger than the limit of {limit} bytes")));
        }
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or(io::Error::other("it is not UTF-8 text; save it as UTF-8"))
    };
    let text = read().map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Whether a change could decide what `file` holds: by editing it, or a link on the way to it.
pub(crate) fn is_in_work_tree(file: &Path, repository: &Repository) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    let (Some(top), Ok(file)) = (repository.work_tree().and_then(real), std::path::absolute(file))
    else {
        return false;
    };
    let is_inside = |path: PathBuf| path.starts_with(&top) && !path.starts_with(top.join(".git"));
    let links = file.ancestors().filter(|path| path.is_symlink());
    real(&file).into_iter().chain(links.filter_map(|link| real(link.parent()?))).any(is_inside)
}
