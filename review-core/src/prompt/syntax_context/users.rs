//! Finds the lines that use the declarations that a change edits or removes.

use std::{cmp::Reverse, collections::HashSet};

use super::{
    changed::{Edit, FileAnalysis},
    related::{Related, Relation},
};
use crate::{
    change::{Hunk, RepoPath, Side, classify},
    outline::{
        DefinitionKind,
        mentions::{Mention, MentionKind},
    },
    resolve::{Budget, CodeFile, Codebase, Kind, Resolver, Target, Unresolved},
};

/// The maximum number of edited or removed declarations whose users are looked up.
const MAX_EDITED: usize = 40;
/// The unchanged files that may be read and parsed to find users.
const BUDGET: Budget = Budget { reads: 100, parses: 3 };
/// The maximum number of files that are searched for the users of one declaration.
const MAX_FILES: usize = 8;
/// The maximum number of files of tests that are searched beside them.
const MAX_TEST_FILES: usize = 3;
/// The maximum number of lines in one file that are checked for one declaration.
const MAX_LINES_IN_A_FILE: usize = 20;
/// The maximum number of users that are shown for one declaration.
const MAX_USERS: usize = 3;
/// The number of lines that are shown before a use, and again after it.
const LINES_AROUND_A_USE: u32 = 2;
/// The names that some languages give to every constructor.
const CONSTRUCTORS: [&str; 4] = ["constructor", "__init__", "initialize", "__construct"];

/// A line that uses an edited declaration.
pub(super) struct User {
    /// The index of the declaration in the list of edited declarations.
    pub(super) edited: usize,
    pub(super) path: RepoPath,
    pub(super) line: u32,
}

/// Returns the edited declarations whose users are worth finding, the most relevant first.
pub(super) fn most_relevant(changes: &[FileAnalysis<'_>]) -> Vec<(Edit, Target)> {
    let edited = changes.iter().filter(|change| !classify::is_test_code(change.file.path()));
    let edited = edited.flat_map(|change| &change.edited).filter(|(edit, target)| {
        // An edit inside a type is covered by the users of its fields and methods.
        *edit != Edit::Added && (*edit, target.declaration.kind) != (Edit::Body, Kind::Type)
    });
    let mut edited = Vec::from_iter(edited.cloned());
    // A deleted file may lose hundreds of names, which must leave room for the other edits.
    edited.sort_by_key(|(edit, target)| (*edit, target.declaration.owner.is_some()));
    let removed = edited.partition_point(|(edit, _)| *edit == Edit::Removed);
    edited.drain(removed.min(MAX_EDITED / 2)..removed);
    edited.truncate(MAX_EDITED);
    edited
}

/// Adds the names of the `edited` declarations and of their types to the search of the repository.
pub(super) fn add_names(edited: &[(Edit, Target)], codebase: &mut Codebase<'_>) {
    for (_, target) in edited {
        codebase.search_for(used_name(target));
        target.declaration.owner.iter().for_each(|it| codebase.search_for(it));
    }
}

/// Returns the lines that use the `edited` declarations. For each declaration, the nearest files come first.
/// The users of a declaration that still exists leave out the added lines and the changed functions.
pub(super) async fn find(
    edited: &[(Edit, Target)],
    changes: &[FileAnalysis<'_>],
    codebase: &mut Codebase<'_>,
) -> Vec<User> {
    codebase.search().await;
    let mut questions = Vec::new();
    for (index, (_, target)) in edited.iter().enumerate() {
        // Tests take turns with other files, so that a name with many users keeps its tests.
        for files in likely_files(target, codebase) {
            questions.extend(files.into_iter().enumerate().map(|(turn, path)| (turn, index, path)));
        }
    }
    questions.sort();
    let answers = codebase
        .answer(&questions, BUDGET, |resolver, (_, index, path)| {
            let (edit, target) = &edited[*index];
            let change = changes.iter().find(|it| *edit != Edit::Removed && it.file.path() == path);
            let is_shown = |line| {
                change.is_some_and(|change| {
                    let mut lines =
                        change.file.hunk_at(Side::New, line).into_iter().flat_map(Hunk::lines);
                    lines.any(|it| it.new == Some(line) && it.is_changed())
                        || change.blocks.iter().any(|it| {
                            it.kind == DefinitionKind::Function && it.lines.contains(&line)
                        })
                })
            };
            uses_in_file(resolver, resolver.file(path)?, target, is_shown)
        })
        .await;
    let users = questions.into_iter().zip(answers).flat_map(|((_, edited, path), lines)| {
        lines.into_iter().flatten().map(move |line| User { edited, path: path.clone(), line })
    });
    users.collect()
}

/// Returns excerpts of the `users` that are not tests, the most relevant first. `still_used` has the indexes of the removed
/// declarations whose users certainly refer to nothing now.
pub(super) fn excerpts(
    edited: &[(Edit, Target)],
    users: &[User],
    still_used: &HashSet<usize>,
    codebase: &Codebase<'_>,
) -> Vec<Related> {
    let mut found = Vec::new();
    for (index, (edit, target)) in edited.iter().enumerate() {
        let users = users.iter().filter(|user| user.edited == index);
        let users = users.filter_map(|user| Some((codebase.file(&user.path)?, user.line)));
        // Every file's first use comes before any file's second use, and an import comes last.
        let mut seen = HashSet::new();
        let mut users = Vec::from_iter(users);
        users.sort_by_cached_key(|(file, line)| {
            (file.is_import(*line), file.is_import(*line) || !seen.insert(&file.path))
        });
        users.retain(|(file, line)| !file.is_test(*line));
        let note = match still_used.contains(&index) {
            true => format!(", which {} no longer defines", target.path),
            false => String::new(),
        };
        // An edit inside a function breaks its callers less often.
        let limit = if *edit == Edit::Body { MAX_USERS - 1 } else { MAX_USERS };
        let mut shown = Vec::<(&RepoPath, u32)>::new();
        for (file, line) in users {
            let overlaps = |(path, other): &(&RepoPath, u32)| {
                **path == file.path && other.abs_diff(line) <= 2 * LINES_AROUND_A_USE
            };
            if shown.len() == limit || shown.iter().any(overlaps) {
                continue;
            }
            let related = Related {
                relation: Relation::User,
                origin: target.path.clone(),
                place: Some((file.path.clone(), line)),
                label: target.full_name() + &note,
                text: excerpt(file, line, LINES_AROUND_A_USE),
            };
            found.push(((*edit == Edit::Body, shown.len()), related));
            shown.push((&file.path, line));
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    let mut related = Vec::<Related>::new();
    for (_, next) in found {
        if !related.iter().any(|earlier| overlap(earlier, &next)) {
            related.push(next);
        }
    }
    related
}

/// Returns whether the excerpt of one use also shows the other use.
fn overlap(a: &Related, b: &Related) -> bool {
    let places = a.place.as_ref().zip(b.place.as_ref());
    places.is_some_and(|(a, b)| a.0 == b.0 && a.1.abs_diff(b.1) <= LINES_AROUND_A_USE)
}

/// Returns the name by which other code uses `target`. A constructor is used by the name of its type.
pub(super) fn used_name(target: &Target) -> &str {
    let owner = target.declaration.owner.as_deref().filter(|owner| !owner.is_empty());
    owner.filter(|_| CONSTRUCTORS.contains(&target.name())).unwrap_or(target.name())
}

/// Returns the files that most likely use `target`: those that are not tests, and those that are.
pub(super) fn likely_files(target: &Target, codebase: &Codebase<'_>) -> [Vec<RepoPath>; 2] {
    let with_owner = target.declaration.owner.as_ref().and_then(|owner| codebase.mentions(owner));
    let is_code =
        |mention: &Mention| !matches!(mention.kind, MentionKind::Comment | MentionKind::Declared);
    let files = codebase.mentions(used_name(target)).into_iter().flatten();
    let files = files.filter(|(path, mentions)| {
        mentions.iter().any(is_code) && codebase.is_same_language(path, &target.path)
    });
    let mut files = Vec::from_iter(files.map(|(path, _)| path));
    files.sort_by_cached_key(|path| {
        let shared = path.as_bytes().iter().zip(target.path.as_bytes()).take_while(|(a, b)| a == b);
        (!with_owner.is_some_and(|files| files.contains_key(*path)), Reverse(shared.count()))
    });
    let (mut tests, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|path| classify::is_test_code(path));
    // Tests that are named after the file come first, wherever they are.
    let name = target.path.lowercase_name();
    let stem = name.split('.').next().unwrap_or_default();
    tests.sort_by_cached_key(|path| !path.lowercase_name().contains(stem));
    let first = |files: Vec<&RepoPath>, max| files.into_iter().take(max).cloned().collect();
    [first(others, MAX_FILES), first(tests, MAX_TEST_FILES)]
}

/// Returns the lines of `file` that use `target`, without those that `is_shown` accepts.
pub(super) fn uses_in_file(
    resolver: &Resolver<'_>,
    file: &CodeFile,
    target: &Target,
    is_shown: impl Fn(u32) -> bool,
) -> Result<Vec<u32>, Unresolved> {
    let name = used_name(target);
    let is_constructor = target.declaration.owner.as_deref() == Some(name);
    let is_own = |line| {
        !target.declaration.is_removed
            && file.path == target.path
            && target.declaration.definition.lines.contains(&line)
    };
    let uses = file.uses_of(name).filter(|at| {
        (target.declaration.is_removed || !file.is_import(at.line))
            && (!is_constructor || at.after().starts_with('(') || at.after().starts_with(".new"))
            && !is_own(at.line)
    });
    let (mut lines, mut is_pending) = (Vec::new(), false);
    for at in
        uses.take(4 * MAX_LINES_IN_A_FILE).filter(|at| !is_shown(at.line)).take(MAX_LINES_IN_A_FILE)
    {
        let is_target = resolver.resolve(at).and_then(|found| match is_constructor {
            true => Ok(found.path == target.path && found.declaration.kind == Kind::Type),
            false => resolver.reaches(&found, target),
        });
        is_pending |= is_target == Err(Unresolved::Pending);
        lines.extend((is_target == Ok(true)).then_some(at.line));
    }
    if is_pending && lines.is_empty() { Err(Unresolved::Pending) } else { Ok(lines) }
}

/// Returns the first line of the test case or the function that `line` is in.
pub(super) fn enclosing_function(file: &CodeFile, line: u32) -> Option<u32> {
    file.openers(line)
        .find(|opener| is_test_case(file.code(*opener)) || file.is_outside_functions(*opener))
}

/// Returns whether `code` opens a test that has a title, as `it("adds", () => {` does.
pub(super) fn is_test_case(code: &str) -> bool {
    let rest = code.strip_prefix("it").or_else(|| code.strip_prefix("test"));
    rest.is_some_and(|rest| ["(", " '", " \"", ".each"].iter().any(|it| rest.starts_with(it)))
}

/// Formats the lines around a use, with up to `after` lines after it, below the first line of the function or
/// the test that has it.
pub(super) fn excerpt(file: &CodeFile, line: u32, after: u32) -> String {
    let function = enclosing_function(file, line);
    let has_words = |number: &u32| file.code(*number).contains(char::is_alphanumeric);
    let first = line.saturating_sub(LINES_AROUND_A_USE).max(function.unwrap_or(1));
    let first = (first..line).find(has_words).unwrap_or(line);
    // Lines of the next function are left out.
    let is_inside = |number: &u32| {
        function.is_none_or(|it| {
            file.code(*number).is_empty() || file.openers(*number).any(|opener| opener == it)
        })
    };
    let last = (line + 1..=line + after).take_while(is_inside).filter(has_words).last();
    let heading = function.filter(|it| *it < first).map(|it| file.source.numbered(it..=it));
    heading.unwrap_or_default() + &file.source.numbered(first..=last.unwrap_or(line))
}
