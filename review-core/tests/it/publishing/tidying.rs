//! Closing words, resolved threads, folded reviews and the notice of a blocked run.

use review_core::{
    ledger::PostedThread,
    publish::{self, Forge as _, Plan, PublishOptions},
    testing::Clock,
};

use super::*;

fn words(plan: &Plan) -> Vec<&str> {
    plan.replies.iter().map(|reply| shown(&reply.body)).collect()
}

#[test]
fn a_fix_is_tidied_up_as_far_as_the_forge_and_the_review_allow() {
    type Edit = fn(&mut Wire, &mut Outcome);
    // How many threads get a word, how many are resolved, and how many reviews are folded.
    let cases: [(Edit, _); 7] = [
        (|_, _| {}, (2, 2, 1)),
        (|_, outcome| outcome.coverage.unlisted = 1, (0, 0, 1)),
        (|wire, _| wire.amend = |it| it.failure = Some("no luck".into()), (0, 0, 0)),
        (|wire, _| wire.limits.manages_threads = false, (0, 0, 1)),
        (|wire, _| wire.limits.max_comments = 1, (1, 1, 1)),
        (|wire, _| wire.limits.edits_reviews = false, (2, 2, 0)),
        (|wire, _| wire.limits.max_body_bytes = 1000, (2, 2, 0)),
    ];
    let pull = pull_of(3);
    pull.run(&finds(&[on(1, "high"), on(2, "high"), on(3, "high")]));
    push(&pull, 3, 3);
    let (outcome, wire, mut pull) = (pull.review(&finds(&[])), pull.wire.clone(), pull);
    for (index, (edit, expected)) in cases.into_iter().enumerate() {
        let mut outcome = outcome.clone();
        pull.wire = wire.clone();
        edit(&mut pull.wire, &mut outcome);
        let plan = pull.plan(&outcome).unwrap();
        assert_eq!((plan.replies.len(), plan.resolve.len(), plan.fold.len()), expected, "{index}");
        assert!(words(&plan).iter().all(|word| *word == "Closed: its code has left the change"));
    }
}

#[test]
fn an_outdated_thread_is_not_closed_while_its_finding_is_open() {
    let mut pull = pull_of(3);
    pull.run(&finds(&[on(1, "medium")]));
    push(&pull, 1, 4);
    let (outcome, (mut place, comment)) = (pull.review(&finds(&[])), pull.opening(0));
    place.outdated = true;
    let threads = vec![PostedThread::new("1-0", place, vec![comment])];
    pull.wire.page = Some(Page { threads, ..Page::default() });
    assert_eq!(words(&pull.plan(&outcome).unwrap()), [""; 0]);
}

#[test]
fn what_ends_in_a_partial_review_is_announced_by_the_next_whole_one() {
    let pull = failed();
    push(&pull, 2, 3);
    pull.publish(&partial(pull.review(&finds(&[])))).unwrap();
    assert_eq!(
        words(&pull.plan(&pull.review(&finds(&[]))).unwrap()),
        ["Closed: its code has left the change"]
    );
}

#[test]
fn a_closed_thread_is_resolved_unless_people_have_gone_on_in_it() {
    for has_gone_on in [false, true] {
        let pull = failed();
        pull.forge.comment_in("1-0", "author", "Will do.");
        push(&pull, 2, 3);
        let (clock, outcome) = (Clock::new(), pull.review(&finds(&[])));
        let options = PublishOptions::default();
        let done = clock.run(publish::publish(&pull.wire, &clock, &outcome, &options)).unwrap();
        assert_eq!((pull.replies().len(), done.resolved), (1, 0));
        if has_gone_on {
            pull.forge.comment_in("1-0", "author", "Is it, though?");
        }
        let plan = pull.plan(&outcome).unwrap();
        assert_eq!((plan.replies.len(), plan.resolve.is_empty()), (0, has_gone_on));
    }
}

#[test]
fn a_finding_that_returns_to_a_thread_that_we_closed_is_listed_and_gets_a_new_one() {
    let pull = pull_of(3);
    pull.run(&finds(&[on(1, "medium")]));
    push(&pull, 2, 3);
    assert_eq!(pull.publish(&pull.review(&finds(&[]))).unwrap().resolved, 1);
    push(&pull, 1, 4);
    assert_eq!(draft(&pull, &pull.review(&finds(&[on(1, "medium")]))).comments.len(), 1);
}

#[test]
fn a_resolved_thread_settles_nothing_and_is_not_mentioned() {
    let mut pull = pull_of(3);
    pull.run(&finds(&[on(1, "medium")]));
    Clock::new().run(pull.forge.resolve_thread("1-0")).unwrap();
    push(&pull, 1, 4);
    pull.run(&finds(&[on(1, "medium"), on(2, "medium")]));
    assert_lacks(shown(&pull.forge.reviews()[1].body), "a.py:1");
    pull.settings.request_changes_threshold = Some(Severity::Medium);
    assert_eq!(pull.review(&finds(&[])).findings.len(), 2);
}

#[test]
fn each_older_review_of_the_same_flow_is_folded_once_and_keeps_its_marker() {
    let pull = pull_of(3);
    pull.publish(&pull.gate(&finds(&[]))).unwrap();
    for last in 4..7 {
        push(&pull, 1, last);
        (0..2).for_each(|_| drop(pull.run(&finds(&[]))));
    }
    let reviews = pull.forge.reviews();
    let folds = reviews.iter().map(|review| review.body.matches("Superseded").count());
    assert_eq!((Vec::from_iter(folds), pull.wire.tries("edit")), (vec![0, 1, 1, 0], 2));
    let (marker, text) = pull.wire.drafts()[1]
        .body
        .split_once("\n\n")
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    let fold = "<details><summary>Superseded by a later review</summary>";
    assert_eq!(reviews[1].body, format!("{marker}\n\n{fold}\n\n{text}\n\n</details>"));
}

#[test]
fn a_blocked_run_is_explained_only_on_request_and_where_that_can_be_done_once() {
    type Edit = fn(&mut Wire);
    let cases: [(Edit, _, _); 3] = [
        (|_| {}, Cause::Timeout, 1),
        (|_| {}, Cause::WorkspaceChanged, 0),
        (|wire| wire.amend = |it| it.failure = Some("no luck".into()), Cause::Timeout, 0),
    ];
    for (edit, cause, notices) in cases {
        let mut pull = pull_of(3);
        let (outcome, plain) =
            (blocked(pull.review(&finds(&[])), cause), PublishOptions::default());
        edit(&mut pull.wire);
        assert_eq!(pull.plan(&outcome).unwrap().replies.len(), notices);
        assert_eq!(
            Clock::new().run(publish::plan(&pull.wire, &outcome, &plain)).unwrap().replies,
            []
        );
    }
}
