//! The text of reviews, and how it shares a forge's room.

use review_core::{change::Side, ledger::PostedThread};

use super::*;

/// `outcome` with `count` of every kind of note.
fn noted(outcome: &Outcome, count: usize) -> Outcome {
    let each = |name: &str| Vec::from_iter((1..=count).map(|number| format!("{name}{number}")));
    let left_out = |name, excluded| each(name).into_iter().map(move |it| omitted(&it, excluded));
    let omitted = Vec::from_iter(left_out("unread", false).chain(left_out("excluded", true)));
    let (degraded, warnings) = (each("degraded"), [each("degraded"), each("warning")].concat());
    let fields = json!({"/coverage/omitted": omitted, "/coverage/degraded": degraded, "/warnings": warnings});
    with(outcome, fields)
}

/// The second review of four findings: one is fixed, one dismissed, and two are open.
fn later(found: &[Value]) -> (Pull, Outcome) {
    let mut pull = pull_of(9);
    pull.wire.amend = |history| history.code_url = Some("https://forge.example/blob".into());
    let first = [on(1, "high"), on(2, "high"), on(3, "high"), on(4, "low")];
    pull.run(&finds(&first));
    pull.forge.comment_in("1-1", "maintainer", "/review dismiss It is guarded.");
    push(&pull, 2, 40);
    let outcome = pull.review(&oracle(
        &[&first[2..], found].concat(),
        |body| (body == "Defect1.").then_some(1),
        |_| Some("It is gone.".into()),
    ));
    (pull, outcome)
}

#[test]
fn a_first_review_has_each_finding_in_its_place_and_all_that_was_left_out() {
    let mut pull = pull_of(9);
    pull.wire.limits.max_comments = 1;
    let mut nowhere = on(9, "medium");
    nowhere["quote"] = "not in the file".into();
    let found = [on(1, "high"), on(2, "medium"), on(3, "low"), on(4, "low"), nowhere];
    let outcome = partial(noted(&pull.review(&finds(&found)), 1));
    insta::assert_snapshot!(pull.plan(&blocked(outcome, Cause::UnreviewedFiles)).unwrap());
}

#[test]
fn a_later_review_says_what_is_new_fixed_closed_and_still_open() {
    let (mut pull, mut outcome) = later(&[on(5, "high"), on(6, "medium"), on(7, "low")]);
    pull.wire.limits.max_comments = 1;
    outcome.warnings.push("A warning.".into());
    outcome.coverage.degraded.push("A gap.".into());
    insta::assert_snapshot!(pull.plan(&outcome).unwrap());
}

#[test]
fn a_later_review_always_shows_gaps_and_warnings_and_other_notes_only_with_news() {
    for (found, has_news) in [(&[][..], false), (&[on(5, "low")], true), (&[on(5, "high")], true)] {
        let (pull, outcome) = later(found);
        let body = draft(&pull, &noted(&outcome, 1)).body;
        let (in_sight, folded) = body.split_once("<summary>Notes</summary>").unwrap();
        for (note, places) in [
            ("unread1", (1, 0)),
            ("degraded1", (1, 0)),
            ("warning1", (0, 1)),
            ("excluded1", (0, has_news.into())),
        ] {
            assert_eq!((in_sight.matches(note).count(), folded.matches(note).count()), places);
        }
    }
}

#[test]
fn a_finding_is_new_unless_it_is_open_and_people_have_seen_it_as_grave() {
    for (severities, heading) in [
        (&[Some("low"), Some("low")][..], "**Still open**"),
        (&[Some("medium"), Some("low")], "**Still open**"),
        (&[Some("low"), Some("medium")], "**New**"),
        (&[Some("medium"), None, Some("medium")], "**Still open**"),
    ] {
        let pull = pull_of(3);
        for (severity, last) in severities.iter().zip(4..) {
            push(&pull, 1, last);
            pull.run(&finds(&Vec::from_iter(severity.map(|it| on(1, it)))));
        }
        let body = pull.forge.reviews().pop().unwrap().body;
        assert_eq!(body.split("\n\n").nth(2), Some(heading), "{severities:?}");
        assert_lacks(&body, "\n\n\n");
    }
}

#[test]
fn a_place_links_to_its_open_thread_or_else_to_its_code() {
    for (url, side, expected) in [
        (Some("https://forge.example/1"), Side::New, "[`a b.py:1`](https://forge.example/1)"),
        (Some("https://forge.example/1)"), Side::New, "** `a b.py:1` "),
        (Some("https://forge.example/ 1"), Side::New, "** `a b.py:1` "),
        (None, Side::New, "(https://forge.example/blob/HEAD/a%20b.py#L1)"),
        (None, Side::Old, "(https://forge.example/blob/BASE/a%20b.py#L1)"),
    ] {
        let mut pull = pull_of(3);
        pull.run(&finds(&[on(1, "high"), on(2, "high")]));
        let threads =
            [url, Some("https://forge.example/2")].into_iter().enumerate().map(|(index, url)| {
                let (place, mut comment) = pull.opening(index);
                comment.url = url.map(Into::into);
                PostedThread::new(comment.id.clone(), place, vec![comment])
            });
        pull.wire.page = Some(Page { threads: threads.collect(), ..Page::default() });
        pull.wire.amend = |history| history.code_url = Some("https://forge.example/blob".into());
        let head = push(&pull, 1, 4);
        let mut outcome = pull.review(&finds(&[]));
        (outcome.findings[0].path, outcome.findings[0].side) = (path("a b.py"), side);
        let base = outcome.scope.merge_base.as_ref().unwrap();
        let expected = expected.replace("HEAD", head.as_str()).replace("BASE", base.as_str());
        assert_has(&draft(&pull, &outcome).body, &expected);
    }
}

#[test]
fn the_gate_posts_its_own_report_if_that_fits() {
    let mut pull = pull_of(3);
    let mut outcome = pull.gate(&finds(&[on(1, "high")]));
    outcome.findings[0].body += &" Long.".repeat(400);
    let whole = draft(&pull, &outcome).body;
    assert_has(&whole, outcome.to_markdown().trim_end());
    for (most, is_whole) in [(whole.len(), true), (whole.len() - 1, false)] {
        pull.wire.limits.max_body_bytes = most;
        assert_eq!(draft(&pull, &outcome).body == whole, is_whole);
    }
}

#[test]
fn a_crowded_review_shares_its_room_and_counts_what_is_left_out() {
    let found = Vec::from_iter((5..=40).map(|it| on(it, ["medium", "low"][it as usize % 2])));
    let first = pull_of(40);
    let outcome = first.review(&finds(&found));
    let mut shares = String::new();
    for (mut pull, outcome) in [(first, outcome), later(&found)] {
        let mut outcome = noted(&outcome, 40);
        outcome.block(Blocker::new(Cause::UnreviewedFiles, "§".repeat(900)));
        outcome.findings.iter_mut().for_each(|it| it.body += &" Long.".repeat(20));
        pull.wire.limits.max_comments = 0;
        for most in [4000, 8000, 12_000, 65_000] {
            pull.wire.limits.max_body_bytes = most;
            let body = draft(&pull, &outcome).body;
            assert!(body.len() <= most, "{} of {most}", body.len());
            let count = |part| shown(&body).matches(part).count();
            let rest = body.lines().filter(|it| it.starts_with("- and ") || it.contains("not fit"));
            let notes = ["unread", "degraded", "warning", "excluded"].map(count);
            let (message, findings, rest) = (count("§"), count("Defect"), Vec::from_iter(rest));
            shares += &format!(
                "{most}: message {message}, findings {findings}, notes {notes:?}, {rest:?}\n"
            );
        }
    }
    insta::assert_snapshot!(shares);
}

#[test]
fn a_review_without_low_findings_has_no_fold_for_them() {
    let first = pull_of(3);
    let outcome = first.review(&finds(&[on(1, "high")]));
    for (pull, outcome) in [(first, outcome), later(&[on(5, "high")])] {
        assert_lacks(&draft(&pull, &outcome).body, "0 low");
    }
}
