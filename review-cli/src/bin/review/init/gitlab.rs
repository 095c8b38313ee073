//! `review init --gitlab`.

use std::path::Path;

use review_cli::app::Config;

use super::{
    create,
    job::{self, UNKNOWN_RELEASE, plain},
};
use crate::Exit;

const FILE: &str = ".gitlab/review.yml";
const PIPELINE: &str = ".gitlab-ci.yml";

pub(super) fn write_job(top: &Path, release: Option<&str>, config: &Config) -> Exit {
    let options = &config.options.reviewer;
    let ((kind, key), release) = (job::reviewer(config)?, job::release(release));
    let (repository, commit) = plain("action", release.unwrap_or(UNKNOWN_RELEASE))?
        .split_once('@')
        .ok_or(format!("--action must be like {UNKNOWN_RELEASE}"))?;
    let mut variables = format!("REVIEW_REVIEWER: {kind}");
    for (name, value) in [("model", &options.model), ("endpoint", &options.endpoint)] {
        if let Some(value) = value.as_ref().filter(|_| key.is_some()) {
            variables +=
                &format!("\n    REVIEW_{}: \"{}\"", name.to_uppercase(), plain(name, value)?);
        }
    }
    let job = include_str!("job.yml")
        .replace("SOURCE: OWNER/REPO", &format!("SOURCE: \"{repository}\""))
        .replace("VERSION: COMMIT", &format!("VERSION: \"{commit}\""))
        .replace("REVIEW_REVIEWER: anthropic", &variables);

    let pipeline = top.join(PIPELINE);
    create(&pipeline, &format!("include:\n  - local: {FILE}\n"))?;
    let is_included = std::fs::read_to_string(pipeline).is_ok_and(|text| text.contains(FILE));
    let steps = [
        release.is_none().then(|| "Replace OWNER/REPO and COMMIT in it with this project's repository and a release's commit.".into()),
        (!is_included).then(|| format!("Add `- local: {FILE}` under `include:` in {PIPELINE}. Give your other jobs a rule for `merge_request_event` too: only that pipeline decides a merge.")),
        Some("Add the masked variable GITLAB_TOKEN: a project access token with the Developer role and the scope `api`. CI_JOB_TOKEN cannot post.".into()),
        key.map(|key| format!("Add the masked variable {key}.")),
        key.and(options.model.is_none().then(|| "Add the variable REVIEW_MODEL.".into())),
        Some("Turn on \"Pipelines must succeed\" in the merge request settings.".into()),
        Some("A merge request runs its own copy of this file. Where authors must not edit their own review, keep the CI configuration in another project.".into()),
    ];
    job::write(&top.join(FILE), &job, steps)
}
