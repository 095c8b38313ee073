//! Reusing an earlier review: of the same code in other commits, and on a pull request.

use review_core::{
    Outcome, Review, Settings,
    finding::{Dismissal, FailOn, Severity},
};

use crate::support::*;

const CODE: &str = "def mean(xs):\n    return sum(xs) / len(xs)\n";

fn repo() -> Repo {
    Repo::default().add("a.py", CODE)
}

/// The same change, in other commits on a base that has gained a file.
fn rebased() -> Repo {
    repo().keep("other.py", "x = 1\n").with(|change| {
        (change.pins.merge_base, change.pins.head) = (Some(commit('d')), Some(commit('e')));
    })
}

fn findings() -> [serde_json::Value; 2] {
    [finding("a.py", 2, "high", "Divides by zero."), finding("absent.py", 1, "low", "Unused.")]
}

/// Runs `review` with the `reports`, newest first, as they would be stored.
fn after(reports: &[&Outcome], review: Review) -> Outcome {
    single(review.reuse(reports.iter().map(|it| Outcome::from_json(&it.to_json()).unwrap())))
}

fn dismissing(repo: Repo, outcome: &Outcome) -> Repo {
    let dismissal = Dismissal::new(&outcome.findings[0].id, Severity::High, "Never empty.");
    repo.with(move |change| change.ledger.dismissals.push(dismissal.clone()))
}

#[test]
fn the_same_code_in_other_commits_gets_the_same_report_without_a_reviewer() {
    let (first, script) = (reporting(&repo(), &findings()), Script::clean());
    let again = after(&[&first], review(&rebased(), script.clone()));
    assert_eq!((again.exit_code(), script.seen().len()), (1, 0));
    assert_eq!((&again.findings, &again.withheld), (&first.findings, &first.withheld));
    assert_eq!((&*again.summary, &again.reviewer), ("Read it.", &first.reviewer));
    assert!(again.reviewer.attested && again.withheld.len() == 1);
    assert_eq!(again.scope.head, Some(commit('e')));
    assert_eq!(
        again.headline(),
        "NEEDS_FIXES: 1 finding, 1 file reviewed, from an earlier review of the same code"
    );
}

#[test]
fn the_verdict_follows_todays_dismissals() {
    let first = reporting(&repo(), &findings());
    let dismissed = after(&[&first], review(&dismissing(repo(), &first), Script::clean()));
    assert!(dismissed.findings_reused);
    assert_eq!((dismissed.exit_code(), dismissed.dismissed().count()), (0, 1));
    let restored = after(&[&dismissed], review(&repo(), Script::clean()));
    assert_eq!((restored.exit_code(), restored.findings_reused), (1, true));
}

#[test]
fn a_reviewer_that_knew_of_a_dismissal_is_asked_again_once_that_is_taken_back() {
    let silent = reporting(&dismissing(repo(), &reporting(&repo(), &findings())), &[]);
    assert_eq!(after(&[&silent], review(&repo(), Script::finding(&findings()))).exit_code(), 1);
}

#[test]
fn the_checks_run_again() {
    let gap = |change: &mut review_core::source::Change| change.gaps.push("unread".into());
    let passed = reporting(&repo(), &[]);
    assert_eq!(after(&[&passed], review(&rebased().with(gap), Script::clean())).exit_code(), 3);

    let conflicted = repo().add("b.py", format!("{} HEAD\n", "<".repeat(7)));
    let failed = reporting(&conflicted, &[]);
    let again = after(&[&failed], review(&conflicted, Script::clean()));
    assert_eq!((again.findings_reused, again.findings.len()), (true, 1));
}

#[test]
fn a_review_of_anything_else_is_not_reused() {
    let far = |first: &str| {
        let old = format!("{first}\n{}", numbered(1..=50));
        repo().edit("b.py", &old, old.replace("= 50", "= 0"))
    };
    let passed = reporting(&far("a"), &[]);
    let plain = |repo: Repo| review(&repo, Script::clean());
    let set = |edit: fn(&mut Settings)| plain(far("a")).settings(settings(edit));
    let mut other_model = Script::clean();
    other_model.profile.model = Some("larger".into());
    assert!(after(&[&passed], plain(far("a"))).findings_reused);
    let others = [
        plain(far("a").add("a.py", CODE.replace("sum", "max"))),
        plain(far("a").add("c.py", "x = 1\n")),
        plain(far("the same diff, in a file that the base has edited")),
        plain(far("a").trusted("REVIEW.md", "Be strict.")),
        plain(far("a").trusted(".review/config.yaml", "fail_on: low")),
        plain(far("a").with(|change| change.narrowed_to = vec![path("a.py")])),
        set(|it| it.fail_on = FailOn::AtLeast(Severity::Low)),
        set(|it| it.force = true),
        review(&far("a"), other_model),
    ];
    for (number, review) in others.into_iter().enumerate() {
        assert!(!after(&[&passed], review).findings_reused, "case {number}");
    }
}

#[test]
fn a_blocked_or_partial_review_is_not_reused_and_hides_the_pass_before_it() {
    let blocked = single(review(&repo(), Script::answering(|_| String::new())));
    let passed = reporting(&repo(), &[]);
    for reports in [&[&blocked][..], &[&blocked, &passed]] {
        assert_eq!(after(reports, review(&repo(), Script::finding(&findings()))).exit_code(), 1);
    }

    let partly = || {
        let lenient = settings(|it| it.allow_partial = true);
        review(&repo().with(|change| change.unlisted_files = 1), Script::clean()).settings(lenient)
    };
    let partial = single(partly());
    assert_eq!(partial.exit_code(), 0);
    assert!(!after(&[&partial], partly()).findings_reused);
}

#[test]
fn a_verdict_from_a_pull_request_keeps_its_reviewer_its_summary_and_what_it_withheld() {
    let pull = Pull::new();
    pull.push(&[("a.py", CODE)]);
    let first = pull.run(&Script::finding(&findings()));
    let rerun = pull.run(&Script::clean());
    assert!(rerun.reused.is_some());
    pull.push(&[("a.py", CODE)]);
    let carried = pull.run(&Script::clean());
    assert!(carried.coverage.carried.is_some() && carried.roles.is_empty());
    for outcome in [rerun, carried] {
        assert!(outcome.reviewer.attested);
        assert_eq!((&outcome.reviewer, &*outcome.summary), (&first.reviewer, "Read it."));
        assert_eq!(outcome.withheld[0].finding.body, "Unused.");
    }
}

#[test]
fn reuse_does_not_make_a_reviewer_attested() {
    let (pull, script) = (Pull::new(), Script::clean().unattested());
    pull.push(&[("a.py", CODE)]);
    pull.run(&script);
    let rerun = pull.run(&script);
    assert!(rerun.reused.is_some() && !rerun.reviewer.attested);
}

#[test]
fn a_push_that_is_read_whole_does_not_claim_to_have_dropped_the_open_findings() {
    let pull = Pull::new();
    pull.push(&[("a.py", CODE), ("b.py", "x = 1\n")]);
    pull.run(&Script::finding(&findings()));
    pull.push(&[("a.py", CODE)]);
    let outcome = pull.run(&Script::clean());
    assert_eq!(outcome.findings.len(), 1);
    assert_has(&outcome.to_markdown(), "every file is read again");
    assert_lacks(&outcome.to_markdown(), "carried");
}

#[test]
fn a_long_summary_and_many_withheld_findings_do_not_crowd_out_an_open_finding() {
    let absent = |line| finding("absent.py", line, "low", &"Unused. ".repeat(40));
    let all = Vec::from_iter((1..=200).map(absent).chain(findings()));
    let text = answer(&all).replace("Read it.", &"Read it. ".repeat(1000));
    let pull = Pull::new();
    pull.push(&[("a.py", CODE)]);
    pull.run(&Script::answering(move |_| text.clone()));
    let rerun = pull.run(&Script::clean());
    assert_eq!((rerun.exit_code(), rerun.reused.is_some()), (1, true));
    assert!(rerun.summary.len() < 1100 && (1..10).contains(&rerun.withheld.len()));
}
