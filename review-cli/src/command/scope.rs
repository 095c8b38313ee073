//! Converts the options that select what to review into a source.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::git::{GitSource, Repository};
use review_core::source::Patch;

use crate::command::{args::Scope, exit::Failure};

const MAX_PATCH_BYTES: u64 = 64 << 20;

impl Scope {
    /// Returns the source of the single change that these options select. Fails with `--each-commit`.
    pub(crate) fn source(&self, repository: &Repository) -> Result<GitSource, Failure> {
        match self.each_commit {
            true => Err("--each-commit names several changes; name one with --commit".into()),
            false => self.source_for_range(repository),
        }
    }

    /// Like [`Self::source`], but with `--each-commit` returns the source of the entire commit range.
    pub(crate) fn source_for_range(&self, repository: &Repository) -> Result<GitSource, Failure> {
        let source = match self {
            Self { uncommitted: true, .. } => repository.uncommitted(),
            Self { staged: true, .. } => repository.staged(),
            Self { commit: Some(commit), .. } => repository.commit(commit),
            Self { patch: Some(file), .. } => repository.patch(read_patch(file)?),
            _ => repository.commits(),
        };
        let paths = self.paths.iter().map(|path| repository.path(path));
        // If any path is the repository's root, `paths` is `None` and all files are reviewed.
        let paths: Option<Vec<_>> = paths.collect::<Result<_, _>>()?;
        Ok(with!(source, base: &self.base, head: &self.head, paths: paths))
    }
}

/// Reads and parses a patch from `file`, or from stdin if `file` is `-`.
pub(crate) fn read_patch(file: &Path) -> Result<Patch, Failure> {
    let is_stdin = file == "-";
    let read = || -> Result<_, Failure> {
        if !is_stdin && file.is_dir() {
            return Err("it is a folder; pass a series as `cat FOLDER/* | review --patch -`".into());
        }
        let input: Box<dyn Read> =
            if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
        let mut bytes = Vec::new();
        if input.take(MAX_PATCH_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_PATCH_BYTES {
            return Err(format!("it is larger than {} MiB", MAX_PATCH_BYTES >> 20).into());
        }
        Ok(Patch::parse(bytes)?)
    };
    let name = if is_stdin { "stdin".into() } else { file.to_string_lossy() };
    Ok(read().map_err(|error| format!("{name}: {error}"))?)
}
