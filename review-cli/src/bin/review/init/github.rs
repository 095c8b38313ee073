//! `review init --github`.

use std::path::Path;

use review_cli::app::Config;

use super::job::{self, ENDPOINT_SECRET, MISSING_ENDPOINT, UNKNOWN_RELEASE, plain};
use crate::exit::Exit;

const FILE: &str = ".github/workflows/review.yml";

pub(super) fn write_workflow(top: &Path, action: Option<&str>, config: &Config) -> Exit {
    let options = &config.options.reviewer;
    let ((kind, key), action) = (job::reviewer(config)?, job::release(action));
    let inputs = [("model", &options.model), ("endpoint", &options.endpoint)];
    let mut with = format!("reviewer: {kind}");
    let hides_endpoint = key.is_some() && job::has_secret_endpoint(config);
    for (name, value) in inputs.into_iter().filter(|_| key.is_some()) {
        match value {
            Some(_) if name == "endpoint" && hides_endpoint => {
                with += &format!(
                    "\n          endpoint: ${{{{ secrets.{ENDPOINT_SECRET} || '{MISSING_ENDPOINT}' }}}}"
                );
            }
            Some(value) => with += &format!("\n          {name}: {}", plain(name, value)?),
            None if name == "model" => with += "\n          model: ${{ vars.REVIEW_MODEL }}",
            None => {}
        }
    }
    if config.allows_http() {
        with += "\n          arguments: --allow-http";
    }
    let template = include_str!("workflow.yml");
    let workflow = match key {
        Some(key) => template.replace("ANTHROPIC_API_KEY", key),
        None => template.split("        env:\n          ANTHROPIC").take(1).collect(),
    };
    let workflow = workflow
        .replace("reviewer: anthropic\n          model: ${{ vars.REVIEW_MODEL }}", &with)
        .replace(UNKNOWN_RELEASE, plain("action", action.unwrap_or(UNKNOWN_RELEASE))?);
    let steps = [
        action.is_none().then(|| format!("Replace {UNKNOWN_RELEASE} in it with where `review` itself is, and a release's commit.")),
        key.map(|key| format!("Add the secret {key}.")),
        hides_endpoint.then(|| format!("Add the secret {ENDPOINT_SECRET}, with the endpoint's URL. The URL may hold a key, so it is not in the file.")),
        key.and(options.model.is_none().then(|| "Add the variable REVIEW_MODEL.".into())),
        Some("On a public repository, allow `pull_request_target` for this workflow in the Actions policies. GitHub blocks it by default.".into()),
        Some("If actions are restricted, allow this one and actions/cache.".into()),
        Some("To approve outsiders' runs before they cost anything, give the environment `review-outsiders` required reviewers.".into()),
        Some("Merge the file into the default branch, and require the check `review`.".into()),
    ];
    job::write(&top.join(FILE), &workflow, steps)
}
