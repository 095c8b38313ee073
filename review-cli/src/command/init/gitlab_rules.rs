//! Determines whether a GitLab project's `workflow:rules` allow a merge request pipeline to start.

use std::path::Path;

use crate::app::read_text;
use serde_yaml::Value;

/// The size limit for reading `.gitlab-ci.yml`, or a file that it includes.
pub(super) const MAX_PIPELINE_BYTES: u64 = 4 << 20;
/// The maximum number of local includes to read. The limit also stops a cycle of includes.
const MAX_INCLUDES: usize = 150;
/// GitLab's template whose rules start only branch and tag pipelines.
const BRANCH_TEMPLATE: &str = "Workflows/Branch-Pipelines.gitlab-ci.yml";
/// GitLab's template whose rules allow merge request pipelines.
const MERGE_REQUEST_TEMPLATE: &str = "Workflows/MergeRequest-Pipelines.gitlab-ci.yml";
/// The maximum nesting of parentheses in a rule's `if` expression. A deeper part evaluates to `Maybe`.
const MAX_DEPTH: usize = 20;

/// A three-valued truth value. `Maybe` means that the result depends on information that only GitLab has. The
/// variants are ordered so that `min` is "and" and `max` is "or".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tristate {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Tristate {
    fn from(is_true: bool) -> Self {
        if is_true { Self::Yes } else { Self::No }
    }
}

/// Returns whether `pipeline` starts for a merge request. Local includes are read relative to
/// `work_tree_root`.
pub(super) fn starts_for_merge_requests(work_tree_root: &Path, pipeline: &Value) -> Tristate {
    let mut includes_left = MAX_INCLUDES;
    evaluate_file(work_tree_root, pipeline, &mut includes_left).unwrap_or(Tristate::Yes)
}

/// Evaluates the workflow rules of `file`. Returns `None` if neither the file nor its includes have any.
///
/// A file's own rules override the rules of its includes, and a later include overrides an earlier include.
fn evaluate_file(
    work_tree_root: &Path,
    file: &Value,
    includes_left: &mut usize,
) -> Option<Tristate> {
    match &file["workflow"]["rules"] {
        Value::Null if file["workflow"].get("<<").is_some() => return Some(Tristate::Maybe),
        Value::Null => {}
        Value::Sequence(rules) => return Some(evaluate_rules(rules)),
        _ => return Some(Tristate::Maybe),
    }
    let includes = match &file["include"] {
        Value::Null => &[],
        Value::Sequence(includes) => &includes[..],
        one => std::slice::from_ref(one),
    };
    let mut has_unread_include = false;
    for include in includes.iter().rev() {
        let local = include.as_str().or(include["local"].as_str());
        let found = match (include["template"].as_str(), local) {
            (Some(BRANCH_TEMPLATE), _) => Some(Tristate::No),
            (Some(MERGE_REQUEST_TEMPLATE), _) => Some(Tristate::Yes),
            (_, Some(super::job::GITLAB_FILE)) => None,
            (_, path) => {
                match path.and_then(|path| read_include(work_tree_root, path, includes_left)) {
                    Some(included) => evaluate_file(work_tree_root, &included, includes_left),
                    None => {
                        has_unread_include = true;
                        None
                    }
                }
            }
        };
        // A later include that could not be read might override these rules, so it turns `Yes` into `Maybe`.
        // `No` is left unchanged, because includes seldom have workflow rules.
        if let Some(answer) = found {
            return Some(if has_unread_include { answer.min(Tristate::Maybe) } else { answer });
        }
    }
    has_unread_include.then_some(Tristate::Maybe)
}

fn read_include(work_tree_root: &Path, path: &str, includes_left: &mut usize) -> Option<Value> {
    *includes_left = includes_left.checked_sub(1)?;
    let file =
        Some(work_tree_root.join(path.trim_start_matches('/'))).filter(|file| file.is_file())?;
    serde_yaml::from_str(&read_text(&file, MAX_PIPELINE_BYTES).ok()?).ok()
}

/// Evaluates a list of rules. The first rule that matches decides. If no rule matches, no pipeline starts.
fn evaluate_rules(rules: &[Value]) -> Tristate {
    rules.iter().rev().fold(Tristate::No, |otherwise, rule| {
        // A `!reference` or a YAML anchor refers to rules that are defined elsewhere, and is not resolved
        // here.
        if !matches!(rule, Value::Mapping(_)) || rule.get("<<").is_some() {
            return Tristate::Maybe;
        }
        let mut matches =
            rule["if"].as_str().map_or(Tristate::Yes, |text| evaluate_condition(text, 0));
        if rule.get("changes").or(rule.get("exists")).is_some() {
            matches = matches.min(Tristate::Maybe);
        }
        let starts = Tristate::from(rule["when"] != "never");
        match matches {
            Tristate::Yes => starts,
            Tristate::Maybe if starts != otherwise => Tristate::Maybe,
            _ => otherwise,
        }
    })
}

/// Evaluates a rule's `if` expression for a merge request pipeline.
fn evaluate_condition(text: &str, depth: usize) -> Tristate {
    let all = |text| split(text, "&&").into_iter().map(|term| evaluate_operand(term, depth)).min();
    split(text, "||").into_iter().filter_map(all).max().unwrap_or(Tristate::Maybe)
}

/// Evaluates one operand of `&&` or `||`: a parenthesized expression, a comparison or a single value.
fn evaluate_operand(text: &str, depth: usize) -> Tristate {
    let text = text.trim();
    if let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        return if depth < MAX_DEPTH {
            evaluate_condition(inner, depth + 1)
        } else {
            Tristate::Maybe
        };
    }
    for (operator, wants_equal) in [("==", true), ("!=", false)] {
        if let [left, right] = split(text, operator)[..] {
            return match (value(left), value(right)) {
                (Some(left), Some(right)) => ((left == right) == wants_equal).into(),
                // Variables such as `$CI_COMMIT_BRANCH` are empty in a merge request pipeline, so they never
                // equal a branch name.
                (Some(""), None) if is_a_branch_name(right) => (!wants_equal).into(),
                (None, Some("")) if is_a_branch_name(left) => (!wants_equal).into(),
                _ => Tristate::Maybe,
            };
        }
    }
    match split(text, "=~")[..] {
        [left, pattern] if value(left) == Some("") && starts_with_a_word(pattern) => Tristate::No,
        [_] => value(text).map_or(Tristate::Maybe, |value| (!value.is_empty()).into()),
        _ => Tristate::Maybe,
    }
}

/// Returns whether `pattern` starts with a required letter or digit, as `/^release/` does. Such a pattern
/// cannot match an empty string.
fn starts_with_a_word(pattern: &str) -> bool {
    let mut characters = pattern.trim().trim_start_matches(['/', '^', '(']).chars();
    characters.next().is_some_and(char::is_alphanumeric)
        && !matches!(characters.next(), Some('*' | '?' | '{'))
}

/// Returns whether `text` is a variable whose value is always a branch name, and so is never empty.
fn is_a_branch_name(text: &str) -> bool {
    text.trim() == "$CI_DEFAULT_BRANCH"
}

/// Returns the value of a string literal, or of a variable that has the same value in every merge request
/// pipeline. Returns `None` for anything else.
fn value(text: &str) -> Option<&str> {
    match text.trim() {
        "null" | "$CI_COMMIT_BRANCH" | "$CI_COMMIT_TAG" => Some(""),
        "$CI_PIPELINE_SOURCE" => Some("merge_request_event"),
        // Any number will do, because rules only test whether these variables are set.
        "$CI_MERGE_REQUEST_ID" | "$CI_MERGE_REQUEST_IID" => Some("1"),
        text => {
            ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        }
    }
}

/// Splits `text` at each `operator` that is outside parentheses, quotes and `/patterns/`.
fn split<'a>(text: &'a str, operator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    let (mut quote, mut characters) = (None, text.char_indices());
    while let Some((at, c)) = characters.next() {
        match (quote, c) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) => quote = (open != c).then_some(open),
            (None, '"' | '\'' | '/') => quote = Some(c),
            (None, '(') => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(operator) => {
                parts.push(&text[start..at]);
                start = at + operator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}
