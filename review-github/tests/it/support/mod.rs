pub(crate) mod fake;

use std::time::Duration;

use fake::{DIVISION, FILE, FakeGitHub, INDEXING, PULL_REQUEST, TOKEN};
pub(crate) use review_core::testing::{Clock, ScriptedModel};
use review_core::{
    Outcome, Review, Settings,
    finding::Severity,
    publish::{PublishError, Published},
    reviewer::ToolLoop,
};
use review_github::{Auth, Builder, GitHub, PublishOptions, PullRequest};
use serde_json::{Value, json};

pub(crate) const POST_REVIEW: &str = "POST /pulls/7/reviews";

/// A model that answers every request with `findings`.
pub(crate) fn reporting(findings: &[Value]) -> ScriptedModel {
    ScriptedModel::saying([json!({ "summary": "I read it.", "findings": findings }).to_string()])
}

pub(crate) fn finding((line, quote): (usize, &str), severity: &str, body: &str) -> Value {
    json!({ "path": FILE, "line": line, "severity": severity, "body": body, "quote": quote })
}

pub(crate) fn division() -> Value {
    finding(DIVISION, "high", "An empty cart divides by zero.")
}

pub(crate) fn indexing() -> Value {
    finding(INDEXING, "high", "An empty cart has no first item.")
}

pub(crate) fn builder(fake: &FakeGitHub, auth: Auth) -> Builder {
    GitHub::builder(auth).api_url(fake.url()).pause(Duration::from_millis(1))
}

/// A new client each time, as on a runner that has seen no earlier run.
pub(crate) fn pull_request(fake: &FakeGitHub) -> PullRequest {
    builder(fake, Auth::token(TOKEN)).build().unwrap().pull_request(PULL_REQUEST.parse().unwrap())
}

/// Settings that request changes for a high finding.
pub(crate) fn blocking() -> Settings {
    let mut settings = Settings::default();
    settings.request_changes_threshold = Some(Severity::High);
    settings
}

pub(crate) fn forced() -> Settings {
    let mut settings = blocking();
    settings.force = true;
    settings
}

pub(crate) async fn review_with(
    pull_request: &PullRequest,
    model: &ScriptedModel,
    settings: Settings,
) -> Outcome {
    let review = Review::new(pull_request.clone(), Clock::default());
    review.reviewer(ToolLoop::new(model.clone())).settings(settings).run().await.unwrap()
}

pub(crate) async fn review(fake: &FakeGitHub, findings: &[Value]) -> Outcome {
    review_with(&pull_request(fake), &reporting(findings), blocking()).await
}

pub(crate) fn every_step() -> PublishOptions {
    PublishOptions::default().check_run("review").resolve_threads()
}

pub(crate) async fn publish(
    fake: &FakeGitHub,
    outcome: &Outcome,
) -> Result<Published, PublishError> {
    pull_request(fake).publish(outcome, &every_step()).await
}

/// Reviews and publishes.
pub(crate) async fn run(fake: &FakeGitHub, findings: &[Value]) -> Outcome {
    let outcome = review(fake, findings).await;
    publish(fake, &outcome).await.unwrap();
    outcome
}

pub(crate) fn states(fake: &FakeGitHub) -> Vec<String> {
    fake.reviews().into_iter().map(|review| review.state).collect()
}

pub(crate) fn conclusions(fake: &FakeGitHub) -> Vec<Value> {
    fake.state().check_runs.iter().map(|run| run["conclusion"].clone()).collect()
}
