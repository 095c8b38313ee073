//! Implements `review show`, `review apply` and `review ask`, which all work on a stored report.

use std::collections::HashSet;

use crate::{
    app::{
        Config, Format, Reports, Store, StoredReport, apply_suggestions, apply_tests,
        undo_interrupted_apply,
    },
    git::Repository,
};
use indicatif::HumanDuration;
use review_core::{
    finding::{Dismissal, Finding},
    flow::AskError,
    report::Scope,
    source::Source as _,
    text,
};
use serde_json::{Value, json};

use crate::command::{
    args::{AskArgs, ShowArgs},
    exit::{BLOCKED, Exit, Failure},
    output, pr,
    progress::Progress,
    scope::read_patch,
    terminal,
};

pub(crate) fn show(args: &ShowArgs, config: &Config) -> Exit {
    let repository = Repository::from_env()?;
    let (reports, format) = (Reports::of(&repository), config.options.format);
    if args.list {
        return list(&reports, format);
    }
    let (report, finding) = match &args.id {
        Some(id) => reports.find(id)?,
        None => (reports.all()?.next().ok_or("no report is kept yet; run `review` first")??, None),
    };
    output::inform(format!("from the report {}, of {} ago", report.id, age(&report)));
    let shown = finding.as_ref().map_or(&report.outcome.findings[..], std::slice::from_ref);
    // Show the report even if the dismissals cannot be read.
    let dismissals = Store::of(&repository).dismissals().inspect_err(|error| output::warn(error));
    for (Dismissal { id, reason, .. }, _) in dismissals.unwrap_or_default() {
        if report.withheld_reason(&id).is_none() && shown.iter().any(|finding| finding.id == id) {
            output::inform_verbatim(format!("{id} has been dismissed since: {reason}"));
        }
    }
    match finding {
        Some(finding) => show_finding(report, finding, format.unwrap_or_default()),
        None => output::report(&report.outcome, format),
    }
}

fn show_finding(report: StoredReport, finding: Finding, format: Format) -> Exit {
    report
        .withheld_reason(&finding.id)
        .inspect(|why| output::inform_verbatim(format!("it did not count: {why}")));
    match format {
        Format::Text => output::styled(terminal::OneFinding(&finding)),
        Format::Json => output::json(&finding),
        _ => {
            let mut filtered = report.outcome;
            let is_selected = |other: &Finding| other.id == finding.id;
            filtered.incomplete_findings.retain(is_selected);
            filtered.findings =
                Vec::from_iter(filtered.incomplete_findings.is_empty().then_some(finding));
            filtered.withheld.clear();
            output::report(&filtered, Some(format)).map(|_| 0)
        }
    }
}

fn list(reports: &Reports, format: Option<Format>) -> Exit {
    let all =
        reports.all()?.filter_map(|report| report.inspect_err(|error| output::warn(error)).ok());
    if format == Some(Format::Json) {
        let row = |StoredReport { id, outcome, .. }| json!({"id": id, "verdict": outcome.verdict, "exit_code": outcome.exit_code(), "scope": outcome.scope});
        return output::json(&Value::from_iter(all.map(row)));
    }
    let row = |report: StoredReport| {
        let (headline, scope_summary) =
            (report.outcome.headline(), terminal::scope_summary(&report.outcome));
        format!("{}  {} ago  {headline} ({scope_summary})\n", report.id, age(&report))
    };
    output::print(text::for_terminal(&String::from_iter(all.map(row))))
}

fn age(report: &StoredReport) -> HumanDuration {
    HumanDuration(report.time.elapsed().unwrap_or_default())
}

pub(crate) async fn apply(ids: &[String], adds_tests: bool) -> Exit {
    let repository = Repository::from_env()?;
    undo_interrupted_apply(&repository)?.iter().for_each(output::warn);
    let applied = match adds_tests {
        true => add_tests(&repository, ids).await,
        false => apply_all(&repository, ids).await,
    };
    let message = applied.map_err(|error| format!("{error}. Nothing was changed"))?;
    output::mark_result_produced();
    output::print(text::for_terminal(&message))
}

/// Adds the tests that proved the findings `ids`, and returns a message that says what was done.
async fn add_tests(repository: &Repository, ids: &[String]) -> Result<String, Failure> {
    let (reports, mut files, mut message) = (Reports::of(repository), Vec::new(), String::new());
    for id in ids {
        let (report, Finding { id, proof, .. }) = reports.proved_finding(id)?;
        if let Some(name) = &report.outcome.scope.pull_request {
            require_checkout(repository, name, &report.outcome.scope).await?;
        }
        let Some(proof) = proof else { continue };
        message += &match &Vec::from_iter(proof.files.iter().map(|it| it.path.to_string()))[..] {
            [] => format!("The proof of {id} adds no file.\n"),
            paths => format!("Added the test of {id} to {}.\n", paths.join(", ")),
        };
        let command = proof.command.unwrap_or_default().replace('\n', "\n  ");
        message += &format!("A model wrote it, so read it before you run it:\n  {command}\n");
        files.extend(proof.files);
    }
    apply_tests(repository, &files)?;
    Ok(message)
}

/// Applies the suggestions of the findings `ids`, and returns a message that says what was done.
async fn apply_all(repository: &Repository, ids: &[String]) -> Result<String, Failure> {
    let (reports, mut seen, mut findings) = (Reports::of(repository), HashSet::new(), Vec::new());
    for id in ids {
        let (report, finding) = reports.finding_with_suggestion(id)?;
        if let Some(name) = &report.outcome.scope.pull_request {
            require_checkout(repository, name, &report.outcome.scope).await?;
            if finding.suggestion.is_none() && report.outcome.reused.is_some() {
                return Err(format!(
                    "{} was reviewed elsewhere, and its suggestion is only in its comment on {name}, if it has \
                     one; `review pr --force` reviews it here",
                    finding.id
                )
                .into());
            }
        }
        findings.extend(seen.insert(finding.id.clone()).then_some(finding));
    }
    apply_suggestions(repository, &findings)?;
    Ok(findings.iter().map(|it| format!("Applied {} to {}.\n", it.id, it.path)).collect())
}

/// Fails unless `HEAD` is the reviewed commit of the pull request `name`, or a descendant of that commit.
/// Another branch may contain the same lines, but the suggestion was not written for that branch.
async fn require_checkout(
    repository: &Repository,
    name: &str,
    scope: &Scope,
) -> Result<(), Failure> {
    let Some(head) = &scope.head else { return Ok(()) };
    if repository.commit_id("HEAD").as_ref() == Some(head) {
        return Ok(());
    }
    match repository.commits().base(head.as_str()).quiet().capture().await {
        Ok(since) if since.pins.merge_base.as_ref() == Some(head) => Ok(()),
        _ => Err(format!(
            "the work tree is not at the code that was reviewed; check out the branch of {name}, at commit {}",
            head.short()
        )
        .into()),
    }
}

pub(crate) async fn ask(args: AskArgs, config: &Config) -> Exit {
    let repository = config.repository()?;
    let (report, finding) = Reports::of(&repository).finding(&args.id)?;
    let (scope, store) = (&report.outcome.scope, Store::of(&repository));
    let local = match &args.patch {
        Some(file) => Ok(repository.patch(read_patch(file)?)),
        None => repository.revisit(scope),
    };
    let review = match (local, &scope.pull_request) {
        // The local clone often lacks a pull request's commits. Read them from the forge, as `review pr`
        // does.
        (Err(_), Some(name)) => config.review(
            pr::source_at_reviewed_head(name, scope, &repository, config).await?,
            config.settings()?,
        )?,
        (local, _) => config.review(store.attach_dismissals(local?)?, config.settings()?)?,
    };
    let asked =
        review.observer(Progress::new()).ask(&args.question.join(" "), Some(&finding)).await;
    let answer = match asked {
        Err(error @ AskError::Blocked(_)) => {
            output::error(error);
            return Ok(BLOCKED);
        }
        answer => answer?,
    };
    output::mark_result_produced();
    answer.warnings.iter().for_each(output::warn);
    match config.options.format {
        Some(Format::Json) => output::json(
            &json!({"id": finding.id, "answer": answer.text, "reviewer": answer.reviewer, "usage": answer.usage}),
        ),
        _ => output::print(text::for_terminal(answer.text.trim()) + "\n"),
    }
}
