//! Which jobs of the workflow from `review init --github` run for an event. The runner and `gh` are
//! stand-ins.

use super::{expression::*, *};

const AUTHOR_ID: u32 = 1;
/// It answers as the permission API does, which knows of private members.
const GH: &str = r#"case "$2" in
repos/acme/shop/collaborators/private-member/permission) echo write ;;
repos/acme/shop/collaborators/*/permission) echo read ;;
esac"#;

fn workflow(place: &Repo, flags: &str) -> Value {
    place.review(&format!("init --github {flags}")).exits(0);
    place.yaml(".github/workflows/review.yml")
}

fn comment(login: &str, id: u32, body: &str) -> Value {
    json!({
        "issue": { "number": 7, "user": { "id": AUTHOR_ID }, "pull_request": {} },
        "comment": {
            "body": body, "author_association": "CONTRIBUTOR",
            "user": { "login": login, "id": id, "type": "User" },
        },
    })
}

fn push_from(repository: &str) -> Value {
    let head = json!({ "repo": { "full_name": repository } });
    json!({ "action": "synchronize", "pull_request": { "number": 7, "state": "open", "head": head } })
}

/// Returns the jobs after `triage` that start. `approval` is how a job that waits for a person ends.
fn started(name: &str, event: Value, approval: &str) -> Vec<&'static str> {
    let place = Repo::new();
    let jobs = workflow(&place, "")["jobs"].take();
    write_script(&place.outside("bin/gh"), GH);
    let github = json!({ "event_name": name, "event": event, "repository": "acme/shop" });
    let mut context = json!({ "github": github });

    let triage = &jobs["triage"];
    if holds(&triage["if"], &context) {
        let (step, output) = (&triage["steps"][0], place.file_outside("output", ""));
        if holds(&step["if"], &context) {
            let mut bash = place.command("bash");
            bash.env("PATH", format!("{}:/usr/bin:/bin", place.outside("bin").display()));
            bash.env("GITHUB_REPOSITORY", "acme/shop").env("GITHUB_OUTPUT", &output);
            let variables = step["env"].as_object().unwrap().iter();
            bash.envs(variables.map(|(name, value)| (name, expand(value, &context))));
            Ran::of(bash.args(["-ec", step["run"].as_str().unwrap()])).exits(0);
        }
        for line in fs::read_to_string(output).unwrap().lines() {
            let (name, value) = line.split_once('=').unwrap();
            context["steps"]["access"]["outputs"][name] = value.into();
        }
        for (name, value) in triage["outputs"].as_object().unwrap() {
            context["needs"]["triage"]["outputs"][name] = expand(value, &context).into();
        }
    }
    let waits = holds(&jobs["approve"]["if"], &context);
    context["needs"]["approve"]["result"] = if waits { approval } else { "skipped" }.into();
    let runs = holds(&jobs["run"]["if"], &context);
    [waits.then_some("approve"), runs.then_some("run")].into_iter().flatten().collect()
}

#[test]
fn a_maintainer_whose_membership_is_private_starts_a_run_and_a_stranger_does_not() {
    let by = |login, id, body| started("issue_comment", comment(login, id, body), "success");
    assert_eq!(by("private-member", 2, "/review dismiss 1234 It is checked."), ["run"]);
    assert_eq!(by("private-member", 2, "Thanks."), [""; 0]);
    assert_eq!(by("private-member", 2, OWN_COMMENT), [""; 0]);
    assert_eq!(by("stranger", 3, "/review dismiss 1234"), [""; 0]);
    assert_eq!(by("author", AUTHOR_ID, "/review"), ["approve", "run"]);
}

#[test]
fn an_outsiders_run_waits_for_approval_outside_the_concurrency_group() {
    let on_push = |from, approval| started("pull_request_target", push_from(from), approval);
    assert_eq!(on_push("acme/shop", "failure"), ["run"]);
    assert_eq!(on_push("author/shop", "success"), ["approve", "run"]);
    assert_eq!(on_push("author/shop", "failure"), ["approve"]);
    assert_eq!(started("merge_group", json!({}), "failure"), ["run"]);

    let jobs = workflow(&Repo::new(), "")["jobs"].take();
    assert_eq!(jobs["approve"]["environment"]["name"], "review-outsiders");
    assert!(jobs["approve"]["concurrency"].is_null());
    assert_eq!(jobs["run"]["environment"]["name"], "review");
    assert_eq!(jobs["run"]["concurrency"]["queue"], "max");
}

#[test]
fn the_account_that_opens_the_check_is_the_one_that_finishes_it() {
    let jobs = workflow(&Repo::new(), "--github-app 1234")["jobs"].take();
    let (pending, run) = (&jobs["pending"]["steps"], &jobs["run"]["steps"]);
    assert_eq!((&pending[0], &pending[0]["with"]["app-id"]), (&run[0], &json!("1234")));
    assert_eq!(pending[1]["env"]["GH_TOKEN"], "${{ steps.app.outputs.token }}");
    assert_eq!(pending[1]["env"]["GH_TOKEN"], run[1]["with"]["github-token"]);
}

#[test]
fn an_app_is_asked_for_every_permission_that_the_workflow_has() {
    let place = Repo::new();
    let ran = place.review("init --github --github-app 1234").exits(0);
    let output = ran.stdout + &ran.stderr;
    let step = output.lines().find(|line| line.contains("Install the App")).unwrap();
    let workflow = place.yaml(".github/workflows/review.yml");
    for permission in workflow["permissions"].as_object().unwrap().keys() {
        assert!(step.contains(&permission.replace('-', " ")), "{permission}");
    }
}
