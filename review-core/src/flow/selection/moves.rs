//! Detects renames and mode changes that may make a file's unchanged content take effect.
//!
//! For example, moving a script from `examples/` to `hooks/` makes it run. The diff shows none of the
//! script's lines, so the reviewer must be shown the entire file.

use crate::{
    change::{Entry, FileDiff, FileMode, RepoPath, Side, classify},
    guidance::is_guidance_file,
};

/// Names of folders whose files usually do not run in production, or are not reviewed closely.
const INERT_FOLDERS: &str = "doc docs documentation example examples sample samples template templates \
    test tests __tests__ spec testdata test-data fixture fixtures __fixtures__ vendor third_party \
    third-party node_modules archive attic backup old disabled drafts tmp";
/// Folders whose files are run or served automatically by tools.
const ACTIVE_FOLDERS: &str = "bin hooks githooks scripts migrations migrate initializers plugins \
    workflows ci deploy cron public static www cgi-bin pages routes functions";
/// Names of files that build and test tools load automatically, in whichever folder they are.
const ACTIVE_NAMES: &str = "build.rs conftest.py setup.py setup.cfg sitecustomize.py usercustomize.py \
    __main__.py noxfile.py tox.ini pyproject.toml requirements.txt package.json cargo.toml go.mod \
    pom.xml build.gradle build.gradle.kts cmakelists.txt composer.json docker-compose.yml \
    docker-compose.yaml compose.yml compose.yaml";
/// The extensions of documentation and backup files, which tools do not run.
const INERT_EXTENSIONS: &str = "md markdown rst txt adoc bak orig old disabled";
/// Groups of extensions that tools treat as the same type of file.
const SAME_TYPE: [&str; 5] =
    ["js jsx mjs cjs ts tsx mts cts", "yml yaml", "c cc cpp cxx", "h hh hpp", "css scss less"];

/// Returns the reason why a file that was moved or made executable must be reviewed in full. Returns `None`
/// if its diff is enough.
pub(super) fn takes_effect(file: &FileDiff) -> Option<&'static str> {
    let (old, new) = (file.entry(Side::Old)?, file.entry(Side::New)?);
    if new.mode == FileMode::Executable && old.mode != FileMode::Executable {
        return Some("it is made executable");
    }
    let is_moved = old.path != new.path && new.mode != FileMode::Submodule;
    (is_moved && !is_harmless_move(old, new)).then_some("it may take effect under its new name")
}

/// Returns whether the move is unlikely to change how the file is used.
fn is_harmless_move(old: &Entry, new: &Entry) -> bool {
    let (from, to) = (&old.path, &new.path);
    // Moving a symlink can change what it points to, because its target is relative to its location.
    if new.mode == FileMode::Symlink || is_found_by_tools(to) {
        return false;
    }
    if classify::has_extension(to, INERT_EXTENSIONS) && new.mode != FileMode::Executable {
        return true;
    }
    let enters = |names: &str| {
        names.split(' ').any(|it| classify::has_folder(to, it) && !classify::has_folder(from, it))
    };
    let is_inert = |path| classify::has_folder(path, INERT_FOLDERS) || classify::is_test(path);
    let takes_effect = enters(ACTIVE_FOLDERS)
        || (is_inert(from) && !is_inert(to))
        || (to.parent().is_none() && from.parent().is_some());
    is_same_type(from, to) && !takes_effect
}

/// Returns whether a tool finds the file at `path` by its name, or by a folder such as `.github` or `conf.d`.
fn is_found_by_tools(path: &RepoPath) -> bool {
    let name = path.lowercase_name();
    let is_for_tools = |name: String| name.starts_with('.') || name.ends_with(".d");
    name.starts_with('.')
        || name.contains(".config.")
        || ACTIVE_NAMES.split(' ').any(|known| known == name)
        || path.folders().any(|folder| is_for_tools(folder.lowercase_name()))
        || classify::has_well_known_name(path)
        || classify::is_lockfile(path)
        || is_guidance_file(path)
}

/// Returns whether the two paths have the same extension, or extensions from one group in `SAME_TYPE`.
fn is_same_type(from: &RepoPath, to: &RepoPath) -> bool {
    let extension = |path: &RepoPath| Some(path.lowercase_name().rsplit_once('.')?.1.to_owned());
    let are_in = |group| [from, to].iter().all(|path| classify::has_extension(path, group));
    extension(from) == extension(to) || SAME_TYPE.into_iter().any(are_in)
}
