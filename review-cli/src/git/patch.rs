//! Captures a patch as a change, by finding a commit that the patch applies to.

use gix::ObjectId;
use review_core::{
    change::Pins,
    source::Change,
    source::{Patch, PatchError, SourceError, Tree},
};

use super::{Repository, Result, ids::commit_id, request::Request, worker::Worker};

/// Applies `patch` in memory to the first candidate commit that it fits. If it fits none, the change consists
/// of the diff alone.
pub(super) async fn capture(
    repository: &Repository,
    request: &Request,
    patch: &Patch,
) -> Result<Change> {
    let asked = request.clone();
    let (trusted, candidates) =
        repository.work(move |worker| worker.patch_candidates(&asked)).await?;
    let pins = |old: Option<ObjectId>| -> Result<Pins> {
        let mut pins = Pins::default();
        pins.trusted = trusted.map(commit_id).transpose()?;
        pins.merge_base = old.map(commit_id).transpose()?;
        Ok(pins)
    };
    let mut apply_error = None;
    let mut change = 'found: {
        for (name, commit) in candidates {
            let snapshot = repository.snapshot(pins(commit)?);
            // One batched read lets a partial clone fetch all of these files at once.
            if repository.promisors().is_partial_clone() {
                snapshot.read_many(Tree::Old, &patch.paths(), 0).await;
            }
            match patch.applied_to(snapshot, pins(commit)?).await {
                Ok(mut change) => {
                    change.warnings.push(format!("the patch was applied in memory to {name}"));
                    change.base_name = Some(name);
                    break 'found change;
                }
                Err(PatchError::Base(error @ SourceError::Unavailable(_))) => return Err(error),
                Err(error) => _ = apply_error.get_or_insert(format!("{error} at {name}")),
            }
        }
        let apply_error = apply_error.unwrap_or_default();
        let mut change =
            patch.alone(repository.snapshot(pins(None)?), pins(None)?).map_err(|error| {
                SourceError::Precondition(format!(
                    "{apply_error}, and alone {error}; or name a base that it fits"
                ))
            })?;
        change.degraded = vec![format!(
            "{apply_error}, so the diff was reviewed alone, without the files around it"
        )];
        change
    };
    // Each requested path must be in the patch. Otherwise a mistyped path would look like "nothing to
    // review".
    let has = |path| change.diff.files().iter().any(|file| file.path().is_within(path));
    if let Some(path) = request.paths.iter().find(|path| !has(path)) {
        return Err(SourceError::Precondition(format!("the patch does not change {path}")));
    }
    request.copy_settings_to(&mut change);
    Ok(change)
}

/// The commits to try the patch on, each with a name for messages. `None` represents a branch that has no
/// commit yet.
type Candidates = Vec<(String, Option<ObjectId>)>;

impl Worker {
    /// Returns the trusted commit, which supplies the guidance and the policy, and the commits that the patch
    /// may apply to. The trusted commit is the base's tip. It is `HEAD` only if there is no base, because
    /// `HEAD` may already contain the patch.
    fn patch_candidates(&self, request: &Request) -> Result<(Option<ObjectId>, Candidates)> {
        let (head, named) = (self.head()?, request.named_base(self)?);
        let mut candidates = Vec::from_iter(named.is_none().then(|| ("HEAD".into(), head)));
        let Some(base) = named.or_else(|| self.default_base().ok()) else {
            return Ok((head, candidates));
        };
        candidates.push((base.name.clone(), Some(base.tip)));
        let fork = head.and_then(|head| self.merge_base(&base, head).ok());
        candidates.extend(fork.map(|fork| (format!("where HEAD left {}", base.name), Some(fork))));
        candidates.dedup_by_key(|(_, commit)| *commit);
        Ok((Some(base.tip), candidates))
    }
}
