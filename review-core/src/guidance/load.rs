//! Loads the policy and then the guidance of a repository.

use std::collections::BTreeSet;

use super::{
    Globs, Guidance, Missing, Policy, Unreadable,
    budget::Budget,
    conventions::{ConventionFinder, IN_ANY_FOLDER, IN_THE_ROOT},
    files::{FileReader, GuidanceSources},
    rule::FORMATS,
    skills::{self, MAIN_SKILLS, ReviewDirectory},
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

/// The directory in which a repository keeps its review policy and its skills (files of review guidance).
const REVIEW_DIRECTORY: &str = ".review";
/// An older name for `.review`, which is still read in the repository's root.
const LEGACY_DIRECTORY: &str = ".pruefer";
/// The file names that a policy can have inside the root's `.review` or `.pruefer` directory.
const POLICY_NAMES: [&str; 7] = [
    "config.yaml",
    "config.yml",
    "config.json",
    "policy.yaml",
    "policy.yml",
    "review.yaml",
    "review.yml",
];
/// The policy files that are looked for if neither `.review` nor `.pruefer` contains a policy.
const POLICIES_IN_THE_ROOT: [&str; 2] = [".review.yaml", ".review.yml"];

type ReadResult = Result<Option<Blob>, SourceError>;

/// Read access to the trusted commit, which is the tip of the base branch. This type cannot read the change's
/// own files, so the change cannot supply its own guidance or policy.
pub(crate) struct TrustedCommit<'a> {
    snapshot: &'a dyn Snapshot,
    commit: Option<&'a CommitId>,
}

/// Loads a repository's policy and guidance. Call `apply_policy` before `guidance`, so that excluded files
/// are not used as guidance.
pub(crate) struct GuidanceLoader<'a> {
    files: FileReader<'a>,
    root: ReviewDirectory,
}

/// The results of applying a policy, other than the changes to the `Settings`.
pub(crate) struct AppliedPolicy {
    /// The lowest severity that fails a review, if the repository's policy sets one. It applies to every kind
    /// of review, whereas `Settings::fail_on` applies only to an ordinary review by one reviewer.
    pub(crate) fail_on: Option<Severity>,
    /// The paths that the operator or the policy excludes from the review.
    pub(crate) excluded: Globs,
    /// The filter that hides excluded files from reviewers and masks secrets.
    pub(crate) filter: ViewFilter,
}

/// The reviewer roles that will receive the guidance, and the size limit of their prompts.
pub(crate) struct Audience {
    /// The maximum size of a prompt, in bytes.
    prompt_bytes: usize,
    /// The role names that a skill may list under `roles` in its frontmatter.
    roles: Vec<String>,
}

impl Audience {
    /// Creates an audience of the built-in roles and the `extra` roles. The role that groups duplicate
    /// findings is omitted, because it receives no guidance.
    pub(crate) fn new<'r>(
        prompt_bytes: usize,
        extra: impl IntoIterator<Item = &'r RoleName>,
    ) -> Self {
        let all = RoleName::built_in().chain(extra.into_iter().cloned());
        let names = all.filter(|role| *role != RoleName::Grouper).map(|role| role.to_string());
        Self { prompt_bytes, roles: BTreeSet::from_iter(names).into_iter().collect() }
    }
}

/// Returns whether `path` is a guidance or policy file, judging only by the path. Editing such a file affects
/// later reviews.
pub fn is_guidance_file(path: &RepoPath) -> bool {
    let path = path.as_bytes();
    let equals = |rest: &[u8], name: &str| rest.eq_ignore_ascii_case(name.as_bytes());
    let is_under = |rest: &[u8], name: &str| {
        let parts = rest.split_at_checked(name.len());
        parts.is_some_and(|(start, after)| equals(start, name) && matches!(after, [] | [b'/', ..]))
    };
    let is_guidance_in_any_folder = |rest: &[u8]| {
        is_under(rest, REVIEW_DIRECTORY)
            || FORMATS
                .iter()
                .any(|format| format.allowed_in_packages && is_under(rest, format.folder))
            || IN_ANY_FOLDER.iter().any(|name| equals(rest, name))
    };
    is_guidance_in_any_folder(path)
        || memchr::memchr_iter(b'/', path)
            .any(|slash| is_guidance_in_any_folder(&path[slash + 1..]))
        || is_under(path, LEGACY_DIRECTORY)
        || FORMATS
            .iter()
            .any(|format| is_under(path, format.folder) || equals(path, format.tool_folder))
        || IN_THE_ROOT.iter().chain(&POLICIES_IN_THE_ROOT).any(|name| equals(path, name))
}

impl<'a> TrustedCommit<'a> {
    pub(crate) fn new(snapshot: &'a dyn Snapshot, commit: Option<&'a CommitId>) -> Self {
        Self { snapshot, commit }
    }

    pub(crate) async fn read_many(&self, paths: &[RepoPath], limit: usize) -> Vec<ReadResult> {
        self.snapshot.read_many(Tree::Trusted, paths, limit).await
    }

    /// Creates a loader for the guidance and policy in the trusted commit.
    pub(crate) async fn guidance_loader(&self) -> GuidanceLoader<'a> {
        GuidanceLoader::open(FileReader::new(self.snapshot, Tree::Trusted, self.commit)).await
    }
}

impl<'a> GuidanceLoader<'a> {
    /// Creates a loader that reads the guidance and policy from the changed code (`Tree::New`) of `draft`,
    /// instead of from the base branch.
    ///
    /// These files have not been reviewed, so a verdict that uses them must not be used to allow a merge.
    pub(crate) async fn of_draft(draft: &'a dyn Snapshot) -> Self {
        Self::open(FileReader::new(draft, Tree::New, None)).await
    }

    /// Applies the readable parts of the repository's policy to `settings`. Errors in the policy are recorded
    /// in the `GuidanceSources`.
    ///
    /// Fails only if the operator's own `excluded_paths` are invalid.
    pub(crate) async fn apply_policy(
        &mut self,
        settings: &mut Settings,
    ) -> Result<AppliedPolicy, Unreadable> {
        let (files, mut fail_on) = (&mut self.files, None);
        let policies_in = |directory: &'static str| {
            let directory = Some(RepoPath::in_folder(None, directory));
            let paths = self.root.entries.iter().map(|entry| &entry.path);
            paths.filter(move |it| {
                it.parent() == directory && POLICY_NAMES.contains(&&*it.lowercase_name())
            })
        };
        let directory = if policies_in(REVIEW_DIRECTORY).next().is_some() {
            REVIEW_DIRECTORY
        } else {
            LEGACY_DIRECTORY
        };
        let mut paths = Vec::from_iter(policies_in(directory).cloned());
        if paths.is_empty() && files.sources.missing().is_none() {
            paths = files
                .existing_paths(
                    POLICIES_IN_THE_ROOT.map(|name| RepoPath::in_folder(None, name)).into(),
                )
                .await;
        }
        for path in &paths {
            let Some(file) = files.require(path, Policy::MAX_BYTES).await else { continue };
            let mut policy = Policy::parse_leniently(&file.bytes);
            policy
                .minor_errors
                .drain(..)
                .for_each(|error| files.notes.degrade(format!("{path}: {error}")));
            for error in &policy.blocking_errors {
                files.record_missing(
                    Missing::Unusable,
                    path,
                    format!("{path} has a fault: {error}"),
                );
            }
            policy.narrow(settings).iter().for_each(|warning| files.warn(path, warning));
            fail_on = fail_on.into_iter().chain(policy.fail_on()).min();
        }
        // Every error so far counts as a policy error. No guidance has been read yet, and a folder that could
        // not be listed may contain a policy.
        files.sources.finish_policy();

        let excluded = Globs::new(&settings.excluded_paths)?;
        let (globs, broken) = (excluded.clone(), files.sources.broken_policy_files());
        // An invalid policy might have been meant to exclude any file. In that case, hide everything except
        // the policy files.
        let filter = ViewFilter::new(move |path| match &broken {
            Some(policy_files) => !policy_files.contains(path),
            None => globs.matches(path),
        });
        files.filter = Some(filter.clone());
        Ok(AppliedPolicy { fail_on, excluded, filter })
    }

    /// Loads all guidance that applies to the `changed` paths, and adds any warnings to `notes`. Also returns
    /// a record of the files that were read.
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
            found.extend(skills::load_main(&mut files, path).await);
        }
        let (folders, mut directories) = (parent_folders(changed), vec![root]);
        for folder in files.folders_containing(REVIEW_DIRECTORY, &folders).await {
            let entries =
                files.list(&RepoPath::in_folder(Some(&folder), REVIEW_DIRECTORY), |_| true).await;
            directories.push(ReviewDirectory { folder: Some(folder), entries });
        }
        skills::add_additional(&mut found, &mut files, &directories, changed, &audience.roles)
            .await;

        let mut guidance = Guidance::new(&settings.guidance, settings.guidance_mode);
        let (budget, convention_limit) =
            (Budget::new(audience.prompt_bytes), settings.max_convention_bytes);
        budget.add_skills(&found, &mut guidance, &mut files);
        if convention_limit > 0 {
            let conventions = ConventionFinder::find(&mut files, &folders, changed, &found).await;
            budget.add_conventions(conventions, convention_limit, &mut guidance, &mut files);
        }
        directories.iter().for_each(|directory| directory.report_ignored_files(&mut files));
        notes.extend(files.notes);
        (guidance, files.sources)
    }

    /// Creates a loader, and lists the `.review` and `.pruefer` directories in the repository's root.
    async fn open(mut files: FileReader<'a>) -> Self {
        let mut entries = Vec::new();
        for directory in [REVIEW_DIRECTORY, LEGACY_DIRECTORY] {
            entries.extend(files.list(&RepoPath::in_folder(None, directory), |_| true).await);
        }
        Self { files, root: ReviewDirectory { folder: None, entries } }
    }
}

/// Returns the root (`None`) followed by every parent folder of `paths`, sorted by depth.
fn parent_folders(paths: &[&RepoPath]) -> Vec<Option<RepoPath>> {
    let mut folders = RepoPath::all_folders(paths.iter().copied());
    folders.sort_by_cached_key(|folder| memchr::memchr_iter(b'/', folder.as_bytes()).count());
    [None].into_iter().chain(folders.into_iter().map(Some)).collect()
}
