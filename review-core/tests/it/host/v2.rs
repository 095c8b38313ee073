use Family::V2;
use review_core::flow::host::Status;

use super::*;

type Edit = fn(&mut Life);

fn names(host: &Fake) -> Vec<String> {
    let name = |(_, arguments): &(u64, serde_json::Value)| {
        let [prefix, token, rest] =
            arguments["task_name"].as_str()?.splitn(3, '_').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        (prefix == "prr" && token.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| rest.to_owned())
    };
    host.spawns().iter().map(|spawn| name(spawn).unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn three_run_under_names_of_their_own_and_a_freed_slot_is_refilled_at_once() {
    let host = with_second(V2, |life| (life.ends, life.answers) = (Some(3), Some(5)));
    assert_eq!(gate(&host).await.exit_code(), 1);
    let (spawns, names) = (host.spawns(), names(&host));
    assert_eq!(spawns[..5].iter().map(|(second, _)| *second).collect::<Vec<_>>(), [0, 0, 0, 5, 20]);
    assert_eq!(names[0], "s1_code_reviewer_a1");
    assert_eq!(
        names[7..],
        ["sv_verifier_a1", "svn2_verifier_a1", "svn3_verifier_a1", "s2_code_simplifier_a1"]
    );
    for (_, arguments) in &spawns {
        let keys: BTreeSet<_> = arguments.as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(keys, ["agent_type", "fork_turns", "message", "task_name"].into());
        assert_eq!(arguments["fork_turns"], "none");
    }
    assert!(host.stops().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_answer_and_an_end_make_a_task_usable_in_either_order() {
    let edits: [Edit; 9] = [
        |life| life.answers = Some(20 + 59),
        |life| (life.retires, life.answers) = (true, Some(20 + 59)),
        |life| life.ends = Some(1700),
        // Never seen to run, but backed by its answer.
        |life| (life.retires, life.ends, life.answers) = (true, Some(0), Some(0)),
        |life| life.repeats = true,
        |life| life.chatters = true,
        |life| life.is_silent = true,
        |life| life.spawning = Spawning::StartsYetFails,
        |life| {
            (life.spawning, life.ends, life.answers) = (Spawning::StartsYetFails, Some(0), Some(0))
        },
    ];
    for (number, edit) in edits.into_iter().enumerate() {
        assert_eq!(gate(&with_second(V2, edit)).await.blocker, None, "{number}");
    }
}

#[tokio::test(start_paused = true)]
async fn anything_less_is_fatal() {
    let cases: [(Edit, _, u64); 15] = [
        (|life| life.answers = Some(20 + 60), "timeout", 80),
        // The listing shows the answer, but only an envelope carries it.
        (|life| life.answers = None, "timeout", 80),
        (|life| (life.retires, life.answers) = (true, None), "timeout", 80),
        (|life| (life.ends, life.answers) = (Some(1790), Some(1800)), "timeout", 1800),
        (|life| life.ends = None, "timeout", 1800),
        (|life| life.spawning = Spawning::Takes(1810), "timeout", 1810),
        (
            |life| (life.retires, life.ends, life.answers) = (true, Some(0), Some(1)),
            "host_failed",
            0,
        ),
        (|life| life.fails = true, "host_failed", 20),
        (|life| life.turns = Some((30, Status::Interrupted)), "host_failed", 40),
        (|life| life.turns = Some((30, Status::Running)), "host_failed", 40),
        (|life| life.spawning = Spawning::Fails, "host_failed", 0),
        (|life| life.spawning = Spawning::Returns("/root"), "host_failed", 0),
        (|life| life.contradicts = true, "invalid_answer", 20),
        (|life| (life.is_garbled, life.answers) = (true, Some(5)), "invalid_answer", 5),
        (|life| life.delegates = true, "violation", 0),
    ];
    for (number, (edit, cause, second)) in cases.into_iter().enumerate() {
        let host = with_second(V2, edit);
        let outcome = gate(&host).await;
        let found = outcome.blocker.map(|blocker| blocker.cause);
        assert_eq!(
            (found.as_deref(), outcome.usage.elapsed_ms / 1000),
            (Some(cause), second),
            "{number}"
        );
        assert!(second > 20 || host.spawns().len() <= 3, "{number} was followed by a refill");
    }
}

#[tokio::test(start_paused = true)]
async fn no_wait_crosses_a_grace_or_the_deadline() {
    for (ends, limit) in [(Some(20), 80), (None, 1800)] {
        let host = with_second(V2, |life| (life.ends, life.answers) = (ends, None));
        assert_failed(&gate(&host).await, "timeout");
        let last = host.waits().into_iter().map(|(start, timeout)| start + timeout).max();
        assert_eq!(last.unwrap().as_secs(), limit);
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_host_gets_one_retry_under_a_new_name_once_a_slot_is_free() {
    let full = Life { spawning: Spawning::IsFull, ..Life::default() };
    let host = Arc::new(Fake::new(V2, vec![Life::default(), full.clone()]));
    assert_eq!(gate(&host).await.exit_code(), 1);
    assert_eq!(names(&host)[1..3], ["s1_security_reviewer_a1", "s1_security_reviewer_a2"]);
    assert_eq!(host.spawns()[2].0, 20);

    let host = Arc::new(Fake::new(V2, vec![Life::default(), full.clone(), full]));
    assert_failed(&gate(&host).await, "host_failed");
    assert_eq!(host.spawns().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn cleanup_interrupts_only_what_is_ours_and_running() {
    let quick = Life { ends: Some(1), answers: Some(1), ..Life::default() };
    let mut host = Fake::new(V2, vec![quick]);
    host.strangers = vec![(0, "/rooted"), (0, "/other/task"), (15, "/root/stranger")];
    let host = Arc::new(host);
    assert_blocked(&gate(&host).await, BlockerCode::Violation, "violation");
    assert!(matches!(&host.stops()[..], [only] if only.ends_with("pr_test_analyzer_a1")));
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_that_cannot_be_confirmed_is_reported_with_the_first_failure() {
    let outcome =
        gate(&with_second(V2, |life| (life.ends, life.ignores_stop) = (None, true))).await;
    assert_failed(&outcome, "cleanup_failed");
    let message = outcome.blocker.unwrap().message;
    assert!(message.contains("did not finish") && message.contains("security_reviewer_a1"));

    let mut host = Fake::new(V2, Vec::new());
    host.breaks_listing = true;
    assert_failed(&gate(&Arc::new(host)).await, "cleanup_failed");
}

/// Each listing takes two seconds, so events fall between a cycle's steps.
fn slow_to_list(lives: Vec<Life>) -> Arc<Fake> {
    let mut host = Fake::new(V2, lives);
    host.listing_takes = std::time::Duration::from_secs(2);
    Arc::new(host)
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_comes_with_a_listing_backs_its_retirement() {
    let brief = Life { retires: true, ends: Some(1), answers: Some(1), ..Life::default() };
    assert_eq!(gate(&slow_to_list(vec![brief])).await.blocker, None);
}

#[tokio::test(start_paused = true)]
async fn a_last_cycle_comes_before_the_aggregate() {
    // The simplifier ends at 20 seconds, and is first seen to be usable at 22.
    let mut lives = vec![Life::default(); TASKS];
    lives[TASKS - 1].turns = Some((23, Status::Interrupted));
    assert_failed(&gate(&slow_to_list(lives)).await, "host_failed");
}
