//! Every way in which a reviewer, a judge or a repair can end the rounds.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use proptest::prelude::*;
use review_core::{
    Verdict, async_trait,
    finding::Finding,
    flow::{RepairError, Repairer, Rounds},
    report::{BlockerCode, Decision},
    reviewer::{Evidence, Reply, ReviewerError},
};

use super::{defects, run, work};
use crate::support::*;

/// What one round's reviewer, judge or repair does. Only `Repairs` leads to another round.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Act {
    Repairs,
    FindsNothing,
    Crashes,
    Hangs,
    Delegates,
    ReusesItsSession,
    OmitsCoverage,
    MisstatesCoverage,
    SeesAnEdit,
    JudgeRejectsAll,
    JudgeRejectsWithoutEvidence,
    JudgeSkipsOne,
    JudgeRepeatsOne,
    JudgeAddsOne,
    JudgeBabbles,
    JudgeCrashes,
    JudgeHangs,
    JudgeEdits,
    RepairFails,
    RepairHangs,
    RepairChangesNothing,
    RepairEmptiesTheChange,
}

/// Plays both the reviewer and the repairer from one list of acts.
#[derive(Clone)]
struct Play {
    acts: Vec<Act>,
    repo: Repo,
    repairs: Arc<Mutex<usize>>,
}

impl Play {
    fn act(&self) -> Act {
        self.acts[*self.repairs.lock().unwrap()]
    }

    fn reviewer(&self) -> Script {
        let (play, acts) = (self.clone(), self.acts.clone());
        let script = Script::new(move |seen| {
            let mut reply = seen.reply(&defects());
            match play.act() {
                Act::FindsNothing => reply = seen.reply(&answer(&[])),
                Act::Crashes => return Err(ReviewerError::Failed("crashed".into())),
                Act::Delegates => reply.evidence.as_mut().unwrap().descendants = 1,
                Act::ReusesItsSession => reply.evidence = Some(Evidence::new("execution-0")),
                Act::OmitsCoverage => {
                    reply = Reply::new(answer(&[])).with_evidence(seen.evidence())
                }
                Act::MisstatesCoverage => {
                    let line = seen.coverage_line().unwrap().replace("...c", "...d");
                    reply = Reply::new(line + "\n" + &answer(&[])).with_evidence(seen.evidence());
                }
                Act::SeesAnEdit => play.repo.write("new.py", "edited\n"),
                _ => {}
            }
            Ok(reply)
        });
        script.taking(move |seen| {
            Duration::from_secs(if acts[seen.index] == Act::Hangs { 9999 } else { 1 })
        })
    }
}

#[async_trait]
impl Repairer for Play {
    async fn judge(&self, findings: &[Finding]) -> Result<Vec<Decision>, RepairError> {
        let reject =
            |evidence| findings.iter().map(|one| Decision::reject(one, evidence)).collect();
        let mut decisions =
            vec![Decision::reject(&findings[1], "SECRET evidence"), Decision::accept(&findings[0])];
        match self.act() {
            Act::JudgeRejectsAll => decisions = reject("Guarded by the caller."),
            Act::JudgeRejectsWithoutEvidence => decisions = reject(" "),
            Act::JudgeSkipsOne => decisions.truncate(1),
            Act::JudgeRepeatsOne => decisions[1] = decisions[0].clone(),
            Act::JudgeAddsOne => {
                decisions.push(Decision::reject(&findings[0], "On second thought."))
            }
            Act::JudgeBabbles => return Err(RepairError::Invalid("not JSON".into())),
            Act::JudgeCrashes => return Err(RepairError::Failed("crashed".into())),
            Act::JudgeHangs => std::future::pending().await,
            Act::JudgeEdits => self.repo.write("new.py", "edited\n"),
            _ => {}
        }
        Ok(decisions)
    }

    async fn repair(&self, accepted: &[Finding]) -> Result<(), RepairError> {
        assert!(matches!(accepted, [one] if one.body == "SECRET first"));
        let act = self.act();
        *self.repairs.lock().unwrap() += 1;
        match act {
            Act::RepairFails => return Err(RepairError::Failed("gave up".into())),
            Act::RepairHangs => std::future::pending().await,
            Act::RepairChangesNothing => {}
            Act::RepairEmptiesTheChange => {
                self.repo.write("calc.py", "def mean(xs):\n    return 0\n");
                self.repo.remove("other.py");
            }
            _ => self.repo.write("calc.py", format!("attempt {}\n", self.repairs.lock().unwrap())),
        }
        Ok(())
    }
}

/// How an act ends a loop: the exit code, the blocker, and whether its round counts.
fn ending(act: Act, is_last_round: bool) -> (u8, Option<BlockerCode>, bool) {
    use Act::*;
    match act {
        FindsNothing | JudgeRejectsAll => (0, None, true),
        Crashes | Hangs | JudgeCrashes | JudgeHangs => {
            (3, Some(BlockerCode::Infrastructure), false)
        }
        Delegates | ReusesItsSession => (3, Some(BlockerCode::Violation), false),
        SeesAnEdit | JudgeEdits => (3, Some(BlockerCode::WorkspaceMismatch), false),
        OmitsCoverage
        | MisstatesCoverage
        | JudgeRejectsWithoutEvidence
        | JudgeSkipsOne
        | JudgeRepeatsOne
        | JudgeAddsOne
        | JudgeBabbles => (3, Some(BlockerCode::InvalidResult), false),
        _ if is_last_round => (3, Some(BlockerCode::SafetyLimit), true),
        _ => (1, None, true),
    }
}

const ENDINGS: [Act; 21] = {
    use Act::*;
    [
        FindsNothing,
        Crashes,
        Hangs,
        Delegates,
        ReusesItsSession,
        OmitsCoverage,
        MisstatesCoverage,
        SeesAnEdit,
        JudgeRejectsAll,
        JudgeRejectsWithoutEvidence,
        JudgeSkipsOne,
        JudgeRepeatsOne,
        JudgeAddsOne,
        JudgeBabbles,
        JudgeCrashes,
        JudgeHangs,
        JudgeEdits,
        RepairFails,
        RepairHangs,
        RepairChangesNothing,
        RepairEmptiesTheChange,
    ]
};

fn acts() -> impl Strategy<Value = Vec<Act>> {
    let act = prop_oneof![4 => Just(Act::Repairs), 1 => prop::sample::select(&ENDINGS[..])];
    prop::collection::vec(act, 12)
        .prop_filter("there is no session yet", |acts| acts[0] != Act::ReusesItsSession)
}

fn check(acts: Vec<Act>, max_rounds: Option<u32>) {
    let limit = max_rounds.unwrap_or(10) as usize;
    let started = 1 + acts[..limit - 1].iter().take_while(|act| **act == Act::Repairs).count();
    let (exit_code, blocker, counts) = ending(acts[started - 1], started == limit);

    let play = Play { acts, repo: work(), repairs: Arc::default() };
    let (script, rounds) = (play.reviewer(), Rounds::new(play.clone()));
    let rounds = max_rounds.into_iter().fold(rounds, Rounds::max_rounds);
    let outcome = run(review(&play.repo, script.clone()), &rounds);

    assert_eq!(
        (outcome.exit_code(), outcome.blocker.as_ref().map(|b| b.code)),
        (exit_code, blocker)
    );
    assert_eq!(outcome.verdict == Some(Verdict::Pass), exit_code == 0);
    assert_eq!((script.seen().len(), script.most_at_once(), script.running()), (started, 1, 0));
    assert_eq!(outcome.rounds.len(), started - usize::from(!counts));
    assert_eq!(*play.repairs.lock().unwrap(), started - usize::from(exit_code != 1));
    assert_eq!(outcome.findings.len(), usize::from(counts && exit_code != 0));
    assert_eq!(outcome.coverage.reviewed.len(), if counts { 2 } else { 0 });
    assert_eq!(outcome.warnings.concat().contains("the repair"), exit_code == 1);
    let snapshots: HashSet<_> = outcome.rounds.iter().map(|round| round.snapshot_id).collect();
    assert_eq!(snapshots.len(), outcome.rounds.len());
    script.seen().iter().for_each(|seen| assert_lacks(&seen.prompt, "SECRET"));
}

#[test]
fn every_ending_ends_the_second_round() {
    for act in ENDINGS {
        check([vec![Act::Repairs], vec![act; 9]].concat(), None);
    }
}

#[test]
fn a_judge_and_a_repair_get_the_time_that_was_set() {
    for act in [Act::JudgeHangs, Act::RepairHangs] {
        let play = Play { acts: vec![act], repo: work(), repairs: Arc::default() };
        let rounds = Rounds::new(play.clone()).repair_timeout(Duration::from_secs(5));
        assert_eq!(run(review(&play.repo, play.reviewer()), &rounds).usage.elapsed_ms, 6000);
    }
}

#[test]
fn round_ten_may_pass_but_is_never_repaired() {
    check(vec![Act::Repairs; 12], None);
    check([vec![Act::Repairs; 9], vec![Act::FindsNothing]].concat(), None);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_script_of_reviewer_and_repairer_keeps_the_invariants(
        acts in acts(),
        max_rounds in prop::option::of(1..=10u32),
    ) {
        check(acts, max_rounds);
    }
}
