//! An option that is given takes effect, or the user is told that it does not.

use std::fs;

use serde_json::json;

use super::change;

#[test]
fn a_context_window_sizes_the_prompt_of_a_program() {
    let repo = change();
    let lines = String::from_iter((0..2000).map(|number| format!("total += {number}\n")));
    repo.commit_files("Add up", &[("sum.py", &lines)]);
    for reviewer in ["command --command cat", "claude --command false", "codex --command false"] {
        let estimate = |flags: &str| {
            let ran = repo.review(&format!("--estimate --reviewer {reviewer} {flags}")).exits(0);
            assert!(!ran.stderr.contains("does not apply"), "{}", ran.stderr);
            ran.stdout
        };
        assert_ne!(estimate("--context-tokens 9000"), estimate(""), "{reviewer}");
    }
}

#[test]
fn claude_code_gets_the_limit_on_output_tokens() {
    let repo = change();
    let seen = repo.outside("seen");
    let program = repo.script("claude", &format!("env > {}", seen.display()));
    repo.review(&format!("--reviewer claude --command {program} --max-output-tokens 900")).exits(3);
    assert!(fs::read_to_string(seen).unwrap().contains("CLAUDE_CODE_MAX_OUTPUT_TOKENS=900\n"));
}

#[test]
fn an_option_that_the_reviewer_cannot_use_is_reported() {
    let repo = change();
    for (reviewer, flag, value) in [
        ("command --command cat", "--max-output-tokens", "900"),
        ("command --command cat", "--model", "m"),
        ("command --command cat", "--endpoint", "http://127.0.0.1:0"),
        ("codex --command false", "--max-output-tokens", "900"),
        ("openai --model m", "--command", "cat"),
        ("anthropic --model m", "--command", "cat"),
        ("checks", "--context-tokens", "9000"),
        ("checks", "--effort", "low"),
    ] {
        let kind = reviewer.split(' ').next().unwrap();
        repo.review(&format!("--estimate --reviewer {reviewer} {flag} {value}"))
            .exits(0)
            .says(&format!("warning: {flag} does not apply to --reviewer {kind}"));
    }
}

#[test]
fn a_role_is_named_only_for_its_own_unused_option() {
    let repo = change();
    let roles = "roles: {verifier: {max_output_tokens: 900}, prover: {idle_timeout: 9}}";
    let config = repo.file_outside("config.yaml", roles);
    let reviewer = repo.reviewer_reporting(json!([]));
    assert_eq!(
        repo.review(&format!("{reviewer} --base main --model m --config {config}")).exits(0).stderr,
        "warning: --model does not apply to --reviewer command\n\
         warning: roles: verifier: --max-output-tokens does not apply to --reviewer command\n"
    );
}

#[test]
fn a_flag_that_the_kind_of_review_cannot_use_is_reported() {
    let repo = change();
    for (line, warning) in [
        ("--specialists code-reviewer", "--specialists applies only to the gate"),
        ("--sandbox bubblewrap", "--sandbox applies only with --prove"),
        ("gate --allow-partial", "--allow-partial does not apply to the gate"),
        ("loop --fix-command cat --max-parts 2", "--max-parts does not apply to the loop"),
        ("--verify loop --fix-command cat", "--verify does not apply to the loop"),
        ("loop --fix-command cat --judge-command cat --fail-on low", "fail_on does not apply"),
        ("pr --gate --fail-on low", "fail_on does not apply to the gate"),
    ] {
        repo.review(&format!("{line} --estimate")).says(&format!("warning: {warning}"));
    }
    // One configuration file serves every kind of review.
    let config =
        repo.file_outside("config.yaml", "{specialists: code-reviewer, sandbox: container}");
    let reviewer = repo.reviewer_reporting(json!([]));
    assert_eq!(
        repo.review(&format!("{reviewer} --base main --config {config}")).exits(0).stderr,
        ""
    );
}
