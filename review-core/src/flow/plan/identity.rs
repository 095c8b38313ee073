//! Tells whether two reviews would come to the same verdict.

use super::Plan;
use crate::{change::Digest, reviewer::Profile, role::RoleName, workspace::Manifest};

impl Plan {
    /// Sets and returns the identity of all that decides a verdict and that the change's author cannot edit
    /// without a push. The title and threads are left out, so that editing them buys no second try.
    pub(in crate::flow) fn identify(
        &mut self,
        flow: &str,
        profiles: &[(&RoleName, Profile)],
    ) -> Digest {
        let (settings, pins) = (&self.settings, &self.change.pins);
        let mut dismissed: Vec<_> = self
            .change
            .dismissals
            .iter()
            .map(|dismissal| (&dismissal.id, dismissal.severity))
            .collect();
        dismissed.sort();
        dismissed.dedup();
        let excluded: Vec<_> = self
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
                self.guidance.identity(),
                Vec::from_iter(profiles.iter().map(identity)),
                Vec::from_iter(self.criteria.filters.iter().map(|filter| filter.name())),
                [
                    settings.fail_on.threshold(),
                    settings.request_changes_threshold,
                    self.team_fail_on
                ],
                [settings.max_diff_bytes, settings.max_parts, settings.passes],
                [settings.verify, settings.allow_partial],
                settings.excluded_paths,
                settings.exempt_paths,
                documents,
            ])
            .to_string(),
        );
        let facts = serde_json::json!([
            [basis, self.packet],
            [pins.merge_base, pins.head],
            self.change.manifest.as_ref().map(Manifest::snapshot_id),
            self.checks,
            excluded,
            dismissed,
            settings.full,
        ]);
        self.basis = self.change.cursor.and(Some(basis));
        *self.fingerprint.insert(Digest::of(facts.to_string()))
    }
}
