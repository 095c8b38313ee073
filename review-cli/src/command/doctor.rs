//! `review doctor`. It sends no code anywhere.

use std::{net::TcpStream, time::Duration};

use crate::{
    TokioTimer,
    app::{self, Config, ReviewerKind, ReviewerOptions, Store},
};
use review_core::{
    Review,
    reviewer::{Probe, Reviewer},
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
            let found = config
                .file
                .as_ref()
                .map_or("no file; flags, variables and defaults".into(), |file| {
                    file.display().to_string()
                });
            (Some(config), Ok(found))
        }
        Err(error) => (None, Err(error.into())),
    };
    let mut checks = vec![("configuration".to_owned(), configuration)];
    checks.push((
        "repository".into(),
        repository(scope, config.as_ref().unwrap_or(&Config::default())).await,
    ));
    if let Some(config) = &config {
        let options = &config.options.reviewer;
        let found = match config.reviewer(options) {
            Ok(Some(named)) => reviewer(&*named, options, probe).await,
            Ok(None) => Ok("checks, so no model reads the change. Name one with --reviewer".into()),
            Err(error) => Err(error.into()),
        };
        checks.push(("reviewer".into(), found));
        match config.role_reviewers() {
            Ok(roles) => {
                for own in roles {
                    let found = reviewer(&*own.reviewer, &own.options, probe).await;
                    checks.push((format!("role {}", own.role), found));
                }
            }
            Err(error) => checks.push(("roles".into(), Err(error.into()))),
        }
    }
    for (subject, result) in &checks {
        let line = match result {
            Ok(found) => format!("ok    {subject}: {found}"),
            Err(problem) => format!("mend  {subject}: {problem}"),
        };
        output::print(
            text::for_terminal(&hints::with_flag(&line)).replace('\n', "\n      ") + "\n",
        )?;
    }
    Ok(if checks.iter().all(|(_, result)| result.is_ok()) { 0 } else { NOTHING_RAN })
}

async fn repository(scope: &Scope, config: &Config) -> Result<String, Failure> {
    let repository = config.repository()?;
    let source = Store::of(&repository).apply(scope.source(&repository)?)?;
    // A preview stands in for a review: it reads all that one would, and sends nothing.
    let preview =
        Review::new(source, TokioTimer::new()).settings(config.settings()?).preview().await?;
    if !preview.degraded.is_empty() {
        return Err(preview.degraded.join("\n").into());
    }
    let layers = preview.guidance.iter().map(|layer| format!("guidance: {layer}"));
    let place = repository.work_tree().unwrap_or(repository.git_dir()).display().to_string();
    Ok([place].into_iter().chain(layers).chain(preview.warnings).collect::<Vec<_>>().join("\n"))
}

async fn reviewer(
    reviewer: &dyn Reviewer,
    options: &ReviewerOptions,
    probe: bool,
) -> Result<String, Failure> {
    // Only a plain HTTP endpoint is checked for a listener. That is a server of the operator's own,
    // whose usual fault is that it is not running.
    if let Some(url) = options.endpoint.as_deref().filter(|url| url.starts_with("http://")) {
        let addresses = reqwest::Url::parse(url)?.socket_addrs(|| None).unwrap_or_default();
        if !addresses
            .iter()
            .any(|address| TcpStream::connect_timeout(address, Duration::from_secs(3)).is_ok())
        {
            return Err(
                "nothing answers at the endpoint; start its server, or mend --endpoint".into()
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
