//! Implements `review init --github`, which writes a GitHub Actions workflow.

use std::path::Path;

use crate::app::Config;

use super::job::{
    self, ENDPOINT_PLACEHOLDER, ENDPOINT_SECRET, RELEASE_PLACEHOLDER, workflow_safe_value,
};
use crate::command::exit::Exit;

/// The path of the workflow file that is written.
const FILE: &str = ".github/workflows/review.yml";
/// The name of the repository secret that holds the GitHub App's private key.
const APP_KEY_SECRET: &str = "REVIEW_APP_KEY";
/// The action that signs in as a GitHub App, pinned to a commit. The `#` part becomes a YAML comment.
const APP_TOKEN_ACTION: &str =
    "actions/create-github-app-token@67018539274d69449ef7c02e8e71183d1719ab42 # v2.1.4";

pub(super) fn write_workflow(work_tree_root: &Path, action: Option<&str>, config: &Config) -> Exit {
    let options = &config.options.reviewer;
    let ((kind, key), action) = (job::reviewer(config)?, job::release(action));
    let inputs = [("model", &options.model), ("endpoint", &options.endpoint)];
    let mut with = format!("reviewer: {kind}");
    let has_secret_endpoint = key.is_some() && job::has_secret_endpoint(config);
    for (name, value) in inputs.into_iter().filter(|_| key.is_some()) {
        match value {
            Some(_) if name == "endpoint" && has_secret_endpoint => {
                with += &format!(
                    "\n          endpoint: ${{{{ secrets.{ENDPOINT_SECRET} || '{ENDPOINT_PLACEHOLDER}' }}}}"
                );
            }
            Some(value) => {
                with += &format!("\n          {name}: {}", workflow_safe_value(name, value)?)
            }
            None if name == "model" => with += "\n          model: ${{ vars.REVIEW_MODEL }}",
            None => {}
        }
    }
    let arguments = Vec::from_iter(job::settings(config).map(|(name, value)| match name {
        "allow_http" => "--allow-http".into(),
        _ => format!("--{} {value}", name.replace('_', "-")),
    }));
    if !arguments.is_empty() {
        with += &format!("\n          arguments: {}", arguments.join(" "));
    }
    let template = include_str!("workflow.yml");
    let workflow = match key {
        Some(key) => template.replace("ANTHROPIC_API_KEY", key),
        None => template.split("        env:\n          ANTHROPIC").take(1).collect(),
    };
    let workflow = workflow
        .replace("reviewer: anthropic\n          model: ${{ vars.REVIEW_MODEL }}", &with)
        .replace(
            RELEASE_PLACEHOLDER,
            workflow_safe_value("action", action.unwrap_or(RELEASE_PLACEHOLDER))?,
        );
    let app = config.options.github_app.as_deref();
    let workflow = match app {
        Some(id) => with_github_app(&workflow, workflow_safe_value("github-app", id)?),
        None => workflow,
    };
    let steps = [
        action.is_none().then(|| format!("Replace {RELEASE_PLACEHOLDER} in it with where `review` itself is, and a release's commit.")),
        job::endpoint_step(config),
        key.map(|key| format!("Add the secret {key}.")),
        app.map(|_| format!("Install the App with write access to checks and pull requests and read access to contents and issues. Add its private key as the repository's secret {APP_KEY_SECRET}.")),
        has_secret_endpoint.then(|| format!("Add the secret {ENDPOINT_SECRET}, with the endpoint's URL. The URL may hold a key, so it is not in the file.")),
        key.and(options.model.is_none().then(|| "Add the variable REVIEW_MODEL.".into())),
        Some("On a public repository, allow `pull_request_target` for this workflow in the Actions policies. GitHub blocks it by default.".into()),
        Some(format!("If actions are restricted, allow this one{} and actions/cache.", if app.is_some() { ", actions/create-github-app-token" } else { "" })),
        Some("To approve outsiders' runs before they cost anything, give the environment `review-outsiders` required reviewers.".into()),
        Some("Merge the file into the default branch, and require the check `review`.".into()),
    ];
    job::write(&work_tree_root.join(FILE), &workflow, steps)
}

/// Returns `workflow` changed so that the GitHub App `id` both creates the "in progress" check run and posts
/// the review. The App cannot complete a check run that the workflow's own token created, so such a check run
/// would stay in progress forever.
fn with_github_app(workflow: &str, id: &str) -> String {
    let sign_in = format!(
        "      - id: app
        uses: {APP_TOKEN_ACTION}
        with:
          app-id: \"{id}\"
          private-key: ${{{{ secrets.{APP_KEY_SECRET} }}}}\n"
    );
    let mut workflow = workflow.to_owned();
    for step in ["      # Only its creator can", "      - if: github.event_name != 'merge_group'"] {
        workflow = workflow.replace(step, &format!("{sign_in}{step}"));
    }
    let (token, login) =
        ("${{ steps.app.outputs.token }}", "${{ steps.app.outputs.app-slug }}[bot]");
    workflow
        .replace("${{ github.token }}\n          HEAD:", &format!("{token}\n          HEAD:"))
        .replace(
            "check-run: review\n",
            &format!("check-run: review\n          github-token: {token}\n          github-login: {login}\n"),
        )
        // The App's name is not known here, so let any @-mention in a thread start a run.
        .replace("'@github-actions'", "'@'")
}
