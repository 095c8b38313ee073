use std::{
    io::{BufRead as _, BufReader, Lines, Read as _, Write as _},
    net::TcpStream,
    process::{Child, ChildStderr, Command, Stdio},
    sync::Arc,
};

use axum::{Router, extract::State};
use ring::hmac;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Semaphore, oneshot};

use crate::fake_github::*;

/// A chat model that answers once for each permit.
struct Model {
    url: String,
    permits: Arc<Semaphore>,
    _stop: oneshot::Sender<()>,
}

struct WebhookBot {
    process: Child,
    address: String,
    log: Lines<BufReader<ChildStderr>>,
}

impl Model {
    fn start() -> Self {
        let chat = async |State(permits): State<Arc<Semaphore>>| {
            permits.acquire().await.unwrap().forget();
            let message = json!({ "role": "assistant", "content": answer() });
            json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }).to_string()
        };
        let permits = Arc::new(Semaphore::new(0));
        let app = Router::new().fallback(chat).with_state(Arc::clone(&permits));
        let (url, stop) = serve_on_loopback(app);
        Self { url, permits, _stop: stop }
    }
}

impl WebhookBot {
    fn deliver(&self, secret: &str, event: &str, mut payload: Value) -> u16 {
        payload["repository"] = json!({ "full_name": "acme/shop" });
        let body = payload.to_string();
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let headers =
            format!("X-GitHub-Event: {event}\r\nX-Hub-Signature-256: sha256={}", hex::encode(tag));
        let length = body.len();
        write!(socket, "POST / HTTP/1.0\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}")
            .unwrap();
        std::io::read_to_string(socket).unwrap().split(' ').nth(1).unwrap().parse().unwrap()
    }

    fn next_line(&mut self) -> String {
        self.log.next().unwrap().unwrap()
    }
}

impl Drop for WebhookBot {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn answer() -> String {
    let finding =
        json!({ "path": FILE, "line": 10, "severity": "high", "body": "Divides by zero." });
    json!({ "summary": "I read it.", "findings": [finding] }).to_string()
}

fn bot(program: &str, home: &TempDir, github: &FakeGitHub) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home.path()).env("GITHUB_API_URL", github.url());
    command
}

#[test]
fn the_small_bot_posts_its_models_finding() {
    let (home, github) = (TempDir::new().unwrap(), FakeGitHub::start());
    let model = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut bot = bot(env!("CARGO_BIN_EXE_pr_bot"), &home, &github);
    bot.env("MODEL_ADDRESS", model.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        let (mut socket, mut prompt) = (model.accept().unwrap().0, String::new());
        socket.read_to_string(&mut prompt).unwrap();
        assert!(prompt.contains(DIVISION.1));
        socket.write_all(answer().as_bytes()).unwrap();
    });
    let output = bot.env("GITHUB_TOKEN", TOKEN).arg(PULL_REQUEST).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(1), ""));
    assert!(github.threads()[0].comments[0].body.contains("Divides by zero."));
}

#[test]
fn the_webhook_bot_takes_signed_events_one_at_a_time_and_obeys_no_stranger() {
    let (home, github, model) = (TempDir::new().unwrap(), FakeGitHub::start(), Model::start());
    let mut command = bot(env!("CARGO_BIN_EXE_webhook_bot"), &home, &github);
    command.env("MODEL_URL", &model.url);
    command.envs([("APP_ID", "42"), ("APP_KEY", &throwaway_keys()[0]), ("WEBHOOK_SECRET", "shh")]);
    command
        .envs([("MODEL", "any"), ("MODEL_KEY", "dummy"), ("LISTEN", "127.0.0.1:0")])
        .env("CACHE_DIR", home.path());
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    let log = BufReader::new(process.stderr.take().unwrap()).lines();
    let mut bot = WebhookBot { process, address: String::new(), log };
    bot.address = bot.next_line().replace("listening on ", "");
    let push = json!({ "action": "synchronize", "pull_request": { "number": 7 } });
    let request = |login| {
        github.say(None, login, "/review");
        let comment = json!({ "body": "/review", "user": { "login": login } });
        json!({ "action": "created", "issue": { "number": 7, "pull_request": {} }, "comment": comment })
    };

    assert_eq!(bot.deliver("guess", "pull_request", push.clone()), 401);
    for _ in 0..3 {
        assert_eq!(bot.deliver("shh", "pull_request", push.clone()), 202);
    }
    model.permits.add_permits(9);
    assert!(bot.next_line().ends_with("NEEDS_FIXES: 1 finding, 1 file reviewed"));
    assert!(bot.next_line().ends_with("as recorded by an earlier run"));

    bot.deliver("shh", "issue_comment", request("stranger"));
    assert!(bot.next_line().ends_with("as recorded by an earlier run"));
    assert!(github.state().comments[1].body.contains("only the author"));
    assert_eq!((github.reviews().len(), model.permits.available_permits()), (1, 8));
    bot.deliver("shh", "issue_comment", request(AUTHOR));
    assert!(bot.next_line().contains("NEEDS_FIXES"));
    assert_eq!((github.reviews().len(), model.permits.available_permits()), (2, 7));
}
