//! Implements `review doctor`, which checks the configuration, the repository, the reviewers and the
//! sandbox. It sends no code anywhere, and runs none.

use std::{net::TcpStream, time::Duration};

use crate::{
    TokioTimer,
    app::{self, Config, ReviewerKind, ReviewerOptions, Store},
    git::Repository,
};
use review_core::{
    Review,
    reviewer::{Probe, Reviewer},
    source::Memory,
    text,
};

use crate::command::{
    args::Scope,
    exit::{Exit, Failure, NOTHING_RAN},
    hints, output,
};

pub(crate) async fn run(scope: &Scope, probe: bool, config: Result<Config, app::Error>) -> Exit {
    let (config, configuration) = match config.and_then(|config| config.settings().map(|_| config))
    {
        Ok(config) => {
            let details = config
                .file
                .as_ref()
                .map_or("no file; flags, variables and defaults".into(), |file| {
                    file.display().to_string()
                });
            (Some(config), Ok(details))
        }
        Err(error) => (None, Err(error.into())),
    };
    let mut checks = vec![("configuration".to_owned(), configuration)];
    checks.push((
        "repository".into(),
        check_repository(scope, config.as_ref().unwrap_or(&Config::default())).await,
    ));
    if let Some(config) = &config {
        let options = &config.options.reviewer;
        let details = match config.reviewer(options) {
            Ok(Some(named)) => check_reviewer(&*named, options, probe).await,
            Ok(None) => Ok("checks, so no model reads the change. Name one with --reviewer".into()),
            Err(error) => Err(error.into()),
        };
        checks.push(("reviewer".into(), details));
        match config.role_reviewers(|_| true) {
            Ok(roles) => {
                for role_reviewer in roles {
                    let details =
                        check_reviewer(&*role_reviewer.reviewer, &role_reviewer.options, probe)
                            .await;
                    checks.push((format!("role {}", role_reviewer.role), details));
                }
            }
            Err(error) => checks.push(("roles".into(), Err(error.into()))),
        }
        if config.proves() {
            checks.push(("prover".into(), check_prover(config).await));
        }
        if config.uses_sandbox() {
            checks.push(("sandbox".into(), check_sandbox(config).await));
        }
    }
    for (subject, result) in &checks {
        let line = match result {
            Ok(details) => format!("ok    {subject}: {details}"),
            Err(problem) => format!("error {subject}: {problem}"),
        };
        output::print(
            text::for_terminal(&hints::append_flag_hint(&line)).replace('\n', "\n      ") + "\n",
        )?;
    }
    Ok(if checks.iter().all(|(_, result)| result.is_ok()) { 0 } else { NOTHING_RAN })
}

/// Checks that the change and the repository's guidance (instructions for the reviewer) can be read. Returns
/// the repository's path, the sources of the guidance and any warnings, one on each line.
async fn check_repository(scope: &Scope, config: &Config) -> Result<String, Failure> {
    let repository = config.repository()?;
    let source = Store::of(&repository).attach_dismissals(scope.source(&repository)?)?;
    // A preview reads everything that a review would read, but sends nothing.
    let mut settings = config.settings()?;
    settings.require_proof = false;
    let preview = Review::new(source, TokioTimer::new()).settings(settings).preview().await?;
    if !preview.degraded.is_empty() {
        return Err(preview.degraded.join("\n").into());
    }
    let layers = preview.guidance.iter().map(|layer| format!("guidance: {layer}"));
    let location = repository.work_tree().unwrap_or(repository.git_dir()).display().to_string();
    Ok([location].into_iter().chain(layers).chain(preview.warnings).collect::<Vec<_>>().join("\n"))
}

/// Runs the sandbox's self-test.
async fn check_sandbox(config: &Config) -> Result<String, Failure> {
    let repository = config.repository().ok();
    let sandbox = config.sandbox(repository.as_ref().and_then(Repository::work_tree))?;
    sandbox.self_test().await?;
    Ok(format!("{}, whose test reached no network, outside file or variable", sandbox.name()))
}

/// Checks that a review with proofs could start, by previewing one of an empty change.
async fn check_prover(config: &Config) -> Result<String, Failure> {
    config.review(Memory::new(), config.settings()?)?.preview().await?;
    Ok("a model's endpoint, which can use the sandbox".into())
}

/// Checks that `reviewer` is usable, and returns a description of it. With `probe`, also sends a test
/// request.
async fn check_reviewer(
    reviewer: &dyn Reviewer,
    options: &ReviewerOptions,
    probe: bool,
) -> Result<String, Failure> {
    // Test the connection only for a plain HTTP endpoint. Such an endpoint is usually the operator's own
    // server, and the most common problem is that the server is not running.
    if let Some(url) = options.endpoint.as_deref().filter(|url| url.starts_with("http://")) {
        let addresses = reqwest::Url::parse(url)?.socket_addrs(|| None).unwrap_or_default();
        if !addresses
            .iter()
            .any(|address| TcpStream::connect_timeout(address, Duration::from_secs(3)).is_ok())
        {
            return Err(
                "nothing answers at the endpoint; start its server, or correct --endpoint".into()
            );
        }
    }
    let profile = reviewer.profile();
    let name =
        [Some(profile.kind), profile.model].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let attested = match reviewer.attest().await?.tools() {
        Some(tools) => {
            format!("{name}, attested read-only with {}", tools.join(", "))
        }
        _ => format!("{name}, unattested, so `review loop` will not launch it"),
    };
    if !probe {
        let is_endpoint =
            matches!(options.reviewer, Some(ReviewerKind::Openai | ReviewerKind::Anthropic));
        let untried = "\nits key and its model were not tried; `review doctor --probe` does that";
        return Ok(attested + if is_endpoint { untried } else { "" });
    }
    let probed = match reviewer.probe().await? {
        Some(Probe::CalledTool) => "it answered the probe with a tool call",
        Some(Probe::NoTools) => "it does not support tools, so it would see the diff alone",
        Some(_) => "it answered the probe, but did not call the tool that it was asked to",
        None => "it is a program, so no probe was sent",
    };
    Ok(format!("{attested}\n{probed}"))
}
