use Family::V1;

use super::*;

#[tokio::test(start_paused = true)]
async fn six_run_and_each_is_closed_as_it_answers() {
    let host = with_second(V1, |life| life.ends = Some(5));
    assert_eq!(gate(&host).await.exit_code(), 1);
    let spawns = host.spawns();
    let seconds: Vec<_> = spawns.iter().map(|(second, _)| *second).collect();
    assert_eq!(seconds, [0, 0, 0, 0, 0, 0, 5, 25, 25, 25, 45]);
    assert_eq!((host.stops().len(), &*host.stops()[0]), (TASKS, "agent-1"));
    assert_eq!(Vec::from_iter(spawns[0].1.as_object().unwrap().keys()), ["agent_type", "message"]);
    assert_eq!(spawns[0].1["agent_type"], "code-reviewer");
}

#[tokio::test(start_paused = true)]
async fn a_full_host_delays_a_role_and_drops_none() {
    let host = with_second(V1, |life| life.spawning = Spawning::IsFull);
    assert_eq!(gate(&host).await.exit_code(), 1);
    assert_eq!(host.spawns()[2].0, 20);

    let always_full = vec![Life { spawning: Spawning::IsFull, ..Life::default() }];
    assert_failed(&gate(&Arc::new(Fake::new(V1, always_full))).await, "host_failed");
}

#[tokio::test(start_paused = true)]
async fn one_failure_closes_all() {
    type Edit = fn(&mut Life);
    let cases: [(Edit, _); 7] = [
        (|life| life.fails = true, "host_failed"),
        (|life| life.spawning = Spawning::Fails, "host_failed"),
        (|life| life.answers = None, "invalid_answer"),
        (|life| life.is_garbled = true, "invalid_answer"),
        (|life| life.contradicts = true, "invalid_answer"),
        (|life| life.ends = Some(1800), "timeout"),
        (|life| life.spawning = Spawning::Takes(1810), "timeout"),
    ];
    for (edit, cause) in cases {
        assert_eq!(gate(&with_second(V1, edit)).await.blocker.unwrap().cause, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_cannot_be_closed_is_reported_with_the_first_failure() {
    let edits: [fn(&mut Life); 3] = [
        |life| (life.ends, life.ignores_stop) = (None, true),
        |life| life.spawning = Spawning::Takes(9999),
        |life| life.spawning = Spawning::Returns("agent-0"),
    ];
    for (edit, first) in
        edits.into_iter().zip(["did not finish", "did not finish", "no new agent id"])
    {
        let outcome = gate(&with_second(V1, edit)).await;
        assert_failed(&outcome, "cleanup_failed");
        assert!(outcome.blocker.unwrap().message.contains(first));
    }
}

#[tokio::test(start_paused = true)]
async fn waits_that_return_at_once_are_paced() {
    for family in [V1, Family::V2] {
        let mut host = Fake::new(family, Vec::new());
        host.is_restless = true;
        let host = Arc::new(host);
        let outcome = gate(&host).await;
        assert_eq!(outcome.exit_code(), 1);
        assert!(host.waits().len() as u64 <= outcome.usage.elapsed_ms / 100 + TASKS as u64);
    }
}

#[tokio::test(start_paused = true)]
async fn a_moved_workspace_does_not_hide_a_failed_cleanup() {
    let repo = for_everyone();
    let editor = repo.clone();
    let repo = repo.with(move |_| editor.write("late.txt", "x\n"));
    let host = with_second(V1, |life| life.ignores_stop = true);
    assert_failed(&checks(&repo).gate_on(host, &Gate::new()).await.unwrap(), "cleanup_failed");
}
