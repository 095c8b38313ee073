//! The changes that a repository has to offer.

use std::{
    mem::take,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use review_core::{
    change::{Commit, CommitId, RepoPath},
    finding::{Dismissal, Finding},
    report::{self, Receipt},
    source::Change,
    source::{Patch, Source, SourceError::Precondition},
    workspace::{Manifest, Mismatch},
};

use super::{
    Repository, Result,
    base::Base,
    ids::object_id,
    pins::Pinned,
    push::Push,
    request::{Request, Scope, Start, no_commit},
    snapshot::mid_review,
    worker::Worker,
};

/// A change in a local repository, from a method of [`Repository`].
///
/// The first capture pins the trusted commit and the merge base. They stay, whatever is
/// committed or fetched later.
#[derive(Debug)]
pub struct GitSource {
    repository: Repository,
    request: Request,
}

impl Repository {
    /// The commits `base...HEAD`. Unless one is [named](GitSource::base), the base is the
    /// default branch of `origin`, or of `upstream` in a fork, else `main` or `master`.
    pub fn commits(&self) -> GitSource {
        self.source(Scope::Commits)
    }

    /// The work tree, untracked files included, against `HEAD` or a [named](GitSource::base) base.
    pub fn uncommitted(&self) -> GitSource {
        self.source(Scope::Uncommitted)
    }

    /// The index against `HEAD` or a [named](GitSource::base) base. During a merge, with none named,
    /// it is against git's own result of that merge.
    pub fn staged(&self) -> GitSource {
        self.source(Scope::Staged)
    }

    /// One commit against its first parent, under today's guidance of the base.
    pub fn commit(&self, revision: impl Into<String>) -> GitSource {
        self.commits().head(revision).quiet().starting(Start::Parent)
    }

    /// `patch`, applied in memory to `HEAD` or the base. Where it fits neither, it is the diff alone.
    pub fn patch(&self, patch: Patch) -> GitSource {
        self.commits().starting(Start::Patch(patch))
    }

    /// What pushing `revision` would add to `remote`, where the pushed ref is now at `replaced`.
    /// The commits of a base count as pushed, if one is [named](GitSource::base) or in git's `review.base`.
    pub async fn push(
        &self,
        remote: &str,
        revision: &str,
        replaced: Option<&CommitId>,
    ) -> Result<GitSource> {
        self.push_to_url(remote, None, revision, replaced).await
    }

    /// The same as [`Repository::push`], with the `url` that git pushes to. It differs from the one that
    /// `remote` is fetched from if the remote has a `pushurl`.
    pub(crate) async fn push_to_url(
        &self,
        remote: &str,
        url: Option<&str>,
        revision: &str,
        replaced: Option<&CommitId>,
    ) -> Result<GitSource> {
        let push = Push::to(self, remote, url, revision, replaced.map(object_id)).await?;
        Ok(self.commits().head(revision).quiet().starting(Start::Remote(push)))
    }

    /// What pushing `object` as the ref `name` publishes beside commits, such as an annotated tag's
    /// message. Returns `None` if `object` is a commit or does not exist.
    pub fn tag(&self, name: &str, object: &str) -> Option<GitSource> {
        let git = self.local();
        let id = self.references(&git).object(object)?;
        let is_commit = git.find_header(id).ok()?.kind() == gix::objs::Kind::Commit;
        (!is_commit).then(|| self.commits().starting(Start::Tag(name.into(), id)))
    }

    /// The change that a report was about. Uncommitted work is taken as it is now.
    pub(crate) fn revisit(&self, scope: &report::Scope) -> Result<GitSource> {
        let [trusted, old, head] =
            [&scope.base, &scope.merge_base, &scope.head].map(|id| id.as_ref().map(object_id));
        let git = self.local();
        let is_here = |id: &gix::ObjectId| id.kind() == git.object_hash() && git.has_object(id);
        if let Some(id) = [trusted, old, head].iter().flatten().find(|id| !is_here(id)) {
            return Err(Precondition(format!("this repository does not have {id}; fetch it")));
        }
        let source = match &scope.head {
            _ if scope.uncommitted => self.uncommitted(),
            Some(head) => self.commits().head(head.as_str()),
            None => return Err(Precondition("the patch was not kept; name it again".into())),
        };
        let base_name = scope.base_name.clone();
        Ok(source.quiet().pinned(Pinned { trusted, old, base_name, ..Pinned::default() }))
    }

    pub(super) fn gated(&self, base: Base, degraded: Vec<String>) -> GitSource {
        let mut source = self.commits().quiet();
        source.request.gate = Some((base, degraded));
        source
    }

    fn source(&self, scope: Scope) -> GitSource {
        GitSource { repository: self.clone(), request: Request { scope, ..Request::default() } }
    }
}

impl GitSource {
    /// Names the base: its tip is the trusted commit, and the diff starts where the change left it.
    #[must_use]
    pub fn base(mut self, revision: impl Into<String>) -> Self {
        (self.request.base, self.request.pinned) = (Some(revision.into()), Arc::default());
        self
    }

    /// Reviews `revision` instead of `HEAD`. Only for [`Repository::commits`].
    #[must_use]
    pub fn head(mut self, revision: impl Into<String>) -> Self {
        (self.request.head, self.request.pinned) = (Some(revision.into()), Arc::default());
        self
    }

    /// Narrows the review to these files and folders. Each must exist on one side or the other.
    #[must_use]
    pub fn paths(mut self, paths: Vec<RepoPath>) -> Self {
        (self.request.paths, self.request.paths_found) = (paths, Arc::default());
        self
    }

    /// Hands on the findings that a person has dismissed.
    #[must_use]
    pub fn dismissals(mut self, dismissals: Vec<Dismissal>) -> Self {
        self.request.dismissals = dismissals;
        self
    }

    /// What those dismissals were about, so that they hold when a defect is quoted another way.
    pub(crate) fn closed_findings(mut self, findings: Vec<Finding>) -> Self {
        self.request.closed_findings = findings;
        self
    }

    /// Hands on the receipts of earlier reviews. One of the very same change stands in for a new
    /// review.
    #[must_use]
    pub fn receipts(mut self, receipts: Vec<Receipt>) -> Self {
        self.request.receipts = receipts;
        self
    }

    /// Gives no warning of work that is left out, which spares a walk over the work tree.
    #[must_use]
    pub fn quiet(mut self) -> Self {
        self.request.quiet = true;
        self
    }

    /// The manifest that a capture would have now, with no diff computed. Commits have none.
    pub async fn manifest(&self) -> Result<Manifest> {
        self.with(Request::manifest).await
    }

    /// A source for each commit of this one, each after its parents and all under the base's
    /// guidance. That of a merge has only what the merger did. Only for [`Repository::commits`].
    pub async fn each_commit(&self) -> Result<Vec<(Commit, Self)>> {
        let steps = self.with(|request, worker| {
            if request.scope != Scope::Commits || !matches!(request.start, Start::Base) {
                return Err(Precondition("only a range of commits can be taken one by one".into()));
            }
            let head = request.head(worker)?.ok_or_else(no_commit)?;
            let base = request.named_base(worker)?;
            let base = base.map_or_else(|| worker.default_base_for(head), Ok)?;
            worker.deepen_range(base.tip, head);
            worker.merge_base(&base, head)?;
            // Paths are looked for in the whole, as not every commit needs to have them.
            if !request.paths.is_empty() {
                request.capture_and_warn(worker)?;
            }
            let (mut steps, mut warnings) = (Vec::new(), base.warnings.clone());
            let stack = worker.stack(&base, head)?;
            worker.fetch_commits(&stack);
            for id in stack {
                let pinned =
                    Pinned { warnings: take(&mut warnings), ..worker.pin_step(&base, id)? };
                steps.push((worker.commit(id)?, pinned));
            }
            Ok(steps)
        });
        let source = |(commit, pinned): (Commit, _)| {
            let source =
                Self { repository: self.repository.clone(), request: self.request.clone() };
            let source = source.head(commit.id.as_str()).quiet().pinned(pinned);
            (commit, source)
        };
        Ok(steps.await?.into_iter().map(source).collect())
    }

    fn pinned(mut self, pinned: Pinned) -> Self {
        self.request.pinned = Arc::new(Mutex::new(Some(pinned)));
        self
    }

    fn starting(mut self, start: Start) -> Self {
        self.request.start = start;
        self
    }

    async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Request, &Worker) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let request = self.request.clone();
        self.repository.work(move |worker| job(&request, worker)).await
    }
}

#[async_trait]
impl Source for GitSource {
    async fn capture(&self) -> Result<Change> {
        self.repository.promisors().forget_failures();
        match &self.request.start {
            Start::Patch(patch) => {
                super::patch::capture(&self.repository, &self.request, patch).await
            }
            _ => self.with(Request::capture_and_warn).await,
        }
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>> {
        if matches!(self.request.start, Start::Patch(_) | Start::Tag(..)) {
            return Ok(Vec::new());
        }
        let (head, manifest) = (captured.pins.head.clone(), captured.manifest.clone());
        self.with(move |request, worker| request.drift(worker, head, manifest))
            .await
            .map_err(mid_review)
    }

    async fn is_on_disk(&self, path: &RepoPath) -> Result<bool> {
        let path = gix::bstr::ByteSlice::to_path(path.as_bytes()).map(ToOwned::to_owned);
        self.with(|_, worker| {
            let on_disk = worker.git.workdir().zip(path.ok()).map(|(root, path)| root.join(path));
            Ok(on_disk.is_some_and(|it| it.symlink_metadata().is_ok_and(|it| !it.is_dir())))
        })
        .await
    }
}
