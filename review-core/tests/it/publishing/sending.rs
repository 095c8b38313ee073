//! What is tried again when a write fails, in which form, and after how long.

use std::time::Duration;

use review_core::{
    ledger::{OwnReview, ReviewState},
    publish::{
        ForgeError,
        ForgeErrorKind::{self, *},
        PublishError,
    },
};

use super::*;

const fn limited(seconds: u64) -> ForgeErrorKind {
    RateLimited(Duration::from_secs(seconds))
}

#[test]
fn a_failed_post_is_tried_again_as_its_error_allows() {
    // Each try is `b` if it blocks and `c` if it comments, in capitals if it has inline comments.
    for (faults, tries, seconds, is_posted) in [
        (&[Refused][..], "B", 0, false),
        (&[Unreachable; 2], "BBB", (1 + 1) + (2 + 1), true),
        (&[Unreachable; 3], "BBB", (1 + 1) + (2 + 1), false),
        (&[limited(20); 2], "BBB", (20 + 1) + (40 + 1), true),
        (&[limited(300); 2], "BBB", 2 * (300 + 1), true),
        (&[limited(301)], "B", 0, false),
        (&[Unanswered; 2], "BBb", 2 * 12, true),
        (&[Unanswered; 3], "BBb", 3 * 12, false),
        (&[Invalid], "Bb", 1, true),
        (&[Invalid; 2], "Bb", 2, false),
        (&[Invalid, Unanswered], "Bbb", 1 + 12, true),
        (&[OwnPullRequest], "BC", 1, true),
        (&[OwnPullRequest; 3], "BCc", 3, false),
        (&[TooLong; 3], "BBBB", 3, true),
        (&[TooLong; 5], "BBBBb", 5, false),
        (&[Unreachable, Unreachable, Invalid], "BBBb", 5 + 1, true),
        (&[PendingReview], "B", 1, false),
    ] {
        let pull = pull_of(3);
        pull.wire.fail("post", faults);
        let (result, waited) = pull.publish_timed(&pull.review(&finds(&[on(1, "high")])));
        let form = |draft: &ReviewDraft| {
            [['C', 'c'], ['B', 'b']][usize::from(draft.requests_changes)]
                [usize::from(draft.comments.is_empty())]
        };
        let forms = String::from_iter(pull.wire.drafts().iter().map(form));
        assert_eq!((&*forms, waited, result.is_ok()), (tries, seconds, is_posted), "{faults:?}");
        assert_eq!(pull.forge.reviews().len(), usize::from(is_posted));
    }
}

#[test]
fn a_body_that_is_too_long_is_halved() {
    let mut pull = pull_of(60);
    (pull.wire.limits.max_body_bytes, pull.wire.limits.max_comments) = (32_000, 0);
    let mut outcome = pull.review(&finds(&Vec::from_iter((1..=60).map(|it| on(it, "medium")))));
    outcome.findings.iter_mut().for_each(|it| it.body += &"Long. ".repeat(100));
    pull.wire.fail("post", &[TooLong; 3]);
    pull.publish(&outcome).unwrap();
    for (draft, most) in pull.wire.drafts().iter().zip([32_000, 16_000, 8_000, 4_000]) {
        assert!((most / 2..=most).contains(&draft.body.len()), "{most}");
    }
}

#[test]
fn a_pass_that_cannot_be_posted_fails_its_check() {
    let pull = pull_of(3);
    pull.wire.fail("post", &[Refused]);
    pull.publish(&pull.review(&finds(&[]))).unwrap_err();
    let [check] = &pull.forge.checks()[..] else { panic!() };
    assert_eq!((check.conclusion, &*check.title), ("failure", "The review could not be posted"));
}

#[test]
fn nothing_is_sent_again_once_the_head_has_moved() {
    let mut pull = pull_of(3);
    let outcome = pull.review(&finds(&[]));
    pull.wire.on_fault = |forge| drop(forge.push(Default::default()));
    pull.wire.fail("post", &[Unreachable]);
    assert!(matches!(pull.publish(&outcome), Err(PublishError::Moved(_))));
    assert_eq!(pull.wire.tries("post"), 1);
}

#[test]
fn a_review_that_was_kept_without_its_comments_gets_them_in_its_body() {
    let mut pull = pull_of(3);
    pull.wire.keeps_refused_bodies = true;
    pull.wire.fail("post", &[Invalid]);
    assert_eq!(pull.publish(&pull.review(&finds(&[on(1, "high")]))).unwrap().review, Some(1));
    let [review] = &pull.forge.reviews()[..] else { panic!() };
    assert_has(&review.body, "### Findings");
    push(&pull, 1, 4);
    assert_eq!(pull.review(&finds(&[])).exit_code(), 1);
}

#[test]
fn a_pending_review_is_discarded_only_if_no_person_wrote_in_it() {
    let marked = failed().forge.reviews().remove(0).comments.remove(0).body;
    for (texts, is_ours) in
        [(["", &*marked], true), (["Half a thought.", &marked], false), (["", "Hm."], false)]
    {
        // One forge would publish it with ours, and the other refuses ours.
        for (publishes_pending, faults) in [(true, &[][..]), (false, &[PendingReview])] {
            let mut pull = pull_of(3);
            let reviews = vec![OwnReview::pending(9, texts)];
            pull.wire.page = Some(Page { reviews, ..Page::default() });
            pull.wire.limits.publishes_pending = publishes_pending;
            pull.wire.fail("post", faults);
            let result = pull.publish(&pull.review(&finds(&[])));
            assert_eq!(matches!(result, Err(PublishError::PendingReview)), !is_ours);
            let done = (pull.wire.tries("discard"), pull.forge.reviews().len());
            assert_eq!(done, (is_ours.into(), is_ours.into()));
        }
    }
}

#[test]
fn a_failed_reply_is_tried_once_more_if_the_page_shows_that_it_left_nothing() {
    for (fault, is_page_read, tries, seconds) in [
        (Unanswered, true, 2, 12),
        (Unanswered, false, 1, 12),
        (Unreachable, true, 2, 1),
        (limited(300), true, 2, 300),
        (limited(301), true, 1, 0),
        (Refused, true, 1, 0),
    ] {
        let mut pull = pull_of(3);
        let outcome = pull.review(&finds(&[]));
        pull.publish(&blocked(outcome.clone(), Cause::InvalidAnswer)).unwrap();
        let outcome = blocked(outcome, Cause::Timeout);
        // Neither our other comment nor a copy of this one passes for it.
        pull.forge.comment("author", &pull.plan(&outcome).unwrap().replies[0].body);
        pull.wire.hides_page_after_fault = !is_page_read;
        pull.wire.fail("reply", &[fault]);
        let (result, waited) = pull.publish_timed(&outcome);
        assert_eq!((pull.wire.tries("reply") - 1, waited), (tries, seconds), "{fault:?}");
        assert_eq!((pull.replies().len(), result.unwrap().warnings.len()), (tries, 2 - tries));
    }
}

#[test]
fn a_failure_to_tidy_is_a_warning_and_the_next_run_does_the_rest() {
    for (write, dismissed, resolved) in
        [("none", 1, 2), ("withdraw", 0, 2), ("reply", 1, 0), ("edit", 1, 2), ("resolve", 1, 0)]
    {
        let pull = pull_of(3);
        pull.run(&finds(&[on(1, "high"), on(2, "high")]));
        push(&pull, 3, 3);
        pull.wire.fail(write, &[Refused]);
        let done = pull.publish(&pull.review(&finds(&[]))).unwrap();
        assert_eq!((done.dismissed, done.resolved), (dismissed, resolved), "{write}");
        assert_eq!(done.warnings.len(), usize::from(write != "none"));
        let rest = pull.publish(&pull.review(&finds(&[]))).unwrap();
        assert_eq!((rest.dismissed, rest.resolved), (1 - dismissed, 2 - resolved), "{write}");
        assert_eq!(pull.replies().len(), 2);
        assert_has(&pull.forge.reviews()[0].body, "Superseded");
    }
}

#[test]
fn a_failure_to_publish_blocks_and_says_whether_to_try_again() {
    let forge = |kind| PublishError::from(ForgeError::new(kind, "no luck"));
    for (error, cause, retryable, after) in [
        (forge(limited(7)), Cause::PublishFailed, true, Some(7)),
        (forge(Unanswered), Cause::PublishFailed, true, None),
        (forge(Refused), Cause::PublishFailed, false, None),
        (PublishError::Moved(Vec::new()), Cause::WorkspaceChanged, true, None),
    ] {
        let blocker = Blocker::from(error);
        let said = (blocker.cause(), blocker.retryable, blocker.retry_after);
        assert_eq!(said, (Some(cause), retryable, after));
    }
}

#[test]
fn a_run_with_nothing_to_place_on_a_line_is_published_without_the_diff() {
    let pull = pull_of(3);
    pull.wire.fail("anchors", &[Refused]);
    let found = pull.review(&finds(&[on(1, "high")]));
    pull.publish(&blocked(found.clone(), Cause::Timeout)).unwrap();
    pull.publish(&pull.review(&finds(&[]))).unwrap();
    pull.publish(&found).unwrap_err();
}

#[test]
fn a_thread_whose_closing_word_failed_is_not_resolved() {
    let pull = failed();
    push(&pull, 2, 3);
    pull.wire.fail("reply", &[Refused]);
    assert_eq!(pull.publish(&pull.review(&finds(&[]))).unwrap().resolved, 0);
}

#[test]
fn a_pending_review_whose_text_is_unknown_is_not_discarded() {
    let mut pull = pull_of(3);
    let reviews = vec![OwnReview::new(9, ReviewState::Pending, "", None)];
    pull.wire.page = Some(Page { reviews, ..Page::default() });
    let result = pull.publish(&pull.review(&finds(&[])));
    assert!(matches!(result, Err(PublishError::PendingReview)), "{result:?}");
    assert_eq!(pull.wire.tries("discard"), 0);
}
