//! Reviews one pull request with a model of its own: a socket that takes a prompt and answers.
//!
//! `GITHUB_TOKEN=… MODEL_ADDRESS=HOST:PORT cargo run --bin pr_bot -- OWNER/REPO#N`

use std::{env, error::Error, process::ExitCode};

use review_cli::TokioTimer;
use review_core::reviewer::{Chat, Model, ModelError, Profile, ToolLoop, Turn};
use review_github::{Auth, GitHub, PublishOptions};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

struct InHouse(String);

#[review_core::async_trait]
impl Model for InHouse {
    fn profile(&self) -> Profile {
        Profile::new("in-house")
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        if !chat.tools.is_empty() {
            return Err(ModelError::ToolsUnsupported);
        }
        let ask = async {
            let mut socket = tokio::net::TcpStream::connect(&self.0).await?;
            socket.write_all(chat.prompt.to_string().as_bytes()).await?;
            socket.shutdown().await?;
            let mut turn = Turn::default();
            socket.read_to_string(&mut turn.text).await.map(|_| turn)
        };
        ask.await.map_err(|error| ModelError::Rejected(error.to_string()))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let api = env::var("GITHUB_API_URL").unwrap_or("https://api.github.com".into());
    let github = GitHub::builder(Auth::token(env::var("GITHUB_TOKEN")?)).api_url(api).build()?;
    let pull_request = github.pull_request(env::args().nth(1).unwrap_or_default().parse()?);
    let reviewer = ToolLoop::new(InHouse(env::var("MODEL_ADDRESS")?));
    let review = review_core::Review::new(pull_request.clone(), TokioTimer::new());
    let outcome = review.reviewer(reviewer).run().await?;
    pull_request.publish(&outcome, &PublishOptions::default()).await?;
    Ok(outcome.exit_code().into())
}
