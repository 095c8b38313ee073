//! Finds the names that a list of parameters, a pattern or a declaration gives to variables.

use super::{
    language::Language,
    structure::{is_capitalised, is_one_of},
    tokens::Token,
};

/// The keywords of Java, C and C# that stand before a name without being its type.
const NOT_TYPES: &str = "return throw new delete case else do goto in is as and or not when ref out await yield \
    assert sizeof struct union enum class namespace using where select define if ifdef ifndef undef";

/// Returns the variables in a pattern, such as `(a, [b, *c])`, or in a list of parameters. Their types and
/// their default values are skipped.
pub(super) fn variables<'t>(pattern: &'t [Token<'t>], language: Language) -> Vec<&'t Token<'t>> {
    let mut found = Vec::new();
    add_variables(pattern, None, language, &mut found);
    found
}

/// `key_mark` is the mark between a key and its pattern, such as the colon in `{key: pattern}`.
fn add_variables<'t>(
    pattern: &'t [Token<'t>],
    key_mark: Option<&str>,
    language: Language,
    found: &mut Vec<&'t Token<'t>>,
) {
    let (mut is_skipping, mut open_generics) = (false, 0_usize);
    for (index, token) in pattern.iter().enumerate() {
        let previous = pattern[..index].last();
        let [before, after] = [previous, pattern.get(index + 1)].map(text_of);
        let follows_a_word = previous.is_some_and(|it| it.is_word() && it.text != "mut");
        let continues = matches!(after, "." | "::" | "(" | "[" | "!") || key_mark == Some(after);
        match token.text {
            "<" => open_generics += 1,
            ">" => open_generics = open_generics.saturating_sub(1),
            "," if open_generics == 0 => is_skipping = false,
            mark @ (":" | "=") if key_mark != Some(mark) => is_skipping = true,
            _ if is_skipping || continues => {}
            "{" => add_variables(&token.inner, Some(":"), language, found),
            "(" if follows_a_word && language == Language::Python => {
                add_variables(&token.inner, Some("="), language, found);
            }
            // These are the arguments of a decorator.
            "(" if follows_a_word && language == Language::Script => {}
            "(" => add_variables(&token.inner, None, language, found),
            // Square brackets after a value hold an index.
            "[" if follows_a_word || previous.is_some_and(Token::is_bracket) => {}
            "[" => add_variables(&token.inner, None, language, found),
            _ if is_variable(token, before, language) => found.push(token),
            _ => {}
        }
    }
}

fn is_variable(token: &Token<'_>, before: &str, language: Language) -> bool {
    let is_allowed = match language {
        Language::Php => before == "$",
        Language::Python | Language::Script | Language::Go => true,
        // A capital letter starts a constant, a type or a variant.
        _ => !is_capitalised(token.text),
    };
    token.is_word() && is_allowed && !matches!(before, "." | "::" | "@")
}

/// Returns the variables in Go's `a, b int, c string`. A list that has only types gives none.
pub(super) fn go_variables<'t>(list: &'t [Token<'t>]) -> Vec<&'t Token<'t>> {
    let items = || list.chunk_by(|a, b| a.text != "," && !b.starts_a_line);
    let has_names = items().any(|item| match item {
        [name, next, rest @ ..] => {
            let is_generic_type = next.text == "[" && matches!(text_of(rest.first()), "" | ",");
            let is_type = is_generic_type || is_one_of(name.text, "map chan func interface struct");
            name.is_word() && !is_type && !matches!(next.text, "." | ",")
        }
        _ => false,
    });
    items().map(|item| &item[0]).filter(|name| has_names && name.is_word()).collect()
}

/// Returns the variables that `tokens` declare with the type before the name, as Java, C and C# do. Only in a
/// list of parameters is `a * b` certainly a declaration, and `are_parameters` says whether this is one.
pub(super) fn typed_variables<'t>(
    tokens: &'t [Token<'t>],
    are_parameters: bool,
) -> Vec<&'t Token<'t>> {
    // In `int a, *b;`, the first variable shows that the statement is a declaration.
    let (mut found, mut is_declaration) = (Vec::new(), false);
    for (index, token) in tokens.iter().enumerate() {
        let after = text_of(tokens.get(index + 1));
        is_declaration &= !matches!(token.text, ";" | "{");
        let name = match &token.inner[..] {
            [star, name] if token.text == "(" && star.text == "*" && after == "(" => name,
            _ if matches!(after, "" | "=" | ";" | "," | ":" | "[" | "in") => token,
            _ => continue,
        };
        if !name.is_word() || is_capitalised(name.text) {
            continue;
        }
        let is_modifier = |it: &&Token<'_>| {
            matches!(it.text, "*" | "&" | "&&" | "?" | "...")
                || (it.text == "[" && it.inner.is_empty())
        };
        let modifiers = tokens[..index].iter().rev().take_while(is_modifier).count();
        let [before @ .., last] = &tokens[..index - modifiers] else { continue };
        let is_type = |it: &Token<'_>| it.is_word() && !is_one_of(it.text, NOT_TYPES);
        let starts_a_statement = after == ";" && is_statement_start(before);
        let is_certain = are_parameters || after == "=" || starts_a_statement;
        let is_declared = match last.text {
            "," => is_declaration && !after.is_empty() && !are_parameters,
            ">" => is_certain,
            _ if token.starts_a_line => false,
            _ => is_type(last) && (modifiers == 0 || is_certain),
        };
        found.extend(is_declared.then_some(name));
        is_declaration |= is_declared;
    }
    found
}

/// Returns whether only the keywords of a type, such as `const struct`, stand between the start of the
/// statement and the end of `before`.
fn is_statement_start(before: &[Token<'_>]) -> bool {
    let is_keyword = |it: &&Token<'_>| is_one_of(it.text, "const static struct unsigned");
    before.iter().rfind(|it| !is_keyword(it)).is_none_or(|it| matches!(it.text, ";" | "{"))
}

/// Returns the text of `token`, or an empty string if there is none.
pub(super) fn text_of<'a>(token: Option<&Token<'a>>) -> &'a str {
    token.map_or("", |token| token.text)
}
