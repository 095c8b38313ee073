//! Maps the paths in a linter's report to files in the repository.

use std::collections::{HashMap, HashSet};

use super::diagnostic::Diagnostic;
use crate::{
    change::{FileDiff, RepoPath, Side},
    snapshot::{Snapshot, Tree},
};

/// Maps each path in a report to the repository files that it most likely means. There are several files if
/// the path is ambiguous.
pub(super) struct Paths<'a>(HashMap<&'a str, Vec<RepoPath>>);

impl<'a> Paths<'a> {
    /// Resolves the paths in `results`. `root` is the repository's folder, and must end with a slash.
    pub(super) async fn new(
        results: &'a [Diagnostic],
        root: Option<&str>,
        changed: &[&FileDiff],
        snapshot: &dyn Snapshot,
    ) -> Self {
        let stated = HashSet::<_>::from_iter(results.iter().map(|result| &*result.path));
        // Listing fails if the source is only a patch. The changed files are then the only candidates.
        let listed = match stated.is_empty() {
            true => Vec::new(),
            false => snapshot.list(Tree::New, None).await.unwrap_or_default(),
        };
        let entries = listed.iter().chain(changed.iter().filter_map(|file| file.entry(Side::New)));
        let mut by_name = HashMap::<_, HashSet<_>>::new();
        for entry in entries {
            by_name.entry(entry.path.lowercase_name()).or_default().insert(&entry.path);
        }
        let candidates = |stated: &'a str| {
            let name = stated.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
            (
                stated,
                by_name
                    .get(&name)
                    .map(|same_name_files| candidates(stated, root, same_name_files))
                    .unwrap_or_default(),
            )
        };
        let all = Vec::from_iter(stated.into_iter().map(candidates));

        // A linter runs in a single folder. Assume that it is the folder from which the most paths resolve.
        let mut explained = HashMap::<&[u8], usize>::new();
        for (folder, _) in all.iter().flat_map(|(_, candidates)| candidates) {
            *explained.entry(folder).or_default() += 1;
        }
        let likeliest = |candidates: &[(&[u8], &RepoPath)]| {
            let most = candidates.iter().map(|(folder, _)| explained[folder]).max();
            let best = candidates.iter().filter(|(folder, _)| Some(explained[folder]) == most);
            best.map(|(_, path)| (*path).clone()).collect()
        };
        Self(all.iter().map(|(stated, candidates)| (*stated, likeliest(candidates))).collect())
    }

    /// Returns the repository files that `stated`, a path as the report writes it, may mean.
    pub(super) fn files_for(&self, stated: &str) -> &[RepoPath] {
        self.0.get(stated).map_or(&[], Vec::as_slice)
    }
}

/// Returns the files that the path `stated` may mean, chosen from the `same_name_files`. Each file is paired
/// with the folder in which the linter would have had to run.
fn candidates<'p>(
    stated: &str,
    root: Option<&str>,
    same_name_files: &HashSet<&'p RepoPath>,
) -> Vec<(&'p [u8], &'p RepoPath)> {
    let stated = stated.replace('\\', "/");
    let parts = stated.split('/').fold(Vec::new(), |mut parts, part| {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
        parts
    });
    let path = parts.join("/");
    let exactly = |path: &str| Some((&b""[..], *same_name_files.get(&RepoPath::new(path).ok()?)?));
    if let Some(inside) = root.and_then(|root| path.strip_prefix(root.trim_start_matches('/'))) {
        return Vec::from_iter(exactly(inside));
    }
    if stated.starts_with('/') || parts.first().is_some_and(|drive| drive.ends_with(':')) {
        // The path is absolute, and comes from another checkout. Use the longest suffix that is the path of a
        // file in this repository. The linter may also have run in a container that mounts only a subfolder,
        // so that `/app/src/a.js` means `web/src/a.js`. So also drop the first one or two components, and
        // look for files whose paths end in the rest.
        let skipped =
            (0..parts.len()).find(|&skipped| exactly(&parts[skipped..].join("/")).is_some());
        let mounted = (1..parts.len().min(3))
            .map(|skipped| (skipped, ending_in(&parts[skipped..].join("/"), same_name_files)));
        let mounted = mounted
            .take_while(|(at, _)| skipped.is_none_or(|it| *at <= it))
            .find(|(_, files)| !files.is_empty());
        return mounted.map_or_else(
            || Vec::from_iter(skipped.and_then(|it| exactly(&parts[it..].join("/")))),
            |(_, files)| files,
        );
    }
    ending_in(&path, same_name_files)
}

/// Returns the files whose paths end in `path`, each paired with the folder that precedes that ending.
fn ending_in<'p>(
    path: &str,
    same_name_files: &HashSet<&'p RepoPath>,
) -> Vec<(&'p [u8], &'p RepoPath)> {
    let in_a_folder = |file: &&'p RepoPath| {
        let folder = file.as_bytes().strip_suffix(path.as_bytes())?;
        matches!(folder, [] | [.., b'/']).then_some((folder, *file))
    };
    let mut found = Vec::from_iter(same_name_files.iter().filter_map(in_a_folder));
    found.sort();
    found
}
