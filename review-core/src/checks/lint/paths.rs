//! Works out which file a linter means by a path.

use std::collections::{HashMap, HashSet};

use super::diagnostic::Diagnostic;
use crate::{
    change::{FileDiff, RepoPath, Side},
    snapshot::{Snapshot, Tree},
};

/// The files that each path in a report may stand for, the likeliest first.
pub(super) struct Paths<'a>(HashMap<&'a str, Vec<RepoPath>>);

impl<'a> Paths<'a> {
    /// `root` is the repository's folder, with a slash at its end.
    pub(super) async fn new(
        results: &'a [Diagnostic],
        root: Option<&str>,
        changed: &[&FileDiff],
        snapshot: &dyn Snapshot,
    ) -> Self {
        let stated = HashSet::<_>::from_iter(results.iter().map(|result| &*result.path));
        // A patch alone has no tree.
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
                    .map(|namesakes| candidates(stated, root, namesakes))
                    .unwrap_or_default(),
            )
        };
        let all = Vec::from_iter(stated.into_iter().map(candidates));

        // A linter runs in one folder, so the folder that explains the most paths is the one.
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

    pub(super) fn places(&self, stated: &str) -> &[RepoPath] {
        self.0.get(stated).map_or(&[], Vec::as_slice)
    }
}

/// Returns those of `namesakes` that `stated` may mean, each after the folder that the linter would
/// have run in.
fn candidates<'p>(
    stated: &str,
    root: Option<&str>,
    namesakes: &HashSet<&'p RepoPath>,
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
    let exactly = |path: &str| Some((&b""[..], *namesakes.get(&RepoPath::new(path).ok()?)?));
    if let Some(inside) = root.and_then(|root| path.strip_prefix(root.trim_start_matches('/'))) {
        return Vec::from_iter(exactly(inside));
    }
    if stated.starts_with('/') || parts.first().is_some_and(|drive| drive.ends_with(':')) {
        // From another checkout, the longest end of the path that is a file here is the one meant. A
        // container may also have mounted a subfolder near its root.
        let skipped =
            (0..parts.len()).find(|&skipped| exactly(&parts[skipped..].join("/")).is_some());
        let mounted = (1..parts.len().min(3))
            .map(|skipped| (skipped, ending_in(&parts[skipped..].join("/"), namesakes)));
        let mounted = mounted
            .take_while(|(at, _)| skipped.is_none_or(|it| *at <= it))
            .find(|(_, files)| !files.is_empty());
        return mounted.map_or_else(
            || Vec::from_iter(skipped.and_then(|it| exactly(&parts[it..].join("/")))),
            |(_, files)| files,
        );
    }
    ending_in(&path, namesakes)
}

fn ending_in<'p>(path: &str, namesakes: &HashSet<&'p RepoPath>) -> Vec<(&'p [u8], &'p RepoPath)> {
    let in_a_folder = |file: &&'p RepoPath| {
        let folder = file.as_bytes().strip_suffix(path.as_bytes())?;
        matches!(folder, [] | [.., b'/']).then_some((folder, *file))
    };
    let mut found = Vec::from_iter(namesakes.iter().filter_map(in_a_folder));
    found.sort();
    found
}
