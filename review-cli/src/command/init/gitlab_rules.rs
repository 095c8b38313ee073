//! Works out whether a GitLab project's `workflow:rules` let a merge request's pipeline start.

use std::path::Path;

use crate::app::read_text;
use serde_yaml::Value;

pub(super) const MAX_PIPELINE_BYTES: u64 = 4 << 20;
/// How many local includes are read. The limit also ends a circle of includes.
const MAX_INCLUDES: usize = 150;
/// GitLab's template whose rules start only branch and tag pipelines.
const BRANCH_TEMPLATE: &str = "Workflows/Branch-Pipelines.gitlab-ci.yml";
const MERGE_REQUEST_TEMPLATE: &str = "Workflows/MergeRequest-Pipelines.gitlab-ci.yml";
/// Parentheses that nest deeper than this are not evaluated.
const MAX_DEPTH: usize = 20;

/// An answer that may depend on things that only GitLab knows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Answer {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Answer {
    fn from(is_true: bool) -> Self {
        if is_true { Self::Yes } else { Self::No }
    }
}

/// Returns whether `pipeline` starts for a merge request. Its local includes are read from `top`.
pub(super) fn starts_for_merge_requests(top: &Path, pipeline: &Value) -> Answer {
    let mut budget = MAX_INCLUDES;
    in_file(top, pipeline, &mut budget).unwrap_or(Answer::Yes)
}

/// Returns `None` if neither the file nor its includes have workflow rules. A file's own rules replace
/// those of its includes, and a later include's replace those of an earlier one.
fn in_file(top: &Path, file: &Value, budget: &mut usize) -> Option<Answer> {
    match &file["workflow"]["rules"] {
        Value::Null if file["workflow"].get("<<").is_some() => return Some(Answer::Maybe),
        Value::Null => {}
        Value::Sequence(rules) => return Some(by_rules(rules)),
        _ => return Some(Answer::Maybe),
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
            (Some(BRANCH_TEMPLATE), _) => Some(Answer::No),
            (Some(MERGE_REQUEST_TEMPLATE), _) => Some(Answer::Yes),
            (_, Some(super::job::GITLAB_FILE)) => None,
            (_, path) => match path.and_then(|path| read_include(top, path, budget)) {
                Some(included) => in_file(top, &included, budget),
                None => {
                    has_unread_include = true;
                    None
                }
            },
        };
        // An unread include seldom has workflow rules, so it does not outweigh rules that say no.
        if let Some(answer) = found {
            return Some(if has_unread_include { answer.min(Answer::Maybe) } else { answer });
        }
    }
    has_unread_include.then_some(Answer::Maybe)
}

fn read_include(top: &Path, path: &str, budget: &mut usize) -> Option<Value> {
    *budget = budget.checked_sub(1)?;
    let file = Some(top.join(path.trim_start_matches('/'))).filter(|file| file.is_file())?;
    serde_yaml::from_str(&read_text(&file, MAX_PIPELINE_BYTES).ok()?).ok()
}

/// The first rule that matches decides, and no pipeline starts if none does.
fn by_rules(rules: &[Value]) -> Answer {
    rules.iter().rev().fold(Answer::No, |otherwise, rule| {
        // A `!reference`, or a list from an anchor, stands for rules that are somewhere else.
        if !matches!(rule, Value::Mapping(_)) || rule.get("<<").is_some() {
            return Answer::Maybe;
        }
        let mut matches = rule["if"].as_str().map_or(Answer::Yes, |text| condition(text, 0));
        if rule.get("changes").or(rule.get("exists")).is_some() {
            matches = matches.min(Answer::Maybe);
        }
        let starts = Answer::from(rule["when"] != "never");
        match matches {
            Answer::Yes => starts,
            Answer::Maybe if starts != otherwise => Answer::Maybe,
            _ => otherwise,
        }
    })
}

/// Evaluates a rule's `if` for a merge request's pipeline.
fn condition(text: &str, depth: usize) -> Answer {
    let all = |text| split(text, "&&").into_iter().map(|term| operand(term, depth)).min();
    split(text, "||").into_iter().filter_map(all).max().unwrap_or(Answer::Maybe)
}

fn operand(text: &str, depth: usize) -> Answer {
    let text = text.trim();
    if let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        return if depth < MAX_DEPTH { condition(inner, depth + 1) } else { Answer::Maybe };
    }
    for (operator, wants_equal) in [("==", true), ("!=", false)] {
        if let [left, right] = split(text, operator)[..] {
            return match (value(left), value(right)) {
                (Some(left), Some(right)) => ((left == right) == wants_equal).into(),
                // A branch's name is never empty, as the variables of a branch pipeline are here.
                (Some(""), None) if is_a_branch_name(right) => (!wants_equal).into(),
                (None, Some("")) if is_a_branch_name(left) => (!wants_equal).into(),
                _ => Answer::Maybe,
            };
        }
    }
    match split(text, "=~")[..] {
        [left, pattern] if value(left) == Some("") && starts_with_a_word(pattern) => Answer::No,
        [_] => value(text).map_or(Answer::Maybe, |value| (!value.is_empty()).into()),
        _ => Answer::Maybe,
    }
}

/// Returns whether `pattern` is like `/^release/`, which cannot match an empty text.
fn starts_with_a_word(pattern: &str) -> bool {
    let mut characters = pattern.trim().trim_start_matches(['/', '^', '(']).chars();
    characters.next().is_some_and(char::is_alphanumeric)
        && !matches!(characters.next(), Some('*' | '?' | '{'))
}

fn is_a_branch_name(text: &str) -> bool {
    text.trim() == "$CI_DEFAULT_BRANCH"
}

/// Returns the value of a literal or a variable in a merge request's pipeline, if that is always the same.
fn value(text: &str) -> Option<&str> {
    match text.trim() {
        "null" | "$CI_COMMIT_BRANCH" | "$CI_COMMIT_TAG" => Some(""),
        "$CI_PIPELINE_SOURCE" => Some("merge_request_event"),
        // These are numbers, of which rules only ask whether they are set.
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
