//! Chooses what to review when the pre-commit framework runs `review --staged`.

use std::env;

use crate::app::{Config, variable};
use review_core::source::Source as _;

use crate::command::{args::Scope, exit::Failure, output};

/// Returns the commit range that pre-commit was given with `--from-ref` and `--to-ref`, or else `scope`.
///
/// Fails under `pre-commit run --all-files`, which would otherwise pass without reviewing anything.
/// pre-commit does not tell hooks about that flag, so such a run is detected by an empty change with no
/// commit in progress.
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
    // Git sets this variable while it runs a commit's hooks. A real commit may have nothing staged, for
    // example when only its message is amended.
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
