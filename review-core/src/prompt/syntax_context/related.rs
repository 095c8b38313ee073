//! The definitions that a change uses, and the users of what it changed.
//!
//! Names are matched as text, with no types to go by. Wrong code misleads more than none, so a
//! name that could mean several things is left to the reviewer's tools.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
};

use super::{
    changed::{Changed, Edit},
    reach::Use,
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

const MAX_USED_NAMES: usize = 200;
const MAX_EDITED_NAMES: usize = 40;
/// How many unchanged files are parsed for definitions.
const MAX_PARSED_FILES: usize = 12;
const MAX_DEFINITION_LINES: u32 = 30;
const MAX_CALLERS: usize = 3;
const LINES_AROUND_A_CALL: u32 = 2;

/// Code that bears on the change in one file.
pub(in crate::prompt) struct Related {
    pub(in crate::prompt) relation: Relation,
    /// The changed file.
    pub(in crate::prompt) origin: RepoPath,
    pub(in crate::prompt) path: RepoPath,
    /// Where this line is shown anyway, the excerpt is not needed.
    pub(in crate::prompt) line: u32,
    /// A heading, and numbered lines.
    pub(in crate::prompt) excerpt: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::prompt) enum Relation {
    Definition,
    Caller,
}

/// Each name's mentions, in the order of their paths.
type Places<'a> = HashMap<&'a str, Vec<(&'a RepoPath, u32, MentionKind)>>;

struct Search<'a> {
    parsed: &'a BTreeMap<RepoPath, Parsed>,
    reader: &'a SyntaxReader<'a>,
    places: Places<'a>,
}

pub(super) async fn find(
    changes: &[Changed<'_>],
    parsed: &BTreeMap<RepoPath, Parsed>,
    reader: &SyntaxReader<'_>,
) -> (Vec<Related>, Option<SourceError>) {
    // Taking turns keeps one large file from using up the limits.
    let mut uses = Vec::new();
    for (Changed { path, uses: names, .. }, Parsed { source, .. }) in
        changes.iter().filter_map(|change| Some((change, parsed.get(change.path)?)))
    {
        uses.extend(names.iter().map(|&(line, name)| Use { path, source, line, name }).enumerate());
    }
    uses.sort_by_cached_key(|(turn, used)| (classify::is_test(used.path), *turn));
    let uses: Vec<_> = uses.into_iter().map(|(_, used)| used).take(MAX_USED_NAMES).collect();
    let mut edited: Vec<_> = changes
        .iter()
        .flat_map(|change| change.edited.iter().map(|(edit, name)| (*edit, change.path, *name)))
        .collect();
    edited.sort_by_cached_key(|(edit, path, _)| (classify::is_test(path), *edit));
    edited.truncate(MAX_EDITED_NAMES);

    let foreign = uses.iter().filter(|used| !is_at_home(used, &parsed[used.path]));
    let names = foreign.map(|used| used.name).chain(edited.iter().map(|(.., name)| *name));
    let names = Vec::from_iter(names.filter(|name| !name.is_empty()).collect::<BTreeSet<_>>());
    let (found, error) = match names.is_empty() {
        true => (BTreeMap::new(), None),
        false => {
            mentions::find(&**reader.view.files(), Tree::New, None, &names, reader.wanted.clone())
                .await
        }
    };
    let mut places = Places::new();
    for (path, mentions) in &found {
        for mention in mentions {
            places.entry(names[mention.name]).or_default().push((
                path,
                mention.line,
                mention.usage,
            ));
        }
    }
    let search = Search { parsed, reader, places };
    let mut related = search.definitions(&uses).await;
    related.extend(search.callers(&edited).await);
    (related, error)
}

impl<'a> Search<'a> {
    async fn definitions(&self, uses: &[Use<'a>]) -> Vec<Related> {
        let homes = uses.iter().filter_map(|used| Some((used.path, used.name, self.home(used)?)));
        let homes: Vec<_> = homes.collect();
        let mut seen = HashSet::new();
        let unread = homes.iter().map(|(.., home)| *home);
        let unread = unread.filter(|home| !self.parsed.contains_key(home) && seen.insert(*home));
        let others = self.reader.parse(unread.take(MAX_PARSED_FILES).cloned().collect()).await;

        let mut found = Vec::new();
        for (origin, name, home) in homes {
            let Some(file) = self.parsed.get(home).or(others.get(home)) else { continue };
            let Some(definition) = defined(file, name) else { continue };
            let excerpt = file.source.excerpt(definition, MAX_DEFINITION_LINES);
            let related = Related {
                relation: Relation::Definition,
                origin: origin.clone(),
                path: home.clone(),
                line: definition.signature_end,
                excerpt: format!("{home}: {name}\n{excerpt}"),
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

    /// The one file that most likely defines what is `used`.
    fn home(&self, used: &Use<'a>) -> Option<&'a RepoPath> {
        if is_at_home(used, &self.parsed[used.path]) {
            return Some(used.path);
        }
        let mut homes = BTreeMap::<_, bool>::new();
        for (path, _, usage) in self.places(used.path, used.name) {
            let (may_define, is_sure) = match self.parsed.get(path) {
                Some(file) => (defined(file, used.name).is_some(), true),
                None => (usage <= MentionKind::MayBeDeclared, usage == MentionKind::Declared),
            };
            let is_out_of_reach = classify::is_test(path) && !classify::is_test(used.path);
            if may_define && !is_out_of_reach && !path.lowercase_name().contains("mock") {
                *homes.entry(path).or_default() |= is_sure;
            }
        }
        let is_unique = homes.values().filter(|is_sure| **is_sure).count() <= 1;
        let homes =
            homes.into_iter().map(|(path, is_sure)| (path, (is_sure, used.reach(path, is_unique))));
        let mut homes: Vec<_> = homes.filter(|(_, (_, reach))| *reach > 0).collect();
        homes.sort_by_key(|(_, rank)| Reverse(*rank));
        match homes[..] {
            [(_, best), (_, second), ..] if best == second => None,
            _ => homes.first().map(|(path, _)| *path),
        }
    }

    async fn callers(&self, edited: &[(Edit, &'a RepoPath, &'a str)]) -> Vec<Related> {
        let candidates: Vec<_> =
            edited.iter().map(|&(edit, origin, name)| self.calls(edit, origin, name)).collect();
        let paths = candidates.iter().flatten().map(|(path, _)| *path);
        let unread: BTreeSet<_> =
            paths.filter(|path| !self.parsed.contains_key(path)).cloned().collect();
        let others = self.reader.read(unread.into_iter().collect()).await;
        let others: HashMap<_, _> =
            others.into_iter().map(|(path, bytes)| (path, SourceFile::new(&bytes))).collect();

        let mut found = Vec::new();
        for (&(edit, origin, name), calls) in edited.iter().zip(candidates) {
            let is_unique = !self.is_declared_elsewhere(origin, name);
            let calls = calls.into_iter().filter_map(|(path, line)| {
                let source = self.parsed.get(path).map(|file| &file.source).or(others.get(path))?;
                (Use { path, source, line, name }.reach(origin, is_unique) > 0)
                    .then_some((path, line, source))
            });
            for (turn, (path, line, source)) in calls.take(MAX_CALLERS).enumerate() {
                let lines =
                    line.saturating_sub(LINES_AROUND_A_CALL).max(1)..=line + LINES_AROUND_A_CALL;
                let gone = if edit == Edit::Removed {
                    format!(", which {origin} no longer defines")
                } else {
                    String::new()
                };
                let excerpt = format!("{path}: {name}{gone}\n{}", source.numbered(lines));
                let (origin, path) = (origin.clone(), path.clone());
                found.push((
                    edit == Edit::Body,
                    turn,
                    Related { relation: Relation::Caller, origin, path, line, excerpt },
                ));
            }
        }
        found.sort_by_key(|&(is_body, turn, _)| (is_body, turn));
        found.into_iter().map(|(.., related)| related).collect()
    }

    /// The likeliest lines to use `origin`'s `name`, one file after another.
    fn calls(&self, edit: Edit, origin: &'a RepoPath, name: &str) -> Vec<(&'a RepoPath, u32)> {
        // What is declared elsewhere now has moved, and its users have nothing to fear.
        if edit == Edit::Removed && self.is_declared_elsewhere(origin, name) {
            return Vec::new();
        }
        let own =
            if edit == Edit::Value { MentionKind::MayBeDeclared } else { MentionKind::Declared };
        let declaring =
            self.places(origin, name).filter(|&(path, _, usage)| usage <= own && path != origin);
        let declaring: HashSet<_> = declaring.map(|(path, ..)| path).collect();
        let mut turns = HashMap::<_, usize>::new();
        let mut calls = Vec::new();
        for (path, line, usage) in self.places(origin, name) {
            let is_use = match (self.parsed.get(path), usage) {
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
                let turn = turns.entry(path).or_default();
                let shared = path.folders().filter(|folder| origin.is_within(folder)).count();
                calls.push(((classify::is_test(path), *turn, Reverse(shared)), (path, line)));
                *turn += 1;
            }
        }
        calls.sort();
        calls.into_iter().map(|(_, call)| call).take(2 * MAX_CALLERS).collect()
    }

    fn is_declared_elsewhere(&self, origin: &RepoPath, name: &str) -> bool {
        self.places(origin, name)
            .any(|(path, _, usage)| usage == MentionKind::Declared && path != origin)
    }

    /// Where `name` stands in `origin`'s language.
    fn places(
        &self,
        origin: &RepoPath,
        name: &str,
    ) -> impl Iterator<Item = (&'a RepoPath, u32, MentionKind)> {
        let language = self.reader.outline.language(origin);
        let places = self.places.get(name).into_iter().flatten().copied();
        places.filter(move |(path, ..)| self.reader.outline.language(path) == language)
    }
}

/// The longest of `file`'s definitions of `name`, as a prototype says less than a body.
fn defined<'a>(file: &'a Parsed, name: &str) -> Option<&'a Definition> {
    let named = file.symbols.definitions.iter().filter(|definition| definition.name == name);
    named.max_by_key(|definition| definition.lines.size_hint().0)
}

fn is_at_home(used: &Use<'_>, file: &Parsed) -> bool {
    defined(file, used.name).is_some() && used.reach(used.path, false) > 0
}
