//! What a review's marker keeps for later runs, and when no review is needed.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    finding::{Assessment, Class, Finding},
    source::Source as _,
    testing::Clock,
};

use super::*;

fn open(pull: &Pull) -> Vec<Finding> {
    Clock::new().run(pull.wire.capture()).unwrap().ledger.open_findings().cloned().collect()
}

/// The length of a review's marker, and what it holds.
fn marker(review: &ReviewDraft) -> (usize, Value) {
    let line = review.body.lines().next().unwrap();
    let json = STANDARD.decode(line.split(' ').nth(2).unwrap()).unwrap();
    (line.len(), serde_json::from_slice(&json).unwrap())
}

/// The stored form of `finding`, once a verifier has refuted it.
fn refuted(finding: &Finding) -> Value {
    let mut stored = json!(finding);
    (stored["reason"], stored["cause"]) = ("It is wrong.".into(), "refuted".into());
    stored
}

fn duplicate(body: &str) -> Value {
    let case = Assessment::default();
    json!({"role": "reviewer", "body": body, "severity": "high", "assessment": case})
}

#[test]
fn a_run_without_a_reviewer_is_posted_if_it_differs_from_the_last_review_in_anything() {
    let pull = pull_of(3);
    pull.run(&finds(&[on(1, "high"), on(2, "medium")]));
    push(&pull, 1, 3);
    let amended = pull.review(&finds(&[]));
    assert_eq!(pull.plan(&amended).unwrap().review, None);
    let mut set_aside = json!(pull.review(&finds(&[])).findings[1]);
    set_aside["reason"] = "no".into();
    for fields in [
        json!({"/coverage/carried/files": []}),
        json!({"/coverage/unlisted": 1}),
        json!({"/verdict": "PASS", "/fail_on": "critical"}),
        json!({"/findings/1/id": "another"}),
        json!({"/findings/0/body": "In other words."}),
    ] {
        assert!(pull.plan(&with(&amended, fields.clone())).unwrap().review.is_some(), "{fields}");
    }
    pull.publish(&with(&amended, json!({"/coverage/unlisted": 1}))).unwrap();
    assert!(pull.plan(&amended).unwrap().review.is_some());
}

#[test]
fn an_amend_asks_for_changes_again_once_our_request_was_withdrawn() {
    use review_core::publish::Forge as _;
    let pull = failed();
    Clock::new().run(pull.forge.withdraw_review(1, "")).unwrap();
    push(&pull, 1, 3);
    assert!(draft(&pull, &pull.review(&finds(&[]))).requests_changes);
}

#[test]
fn a_finding_is_recorded_again_only_for_what_the_ledger_lacks() {
    for (field, value, is_news) in [
        ("inline", json!(false), false),
        ("severity", json!("medium"), false),
        ("class", json!("suggestion"), false),
        ("severity", json!("critical"), true),
        ("class", json!(Class::Critical), true),
        ("body", json!("In other words."), true),
        ("also", json!([duplicate("In other words.")]), true),
        ("also", json!([duplicate("Defect1.")]), false),
    ] {
        let mut pull = pull_of(3);
        pull.publish(&pull.gate(&finds(&[on(1, "high")]))).unwrap();
        pull.settings.force = true;
        let fields = json!({format!("/findings/0/{field}"): value});
        let (_, record) = marker(&draft(&pull, &with(&pull.gate(&finds(&[])), fields)));
        assert_eq!(record["opened"][0].is_object(), is_news, "{field}: {value}");
    }
}

#[test]
fn a_marker_keeps_the_start_of_each_wording_and_no_case() {
    let pull = pull_of(3);
    let also = json!({"/findings/0/also": [duplicate(&"x".repeat(500))]});
    pull.publish(&with(&pull.review(&finds(&[on(1, "high")])), also)).unwrap();
    let kept = open(&pull).remove(0).also.remove(0);
    assert_eq!(
        (kept.body, kept.assessment),
        ("x".repeat(400) + "… [cut: 100 more characters]", None)
    );
}

#[test]
fn a_refutation_ends_a_finding_unless_it_is_milder_or_still_counts() {
    for (severity, counts, is_open) in [
        ("high", false, false),
        ("critical", false, false),
        ("medium", false, true),
        ("high", true, true),
    ] {
        let pull = failed();
        push(&pull, 1, 4);
        let outcome = pull.review(&finds(&[on(1, "high")]));
        let mut withheld = json!(outcome.findings[0]);
        (withheld["severity"], withheld["reason"]) = (severity.into(), "refuted".into());
        withheld["cause"] = "refuted".into();
        let findings = &outcome.findings[..usize::from(counts)];
        pull.publish(&with(&outcome, json!({"/withheld": [withheld], "/findings": findings})))
            .unwrap();
        assert_eq!(open(&pull).len(), usize::from(is_open));
        assert!(is_open || pull.replies() == ["Closed: refuted"]);
    }
}

#[test]
fn only_findings_that_hold_up_the_merge_go_ahead_of_a_full_review_and_only_once() {
    for (severity, is_kept) in [("high", true), ("medium", false)] {
        let mut pull = pull_of(30);
        pull.wire.limits.max_body_bytes = 5000;
        let outcome = pull.review(&finds(&Vec::from_iter((1..=30).map(|it| on(it, severity)))));
        pull.publish(&outcome).unwrap();
        let mut ahead = pull.forge.reviews();
        let review = ahead.pop().unwrap();
        assert_has(&review.body, "### Commented inline");
        assert_eq!((ahead.len(), open(&pull).len() == 30), (2 * usize::from(is_kept), is_kept));
        assert!(ahead.iter().all(|it| !it.requests_changes && it.body.len() <= 5000));
        assert!(review.body.lines().next().unwrap().len() <= 2500);

        let receipts = Clock::new().run(pull.wire.capture()).unwrap().ledger.receipts;
        let is_partial =
            |it: &review_core::report::Receipt| !it.whole && json!(it).get("reading").is_none();
        assert_eq!(receipts.iter().filter(|it| is_partial(it)).count(), ahead.len());
        push(&pull, 1, 31);
        assert_eq!(pull.plan(&pull.review(&finds(&[]))).unwrap().fold, [receipts.len() as u64]);
    }
}

#[test]
fn what_has_ended_takes_only_its_share_of_a_marker_and_the_next_review_records_the_rest() {
    let mut pull = pull_of(120);
    pull.run(&finds(&Vec::from_iter((1..=100).map(|it| on(it, "medium")))));
    push(&pull, 101, 120);
    pull.wire.limits.max_body_bytes = 8600;
    let (size, record) = marker(&draft(&pull, &pull.review(&finds(&[]))));
    assert!(size <= 4300 && record["ended"].as_array().unwrap().len() < 100, "{size}");
    (0..2).for_each(|_| assert_eq!(pull.run(&finds(&[])).findings, []));
    assert_eq!(open(&pull), []);
}

#[test]
fn a_marker_that_is_too_large_gives_up_what_only_saves_a_later_review_work() {
    let mut pull = pull_of(3);
    let outcome = pull.review(&finds(&[]));
    for part in ["recap", "reading"] {
        let (size, _) = marker(&draft(&pull, &outcome));
        for (room, is_kept) in [(size, true), (size - 1, false)] {
            pull.wire.limits.max_body_bytes = 2 * room;
            let (_, record) = marker(&draft(&pull, &outcome));
            assert_eq!(record["receipt"][part].is_object(), is_kept, "{part}");
        }
    }
}

#[test]
fn findings_that_once_went_ahead_of_a_review_are_opened_again_after_they_were_settled() {
    let mut pull = pull_of(30);
    pull.settings.force = true;
    let script = finds(&Vec::from_iter((1..=30).map(|it| on(it, "high"))));
    for (most, is_refuted) in [(5000, false), (65_000, true), (5000, false)] {
        pull.wire.limits.max_body_bytes = most;
        let mut outcome = pull.review(&script);
        if is_refuted {
            let withheld = outcome.findings.iter().map(refuted);
            outcome =
                with(&outcome, json!({"/findings": [], "/withheld": Vec::from_iter(withheld)}));
        }
        pull.publish(&outcome).unwrap();
        assert_eq!(open(&pull).len(), if is_refuted { 0 } else { 30 });
    }
}

#[test]
fn findings_that_share_an_id_go_ahead_once_in_each_run() {
    let mut pull = pull_of(3);
    (pull.settings.force, pull.wire.limits.max_body_bytes) = (true, 2000);
    for _ in 0..2 {
        let mut outcome = pull.review(&finds(&[on(1, "high")]));
        let twin = |word: &str| {
            let mut twin = outcome.findings[0].clone();
            (twin.body, twin.also) = (word.repeat(80), Vec::new());
            twin
        };
        outcome.findings = vec![twin("One. "), twin("Two. ")];
        let before = pull.forge.reviews().len();
        pull.publish(&outcome).unwrap();
        assert_eq!(pull.forge.reviews().len() - before, 3);
    }
}

#[test]
fn a_review_that_only_holds_findings_never_passes_the_forges_limit() {
    for body in ["Wrong.", "Wrong!!", "Wrong..."] {
        let findings = Vec::from_iter((10..40).map(|line| finding("a.py", line, "high", body)));
        for most in (4000..4240).step_by(16) {
            let mut pull = Pull::new();
            pull.wire.limits.max_body_bytes = most;
            pull.push(&[("a.py", &numbered(1..=40))]);
            pull.run(&Script::finding(&findings));
            let reviews = pull.forge.reviews();
            assert!(reviews.len() > 1 && reviews.iter().all(|it| it.body.len() <= most), "{most}");
        }
    }
}

#[test]
fn repeats_of_a_findings_text_do_not_crowd_another_wording_out_of_the_marker() {
    let (pull, mut also) = (pull_of(3), vec![duplicate("Defect1."); 8]);
    also.push(duplicate("In other words."));
    let outcome = pull.review(&finds(&[on(1, "high")]));
    pull.publish(&with(&outcome, json!({"/findings/0/also": also}))).unwrap();
    assert_eq!(open(&pull)[0].also[0].body, "In other words.");
}

#[test]
fn a_finding_about_a_commit_is_recorded_again_when_a_rebase_replaces_the_commit() {
    let mut pull = pull_of(3);
    pull.settings.force = true;
    for digit in ['1', '2'] {
        let mut outcome = pull.review(&finds(&[on(1, "high")]));
        outcome.findings[0].commit = Some(commit(digit));
        pull.wire.commits.push(commit(digit));
        pull.publish(&outcome).unwrap();
        assert_eq!(open(&pull)[0].commit, Some(commit(digit)));
    }
}

#[test]
fn a_later_review_records_the_new_line_of_an_open_finding() {
    let pull = failed();
    push(&pull, 0, 3);
    pull.run(&finds(&[]));
    assert_eq!(open(&pull)[0].line, Some(2));
}
