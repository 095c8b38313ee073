//! What a `/review dismiss` covers, and what is said of one that does not count.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    Review,
    finding::DismissalKind,
    flow::Gate,
    ledger::{OwnReview, PostedThread, PullState, ReviewState},
    source::Memory,
    testing::Clock,
};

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

#[test]
fn a_dismissal_has_a_kind_and_is_counted_wherever_the_verdict_shows() {
    for (command, kind) in [
        ("ID It is guarded.", DismissalKind::Wrong),
        ("ID accepted It is guarded.", DismissalKind::Accepted),
        ("Accepted: `ID` It is guarded.", DismissalKind::Accepted),
        ("wrong It is guarded.", DismissalKind::Wrong),
    ] {
        let pull = Pull::new();
        pull.push(&[FILE]);
        let id = pull.run(&script()).findings.remove(0).id;
        pull.forge.comment_in(
            "1-0",
            "maintainer",
            &format!("/review dismiss {}", command.replace("ID", &id)),
        );
        for _ in 0..2 {
            let outcome = pull.run(&Script::clean());
            let dismissal = outcome.withheld[0].dismissal.as_ref().unwrap();
            assert_eq!((dismissal.kind, &*dismissal.reason), (kind, "It is guarded."));
            let (check, review) =
                (pull.forge.checks().pop().unwrap(), pull.forge.reviews().pop().unwrap());
            [outcome.headline(), check.title, review.body]
                .iter()
                .for_each(|text| assert_has(text, ", 1 dismissed"));
        }
    }
}

#[test]
fn the_last_of_dismiss_and_restore_by_a_writer_wins() {
    let pull = Pull::new();
    pull.push(&[FILE]);
    let id = pull.run(&script()).findings.remove(0).id;
    for (by, command, exit_code) in [
        ("maintainer", "dismiss", 0),
        ("stranger", "restore", 0),
        ("maintainer", "restore", 1),
        ("maintainer", "dismiss", 0),
    ] {
        pull.forge.comment(by, &format!("/review {command} {id}"));
        assert_eq!(pull.run(&Script::clean()).exit_code(), exit_code, "{by} {command}");
        assert_eq!(pull.forge.checks().pop().unwrap().conclusion == "failure", exit_code == 1);
    }
}

#[test]
fn an_author_dismisses_a_protected_severity_only_as_an_admin() {
    for (severity, policy, is_admin, exit_code) in [
        ("critical", "", false, 1),
        ("critical", "", true, 0),
        ("high", "", false, 0),
        ("high", "author_cannot_dismiss: low", false, 1),
        ("critical", "author_cannot_dismiss: never", false, 1),
    ] {
        let pull = Pull::new();
        pull.forge.push(
            Memory::new().added(path(FILE.0), FILE.1).trusted(path(".review/config.yaml"), policy),
        );
        if is_admin {
            pull.forge.add_admin("author")
        } else {
            pull.forge.add_writer("author")
        }
        pull.run(&Script::finding(&[quoting("a.py", 1, severity, "total / count")]));
        pull.forge.comment_in("1-0", "author", "/review dismiss Fine.");
        (0..2).for_each(|_| {
            assert_eq!(pull.run(&Script::clean()).exit_code(), exit_code, "{severity} {policy}")
        });
        assert_eq!(
            pull.replies().concat().matches("the author cannot dismiss").count(),
            usize::from(exit_code)
        );
    }
}

#[test]
fn a_dismissal_covers_new_words_for_its_defect_but_not_another_defect_or_edited_code() {
    let empty = "An empty cart divides by zero and checkout crashes";
    let refund = "A refund has no price, so the sum raises TypeError and checkout crashes";
    let edited = "mean = total / count - 1\n";
    for (code, body, exit_code) in
        [(FILE.1, refund, 1), (FILE.1, "No items: ZeroDivisionError", 0), (edited, empty, 1)]
    {
        let pull = Pull::new();
        pull.push(&[FILE]);
        pull.run(&Script::finding(&[finding("a.py", 1, "high", empty)]));
        pull.forge.comment_in("1-0", "maintainer", "/review dismiss It is never empty.");
        pull.push(&[("a.py", &format!("{code}done()\n"))]);
        let script = oracle(
            &[finding("a.py", 1, "high", body)],
            |it| Some(it.contains("refund").into()),
            |_| None,
        );
        assert_eq!(pull.run(&script).exit_code(), exit_code, "{body}");
    }
}

#[test]
fn the_start_of_an_id_dismisses_and_restores_a_finding() {
    for (length, exit_code) in [(3, 1), (4, 0)] {
        let pull = Pull::new();
        pull.push(&[FILE]);
        let prefix = pull.run(&script()).findings[0].id[..length].to_uppercase();
        pull.forge.comment("maintainer", &format!("/review dismiss {prefix} Fine."));
        assert_eq!(pull.run(&script()).exit_code(), exit_code);
        pull.forge.comment("maintainer", &format!("/review restore {prefix}"));
        assert_eq!(pull.run(&script()).exit_code(), 1);
    }
}

#[test]
fn the_start_of_an_id_is_compared_only_with_the_findings_before_the_comment() {
    // The comment is written at the time 9.
    for (other_posted_at, exit_code) in [("1", 1), ("99", 0)] {
        let mut pull = Pull::new();
        pull.push(&[FILE]);
        let prefix = pull.run(&script()).findings[0].id[..4].to_owned();
        let tag = serde_json::json!({"id": format!("{prefix}00000000"), "severity": "high"});
        let (place, mut opening) = pull.opening(0);
        opening.body = format!("<!-- review:v1 {} -->\n\nOther.", STANDARD.encode(tag.to_string()));
        opening.created_at = other_posted_at.into();
        let threads = vec![PostedThread::new("other", place, vec![opening])];
        let comments = vec![said("maintainer", &format!("/review dismiss {prefix} Fine."))];
        pull.wire.page = Some(Page { threads, comments, ..Page::default() });
        let outcome = pull.review(&script());
        let is_ignored = outcome.warnings.iter().any(|it| it.contains("names no finding"));
        assert_eq!((outcome.exit_code(), is_ignored), (exit_code, exit_code == 1));
    }
}

#[test]
fn a_word_in_one_findings_thread_is_never_the_start_of_anothers_id() {
    let pull = Pull::new();
    pull.push(&[FILE, ("b.py", "rate = sum / days\n")]);
    let both =
        [quoting("a.py", 1, "high", "total / count"), quoting("b.py", 1, "high", "sum / days")];
    let other = pull.run(&Script::finding(&both)).findings[1].id.clone();
    pull.forge.comment_in(
        "1-0",
        "maintainer",
        &format!("/review dismiss {other:.4} is the limit."),
    );
    let open = pull.run(&Script::clean()).findings;
    assert_eq!(Vec::from_iter(open.iter().map(|it| &it.id)), [&other]);
}

/// A pull request with two failing findings, and the id of the first. Dismissing one leaves the verdict as it is.
fn with_two_findings() -> (Pull, String) {
    let pull = Pull::new();
    pull.push(&[FILE, ("b.py", "rate = sum / days\n")]);
    let both = [finding("a.py", 1, "high", "Wrong."), finding("b.py", 1, "high", "Wrong.")];
    let id = pull.run(&Script::finding(&both)).findings.remove(0).id;
    (pull, id)
}

#[test]
fn deleting_the_comment_undoes_neither_a_dismissal_nor_a_restore_on_a_draft() {
    let mut pull = Pull::new();
    pull.push(&[FILE]);
    let id =
        pull.run(&Script::finding(&[finding("a.py", 1, "medium", "Wrong.")])).findings.remove(0).id;
    pull.forge.set_state(PullState::Draft);
    for (command, open) in [("dismiss", 0), ("restore", 1)] {
        pull.forge.comment("maintainer", &format!("/review {command} {id}"));
        pull.run(&Script::clean());
        pull.wire.page = Some(Page::default());
        assert_eq!(pull.review(&Script::clean()).findings.len(), open, "{command}");
        pull.wire.page = None;
    }
}

#[test]
fn a_refused_dismissal_does_not_count_once_its_author_can_write() {
    let (pull, id) = with_two_findings();
    for (by, command) in
        [("maintainer", "dismiss"), ("maintainer", "restore"), ("author", "dismiss")]
    {
        pull.forge.comment(by, &format!("/review {command} {id}"));
        pull.push(&[FILE, ("b.py", &format!("rate = sum / days\n{by}_{command}()\n"))]);
        pull.run(&Script::clean());
    }
    pull.forge.add_writer("author");
    assert_eq!(pull.review(&Script::clean()).findings.len(), 2);
}

#[test]
fn a_strangers_restore_is_not_recorded_by_a_later_review() {
    let (pull, id) = with_two_findings();
    pull.forge.comment("maintainer", &format!("/review dismiss {id}"));
    pull.run(&Script::clean());
    pull.forge.comment("stranger", &format!("/review restore {id}"));
    pull.push(&[FILE, ("b.py", "rate = sum / days\nmore()\n")]);
    pull.run(&Script::clean());
    assert_eq!(pull.review(&Script::clean()).findings.len(), 1);
}

#[test]
fn a_restore_is_recorded_even_if_it_does_not_change_the_verdict() {
    let mut pull = Pull::new();
    pull.push(&[FILE, ("b.py", "rate = sum / days\n")]);
    let both = ["a.py", "b.py"].map(|path| finding(path, 1, "high", "Wrong."));
    let found = pull.run(&Script::finding(&both)).findings;
    for command in ["dismiss", "restore"] {
        pull.forge.comment("maintainer", &format!("/review {command} {}", found[0].id));
        let script = Script::clean();
        pull.run(&script);
        assert!(script.seen().is_empty());
    }
    assert!(pull.run(&Script::clean()).reused.is_some());

    // The earlier comments have been deleted, and the other finding is dismissed.
    let comments = vec![said("maintainer", &format!("/review dismiss {}", found[1].id))];
    pull.wire.page = Some(Page { comments, ..Page::default() });
    assert_eq!(pull.review(&Script::clean()).exit_code(), 1);
}

#[test]
fn an_authors_ignored_dismissal_does_not_hide_another_persons_of_the_same_time() {
    let mut pull = Pull::new();
    pull.push(&[FILE]);
    pull.forge.add_writer("author");
    let id = pull
        .run(&Script::finding(&[finding("a.py", 1, "critical", "Wrong.")]))
        .findings
        .remove(0)
        .id;
    pull.wire.amend = |history| history.author = Some("author".into());
    for (logins, exit_code) in [(&["author"][..], 1), (&["author", "maintainer"], 0)] {
        let comments = logins.iter().map(|by| said(by, &format!("/review dismiss {id}"))).collect();
        pull.wire.page = Some(Page { comments, ..Page::default() });
        assert_eq!(pull.review(&Script::clean()).exit_code(), exit_code);
    }
}

#[test]
fn a_dismissal_and_a_restore_are_each_recorded_once() {
    let (pull, id) = with_two_findings();
    for command in ["dismiss", "restore"] {
        pull.forge.comment("maintainer", &format!("/review {command} {id}"));
        pull.run(&Script::clean());
        pull.push(&[FILE, ("b.py", "rate = sum / days\n")]);
        assert_eq!(pull.plan(&pull.review(&Script::clean())).unwrap().review, None, "{command}");
    }
}

#[test]
fn a_dismissal_of_a_group_covers_each_member_at_the_highest_severity_that_was_posted() {
    let (pull, clock) = (Pull::new(), Clock::new());
    for (severity, more) in [("high", ""), ("critical", "done()\n")] {
        pull.push(&[FILE, ("b.py", &format!("rate = sum / days\n{more}"))]);
        let script = Script::answering(move |seen| match &*seen.role {
            "code-reviewer" => answer(&[finding("a.py", 1, severity, "It divides by zero.")]),
            "security-reviewer" => answer(&[finding("b.py", 1, severity, "It can crash.")]),
            "finding-grouper" => r#"{"groups": [[1, 2]]}"#.into(),
            "verifier" => ruling("confirmed"),
            _ => answer(&[]),
        });
        let review = Review::new(pull.wire.clone(), clock.clone()).reviewer(script);
        pull.publish(&clock.run(review.gate(&Gate::new())).unwrap()).unwrap();
    }
    let [group] = &pull.review(&Script::clean()).findings[..] else { panic!("expected one group") };
    pull.forge.comment("maintainer", &format!("/review dismiss {}", group.id));
    assert_eq!(pull.review(&Script::clean()).exit_code(), 0);
}

/// Runs twice, and returns the one review that was posted. No model may be called.
#[track_caller]
fn posted_once(pull: &Pull) -> String {
    let (before, script) = (pull.forge.reviews().len(), Script::clean());
    for _ in 0..2 {
        pull.run(&script);
        assert_eq!((pull.forge.reviews().len(), script.seen().len()), (before + 1, 0));
    }
    pull.forge.reviews().pop().unwrap().body
}

#[test]
fn each_dismissal_and_each_restore_in_a_row_is_posted_once() {
    for state in [PullState::Open, PullState::Draft] {
        let pull = Pull::new();
        pull.forge.add_writer("colleague");
        pull.push(&[FILE]);
        let id = pull.run(&script()).findings.remove(0).id;
        pull.forge.set_state(state);
        for by in ["maintainer", "colleague", "maintainer"] {
            pull.forge.comment(by, &format!("/review dismiss {id} accepted Says {by}."));
            let review = posted_once(&pull);
            assert_has(&review, &format!("dismissed by {by} as accepted: Says {by}."));
            assert_lacks(&review, "NEEDS_FIXES");
            pull.forge.comment(by, &format!("/review restore {id}"));
            assert_has(&posted_once(&pull), "NEEDS_FIXES");
        }
    }
}

#[test]
fn a_dismissal_is_recorded_even_if_the_result_is_that_of_the_newest_review() {
    for state in [PullState::Open, PullState::Draft] {
        for is_restored_between in [true, false] {
            let (mut pull, id) = with_two_findings();
            pull.forge.add_writer("colleague");
            pull.forge.set_state(state);
            pull.forge.comment("maintainer", &format!("/review dismiss {id} wrong Guarded."));
            posted_once(&pull);
            if is_restored_between {
                pull.forge.comment("maintainer", &format!("/review restore {id}"));
            }
            pull.forge.comment("colleague", &format!("/review dismiss {id} accepted Rare."));
            assert_has(&posted_once(&pull), "dismissed by colleague as accepted: Rare.");

            // Every comment has been deleted.
            pull.wire.page = Some(Page::default());
            assert_has(&pull.review(&Script::clean()).withheld[0].reason, "colleague");
        }
    }
}

#[test]
fn a_dismissal_on_another_pull_request_does_not_keep_a_verdict_from_being_reused() {
    let (first, id) = with_two_findings();
    first.forge.comment("maintainer", &format!("/review dismiss {id} Guarded."));
    let second = first.another();
    assert_eq!(second.run(&Script::clean()).findings.len(), 1);
    assert!(second.run(&Script::clean()).reused.is_some());
}

#[test]
fn a_return_to_earlier_settings_is_posted_if_the_newest_review_has_another_result() {
    let mut pull = Pull::new();
    pull.push(&[FILE]);
    pull.run(&Script::finding(&[finding("a.py", 1, "medium", "Wrong.")]));
    let (lenient, strict) = (pull.settings.fail_on, "medium".parse().unwrap());
    pull.settings.fail_on = strict;
    assert_eq!(pull.run(&Script::clean()).exit_code(), 1);
    for (fail_on, verdict) in [(lenient, "**PASS"), (strict, "**NEEDS_FIXES")] {
        pull.settings.fail_on = fail_on;
        assert_has(&posted_once(&pull), verdict);
    }
}
