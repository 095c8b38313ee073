//! No module is in a circle of imports, at any depth, in any of the three crates.
//!
//! Each name is followed through re-exports to the module that defines it. Within each module, the
//! children and the module's own definitions must then depend on each other in one direction only.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, Visibility, buffer::Cursor, parse::ParseStream, visit::Visit};

/// A path, split at each `::`. A module's path starts with `crate`.
type Names = Vec<String>;

/// For each module, the modules that it uses, each with one name as an example.
type Graph = BTreeMap<Names, BTreeMap<Names, String>>;

#[derive(Default)]
struct Crate(BTreeMap<Names, Module>);

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// What each `use` brings into scope, with the path as it is written. A glob's name is `*`.
    imported: Vec<(String, Names)>,
    /// Every path in the module's code and in its imports, other than its re-exports.
    used: Vec<Names>,
}

enum Target {
    Module(Names),
    /// A type, function or other item, which this module defines.
    Item(Names),
}

impl Crate {
    /// Reads the crate whose root is `file`, relative to the workspace.
    fn read(file: &str) -> Self {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file);
        Self::parse(&fs::read_to_string(&file).unwrap(), file.parent().unwrap())
    }

    fn parse(code: &str, folder: &Path) -> Self {
        let mut modules = Self::default();
        modules.add(vec!["crate".into()], &syn::parse_file(code).unwrap().items, folder);
        modules
    }

    fn add(&mut self, path: Names, items: &[Item], folder: &Path) {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Mod(child) if child.ident == "tests" => {}
                Item::Mod(child) => {
                    let name = child.ident.to_string();
                    let (folder, path) = (folder.join(&name), [&path[..], &[name]].concat());
                    match &child.content {
                        Some((_, items)) => self.add(path, items, &folder),
                        None => self.add(path, &read_module(&folder).items, &folder),
                    }
                }
                Item::Use(import) => {
                    module.imported.extend(flatten(&import.tree, &[]));
                    if matches!(import.vis, Visibility::Inherited) {
                        module.visit_item_use(import);
                    }
                }
                _ => {
                    module.defined.extend(defined_name(item));
                    module.visit_item(item);
                }
            }
        }
        self.0.insert(path, module);
    }

    /// What `path` means in the module `from`. `None` if it is not in this crate.
    /// `pending` holds the names that are being looked up already, so that none leads back to itself.
    fn resolve(&self, from: &Names, path: &[String], pending: &[Names]) -> Option<Target> {
        let mut module = from.clone();
        for name in path {
            match name.as_str() {
                "crate" => module.truncate(1),
                "super" => drop(module.pop()),
                "self" | "*" => {}
                _ => match self.look_up(&module, name, pending)? {
                    Target::Module(child) => module = child,
                    item => return Some(item),
                },
            }
        }
        Some(Target::Module(module))
    }

    fn look_up(&self, path: &Names, name: &str, pending: &[Names]) -> Option<Target> {
        let (module, child) = (&self.0[path], [&path[..], &[name.into()]].concat());
        if self.0.contains_key(&child) {
            return Some(Target::Module(child));
        }
        if module.defined.contains(name) {
            return Some(Target::Item(path.clone()));
        }
        if pending.contains(&child) {
            return None;
        }
        let pending = &[pending, &[child]].concat();
        module.imported.iter().find_map(|(alias, written)| match alias.as_str() {
            "*" => match self.resolve(path, written, pending)? {
                Target::Module(exporter) => self.look_up(&exporter, name, pending),
                Target::Item(_) => None,
            },
            _ if alias == name => self.resolve(path, written, pending),
            _ => None,
        })
    }

    /// Each use is an edge between two parts of the nearest module that holds both ends. A part is
    /// a child with everything below it, or that module's own definitions.
    fn graph(&self) -> Graph {
        let mut graph = Graph::new();
        for (user, module) in &self.0 {
            for path in &module.used {
                let owner = match self.resolve(user, path, &[]) {
                    Some(Target::Item(owner)) => owner,
                    Some(Target::Module(owner)) if path.last().unwrap() == "*" => owner,
                    _ => continue,
                };
                let shared = user.iter().zip(&owner).take_while(|(a, b)| a == b).count();
                let part = |path: &Names| Vec::from_iter(path.iter().take(shared + 1).cloned());
                if *user != owner {
                    let example = format!("{} uses {}", user.join("::"), path.join("::"));
                    graph.entry(part(user)).or_default().entry(part(&owner)).or_insert(example);
                }
            }
        }
        graph
    }

    /// One line for each edge that lies on a circle.
    fn circles(&self) -> Vec<String> {
        let (graph, mut lines) = (self.graph(), Vec::new());
        for (from, edges) in &graph {
            for (to, example) in edges.iter().filter(|(to, _)| reaches(&graph, to, from)) {
                lines.push(format!("{} -> {} ({example})", from.join("::"), to.join("::")));
            }
        }
        lines
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        self.used.extend(flatten(&import.tree, &[]).into_iter().map(|(_, path)| path));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    /// A macro's arguments have no fixed grammar, so every run of names joined by `::` is a path.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let scan = |input: ParseStream| {
            input.step(|cursor| Ok(((), paths_in_tokens(*cursor, &mut self.used))))
        };
        call.parse_body_with(scan).unwrap();
    }

    /// `pub(super)` names a module without using it.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// Adds the paths from `cursor` on to `paths`, and returns the end of the tokens.
fn paths_in_tokens<'a>(mut cursor: Cursor<'a>, paths: &mut Vec<Names>) -> Cursor<'a> {
    let mut colons = 0;
    while let Some((token, next)) = cursor.token_tree() {
        if let Some((inside, ..)) = cursor.any_group() {
            paths_in_tokens(inside, paths);
        } else if cursor.ident().is_some() {
            match paths.last_mut().filter(|_| colons == 2) {
                Some(path) => path.push(token.to_string()),
                None => paths.push(vec![token.to_string()]),
            }
        }
        let is_colon = cursor.punct().is_some_and(|(punct, _)| punct.as_char() == ':');
        (colons, cursor) = (if is_colon { colons + 1 } else { 0 }, next);
    }
    cursor
}

fn read_module(folder: &Path) -> syn::File {
    let code = fs::read_to_string(folder.join("mod.rs"))
        .or_else(|_| fs::read_to_string(folder.with_extension("rs")));
    syn::parse_file(&code.unwrap()).unwrap()
}

/// Each name that `tree` imports, with its path.
fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<(String, Names)> {
    let below = |name: String| [prefix, &[name]].concat();
    match tree {
        UseTree::Path(step) => flatten(&step.tree, &below(step.ident.to_string())),
        UseTree::Group(group) => group.items.iter().flat_map(|it| flatten(it, prefix)).collect(),
        UseTree::Name(leaf) if leaf.ident == "self" => {
            vec![(prefix.last().unwrap().clone(), prefix.to_vec())]
        }
        UseTree::Name(leaf) => vec![(leaf.ident.to_string(), below(leaf.ident.to_string()))],
        UseTree::Rename(leaf) => vec![(leaf.rename.to_string(), below(leaf.ident.to_string()))],
        UseTree::Glob(_) => vec![("*".into(), below("*".into()))],
    }
}

fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn reaches(graph: &Graph, from: &Names, to: &Names) -> bool {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![from]);
    while let Some(module) = waiting.pop() {
        if seen.insert(module) {
            waiting.extend(graph.get(module).into_iter().flat_map(BTreeMap::keys));
        }
    }
    seen.contains(to)
}

#[track_caller]
fn assert_no_circle(roots: &[&str]) {
    let mut lines = Vec::new();
    for root in roots {
        let modules = Crate::read(root);
        assert!(!modules.graph().is_empty(), "no import was found in {root}");
        lines.extend(modules.circles().iter().map(|line| format!("{root}: {line}")));
    }
    assert!(lines.is_empty(), "these imports lie on a circle:\n{}", lines.join("\n"));
}

#[test]
fn review_core_has_no_circle() {
    assert_no_circle(&["review-core/src/lib.rs"]);
}

#[test]
fn review_github_has_no_circle() {
    assert_no_circle(&["review-github/src/lib.rs"]);
}

#[test]
fn review_cli_has_no_circle() {
    assert_no_circle(&["review-cli/src/lib.rs"]);
}

#[test]
fn a_planted_circle_is_found_at_any_depth() {
    let edges_on_circles = |in_parent: &str, in_low: &str| {
        let code = format!(
            "pub use outer::High;
            mod top {{ pub struct Top(crate::High); }}
            mod outer {{
                pub use {{high::*, low::Low}};
                pub struct Own;
                {in_parent}
                mod high {{ use super::{{Low, Own}}; pub struct High(Low, Own); }}
                mod low {{ pub(super) struct Low; {in_low} }}
            }}"
        );
        let lines = Crate::parse(&code, Path::new("")).circles();
        Vec::from_iter(
            lines.iter().map(|line| line.split(" (").next().unwrap().replace("crate::", "")),
        )
    };
    assert_eq!(edges_on_circles("", ""), [""; 0]);
    assert_eq!(edges_on_circles("fn f(_: Low) {}", ""), [""; 0]);

    for in_low in [
        "use super::high::High;",
        "use crate::High as Renamed;",
        "use super::high; fn f(_: high::High) {}",
        "fn f() { use super::high::*; }",
        "fn f() { vec![(super::High::new())]; }",
    ] {
        let siblings = ["outer::high -> outer::low", "outer::low -> outer::high"];
        assert_eq!(edges_on_circles("", in_low), siblings, "{in_low}");
    }
    let parent_and_child = ["outer -> outer::high", "outer::high -> outer"];
    assert_eq!(edges_on_circles("fn f(_: High) {}", ""), parent_and_child);
    assert_eq!(edges_on_circles("", "use crate::top::Top;"), ["outer -> top", "top -> outer"]);
}
