//! Finds the tests that cover a change: those that use an edited declaration, or a function of its file that
//! calls it.

use std::collections::{HashMap, HashSet};

use super::{
    changed::Edit,
    related::{Related, Relation},
    users::{self, User},
};
use crate::{
    resolve::{Budget, CodeFile, Codebase, Kind, Target, Unresolved},
    text,
};

/// The unchanged files that may be read to find the tests of callers. None is parsed.
const BUDGET: Budget = Budget { reads: 12, parses: 0 };
/// The maximum number of callers of one declaration whose tests are looked up.
const MAX_CALLERS: usize = 3;
/// The maximum number of tests that are named for one declaration.
const MAX_TESTS: usize = 3;
/// The line that names a test is cut to this many characters.
const MAX_NAME_CHARS: usize = 120;
/// The number of lines that are shown after a use in a test, where its assertions usually are.
const LINES_AFTER_A_USE: u32 = 5;
/// The maximum number of attributes above a function that are searched for one that makes it a test.
const MAX_ATTRIBUTES: u32 = 4;

/// A function that may use an edited declaration of its own file.
pub(super) struct Caller {
    /// The index of the declaration in the list of edited declarations.
    edited: usize,
    function: Target,
}

/// A line of a test that uses an edited declaration, directly or through `caller`.
struct TestedUse<'a> {
    edited: usize,
    caller: Option<&'a Target>,
    file: &'a CodeFile,
    line: u32,
}

/// Returns the unchanged functions that name one of the `edited` declarations of their file, and adds them to
/// the search of the repository. A private function is usually tested only through such a caller.
pub(super) fn possible_callers(
    edited: &[(Edit, Target)],
    codebase: &mut Codebase<'_>,
) -> Vec<Caller> {
    let mut callers = Vec::new();
    for (index, (_, target)) in edited.iter().enumerate().filter(|(_, it)| it.0 != Edit::Removed) {
        let Some(file) = codebase.file(&target.path) else { continue };
        let lines = Vec::from_iter(file.source.occurrences(target.name()).map(|(line, _)| line));
        let functions = file.declarations().into_iter().filter(|it| {
            it.kind == Kind::Function
                && it.scope.is_none()
                && lines.iter().any(|line| it.definition.lines.contains(line))
        });
        let functions = functions
            .map(|it| Target { path: target.path.clone(), declaration: it.clone() })
            .filter(|function| edited.iter().all(|(_, other)| other != function));
        callers
            .extend(functions.take(MAX_CALLERS).map(|function| Caller { edited: index, function }));
    }
    callers.iter().for_each(|caller| codebase.search_for(users::used_name(&caller.function)));
    callers
}

/// Returns the name and an excerpt of each test that covers one of the `edited` declarations, the best first.
/// `users` are the lines that use those declarations.
pub(super) async fn find(
    edited: &[(Edit, Target)],
    users: &[User],
    mut callers: Vec<Caller>,
    codebase: &mut Codebase<'_>,
) -> Vec<Related> {
    let tested: HashSet<_> = direct_uses(users, codebase).map(|it| it.edited).collect();
    callers.retain(|caller| !tested.contains(&caller.edited));
    let mut questions = Vec::new();
    for caller in &callers {
        let [_, tests] = users::likely_files(&caller.function, codebase);
        // Rust keeps tests in the file that they test.
        let paths = [caller.function.path.clone()].into_iter().chain(tests);
        questions.extend(paths.enumerate().map(|(turn, path)| (turn, caller, path)));
    }
    questions.sort_by_key(|(turn, ..)| *turn);
    let answers = codebase
        .answer(&questions, BUDGET, |resolver, (_, Caller { edited: index, function }, path)| {
            let is_outside = |line| !function.declaration.definition.lines.contains(&line);
            let own = resolver.file(&function.path)?;
            if users::uses_in_file(resolver, own, &edited[*index].1, is_outside)?.is_empty() {
                return Err(Unresolved::Unclear);
            }
            let file = resolver.file(path)?;
            users::uses_in_file(resolver, file, function, |line| !file.is_test(line))
        })
        .await;

    let mut uses = Vec::from_iter(direct_uses(users, codebase));
    for ((_, Caller { edited, function }, path), lines) in questions.iter().zip(answers) {
        let Some((file, lines)) = codebase.file(path).zip(lines) else { continue };
        let tested_use = |line| TestedUse { edited: *edited, caller: Some(function), file, line };
        uses.extend(lines.into_iter().map(tested_use));
    }
    best_first(uses, edited).iter().flat_map(|it| it.describe(&edited[it.edited].1)).collect()
}

/// Returns those of `users` that are in tests.
fn direct_uses<'a>(
    users: &'a [User],
    codebase: &'a Codebase<'_>,
) -> impl Iterator<Item = TestedUse<'a>> {
    users.iter().filter_map(|&User { edited, ref path, line }| {
        let file = codebase.file(path).filter(|file| file.is_test(line))?;
        Some(TestedUse { edited, caller: None, file, line })
    })
}

/// Keeps one of `uses` for each test, and sorts them. Every declaration's best test comes before any second one.
fn best_first<'a>(mut uses: Vec<TestedUse<'a>>, edited: &[(Edit, Target)]) -> Vec<TestedUse<'a>> {
    let quality = |it: &TestedUse<'_>| {
        let (edit, target) = &edited[it.edited];
        let is_run_or_gone = *edit == Edit::Removed || target.declaration.kind == Kind::Function;
        (!it.is_in_a_test_case(), it.caller.is_some(), !is_run_or_gone, it.file.is_import(it.line))
    };
    uses.sort_by_cached_key(|it| (quality(it), it.edited));
    let (mut seen, mut counts) = (HashSet::new(), HashMap::<_, usize>::new());
    let mut ranked = Vec::new();
    for tested in uses {
        let count = counts.entry(tested.edited).or_default();
        // A helper or a fixture only points to tests, so it is named only if no test is.
        let limit = if tested.is_in_a_test_case() { MAX_TESTS } else { 1 };
        if *count < limit && seen.insert((&tested.file.path, tested.first_line())) {
            ranked.push((*count, tested));
            *count += 1;
        }
    }
    ranked.sort_by_key(|(turn, _)| *turn);
    ranked.into_iter().map(|(_, tested)| tested).collect()
}

/// Returns the part of the first line of a test that has its name or its title.
fn without_parameters(code: &str) -> &str {
    let end = match users::is_test_case(code) {
        true => code.rfind(['\'', '"', '`']).map(|quote| quote + 1),
        false => {
            code.find('(').filter(|_| !code.starts_with("func (") && !code.contains(['\'', '"']))
        }
    };
    &code[..end.unwrap_or(code.len())]
}

impl TestedUse<'_> {
    /// Returns the line that names the test.
    fn first_line(&self) -> u32 {
        users::enclosing_function(self.file, self.line).unwrap_or(self.line)
    }

    /// Returns whether the use is in a test itself, and not in a helper or a fixture.
    fn is_in_a_test_case(&self) -> bool {
        let first = self.first_line();
        let (code, above) = (self.file.code(first), first.saturating_sub(MAX_ATTRIBUTES)..first);
        let name = code.split('(').next().and_then(|head| head.rsplit(' ').next());
        let attributes = above.rev().map(|line| self.file.code(line));
        let mut attributes = attributes.take_while(|code| code.starts_with(['#', '@', '[']));
        users::is_test_case(code)
            || name.is_some_and(|name| name.starts_with("test") || name.starts_with("Test"))
            || attributes.any(|code| {
                !code.contains("fixture")
                    && ["test", "Test", "[Fact", "[Theory"].iter().any(|mark| code.contains(mark))
            })
    }

    /// Returns the name of the test and an excerpt of it. `target` is the edited declaration.
    fn describe(&self, target: &Target) -> [Related; 2] {
        let Self { file, line, .. } = *self;
        let label = match self.caller {
            Some(caller) => format!("{}, through {}", target.full_name(), caller.full_name()),
            None => target.full_name(),
        };
        let first = self.first_line();
        let name = text::shorten(without_parameters(file.code(first)), MAX_NAME_CHARS);
        let texts = [
            (Relation::Test, format!("{first} {name}\n")),
            (Relation::TestCode, users::excerpt(file, line, LINES_AFTER_A_USE)),
        ];
        texts.map(|(relation, text)| Related {
            relation,
            origin: target.path.clone(),
            place: Some((file.path.clone(), line)),
            label: label.clone(),
            text,
        })
    }
}
