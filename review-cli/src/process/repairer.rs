//! Runs the commands that `review loop` uses to choose which findings to fix, to fix them and to run the
//! tests.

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
    runner::{Exit, Job, TAIL_BYTES, truncate_to_tail},
    scratch::{self, ScratchFolder},
};

/// A [`Repairer`] that runs programs in the work tree to judge findings, fix them and test the result.
///
/// The judge command (which chooses the findings to fix) and the fix command get the findings on stdin, as a
/// JSON array in the same format as in a report. Their output is not shown, but if a command fails, the error
/// includes the end of its output. Timeouts are applied by [`Rounds`](review_core::flow::Rounds), not by this
/// type.
#[derive(Debug)]
pub struct CommandRepairer {
    fix: CommandLine,
    judge: Option<CommandLine>,
    tests: Option<CommandLine>,
    work_tree: PathBuf,
    environment: Environment,
}

impl CommandRepairer {
    /// Creates a repairer that runs `fix` in `work_tree`. Every finding is accepted unless a
    /// [`judge`](Self::judge) is set.
    pub fn new(fix: CommandLine, work_tree: &Path, environment: Environment) -> Self {
        let work_tree = std::path::absolute(work_tree).unwrap_or_else(|_| work_tree.into());
        let environment = if environment.folder().is_some() {
            environment
        } else {
            environment.in_folder(&work_tree)
        };
        Self { fix, judge: None, tests: None, work_tree, environment }
    }

    /// Sets a command that decides which findings to fix. It must print
    /// `[{"id", "decision": "accept" | "reject", "evidence"}]`.
    #[must_use]
    pub fn judge(self, judge: CommandLine) -> Self {
        Self { judge: Some(judge), ..self }
    }

    /// Sets a command to run after each repair. The tests pass if the command exits with 0.
    #[must_use]
    pub fn tests(self, tests: CommandLine) -> Self {
        Self { tests: Some(tests), ..self }
    }

    /// Checks that all the programs exist. Call this first, to avoid paying for a review round before a
    /// missing program is noticed.
    pub fn check(&self) -> Result<(), RepairError> {
        let mut lines = self.judge.iter().chain([&self.fix]).chain(&self.tests);
        lines.try_for_each(|line| self.locate(line).map(drop))
    }

    fn locate(&self, line: &CommandLine) -> Result<PathBuf, RepairError> {
        line.locate(&self.environment).map_err(RepairError::Failed)
    }

    fn job(&self, line: &CommandLine) -> Result<(Job, ScratchFolder), RepairError> {
        let scratch = ScratchFolder::new(&self.environment.temp_folder()).map_err(failed)?;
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
        scratch::clean_up_abandoned(&self.environment.temp_folder()).await;
        let (job, _scratch) = self.job(&self.fix)?;
        let (mut exit, output) = run_and_capture_tail(&job, &as_input(accepted)?).await?;
        if exit.output_tail.is_empty() {
            exit.output_tail = job.output_tail(&output);
        }
        exit.check().map_err(failed)
    }

    async fn test(&self) -> Result<Option<TestRun>, RepairError> {
        let Some(tests) = &self.tests else { return Ok(None) };
        let (job, _scratch) = self.job(tests)?;
        let (exit, output) = run_and_capture_tail(&job, "").await?;
        let stdout = job.masked_tail(&output, TAIL_BYTES / 2);
        let output = format!("{stdout}\n{}\n({})", exit.output_tail, exit.status);
        Ok(Some(TestRun::new(exit.status.success(), output.trim())))
    }
}

/// Runs `job` with `input` on stdin. Returns how it exited, and the last `TAIL_BYTES` of its stdout.
async fn run_and_capture_tail(job: &Job, input: &str) -> Result<(Exit, Vec<u8>), RepairError> {
    let mut output = Vec::new();
    let keep = |chunk: &[u8]| -> Result<(), ReviewerError> {
        output.extend_from_slice(chunk);
        truncate_to_tail(&mut output);
        Ok(())
    };
    Ok((job.run(input.as_bytes(), keep).await.map_err(failed)?, output))
}

/// Serializes `findings` as the line of JSON that the judge and fix commands read on stdin.
fn as_input(findings: &[Finding]) -> Result<String, RepairError> {
    Ok(serde_json::to_string(findings).map_err(failed)? + "\n")
}

fn failed(error: impl ToString) -> RepairError {
    RepairError::Failed(error.to_string())
}
