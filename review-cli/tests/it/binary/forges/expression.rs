//! Evaluates as much of the Actions expression language as our workflows use.

use serde_json::Value;

/// Evaluates an `if`, with or without its `${{ }}`.
pub(super) fn holds(condition: &Value, context: &Value) -> bool {
    let text = condition.as_str().unwrap_or("'true'").trim();
    is_true(&evaluate(text.trim_start_matches("${{").trim_end_matches("}}"), context))
}

/// Replaces each `${{ }}` in `text` with its value.
pub(super) fn expand(text: &Value, context: &Value) -> String {
    let mut parts = text.as_str().unwrap().split("${{");
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| {
        let (expression, rest) = part.split_once("}}").unwrap();
        text + &as_text(&evaluate(expression, context)) + rest
    })
}

fn evaluate(text: &str, context: &Value) -> Value {
    let text = text.trim();
    let of = |text| evaluate(text, context);
    if let Some((left, right)) = split(text, "||") {
        return Some(of(left)).filter(is_true).unwrap_or_else(|| of(right));
    }
    if let Some((left, right)) = split(text, "&&") {
        return Some(of(left)).filter(|left| !is_true(left)).unwrap_or_else(|| of(right));
    }
    for (operator, wants_equal) in [("==", true), ("!=", false)] {
        if let Some((left, right)) = split(text, operator) {
            return ((of(left) == of(right)) == wants_equal).into();
        }
    }
    if let Some(rest) = text.strip_prefix('!') {
        return (!is_true(&of(rest))).into();
    }
    if let Some(literal) = text.strip_prefix('\'') {
        return literal.strip_suffix('\'').unwrap().into();
    }
    match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
        Some(("", inner)) => of(inner),
        Some(("cancelled", "")) => false.into(),
        Some(("contains", arguments)) => {
            let (whole, part) = split(arguments, ",").unwrap();
            as_text(&of(whole)).contains(&as_text(&of(part))).into()
        }
        Some(("startsWith", arguments)) => {
            let (whole, start) = split(arguments, ",").unwrap();
            as_text(&of(whole)).starts_with(&as_text(&of(start))).into()
        }
        Some((name, _)) => panic!("the function {name} is not known"),
        None => text.split('.').fold(context, |value, key| &value[key]).clone(),
    }
}

/// Splits `text` at the first `operator` that is outside parentheses.
fn split<'a>(text: &'a str, operator: &str) -> Option<(&'a str, &'a str)> {
    let is_outside =
        |at: &usize| text[..*at].matches('(').count() == text[..*at].matches(')').count();
    let at = text.match_indices(operator).map(|(at, _)| at).find(is_outside)?;
    Some((&text[..at], &text[at + operator.len()..]))
}

fn is_true(value: &Value) -> bool {
    !(value.is_null() || value == false || value == "" || value == 0)
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}
