//! The token budget, recording and replay.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
};

use review_core::{
    Review,
    change::Digest,
    flow::Recordings,
    report::BlockerCode,
    reviewer::{ReviewerError, Usage},
};

use crate::support::*;

#[derive(Clone, Default)]
pub(crate) struct Tape(Arc<Mutex<HashMap<Digest, String>>>);

#[review_core::async_trait]
impl Recordings for Tape {
    async fn load(&self, prompt: Digest) -> io::Result<Option<String>> {
        Ok(self.0.lock().unwrap().get(&prompt).cloned())
    }

    async fn store(&self, prompt: Digest, answer: &str) -> io::Result<()> {
        self.0.lock().unwrap().insert(prompt, answer.into());
        Ok(())
    }
}

mockall::mock! {
    Recordings {}
    #[review_core::async_trait]
    impl Recordings for Recordings {
        async fn load(&self, prompt: Digest) -> io::Result<Option<String>>;
        async fn store(&self, prompt: Digest, answer: &str) -> io::Result<()>;
    }
}

/// Three parts, one after another.
fn in_parts(script: &Script, max_tokens: u64) -> Review {
    let repo =
        ["a", "b", "c"].iter().fold(Repo::default(), |r, name| r.add(name, numbered(1..=300)));
    review(&repo, script.clone()).settings(settings(|s| {
        (s.max_diff_bytes, s.concurrency, s.max_tokens) = (13_000, 1, max_tokens)
    }))
}

#[test]
fn tokens_and_cost_are_summed_and_stop_a_run_that_passes_its_limit() {
    let spending = || {
        let mut script = Script::clean();
        script.usage = Usage::new(9000, 1000);
        (script.usage.cached_tokens, script.usage.cost_usd) = (500, Some(0.25));
        script
    };
    let outcome = single(in_parts(&spending(), 30_000));
    let used = outcome.usage.total;
    assert_eq!((outcome.exit_code(), used.input_tokens, used.output_tokens), (0, 27_000, 3000));
    assert_eq!((used.cached_tokens, used.cost_usd), (1500, Some(0.75)));

    let script = spending();
    let outcome = single(in_parts(&script, 19_999));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "token_budget");
    assert_eq!((script.seen().len(), outcome.usage.total.tokens()), (2, 20_000));
}

#[test]
fn a_run_that_is_estimated_to_pass_the_limit_is_refused() {
    let script = Script::clean();
    assert_blocked(&single(in_parts(&script, 5000)), BlockerCode::Infrastructure, "token_budget");
    assert!(script.seen().is_empty());
}

#[test]
fn a_replay_needs_no_model_says_so_and_proves_nothing() {
    let (tape, repo) = (Tape::default(), Repo::sample());
    let script = Script::finding(&[finding("calc.py", 2, "high", "Divides by zero.")]);
    let live = single(review(&repo, script.clone()).record(tape.clone()));
    assert!(live.reviewer.attested && !live.reviewer.replayed);
    for replay in [checks(&repo), review(&repo, script.clone()).record(tape.clone())] {
        let outcome = single(replay.replay(tape.clone()));
        assert!(outcome.reviewer.replayed && !outcome.reviewer.attested);
        assert_eq!((&outcome.findings, outcome.receipt()), (&live.findings, None));
        assert_has(&outcome.headline(), "replayed");
    }
    assert_eq!(script.seen().len(), 1);
}

#[test]
fn a_prompt_can_be_answered_offline_and_the_answer_is_still_validated() {
    let (tape, key) = (Tape::default(), Digest::of(prompt_of(checks(&Repo::sample()))));
    for (text, exit_code) in [(answer(&[]), 0), ("Fine.".into(), 3)] {
        block_on(tape.store(key, &text)).unwrap();
        assert_eq!(single(checks(&Repo::sample()).replay(tape.clone())).exit_code(), exit_code);
    }
}

#[test]
fn a_miss_blocks_unless_the_run_also_records() {
    let tape = Tape::default();
    let interrupted = Script::new(|seen| match seen.index {
        0 => Ok(seen.reply(&answer(&[]))),
        _ => Err(ReviewerError::Failed("interrupted".into())),
    });
    assert_eq!(single(in_parts(&interrupted, u64::MAX).record(tape.clone())).exit_code(), 3);

    let script = Script::clean();
    let replay = in_parts(&script, u64::MAX).replay(tape.clone());
    assert_blocked(&single(replay.clone()), BlockerCode::Infrastructure, "replay_miss");
    assert!(script.seen().is_empty());
    assert_eq!((single(replay.record(tape.clone())).exit_code(), script.seen().len()), (0, 2));

    let nobody_to_ask = checks(&Repo::sample()).replay(tape.clone()).record(tape);
    assert_blocked(&single(nobody_to_ask), BlockerCode::Infrastructure, "replay_miss");
}

#[test]
fn only_a_validated_answer_is_recorded_and_a_full_disk_blocks() {
    let unproven = Script::new(|_| Ok(review_core::reviewer::Reply::new(answer(&[]))));
    for script in [Script::answering(|_| "Fine.".into()), unproven] {
        let mut recordings = MockRecordings::new();
        recordings.expect_store().never();
        assert_eq!(single(review(&Repo::sample(), script).record(recordings)).exit_code(), 3);
    }
    let mut full = MockRecordings::new();
    full.expect_store().once().returning(|_, _| Err(io::ErrorKind::StorageFull.into()));
    let outcome = single(review(&Repo::sample(), Script::clean()).record(full));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "recording_failed");
}
