//! The fuzzers' way into the parsers of this module.

use std::sync::Arc;

use super::syntax_context::{SyntaxContext, SyntaxReader};
use crate::{
    change::RepoPath,
    outline::Outline,
    source::Change,
    view::{View, ViewFilter},
};

/// Returns the facts and the excerpts that a prompt would show with `change`, if the file `hidden` is excluded.
pub async fn related_code(
    change: &Change,
    outline: &Arc<dyn Outline>,
    hidden: RepoPath,
) -> Vec<String> {
    let filter = ViewFilter::new(move |path| *path == hidden);
    let view = View::new(Arc::clone(&change.snapshot), &change.diff, filter);
    let reader = SyntaxReader { outline, change, view: &view, withheld: Arc::default() };
    let (context, _) = SyntaxContext::new(&Vec::from_iter(change.diff.files()), &reader).await;
    assert!(context.related.iter().filter_map(|it| it.path()).all(|path| !view.hides(path)));
    context.related.into_iter().map(|related| related.label + &related.text).collect()
}
