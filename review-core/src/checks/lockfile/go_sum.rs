//! The lockfile check for Go. `go.sum` contains only checksums, and does not say where modules come from.

use std::collections::HashMap;

use crate::{
    change::{FileDiff, Hunk, RepoPath, Side},
    finding::{Finding, Severity},
    snapshot::{MAX_FILE_BYTES, Snapshot, Tree},
    text,
};

/// Reports each module version whose checksum changes, or whose checksum is removed while `go.mod` still
/// requires that version. The text of each finding starts with `prefix`.
pub(super) async fn check(file: &FileDiff, snapshot: &dyn Snapshot, prefix: &str) -> Vec<Finding> {
    let manifest = RepoPath::in_folder(file.path().parent().as_ref(), "go.mod");
    let manifest = snapshot.read(Tree::New, &manifest, MAX_FILE_BYTES).await.ok().flatten();
    let manifest =
        manifest.map(|it| String::from_utf8_lossy(&it.bytes).into_owned()).unwrap_or_default();
    let (mut required, mut replaced) = (HashMap::new(), Vec::new());
    for line in manifest.lines() {
        let words = line.split_whitespace().filter(|word| !matches!(*word, "require" | "replace"));
        match Vec::from_iter(words)[..] {
            [module, ..] if line.contains("=>") => replaced.push(module),
            // An indirect requirement ends in `// indirect`, so it does not match this pattern. Skipping it
            // is intended, because it may not need a checksum.
            [module, version] => drop(required.insert(module, version)),
            _ => {}
        }
    }
    replaced.iter().for_each(|module| _ = required.remove(module));

    let now = HashMap::<_, _>::from_iter(
        checksums(file, Side::New).map(|(line, id, sum)| (id, (line, sum))),
    );
    let finding = |(_, id @ (module, version), sum)| {
        let (line, what) = match now.get(&id) {
            Some(&(line, new)) if new != sum => (Some(line), "changes"),
            None if required.get(module) == Some(&version) => (None, "drops"),
            _ => return None,
        };
        let name = text::cut(&format!("{module} {version}"), 200).into_owned();
        let body = format!(
            "{prefix}{what} the checksum of {name}, so other content could be installed under that name. Run `go mod tidy` on the old file."
        );
        Some(Finding::new(file.path().clone(), line, Severity::High, body))
    };
    checksums(file, Side::Old).filter_map(finding).collect()
}

/// Returns the line number, the module and version, and the checksum of each entry on one `side` of the
/// hunks.
fn checksums(file: &FileDiff, side: Side) -> impl Iterator<Item = (u32, (&str, &str), &str)> {
    file.hunks().iter().flat_map(Hunk::lines).filter_map(move |line| {
        let mut words = str::from_utf8(line.text).ok()?.split_whitespace();
        Some((line.number(side)?, (words.next()?, words.next()?), words.next()?))
    })
}
