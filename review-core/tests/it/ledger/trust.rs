//! Which comments are believed, and how far a dismissal reaches.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    finding::{Dismissal, Finding},
    ledger::{Comment, PostedThread},
    publish::Forge as _,
    source::Memory,
};
use serde_json::json;

use super::following::{MEAN, OTHER, confirming, failed_on, refuting, reporting_line_2};
use crate::support::*;

/// A pull request with one failing finding, and the id of that finding.
fn failed() -> (Pull, String) {
    let pull = failed_on(MEAN, 2);
    let id = pull.review(&Script::clean()).findings.remove(0).id;
    (pull, id)
}

fn command(login: &str, body: &str, time: &str, is_altered: bool) -> Comment {
    let mut comment = said(login, body);
    (comment.id, comment.created_at, comment.is_altered) = (time.into(), time.into(), is_altered);
    comment
}

fn show(pull: &mut Pull, comments: Vec<Comment>) {
    pull.wire.page = Some(Page { comments, ..Page::default() });
}

#[test]
fn an_altered_restore_applies_for_good_and_an_altered_dismissal_does_not_apply() {
    let (mut pull, id) = failed();
    pull.forge.add_writer("colleague");
    let (dismiss, restore) = (format!("/review dismiss {id}"), format!("/review restore {id}"));
    let dismissed = command("maintainer", &dismiss, "7", false);
    let restored = command("colleague", &restore, "8", true);
    let dismissed_again = command("maintainer", &dismiss, "9", true);
    for (comments, exit_code) in [
        (vec![dismissed.clone()], 0),
        (vec![dismissed.clone(), restored, dismissed_again], 1),
        (vec![dismissed], 1),
    ] {
        show(&mut pull, comments);
        let outcome = pull.review(&Script::clean());
        assert_eq!(outcome.exit_code(), exit_code);
        pull.publish(&outcome).unwrap();
        pull.push(&[("calc.py", MEAN), OTHER]);
    }
}

#[test]
fn a_bot_dismisses_nothing_even_if_it_can_write() {
    let (pull, id) = failed();
    pull.forge.add_writer("helper[bot]");
    pull.forge.comment("helper[bot]", &format!("/review dismiss {id}"));
    assert_eq!(pull.review(&Script::clean()).exit_code(), 1);
}

#[test]
fn only_our_own_refusal_cancels_a_restore() {
    let refusal = json!({"refused": {"comment": "8", "by": "maintainer"}}).to_string();
    let refusal = format!("<!-- review:v1 {} -->\n\nNo.", STANDARD.encode(refusal));
    for (login, exit_code) in [("reviewer[bot]", 0), ("author", 1)] {
        let (mut pull, id) = failed();
        let comments = vec![
            command("maintainer", &format!("/review dismiss {id}"), "7", false),
            command("maintainer", &format!("/review restore {id}"), "8", false),
            command(login, &refusal, "9", false),
        ];
        show(&mut pull, comments);
        assert_eq!(pull.review(&Script::clean()).exit_code(), exit_code, "{login}");
    }
}

#[test]
fn a_dismissal_in_a_thread_that_copies_our_marker_dismisses_nothing() {
    let (mut pull, _) = failed();
    let (place, opening) = pull.opening(0);
    let comments = vec![said("author", &opening.body), said("maintainer", "/review dismiss Fine.")];
    let threads = vec![PostedThread::new("copy", place, comments)];
    pull.wire.page = Some(Page { threads, ..Page::default() });
    assert_eq!(pull.review(&Script::clean()).exit_code(), 1);
}

#[test]
fn a_dismissal_does_not_grow_to_a_severity_that_is_posted_later() {
    let (mut pull, id) = failed();
    pull.forge.comment("maintainer", &format!("/review dismiss {id}"));
    pull.settings.force = true;
    let graver = Script::finding(&[quoting("calc.py", 2, "critical", "return sum(xs) / len(xs)")]);
    assert_eq!(pull.run(&graver).findings[0].id, id);
    assert_eq!(pull.review(&Script::clean()).exit_code(), 1);
}

#[test]
fn a_dismissal_does_not_cover_the_same_words_about_rewritten_code() {
    let (pull, id) = failed();
    pull.forge.comment("maintainer", &format!("/review dismiss {id}"));
    pull.push(&[("stats.py", "average = total / count\n"), OTHER]);
    let script = oracle(&[quoting("stats.py", 1, "high", "total / count")], |_| None, |_| None);
    assert_eq!(pull.review(&script).exit_code(), 1);
}

#[test]
fn a_dismissal_of_a_finding_on_a_whole_file_lasts_while_the_file_is_unchanged() {
    let stated = json!({"path": "calc.py", "line": null, "severity": "high", "body": "No tests."});
    let (mut pull, script) = (Pull::new(), Script::finding(&[stated]));
    pull.push(&[("calc.py", MEAN)]);
    let id = pull.run(&script).findings.remove(0).id;
    pull.forge.comment("maintainer", &format!("/review dismiss {id}"));
    pull.settings.force = true;
    assert_eq!(pull.review(&script).exit_code(), 0);
    pull.push(&[("calc.py", &format!("{MEAN}more()\n"))]);
    assert_eq!(pull.review(&script).exit_code(), 1);
}

#[test]
fn a_closed_finding_does_not_count_and_does_not_hide_an_open_one_with_its_id() {
    let found = reporting(&Repo::sample(), &[finding("calc.py", 2, "high", "Wrong.")]).findings;
    let with = |open: Vec<Finding>| {
        let closed = found.clone();
        let repo = Repo::sample().with(move |change| {
            change.ledger.add_closed(&closed);
            change.ledger.add_open(&open, None);
        });
        reporting(&repo, &[]).findings.len()
    };
    let mut reworded = found[0].clone();
    reworded.body = "Rounds down.".into();
    assert_eq!(with(Vec::new()), 0);
    assert_eq!(with(vec![found[0].clone(), found[0].clone()]), 1);
    assert_eq!(with(vec![found[0].clone(), reworded]), 2);
}

#[test]
fn a_checks_finding_stays_open_in_a_file_that_the_check_has_not_read() {
    let conflicted = || Repo::sample().add("merged.py", format!("{} HEAD\n", "<".repeat(7)));
    let open = single(checks(&conflicted())).findings;
    let narrowed = conflicted().with(move |change| {
        change.ledger.add_open(&open, None);
        change.narrowed_to = vec![path("calc.py")];
    });
    let verified = review(&narrowed, refuting()).settings(settings(|it| it.verify = true));
    assert_eq!(single(verified).exit_code(), 1);
}

#[test]
fn only_another_requests_review_of_the_same_commit_decides_its_check() {
    for (is_reset, conclusion) in [(true, "failure"), (false, "success")] {
        let first = failed_on(MEAN, 2);
        let failed = first.review(&Script::clean()).scope.head.unwrap();
        first.push(&[("calc.py", "mean = fmean\n"), OTHER]);
        assert_eq!(first.run(&refuting()).exit_code(), 0);
        first.forge.comment("author", "Thanks.");
        if is_reset {
            first.forge.reset(&failed);
        }
        let (second, code) = (first.another(), if is_reset { MEAN } else { "mean = fmean\n" });
        let change = Memory::new().unchanged(path("calc.py"), code).added(path(OTHER.0), OTHER.1);
        second.forge.retarget("feature", change);
        second.run(&confirming());
        assert_eq!(first.forge.checks().pop().unwrap().conclusion, conclusion);
    }
}

#[test]
fn a_dismissed_credential_covers_no_other_credential_and_no_other_defect_on_its_line() {
    let line = |seed| format!("login('{}')\n", fake::token(seed));
    let as_one = Script::answering(|seen| match &*seen.role {
        "reviewer" => answer(&[finding("a.py", 1, "high", "The result is ignored.")]),
        _ => r#"{"groups": [[1, 2]]}"#.into(),
    });
    for (seed, script, exit_code) in
        [("one", Script::clean(), 0), ("two", Script::clean(), 1), ("one", as_one, 1)]
    {
        let pull = Pull::new();
        pull.push(&[("a.py", &line("one"))]);
        let open = pull.run(&Script::clean()).findings;
        let id = &open[0].id;
        pull.forge.comment("maintainer", &format!("/review dismiss {id} It is revoked."));
        pull.push(&[("a.py", &(line(seed) + "done()\n"))]);
        assert_eq!(pull.review(&script).exit_code(), exit_code, "{seed}");

        let without_commits = Memory::new()
            .added(path("a.py"), line(seed))
            .dismissals([Dismissal::new(id, open[0].severity, "It is revoked.")])
            .open_findings(open.clone());
        let review = review_core::Review::new(without_commits, Clock::default()).reviewer(script);
        assert_eq!(single(review).exit_code(), exit_code, "{seed}");
    }
}

#[test]
fn a_restore_undoes_the_dismissal_in_another_request() {
    let (first, id) = failed();
    let second = first.another();
    second.run(&Script::clean());
    first.forge.comment("maintainer", &format!("/review dismiss {id}"));
    assert_eq!(second.review(&Script::clean()).exit_code(), 0);
    second.forge.comment("author", "Is it?");
    second.forge.comment("maintainer", &format!("/review restore {id}"));
    assert_eq!(second.review(&Script::clean()).exit_code(), 1);
}

#[test]
fn another_requests_review_of_a_later_commit_says_nothing_about_this_one() {
    let mut first = failed_on(MEAN, 2);
    let second = first.another();
    first.settings.verify = true;
    first.push(&[("calc.py", MEAN), OTHER, ("more.py", "more()\n")]);
    assert_eq!(first.run(&refuting()).exit_code(), 0);
    assert_eq!(second.review(&Script::clean()).exit_code(), 1);
}

#[test]
fn a_finding_that_is_fixed_in_one_request_and_open_in_another_is_inherited_as_open() {
    for fixed_in in [0, 1] {
        let first = failed_on(MEAN, 2);
        let pulls = [first.another(), first];
        pulls[0].run(&Script::clean());
        let edited = pulls[0].push(&[("calc.py", &MEAN.replace("xs", "values")), OTHER]);
        pulls[1].forge.reset(&edited);
        assert_eq!(pulls[fixed_in].run(&refuting()).exit_code(), 0);
        assert_eq!(pulls[1 - fixed_in].run(&confirming()).exit_code(), 1);
        assert_eq!(pulls[0].another().review(&confirming()).exit_code(), 1);
    }
}

#[test]
fn a_dismissal_of_a_finding_on_a_whole_file_covers_new_words_but_no_other_file() {
    let on = |path, body| json!({"path": path, "line": null, "severity": "high", "body": body});
    for (report, exit_code) in
        [(on("calc.py", "It is untested."), 0), (on(OTHER.0, "No tests."), 1)]
    {
        let mut pull = Pull::new();
        pull.push(&[("calc.py", MEAN), OTHER]);
        let id = pull.run(&Script::finding(&[on("calc.py", "No tests.")])).findings.remove(0).id;
        pull.forge.comment("maintainer", &format!("/review dismiss {id}"));
        pull.settings.force = true;
        let script = Script::answering(move |seen| match &*seen.role {
            "reviewer" => answer(std::slice::from_ref(&report)),
            _ => r#"{"groups": [[1, 2]]}"#.into(),
        });
        assert_eq!(pull.review(&script).exit_code(), exit_code);
    }
}

/// A pull request with a dismissed finding on the first line of `old`, which a push has replaced by `new`.
fn dismissed_before(old: &str, new: &str) -> Pull {
    let pull = failed_on(old, 1);
    pull.forge.comment_in("1-0", "maintainer", "/review dismiss It is free.");
    pull.push(&[("calc.py", new), OTHER]);
    pull
}

fn reporting_line(line: u32) -> Script {
    oracle(&[finding("calc.py", line, "high", "It pays twice.")], |_| None, |_| None)
}

#[test]
fn a_dismissal_does_not_pass_to_a_copy_of_the_line_that_it_was_about() {
    for (old, new, line) in [
        ("pay()\na()\nb()\n", "pay() or 0\na()\nb()\npay()\n", 4),
        ("pay()\na()\nb()\npay()\n", "a()\nb()\npay()\n", 3),
    ] {
        assert_eq!(
            dismissed_before(old, new).review(&reporting_line(line)).exit_code(),
            1,
            "{new}"
        );
    }
}

#[test]
fn a_dismissal_does_not_pass_to_a_copy_of_its_line_after_its_finding_has_ended() {
    let mut pull = dismissed_before("pay()\na()\nb()\npay()\n", "a()\nb()\npay()\n");
    assert_eq!(pull.run(&confirming()).exit_code(), 0);
    pull.settings.force = true;
    (0..2).for_each(|_| assert_eq!(pull.run(&reporting_line(3)).findings.len(), 1));
}

#[test]
fn a_dismissed_credential_stays_dismissed_when_a_copy_of_its_line_is_removed() {
    let (pull, line) = (Pull::new(), format!("login('{}')\n", fake::token("one")));
    let base = format!("{line}a()\nb()\n");
    let push = |code: String| pull.forge.push(Memory::new().edited(path("a.py"), &base, code));
    push(format!("{base}{line}"));
    let id = pull.run(&Script::clean()).findings.remove(0).id;
    pull.forge.comment("maintainer", &format!("/review dismiss {id} It is revoked."));
    push(format!("c()\na()\nb()\n{line}"));
    assert_eq!(pull.review(&Script::clean()).exit_code(), 0);
}

#[test]
fn a_rewritten_finding_does_not_take_in_the_same_words_about_another_line() {
    let pull = failed_on(MEAN, 2);
    pull.push(&[
        ("calc.py", "def mean(xs):\n    return total / count\n"),
        ("other.py", "a = b / c\n"),
    ]);
    let script = oracle(&[quoting("other.py", 1, "high", "b / c")], |_| None, |_| None);
    assert_eq!(pull.review(&script).findings.len(), 2);
}

#[test]
fn a_closed_finding_carries_its_dismissal_to_a_report_that_quotes_more_code() {
    let stated = |line, quote| [quoting("calc.py", line, "high", quote)];
    let closed = reporting(&Repo::sample(), &stated(2, "len(xs)")).findings;
    let repo = Repo::sample().with(move |change| {
        change.ledger.dismissals = vec![Dismissal::new(&closed[0].id, closed[0].severity, "No.")];
        change.ledger.add_closed(&closed);
    });
    assert_eq!(reporting(&repo, &stated(1, MEAN.trim())).exit_code(), 0);
}

#[test]
fn a_dismissal_about_a_commit_that_this_request_lacks_is_not_inherited() {
    let mut first = Pull::new();
    first.push(&[("calc.py", MEAN), OTHER]);
    let second = first.another();
    first.push(&[("calc.py", MEAN), OTHER, ("main.py", "require_items()\n")]);
    first.settings.force = true;
    let id = first.run(&reporting_line_2()).findings.remove(0).id;
    first.forge.comment("maintainer", &format!("/review dismiss {id} main.py guards it."));
    assert_eq!(second.review(&reporting_line_2()).findings[0].id, id);
}

#[test]
fn a_credential_that_replaces_another_is_a_new_finding() {
    let pull = Pull::new();
    let ids = ["one", "two"].map(|seed| {
        pull.push(&[("a.py", &format!("login('{}')\n", fake::token(seed)))]);
        pull.run(&Script::clean()).findings.remove(0).id
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn a_resolved_thread_does_not_pass_to_a_copy_of_the_line_that_it_was_about() {
    let on = |line| oracle(&[finding("calc.py", line, "medium", "Twice.")], |_| None, |_| None);
    let pull = Pull::new();
    pull.push(&[("calc.py", "pay()\na()\nb()\n")]);
    pull.run(&on(1));
    review_core::testing::Clock::new().run(pull.forge.resolve_thread("1-0")).unwrap();
    pull.push(&[("calc.py", "pay() or 0\na()\nb()\npay()\n")]);
    let outcome = pull.review(&on(4));
    assert_eq!((outcome.findings.len(), outcome.withheld.len()), (1, 1));
}
