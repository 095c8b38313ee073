//! `review init --gitlab`.

use std::path::Path;

use review_cli::app::{Config, read_text};

use super::{
    create::create,
    job::{self, ENDPOINT_SECRET, MISSING_ENDPOINT, UNKNOWN_RELEASE, plain},
};
use crate::exit::Exit;

const FILE: &str = ".gitlab/review.yml";
const PIPELINE: &str = ".gitlab-ci.yml";
const MAX_PIPELINE_BYTES: u64 = 4 << 20;

pub(super) fn write_job(top: &Path, release: Option<&str>, config: &Config) -> Exit {
    let options = &config.options.reviewer;
    let ((kind, key), release) = (job::reviewer(config)?, job::release(release));
    let (repository, commit) = plain("action", release.unwrap_or(UNKNOWN_RELEASE))?
        .split_once('@')
        .ok_or(format!("--action must be like {UNKNOWN_RELEASE}"))?;
    let mut variables = format!("REVIEW_REVIEWER: {kind}");
    let hides_endpoint = key.is_some() && job::has_secret_endpoint(config);
    // A project's variable takes the place of the job's variable of the same name.
    let endpoint =
        if hides_endpoint { Some(MISSING_ENDPOINT) } else { options.endpoint.as_deref() };
    for (name, value) in [("model", options.model.as_deref()), ("endpoint", endpoint)] {
        if let Some(value) = value.filter(|_| key.is_some()) {
            variables +=
                &format!("\n    REVIEW_{}: \"{}\"", name.to_uppercase(), plain(name, value)?);
        }
    }
    if config.allows_http() {
        variables += "\n    REVIEW_ALLOW_HTTP: \"true\"";
    }
    let pipeline = top.join(PIPELINE);
    create(&pipeline, &format!("include:\n  - local: {FILE}\n"))?;
    let pipeline = read_text(&pipeline, MAX_PIPELINE_BYTES)?;
    let job = include_str!("job.yml")
        .replace("OWNER/REPO' --rev 'COMMIT", &format!("{repository}' --rev '{commit}"))
        .replace("REVIEW_REVIEWER: anthropic", &variables)
        .replace("stage: test", &format!("stage: {}", stage(&pipeline).unwrap_or("test".into())));

    let is_included = pipeline.contains(FILE);
    let steps = [
        release.is_none().then(|| "Replace OWNER/REPO and COMMIT in it with where `review` itself is, and a release's commit.".into()),
        (!is_included).then(|| format!("Add `- local: {FILE}` under `include:` in {PIPELINE}. Give your other jobs a rule for `merge_request_event` too: only that pipeline decides a merge.")),
        Some("Add the variable GITLAB_TOKEN, masked and not protected: a project access token with the Developer role and the scope `api`. CI_JOB_TOKEN cannot post.".into()),
        key.map(|key| format!("Add the variable {key}, masked and not protected.")),
        hides_endpoint.then(|| format!("Add the variable {ENDPOINT_SECRET}, masked and not protected, with the endpoint's URL. The URL may hold a key, so it is not in the file.")),
        key.and(options.model.is_none().then(|| "Add the variable REVIEW_MODEL, not protected.".into())),
        Some("Turn on \"Pipelines must succeed\" in the merge request settings.".into()),
        Some("A merge request runs its own copy of this file. Where authors must not edit their own review, keep the CI configuration in another project.".into()),
    ];
    job::write(&top.join(FILE), &job, steps)
}

/// The first of the pipeline's own stages, as YAML, if `test` is not among them. A job in an
/// unknown stage makes the whole pipeline invalid.
fn stage(pipeline: &str) -> Option<String> {
    let pipeline: serde_yaml::Value = serde_yaml::from_str(pipeline).ok()?;
    let stages =
        Vec::from_iter(pipeline["stages"].as_sequence()?.iter().filter_map(|it| it.as_str()));
    let first =
        stages.iter().find(|stage| !stage.starts_with('.')).filter(|_| !stages.contains(&"test"));
    serde_json::to_string(first?).ok()
}
