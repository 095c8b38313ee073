//! Captures commits, staged work or the work tree as a change.

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use gix::ObjectId;
use review_core::{
    change::{CommitId, Pins, RepoPath},
    finding::{Dismissal, Finding},
    report::Receipt,
    source::Change,
    source::{Patch, SourceError::Precondition},
    workspace::{Manifest, ManifestEntry, Mismatch, MismatchKind},
};

use super::{
    Result, base::Base, file::Delta, ids::commit_id, pins::Pinned, push::Push,
    snapshot::GitSnapshot, some_of, work_tree::Want, worker::Worker,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Request {
    pub(super) scope: Scope,
    pub(super) start: Start,
    pub(super) base: Option<String>,
    pub(super) head: Option<String>,
    pub(super) paths: Vec<RepoPath>,
    pub(super) dismissals: Vec<Dismissal>,
    pub(super) closed_findings: Vec<Finding>,
    pub(super) receipts: Vec<Receipt>,
    pub(super) quiet: bool,
    /// The gate's base, already fetched, and what its review has to do without.
    pub(super) gate: Option<(Base, Vec<String>)>,
    pub(super) pinned: Arc<Mutex<Option<Pinned>>>,
    /// `paths` are looked for only until they are found, so that a repair is free to delete them.
    pub(super) paths_found: Arc<AtomicBool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Scope {
    #[default]
    Commits,
    Staged,
    Uncommitted,
}

/// Where the change starts.
#[derive(Clone, Debug, Default)]
pub(super) enum Start {
    #[default]
    Base,
    Parent,
    Remote(Push),
    /// Nowhere: the change is this ref's object alone, with the ref's name.
    Tag(String, ObjectId),
    /// Wherever this applies.
    Patch(Patch),
}

struct Work {
    manifest: Manifest,
    deltas: Vec<Delta>,
    gaps: Vec<String>,
}

impl Request {
    pub(super) fn capture_and_warn(&self, worker: &Worker) -> Result<Change> {
        if let Start::Tag(name, id) = &self.start {
            let mut change = worker.capture_tag(name, *id)?;
            self.hand_on(&mut change);
            return Ok(change);
        }
        // The work tree is beside the point for any other commit than the one checked out.
        let is_checked_out = self.head.is_none() || self.head(worker)? == worker.head()?;
        if self.quiet || self.scope == Scope::Uncommitted || !is_checked_out {
            return self.capture(worker);
        }
        let (mut change, left_out) =
            worker.join(|worker| self.capture(worker), |worker| Ok(self.left_out(worker)))?;
        change.warnings.extend(left_out);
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
        worker.fetch_trees([pinned.trusted, pinned.old, head].into_iter().flatten());

        let snapshot = GitSnapshot::of_commits(&worker.repository, &pins);
        let (diff, snapshot, manifest, degraded) = if self.scope == Scope::Commits {
            let deltas = worker.find_renames(worker.compare(pinned.old, head)?)?;
            let degraded = self.gate.as_ref().map(|(_, degraded)| degraded.clone());
            (worker.diff(&deltas)?, snapshot, None, degraded.unwrap_or_default())
        } else {
            let Work { manifest, deltas, gaps } = self.work(worker, &pinned, head)?;
            (worker.diff(&deltas)?, snapshot.with_work(deltas), Some(manifest), gaps)
        };
        self.find_paths(worker, &snapshot)?;

        let (mut commits, mut commits_after_repair, mut gaps) = (Vec::new(), None, Vec::new());
        if let Some(before) = pinned.before {
            // What a repair writes in a commit message must reach no reviewer.
            let logged = if self.scope == Scope::Commits { head } else { pinned.first_head };
            let mut log = |head| worker.log(&before, head, &mut gaps);
            commits = log(logged)?;
            commits_after_repair = (logged != head).then(|| log(head)).transpose()?;
        }
        let snapshot = snapshot.with_log(commits_after_repair.as_ref().unwrap_or(&commits));

        let mut change = Change::new(pins, diff, Arc::new(snapshot));
        (change.commits, change.commits_after_repair) = (commits, commits_after_repair);
        change.gaps = gaps;
        (change.manifest, change.degraded) = (manifest, degraded);
        self.hand_on(&mut change);
        change.repository = pinned.first_commit.map(String::from);
        change.head_name = self.head.clone().or_else(|| worker.repository.branch());
        (change.base_name, change.warnings) = (pinned.base_name, pinned.warnings);
        Ok(change)
    }

    /// Gives `change` what the caller said of it.
    pub(super) fn hand_on(&self, change: &mut Change) {
        change.narrowed_to.clone_from(&self.paths);
        change.ledger.dismissals.clone_from(&self.dismissals);
        change.ledger.add_closed(&self.closed_findings);
        change.ledger.receipts.clone_from(&self.receipts);
    }

    pub(super) fn manifest(&self, worker: &Worker) -> Result<Manifest> {
        if self.scope == Scope::Commits {
            return Err(Precondition("only uncommitted or staged work has a manifest".into()));
        }
        let head = self.head(worker)?;
        Ok(self.work(worker, &self.pin(worker, head)?, head)?.manifest)
    }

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
        // This walks the whole history, so it is done only where something is stored for later.
        if self.scope != Scope::Commits || self.gate.is_some() {
            let commit = if found.before.is_some() { found.old } else { head };
            found.first_commit = commit.map(|commit| worker.first_commit(commit)).transpose()?;
        }
        Ok(pinned.insert(Pinned { first_head: head, ..found }).clone())
    }

    fn work(&self, worker: &Worker, pinned: &Pinned, head: Option<ObjectId>) -> Result<Work> {
        let status =
            worker.status(head, (self.scope == Scope::Uncommitted).then_some(Want::Content))?;
        if self.scope == Scope::Staged && !status.conflicts.is_empty() {
            return Err(Precondition(format!(
                "the index has conflicts in {}; resolve and add them, or review the work tree",
                some_of(status.conflicts.keys(), 5)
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

    /// Fails on a path that is on neither side, or a mistyped one would read as "nothing to
    /// review".
    fn find_paths(&self, worker: &Worker, snapshot: &GitSnapshot) -> Result<()> {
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

    fn left_out(&self, worker: &Worker) -> Option<String> {
        let (what, paths) = match self.scope {
            Scope::Staged => {
                let status = worker.status(worker.head().ok()?, Some(Want::Names));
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
                paths.retain(|path| self.covers(path));
                let names = (!paths.is_empty()).then(|| some_of(&paths, 3))?;
                Some(format!(
                    "{what} work is left out ({names}); review the work tree to include it"
                ))
            }
            Err(error) => {
                Some(format!("any {what} work is left out, and could not be listed: {error}"))
            }
        }
    }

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
            let fresh = self.work(worker, &self.pin(worker, head)?, head)?.manifest;
            found.extend(self.narrow(captured).verify(&self.narrow(fresh)));
        }
        Ok(found)
    }

    fn narrow(&self, manifest: Manifest) -> Manifest {
        if self.paths.is_empty() {
            return manifest;
        }
        manifest.filtered(|entry: &ManifestEntry| {
            entry.reviewed.renamed_from.iter().chain([&entry.path]).any(|path| self.covers(path))
        })
    }

    fn covers(&self, path: &RepoPath) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|folder| path.is_within(folder))
    }
}

pub(super) fn no_commit() -> review_core::source::SourceError {
    Precondition("this branch has no commit yet; review the work tree, with no base".into())
}
