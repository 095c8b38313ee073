//! Commands in a pull request's comments.

use crate::support::*;

const FILE: (&str, &str) = ("a.py", "mean = total / count\n");

/// Finds a defect, and answers any question.
fn talker() -> Script {
    Script::answering(|seen| match seen.prompt.contains("no review is wanted") {
        true => "It is wrong after all, @everyone.\n/review dismiss Fine.".into(),
        false => answer(&[quoting("a.py", 1, "high", "total / count")]),
    })
}

/// One whose finding has the thread `1-0`.
fn failing() -> Pull {
    let pull = Pull::new();
    pull.push(&[FILE]);
    pull.run(&talker());
    pull
}

/// How often the model is called in two runs, and the second one's exit code.
fn run_twice(pull: &Pull) -> (usize, u8) {
    let script = talker();
    pull.run(&script);
    let code = pull.run(&script).exit_code();
    (script.seen().len(), code)
}

#[test]
fn a_question_gets_one_inert_answer_where_it_was_asked_and_changes_no_verdict() {
    for (thread, by, body) in [
        (None, "author", "/review ask Why?"),
        (Some("1-0"), "maintainer", "/Review ask: Why?\r\n"),
        (Some("1-0"), "author", "Why, @Reviewer?"),
    ] {
        let pull = failing();
        match thread {
            Some(thread) => pull.forge.comment_in(thread, by, body),
            None => pull.forge.comment(by, body),
        }
        pull.forge.lose_next_reply();
        assert_eq!(run_twice(&pull), (1, 1));
        let [reply] = &pull.forge.replies()[..] else { panic!("{:?}", pull.replies()) };
        assert_eq!(reply.thread.as_deref(), thread);
        assert_has(&reply.body, "wrong after all");
        assert_lacks(&reply.body, "@everyone");
    }
}

#[test]
fn what_is_not_meant_for_us_or_comes_from_a_bot_is_left_alone() {
    let pull = failing();
    pull.forge.add_writer("other[bot]");
    for (by, body) in [
        ("author", "Thanks, @maintainer and @reviewers."),
        ("author", "> @reviewer said so\n\nNo."),
        ("other[bot]", "/review"),
        ("other[bot]", "/review dismiss Fine."),
    ] {
        pull.forge.comment_in("1-0", by, body);
    }
    assert_eq!((run_twice(&pull), pull.replies().len()), ((0, 1), 0));
}

#[test]
fn a_request_gets_one_fresh_review_up_to_the_cap() {
    let mut pull = failing();
    pull.cap = 2;
    for calls in [1, 1, 0] {
        pull.forge.comment("author", "/review");
        assert_eq!(run_twice(&pull), (calls, 1));
    }
    assert_eq!((pull.forge.reviews().len(), pull.replies().len()), (3, 1));
    assert_has(&pull.replies()[0], "has had its 2 requests");
}

#[test]
fn a_refused_command_is_told_why_and_cannot_flood_the_page() {
    for (by, body, why) in [
        ("stranger", "/review", "only the author and people with write access"),
        ("stranger", "/review ask Why?", "only the author and people with write access"),
        ("author", "/review dismiss Fine.", "takes write access"),
        ("maintainer", "/review dismiss Fine.", "names no finding"),
        ("maintainer", "/review dismiss 0000 Fine.", "at least the first four characters"),
        ("maintainer", "/review approve", "the commands are"),
    ] {
        let pull = failing();
        (0..5).for_each(|_| pull.forge.comment(by, body));
        assert_eq!((run_twice(&pull), pull.replies().len()), ((0, 1), 3));
        assert_has(&pull.replies()[0], why);
    }
}

#[test]
fn a_dismissal_needs_no_model_closes_its_thread_and_reaches_later_prompts() {
    for full in [false, true] {
        let mut pull = Pull::new();
        pull.settings.full = full;
        pull.push(&[FILE]);
        pull.run(&talker());
        pull.forge.comment_in("1-0", "maintainer", "/review dismiss The caller checks.");
        assert_eq!(run_twice(&pull), (0, 0));
        assert_eq!(
            pull.replies(),
            ["Closed: dismissed by maintainer as wrong: The caller checks."]
        );
        assert_eq!(pull.forge.checks().pop().unwrap().conclusion, "success");

        let script = talker();
        pull.push(&[FILE, ("b.py", "b = 1\n")]);
        assert_eq!(pull.run(&script).exit_code(), 0);
        assert_has(&script.seen()[0].prompt, "Dismissed: The caller checks.");
    }
}

#[test]
fn a_blocked_review_says_why_once_and_only_a_command_pays_for_another() {
    let (pull, mute) = (Pull::new(), Script::answering(|_| "Hm.".into()));
    pull.push(&[FILE]);
    assert!(pull.inbox().calls_for_a_review());
    assert_eq!([pull.run(&mute).exit_code(), pull.run(&mute).exit_code()], [3, 3]);
    let [notice] = &pull.replies()[..] else { panic!("{:?}", pull.replies()) };
    assert_has(notice, "**The review did not finish: ");
    assert_has(notice, "What to do: ");

    pull.forge.comment("stranger", "/review");
    assert!(!pull.inbox().calls_for_a_review());
    pull.forge.comment("author", "/review");
    assert!(pull.inbox().calls_for_a_review());
    pull.run(&mute);
    assert!(!pull.inbox().calls_for_a_review());
}
