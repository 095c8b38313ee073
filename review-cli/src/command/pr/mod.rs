//! Implements `review pr`, and looks up a pull request's base for `review gate`.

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
    publish::{self, Forge, MergeGate, PublishOptions, Published},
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

/// The maximum number of characters in a CI job's summary. GitHub discards a summary that is larger than 1
/// MiB, and a character takes up to four bytes.
const MAX_SUMMARY_CHARS: usize = 250_000;

pub(crate) async fn run(args: PrArgs, config: &Config) -> Exit {
    let options = &config.options;
    if options.reviewer.reviewer.is_none() && options.replay.is_none() && !config.estimate_only {
        return Err("name a --reviewer; the built-in checks alone are `--reviewer checks`".into());
    }
    if args.post && options.replay.is_some() {
        return Err("a replayed review cannot be posted: drop --replay or --post".into());
    }
    let local_repository = Repository::from_env().ok();
    if config.file.is_some() && local_repository.is_some() {
        // This call fails if the configuration file is inside the current repository, which may be a checkout
        // of the pull request.
        config.repository()?;
    }
    let Target { source, forge, trigger, merge_gate } =
        Target::find(&args, local_repository.as_ref(), config)?;
    let Trigger { head: event_head, is_comment, is_own_comment } = trigger;
    if is_own_comment {
        output::inform("a review's own comment started this run, so there is nothing to do");
        return Ok(0);
    }
    let (forge, merge_gate) = (&*forge, merge_gate.as_deref());

    let mut settings = config.settings()?;
    let inbox = match args.post && !config.estimate_only {
        true => read_commands(forge, args.max_requests).await,
        false => Inbox::default(),
    };
    (settings.force, settings.full) = (args.force || inbox.forces(), args.full);
    settings.verify |= args.verify_findings;
    let review = config.review(source, settings)?;
    match (config.estimate_only, args.gate) {
        (true, true) => return estimate::gate(&review, &config.gate(), config).await,
        (true, false) => return estimate::single(&review, config).await,
        (false, _) => {}
    }
    let checkpoints = local_repository.as_ref().map(Checkpoints::of).or_else(Checkpoints::of_user);
    let review = with!(review.observer(Progress::new()), checkpoints: checkpoints.clone());
    if is_comment && !args.force && !inbox.calls_for_a_review() {
        inbox.reply(forge, &review, None).await.iter().for_each(output::warn);
        return Err(
            "the head's review was blocked; the author or a writer can comment `/review`".into()
        );
    }
    let result = if args.gate { review.gate(&config.gate()).await } else { review.run().await };
    if result.is_err() {
        end_check(merge_gate, None).await;
    }
    let mut outcome = result?;

    // If a comment triggered this run, post a check run only if the review has a verdict. Otherwise, a
    // skipped review could overwrite the failed check run that an earlier, forced review posted.
    let check_run = args.check_run.filter(|_| !is_comment || outcome.verdict.is_some());
    let publish_options =
        with!(PublishOptions::default().explain_blockers().answering(&inbox), check_run: check_run);
    let publish_options =
        if args.resolve_threads { publish_options.resolve_threads() } else { publish_options };
    if args.post {
        let published = post(forge, &mut outcome, &publish_options).await;
        end_check(merge_gate, published.as_ref()).await;
        let warnings = inbox.reply(forge, &review, Some(&outcome)).await;
        outcome.warnings.extend(warnings);
    } else {
        match publish::plan(forge, &outcome, &publish_options).await {
            Ok(plan) => {
                output::inform_verbatim(format!("nothing is posted without --post. {plan}\n"))
            }
            Err(error) => output::warn(format!("cannot tell what would be posted: {error}")),
        }
    }
    event_head.inspect(|head| outcome.require_head(head));
    checkpoints.inspect(|checkpoints| checkpoints.add_resume_advice(&mut outcome));
    outcome.scope.forge = config.forge_address(args.pull_request.as_deref()).ok();
    // If the user named the pull request by its URL, store that URL, because it also identifies the forge.
    let url = args.pull_request.filter(|name| name.contains("://"));
    outcome.scope.pull_request = Some(url.unwrap_or_else(|| forge.name()));
    local_repository
        .inspect(|local_repository| Reports::of(local_repository).save_or_warn(&mut outcome));
    if let Some(file) = &args.summary {
        outcome.warnings.extend(append_summary(file, &outcome).err());
    }
    output::report(&outcome, options.format)
}

/// Returns a source that reads the pull request `name` from its forge. Fails if the pull request's head is no
/// longer the commit in `scope`.
pub(crate) async fn source_at_reviewed_head(
    name: &str,
    scope: &Scope,
    local_repository: &Repository,
    config: &Config,
) -> Result<Arc<dyn Source>, Failure> {
    // A name such as `acme/shop#7` does not say which forge it is on. Do not look the name up on any forge
    // other than the one that the report came from.
    let configured = config.forge_address(Some(name))?;
    if let Some(forge) = scope.forge.as_ref().filter(|forge| **forge != configured) {
        return Err(format!(
            "{name} is on {forge}; pass the same --forge-api or --github-api as you did to `review pr`"
        )
        .into());
    }
    let args = PrArgs { pull_request: Some(name.into()), ..PrArgs::default() };
    let Target { source, forge, .. } = Target::find(&args, Some(local_repository), config)?;
    if scope.head != Some(forge.position().await?.head) {
        return Err(format!(
            "{name} has new commits since this report; run `review pr` again first"
        )
        .into());
    }
    Ok(source)
}

/// Reads the `/review` commands in the pull request's comments. A failure is only a warning here, because the
/// review reads the same comments later, and fails if it cannot read them.
async fn read_commands(forge: &dyn Forge, max_requests: usize) -> Inbox {
    Inbox::read(forge, max_requests).await.unwrap_or_else(|error| {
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

/// Returns the base of the current branch's open pull request. `review gate` uses it when no base was given.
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

/// Publishes `outcome` on the pull request. A failure to publish marks `outcome` as blocked, so that the
/// command does not exit with success.
async fn post(
    forge: &dyn Forge,
    outcome: &mut Outcome,
    publish_options: &PublishOptions,
) -> Option<Published> {
    let name = forge.name();
    match publish::publish(forge, &crate::TokioTimer::new(), outcome, publish_options).await {
        Ok(published) => {
            outcome.warnings.extend_from_slice(&published.warnings);
            output::inform(match published.review {
                Some(id) => format!("posted review {id} on {name}"),
                None => format!("no new review was posted on {name}"),
            });
            Some(published)
        }
        Err(error) => {
            outcome.block(error.into());
            None
        }
    }
}

/// Fails the check if this run marked it as running, and has `published` no result for it.
async fn end_check(merge_gate: Option<&MergeGate>, published: Option<&Published>) {
    if let Some(gate) = merge_gate
        && let Err(error) = gate.end_check(published).await
    {
        output::warn(format!("the check may still show as running: {error}"));
    }
}
