//! Finds the program that the operator named, and makes sure that the change did not write it.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use review_core::change::{Diff, RepoPath, Side};

use super::Environment;

/// The kernel's own limit on the symlinks in one path.
const MAX_LINKS: usize = 40;

/// A program and its arguments.
///
/// Parsing splits text into words by a shell's quoting rules. Nothing is expanded or redirected.
#[derive(Clone, PartialEq, Eq)]
pub struct CommandLine {
    program: String,
    arguments: Vec<String>,
}

/// Text that is not a [`CommandLine`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidCommandLine {
    /// It names no program.
    #[error("the command is empty")]
    Empty,
    /// A quote is never closed.
    #[error("the command has a quote that is never closed")]
    OpenQuote,
}

impl CommandLine {
    /// Runs `program`, whose name is not split, with no arguments.
    pub fn new(program: impl Into<String>) -> Self {
        Self { program: program.into(), arguments: Vec::new() }
    }

    /// The same, with one more argument.
    #[must_use]
    pub fn arg(mut self, argument: impl Into<String>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// Its first word. The arguments may hold a key, so messages show only this.
    pub(crate) fn name(&self) -> &str {
        &self.program
    }

    pub(super) fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// The program's absolute path, so that the folder it runs in has no say.
    pub(crate) fn locate(&self, environment: &Environment) -> Result<PathBuf, String> {
        let name = &self.program;
        if !name.contains(std::path::is_separator) {
            let file = [name, std::env::consts::EXE_SUFFIX].concat();
            let mut candidates = environment
                .search_path()
                .flat_map(|folder| [folder.join(name), folder.join(&file)]);
            return candidates.find(|path| is_executable(path)).ok_or_else(|| {
                format!("`{name}` was not found in an absolute folder of PATH; install it, or give its full path")
            });
        }
        let path = environment.folder().unwrap_or(Path::new("")).join(name);
        if !path.is_absolute() {
            Err(format!("`{name}` is relative to no known folder; give its full path"))
        } else if !path.exists() {
            Err(format!("`{name}` was not found; check its path"))
        } else if !is_executable(&path) {
            Err(format!(
                "`{name}` is not an executable file; `chmod +x` it, or name its interpreter first"
            ))
        } else {
            Ok(path)
        }
    }

    /// The first file of `diff` that is `program`, an argument, or a symlink on the way to either.
    pub(super) fn changed_file(&self, program: &Path, diff: &Diff) -> Option<RepoPath> {
        let values = self
            .arguments
            .iter()
            .flat_map(|word| [&**word, word.split_once('=').unwrap_or_default().1]);
        let named = values.map(Path::new).filter(|path| path.is_absolute()).chain([program]);
        let is_changed =
            |path: &RepoPath| diff.file(path).is_some_and(|file| file.entry(Side::New).is_some());
        named.flat_map(steps).find_map(|step| {
            work_trees(&step).filter_map(|root| within(root, &step)).find(is_changed)
        })
    }
}

impl FromStr for CommandLine {
    type Err = InvalidCommandLine;

    fn from_str(text: &str) -> Result<Self, InvalidCommandLine> {
        let mut words =
            shell_words::split(text.trim()).map_err(|_| InvalidCommandLine::OpenQuote)?.into_iter();
        let program =
            words.next().filter(|word| !word.is_empty()).ok_or(InvalidCommandLine::Empty)?;
        Ok(Self { program, arguments: words.collect() })
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shell_words::join([&self.program].into_iter().chain(&self.arguments)))
    }
}

impl fmt::Debug for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandLine").field("program", &self.program).finish_non_exhaustive()
    }
}

/// Whether the way to `path` passes through the work tree that the operator stands in.
pub(super) fn is_in_own_work_tree(path: &Path, environment: &Environment) -> bool {
    let Some(folder) = environment.folder().and_then(|folder| folder.canonicalize().ok()) else {
        return false;
    };
    let Some(root) = work_trees(&folder).next() else { return false };
    steps(path).iter().any(|step| step.starts_with(root) && step != root)
}

/// Every folder, symlink and file that opening `path` passes, each under its real parent.
fn steps(path: &Path) -> Vec<PathBuf> {
    let mut steps = Vec::new();
    let mut waiting = vec![path.to_owned()];
    for _ in 0..=MAX_LINKS {
        let Some(path) = waiting.pop() else { break };
        for step in path.ancestors() {
            let (Some(parent), Some(name)) = (step.parent(), step.file_name()) else { continue };
            let Ok(parent) = parent.canonicalize() else { continue };
            let step = parent.join(name);
            if !steps.contains(&step) {
                waiting.extend(fs::read_link(&step).map(|target| parent.join(target)));
                steps.push(step);
            }
        }
    }
    steps
}

/// The roots of the work trees that hold `path`, innermost first.
fn work_trees(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|folder| folder.join(".git").exists())
}

fn within(root: &Path, path: &Path) -> Option<RepoPath> {
    let names: Vec<_> =
        path.strip_prefix(root).ok()?.iter().map(|name| name.as_encoded_bytes()).collect();
    RepoPath::new(names.join(&b'/')).ok()
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path)
        .is_ok_and(|file| file.is_file() && (cfg!(not(unix)) || has_execute_bit(&file)))
}

pub(super) fn has_execute_bit(_file: &fs::Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(_file) & 0o111 != 0;
    #[cfg(not(unix))]
    false
}
