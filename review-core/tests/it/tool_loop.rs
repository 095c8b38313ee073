//! Turns, retries and shortened prompts.

use std::time::Duration;

use review_core::{
    Outcome,
    report::BlockerCode,
    reviewer::{
        Capability, Chat, Model, ModelError, Profile, Stop, Tool, ToolCall, ToolLoop, ToolSpec,
        Turn, Usage,
    },
    source::Snapshot,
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
        play(&Repo::sample(), [counting(calling("read_file", 2), 1900), counting(done(), 2100)]);
    assert_eq!((outcome.exit_code(), outcome.reviewer.attested), (0, true));
    assert_eq!((outcome.usage.total, outcome.warnings), (Usage::new(4000, 20), vec![]));
    let tools: Vec<_> = chats[0].tools.iter().map(|tool| &*tool.name).collect();
    assert_eq!(tools, ["read_file", "search", "list_files", "read_symbol", "find_references"]);
    assert_eq!(chats[1].exchanges[0].results.len(), 2);
}

#[test]
fn asking_to_write_or_delegate_is_a_violation_though_no_such_tool_exists() {
    let tools = "write_file Bash apply_patch Task spawnAgent mcp__x__read git_commit search_replace \
        container.exec powershell code_interpreter";
    let mut on_server = calling("zap", 1);
    on_server.calls[0].ran_on_server = true;
    for mut turn in tools.split(' ').map(|tool| calling(tool, 1)).chain([on_server]) {
        turn.text = answer(&[finding("calc.py", 2, "low", "Discarded.")]);
        let (outcome, chats) = play(&Repo::sample(), [Ok(turn), Ok(done())]);
        assert_blocked(&outcome, BlockerCode::Violation, "violation");
        assert_eq!(chats.len(), 1);
        assert_lacks(&outcome.to_json(), "Discarded.");
    }
}

#[test]
fn an_invented_tool_that_only_reads_does_not_exist() {
    let reading = ["git_log", "repo_browser.print_tree", "get_commit_message"];
    for tool in reading.into_iter().chain(["finish", "task_complete", "finalMessage"]) {
        let (outcome, chats) = play(&Repo::sample(), [calling(tool, 1), done()].map(Ok));
        assert_eq!((outcome.exit_code(), outcome.reviewer.attested), (0, true), "{tool}");
        assert_has(&chats[1].exchanges[0].results[0], "no such tool");
    }
}

#[test]
fn the_last_turn_is_for_the_answer_and_a_call_in_it_is_sent_back() {
    let read = || calling("read_file", 1);
    for (rest, exit_code, turns) in
        [(vec![done()], 0, 3), (vec![read(), done()], 0, 4), (vec![read()], 3, 5)]
    {
        let model = ScriptedModel::new([read(), read()].into_iter().chain(rest).map(Ok));
        let outcome = single(review(&Repo::sample(), ToolLoop::new(model.clone()).max_turns(3)));
        let chats = model.chats();
        assert_eq!((outcome.exit_code(), chats.len()), (exit_code, turns));
        assert_eq!(chats.iter().position(|chat| chat.must_answer), Some(2));
        assert_has(&chats[2].exchanges[1].results[0], "Give your answer now");
        let late = chats.iter().flat_map(|chat| chat.exchanges.get(2));
        late.for_each(|exchange| assert_has(&exchange.results[0], "no call is left"));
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
fn passing_faults_are_ridden_out_for_minutes_within_the_deadline() {
    let (outcome, _) = play(&Repo::sample(), [busy(Some(7)), Ok(done())]);
    assert!(outcome.exit_code() == 0 && (7000..7100).contains(&outcome.usage.elapsed_ms));

    let outage = || vec![busy(None); 12].into_iter().chain([Ok(done())]);
    let waits = [(); 3].map(|()| play(&Repo::sample(), outage()).0).map(|outcome| {
        assert_eq!(outcome.exit_code(), 0);
        outcome.usage.elapsed_ms
    });
    assert!(waits[0] > 100_000 && waits != [waits[0]; 3], "{waits:?}");

    let unreachable = Err(ModelError::Unreachable("refused".into()));
    for (fault, timeout, seconds) in
        [(busy(None), 1800, 300..331), (busy(None), 60, 30..60), (unreachable, 1800, 10..27)]
    {
        let review = review(&Repo::sample(), ToolLoop::new(ScriptedModel::new([fault])));
        let outcome =
            single(review.settings(settings(|s| s.timeout = Duration::from_secs(timeout))));
        assert_blocked(&outcome, BlockerCode::Infrastructure, "reviewer_unavailable");
        assert!(seconds.contains(&(outcome.usage.elapsed_ms / 1000)), "{}", outcome.usage);
    }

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
fn a_full_window_drops_the_older_results_and_never_the_diff() {
    let repo = Repo::sample()
        .keep("old.txt", "older words\n".repeat(200))
        .keep("new.txt", "newer words\n");
    let read = |path: &str| {
        Turn::calling(vec![ToolCall::new("1", "read_file", format!(r#"{{"path": "{path}"}}"#))])
    };
    let mut stopped = Turn::new("");
    stopped.stop = Stop::WindowFull;
    let full = Err(ModelError::WindowFull("too long".into()));
    for overflow in [full.clone(), Ok(stopped), counting(done(), 1500)] {
        let reads = [counting(read("old.txt"), 2000), counting(read("new.txt"), 3000)];
        let (outcome, chats) =
            play(&repo, reads.into_iter().chain([overflow, counting(done(), 2100)]));
        assert_eq!((outcome.exit_code(), chats.len()), (0, 4));
        assert_has(&outcome.warnings[0], "without 1 older tool result");
        let (first, last) = (chats[0].prompt.to_string(), chats[3].prompt.to_string());
        assert!(last.starts_with(&first) && chats[3].must_answer && chats[3].exchanges.is_empty());
        assert_has(&last, "newer words");
        assert_lacks(&last, "older words");
    }
    let (outcome, chats) = play(&repo, [Ok(read("old.txt")), full]);
    assert_eq!((outcome.exit_code(), chats.len()), (3, 3));
    assert_has(&outcome.blocker.unwrap().message, "context_tokens");
}

#[test]
fn a_restarted_chat_quotes_the_latest_results_without_the_instructions_among_them() {
    let repo = Repo::default().add("calc.py", "x = 1\n");
    let full = Err(ModelError::WindowFull("too long".into()));
    // The last call comes too late, so its result is a correction.
    let calls = [2, 2, 1].map(|times| Ok(calling("read_file", times)));
    let model = ScriptedModel::new(calls.into_iter().chain([full, Ok(done())]));
    single(review(&repo, ToolLoop::new(model.clone()).max_turns(3)));

    let prompt = model.chats()[4].prompt.to_string();
    let quoted = "```text\nread_file {\"path\": \"calc.py\"}\n```\n```text\ncalc.py, 1 line\n1 x = 1\n```\n\n\n";
    assert_has(&prompt, &format!("examine.\n\n{quoted}{quoted}Your last message cannot be used"));
}

type Count = fn(u64) -> u64;

/// A model whose count of a prompt is up to a function of its bytes.
struct Counter(Count);

#[review_core::async_trait]
impl Model for Counter {
    fn profile(&self) -> Profile {
        Profile::new("counter")
    }

    async fn turn(&self, chat: &Chat) -> Played {
        counting(done(), self.0(chat.prompt.to_string().len() as u64))
    }
}

#[test]
fn a_shortened_prompt_blocks_and_an_honest_count_does_not() {
    const BYTES: u64 = 15_000;
    let repo = |padding: usize| {
        Repo::default().add(
            "calc.py",
            "total = price_of(an_item) + a_fee;\n".repeat(200) + &"x".repeat(padding),
        )
    };
    let repo = repo(BYTES as usize + 1 - prompt_of(checks(&repo(1))).len());
    let counts: [(Count, bool); 8] = [
        (|bytes| bytes / 3, false),
        (|bytes| bytes / 4, false),
        (|bytes| bytes * 4096 / BYTES, false),
        (|_| 4096, false),
        (|bytes| (bytes / 3).min(4096), true),
        (|bytes| bytes / 6, true),
        (|bytes| bytes / 8, true),
        (|_| 100, true),
    ];
    for (index, (count, is_shortened)) in counts.into_iter().enumerate() {
        let blocker = single(review(&repo, ToolLoop::new(Counter(count)))).blocker;
        let blocked = blocker.map(|blocker| (blocker.code, blocker.message.contains("shortened")));
        assert_eq!(blocked, is_shortened.then_some((BlockerCode::Infrastructure, true)), "{index}");
    }
    for count in [|_| 0, |_| 4096] {
        assert_has(
            &single(review(&repo, ToolLoop::new(Counter(count)))).warnings[0],
            "no token counts",
        );
    }
    let shrinking = [counting(calling("list_files", 1), 30_000), counting(done(), 29_000)];
    assert_has(&play(&repo, shrinking).0.blocker.unwrap().message, "shortened");
}

/// A model that reads a long file, and answers only once it has seen the end of that file.
struct Reader(Count);

#[review_core::async_trait]
impl Model for Reader {
    fn profile(&self) -> Profile {
        Profile::new("reader")
    }

    async fn turn(&self, chat: &Chat) -> Played {
        let results = chat.exchanges.iter().map(|exchange| exchange.results.concat());
        let text = chat.prompt.to_string() + &String::from_iter(results);
        let read = ToolCall::new("1", "read_file", r#"{"path": "long.txt"}"#);
        let turn = if text.contains("the very end") { done() } else { Turn::calling(vec![read]) };
        counting(turn, self.0(text.len() as u64))
    }
}

fn with_long_file() -> Repo {
    Repo::sample()
        .keep("long.txt", format!("{}\n", "a b c d ".repeat(10)).repeat(150) + "the very end\n")
}

#[test]
fn made_up_token_counts_do_not_end_the_tool_calls() {
    let counts: [Count; 3] = [|_| 10, |bytes| bytes / 1000, |_| 3000];
    for count in counts {
        let outcome = single(review(&with_long_file(), ToolLoop::new(Reader(count))));
        assert_eq!(outcome.exit_code(), 0, "{:?}", outcome.blocker);
        assert_has(&outcome.warnings[0], "would go unnoticed");
    }
}

#[test]
fn a_window_that_ends_the_tool_calls_is_named_as_the_cause() {
    let counts: [Count; 2] = [|bytes| (bytes / 3).min(3000), |bytes| bytes.min(3000)];
    for count in counts {
        let outcome = single(review(&with_long_file(), ToolLoop::new(Reader(count))));
        let message = outcome.blocker.unwrap().message;
        assert_has(&message, "it counted 3000 tokens");
        assert_lacks(&message, "all of its turns");
    }
}

#[test]
fn the_turns_are_blamed_only_when_they_ran_out() {
    let read = || Ok(calling("read_file", 1));
    let model = ScriptedModel::new([read()]);
    let outcome = single(review(&Repo::sample(), ToolLoop::new(model).max_turns(2)));
    assert_has(&outcome.blocker.unwrap().message, "all of its turns");

    let slip = || Ok(Turn::new("Looks good!"));
    let outcome = play(&Repo::sample(), [slip(), slip(), read()]).0;
    assert_has(&outcome.blocker.unwrap().message, "asked to correct its answer");
}

struct Tracker;

#[review_core::async_trait]
impl Tool for Tracker {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("read_ticket", "Reads a ticket.", serde_json::json!({"type": "object"}))
    }

    fn capability(&self) -> Capability {
        Capability::Observe
    }

    async fn call(&self, _: &str, _: &dyn Snapshot) -> Result<String, String> {
        Ok("The ticket's text.".into())
    }
}

#[test]
fn a_clone_keeps_the_tools_and_the_turn_limit() {
    let model = ScriptedModel::new([calling("read_ticket", 1), done()].map(Ok));
    let original = ToolLoop::new(model.clone()).tool(Tracker).max_turns(2);
    assert_eq!(single(review(&Repo::sample(), original.clone())).exit_code(), 0);
    let last = model.chats().remove(1);
    assert_has(&last.exchanges[0].results[0], "The ticket's text.");
    assert!(last.must_answer);
}
