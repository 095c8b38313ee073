//! Finds the definitions that explain changed code: what its lines use, the methods that it overrides, and the
//! types that it belongs to.

use std::collections::{HashMap, HashSet};

use super::{
    changed::{Edit, FileAnalysis},
    related::{Related, Relation},
};
use crate::{
    change::{RepoPath, Side, classify},
    outline::{Definition, mentions},
    resolve::{Budget, CodeFile, Codebase, Kind, Language, Resolver, Target, Unresolved, Use},
};

/// The maximum number of definitions that are looked up.
const MAX_QUESTIONS: usize = 150;
/// The unchanged files that may be read and parsed to find definitions.
const BUDGET: Budget = Budget { reads: 80, parses: 12 };
/// A definition of at most this many lines is shown in full. Of a longer one, only the start is shown.
const MAX_DEFINITION_LINES: u32 = 30;

/// A definition to look up for a changed file.
#[derive(Clone, Copy)]
enum Question<'a> {
    /// The definition of a name on a line of one side.
    Used(Side, u32, &'a str),
    /// The method that a changed method overrides.
    Overridden(&'a Target),
    /// The type of a changed method, in a language that declares the type's fields apart from its methods.
    Owner(&'a Target),
}

/// Returns an excerpt of each definition that could be resolved, the most relevant first.
pub(super) async fn find(
    changes: &[FileAnalysis<'_>],
    old_files: &HashMap<RepoPath, CodeFile>,
    codebase: &mut Codebase<'_>,
) -> Vec<Related> {
    // The files take turns, so that one large file cannot use up `MAX_QUESTIONS`.
    let questions = changes.iter().flat_map(|change| {
        let origin = change.file.path();
        questions(change)
            .into_iter()
            .enumerate()
            .map(move |(turn, question)| (turn, origin, question))
    });
    let mut questions = Vec::from_iter(questions);
    questions.sort_by_cached_key(|(turn, origin, _)| (classify::is_test_code(origin), *turn));
    questions.truncate(MAX_QUESTIONS);
    let answers = codebase
        .answer(&questions, BUDGET, |resolver, (_, origin, question)| {
            ask(resolver, origin, old_files.get(*origin), *question)
        })
        .await;

    let owners = answers.iter().flatten().filter(|it| it.declaration.kind == Kind::Function);
    let owners: HashSet<_> =
        owners.filter_map(|it| Some((&it.path, it.declaration.owner.as_deref()?))).collect();
    let mut found = Vec::new();
    for ((_, origin, question), target) in questions.into_iter().zip(&answers) {
        let Some((target, file)) =
            target.as_ref().and_then(|it| Some((it, codebase.file(&it.path)?)))
        else {
            continue;
        };
        let (definition, kind) = (&target.declaration.definition, target.declaration.kind);
        let is_for_a_test = classify::is_test_code(origin);
        let is_local_to_new_lines =
            matches!(question, Question::Used(Side::Old, ..)) && target.declaration.scope.is_some();
        let excerpt = file.source.excerpt(definition, MAX_DEFINITION_LINES);
        let is_long = definition.lines.size_hint().0 > MAX_DEFINITION_LINES as usize;
        let says_nothing = match kind {
            Kind::Field | Kind::Alias => true,
            // A signature without a body is worth showing only for its documentation.
            Kind::Prototype => file.language == Language::C || excerpt.lines().count() == 1,
            // The start of a long class adds little to the method that is used.
            Kind::Type
                if is_long
                    && matches!(question, Question::Used(..))
                    && owners.contains(&(&target.path, target.name())) =>
            {
                true
            }
            Kind::Function => is_getter(file, definition),
            Kind::Type | Kind::Value => is_for_a_test,
        };
        // What a test's helpers do seldom decides whether the change is right.
        let is_test_helper = is_for_a_test && classify::is_test_code(&target.path);
        if says_nothing || is_test_helper || is_local_to_new_lines || target.declaration.is_removed
        {
            continue;
        }
        let note = match question {
            Question::Used(Side::New, ..) => "",
            Question::Used(Side::Old, ..) => ", which removed lines used",
            Question::Overridden(_) => ", which a changed method overrides",
            Question::Owner(_) => ", the type of a changed method",
        };
        let related = Related {
            relation: Relation::Definition,
            origin: origin.clone(),
            place: Some((target.path.clone(), definition.signature_end)),
            label: target.full_name() + note,
            text: excerpt,
        };
        let is_used_type = kind == Kind::Type && matches!(question, Question::Used(..));
        found.push(((is_for_a_test, is_used_type), related));
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, related)| related).collect()
}

/// Returns the questions about one file. Its uses take turns with its methods, so that both get space.
fn questions<'a>(change: &'a FileAnalysis<'_>) -> Vec<Question<'a>> {
    let path = change.file.path();
    let methods = change.edited.iter().filter(|(edit, Target { declaration, .. })| {
        *edit != Edit::Removed && declaration.kind == Kind::Function && declaration.owner.is_some()
    });
    let methods = methods.map(|(_, method)| method).filter(|_| !classify::is_test_code(path));
    let mut owners = Vec::from_iter(methods.clone());
    owners.dedup_by_key(|method| &method.declaration.owner);
    owners.retain(|_| matches!(Language::of(path), Language::Rust | Language::Go | Language::C));
    let about_methods =
        owners.into_iter().map(Question::Owner).chain(methods.map(Question::Overridden));
    let uses = change.uses.iter().map(|(side, line, name)| Question::Used(*side, *line, name));
    let mut questions = Vec::from_iter(uses.enumerate().chain(about_methods.enumerate()));
    questions.sort_by_key(|(turn, _)| *turn);
    questions.into_iter().map(|(_, question)| question).collect()
}

fn ask(
    resolver: &Resolver<'_>,
    origin: &RepoPath,
    old: Option<&CodeFile>,
    question: Question<'_>,
) -> Result<Target, Unresolved> {
    let new = resolver.file(origin)?;
    match question {
        Question::Used(side, line, name) => {
            let file = if side == Side::Old { old } else { Some(new) };
            let at = file.and_then(|file| Use::on_line(file, line, name));
            resolver.resolve_to_body(at.ok_or(Unresolved::Unclear)?)
        }
        Question::Overridden(method) => resolver.overridden(new, &method.declaration),
        Question::Owner(method) => resolver.owner(new, &method.declaration),
    }
}

/// Returns whether `function` only returns a field, as `fn total(&self) -> u32 { self.total }` does.
fn is_getter(file: &CodeFile, function: &Definition) -> bool {
    /// The maximum number of lines below the signature of a getter, with room for a line of documentation.
    const MAX_BODY_LINES: u32 = 6;
    /// The words of a getter's body, other than the name of the field.
    const FILLERS: &str = "return self this get set init private protected mut end";
    let (first, last) = (function.signature_end, *function.lines.end());
    let signature = file.code(first);
    let takes_arguments = signature.rsplit_once(')').is_some_and(|(head, _)| head.contains(','));
    if last - first > MAX_BODY_LINES || takes_arguments {
        return false;
    }
    let inline = signature.split_once('{').or_else(|| signature.split_once("=>"));
    let lines = (first + 1..=last).map(|line| file.code(line));
    let lines =
        lines.filter(|code| !code.starts_with(['/', '#', '*']) && !code.starts_with("\"\"\""));
    let body = Vec::from_iter(inline.map(|(_, body)| body).into_iter().chain(lines)).join(" ");
    let body = body.replace(".clone()", "").replace(".as_ref()", "").replace("->", ".");
    let words = mentions::words(body.as_bytes()).map(|word| &body[word]);
    let names = words.filter(|word| !FILLERS.split(' ').any(|filler| filler == *word));
    // A Go method reaches the field through its receiver, which is one more name.
    let max_names = if file.language == Language::Go { 2 } else { 1 };
    let is_plain = body.chars().all(|c| c.is_alphanumeric() || " _.;{}&$@#".contains(c));
    let is_constant = body.split([' ', ';']).any(|it| {
        it.parse::<f64>().is_ok()
            || matches!(it, "true" | "false" | "True" | "False" | "None" | "nil" | "null" | "pass")
    });
    is_plain
        && !is_constant
        && !body.trim_matches([' ', '{', '}']).is_empty()
        && names.count() <= max_names
}
