//! The steps of `action.yml`, run against a release and a GitHub on loopback.
//!
//! The runner, `actions/cache` and the compiler are stand-ins.

use std::{collections::HashMap, path::PathBuf};

use axum::http::{StatusCode, Uri};

use super::*;
use crate::support::fake_github::{
    AUTHOR, DIVISION, FILE, FakeGitHub, MAINTAINER, TOKEN, serve_on_loopback,
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const ASSET: &str = "review-Linux-X64";

struct Actions {
    place: Repo,
    github: FakeGitHub,
    /// Serves the folder `release`.
    site: String,
    _stop: tokio::sync::oneshot::Sender<()>,
}

/// What an expression can name, such as `inputs.model`.
struct Context(HashMap<String, String>);

impl Context {
    fn value(&self, expression: &str) -> String {
        let expression = expression.trim();
        if let Some((left, right)) = expression.split_once("&&") {
            return (self.value(left) == "true" && self.value(right) == "true").to_string();
        }
        for (operator, is_same) in [("==", true), ("!=", false)] {
            if let Some((left, right)) = expression.split_once(operator) {
                return ((self.value(left) == self.value(right)) == is_same).to_string();
            }
        }
        let literal = expression.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        literal.or(self.0.get(expression).map(String::as_str)).unwrap_or_default().into()
    }

    fn expand(&self, text: &Value) -> String {
        let mut parts = text.as_str().unwrap().split("${{");
        let start = parts.next().unwrap().to_owned();
        let parts = parts.map(|part| part.split_once("}}").unwrap());
        parts.fold(start, |text, (expression, rest)| text + &self.value(expression) + rest)
    }
}

impl Actions {
    /// With a release that is made as the release workflow makes it.
    fn new() -> Self {
        let place = Repo::new();
        let binary = format!("#!/bin/sh\nexec {} \"$@\"\n", env!("CARGO_BIN_EXE_review"));
        let binary = place.file_outside("binary", binary);
        let cargo = format!(
            "#!/bin/sh\necho Compiling\ninstall -D {binary} \"$RUNNER_TEMP/review-binary/bin/review\"\n"
        );
        place.file_outside("cargo", cargo);

        let folder = place.outside("release");
        let serve = move |uri: Uri| {
            let prefix = concat!("/o/r/releases/download/v", env!("CARGO_PKG_VERSION"), "/");
            let file =
                uri.path().strip_prefix(prefix).and_then(|name| fs::read(folder.join(name)).ok());
            std::future::ready(file.ok_or(StatusCode::NOT_FOUND))
        };
        let (site, stop) = serve_on_loopback(axum::Router::new().fallback(serve));
        let actions = Self { place, github: FakeGitHub::start(), site, _stop: stop };
        actions.shell(&format!(
            "mkdir release cache; install -D cargo bin/cargo; ln -s /bin/true bin/rustup; cd release
            cp ../binary {ASSET}; bash {ROOT}/action/sources.sh > SOURCES; sha256sum SOURCES review-* > SHA256SUMS"
        ));
        actions
    }

    fn shell(&self, script: &str) {
        let mut shell = self.place.command("sh");
        Ran::of(shell.current_dir(self.place.outside("")).args(["-ec", script])).exits(0);
    }

    fn cached(&self, key: &str) -> PathBuf {
        self.place.outside("cache").join(key)
    }

    /// One job, on a new runner.
    fn run(&self, event: &str, inputs: &[(&str, &str)]) -> Ran {
        self.shell("rm -rf runner; mkdir runner");
        let temp = self.place.outside("runner");
        let pull = json!({ "number": 7, "head": { "sha": self.github.state().head() } });
        let mut payload = json!({ "repository": { "full_name": "acme/shop" } });
        match event {
            "issue_comment" => payload["issue"] = json!({ "number": 7, "pull_request": {} }),
            _ => payload["pull_request"] = pull,
        }
        let payload = self.place.file_outside("runner/event.json", payload.to_string());
        let known = [
            ("github.server_url", &*self.site),
            ("github.action_repository", "o/r"),
            ("github.event_name", event),
            ("github.token", TOKEN),
            ("runner.temp", temp.to_str().unwrap()),
        ];
        let mut context = Context(known.map(|(name, value)| (name.into(), value.into())).into());
        let action = fs::read_to_string(format!("{ROOT}/action.yml")).unwrap();
        let action: Value = serde_yaml::from_str(&action).unwrap();
        for (name, input) in action["inputs"].as_object().unwrap() {
            let given =
                inputs.iter().find(|(given, _)| given == name).map(|(_, it)| it.to_string());
            let value = given.or(input.get("default").map(|text| context.expand(text)));
            context.0.insert(format!("inputs.{name}"), value.unwrap_or_default());
        }

        let mut job = Ran { code: 0, stdout: String::new(), stderr: String::new() };
        for step in action["runs"]["steps"].as_array().unwrap() {
            if job.code != 0 || step["if"].as_str().is_some_and(|it| context.value(it) != "true") {
                continue;
            }
            let id = step["id"].as_str().unwrap_or_default();
            let output = self.place.file_outside("runner/output", "");
            let script = match step["uses"].as_str().map(|uses| uses.split_once('@').unwrap()) {
                Some((name, commit)) => {
                    assert_eq!(commit.len(), 40, "{name} is not pinned");
                    let path = context.expand(&step["with"]["path"]);
                    let entry = self.cached(&context.expand(&step["with"]["key"]));
                    match (name, entry.exists(), entry.display()) {
                        ("actions/cache/save", _, entry) => format!("cp -r {path} {entry}"),
                        (_, true, entry) => {
                            format!("cp -r {entry} {path}; echo cache-hit=true > {output}")
                        }
                        _ => String::new(),
                    }
                }
                None => context.expand(&step["run"]),
            };
            let mut bash = self.place.command("bash");
            bash.args(["-eo", "pipefail", "-c", &script]);
            bash.env("PATH", format!("{}:/usr/bin:/bin", self.place.outside("bin").display()));
            bash.envs([
                ("RUNNER_OS", "Linux"),
                ("RUNNER_ARCH", "X64"),
                ("GITHUB_ACTION_PATH", ROOT),
            ]);
            bash.envs([
                ("GITHUB_EVENT_NAME", event),
                ("GITHUB_EVENT_PATH", &payload),
                ("GITHUB_OUTPUT", &output),
            ]);
            bash.env("RUNNER_TEMP", &temp).env("GITHUB_STEP_SUMMARY", temp.join("summary"));
            bash.env("GITHUB_API_URL", self.github.url());
            let variables = step["env"].as_object().into_iter().flatten();
            let ran = Ran::of(bash.envs(variables.map(|(name, it)| (name, context.expand(it)))));
            job = Ran {
                code: ran.code,
                stdout: job.stdout + &ran.stdout,
                stderr: job.stderr + &ran.stderr,
            };
            context.0.insert(format!("steps.{id}.outcome"), "success".into());
            for (name, value) in
                fs::read_to_string(output).unwrap().lines().filter_map(|it| it.split_once('='))
            {
                context.0.insert(format!("steps.{id}.outputs.{name}"), value.into());
            }
        }
        job
    }

    fn conclusion(&self) -> Value {
        self.github.state().check_runs.last().unwrap()["conclusion"].clone()
    }
}

#[test]
#[ignore = "needs bash, curl and sha256sum; run .ci/run"]
fn the_released_binary_reviews_and_a_comments_run_updates_the_check() {
    let actions = Actions::new();
    let finding = json!([{ "path": FILE, "line": 10, "severity": "high", "body": "Divides by zero.", "quote": DIVISION.1 }]);
    let (server, _) = model(move |request| Say::findings(request, finding.clone()));
    let endpoint = server.url();
    let inputs =
        [("reviewer", "openai"), ("model", "m"), ("endpoint", &endpoint), ("check-run", "review")];
    let job = actions.run("pull_request_target", &inputs).exits(0).says("NEEDS_FIXES");
    assert!(!job.stdout.contains("Compiling") && actions.conclusion() == "failure");
    let summary = fs::read_to_string(actions.place.outside("runner/summary")).unwrap();
    assert!(summary.contains("Divides by zero."));
    actions.run("pull_request_target", &inputs[..3]).exits(1);

    actions.github.say(Some(0), MAINTAINER, "/review dismiss The caller checks.");
    actions.run("issue_comment", &inputs).exits(0);
    assert_eq!((actions.conclusion(), server.requests().len()), (json!("success"), 1));

    let (server, _) = model(|_| Say::text("Hm."));
    let endpoint = server.url();
    let inputs = [inputs[0], inputs[1], ("endpoint", &endpoint), inputs[3]];
    actions.github.push(&[("new.rs", b"x\n")]);
    actions.run("pull_request_target", &inputs).exits(3);
    let paid = server.requests().len();
    actions.github.say(None, "stranger", "/review");
    actions.run("issue_comment", &inputs).exits(2);
    assert_eq!((actions.conclusion(), server.requests().len()), (json!("failure"), paid));
    actions.github.say(None, AUTHOR, "/review");
    actions.run("issue_comment", &inputs).exits(3);
    assert!(server.requests().len() > paid);
}

#[test]
#[ignore = "needs bash, curl and sha256sum; run .ci/run"]
fn a_release_that_does_not_fit_is_never_run_and_the_default_branch_fills_the_cache() {
    let other_sources = "echo 0 > SOURCES; sha256sum SOURCES review-* > SHA256SUMS";
    for (damage, why) in [
        (&*format!("echo 'touch ~/ran' > {ASSET}"), "does not match its checksum"),
        (other_sources, "is of other sources"),
        ("rm *", "cannot be had"),
    ] {
        let (actions, checks) = (Actions::new(), ("reviewer", "checks"));
        actions.shell(&format!("cd release; {damage}"));
        actions.run("pull_request_target", &[checks]).exits(0).says(why).says("Compiling");
        let primed = actions.run("push", &[checks, ("install-only", "true")]).exits(0);
        assert!(!primed.says("Compiling").stdout.contains("PASS"));
        let job = actions.run("pull_request_target", &[checks]).exits(0).says("PASS");
        assert!(!job.stdout.contains("Compiling") && !actions.place.outside("home/ran").exists());
    }
}
