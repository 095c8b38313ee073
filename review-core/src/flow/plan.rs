//! Applies policy and guidance to a captured change, and decides what its reviewers will be shown.

use std::{collections::HashSet, sync::Arc};

use super::{
    Error, Review,
    exemptions::Exemptions,
    selection::{self, Selection},
};
use crate::{
    change::{CommitId, Diff, Digest, FileDiff, RepoPath},
    dependencies::Dependencies,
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

/// A change, with the policy and guidance of the trusted commit (the tip of the base branch) applied. No
/// later step alters it.
pub(super) struct ReviewPlan {
    pub(super) change: Change,
    /// The filtered view of the repository. Reviewers can read files only through this view.
    pub(super) view: View,
    /// The packages that the lockfiles pin. `None` if the review has no store to take them from.
    pub(super) dependencies: Option<Arc<Dependencies>>,
    /// The SHA-256 of the change's diff.
    pub(super) packet: Digest,
    /// The operator's settings, after the repository's policy has tightened them.
    pub(super) settings: Settings,
    pub(super) guidance: Guidance,
    /// Records which guidance and policy files were read, and which were missing or broken.
    pub(super) sources: GuidanceSources,
    /// Whether the guidance and policy come from a draft, and not from the trusted commit.
    uses_draft: bool,
    /// The `fail_on` severity from the repository's policy. It applies in every kind of review, including the
    /// gate and the rounds.
    pub(super) policy_fail_on: Option<Severity>,
    pub(super) selection: Selection,
    /// The threshold and the filters that decide which findings count.
    pub(super) triage: Triage,
    pub(super) exemptions: Exemptions,
    /// The `excluded_paths` patterns of both the operator and the policy.
    pub(super) excluded: Globs,
    pub(super) notes: Notes,
    pub(super) skip: Option<Skip>,
}

/// The reason why no reviewer will read a change.
pub(super) struct Skip {
    pub(super) kind: SkipKind,
    pub(super) reason: String,
}

/// The cause of a skipped review. It decides whether the checks run and whether earlier findings count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SkipKind {
    /// The operator's settings exclude the label or the author. This is the only kind of skip that also
    /// ignores the open findings of earlier reviews.
    ByOperator,
    /// The pull request is a draft or is closed, or the repository's policy excludes the label or the author.
    BySourceOrPolicy,
    /// The change has no file for a reviewer to read.
    Empty,
}

impl ReviewPlan {
    /// Builds the plan with the guidance and policy of the trusted commit. If `draft` is given, they are read
    /// from that snapshot instead. Only a trial of unmerged guidance and a backtest pass a `draft`.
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
            None => trusted.guidance_loader().await,
        };
        let AppliedPolicy { fail_on: policy_fail_on, excluded, filter } = rules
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
        let dependencies = review.dependency_store.clone().map(|store| {
            let (files, timer) = (Arc::clone(&change.snapshot), Arc::clone(&review.timer));
            Arc::new(Dependencies::new(store, files, &view, &paths, timer))
        });
        let (guidance, sources) = rules.guidance(&settings, &paths, audience, &mut notes).await;

        if draft.is_none() {
            notes.warnings.extend(guidance_edit_warning(&diff, &sources));
        }
        if let Some(path) = change.manifest.as_ref().and_then(hidden_staged_edit) {
            notes.degrade(format!(
                "what is staged in {path} is undone in the work tree, so only a review of the index sees it"
            ));
        }

        let exemptions = Exemptions::new(&settings, &review.checks, &mut notes)?;
        let mut triage = Triage {
            threshold: threshold
                .failing_from(policy_fail_on)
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
            dependencies,
            packet,
            settings,
            guidance,
            sources,
            uses_draft: draft.is_some(),
            policy_fail_on,
            selection,
            triage,
            exemptions,
            excluded,
            notes,
            skip,
        })
    }

    /// Returns the changed files that are selected for review.
    pub(super) fn files(&self) -> impl Iterator<Item = &FileDiff> {
        self.selection.selected.iter().map(|&index| &self.change.diff.files()[index])
    }

    /// Returns the selected files as a reviewer sees them. The flag is `true` for a file's original diff, and
    /// `false` for a replacement such as an abridged diff.
    pub(super) fn shown(&self) -> impl Iterator<Item = (&FileDiff, bool)> {
        let Selection { selected, shown_instead, .. } = &self.selection;
        let shown =
            |(index, file)| shown_instead.get(index).map_or((file, true), |part| (part, false));
        selected.iter().zip(self.files()).map(shown)
    }

    /// Returns the change in the form that the `ledger` module needs to locate the findings of earlier
    /// reviews in the current code.
    pub(super) fn current_change(&self) -> CurrentChange<'_> {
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
            lists_every_file: self.change.unlisted_files == 0,
        }
    }

    /// Returns the `Coverage` (the lists of reviewed and omitted files) for a review of every selected file
    /// except those in `omitted`. `incremental` names the files that were not read again, because an earlier
    /// review's results for them still apply.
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
            ..Coverage::default()
        }
    }

    /// Returns the part of the report that identifies the reviewed commits and content.
    pub(super) fn scope(&self) -> Scope {
        let Change { pins, manifest, .. } = &self.change;
        // This text is hashed into snapshot ids that are stored, so its format must not change.
        let format_id = |id: &Option<CommitId>| {
            id.as_ref().map_or("None".into(), |id| format!("Some(CommitId(\"{id}\"))"))
        };
        let committed = || {
            Digest::of(format!(
                "{} {} {}",
                format_id(&pins.merge_base),
                format_id(&pins.head),
                self.packet
            ))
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
            forge: None,
        }
    }

    /// Fails if the repository's policy could not be read completely. The unread part might exclude files or
    /// tighten settings, so nothing may be sent to a reviewer.
    ///
    /// A change that edits only the broken policy file is allowed. Otherwise the file could never be fixed.
    pub(super) fn require_policy(&self) -> Result<(), Blocker> {
        let Some((errors, missing)) = self.sources.policy_errors() else { return Ok(()) };
        let broken = self.sources.broken_policy_files().unwrap_or_default();
        let edits_broken_file =
            |file: &FileDiff| file.entries().any(|entry| broken.contains(&entry.path));
        let retryable = missing == Missing::Unavailable;
        if !retryable
            && self.change.unlisted_files == 0
            && self.change.diff.files().iter().all(edits_broken_file)
        {
            return Ok(());
        }
        let advice = if retryable || self.uses_draft {
            ""
        } else {
            "\nFix it on the base branch. A change to that file alone is still reviewed."
        };
        let message = format!(
            "the policy cannot be read, so nothing is sent to a reviewer:\n{errors}{advice}"
        );
        Err(Blocker { retryable, ..Blocker::new(Cause::PolicyUnreadable, message) })
    }

    /// Fails if [`Self::require_policy`] fails, or if the operator requires guidance and some is missing.
    ///
    /// A change that edits only the broken guidance files is allowed. Otherwise they could never be fixed.
    pub(super) fn require_rules(&self) -> Result<(), Blocker> {
        self.require_policy()?;
        let Some(missing) = self.sources.missing().filter(|_| self.settings.require_guidance)
        else {
            return Ok(());
        };
        let edits_broken_file =
            |file: &FileDiff| file.entries().any(|entry| self.sources.is_broken(&entry.path));
        if missing == Missing::Unusable && self.change.diff.files().iter().all(edits_broken_file) {
            return Ok(());
        }
        let missing_messages = Vec::from_iter(self.sources.missing_messages()).join("\n");
        let message =
            format!("require_guidance is set, and some guidance is missing:\n{missing_messages}");
        let retryable = missing == Missing::Unavailable;
        Err(Blocker { retryable, ..Blocker::new(Cause::GuidanceMissing, message) })
    }
}

/// Returns the reason to skip the review, if there is one. The `force` setting overrides every reason except
/// an empty change.
fn skip(
    change: &Change,
    operator_settings: &Settings,
    effective_settings: &Settings,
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
        false if selection.omitted.iter().all(selection::is_nothing_new) => {
            "every edit was already pushed or merged".into()
        }
        false => "every changed path is excluded".into(),
    };
    let skip = |kind, reason: Option<String>| reason.map(|reason| Skip { kind, reason });
    let chosen = skip(SkipKind::ByOperator, by_rule(operator_settings))
        .or(skip(SkipKind::BySourceOrPolicy, change.skip.clone().or(by_rule(effective_settings))));
    chosen.filter(|_| !effective_settings.force).or(skip(SkipKind::Empty, is_empty.then(empty)))
}

/// Returns a warning if the change edits guidance or policy that later reviews will use.
fn guidance_edit_warning(diff: &Diff, sources: &GuidanceSources) -> Option<String> {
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

/// Returns the first path that is edited in git's index but has its original content in the work tree. The
/// diff of the work tree does not show such an edit.
fn hidden_staged_edit(manifest: &Manifest) -> Option<&RepoPath> {
    let entry = manifest.entries().iter().find(|entry| {
        entry.reviewed.change == ChangeKind::Unchanged
            && entry.staged.as_ref().is_some_and(|staged| staged.file.is_some())
            && entry.unstaged.is_some()
    });
    entry.map(|entry| &entry.path)
}
