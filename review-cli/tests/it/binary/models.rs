//! Roles, cost, resuming and probing, as the operator sets them.

#[cfg(target_os = "linux")]
mod certificates;

use std::fs;

use serde_json::{Value, json};

use super::{Ran, change, defect, model};
use crate::support::{
    repo::Repo,
    server::{Billing, ModelServer, Received, Say},
};

/// Reports a defect, and confirms it as a verifier.
pub(super) fn competent(request: &Received) -> Say {
    match request.coverage_line() {
        line if line.contains("verifier") => Say::text(
            json!({"coverage": line, "evidence": "Line 2.", "verdict": "confirmed"}).to_string(),
        ),
        _ => Say::findings(request, json!([defect("high")])),
    }
}

fn configured(repo: &Repo, yaml: &str) -> String {
    format!("--config {}", repo.file_outside("config.yaml", yaml))
}

#[test]
fn a_blocked_gate_says_where_its_raw_answer_is_and_how_to_resume() {
    let repo = change();
    let gate = format!("gate --base {}", repo.git(&["rev-parse", "main"]));
    let (_server, flags) = model(|request| match request.coverage_line().contains("verifier") {
        true => Say::text("I agree, broadly."),
        false => competent(request),
    });
    let report = repo.review(&format!("{gate} {flags}")).blocked("INVALID_REVIEW_RESULT");
    let message = report["blocker"]["message"].as_str().unwrap();
    let raw = message.lines().find_map(|line| line.strip_prefix("The raw answer is in ")).unwrap();
    assert!(raw.contains(".git/review/") && message.contains("--resume"), "{message}");
    assert_eq!(fs::read_to_string(repo.path().join(raw)).unwrap(), "I agree, broadly.");
    let as_text = flags.replace("json", "text");
    repo.review(&format!("{gate} {as_text} --resume"))
        .exits(3)
        .says("from an incomplete review")
        .says("divides by zero");

    let (server, flags) = model(competent);
    let resumed = repo.review(&format!("{gate} {flags} --resume")).exits(1).json();
    assert_eq!((server.requests().len(), &resumed["resumed"]), (2, &json!(true)));
    repo.review(&format!("loop --fix-command true {flags} --resume")).refused("cannot resume");
}

#[test]
fn a_role_has_its_own_model_and_another_server_gets_no_header_of_the_first() {
    let (repo, own) = (change(), ModelServer::answering(competent));
    let (server, flags) = model(competent);
    let prices =
        "prices: {scripted: {input: 1, output: 2}, strong: {input: 5, cached: 1, output: 9}}";
    let config = configured(
        &repo,
        &format!("header: [x-team: hush]\nroles: {{verifier: {{model: strong}}}}\n{prices}"),
    );
    let report = repo.review(&format!("--verify {flags} {config}")).exits(1).json();
    let sent = server.requests();
    assert_eq!([&sent[0].body["model"], &sent[1].body["model"]], ["scripted", "strong"]);
    assert_eq!(sent[1].header("x-team"), Some("hush"));
    let cost = |holder: &Value| holder["usage"]["cost_usd"].as_f64().unwrap();
    assert!((cost(&report) - cost(&report["roles"][0]) - cost(&report["roles"][1])).abs() < 1e-9);

    let config = configured(
        &repo,
        &format!("header: 'x-team: hush'\nroles: {{verifier: {{endpoint: '{}'}}}}", own.url()),
    );
    repo.review(&format!("--verify {flags} {config}")).exits(1);
    assert_eq!(own.requests()[0].header("x-team"), None);
}

#[test]
fn roles_are_dropped_with_the_reviewer_that_they_build_on() {
    let (repo, own) = (change(), ModelServer::answering(competent));
    let role =
        format!("roles: {{reviewer: {{reviewer: openai, model: m, endpoint: '{}'}}}}", own.url());
    let (_server, flags) = model(competent);
    repo.review(&format!("{flags} {}", configured(&repo, &format!("reviewer: anthropic\n{role}"))))
        .exits(1);
    repo.review(&format!("--reviewer checks {}", configured(&repo, &role))).exits(0);
    assert!(own.requests().is_empty());
}

#[test]
fn a_wrong_setting_is_named_and_a_header_is_never_repeated() {
    let (repo, (server, flags)) = (change(), model(competent));
    for (yaml, problem) in [
        ("roles: {verifer: {model: m}}", "not a role"),
        ("roles: {verifier: strong}", "needs settings"),
        ("roles: {verifier: {fail_on: low}}", "not a role's setting"),
        ("roles: {verifier: {reviewer: anthropic}}", "needs --model"),
        ("prices: {m: {input: 1}}", "output"),
        ("prices: {m: {input: -1, output: 1}}", "zero or more"),
        ("max_cost: 1", "\"scripted\" in prices"),
        ("max_cost: nan", "greater than zero"),
        ("effort: extreme", "minimal"),
        ("header: hush-hush", "NAME: VALUE"),
        ("header: 'a b: hush-hush'", "a header needs a name"),
    ] {
        let ran = repo.review(&format!("{flags} {}", configured(&repo, yaml)));
        assert!(!ran.stderr.contains("hush"), "{}", ran.stderr);
        ran.refused(problem);
    }
    repo.review("--reviewer command --command cat --effort low").refused("does not apply");
    assert!(server.requests().is_empty());
}

#[test]
fn a_header_in_the_environment_reaches_no_program() {
    let (repo, (server, flags)) = (change(), model(competent));
    let seen = repo.outside("seen");
    let fixer = repo.script("fixer", &format!("env > {}", seen.display()));
    let mut rounds = repo.binary(&format!("loop --base main --fix-command {fixer} {flags}"));
    Ran::of(rounds.env("REVIEW_HEADER", "x-team: hush")).exits(1);
    assert_eq!(server.requests()[0].header("x-team"), Some("hush"));
    assert!(!fs::read_to_string(seen).unwrap().contains("hush"));
}

#[test]
fn anthropics_auth_token_is_a_bearer() {
    let (repo, (server, flags)) = (change(), model(competent));
    let mut review = repo.binary(&flags.replace("openai", "anthropic"));
    Ran::of(review.env("ANTHROPIC_AUTH_TOKEN", "dummy-token")).exits(1);
    let request = &server.requests()[0];
    assert_eq!(
        [request.header("authorization"), request.header("x-api-key")],
        [Some("Bearer dummy-token"), None]
    );
}

#[test]
fn an_estimate_sends_nothing_and_a_cost_limit_blocks() {
    let (repo, (server, flags)) = (change(), model(competent));
    let config = configured(&repo, "prices: {scripted: {input: 1000, output: 1000}}");
    let estimate = repo.review(&format!("--estimate {flags} {config}")).exits(0).json();
    assert_eq!([&estimate["parts"], &estimate["calls"]], [1, 1]);
    let gate = format!("gate --estimate --base {}", repo.git(&["rev-parse", "main"]));
    repo.review(&gate).exits(0).says("calls:  6").says("Nothing was sent");

    let limit = estimate["cost_usd"].as_f64().unwrap() * 0.9;
    let report = repo
        .review(&format!("--max-cost {limit} {flags} {config}"))
        .blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    assert_eq!((&report["blocker"]["cause"], server.requests().len()), (&json!("cost_budget"), 0));
}

#[test]
fn what_claude_code_writes_to_its_cache_is_counted_once_and_at_its_own_price() {
    let repo = change();
    let usage = |written: u64| json!({"input_tokens": 0, "cache_creation_input_tokens": written});
    let events = [
        json!({"type": "system", "subtype": "init", "session_id": "s", "tools": [], "mcp_servers": [], "permissionMode": "dontAsk"}),
        json!({"type": "assistant", "message": {"id": "a", "usage": usage(400_000)}}),
        json!({"type": "result", "subtype": "success", "is_error": false, "result": "[]", "usage": usage(1_000_000)}),
    ];
    let help = "--print --output-format --verbose --tools --restricted --safe-mode --setting-sources \
        --strict-mcp-config --disable-slash-commands --permission-mode --no-session-persistence \
        --system-prompt --json-schema";
    let lines = events.map(|event| event.to_string()).join("\n");
    let stand_in = repo.script("agent", &format!("echo '{help}\n{lines}'"));
    let config = configured(&repo, "prices: {m: {input: 1, cache_write: 2, output: 0}}");
    let flags = format!("--reviewer claude --command {stand_in} --model m --format json {config}");
    let usage = &repo.review(&flags).exits(0).json()["usage"];
    assert_eq!(
        [&usage["cache_write_tokens"], &usage["cost_usd"]],
        [&json!(1_000_000), &json!(2.0)]
    );
}

#[test]
fn a_probe_is_one_tiny_request_with_a_tool_and_no_code() {
    let repo = change();
    for (say, code, words) in [
        (Say::call("list_files", json!({})), 0, "with a tool call"),
        (Say::error(400, "m does not support tools"), 0, "the diff alone"),
        (Say::error(401, "who?"), 2, "answered 401"),
        (Say::error(503, "down"), 2, "answered 503"),
    ] {
        let (server, flags) = model(move |_| say.clone());
        repo.review(&format!("doctor {flags}")).exits(0).says("were not tried");
        repo.review(&format!("doctor --probe {flags}")).exits(code).says(words);
        let [request] = &server.requests()[..] else { panic!() };
        assert!(!request.tools().is_empty() && request.text().len() < 100);
    }
}

/// The scripted server plays each service, as the proxy for a remote one.
#[test]
fn each_recipe_in_the_manual_reaches_its_api_with_its_key() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/endpoints.md");
    let manual = fs::read_to_string(manual).unwrap();
    let repo = change();
    for (service, path, key_header) in [
        ("Azure", "/openai/v1/responses", "authorization"),
        ("Azure, older URLs", "/openai/deployments/DEPLOYMENT/chat/completions", "api-key"),
        ("OpenRouter", "/api/v1/chat/completions", "authorization"),
        ("Gemini", "/v1beta/openai/chat/completions", "authorization"),
        ("Ollama", "/v1/chat/completions", "authorization"),
        ("LiteLLM", "/v1/chat/completions", "authorization"),
    ] {
        let server =
            ModelServer::answering(|request| match request.text().contains("calc.py, 2 lines") {
                true => competent(request),
                false => Say::call("read_file", json!({"path": "calc.py"})),
            });
        let origin = server.url().replace("/v1", "");
        let row = manual.lines().find_map(|line| line.strip_prefix(&format!("| {service} | `")));
        let flags = row.unwrap().trim_end_matches("` |").replace("https:", "http:");
        let flags = flags
            .replace("http://localhost:11434", &origin)
            .replace("http://localhost:4000", &origin);
        let mut review = repo.binary(&format!("{flags} --allow-http"));
        Ran::of(review.env("HTTP_PROXY", &origin).env("OPENAI_API_KEY", "dummy-key")).exits(1);
        let request = &server.requests()[1];
        assert_eq!(request.path, path);
        assert!(request.header(key_header).unwrap().ends_with("dummy-key"), "{service}");
    }
}

#[test]
fn the_cost_limit_trips_with_ones_own_key_on_openrouter() {
    let repo = change();
    let config = configured(&repo, "prices: {m: {input: 1, output: 1}}");
    let review = |upstream: Option<f64>| {
        let billing = Billing::OpenRouter { upstream, fee: 0.0, has_own_key: true };
        let server = ModelServer::answering(move |request| competent(request).billed(billing));
        let endpoint = server.url();
        repo.review(&format!(
            "--reviewer openai --model m --endpoint {endpoint} --max-cost 0.5 {config}"
        ))
    };
    review(Some(0.25)).exits(1);
    review(Some(0.75)).exits(3).says("past max_cost");
}
