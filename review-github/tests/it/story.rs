//! One pull request from its first push to its merge, while GitHub drops replies.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use review_core::{
    Review, Timer, async_trait,
    conversation::Inbox,
    reviewer::{Profile, Reply, Request, Reviewer, ReviewerError},
};
use serde_json::{Value, json};

use crate::support::{fake::*, *};

const GUARD: (usize, &str) = (9, "if count == 0 { return None; }");
const TAX: &str = "src/tax.rs";

/// Reports what it is told to, takes the guard for a fix, and answers questions.
#[derive(Default)]
struct Model {
    findings: Vec<Value>,
    prompts: Mutex<Vec<String>>,
}

#[async_trait]
impl Reviewer for Model {
    fn profile(&self) -> Profile {
        Profile::new("scripted")
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let prompt = request.prompt().to_string();
        self.prompts.lock().unwrap().push(prompt.clone());
        let coverage = prompt.lines().last().filter(|line| line.starts_with("COVERAGE_OK"));
        let answer = match request.role() {
            "verifier" => {
                json!({ "verdict": "refuted", "evidence": format!("See `{}`.", GUARD.1) })
            }
            _ if prompt.contains("no review is wanted") => {
                return Ok(Reply::new("`checkout` can pass an empty cart."));
            }
            _ => json!({ "summary": "It adds a mean price.", "findings": self.findings }),
        };
        Ok(Reply::new(format!("{}\n```json\n{answer}\n```", coverage.unwrap_or_default())))
    }
}

/// The pause after a lost reply has to end, and the virtual clock never moves on Tokio.
struct RealTime(Instant);

#[async_trait]
impl Timer for RealTime {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// Handles an event, and then the same event again. Returns the exit code and the prompts.
async fn deliver(fake: &FakeGitHub, findings: &[Value]) -> (u8, Vec<String>) {
    for write in [POST_REVIEW, "POST /issues/7/comments", "POST mutation Reply"] {
        fake.inject(write, Fault::LoseReply, 1);
    }
    let limit = json!({ "errors": [{ "type": "RATE_LIMIT", "message": "Wait." }] });
    fake.inject("POST query History", Fault::Refuse(Answer::json(200, limit)), 1);
    let (model, mut codes) =
        (Arc::new(Model { findings: findings.into(), ..Model::default() }), Vec::new());
    for _ in 0..2 {
        let pull = pull_request(fake);
        let inbox = Inbox::read(&pull, Inbox::CAP).await.unwrap();
        let settings = if inbox.forces() { forced() } else { blocking() };
        let review = Review::new(pull.clone(), RealTime(Instant::now()));
        let review = review.reviewer(Arc::clone(&model)).settings(settings);
        let outcome = review.run().await.unwrap();
        let steps = every_step().explain_blockers().answering(&inbox);
        assert_eq!(pull.publish(&outcome, &steps).await.unwrap().warnings, [""; 0]);
        assert_eq!(inbox.reply(&pull, &review, Some(&outcome)).await, [""; 0]);
        codes.push(outcome.exit_code());
    }
    fake.heal();
    let check = fake.state().check_runs.last().cloned().unwrap();
    assert_eq!(check["head_sha"], fake.state().head());
    assert_eq!((check["conclusion"] == "success", codes[0]), (codes[0] == 0, codes[1]));
    (codes[0], model.prompts.lock().unwrap().clone())
}

async fn cost(fake: &FakeGitHub, findings: &[Value]) -> (u8, usize) {
    let (code, prompts) = deliver(fake, findings).await;
    (code, prompts.len())
}

/// All that people see, in the order in which it was written.
fn page(fake: &FakeGitHub) -> String {
    let state = fake.state();
    let mut entries = Vec::from_iter(state.comments.iter().map(|it| (it, "comment".to_owned())));
    entries.extend(state.reviews.iter().map(|it| (&it.words, format!("review, {}", it.state))));
    for thread in &state.threads {
        let place = format!("line {}, resolved: {}", thread.anchor["line"], thread.resolved);
        entries.extend(thread.comments.iter().map(|it| (it, place.clone())));
    }
    entries.sort_by_key(|(comment, _)| &comment.time);
    let show = |(comment, place): (&Comment, String)| {
        let lines = comment.body.lines().filter(|line| !line.starts_with("<!-- review:"));
        format!("=== {} ({place})\n{}\n\n", comment.author, Vec::from_iter(lines).join("\n").trim())
    };
    entries.into_iter().map(show).collect()
}

#[tokio::test]
async fn a_pull_request_goes_from_its_first_push_to_its_merge() {
    let fake = FakeGitHub::start();
    fake.state().says_viewer_did_author = false;
    fake.push(&[(TAX, b"let rate = 19;\n")]);
    assert_eq!(cost(&fake, &[division(), indexing()]).await, (1, 1));

    fake.push(&[(TAX, b"let rate = 19;\n\n")]);
    let (code, prompts) = deliver(&fake, &[]).await;
    assert!(code == 1 && prompts.len() == 1 && !prompts[0].contains("+let mean"));

    // An amended message, then the base's news under the same change.
    fake.push(&[]);
    assert_eq!(cost(&fake, &[]).await, (1, 0));
    fake.state().repo.commit("refs/heads/main", &[("NEWS", b"x\n")]);
    let main = fake.state().repo.tip("main");
    fake.state().repo.push_commands(&format!("merge {main}\nM 100644 inline NEWS\ndata 2\nx\n\n"));
    assert_eq!((cost(&fake, &[]).await, fake.reviews().len()), ((1, 0), 2));

    fake.say(Some(1), AUTHOR, "@reviewer can the cart be empty here?");
    fake.say(None, AUTHOR, "/review dismiss It never is.");
    assert_eq!(cost(&fake, &[]).await, (1, 1));

    fake.push(&[(FILE, cart(&[GUARD, DIVISION, INDEXING]).as_bytes())]);
    assert_eq!(cost(&fake, &[indexing()]).await, (1, 2));

    fake.say(Some(1), MAINTAINER, "/review dismiss The form rejects an empty cart.");
    assert_eq!(cost(&fake, &[]).await, (0, 0));

    fake.say(None, AUTHOR, "/review");
    let (code, prompts) = deliver(&fake, &[]).await;
    assert!(code == 0 && prompts.len() == 1 && prompts[0].contains("The form rejects"));

    assert!(!states(&fake).contains(&"CHANGES_REQUESTED".into()));
    insta::assert_snapshot!(page(&fake));
}

#[tokio::test]
async fn a_revision_that_is_not_the_whole_text_is_a_lost_record() {
    let fake = FakeGitHub::start();
    run(&fake, &[division()]).await;
    {
        let words = &mut fake.state().reviews[0].words;
        words.body = format!("+{}", words.body);
        words.edit(MAINTAINER, "Fine.");
    }
    assert_eq!(review(&fake, &[]).await.exit_code(), 3);
}
