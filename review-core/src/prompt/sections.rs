//! Renders the sections that follow the diff: facts, definitions, the users of changed names, and tests.

use super::{
    fence_as_data,
    syntax_context::{Related, Relation},
};

/// The facts may take this many bytes.
const MAX_FACT_BYTES: usize = 2 << 10;
/// The names of the tests may take this many bytes, apart from the space for excerpts.
const MAX_TEST_NAME_BYTES: usize = 600;
/// The percentage of the space for excerpts that is kept for users, as far as they can use it.
const USERS_PERCENTAGE: usize = 35;
/// The excerpt of a test may take up to this percentage of the space for excerpts.
const TEST_PERCENTAGE: usize = 25;
/// The size of the usual code fence around a section, with the empty line after it.
const FENCE_BYTES: usize = "```text\n```\n\n".len();

const FACTS: &str = "## Facts, computed from the code\n\n";
const DEFINITIONS: &str = "## Definitions that the changed lines use\n\n";
const USERS: &str = "## Where changed names are used (there may be more)\n\n";
const TESTS: &str = "## Tests that use changed names (there may be more)\n\n";

/// Renders the facts among `related` in at most `max_bytes`.
pub(super) fn facts(related: &[&Related], max_bytes: usize) -> String {
    section(FACTS, &with(related, Relation::Fact), MAX_FACT_BYTES.min(max_bytes))
}

/// Renders the definitions, the users and the tests among `related` in at most `max_bytes`. Code takes at most
/// `excerpt_bytes` of that. Tests are named even if that is zero.
pub(super) fn excerpts(related: &[&Related], excerpt_bytes: usize, max_bytes: usize) -> String {
    let mut tests = with(related, Relation::Test);
    let mut tests_section = section(TESTS, &tests, MAX_TEST_NAME_BYTES.min(max_bytes));
    let mut bytes_left = excerpt_bytes.min(max_bytes - tests_section.len());

    // The excerpt of the best test takes the place of its name.
    let excerpts = with(related, Relation::TestCode);
    if let Some(best) = tests.first_mut()
        && let Some(excerpt) = excerpts.into_iter().find(|it| it.place == best.place)
        && let more = excerpt.text.len().saturating_sub(best.text.len())
        && more <= bytes_left * TEST_PERCENTAGE / 100
    {
        *best = excerpt;
        let longer = section(TESTS, &tests, MAX_TEST_NAME_BYTES.min(max_bytes) + more);
        if let Some(left) = (bytes_left + tests_section.len()).checked_sub(longer.len())
            && longer.len() >= tests_section.len()
        {
            (bytes_left, tests_section) = (left, longer);
        }
    }

    let users = with(related, Relation::User);
    let kept = section(USERS, &users, bytes_left * USERS_PERCENTAGE / 100).len();
    let definitions = section(DEFINITIONS, &with(related, Relation::Definition), bytes_left - kept);
    let users = section(USERS, &users, bytes_left - definitions.len());
    [definitions, users, tests_section].concat()
}

fn with<'a>(related: &[&'a Related], relation: Relation) -> Vec<&'a Related> {
    related.iter().copied().filter(|it| it.relation == relation).collect()
}

/// Renders a section with as many of `related` as fit in `max_bytes`, or nothing if none fits. The excerpts of
/// one file stand together, so that its path is written once.
fn section(heading: &str, related: &[&Related], max_bytes: usize) -> String {
    let mut bytes_left = max_bytes.saturating_sub(heading.len() + FENCE_BYTES);
    let mut chosen = Vec::<(&Related, String)>::new();
    for &next in related {
        let last_of_file = chosen.iter().rposition(|(it, _)| it.path() == next.path());
        let text = match (next.path(), last_of_file.map(|index| chosen[index].0)) {
            (None, _) => next.text.clone(),
            (Some(path), None) => format!("\n{path}: {}\n{}", next.label, next.text),
            (_, Some(last)) if last.label == next.label => next.text.clone(),
            (_, Some(_)) => format!("same file: {}\n{}", next.label, next.text),
        };
        if let Some(left) = bytes_left.checked_sub(text.len()) {
            bytes_left = left;
            chosen.insert(last_of_file.map_or(chosen.len(), |index| index + 1), (next, text));
        }
    }
    let texts = String::from_iter(chosen.into_iter().map(|(_, text)| text));
    let section = format!("{heading}{}\n", fence_as_data(texts.trim_start_matches('\n')));
    if texts.is_empty() || section.len() > max_bytes { String::new() } else { section }
}
