//! Whether a review is due, where its findings go, and what it does to the merge.

use review_core::{
    change::Side,
    finding::Finding,
    publish::{Limits, PublishError},
    source::Memory,
};

use super::*;

#[test]
fn only_a_usable_answer_gets_a_review_and_only_a_run_without_one_outlasts_a_push() {
    let pull = pull_of(3);
    let passed = pull.review(&finds(&[]));
    let with_a_gap = blocked(passed.clone(), Cause::UnreviewedFiles);
    let cases = [
        (with(&with_a_gap, json!({"/coverage/reviewed": []})), false),
        (blocked(passed.clone(), Cause::Timeout), false),
        (with_a_gap, true),
        (passed, true),
    ];
    for (outcome, is_reviewed) in &cases {
        let plan = pull.plan(outcome).unwrap();
        assert_eq!((plan.review.is_some(), plan.replies.is_empty()), (*is_reviewed, *is_reviewed));
    }
    push(&pull, 1, 4);
    for (outcome, is_reviewed) in &cases {
        match pull.plan(outcome) {
            Ok(plan) => assert!(!is_reviewed && plan.replies.is_empty()),
            Err(error) => assert!(*is_reviewed && matches!(error, PublishError::Moved(_))),
        }
    }
}

#[test]
fn a_repeated_pass_is_not_put_on_another_head() {
    let pull = pull_of(3);
    pull.run(&finds(&[]));
    let repeated = pull.review(&finds(&[]));
    assert_eq!(pull.plan(&repeated).unwrap().review, None);
    push(&pull, 1, 4);
    assert!(matches!(pull.plan(&repeated), Err(PublishError::Moved(_))));
}

#[test]
fn a_run_is_posted_once_and_a_partial_one_only_if_the_newest_review_differs() {
    let mut pull = pull_of(3);
    pull.settings.force = true;
    let is_posted = |outcome: &Outcome| pull.publish(outcome).unwrap().review.is_some();
    let (whole, part) = (|| pull.review(&finds(&[])), || partial(pull.review(&finds(&[]))));
    let first = whole();
    assert_eq!([is_posted(&first), is_posted(&first), is_posted(&whole())], [true, false, true]);
    assert_eq!([is_posted(&part()), is_posted(&part())], [true, false]);
    assert_eq!([is_posted(&whole()), is_posted(&part())], [true, true]);
}

#[test]
fn only_a_pass_is_refused_and_only_after_a_later_failure_of_its_commit() {
    for (ours, later, is_same_commit, is_refused) in [
        ("low", "high", true, true),
        ("low", "high", false, false),
        ("low", "medium", true, false),
        ("critical", "high", true, false),
    ] {
        let pull = pull_of(3);
        let stored = pull.review(&finds(&[on(1, ours)]));
        if !is_same_commit {
            push(&pull, 1, 4);
        }
        pull.run(&finds(&[on(2, later)]));
        pull.forge.reset(stored.scope.head.as_ref().unwrap());
        match pull.plan(&stored) {
            Ok(plan) => assert!(!is_refused && plan.dismiss.is_empty()),
            Err(error) => assert!(is_refused && matches!(error, PublishError::Superseded)),
        }
    }
}

#[test]
fn only_a_whole_pass_below_the_threshold_dismisses_and_only_what_asks_for_changes() {
    let mut pull = pull_of(3);
    pull.settings.force = true;
    pull.run(&finds(&[]));
    pull.run(&finds(&[on(1, "high")]));
    push(&pull, 2, 3);
    let passed = pull.review(&finds(&[on(2, "medium")]));
    for (outcome, dismissed) in [
        (passed.clone(), &[2][..]),
        (partial(passed.clone()), &[]),
        (with(&passed, json!({"/verdict": "NEEDS_FIXES"})), &[]),
        (with(&passed, json!({"/request_changes_threshold": "medium"})), &[]),
    ] {
        assert_eq!(pull.plan(&outcome).unwrap().dismiss, dismissed);
    }
}

#[test]
fn a_repeated_pass_dismisses_a_later_request_only_if_that_is_of_another_commit() {
    for (is_later, is_same_commit, is_dismissed) in
        [(true, true, false), (true, false, true), (false, true, true)]
    {
        let pull = pull_of(3);
        let passed = pull.review(&finds(&[on(1, "medium")]));
        let head = passed.scope.head.clone().unwrap();
        let mut stricter = passed.clone();
        (stricter.request_changes_threshold, stricter.reading) = (Some(Severity::Medium), None);
        stricter.fingerprint = Some(review_core::change::Digest::of("other rules"));
        if is_later {
            pull.publish(&passed).unwrap();
        }
        if !is_same_commit {
            stricter.scope.head = Some(push(&pull, 1, 3));
        }
        let request = pull.publish(&stricter).unwrap().review.unwrap();
        pull.forge.reset(&head);
        if !is_later {
            pull.wire.fail("withdraw", &[review_core::publish::ForgeErrorKind::Refused]);
            pull.run(&finds(&[on(1, "medium")]));
        }
        let repeated = pull.review(&finds(&[on(1, "medium")]));
        assert!(repeated.reused.is_some(), "{is_later} {is_same_commit}");
        assert_eq!(pull.plan(&repeated).unwrap().dismiss, [request][..usize::from(is_dismissed)]);
    }
}

#[test]
fn where_we_cannot_block_a_review_comments_says_so_and_keeps_its_verdict() {
    for (severity, conclusion, warnings) in [("high", "failure", 1), ("medium", "success", 0)] {
        let mut pull = pull_of(3);
        pull.wire.amend = |history| history.cannot_block = Some("we are no admin".into());
        let published = pull.publish(&pull.review(&finds(&[on(1, severity)]))).unwrap();
        let warning = "the review comments instead of requesting changes: we are no admin";
        assert_eq!(published.warnings, [warning][..warnings]);
        assert!(!pull.forge.reviews()[0].requests_changes);
        assert_eq!(pull.forge.checks()[0].conclusion, conclusion);
        push(&pull, 1, 3);
        assert_eq!(pull.plan(&pull.review(&finds(&[]))).unwrap().review, None);
    }
}

#[test]
fn nothing_to_review_is_a_skipped_check_and_a_draft_gets_none() {
    let mut pull = pull_of(3);
    let skipped = with(&pull.review(&finds(&[])), json!({"/verdict": null}));
    assert_eq!(pull.plan(&skipped).unwrap().check_run.unwrap().conclusion, "skipped");
    pull.wire.amend =
        |history| history.position.as_mut().unwrap().state = review_core::ledger::PullState::Draft;
    assert_eq!(pull.plan(&skipped).unwrap().check_run, None);
}

#[test]
fn inline_comments_stop_at_the_forges_limit_and_at_what_the_gate_shows() {
    let mut pull = pull_of(9);
    let severity = |line| if line < 8 { "high" } else { "medium" };
    let script = finds(&Vec::from_iter((1..=9).map(|line| on(line, severity(line)))));
    let (single, gate) = (pull.review(&script), pull.gate(&script));
    let advice = pull.gate(&finds(&[on(1, "medium")]));
    for (outcome, most, count) in
        [(&single, 40, 9), (&single, 2, 2), (&gate, 40, 5), (&advice, 40, 0)]
    {
        pull.wire.limits.max_comments = most;
        let lines = draft(&pull, outcome).comments.into_iter().map(|comment| comment.line);
        assert_eq!(Vec::from_iter(lines), Vec::from_iter(1..=count));
    }
}

#[test]
fn a_comment_takes_the_lines_and_the_suggestion_that_its_forge_can() {
    type Edit = fn(&mut Finding, &mut Limits);
    let (offered, quoted) = ("```suggestion\n", "Replace with:");
    let cases: [(Edit, _); 11] = [
        (|_, _| {}, Some((Some(2), 4, offered))),
        (|it, _| it.end_line = None, Some((None, 2, offered))),
        (
            |_, forge| forge.counts_suggested_lines = true,
            Some((Some(2), 4, "```suggestion:-2+0\n")),
        ),
        (
            |it, forge| (it.line, forge.counts_suggested_lines) = (Some(4), true),
            Some((None, 4, "```suggestion:-0+0\n")),
        ),
        (|_, forge| forge.has_suggestions = false, Some((None, 2, quoted))),
        (|it, _| it.end_line = Some(1), Some((None, 2, quoted))),
        (|it, _| it.end_line = Some(6), Some((None, 2, quoted))),
        (|it, _| (it.side, it.end_line) = (Side::Old, None), Some((None, 2, quoted))),
        (|it, _| (it.side, it.line) = (Side::Old, Some(4)), None),
        (|it, _| it.line = Some(6), None),
        (|it, _| it.inline = false, None),
    ];
    for (index, (edit, expected)) in cases.into_iter().enumerate() {
        let mut pull = Pull::new();
        pull.forge.push(Memory::new().edited(path("a.py"), "x\ny\n", numbered(1..=5)));
        let mut outcome = pull.review(&finds(&[on(2, "high")]));
        let finding = &mut outcome.findings[0];
        (finding.end_line, finding.suggestion) = (Some(4), Some("mended()".into()));
        edit(finding, &mut pull.wire.limits);
        let comment = draft(&pull, &outcome).comments.pop();
        let place = comment.as_ref().map(|it| (it.start_line, it.line));
        assert_eq!(place, expected.map(|(start, line, _)| (start, line)), "{index}");
        comment.zip(expected).inspect(|(comment, (.., part))| assert_has(&comment.body, part));
    }
}

#[test]
fn a_later_pass_ends_the_repeats_of_a_failed_review() {
    for is_whole in [true, false] {
        let mut pull = failed();
        pull.settings.verify = true;
        let outcome = pull.review(&oracle(&[], |_| Some(0), |_| Some("It is guarded.".into())));
        pull.publish(&if is_whole { outcome } else { partial(outcome) }).unwrap();
        pull.settings.verify = false;
        assert_eq!(pull.review(&finds(&[])).reused, None);
    }
}

#[test]
fn a_whole_review_is_posted_again_after_a_partial_one_of_the_same_commit() {
    let mut pull = pull_of(3);
    pull.run(&finds(&[]));
    pull.settings.force = true;
    pull.publish(&partial(pull.review(&finds(&[])))).unwrap();
    pull.settings.force = false;
    assert_eq!(pull.forge.reviews().len(), 2);
    for _ in 0..2 {
        let script = finds(&[]);
        assert_eq!(pull.run(&script).exit_code(), 0);
        assert_eq!((pull.forge.reviews().len(), script.seen().len()), (3, 0));
    }
}
