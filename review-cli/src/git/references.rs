//! Reads git references. gix reads references that are stored as files, and the `git` program reads those in
//! a reftable, git's newer binary format.

use std::process::Stdio;

use gix::{ObjectId, bstr::ByteSlice as _};
use review_core::source::SourceError::Precondition;

use super::{Result, program::Git, unreadable};

/// The references of one repository, in either of git's formats.
pub(super) struct References<'a> {
    git: &'a gix::Repository,
    /// The `git` command to read references with. It is set only if they are stored in a reftable.
    program: Option<Git>,
}

impl<'a> References<'a> {
    pub(super) fn new(git: &'a gix::Repository, program: Option<Git>) -> Self {
        Self { git, program: program.map(Git::without_fetching) }
    }

    /// Fails if the `git` program is needed but cannot read the references. Without this check, every
    /// reference would appear to be missing.
    pub(super) fn require_readable(&self) -> Result<()> {
        let Some(program) = &self.program else { return Ok(()) };
        run_git(program, &["symbolic-ref", "--quiet", "HEAD"]).map(drop).map_err(|error| {
            Precondition(format!(
                "{error}. This repository keeps its references in a reftable, which needs git 2.45 \
                 or later on the PATH"
            ))
        })
    }

    /// Returns the commit that is checked out, or `None` on a branch that has no commit yet.
    pub(super) fn head(&self) -> Result<Option<ObjectId>> {
        let Some(program) = &self.program else {
            let head = self.git.head().and_then(gix::Head::try_into_peeled_id);
            return Ok(head.map_err(unreadable)?.map(gix::Id::detach));
        };
        let id = run_git(program, &["rev-parse", "--verify", "--quiet", "HEAD"])?;
        id.map(|id| id.parse().map_err(unreadable)).transpose()
    }

    /// Returns the full name that the symbolic reference `full_name` points to, even if that target does not
    /// exist.
    pub(super) fn target(&self, full_name: &str) -> Option<String> {
        let Some(program) = &self.program else {
            let reference = self.find(full_name)?;
            return Some(reference.target().try_name()?.as_bstr().to_string());
        };
        run_git(program, &["symbolic-ref", "--quiet", "--", full_name]).ok()?
    }

    /// Returns the object that the reference with exactly this name points to, following any tags.
    pub(super) fn tip(&self, full_name: &str) -> Option<ObjectId> {
        let Some(program) = &self.program else {
            return Some(self.find(full_name)?.peel_to_id().ok()?.detach());
        };
        let id = run_git(program, &["show-ref", "--verify", "--hash", "--", full_name]).ok()??;
        Some(self.git.find_object(id.parse::<ObjectId>().ok()?).ok()?.peel_tags_to_end().ok()?.id)
    }

    /// Returns the commits that the remote-tracking branches of `remote` point to.
    pub(super) fn remote_tips(&self, remote: &str) -> Result<Vec<ObjectId>> {
        let prefix = format!("refs/remotes/{remote}/");
        let Some(program) = &self.program else {
            let references = self.git.references().map_err(unreadable)?;
            let branches = references.remote_branches().map_err(unreadable)?.flatten();
            let own = branches.filter(|it| it.name().as_bstr().starts_with(prefix.as_bytes()));
            return Ok(own.filter_map(|mut it| Some(it.peel_to_commit().ok()?.id)).collect());
        };
        // Filter by prefix here, because git would interpret the prefix as a glob pattern.
        let list = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes/"];
        let listing = run_git(program, &list)?.unwrap_or_default();
        Ok(ids_under(&prefix, &listing).filter_map(|id| self.peel_to_commit(id)).collect())
    }

    /// Resolves `revision`, in any form that `git rev-parse` accepts for a single object.
    pub(super) fn object(&self, revision: &str) -> Option<ObjectId> {
        let Some(program) = &self.program else {
            return Some(self.git.rev_parse_single(revision).ok()?.detach());
        };
        let parse = ["rev-parse", "--verify", "--quiet", "--end-of-options", revision];
        run_git(program, &parse).ok()??.parse().ok()
    }

    /// Resolves `revision` to a commit, following any tags.
    pub(super) fn commit(&self, revision: &str) -> Option<ObjectId> {
        self.peel_to_commit(self.object(revision)?)
    }

    fn peel_to_commit(&self, id: ObjectId) -> Option<ObjectId> {
        Some(self.git.find_object(id).ok()?.peel_to_commit().ok()?.id)
    }

    fn find(&self, full_name: &str) -> Option<gix::Reference<'a>> {
        let reference = self.git.try_find_reference(full_name).ok()??;
        // Require an exact match, because gix also searches other places, such as `refs/tags/`.
        (reference.name().as_bstr() == full_name).then_some(reference)
    }
}

/// Returns what `git` prints, or `None` if its exit code says that there is no such reference.
fn run_git(program: &Git, arguments: &[&str]) -> Result<Option<String>> {
    let failed = |why: String| unreadable(format!("`git {}` failed ({why})", arguments[0]));
    let output = program.clone().args(arguments).command().stderr(Stdio::null()).output();
    let output = output.map_err(|error| failed(error.to_string()))?;
    match output.status.code() {
        Some(0) => Ok(Some(output.stdout.trim_ascii_end().to_str_lossy().into_owned())),
        Some(1) => Ok(None),
        _ => Err(failed(output.status.to_string())),
    }
}

/// Returns the ids of the refs whose names start with `prefix`. Each line of `listing` has an id and a name.
pub(super) fn ids_under(prefix: &str, listing: &str) -> impl Iterator<Item = ObjectId> {
    let refs = listing.lines().filter_map(|line| line.split_once(' '));
    refs.filter(move |(_, name)| name.starts_with(prefix)).filter_map(|(id, _)| id.parse().ok())
}
