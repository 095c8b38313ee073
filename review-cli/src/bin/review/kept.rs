//! `review show`, `review apply` and `review ask`, which start from a kept report.

use std::collections::HashSet;

use indicatif::HumanDuration;
use review_cli::{
    app::{
        Config, Format, Reports, Store, StoredReport, apply_suggestions, undo_interrupted_apply,
    },
    git::Repository,
};
use review_core::{
    finding::{Dismissal, Finding},
    flow::AskError,
    text,
};
use serde_json::{Value, json};

use crate::{
    args::{AskArgs, ShowArgs},
    exit::{BLOCKED, Exit},
    output,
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
    let (kept, finding) = match &args.id {
        Some(id) => reports.find(id)?,
        None => (reports.all()?.next().ok_or("no report is kept yet; run `review` first")??, None),
    };
    output::inform(format!("from the report {}, of {} ago", kept.id, age(&kept)));
    let shown = finding.as_ref().map_or(&kept.outcome.findings[..], std::slice::from_ref);
    // A report can be read even if the dismissals cannot.
    let dismissals = Store::of(&repository).dismissals().inspect_err(|error| output::warn(error));
    for (Dismissal { id, reason, .. }, _) in dismissals.unwrap_or_default() {
        if kept.withheld(&id).is_none() && shown.iter().any(|finding| finding.id == id) {
            output::inform(format!("{id} has been dismissed since: {reason}"));
        }
    }
    match finding {
        Some(finding) => show_finding(kept, finding, format.unwrap_or_default()),
        None => output::report(&kept.outcome, format),
    }
}

fn show_finding(kept: StoredReport, finding: Finding, format: Format) -> Exit {
    kept.withheld(&finding.id).inspect(|why| output::inform(format!("it did not count: {why}")));
    match format {
        Format::Text => output::styled(terminal::OneFinding(&finding)),
        Format::Json => output::json(&finding),
        _ => {
            let mut only = kept.outcome;
            let is_it = |other: &Finding| other.id == finding.id;
            only.incomplete_findings.retain(is_it);
            only.findings = Vec::from_iter(only.incomplete_findings.is_empty().then_some(finding));
            only.withheld.clear();
            output::report(&only, Some(format)).map(|_| 0)
        }
    }
}

fn list(reports: &Reports, format: Option<Format>) -> Exit {
    let all = reports.all()?.filter_map(|kept| kept.inspect_err(|error| output::warn(error)).ok());
    if format == Some(Format::Json) {
        let row = |StoredReport { id, outcome, .. }| json!({"id": id, "verdict": outcome.verdict, "exit_code": outcome.exit_code(), "scope": outcome.scope});
        return output::json(&Value::from_iter(all.map(row)));
    }
    let row = |kept: StoredReport| {
        let (headline, facts) = (kept.outcome.headline(), terminal::facts(&kept.outcome));
        format!("{}  {} ago  {headline} ({facts})\n", kept.id, age(&kept))
    };
    output::print(text::for_terminal(&String::from_iter(all.map(row))))
}

fn age(kept: &StoredReport) -> HumanDuration {
    HumanDuration(kept.time.elapsed().unwrap_or_default())
}

pub(crate) fn apply(ids: &[String]) -> Exit {
    let repository = Repository::from_env()?;
    undo_interrupted_apply(&repository)?.iter().for_each(output::warn);
    let reports = Reports::of(&repository);
    let findings = ids.iter().map(|id| Ok(reports.finding(id)?.1));
    let applied = findings.collect::<Result<Vec<_>, _>>().and_then(|mut findings| {
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.id.clone()));
        apply_suggestions(&repository, &findings).map(|()| findings)
    });
    let findings = applied.map_err(|error| format!("{error}. Nothing was changed"))?;
    output::begin_result();
    let lines = findings.iter().map(|it| format!("Applied {} to {}.\n", it.id, it.path));
    output::print(text::for_terminal(&String::from_iter(lines)))
}

pub(crate) async fn ask(args: AskArgs, config: &Config) -> Exit {
    let repository = config.repository()?;
    let (kept, finding) = Reports::of(&repository).finding(&args.id)?;
    let source = match &args.patch {
        Some(file) => repository.patch(read_patch(file)?),
        None => repository.revisit(&kept.outcome.scope)?,
    };
    let review = config.review(Store::of(&repository).apply(source)?, config.settings()?)?;
    let asked =
        review.observer(Progress::new()).ask(&args.question.join(" "), Some(&finding)).await;
    let answer = match asked {
        Err(error @ AskError::Blocked(_)) => {
            output::error(error);
            return Ok(BLOCKED);
        }
        answer => answer?,
    };
    output::begin_result();
    answer.warnings.iter().for_each(output::warn);
    match config.options.format {
        Some(Format::Json) => output::json(
            &json!({"id": finding.id, "answer": answer.text, "reviewer": answer.reviewer, "usage": answer.usage}),
        ),
        _ => output::print(text::for_terminal(answer.text.trim()) + "\n"),
    }
}
