//! The workflow from `review init --gitea`.
//!
//! The real Gitea chooses the workflow, and makes the event and the secrets. A stand-in for its
//! runner fetches each job by the runner's protocol, and runs the steps in a shell.

use base64::{Engine as _, engine::general_purpose::STANDARD};

use super::{expression::*, *};
use crate::forges::hosts::{AUTHOR, MAINTAINER, OTHER, cart};

const WORKFLOW: &str = ".gitea/workflows/review.yml";

struct Runner<'a> {
    gitea: &'a Gitea,
    /// The headers that it signs in with.
    credentials: String,
}

impl<'a> Runner<'a> {
    fn register(gitea: &'a Gitea) -> Self {
        let token = gitea.call(MAINTAINER, "POST", "actions/runners/registration-token", json!({}));
        let mut runner = Self { gitea, credentials: String::new() };
        let request = json!({ "name": "test", "token": token["token"], "labels": ["review"] });
        let registered = runner.call("Register", request)["runner"].take();
        let [uuid, token] = ["uuid", "token"].map(|key| registered[key].as_str().unwrap());
        runner.credentials = format!("x-runner-uuid: {uuid}\r\nx-runner-token: {token}\r\n");
        runner
    }

    fn call(&self, method: &str, body: Value) -> Value {
        let target = format!("POST /api/actions/runner.v1.RunnerService/{method}");
        gitea::request(&target, &self.credentials, body).unwrap()
    }

    /// Waits for a job and runs it. Returns what its last step did, or `None` if its `if` is false.
    fn run_next_job(&self) -> Option<Ran> {
        let task = std::cell::RefCell::new(Value::Null);
        gitea::wait_for(|| {
            task.replace(self.call("FetchTask", json!({}))["task"].take());
            !task.borrow().is_null()
        });
        let task = task.into_inner();
        let workflow = STANDARD.decode(task["workflowPayload"].as_str().unwrap()).unwrap();
        let job = serde_yaml::from_slice::<Value>(&workflow).unwrap()["jobs"]["run"].take();
        let context =
            json!({ "github": task["context"], "secrets": task["secrets"], "vars": task["vars"] });
        let steps = job["steps"].as_array().unwrap().iter().filter(|_| holds(&job["if"], &context));
        let place = Repo::new();
        let last = steps
            .map(|step| self.run_step(&place, step, &context).exits(0))
            .fold(None, |_, ran| Some(ran));
        let state = json!({ "id": task["id"], "result": "RESULT_SUCCESS" });
        self.call("UpdateTask", json!({ "state": state }));
        last
    }

    fn run_step(&self, place: &Repo, step: &Value, context: &Value) -> Ran {
        let (github, mut shell) = (&context["github"], place.shell_with_review());
        shell
            .env("CI", "true")
            .env("GITEA_ACTIONS", "true")
            .env("GITHUB_API_URL", self.gitea.api());
        shell.env("GITHUB_EVENT_NAME", github["event_name"].as_str().unwrap());
        shell.env("GITHUB_EVENT_PATH", place.file_outside("event", github["event"].to_string()));
        let variables = step["env"].as_object().into_iter().flatten();
        shell.envs(variables.map(|(name, value)| (name, expand(value, context))));
        Ran::of(shell.args(["-ec", &expand(&step["run"], context)]))
    }
}

#[test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
fn a_real_gitea_runs_the_bases_workflow_whatever_the_change_does_to_it() {
    let gitea = Gitea::start();
    let (model, _) = model(|request| Say::findings(request, division()));
    gitea.call(MAINTAINER, "PATCH", "", json!({ "has_actions": true }));
    for (name, secret) in [("REVIEW_TOKEN", &*gitea::token()), ("OPENAI_API_KEY", "dummy-key")] {
        gitea.call(
            MAINTAINER,
            "PUT",
            &format!("actions/secrets/{name}"),
            json!({ "data": secret }),
        );
    }
    gitea.call(MAINTAINER, "POST", "actions/variables/REVIEW_MODEL", json!({ "value": "m" }));
    let repo = &gitea.repo;
    repo.git(&["switch", "--quiet", "main"]);
    repo.review(&format!("init --gitea --reviewer openai --endpoint {}", model.url())).exits(0);
    repo.commit("Review pull requests");
    gitea.upload(&gitea.name, "main");
    let rule = json!({ "rule_name": "main", "enable_status_check": true, "status_check_contexts": ["review"] });
    gitea.call(MAINTAINER, "POST", "branch_protections", rule);
    let runner = Runner::register(&gitea);
    let merges = || !gitea.fails(MAINTAINER, "POST", "pulls/1/merge", json!({ "Do": "merge" }));

    // The change has the model replaced with the built-in checks, which would pass it.
    let workflow = fs::read_to_string(repo.path().join(WORKFLOW)).unwrap();
    repo.git(&["switch", "--quiet", "topic"]);
    repo.git(&["rebase", "--quiet", "main"]);
    gitea.push(WORKFLOW, &workflow.replace("REVIEWER: openai", "REVIEWER: checks"));
    runner.run_next_job().unwrap().says("Divides by zero.");
    assert_eq!(
        (gitea.page().threads.len(), gitea.review_statuses()),
        (1, vec!["pending".into(), "failure".into()])
    );
    assert!(!merges());

    let id = gitea.page().threads[0].1.split('`').nth(1).unwrap().to_owned();

    // A draft is skipped, and that must not lift the failure.
    let retitle = |title: &str| {
        gitea.call(AUTHOR, "PATCH", "pulls/1", json!({ "title": title }));
        runner.run_next_job().unwrap();
        gitea.review_statuses().pop().unwrap()
    };
    assert_eq!([retitle("WIP: Add the mean"), retitle("Add the mean")], ["failure"; 2]);

    // On a fork's pull request a comment's job gets no secrets, so the command waits for the next run.
    assert!(gitea.page().reviews[0].contains("retry the review job after you give a command"));
    gitea.say(MAINTAINER, None, &format!("/review dismiss {id} A cart is never empty."));
    runner.run_next_job().unwrap().says("re-run the pull request's own review job");
    assert_eq!((retitle("Add a mean"), model.requests().len()), ("success".into(), 1));

    // On a branch of the repository itself, the comment is enough.
    repo.git(&["switch", "--quiet", "--create", "inside", "main"]);
    let code = cart(&[DIVISION]);
    repo.commit_files("Divide", &[(FILE, &code), (OTHER, "let rate = 4;\n")]);
    gitea.upload(&gitea.name, "inside");
    let request = json!({ "title": "Divide", "base": "main", "head": "inside" });
    gitea::wait_for(|| !gitea.fails(MAINTAINER, "POST", "pulls", request.clone()));
    runner.run_next_job().unwrap();
    gitea.call(MAINTAINER, "POST", "issues/2/comments", json!({ "body": "Thanks." }));
    assert!(runner.run_next_job().is_none());
    let dismissal = json!({ "body": format!("/review dismiss {id} It is checked.") });
    gitea.call(MAINTAINER, "POST", "issues/2/comments", dismissal);
    runner.run_next_job().unwrap();
    assert_eq!(gitea.review_statuses(), ["pending", "failure", "success"]);
    gitea::wait_for(merges);
}

#[test]
fn the_workflow_takes_nothing_from_the_change() {
    let place = Repo::new();
    let line = "init --gitea --reviewer anthropic --model 4.1 --action a/b@1234";
    place
        .review(line)
        .exits(0)
        .says("REVIEW_TOKEN")
        .says("ANTHROPIC_API_KEY")
        .says("docker_host: \"-\"");
    let workflow = place.yaml(WORKFLOW);
    let mut events = Vec::from_iter(workflow["on"].as_object().unwrap().keys());
    events.sort();
    assert_eq!(events, ["issue_comment", "pull_request_target"]);
    let steps = &workflow["jobs"]["run"]["steps"];
    assert!(!steps.to_string().contains("uses") && !steps.to_string().contains("github.event"));
    assert!(steps[0]["run"].as_str().unwrap().contains("github.com/a/b' --rev '1234'"));
    assert_eq!(steps[1]["env"]["REVIEW_MODEL"], "4.1");
    Repo::new().review("init --gitea --model '${{ secrets.X }}'").refused("cannot go into");
}

#[test]
fn our_own_comment_starts_no_job() {
    let place = Repo::new();
    place.review("init --gitea").exits(0);
    let condition = place.yaml(WORKFLOW)["jobs"]["run"]["if"].take();
    let starts = |body: &str| {
        let event = json!({ "issue": { "pull_request": {} }, "comment": { "body": body } });
        holds(&condition, &json!({ "github": { "event": event } }))
    };
    assert!(starts("/review") && !starts(OWN_COMMENT));
}

#[test]
fn a_job_that_has_no_token_says_what_to_do() {
    let place = Repo::new();
    place.review("init --gitea").exits(0);
    let step = place.yaml(WORKFLOW)["jobs"]["run"]["steps"][1]["run"].take();
    let job = |event| {
        let mut shell = place.shell_with_review();
        Ran::of(shell.env("GITHUB_EVENT_NAME", event).args(["-ec", step.as_str().unwrap()]))
    };
    job("issue_comment").exits(0).says("re-run the pull request's own review job");
    job("pull_request_target").exits(2).says("Add the secret REVIEW_TOKEN");
}

#[test]
fn the_workflow_joins_those_that_the_server_already_reads() {
    for folder in [".github/workflows", ".forgejo/workflows"] {
        let place = Repo::new();
        place.write(format!("{folder}/test.yml"), "on: push\n");
        place.review("init --gitea").exits(0).says(&format!("{folder}/review.yml"));
        assert!(!place.path().join(".gitea").exists());
    }
}

#[test]
fn a_key_in_the_endpoint_stays_out_of_the_workflow() {
    let place = Repo::new();
    let line = "init --gitea --reviewer openai --endpoint https://me:hush@gateway.invalid/v1";
    place.review(line).exits(0).says("Add the secret REVIEW_ENDPOINT");
    let workflow = place.yaml(WORKFLOW).to_string();
    assert!(workflow.contains("secrets.REVIEW_ENDPOINT") && !workflow.contains("hush"));
}
