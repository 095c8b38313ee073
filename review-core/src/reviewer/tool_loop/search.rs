//! The `search` tool, which finds the lines that match a regular expression.

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    ops::ControlFlow,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{MAX_LINE_CHARS, ToolError, Within};
use crate::{
    change::{Entry, RepoPath, is_binary},
    encoding,
    guidance::{Globs, relative_to_folder},
    snapshot::{PathFilter, Snapshot, SourceError},
    text,
};

/// The maximum number of matching lines that one search shows.
const MAX_HITS: usize = 100;
/// The maximum number of lines that are shown before a match, and also after it.
const MAX_CONTEXT_LINES: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    pattern: String,
    /// Only files that match this, such as `*.rs` or `!*_test.go`.
    glob: Option<String>,
    /// Lines to show around each match.
    context: Option<usize>,
    #[serde(flatten)]
    within: Within,
}

/// Maps the path and line number of each match to the numbered lines to show for it.
type Hits = BTreeMap<(RepoPath, usize), Vec<(usize, String)>>;

/// Runs a call to the `search` tool, and returns the text for the model.
pub(super) async fn search(snapshot: &dyn Snapshot, search: Search) -> Result<String, ToolError> {
    let (tree, folder) = search.within.tree_and_path()?;
    let regex =
        RegexBuilder::new(&search.pattern).multi_line(true).crlf(true).size_limit(1 << 20).build();
    let regex = regex.map_err(|error| ToolError::InvalidCall(error.to_string()))?;
    let context = search.context.unwrap_or(0).min(MAX_CONTEXT_LINES);
    // Files may be visited in any order. To make the result deterministic, the hits that sort first by path
    // are the ones kept. `shared` holds the hits and the number of files visited.
    let shared = Arc::new((Mutex::new(Hits::new()), AtomicUsize::new(0)));
    let found = Arc::clone(&shared);
    let visit = move |entry: &Entry, bytes: &[u8]| {
        let lock = || found.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = &*encoding::from_utf16(bytes);
        found.1.fetch_add(1, Ordering::Relaxed);
        let sorts_after_kept_hits = |hits: &Hits| {
            hits.len() > MAX_HITS
                && hits.last_key_value().is_some_and(|((last, _), _)| *last < entry.path)
        };
        if entry.mode.is_file()
            && regex.is_match(bytes)
            && !is_binary(bytes)
            && !sorts_after_kept_hits(&lock())
        {
            let more = hits_in_file(&regex, &entry.path, bytes, context);
            let mut hits = lock();
            hits.extend(more);
            while hits.len() > MAX_HITS + 1 {
                hits.pop_last();
            }
        }
        ControlFlow::Continue(())
    };
    let wanted = filter(search.glob.as_deref(), folder.clone())?;
    let error = snapshot.scan(tree, folder.as_ref(), wanted, Arc::new(visit)).await.err();
    let files = shared.1.load(Ordering::Relaxed);
    let gap = describe_gap(error, files > 0)?;

    let hits = std::mem::take(&mut *shared.0.lock().unwrap_or_else(PoisonError::into_inner));
    let result = match (files, folder) {
        _ if !hits.is_empty() => render(&hits, context),
        (0, Some(folder)) if snapshot.list(tree, Some(&folder)).await?.is_empty() => {
            return Err(ToolError::InvalidCall(format!("no such file or folder: {folder}")));
        }
        (0, _) if search.glob.is_some() => "No file there matches the glob.".into(),
        (files, Some(folder)) => {
            format!(
                "No line matches. {folder} exists, and has {}.",
                text::count(files, "such file")
            )
        }
        (files, None) => format!("No line matches, in {}.", text::count(files, "file")),
    };
    Ok(gap + &result)
}

/// Returns a line that tells the model which files a scan could not read, or an empty string if there was no
/// `error`. Put the line before the result, because the end of a long result may be cut off.
///
/// Fails if storage failed, or if the incomplete scan has no result to show.
pub(super) fn describe_gap(
    error: Option<SourceError>,
    has_result: bool,
) -> Result<String, ToolError> {
    match error {
        None => Ok(String::new()),
        Some(SourceError::Precondition(why)) if has_result => {
            Ok(format!("Not every file was searched: {why}\n"))
        }
        Some(error) => Err(error.into()),
    }
}

/// Builds the path filter for `glob`. The glob is matched relative to both the repository's root and
/// `folder`, because a model may mean either.
fn filter(glob: Option<&str>, folder: Option<RepoPath>) -> Result<PathFilter, ToolError> {
    let Some(glob) = glob.map(str::trim).filter(|glob| !glob.is_empty()) else {
        return Ok(Arc::new(|_| true));
    };
    let (is_negated, glob) = (glob.starts_with('!'), glob.trim_start_matches('!'));
    let globs =
        Globs::new(&[glob.into()]).map_err(|error| ToolError::InvalidCall(error.to_string()))?;
    Ok(Arc::new(move |path| {
        (globs.matches(path) || globs.matches_bytes(relative_to_folder(path, folder.as_ref())))
            != is_negated
    }))
}

/// Returns the matches in one file. Secrets in `bytes` are already masked, so a model cannot use patterns to
/// guess them.
fn hits_in_file(regex: &Regex, path: &RepoPath, bytes: &[u8], context: usize) -> Hits {
    let content = encoding::escaped(bytes);
    let lines: Vec<_> = content.lines().collect();
    let matching = (0..lines.len()).filter(|&index| regex.is_match(lines[index].as_bytes()));
    let hit = |index: usize| {
        let shown = index.saturating_sub(context)..lines.len().min(index + context + 1);
        let shown = shown.map(|at| (at + 1, text::cut(lines[at], MAX_LINE_CHARS).into_owned()));
        ((path.clone(), index + 1), shown.collect())
    };
    matching.take(MAX_HITS + 1).map(hit).collect()
}

/// Formats the hits like `grep`, except that context lines have no path. No line is shown twice.
fn render(hits: &Hits, context: usize) -> String {
    let (mut out, mut last) = (String::new(), None);
    for ((path, _), lines) in hits.iter().take(MAX_HITS) {
        for (number, line) in lines {
            if last >= Some((path, *number)) {
                continue;
            }
            if context > 0 && last != Some((path, number - 1)) {
                let _ = writeln!(out, "-- {path}");
            }
            let _ = match hits.contains_key(&(path.clone(), *number)) {
                true => writeln!(out, "{path}:{number}: {line}"),
                false => writeln!(out, "{number}- {line}"),
            };
            last = Some((path, *number));
        }
    }
    if hits.len() > MAX_HITS { out + "More lines match. Narrow the search." } else { out }
}
