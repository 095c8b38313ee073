//! Resolves the members of types, and finds the type of the value whose member is used.

use super::{
    code_file::{CodeFile, Declaration, Kind},
    codebase::{Unresolved, stem},
    expression::{Use, is_several_words},
    language::Language,
    names::{Found, Lookup, Query},
    structure::{TypeHeader, go_receiver, is_capitalised, is_word_char, words},
    variables::{self, Variable},
};
use crate::{change::RepoPath, outline::mentions::MentionKind};

/// A member of a value of unknown type is resolved only if its name has several words and this many bytes.
const DISTINCTIVE_BYTES: usize = 10;
/// A method whose name has this many bytes is resolved even in a file that never names the method's type.
const VERY_DISTINCTIVE_BYTES: usize = 18;
/// The starts of method names that standard libraries use, and that projects copy for their own types.
const LIBRARY_PREFIXES: &str = "as_ to_ into_ try_ checked_ saturating_ wrapping_ unwrap_ read_to_ starts_with \
    ends_with contains_key toString toLocale addEventListener removeEventListener Marshal Unmarshal";
/// The maximum number of files, beside a type's own, that are searched for one of its members.
const MAX_OTHER_FILES: usize = 6;
/// The maximum number of lines of a Go struct that are searched for embedded types.
const MAX_STRUCT_LINES: u32 = 100;

/// A type, or an object with members.
pub(super) struct Type<'a> {
    /// The file and the line that declare the type, or that open a block of its methods.
    file: &'a CodeFile,
    line: u32,
    name: String,
}

impl<'a> Type<'a> {
    pub(super) fn of_header(file: &'a CodeFile, header: TypeHeader) -> Self {
        Self { file, line: header.line, name: header.name }
    }

    fn declared_by(Found { file, declaration }: Found<'a>) -> Self {
        let definition = &declaration.definition;
        let mut signature = *definition.lines.start()..=definition.signature_end;
        let line = signature.find(|line| file.type_header(*line).is_some());
        Self {
            file,
            line: line.unwrap_or(*definition.lines.start()),
            name: definition.name.clone(),
        }
    }
}

impl<'a> Query<'a> {
    /// Resolves a name without a qualifier, which may be a member of the enclosing type.
    pub(super) fn unqualified(&self) -> Lookup<Found<'a>> {
        let Use { file, line, name, .. } = self.at;
        if let Some(literal) = self.struct_literal() {
            let Some(owner) = self.type_at(file, line, &literal)? else { return Ok(None) };
            return self.member(&owner, name);
        }
        // The key of an object, a named argument and a local variable are not uses of an outer name.
        let (before, after) = (self.at.before().trim_end(), self.at.after());
        let is_key = (after.starts_with(": ")
            || (after.starts_with('=') && !after.starts_with("==")))
            && (before.is_empty() || before.ends_with(['(', '{', ',']));
        if is_key || self.is_local_variable() {
            return Ok(None);
        }
        if file.language.has_implicit_self() {
            // A type's own name means the type, and not its constructor.
            for header in file.enclosing_types(line).take_while(|header| header.name != name) {
                match self.member(&Type::of_header(file, header), name) {
                    Ok(None) => {}
                    // A C# property often has the name of its type.
                    Ok(Some(it))
                        if it.declaration.kind != Kind::Type && self.at.is_csharp_type() => {}
                    found => return found,
                }
            }
        }
        self.path(file, line, &[name])
    }

    /// Returns whether the name is a parameter or a local variable, other than a local function.
    fn is_local_variable(&self) -> bool {
        let Use { file, line, name, .. } = self.at;
        let variable = self.at.may_be_a_variable().then(|| variables::local(file, line, name));
        variable.flatten().is_some_and(|variable| {
            !file.declarations_of(name).iter().any(|it| {
                it.scope.as_ref().is_some_and(|scope| scope.contains(&line))
                    && variable.line <= *it.definition.lines.end()
            })
        })
    }

    /// Resolves a name that follows `qualifiers`, such as `self.cart` or `shop::cart`.
    pub(super) fn qualified(&self, qualifiers: &[&'a str]) -> Lookup<Found<'a>> {
        let Use { file, line, name, .. } = self.at;
        let Some((&first, mut fields)) = qualifiers.split_first() else { return Ok(None) };
        let header = file.enclosing_types(line).next();
        let is_self = header.as_ref().is_some_and(|header| {
            matches!(first, "self" | "Self" | "this" | "cls" | "static")
                || go_receiver(file.code(header.line))
                    .is_some_and(|(receiver, _)| receiver == first)
        });
        let is_super = match file.language {
            Language::Rust | Language::Go | Language::C => false,
            Language::CSharp => first == "base",
            Language::Php => first == "parent",
            _ => first == "super",
        };
        let enclosing = header.map(|header| Type::of_header(file, header));
        let is_path = file.language == Language::Rust && self.at.before().ends_with("::");
        let variable = || {
            let owner = enclosing.as_ref().filter(|_| file.language.has_implicit_self());
            variables::local(file, line, first)
                .or_else(|| variables::field(file, &owner?.name, first))
        };
        let mut owner = if is_self {
            enclosing
        } else if is_super {
            return enclosing.map_or(Ok(None), |own| self.inherited(&own, name));
        } else if let Some(variable) = variable().filter(|_| !is_path) {
            self.type_of(file, &variable)?
        } else if let Some(found) = self.path(file, line, &[qualifiers, &[name]].concat())? {
            return Ok(Some(found));
        } else if let Some((found, length)) = self.leading_item(qualifiers)? {
            fields = &qualifiers[length..];
            self.type_behind(found)?
        } else if is_capitalised(first) || self.at.before().ends_with("::") {
            // The name belongs to a type or a module of a library.
            return Ok(None);
        } else {
            None
        };
        for field in fields {
            let Some(outer) = owner else { break };
            let outer = self.declaration_of(outer)?;
            let variable = variables::field(outer.file, &outer.name, field);
            owner = variable.map_or(Ok(None), |variable| self.type_of(outer.file, &variable))?;
        }
        owner.map_or_else(|| self.only_member(), |owner| self.member(&owner, name))
    }

    /// Resolves a member of a value whose type is unknown. That is possible only if the member's name is
    /// distinctive, and the repository declares it once.
    pub(super) fn only_member(&self) -> Lookup<Found<'a>> {
        let Use { file, name, .. } = self.at;
        let is_usual = LIBRARY_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix));
        if name.len() < DISTINCTIVE_BYTES || !is_several_words(name) || is_usual {
            return Ok(None);
        }
        let is_call = self.at.after().starts_with(['(', '<', ':']);
        let has_keyword = is_call && file.language.has_method_keyword();
        let files = self.candidates(file, name, |_, mention| match mention.kind {
            MentionKind::Declared => true,
            MentionKind::MayBeDeclared => !has_keyword,
            kind => !is_call && kind == MentionKind::Other,
        })?;
        let is_member = |it: &Declaration| it.owner.is_some() && it.scope.is_none();
        let mut found = self.declared(&files, name, is_member)?;
        // A Rust field and a method can have the same name.
        found.retain(|it| {
            file.language != Language::Rust || is_call != (it.declaration.kind == Kind::Field)
        });
        let bodies = found.iter().filter(|it| it.declaration.kind != Kind::Prototype);
        if bodies.filter(|it| !it.declaration.is_removed).count() > 1 {
            return Err(Unresolved::Unclear);
        }
        Ok(self.choose(found)?.filter(|found| {
            let owner = found.declaration.owner.as_deref().unwrap_or_default();
            file.source.has_word(owner) || (is_call && name.len() >= VERY_DISTINCTIVE_BYTES)
        }))
    }

    /// Resolves the member `name` of `owner` or of one of its parents.
    pub(super) fn member(&self, owner: &Type<'a>, name: &str) -> Lookup<Found<'a>> {
        self.step()?;
        let is_owned = |it: &Declaration| it.owner.as_ref() == Some(&owner.name);
        let mut found = self.declared(&[&owner.file.path], name, is_owned)?;
        if owner.file.language == Language::Rust && name == self.at.name {
            let is_call =
                self.at.after().starts_with(['(', ':']) || self.at.before().ends_with("::");
            found.retain(|it| {
                is_capitalised(name) || is_call != (it.declaration.kind == Kind::Field)
            });
        }
        if found
            .iter()
            .all(|it| it.declaration.is_removed || it.declaration.kind == Kind::Prototype)
        {
            found.extend(self.declared(&self.other_files(owner, name)?, name, is_owned)?);
        }
        if found.iter().all(|it| it.declaration.is_removed)
            && let Some(inherited) = self.inherited(owner, name)?
        {
            return Ok(Some(inherited));
        }
        self.choose(found)
    }

    /// Resolves the member `name` in the parents of `child`. A parent from a library is skipped.
    pub(super) fn inherited(&self, child: &Type<'a>, name: &str) -> Lookup<Found<'a>> {
        for parent in parents(child) {
            let path = Vec::from_iter(parent.iter().map(String::as_str));
            let parent = match self.type_at(child.file, child.line, &path) {
                Err(Unresolved::Unclear) => None,
                parent => parent?,
            };
            if let Some(found) = parent.map_or(Ok(None), |parent| self.member(&parent, name))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Returns the other files that may declare the member `name` of `owner`, in the languages that let a
    /// type's members be spread over files.
    fn other_files(&self, owner: &Type<'a>, name: &str) -> Result<Vec<&'a RepoPath>, Unresolved> {
        let (home, language) = (&owner.file.path, owner.file.language);
        let stems = [stem(&owner.name), stem(&home.lowercase_name())];
        let is_near = |path: &RepoPath| match language {
            Language::Go => path.parent() == home.parent(),
            Language::Rust => {
                let source = home.folders().filter(|it| it.lowercase_name() == "src").last();
                source.is_some_and(|folder| path.is_within(&folder))
            }
            _ => {
                stems.contains(&stem(&path.lowercase_name()))
                    && (language == Language::C || path.parent() == home.parent())
            }
        };
        if !matches!(language, Language::Go | Language::Rust | Language::C | Language::CSharp) {
            return Ok(Vec::new());
        }
        let mut paths = self.resolver.files_with(owner.file, name, |path, mention| {
            let may_declare =
                language != Language::Rust || mention.kind <= MentionKind::MayBeDeclared;
            may_declare && path != home && is_near(path)
        })?;
        paths.truncate(MAX_OTHER_FILES);
        let files = Vec::from_iter(paths.into_iter().map(|path| self.resolver.file(path)));
        let mut others = Vec::new();
        for file in files {
            let file = file?;
            // A Rust crate may have several types with the same name.
            let home_of = |file| Ok(self.path(file, 0, &[&owner.name])?.map(|it| &it.file.path));
            if file.source.has_word(&owner.name)
                && (language != Language::Rust || home_of(file)? == home_of(owner.file)?)
            {
                others.push(&file.path);
            }
        }
        Ok(others)
    }

    /// Returns the type in `Cart { items: … }`, if the name is a key of such a Rust or Go literal.
    fn struct_literal(&self) -> Option<Vec<&'a str>> {
        let Use { file, line, .. } = self.at;
        let before = self.at.before().trim_end();
        let is_key = matches!(file.language, Language::Rust | Language::Go)
            && self.at.after().starts_with(": ")
            && (before.is_empty() || before.ends_with(['{', ',']));
        let opening = match before.rsplit_once('{') {
            _ if !is_key => return None,
            Some((opening, _)) => opening,
            None => file.code(file.openers(line).next()?).strip_suffix('{')?,
        };
        let opening = opening.trim_end();
        let rest = opening.trim_end_matches(|c| is_word_char(c) || ".:".contains(c));
        Some(words(&opening[rest.len()..]).collect()).filter(|_| !opening.contains("fn "))
    }

    /// Resolves the shortest start of `qualifiers` that names a type or a value, and returns its length too.
    fn leading_item(&self, qualifiers: &[&str]) -> Lookup<(Found<'a>, usize)> {
        let mut outcome = Ok(None);
        for length in 1..=qualifiers.len() {
            match self.path(self.at.file, self.at.line, &qualifiers[..length]) {
                Ok(Some(found)) => return Ok(Some((found, length))),
                Ok(None) => {}
                Err(Unresolved::Unclear) => outcome = Err(Unresolved::Unclear),
                Err(pending) => return Err(pending),
            }
        }
        outcome
    }

    /// Returns the type whose members are reached through `found`, which is a type or a global variable.
    fn type_behind(&self, found: Found<'a>) -> Lookup<Type<'a>> {
        let definition = &found.declaration.definition;
        let at = Use::on_line(found.file, definition.signature_end, &definition.name);
        match (found.declaration.kind, at.and_then(variables::declared)) {
            (Kind::Value, Some(variable)) if !variable.type_path.is_empty() => {
                self.type_of(found.file, &variable)
            }
            (Kind::Value, _) if !found.file.code(definition.signature_end).ends_with('{') => {
                Ok(None)
            }
            _ => Ok(Some(Type::declared_by(found))),
        }
    }

    /// Returns the type of `variable`, or `None` if it is not stated. Fails if it is a library's type.
    fn type_of(&self, file: &'a CodeFile, variable: &Variable<'_>) -> Lookup<Type<'a>> {
        if variable.type_path.is_empty() {
            return Ok(None);
        }
        self.type_at(file, variable.line, &variable.type_path)?.ok_or(Unresolved::Unclear).map(Some)
    }

    fn type_at(&self, file: &'a CodeFile, line: u32, path: &[&str]) -> Lookup<Type<'a>> {
        if path == ["Self"] {
            return Ok(file
                .enclosing_types(line)
                .next()
                .map(|header| Type::of_header(file, header)));
        }
        let found = self.path(file, line, path)?;
        Ok(found.filter(|it| it.declaration.kind == Kind::Type).map(Type::declared_by))
    }

    /// Returns the declaration of a type that is known by a block of its methods, since the fields are there.
    fn declaration_of(&self, known: Type<'a>) -> Result<Type<'a>, Unresolved> {
        if !matches!(known.file.language, Language::Rust | Language::Go | Language::C) {
            return Ok(known);
        }
        Ok(self.type_at(known.file, known.line, &[&known.name])?.unwrap_or(known))
    }
}

/// Returns the paths of the types from which `child` gets members. In Go, these are the embedded types.
fn parents(child: &Type<'_>) -> Vec<Vec<String>> {
    let Type { file, line, .. } = *child;
    if file.language != Language::Go || !file.code(line).starts_with("type ") {
        return file.type_header(line).map(|header| header.parents).unwrap_or_default();
    }
    let body = (line + 1..line + MAX_STRUCT_LINES).map(|number| (number, file.code(number)));
    let body = body
        .take_while(|(number, code)| code.is_empty() || file.openers(*number).any(|it| it == line));
    let embedded =
        body.filter(|(_, code)| code.chars().all(|c| is_word_char(c) || "*.".contains(c)));
    embedded.map(|(_, code)| words(code).map(String::from).collect()).collect()
}
