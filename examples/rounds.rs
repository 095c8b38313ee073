//! Takes a new repository with a planted defect to `PASS`. A rule stands in for the model and
//! another for the coding agent; the snapshots, the rounds and their checks are the real ones.
//!
//! `cargo run --example rounds`

use std::{
    error::Error,
    fs,
    path::PathBuf,
    process::{Command, ExitCode},
};

use review_cli::{TokioTimer, git::Repository};
use review_core::{
    Review, async_trait,
    finding::Finding,
    flow::{RepairError, Repairer, Rounds},
    reviewer::{Chat, Model, ModelError, Profile, ToolLoop, Turn},
};
use serde_json::json;

const DEFECT: &str = "sum(xs) / len(xs)";

struct SpotsDivision;

#[async_trait]
impl Model for SpotsDivision {
    fn profile(&self) -> Profile {
        Profile::new("example")
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        let prompt = chat.prompt.to_string();
        let finding = json!({"path": "calc.py", "quote": DEFECT, "severity": "high", "body": "An empty list divides by zero."});
        let findings = Vec::from_iter(prompt.contains(DEFECT).then_some(finding));
        // The rounds end each prompt with the coverage line, and want it back.
        let answer = json!({"coverage": prompt.lines().last(), "summary": "Read calc.py.", "findings": findings});
        Ok(Turn::new(answer.to_string()))
    }
}

struct GuardsDivision {
    file: PathBuf,
}

#[async_trait]
impl Repairer for GuardsDivision {
    async fn repair(&self, _accepted: &[Finding]) -> Result<(), RepairError> {
        let repaired = fs::read_to_string(&self.file)
            .map(|code| code.replace(DEFECT, "sum(xs) / max(len(xs), 1)"));
        repaired
            .and_then(|code| fs::write(&self.file, code))
            .map_err(|error| RepairError::Failed(error.to_string()))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    Command::new("git").args(["init", "--quiet"]).arg(folder.path()).status()?;
    let file = folder.path().join("calc.py");
    fs::write(&file, format!("def mean(xs):\n    return {DEFECT}\n"))?;

    let source = Repository::open(folder.path())?.uncommitted();
    let review = Review::new(source, TokioTimer::new()).reviewer(ToolLoop::new(SpotsDivision));
    let outcome = review.rounds(&Rounds::new(GuardsDivision { file })).await?;
    println!("{}", outcome.to_markdown());
    Ok(outcome.exit_code().into())
}
