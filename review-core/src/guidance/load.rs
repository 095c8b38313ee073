//! Reads guidance and policy. [`TrustedCommit`] can see no other tree than the trusted commit's.

use std::collections::BTreeSet;

use super::{
    Globs, Guidance, Missing, Policy, Unreadable,
    conventions::{Conventions, IN_ANY_FOLDER, IN_THE_ROOT},
    files::{Files, GuidanceSources},
    room::Room,
    rule::FORMATS,
    skills::{self, Home, MAIN_SKILLS},
};
use crate::{
    change::{CommitId, RepoPath},
    finding::Severity,
    notes::Notes,
    role::RoleName,
    settings::Settings,
    snapshot::{Blob, Snapshot, SourceError, Tree},
    view::ViewFilter,
};

const HOME: &str = ".review";
const OLDER_HOME: &str = ".pruefer";
const POLICY_NAMES: [&str; 7] = [
    "config.yaml",
    "config.yml",
    "config.json",
    "policy.yaml",
    "policy.yml",
    "review.yaml",
    "review.yml",
];
/// Where the policy is looked for if neither folder has one.
const POLICIES_IN_THE_ROOT: [&str; 2] = [".review.yaml", ".review.yml"];

type Read = Result<Option<Blob>, SourceError>;

/// The trusted commit.
pub(crate) struct TrustedCommit<'a> {
    snapshot: &'a dyn Snapshot,
    commit: Option<&'a CommitId>,
}

/// A repository's guidance and policy, as they are being read.
pub(crate) struct GuidanceLoader<'a> {
    files: Files<'a>,
    root: Home,
}

/// What a policy decides beside the settings that it narrows.
pub(crate) struct AppliedPolicy {
    /// The severity from which the team wants a finding to fail any flow.
    pub(crate) fail_on: Option<Severity>,
    pub(crate) excluded: Globs,
    pub(crate) filter: ViewFilter,
}

/// Those whom guidance is for.
pub(crate) struct Audience {
    /// The most that one of their prompts can hold.
    prompt_bytes: usize,
    /// The roles that a skill can name.
    roles: Vec<String>,
}

impl Audience {
    /// Creates an audience of the built-in roles and the `extra` ones. The grouper gets no guidance.
    pub(crate) fn new<'r>(
        prompt_bytes: usize,
        extra: impl IntoIterator<Item = &'r RoleName>,
    ) -> Self {
        let all = RoleName::built_in().chain(extra.into_iter().cloned());
        let names = all.filter(|role| *role != RoleName::Grouper).map(|role| role.to_string());
        Self { prompt_bytes, roles: BTreeSet::from_iter(names).into_iter().collect() }
    }
}

/// Whether an edit to `path` would change later reviews, by its name alone.
pub(crate) fn is_guidance_file(path: &RepoPath) -> bool {
    let path = path.as_bytes();
    let is = |rest: &[u8], name: &str| rest.eq_ignore_ascii_case(name.as_bytes());
    let is_under = |rest: &[u8], name: &str| {
        let parts = rest.split_at_checked(name.len());
        parts.is_some_and(|(start, after)| is(start, name) && matches!(after, [] | [b'/', ..]))
    };
    let counts_anywhere = |rest: &[u8]| {
        is_under(rest, HOME)
            || FORMATS.iter().any(|format| format.nests && is_under(rest, format.folder))
            || IN_ANY_FOLDER.iter().any(|name| is(rest, name))
    };
    counts_anywhere(path)
        || memchr::memchr_iter(b'/', path).any(|slash| counts_anywhere(&path[slash + 1..]))
        || is_under(path, OLDER_HOME)
        || FORMATS.iter().any(|format| is_under(path, format.folder) || is(path, format.home))
        || IN_THE_ROOT.iter().chain(&POLICIES_IN_THE_ROOT).any(|name| is(path, name))
}

impl<'a> TrustedCommit<'a> {
    pub(crate) fn new(snapshot: &'a dyn Snapshot, commit: Option<&'a CommitId>) -> Self {
        Self { snapshot, commit }
    }

    pub(crate) async fn read_many(&self, paths: &[RepoPath], limit: usize) -> Vec<Read> {
        self.snapshot.read_many(Tree::Trusted, paths, limit).await
    }

    pub(crate) async fn rules(&self) -> GuidanceLoader<'a> {
        GuidanceLoader::open(Files::new(self.snapshot, Tree::Trusted, self.commit)).await
    }
}

impl<'a> GuidanceLoader<'a> {
    /// Those on the new side of `draft`. Nobody has reviewed them, so no verdict may rest on them.
    pub(crate) async fn of_draft(draft: &'a dyn Snapshot) -> Self {
        Self::open(Files::new(draft, Tree::New, None)).await
    }

    /// Narrows `settings` by the repository's policy, as far as that can be read. It fails if the
    /// operator's own `excluded_paths` are bad.
    pub(crate) async fn apply_policy(
        &mut self,
        settings: &mut Settings,
    ) -> Result<AppliedPolicy, Unreadable> {
        let (files, mut fail_on) = (&mut self.files, None);
        let in_home = |home: &'static str| {
            let home = Some(RepoPath::in_folder(None, home));
            let paths = self.root.entries.iter().map(|entry| &entry.path);
            paths.filter(move |it| {
                it.parent() == home && POLICY_NAMES.contains(&&*it.lowercase_name())
            })
        };
        let home = if in_home(HOME).next().is_some() { HOME } else { OLDER_HOME };
        let mut paths = Vec::from_iter(in_home(home).cloned());
        if paths.is_empty() && files.sources.missing().is_none() {
            paths = files
                .present(POLICIES_IN_THE_ROOT.map(|name| RepoPath::in_folder(None, name)).into())
                .await;
        }
        for path in &paths {
            let Some(file) = files.require(path, Policy::MAX_BYTES).await else { continue };
            let mut policy = Policy::parse_leniently(&file.bytes);
            policy.slips.drain(..).for_each(|slip| files.notes.degrade(format!("{path}: {slip}")));
            for fault in &policy.faults {
                files.gap(Missing::Unusable, path, format!("{path} has a fault: {fault}"));
            }
            policy.narrow(settings).iter().for_each(|warning| files.warn(path, warning));
            fail_on = fail_on.into_iter().chain(policy.fail_on()).min();
        }
        // Nothing else has been read yet, and a folder that could not be listed may hold a policy.
        files.sources.finish_policy();

        let excluded = Globs::new(&settings.excluded_paths)?;
        let (globs, broken) = (excluded.clone(), files.sources.broken_policy_files());
        // A broken policy may have meant to exclude anything, so then only the policy itself is shown.
        let filter = ViewFilter::new(move |path| match &broken {
            Some(policy_files) => !policy_files.contains(path),
            None => globs.matches(path),
        });
        files.filter = Some(filter.clone());
        Ok(AppliedPolicy { fail_on, excluded, filter })
    }

    /// Every layer that applies to a change of `changed`.
    pub(crate) async fn guidance(
        self,
        settings: &Settings,
        changed: &[&RepoPath],
        audience: &Audience,
        notes: &mut Notes,
    ) -> (Guidance, GuidanceSources) {
        let Self { mut files, root } = self;
        let mut found = Vec::new();
        if let Some(path) = root.first_of(&MAIN_SKILLS) {
            found.extend(skills::main(&mut files, path).await);
        }
        let (folders, mut homes) = (folders_above(changed), vec![root]);
        for folder in files.holding(HOME, &folders).await {
            let entries = files.list(&RepoPath::in_folder(Some(&folder), HOME), |_| true).await;
            homes.push(Home { folder: Some(folder), entries });
        }
        skills::add_further(&mut found, &mut files, &homes, changed, &audience.roles).await;

        let mut guidance = Guidance::new(&settings.guidance, settings.guidance_mode);
        let (room, cap) = (Room::new(audience.prompt_bytes), settings.max_convention_bytes);
        room.lay_skills(&found, &mut guidance, &mut files);
        if cap > 0 {
            let conventions = Conventions::find(&mut files, &folders, changed, &found).await;
            room.lay_conventions(conventions, cap, &mut guidance, &mut files);
        }
        homes.iter().for_each(|home| home.report_strays(&mut files));
        notes.extend(files.notes);
        (guidance, files.sources)
    }

    async fn open(mut files: Files<'a>) -> Self {
        let mut entries = Vec::new();
        for home in [HOME, OLDER_HOME] {
            entries.extend(files.list(&RepoPath::in_folder(None, home), |_| true).await);
        }
        Self { files, root: Home { folder: None, entries } }
    }
}

/// The root, which is `None`, and each folder above one of `paths`, outermost first.
fn folders_above(paths: &[&RepoPath]) -> Vec<Option<RepoPath>> {
    let by_depth: BTreeSet<_> = paths.iter().flat_map(|path| path.folders().enumerate()).collect();
    [None].into_iter().chain(by_depth.into_iter().map(|(_, folder)| Some(folder))).collect()
}
