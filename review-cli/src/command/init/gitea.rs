//! Implements `review init --gitea`, which writes a Gitea or Forgejo Actions workflow.

use std::path::{Path, PathBuf};

use crate::app::Config;

use super::job::{self, ENDPOINT_PLACEHOLDER, ENDPOINT_SECRET, workflow_safe_value};
use crate::command::{args::InitArgs, exit::Exit};

const GITEA_FOLDER: &str = ".gitea/workflows";
const GITHUB_FOLDER: &str = ".github/workflows";
const FORGEJO_FOLDER: &str = ".forgejo/workflows";

pub(super) fn write_workflow(work_tree_root: &Path, args: &InitArgs, config: &Config) -> Exit {
    let options = &config.options.reviewer;
    let ((kind, key), release) = (job::reviewer(config)?, job::release(args.action.as_deref()));
    let has_secret_endpoint = key.is_some() && job::has_secret_endpoint(config);
    let mut variables = vec![format!("REVIEW_REVIEWER: {kind}")];
    if let Some(key) = key {
        variables.push(match &options.model {
            Some(model) => format!("REVIEW_MODEL: \"{}\"", workflow_safe_value("model", model)?),
            None => "REVIEW_MODEL: ${{ vars.REVIEW_MODEL }}".into(),
        });
        variables.extend(match &options.endpoint {
            Some(_) if has_secret_endpoint => Some(format!(
                "REVIEW_ENDPOINT: ${{{{ secrets.{ENDPOINT_SECRET} || '{ENDPOINT_PLACEHOLDER}' }}}}"
            )),
            Some(url) => {
                Some(format!("REVIEW_ENDPOINT: \"{}\"", workflow_safe_value("endpoint", url)?))
            }
            None => None,
        });
        variables.push(format!("{key}: ${{{{ secrets.{key} }}}}"));
    }
    variables.extend(job::variables(config));
    let workflow = job::with_release(include_str!("gitea.yml"), release)?
        .replace("REVIEW_REVIEWER: anthropic", &variables.join("\n          "));

    let steps = [
        release.is_none().then(|| job::SET_RELEASE_STEP.into()),
        Some("Make an account for the reviewer, and make it an admin of the repository. Only an admin can look up who may dismiss a finding.".into()),
        Some("Add the secret REVIEW_TOKEN: a token of that account with the scopes write:repository, write:issue, read:user and read:organization.".into()),
        job::endpoint_step(config),
        key.map(|key| format!("Add the secret {key}.")),
        has_secret_endpoint.then(|| format!("Add the secret {ENDPOINT_SECRET}, with the endpoint's URL. The URL may hold a key, so it is not in the file.")),
        key.and(options.model.is_none().then(|| "Add the variable REVIEW_MODEL.".into())),
        Some("Turn on Actions, and register one runner with the label `review:docker://rust:1` and a capacity of one. Set `docker_host: \"-\"` under `container` in its configuration, and do not run it in host mode. With the Docker socket or in host mode, a pull request's own workflow could replace the `review` program.".into()),
        Some("Merge the file into each branch that takes pull requests, and require the status `review` in that branch's protection rule. In that rule, also select \"Administrators must follow branch protection rules\", or the reviewer's token can force a merge.".into()),
    ];
    job::write(&folder(work_tree_root, args.github).join("review.yml"), &workflow, steps)
}

/// Returns the folder that the server reads workflows from.
///
/// The server reads only the first workflow folder that exists, so creating a new folder could disable the
/// repository's other workflows. `is_github_too` means that `--github` was also given. In that case
/// `.github/workflows` is not used, because the GitHub workflow is written there.
fn folder(work_tree_root: &Path, is_github_too: bool) -> PathBuf {
    let folders = [FORGEJO_FOLDER, GITEA_FOLDER, GITHUB_FOLDER].into_iter();
    let usable = folders.filter(|folder| !(is_github_too && *folder == GITHUB_FOLDER));
    usable
        .map(|folder| work_tree_root.join(folder))
        .find(|it| it.is_dir())
        .unwrap_or(work_tree_root.join(GITEA_FOLDER))
}
