//! Decides whether an import of Rust, Go or Java certainly names nothing.
//!
//! In these languages a macro, a generator or a library can supply a name that no file spells out. Each rule
//! therefore gives up at the first sign of one.

use crate::{
    change::{RepoPath, classify},
    resolve::{CodeFile, Import, Language, Resolver, Unresolved, is_one_of, words},
};

/// Parts of the paths of files that a build creates, and that a repository often does not have.
const BUILT_PATHS: [&str; 9] =
    ["gen", "dist", "build", "node_modules", "version", "_pb", "$", "+", "lib/"];
/// Parts of the names of Go packages that are usually generated.
const GENERATED_PACKAGES: [&str; 4] = ["mock", "proto", "pb", "fake"];
/// The extensions of the files from which a build generates Java classes under names of its own.
const JAVA_SCHEMAS: &str = "aidl avdl avsc g4 graphql graphqls jj proto smithy thrift wsdl xsd";
/// The Rust attributes that declare no name.
const PLAIN_ATTRIBUTES: &str = "allow cfg cold deny deprecated doc error expect forbid inline must_use no_std \
    non_exhaustive repr serde test track_caller warn";
/// The words that may stand in a `derive` that declares no name.
const PLAIN_DERIVES: &str = "derive Clone Copy Debug Default Eq Hash Ord PartialEq PartialOrd \
    serde Serialize Deserialize thiserror Error";
/// The Java annotations that generate no member.
const PLAIN_ANNOTATIONS: &str =
    "Deprecated FunctionalInterface Override SafeVarargs SuppressWarnings";

/// The description of an import of something that does not exist.
pub(super) struct Problem {
    /// The end of a sentence that starts with "The file imports".
    pub(super) what: String,
    /// The import may still be valid if some file has all of these words outside its imports. The list is
    /// empty if no other file can make the import valid.
    pub(super) unless_named: Vec<String>,
}

impl From<String> for Problem {
    fn from(what: String) -> Self {
        Self { what, unless_named: Vec::new() }
    }
}

/// Returns whether `import` is of a kind that [`problem`] can judge.
pub(super) fn is_checked(file: &CodeFile, import: &Import) -> bool {
    match file.language {
        Language::Rust => {
            words(&import.module).next().is_some_and(|it| is_one_of(it, "crate self super"))
        }
        Language::Go | Language::Java => true,
        _ => false,
    }
}

/// Describes the missing file or name that `import` refers to. Fails if the import is valid, or might be.
pub(super) fn problem(
    resolver: &Resolver<'_>,
    file: &CodeFile,
    import: &Import,
) -> Result<Problem, Unresolved> {
    match file.language {
        Language::Rust => rust(resolver, file, import),
        Language::Go => go(resolver, file, &import.module),
        _ => java(resolver, file, import),
    }
}

/// Returns whether a build may create `module`.
pub(super) fn is_built(module: &str) -> bool {
    let module = module.to_ascii_lowercase();
    BUILT_PATHS.iter().any(|part| module.contains(part))
}

/// Follows a Rust path from module to module, as far as each is a file that its parent plainly declares.
fn rust(resolver: &Resolver<'_>, file: &CodeFile, import: &Import) -> Result<Problem, Unresolved> {
    require(!is_in_inline_module(file, *import.lines.start()))?;
    let mut modules = rust_modules_down_to(resolver, file)?;
    let mut names = words(&import.module).chain(import.item.as_deref()).peekable();
    while let Some(name) = names.next() {
        let module = *modules.last().ok_or(Unresolved::Unclear)?;
        match name {
            "crate" => modules.truncate(1),
            "super" => drop(modules.pop()),
            "self" => {}
            // `r` is the prefix of a raw identifier.
            "*" | "r" => break,
            _ if is_named_in(module, name, file, import) => {
                require(names.peek().is_some())?;
                let (child, has_attribute) =
                    rust_child(resolver, module, modules.len() == 1, name)?;
                // Under another `cfg`, the name may stand for something else.
                require(!has_attribute)?;
                modules.push(child);
            }
            _ => {
                require(spells_out_its_names(module))?;
                // An exported macro is in the crate's root, whichever file or macro defines it.
                let may_be_a_macro = modules.len() == 1 && names.peek().is_none();
                require(!may_be_a_macro || name.starts_with(char::is_uppercase))?;
                let unless_named = Vec::from_iter(may_be_a_macro.then(|| "macro_export".into()));
                return Ok(Problem { what: not_in(module, name), unless_named });
            }
        }
    }
    Err(Unresolved::Unclear)
}

/// Returns the files of the modules from the root of the crate down to `file`.
fn rust_modules_down_to<'a>(
    resolver: &Resolver<'a>,
    file: &CodeFile,
) -> Result<Vec<&'a CodeFile>, Unresolved> {
    let manifest = nearest(resolver, &file.path, "Cargo.toml").ok_or(Unresolved::Unclear)?;
    let sources = RepoPath::in_folder(manifest.parent().as_ref(), "src");
    let path = file.path.to_string_lossy();
    let inner = path.strip_prefix(&format!("{sources}/")).ok_or(Unresolved::Unclear)?;
    let roots = ["lib.rs", "main.rs"].map(|name| RepoPath::in_folder(Some(&sources), name));
    if roots.contains(&file.path) {
        return Ok(vec![resolver.file(&file.path)?]);
    }
    let names = inner.trim_end_matches("/mod.rs").trim_end_matches(".rs").split('/');
    let descend = |root: &RepoPath| {
        let mut modules = vec![resolver.file(root)?];
        for (depth, name) in names.clone().enumerate() {
            modules.push(rust_child(resolver, modules[depth], depth == 0, name)?.0);
        }
        require(modules.last().is_some_and(|last| last.path == file.path)).map(|()| modules)
    };
    // A file that both roots declare is judged in the first. A broken import there breaks the build.
    let mut found = roots.iter().filter(|root| resolver.codebase.has_file(root)).map(descend);
    found.find(|it| !matches!(it, Err(Unresolved::Unclear))).unwrap_or(Err(Unresolved::Unclear))
}

/// Returns the file of the module that `parent` declares as `mod name;`, and whether that has an attribute.
fn rust_child<'a>(
    resolver: &Resolver<'a>,
    parent: &CodeFile,
    is_root: bool,
    name: &str,
) -> Result<(&'a CodeFile, bool), Unresolved> {
    let declaration = format!("mod {name};");
    let mut lines = parent.source.occurrences(name).map(|(line, _)| line);
    let line = lines.find(|line| {
        let text = parent.source.line(*line).unwrap_or_default();
        text.strip_suffix(&declaration).is_some_and(|it| it.is_empty() || it.starts_with("pub"))
    });
    let line = line.ok_or(Unresolved::Unclear)?;
    require(!["path = \"", "path=\""].iter().any(|it| parent.source.text().contains(it)))?;
    let is_doc = |line: &u32| parent.code(*line).starts_with("//");
    let above = (1..line).rev().find(|line| !is_doc(line));
    let has_attribute = above.is_some_and(|line| parent.code(line).ends_with(']'));

    let path = parent.path.to_string_lossy();
    let folder = match is_root || path.ends_with("/mod.rs") {
        true => path.rsplit_once('/').map_or("", |(folder, _)| folder),
        false => path.trim_end_matches(".rs"),
    };
    let paths = [".rs", "/mod.rs"].map(|end| RepoPath::new(format!("{folder}/{name}{end}")));
    let child = paths.into_iter().flatten().find(|path| is_present(resolver, path));
    Ok((resolver.file(&child.ok_or(Unresolved::Unclear)?)?, has_attribute))
}

/// Returns whether `module` has the word `name` anywhere but in the `import` of `file`.
fn is_named_in(module: &CodeFile, name: &str, file: &CodeFile, import: &Import) -> bool {
    let mut lines = module.source.occurrences(name).map(|(line, _)| line);
    // One statement may define a name with `as`, and use it too.
    let is_only_used = |line: &u32| {
        module.path == file.path
            && import.lines.contains(line)
            && !file.code(*line).contains(" as ")
    };
    lines.any(|line| !is_only_used(&line))
}

/// Returns whether no glob, macro or attribute can add a name to the Rust `module`.
fn spells_out_its_names(module: &CodeFile) -> bool {
    let may_add_names = |&(line, text): &(u32, &str)| {
        let code = text.trim_start_matches('\u{feff}').trim();
        let is_glob = ["::*", "{*", "{ *", ", *"].iter().any(|it| code.contains(it))
            || matches!(code, "*" | "*,");
        if code.starts_with("//") || is_glob {
            return !code.starts_with("//") && !is_in_inline_module(module, line);
        }
        let opener = module.openers(line).next();
        if opener.is_some_and(|opener| !module.code(opener).contains("extern ")) {
            return false;
        }
        let Some(attribute) = code.strip_prefix('#') else {
            // A `!` after the `=` of a constant, or inside a body, is part of an expression.
            let head = code.split(['=', '{', '(']).next().unwrap_or_default();
            return head.contains('!') && !head.starts_with("macro_rules");
        };
        let is_plain = match words(attribute).next() {
            Some("derive") => words(attribute).all(|it| is_one_of(it, PLAIN_DERIVES)),
            first => first.is_some_and(|it| is_one_of(it, PLAIN_ATTRIBUTES)),
        };
        !is_plain || !code.ends_with(']') || attribute.contains('#')
    };
    !module.source.lines().any(|line| may_add_names(&line))
}

fn is_in_inline_module(file: &CodeFile, line: u32) -> bool {
    file.openers(line).any(|opener| words(file.code(opener)).any(|word| word == "mod"))
}

/// Judges the import of a package of the Go module that `file` is in.
fn go(resolver: &Resolver<'_>, file: &CodeFile, package: &str) -> Result<Problem, Unresolved> {
    let manifest = nearest(resolver, &file.path, "go.mod").ok_or(Unresolved::Unclear)?;
    let go_mod = resolver.file(&manifest)?.source.text();
    let module = go_mod.lines().find_map(|line| line.strip_prefix("module "));
    let prefix = format!("{}/", module.ok_or(Unresolved::Unclear)?.trim());
    let inner = package.strip_prefix(&prefix).ok_or(Unresolved::Unclear)?;
    let folder = manifest.link_target(inner.as_bytes()).ok_or(Unresolved::Unclear)?;
    let has_files = |folder: &RepoPath| {
        resolver.codebase.with_prefix(&format!("{}/", folder.to_string_lossy())).next().is_some()
    };
    require(!has_files(&folder) && folder.parent().as_ref().is_none_or(has_files))?;
    // Another module may have a path below this one, and a link or a submodule may stand for the folder.
    require(!go_mod.contains(&prefix) && nearest(resolver, &manifest, "go.work").is_none())?;
    require(!folder.folders().chain([folder.clone()]).any(|it| resolver.codebase.has_file(&it)))?;
    require(!is_built(inner) && !GENERATED_PACKAGES.iter().any(|it| inner.contains(it)))?;
    require(!may_be_ignored(resolver, &folder)?)?;
    let what = format!("`{package}`, and the repository has no folder {folder}.");
    let name = inner.rsplit('/').next().unwrap_or(inner);
    Ok(Problem { what, unless_named: vec!["go:generate".into(), name.into()] })
}

/// Judges the import of a Java class, or of a member of one, from the source folder that `file` is in.
fn java(resolver: &Resolver<'_>, file: &CodeFile, import: &Import) -> Result<Problem, Unresolved> {
    let package = file.source.lines().find_map(|(_, line)| line.strip_prefix("package "));
    let package = package.ok_or(Unresolved::Unclear)?.trim_matches([' ', ';']).replace('.', "/");
    let folder = file.path.parent().ok_or(Unresolved::Unclear)?;
    let folder = folder.to_string_lossy();
    let root = folder.strip_suffix(&package).ok_or(Unresolved::Unclear)?;
    let name = import.item.as_deref().filter(|it| *it != "*").ok_or(Unresolved::Unclear)?;
    let base = format!("{root}{}", import.module.replace('.', "/"));

    let class = RepoPath::new(format!("{base}.java")).ok();
    if let Some(class) = class.filter(|class| is_present(resolver, class)) {
        let class = resolver.file(&class)?;
        // A parent, an annotation processor or the compiler may add members.
        let has_more_members =
            "extends implements enum record".split(' ').any(|it| class.source.has_word(it));
        let code = class.source.lines().filter(|(_, it)| !it.trim_start().starts_with(['*', '/']));
        let mut annotations = code.flat_map(|(_, line)| line.split('@').skip(1));
        let is_plain = |text| words(text).next().is_some_and(|it| is_one_of(it, PLAIN_ANNOTATIONS));
        require(!class.source.has_word(name) && !has_more_members && annotations.all(is_plain))?;
        return Ok(not_in(class, name).into());
    }

    // Any jar on the class path can add classes to a package. Only a Java module owns its packages alone.
    let module = RepoPath::new(format!("{root}module-info.java"));
    require(module.is_ok_and(|module| is_present(resolver, &module)))?;
    let prefix = format!("{base}/");
    let siblings = resolver.codebase.with_prefix(&prefix).map(|path| path.to_string_lossy());
    let siblings = Vec::from_iter(siblings.filter(|path| !path[prefix.len()..].contains('/')));
    // A generated class is named after its source, as `ImmutableCart` and `Cart_` are.
    let is_unrelated = |path: &str| {
        let class = path[prefix.len()..].strip_suffix(".java");
        class.is_some_and(|class| !name.contains(class.trim_end_matches("Test")))
    };
    require(!siblings.is_empty() && siblings.iter().all(|path| is_unrelated(path)))?;
    let may_generate = |path: &RepoPath| {
        let file_name = path.lowercase_name();
        classify::has_extension(path, JAVA_SCHEMAS)
            || ["androidmanifest", "openapi", "swagger", &format!("{}.", name.to_lowercase())]
                .iter()
                .any(|start| file_name.starts_with(start))
    };
    require(!is_built(&import.module) && !is_built(name))?;
    require(!resolver.codebase.with_prefix("").any(may_generate))?;
    let what = format!("`{}.{name}`, which no file of the repository declares.", import.module);
    Ok(Problem { what, unless_named: vec![name.into()] })
}

/// Returns whether a `.gitignore` may hide `folder`, or the Go files in it.
fn may_be_ignored(resolver: &Resolver<'_>, folder: &RepoPath) -> Result<bool, Unresolved> {
    let name = folder.lowercase_name();
    let above = [None].into_iter().chain(folder.folders().map(Some));
    let paths = above.map(|folder| RepoPath::in_folder(folder.as_ref(), ".gitignore"));
    for path in paths.filter(|path| resolver.codebase.has_file(path)) {
        let text = resolver.file(&path)?.source.text().to_lowercase();
        let may_match = |pattern: &str| {
            let last = pattern.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            pattern.contains(&name)
                || pattern.ends_with(".go")
                || (last.contains(['*', '?', '[']) && !last.contains('.') && !last.contains('~'))
        };
        if text.lines().map(str::trim).any(|line| !line.starts_with('#') && may_match(line)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the file called `name` in the nearest folder above `path` that has one.
fn nearest(resolver: &Resolver<'_>, path: &RepoPath, name: &'static str) -> Option<RepoPath> {
    let folders = std::iter::successors(path.parent(), RepoPath::parent).map(Some).chain([None]);
    let mut paths = folders.map(|folder| RepoPath::in_folder(folder.as_ref(), name));
    paths.find(|path| resolver.codebase.has_file(path))
}

/// Returns whether there is a file at `path` after the change.
fn is_present(resolver: &Resolver<'_>, path: &RepoPath) -> bool {
    !resolver.codebase.is_deleted(path)
}

fn not_in(file: &CodeFile, name: &str) -> String {
    format!("`{name}` from {}, which does not have that name.", file.path)
}

fn require(condition: bool) -> Result<(), Unresolved> {
    if condition { Ok(()) } else { Err(Unresolved::Unclear) }
}
