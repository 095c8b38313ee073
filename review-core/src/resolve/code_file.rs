//! One source file, with its imports, its nesting and, once it is parsed, its declarations.

use std::{collections::HashMap, ops::RangeInclusive, sync::OnceLock};

use super::{
    bindings::{self, Binding},
    imports::{self, Import},
    language::Language,
    strings::{Context, Contexts},
    structure::{self, TypeHeader, is_one_of, words},
};
use crate::{
    change::{RepoPath, classify},
    encoding,
    outline::{
        Definition, DefinitionKind, SourceFile, Symbols,
        mentions::{self, MentionKind},
    },
    snapshot::{Snapshot, Tree},
};

/// The maximum size of a source file that is read.
const MAX_FILE_BYTES: usize = 1 << 20;
/// The maximum number of enclosing blocks that are examined for one line.
const MAX_NESTING: usize = 32;

/// A source file in which names can be resolved.
pub(crate) struct CodeFile {
    pub(crate) path: RepoPath,
    pub(crate) language: Language,
    pub(crate) source: SourceFile,
    /// What the parser found, or `None` if the file has not been parsed.
    pub(crate) symbols: Option<Symbols>,
    /// Whether the parser has been asked. If so, and there are no `symbols`, it gave up.
    pub(super) was_parsed: bool,
    declarations: HashMap<String, Vec<Declaration>>,
    openers: OnceLock<Vec<u32>>,
    imports: OnceLock<Vec<Import>>,
    bindings: OnceLock<HashMap<String, Vec<Binding>>>,
    contexts: OnceLock<Contexts>,
}

/// A name that a file declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub(crate) definition: Definition,
    pub(crate) kind: Kind,
    /// The type or object of which this is a member.
    pub(crate) owner: Option<String>,
    /// The only lines that can see the name, if it is local to a function or to a module of tests.
    pub(crate) scope: Option<RangeInclusive<u32>>,
    /// Whether the change removed the declaration. Its lines are then those of the old file.
    pub(crate) is_removed: bool,
}

/// What a [`Declaration`] declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Function,
    /// A function without a body, such as a C prototype or a method of an interface.
    Prototype,
    /// A C macro that only stands for another name.
    Alias,
    Type,
    Value,
    /// A field of a type, or a variant of an enum.
    Field,
}

impl CodeFile {
    /// Reads the files at `paths` in `tree`, and skips those that cannot be read.
    pub(crate) async fn read(snapshot: &dyn Snapshot, tree: Tree, paths: &[RepoPath]) -> Vec<Self> {
        if paths.is_empty() {
            return Vec::new();
        }
        let blobs = snapshot.read_many(tree, paths, MAX_FILE_BYTES).await;
        let files = paths.iter().zip(blobs).filter_map(|(path, blob)| {
            let blob = blob.ok()?.filter(|blob| blob.mode.is_file())?;
            Some(Self::new(path.clone(), &encoding::from_utf16(&blob.bytes)))
        });
        files.collect()
    }

    pub(super) fn new(path: RepoPath, bytes: &[u8]) -> Self {
        Self {
            language: Language::of(&path),
            path,
            source: SourceFile::new(bytes),
            symbols: None,
            was_parsed: false,
            declarations: HashMap::new(),
            openers: OnceLock::new(),
            imports: OnceLock::new(),
            bindings: OnceLock::new(),
            contexts: OnceLock::new(),
        }
    }

    /// Records the parser's result for this file.
    pub(crate) fn set_symbols(&mut self, symbols: Option<Symbols>) {
        self.was_parsed = true;
        let Some(mut symbols) = symbols else { return };
        symbols.uses.sort_by_key(|(line, _)| *line);
        let field = |(line, name): &(u32, String)| {
            (Definition::new(name, DefinitionKind::Value, *line..=*line), true)
        };
        let definitions = symbols.definitions.iter().map(|definition| (definition.clone(), false));
        let mut all: Vec<_> = definitions.chain(symbols.fields.iter().map(field)).collect();
        all.sort_by_key(|(definition, _)| *definition.lines.start());
        let mut open = Vec::<&Definition>::new();
        for (definition, is_field) in &all {
            while open.pop_if(|outer| outer.lines.end() < definition.lines.end()).is_some() {}
            let outer = open.last().copied().filter(|outer| {
                outer.lines != definition.lines || outer.kind == DefinitionKind::Type
            });
            if !definition.name.is_empty() {
                let declaration = self.declaration(definition, *is_field, outer);
                self.declare(declaration);
            }
            open.extend((!is_field).then_some(definition));
        }
        self.symbols = Some(symbols);
    }

    pub(crate) fn declare(&mut self, declaration: Declaration) {
        self.declarations.entry(declaration.definition.name.clone()).or_default().push(declaration);
    }

    pub(crate) fn declarations_of(&self, name: &str) -> &[Declaration] {
        self.declarations.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns every declaration, in the order of their lines.
    pub(crate) fn declarations(&self) -> Vec<&Declaration> {
        let mut all = Vec::from_iter(self.declarations.values().flatten());
        all.sort_by_key(|it| (it.definition.lines.start(), &it.definition.name));
        all
    }

    pub(crate) fn imports(&self) -> &[Import] {
        self.imports.get_or_init(|| imports::read(&self.source, self.language))
    }

    /// Returns whether `line` is part of an import statement.
    pub(crate) fn is_import(&self, line: u32) -> bool {
        let imports = self.imports();
        let index = imports.partition_point(|import| *import.lines.end() < line);
        imports.get(index).is_some_and(|import| import.lines.contains(&line))
    }

    /// Returns the places that bind `name` to a parameter or a variable, in the order of their lines.
    pub(super) fn bindings_of(&self, name: &str) -> &[Binding] {
        let bindings = self.bindings.get_or_init(|| bindings::read(&self.source, self.language));
        bindings.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns whether the byte at `offset` in `line` is code inside a string.
    pub(super) fn is_interpolated(&self, line: u32, offset: usize) -> bool {
        let read = || Contexts::read(self.source.text(), self.language);
        self.source.line_start(line).is_some_and(|start| {
            self.contexts.get_or_init(read).at(start + offset) == Context::Interpolation
        })
    }

    /// Returns the lines that open the blocks around `line`, innermost first.
    pub(crate) fn openers(&self, line: u32) -> impl Iterator<Item = u32> {
        let openers = self.openers.get_or_init(|| structure::openers(&self.source, self.language));
        let opener = |line: &u32| {
            openers.get(line.checked_sub(1)? as usize).copied().filter(|opener| *opener > 0)
        };
        std::iter::successors(opener(&line), opener).take(MAX_NESTING)
    }

    pub(crate) fn type_header(&self, line: u32) -> Option<TypeHeader> {
        structure::type_header(&self.source, self.language, line)
    }

    /// Returns the headers of the types around `line`, innermost first.
    pub(crate) fn enclosing_types(&self, line: u32) -> impl Iterator<Item = TypeHeader> {
        let own = self.type_header(line).filter(|header| header.is_method);
        own.into_iter().chain(self.openers(line).filter_map(|opener| self.type_header(opener)))
    }

    /// Returns whether `line` is at the top level, or directly in a type, a module or a list of constants.
    pub(crate) fn is_outside_functions(&self, line: u32) -> bool {
        let mut openers = self.openers(line);
        let Some(opener) = openers.next() else { return true };
        let code = self.code(opener);
        let first_word = words(code).find(|word| !is_one_of(word, "pub crate export declare"));
        self.type_header(opener).is_some_and(|header| !header.is_method)
            || first_word.is_some_and(|word| is_one_of(word, "namespace mod extern typedef"))
            || (openers.next().is_none()
                && (matches!(code, "const (" | "var (" | "type (") || code.ends_with("= {")))
    }

    /// Returns the first line of the innermost function around `line`, in Python, Ruby or JavaScript.
    pub(super) fn function_around(&self, line: u32) -> Option<u32> {
        self.openers(line).find(|opener| {
            let code = self.code(*opener);
            match self.language {
                _ if code.len() > mentions::MAX_LINE_BYTES => false,
                Language::Script => code.contains("=>") || words(code).any(|it| it == "function"),
                _ => words(code).find(|word| *word != "async") == Some("def"),
            }
        })
    }

    /// Returns whether `line` is in a file of tests, or in a Rust module of tests.
    pub(crate) fn is_test(&self, line: u32) -> bool {
        classify::is_test_code(&self.path) || self.test_module(line).is_some()
    }

    /// Returns line `number` without its indentation, or an empty string if there is no such line.
    pub(crate) fn code(&self, number: u32) -> &str {
        self.source.line(number).unwrap_or_default().trim()
    }

    /// Returns whether the text looks as if it declared `name`, so that parsing the file is worth its cost.
    pub(super) fn may_declare(&self, name: &str) -> bool {
        self.source.occurrences(name).any(|(number, start)| {
            let line = self.source.line(number).unwrap_or_default();
            let is_alias = self.language == Language::C && is_macro_alias(line);
            match mentions::classify(line.as_bytes(), start..start + name.len()) {
                MentionKind::Comment => false,
                _ if is_alias || self.is_import(number) => false,
                MentionKind::Declared => !self.is_c_prototype(line),
                MentionKind::MayBeDeclared => {
                    self.is_outside_functions(number) && !self.is_c_prototype(line)
                }
                // What remains are fields and variants, a C `typedef`, and members with attributes.
                _ => {
                    let (before, after) = (line[..start].trim(), line[start + name.len()..].trim());
                    let ends_a_field =
                        matches!(self.language, Language::C | Language::CSharp | Language::Java)
                            && (after.is_empty() || after.starts_with([';', '{', '=', '[']));
                    (before.is_empty() || ends_a_field) && self.is_outside_functions(number)
                }
            }
        })
    }

    fn is_c_prototype(&self, line: &str) -> bool {
        let code = line.trim_end();
        self.language == Language::C
            && !code.starts_with([' ', '\t', '#'])
            && !code.starts_with("typedef")
            && code.ends_with(");")
    }

    /// Returns the first line of the Rust module of tests that `line` is in.
    fn test_module(&self, line: u32) -> Option<u32> {
        self.openers(line).last().filter(|opener| self.code(*opener).starts_with("mod test"))
    }

    /// Describes `definition`. `outer` is the innermost definition around it.
    fn declaration(
        &self,
        definition: &Definition,
        is_field: bool,
        outer: Option<&Definition>,
    ) -> Declaration {
        let (first, last) = (*definition.lines.start(), *definition.lines.end());
        let is_c = self.language == Language::C;
        let kind = match definition.kind {
            _ if is_field => Kind::Field,
            _ if is_c && first == last && is_macro_alias(self.code(first)) => Kind::Alias,
            DefinitionKind::Function if self.lacks_a_body(definition) => Kind::Prototype,
            DefinitionKind::Function => Kind::Function,
            DefinitionKind::Type => Kind::Type,
            DefinitionKind::Value => Kind::Value,
        };
        let (owner, scope) = match outer {
            Some(outer) if outer.kind == DefinitionKind::Function => {
                // In JavaScript, a function without one of these keywords is a property of an object.
                let is_property = self.language == Language::Script
                    && !words(self.code(first)).take(2).any(|word| {
                        is_one_of(word, "const let var function class interface type enum")
                    });
                (is_property.then(String::new), Some(outer.lines.clone()))
            }
            // The constants of a C enum are visible outside the enum.
            Some(outer) if is_c && (kind == Kind::Value || outer.name == definition.name) => {
                (None, None)
            }
            Some(outer) => (Some(outer.name.clone()), None),
            None => {
                let owner = self.enclosing_types(first).next().map(|header| header.name);
                (owner, self.test_module(first).map(|opener| opener..=u32::MAX))
            }
        };
        Declaration { definition: definition.clone(), kind, owner, scope, is_removed: false }
    }

    fn lacks_a_body(&self, function: &Definition) -> bool {
        let last = self.code(*function.lines.end());
        match self.language {
            Language::Python => last.ends_with("..."),
            Language::Ruby | Language::Other => false,
            Language::Go => !self.code(*function.lines.start()).contains("func"),
            _ => {
                function.signature_end == *function.lines.end()
                    && last.ends_with(';')
                    && !last.contains(['{', '}'])
                    && !last.contains("=>")
            }
        }
    }
}

/// Returns whether `line` is a C macro such as `#define total total_v2`.
fn is_macro_alias(line: &str) -> bool {
    let mut parts = line.trim_start().trim_start_matches('#').split_whitespace();
    let is_name = |part: &str| {
        part.chars().all(structure::is_word_char) && !part.starts_with(|c: char| c.is_ascii_digit())
    };
    parts.next() == Some("define")
        && parts.next().is_some_and(|name| is_name(name) && name.contains(char::is_lowercase))
        && parts.next().is_some_and(is_name)
        && parts.next().is_none()
}
