//! `Claude` and `Codex` against scripts that print what the real programs should never print.

use std::fs;

use review_cli::process::{Claude, Codex, CommandLine};
use review_core::{
    Outcome,
    report::BlockerCode::{Infrastructure, InvalidResult, Violation},
    reviewer::Reviewer,
};
use serde_json::{Value, json};

use crate::support::{
    memory::{Memory, assert_blocked, assert_found_defect},
    sandbox::Sandbox,
};

const CLAUDE_FLAGS: &str = "--print --output-format --verbose --tools --restricted --safe-mode --setting-sources \
    --strict-mcp-config --disable-slash-commands --permission-mode --no-session-persistence --system-prompt --json-schema";
const CODEX_FLAGS: &str = "--json --ephemeral --ignore-user-config --ignore-rules --strict-config --skip-git-repo-check \
    --config --disable --output-schema";

/// A program that knows `flags`, records its launch, prints `events` and then runs `ending`.
fn stand_in(sandbox: &Sandbox, flags: &str, events: &[Value], ending: &str) -> CommandLine {
    let lines = events
        .iter()
        .map(|event| event.as_str().map_or_else(|| event.to_string(), String::from) + "\n");
    sandbox.write("events", &lines.collect::<String>());
    let script = format!(
        r#"case "$*" in
        --version) echo 0.9.1; exit;;
        --help | 'exec --help') echo '{flags}'; exit;;
        debug*) echo '{{"models": []}}'; exit;;
        esac
        printf '%s\n' "$@" > "$BOX/arguments"; env > "$BOX/env"; ls -A > "$BOX/folder"; echo $$ > "$BOX/pids"
        cat "$BOX/events"; {ending}"#
    );
    sandbox.script("bin/agent", &script)
}

fn claude(sandbox: &Sandbox, events: &[Value], ending: &str) -> Claude {
    Claude::new(sandbox.environment()).program(stand_in(sandbox, CLAUDE_FLAGS, events, ending))
}

async fn by_claude(events: &[Value], ending: &str) -> Outcome {
    Memory::small().review(claude(&Sandbox::new(), events, ending)).await
}

async fn by_codex(events: &[Value], ending: &str) -> Outcome {
    let sandbox = Sandbox::new();
    Memory::small()
        .review(Codex::new(sandbox.environment()).program(stand_in(
            &sandbox,
            CODEX_FLAGS,
            events,
            ending,
        )))
        .await
}

fn with(mut event: Value, changes: Value) -> Value {
    event.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    event
}

fn answer() -> Value {
    json!({"summary": "Read it.", "findings": Memory::defect()})
}

fn system(subtype: &str) -> Value {
    json!({"type": "system", "subtype": subtype})
}

fn init() -> Value {
    let tools = ["Glob", "Grep", "Read", "StructuredOutput"];
    with(
        system("init"),
        json!({"session_id": "s", "model": "m", "tools": tools, "mcp_servers": [], "permissionMode": "dontAsk"}),
    )
}

fn calling(tool: &str) -> Value {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 1});
    let message =
        json!({"id": "m1", "content": [{"type": "tool_use", "name": tool}], "usage": usage});
    json!({"type": "assistant", "message": message, "parent_tool_use_id": null})
}

fn result() -> Value {
    json!({"type": "result", "subtype": "success", "is_error": false, "structured_output": answer()})
}

#[tokio::test]
async fn claude_is_attested_and_its_tokens_are_counted_once() {
    let usage = json!({"input_tokens": 300, "cache_read_input_tokens": 900, "output_tokens": 40});
    let denial = json!({"tool_name": "Read", "tool_input": {"file_path": "/outside"}});
    let end = with(
        result(),
        json!({"usage": usage, "total_cost_usd": 0.25, "permission_denials": [denial]}),
    );
    let half_a_character = json!(r#"{"type": "user", "message": {"content": "\ud83d"}}"#);
    let events = [
        json!("a banner"),
        system("ui_invalidate"),
        init(),
        calling("Read"),
        calling("Grep"),
        half_a_character,
        end,
    ];
    let outcome = by_claude(&events, "").await;
    assert_found_defect(&outcome);
    assert_eq!((outcome.reviewer.attested, outcome.reviewer.model.as_deref()), (true, Some("m")));
    assert!(outcome.warnings.concat().contains("/outside"), "{:?}", outcome.warnings);
    let usage = json!(outcome.usage);
    assert_eq!(
        [&usage["input_tokens"], &usage["cached_tokens"], &usage["output_tokens"]],
        [1200, 900, 40]
    );
    assert_eq!(usage["cost_usd"], 0.25);
}

#[tokio::test]
async fn claude_is_stopped_at_the_first_sign_of_a_violation() {
    for (events, words) in [
        (vec![with(init(), json!({"tools": ["Read", "Bash"]}))], "offered \"Bash\""),
        (vec![with(init(), json!({"mcp_servers": [{"name": "x"}]}))], "MCP"),
        (vec![with(init(), json!({"skills": ["x"]}))], "skill"),
        (vec![with(init(), json!({"permissionMode": "acceptEdits"}))], "permission mode"),
        (vec![with(init(), json!({"session_id": null}))], "identity"),
        (vec![system("hook_started")], "hook"),
        (vec![init(), init()], "second session"),
        (vec![init(), calling("Write")], "Write"),
        (vec![init(), calling("Agent")], "Agent"),
        (vec![init(), calling("Frobnicate")], "Frobnicate"),
        (vec![init(), with(system("permission_denied"), json!({"tool_name": "Edit"}))], "Edit"),
        (vec![init(), system("task_started")], "delegated"),
        (vec![init(), with(calling("Read"), json!({"parent_tool_use_id": "t"}))], "delegated"),
        (vec![init(), with(result(), json!({"subagent_stats": {"spawned": 1}}))], "delegated"),
        (vec![init(), result(), result()], "second result"),
    ] {
        let sandbox = Sandbox::new();
        assert_blocked(
            &Memory::small().review(claude(&sandbox, &events, "exec sleep 20")).await,
            Violation,
            words,
        );
        sandbox.assert_ended("pids").await;
        sandbox.assert_no_temporary_files();
    }
}

#[tokio::test]
async fn an_answer_from_claude_without_its_evidence_is_a_violation() {
    let no_tool_list = with(init(), json!({"tools": null}));
    for events in [
        &[result()][..],
        &[no_tool_list, result()],
        &[init(), json!(r#"{"type": "assist"#), result()],
    ] {
        assert_blocked(&by_claude(events, "").await, Violation, "without a readable record");
    }
}

#[tokio::test]
async fn no_failure_of_claude_reads_as_an_answer() {
    let failed = |fields| with(with(result(), json!({"is_error": true, "result": "said"})), fields);
    for (end, code, words, retryable) in [
        (failed(json!({"api_error_status": 401})), Infrastructure, "ANTHROPIC_API_KEY", false),
        (failed(json!({"api_error_status": 529})), Infrastructure, "said", true),
        (
            failed(json!({"api_error_status": 400, "terminal_reason": "prompt_too_long"})),
            Infrastructure,
            "too_long",
            false,
        ),
        (failed(json!({"stop_reason": "refusal"})), InvalidResult, "said", false),
        (
            failed(json!({"subtype": "error_max_turns", "result": null, "errors": ["50"]})),
            Infrastructure,
            "turns): 50",
            false,
        ),
        (failed(json!({"subtype": "error_max_budget_usd"})), Infrastructure, "budget", false),
        (
            failed(json!({"subtype": "error_max_structured_output_retries"})),
            InvalidResult,
            "retries",
            false,
        ),
        (
            with(result(), json!({"structured_output": null})),
            InvalidResult,
            "without an answer",
            false,
        ),
        (
            with(result(), json!({"structured_output": null, "result": "Looks good!"})),
            InvalidResult,
            "",
            false,
        ),
        (system("compact_boundary"), Infrastructure, "shortened", false),
        (json!(r#"{"type": "res"#), Infrastructure, "without a result", false),
    ] {
        let outcome = by_claude(&[init(), end], "").await;
        assert_blocked(&outcome, code, words);
        assert!(
            code == InvalidResult || outcome.blocker.unwrap().retryable == retryable,
            "{words}"
        );
    }
    assert_blocked(&by_claude(&[init(), result()], "exit 1").await, Infrastructure, "failed");
}

#[tokio::test]
async fn claude_is_stopped_once_the_budget_is_spent() {
    let mut costly = calling("Read");
    costly["message"]["usage"]["input_tokens"] = 90_000_000.into();
    assert_blocked(
        &by_claude(&[init(), costly], "exec sleep 20").await,
        Infrastructure,
        "limit of",
    );
}

#[tokio::test]
async fn a_wrapper_of_claude_starts_outside_the_export_and_guidance_is_no_argument() {
    let sandbox = Sandbox::new();
    let environment = sandbox
        .environment()
        .with("CLAUDE_CODE_SIMPLE", "1")
        .with("CLAUDE_CODE_OAUTH_TOKEN", "login");
    let reviewer =
        Claude::new(environment).program(stand_in(&sandbox, CLAUDE_FLAGS, &[init(), result()], ""));
    let guide = |settings: &mut review_core::Settings| {
        settings.guidance = "--dangerously-skip-permissions".into()
    };
    assert_found_defect(&Memory::small().review_with(reviewer, guide).await);

    let (arguments, variables) = (sandbox.read("arguments"), sandbox.read("env"));
    assert_eq!(sandbox.read("folder"), "");
    assert!(
        CLAUDE_FLAGS
            .split(' ')
            .chain(["--add-dir"])
            .all(|flag| arguments.lines().any(|word| word == flag))
    );
    assert!(
        !(arguments + &variables).contains("dangerously")
            && !variables.contains("CLAUDE_CODE_SIMPLE")
    );
    let home = format!("HOME={}", sandbox.path("home").display());
    assert!(
        ["OAUTH_TOKEN=login", "DISABLE_ATTACHMENTS=1", &home]
            .iter()
            .all(|kept| variables.contains(kept))
    );
}

#[tokio::test]
async fn a_version_without_the_needed_flags_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let old = stand_in(
        &sandbox,
        &CLAUDE_FLAGS.replace("--restricted", "--restricted-soon"),
        &[init(), result()],
        "",
    );
    let outcome =
        Memory::small().review(Claude::new(sandbox.environment()).program(old.clone())).await;
    assert_blocked(&outcome, Infrastructure, "0.9.1 lacks --restricted,");
    let error = Codex::new(sandbox.environment()).program(old).attest().await.unwrap_err();
    assert!(error.to_string().contains("0.9.1 lacks --json, --ephemeral"), "{error}");
    assert!(!sandbox.path("arguments").exists());
}

#[tokio::test]
async fn an_agent_found_in_the_work_tree_is_not_even_asked_for_its_help() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("repo/.git")).unwrap();
    sandbox.script("repo/node_modules/.bin/claude", r#"echo > "$BOX/ran""#);
    let environment = sandbox.environment().with("PATH", sandbox.path("repo/node_modules/.bin"));
    let error =
        Claude::new(environment.in_folder(sandbox.path("repo"))).attest().await.unwrap_err();
    assert!(
        error.to_string().contains("inside the work tree") && !sandbox.path("ran").exists(),
        "{error}"
    );
}

fn item(item: Value) -> Value {
    json!({"type": "item.completed", "item": item})
}

fn codex_answer() -> Value {
    item(json!({"type": "agent_message", "text": answer().to_string()}))
}

fn completed() -> Value {
    json!({"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 20}})
}

#[tokio::test]
async fn codex_is_unattested_and_its_last_message_is_the_answer() {
    let events = [
        item(json!({"type": "error", "message": "a mere warning"})),
        json!({"type": "error", "message": "Reconnecting... 1/3"}),
        item(json!({"type": "agent_message", "text": "I will look first."})),
        item(
            json!({"type": "command_execution", "status": "completed", "aggregated_output": "a: Read-only file system"}),
        ),
        codex_answer(),
        completed(),
    ];
    let outcome = by_codex(&events, "").await;
    assert_found_defect(&outcome);
    assert_eq!(
        (outcome.reviewer.attested, &json!(outcome.usage)["cached_tokens"]),
        (false, &json!(60))
    );
}

#[tokio::test]
async fn what_codex_shows_of_a_violation_discards_its_answer() {
    let write = json!({"type": "command_execution", "status": "failed", "aggregated_output": "a: Read-only file system"});
    for (shown, words) in [
        (json!({"type": "collab_tool_call", "tool": "spawn_agent"}), "sub-agent"),
        (json!({"type": "file_change", "status": "failed"}), "change a file"),
        (json!({"type": "mcp_tool_call"}), "does not offer"),
        (write, "tried to write"),
    ] {
        assert_blocked(
            &by_codex(&[item(shown), codex_answer(), completed()], "").await,
            Violation,
            words,
        );
    }
}

#[tokio::test]
async fn no_failure_of_codex_reads_as_an_answer() {
    let failed = json!({"type": "turn.failed", "error": {"message": "exceeded retry limit, last status: 429"}});
    assert!(by_codex(&[codex_answer(), failed], "").await.blocker.unwrap().retryable);
    assert_blocked(&by_codex(&[codex_answer()], "").await, Infrastructure, "without finishing");
    assert_blocked(
        &by_codex(&[codex_answer(), completed()], "exit 1").await,
        Infrastructure,
        "failed",
    );
    assert_blocked(&by_codex(&[completed()], "").await, InvalidResult, "without an answer");
}

#[tokio::test]
async fn an_endless_event_is_stopped() {
    for outcome in [by_claude(&[], "cat /dev/zero").await, by_codex(&[], "cat /dev/zero").await] {
        assert_blocked(&outcome, Infrastructure, "more than the limit of 67108864 bytes");
    }
}
