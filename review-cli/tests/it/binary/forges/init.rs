//! What `review init` writes, and what it says of a GitLab project's own pipeline.

use super::*;

fn new_files(place: &Repo) -> Vec<String> {
    let listed = place.git(&["ls-files", "--others"]);
    listed.lines().map(Into::into).collect()
}

#[test]
fn each_flag_writes_only_its_own_files() {
    let agent = ["agents", "claude"].map(|it| format!(".{it}/skills/review-my-work/SKILL.md"));
    for (flag, files) in [
        ("", &[".review/skills/review/SKILL.md"][..]),
        ("--hook", &[]),
        ("--agent", &[&*agent[0], &*agent[1]]),
        ("--github", &[".github/workflows/review.yml"]),
        ("--gitlab", &[".gitlab-ci.yml", ".gitlab/review.yml"]),
        ("--gitea", &[".gitea/workflows/review.yml"]),
    ] {
        let place = Repo::new();
        place.review(&format!("init {flag} --reviewer checks")).exits(0);
        assert_eq!(new_files(&place), files, "{flag}");
        assert_eq!(place.path().join(".git/hooks/pre-push").exists(), flag == "--hook");
    }
}

#[test]
fn committing_the_starter_skill_changes_no_prompt() {
    let guidance = |place: &Repo| {
        place.write("calc.py", AFTER);
        let line = format!("--uncommitted {}", place.reviewer_reporting(json!([])));
        assert!(!place.review(&line).exits(0).stderr.contains("warning"));
        let prompt = fs::read_to_string(place.outside("prompt")).unwrap();
        // The commits differ, and so do the lines that name them.
        let names_a_commit = |line: &&str| line.contains(&place.git(&["rev-parse", "HEAD"])[..7]);
        Vec::from_iter(prompt.lines().filter(|line| !names_a_commit(line)).map(String::from))
    };
    let [plain, started] = [(); 2].map(|()| Repo::on_topic(&[("calc.py", BEFORE)]));
    started.review("init").exits(0).says("Add your rules");
    started.commit("Start a skill");
    assert_eq!(guidance(&started), guidance(&plain));
}

#[test]
fn no_starter_takes_the_place_of_an_existing_review_skill() {
    for skill in [".review/skills/review.md", ".pruefer/skills/review/SKILL.md"] {
        let place = Repo::new();
        place.write(skill, "Mine.");
        place.review("init").exits(0).says("Kept").says(skill);
        assert_eq!(new_files(&place), [skill]);
    }
}

#[test]
fn workflow_rules_that_start_no_merge_request_pipeline_are_refused_with_the_remedy() {
    let rules = |rules: &str| format!("workflow:\n  rules: [{rules}]\n");
    let branches = rules("if: $CI_COMMIT_TAG, if: $CI_COMMIT_BRANCH");
    let init = |pipeline: &str| {
        let place = Repo::new();
        place.write("ci/rules.yml", &branches);
        place.write(".gitlab-ci.yml", pipeline);
        let ran = place.review("init --gitlab");
        assert_eq!(place.path().join(".gitlab/review.yml").exists(), ran.code == 0);
        ran
    };
    for never in [
        branches.clone(),
        format!("spec: {{inputs: {{}}}}\n---\n{branches}"),
        rules("if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH || ($CI_COMMIT_TAG =~ /^v/ && $SHIP)"),
        rules("if: $CI_PIPELINE_SOURCE == 'push'"),
        rules("{if: $CI_MERGE_REQUEST_IID, when: never}, when: always"),
        "include: [template: Workflows/Branch-Pipelines.gitlab-ci.yml]".into(),
        "include: /ci/rules.yml".into(),
    ] {
        init(&never).refused(r#"- if: $CI_PIPELINE_SOURCE == "merge_request_event""#);
    }
    for maybe in [
        rules("if: $RUN_IT"),
        rules("if: $CI_COMMIT_BRANCH =~ /.*/"),
        rules("{if: $CI_MERGE_REQUEST_TITLE =~ /Draft/, when: never}, when: always"),
        "include: {project: acme/ci, file: all.yml}".into(),
        "include: .gitlab-ci.yml".into(),
        "workflow: [".into(),
    ] {
        init(&maybe).exits(0).says("Check that no `workflow:rules`");
    }
    let allowed = rules(
        "{if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS, when: never}, if: $CI_PIPELINE_SOURCE == 'merge_request_event'",
    );
    for always in [format!("include: ci/rules.yml\n{allowed}"), "stages: [test]".into()] {
        let said = init(&always).exits(0).stdout;
        assert!(!said.contains("workflow:rules") && !said.contains("Auto DevOps"), "{said}");
    }
    Repo::new().review("init --gitlab").exits(0).says("Auto DevOps");
}

const JOBS: [(&str, &str); 3] = [
    ("--github", ".github/workflows/review.yml"),
    ("--gitlab", ".gitlab/review.yml"),
    ("--gitea", ".gitea/workflows/review.yml"),
];

#[test]
fn an_endpoint_that_the_job_cannot_use_gets_a_step() {
    for (flag, _) in JOBS {
        for (endpoint, steps) in [
            ("http://localhost:11434/v1", [true, false]),
            ("https://[::1]/v1?key=hush", [true, false]),
            ("http://models.invalid/v1", [false, true]),
            ("http://models.invalid/v1 --allow-http", [false, false]),
            ("https://models.invalid/v1", [false, false]),
        ] {
            let line = format!("init {flag} --reviewer openai --model m --endpoint {endpoint}");
            let said = Repo::new().review(&line).exits(0).stdout;
            assert_eq!(["localhost", "--allow-http"].map(|it| said.contains(it)), steps, "{said}");
            assert!(!said.contains("hush"), "{said}");
        }
    }
}

#[test]
fn a_job_gets_the_settings_of_the_model_and_other_flags_are_reported() {
    let flags = "--api chat --effort low --context-tokens 9000 --max-output-tokens 900";
    let variables = [
        r#"REVIEW_API: "chat""#,
        r#"REVIEW_EFFORT: "low""#,
        r#"REVIEW_CONTEXT_TOKENS: "9000""#,
        r#"REVIEW_MAX_OUTPUT_TOKENS: "900""#,
    ];
    for (flag, file) in JOBS {
        let place = Repo::new();
        let line = format!("init {flag} --reviewer openai --model m {flags} --fail-on low");
        let warnings = place.review(&line).exits(0).stderr;
        assert_eq!(warnings.lines().count(), 1, "{warnings}");
        assert!(warnings.contains("--fail-on is not written into the CI file"), "{warnings}");
        let job = fs::read_to_string(place.path().join(file)).unwrap();
        let has_settings = match flag {
            "--github" => job.contains(&format!("arguments: {flags}\n")),
            _ => variables.iter().all(|variable| job.contains(variable)),
        };
        assert!(has_settings, "{job}");
    }
}
