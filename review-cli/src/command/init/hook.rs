//! Implements `review init --hook`, which installs a pre-push hook.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, Write as _},
    path::{self, Component, Path, PathBuf},
};

use crate::{
    app::{Config, is_in_work_tree},
    git::Repository,
};
use clap::{ArgMatches, CommandFactory as _, parser::ValueSource};

use super::secrets;
use crate::command::{
    args::{Cli, InitArgs},
    exit::{Exit, Failure},
    hook_script, output,
};

/// The YAML that the user must add to the configuration of Lefthook, a hook manager, to run the hook script.
const LEFTHOOK_CONFIG: &str =
    "pre-push:\n  scripts:\n    review.sh:\n      runner: sh\n      use_stdin: true";

/// Writes the hook script. `command` contains the arguments for `review`, without the program's name and the
/// remote.
pub(super) fn install(repository: &Repository, work_tree_root: &Path, command: &[String]) -> Exit {
    let (hooks, lefthook) = (repository.hooks_dir()?, lefthook_config(work_tree_root));
    // Husky, a hook manager, regenerates its `_` folder on every install. Each hook in `_` runs the script of
    // the same name in the parent folder, so write the script to the parent folder.
    let husky = match hooks.parent().filter(|_| hooks.ends_with("_")) {
        Some(parent) => Some(parent.to_owned()),
        None => Some(work_tree_root.join(".husky"))
            .filter(|folder| folder.is_dir() && lefthook.is_none()),
    };
    let hook = match (&husky, &lefthook) {
        (Some(husky), _) => husky.join("pre-push"),
        // Use a Lefthook script and not a Lefthook command, because Lefthook skips commands if the
        // checked-out branch has nothing to push.
        (_, Some(_)) => work_tree_root.join(".lefthook/pre-push/review.sh"),
        _ => hooks.join("pre-push"),
    };
    let is_shared = hook.starts_with(work_tree_root) && !hook.starts_with(repository.common_dir());
    secrets::reject_secret_arguments(command, is_shared)?;
    let lines = hook_script::lines(&program(repository, is_shared)?, command);
    let existing = hook.symlink_metadata().map(|_| fs::read_to_string(&hook).unwrap_or_default());
    if existing.is_ok_and(|script| !hook_script::is_generated(&script)) {
        return Err(format!(
            "{} exists, and was left alone. Add these lines to it, before anything that reads stdin. \
             The commands after it, such as Git LFS, still get the refs:\n\n{lines}",
            hook.display()
        )
        .into());
    }
    let script = hook_script::script(&lines);
    write_executable(&hook, &script)
        .map_err(|error| format!("cannot write {}: {error}", hook.display()))?;
    if let Some(config) = lefthook.filter(|_| husky.is_none())
        && !fs_err::read_to_string(work_tree_root.join(&config))?.contains("review.sh")
    {
        return Err(format!(
            "{} is written, but no push is reviewed until you add this to {config}, and run \
             `lefthook install`:\n\n{LEFTHOOK_CONFIG}",
            hook.display()
        )
        .into());
    }
    if husky.is_some_and(|husky| !hooks.starts_with(husky)) {
        output::warn("husky is not installed in this clone, and no push is reviewed until it is");
    }
    output::print(format!("The hook {} reviews each push.\n", hook.display()))
}

/// Returns the arguments that the hook passes to `review`.
///
/// The arguments always name the reviewer, so that a later change to the configuration cannot make the hook
/// send code somewhere new.
pub(super) fn command(
    args: &InitArgs,
    flags: &ArgMatches,
    config: &Config,
) -> Result<Vec<String>, Failure> {
    let options = &config.options.reviewer;
    let kind = options
        .reviewer
        .ok_or("the hook names its reviewer: add --reviewer, with `checks` for no model")?;
    config.reviewer(options)?;
    config.settings()?;
    let reviewer = [
        ("reviewer", Some(kind.to_string())),
        ("command", options.command.as_ref().map(ToString::to_string)),
        ("endpoint", options.endpoint.clone()),
        ("api-key-env", options.api_key_env.clone()),
        ("model", options.model.clone()),
        ("api", options.api.map(|api| api.to_string())),
        ("effort", options.effort.map(|effort| effort.to_string())),
        ("context-tokens", options.context_tokens.map(|tokens| tokens.to_string())),
    ];
    let named =
        reviewer.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
    let mut words = Vec::from_iter(named);
    for argument in Cli::command().get_arguments() {
        let (id, name) = (argument.get_id().as_str(), argument.get_long().unwrap_or_default());
        if flags.value_source(id) != Some(ValueSource::CommandLine)
            || reviewer.iter().any(|(it, _)| *it == name)
        {
            continue;
        } else if name == "header" {
            return Err(
                "a header is a secret, which a hook must not hold; set it in the config file"
                    .into(),
            );
        }
        let is_path = argument
            .get_value_names()
            .unwrap_or_default()
            .iter()
            .any(|it| it == "FILE" || it == "DIR");
        for value in flags.get_raw(id).into_iter().flatten() {
            let value = if is_path { path::absolute(value)?.into() } else { value.to_owned() };
            words.push(format!("--{name}={}", to_utf8(&value)?));
        }
    }
    words.extend(args.verify_findings.then(|| "--verify".into()));
    words.push("pre-push".into());
    words.extend(args.base.iter().map(|base| format!("--base={base}")));
    Ok(words)
}

/// Returns the path at which the hook first looks for the `review` program.
///
/// Symbolic links are not resolved, because package managers keep a link with a stable name that points to
/// the current version. `is_shared` means that the hook is in the work tree, to be committed for the team. If
/// such a hook can find the program on `PATH`, the returned path is empty.
fn program(repository: &Repository, is_shared: bool) -> Result<String, Failure> {
    let current_exe = fs_err::canonicalize(env::current_exe()?)?;
    if is_in_work_tree(&current_exe, repository) {
        return Err(format!(
            "{} is inside this repository, where a change could replace it. Install `review` \
             elsewhere, and run `review init --hook` with that copy",
            current_exe.display()
        )
        .into());
    }
    let is_usable = |file: &PathBuf| {
        file.is_absolute()
            && file.canonicalize().is_ok_and(|real| real == current_exe)
            && !is_in_work_tree(file, repository)
    };
    let name = format!("review{}", env::consts::EXE_SUFFIX);
    let folders = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&folders).map(|folder| folder.join(&name)).find(is_usable);
    if is_shared && on_path.is_some() {
        return Ok(String::new());
    }
    // Reject a path with `..`. It may pass through a folder of the work tree, which a change could replace
    // with a symbolic link.
    let is_direct = |file: &PathBuf| file.components().all(|part| part != Component::ParentDir);
    let as_typed = env::args_os().next().and_then(|typed| path::absolute(typed).ok());
    let stable_path = on_path.into_iter().chain(as_typed.filter(is_usable)).find(is_direct);
    Ok(to_utf8(stable_path.as_ref().unwrap_or(&current_exe).as_os_str())?.into())
}

fn to_utf8(value: &OsStr) -> Result<&str, Failure> {
    value.to_str().ok_or(format!("{} is not UTF-8", value.display()).into())
}

/// Returns the name of the repository's Lefthook configuration file, if it has one.
fn lefthook_config(work_tree_root: &Path) -> Option<String> {
    let names = ["lefthook", ".lefthook", ".config/lefthook"].into_iter();
    let mut files =
        names.flat_map(|name| ["yml", "yaml", "toml", "json"].map(|end| format!("{name}.{end}")));
    files.find(|file| work_tree_root.join(file).exists())
}

/// Writes the hook atomically, so that a concurrent push runs either the old hook or the new hook, and never
/// a partly written one.
fn write_executable(hook: &Path, script: &str) -> io::Result<()> {
    let folder = hook.parent().unwrap_or(hook);
    fs::create_dir_all(folder)?;
    #[cfg_attr(not(unix), expect(unused_mut, reason = "only Unix has a mode to set"))]
    let mut new = tempfile::Builder::new();
    #[cfg(unix)]
    new.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755));
    let mut new = new.tempfile_in(folder)?;
    new.write_all(script.as_bytes())?;
    Ok(new.into_temp_path().persist(hook)?)
}
