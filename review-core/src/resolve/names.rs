//! Resolves the names that are not members of a type: those of a file, a module, a package or a namespace.

use std::cell::Cell;

use super::{
    code_file::{CodeFile, Declaration, Kind},
    codebase::{Resolver, Unresolved},
    expression::Use,
    imports::{EVERYTHING, Import},
    language::Language,
    modules::folder_of,
    structure::{is_one_of, words},
};
use crate::{
    change::{RepoPath, classify},
    outline::mentions::{Mention, MentionKind},
};

/// The maximum number of files that are compared for one name. A name that more files may declare is unclear.
const MAX_CANDIDATES: usize = 8;
/// The maximum number of lookups for one use of a name. It ends circles of imports or of parent types.
const MAX_STEPS: usize = 64;

/// The result of a lookup. `Ok(None)` means that the name is not in this place, so the next may be tried.
pub(super) type Lookup<T> = Result<Option<T>, Unresolved>;

/// A declaration and its file.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub(super) file: &'a CodeFile,
    pub(super) declaration: &'a Declaration,
}

/// The state of resolving one use of a name.
pub(super) struct Query<'a> {
    pub(super) resolver: &'a Resolver<'a>,
    pub(super) at: Use<'a>,
    steps: Cell<usize>,
}

impl<'a> Query<'a> {
    pub(super) fn new(resolver: &'a Resolver<'a>, at: Use<'a>) -> Self {
        Self { resolver, at, steps: Cell::new(0) }
    }

    /// Counts one lookup, and fails if there have been too many.
    pub(super) fn step(&self) -> Result<(), Unresolved> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > MAX_STEPS { Err(Unresolved::Unclear) } else { Ok(()) }
    }

    /// Resolves `path`, such as `["cart", "total"]`, as `line` of `file` sees it. All but its last word must
    /// name modules.
    pub(super) fn path(&self, file: &'a CodeFile, line: u32, path: &[&str]) -> Lookup<Found<'a>> {
        self.step()?;
        match path {
            [] => Ok(None),
            [name] => self.name(file, line, name),
            [first, rest @ ..] => match (import_of(file, line, first), file.language) {
                (Some(import), _) => self.imported(file, import, rest),
                (None, Language::Rust) => self.in_module(file, line, "", path),
                (None, _) => Ok(None),
            },
        }
    }

    /// Resolves a name that has no qualifier.
    fn name(&self, file: &'a CodeFile, line: u32, name: &str) -> Lookup<Found<'a>> {
        let is_visible = |it: &Declaration| {
            it.owner.is_none() && it.scope.as_ref().is_none_or(|scope| scope.contains(&line))
        };
        let mut own = self.declared(&[&file.path], name, is_visible)?;
        let innermost =
            own.iter().map(|it| it.declaration.scope.as_ref().map(|it| *it.start())).max();
        own.retain(|it| Some(it.declaration.scope.as_ref().map(|it| *it.start())) == innermost);
        let is_complete =
            |it: &Found<'_>| !it.declaration.is_removed && it.declaration.kind != Kind::Prototype;
        let import = import_of(file, line, name);
        // An import inside a function hides the names that the file declares outside functions.
        let is_hidden = innermost == Some(None) && import.is_some_and(|it| is_local(file, it));
        if own.iter().any(is_complete) && !is_hidden {
            return self.choose(own);
        }
        if let Some(import) = import {
            return self.imported(file, import, &[])?.ok_or(Unresolved::Unclear).map(Some);
        }
        let elsewhere = match file.language {
            Language::Go => self.in_go_package(file, &folder_of(&file.path), name)?,
            Language::Java | Language::CSharp | Language::Php => {
                let own = namespace(file);
                let imports = file.imports().iter().filter(|import| import.local == EVERYTHING);
                self.in_namespace(file, name, |namespace| {
                    // C# also sees the namespaces around its own.
                    let is_outer = file.language == Language::CSharp
                        && own.strip_prefix(namespace).is_some_and(|rest| rest.starts_with('.'));
                    namespace == own || is_outer || imports.clone().any(|it| it.module == namespace)
                })?
            }
            Language::C | Language::Ruby | Language::Other => self.global(file, name)?,
            Language::Rust | Language::Python | Language::Script => {
                self.through_globs(file, name)?
            }
        };
        elsewhere.map_or_else(|| self.choose(own), |found| Ok(Some(found)))
    }

    /// Resolves `name` through the imports that bring in, or export again, every name of a module.
    fn through_globs(&self, file: &'a CodeFile, name: &str) -> Lookup<Found<'a>> {
        let mut globs = Vec::from_iter(file.imports().iter().filter(|it| it.local == EVERYTHING));
        // A JavaScript index may export a hundred modules, so only those that declare the name are read.
        if file.language == Language::Script && globs.len() > MAX_CANDIDATES {
            let declaring =
                self.resolver.files_with(file, name, |_, it| it.kind == MentionKind::Declared)?;
            globs.retain(|glob| {
                self.resolver.script_module(file, &glob.module).is_some_and(|path| {
                    declaring.contains(&&path) || path.lowercase_name().starts_with("index.")
                })
            });
        }
        let mut outcome = Ok(None);
        for glob in globs {
            match self.in_module(file, *glob.lines.start(), &glob.module, &[name]) {
                Ok(Some(found)) => return Ok(Some(found)),
                Err(why) if outcome.is_ok() || why == Unresolved::Pending => outcome = Err(why),
                _ => {}
            }
        }
        outcome
    }

    /// Resolves the item of `import`, followed by the words in `rest`.
    fn imported(&self, file: &'a CodeFile, import: &Import, rest: &[&str]) -> Lookup<Found<'a>> {
        let mut path =
            Vec::from_iter(import.item.as_deref().into_iter().chain(rest.iter().copied()));
        if path.is_empty() && file.language == Language::Script {
            path.push("default");
        }
        self.in_module(file, *import.lines.start(), &import.module, &path)
    }

    /// Resolves `path` inside the `module` that `line` of `file` names.
    fn in_module(
        &self,
        file: &'a CodeFile,
        line: u32,
        module: &str,
        path: &[&str],
    ) -> Lookup<Found<'a>> {
        let resolver = self.resolver;
        let Some((name, inner)) = path.split_last() else { return Ok(None) };
        let module_file = match file.language {
            Language::Rust => {
                let modules = Vec::from_iter(words(module).chain(inner.iter().copied()));
                // An import from the file itself adds nothing to what the file already sees.
                resolver
                    .rust_module(file, line, &modules)?
                    .filter(|it| *it != file.path || module.is_empty())
            }
            Language::Python => {
                let dot = if inner.is_empty() || module.ends_with('.') { "" } else { "." };
                resolver.python_module(file, &[module, dot, &inner.join(".")].concat())
            }
            _ if !inner.is_empty() => None,
            Language::Script if module.is_empty() => Some(file.path.clone()),
            Language::Script => match resolver.script_module(file, module) {
                None if !module.starts_with('.') => return self.in_npm_package(file, module, name),
                found => found,
            },
            Language::Go => {
                let Some(folder) = resolver.package_folder("go.mod", module)? else {
                    return Ok(None);
                };
                return self.in_go_package(file, &folder, name);
            }
            _ => return self.in_namespace(file, name, |namespace| namespace == module),
        };
        let Some(module_file) = module_file else { return Ok(None) };
        let module_file = resolver.file(&module_file)?;
        let name = match *name {
            "default" if file.language == Language::Script => {
                default_export(module_file).unwrap_or(name)
            }
            name => name,
        };
        self.path(module_file, 0, &[name])
    }

    fn in_go_package(&self, from: &CodeFile, folder: &str, name: &str) -> Lookup<Found<'a>> {
        let mut files =
            self.resolver.files_with(from, name, |path, _| folder_of(path) == folder)?;
        files.truncate(MAX_CANDIDATES);
        self.choose(self.declared(&files, name, is_top_level)?)
    }

    fn in_npm_package(&self, from: &CodeFile, module: &str, name: &str) -> Lookup<Found<'a>> {
        let Some(folder) = self.resolver.package_folder("package.json", module)? else {
            return Ok(None);
        };
        let folder = RepoPath::new(folder).ok();
        let files = self.candidates(from, name, |path, mention| {
            mention.kind == MentionKind::Declared
                && folder.as_ref().is_none_or(|it| path.is_within(it))
        })?;
        let mut found = self.declared(&files, name, is_top_level)?;
        found.retain(|it| {
            it.declaration.is_removed
                || it.file.code(*it.declaration.definition.lines.start()).starts_with("export ")
        });
        self.choose(found)
    }

    /// Resolves `name` in the Java, C# or PHP namespaces that `is_visible` accepts.
    fn in_namespace(
        &self,
        from: &CodeFile,
        name: &str,
        is_visible: impl Fn(&str) -> bool,
    ) -> Lookup<Found<'a>> {
        let paths =
            self.candidates(from, name, |_, mention| mention.kind == MentionKind::Declared)?;
        let files = Vec::from_iter(paths.iter().map(|path| self.resolver.file(path)));
        let mut files = files.into_iter().collect::<Result<Vec<_>, _>>()?;
        files.retain(|file| is_visible(namespace(file)));
        self.choose(self.declared(
            &Vec::from_iter(files.iter().map(|it| &it.path)),
            name,
            is_top_level,
        )?)
    }

    /// Resolves `name` in a language where one name means the same in all files.
    fn global(&self, from: &CodeFile, name: &str) -> Lookup<Found<'a>> {
        let files = self.candidates(from, name, |_, mention| {
            mention.is_top_level
                || (mention.kind == MentionKind::Declared && from.language != Language::C)
        })?;
        let mut found = self.declared(&files, name, is_top_level)?;
        // Other C files cannot see a static name, a type or a macro of a file that is not a header.
        found.retain(|Found { file, declaration }| {
            let code = file.code(*declaration.definition.lines.start());
            let is_private = declaration.kind == Kind::Type
                || code.starts_with("static")
                || code.starts_with('#');
            file.path == from.path
                || !is_private
                || !classify::has_extension(&file.path, "c cc cpp cxx")
        });
        self.choose(found)
    }

    /// Returns the files with a mention of `name` that `accepts`, unless there are too many to compare.
    pub(super) fn candidates(
        &self,
        from: &CodeFile,
        name: &str,
        accepts: impl Fn(&RepoPath, &Mention) -> bool,
    ) -> Result<Vec<&'a RepoPath>, Unresolved> {
        let sees_tests = classify::is_test_code(&from.path);
        let files = self.resolver.files_with(from, name, |path, mention| {
            accepts(path, mention) && (sees_tests || !classify::is_test_code(path))
        })?;
        if files.len() > MAX_CANDIDATES { Err(Unresolved::Unclear) } else { Ok(files) }
    }

    /// Returns the declarations of `name` in `files` that `accepts`.
    pub(super) fn declared(
        &self,
        files: &[&RepoPath],
        name: &str,
        accepts: impl Fn(&Declaration) -> bool,
    ) -> Result<Vec<Found<'a>>, Unresolved> {
        // Every file is asked before a failure is returned, so that they are all fetched in one batch.
        let all =
            Vec::from_iter(files.iter().map(|path| (path, self.resolver.declarations(path, name))));
        let mut found = Vec::new();
        for (path, declarations) in all {
            let (declarations, file) = (declarations?, self.resolver.file(path)?);
            let accepted = declarations.iter().filter(|it| accepts(it));
            found.extend(accepted.map(|declaration| Found { file, declaration }));
        }
        Ok(found)
    }

    /// Chooses among declarations that are all visible. Fails if more than one remains plausible.
    pub(super) fn choose(&self, mut found: Vec<Found<'a>>) -> Lookup<Found<'a>> {
        let arguments = self.at.argument_count();
        let mut prefer = |is_better: &dyn Fn(&Found<'a>) -> bool| {
            if found.len() > 1 && found.iter().any(is_better) {
                found.retain(is_better);
            }
        };
        prefer(&|it| !it.declaration.is_removed);
        prefer(&|it| !matches!(it.declaration.kind, Kind::Prototype | Kind::Alias));
        prefer(&|it| {
            !it.file.code(*it.declaration.definition.lines.start()).starts_with("#define")
        });
        // A type's body is better than a declaration that only announces the type.
        prefer(&|it| {
            it.declaration.kind == Kind::Type && it.declaration.definition.lines.size_hint().0 > 1
        });
        // The number of arguments tells overloads apart, but not the versions of a function in several files.
        let is_one_file = found.iter().all(|it| it.file.path == found[0].file.path);
        if found.len() > 1 && is_one_file && arguments.is_some() {
            let counts = Vec::from_iter(found.iter().map(parameter_count));
            if !counts.contains(&None) && counts.contains(&arguments) {
                found.retain(|it| parameter_count(it) == arguments);
            }
        }
        if found.len() > 1 { Err(Unresolved::Unclear) } else { Ok(found.pop()) }
    }
}

fn is_top_level(declaration: &Declaration) -> bool {
    declaration.owner.is_none() && declaration.scope.is_none()
}

pub(super) fn parameter_count(Found { file, declaration }: &Found<'_>) -> Option<usize> {
    let definition = &declaration.definition;
    let mut signature = *definition.lines.start()..=definition.signature_end;
    signature.find_map(|line| Use::on_line(file, line, &definition.name)?.argument_count())
}

/// Returns the import that gives `name` its meaning on `line`. An import inside a block counts only there.
fn import_of<'a>(file: &'a CodeFile, line: u32, name: &str) -> Option<&'a Import> {
    let is_in_scope = |import: &&Import| {
        scope_of(file, import).is_none_or(|block| file.openers(line).any(|opener| opener == block))
    };
    let imports = file.imports().iter().filter(|import| import.local == name).filter(is_in_scope);
    imports.min_by_key(|import| line.checked_sub(*import.lines.start()).unwrap_or(u32::MAX))
}

/// Returns the line that opens the only block in which `import` counts, or `None` if it counts everywhere.
fn scope_of(file: &CodeFile, import: &Import) -> Option<u32> {
    match file.language {
        // Python has no block scope, and its imports often stand under a `try` or an `if`.
        Language::Python => file.function_around(*import.lines.start()),
        _ => file.openers(*import.lines.start()).next(),
    }
}

/// Returns whether `import` is inside a function.
fn is_local(file: &CodeFile, import: &Import) -> bool {
    scope_of(file, import).is_some() && !file.is_outside_functions(*import.lines.start())
}

/// Returns the Java package, or the C# or PHP namespace, that `file` declares.
fn namespace(file: &CodeFile) -> &str {
    let name = file.source.lines().find_map(|(_, line)| {
        let code = line.trim_start_matches('\u{feff}').trim_start_matches("<?php ");
        code.strip_prefix("package ").or_else(|| code.strip_prefix("namespace "))
    });
    name.unwrap_or_default().trim_matches([' ', ';', '{'])
}

/// Returns the name of what a JavaScript file exports by default.
fn default_export(file: &CodeFile) -> Option<&str> {
    let exported = file.source.lines().find_map(|(_, line)| {
        line.strip_prefix("export default ").or_else(|| line.strip_prefix("module.exports = "))
    })?;
    let keywords = "async abstract function class new memo React";
    words(exported)
        .find(|word| !is_one_of(word, keywords))
        .filter(|_| !exported.starts_with(['{', '(', '[']))
}
