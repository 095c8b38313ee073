//! Looks up a person's access to a repository on Gitea.

use review_core::publish::{Access, ForgeError, ForgeErrorKind};
use review_github::http::{Error, encode_segment};
use serde_json::Value;

use super::wire::{User, path};
use crate::forge::api::{Api, Result};

/// Returns the access level that `login` has in the repository.
pub(super) async fn of(api: &Api, login: &str) -> Result<Access> {
    let path = path(api, &format!("/collaborators/{}/permission", encode_segment(login)));
    let reply = match api.find::<Value>(&path).await {
        Err(Error::Refused { status: 403, .. }) => {
            let why = "Gitea tells that only to an admin of the repository, which we are not";
            return Err(ForgeError::new(ForgeErrorKind::Refused, why));
        }
        reply => reply?,
    };
    Ok(match reply["permission"].as_str() {
        Some("admin" | "owner") => Access::Admin,
        Some("write") => Access::Write,
        Some("none" | "read") if is_in_a_writing_team(api, login).await? => Access::Write,
        _ => Access::None,
    })
}

/// Returns whether `login` is in a team with write access to the code. This is needed because a team can
/// have write access to the code alone (the unit `repo.code`), and the permission that Gitea reports for
/// a user does not reflect that. For a member of such a team, Gitea reports `read` on a public repository, and
/// `none` on a private one.
async fn is_in_a_writing_team(api: &Api, login: &str) -> Result<bool> {
    let teams: Vec<Value> = match api.get(&path(api, "/teams")).await {
        // Status 405 means that the repository does not belong to an organisation, so it has no teams.
        Err(error) => return Ok(error.default_on_status(&[405])?),
        Ok(teams) => teams,
    };
    let writes = |team: &&Value| team["units_map"]["repo.code"] == "write";
    let mut answer = Ok(false);
    for id in teams.iter().filter(writes).filter_map(|team| team["id"].as_u64()) {
        match api.list::<User>(&format!("teams/{id}/members?limit=50")).await {
            Ok(members) if members.iter().any(|member| member.login == login) => {
                return Ok(true);
            }
            Err(Error::Refused { status: 403 | 404, .. }) => {
                answer = Err(ForgeError::new(
                    ForgeErrorKind::Refused,
                    "seeing a team's members takes the scope `read:organization`, and a place in that team",
                ))
            }
            members => drop(members?),
        }
    }
    answer
}
