//! Builds the prompt for a change that is held in memory.

use review_cli::syntax::TreeSitter;
use review_core::{
    Review, Settings,
    source::{Memory, Source},
    testing::Clock,
};

/// The path and the text of each file.
pub(super) type Files<'a> = [(&'a str, &'a str)];

/// Returns the change that writes the files `after` in a repository with the files `before`. An empty text
/// deletes a file. Of two entries with the same path, the later one counts.
pub(super) fn changed(before: &Files<'_>, after: &Files<'_>) -> Memory {
    let repository = (before.iter())
        .fold(Memory::new(), |memory, (path, text)| memory.unchanged(path.parse().unwrap(), text));
    after.iter().fold(repository, |memory, &(path, new)| {
        let old = before.iter().rfind(|(other, _)| *other == path);
        match (path.parse().unwrap(), old) {
            (path, None) => memory.added(path, new),
            (path, Some((_, old))) if new.is_empty() => memory.deleted(path, old),
            (path, Some((_, old))) => memory.edited(path, old, new),
        }
    })
}

/// Returns what the prompt shows between the diff and the guidance, if the paths `excluded` are excluded.
pub(super) fn related(change: impl Source + 'static, excluded: &[&str]) -> String {
    let mut settings = Settings::default();
    settings.excluded_paths = excluded.iter().map(|path| (*path).into()).collect();
    let review = Review::new(change, Clock::new()).outline(TreeSitter::new()).settings(settings);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let prompt = runtime.block_on(review.preview()).unwrap().prompts[0].to_string();
    let diff = prompt.split("\n## Diff\n").nth(1).unwrap().split("\n# Guidance\n").next().unwrap();
    diff.split_once("\n## ").map_or("", |(_, rest)| rest).into()
}
