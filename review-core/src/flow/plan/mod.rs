//! From a captured change to everything that its reviewers will be told.

mod identity;
mod subject;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Error, Review,
    exemptions::Exemptions,
    selection::{self, Selection},
};
use crate::{
    change::{Diff, Digest, FileDiff, RepoPath},
    finding::{Finding, Severity},
    guidance::{Audience, Globs, Guidance, Missing, Rules, Sources, Trusted, is_guidance_file},
    notes::Notes,
    prompt::{Outline, Reader, Revisit, Study},
    report::{Blocker, Cause, Omitted},
    settings::Settings,
    source::{Change, Snapshot},
    text,
    triage::{Bar, Criteria, Triage},
    workspace::{ChangeKind, Manifest},
};

/// A change, with the trusted commit's policy and guidance applied.
pub(super) struct Plan {
    pub(super) change: Change,
    /// What reviewers and grounding read: the change's snapshot, or a verified payload over it.
    pub(super) view: Arc<dyn Snapshot>,
    pub(super) packet: Digest,
    /// The operator's, narrowed by the policy.
    pub(super) settings: Settings,
    pub(super) guidance: Guidance,
    pub(super) sources: Sources,
    /// The policy's own `fail_on`, which binds every flow.
    pub(super) team_fail_on: Option<Severity>,
    pub(super) omitted: Vec<Omitted>,
    pub(super) notes: Notes,
    pub(super) criteria: Criteria,
    /// The findings of the operator's checks, of which reviewers are told.
    pub(super) facts: Vec<Finding>,
    pub(super) study: Study,
    pub(super) exemptions: Exemptions,
    excluded: Globs,
    /// The checks' names and configurations.
    checks: Vec<[String; 2]>,
    /// The indexes of the files to review.
    pub(super) selected: Vec<usize>,
    abridged: HashMap<usize, FileDiff>,
    /// What changed in the lockfiles, briefly.
    pub(super) lockfiles: String,
    fingerprint: Option<Digest>,
    /// The fingerprint without the change, on a pull request.
    pub(super) basis: Option<Digest>,
    /// What an earlier review still answers for. Those files are no longer selected.
    pub(super) revisit: Option<Revisit>,
}

impl Plan {
    pub(super) async fn new(
        change: Change,
        review: &Review,
        bar: Bar,
        audience: &Audience,
    ) -> Result<Self, Error> {
        Self::under(None, change, review, bar, audience).await
    }

    /// Takes the rules from `draft` if there is one, and else from the trusted commit. Only a
    /// [rehearsal](Self::rehearse) has a draft.
    async fn under(
        draft: Option<&dyn Snapshot>,
        mut change: Change,
        review: &Review,
        bar: Bar,
        audience: &Audience,
    ) -> Result<Self, Error> {
        let mut notes =
            Notes { warnings: std::mem::take(&mut change.warnings), degraded: Vec::new() };
        for line in std::mem::take(&mut change.degraded) {
            notes.warnings.retain(|warning| *warning != line);
            notes.degrade(line);
        }
        let mut settings = review.settings.clone();
        let trusted = Trusted::new(&*change.snapshot, change.pins.trusted.as_ref());
        let mut rules = match draft {
            Some(draft) => Rules::of_draft(draft).await,
            None => trusted.rules().await,
        };
        let team_fail_on = rules.apply_policy(&mut settings).await.and_then(|it| it.fail_on());
        let excluded = Globs::new(&settings.excluded_paths)
            .map_err(|error| Error::Settings(format!("excluded_paths: {error}")))?;

        let captured = std::mem::take(&mut change.diff);
        let (diff, Selection { selected, abridged, omitted, lockfiles }) =
            selection::select(captured, &change, &excluded, &trusted, &mut notes).await;
        change.diff = diff.clone();
        let paths: Vec<_> = selected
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

        let (view, packet) = (Arc::clone(&change.snapshot), diff.packet_sha256());
        let exemptions = Exemptions::new(&settings, review, &mut notes)?;
        let mut criteria = Criteria {
            bar: bar
                .failing_from(team_fail_on)
                .requesting_changes_at(settings.request_changes_threshold),
            checks: review.checks.iter().map(|check| check.name().into()).collect(),
            filters: review.filters.clone(),
        };
        if !exemptions.is_empty() {
            criteria.filters.push(Arc::new(exemptions.clone()));
        }
        Ok(Self {
            change,
            view,
            packet,
            settings,
            guidance,
            sources,
            team_fail_on,
            omitted,
            notes,
            criteria,
            facts: Vec::new(),
            study: Study::default(),
            exemptions,
            excluded,
            checks: review
                .checks
                .iter()
                .map(|check| [check.name().into(), check.configuration()])
                .collect(),
            selected,
            abridged,
            lockfiles,
            fingerprint: None,
            basis: None,
            revisit: None,
        })
    }

    /// A plan for a preview or an estimate. One that would be skipped says so, and has no files.
    pub(super) async fn rehearse(
        change: Change,
        review: &Review,
        audience: &Audience,
        draft: Option<&dyn Snapshot>,
    ) -> Result<Self, Error> {
        let bar = Bar::new(review.settings.fail_on);
        let mut plan = Self::under(draft, change, review, bar, audience).await?;
        if let Some(reason) = plan.skip_reason() {
            plan.notes.warnings.push(format!("nothing to review: {reason}"));
            plan.selected.clear();
        }
        for check in &review.checks[1..] {
            let found = check.run(&Vec::from_iter(plan.files()), &*plan.view).await;
            plan.facts.extend(found.into_iter().flatten().map(|fact| fact.stated_by(check.name())));
        }
        plan.facts.retain(|fact| !plan.exemptions.cover(fact));
        let warning = plan.study(review.outline.as_ref()).await;
        plan.notes.warnings.extend(warning);
        Ok(plan)
    }

    /// Reads the change by its syntax. The warning says what that had to do without.
    pub(super) async fn study(&mut self, outline: Option<&Arc<dyn Outline>>) -> Option<String> {
        let (outline, files) = (outline?, Vec::from_iter(self.files()));
        let languages: HashSet<_> =
            files.iter().filter_map(|file| outline.language(file.path())).collect();
        let omitted: HashSet<_> = self.omitted.iter().map(|omitted| omitted.path.clone()).collect();
        let (excluded, grammars) = (self.excluded.clone(), Arc::clone(outline));
        // What is kept out of the diff does not come in beside it.
        let wanted = Arc::new(move |path: &RepoPath| {
            grammars.language(path).is_some_and(|language| languages.contains(language))
                && !excluded.matches(path)
                && !omitted.contains(path)
        });
        let reader = Reader { outline: &**outline, snapshot: &*self.view, wanted };
        let (study, error) = Study::new(&files, &reader).await;
        self.study = study;
        error.map(|error| {
            format!("the prompt has no definitions or callers from other files: {error}")
        })
    }

    /// The files that a reviewer is to answer for.
    pub(super) fn files(&self) -> impl Iterator<Item = &FileDiff> {
        self.selected.iter().map(|&index| &self.change.diff.files()[index])
    }

    /// The same, as a reviewer is shown them.
    pub(super) fn shown(&self) -> impl Iterator<Item = &FileDiff> {
        self.selected
            .iter()
            .zip(self.files())
            .map(|(index, file)| self.abridged.get(index).unwrap_or(file))
    }

    pub(super) fn is_abridged(&self, file: &FileDiff) -> bool {
        self.abridged.values().any(|abridged| abridged.path() == file.path())
    }

    /// Why somebody chose that this change is not to be looked at, if so.
    pub(super) fn chosen_skip(&self) -> Option<String> {
        let (change, settings) = (&self.change, &self.settings);
        let listed = |name: &&String, list: &[String]| {
            list.iter().any(|listed| listed.eq_ignore_ascii_case(name))
        };
        let author =
            change.author.as_ref().filter(|author| listed(author, &settings.excluded_authors));
        let label = change.labels.iter().find(|label| listed(label, &settings.excluded_labels));
        let chosen = (change.skip.clone())
            .or(author.map(|author| format!("the author {author} is excluded")))
            .or(label.map(|label| format!("the label {label:?} is excluded")));
        chosen.filter(|_| !settings.force)
    }

    /// Why a reviewer has nothing to do, if so.
    pub(super) fn skip_reason(&self) -> Option<String> {
        let change = &self.change;
        if let Some(reason) = self.chosen_skip() {
            Some(reason)
        } else if !self.selected.is_empty()
            || change.unlisted_files > 0
            || self.omitted.iter().any(|omitted| !omitted.excluded)
        {
            None
        } else if self.omitted.is_empty() {
            let base = change.base_name.as_deref().unwrap_or("the base");
            Some(format!(
                "no {}changes relative to {base}",
                if change.manifest.is_none() { "committed " } else { "" }
            ))
        } else {
            Some("every changed path is excluded".into())
        }
    }

    /// Fails if the operator requires guidance that is missing. A change of nothing but the broken
    /// files is let through, or they could never be mended.
    pub(super) fn require_guidance(&self) -> Result<(), Blocker> {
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

    /// The warnings of a run that follows this plan, and the files that it would leave unreviewed.
    pub(super) fn forecast(&self) -> Vec<String> {
        let unreviewed = self.omitted.iter().filter(|omitted| !omitted.excluded);
        let unreviewed = unreviewed
            .map(|omitted| format!("{} would be unreviewed: {}", omitted.path, omitted.reason));
        self.notes.warnings.iter().cloned().chain(unreviewed).collect()
    }

    /// `last_pass` are the findings of the gate's previous report.
    pub(super) async fn triage(&self, last_pass: &[Finding]) -> Triage<'_> {
        let triage = Triage::new(&self.change, &*self.view, self.packet, &self.criteria, last_pass);
        match self.revisit.as_ref().and(self.last_on_its_basis()) {
            Some(earlier) => triage.await.reading_only(self.files().map(FileDiff::path), earlier),
            None => triage.await,
        }
    }
}

/// The warning for a change that edits what later reviews will obey.
fn edits_guidance(diff: &Diff, sources: &Sources) -> Option<String> {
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
