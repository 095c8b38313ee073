//! Implements `review dismiss`, which dismisses a finding, undoes a dismissal or lists the dismissals.

use crate::{
    app::{Format, Reports, Store},
    git::Repository,
};
use review_core::{
    finding::{Dismissal, Finding},
    text,
};
use serde_json::{Value, json};

use crate::command::{args::DismissArgs, exit::Exit, output};

pub(crate) fn run(args: DismissArgs, format: Option<Format>) -> Exit {
    let repository = Repository::from_env()?;
    let store = Store::of(&repository);
    let done = match (args.id, args.reason) {
        (None, _) => return list(store.dismissals()?, format),
        (Some(id), None) => store.undismiss(&id)? + " counts again",
        (_, Some(reason)) if reason.trim().is_empty() => {
            return Err("--reason must say why the finding should not count".into());
        }
        (Some(id), Some(reason)) => {
            let dismissed = store.dismiss(&id, args.kind, &reason);
            dismissed
                .map_err(|error| why_not_dismissable(&repository, &id).map_or(error, Into::into))?
                + " is dismissed until its code changes"
        }
    };
    output::mark_result_produced();
    output::print(format!("{done}.\n"))
}

/// Explains why the finding `id` cannot be dismissed locally, if it comes from a pull request or from a run
/// with `--work-tree-guidance`. Returns `None` for any other finding.
fn why_not_dismissable(repository: &Repository, id: &str) -> Option<String> {
    let (report, Finding { id, .. }) = Reports::of(repository).finding(id).ok()?;
    match report.outcome.scope.pull_request {
        Some(name) => Some(format!(
            "{id} is a finding on {name}; to dismiss it, comment `/review dismiss {id} wrong|accepted REASON` there"
        )),
        None => report.outcome.work_tree_guidance.then(|| {
            format!("{id} comes from a trial of the work tree's guidance, so it does not count and needs no dismissal")
        }),
    }
}

fn list(all: Vec<(Dismissal, Option<Finding>)>, format: Option<Format>) -> Exit {
    if format == Some(Format::Json) {
        let row = |(Dismissal { id, severity, kind, reason, .. }, finding)| json!({"id": id, "severity": severity, "kind": kind, "reason": reason, "finding": finding});
        return output::json(&Value::from_iter(all.into_iter().map(row)));
    }
    if all.is_empty() {
        output::inform("nothing is dismissed");
    }
    let one_line = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let row = |(Dismissal { id, severity, kind, reason, .. }, finding): (_, Option<Finding>)| {
        let about = finding.map(|it| format!(" {}: {}", it.location(), one_line(&it.body)));
        format!(
            "{id} {severity}{}\n  {kind}, because: {}\n",
            about.unwrap_or_default(),
            one_line(&reason)
        )
    };
    output::print(text::for_terminal(&String::from_iter(all.into_iter().map(row))))
}
