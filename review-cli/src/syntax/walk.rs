//! One pass over a tree.

use std::{cmp::Reverse, collections::HashSet};

use review_core::prompt::{Definition, DefinitionKind, Symbols};
use tree_sitter::{Node, Tree};

use super::{
    grammars::Grammar,
    names::{self, Found, child, source},
    role::{Field, Role},
};

/// What `tree` defines and uses. There is no recursion, because input can nest to any depth.
pub(super) fn symbols(
    grammar: &Grammar,
    tree: &Tree,
    text: &[u8],
    cancelled: &dyn Fn() -> bool,
) -> Option<Symbols> {
    let marks = vec![Mark::None; text.len()];
    let mut walk = Walk { grammar, text, marks, held: HashSet::new(), symbols: Symbols::default() };
    let mut cursor = tree.walk();
    let mut parent = Parent { role: Role::Other, scope: Scope::File, lead: None };
    let mut ancestors = Vec::new();
    while !cancelled() {
        if let Some(entered) = walk.visit(cursor.node(), &mut parent)
            && cursor.goto_first_child()
        {
            ancestors.push(std::mem::replace(&mut parent, entered));
            continue;
        }
        while !cursor.goto_next_sibling() {
            let Some(ancestor) = ancestors.pop() else { return Some(walk.finish()) };
            parent = ancestor;
            cursor.goto_parent();
        }
    }
    None
}

struct Walk<'a> {
    grammar: &'a Grammar,
    text: &'a [u8],
    /// What its ancestors say of the name that starts at each byte.
    marks: Vec<Mark>,
    /// The ids of closures that are already defined, under the name of what holds them.
    held: HashSet<usize>,
    symbols: Symbols,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    None,
    Called,
    Defined,
}

struct Parent {
    role: Role,
    scope: Scope,
    /// The line on which the next child starts, if a wrapper or an attribute comes before it.
    lead: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    File,
    Type,
    Local,
    Attribute,
}

impl Walk<'_> {
    /// Records `node`. `None` if its children are of no interest.
    fn visit(&mut self, node: Node, parent: &mut Parent) -> Option<Parent> {
        // Only an extra without children is passed over, such as a comment. The parser also makes
        // extras of heredocs, and of what it skipped.
        if !node.is_named() || (node.is_extra() && node.named_child_count() == 0) {
            return None;
        }
        let role = self.grammar.role(node);
        let leads = matches!(
            role,
            Role::Function(_) | Role::Closure | Role::Type(_) | Role::Record | Role::Wrapper
        ) || matches!(role, Role::Variable(..) | Role::Constant(_));
        let lead = if leads || (parent.role != Role::Wrapper && !node.is_extra()) {
            parent.lead.take()
        } else {
            parent.lead
        };
        let first = lead.unwrap_or_else(|| first_line(node));

        let mut entered = Parent { role, scope: parent.scope, lead: None };
        match role {
            Role::Function(field) => entered.scope = self.function(node, field, first),
            Role::Closure => entered.scope = self.function(node, "name", first),
            Role::Type(field) => entered.scope = self.named_type(node, field, first),
            Role::Record if child(node, "body").is_some() => {
                entered.scope = self.named_type(node, "name", first)
            }
            Role::Variable(name, value) | Role::Property(name, value) => {
                let value = child(node, value).or_else(|| child(child(node, name)?, "value"));
                if value.is_some_and(|value| names::is_import(self.grammar, value, self.text)) {
                    return None;
                }
                self.binding(node, name, value, first, parent.scope);
            }
            Role::Constant(name) => self.binding(node, name, None, first, parent.scope),
            Role::Member => names::children(self.grammar, node, "name")
                .into_iter()
                .for_each(|name| self.mark_defined(name)),
            Role::Wrapper => entered.lead = Some(first),
            Role::Attribute => (parent.lead, entered.scope) = (Some(first), Scope::Attribute),
            Role::Members => entered.scope = Scope::Type,
            Role::Block => entered.scope = Scope::Local,
            Role::Call(field) => self.call(node, field),
            Role::Name | Role::TypeName => {
                self.name(node, role, parent);
                return None;
            }
            Role::Label | Role::Skipped => return None,
            _ => {}
        }
        Some(entered)
    }

    fn function(&mut self, node: Node, field: Field, first: u32) -> Scope {
        let name = self.defined_name(child(node, field));
        // `class EXPORT Name { … }` parses as a function with no parameters.
        let returns_record =
            || child(node, "type").is_some_and(|node| self.grammar.role(node) == Role::Record);
        if name.is_some_and(|name| !name.is_function) && returns_record() {
            return self.named_type(node, field, first);
        }
        if !self.held.remove(&node.id()) {
            let is_closure = self.grammar.role(node) == Role::Closure;
            let opens = self
                .body_line(node)
                .unwrap_or_else(|| if is_closure { first_line(node) } else { last_line(node) });
            self.define(name, DefinitionKind::Function, node, first, opens);
        }
        Scope::Local
    }

    fn named_type(&mut self, node: Node, field: Field, first: u32) -> Scope {
        for name in names::children(self.grammar, node, field) {
            let Some(name) = self.defined_name(Some(name)) else { continue };
            // The body of a `typedef` comes before its name.
            let body = self.body_line(node).or_else(|| self.body_line(child(node, "type")?));
            self.define(
                Some(name),
                DefinitionKind::Type,
                node,
                first,
                body.unwrap_or_else(|| first_line(name.node)),
            );
        }
        Scope::Type
    }

    fn binding(&mut self, node: Node, field: Field, value: Option<Node>, first: u32, scope: Scope) {
        let role = self.grammar.role(node);
        let mut function =
            value.and_then(|value| names::held_function(self.grammar, value, self.text));
        if function.is_none() && matches!(role, Role::Property(..)) {
            return;
        }
        for target in names::children(self.grammar, node, field) {
            let Some(name) = names::last_name(self.grammar, target) else { continue };
            if let Some(function) = function.take() {
                self.held.insert(function.id());
                let opens = self.body_line(function).unwrap_or_else(|| first_line(function));
                self.define(Some(name), DefinitionKind::Function, node, first, opens);
            } else if name.in_path {
                continue;
            } else if name.is_function && scope != Scope::Local {
                self.define(Some(name), DefinitionKind::Function, node, first, last_line(node));
            } else if self.is_value(name.node, role, scope) {
                self.define(Some(name), DefinitionKind::Value, node, first, first_line(name.node));
            }
            self.mark_defined(name.node);
        }
    }

    fn is_value(&self, name: Node, role: Role, scope: Scope) -> bool {
        match scope {
            Scope::File => source(name, self.text) != b"_",
            Scope::Type => {
                matches!(role, Role::Constant(_))
                    || names::is_capitalised(source(name, self.text))
                    || names::is_static(self.grammar, name, self.text)
            }
            Scope::Local | Scope::Attribute => false,
        }
    }

    fn call(&mut self, node: Node, field: Field) {
        if let Some(callee) = child(node, field)
            && !self.grammar.imports_with(source(callee, self.text))
            && let Some(name) = names::last_name(self.grammar, callee)
            && let Some(mark @ Mark::None) = self.marks.get_mut(name.node.start_byte())
        {
            *mark = Mark::Called;
        }
    }

    fn name(&mut self, node: Node, role: Role, parent: &Parent) {
        let name = source(node, self.text);
        let is_use = match self.marks.get(node.start_byte()) {
            Some(Mark::Called) => true,
            Some(Mark::None) => {
                let in_macro = parent.role == Role::Tokens && parent.scope != Scope::Attribute;
                role == Role::TypeName
                    || names::is_capitalised(name)
                    || (in_macro && names::is_called_token(node, self.text))
            }
            Some(Mark::Defined) | None => false,
        };
        if is_use && !name.is_empty() {
            self.symbols.uses.push((first_line(node), String::from_utf8_lossy(name).into_owned()));
        }
    }

    fn defined_name<'tree>(&mut self, node: Option<Node<'tree>>) -> Option<Found<'tree>> {
        names::last_name(self.grammar, node?).inspect(|name| self.mark_defined(name.node))
    }

    fn mark_defined(&mut self, name: Node) {
        self.marks.get_mut(name.byte_range()).unwrap_or_default().fill(Mark::Defined);
    }

    fn body_line(&self, node: Node) -> Option<u32> {
        if self.grammar.has_braces() {
            return child(node, "body").or_else(|| child(node, "accessors")).map(first_line);
        }
        let signature =
            ["name", "type_parameters", "parameters", "return_type", "superclass", "superclasses"];
        signature.into_iter().filter_map(|field| child(node, field)).map(last_line).max()
    }

    fn define(
        &mut self,
        name: Option<Found>,
        kind: DefinitionKind,
        node: Node,
        first: u32,
        opens: u32,
    ) {
        let name = name
            .map(|name| String::from_utf8_lossy(source(name.node, self.text)))
            .unwrap_or_default();
        let last = last_line(node);
        let mut definition = Definition::new(name, kind, first..=last);
        definition.signature_end = opens.min(last).max(first);
        self.symbols.definitions.push(definition);
    }

    fn finish(mut self) -> Symbols {
        let definitions = &mut self.symbols.definitions;
        definitions.sort_by_key(|definition| {
            (*definition.lines.start(), Reverse(*definition.lines.end()))
        });
        // `typedef struct A { … } A` defines one type.
        definitions.dedup();
        self.symbols
    }
}

fn first_line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

/// A node that ends with a line break, as a C macro does, ends on the line that it breaks.
fn last_line(node: Node) -> u32 {
    let end = node.end_position();
    (end.row as u32 + u32::from(end.column > 0)).max(first_line(node))
}
