//! Finds the repository among the MCP client's roots, which are the folders that the user has opened in the
//! client.

#![expect(deprecated, reason = "the protocol is retiring roots, but clients still offer them")]

use std::time::Duration;

use reqwest::Url;
use rmcp::{
    RoleServer,
    model::{
        CallToolRequestParams, InputRequest, InputRequiredResult, ListRootsRequest, ListRootsResult,
    },
    service::RequestContext,
};
use serde::Deserialize as _;

use crate::{app::Error, git::Repository};

/// How long to wait for the client to list its roots.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The key under which a client sends its roots when it retries a call.
const INPUT_NAME: &str = "roots";
/// The advice that ends an error when the client's roots do not identify exactly one repository.
const REMEDY: &str = "The user has to add `--repository DIR` to the arguments of `review mcp`";

/// The result of asking the client for its roots.
pub(super) enum Roots {
    /// The URIs of the roots. The list is empty if the client has no roots or did not answer.
    Listed(Vec<String>),
    /// The roots are not known yet. Since protocol version 2026-07-28, a server cannot send requests to the
    /// client. Instead, the server answers the tool call with this value, and the client repeats the call
    /// with its roots.
    Required(InputRequiredResult),
}

/// Asks the client for its roots. The roots are not cached, because the user may open another folder at any
/// time.
pub(super) async fn ask(
    request: &CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Roots {
    let listed = if context.client_capabilities().is_none_or(|offered| offered.roots.is_none()) {
        None
    } else if context.protocol_version().is_none_or(|version| version.has_initialize()) {
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, context.peer.list_roots()).await;
        answer.ok().and_then(Result::ok)
    } else if let Some(responses) = &request.input_responses {
        responses.get(INPUT_NAME).and_then(|answer| ListRootsResult::deserialize(answer).ok())
    } else {
        let question = (INPUT_NAME.into(), InputRequest::ListRoots(ListRootsRequest::default()));
        return Roots::Required(InputRequiredResult::from_input_requests([question].into()));
    };
    Roots::Listed(listed.into_iter().flat_map(|it| it.roots).map(|root| root.uri).collect())
}

/// Opens the repository that the root `uris` belong to. Fails if they belong to no repository or to several.
/// `current_folder_error` says why the current folder is not a repository, and is included in the error.
pub(super) fn repository(
    uris: &[String],
    current_folder_error: &Error,
) -> Result<Repository, Error> {
    let (mut found, mut problems) =
        (Vec::<Repository>::new(), vec![current_folder_error.to_string()]);
    for folder in uris.iter().filter_map(|uri| Url::parse(uri).ok()?.to_file_path().ok()) {
        match Repository::open(folder) {
            Ok(new) if found.iter().any(|known| known.git_dir() == new.git_dir()) => {}
            Ok(new) => found.push(new),
            Err(error) => problems.push(error.to_string()),
        }
    }
    match <[Repository; 1]>::try_from(found) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => Err(format!(
            "the server was not started in a repository, and the client names none as a root ({}). {REMEDY}",
            problems.join("; ")
        )
        .into()),
        Err(several) => {
            let folders = several.iter().map(|it| it.work_tree().unwrap_or(it.git_dir()));
            let folders = Vec::from_iter(folders);
            Err(format!("the client's roots are in several repositories: {folders:?}. {REMEDY}").into())
        }
    }
}
