//! Implements `review dismiss`, which dismisses a finding, undoes a dismissal or lists the dismissals.

use crate::{
    app::{Format, Store},
    git::Repository,
};
use review_core::{
    finding::{Dismissal, Finding},
    text,
};
use serde_json::{Value, json};

use crate::command::{args::DismissArgs, exit::Exit, output};

pub(crate) fn run(args: DismissArgs, format: Option<Format>) -> Exit {
    let store = Store::of(&Repository::from_env()?);
    let done = match (args.id, args.reason) {
        (None, _) => return list(store.dismissals()?, format),
        (Some(id), None) => store.undismiss(&id)? + " counts again",
        (_, Some(reason)) if reason.trim().is_empty() => {
            return Err("--reason must say why the finding should not count".into());
        }
        (Some(id), Some(reason)) => {
            store.dismiss(&id, args.kind, &reason)? + " is dismissed until its code changes"
        }
    };
    output::mark_result_produced();
    output::print(format!("{done}.\n"))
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
