//! Findings that another account posted, as happens when our bot's token is replaced.

use review_core::ledger::{ForeignReview, History};

use super::following::{MEAN, OTHER, confirming, failed_on, refuting, reporting_line_2};
use crate::support::*;

const CALC: (&str, &str) = ("calc.py", MEAN);
const FIXED: (&str, &str) = ("calc.py", "def mean(xs):\n    return fmean(xs)\n");

/// A pull request with these `pushes`, on which `login` has posted the reviews of `first`.
fn posted_by(login: &str, first: &Pull, pushes: &[&[(&str, &str)]]) -> Pull {
    let pull = Pull::new();
    for files in pushes {
        pull.push(files);
    }
    first.forge.reviews().iter().for_each(|review| pull.forge.review_as(login, &review.body));
    pull
}

#[test]
fn another_accounts_findings_count_if_it_can_write_was_named_or_is_an_installed_app() {
    type Amend = fn(&mut History);
    let as_an_app: Amend = |history| {
        let reviews = history.foreign_reviews.drain(..);
        history.foreign_reviews = reviews.map(ForeignReview::by_installed_app).collect();
    };
    let cases: [(_, Amend, _); 4] = [
        ("maintainer", |_| {}, 1),
        ("stranger", |_| {}, 0),
        ("Old-Bot", |history| history.earlier_accounts = vec!["old-bot".into()], 1),
        ("app[bot]", as_an_app, 1),
    ];
    let first = failed_on(MEAN, 2);
    for (login, amend, exit_code) in cases {
        let mut pull = posted_by(login, &first, &[&[CALC, OTHER]]);
        pull.wire.amend = amend;
        assert_eq!(pull.review(&Script::clean()).exit_code(), exit_code, "{login}");
    }
}

#[test]
fn another_accounts_dismissal_covers_its_own_finding_until_someone_restores_it() {
    let first = Pull::new();
    first.push(&[CALC, OTHER]);
    let both = [quoting("calc.py", 2, "high", "len(xs)"), quoting(OTHER.0, 1, "high", "42")];
    let id = first.run(&Script::finding(&both)).findings.remove(0).id;
    first.forge.comment("maintainer", &format!("/review dismiss {id} It is never empty."));
    first.run(&Script::clean());

    let pull = posted_by("maintainer", &first, &[&[CALC, OTHER]]);
    let open = pull.review(&Script::clean()).findings;
    assert_eq!(Vec::from_iter(open.iter().map(|it| it.location())), ["other.py:1"]);
    pull.forge.comment("maintainer", &format!("/review restore {id}"));
    assert_eq!(pull.review(&Script::clean()).findings.len(), 2);
}

#[test]
fn a_copy_of_an_old_review_does_not_reopen_a_finding_that_was_fixed() {
    let first = failed_on(MEAN, 2);
    first.push(&[FIXED, OTHER]);
    assert_eq!(first.run(&refuting()).exit_code(), 0);
    for pull in [&first.another(), &first] {
        pull.forge.review_as("maintainer", &first.forge.reviews()[0].body);
        assert_eq!(pull.review(&confirming()).exit_code(), 0);
    }
}

#[test]
fn a_finding_that_was_taken_over_leaves_with_its_code_only_if_no_push_could_have_copied_it() {
    let renamed = MEAN.replace("xs", "values");
    for (copies, exit_code) in [(&[][..], 0), (&[("copy.py", &*renamed)], 1)] {
        let (first, with_copies) = (failed_on(MEAN, 2), [&[CALC, OTHER], copies].concat());
        let mut pushes = vec![&[CALC, OTHER][..]];
        if !copies.is_empty() {
            first.push(&with_copies);
            first.run(&confirming());
            pushes.push(&with_copies);
        }
        for pull in [posted_by("maintainer", &first, &pushes), first.another()] {
            assert_eq!(pull.run(&confirming()).exit_code(), 1);
            pull.push(&with_copies[1..]);
            assert_eq!(pull.review(&confirming()).exit_code(), exit_code);
        }
    }
}

#[test]
fn a_finding_that_another_account_has_ended_is_not_taken_over() {
    for files in [&[FIXED, OTHER][..], &[OTHER]] {
        let first = failed_on(MEAN, 2);
        first.push(files);
        assert_eq!(first.run(&refuting()).exit_code(), 0);
        let pull = posted_by("maintainer", &first, &[&[CALC, OTHER], files]);
        let outcome = pull.review(&confirming());
        assert_eq!(outcome.exit_code(), 0);
        assert_has(&outcome.warnings.concat(), "They add no open finding");
    }
}

#[test]
fn a_copy_of_an_old_review_does_not_pass_a_refuted_finding_to_another_request() {
    let mut first = failed_on(MEAN, 2);
    first.settings.verify = true;
    assert_eq!(first.run(&refuting()).exit_code(), 0);
    first.forge.review_as("maintainer", &first.forge.reviews()[0].body);
    assert_eq!(first.another().review(&confirming()).exit_code(), 0);
}

#[test]
fn a_finding_that_was_taken_over_after_a_push_copied_its_code_does_not_leave_with_the_original() {
    let (first, renamed) = (failed_on(MEAN, 2), MEAN.replace("xs", "values"));
    let with_a_copy = [CALC, OTHER, ("copy.py", &renamed)];
    let mut second = first.another();
    second.wire.commits = Vec::from_iter(first.review(&Script::clean()).scope.head);
    second.push(&with_a_copy);
    for pull in [posted_by("maintainer", &first, &[&[CALC, OTHER], &with_a_copy]), second] {
        assert_eq!(pull.run(&confirming()).exit_code(), 1);
        pull.push(&with_a_copy[1..]);
        assert_eq!(pull.review(&confirming()).exit_code(), 1);
    }
}

#[test]
fn reporting_a_finding_again_does_not_hide_that_its_code_was_copied_before_it_was_taken_over() {
    let (first, renamed) = (failed_on(MEAN, 2), MEAN.replace("xs", "values"));
    let with_a_copy = [CALC, OTHER, ("copy.py", &renamed)];
    for scripts in [[reporting_line_2(), confirming()], [confirming(), reporting_line_2()]] {
        let mut pull = posted_by("maintainer", &first, &[&[CALC, OTHER], &with_a_copy]);
        pull.settings.force = true;
        for script in &scripts {
            assert_eq!(pull.run(script).findings.len(), 1);
        }
        pull.push(&with_a_copy[1..]);
        assert_eq!(pull.review(&confirming()).exit_code(), 1);
    }
}
