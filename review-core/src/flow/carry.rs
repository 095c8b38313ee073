//! Leaves out of a review the files that an earlier whole review has read. Any doubt leaves in all.

use std::collections::HashSet;

use super::{
    plan::Plan,
    run::Run,
    since::{self, Since},
};
use crate::{
    change::FileDiff,
    guidance::Missing,
    prompt::Revisit,
    report::{Flow, Receipt},
    source::SourceError,
};

impl Run<'_> {
    /// Narrows `plan` to the files that differ since its last whole review on the same basis.
    pub(super) async fn carry(&mut self, plan: &mut Plan) {
        let Some(earlier) = self.earlier(plan).cloned() else { return };
        let since = self.timed("comparing with the last review", Since::of(&plan.change, &earlier));
        let doubt = match since.await {
            Ok(Ok(since)) if since.has_dropped => "a file has left the change".into(),
            Ok(Ok(since)) if plan.has_new_lockfile(&since) => "a lockfile has changed".into(),
            Ok(Ok(since)) if !plan.keeps(&earlier, &since).await => {
                "one of its findings cannot be followed".into()
            }
            Ok(Ok(since)) => return plan.carry(&earlier, &since).await,
            Ok(Err(SourceError::Precondition(_))) => return,
            Ok(Err(error)) => error.to_string(),
            Err(late) => late.message,
        };
        let from = earlier.head.short();
        self.notes.warnings.push(format!("nothing is carried from the review of {from}: {doubt}"));
    }

    /// The review that this one may take files over from. For the gate and a full review, that is
    /// only one of their own kind and of this very commit, which lets a dismissal take effect
    /// without a model.
    fn earlier<'p>(&self, plan: &'p Plan) -> Option<&'p Receipt> {
        let (change, settings) = (&plan.change, &plan.settings);
        let earlier = plan.last_on_its_basis()?;
        let is_enough = match settings.full || self.flow != Flow::Single {
            true => {
                since::is_same_commit(change, earlier)
                    && earlier.reading.as_ref().is_some_and(|it| it.full == settings.full)
            }
            false => true,
        };
        let is_sure = plan.sources.missing() != Some(Missing::Unavailable)
            && change.unlisted_files == 0
            && change.manifest.is_none();
        (is_enough && is_sure && !settings.force).then_some(earlier)
    }
}

impl Plan {
    /// The newest whole review by the same flow, reviewer, guidance and settings.
    pub(super) fn last_on_its_basis(&self) -> Option<&Receipt> {
        let basis = self.basis?;
        let mut receipts = self.change.receipts.iter();
        receipts.rfind(|it| it.whole && it.reading.as_ref().is_some_and(|it| it.basis == basis))
    }

    /// Whether an earlier review answers for every file that a reviewer would get.
    pub(super) fn is_all_carried(&self) -> bool {
        self.revisit.is_some() && self.selected.is_empty()
    }

    /// Whether a summarised lockfile has changed. It is never selected, and yet a reviewer answers
    /// for its summary.
    fn has_new_lockfile(&self, since: &Since) -> bool {
        let touched = self.omitted.iter().filter(|omitted| since.touches(&omitted.path));
        touched.map(|omitted| omitted.path.to_string()).any(|path| self.lockfiles.contains(&path))
    }

    async fn keeps(&self, earlier: &Receipt, since: &Since) -> bool {
        let selected: HashSet<_> =
            self.files().flat_map(FileDiff::entries).map(|it| &it.path).collect();
        self.triage(&[]).await.keeps(earlier, |path| since.touches(path) && selected.contains(path))
    }

    async fn carry(&mut self, earlier: &Receipt, since: &Since) {
        let Some(left_out) = earlier.reading.as_ref().map(|it| it.left_out()) else { return };
        let is_carried = |file: &&FileDiff| {
            !file.entries().any(|entry| since.touches(&entry.path) || left_out(&entry.path))
        };
        let (carried, others): (Vec<_>, Vec<_>) = self.files().partition(is_carried);
        let carried = carried.into_iter().map(|file| file.path().clone()).collect();
        // What is abridged in the diff does not come in beside it.
        let others = Vec::from_iter(others.into_iter().filter(|file| !self.is_abridged(file)));
        let edits = since.edits(&self.change, &others).await;
        let revisit = Revisit { from: earlier.head.clone(), carried, edits };
        if revisit.carried.is_empty() && revisit.edits.is_empty() {
            return;
        }
        let files = self.change.diff.files();
        self.selected.retain(|&index| !revisit.carried.contains(files[index].path()));
        self.revisit = Some(revisit);
    }
}
