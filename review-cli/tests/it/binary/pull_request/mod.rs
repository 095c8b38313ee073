//! `review pr` against a fake GitHub.

mod checkout;

use std::{process::Stdio, time::Duration};

use axum::{
    extract::Query,
    http::{HeaderMap, StatusCode, Uri},
};

use super::*;
use crate::support::fake_github::{
    AUTHOR, Answer, BOT, DIVISION, FILE, FakeGitHub, Fault, INDEXING, MAINTAINER, TOKEN, cart,
    serve_on_loopback, throwaway_keys,
};

const POST_REVIEW: &str = "POST /pulls/7/reviews";

/// A runner, whose own repository has nothing to do with the pull request.
struct Runner {
    place: Repo,
    github: FakeGitHub,
}

impl Runner {
    fn new() -> Self {
        Self { place: Repo::new(), github: FakeGitHub::start() }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.place.binary(line);
        command.env("GITHUB_API_URL", self.github.url()).env("GITHUB_TOKEN", TOKEN);
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// `review pr` with `flags`, and a model that reports `findings`.
    fn pr(&self, flags: &str, findings: Value) -> Ran {
        let (_model, reviewer) = reporting(findings);
        self.run(&format!("pr acme/shop#7 {reviewer} {flags}"))
    }

    fn states(&self) -> Vec<String> {
        self.github.reviews().into_iter().map(|review| review.state).collect()
    }
}

fn reporting(findings: Value) -> (ModelServer, String) {
    model(move |request| Say::findings(request, findings.clone()))
}

fn division() -> Value {
    json!([{ "path": FILE, "line": 10, "severity": "high", "body": "Divides by zero.\n::error::x", "quote": DIVISION.1 }])
}

#[test]
fn without_post_it_prints_the_report_and_what_would_be_posted() {
    let runner = Runner::new();
    let ran = runner.pr("--check-run review", division()).exits(1);
    assert_eq!(ran.json()["findings"][0]["line"], 10);
    assert!(
        ran.stderr.contains("as COMMENT") && ran.stderr.contains("src/cart.rs:10"),
        "{}",
        ran.stderr
    );
    assert!(!ran.stderr.contains("\n::"));
    assert_eq!(runner.github.count("POST /repos/"), 0);
}

#[test]
fn the_text_that_would_be_posted_gets_no_hint_about_a_flag() {
    let ran = Runner::new().run("pr acme/shop#7 --reviewer checks").exits(0);
    let (_, plan) = ran.stderr.split_once("nothing is posted without --post").unwrap();
    assert!(plan.contains("no model read this change") && !plan.contains("--reviewer"), "{plan}");
}

#[test]
fn a_run_that_our_own_notice_started_does_nothing_and_succeeds() {
    let runner = Runner::new();
    let (_model, mute) = model(|_| Say::text("Hm."));
    runner.run(&format!("pr acme/shop#7 --post {mute}")).exits(3);
    let notice = runner.github.state().comments[0].body.clone();
    let after_comment = |body: &str| {
        let event = json!({
            "action": "created", "repository": { "full_name": "acme/shop" },
            "issue": { "number": 7, "pull_request": {} },
            "comment": { "body": body, "user": { "login": "reviewer" } },
        });
        let mut job = runner.command(&format!("pr --post {mute}"));
        job.env("GITHUB_EVENT_PATH", runner.place.file_outside("event", event.to_string()));
        Ran::of(job.env("GITHUB_EVENT_NAME", "issue_comment"))
    };
    after_comment(&notice).exits(0).says("nothing to do");
    after_comment("Thanks.").exits(2);
}

#[test]
fn a_missing_permission_is_not_taken_for_a_passing_failure() {
    for request in ["GET /git/ref/", "GET /compare/"] {
        let runner = Runner::new();
        let refusal = Answer::error(403, "Resource not accessible by integration");
        runner.github.inject(request, Fault::Refuse(refusal), usize::MAX);
        let ran = runner.run("pr acme/shop#7 --reviewer checks").exits(3).says("permission");
        assert!(!(ran.stdout + &ran.stderr).contains("again later"), "{request}");
    }
}

#[test]
fn it_posts_once_within_fourteen_requests_and_a_rerun_stays_red() {
    let runner = Runner::new();
    runner.pr("--post", division()).exits(1).says("posted review");
    assert!(runner.github.budgeted_requests() <= 14, "{:#?}", runner.github.state().log);

    let (server, lenient) = reporting(json!([]));
    let line = format!("pr https://git.invalid/acme/shop/pull/7 --post {lenient}");
    runner.github.push(&[]);
    runner.run(&line).exits(1);
    runner.run(&line).exits(1).says("no new review");
    assert_eq!(
        (server.requests().len(), runner.states().len(), runner.github.threads().len()),
        (1, 2, 1)
    );

    runner.github.say(Some(0), MAINTAINER, "/review dismiss The caller checks.");
    assert!(
        runner.run(&line).exits(0).json()["withheld"][0]["reason"]
            .as_str()
            .unwrap()
            .contains(MAINTAINER)
    );
}

#[test]
fn each_fault_ends_in_one_review() {
    let faults = [
        Fault::LoseReply,
        Fault::Refuse(Answer::unprocessable("Line could not be resolved")),
        Fault::Refuse(Answer::unprocessable("Body is too long (maximum is 65536 characters)")),
        Fault::Refuse(Answer::primary_limit(0)),
        Fault::Refuse(Answer::secondary_limit().header("retry-after", "0")),
        Fault::Before(|state| state.author = BOT.into()),
    ];
    std::thread::scope(|scope| {
        for fault in faults {
            scope.spawn(|| {
                let runner = Runner::new();
                runner.github.inject(POST_REVIEW, fault, 1);
                runner.pr("--post --request-changes-threshold high", division()).exits(1);
                let [review] = &runner.github.reviews()[..] else {
                    panic!("{:?}", runner.states())
                };
                assert!(review.words.body.contains("Divides by zero."));
            });
        }
    });
}

#[test]
fn a_review_that_cannot_be_posted_blocks_and_keeps_its_findings() {
    let runner = Runner::new();
    runner.github.inject(POST_REVIEW, Fault::Refuse(Answer::primary_limit(3600)), 1);
    let report = runner.pr("--post", json!([])).blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    assert!(
        report["blocker"]["retry_after"].as_u64().unwrap() > 3000
            && report["blocker"]["retryable"] == true
    );

    runner.github.inject("POST /graphql", Fault::Before(|_| {}), 2);
    runner.github.inject("POST /graphql", Fault::Before(|state| state.push(&[])), 1);
    assert_eq!(
        runner.pr("--post", division()).blocked("WORKSPACE_MISMATCH")["findings"][0]["line"],
        10
    );

    runner.github.state().add_review(BOT, "PENDING", "A person's draft.");
    runner.pr("--post", division()).says("pending review").blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    assert_eq!(runner.states(), ["PENDING"]);
}

#[test]
fn a_rerun_finishes_what_a_killed_run_began() {
    let runner = Runner::new();
    runner.pr("--post --request-changes-threshold high", division()).exits(1);
    runner.github.push(&[(FILE, cart(&[INDEXING]).as_bytes())]);
    let (server, reviewer) = reporting(json!([]));
    let line = format!("pr acme/shop#7 --post --check-run review --resolve-threads {reviewer}");
    for write in [POST_REVIEW, "POST /check-runs", "PUT /dismissals"] {
        runner.github.inject(write, Fault::Hang, 1);
        let mut process = runner.command(&line).stdout(Stdio::null()).spawn().unwrap();
        while !runner.github.state().is_hanging {
            assert_eq!(process.try_wait().unwrap(), None, "{write}");
            std::thread::sleep(Duration::from_millis(10));
        }
        process.kill().unwrap();
        process.wait().unwrap();
        runner.github.heal();
    }
    runner.run(&line).exits(0);
    assert_eq!(
        (runner.states(), server.requests().len()),
        (vec!["DISMISSED".into(), "COMMENTED".into()], 1)
    );
    assert!(runner.github.threads()[0].resolved);
    assert_eq!(runner.github.state().check_runs.last().unwrap()["conclusion"], "success");
}

#[test]
fn a_resumed_review_is_posted() {
    let runner = Runner::new();
    let is_verifier = |request: &Received| request.coverage_line().contains("verifier");
    let (_server, failing) = model(move |request| match is_verifier(request) {
        true => Say::text("I agree, broadly."),
        false => Say::findings(request, division()),
    });
    runner.run(&format!("pr acme/shop#7 --verify --post {failing}")).exits(3).says("--resume");

    let (server, working) = model(|request| {
        let verdict = json!({"verdict": "confirmed", "reasoning": "I traced it."});
        Say::text(format!("{}\n```json\n{verdict}\n```", request.coverage_line()))
    });
    runner.run(&format!("pr acme/shop#7 --verify --post --resume {working}")).exits(1);
    assert_eq!((server.requests().len(), runner.github.threads().len()), (1, 1));
    assert!(runner.github.reviews()[0].words.body.contains("resumed from a run"));
}

#[test]
fn a_draft_is_skipped_unless_forced_and_an_unusable_answer_posts_nothing() {
    let runner = Runner::new();
    runner.github.state().draft = true;
    assert_eq!(
        runner.pr("--post", division()).exits(0).says("draft").json()["verdict"],
        Value::Null
    );
    let (_server, rambling) = model(|_| Say::text("Looks good."));
    runner
        .run(&format!("pr acme/shop#7 --post --force {rambling}"))
        .blocked("INVALID_REVIEW_RESULT");
    assert_eq!(runner.states().len(), 0);
    runner.pr("--post --force", division()).exits(1);
    assert_eq!(runner.states().len(), 1);
}

#[test]
fn the_gate_posts_its_report_and_a_verifier_can_settle_an_open_finding() {
    let runner = Runner::new();
    let verifying = |verdict: &'static str, findings: Value| {
        model(move |request| {
            let line = request.coverage_line();
            if !line.starts_with("COVERAGE_OK verifier") {
                return Say::findings(request, findings.clone());
            }
            Say::text(format!(
                "{line}\n```json\n{}\n```",
                json!({ "verdict": verdict, "reasoning": "I traced it." })
            ))
        })
    };
    let (_server, strict) = verifying("confirmed", division());
    runner.run(&format!("pr acme/shop#7 --gate --post {strict}")).exits(1);
    assert!(runner.github.reviews()[0].words.body.contains("## Important Issues (1 found)"));
    assert_eq!(runner.github.threads().len(), 1);

    runner.github.push(&[]);
    let (_server, forgetful) = verifying("confirmed", json!([]));
    runner.run(&format!("pr acme/shop#7 --gate {forgetful}")).exits(1);
    let (_server, refuting) = verifying("refuted", json!([]));
    runner.run(&format!("pr acme/shop#7 --verify --post {refuting}")).exits(0);
    runner.github.push(&[]);
    runner.pr("", json!([])).exits(0);
}

#[test]
fn what_github_withholds_is_rebuilt_degraded_or_unreviewed() {
    let runner = Runner::new();
    runner.github.push(&[("z.rs", b"z\n")]);
    {
        let mut state = runner.github.state();
        state.repo.commit("refs/heads/main", &[(".review/config.yaml", b"excluded_labels: [wip]")]);
        (state.limits.diff_files, state.limits.patch_bytes, state.limits.page) = (1, 0, 1);
        state.fork_deleted = true;
    }
    let forbidden = json!({ "errors": [{ "type": "FORBIDDEN", "message": "No." }] });
    runner.github.inject("POST /graphql", Fault::Refuse(Answer::json(200, forbidden)), 1);
    let coverage = &runner.pr("", json!([])).exits(0).says("threads").json()["coverage"];
    assert_eq!(coverage["reviewed"], json!([FILE, "z.rs"]));
    assert_ne!(coverage["degraded"], json!([]));

    runner.github.state().limits.listed_files = 1;
    let report = runner.pr("--post", division()).blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    assert_eq!((&report["coverage"]["unlisted"], runner.states().len()), (&json!(1), 1));

    runner.github.state().labels.push("wip".into());
    runner.pr("", division()).exits(3).says("wip").says("Divides by zero.");
}

#[test]
fn in_actions_the_event_names_the_pull_request_and_the_commit() {
    let runner = Runner::new();
    let head = runner.github.state().head();
    let repository = json!({ "full_name": "acme/shop" });
    let payload = json!({ "repository": repository, "pull_request": { "number": 7, "head": { "sha": head } } });
    let in_actions = |name: &str, payload: &Value| {
        let file = runner.place.file_outside("event.json", payload.to_string());
        let mut command = runner.command("pr --reviewer checks --format json");
        command.env("GITHUB_TOKEN", "").env("GH_TOKEN", TOKEN);
        Ran::of(command.env("GITHUB_EVENT_NAME", name).env("GITHUB_EVENT_PATH", file))
    };
    assert_eq!(in_actions("pull_request_target", &payload).exits(0).json()["scope"]["head"], head);
    assert_ne!(runner.github.count("POST /graphql"), 0);
    runner.github.push(&[]);
    in_actions("pull_request_target", &payload).blocked("WORKSPACE_MISMATCH");
    in_actions("merge_group", &json!({ "repository": repository }))
        .refused("not about a pull request");
}

#[test]
fn an_app_can_post_to_an_enterprise_server() {
    let runner = Runner::new();
    runner.github.state().tokens.clear();
    runner.github.state().prefix = "/api/v3";
    let key = runner.place.file_outside("app.pem", &throwaway_keys()[0]);
    let flags =
        format!("--github-app 42 --github-app-key {key} --github-api {}", runner.github.url());
    runner.place.review(&format!("pr acme/shop#7 --reviewer checks --post {flags}")).exits(0);
    assert_eq!(runner.states(), ["COMMENTED"]);
}

#[test]
fn what_cannot_work_is_refused_before_any_request() {
    let runner = Runner::new();
    runner.place.write("config.yaml", "fail_on: none");
    for (flags, why) in [
        ("acme/shop#7", "name a --reviewer"),
        ("--reviewer checks", "name the pull request"),
        ("acme/shop --reviewer checks", "OWNER/REPO#N"),
        ("acme/shop#7 --reviewer checks --gate", "needs a model"),
        ("acme/shop#7 --replay answers --post", "replayed review cannot be posted"),
        ("acme/shop#7 --reviewer checks --github-app 42", "go together"),
        (
            "acme/shop#7 --reviewer checks --github-app 42 --github-app-key pasted",
            "must be the path",
        ),
        ("acme/shop#7 --reviewer checks --config config.yaml", "inside the reviewed repository"),
    ] {
        runner.run(&format!("pr {flags}")).refused(why);
    }
    Ran::of(runner.command("pr acme/shop#7 --reviewer checks --post").env_remove("GITHUB_TOKEN"))
        .refused("GH_TOKEN");
    assert_eq!(runner.github.state().log, [""; 0]);
    runner.run("pr acme/shop#8 --reviewer checks").refused("does not exist");
    Ran::of(runner.command("pr acme/shop#7 --reviewer checks").env("GITHUB_TOKEN", "stale"))
        .refused("credentials");
}

/// Serves the fake's repository over git's smart HTTP protocol, to its token alone.
fn git_server(github: &FakeGitHub) -> axum::Router {
    use std::{collections::HashMap, io::Write as _};
    let folder = github.state().repo.path().to_owned();
    let serve = move |uri: Uri,
                      Query(query): Query<HashMap<String, String>>,
                      headers: HeaderMap,
                      body: axum::body::Bytes| {
        let mut git = Command::new("git");
        git.args(["upload-pack", "--stateless-rpc"])
            .args(query.contains_key("service").then_some("--advertise-refs"));
        git.arg(&folder)
            .env("GIT_PROTOCOL", "version=2")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut git = git.spawn().unwrap();
        git.stdin.take().unwrap().write_all(&body).unwrap();
        let kind = if uri.path().ends_with("/refs") { "advertisement" } else { "result" };
        let is_known = headers
            .get("authorization")
            .is_some_and(|given| *given == format!("Basic {}", basic()));
        let status = if is_known { StatusCode::OK } else { StatusCode::FORBIDDEN };
        let headers = [("content-type", format!("application/x-git-upload-pack-{kind}"))];
        std::future::ready((status, headers, git.wait_with_output().unwrap().stdout))
    };
    axum::Router::new().fallback(serve)
}

fn basic() -> String {
    use base64::Engine as _;
    base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{TOKEN}"))
}

#[test]
fn a_reviewer_gets_the_tree_and_the_token_is_in_no_argument_or_file() {
    let runner = Runner::new();
    let (site, _stop) = serve_on_loopback(git_server(&runner.github));
    runner.github.state().clone_url = format!("{site}/acme/shop.git");
    let (server, reviewer) = model(|request| match request.text().contains("src/cart.rs:20:") {
        true => Say::findings(request, json!([])),
        false => Say::call("search", json!({ "pattern": "item_20" })),
    });
    // Git's trace records the arguments of every process that it runs.
    let trace = runner.place.outside("home/trace");
    Ran::of(runner.command(&format!("pr acme/shop#7 {reviewer}")).env("GIT_TRACE2", &trace))
        .exits(0);
    assert_eq!(server.requests().len(), 2);
    assert!(fs::read_to_string(trace).unwrap().contains("refs/pull/7/head"));
    let mut grep = Command::new("grep");
    grep.args(["-rlF", "-e", TOKEN, "-e", &basic()]).arg(runner.place.outside("home"));
    assert_eq!(Ran::of(&mut grep).exits(1).stdout, "");
    assert!(runner.place.outside("home/.cache/review/trees/v1").exists());
}

#[test]
fn init_writes_the_example_workflow_for_the_named_reviewer() {
    let written = |flags: &str| {
        let repo = Repo::new();
        for _ in 0..2 {
            repo.review(&format!("init --github {flags}"))
                .exits(0)
                .says("allow `pull_request_target`");
        }
        repo.review("init --github --action o/other@1").refused("was left alone");
        fs::read_to_string(repo.path().join(".github/workflows/review.yml")).unwrap()
    };
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/review.yml");
    assert_eq!(written(""), fs::read_to_string(example).unwrap());
    let openai = written("--reviewer openai --model m:1 --action o/r@1");
    let workflow: Value = serde_yaml::from_str(&openai).unwrap();
    let step = &workflow["jobs"]["run"]["steps"][0];
    assert_eq!([&step["uses"], &step["with"]["model"]], ["o/r@1", "m:1"]);
    assert!(step["env"]["OPENAI_API_KEY"].is_string());
    assert!(!written("--reviewer checks").contains("API_KEY"));
    Repo::new().review("init --github --model '${{ secrets.X }}'").refused("cannot go into");
}
