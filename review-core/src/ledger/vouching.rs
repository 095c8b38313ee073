//! Our reviews as proof of comments that a forge cannot show to be unaltered.

use std::collections::HashSet;

use super::{
    Command, Comment, History,
    marker::{self, Tag},
};
use crate::change::Digest;

impl History {
    /// Trusts an altered comment again where a record shows what it said: a dismissal that was
    /// vouched for, or the marker of a finding that was opened on just that line.
    pub(super) fn with_what_is_vouched_for(mut self) -> Self {
        let mut threads = std::mem::take(&mut self.threads);
        let vouched = self.vouched();
        let opened = self.records().flat_map(|(_, record)| &record.opened);
        let opened: HashSet<_> =
            opened.map(|it| (&it.id, it.severity, &it.path, it.line)).collect();
        for thread in &mut threads {
            for comment in thread.comments.iter_mut().filter(|comment| comment.is_altered) {
                comment.is_altered = !vouched.contains(&digest(comment));
            }
            if let Some(first) = thread.comments.first().filter(|it| it.is_ours && it.is_altered) {
                let place = &thread.shown;
                thread.tag = marker::read(&first.body).and_then(Result::ok).filter(|tag: &Tag| {
                    opened.contains(&(&tag.id, tag.severity, &place.path, place.line))
                });
            }
        }
        Self { threads, ..self }
    }

    /// The unaltered dismissals in threads that no review has vouched for, newest thread first.
    pub(crate) fn unvouched_dismissals(&self) -> impl Iterator<Item = Digest> {
        let vouched = self.vouched();
        let comments = self.threads.iter().rev().flat_map(|thread| &thread.comments);
        comments
            .filter(|it| !it.is_altered)
            .filter(|it| matches!(Command::parse(&it.body), Some(Command::Dismiss(_))))
            .map(digest)
            .filter(move |digest| !vouched.contains(digest))
    }

    fn vouched(&self) -> HashSet<Digest> {
        self.records().flat_map(|(_, record)| record.vouched.iter().copied()).collect()
    }
}

fn digest(comment: &Comment) -> Digest {
    Digest::of_fields([comment.id.as_bytes(), comment.body.as_bytes()])
}
