//! What a `/review dismiss` covers, and what is said of one that does not count.

use review_core::ledger::{OwnReview, PostedThread, ReviewState};

use crate::support::*;

const FILE: (&str, &str) = ("a.py", "mean = total / count\n");

fn script() -> Script {
    Script::finding(&[quoting("a.py", 1, "high", "total / count")])
}

#[test]
fn a_lost_record_blocks_until_a_writer_does_without_that_very_one() {
    for (by, id, exit_code) in [("maintainer", 7, 0), ("maintainer", 8, 3), ("author", 7, 3)] {
        let mut pull = Pull::new();
        pull.push(&[FILE]);
        let reviews = vec![OwnReview::new(7, ReviewState::Commented, "", None)];
        let comments = vec![said(by, &format!("/review dismiss review-{id}"))];
        pull.wire.page = Some(Page { reviews, comments, ..Page::default() });
        assert_eq!(pull.review(&Script::clean()).exit_code(), exit_code);
    }
}

#[test]
fn an_ignored_dismissal_is_a_warning_until_its_author_has_been_told() {
    let pull = Pull::new();
    pull.push(&[FILE]);
    pull.run(&script());
    pull.forge.comment_in("1-0", "author", "/review dismiss Fine.");
    let warning = "a dismissal by author was ignored: they have no write access";
    assert_eq!(pull.run(&script()).warnings, [warning]);
    assert_eq!(pull.run(&script()).warnings, [""; 0]);
}

#[test]
fn a_thread_that_no_record_has_is_dismissed_only_by_a_later_comment() {
    let first = Pull::new();
    first.push(&[FILE]);
    let id = first.run(&script()).findings.remove(0).id;
    for (time, exit_code) in [("9", 0), ("0", 1)] {
        let (mut pull, (place, opening)) = (Pull::new(), first.opening(0));
        let mut dismissal = said("maintainer", &format!("/review dismiss {id}"));
        dismissal.created_at = time.into();
        let threads = vec![PostedThread::new("1-0", place, vec![opening])];
        pull.wire.page = Some(Page { threads, comments: vec![dismissal], ..Page::default() });
        pull.push(&[FILE]);
        assert_eq!(pull.review(&script()).exit_code(), exit_code);
    }
}
