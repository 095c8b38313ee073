//! From a captured change to everything that its reviewers will be told.

use std::{collections::HashSet, sync::Arc};

use super::{
    Error, Review,
    exemptions::Exemptions,
    selection::{self, Selection},
};
use crate::{
    change::{CommitId, Diff, Digest, FileDiff, RepoPath},
    finding::Severity,
    guidance::{
        AppliedPolicy, Audience, Globs, Guidance, GuidanceLoader, GuidanceSources, Missing,
        TrustedCommit, is_guidance_file,
    },
    ledger::{CurrentChange, IncrementalReview, Revision},
    notes::Notes,
    report::{Blocker, Carried, Cause, Coverage, Omitted, Scope},
    settings::Settings,
    source::{Change, Snapshot},
    text,
    verdict::Threshold,
    verdict::Triage,
    view::View,
    workspace::{ChangeKind, Manifest},
};

/// A change, with the trusted commit's policy and guidance applied. No later step alters it.
pub(super) struct ReviewPlan {
    pub(super) change: Change,
    /// All that reviewers may see of the change.
    pub(super) view: View,
    pub(super) packet: Digest,
    /// The operator's, narrowed by the policy.
    pub(super) settings: Settings,
    pub(super) guidance: Guidance,
    pub(super) sources: GuidanceSources,
    /// The policy's own `fail_on`, which binds every flow.
    pub(super) team_fail_on: Option<Severity>,
    pub(super) selection: Selection,
    pub(super) triage: Triage,
    pub(super) exemptions: Exemptions,
    pub(super) excluded: Globs,
    pub(super) notes: Notes,
    pub(super) skip: Option<Skip>,
}

/// Why no reviewer is to read a change.
pub(super) struct Skip {
    pub(super) kind: SkipKind,
    pub(super) reason: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SkipKind {
    /// The operator's own rule on labels or authors. Only this skips without a look at the ledger.
    Outright,
    /// A draft, a closed pull request, or the policy's rule on labels or authors.
    Chosen,
    /// The change has no file for a reviewer.
    Empty,
}

impl ReviewPlan {
    /// Takes the rules from the trusted commit, or from `draft`, which only a preview or a trial has.
    pub(super) async fn new(
        draft: Option<&dyn Snapshot>,
        mut change: Change,
        review: &Review,
        threshold: Threshold,
        audience: &Audience,
    ) -> Result<Self, Error> {
        let mut notes =
            Notes { warnings: std::mem::take(&mut change.warnings), degraded: Vec::new() };
        for line in std::mem::take(&mut change.degraded) {
            notes.warnings.retain(|warning| *warning != line);
            notes.degrade(line);
        }
        let mut settings = review.settings.clone();
        let trusted = TrustedCommit::new(&*change.snapshot, change.pins.trusted.as_ref());
        let mut rules = match draft {
            Some(draft) => GuidanceLoader::of_draft(draft).await,
            None => trusted.rules().await,
        };
        let AppliedPolicy { fail_on: team_fail_on, excluded, filter } = rules
            .apply_policy(&mut settings)
            .await
            .map_err(|error| Error::Settings(format!("excluded_paths: {error}")))?;

        let captured = std::mem::take(&mut change.diff);
        let (diff, selection) =
            selection::select(captured, &change, &excluded, &trusted, &mut notes).await;
        change.diff = diff.clone();
        let view = View::new(Arc::clone(&change.snapshot), &diff, filter);
        let paths: Vec<_> = selection
            .selected
            .iter()
            .flat_map(|&index| diff.files()[index].entries())
            .map(|entry| &entry.path)
            .collect();
        let (guidance, sources) = rules.guidance(&settings, &paths, audience, &mut notes).await;

        notes.warnings.extend(edits_guidance(&diff, &sources));
        if let Some(path) = change.manifest.as_ref().and_then(only_staged) {
            notes.degrade(format!(
                "what is staged in {path} is undone in the work tree, so only a review of the index sees it"
            ));
        }

        let exemptions = Exemptions::new(&settings, &review.checks, &mut notes)?;
        let mut triage = Triage {
            threshold: threshold
                .failing_from(team_fail_on)
                .requesting_changes_from(settings.request_changes_threshold),
            checks: review.checks.iter().map(|check| check.name().into()).collect(),
            filters: review.filters.clone(),
        };
        if !exemptions.is_empty() {
            triage.filters.push(Arc::new(exemptions.clone()));
        }
        let (packet, skip) =
            (diff.packet_sha256(), skip(&change, &review.settings, &settings, &selection));
        Ok(Self {
            change,
            view,
            packet,
            settings,
            guidance,
            sources,
            team_fail_on,
            selection,
            triage,
            exemptions,
            excluded,
            notes,
            skip,
        })
    }

    /// The files that a reviewer is to answer for.
    pub(super) fn files(&self) -> impl Iterator<Item = &FileDiff> {
        self.selection.selected.iter().map(|&index| &self.change.diff.files()[index])
    }

    /// Returns those files as a reviewer is shown them, each with whether that is its own diff.
    pub(super) fn shown(&self) -> impl Iterator<Item = (&FileDiff, bool)> {
        let Selection { selected, shown_instead, .. } = &self.selection;
        let shown =
            |(index, file)| shown_instead.get(index).map_or((file, true), |part| (part, false));
        selected.iter().zip(self.files()).map(shown)
    }

    /// Returns the change as the ledger compares earlier findings with it.
    pub(super) fn head(&self) -> CurrentChange<'_> {
        let Change { pins, diff, snapshot, manifest, .. } = &self.change;
        let commits = pins.merge_base.clone().zip(pins.head.clone()).filter(|_| manifest.is_none());
        CurrentChange {
            revision: commits.map(|(merge_base, head)| Revision { merge_base, head }),
            diff,
            packet: self.packet,
            snapshot,
            commits: self.change.history(),
            omitted: self
                .selection
                .omitted
                .iter()
                .filter(|it| it.excluded)
                .map(|it| &it.path)
                .collect(),
            excluded: &self.excluded,
            is_listed: self.change.unlisted_files == 0,
        }
    }

    /// Returns the coverage of a review that reads every selected file but those in `omitted`, or takes
    /// them over from an earlier one.
    pub(super) fn coverage(
        &self,
        mut omitted: Vec<Omitted>,
        incremental: Option<&IncrementalReview>,
    ) -> Coverage {
        omitted.sort_by(|a, b| a.path.cmp(&b.path));
        let left_out = HashSet::<_>::from_iter(omitted.iter().map(|omitted| &omitted.path));
        let reviewed = self.files().map(FileDiff::path).filter(|path| !left_out.contains(path));
        let name = |path: &RepoPath| path.to_string_lossy().into_owned();
        let carried = incremental.filter(|it| !it.carried.is_empty()).map(
            |IncrementalReview { from, carried, .. }| {
                let files = self.files().map(FileDiff::path).filter(|path| carried.contains(path));
                Carried { from: from.clone(), files: files.map(name).collect() }
            },
        );
        Coverage {
            reviewed: reviewed.map(name).collect(),
            unlisted: self.change.unlisted_files,
            degraded: self.notes.degraded.clone(),
            missing_guidance: self.sources.missing(),
            carried,
            omitted,
        }
    }

    pub(super) fn scope(&self) -> Scope {
        let Change { pins, manifest, .. } = &self.change;
        // Stored snapshot ids are made of these very words.
        let spelt = |id: &Option<CommitId>| {
            id.as_ref().map_or("None".into(), |id| format!("Some(CommitId(\"{id}\"))"))
        };
        let committed = || {
            Digest::of(format!("{} {} {}", spelt(&pins.merge_base), spelt(&pins.head), self.packet))
        };
        let has_edits = |manifest: &Manifest| {
            manifest
                .entries()
                .iter()
                .any(|entry| entry.staged.is_some() || entry.unstaged.is_some())
        };
        Scope {
            base: pins.trusted.clone(),
            merge_base: pins.merge_base.clone(),
            head: pins.head.clone(),
            snapshot_id: Some(manifest.clone().map_or_else(committed, |manifest| {
                manifest.with_context(&self.settings.context).snapshot_id()
            })),
            packet_sha256: Some(self.packet),
            repository: self.change.repository.clone(),
            base_name: self.change.base_name.clone(),
            head_name: self.change.head_name.clone(),
            uncommitted: manifest.as_ref().is_some_and(has_edits),
            cursor: self.change.ledger.cursor,
            pull_request: None,
        }
    }

    /// Fails if a part of the policy that excludes or tightens could not be read. A change of nothing
    /// but the broken file is let through, or it could never be mended.
    pub(super) fn require_policy(&self) -> Result<(), Blocker> {
        let Some((faults, missing)) = self.sources.policy_faults() else { return Ok(()) };
        let broken = self.sources.broken_policy_files().unwrap_or_default();
        let mends = |file: &FileDiff| file.entries().any(|entry| broken.contains(&entry.path));
        let retryable = missing == Missing::Unavailable;
        if !retryable
            && self.change.unlisted_files == 0
            && self.change.diff.files().iter().all(mends)
        {
            return Ok(());
        }
        let advice = if retryable {
            ""
        } else {
            "\nMend it on the base branch. A change to that file alone is still reviewed."
        };
        let message =
            format!("nothing was sent, because the policy decides what may be:\n{faults}{advice}");
        Err(Blocker { retryable, ..Blocker::new(Cause::PolicyUnreadable, message) })
    }

    /// Fails as [`Self::require_policy`] does, or if the operator requires guidance that is missing. A change of nothing but the broken
    /// files is let through, or they could never be mended.
    pub(super) fn require_rules(&self) -> Result<(), Blocker> {
        self.require_policy()?;
        let Some(missing) = self.sources.missing().filter(|_| self.settings.require_guidance)
        else {
            return Ok(());
        };
        let mends =
            |file: &FileDiff| file.entries().any(|entry| self.sources.is_broken(&entry.path));
        if missing == Missing::Unusable && self.change.diff.files().iter().all(mends) {
            return Ok(());
        }
        let complaints = Vec::from_iter(self.sources.complaints()).join("\n");
        let message =
            format!("require_guidance is set, and some guidance is missing:\n{complaints}");
        let retryable = missing == Missing::Unavailable;
        Err(Blocker { retryable, ..Blocker::new(Cause::GuidanceMissing, message) })
    }
}

fn skip(
    change: &Change,
    operators: &Settings,
    narrowed: &Settings,
    selection: &Selection,
) -> Option<Skip> {
    let by_rule = |settings: &Settings| {
        let is_in =
            |name: &&String, list: &[String]| list.iter().any(|it| it.eq_ignore_ascii_case(name));
        let author = change.author.as_ref().filter(|it| is_in(it, &settings.excluded_authors));
        let label = change.labels.iter().find(|it| is_in(it, &settings.excluded_labels));
        let author = author.map(|author| format!("the author {author} is excluded"));
        author.or(label.map(|label| format!("the label {label:?} is excluded")))
    };
    let is_empty = selection.selected.is_empty()
        && change.unlisted_files == 0
        && selection.omitted.iter().all(|it| it.excluded);
    let empty = || match selection.omitted.is_empty() {
        true => {
            let committed = if change.manifest.is_none() { "committed " } else { "" };
            format!(
                "no {committed}changes relative to {}",
                change.base_name.as_deref().unwrap_or("the base")
            )
        }
        false => "every changed path is excluded".into(),
    };
    let skip = |kind, reason: Option<String>| reason.map(|reason| Skip { kind, reason });
    let chosen = skip(SkipKind::Outright, by_rule(operators))
        .or(skip(SkipKind::Chosen, change.skip.clone().or(by_rule(narrowed))));
    chosen.filter(|_| !narrowed.force).or(skip(SkipKind::Empty, is_empty.then(empty)))
}

/// The warning for a change that edits what later reviews will obey.
fn edits_guidance(diff: &Diff, sources: &GuidanceSources) -> Option<String> {
    let is_guidance = |path| is_guidance_file(path) || sources.has(path);
    let mut edited =
        diff.files().iter().filter(|file| file.entries().any(|entry| is_guidance(&entry.path)));
    let path = edited.next()?.path();
    let others = match edited.count() {
        0 => String::new(),
        others => format!(" and {}", text::count(others, "other file")),
    };
    Some(format!(
        "this change edits review guidance or policy ({path}{others}); that takes effect after merging"
    ))
}

/// The first path whose staged edit the work tree takes back, so that the diff does not show it.
fn only_staged(manifest: &Manifest) -> Option<&RepoPath> {
    let entry = manifest.entries().iter().find(|entry| {
        entry.reviewed.change == ChangeKind::Unchanged
            && entry.staged.as_ref().is_some_and(|staged| staged.file.is_some())
            && entry.unstaged.is_some()
    });
    entry.map(|entry| &entry.path)
}
