//! Where the operator's keys and tokens go.

use super::{models::competent, *};
use crate::support::fake_github::{FakeGitHub, TOKEN};

const MAIN_KEY: &str = "dummy-main-key";
const OWN_KEY: &str = "dummy-own-key";

fn with_keys(repo: &Repo, line: &str) -> Command {
    let mut command = repo.binary(line);
    for name in ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY"] {
        command.env(name, MAIN_KEY);
    }
    command.env("OWN_KEY", OWN_KEY);
    command
}

fn keys_in(request: &Received) -> String {
    ["authorization", "x-api-key"].map(|name| request.header(name).unwrap_or_default()).concat()
}

#[test]
fn a_role_with_its_own_endpoint_gets_only_the_key_that_it_names() {
    let repo = change();
    for (main, role, expected) in [
        ("", "", ""),
        ("", "reviewer: anthropic, model: m", ""),
        ("api_key_env: OPENAI_API_KEY", "", ""),
        ("", "api_key_env: OWN_KEY", "Bearer dummy-own-key"),
        ("", "reviewer: anthropic, model: m, api_key_env: OWN_KEY", OWN_KEY),
    ] {
        let ((server, flags), own) = (model(competent), ModelServer::answering(competent));
        let yaml = format!("{main}\nroles: {{verifier: {{endpoint: '{}', {role}}}}}", own.url());
        let config = repo.file_outside("config.yaml", yaml);
        Ran::of(&mut with_keys(&repo, &format!("--verify {flags} --config {config}"))).exits(1);
        assert_eq!(keys_in(&server.requests()[0]), "Bearer dummy-main-key");
        assert_eq!(keys_in(&own.requests()[0]), expected, "{main} {role}");
    }
}

#[test]
fn a_role_on_the_main_endpoint_shares_its_key_and_a_named_key_must_be_set() {
    let (repo, (server, flags)) = (change(), model(competent));
    let run = |role: &str| {
        let config = repo.file_outside("config.yaml", format!("roles: {{verifier: {{{role}}}}}"));
        Ran::of(&mut with_keys(&repo, &format!("--verify {flags} --config {config}")))
    };
    run("api_key_env: ABSENT_KEY").refused("ABSENT_KEY, which is not set");
    assert!(!run("api_key_env: sk-pasted").exits(2).stderr.contains("pasted"));
    run("model: strong").exits(1);
    assert_eq!(keys_in(&server.requests()[1]), "Bearer dummy-main-key");
}

#[test]
fn an_agent_with_its_own_endpoint_is_started_without_the_main_keys() {
    let (repo, (server, flags)) = (change(), model(competent));
    let seen = repo.outside("seen");
    let program = repo.script("agent", &format!("env > {}; exit 1", seen.display()));
    for (agent, named) in [("claude", ""), ("codex", ""), ("claude", "api_key_env: OWN_KEY")] {
        let role =
            format!("reviewer: {agent}, command: {program}, endpoint: '{}', {named}", server.url());
        let config = repo.file_outside("config.yaml", format!("roles: {{reviewer: {{{role}}}}}"));
        let mut review = repo.binary(&format!("{flags} --config {config}"));
        let names = match agent {
            "claude" => ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
            _ => ["CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN"],
        };
        Ran::of(review.envs(names.map(|name| (name, MAIN_KEY))).env("OWN_KEY", OWN_KEY)).exits(3);
        let variables = fs::read_to_string(&seen).unwrap();
        assert!(!variables.contains(MAIN_KEY), "{agent}");
        assert_eq!(variables.contains("ANTHROPIC_API_KEY=dummy-own-key"), !named.is_empty());
        assert_eq!(variables.contains("ANTHROPIC_API_KEY="), agent == "claude");
        fs::remove_file(&seen).unwrap();
    }
}

/// A loopback server stands in as the proxy, so it would get any request for another machine.
#[test]
fn no_credential_goes_over_plain_http_unless_that_is_allowed() {
    let repo = change();
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let run = |line: &str, key: &str| {
        let mut command = repo.binary(&format!("{line} --timeout 120"));
        let address = format!("http://{}", proxy.local_addr().unwrap());
        Ran::of(command.env("http_proxy", address).env(key, "dummy-token"))
    };
    let endpoint = "--model m --endpoint http://model.invalid/v1";
    for (reviewer, key) in [
        (format!("openai {endpoint}"), "OPENAI_API_KEY"),
        (format!("anthropic {endpoint}"), "ANTHROPIC_AUTH_TOKEN"),
        (format!("openai {endpoint} --api-key-env OWN_KEY"), "OWN_KEY"),
        (format!("openai {endpoint} --header 'x-key: dummy'"), "UNUSED"),
        (format!("openai {endpoint}?key=dummy"), "UNUSED"),
        (format!("claude {endpoint} --command false"), "UNUSED"),
        (format!("codex {endpoint} --command false"), "CODEX_API_KEY"),
    ] {
        run(&format!("--reviewer {reviewer}"), key).refused("--allow-http");
        run(&format!("prompt --reviewer {reviewer} --allow-http"), key).exits(0);
    }
    run(&format!("prompt --reviewer openai {endpoint}"), "UNUSED").exits(0);

    for (api, key) in [
        ("--forge-api http://forge.invalid/api/v4", "GITLAB_TOKEN"),
        ("--forge-api http://forge.invalid/api/v1", "GITEA_TOKEN"),
        ("--github-api http://forge.invalid/api/v3", "GITHUB_TOKEN"),
    ] {
        run(&format!("pr a/b#1 --reviewer checks {api}"), key).refused("--allow-http");
        // The bad name ends the run after the API has been accepted, and before anything is sent.
        let allowed = run(&format!("pr bad --reviewer checks {api} --allow-http"), key).exits(2);
        assert!(!allowed.stderr.contains("plain HTTP"), "{}", allowed.stderr);
    }
    assert!(proxy.accept().is_err());
}

#[test]
fn git_sends_no_token_for_a_loopback_forge_to_a_proxy() {
    let (repo, github) = (change(), FakeGitHub::start());
    github.state().clone_url = format!("{}/acme/shop.git", github.url());
    let mut pr = repo.binary(&format!("pr acme/shop#7 {}", repo.reviewer_reporting(json!([]))));
    pr.env("GITHUB_API_URL", github.url())
        .env("GITHUB_TOKEN", TOKEN)
        .env("http_proxy", "http://127.0.0.1:0");
    Ran::of(&mut pr).exits(3).says("cannot fetch");
    assert_ne!(github.count("GET shop.git"), 0);
}

#[test]
fn init_writes_no_endpoint_that_may_hold_a_key_into_a_job() {
    for endpoint in [
        "https://gateway.invalid/v1?key=hush",
        "https://me:hush@gateway.invalid/v1",
        "https://gateway.invalid/hush4Jq8Zr2Lm9Xw3Tb7/v1",
        "https://gateway.invalid/dummy-own-key/hush",
    ] {
        for (flag, file) in
            [("github", ".github/workflows/review.yml"), ("gitlab", ".gitlab/review.yml")]
        {
            let repo = change();
            let line = format!("init --{flag} --reviewer openai --model m --endpoint '{endpoint}'");
            let ran = Ran::of(&mut with_keys(&repo, &line)).exits(0).says("REVIEW_ENDPOINT");
            let job = fs::read_to_string(repo.path().join(file)).unwrap();
            assert!(job.contains("REVIEW_ENDPOINT-is-not-set"), "{job}");
            assert!(!(job + &ran.stdout + &ran.stderr).contains("hush"), "{endpoint}");
        }
    }
    let (repo, azure) = (change(), "http://a.invalid/openai/deployments/d?api-version=2024-10-21");
    repo.review(&format!("init --github --reviewer openai --endpoint {azure} --allow-http"))
        .exits(0);
    let job = fs::read_to_string(repo.path().join(".github/workflows/review.yml")).unwrap();
    assert!(job.contains(azure) && job.contains("arguments: --allow-http"), "{job}");
}

#[test]
fn init_writes_no_secret_into_a_hook() {
    let repo = change();
    let init = |flags: &str| Ran::of(&mut with_keys(&repo, &format!("init --hook {flags}")));
    let in_path =
        "--reviewer openai --model m --endpoint https://a.invalid/hush4Jq8Zr2Lm9Xw3Tb7/v1";
    init(in_path).exits(0);
    repo.write(".husky/pre-commit", "");
    for flags in [
        in_path,
        "--reviewer openai --model m --endpoint https://a.invalid/key-123e4567-e89b-42d3-a456-426614174000/v1",
        "--reviewer openai --model m --endpoint https://a.invalid/v1?code=hush",
        "--reviewer claude --endpoint https://me:hush@a.invalid",
        "--reviewer command --command 'llm --key hush'",
        "--reviewer command --command 'env API_TOKEN=hush llm'",
        r#"--reviewer command --command 'curl -H "Authorization: Bearer hush" https://a.invalid'"#,
        "--reviewer command --command 'llm -k dummy-own-key'",
        "--reviewer command --command 'llm --url=https://a.invalid/?k=hush'",
        &format!("--reviewer checks --guidance 'Use ghp_{}'", "hushA1b2C3d4".repeat(3)),
    ] {
        let ran = init(flags);
        assert!(!ran.stderr.contains("hush"), "{}", ran.stderr);
        ran.refused("may hold a secret");
        assert!(!repo.path().join(".husky/pre-push").exists());
    }
    init("--reviewer command --command 'llm --key-file /etc/key --max-tokens 9' --max-tokens 9")
        .exits(0);
    init("--reviewer openai --model m --api-key-env OWN_KEY").exits(0);
    let hook = fs::read_to_string(repo.path().join(".husky/pre-push")).unwrap();
    assert!(hook.contains("--api-key-env=OWN_KEY") && !hook.contains(OWN_KEY), "{hook}");
}
