//! Finds the variable or the field that a name refers to, and its type if the declaration or the initial value
//! names one.

use super::{
    bindings::{Binding, Scope},
    code_file::CodeFile,
    expression::Use,
    language::Language,
    structure::{is_capitalised, is_one_of, is_word_char, starts_a_statement, words},
};

/// The maximum number of lines above a use that are searched for the type of a variable.
const MAX_LINES_ABOVE: usize = 300;
/// The maximum number of lines with a field's name that are searched for its declaration.
const MAX_FIELD_LINES: usize = 50;
/// The maximum number of bindings of a name that are examined above a use, and again below it.
const MAX_BINDINGS: usize = 100;
/// Generic types through which the members of the type inside are reached.
const WRAPPERS: &str = "Arc Box Rc Optional Readonly Mocked unique_ptr shared_ptr";

/// The declaration of a variable or a field.
pub(super) struct Variable<'a> {
    pub(super) line: u32,
    /// The path of its type, such as `["shop", "Cart"]`. It is empty if the declaration names no type.
    pub(super) type_path: Vec<&'a str>,
}

/// Returns the parameter or the local variable called `name` that `line` can see.
pub(super) fn local<'a>(file: &'a CodeFile, line: u32, name: &'a str) -> Option<Variable<'a>> {
    let above = declared_above(file, line, name);
    match binding_line(file, line, name) {
        Some(line) if above.as_ref().is_none_or(|above| above.line < line) => {
            Some(Variable { line, type_path: Vec::new() })
        }
        _ => above,
    }
}

/// Returns the line of the innermost binding of `name` that `line` can see.
fn binding_line(file: &CodeFile, line: u32, name: &str) -> Option<u32> {
    let blocks = Vec::from_iter([line].into_iter().chain(file.openers(line)));
    let bindings = file.bindings_of(name);
    let (above, below) = bindings.split_at(bindings.partition_point(|it| it.line <= line));
    // In these languages, a variable hides an outer name even above the line that binds it.
    let is_hoisted = matches!(file.language, Language::Python | Language::Script);
    let below = below.iter().take(if is_hoisted { MAX_BINDINGS } else { 0 });
    let bindings = above.iter().rev().take(MAX_BINDINGS).chain(below);
    let visible = bindings.filter_map(|binding| {
        let block = first_line_of_scope(file, binding)?;
        let is_visible = blocks.contains(&block) || binding.line == line;
        is_visible.then_some((block, binding.line <= line, binding.line))
    });
    visible.max().map(|(.., line)| line)
}

/// Returns the line that opens the scope of `binding`. Returns `None` for an import, and for a name that is
/// declared outside functions.
fn first_line_of_scope(file: &CodeFile, binding: &Binding) -> Option<u32> {
    match binding.scope {
        _ if file.is_import(binding.line) => None,
        Scope::Below(line) if starts_a_statement(file.code(line), file.language) => Some(line),
        // The lines below `} catch (error) {` belong to the statement that this line continues.
        Scope::Below(line) => file.openers(line + 1).next().or(Some(line)),
        Scope::Block(line) | Scope::Function(line) if file.is_outside_functions(line) => None,
        Scope::Block(line) => file.openers(line).next(),
        Scope::Function(line) => file
            .function_around(line)
            .or_else(|| file.openers(line).find(|it| file.is_outside_functions(*it))),
    }
}

/// Returns the nearest declaration of `name` in the function of `line` that has a type or an initial value.
fn declared_above<'a>(file: &'a CodeFile, line: u32, name: &'a str) -> Option<Variable<'a>> {
    for number in (1..=line).rev().take(MAX_LINES_ABOVE) {
        let code = file.code(number);
        let is_signature =
            starts_a_statement(code, file.language) && file.is_outside_functions(number);
        let found = Use::on_line(file, number, name)
            .filter(|it| !is_signature || it.before().contains('('))
            .filter(|it| it.qualifiers().is_some_and(|words| words.is_empty()))
            .and_then(declared);
        if found.is_some() || is_signature {
            return found;
        }
    }
    None
}

/// Returns the field called `name` of the type `owner`, if `file` states the field's type.
pub(super) fn field<'a>(file: &'a CodeFile, owner: &str, name: &'a str) -> Option<Variable<'a>> {
    let lines = file.source.occurrences(name).map(|(line, _)| line).take(MAX_FIELD_LINES);
    lines.filter_map(|line| Use::on_line(file, line, name)).find_map(|at| {
        let is_assigned =
            matches!(at.qualifiers()?[..], ["self" | "this"]) || name.starts_with('@');
        let is_parameter_property = words(at.before())
            .last()
            .is_some_and(|it| is_one_of(it, "private public protected readonly"));
        let is_member = file.is_outside_functions(at.line) && !at.before().contains('(');
        if !(is_assigned || is_parameter_property || is_member)
            || file.enclosing_types(at.line).next()?.name != owner
        {
            return None;
        }
        // In `self.cart = cart`, the field has the type of the parameter.
        let value = at.after().strip_prefix(" = ").map(|value| value.trim_end_matches([';', ' ']));
        match value.filter(|value| !value.is_empty() && value.chars().all(is_word_char)) {
            Some(parameter) => local(file, at.line - 1, parameter),
            None => declared(at),
        }
        .filter(|variable| !variable.type_path.is_empty())
    })
}

/// Reads `at` as the declaration of a variable. Returns `None` if it is an ordinary use.
pub(super) fn declared(at: Use<'_>) -> Option<Variable<'_>> {
    let language = at.file.language;
    let (before, after) = (at.before().trim_end_matches('$').trim(), at.after());
    let annotation = match language {
        Language::Rust | Language::Python | Language::Script => {
            let annotation = after.trim_start_matches(['?', '!']).strip_prefix(": ");
            // A name that is followed by a call or a literal is a value in a list of fields, and not a type.
            annotation.map(leading_path).filter(|(path, rest)| {
                path.last().is_some_and(|name| is_capitalised(name))
                    && !rest.starts_with('(')
                    && !rest.starts_with(" {")
            })
        }
        Language::Go => {
            let is_listed = matches!(before, "" | "var") || before.ends_with(['(', ',']);
            let annotation = after.strip_prefix([' ', '\t']).filter(|_| is_listed);
            annotation.map(leading_path).filter(|(path, _)| !path.is_empty())
        }
        _ => type_before(before, after).map(|path| (path, "")),
    };
    if let Some((type_path, _)) = annotation {
        return Some(Variable { line: at.line, type_path });
    }
    let after = after.trim_start_matches(", err").trim_start();
    let value = after.strip_prefix(":= ").or_else(|| after.strip_prefix("= "))?;
    let keywords =
        "let mut const var auto if self this export static private public protected readonly";
    words(before)
        .all(|word| is_one_of(word, keywords))
        .then(|| Variable { line: at.line, type_path: constructed_type(value, language) })
}

/// Returns the type in a declaration such as `const Cart &cart;`, given the text around the variable's name.
fn type_before<'a>(before: &'a str, after: &str) -> Option<Vec<&'a str>> {
    let after = after.trim_start();
    let ends_a_declarator = after.is_empty()
        || (after.starts_with(['=', ',', ';', ')', '{', ':']) && !after.starts_with("=="));
    let mut before = before.trim_end_matches(['*', '&', '?', ' ']);
    if let Some((outer, inner)) = before.strip_suffix('>').and_then(|it| it.split_once('<')) {
        let is_wrapper = words(outer).last().is_some_and(|name| is_one_of(name, WRAPPERS));
        before = if is_wrapper { inner } else { outer };
    }
    let rest = before.trim_end_matches(is_word_char);
    let name = &before[rest.len()..];
    let is_type = (is_capitalised(name) && name.contains(char::is_lowercase))
        || name.ends_with("_t")
        || rest.ends_with("struct ")
        || is_one_of(name, "int long bool boolean char float double string");
    (ends_a_declarator && is_type).then(|| vec![name])
}

/// Returns the type that the expression `value` plainly creates, or an empty path.
fn constructed_type(value: &str, language: Language) -> Vec<&str> {
    let (mut path, rest) = leading_path(value.trim_start_matches("new "));
    let Some(last) = path.pop() else { return path };
    // The value of a chain of calls need not have the type with which the chain starts.
    let is_chain = rest.contains(").");
    let name = match language {
        _ if is_chain => None,
        _ if value.starts_with("new ") => Some(last),
        Language::Python if rest.starts_with('(') && is_capitalised(last) => Some(last),
        Language::Rust if rest.starts_with(" {") && is_capitalised(last) => Some(last),
        Language::Rust | Language::Ruby if matches!(last, "new" | "default") => path.pop(),
        Language::Go if rest.starts_with('{') => Some(last),
        Language::Go => last.strip_prefix("New").filter(|name| !name.is_empty()),
        _ => None,
    };
    name.map_or_else(Vec::new, |name| [&path[..], &[name]].concat())
}

/// Splits `text` into the path at its start, such as `shop::Cart`, and the rest. References, pointers and
/// [`WRAPPERS`] are skipped.
fn leading_path(mut text: &str) -> (Vec<&str>, &str) {
    loop {
        // A Rust lifetime is skipped together with its reference.
        if let Some((_, rest)) = text.strip_prefix("&'").and_then(|it| it.split_once(' ')) {
            text = rest;
        }
        text = text.trim_start_matches([' ', '\t', '&', '*', '"', '\'']);
        let rest = text.trim_start_matches(|c| is_word_char(c) || ".:\\".contains(c));
        let path = Vec::from_iter(words(&text[..text.len() - rest.len()]));
        text = match path.last() {
            Some(&("mut" | "dyn" | "impl")) => rest,
            Some(name) if is_one_of(name, WRAPPERS) && rest.starts_with(['<', '[']) => &rest[1..],
            _ if rest.starts_with("[]") => return (vec!["Array"], rest),
            _ => return (path, rest),
        };
    }
}
