//! The fuzzers' way into the parsers of this module.

use std::sync::Arc;

use super::select;
use crate::{
    guidance::{Globs, TrustedCommit},
    notes::Notes,
    source::Change,
    view::{View, ViewFilter},
};

/// Selects the files of `change`, and returns the diff as a reviewer would see it. Panics if a file is neither
/// selected nor omitted.
pub async fn selected_diff(change: &Change) -> Vec<u8> {
    let trusted = TrustedCommit::new(&*change.snapshot, change.pins.trusted.as_ref());
    let (diff, selection) =
        select(change.diff.clone(), change, &Globs::default(), &trusted, &mut Notes::default())
            .await;
    assert_eq!(selection.selected.len() + selection.omitted.len(), diff.files().len());
    View::new(Arc::clone(&change.snapshot), &diff, ViewFilter::new(|_| false)).diff().to_packet()
}
