//! Reads, searches and parses the files that resolving names needs, and no others.
//!
//! A [`Resolver`] never waits for a file. It notes what it lacks, and answers [`Unresolved::Pending`].
//! [`Codebase::answer`] then fetches what all the questions lack in one batch, and asks them again.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Bound,
    sync::Arc,
};

use futures_util::{StreamExt as _, stream};

use super::{
    code_file::{CodeFile, Declaration},
    language::Language,
};
use crate::{
    change::{Entry, RepoPath},
    outline::{
        Outline,
        mentions::{self, Mention, MentionKind},
    },
    snapshot::{PathFilter, Snapshot, SourceError, Tree},
};

/// The maximum number of files that are parsed concurrently.
const PARSED_AT_ONCE: usize = 4;
/// The maximum number of batches of files that are fetched for one list of questions.
const MAX_BATCHES: usize = 12;
/// The names of the files that say what a package is called, and which of its files the repository lacks.
const MANIFESTS: [&str; 4] = ["package.json", "Cargo.toml", "go.mod", ".gitignore"];
/// The maximum number of manifests of one kind that are read. The ones nearest to the root are kept.
const MAX_MANIFESTS: usize = 200;

/// The files of a repository after the change, as far as they have been read.
pub(crate) struct Codebase<'a> {
    snapshot: &'a dyn Snapshot,
    outline: &'a dyn Outline,
    /// Selects the files that may be read and shown.
    wanted: PathFilter,
    /// Selects the files that are searched for names. At first, these are the wanted files.
    pub(crate) searched: PathFilter,
    /// Every file of the repository, wanted or not.
    paths: BTreeSet<RepoPath>,
    /// The wanted files by their [`stem`], and the manifests by their name.
    by_stem: HashMap<String, Vec<RepoPath>>,
    /// The files that have been read. A file that could not be read has `None`.
    files: HashMap<RepoPath, Option<CodeFile>>,
    /// The files in which the change removed a declaration, by the declared name.
    removed: HashMap<String, Vec<RepoPath>>,
    /// The names to search the repository for. There is only one search, because it reads every file.
    names: BTreeSet<String>,
    /// The mentions of each of `names`, or `None` before the search.
    mentions: Option<HashMap<String, BTreeMap<RepoPath, Vec<Mention>>>>,
    /// Why the repository could not be listed or searched completely.
    pub(crate) error: Option<SourceError>,
}

/// The number of further files that may be read and parsed to answer a list of questions.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) reads: usize,
    pub(crate) parses: usize,
}

/// Why a question has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unresolved {
    /// A file must be read, searched or parsed first.
    Pending,
    /// The name is ambiguous, or is declared outside the repository.
    Unclear,
}

/// Answers questions from the files that a [`Codebase`] has read so far.
pub(crate) struct Resolver<'a> {
    pub(crate) codebase: &'a Codebase<'a>,
    needs: RefCell<Needs>,
}

/// What the pending questions lack, in the order in which they asked for it.
#[derive(Default)]
struct Needs {
    reads: Vec<RepoPath>,
    parses: Vec<RepoPath>,
    names: BTreeSet<String>,
}

impl<'a> Codebase<'a> {
    /// Lists the repository. No file is read yet.
    pub(crate) async fn new(
        snapshot: &'a dyn Snapshot,
        outline: &'a dyn Outline,
        wanted: PathFilter,
    ) -> Self {
        Self::with_list(snapshot, outline, wanted, snapshot.list(Tree::New, None).await)
    }

    /// Works like [`Self::new`], with the files that the caller has `listed`. The list may have files that
    /// `snapshot` hides, so that those are not taken to be missing.
    pub(crate) fn with_list(
        snapshot: &'a dyn Snapshot,
        outline: &'a dyn Outline,
        wanted: PathFilter,
        listed: Result<Vec<Entry>, SourceError>,
    ) -> Self {
        let error = listed.as_ref().err().cloned();
        let paths: BTreeSet<_> = listed.into_iter().flatten().map(|entry| entry.path).collect();
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for path in &paths {
            let key = manifest_name(path).map(String::from);
            if let Some(key) = key.or_else(|| wanted(path).then(|| stem(&path.lowercase_name()))) {
                by_stem.entry(key).or_default().push(path.clone());
            }
        }
        for name in MANIFESTS {
            let manifests = by_stem.entry(name.into()).or_default();
            manifests.sort_by_cached_key(|path| path.folders().count());
            manifests.truncate(MAX_MANIFESTS);
        }
        let (files, removed, names) = Default::default();
        Self {
            snapshot,
            outline,
            searched: wanted.clone(),
            wanted,
            paths,
            by_stem,
            files,
            removed,
            names,
            mentions: None,
            error,
        }
    }

    /// Parses `files`, and returns them in any order.
    pub(crate) async fn parsed(&self, files: Vec<CodeFile>) -> Vec<CodeFile> {
        let parses: Vec<_> = (files.into_iter())
            .map(|mut file| async move {
                let symbols = self.outline.symbols(&file.path, file.source.text().as_bytes()).await;
                file.set_symbols(symbols);
                file
            })
            .collect();
        stream::iter(parses).buffer_unordered(PARSED_AT_ONCE).collect().await
    }

    /// Reads those of `paths` that have not been read.
    pub(crate) async fn read(&mut self, mut paths: Vec<RepoPath>) {
        paths.retain(|path| {
            !self.files.contains_key(path) && self.files.insert(path.clone(), None).is_none()
        });
        if !paths.is_empty() {
            let files = CodeFile::read(self.snapshot, Tree::New, &paths).await;
            self.keep(files);
        }
    }

    /// Reads and parses those of `paths` that have not been parsed.
    pub(crate) async fn parse(&mut self, paths: Vec<RepoPath>) {
        self.read(paths.clone()).await;
        let unparsed = |path| self.files.get_mut(path)?.take_if(|file| !file.was_parsed);
        let files = paths.iter().filter_map(unparsed).collect();
        let files = self.parsed(files).await;
        self.keep(files);
    }

    /// Records a declaration that the change removed from the file at `path`, so that a use that still refers
    /// to it can be recognised. `is_deleted` says that the whole file is gone.
    pub(crate) fn add_removed(
        &mut self,
        path: &RepoPath,
        declaration: Declaration,
        is_deleted: bool,
    ) {
        if is_deleted && !self.files.contains_key(path) {
            let mut file = CodeFile::new(path.clone(), b"");
            file.set_symbols(Some(Default::default()));
            self.by_stem.entry(stem(&path.lowercase_name())).or_default().push(path.clone());
            self.keep(vec![file]);
        }
        if let Some(Some(file)) = self.files.get_mut(path) {
            self.removed.entry(declaration.definition.name.clone()).or_default().push(path.clone());
            file.declare(declaration);
        }
    }

    /// Adds `name` to the names that the repository will be searched for.
    pub(crate) fn search_for(&mut self, name: &str) {
        self.names.extend((!name.is_empty()).then(|| name.into()));
    }

    /// Searches the repository for the names that were asked for, unless it has been searched.
    pub(crate) async fn search(&mut self) {
        if self.mentions.is_some() || self.names.is_empty() {
            return;
        }
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        let (found, error) =
            mentions::find(self.snapshot, Tree::New, None, &names, self.searched.clone()).await;
        let mut by_name = vec![BTreeMap::<_, Vec<_>>::new(); names.len()];
        for (path, mentions) in found {
            for mention in mentions {
                by_name[mention.name_index].entry(path.clone()).or_default().push(mention);
            }
        }
        self.mentions = Some(self.names.iter().cloned().zip(by_name).collect());
        self.error = self.error.take().or(error);
    }

    /// Searches the files of every language for `names`. Returns `None` if a file could not be read. The result
    /// may name files that must not be shown.
    pub(crate) async fn search_every_file(
        &self,
        names: &[&str],
    ) -> Option<BTreeMap<RepoPath, Vec<Mention>>> {
        if names.is_empty() {
            return Some(BTreeMap::new());
        }
        let (found, error) =
            mentions::find(self.snapshot, Tree::New, None, names, Arc::new(|_| true)).await;
        error.is_none().then_some(found)
    }

    /// Answers each of `questions` with `ask`, and fetches the files that this needs. If the `budget` is too
    /// small, the first questions get it. A question without an answer gives `None`.
    pub(crate) async fn answer<Q: Sync, A: Send>(
        &mut self,
        questions: &[Q],
        mut budget: Budget,
        ask: impl Fn(&Resolver<'_>, &Q) -> Result<A, Unresolved> + Send + Sync,
    ) -> Vec<Option<A>> {
        let mut answers = Vec::from_iter(questions.iter().map(|_| Err(Unresolved::Pending)));
        for _ in 0..MAX_BATCHES {
            let Needs { mut reads, mut parses, names } = {
                let resolver = Resolver { codebase: self, needs: RefCell::default() };
                for (question, answer) in questions.iter().zip(&mut answers) {
                    if matches!(answer, Err(Unresolved::Pending)) {
                        *answer = ask(&resolver, question);
                    }
                }
                resolver.needs.into_inner()
            };
            self.names.extend(names.iter().cloned());
            for (paths, left) in
                [(&mut reads, &mut budget.reads), (&mut parses, &mut budget.parses)]
            {
                let mut seen = HashSet::new();
                paths.retain(|path| {
                    seen.insert(path.clone())
                        && (manifest_name(path).is_some()
                            || left.checked_sub(1).map(|less| *left = less).is_some())
                });
            }
            // The search waits until no question can go on without it, so that it knows all the names.
            match (reads.is_empty() && parses.is_empty(), names.is_empty()) {
                (true, true) => break,
                (true, false) => self.search().await,
                (false, _) => {
                    self.read(reads).await;
                    self.parse(parses).await;
                }
            }
        }
        answers.into_iter().map(Result::ok).collect()
    }

    /// Returns the file at `path`, if it has been read.
    pub(crate) fn file(&self, path: &RepoPath) -> Option<&CodeFile> {
        self.files.get(path)?.as_ref()
    }

    pub(crate) fn take_file(&mut self, path: &RepoPath) -> Option<CodeFile> {
        self.files.remove(path)?
    }

    /// Returns whether there is a file at `path`. A file that the change deleted counts, if it declared
    /// anything.
    pub(crate) fn has_file(&self, path: &RepoPath) -> bool {
        self.paths.contains(path) || self.file(path).is_some()
    }

    /// Returns whether the file at `path` was deleted by the change.
    pub(crate) fn is_deleted(&self, path: &RepoPath) -> bool {
        !self.paths.contains(path)
    }

    /// Returns the paths that start with `prefix`.
    pub(crate) fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = &RepoPath> {
        // The slash at the end of a folder's prefix is not valid in a path.
        let stem = prefix.trim_end_matches('/');
        let start = RepoPath::new(stem).map_or(Bound::Unbounded, Bound::Included);
        let paths = self.paths.range((start, Bound::Unbounded));
        let paths = paths.take_while(move |path| path.as_bytes().starts_with(stem.as_bytes()));
        paths.filter(move |path| path.as_bytes().starts_with(prefix.as_bytes()))
    }

    /// Returns the files that mention `name`, with the mentions in each. Returns `None` if the repository was
    /// not searched for `name`.
    pub(crate) fn mentions(&self, name: &str) -> Option<&BTreeMap<RepoPath, Vec<Mention>>> {
        self.mentions.as_ref()?.get(name)
    }

    /// Returns whether code in one of the two files can refer to the other.
    pub(crate) fn is_same_language(&self, a: &RepoPath, b: &RepoPath) -> bool {
        self.outline.language(a) == self.outline.language(b)
    }

    /// Returns the files with the [`stem`] `key`, or the manifests with that name.
    pub(super) fn with_stem(&self, key: &str) -> &[RepoPath] {
        self.by_stem.get(key).map_or(&[], Vec::as_slice)
    }

    fn keep(&mut self, files: Vec<CodeFile>) {
        self.files.extend(files.into_iter().map(|file| (file.path.clone(), Some(file))));
    }
}

impl<'a> Resolver<'a> {
    pub(crate) fn file(&self, path: &RepoPath) -> Result<&'a CodeFile, Unresolved> {
        match self.codebase.files.get(path) {
            Some(file) => file.as_ref().ok_or(Unresolved::Unclear),
            None if !(self.codebase.wanted)(path) && manifest_name(path).is_none() => {
                Err(Unresolved::Unclear)
            }
            None => {
                self.needs.borrow_mut().reads.push(path.clone());
                Err(Unresolved::Pending)
            }
        }
    }

    /// Returns the file at `path` with its symbols.
    pub(crate) fn parsed_file(&self, path: &RepoPath) -> Result<&'a CodeFile, Unresolved> {
        let file = self.file(path)?;
        if !file.was_parsed {
            self.needs.borrow_mut().parses.push(path.clone());
            return Err(Unresolved::Pending);
        }
        file.symbols.as_ref().map(|_| file).ok_or(Unresolved::Unclear)
    }

    /// Returns the declarations of `name` in the file at `path`.
    pub(super) fn declarations(
        &self,
        path: &RepoPath,
        name: &str,
    ) -> Result<&'a [Declaration], Unresolved> {
        let file = self.file(path)?;
        if file.symbols.is_none() && !file.may_declare(name) {
            return Ok(&[]);
        }
        Ok(self.parsed_file(path)?.declarations_of(name))
    }

    /// Asks for `name` to be included in the search, if that is still to come.
    pub(super) fn may_need(&self, name: &str) {
        if self.codebase.mentions.is_none() {
            self.needs.borrow_mut().names.insert(name.into());
        }
    }

    /// Returns the files in the language of `from` with a mention of `name` that `accepts`, the likeliest
    /// declarations first. If the search is over and did not include `name`, returns the files that are
    /// called like it.
    pub(super) fn files_with(
        &self,
        from: &CodeFile,
        name: &str,
        accepts: impl Fn(&RepoPath, &Mention) -> bool,
    ) -> Result<Vec<&'a RepoPath>, Unresolved> {
        let codebase = self.codebase;
        if codebase.mentions.is_none() {
            self.may_need(name);
            return Err(Unresolved::Pending);
        }
        let declared =
            Mention { name_index: 0, line: 0, kind: MentionKind::Declared, is_top_level: true };
        let mentions = codebase.mentions(name);
        let namesakes = codebase.with_stem(&stem(name)).iter().filter(|_| mentions.is_none());
        let assumed = codebase.removed.get(name).into_iter().flatten().chain(namesakes);
        let found = mentions
            .into_iter()
            .flatten()
            .flat_map(|(path, all)| all.iter().map(move |it| (path, it)));
        let mut files: Vec<_> = found
            .chain(assumed.map(|path| (path, &declared)))
            .filter(|(path, mention)| {
                mention.kind != MentionKind::Comment && accepts(path, mention)
            })
            .filter(|(path, _)| {
                Language::of(path) == from.language && codebase.is_same_language(path, &from.path)
            })
            .map(|(path, mention)| (mention.kind, path))
            .collect();
        files.sort();
        let mut seen = HashSet::new();
        Ok(files.into_iter().map(|(_, path)| path).filter(|path| seen.insert(*path)).collect())
    }
}

/// Returns a file's name up to its first dot, in lower case and without `_` and `-`. So the type
/// `ShoppingCart` has the same stem as `shopping_cart.rb`.
pub(super) fn stem(name: &str) -> String {
    let letters = name.chars().take_while(|c| *c != '.').filter(|c| !"_-".contains(*c));
    letters.map(|c| c.to_ascii_lowercase()).collect()
}

fn manifest_name(path: &RepoPath) -> Option<&'static str> {
    let name = path.as_bytes().rsplit(|byte| *byte == b'/').next()?;
    MANIFESTS.into_iter().find(|manifest| manifest.as_bytes() == name)
}
