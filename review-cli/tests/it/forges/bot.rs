//! A bot that does all there is to do on a pull request, with a scripted reviewer.

use std::sync::{Arc, Mutex};

use review_cli::TokioTimer;
use review_core::{
    Outcome, Review, Settings,
    conversation::Inbox,
    finding::Severity,
    publish::{self, CheckRun, PublishOptions},
    reviewer,
};
use serde_json::{Value, json};

use super::hosts::*;

pub(super) const QUESTION: &str = "Why is that wrong?";
pub(super) const ANSWER: &str = "Because a cart can be empty.";

/// What the verifier and the grouper answer, whatever they are asked.
#[derive(Clone, Copy, Default)]
pub(super) struct Opinions {
    pub(super) is_fixed: bool,
    pub(super) is_same: bool,
}

pub(super) struct Run {
    pub(super) outcome: Outcome,
    pub(super) prompts: Vec<String>,
}

pub(super) fn finding((line, quote): (usize, &str), body: &str) -> Value {
    json!({ "path": FILE, "line": line, "severity": "high", "body": body, "quote": quote })
}

pub(super) fn division() -> Value {
    finding(DIVISION, "An empty cart divides by zero.")
}

pub(super) fn indexing() -> Value {
    finding(INDEXING, "An empty cart has no first item.")
}

/// Reviews, publishes and replies. `meanwhile` comes between the first two.
pub(super) async fn try_run(
    host: &impl Host,
    findings: &[Value],
    opinions: Opinions,
    meanwhile: impl FnOnce(),
) -> Run {
    let forge = host.connect();
    let inbox = Inbox::read(&forge, Inbox::CAP).await.unwrap_or_default();
    let mut settings = Settings::default();
    (settings.request_changes_threshold, settings.force) = (Some(Severity::High), inbox.forces());
    let prompts = Arc::new(Mutex::new(Vec::new()));
    let (seen, findings) =
        (Arc::clone(&prompts), json!({ "summary": "I read it.", "findings": findings }));
    let model = reviewer::from_fn("scripted", move |prompt| {
        let answer = if prompt.contains("no review is wanted") {
            ANSWER.into()
        } else if let Some(line) =
            prompt.lines().last().filter(|it| it.starts_with("COVERAGE_OK verifier"))
        {
            let verdict = if opinions.is_fixed { "refuted" } else { "confirmed" };
            json!({"coverage": line, "verdict": verdict, "evidence": "I traced it."}).to_string()
        } else if prompt.contains("report the same defect") {
            json!({"groups": Vec::from_iter(opinions.is_same.then_some([1, 2]))}).to_string()
        } else {
            findings.to_string()
        };
        seen.lock().unwrap().push(prompt);
        async { Ok::<_, String>(answer) }
    });
    let review =
        Review::new(Arc::clone(&forge), TokioTimer::new()).reviewer(model).settings(settings);
    let mut outcome = review.run().await.unwrap();
    meanwhile();
    let options = PublishOptions::default().check_run("review").resolve_threads().answering(&inbox);
    match publish::publish(&forge, &TokioTimer::new(), &outcome, &options).await {
        Ok(published) => outcome.warnings.extend(published.warnings),
        Err(error) => outcome.block(error.into()),
    }
    let warnings = inbox.reply(&forge, &review, Some(&outcome)).await;
    outcome.warnings.extend(warnings);
    Run { outcome, prompts: prompts.lock().unwrap().clone() }
}

pub(super) async fn run(host: &impl Host, findings: &[Value]) -> Run {
    try_run(host, findings, Opinions { is_fixed: true, is_same: false }, || ()).await
}

/// The check of a pull request whose author the operator has excluded.
pub(super) async fn skipped_check() -> CheckRun {
    let (forge, mut settings) = (memory::InMemory::start().connect(), Settings::default());
    settings.excluded_authors = vec!["author".into()];
    let review = Review::new(Arc::clone(&forge), TokioTimer::new()).settings(settings);
    let options = PublishOptions::default().check_run("review");
    let plan = publish::plan(&forge, &review.run().await.unwrap(), &options).await.unwrap();
    plan.check_run.unwrap()
}

impl Run {
    #[track_caller]
    pub(super) fn exits(self, code: u8) -> Self {
        assert_eq!(self.outcome.exit_code(), code, "{}", self.outcome.to_json());
        self
    }

    #[track_caller]
    pub(super) fn says(self, text: &str) -> Self {
        let report = self.outcome.to_json();
        assert!(report.contains(text), "no {text:?} in {report}");
        self
    }

    pub(super) fn id(&self) -> &str {
        &self.outcome.findings[0].id
    }
}

impl Page {
    pub(super) fn lines(&self) -> Vec<usize> {
        self.threads.iter().map(|thread| thread.0).collect()
    }

    pub(crate) fn replies_with(&self, text: &str) -> usize {
        self.replies.iter().filter(|reply| reply.contains(text)).count()
    }
}
