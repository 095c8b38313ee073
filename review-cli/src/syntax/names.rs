//! Helpers that find the name or the function inside a syntax node.

use tree_sitter::Node;

use super::{
    grammars::Grammar,
    role::{FIRST, Field, LAST, Role},
};

/// The maximum number of nodes to follow when looking for a name or a function. It prevents quadratic time on
/// long chains.
const MAX_DEPTH: usize = 16;

/// The last name in an expression or a declarator, such as `c` in `a.b.c`.
#[derive(Clone, Copy)]
pub(super) struct FoundName<'tree> {
    pub(super) node: Node<'tree>,
    /// Whether the name was reached through a member access or a call, such as `b` in `a.b`.
    pub(super) in_path: bool,
    /// Whether a C declarator declares the name as a function.
    pub(super) is_function: bool,
}

/// Returns the child of `node` that `field` selects. `FIRST` and `LAST` skip extra nodes, such as comments.
pub(super) fn child(node: Node<'_>, field: Field) -> Option<Node<'_>> {
    let indexes = || 0..node.named_child_count() as u32;
    let named = |index| node.named_child(index).filter(|child| !child.is_extra());
    match field {
        FIRST => indexes().take(MAX_DEPTH).find_map(named),
        LAST => indexes().rev().take(MAX_DEPTH).find_map(named),
        _ => node.child_by_field_name(field),
    }
}

/// Returns every child of `node` in `field`. A destructuring pattern is replaced by its elements.
pub(super) fn children<'tree>(
    grammar: &Grammar,
    node: Node<'tree>,
    field: Field,
) -> Vec<Node<'tree>> {
    match child(node, field) {
        None => Vec::new(),
        Some(pattern) if grammar.role(pattern) == Role::Pattern => {
            pattern.named_children(&mut pattern.walk()).collect()
        }
        Some(only) if matches!(field, FIRST | LAST) => vec![only],
        Some(_) => node.children_by_field_name(field, &mut node.walk()).collect(),
    }
}

/// Finds the last name in the expression or declarator `node`, such as `c` in `a.b.c`.
pub(super) fn last_name<'tree>(grammar: &Grammar, node: Node<'tree>) -> Option<FoundName<'tree>> {
    let mut found = FoundName { node, in_path: false, is_function: false };
    for _ in 0..MAX_DEPTH {
        let field = match grammar.role(found.node) {
            Role::Name | Role::TypeName | Role::Label => {
                return (!found.node.is_missing()).then_some(found);
            }
            Role::Inner(field) => field,
            Role::Path(field) | Role::Call(field) => {
                found.in_path = true;
                field
            }
            // The innermost declarator decides: `*f()` is a function, and `(*f)()` is not.
            Role::Pointer(field) => {
                found.is_function = false;
                field
            }
            Role::Signature => {
                found.is_function = true;
                "declarator"
            }
            _ => return None,
        };
        found.node = child(found.node, field)?;
    }
    None
}

/// Returns `value` if it is a closure, or else the closure that it wraps, as in JavaScript's `memo(() => …)`.
pub(super) fn assigned_closure<'tree>(
    grammar: &Grammar,
    mut value: Node<'tree>,
    text: &[u8],
) -> Option<Node<'tree>> {
    for _ in 0..MAX_DEPTH {
        value = match grammar.role(value) {
            Role::Closure => return Some(value),
            Role::Inner(field) if value.kind() != "await_expression" => child(value, field)?,
            Role::Call("function") if grammar.language == "javascript" => {
                // Skip method calls such as `list.map(…)`, which seldom return a function. `React.memo(…)`
                // and the like are the exception.
                let callee = child(value, "function")?;
                let is_react =
                    child(callee, "object").is_some_and(|object| source(object, text) == b"React");
                if grammar.role(callee) != Role::Name && !is_react {
                    return None;
                }
                child(child(value, "arguments")?, FIRST)?
            }
            _ => return None,
        };
    }
    None
}

/// Returns whether `value` is an importing call such as `require("a")`, or a member of its result.
pub(super) fn is_import(grammar: &Grammar, mut value: Node, text: &[u8]) -> bool {
    for _ in 0..MAX_DEPTH {
        let next = match grammar.role(value) {
            Role::Call(field) => {
                return child(value, field)
                    .is_some_and(|name| grammar.imports_with(source(name, text)));
            }
            Role::Path(_) | Role::Inner(_) => child(value, FIRST),
            _ => None,
        };
        let Some(next) = next else { break };
        value = next;
    }
    false
}

/// Returns the part of `text` that `node` covers.
pub(super) fn source<'text>(node: Node, text: &'text [u8]) -> &'text [u8] {
    text.get(node.byte_range()).unwrap_or_default()
}

/// Returns whether `name` starts with an uppercase letter, ignoring any leading `_` and `#`.
pub(super) fn is_capitalised(name: &[u8]) -> bool {
    let first = name
        .utf8_chunks()
        .next()
        .and_then(|chunk| chunk.valid().chars().find(|c| !matches!(c, '_' | '#')));
    first.is_some_and(char::is_uppercase)
}

/// Returns whether the modifiers before `name` make it a member of the class, and not of each instance.
pub(super) fn is_static(grammar: &Grammar, name: Node, text: &[u8]) -> bool {
    let start = name.start_byte();
    let before = text.get(start.saturating_sub(200)..start).unwrap_or_default();
    let modifiers = before.rsplit(|byte| b";{}\n".contains(byte)).next().unwrap_or_default();
    modifiers
        .split(u8::is_ascii_whitespace)
        .any(|word| word == b"static" || (word == b"const" && grammar.language == "c#"))
}

/// Returns whether `name`, which is among a macro's unparsed tokens, looks like a call.
pub(super) fn is_called_token(name: Node, text: &[u8]) -> bool {
    let after = text.get(name.end_byte()..).unwrap_or_default();
    matches!(after, [b'(', ..] | [b'!', b'(' | b'[' | b'{', ..] | [b':', b':', b'<', ..])
        && !text.get(..name.start_byte()).is_some_and(|before| before.ends_with(b"fn "))
}
