//! Forges that keep reviews as comments, have no threads, or alter comments with a push.

use review_core::{
    change::Thread,
    ledger::{Comment, OwnReview, PostedThread},
    source::Source as _,
    testing::Clock,
};

use crate::support::*;

const US: &str = "reviewer[bot]";
const DISMISSAL: &str = "/review dismiss It is guarded.";

fn script() -> Script {
    Script::finding(&[quoting("a.py", 1, "high", "total / count")])
}

fn push(pull: &Pull, blank_lines: usize) {
    pull.push(&[("a.py", &format!("mean = total / count\n{}", "\n".repeat(blank_lines)))]);
}

fn failed() -> Pull {
    let pull = Pull::new();
    push(&pull, 0);
    pull.run(&script());
    pull
}

fn altered(mut comment: Comment) -> Comment {
    comment.is_altered = true;
    comment
}

fn show(pull: &mut Pull, place: Thread, comments: Vec<Comment>) {
    let threads = vec![PostedThread::new("1-0", place, comments)];
    pull.wire.page = Some(Page { threads, ..Page::default() });
}

#[test]
fn a_comment_is_a_review_only_if_it_is_ours_and_has_or_may_have_had_a_record() {
    let review = failed().forge.reviews().remove(0).body;
    let mute = Pull::new();
    push(&mute, 0);
    mute.run(&Script::answering(|_| "Hm.".into()));
    let notice = mute.forge.replies().remove(0).body;
    // Its finding fails the run with 1, and a lost record blocks it with 3.
    for (comment, exit_code) in [
        (said(US, &review), 1),
        (altered(said(US, &review)), 3),
        (altered(said(US, "Nothing here.")), 3),
        (said(US, "Nothing here."), 0),
        (said(US, &notice), 0),
        (said("author", &review), 0),
        (altered(said("author", "Nothing here.")), 0),
    ] {
        let (mut pull, reviews) = (Pull::new(), Vec::from_iter(OwnReview::in_comment(1, &comment)));
        assert_eq!(reviews.is_empty(), exit_code == 0);
        pull.wire.page = Some(Page { reviews, ..Page::default() });
        push(&pull, 0);
        assert_eq!(pull.review(&Script::clean()).exit_code(), exit_code, "{comment:?}");
    }
}

#[test]
fn a_comment_on_a_line_joins_our_finding_only_if_that_is_the_only_one() {
    let (place, opening) = failed().opening(0);
    // We open a finding with `F` and say `o`. The author says `a`, and copies a finding with `c`.
    let comment = |letter| match letter {
        'F' => opening.clone(),
        'c' => said("author", &opening.body),
        'o' => said(US, "Hm."),
        _ => said("author", "Hm."),
    };
    for (line, sizes) in
        [("aa", &[2][..]), ("Faoc", &[4]), ("aFa", &[2, 1]), ("FaFaa", &[2, 1, 2]), ("", &[])]
    {
        let comments = line.chars().map(|letter| (place.clone(), comment(letter)));
        let (mut pull, threads) = (failed(), PostedThread::on_one_line(comments.collect()));
        pull.wire.page = Some(Page { threads, ..Page::default() });
        let threads = Clock::new().run(pull.wire.capture()).unwrap().threads;
        assert_eq!(Vec::from_iter(threads.iter().map(|it| it.comments.len())), sizes, "{line}");
    }
}

#[test]
fn an_altered_dismissal_counts_only_if_a_review_saw_it_unaltered() {
    let dismissal = said("maintainer", DISMISSAL);
    for (seen, exit_code) in
        [(dismissal.clone(), 0), (altered(dismissal.clone()), 1), (said("maintainer", "Hm."), 1)]
    {
        let mut pull = failed();
        let (place, opening) = pull.opening(0);
        show(&mut pull, place.clone(), vec![opening.clone(), seen]);
        push(&pull, 1);
        pull.publish(&pull.review(&script())).unwrap();
        show(&mut pull, place, vec![altered(opening), altered(dismissal.clone())]);
        push(&pull, 2);
        assert_eq!(pull.review(&script()).exit_code(), exit_code);
    }
}

#[test]
fn an_altered_opening_keeps_its_finding_only_if_it_is_ours_and_on_the_recorded_line() {
    type Edit = fn(&mut Thread, &mut Comment);
    let cases: [(Edit, _); 5] = [
        (|_, _| {}, true),
        (|place, comment| (place.line, comment.is_altered) = (Some(2), false), true),
        (|place, _| place.line = Some(2), false),
        (|place, _| place.path = path("b.py"), false),
        (|_, comment| comment.is_ours = false, false),
    ];
    for (index, (edit, is_kept)) in cases.into_iter().enumerate() {
        let mut pull = failed();
        let (mut place, mut opening) = pull.opening(0);
        opening.is_altered = true;
        edit(&mut place, &mut opening);
        show(&mut pull, place, vec![opening, said("maintainer", DISMISSAL)]);
        assert_eq!(pull.review(&script()).exit_code(), u8::from(!is_kept), "{index}");
    }
}

#[test]
fn where_threads_take_no_replies_a_command_is_answered_on_the_pull_request() {
    let mut pull = failed();
    pull.wire.limits.manages_threads = false;
    pull.forge.comment_in("1-0", "stranger", "/review");
    pull.run(&script());
    assert_eq!(pull.forge.replies()[0].thread, None);
}

#[test]
fn a_reviewer_is_shown_our_comments_without_their_markers() {
    let threads = Clock::new().run(failed().wire.capture()).unwrap().threads;
    assert!(threads[0].comments[0].1.starts_with("**high** "));
}
