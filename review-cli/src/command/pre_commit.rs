//! What to review when the pre-commit framework runs `review --staged`.

use std::env;

use crate::app::{Config, variable};
use review_core::source::Source as _;

use crate::command::{args::Scope, exit::Failure, output};

/// Returns `scope`, or the range of commits that pre-commit was given in its place.
///
/// pre-commit does not tell a hook about `--all-files`. Such a run is known by having nothing to
/// review and no commit under way, and is refused so that it cannot pass.
pub(crate) async fn scope(scope: Scope, config: &Config) -> Result<Scope, Failure> {
    if !scope.staged && !scope.uncommitted {
        return Ok(scope);
    }
    if let (Some(from), Some(to)) =
        (variable("PRE_COMMIT_FROM_REF")?, variable("PRE_COMMIT_TO_REF")?)
    {
        output::inform(format!("pre-commit names the range {from}...{to}, so that is reviewed"));
        return Ok(Scope {
            base: Some(from),
            head: Some(to),
            paths: scope.paths,
            ..Scope::default()
        });
    }
    // Git sets this variable for the hooks of a commit, which may stage nothing, as when it is reworded.
    let is_committing = env::var_os("GIT_INDEX_FILE").is_some();
    if variable("PRE_COMMIT")?.is_some() && !is_committing {
        let change = scope.source(&config.repository()?)?.quiet().capture().await?;
        if change.diff.files().is_empty() {
            return Err("pre-commit ran this hook with nothing staged, and `review` reads changes, not whole files. \
                Run `pre-commit run --from-ref BASE --to-ref HEAD`, or leave the hook out with SKIP=review"
                .into());
        }
    }
    Ok(scope)
}
