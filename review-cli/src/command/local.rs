//! Implements the commands that review the repository of the current folder: `review`, `review prompt`,
//! `review guidance` and `review gate`.

use std::{fmt::Write as _, path::PathBuf};

use crate::{
    app::{Config, Format, Store, read_text, run_and_save, variable},
    git::{GateBase, Repository},
};
use review_core::{
    Outcome, Review,
    flow::{Error, Preview},
    source::Source as _,
    text,
};

use crate::command::{
    args::{GateArgs, PreviewArgs, Scope},
    estimate,
    exit::{BLOCKED, Exit, Failure},
    output,
    progress::Progress,
    scope::read_patch,
};

/// The size limit of the earlier report that `review gate --previous` reads.
const MAX_REPORT_BYTES: u64 = 64 << 20;

/// What a review is prepared for.
#[derive(Clone, Copy, Default)]
struct Purpose {
    /// Whether the guidance comes from the work tree.
    is_trial: bool,
    /// Whether the prompts are only shown, and no reviewer is called.
    is_preview: bool,
}

pub(crate) async fn review(scope: &Scope, config: &Config) -> Exit {
    let (repository, review) = prepare_review(scope, config, Purpose::default())?;
    if config.estimate_only {
        return estimate::single(&review, config).await;
    }
    let outcome = match repository {
        Some(repository) => {
            run_with_progress(&repository, review, async |review| review.run().await).await
        }
        None => review.observer(Progress::new()).run().await,
    };
    output::report(&outcome?, config.options.format)
}

/// Implements `--work-tree-guidance`. Runs a review that takes the repository's guidance (instructions for
/// the reviewer) and policy (settings such as excluded paths) from the work tree, instead of from the base
/// commit.
pub(crate) async fn review_with_work_tree_guidance(scope: &Scope, config: &Config) -> Exit {
    let repository = config.repository()?;
    let purpose = Purpose { is_trial: true, is_preview: false };
    let (_, review) = prepare_review(scope, config, purpose)?;
    let work_tree = repository.uncommitted().quiet().capture().await?.snapshot;
    let outcome =
        run_with_progress(&repository, review, async |review| review.run_with(&*work_tree).await)
            .await?;
    output::report(&outcome, config.options.format)
}

/// Opens the repository and creates the review of `scope`. The repository is `None` if a patch is reviewed
/// outside any repository.
fn prepare_review(
    scope: &Scope,
    config: &Config,
    Purpose { is_trial, is_preview }: Purpose,
) -> Result<(Option<Repository>, Review), Failure> {
    if let Scope { patch: Some(file), base: None, paths, .. } = scope
        && paths.is_empty()
        && let Err(error) = Repository::from_env()
    {
        output::warn(format!("the patch is reviewed without a repository's guidance, as {error}"));
        return Ok((None, config.review(read_patch(file)?, config.settings()?)?));
    }
    let repository = config.repository()?;
    let source = scope.source(&repository)?.tries_guidance(is_trial);
    let source = if is_preview {
        source.quiet()
    } else {
        Store::of(&repository).attach_dismissals(source)?
    };
    Ok((Some(repository), config.review(source, config.settings()?)?))
}

pub(crate) async fn prompt(args: &PreviewArgs, config: &Config) -> Exit {
    let prompts = preview(args, config).await?.prompts;
    for (number, prompt) in (1..).zip(&prompts) {
        if prompts.len() > 1 {
            output::print(format!(
                "===== prompt {number} of {}, SHA-256 {} =====\n",
                prompts.len(),
                prompt.sha256()
            ))?;
        }
        output::print(prompt)?;
    }
    Ok(0)
}

pub(crate) async fn guidance(args: &PreviewArgs, config: &Config) -> Exit {
    let Preview { guidance: layers, unused, is_policy_unreadable, .. } =
        preview(args, config).await?;
    let exit_code = if is_policy_unreadable { BLOCKED } else { 0 };
    unused.iter().for_each(output::inform);
    if config.options.format == Some(Format::Json) {
        return output::json(&layers).map(|_| exit_code);
    }
    let mut lines = String::new();
    for (number, layer) in (1..).zip(layers) {
        let roles = if layer.roles.is_empty() {
            String::new()
        } else {
            format!("; only for {}", layer.roles.join(", "))
        };
        writeln!(lines, "{number}. {layer}: {}{roles}", layer.reason)?;
    }
    output::print(text::for_terminal(&lines)).map(|_| exit_code)
}

pub(crate) async fn gate(args: GateArgs, config: &Config) -> Exit {
    if config.reviewer(&config.options.reviewer)?.is_none()
        && config.options.replay.is_none()
        && !config.estimate_only
    {
        return Err(
            "the gate needs a model, and the built-in checks are not one: name a --reviewer".into(),
        );
    }
    let repository = config.repository()?;
    let read_report = |file: PathBuf| -> Result<_, Failure> {
        Ok(Outcome::from_json(&read_text(&file, MAX_REPORT_BYTES)?).map_err(|error| {
            format!("--previous takes a report in JSON. {}: {error}", file.display())
        })?)
    };
    let gate = with!(config.gate(), previous: args.previous.map(read_report).transpose()?);
    let allow_no_pr = args.allow_no_pr
        || variable("ALLOW_NO_PR")?
            .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
    let base = match args.base {
        Some(base) => GateBase::Named(base),
        None if allow_no_pr => GateBase::DefaultBranch,
        None => {
            repository.require_clean().await?;
            crate::command::pr::base(&repository, config).await?
        }
    };
    let source = Store::of(&repository).attach_dismissals(repository.gate(base, None).await?)?;
    let review = config.review(source, config.settings()?)?;
    if config.estimate_only {
        return estimate::gate(&review, &gate, config).await;
    }
    let outcome =
        run_with_progress(&repository, review, async |review| review.gate(&gate).await).await?;
    output::report(&outcome, config.options.format)
}

/// Returns the prompts and the guidance that a review would use, without calling a reviewer.
async fn preview(args: &PreviewArgs, config: &Config) -> Result<Preview, Failure> {
    let purpose = Purpose { is_trial: args.work_tree_guidance, is_preview: true };
    let (_, review) = prepare_review(&args.scope, config, purpose)?;
    let preview = if args.work_tree_guidance {
        let work_tree = config.repository()?.uncommitted().quiet().capture().await?;
        output::inform("this is the work tree's guidance; a real review takes the base's");
        review.preview_with(&*work_tree.snapshot).await?
    } else {
        review.preview().await?
    };
    preview.warnings.iter().for_each(output::warn);
    Ok(preview)
}

/// Calls `flow`, a closure that runs `review`, and shows the review's progress. Saves the results that later
/// subcommands need.
pub(crate) async fn run_with_progress<F: Future<Output = Result<Outcome, Error>>>(
    repository: &Repository,
    review: Review,
    flow: impl FnOnce(Review) -> F,
) -> Result<Outcome, Error> {
    run_and_save(repository, review.observer(Progress::new()), flow).await
}
