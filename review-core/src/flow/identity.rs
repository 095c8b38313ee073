//! Tells whether two reviews would come to the same verdict.

use super::{Review, plan::ReviewPlan};
use crate::{change::Digest, reviewer::Profile, role::RoleName, workspace::Manifest};

/// Stands for all that decides a verdict and that the change's author cannot edit without a push. The
/// title and the threads are left out, so that editing them buys no second try.
#[derive(Clone, Copy)]
pub(super) struct Identity {
    pub(super) fingerprint: Digest,
    /// The fingerprint without the change. Only a pull request has one.
    pub(super) basis: Option<Digest>,
    /// The fingerprint without the commits and the dismissals, which an amend or a rebase leaves as it is.
    pub(super) diff: Digest,
}

impl Identity {
    /// `flow` stands for the flow and its own options.
    pub(super) fn new(
        plan: &ReviewPlan,
        review: &Review,
        flow: &str,
        profiles: &[(&RoleName, Profile)],
    ) -> Self {
        let (settings, pins) = (&plan.settings, &plan.change.pins);
        let mut dismissed: Vec<_> = plan
            .change
            .ledger
            .dismissals
            .iter()
            .map(|dismissal| (&dismissal.id, dismissal.severity))
            .collect();
        dismissed.sort();
        dismissed.dedup();
        let excluded: Vec<_> = plan
            .selection
            .omitted
            .iter()
            .filter(|omitted| omitted.excluded)
            .map(|omitted| &omitted.path)
            .collect();
        let documents: Vec<_> =
            settings.context.iter().map(|document| (&document.name, &document.text)).collect();
        let identity = |(role, profile): &(&RoleName, Profile)| {
            let Profile { kind, model, configuration, context_tokens, .. } = profile;
            serde_json::json!([role.as_str(), kind, model, configuration, context_tokens])
        };
        // The checks and dismissals are applied afresh in any run, so the basis does without them.
        let basis = Digest::of(
            serde_json::json!([
                flow,
                plan.guidance.identity(),
                Vec::from_iter(profiles.iter().map(identity)),
                Vec::from_iter(plan.triage.filters.iter().map(|filter| filter.name())),
                [
                    settings.fail_on.threshold(),
                    settings.request_changes_threshold,
                    plan.team_fail_on
                ],
                [settings.max_diff_bytes, settings.max_parts, settings.passes],
                [settings.verify, settings.allow_partial],
                settings.excluded_paths,
                settings.exempt_paths,
                documents,
            ])
            .to_string(),
        );
        let checks =
            Vec::from_iter(review.checks.iter().map(|it| [it.name().into(), it.configuration()]));
        let shown = Vec::from_iter(plan.shown().map(|(file, is_whole)| (file.path(), is_whole)));
        let diff = serde_json::json!([basis, plan.packet, checks, excluded, shown]);
        let all = serde_json::json!([
            [basis, plan.packet],
            [pins.merge_base, pins.head],
            plan.change.manifest.as_ref().map(Manifest::snapshot_id),
            checks,
            excluded,
            dismissed,
            settings.full,
        ]);
        Self {
            fingerprint: Digest::of(all.to_string()),
            basis: plan.change.ledger.cursor.and(Some(basis)),
            diff: Digest::of(diff.to_string()),
        }
    }
}
