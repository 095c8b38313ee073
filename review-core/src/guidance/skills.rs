//! Finds the skills that apply to a change, in the repository's root and in its packages. A package is any
//! subfolder that has its own `.review` directory.

use super::{
    Mode, Provenance, Skill,
    files::{FileReader, relative_to_folder},
    scope::PathScope,
};
use crate::change::{Entry, RepoPath};

/// The possible paths of the main review skill, in order of preference.
pub(super) const MAIN_SKILLS: [&str; 3] = [
    ".review/skills/review/SKILL.md",
    ".review/skills/review.md",
    ".pruefer/skills/review/SKILL.md",
];
/// The maximum number of skills that are read in addition to the main review skill.
const MAX_SKILLS: usize = 100;

/// The contents of one folder's `.review` directory. For the root folder, this includes the legacy `.pruefer`
/// directory.
pub(super) struct ReviewDirectory {
    /// The folder that contains the `.review` directory, or `None` for the repository's root.
    pub(super) folder: Option<RepoPath>,
    pub(super) entries: Vec<Entry>,
}

/// A skill that has been read from the repository.
pub(super) struct LoadedSkill {
    pub(super) path: RepoPath,
    /// The path of the file after following symlinks.
    pub(super) resolved_path: RepoPath,
    pub(super) layer: Provenance,
    pub(super) text: String,
    /// The files that the skill applies to. Skills with the same text and roles are merged into one
    /// `LoadedSkill`, which then has the scope of each.
    pub(super) scopes: Vec<PathScope>,
}

/// Reads the main review skill from `path`. The main skill always applies. It is the only skill that may
/// replace the built-in guidance and the operator's guidance, instead of adding to them.
pub(super) async fn load_main(files: &mut FileReader<'_>, path: &RepoPath) -> Option<LoadedSkill> {
    let (skill, mut found) = read(files, path, "it is the repository's review skill").await?;
    if !skill.paths.is_empty() || !skill.roles.is_empty() {
        files.warn(path, "the review skill always applies, so its paths and roles are ignored");
    }
    (found.layer.mode, found.scopes) = (skill.mode, vec![PathScope::default()]);
    Some(found)
}

/// Appends to `found` every skill other than the main one that applies to the `changed` paths. Skills from
/// outer folders come first.
pub(super) async fn add_additional(
    found: &mut Vec<LoadedSkill>,
    files: &mut FileReader<'_>,
    directories: &[ReviewDirectory],
    changed: &[&RepoPath],
    roles: &[String],
) {
    let skills = directories
        .iter()
        .flat_map(|directory| directory.skills().map(move |path| (directory, path)));
    let mut skills = Vec::from_iter(skills);
    let main_skill = directories.first().and_then(|root| root.first_of(&MAIN_SKILLS));
    skills.retain(|(_, path)| Some(*path) != main_skill);
    if let Some((_, path)) = skills.get(MAX_SKILLS) {
        files.record_unusable(
            path,
            format!("only the first {MAX_SKILLS} of {} further skills are read", skills.len()),
        );
        skills.truncate(MAX_SKILLS);
    }
    for (directory, path) in skills {
        let Some((skill, mut new)) = read(files, path, "it names no paths").await else { continue };
        if skill.mode == Mode::Replace {
            files.warn(path, "only the review skill can replace, so it is appended");
        }
        for role in &skill.roles {
            if !roles.iter().any(|known| known.eq_ignore_ascii_case(role)) {
                files.warn(path, format!("no role is called {role:?} ({})", roles.join(", ")));
            }
        }
        let scope = PathScope { folder: directory.folder.clone(), patterns: skill.paths };
        if !scope.patterns.is_empty() {
            let Some(changed) = scope.first_match(&skill.globs, changed) else {
                files.record_unused(path, "its paths match no reviewed file");
                continue;
            };
            new.layer.reason = format!("its paths match {changed}");
        } else if !scope.is_everything() {
            new.layer.reason = format!("it covers {scope}");
        }
        new.layer.roles = skill.roles;
        let is_duplicate = |known: &&mut LoadedSkill| {
            known.text == new.text && known.layer.roles == new.layer.roles
        };
        match found.iter_mut().find(is_duplicate) {
            Some(duplicate) => scope.add_to(&mut duplicate.scopes),
            None => found.push(LoadedSkill { scopes: vec![scope], ..new }),
        }
    }
}

impl ReviewDirectory {
    /// Returns the path of the first of `names` that exists in this directory, ignoring letter case.
    pub(super) fn first_of(&self, names: &[&str]) -> Option<&RepoPath> {
        let paths = || self.entries.iter().map(|entry| &entry.path);
        names.iter().map(|name| name.as_bytes()).find_map(|name| {
            let exact = paths().find(|path| path.as_bytes() == name);
            exact.or_else(|| paths().find(|path| path.as_bytes().eq_ignore_ascii_case(name)))
        })
    }

    /// Reports files in this directory that look like guidance but were not read. Call this after following
    /// imports, so that imported files are not reported.
    pub(super) fn report_ignored_files(&self, files: &mut FileReader<'_>) {
        let named = self.skills().filter(|path| path.lowercase_name() == "skill.md");
        let skill_folders = Vec::from_iter(named.filter_map(RepoPath::parent));
        for Entry { path, mode, .. } in &self.entries {
            let (relative_path, name) = (self.relative_path(path), path.lowercase_name());
            let is_beside_a_skill = skill_folders.iter().any(|folder| path.is_within(folder));
            let is_shadowed = relative_path == MAIN_SKILLS[2].to_ascii_lowercase();
            if files.sources.has_read(path)
                || is_beside_a_skill
                || is_shadowed
                || is_skill(&relative_path)
            {
                continue;
            }
            let is_among_skills = relative_path.starts_with(".review/skills/");
            if !mode.is_file()
                && (is_among_skills || [".review", ".review/skills"].contains(&&*relative_path))
            {
                files.record_unusable(
                    path,
                    "it is not a folder, or a link to a folder in the repository",
                );
            } else if name == "skill.md" || (is_among_skills && !is_folder_metadata(&name)) {
                files.warn(path, "it is not read, as a skill is .review/skills/NAME.md or .review/skills/NAME/SKILL.md");
            } else if self.folder.is_some() && relative_path.starts_with(".review/config.") {
                files.warn(path, "it is not read, as only the root has a policy");
            }
        }
    }

    fn skills(&self) -> impl Iterator<Item = &RepoPath> {
        self.entries
            .iter()
            .map(|entry| &entry.path)
            .filter(|path| is_skill(&self.relative_path(path)))
    }

    /// Returns `path` relative to `self.folder`, in lower case.
    fn relative_path(&self, path: &RepoPath) -> String {
        String::from_utf8_lossy(relative_to_folder(path, self.folder.as_ref())).to_ascii_lowercase()
    }
}

/// Reads and parses the skill at `path`. On failure, records the error in `files` and returns `None`.
async fn read(
    files: &mut FileReader<'_>,
    path: &RepoPath,
    reason: &str,
) -> Option<(Skill, LoadedSkill)> {
    let file = files.require(path, Skill::MAX_BYTES).await?;
    let skill =
        Skill::parse(&file.bytes).map_err(|error| files.record_unusable(path, error)).ok()?;
    skill.warnings.iter().for_each(|warning| files.warn(path, warning));
    let found = LoadedSkill {
        path: path.clone(),
        resolved_path: file.resolved_path,
        layer: files.provenance(path, file.bytes.len(), reason),
        text: skill.text.trim().into(),
        scopes: Vec::new(),
    };
    Some((skill, found))
}

/// Returns whether the path is a skill: a `SKILL.md` at any depth under `.review/skills/`, or a Markdown file
/// directly in that folder.
fn is_skill(relative_path: &str) -> bool {
    relative_path.strip_prefix(".review/skills/").is_some_and(|name| match name.contains('/') {
        true => name.ends_with("/skill.md"),
        false => name.ends_with(".md") && !is_folder_metadata(name),
    })
}

/// Returns whether `name` is a hidden file, a README or a license.
fn is_folder_metadata(name: &str) -> bool {
    [".", "readme", "license"].iter().any(|start| name.starts_with(start))
}
