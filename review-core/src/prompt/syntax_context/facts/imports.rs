//! Finds the added imports that name a file, or a name in a file, that does not exist.
//!
//! The rules for JavaScript, TypeScript and Python are here, and those for Rust, Go and Java are in
//! [`compiled_imports`].

use std::collections::{BTreeSet, HashSet};

use super::compiled_imports::{self, Problem, is_built};
use crate::{
    change::{RepoPath, Side, classify},
    outline::mentions::MentionKind,
    prompt::syntax_context::{changed::FileAnalysis, related::Related},
    resolve::{Budget, CodeFile, Codebase, Import, Language, Resolver, Unresolved},
};

/// The maximum number of imported names that are checked.
const MAX_IMPORTS: usize = 100;
/// The imported files that may be read. None is parsed.
const BUDGET: Budget = Budget { reads: 40, parses: 0 };
/// Text that shows that a module may have names which it does not spell out.
const DYNAMIC_EXPORTS: [&str; 12] = [
    "export *",
    "export type *",
    "export =",
    "exports",
    "import *",
    "__getattr__",
    "globals()",
    "locals()",
    "sys.modules",
    "exec(",
    // These let a library add modules to a Python package.
    "__path__",
    "declare_namespace",
];

/// Returns a fact for each added import that certainly cannot be resolved.
pub(in crate::prompt::syntax_context) async fn undefined_imports(
    changes: &[FileAnalysis<'_>],
    codebase: &mut Codebase<'_>,
) -> Vec<Related> {
    let mut questions = Vec::new();
    for change in changes {
        let Some(file) = codebase.file(change.file.path()) else { continue };
        let Some(symbols) = &file.symbols else { continue };
        // A fixture may import what does not exist on purpose.
        if classify::has_folder(&file.path, "fixtures samples templates testdata") {
            continue;
        }
        let added = HashSet::<_>::from_iter(change.file.changed_lines(Side::New));
        for (index, import) in file.imports().iter().enumerate() {
            let first = *import.lines.start();
            let is_optional =
                file.openers(first).any(|opener| file.code(opener).starts_with("try"));
            // The parser tells an import from text that looks like one, as in a string.
            if import.lines.clone().any(|line| added.contains(&line))
                && symbols.imports.binary_search(&first).is_ok()
                && !is_optional
                && (matches!(file.language, Language::Script | Language::Python)
                    || compiled_imports::is_checked(file, import))
            {
                questions.push((change.file.path(), index));
            }
        }
    }
    questions.truncate(MAX_IMPORTS);
    let answers = codebase
        .answer(&questions, BUDGET, |resolver, (path, index)| {
            let file = resolver.file(path)?;
            let import = &file.imports()[*index];
            let problem = match file.language {
                Language::Script | Language::Python => problem(resolver, file, import)?.into(),
                _ => compiled_imports::problem(resolver, file, import)?,
            };
            Ok((*import.lines.start(), problem))
        })
        .await;
    let problems = questions.iter().zip(answers);
    let problems =
        Vec::from_iter(problems.filter_map(|((path, _), answer)| Some((*path, answer?))));

    // This second search of the repository is needed only when an import looks broken, which is rare.
    let words = problems.iter().flat_map(|(_, (_, problem))| &problem.unless_named);
    let words = Vec::from_iter(BTreeSet::from_iter(words.map(String::as_str)));
    let found = codebase.search_every_file(&words).await;
    // A file whose own import looks broken is no sign that the import is sound.
    let only_imports = |path: &RepoPath, word: &str| {
        let imports = codebase.file(path).map_or(&[][..], CodeFile::imports);
        let mut problems = problems.iter().filter(|(other, _)| *other == path);
        problems.any(|(_, (_, it))| it.unless_named == [word])
            && imports.iter().any(|import| import.local == word)
    };
    let may_be_sound = |needed: &[String]| {
        let Some(found) = &found else { return true };
        found.iter().any(|(path, mentions)| {
            needed.iter().all(|word| {
                let mut mentions = mentions.iter().filter(|it| words[it.name_index] == word);
                mentions.any(|it| it.kind == MentionKind::Declared || !only_imports(path, word))
            })
        })
    };
    let mut facts = Vec::new();
    for (path, (line, Problem { what, unless_named })) in &problems {
        if unless_named.is_empty() || !may_be_sound(unless_named) {
            facts.push(Related::fact(path, format!("{path}:{line} imports {what}")));
        }
    }
    facts.dedup_by(|a, b| a.text == b.text);
    facts
}

/// Describes what `import` names in vain. Fails if the import is sound, or might be.
fn problem(
    resolver: &Resolver<'_>,
    file: &CodeFile,
    import: &Import,
) -> Result<String, Unresolved> {
    let Import { module, item, .. } = import;
    let is_relative = module.starts_with('.');
    let found = match file.language {
        Language::Python => resolver.python_module(file, module),
        _ if is_relative => resolver.script_module(file, module),
        _ => return Err(Unresolved::Unclear),
    };
    let Some(path) = found else {
        return match is_relative && is_missing(resolver.codebase, file, module) {
            true => Ok(format!("`{module}`, and the repository has no such file.")),
            false => Err(Unresolved::Unclear),
        };
    };
    let item =
        item.as_deref().filter(|item| !matches!(*item, "*" | "default") && !item.starts_with("__"));
    let (item, source) = (item.ok_or(Unresolved::Unclear)?, &resolver.file(&path)?.source);
    // The item may be a module of a Python package, and a second file may stand beside the imported one, such
    // as a file of type declarations.
    let text = path.to_string_lossy();
    let is_submodule = text.strip_suffix("__init__.py").is_some_and(|folder| {
        resolver.codebase.with_prefix(&format!("{folder}{item}")).next().is_some() || is_built(item)
    });
    let stem = text.rsplit_once('.').map_or(&*text, |(stem, _)| stem).trim_end_matches(".d");
    let prefix = format!("{stem}.");
    let has_twin = resolver.codebase.with_prefix(&prefix).any(|other| {
        *other != path && !classify::is_test_code(other) && Language::of(other) == file.language
    });
    // A top-level Python module may only share its name with a library.
    let may_be_a_library = !is_relative && !module.contains('.') && !text.ends_with("__init__.py");
    let may_have_it =
        source.text().contains(item) || DYNAMIC_EXPORTS.iter().any(|it| source.text().contains(it));
    if may_have_it
        || is_submodule
        || has_twin
        || may_be_a_library
        || Language::of(&path) != file.language
    {
        return Err(Unresolved::Unclear);
    }
    Ok(format!("`{item}` from {path}, which does not have that name."))
}

/// Returns whether the relative `module` would be in a folder that exists, and no file there starts with its
/// name.
fn is_missing(codebase: &Codebase<'_>, file: &CodeFile, module: &str) -> bool {
    let relative = match file.language {
        Language::Python => {
            let name = module.trim_start_matches('.');
            "../".repeat(module.len() - name.len() - 1) + &name.replace('.', "/")
        }
        _ => module.into(),
    };
    let is_missing = |path: RepoPath| {
        let text = path.to_string_lossy();
        let (folder, name) = text.split_at(text.rfind('/').map_or(0, |slash| slash + 1));
        // A file of another kind, such as a style sheet, is not known to be visible to the search.
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, "js"));
        let is_code = Language::of(&path) == Language::Script || extension == "js";
        let exists = |prefix: String| codebase.with_prefix(&prefix).next().is_some();
        is_code
            && !codebase.has_file(&path)
            && exists(folder.into())
            && ![".", "/"].iter().any(|end| exists(format!("{folder}{stem}{end}")))
    };
    !is_built(module) && file.path.link_target(relative.as_bytes()).is_some_and(is_missing)
}
