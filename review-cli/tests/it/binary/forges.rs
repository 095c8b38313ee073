//! `review pr` on GitLab and Gitea, and the CI files that `review init` writes.

mod expression;
mod gitea_workflow;
mod github_workflow;
mod init;
mod merge_gate;
mod team;

use super::*;
use crate::{
    forges::hosts::{
        DIVISION, FILE, Host as _, Proxied as _,
        gitea::{self, Gitea},
        gitlab::{GitLab, PROJECT, TOKEN},
    },
    support::script::write_script,
};

const JOB_TOKEN: &str = "dummy-job-token";
const OWN_COMMENT: &str = "<!-- review:v1 e30 -->\n\nComment `/review` to try again.";

impl Repo {
    fn yaml(&self, file: &str) -> Value {
        serde_yaml::from_slice(&fs::read(self.path().join(file)).unwrap()).unwrap()
    }

    /// A CI job's shell, on a runner that has `review` installed.
    fn shell_with_review(&self) -> Command {
        let folder = std::path::Path::new(env!("CARGO_BIN_EXE_review")).parent().unwrap();
        let mut shell = self.command("sh");
        shell.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        shell.env("TMPDIR", self.outside("home"));
        shell
    }
}

fn division() -> Value {
    json!([{ "path": FILE, "line": 10, "severity": "high", "body": "Divides by zero.", "quote": DIVISION.1 }])
}

/// `review pr`, with a reviewer that finds the division, in a repository that has nothing to do with it.
fn pr(place: &Repo, line: &str) -> Command {
    let mut command = place.binary(&format!("pr {line} {}", place.reviewer_reporting(division())));
    command.env("GITLAB_TOKEN", TOKEN);
    command
}

fn in_pipeline(mut command: Command, gitlab: &GitLab) -> Command {
    command
        .env("GITLAB_CI", "true")
        .env("CI_API_V4_URL", gitlab.api())
        .env("CI_JOB_TOKEN", JOB_TOKEN);
    command.env("CI_MERGE_REQUEST_PROJECT_PATH", PROJECT).env("CI_MERGE_REQUEST_IID", "7");
    command
        .env("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "")
        .env("CI_COMMIT_SHA", gitlab.state().head());
    command
}

#[test]
fn a_merge_request_is_named_by_its_url_its_path_or_its_number() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    let api = format!("--forge-api {}", gitlab.api());
    Ran::of(&mut pr(&place, &format!("{} {api}", gitlab.url()))).exits(1).says("would be posted");
    assert_eq!(gitlab.page().reviews.len(), 0);
    Ran::of(&mut pr(&place, &format!("{PROJECT}!7 {api} --post")))
        .exits(1)
        .says("on acme/web/shop!7");
    place.git(&["remote", "add", "origin", &format!("git@git.example:{PROJECT}.git")]);
    Ran::of(&mut pr(&place, &format!("7 {api} --post"))).exits(1).says("no new review");
    Ran::of(&mut pr(&place, &format!("8 {api}"))).refused("acme/web/shop!8 does not exist");
    Ran::of(pr(&place, &format!("7 {api}")).env("GITLAB_TOKEN", "wrong")).refused("401");
    Ran::of(pr(&place, &format!("7 {api} --post")).env("GITLAB_TOKEN", " "))
        .refused("set GITLAB_TOKEN");
}

#[test]
fn a_url_never_chooses_where_a_token_goes() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    let (url, root) = (gitlab.url(), gitlab.proxy().url());
    let on_gitea = format!("{root}/acme/shop/pulls/7");
    for (line, why) in [
        (url.clone(), "name GitLab's API"),
        (on_gitea.clone(), "name Gitea's API"),
        (format!("{on_gitea} --forge-api {}", gitlab.api()), "name Gitea's API"),
        (format!("{url} --forge-api {root}"), "say which --forge"),
        (format!("{url} --forge-api https://git.example/api/v4"), "not on https://git.example"),
        (format!("{url} --forge gitlab"), "not on https://gitlab.com"),
    ] {
        Ran::of(pr(&place, &line).env("GITEA_TOKEN", "dummy-token-for-gitea")).refused(why);
    }
    assert_eq!(gitlab.proxy().heads(), [""; 0]);
}

#[test]
fn a_pipeline_reviews_its_own_commit_even_of_a_draft() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    gitlab.state().is_draft = true;
    let mut job = in_pipeline(pr(&place, "--post --check-run review"), &gitlab);
    Ran::of(&mut job).exits(1);
    assert_eq!(
        (gitlab.page().reviews.len(), gitlab.page().status.as_deref()),
        (1, Some("failure"))
    );
    gitlab.push(FILE, "let mean = 0;\n");
    Ran::of(&mut job).exits(3).says("the event's head");
    Ran::of(job.env_remove("CI_MERGE_REQUEST_IID")).refused("no merge request's pipeline");
}

#[test]
fn no_child_program_is_given_a_forges_token() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    let (seen, path) = (place.outside("seen"), std::env::var("PATH").unwrap());
    let spy = format!("env >> {}", seen.display());
    let git = format!("{spy}\necho \"$@\" >> {}\nPATH='{path}' exec git \"$@\"", seen.display());
    write_script(&place.outside("bin/git"), &git);
    let reviewer =
        place.script("spy", &format!("{spy}; echo reviewed >> {}; echo '[]'", seen.display()));

    let mut job =
        in_pipeline(place.binary(&format!("pr --reviewer command --command {reviewer}")), &gitlab);
    job.env("GITLAB_TOKEN", TOKEN).env("GITEA_TOKEN", "dummy-token-for-gitea");
    job.env("CI_REPOSITORY_URL", format!("https://gitlab-ci-token:{JOB_TOKEN}@git.example/a.git"));
    Ran::of(job.env("PATH", format!("{}:{path}", place.outside("bin").display()))).exits(0);
    let seen = fs::read_to_string(seen).unwrap();
    assert!(
        seen.contains(" fetch ") && seen.contains("reviewed") && !seen.contains("dummy"),
        "{seen}"
    );
}

#[test]
fn the_job_that_init_writes_reviews_a_merge_request() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    let (model, _) = model(|request| Say::findings(request, division()));
    let line = format!(
        "init --gitlab --reviewer openai --model 4.1 --endpoint {} --action a/b@1234",
        model.url()
    );
    for _ in 0..2 {
        place.review(&line).exits(0).says("GITLAB_TOKEN").says("OPENAI_API_KEY");
    }
    let read = |file| place.yaml(file);
    assert_eq!(read(".gitlab-ci.yml"), json!({ "include": [{ "local": ".gitlab/review.yml" }] }));
    let job = read(".gitlab/review.yml")["code-review"].take();
    assert_eq!(job["variables"]["GIT_STRATEGY"], "none");
    assert_eq!(job["inherit"]["default"], json!(["tags"]));
    assert_eq!(job["rules"], json!([{ "if": r#"$CI_PIPELINE_SOURCE == "merge_request_event""# }]));
    assert!(job["script"].to_string().contains("github.com/a/b' --rev '1234'"));

    let script =
        Vec::from_iter(job["script"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    let mut shell = in_pipeline(place.shell_with_review(), &gitlab);
    let variables = job["variables"].as_object().unwrap().iter();
    shell
        .envs(variables.map(|(name, value)| (name, value.as_str().unwrap())))
        .env("GITLAB_TOKEN", TOKEN);
    Ran::of(shell.args(["-ec", &script.join("\n")])).exits(1);
    // A merge train's pipeline runs on a commit of its own, and reuses the verdict.
    shell.env("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", gitlab.state().head());
    Ran::of(shell.env("CI_COMMIT_SHA", "1".repeat(40))).exits(1);
    assert_eq!(model.requests().len(), 1);
    assert_eq!(gitlab.page().threads.len(), 1);

    place.review("init --gitlab --reviewer checks").exits(2).says("was left alone");
}

#[test]
fn init_leaves_an_existing_pipeline_alone_and_takes_a_stage_that_it_has() {
    let place = Repo::new();
    place.write(".gitlab-ci.yml", "stages: [.pre, build, ship]\n");
    place
        .review("init --gitlab")
        .exits(0)
        .says("Add `- local: .gitlab/review.yml`")
        .says("Replace OWNER/REPO");
    assert_eq!(
        fs::read(place.path().join(".gitlab-ci.yml")).unwrap(),
        b"stages: [.pre, build, ship]\n"
    );
    let job = fs::read_to_string(place.path().join(".gitlab/review.yml")).unwrap();
    assert!(job.contains("stage: \"build\""));
}

#[test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
fn a_gitea_pull_request_is_named_by_its_url_or_by_the_event() {
    let (place, gitea) = (Repo::new(), Gitea::start());
    let mut by_url = pr(&place, &format!("{} --forge-api {} --post", gitea.url(), gitea.api()));
    Ran::of(&mut by_url).refused("set GITEA_TOKEN");
    Ran::of(by_url.env("GITEA_TOKEN", gitea::token())).exits(1).says("posted review");

    let pull_request = gitea.call(gitea::BOT, "GET", "pulls/1", Value::Null);
    let event = json!({ "repository": pull_request["base"]["repo"], "pull_request": pull_request });
    let mut job = pr(&place, "--post --check-run review");
    job.env("GITEA_ACTIONS", "true")
        .env("GITHUB_API_URL", gitea.api())
        .env("GITEA_TOKEN", gitea::token());
    job.env("GITHUB_EVENT_NAME", "pull_request_target")
        .env("GITHUB_TOKEN", "dummy-token-for-the-job");
    Ran::of(job.env("GITHUB_EVENT_PATH", place.file_outside("event", event.to_string()))).exits(1);
    assert_eq!((gitea.page().reviews.len(), gitea.page().status.as_deref()), (1, Some("failure")));
    assert!(!gitea.proxy().heads().concat().contains("dummy"));
}
