//! The lockfile check for Go. `go.sum` contains only checksums, and does not say where modules come from.

use std::collections::{HashMap, HashSet};

use crate::{
    change::{FileDiff, Hunk, RepoPath, Side},
    finding::{Finding, Severity},
    lockfile::go::{self, GoMod},
    snapshot::{MAX_FILE_BYTES, Snapshot, Tree},
    text,
};

/// Reports each module version whose checksum changes, or whose checksum is removed while `go.mod` still
/// requires that version. The text of each finding starts with `prefix`.
pub(super) async fn check(file: &FileDiff, snapshot: &dyn Snapshot, prefix: &str) -> Vec<Finding> {
    let manifest = RepoPath::in_folder(file.path().parent().as_ref(), "go.mod");
    let manifest = read(snapshot, Tree::New, Some(&manifest)).await;
    let manifest = GoMod::parse(&manifest);
    // An indirect requirement is skipped, because it may not need a checksum.
    let direct = manifest.requirements.iter().filter(|it| !it.is_indirect);
    let mut required = HashMap::<_, _>::from_iter(direct.map(|it| (it.module, it.version)));
    manifest.replacements.keys().for_each(|(module, _)| _ = required.remove(module));

    // A version may be listed several times, anywhere in the file, so each added checksum is compared with all
    // the old ones.
    let old_file = read(snapshot, Tree::Old, file.entry(Side::Old).map(|it| &it.path)).await;
    let in_old_hunks = checksums(file, Side::Old).map(|(_, id, sum)| (id, sum));
    let before =
        HashSet::<_>::from_iter(in_old_hunks.chain(old_file.lines().filter_map(go::sum_line)));
    let old_ids = HashSet::<_>::from_iter(before.iter().map(|(id, _)| *id));
    let new_ids = HashSet::<_>::from_iter(checksums(file, Side::New).map(|(_, id, _)| id));

    let changed = checksums(file, Side::New)
        .filter(|&(_, id, sum)| old_ids.contains(&id) && !before.contains(&(id, sum)))
        .map(|(line, id, _)| (Some(line), "changes", id));
    let dropped = checksums(file, Side::Old)
        .filter(|(_, id, _)| !new_ids.contains(id) && required.get(id.0) == Some(&id.1))
        .map(|(_, id, _)| (None, "drops", id));
    let finding = |(line, what, (module, version))| {
        let name = text::cut(&format!("{module} {version}"), 200).into_owned();
        let body = format!(
            "{prefix}{what} the checksum of {name}, so other content could be installed under that name. Run `go mod tidy` on the old file."
        );
        Finding::new(file.path().clone(), line, Severity::High, body)
    };
    changed.chain(dropped).map(finding).collect()
}

/// Returns the text of the file at `path`, or an empty text if there is none that can be read.
async fn read(snapshot: &dyn Snapshot, tree: Tree, path: Option<&RepoPath>) -> String {
    let Some(path) = path else { return String::new() };
    let blob = snapshot.read(tree, path, MAX_FILE_BYTES).await.ok().flatten();
    blob.map(|it| String::from_utf8_lossy(&it.bytes).into_owned()).unwrap_or_default()
}

/// Returns the line number, the module and version, and the checksum of each entry on one `side` of the
/// hunks.
fn checksums(file: &FileDiff, side: Side) -> impl Iterator<Item = (u32, (&str, &str), &str)> {
    file.hunks().iter().flat_map(Hunk::lines).filter_map(move |line| {
        let (id, checksum) = go::sum_line(str::from_utf8(line.text).ok()?)?;
        Some((line.number(side)?, id, checksum))
    })
}
