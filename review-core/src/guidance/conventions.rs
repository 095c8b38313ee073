//! Finds the rules that a repository wrote for whoever edits its code, and what they import.

use std::{
    cmp::Ordering,
    collections::{HashMap, VecDeque},
};

use super::{
    Missing,
    files::Files,
    markdown,
    reach::Reach,
    rule::{Applies, FORMATS, Format},
    skills::Found,
};
use crate::{change::RepoPath, snapshot::SourceError};

/// The files that cover the folder that they are named from.
pub(super) const IN_ANY_FOLDER: [&str; 5] =
    ["REVIEW.md", "AGENTS.md", "CLAUDE.md", CLAUDES, "GEMINI.md"];
pub(super) const IN_THE_ROOT: [&str; 2] = [".github/copilot-instructions.md", ".cursorrules"];
const CLAUDES: &str = ".claude/CLAUDE.md";

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 200;
/// As in Claude Code.
const MAX_IMPORT_DEPTH: usize = 5;
/// The most `@name`s that are looked up. Mentions of people and packages look like imports too.
const MAX_IMPORTS_TRIED: usize = 1000;

/// One text, however many files hold it.
#[derive(Clone)]
pub(super) struct Convention {
    pub(super) path: RepoPath,
    real: RepoPath,
    pub(super) text: String,
    pub(super) reaches: Vec<Reach>,
    pub(super) roles: Vec<String>,
    pub(super) importer: Option<RepoPath>,
    rank: Rank,
}

/// The order in which texts get room. What a change brings in by touching a path comes last, so
/// that touching many cannot push out the rules for all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    OfASkill,
    ForReviews,
    ForAll,
    AtDepth(usize),
}

pub(super) struct Conventions<'a, 'f> {
    files: &'a mut Files<'f>,
    changed: &'a [&'a RepoPath],
    found: Vec<Convention>,
    /// The text of each file that was read, and where it lies. `None` if it is of no use.
    texts: HashMap<RepoPath, Option<(RepoPath, String)>>,
    /// What each `@name` in each file has turned out to mean.
    imports: HashMap<(RepoPath, String), Option<RepoPath>>,
}

impl<'a, 'f> Conventions<'a, 'f> {
    /// All that applies in `folders`, which hold the `changed` files, in the order of their claim to
    /// room. Among equals the shortest is first, so that one long file does not crowd out the rest.
    pub(super) async fn find(
        files: &'a mut Files<'f>,
        folders: &[Option<RepoPath>],
        changed: &'a [&'a RepoPath],
        skills: &[Found],
    ) -> Vec<Convention> {
        let mut all = Self {
            files,
            changed,
            found: Vec::new(),
            texts: HashMap::new(),
            imports: HashMap::new(),
        };
        for skill in skills {
            all.follow_imports(Convention::of_skill(skill)).await;
        }
        let named = folders.iter().flat_map(|folder| {
            let further = if folder.is_none() { &IN_THE_ROOT[..] } else { &[] };
            let names = IN_ANY_FOLDER.iter().chain(further);
            names.map(move |name| RepoPath::in_folder(folder.as_ref(), name))
        });
        let present = all.files.present(named.collect()).await;
        let (root, packages): (Vec<_>, Vec<_>) =
            present.iter().partition(|path| covered_by(path).is_none());
        for path in root {
            all.add_named(path).await;
        }
        for format in &FORMATS {
            all.add_rules(format, None).await;
        }
        for path in packages {
            all.add_named(path).await;
        }
        for format in FORMATS.iter().filter(|format| format.nests) {
            for folder in all.files.holding(format.home, folders).await {
                all.add_rules(format, Some(&folder)).await;
            }
        }
        all.found.retain(|it| !skills.iter().any(|skill| skill.says(it)));
        all.found.sort_by_key(|it| (it.rank, it.text.len()));
        all.found
    }

    async fn add_named(&mut self, path: &RepoPath) {
        if let Some((real, text)) = self.read(path).await {
            let reach = Reach::of(covered_by(path).as_ref());
            self.add(Convention::new(path, real, &text, reach)).await;
        }
    }

    async fn add_rules(&mut self, format: &Format, folder: Option<&RepoPath>) {
        let [home, rules, claudes] =
            [format.home, format.folder, CLAUDES].map(|name| RepoPath::in_folder(folder, name));
        let wanted = |path: &RepoPath| path.is_within(&rules) || *path == home || *path == claudes;
        for entry in self.files.list(&home, wanted).await {
            let (path, name) = (&entry.path, entry.path.lowercase_name());
            if *path == claudes {
                // Only the listing finds it where its folder is a link.
                self.add_named(path).await;
            } else if format.endings.iter().any(|ending| name.ends_with(ending)) {
                self.add_rule(format, folder, path).await;
            } else if !entry.mode.is_file() {
                self.files.notes.degrade(format!("{path} leads to nothing in the repository"));
            }
        }
    }

    async fn add_rule(&mut self, format: &Format, folder: Option<&RepoPath>, path: &RepoPath) {
        let Some((real, content)) = self.read(path).await else { return };
        let mut reach = Reach::of(folder);
        let text = match format.parse(&content) {
            Ok((Applies::Always, text)) => text,
            Ok((Applies::To(patterns, globs), text)) => {
                if reach.first_match(&globs, self.changed).is_none() {
                    return self.files.pass_over(path, "its patterns match no reviewed file");
                }
                reach.patterns = patterns;
                text
            }
            Ok((Applies::Never(reason), _)) => return self.files.pass_over(path, &reason),
            Err(error) => return self.files.reject(path, error),
        };
        self.add(Convention::new(path, real, text, reach)).await;
    }

    async fn add(&mut self, convention: Convention) {
        self.keep(&convention);
        self.follow_imports(convention).await;
    }

    /// A text that is known already only gains a further reach.
    fn keep(&mut self, new: &Convention) {
        let is_twin = |known: &&mut Convention| known.text == new.text && known.roles == new.roles;
        match self.found.iter_mut().find(is_twin) {
            Some(twin) => {
                new.reaches.iter().for_each(|reach| reach.clone().add_to(&mut twin.reaches));
                twin.rank = twin.rank.min(new.rank);
            }
            // A file that only imports others says nothing itself.
            None if new.text.split_whitespace().all(|word| word.starts_with('@')) => {}
            None => self.found.push(new.clone()),
        }
    }

    async fn follow_imports(&mut self, first: Convention) {
        let mut seen = vec![first.real.clone()];
        let mut pending = VecDeque::from([(first, 0)]);
        while let Some((importer, depth)) = pending.pop_front() {
            for name in markdown::imports(&importer.text) {
                let Some(path) = self.resolve(&importer, name).await else { continue };
                let Some((real, text)) = self.read(&path).await else { continue };
                if seen.contains(&real) {
                    continue;
                }
                if depth == MAX_IMPORT_DEPTH {
                    let cause = format!("imports are followed {MAX_IMPORT_DEPTH} deep");
                    self.files.notes.degrade(format!("{path} was not used: {cause}"));
                    continue;
                }
                seen.push(real.clone());
                let import = importer.importing(path, real, &text);
                self.keep(&import);
                if is_prose(&import.path.lowercase_name()) {
                    pending.push_back((import, depth + 1));
                }
            }
        }
    }

    /// [`Self::locate`], once for each import and for a bounded number of them.
    async fn resolve(&mut self, importer: &Convention, name: String) -> Option<RepoPath> {
        let key = (importer.real.clone(), name);
        if let Some(known) = self.imports.get(&key) {
            return known.clone();
        }
        let path = match self.imports.len().cmp(&MAX_IMPORTS_TRIED) {
            Ordering::Less => self.locate(importer, &key.1).await,
            Ordering::Equal => {
                let path = &importer.path;
                let message = format!("{path}: only {MAX_IMPORTS_TRIED} imports are looked for");
                self.files.gap(Missing::Unusable, path, message);
                None
            }
            Ordering::Greater => return None,
        };
        self.imports.entry(key).or_insert(path).clone()
    }

    /// The file that `@name` means: one beside the importer, else in the folder that it covers.
    async fn locate(&mut self, importer: &Convention, name: &str) -> Option<RepoPath> {
        // Nothing is imported from a home folder, which is one person's and not the team's.
        if name.starts_with('~') {
            return None;
        }
        let covered = importer.reaches.first().and_then(|reach| reach.folder.as_ref());
        let starts = [&importer.real, &importer.path, &RepoPath::in_folder(covered, "file")];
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
                // A picture or a table of data is no rule that has been lost.
                Ok(Some(_)) | Err(SourceError::TooLarge { .. }) if !is_markdown(name) => {
                    self.files.warn(&path, "it is not imported, as it is too large or not text");
                    return None;
                }
                // Reading it reports the fault.
                Ok(Some(_)) | Err(_) => return Some(path),
            }
        }
        // A missing import degrades the review, but never blocks it: it may be a file that each
        // person keeps out of git.
        if is_markdown(name) || name.starts_with("./") || name.starts_with("../") {
            let message =
                format!("{} imports {name}, which is not in the repository", importer.path);
            self.files.notes.degrade(message);
        }
        None
    }

    /// Where the file at `path` lies, and its text. Each is read, and its fault reported, once.
    async fn read(&mut self, path: &RepoPath) -> Option<(RepoPath, String)> {
        if let Some(known) = self.texts.get(path) {
            return known.clone();
        }
        let mut read = None;
        if self.texts.len() == MAX_FILES {
            self.files.reject(path, format!("only {MAX_FILES} files of conventions are read"));
        } else if self.texts.len() < MAX_FILES
            && let Some(file) = self.files.require(path, MAX_FILE_BYTES).await
        {
            match markdown::read(&file.bytes, MAX_FILE_BYTES) {
                Ok(text) => read = Some((file.real, text)),
                Err(error) => self.files.reject(path, error),
            }
        }
        self.texts.entry(path.clone()).or_insert(read).clone()
    }
}

impl Convention {
    fn new(path: &RepoPath, real: RepoPath, text: &str, reach: Reach) -> Self {
        let rank = match &reach.folder {
            Some(folder) => Rank::AtDepth(folder.folders().count() + 1),
            None if !reach.is_everything() => Rank::AtDepth(0),
            None if path.lowercase_name() == "review.md" => Rank::ForReviews,
            None => Rank::ForAll,
        };
        let (path, text) = (path.clone(), text.trim().into());
        Self { path, real, text, reaches: vec![reach], roles: Vec::new(), importer: None, rank }
    }

    fn of_skill(skill: &Found) -> Self {
        Self {
            reaches: skill.reaches.clone(),
            roles: skill.layer.roles.clone(),
            rank: Rank::OfASkill,
            ..Self::new(&skill.path, skill.real.clone(), &skill.text, Reach::default())
        }
    }

    /// An import applies wherever its importer does.
    fn importing(&self, path: RepoPath, real: RepoPath, text: &str) -> Self {
        Self {
            path,
            real,
            text: text.trim().into(),
            reaches: self.reaches.clone(),
            roles: self.roles.clone(),
            importer: Some(self.path.clone()),
            rank: self.rank,
        }
    }
}

impl Found {
    /// Whether this skill already tells everyone what `convention` would.
    fn says(&self, convention: &Convention) -> bool {
        self.text == convention.text
            && self.layer.roles.is_empty()
            && self.reaches.iter().any(Reach::is_everything)
    }
}

/// The folder that a file of a well-known name covers.
fn covered_by(path: &RepoPath) -> Option<RepoPath> {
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

/// Only prose imports further files: in code, `@` means something else.
fn is_prose(name: &str) -> bool {
    is_markdown(name) || name.ends_with(".txt") || !name.contains('.')
}
