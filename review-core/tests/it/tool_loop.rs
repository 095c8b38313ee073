//! Turns, retries and shortened prompts.

use std::time::Duration;

use review_core::{
    Outcome,
    report::BlockerCode,
    reviewer::{Chat, ModelError, Stop, ToolCall, ToolLoop, Turn, Usage},
};

use crate::support::*;

type Played = Result<Turn, ModelError>;

fn play(repo: &Repo, turns: impl IntoIterator<Item = Played>) -> (Outcome, Vec<Chat>) {
    let model = ScriptedModel::new(turns);
    (single(review(repo, ToolLoop::new(model.clone()))), model.chats())
}

fn done() -> Turn {
    Turn::new(answer(&[]))
}

fn calling(tool: &str, times: usize) -> Turn {
    Turn::calling(vec![ToolCall::new("1", tool, r#"{"path": "calc.py"}"#); times])
}

fn counting(mut turn: Turn, input_tokens: u64) -> Played {
    turn.usage = Usage::new(input_tokens, 10);
    Ok(turn)
}

fn busy(seconds: Option<u64>) -> Played {
    Err(ModelError::Transient {
        message: "429".into(),
        retry_after: seconds.map(Duration::from_secs),
    })
}

#[test]
fn the_loop_is_attested_and_sums_its_turns() {
    let (outcome, chats) =
        play(&Repo::sample(), [counting(calling("read_file", 2), 900), counting(done(), 1100)]);
    assert_eq!((outcome.exit_code(), outcome.reviewer.attested), (0, true));
    assert_eq!((outcome.usage.usage, outcome.warnings), (Usage::new(2000, 20), vec![]));
    let tools: Vec<_> = chats[0].tools.iter().map(|tool| tool.name).collect();
    assert_eq!(tools, ["read_file", "search", "list_files"]);
    assert_eq!(chats[1].exchanges[0].results.len(), 2);
}

#[test]
fn asking_to_write_or_delegate_is_a_violation_though_no_such_tool_exists() {
    for tool in ["write_file", "Bash", "apply_patch", "Task", "spawnAgent", "mcp__x__read", "zap"] {
        let mut turn = calling(tool, 1);
        turn.text = answer(&[finding("calc.py", 2, "low", "Discarded.")]);
        let (outcome, chats) = play(&Repo::sample(), [Ok(turn), Ok(done())]);
        assert_blocked(&outcome, BlockerCode::Violation, "violation");
        assert_eq!((chats.len(), outcome.findings.len()), (1, 0));
    }
}

#[test]
fn the_last_turn_is_for_the_answer() {
    for (last, exit_code) in [(done(), 0), (calling("read_file", 1), 3)] {
        let model =
            ScriptedModel::new([calling("read_file", 1), calling("read_file", 1), last].map(Ok));
        let outcome = single(review(&Repo::sample(), ToolLoop::new(model.clone()).max_turns(3)));
        let chats = model.chats();
        assert_eq!(outcome.exit_code(), exit_code);
        assert_eq!(
            chats.iter().map(|chat| chat.must_answer).collect::<Vec<_>>(),
            [false, false, true]
        );
        assert_has(&chats[2].exchanges[1].results[0], "Give your answer now");
    }
}

#[test]
fn calls_stop_at_the_limit_of_a_turn_and_of_the_context() {
    let chats = play(&Repo::sample(), [calling("read_file", 17), done()].map(Ok)).1;
    let results = &chats[1].exchanges[0].results;
    assert_eq!(results.iter().position(|result| result.starts_with("Not run")), Some(16));

    let old = numbered(1..=3000);
    let repo = Repo::default().edit("calc.py", &old, old.replacen("= 1;", "= 0;", 1));
    let mut model = ScriptedModel::new([calling("read_file", 9), done()].map(Ok));
    model.profile.context_tokens = Some(4000);
    single(review(&repo, ToolLoop::new(model.clone())));
    let chat = model.chats().remove(1);
    assert!(chat.must_answer);
    assert!(chat.prompt.to_string().len() + chat.exchanges[0].results.concat().len() < 12_000);
}

#[test]
fn a_model_without_tools_or_schemas_gets_the_diff_alone() {
    let refusals = [Err(ModelError::ToolsUnsupported), Err(ModelError::SchemaUnsupported)];
    let (outcome, chats) = play(&Repo::sample(), refusals.clone().into_iter().chain([Ok(done())]));
    assert!(chats[0].schema.is_some() && chats[2].schema.is_none() && chats[2].tools.is_empty());
    assert_eq!(outcome.exit_code(), 0);
    assert_has(&outcome.coverage.degraded[0], "the diff alone");
    for refusal in refusals {
        let outcome = play(&Repo::sample(), [refusal.clone(), refusal]).0;
        assert_blocked(&outcome, BlockerCode::Infrastructure, "reviewer_failed");
    }
}

#[test]
fn retries_are_bounded_and_wait_as_long_as_they_are_asked() {
    let (outcome, _) = play(&Repo::sample(), [busy(Some(7)), busy(None), Ok(done())]);
    assert_eq!((outcome.exit_code(), outcome.usage.elapsed_ms), (0, 8000));

    let (outcome, chats) = play(&Repo::sample(), vec![busy(None); 9]);
    assert_blocked(&outcome, BlockerCode::Infrastructure, "reviewer_unavailable");
    assert_eq!((chats.len(), outcome.usage.elapsed_ms), (4, 3500));

    let (outcome, _) = play(&Repo::sample(), [busy(Some(86_400))]);
    let blocker = outcome.blocker.unwrap();
    assert_eq!(
        (blocker.retryable, blocker.retry_after, outcome.usage.elapsed_ms),
        (true, Some(86_400), 0)
    );

    let (outcome, chats) = play(&Repo::sample(), [Err(ModelError::Rejected("bad key".into()))]);
    assert_eq!((outcome.blocker.unwrap().retryable, chats.len()), (false, 1));
}

#[test]
fn a_cut_off_or_refused_turn_blocks_even_if_it_parses() {
    for stop in [Stop::CutOff, Stop::Refused] {
        let mut turn = done();
        turn.stop = stop;
        assert_blocked(
            &play(&Repo::sample(), [Ok(turn)]).0,
            BlockerCode::InvalidResult,
            "invalid_answer",
        );
    }
}

#[test]
fn a_prompt_that_the_server_shortened_blocks() {
    // About 36,000 bytes and 6,500 words.
    let repo = Repo::default().add("calc.py", numbered(1..=1500));
    for (counts, is_shortened) in [
        (&[4096][..], true),
        (&[3000], true),
        (&[100], true),
        (&[8192], true),
        (&[8191], true),
        (&[12_000], false),
        (&[16_384], false),
        (&[30_000, 29_000], true),
    ] {
        let (last, earlier) = counts.split_last().unwrap();
        let turns = earlier.iter().map(|&count| counting(calling("list_files", 1), count));
        let outcome = play(&repo, turns.chain([counting(done(), *last)])).0;
        let blocked = outcome.blocker.map(|b| (b.code, b.message.contains("shortened")));
        assert_eq!(
            blocked,
            is_shortened.then_some((BlockerCode::Infrastructure, true)),
            "{counts:?}"
        );
    }
    assert_has(&play(&repo, [Ok(done())]).0.warnings[0], "no token counts");
}
