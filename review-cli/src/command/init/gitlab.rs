//! Implements `review init --gitlab`, which writes a GitLab CI job.

use std::path::Path;

use crate::app::{Config, read_text};
use serde::Deserialize as _;
use serde_yaml::Value;

use super::{
    gitlab_rules::{MAX_PIPELINE_BYTES, Tristate, starts_for_merge_requests},
    job::{self, ENDPOINT_PLACEHOLDER, ENDPOINT_SECRET, GITLAB_FILE as FILE, workflow_safe_value},
};
use crate::command::{create::create, exit::Exit};

const PIPELINE_FILE: &str = ".gitlab-ci.yml";
/// The entry for `workflow:rules` that lets merge request pipelines start. It is shown to the user as advice.
const WORKFLOW_RULE: &str = r#"- if: $CI_PIPELINE_SOURCE == "merge_request_event""#;
const OTHER_JOBS_ADVICE: &str = "Give your other jobs a rule for `merge_request_event` too: only that pipeline decides a merge.";

pub(super) fn write_job(work_tree_root: &Path, release: Option<&str>, config: &Config) -> Exit {
    let options = &config.options.reviewer;
    let ((kind, key), release) = (job::reviewer(config)?, job::release(release));
    let job = job::with_release(include_str!("job.yml"), release)?;
    let mut variables = format!("REVIEW_REVIEWER: {kind}");
    let has_secret_endpoint = key.is_some() && job::has_secret_endpoint(config);
    // If the endpoint's URL may contain a secret, the job gets a placeholder instead. Once an admin sets the
    // project's CI variable `REVIEW_ENDPOINT`, that variable overrides the placeholder.
    let endpoint =
        if has_secret_endpoint { Some(ENDPOINT_PLACEHOLDER) } else { options.endpoint.as_deref() };
    for (name, value) in [("model", options.model.as_deref()), ("endpoint", endpoint)] {
        if let Some(value) = value.filter(|_| key.is_some()) {
            variables += &format!(
                "\n    REVIEW_{}: \"{}\"",
                name.to_uppercase(),
                workflow_safe_value(name, value)?
            );
        }
    }
    variables.extend(job::variables(config).map(|variable| format!("\n    {variable}")));
    let pipeline = work_tree_root.join(PIPELINE_FILE);
    let is_new = create(&pipeline, &format!("include:\n  - local: {FILE}\n"))?;
    let text = read_text(&pipeline, MAX_PIPELINE_BYTES)?;
    let pipeline = parse(&text);
    let starts = pipeline
        .as_ref()
        .map_or(Tristate::Maybe, |it| starts_for_merge_requests(work_tree_root, it));
    if starts == Tristate::No {
        return Err(format!(
            "the `workflow:rules` of {PIPELINE_FILE} start no merge request pipeline, so no review would ever run. \
             Put this rule first among them, and run this again:\n  {WORKFLOW_RULE}\n{OTHER_JOBS_ADVICE}"
        )
        .into());
    }
    let stage = pipeline.as_ref().and_then(stage).unwrap_or("test".into());
    let job = job
        .replace("REVIEW_REVIEWER: anthropic", &variables)
        .replace("stage: test", &format!("stage: {stage}"));

    let is_included = text.contains(FILE);
    let steps = [
        release.is_none().then(|| job::SET_RELEASE_STEP.into()),
        (!is_included).then(|| format!("Add `- local: {FILE}` under `include:` in {PIPELINE_FILE}. {OTHER_JOBS_ADVICE}")),
        (starts == Tristate::Maybe).then(|| format!("Check that no `workflow:rules`, in {PIPELINE_FILE} or in what it includes, stop merge request pipelines. If they do, no review runs. This rule allows them: `{WORKFLOW_RULE}`")),
        is_new.then(|| format!("If the project uses Auto DevOps, the new {PIPELINE_FILE} switches that off. To keep it, add `- template: Auto-DevOps.gitlab-ci.yml` under `include:`.")),
        Some("Add the variable GITLAB_TOKEN, masked and not protected: a token with the scope `api` and the Developer role. Use a project access token (on gitlab.com that takes a paid tier), or the personal token of an account that only reviews. CI_JOB_TOKEN cannot post. Before the token expires, rotate it, which keeps its account.".into()),
        job::endpoint_step(config),
        key.map(|key| format!("Add the variable {key}, masked and not protected.")),
        has_secret_endpoint.then(|| format!("Add the variable {ENDPOINT_SECRET}, masked and not protected, with the endpoint's URL. The URL may hold a key, so it is not in the file.")),
        key.and(options.model.is_none().then(|| "Add the variable REVIEW_MODEL, not protected.".into())),
        Some("Turn on \"Pipelines must succeed\" in the merge request settings.".into()),
        Some("A merge request runs its own copy of this file. Where authors must not edit their own review, keep the CI configuration in another project.".into()),
    ];
    job::write(&work_tree_root.join(FILE), &job, steps)
}

/// Returns the last YAML document in `text`. Any earlier document only declares the pipeline's inputs.
fn parse(text: &str) -> Option<Value> {
    let mut last = None;
    for document in serde_yaml::Deserializer::from_str(text) {
        last = Some(Value::deserialize(document).ok()?);
    }
    last
}

/// Returns the pipeline's first custom stage, quoted for YAML, if the pipeline has no `test` stage. The job
/// needs an existing stage, because a job in an unknown stage makes the entire pipeline invalid.
fn stage(pipeline: &Value) -> Option<String> {
    let stages =
        Vec::from_iter(pipeline["stages"].as_sequence()?.iter().filter_map(|it| it.as_str()));
    let first =
        stages.iter().find(|stage| !stage.starts_with('.')).filter(|_| !stages.contains(&"test"));
    serde_json::to_string(first?).ok()
}
