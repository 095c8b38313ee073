use std::time::Duration;

use proptest::prelude::*;
use review_core::{
    flow::Error,
    report::BlockerCode,
    reviewer::{Reply, ReviewerError},
};

use super::*;
use crate::{
    cost::Tape,
    support::{assert_blocked, block_on, checks, seeded, settings},
};

const MINUTE: Duration = Duration::from_secs(60);

fn one_important() -> Script {
    confirming(&[(CODE, on_sample("high", "It divides by zero."))])
}

fn minutes(outcome: &Outcome) -> u64 {
    outcome.usage.elapsed_ms / 60_000
}

#[tokio::test(start_paused = true)]
async fn the_gate_needs_a_model() {
    let result = checks(&Repo::sample()).gate(&Gate::new()).await;
    assert!(matches!(result, Err(Error::Settings(_))));
}

#[tokio::test(start_paused = true)]
async fn an_empty_diff_is_guarded_and_is_no_pass() {
    let script = Script::clean();
    let outcome = gate(&Repo::default(), &script).await;
    assert_eq!((outcome.verdict, outcome.exit_code(), script.seen().len()), (None, 0, 0));
    assert!(outcome.skipped.unwrap().contains("no committed changes"));

    let moving = Repo::default();
    let editor = moving.clone();
    let moving = moving.with(move |_| editor.write("late.txt", "x\n"));
    assert_blocked(
        &gate(&moving, &script).await,
        BlockerCode::WorkspaceMismatch,
        "workspace_changed",
    );
}

#[tokio::test(start_paused = true)]
async fn six_run_at_once_and_a_freed_slot_is_refilled_at_once() {
    let script = Script::clean().taking(|seen| MINUTE * [9, 1, 9, 9, 9, 9, 8, 2][seen.index]);
    let outcome = gate(&for_everyone(), &script).await;
    assert_eq!((script.most_at_once(), minutes(&outcome)), (6, 9 + 2));
}

#[tokio::test(start_paused = true)]
async fn each_stage_has_its_own_deadline() {
    for (role, limit) in [(CODE, 30), (VERIFIER, 10), (SIMPLIFIER, 10)] {
        for (taken, is_late) in
            [(MINUTE * limit - MINUTE / 60, false), (MINUTE * limit, true), (MINUTE * 99, true)]
        {
            let script = one_important().taking(move |seen| taken * u32::from(seen.role == role));
            let generous = settings(|settings| settings.timeout = MINUTE * 600);
            let review = review(&Repo::sample(), script.clone()).settings(generous);
            let outcome = review.gate(&Gate::new()).await.unwrap();
            assert_eq!(outcome.blocker.is_some(), is_late, "{role}");
            if is_late {
                assert_blocked(&outcome, BlockerCode::Infrastructure, "timeout");
                assert_eq!((minutes(&outcome), script.running()), (limit.into(), 0));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn progress_does_not_reset_a_deadline() {
    let one_by_one = settings(|settings| settings.concurrency = 1);
    let review =
        review(&for_everyone(), Script::clean().taking(|_| MINUTE * 7)).settings(one_by_one);
    let outcome = review.gate(&Gate::new()).await.unwrap();
    assert_blocked(&outcome, BlockerCode::Infrastructure, "timeout");
    assert_eq!(minutes(&outcome), 30);
}

#[tokio::test(start_paused = true)]
async fn the_time_for_verifying_grows_with_the_findings() {
    let repo = Repo::default().add("a.py", crate::support::numbered(1..=400));
    let verifying = async |findings: u32, each: u32| {
        let found =
            (0..findings).map(|number| (CODE, finding("a.py", 1 + 9 * number, "high", "Wrong.")));
        let script = confirming(&Vec::from_iter(found));
        gate(&repo, &script.taking(move |seen| MINUTE * each * u32::from(seen.role == VERIFIER)))
            .await
    };
    let many = verifying(40, 9).await;
    assert_eq!((many.exit_code(), minutes(&many)), (1, 63));

    let outcome = verifying(3, 11).await;
    assert_blocked(&outcome, BlockerCode::Infrastructure, "timeout");
    assert_eq!((minutes(&outcome), outcome.withheld.len()), (10, 0));
}

#[tokio::test(start_paused = true)]
async fn one_bad_answer_cancels_the_rest() {
    type Fault = fn(&str) -> String;
    let invalid = (BlockerCode::InvalidResult, "invalid_answer");
    let cases: [(Fault, _); 7] = [
        (|_| String::new(), invalid),
        (|_| answer(&[]), invalid),
        (|line| format!("Hello.\n{line}\n{}", answer(&[])), invalid),
        (|line| format!("{}\n{}", line.replace(SECURITY, CODE), answer(&[])), invalid),
        (|line| format!("{}\n{}", line.replace("bbb...", "ddd..."), answer(&[])), invalid),
        (|line| format!("{line}0\n{}", answer(&[])), invalid),
        (
            |_| format!("FATAL_COVERAGE_ERROR {SECURITY}: no packet"),
            (BlockerCode::Infrastructure, "fatal_coverage_error"),
        ),
    ];
    for (fault, (code, cause)) in cases {
        let script = Script::new(move |seen| match &*seen.role {
            SECURITY => Ok(Reply::new(fault(seen.coverage_line().unwrap()))),
            _ => Ok(seen.reply(&answer(&[]))),
        });
        let script =
            script.unattested().taking(|seen| MINUTE * if seen.role == SECURITY { 1 } else { 5 });
        let outcome = gate(&for_everyone(), &script).await;
        assert_blocked(&outcome, code, cause);
        assert_eq!((minutes(&outcome), script.running(), script.seen().len()), (1, 0, 6));
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_during_the_last_stage_blocks() {
    for (last, severity) in [(SIMPLIFIER, "low"), (VERIFIER, "critical")] {
        let repo = Repo::sample();
        let editor = repo.clone();
        let script = Script::answering(move |seen| {
            if seen.role == last {
                editor.write("calc.py", "changed\n");
            }
            match &*seen.role {
                VERIFIER => ruling("confirmed"),
                _ => answer(&[proven(on_sample(severity, "It divides by zero."))]),
            }
        });
        let outcome = gate(&repo, &script).await;
        assert_blocked(&outcome, BlockerCode::WorkspaceMismatch, "workspace_changed");
        assert!(outcome.findings.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn every_role_reads_every_part_and_a_verifier_sees_the_right_one() {
    let code: String = (1..=3000).map(|n| format!("call_number_{n}()\n")).collect();
    let repo = Repo::default().add("big.py", code);
    let script = confirming(&[(CODE, finding("big.py", 2900, "high", "It is never defined."))]);
    let small = settings(|settings| settings.max_diff_bytes = 40_000);
    let outcome = review(&repo, script.clone()).settings(small).gate(&Gate::new()).await.unwrap();
    assert_eq!((outcome.exit_code(), outcome.findings.len()), (1, 1));
    for role in outcome.gate.unwrap().roles {
        let own: Vec<_> = script.seen().into_iter().filter(|seen| seen.role == role).collect();
        let lines: usize =
            own.iter().map(|seen| seen.prompt.matches("+call_number_").count()).sum();
        assert!(own.len() > 1 && lines == 3000, "{role}");
    }
    assert!(verifiers(&script)[0].prompt.contains("+call_number_2901()"));
    assert!(script.seen().iter().all(|seen| seen.prompt.len() <= 40_000));
}

#[tokio::test(start_paused = true)]
async fn an_unreviewed_file_blocks_even_where_partial_reviews_are_allowed() {
    let repo = Repo::sample().add("hidden.py", "x\0");
    let lenient = settings(|settings| settings.allow_partial = true);
    let outcome =
        review(&repo, one_important()).settings(lenient).gate(&Gate::new()).await.unwrap();
    assert_blocked(&outcome, BlockerCode::Infrastructure, "unreviewed_files");
    assert_eq!(outcome.findings.len(), 1);
    let asks_for_a_pass =
        |outcome: &Outcome| outcome.recommended_action().concat().contains("previous");
    assert!(!asks_for_a_pass(&outcome));
    assert!(asks_for_a_pass(&gate(&Repo::sample(), &one_important()).await));
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_gate_resumes_from_its_recording() {
    let (repo, tape, gate) = (for_everyone(), Tape::default(), Gate::new());
    let stuck = one_important().taking(|seen| MINUTE * 20 * u32::from(seen.role == SECURITY));
    let first = review(&repo, stuck.clone()).record(tape.clone());
    assert!(tokio::time::timeout(MINUTE, first.gate(&gate)).await.is_err());
    assert_eq!(stuck.running(), 0);
    let missed = checks(&repo).replay(tape.clone()).gate(&gate).await.unwrap();
    assert_blocked(&missed, BlockerCode::Infrastructure, "replay_miss");

    let script = one_important();
    let second = review(&repo, script.clone()).record(tape.clone()).replay(tape.clone());
    let resumed = second.gate(&gate).await.unwrap();
    assert_eq!(roles(&script), [SECURITY, VERIFIER, SIMPLIFIER]);
    assert!(resumed.reviewer.replayed && !resumed.reviewer.attested && resumed.exit_code() == 1);
    assert_eq!(checks(&repo).replay(tape).gate(&gate).await.unwrap().findings, resumed.findings);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Answers,
    Crashes,
    IsLost,
    RepeatsAnExecution,
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_pool_gives_every_role_or_nothing(
        slots in 1..8_usize,
        fates in prop::collection::vec(
            (0..200_u64, prop_oneof![
                30 => Just(Fate::Answers),
                1 => Just(Fate::Crashes),
                1 => Just(Fate::IsLost),
                1 => Just(Fate::RepeatsAnExecution),
            ]),
            11,
        ),
    ) {
        // Seven specialists, the grouper, a verifier, the simplifier and the grouper again.
        // The first has no one to repeat.
        let mut fates = fates;
        fates[0].0 = 0;
        if fates[0].1 == Fate::RepeatsAnExecution {
            fates[0].1 = Fate::Answers;
        }
        // The gate can do without the grouper, but not with one that breaks the rules.
        let is_harmless = |index, fate| fate == Fate::Answers || matches!(index, 7 | 10) && fate != Fate::RepeatsAnExecution;
        let is_sound = fates.iter().enumerate().all(|(index, (_, fate))| is_harmless(index, *fate));
        let delays = fates.clone();
        let script = Script::new(move |seen| {
            let text = match &*seen.role {
                VERIFIER => ruling("confirmed"),
                role => answer(&[on_sample("high", "It divides by zero."), on_sample("low", role)]),
            };
            match fates[seen.index].1 {
                Fate::Crashes => Err(ReviewerError::Failed("it crashed".into())),
                Fate::RepeatsAnExecution => Ok(Seen { index: 0, ..seen.clone() }.reply(&text)),
                _ => Ok(seen.reply(&text)),
            }
        })
        .taking(move |seen| match delays[seen.index] {
            (_, Fate::IsLost) => MINUTE * 1000,
            (seconds, _) => Duration::from_secs(seconds),
        });
        let outcome = block_on(async {
            let review = review(&for_everyone(), script.clone());
            review.settings(settings(|settings| settings.concurrency = slots)).gate(&Gate::new()).await
        })
        .unwrap();

        prop_assert_eq!(script.running(), 0);
        prop_assert!(script.most_at_once() <= slots);
        prop_assert_eq!(outcome.blocker.is_none(), is_sound);
        prop_assert_eq!(outcome.gate.is_some(), is_sound);
        let heard: std::collections::BTreeSet<_> = outcome.findings.iter().flat_map(|finding| finding.roles()).collect();
        prop_assert_eq!(heard.len(), if is_sound { 8 } else { 0 });
    }
}
