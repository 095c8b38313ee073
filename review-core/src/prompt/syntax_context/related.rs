//! Finds two kinds of code that are related to a change: the definitions of the names that the change uses,
//! and the callers of the definitions that the change edits.
//!
//! Names are matched as text, without type information. Showing the wrong code is worse than showing none, so
//! an ambiguous name is skipped. The reviewer can still look it up with its tools.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
};

use super::{
    changed::{Edit, FileAnalysis},
    name_use::Use,
    reader::{Parsed, SyntaxReader},
};
use crate::{
    change::{RepoPath, classify},
    outline::{
        Definition, DefinitionKind, SourceFile,
        mentions::{self, MentionKind},
    },
    snapshot::{SourceError, Tree},
};

/// The maximum number of names on added lines for which a definition is looked up.
const MAX_USED_NAMES: usize = 200;
/// The maximum number of edited or removed definitions for which callers are looked up.
const MAX_EDITED_NAMES: usize = 40;
/// The maximum number of unchanged files that are parsed to find definitions.
const MAX_PARSED_FILES: usize = 12;
/// A definition of at most this many lines is shown in full. Of a longer one, only the start is shown.
const MAX_DEFINITION_LINES: u32 = 30;
/// The maximum number of callers that are shown for each edited or removed definition.
const MAX_CALLERS: usize = 3;
/// The number of lines that are shown before a call, and again after it.
const LINES_AROUND_A_CALL: u32 = 2;

/// An excerpt of code that is related to the changes in one file.
pub(in crate::prompt) struct Related {
    pub(in crate::prompt) relation: Relation,
    /// The changed file that the excerpt is related to.
    pub(in crate::prompt) origin: RepoPath,
    /// The file that the excerpt is from.
    pub(in crate::prompt) path: RepoPath,
    /// The number of the excerpt's main line: the call, or the last line of the definition's signature. If
    /// the prompt already shows this line, the excerpt is left out.
    pub(in crate::prompt) line: u32,
    /// The text of the excerpt: a heading and numbered lines.
    pub(in crate::prompt) excerpt: String,
}

/// Whether an excerpt is a definition that the change uses, or a caller of changed code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::prompt) enum Relation {
    Definition,
    Caller,
}

/// Maps each name to its mentions (path, line and kind), sorted by path.
type MentionsByName<'a> = HashMap<&'a str, Vec<(&'a RepoPath, u32, MentionKind)>>;

/// The state of a search for related code: the parsed changed files, and where each wanted name occurs.
struct Search<'a> {
    parsed: &'a BTreeMap<RepoPath, Parsed>,
    reader: &'a SyntaxReader<'a>,
    mentions_by_name: MentionsByName<'a>,
}

/// Returns excerpts of the definitions that the `changes` use, followed by excerpts of the callers of the
/// edited definitions. Within each group, the most relevant excerpt comes first. Also returns the error, if
/// the search could not read every file.
pub(super) async fn find(
    changes: &[FileAnalysis<'_>],
    parsed: &BTreeMap<RepoPath, Parsed>,
    reader: &SyntaxReader<'_>,
) -> (Vec<Related>, Option<SourceError>) {
    // Take names from the files in round-robin order, so that one large file cannot use up `MAX_USED_NAMES`.
    let mut uses = Vec::new();
    for (FileAnalysis { path, uses: names, .. }, Parsed { source, .. }) in
        changes.iter().filter_map(|change| Some((change, parsed.get(change.path)?)))
    {
        uses.extend(names.iter().map(|&(line, name)| Use { path, source, line, name }).enumerate());
    }
    uses.sort_by_cached_key(|(index_in_file, used)| (classify::is_test(used.path), *index_in_file));
    let uses: Vec<_> = uses.into_iter().map(|(_, used)| used).take(MAX_USED_NAMES).collect();
    let mut edited: Vec<_> = changes
        .iter()
        .flat_map(|change| change.edited.iter().map(|(edit, name)| (*edit, change.path, *name)))
        .collect();
    edited.sort_by_cached_key(|(edit, path, _)| (classify::is_test(path), *edit));
    edited.truncate(MAX_EDITED_NAMES);

    let non_local = uses.iter().filter(|used| !is_defined_locally(used, &parsed[used.path]));
    let names = non_local.map(|used| used.name).chain(edited.iter().map(|(.., name)| *name));
    let names = Vec::from_iter(names.filter(|name| !name.is_empty()).collect::<BTreeSet<_>>());
    let (found, error) = match names.is_empty() {
        true => (BTreeMap::new(), None),
        false => {
            mentions::find(&**reader.view.files(), Tree::New, None, &names, reader.wanted.clone())
                .await
        }
    };
    let mut mentions_by_name = MentionsByName::new();
    for (path, mentions) in &found {
        for mention in mentions {
            mentions_by_name.entry(names[mention.name_index]).or_default().push((
                path,
                mention.line,
                mention.kind,
            ));
        }
    }
    let search = Search { parsed, reader, mentions_by_name };
    let mut related = search.definitions(&uses).await;
    related.extend(search.callers(&edited).await);
    (related, error)
}

impl<'a> Search<'a> {
    /// Returns an excerpt of the definition of each used name, where the definition can be identified.
    async fn definitions(&self, uses: &[Use<'a>]) -> Vec<Related> {
        let defining_files = uses
            .iter()
            .filter_map(|used| Some((used.path, used.name, self.find_defining_file(used)?)));
        let defining_files: Vec<_> = defining_files.collect();
        let mut seen = HashSet::new();
        let unread = defining_files.iter().map(|(.., defining_file)| *defining_file);
        let unread = unread.filter(|defining_file| {
            !self.parsed.contains_key(defining_file) && seen.insert(*defining_file)
        });
        let others = self.reader.parse(unread.take(MAX_PARSED_FILES).cloned().collect()).await;

        let mut found = Vec::new();
        for (origin, name, defining_file) in defining_files {
            let Some(file) = self.parsed.get(defining_file).or(others.get(defining_file)) else {
                continue;
            };
            let Some(definition) = longest_definition(file, name) else { continue };
            let excerpt = file.source.excerpt(definition, MAX_DEFINITION_LINES);
            let related = Related {
                relation: Relation::Definition,
                origin: origin.clone(),
                path: defining_file.clone(),
                line: definition.signature_end,
                excerpt: format!("{defining_file}: {name}\n{excerpt}"),
            };
            found.push((
                classify::is_test(origin),
                definition.kind == DefinitionKind::Type,
                related,
            ));
        }
        found.sort_by_key(|&(is_for_a_test, is_a_type, _)| (is_for_a_test, is_a_type));
        found.into_iter().map(|(.., related)| related).collect()
    }

    /// Returns the file that most likely defines the `used` name. Returns `None` if there is no candidate, or
    /// if the best two candidates are equally likely.
    fn find_defining_file(&self, used: &Use<'a>) -> Option<&'a RepoPath> {
        if is_defined_locally(used, &self.parsed[used.path]) {
            return Some(used.path);
        }
        let mut defining_files = BTreeMap::<_, bool>::new();
        for (path, _, kind) in self.mentions_of(used.path, used.name) {
            let (may_define, is_sure) = match self.parsed.get(path) {
                Some(file) => (longest_definition(file, used.name).is_some(), true),
                None => (kind <= MentionKind::MayBeDeclared, kind == MentionKind::Declared),
            };
            let is_test_only = classify::is_test(path) && !classify::is_test(used.path);
            if may_define && !is_test_only && !path.lowercase_name().contains("mock") {
                *defining_files.entry(path).or_default() |= is_sure;
            }
        }
        let is_unique = defining_files.values().filter(|is_sure| **is_sure).count() <= 1;
        let defining_files = defining_files
            .into_iter()
            .map(|(path, is_sure)| (path, (is_sure, used.match_score(path, is_unique))));
        let mut defining_files: Vec<_> =
            defining_files.filter(|(_, (_, score))| *score > 0).collect();
        defining_files.sort_by_key(|(_, rank)| Reverse(*rank));
        match defining_files[..] {
            [(_, best), (_, second), ..] if best == second => None,
            _ => defining_files.first().map(|(path, _)| *path),
        }
    }

    /// Returns excerpts of the code that uses the `edited` definitions.
    async fn callers(&self, edited: &[(Edit, &'a RepoPath, &'a str)]) -> Vec<Related> {
        let candidates: Vec<_> = edited
            .iter()
            .map(|&(edit, origin, name)| self.call_sites(edit, origin, name))
            .collect();
        let paths = candidates.iter().flatten().map(|(path, _)| *path);
        let unread: BTreeSet<_> =
            paths.filter(|path| !self.parsed.contains_key(path)).cloned().collect();
        let others = self.reader.read(unread.into_iter().collect()).await;
        let others: HashMap<_, _> =
            others.into_iter().map(|(path, bytes)| (path, SourceFile::new(&bytes))).collect();

        let mut found = Vec::new();
        for (&(edit, origin, name), call_sites) in edited.iter().zip(candidates) {
            let is_unique = !self.is_declared_elsewhere(origin, name);
            let call_sites = call_sites.into_iter().filter_map(|(path, line)| {
                let source = self.parsed.get(path).map(|file| &file.source).or(others.get(path))?;
                (Use { path, source, line, name }.match_score(origin, is_unique) > 0)
                    .then_some((path, line, source))
            });
            for (index_in_file, (path, line, source)) in call_sites.take(MAX_CALLERS).enumerate() {
                let lines =
                    line.saturating_sub(LINES_AROUND_A_CALL).max(1)..=line + LINES_AROUND_A_CALL;
                let removal_note = if edit == Edit::Removed {
                    format!(", which {origin} no longer defines")
                } else {
                    String::new()
                };
                let excerpt = format!("{path}: {name}{removal_note}\n{}", source.numbered(lines));
                let (origin, path) = (origin.clone(), path.clone());
                found.push((
                    edit == Edit::Body,
                    index_in_file,
                    Related { relation: Relation::Caller, origin, path, line, excerpt },
                ));
            }
        }
        found.sort_by_key(|&(is_body, index_in_file, _)| (is_body, index_in_file));
        found.into_iter().map(|(.., related)| related).collect()
    }

    /// Returns the lines, in any file, that most likely refer to `name`. `origin` is the file that defines
    /// the name, or that defined it before the change. Lines in tests come last. Otherwise, every file's
    /// first use comes before any file's second use.
    fn call_sites(&self, edit: Edit, origin: &'a RepoPath, name: &str) -> Vec<(&'a RepoPath, u32)> {
        // A removed definition that is now declared in another file was only moved, so its callers are not
        // affected.
        if edit == Edit::Removed && self.is_declared_elsewhere(origin, name) {
            return Vec::new();
        }
        let declaration_kind =
            if edit == Edit::Value { MentionKind::MayBeDeclared } else { MentionKind::Declared };
        let declaring = self
            .mentions_of(origin, name)
            .filter(|&(path, _, kind)| kind <= declaration_kind && path != origin);
        let declaring: HashSet<_> = declaring.map(|(path, ..)| path).collect();
        let mut uses_per_file = HashMap::<_, usize>::new();
        let mut call_sites = Vec::new();
        for (path, line, kind) in self.mentions_of(origin, name) {
            let is_use = match (self.parsed.get(path), kind) {
                _ if declaring.contains(path) => false,
                _ if edit == Edit::Body && classify::is_test(path) => false,
                (Some(file), MentionKind::MayBeDeclared) => {
                    file.symbols.uses.iter().any(|(at, used)| *at == line && used == name)
                }
                (_, MentionKind::Called) => true,
                (_, MentionKind::Other) => edit <= Edit::Value,
                _ => false,
            };
            if is_use {
                let index_in_file = uses_per_file.entry(path).or_default();
                let shared = path.folders().filter(|folder| origin.is_within(folder)).count();
                call_sites.push((
                    (classify::is_test(path), *index_in_file, Reverse(shared)),
                    (path, line),
                ));
                *index_in_file += 1;
            }
        }
        call_sites.sort();
        call_sites.into_iter().map(|(_, call)| call).take(2 * MAX_CALLERS).collect()
    }

    fn is_declared_elsewhere(&self, origin: &RepoPath, name: &str) -> bool {
        self.mentions_of(origin, name)
            .any(|(path, _, kind)| kind == MentionKind::Declared && path != origin)
    }

    /// Returns the mentions of `name` in the files that have the same language as `origin`.
    fn mentions_of(
        &self,
        origin: &RepoPath,
        name: &str,
    ) -> impl Iterator<Item = (&'a RepoPath, u32, MentionKind)> {
        let language = self.reader.outline.language(origin);
        let mentions = self.mentions_by_name.get(name).into_iter().flatten().copied();
        mentions.filter(move |(path, ..)| self.reader.outline.language(path) == language)
    }
}

/// Returns the longest definition of `name` in `file`, because a full definition is more useful than a
/// prototype.
fn longest_definition<'a>(file: &'a Parsed, name: &str) -> Option<&'a Definition> {
    let named = file.symbols.definitions.iter().filter(|definition| definition.name == name);
    named.max_by_key(|definition| definition.lines.size_hint().0)
}

/// Returns whether the `used` name refers to a definition in `file`, which is the file that contains the use.
fn is_defined_locally(used: &Use<'_>, file: &Parsed) -> bool {
    longest_definition(file, used.name).is_some() && used.match_score(used.path, false) > 0
}
