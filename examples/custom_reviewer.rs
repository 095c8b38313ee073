//! A `Reviewer` of your own. This one needs no model: it objects to very long added lines.
//!
//! `cargo run --example custom_reviewer [BASE]`

use std::error::Error;

use review_cli::{TokioTimer, git::Repository};
use review_core::{
    Review, async_trait,
    reviewer::{Profile, Reply, Request, Reviewer, ReviewerError},
};
use serde_json::json;

struct LongLines {
    limit: usize,
}

#[async_trait]
impl Reviewer for LongLines {
    fn profile(&self) -> Profile {
        Profile::new("long-lines")
    }

    // A reviewer with a model would send it `request.prompt()`, and return what it says.
    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let mut findings = Vec::new();
        for file in request.diff().files() {
            let lines = file.hunks().iter().flat_map(|hunk| hunk.lines());
            for line in lines.filter(|line| line.old.is_none() && line.text.len() > self.limit) {
                let body = format!("This line has {} bytes.", line.text.len());
                let path = file.path().to_string();
                findings
                    .push(json!({"path": path, "line": line.new, "severity": "low", "body": body}));
            }
        }
        Ok(Reply::new(
            json!({"summary": "Measured each added line.", "findings": findings}).to_string(),
        ))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let base = std::env::args().nth(1).unwrap_or("HEAD~1".into());
    let source = Repository::open(".")?.commits().base(base);
    let outcome =
        Review::new(source, TokioTimer::new()).reviewer(LongLines { limit: 200 }).run().await?;
    println!("{}", outcome.to_markdown());
    Ok(())
}
