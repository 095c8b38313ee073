//! Captures commits, staged work or the work tree as a change.

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use gix::ObjectId;
use review_core::{
    change::{CommitId, Pins, RepoPath},
    finding::{Dismissal, Finding},
    guidance::is_guidance_file,
    report::Receipt,
    source::Change,
    source::{Patch, SourceError::Precondition},
    workspace::{Manifest, ManifestEntry, Mismatch, MismatchKind},
};

use super::{
    Result, base::Base, file::Delta, ids::commit_id, pins::Pinned, push::Push,
    snapshot::GitSnapshot, summarize_paths, work_tree::Detail, worker::Worker,
};

/// The settings of a [`GitSource`](super::GitSource), which describe the change to capture.
#[derive(Clone, Debug, Default)]
pub(super) struct Request {
    pub(super) scope: Scope,
    pub(super) start: Start,
    pub(super) base: Option<String>,
    pub(super) head: Option<String>,
    /// The files and folders that the review is limited to. An empty list means no limit.
    pub(super) paths: Vec<RepoPath>,
    pub(super) dismissals: Vec<Dismissal>,
    pub(super) closed_findings: Vec<Finding>,
    pub(super) receipts: Vec<Receipt>,
    /// Whether to skip the warning about uncommitted or unstaged work that the review leaves out.
    pub(super) quiet: bool,
    /// Whether the review takes its guidance from the work tree.
    pub(super) tries_guidance: bool,
    /// Set by `Repository::gate`: the base that it resolved, and the limitations to report in
    /// `Change::degraded`, such as a fallback to the default branch.
    pub(super) gate: Option<(Base, Vec<String>)>,
    /// The commits that the first capture chose, such as the old side of the diff. Later captures reuse them,
    /// even if branches have moved.
    pub(super) pinned: Arc<Mutex<Option<Pinned>>>,
    /// Set once all of `paths` have been found. They are not checked again, because a repair in a
    /// review-and-fix loop may delete them.
    pub(super) paths_found: Arc<AtomicBool>,
}

/// Which state of the repository is the new side of the change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Scope {
    #[default]
    Commits,
    Staged,
    Uncommitted,
}

/// What the change is compared with.
#[derive(Clone, Debug, Default)]
pub(super) enum Start {
    /// The merge base of the base and the head.
    #[default]
    Base,
    /// The first parent of the head commit.
    Parent,
    /// The commits that the destination of a push already has.
    Remote(Push),
    /// Nothing. The change consists only of a pushed tag, given here as its ref name and its object.
    Tag(String, ObjectId),
    /// The commit that this patch applies to.
    Patch(Patch),
}

/// Captured staged or uncommitted work.
struct Work {
    manifest: Manifest,
    deltas: Vec<Delta>,
    /// Descriptions of work on disk that the review cannot cover.
    gaps: Vec<String>,
}

impl Request {
    /// Captures the change, with a warning if it leaves out uncommitted or unstaged work.
    pub(super) fn capture_and_warn(&self, worker: &Worker) -> Result<Change> {
        if let Start::Tag(name, id) = &self.start {
            let mut change = worker.capture_tag(name, *id)?;
            self.copy_settings_to(&mut change);
            return Ok(change);
        }
        // Uncommitted work is irrelevant unless the commit under review is the one that is checked out.
        let is_checked_out = self.head.is_none() || self.head(worker)? == worker.head()?;
        if self.quiet || self.scope == Scope::Uncommitted || !is_checked_out {
            return self.capture(worker);
        }
        let (mut change, omitted_work_warning) = worker
            .join(|worker| self.capture(worker), |worker| Ok(self.omitted_work_warning(worker)))?;
        change.warnings.extend(omitted_work_warning);
        Ok(change)
    }

    fn capture(&self, worker: &Worker) -> Result<Change> {
        let head = self.head(worker)?;
        let pinned = self.pin(worker, head)?;
        let mut pins = Pins::default();
        pins.trusted = pinned.trusted.map(commit_id).transpose()?;
        pins.merge_base = pinned.old.map(commit_id).transpose()?;
        pins.head = head.map(commit_id).transpose()?;
        pins.targets_trusted = pinned.targets_trusted;
        if let Some((start, tip)) = pinned.replaces {
            pins.replaces = Some((commit_id(start)?, commit_id(tip)?));
        }
        worker.fetch_trees([pinned.trusted, pinned.old, head].into_iter().flatten());

        let snapshot = GitSnapshot::of_commits(&worker.repository, &pins);
        let (diff, snapshot, manifest, degraded) = if self.scope == Scope::Commits {
            let deltas = worker.find_renames(worker.compare(pinned.old, head)?)?;
            let degraded = self.gate.as_ref().map(|(_, degraded)| degraded.clone());
            (worker.diff(&deltas)?, snapshot, None, degraded.unwrap_or_default())
        } else {
            let Work { manifest, deltas, gaps } = self.capture_work(worker, &pinned, head)?;
            (worker.diff(&deltas)?, snapshot.with_work(deltas), Some(manifest), gaps)
        };
        self.require_paths(worker, &snapshot)?;

        let (mut commits, mut commits_after_repair, mut gaps) = (Vec::new(), None, Vec::new());
        if let Some(hidden_tips) = pinned.hidden_tips {
            // A review-and-fix loop captures the change again after each repair. Reviewers still get the log
            // of the first capture, because they must not see the commit messages that a repair writes.
            let logged = if self.scope == Scope::Commits { head } else { pinned.first_head };
            let mut log = |head| worker.log(&hidden_tips, head, &mut gaps);
            commits = log(logged)?;
            commits_after_repair = (logged != head).then(|| log(head)).transpose()?;
        }
        let snapshot = snapshot.with_log(commits_after_repair.as_ref().unwrap_or(&commits));

        let mut change = Change::new(pins, diff, Arc::new(snapshot));
        (change.commits, change.commits_after_repair) = (commits, commits_after_repair);
        change.gaps = gaps;
        (change.manifest, change.degraded) = (manifest, degraded);
        self.copy_settings_to(&mut change);
        change.repository = pinned.first_commit.map(String::from);
        change.head_name = self.head.clone().or_else(|| worker.repository.branch());
        (change.base_name, change.warnings) = (pinned.base_name, pinned.warnings);
        if self.tries_guidance {
            change
                .warnings
                .extend(pinned.trusted.and_then(|it| newer_guidance_warning(worker, it)));
        }
        Ok(change)
    }

    /// Copies into `change` the paths that the review is limited to, the dismissals, the dismissed findings,
    /// and the receipts (stored results of earlier reviews).
    pub(super) fn copy_settings_to(&self, change: &mut Change) {
        change.narrowed_to.clone_from(&self.paths);
        change.ledger.dismissals.clone_from(&self.dismissals);
        change.ledger.add_closed(&self.closed_findings);
        change.ledger.receipts.clone_from(&self.receipts);
    }

    /// Returns the manifest (the list of changed paths and their hashes) of the staged or uncommitted work.
    pub(super) fn manifest(&self, worker: &Worker) -> Result<Manifest> {
        if self.scope == Scope::Commits {
            return Err(Precondition("only uncommitted or staged work has a manifest".into()));
        }
        let head = self.head(worker)?;
        Ok(self.capture_work(worker, &self.pin(worker, head)?, head)?.manifest)
    }

    /// Returns the base that the user named, or else the one that `Repository::gate` resolved, if any.
    pub(super) fn named_base(&self, worker: &Worker) -> Result<Option<Base>> {
        let gate = self.gate.as_ref().map(|(base, _)| base.clone());
        Ok(self.base.as_ref().map(|name| worker.named_base(name)).transpose()?.or(gate))
    }

    pub(super) fn head(&self, worker: &Worker) -> Result<Option<ObjectId>> {
        match &self.head {
            None => worker.head(),
            Some(revision) if self.scope == Scope::Commits => {
                worker.resolve("head", revision).map(Some)
            }
            Some(_) => Err(Precondition(
                "uncommitted work lies on HEAD, so no other head can be named".into(),
            )),
        }
    }

    /// Returns the pinned commits, computing them on the first call.
    fn pin(&self, worker: &Worker, head: Option<ObjectId>) -> Result<Pinned> {
        let mut pinned = self.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pinned) = &*pinned {
            return Ok(pinned.clone());
        }
        let mut found = match (head, &self.start, self.named_base(worker)) {
            _ if self.scope == Scope::Staged && self.base.is_none() => worker.pin_index(head),
            _ if self.scope == Scope::Uncommitted && self.base.is_none() => worker.pin_work(head),
            (None, ..) => return Err(no_commit()),
            (Some(head), Start::Parent, base) => {
                worker.deepen_commit(head);
                worker.pin_commit(base?.or_else(|| worker.default_base().ok()).as_ref(), head)?
            }
            (Some(head), Start::Remote(push), base) => worker.pin_push(base?, push, head)?,
            (Some(head), _, base) => {
                worker.pin_branch(base?.map_or_else(|| worker.default_base_for(head), Ok)?, head)?
            }
        };
        // Finding the root commit walks the whole history, so do it only where a later run uses that commit
        // to identify the repository: in the manifest of staged or uncommitted work, and in the report of a
        // gate review.
        if self.scope != Scope::Commits || self.gate.is_some() {
            let commit = if found.hidden_tips.is_some() { found.old } else { head };
            found.first_commit = commit.map(|commit| worker.first_commit(commit)).transpose()?;
        }
        Ok(pinned.insert(Pinned { first_head: head, ..found }).clone())
    }

    fn capture_work(
        &self,
        worker: &Worker,
        pinned: &Pinned,
        head: Option<ObjectId>,
    ) -> Result<Work> {
        let status =
            worker.status(head, (self.scope == Scope::Uncommitted).then_some(Detail::Content))?;
        if self.scope == Scope::Staged && !status.conflicts.is_empty() {
            return Err(Precondition(format!(
                "the index has conflicts in {}; resolve and add them, or review the work tree",
                summarize_paths(status.conflicts.keys(), 5)
            )));
        }
        let (entries, deltas) = worker.reconcile(worker.compare(pinned.old, head)?, &status)?;
        let baseline = pinned.old.map(commit_id).transpose()?;
        Ok(Work {
            manifest: Manifest::new(pinned.first_commit.clone(), baseline, entries).map_err(
                |error| review_core::source::SourceError::Unavailable(error.to_string()),
            )?,
            deltas,
            gaps: status.gaps(),
        })
    }

    /// Fails if a requested path exists on neither side of the change. Otherwise a mistyped path would look
    /// like "nothing to review".
    fn require_paths(&self, worker: &Worker, snapshot: &GitSnapshot) -> Result<()> {
        for path in self.paths.iter().filter(|_| !self.paths_found.load(Relaxed)) {
            if !snapshot.has(worker, path)? {
                return Err(Precondition(format!(
                    "{path} is on neither side of the change; check its spelling, and that git does not ignore it"
                )));
            }
        }
        self.paths_found.store(true, Relaxed);
        Ok(())
    }

    /// Returns a warning about uncommitted or unstaged work that this review does not cover, if there is any.
    fn omitted_work_warning(&self, worker: &Worker) -> Option<String> {
        let (what, paths) = match self.scope {
            Scope::Staged => {
                let status = worker.status(worker.head().ok()?, Some(Detail::Names));
                (
                    "unstaged",
                    status.map(|status| {
                        status.unstaged.into_iter().map(|step| step.delta.path).collect()
                    }),
                )
            }
            _ => ("uncommitted", worker.uncommitted_paths()),
        };
        match paths {
            Ok(mut paths) => {
                // A trial does use the uncommitted guidance, so naming it here would mislead.
                let is_tried = |path: &RepoPath| self.tries_guidance && is_guidance_file(path);
                paths.retain(|path| self.covers(path) && !is_tried(path));
                let names = (!paths.is_empty()).then(|| summarize_paths(&paths, 3))?;
                Some(format!(
                    "{what} work is left out of the diff ({names}); review the work tree to include it"
                ))
            }
            Err(error) => {
                Some(format!("any {what} work is left out, and could not be listed: {error}"))
            }
        }
    }

    /// Returns the ways in which the repository has changed since the capture. `was` and `manifest` are the
    /// head commit and the manifest from that capture.
    pub(super) fn drift(
        &self,
        worker: &Worker,
        was: Option<CommitId>,
        manifest: Option<Manifest>,
    ) -> Result<Vec<Mismatch>> {
        let mut found = Vec::new();
        let head = worker.head()?;
        let now = head.map(commit_id).transpose()?;
        if self.head.is_none() && now != was {
            let name = |id: Option<CommitId>| id.map_or("no commit".into(), String::from);
            found.push(Mismatch::new(MismatchKind::Stale, "HEAD", name(was), name(now)));
        }
        if self.gate.is_some() {
            let extra = |path| {
                Mismatch::new(
                    MismatchKind::Extra,
                    path,
                    "a clean work tree",
                    "an uncommitted change",
                )
            };
            found.extend(worker.uncommitted_paths()?.into_iter().map(extra));
        }
        if let Some(captured) = manifest {
            let fresh = self.capture_work(worker, &self.pin(worker, head)?, head)?.manifest;
            found.extend(self.narrow(captured).verify(&self.narrow(fresh)));
        }
        Ok(found)
    }

    /// Limits `manifest` to the requested paths.
    fn narrow(&self, manifest: Manifest) -> Manifest {
        if self.paths.is_empty() {
            return manifest;
        }
        manifest.filtered(|entry: &ManifestEntry| {
            entry.reviewed.renamed_from.iter().chain([&entry.path]).any(|path| self.covers(path))
        })
    }

    /// Returns whether `path` is within the paths that the review is limited to.
    fn covers(&self, path: &RepoPath) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|folder| path.is_within(folder))
    }
}

/// Returns the error for a branch that has no commit yet.
pub(super) fn no_commit() -> review_core::source::SourceError {
    Precondition("this branch has no commit yet; review the work tree, with no base".into())
}

/// Returns a warning if `trusted`, the tip of the base branch, has changed its guidance since the checked-out
/// branch left it. The work tree lacks those changes.
fn newer_guidance_warning(worker: &Worker, trusted: ObjectId) -> Option<String> {
    let fork = worker.git.merge_base(trusted, worker.head().ok()??).ok()??.detach();
    let changed = worker.compare(Some(fork), Some(trusted)).ok()?.into_iter().map(|it| it.path);
    let paths = Vec::from_iter(changed.filter(is_guidance_file));
    let names = (!paths.is_empty()).then(|| summarize_paths(&paths, 3))?;
    Some(format!(
        "the base has newer guidance ({names}), which a trial does not read; merge the base into this branch to include it"
    ))
}
