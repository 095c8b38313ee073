//! Any marker of ours is read or stops the review, and a stranger's comment decides nothing.
//!
//! The input's lines are a review's marker, a thread's, a reply's, and then a comment. Markers are
//! given as their JSON.

#![no_main]

use std::sync::LazyLock;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    conversation::Inbox,
    fuzzing,
    ledger::{OwnReview, ReviewState},
    publish::{Forge as _, PublishOptions, ReviewDraft, publish},
    testing::{Clock, MemoryForge},
};
use review_fuzz::{CLEAN, DEFECT, answering, finish, is_sampled, review, sample, try_run};

/// Only a review makes drafts.
static DRAFT: LazyLock<ReviewDraft> = LazyLock::new(|| {
    let forge = MemoryForge::new();
    forge.push(sample());
    let outcome = review(forge.clone(), |_| DEFECT.into());
    finish(publish(&forge, &Clock::new(), &outcome, &Default::default())).expect("it is posted");
    forge.reviews().remove(0)
});

fn marker(json: &str) -> String {
    format!("<!-- review:v1 {} -->", STANDARD.encode(json))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let raw = OwnReview::new(1, ReviewState::Commented, "", Some(text));
    assert_eq!(raw.has_marker(), text.starts_with("<!-- review:v"));
    let [record, tag, note, comment] = Vec::from_iter(text.splitn(4, '\n'))[..] else { return };
    [record, tag, note].into_iter().for_each(|json| fuzzing::markers(&marker(json)));
    if !is_sampled(text) {
        return;
    }

    let (forge, mut draft) = (MemoryForge::new(), DRAFT.clone());
    let head = forge.push(sample());
    (draft.body, draft.comments[0].body) = (marker(record), marker(tag));
    let id = finish(forge.post_review(&head, &draft)).expect("it is posted");
    finish(forge.reply(None, &marker(note))).expect("it is posted");
    let is_writer = comment.len() % 2 == 0;
    if is_writer {
        forge.add_writer("someone");
    }
    forge.comment("someone", comment);
    forge.comment_in(&format!("{id}-0"), "someone", comment);

    let inbox = finish(Inbox::read(&forge, Inbox::CAP)).expect("the history is there");
    assert!(is_writer || !inbox.forces());
    let Some(outcome) = try_run(answering(forge.clone(), |_| CLEAN.into())) else { return };
    let may_record_a_dismissal = record.contains("\"dismissed\"") || record.contains('\\');
    assert!(is_writer || may_record_a_dismissal || outcome.withheld.is_empty());
    assert!(
        is_writer
            || record.contains("coverage")
            || record.contains(['\\', '['])
            || outcome.exit_code() == 3
    );

    let (clock, options) =
        (Clock::new(), PublishOptions::default().resolve_threads().answering(&inbox));
    _ = clock.run(publish(&forge, &clock, &outcome, &options));
});
