//! Defines [`GitSource`], and the methods of [`Repository`] that create one.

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
    snapshot::into_unavailable,
    worker::Worker,
};

/// A change in a local repository. Create one with a method of [`Repository`], such as
/// [`Repository::commits`].
///
/// The first capture fixes two commits: the merge base, and the trusted commit, from which the guidance
/// (instructions for reviewers) and the review policy are read. Later commits and fetches do not change
/// either of them.
#[derive(Debug)]
pub struct GitSource {
    repository: Repository,
    request: Request,
}

impl Repository {
    /// Returns a source for the commits `base...HEAD`.
    ///
    /// Unless a base is [named](GitSource::base), it is the default branch of `origin`, or of `upstream` in a
    /// fork. If there is no such branch, it is the local `main` or `master`.
    pub fn commits(&self) -> GitSource {
        self.source(Scope::Commits)
    }

    /// Returns a source that compares the work tree, including untracked files, with `HEAD` or a
    /// [named](GitSource::base) base.
    pub fn uncommitted(&self) -> GitSource {
        self.source(Scope::Uncommitted)
    }

    /// Returns a source that compares the index with `HEAD` or a [named](GitSource::base) base. During a
    /// merge, if no base is named, the index is compared with git's automatic result of that merge.
    pub fn staged(&self) -> GitSource {
        self.source(Scope::Staged)
    }

    /// Returns a source that compares one commit with its first parent. The guidance comes from the current
    /// tip of the base.
    pub fn commit(&self, revision: impl Into<String>) -> GitSource {
        self.commits().head(revision).quiet().starting(Start::Parent)
    }

    /// Returns a source for `patch`, applied in memory to `HEAD` or to the base. If the patch applies to
    /// neither, the diff is reviewed alone, without the surrounding files.
    pub fn patch(&self, patch: Patch) -> GitSource {
        self.commits().starting(Start::Patch(patch))
    }

    /// Returns a source for the commits that pushing `revision` would add to `remote`.
    ///
    /// `replaced` is the commit that the pushed ref currently points to on the remote. If a base is
    /// [named](GitSource::base) or set in git's `review.base`, its commits count as already pushed.
    pub async fn push(
        &self,
        remote: &str,
        revision: &str,
        replaced: Option<&CommitId>,
    ) -> Result<GitSource> {
        self.push_to_url(remote, None, revision, replaced).await
    }

    /// Like [`Repository::push`], but also takes the `url` that git pushes to. That URL differs from the
    /// fetch URL of `remote` if the remote has a `pushurl`.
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

    /// Returns a source for what pushing `object` as the ref `name` would publish apart from commits, such as
    /// an annotated tag's message. Returns `None` if `object` is a commit or does not exist.
    pub fn tag(&self, name: &str, object: &str) -> Option<GitSource> {
        let git = self.local();
        let id = self.references(&git).object(object)?;
        let is_commit = git.find_header(id).ok()?.kind() == gix::objs::Kind::Commit;
        (!is_commit).then(|| self.commits().starting(Start::Tag(name.into(), id)))
    }

    /// Returns a source for the change that an earlier report covered. For uncommitted work, it uses the
    /// current work tree.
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

    /// Returns the source that `Repository::gate` hands out once it has resolved `base`. `degraded` lists the
    /// limitations to report, such as a fallback to the default branch.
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
    /// Sets the base. Its tip is the trusted commit, which supplies the guidance and the policy. The diff
    /// starts at the merge base.
    #[must_use]
    pub fn base(mut self, revision: impl Into<String>) -> Self {
        (self.request.base, self.request.pinned) = (Some(revision.into()), Arc::default());
        self
    }

    /// Reviews `revision` instead of `HEAD`. This applies only to a source from [`Repository::commits`].
    #[must_use]
    pub fn head(mut self, revision: impl Into<String>) -> Self {
        (self.request.head, self.request.pinned) = (Some(revision.into()), Arc::default());
        self
    }

    /// Limits the review to these files and folders. Each must exist on the old or the new side of the
    /// change.
    #[must_use]
    pub fn paths(mut self, paths: Vec<RepoPath>) -> Self {
        (self.request.paths, self.request.paths_found) = (paths, Arc::default());
        self
    }

    /// Sets the dismissals to apply. A dismissal is a person's decision that a finding should not count.
    #[must_use]
    pub fn dismissals(mut self, dismissals: Vec<Dismissal>) -> Self {
        self.request.dismissals = dismissals;
        self
    }

    /// Sets the findings that the dismissals refer to, so that a dismissal still applies when a reviewer
    /// reports the same defect but quotes different code.
    pub(crate) fn closed_findings(mut self, findings: Vec<Finding>) -> Self {
        self.request.closed_findings = findings;
        self
    }

    /// Sets the receipts, which are the stored results of earlier reviews. If a receipt is for an identical
    /// change, its result is reused instead of running a new review.
    #[must_use]
    pub fn receipts(mut self, receipts: Vec<Receipt>) -> Self {
        self.request.receipts = receipts;
        self
    }

    /// Turns off the warning about uncommitted work that the review leaves out. This saves a walk over the
    /// work tree.
    #[must_use]
    pub fn quiet(mut self) -> Self {
        self.request.quiet = true;
        self
    }

    /// Says whether the review takes its guidance from the work tree. If so, uncommitted guidance is not reported
    /// as left out, and guidance that only the base has is.
    #[must_use]
    pub(crate) fn tries_guidance(mut self, tries_guidance: bool) -> Self {
        self.request.tries_guidance = tries_guidance;
        self
    }

    /// Returns the manifest (the list of changed paths and their hashes) that a capture would produce now,
    /// without computing a diff. Fails for a source of commits, because only staged or uncommitted work has a
    /// manifest.
    pub async fn manifest(&self) -> Result<Manifest> {
        self.with_worker(Request::manifest).await
    }

    /// Returns a separate source for each commit of this change, with parents before their children.
    ///
    /// Every source uses the base's guidance. The source for a merge commit contains only what differs from
    /// git's automatic result. This applies only to a source from [`Repository::commits`].
    pub async fn each_commit(&self) -> Result<Vec<(Commit, Self)>> {
        let steps = self.with_worker(|request, worker| {
            if request.scope != Scope::Commits || !matches!(request.start, Start::Base) {
                return Err(Precondition("only a range of commits can be taken one by one".into()));
            }
            let head = request.head(worker)?.ok_or_else(no_commit)?;
            let base = request.named_base(worker)?;
            let base = base.map_or_else(|| worker.default_base_for(head), Ok)?;
            worker.deepen_range(base.tip, head);
            worker.merge_base(&base, head)?;
            // Check the requested paths against the whole range, because a single commit need not contain
            // them.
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

    /// Fixes the change's commits in advance, so that the first capture does not choose them.
    pub(super) fn pinned(mut self, pinned: Pinned) -> Self {
        self.request.pinned = Arc::new(Mutex::new(Some(pinned)));
        self
    }

    fn starting(mut self, start: Start) -> Self {
        self.request.start = start;
        self
    }

    async fn with_worker<T: Send + 'static>(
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
            _ => self.with_worker(Request::capture_and_warn).await,
        }
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>> {
        if matches!(self.request.start, Start::Patch(_) | Start::Tag(..)) {
            return Ok(Vec::new());
        }
        let (head, manifest) = (captured.pins.head.clone(), captured.manifest.clone());
        self.with_worker(move |request, worker| request.drift(worker, head, manifest))
            .await
            .map_err(into_unavailable)
    }

    async fn is_on_disk(&self, path: &RepoPath) -> Result<bool> {
        let path = gix::bstr::ByteSlice::to_path(path.as_bytes()).map(ToOwned::to_owned);
        self.with_worker(|_, worker| {
            let on_disk = worker.git.workdir().zip(path.ok()).map(|(root, path)| root.join(path));
            Ok(on_disk.is_some_and(|it| it.symlink_metadata().is_ok_and(|it| !it.is_dir())))
        })
        .await
    }
}
