//! A GitHub App that reviews pull requests, and answers commands in their comments.
//!
//! Subscribe it to pull requests, issue comments and review comments, and set `APP_ID`,
//! `APP_KEY` (PEM), `WEBHOOK_SECRET`, `MODEL`, `MODEL_URL` (OpenAI-compatible), `MODEL_KEY` and
//! `CACHE_DIR`. `LISTEN` and `GITHUB_API_URL` are optional. Run one instance: it is what keeps the
//! runs for a pull request from overlapping.

use std::{
    collections::{HashMap, hash_map::Entry},
    env,
    error::Error,
    sync::Arc,
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use review_cli::{TokioTimer, endpoint::OpenAi, github::TreeCache};
use review_core::{
    Review, Settings, conversation::Inbox, flow::NoSource, reviewer::ToolLoop, text::for_terminal,
};
use review_github::{
    Auth, GitHub, PublishOptions, PullRequestId,
    webhook::{self, Event, EventKind},
};
use tokio::{
    net::TcpListener,
    sync::{Mutex, Semaphore},
};

const REVIEWS_AT_ONCE: usize = 4;

struct Bot {
    github: GitHub,
    secret: String,
    review: Review<NoSource>,
    cache: TreeCache,
    slots: Semaphore,
    /// The pull requests being worked on, each with the one run that is to follow.
    busy: Mutex<HashMap<PullRequestId, Option<Job>>>,
}

/// Commands are read from the pull request, so one run can stand for any number of events.
#[derive(Clone, Copy, Default)]
struct Job {
    has_changed: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let need = |name| env::var(name).map_err(|_| format!("set {name}"));
    let api = need("GITHUB_API_URL").unwrap_or("https://api.github.com".into());
    let model =
        OpenAi::new(need("MODEL")?)?.endpoint(need("MODEL_URL")?)?.api_key(need("MODEL_KEY")?);
    let bot = Bot {
        github: GitHub::builder(Auth::app(need("APP_ID")?, &need("APP_KEY")?)?)
            .api_url(api)
            .build()?,
        secret: need("WEBHOOK_SECRET")?,
        review: Review::without_source(TokioTimer::new()).reviewer(ToolLoop::new(model)),
        cache: TreeCache::new(need("CACHE_DIR")?),
        slots: Semaphore::new(REVIEWS_AT_ONCE),
        busy: Mutex::default(),
    };
    let listener = TcpListener::bind(need("LISTEN").unwrap_or("127.0.0.1:3000".into())).await?;
    eprintln!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, Router::new().route("/", post(receive)).with_state(Arc::new(bot)))
        .await?)
}

/// Answers at once and works afterwards, as GitHub waits only ten seconds.
async fn receive(State(bot): State<Arc<Bot>>, headers: HeaderMap, body: Bytes) -> StatusCode {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if !webhook::is_signed(bot.secret.as_bytes(), header("x-hub-signature-256"), &body) {
        return StatusCode::UNAUTHORIZED;
    }
    match Event::parse(header("x-github-event"), &body) {
        Ok(Some(event)) => drop(tokio::spawn(async move { bot.handle(event).await })),
        Ok(None) => {}
        Err(_) => return StatusCode::BAD_REQUEST,
    }
    StatusCode::ACCEPTED
}

impl Bot {
    async fn handle(&self, Event { pull_request: id, kind, .. }: Event) {
        if kind == EventKind::Other {
            return eprintln!("{id}: ignored");
        }
        let has_changed = kind == EventKind::Changed;
        match self.busy.lock().await.entry(id.clone()) {
            Entry::Occupied(mut next) => {
                return next.get_mut().get_or_insert_default().has_changed |= has_changed;
            }
            Entry::Vacant(free) => free.insert(Some(Job { has_changed })),
        };
        while let Some(job) = self.next_job(&id).await {
            let _slot = self.slots.acquire().await;
            let result = self.review(&id, job).await.unwrap_or_else(|error| error.to_string());
            eprintln!("{id}: {}", for_terminal(&result));
        }
    }

    async fn next_job(&self, id: &PullRequestId) -> Option<Job> {
        let mut busy = self.busy.lock().await;
        let job = busy.get_mut(id)?.take();
        if job.is_none() {
            busy.remove(id);
        }
        job
    }

    async fn review(
        &self,
        id: &PullRequestId,
        job: Job,
    ) -> Result<String, Box<dyn Error + Send + Sync>> {
        let pull_request = self.github.pull_request(id.clone());
        let inbox = Inbox::read(&pull_request, Inbox::CAP).await?;
        let mut settings = Settings::default();
        settings.force = inbox.forces();
        let review =
            self.review.with_source(self.cache.source(pull_request.clone())).settings(settings);

        let mut outcome = None;
        if job.has_changed || inbox.calls_for_a_review() {
            let steps = PublishOptions::default().check_run("review").explain_blockers();
            let outcome = outcome.insert(review.run().await?);
            // A comment's run publishes only a verdict, or a skip could replace the failure of a
            // forced review.
            if job.has_changed || outcome.verdict.is_some() {
                pull_request.publish(outcome, &steps.answering(&inbox)).await?;
            }
        }
        for warning in inbox.reply(&pull_request, &review, outcome.as_ref()).await {
            eprintln!("{id}: {}", for_terminal(&warning));
        }
        Ok(outcome.map_or("still blocked".into(), |outcome| outcome.headline()))
    }
}
