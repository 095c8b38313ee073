//! Locates the program that the operator named, and detects whether the change under review could have
//! modified it.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use review_core::change::{Diff, RepoPath, Side};

use super::Environment;

/// Linux's limit on the number of symbolic links in one path.
const MAX_LINKS: usize = 40;

/// A program and its arguments.
///
/// Parsing a string splits it into words by a shell's quoting rules. Variables, globs and redirections are
/// not interpreted.
#[derive(Clone, PartialEq, Eq)]
pub struct CommandLine {
    program: String,
    arguments: Vec<String>,
}

/// The error from parsing a [`CommandLine`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidCommandLine {
    /// The text names no program.
    #[error("the command is empty")]
    Empty,
    /// A quote is never closed.
    #[error("the command has a quote that is never closed")]
    OpenQuote,
}

impl CommandLine {
    /// Creates a command line that runs `program` without arguments. `program` is not split into words.
    pub fn new(program: impl Into<String>) -> Self {
        Self { program: program.into(), arguments: Vec::new() }
    }

    /// Appends an argument.
    #[must_use]
    pub fn arg(mut self, argument: impl Into<String>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// Returns the program's name. Messages show only the name, because the arguments may contain a key.
    pub(crate) fn name(&self) -> &str {
        &self.program
    }

    pub(super) fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// Resolves the program to an absolute path, so that its working folder cannot affect which program runs.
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

    /// Looks for a file that this command uses, and returns its path if `diff` adds or edits it. The
    /// candidates are `program`, each argument that is an absolute path, and every symbolic link in those
    /// paths.
    pub(super) fn changed_file(&self, program: &Path, diff: &Diff) -> Option<RepoPath> {
        let values = self
            .arguments
            .iter()
            .flat_map(|word| [&**word, word.split_once('=').unwrap_or_default().1]);
        let named = values.map(Path::new).filter(|path| path.is_absolute()).chain([program]);
        let is_changed =
            |path: &RepoPath| diff.file(path).is_some_and(|file| file.entry(Side::New).is_some());
        named.flat_map(traversed_paths).find_map(|step| {
            work_trees(&step).filter_map(|root| relative_repo_path(root, &step)).find(is_changed)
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

/// Returns whether resolving `path` passes through the work tree that contains the user's current folder.
pub(super) fn is_in_current_work_tree(path: &Path, environment: &Environment) -> bool {
    let Some(folder) = environment.folder().and_then(|folder| folder.canonicalize().ok()) else {
        return false;
    };
    let Some(root) = work_trees(&folder).next() else { return false };
    traversed_paths(path).iter().any(|step| step.starts_with(root) && step != root)
}

/// Returns every folder, symbolic link and file that is visited when `path` is resolved. In each returned
/// path, the parent folder is canonical.
fn traversed_paths(path: &Path) -> Vec<PathBuf> {
    let mut traversed_paths = Vec::new();
    let mut pending = vec![path.to_owned()];
    for _ in 0..=MAX_LINKS {
        let Some(path) = pending.pop() else { break };
        for step in path.ancestors() {
            let (Some(parent), Some(name)) = (step.parent(), step.file_name()) else { continue };
            let Ok(parent) = parent.canonicalize() else { continue };
            let step = parent.join(name);
            if !traversed_paths.contains(&step) {
                pending.extend(fs::read_link(&step).map(|target| parent.join(target)));
                traversed_paths.push(step);
            }
        }
    }
    traversed_paths
}

/// Returns the roots of the work trees that contain `path`, innermost first.
fn work_trees(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|folder| folder.join(".git").exists())
}

fn relative_repo_path(root: &Path, path: &Path) -> Option<RepoPath> {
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
