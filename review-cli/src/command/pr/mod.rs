//! `review pr`, and the gate's base from a pull request.

mod target;

use std::{fs::OpenOptions, io::Write as _, path::Path, sync::Arc};

use crate::{
    app::{Checkpoints, Config, Reports},
    git::{GateBase, Repository},
    github::{LookupError, pull_request_base},
};
use review_core::{
    Outcome,
    conversation::Inbox,
    publish::{self, Forge, PublishOptions},
    report::Scope,
    source::Source,
    text,
};
use target::{Target, Trigger};

use crate::command::{
    args::PrArgs,
    estimate,
    exit::{Exit, Failure},
    output,
    progress::Progress,
};

/// GitHub drops a job summary of more than 1 MiB.
const MAX_SUMMARY_CHARS: usize = 250_000;

pub(crate) async fn run(args: PrArgs, config: &Config) -> Exit {
    let options = &config.options;
    if options.reviewer.reviewer.is_none() && options.replay.is_none() && !config.estimates {
        return Err("name a --reviewer; the built-in checks alone are `--reviewer checks`".into());
    }
    if args.post && options.replay.is_some() {
        return Err("a replayed review cannot be posted: drop --replay or --post".into());
    }
    let here = Repository::from_env().ok();
    if config.file.is_some() && here.is_some() {
        // The settings must not come from the current folder, which may be a checkout of the pull
        // request.
        config.repository()?;
    }
    let Target { source, forge, trigger: Trigger { head: event_head, is_comment } } =
        Target::find(&args, here.as_ref(), config)?;
    let forge = &*forge;

    if args.gate {
        output::warn_of_passes(config, "the gate");
    }
    let mut settings = config.settings()?;
    let inbox = match args.post && !config.estimates {
        true => read_commands(forge, args.max_requests).await,
        false => Inbox::default(),
    };
    (settings.force, settings.full) = (args.force || inbox.forces(), args.full);
    settings.verify |= args.verify_findings;
    let review = config.review(source, settings)?;
    match (config.estimates, args.gate) {
        (true, true) => return estimate::gate(&review, &config.gate(), config).await,
        (true, false) => return estimate::single(&review, config).await,
        (false, _) => {}
    }
    let checkpoints = here.as_ref().map(Checkpoints::of).or_else(Checkpoints::of_user);
    let review = with!(review.observer(Progress::new()), checkpoints: checkpoints.clone());
    if is_comment && !args.force && !inbox.calls_for_a_review() {
        inbox.reply(forge, &review, None).await.iter().for_each(output::warn);
        return Err(
            "the head's review was blocked; the author or a writer can comment `/review`".into()
        );
    }
    let mut outcome =
        if args.gate { review.gate(&config.gate()).await } else { review.run().await }?;

    // A comment's run reports a check only with a verdict, or a skip could replace the failure of a
    // forced review.
    let check_run = args.check_run.filter(|_| !is_comment || outcome.verdict.is_some());
    let steps =
        with!(PublishOptions::default().explain_blockers().answering(&inbox), check_run: check_run);
    let steps = if args.resolve_threads { steps.resolve_threads() } else { steps };
    if args.post {
        post(forge, &mut outcome, &steps).await;
        let warnings = inbox.reply(forge, &review, Some(&outcome)).await;
        outcome.warnings.extend(warnings);
    } else {
        match publish::plan(forge, &outcome, &steps).await {
            Ok(plan) => output::inform(format!("nothing is posted without --post. {plan}\n")),
            Err(error) => output::warn(format!("cannot tell what would be posted: {error}")),
        }
    }
    event_head.inspect(|head| outcome.require_head(head));
    checkpoints.inspect(|checkpoints| checkpoints.explain(&mut outcome));
    // A URL also names the forge, so it is kept as it was typed.
    let url = args.pull_request.filter(|name| name.contains("://"));
    outcome.scope.pull_request = Some(url.unwrap_or_else(|| forge.name()));
    here.inspect(|here| Reports::of(here).keep_or_warn(&mut outcome));
    if let Some(file) = &args.summary {
        outcome.warnings.extend(append_summary(file, &outcome).err());
    }
    output::report(&outcome, options.format)
}

/// Returns the code of the pull request `name` from its forge, if its head is still the one in `scope`.
pub(crate) async fn revisit(
    name: &str,
    scope: &Scope,
    here: &Repository,
    config: &Config,
) -> Result<Arc<dyn Source>, Failure> {
    let args = PrArgs { pull_request: Some(name.into()), ..PrArgs::default() };
    let Target { source, forge, .. } = Target::find(&args, Some(here), config)?;
    if scope.head != Some(forge.position().await?.head) {
        return Err(format!(
            "{name} has new commits since this report; run `review pr` again first"
        )
        .into());
    }
    Ok(source)
}

/// A failure here only warns: the review reads the same history, and is blocked if it cannot.
async fn read_commands(forge: &dyn Forge, cap: usize) -> Inbox {
    Inbox::read(forge, cap).await.unwrap_or_else(|error| {
        output::warn(format!("commands in comments could not be read: {error}"));
        Inbox::default()
    })
}

fn append_summary(file: &Path, outcome: &Outcome) -> Result<(), String> {
    let markdown = outcome.to_markdown();
    let opened = OpenOptions::new().create(true).append(true).open(file);
    opened
        .and_then(|mut file| writeln!(file, "{}", text::cut(&markdown, MAX_SUMMARY_CHARS)))
        .map_err(|error| format!("cannot write {}: {error}", file.display()))
}

/// The gate's base, when the operator named none.
pub(crate) async fn base(repository: &Repository, config: &Config) -> Result<GateBase, Failure> {
    let github = config.github(config.github_credentials()?)?;
    pull_request_base(repository, &github, None).await.map_err(|error| {
        let advice = match error {
            LookupError::BadCredentials(_) => {
                "set GITHUB_TOKEN or GH_TOKEN to a token that can read it"
            }
            LookupError::Denied(_) | LookupError::Failed(_) => {
                "a commit id as --base needs no network"
            }
            _ => "name the base with --base, or pass --allow-no-pr to use the default branch",
        };
        format!("{error}; {advice}").into()
    })
}

async fn post(forge: &dyn Forge, outcome: &mut Outcome, steps: &PublishOptions) {
    let name = forge.name();
    match publish::publish(forge, &crate::TokioTimer::new(), outcome, steps).await {
        Ok(published) => {
            outcome.warnings.extend(published.warnings);
            output::inform(match published.review {
                Some(id) => format!("posted review {id} on {name}"),
                None => format!("no new review was posted on {name}"),
            });
        }
        Err(error) => outcome.block(error.into()),
    }
}
