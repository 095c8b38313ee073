//! Finds a repository's conventions and the files that they import with `@path`.
//!
//! A convention is a file of rules for people or agents who edit the code, such as `AGENTS.md`.

use std::{
    cmp::Ordering,
    collections::{HashMap, VecDeque},
};

use super::{
    Missing,
    files::FileReader,
    markdown,
    rule::{Applies, FORMATS, Format},
    scope::PathScope,
    skills::LoadedSkill,
};
use crate::{change::RepoPath, snapshot::SourceError};

/// The convention files that are looked for in every folder. Each file applies to the folder in which it is
/// found. For example, `web/AGENTS.md` and `web/.claude/CLAUDE.md` both apply to `web/`.
pub(super) const IN_ANY_FOLDER: [&str; 5] =
    ["REVIEW.md", "AGENTS.md", "CLAUDE.md", NESTED_CLAUDE_MD, "GEMINI.md"];
/// The convention files that are looked for only in the repository's root.
pub(super) const IN_THE_ROOT: [&str; 2] = [".github/copilot-instructions.md", ".cursorrules"];
/// The second place in which Claude Code looks for a `CLAUDE.md`. The file applies to the parent of
/// `.claude`.
const NESTED_CLAUDE_MD: &str = ".claude/CLAUDE.md";

/// The maximum size of a convention file or of a file that it imports.
const MAX_FILE_BYTES: usize = 1 << 20;
/// The maximum number of convention files, including imported files, that are read for one review.
const MAX_FILES: usize = 200;
/// The maximum length of a chain of `@path` imports, in which each file imports the next. Claude Code has the
/// same limit.
const MAX_IMPORT_DEPTH: usize = 5;
/// The maximum number of `@name` imports that are looked up. There can be many, because mentions of people
/// and packages look like imports.
const MAX_IMPORT_LOOKUPS: usize = 1000;

/// The text of a convention file. Files with identical text and roles are merged into one `Convention`.
#[derive(Clone)]
pub(super) struct Convention {
    pub(super) path: RepoPath,
    /// The path of the file after following symlinks.
    resolved_path: RepoPath,
    pub(super) text: String,
    pub(super) scopes: Vec<PathScope>,
    pub(super) roles: Vec<String>,
    /// The file that imported this file, if any.
    pub(super) importer: Option<RepoPath>,
    priority: Priority,
}

/// The order in which conventions are added to the limited space in a prompt. Earlier variants come first.
///
/// Conventions that apply only to certain paths come last. Otherwise a change that touches many folders could
/// crowd out the rules for the entire repository.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    ImportedBySkill,
    RootReviewFile,
    WholeRepository,
    /// A convention for a folder at this depth: 1 for `a/`, 2 for `a/b/`. Depth 0 is for a rule file in the
    /// root that applies only to the files that match its patterns.
    AtDepth(usize),
}

/// The state of a search for conventions.
pub(super) struct ConventionFinder<'a, 'f> {
    files: &'a mut FileReader<'f>,
    changed: &'a [&'a RepoPath],
    found: Vec<Convention>,
    /// Caches the resolved path and the text of each file that was read. The value is `None` if the file
    /// could not be used.
    texts: HashMap<RepoPath, Option<(RepoPath, String)>>,
    /// Caches the path that each import refers to. The key is the importing file and the name after the `@`.
    imports: HashMap<(RepoPath, String), Option<RepoPath>>,
}

impl<'a, 'f> ConventionFinder<'a, 'f> {
    /// Returns the conventions that apply to the `changed` files. `folders` are the parent folders of those
    /// files.
    ///
    /// The result is sorted by priority. Within one priority, shorter texts come first, so that one long file
    /// does not crowd out the others.
    pub(super) async fn find(
        files: &'a mut FileReader<'f>,
        folders: &[Option<RepoPath>],
        changed: &'a [&'a RepoPath],
        skills: &[LoadedSkill],
    ) -> Vec<Convention> {
        let mut finder = Self {
            files,
            changed,
            found: Vec::new(),
            texts: HashMap::new(),
            imports: HashMap::new(),
        };
        for skill in skills {
            finder.follow_imports(Convention::from_skill(skill)).await;
        }
        let named = folders.iter().flat_map(|folder| {
            let root_only = if folder.is_none() { &IN_THE_ROOT[..] } else { &[] };
            let names = IN_ANY_FOLDER.iter().chain(root_only);
            names.map(move |name| RepoPath::in_folder(folder.as_ref(), name))
        });
        let existing = finder.files.existing_paths(named.collect()).await;
        let (root, packages): (Vec<_>, Vec<_>) =
            existing.iter().partition(|path| scope_folder(path).is_none());
        for path in root {
            finder.add_well_known_file(path).await;
        }
        for format in &FORMATS {
            finder.add_rules(format, None).await;
        }
        for path in packages {
            finder.add_well_known_file(path).await;
        }
        for format in FORMATS.iter().filter(|format| format.allowed_in_packages) {
            for folder in finder.files.folders_containing(format.tool_folder, folders).await {
                finder.add_rules(format, Some(&folder)).await;
            }
        }
        finder.found.retain(|it| !skills.iter().any(|skill| skill.duplicates(it)));
        finder.found.sort_by_key(|it| (it.priority, it.text.len()));
        finder.found
    }

    /// Adds a convention file that has a fixed name, such as `AGENTS.md`.
    async fn add_well_known_file(&mut self, path: &RepoPath) {
        if let Some((resolved_path, text)) = self.read(path).await {
            let scope = PathScope::of(scope_folder(path).as_ref());
            self.add(Convention::new(path, resolved_path, &text, scope)).await;
        }
    }

    /// Adds the rule files of one tool, such as `.cursor/rules/*.mdc`, in `folder` (`None` is the root).
    async fn add_rules(&mut self, format: &Format, folder: Option<&RepoPath>) {
        let [tool_folder, rules, claude_md] = [format.tool_folder, format.folder, NESTED_CLAUDE_MD]
            .map(|name| RepoPath::in_folder(folder, name));
        let wanted =
            |path: &RepoPath| path.is_within(&rules) || *path == tool_folder || *path == claude_md;
        for entry in self.files.list(&tool_folder, wanted).await {
            let (path, name) = (&entry.path, entry.path.lowercase_name());
            if *path == claude_md {
                // If `.claude` is a symlink, the direct lookup in `find` misses this file, so add the file
                // here.
                self.add_well_known_file(path).await;
            } else if format.endings.iter().any(|ending| name.ends_with(ending)) {
                self.add_rule(format, folder, path).await;
            } else if !entry.mode.is_file() {
                self.files.notes.degrade(format!("{path} leads to nothing in the repository"));
            }
        }
    }

    async fn add_rule(&mut self, format: &Format, folder: Option<&RepoPath>, path: &RepoPath) {
        let Some((resolved_path, content)) = self.read(path).await else { return };
        let mut scope = PathScope::of(folder);
        let text = match format.parse(&content) {
            Ok((Applies::Always, text)) => text,
            Ok((Applies::To(patterns, globs), text)) => {
                if scope.first_match(&globs, self.changed).is_none() {
                    return self.files.record_unused(path, "its patterns match no reviewed file");
                }
                scope.patterns = patterns;
                text
            }
            Ok((Applies::Never(reason), _)) => return self.files.record_unused(path, &reason),
            Err(error) => return self.files.record_unusable(path, error),
        };
        self.add(Convention::new(path, resolved_path, text, scope)).await;
    }

    async fn add(&mut self, convention: Convention) {
        self.insert_or_merge(&convention);
        self.follow_imports(convention).await;
    }

    /// Adds `new` to the results. If the same text was already found for the same roles, adds the scopes of
    /// `new` to the existing entry instead.
    fn insert_or_merge(&mut self, new: &Convention) {
        let is_duplicate =
            |known: &&mut Convention| known.text == new.text && known.roles == new.roles;
        match self.found.iter_mut().find(is_duplicate) {
            Some(duplicate) => {
                new.scopes.iter().for_each(|scope| scope.clone().add_to(&mut duplicate.scopes));
                duplicate.priority = duplicate.priority.min(new.priority);
            }
            // Skip a file that contains nothing but imports.
            None if new.text.split_whitespace().all(|word| word.starts_with('@')) => {}
            None => self.found.push(new.clone()),
        }
    }

    /// Adds the files that `first` imports with `@path`, and the files that those import in turn.
    async fn follow_imports(&mut self, first: Convention) {
        let mut seen = vec![first.resolved_path.clone()];
        let mut pending = VecDeque::from([(first, 0)]);
        while let Some((importer, depth)) = pending.pop_front() {
            for name in markdown::imports(&importer.text) {
                let Some(path) = self.locate_cached(&importer, name).await else { continue };
                let Some((resolved_path, text)) = self.read(&path).await else { continue };
                if seen.contains(&resolved_path) {
                    continue;
                }
                if depth == MAX_IMPORT_DEPTH {
                    let cause = format!("imports are followed {MAX_IMPORT_DEPTH} deep");
                    self.files.notes.degrade(format!("{path} was not used: {cause}"));
                    continue;
                }
                seen.push(resolved_path.clone());
                let import = importer.imported(path, resolved_path, &text);
                self.insert_or_merge(&import);
                if is_prose(&import.path.lowercase_name()) {
                    pending.push_back((import, depth + 1));
                }
            }
        }
    }

    /// Calls [`Self::locate`] and caches the result. Returns `None` for new imports after
    /// `MAX_IMPORT_LOOKUPS` lookups.
    async fn locate_cached(&mut self, importer: &Convention, name: String) -> Option<RepoPath> {
        let key = (importer.resolved_path.clone(), name);
        if let Some(known) = self.imports.get(&key) {
            return known.clone();
        }
        let path = match self.imports.len().cmp(&MAX_IMPORT_LOOKUPS) {
            Ordering::Less => self.locate(importer, &key.1).await,
            Ordering::Equal => {
                let path = &importer.path;
                let message = format!("{path}: only {MAX_IMPORT_LOOKUPS} imports are looked for");
                self.files.record_missing(Missing::Unusable, path, message);
                None
            }
            Ordering::Greater => return None,
        };
        self.imports.entry(key).or_insert(path).clone()
    }

    /// Returns the path of the file that the import `@name` refers to. The name is tried relative to the
    /// importing file first, and then relative to the folder that the importing file applies to.
    async fn locate(&mut self, importer: &Convention, name: &str) -> Option<RepoPath> {
        // Skip imports from a user's home directory, which holds personal rules and not the team's rules.
        if name.starts_with('~') {
            return None;
        }
        let covered = importer.scopes.first().and_then(|scope| scope.folder.as_ref());
        let starts =
            [&importer.resolved_path, &importer.path, &RepoPath::in_folder(covered, "file")];
        let mut paths =
            Vec::from_iter(starts.iter().filter_map(|it| it.link_target(name.as_bytes())));
        paths.dedup();
        for path in paths {
            if self.texts.contains_key(&path) {
                return Some(path);
            }
            match self.files.find(&path, MAX_FILE_BYTES).await {
                Ok(None) => {}
                Ok(Some(file)) if str::from_utf8(&file.bytes).is_ok() => return Some(path),
                // An image or a large data file is unlikely to contain rules, so only warn. Do not mark the
                // review as degraded (done without an input that it should have had).
                Ok(Some(_)) | Err(SourceError::TooLarge { .. }) if !is_markdown(name) => {
                    self.files.warn(&path, "it is not imported, as it is too large or not text");
                    return None;
                }
                // The caller reads the file again and reports the error.
                Ok(Some(_)) | Err(_) => return Some(path),
            }
        }
        // A missing import is noted in the report, but never keeps the review from passing, because the
        // import may refer to a personal file that is not committed.
        if is_markdown(name) || name.starts_with("./") || name.starts_with("../") {
            let message =
                format!("{} imports {name}, which is not in the repository", importer.path);
            self.files.notes.degrade(message);
        }
        None
    }

    /// Returns the resolved path and the text of the file at `path`. The result is cached, so an error is
    /// reported only once.
    async fn read(&mut self, path: &RepoPath) -> Option<(RepoPath, String)> {
        if let Some(known) = self.texts.get(path) {
            return known.clone();
        }
        let mut read = None;
        if self.texts.len() == MAX_FILES {
            self.files
                .record_unusable(path, format!("only {MAX_FILES} files of conventions are read"));
        } else if self.texts.len() < MAX_FILES
            && let Some(file) = self.files.require(path, MAX_FILE_BYTES).await
        {
            match markdown::read(&file.bytes, MAX_FILE_BYTES) {
                Ok(text) => read = Some((file.resolved_path, text)),
                Err(error) => self.files.record_unusable(path, error),
            }
        }
        self.texts.entry(path.clone()).or_insert(read).clone()
    }
}

impl Convention {
    fn new(path: &RepoPath, resolved_path: RepoPath, text: &str, scope: PathScope) -> Self {
        let priority = match &scope.folder {
            Some(folder) => Priority::AtDepth(folder.folders().count() + 1),
            None if !scope.is_everything() => Priority::AtDepth(0),
            None if path.lowercase_name() == "review.md" => Priority::RootReviewFile,
            None => Priority::WholeRepository,
        };
        let (path, text) = (path.clone(), text.trim().into());
        Self {
            path,
            resolved_path,
            text,
            scopes: vec![scope],
            roles: Vec::new(),
            importer: None,
            priority,
        }
    }

    /// Wraps `skill` as a convention, only so that the skill's `@path` imports can be followed.
    fn from_skill(skill: &LoadedSkill) -> Self {
        Self {
            scopes: skill.scopes.clone(),
            roles: skill.layer.roles.clone(),
            priority: Priority::ImportedBySkill,
            ..Self::new(&skill.path, skill.resolved_path.clone(), &skill.text, PathScope::default())
        }
    }

    /// Creates the convention for a file that `self` imports. The imported file inherits the scopes, roles
    /// and priority of `self`.
    fn imported(&self, path: RepoPath, resolved_path: RepoPath, text: &str) -> Self {
        Self {
            path,
            resolved_path,
            text: text.trim().into(),
            scopes: self.scopes.clone(),
            roles: self.roles.clone(),
            importer: Some(self.path.clone()),
            priority: self.priority,
        }
    }
}

impl LoadedSkill {
    /// Returns whether this skill has the same text as `convention` and applies to all roles and all files.
    fn duplicates(&self, convention: &Convention) -> bool {
        self.text == convention.text
            && self.layer.roles.is_empty()
            && self.scopes.iter().any(PathScope::is_everything)
    }
}

/// Returns the folder that a well-known file such as `AGENTS.md` applies to, or `None` for the root.
fn scope_folder(path: &RepoPath) -> Option<RepoPath> {
    let folder = path.parent()?;
    match &*folder.lowercase_name() {
        ".claude" => folder.parent(),
        ".github" if path.as_bytes() == IN_THE_ROOT[0].as_bytes() => None,
        _ => Some(folder),
    }
}

fn is_markdown(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [".md", ".mdc", ".markdown"].iter().any(|ending| name.ends_with(ending))
}

/// Returns whether `name` looks like a prose file. Imports are followed only in prose, because `@` has other
/// meanings in source code.
fn is_prose(name: &str) -> bool {
    is_markdown(name) || name.ends_with(".txt") || !name.contains('.')
}
