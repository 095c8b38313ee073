//! The gate on a host's own sub-agents.

mod admission;
mod fake;
mod v1;
mod v2;

use std::{collections::BTreeSet, sync::Arc};

use fake::{Fake, Life, Spawning};
use proptest::prelude::*;
use review_core::{
    Outcome,
    flow::{Error, Gate, host::Family},
    report::BlockerCode,
};

use crate::{
    gate::for_everyone,
    support::{assert_blocked, block_on, checks, seeded},
};

/// Seven specialists, three verifiers and the simplifier.
const TASKS: usize = 11;

async fn try_gate(host: &Arc<Fake>) -> Result<Outcome, Error> {
    checks(&for_everyone()).gate_on(Arc::clone(host), &Gate::new()).await
}

/// Runs the gate, and checks what has to hold however it ends.
async fn gate(host: &Arc<Fake>) -> Outcome {
    let outcome = try_gate(host).await.unwrap();
    let heard: BTreeSet<_> = outcome.findings.iter().map(|finding| &finding.role).collect();
    match &outcome.blocker {
        Some(blocker) => {
            assert!(heard.is_empty() && outcome.gate.is_none() && outcome.exit_code() == 3);
            assert_eq!(
                host.left_running() > 0,
                blocker.cause == "cleanup_failed" && !host.breaks_listing,
                "{blocker}"
            );
        }
        None => assert_eq!((heard.len(), host.started(), host.left_running()), (8, TASKS, 0)),
    }
    assert!(host.most_at_once() <= if host.family == Family::V1 { 6 } else { 3 });
    assert!(!outcome.reviewer.attested);
    outcome
}

/// A host whose second agent lives as `edit` says.
fn with_second(family: Family, edit: impl FnOnce(&mut Life)) -> Arc<Fake> {
    let mut lives = vec![Life::default(); 2];
    edit(&mut lives[1]);
    Arc::new(Fake::new(family, lives))
}

#[track_caller]
fn assert_failed(outcome: &Outcome, cause: &str) {
    assert_blocked(outcome, BlockerCode::Infrastructure, cause);
}

/// A life whose events come in any order, and whether the gate has to accept it.
fn lives() -> impl Strategy<Value = (Life, bool)> {
    let sound =
        (1..100_u64, -40..50_i64, any::<[bool; 4]>()).prop_map(|(takes, offset, flags)| Life {
            ends: Some(takes),
            // With its notice lost, an answer is only seen when the grace is over.
            answers: Some(takes.saturating_add_signed(if flags[0] {
                offset.min(0)
            } else {
                offset
            })),
            is_silent: flags[0],
            repeats: flags[1],
            retires: flags[2],
            chatters: flags[3],
            ..Life::default()
        });
    (sound, 0..110).prop_map(|(mut life, fault)| {
        match fault {
            0 => life.answers = None,
            1 => life.ends = None,
            2 => life.answers = life.ends.map(|ends| ends + 130),
            3 => life.fails = true,
            4 => life.contradicts = true,
            5 => life.delegates = true,
            6 => life.spawning = Spawning::Fails,
            7 => life.spawning = Spawning::IsFull,
            8 => life.spawning = Spawning::StartsYetFails,
            9 => life.is_garbled = true,
            _ => return (life, true),
        }
        (life, false)
    })
}

proptest! {
    #![proptest_config(seeded(160))]

    #[test]
    fn a_host_gives_every_role_or_nothing_and_keeps_no_task(
        family in prop_oneof![Just(Family::V1), Just(Family::V2), Just(Family::V2)],
        lives in prop::collection::vec(lives(), TASKS),
    ) {
        let is_sound = lives.iter().all(|(_, is_sound)| *is_sound);
        let is_doomed = lives.iter().any(|(life, _)| {
            life.answers.is_none() || life.ends.is_none() || life.fails || life.is_garbled
                || life.spawning == Spawning::Fails
        });
        let outcome = block_on(async {
            gate(&Arc::new(Fake::new(family, lives.into_iter().map(|(life, _)| life).collect()))).await
        });
        let cause = outcome.blocker.as_ref().map(|blocker| &*blocker.cause);
        prop_assert_ne!(cause, Some("cleanup_failed"));
        prop_assert!(!is_sound || cause.is_none(), "{:?}", outcome.blocker);
        prop_assert!(!is_doomed || cause.is_some());
    }
}
