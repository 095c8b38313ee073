//! Runs whole reviews in memory, so that a target reaches what follows its parser too.

#[allow(dead_code)]
#[path = "../../review-core/tests/it/support/repo.rs"]
mod repo;

use std::time::Duration;

use futures_util::FutureExt as _;
use review_core::{
    Outcome, Review, Timer, Verdict, async_trait,
    reviewer::{Profile, Reply, Request, Reviewer, ReviewerError},
};

/// An answer with no findings.
pub const CLEAN: &str = r#"{"summary": "", "findings": []}"#;

/// What to lay over a change to line 2 of `calc.py`.
pub enum Input {
    Nothing,
    /// A file at the trusted commit.
    Trusted(&'static str, Vec<u8>),
    /// Another diff.
    Diff(review_core::change::Diff),
}

/// Reviews `input`, and checks what holds for every outcome.
pub fn review(
    input: Input,
    answer: impl Fn(&Request) -> String + Send + Sync + 'static,
) -> Outcome {
    let repo = match input {
        Input::Nothing => repo::Repo::sample(),
        Input::Trusted(path, bytes) => repo::Repo::sample().trusted(path, bytes),
        Input::Diff(diff) => repo::Repo::sample().with(move |change| change.diff = diff.clone()),
    };
    let mut settings = review_core::Settings::default();
    settings.max_tokens = u64::MAX;
    let review = Review::new(repo, Stopped).reviewer(Answering(answer)).settings(settings);
    let outcome = review.run().now_or_never().expect("nothing waits").expect("it starts");

    assert!(outcome.verdict != Some(Verdict::Pass) || outcome.is_whole());
    assert_eq!(Outcome::from_json(&outcome.to_json()).expect("its own report"), outcome);
    for report in [outcome.to_json(), outcome.to_markdown(), outcome.to_sarif()] {
        assert!(!report.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')));
    }
    outcome
}

struct Answering<F>(F);

#[async_trait]
impl<F: Fn(&Request) -> String + Send + Sync> Reviewer for Answering<F> {
    fn profile(&self) -> Profile {
        Profile::new("fuzz")
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        Ok(Reply::new(self.0(request)))
    }
}

struct Stopped;

#[async_trait]
impl Timer for Stopped {
    fn now(&self) -> Duration {
        Duration::ZERO
    }

    async fn sleep(&self, _: Duration) {
        std::future::pending().await
    }
}
