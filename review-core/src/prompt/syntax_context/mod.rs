//! Uses a parser to find what helps to review a change: the functions that enclose the changed lines, the
//! definitions that those lines use, the code that uses the changed definitions, and a few certain facts.

mod changed;
mod covering_tests;
mod definitions;
mod facts;
mod related;
mod users;

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
    sync::Arc,
};

use changed::FileAnalysis;
pub(super) use related::{Related, Relation};

use crate::{
    change::{FileDiff, RepoPath, Side, classify},
    outline::{Definition, DefinitionKind, Outline, SourceFile},
    resolve::{CodeFile, Codebase},
    snapshot::{PathFilter, SourceError, Tree},
    source::Change,
    view::View,
};

/// The maximum number of changed files that are read. The code found for more files would not fit in a
/// prompt.
const MAX_CHANGED_FILES: usize = 100;
/// A changed file of at most this many lines may be shown whole.
pub(super) const SMALL_FILE_LINES: u32 = 80;
/// The extensions of files that have no grammar, but can use the names of a language that has one.
const TEMPLATE_EXTENSIONS: &str = "astro cshtml ejs erb groovy haml html jsp kt m mdx mm pyx razor scala slim svelte twig vue xaml";

/// The unchanged code that helps to understand a change, and facts about the change. It is empty if the review
/// has no [`Outline`] to parse files with.
#[derive(Default)]
pub(crate) struct SyntaxContext {
    files: HashMap<RepoPath, ChangedFile>,
    /// The facts and the excerpts. Within each [`Relation`], the most relevant comes first.
    pub(super) related: Vec<Related>,
}

/// A changed file as it is after the change.
pub(super) struct ChangedFile {
    pub(super) source: SourceFile,
    /// The definitions that enclose the changed lines, in file order, or `None` if the file was not parsed.
    pub(super) blocks: Option<Vec<Definition>>,
    /// The lines that open the types around the `blocks`.
    pub(super) type_headers: Vec<u32>,
    /// The lines of each import statement.
    pub(super) imports: Vec<RangeInclusive<u32>>,
}

impl ChangedFile {
    /// Returns whether a changed line is known to be in a function.
    pub(super) fn has_functions(&self) -> bool {
        self.blocks.iter().flatten().any(|block| block.kind == DefinitionKind::Function)
    }
}

/// The inputs from which a [`SyntaxContext`] is built.
pub(crate) struct SyntaxReader<'a> {
    pub(crate) outline: &'a Arc<dyn Outline>,
    pub(crate) change: &'a Change,
    /// All content is read through this view, which hides excluded files and masks secrets.
    pub(crate) view: &'a View,
    /// The files that are omitted from the diff, and so must not appear as related code either.
    pub(crate) withheld: Arc<HashSet<RepoPath>>,
}

impl SyntaxContext {
    /// Parses the changed `files`, and searches the repository for related code. If the search could not read
    /// all of the repository, the error is returned together with the incomplete result.
    pub(crate) async fn new(
        files: &[&FileDiff],
        reader: &SyntaxReader<'_>,
    ) -> (Self, Option<SourceError>) {
        let has_grammar = |file: &&FileDiff| reader.outline.language(file.path()).is_some();
        let edited = files.iter().copied().filter(|file| !file.hunks().is_empty());
        let (mut code, others): (Vec<_>, Vec<_>) = edited.partition(has_grammar);
        code.sort_by_cached_key(|file| classify::is_test_code(file.path()));
        code.truncate(MAX_CHANGED_FILES);

        let related = facts::stale_lockfiles(&others, reader.change, reader.view).await;
        let mut context = Self { files: HashMap::new(), related };
        // A file that is renamed to or from an excluded path has lines that must not be described.
        let is_visible = |file: &&FileDiff| !file.entries().any(|it| reader.view.hides(&it.path));
        let visible = Vec::from_iter(code.iter().copied().filter(is_visible));
        context.related.extend(facts::moved_code(&visible));
        context.read_small_files(&others, reader.view).await;
        let error = if code.is_empty() { None } else { context.add_code(&code, reader).await };
        (context, error)
    }

    pub(super) fn file(&self, file: &FileDiff) -> Option<&ChangedFile> {
        self.files.get(file.path()).filter(|_| file.entry(Side::New).is_some())
    }

    /// Reads those of `files`, which have no grammar, that may be small enough to show whole.
    async fn read_small_files(&mut self, files: &[&FileDiff], view: &View) {
        let may_be_small = |file: &&&FileDiff| {
            file.entries().count() == 2
                && classify::is_named_like_source(file.path())
                && !classify::is_documentation(file.path())
                && file.hunks().iter().all(|hunk| hunk.range(Side::New).end <= SMALL_FILE_LINES)
        };
        let paths = files.iter().filter(may_be_small).take(MAX_CHANGED_FILES);
        let paths = Vec::from_iter(paths.map(|file| file.path().clone()));
        for CodeFile { path, source, .. } in
            CodeFile::read(&**view.files(), Tree::New, &paths).await
        {
            let (type_headers, imports) = Default::default();
            self.files.insert(path, ChangedFile { source, blocks: None, type_headers, imports });
        }
    }

    /// Adds everything that needs the changed `files` to be parsed.
    async fn add_code(
        &mut self,
        files: &[&FileDiff],
        reader: &SyntaxReader<'_>,
    ) -> Option<SourceError> {
        let is_code = reader.in_languages_of(files);
        // The list has the excluded files too, because an import may name one. Their content stays hidden.
        let listed = reader.change.snapshot.list(Tree::New, None).await;
        let (snapshot, wanted) = (&**reader.view.files(), reader.shown(is_code.clone()));
        let mut codebase = Codebase::with_list(snapshot, &**reader.outline, wanted, listed);
        let present = files.iter().filter(|file| file.entry(Side::New).is_some());
        codebase.parse(present.map(|file| file.path().clone()).collect()).await;
        let old_files = changed::read_old_files(files, &codebase, reader.view).await;
        let changes = Vec::from_iter(files.iter().map(|file| {
            FileAnalysis::new(file, old_files.get(file.path()), codebase.file(file.path()))
        }));

        let edited = users::most_relevant(&changes);
        let may_use_names: PathFilter = Arc::new(move |path| {
            is_code(path) || classify::has_extension(path, TEMPLATE_EXTENSIONS)
        });
        for change in &changes {
            for removed in change.removed() {
                let is_deleted = change.file.entry(Side::New).is_none();
                codebase.add_removed(&removed.path, removed.declaration.clone(), is_deleted);
                codebase.searched = reader.shown(may_use_names.clone());
            }
        }
        users::add_names(&edited, &mut codebase);
        let callers = covering_tests::possible_callers(&edited, &mut codebase);
        self.related.extend(definitions::find(&changes, &old_files, &mut codebase).await);
        let users = users::find(&edited, &changes, &mut codebase).await;

        self.related.extend(covering_tests::find(&edited, &users, callers, &mut codebase).await);

        let (still_used, removed_names) =
            facts::removed_names(&edited, &users, &mut codebase).await;
        let mut found = facts::undefined_imports(&changes, &mut codebase).await;
        found.extend(removed_names);
        // These facts say that something is absent, so they need a search that missed no file.
        if !found.is_empty()
            && codebase.error.is_none()
            && reader.shows_all(&may_use_names, &codebase)
        {
            self.related.splice(0..0, found);
            self.related.extend(users::excerpts(&edited, &users, &still_used, &codebase));
        } else {
            self.related.extend(users::excerpts(&edited, &users, &HashSet::new(), &codebase));
        }

        for FileAnalysis { file, blocks, type_headers, .. } in changes {
            if let Some(file) = codebase.take_file(file.path()) {
                let mut imports = Vec::from_iter(file.imports().iter().map(|it| it.lines.clone()));
                imports.dedup();
                let CodeFile { path, source, symbols, .. } = file;
                let blocks = symbols.map(|_| blocks);
                self.files.insert(path, ChangedFile { source, blocks, type_headers, imports });
            }
        }
        codebase.error
    }
}

impl SyntaxReader<'_> {
    /// Returns a filter that accepts the files in the languages of `files`.
    fn in_languages_of(&self, files: &[&FileDiff]) -> PathFilter {
        let outline = Arc::clone(self.outline);
        let languages: HashSet<_> =
            files.iter().map(|file| outline.language(file.path())).collect();
        Arc::new(move |path| languages.contains(&outline.language(path)))
    }

    /// Narrows `filter` to the files that are neither hidden nor withheld.
    fn shown(&self, filter: PathFilter) -> PathFilter {
        let (view, withheld) = (self.view.clone(), Arc::clone(&self.withheld));
        Arc::new(move |path| filter(path) && !view.hides(path) && !withheld.contains(path))
    }

    /// Returns whether no file that `filter` accepts is hidden or withheld.
    fn shows_all(&self, filter: &PathFilter, codebase: &Codebase<'_>) -> bool {
        let is_shown = self.shown(Arc::clone(filter));
        codebase.with_prefix("").all(|path| !filter(path) || is_shown(path))
    }
}
