//! Implements `review --each-commit`, which reviews each commit since the base separately.

use std::time::Duration;

use crate::app::{Config, Format, Reports, Store};
use review_core::{Outcome, Settings, Verdict, text};

use crate::command::{args::Scope, estimate, exit::Exit, local::run_with_progress, output};

pub(crate) async fn run(scope: &Scope, config: &Config) -> Exit {
    let format = config.options.format.unwrap_or_default();
    if !matches!(format, Format::Text | Format::Markdown | Format::Json | Format::Line) {
        return Err("that format describes one state of the code; with --each-commit, use text, \
                    markdown, json or line"
            .into());
    }
    let repository = config.repository()?;
    let commits = Store::of(&repository)
        .attach_dismissals(scope.source_for_range(&repository)?)?
        .each_commit()
        .await?;
    let (total, mut settings, mut outcomes) = (commits.len(), config.settings()?, Vec::new());
    for (number, (commit, source)) in (1..).zip(commits) {
        let subject = commit.message.lines().next().unwrap_or_default();
        let heading = format!("Commit {number} of {total}, {}: {subject}", commit.id.short());
        let gap = if number > 1 { "\n" } else { "" };
        match format {
            Format::Text => {
                _ = output::print(format!("{gap}== {}\n\n", text::for_terminal(&heading)))?
            }
            Format::Markdown => {
                _ = output::print(format!("{gap}{}\n\n", text::for_markdown(&heading)))?
            }
            _ => output::inform(heading),
        }
        let review = config.review(source, settings.clone())?;
        if config.estimate_only {
            estimate::single(&review, config).await?;
            continue;
        }
        let outcome =
            run_with_progress(&repository, review, async |review| review.run().await).await?;
        match format {
            Format::Json => output::print_diagnostics(&outcome, format),
            _ => _ = output::report(&outcome, Some(format))?,
        }
        deduct_from_budgets(&mut settings, &outcome);
        outcomes.push(outcome);
    }
    // Save the report with the highest exit code again, as the newest report. Otherwise `review show` would
    // print the last commit's passing report even though an earlier commit failed.
    let worst = outcomes.iter().max_by_key(|outcome| outcome.exit_code());
    if let Some(worst) =
        worst.filter(|it| outcomes.last().is_some_and(|last| last.exit_code() < it.exit_code()))
    {
        _ = Reports::of(&repository).save(worst).inspect_err(|error| output::warn(error));
    }
    match format {
        _ if config.estimate_only => Ok(0),
        Format::Json => output::json(&outcomes),
        Format::Line => Ok(0),
        _ => output::print(summary_line(&outcomes)),
    }?;
    Ok(worst.map_or(0, Outcome::exit_code))
}

/// Subtracts the tokens, cost and time that `outcome` used from the budgets, which all commits share. Each
/// budget stays above zero, because zero is not a valid budget.
fn deduct_from_budgets(settings: &mut Settings, outcome: &Outcome) {
    let spent = outcome.usage.total;
    settings.max_tokens = settings.max_tokens.saturating_sub(spent.tokens()).max(1);
    let cost = spent.cost_usd.or(outcome.usage.cost_usd_at_least).unwrap_or(0.0);
    settings.max_cost = settings.max_cost.map(|left| (left - cost).max(1e-9));
    let elapsed = Duration::from_millis(outcome.usage.elapsed_ms);
    settings.max_time =
        settings.max_time.map(|left| left.saturating_sub(elapsed).max(Duration::from_nanos(1)));
}

/// Returns the closing line, which counts the commits with each kind of result.
fn summary_line(outcomes: &[Outcome]) -> String {
    let kind = |outcome: &Outcome| match (&outcome.blocker, outcome.verdict) {
        (None, Some(Verdict::Pass)) => 0,
        (None, None) => 1,
        (None, Some(Verdict::NeedsFixes)) => 2,
        (Some(_), _) => 3,
    };
    let kinds = ["passed", "had nothing to review", "failed", "did not get a whole review"];
    let counts = (0..).zip(kinds).filter_map(|(wanted, words)| {
        let count = outcomes.iter().filter(|outcome| kind(outcome) == wanted).count();
        (count > 0).then(|| format!("{count} {words}"))
    });
    match outcomes.len() {
        0 => "Nothing to review: there is no commit since the base\n".into(),
        total => format!("\nOf {total} in all, {}.\n", Vec::from_iter(counts).join(", ")),
    }
}
