//! Reviews the current repository's last commit, or its commits since the base that you name.
//!
//! `cargo run --example local [BASE]`

use std::{error::Error, process::ExitCode};

use review_cli::{TokioTimer, git::Repository};
use review_core::Review;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let base = std::env::args().nth(1).unwrap_or("HEAD~1".into());
    let source = Repository::open(".")?.commits().base(base);
    // With no `.reviewer(…)`, only the built-in checks run and nothing leaves the machine.
    let outcome = Review::new(source, TokioTimer::new()).run().await?;
    println!("{}", outcome.to_markdown());
    Ok(outcome.exit_code().into())
}
