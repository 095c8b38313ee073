use std::path::{Path, PathBuf};

use async_trait::async_trait;
use review_core::{
    finding::Finding,
    flow::{RepairError, Repairer, TestRun},
    report::Decision,
    reviewer::{MAX_ANSWER_BYTES, ReviewerError},
};

use super::{
    CommandLine, Environment,
    runner::{Exit, Job, KEPT_BYTES, keep_end},
    scratch::{self, Scratch},
};

/// Judges and repairs findings with programs that run in the work tree.
///
/// The judge and the fixer get the findings on stdin, as a JSON array in the report's form. Their
/// output is never passed on, except the end of it in an error. The rounds apply the timeouts.
#[derive(Debug)]
pub struct CommandRepairer {
    fix: CommandLine,
    judge: Option<CommandLine>,
    tests: Option<CommandLine>,
    work_tree: PathBuf,
    environment: Environment,
}

impl CommandRepairer {
    /// Accepts every finding, and runs `fix` to repair them.
    pub fn new(fix: CommandLine, work_tree: &Path, environment: Environment) -> Self {
        let work_tree = std::path::absolute(work_tree).unwrap_or_else(|_| work_tree.into());
        let environment = if environment.folder().is_some() {
            environment
        } else {
            environment.in_folder(&work_tree)
        };
        Self { fix, judge: None, tests: None, work_tree, environment }
    }

    /// Lets `judge` decide. It prints `[{"id", "decision": "accept" | "reject", "evidence"}]`.
    #[must_use]
    pub fn judge(self, judge: CommandLine) -> Self {
        Self { judge: Some(judge), ..self }
    }

    /// Runs `tests` after each repair. They pass if it exits with 0.
    #[must_use]
    pub fn tests(self, tests: CommandLine) -> Self {
        Self { tests: Some(tests), ..self }
    }

    /// Fails unless the programs exist, so that no round is spent to find that out.
    pub fn check(&self) -> Result<(), RepairError> {
        let mut lines = self.judge.iter().chain([&self.fix]).chain(&self.tests);
        lines.try_for_each(|line| self.locate(line).map(drop))
    }

    fn locate(&self, line: &CommandLine) -> Result<PathBuf, RepairError> {
        line.locate(&self.environment).map_err(RepairError::Failed)
    }

    fn job(&self, line: &CommandLine) -> Result<(Job, Scratch), RepairError> {
        let scratch = Scratch::new(&self.environment.temp_folder()).map_err(failed)?;
        let mut job = Job::new(line, self.locate(line)?, &self.work_tree, self.environment.clone());
        job.set("TMPDIR", scratch.folder("tmp").map_err(failed)?);
        Ok((job, scratch))
    }
}

#[async_trait]
impl Repairer for CommandRepairer {
    async fn judge(&self, findings: &[Finding]) -> Result<Vec<Decision>, RepairError> {
        let Some(judge) = &self.judge else {
            return Ok(findings.iter().map(Decision::accept).collect());
        };
        let (mut job, _scratch) = self.job(judge)?;
        job.max_output_bytes = MAX_ANSWER_BYTES;
        let input = as_input(findings)?;
        let (exit, output) = job.output(input.as_bytes()).await.map_err(failed)?;
        exit.check().map_err(failed)?;
        serde_json::from_str(job.environment.mask(&output, &input).trim_start_matches('\u{feff}'))
            .map_err(|error| {
                RepairError::Invalid(format!(
                    "the judge did not print a JSON array of {{id, decision, evidence}}: {error}"
                ))
            })
    }

    async fn repair(&self, accepted: &[Finding]) -> Result<(), RepairError> {
        scratch::sweep(&self.environment.temp_folder()).await;
        let (job, _scratch) = self.job(&self.fix)?;
        let (mut exit, output) = run_keeping_the_end(&job, &as_input(accepted)?).await?;
        if exit.last_words.is_empty() {
            exit.last_words = job.last_words(&output);
        }
        exit.check().map_err(failed)
    }

    async fn test(&self) -> Result<Option<TestRun>, RepairError> {
        let Some(tests) = &self.tests else { return Ok(None) };
        let (job, _scratch) = self.job(tests)?;
        let (exit, output) = run_keeping_the_end(&job, "").await?;
        let stdout = job.last_chars(&output, KEPT_BYTES / 2);
        let output = format!("{stdout}\n{}\n({})", exit.last_words, exit.status);
        Ok(Some(TestRun::new(exit.status.success(), output.trim())))
    }
}

async fn run_keeping_the_end(job: &Job, input: &str) -> Result<(Exit, Vec<u8>), RepairError> {
    let mut output = Vec::new();
    let keep = |chunk: &[u8]| -> Result<(), ReviewerError> {
        output.extend_from_slice(chunk);
        keep_end(&mut output);
        Ok(())
    };
    Ok((job.run(input.as_bytes(), keep).await.map_err(failed)?, output))
}

fn as_input(findings: &[Finding]) -> Result<String, RepairError> {
    Ok(serde_json::to_string(findings).map_err(failed)? + "\n")
}

fn failed(error: impl ToString) -> RepairError {
    RepairError::Failed(error.to_string())
}
