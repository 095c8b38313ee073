//! The [`Repairer`] trait, and the repair and test steps between two rounds.

use std::time::Duration;

use async_trait::async_trait;

use super::{Event, run::Run};
use crate::{
    change::Document,
    finding::{Finding, Severity},
    report::Decision,
    secrets,
};

/// The maximum number of repairs in one round. A repair is retried if the tests fail after it.
const MAX_REPAIRS: usize = 3;

/// Judges findings and repairs the work tree for [`Review::rounds`](super::Review::rounds).
///
/// When the future of one of these methods is dropped, its work must stop.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Repairer: Send + Sync {
    /// Returns a decision to accept or reject each finding. The default accepts all findings.
    async fn judge(&self, findings: &[Finding]) -> Result<Vec<Decision>, RepairError> {
        Ok(findings.iter().map(Decision::accept).collect())
    }

    /// Repairs the accepted findings.
    async fn repair(&self, accepted: &[Finding]) -> Result<(), RepairError>;

    /// Runs the tests, or returns `None` if there are none, which is the default. This is called after each
    /// repair, and also when the first round needs no repair.
    ///
    /// If the tests fail after a repair, [`repair`](Self::repair) is called again, at most twice. That call
    /// gets an extra first finding, with the role `tests`, that contains the tests' output. If the tests
    /// still fail, the loop ends.
    async fn test(&self) -> Result<Option<TestRun>, RepairError> {
        Ok(None)
    }
}

/// An error from a [`Repairer`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RepairError {
    /// The repairer crashed or gave up.
    #[error("{0}")]
    Failed(String),
    /// The repairer's decisions could not be parsed.
    #[error("{0}")]
    Invalid(String),
}

/// The result of running the tests.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestRun {
    /// Whether all tests passed.
    pub passed: bool,
    /// The output of the tests, or its last part. The repairer sees it if the tests failed, and the next
    /// reviewer sees it if they passed.
    pub output: String,
}

impl TestRun {
    /// Creates the result of a test run.
    pub fn new(passed: bool, output: impl Into<String>) -> Self {
        Self { passed, output: output.into() }
    }
}

/// Has the `accepted` findings repaired, and retries while the tests fail. Returns the output of the passing
/// tests, or `None` if there are no tests. An error explains why the loop must end.
pub(super) async fn repair_and_test(
    run: &Run<'_>,
    repairer: &dyn Repairer,
    limit: Duration,
    accepted: &[Finding],
) -> Result<Option<Document>, String> {
    let (mut to_repair, mut output) = (accepted.to_vec(), String::new());
    for _ in 0..MAX_REPAIRS {
        run.review.notify(Event::Repairing(to_repair.len()));
        within(run, limit, "the repair", repairer.repair(&to_repair)).await?;
        let Some(tests) = within(run, limit, "the test run", repairer.test()).await? else {
            return Ok(None);
        };
        output = secrets::mask(&tests.output).into_owned();
        if tests.passed {
            return Ok(Some(Document::new("the output of the tests, which passed", output)));
        }
        to_repair = accepted
            .first()
            .map(|first| test_failure_finding(first, &output))
            .into_iter()
            .collect();
        to_repair.extend_from_slice(accepted);
    }
    Err(format!("the tests still fail after {MAX_REPAIRS} repairs:\n{output}"))
}

/// Runs the tests on a change that this run has not repaired. Returns a message if they fail or cannot run.
/// The tests are run because a repair in an earlier run may have broken them.
pub(super) async fn failing_tests(
    run: &Run<'_>,
    repairer: &dyn Repairer,
    limit: Duration,
) -> Option<String> {
    match within(run, limit, "the test run", repairer.test()).await {
        Ok(tests) => Some(format!(
            "the tests fail:\n{}",
            secrets::mask(&tests.filter(|it| !it.passed)?.output)
        )),
        Err(why) => Some(why),
    }
}

/// Runs one call of the repairer for at most `limit`. `what` names the call in the error message.
async fn within<T>(
    run: &Run<'_>,
    limit: Duration,
    what: &str,
    work: impl Future<Output = Result<T, RepairError>>,
) -> Result<T, String> {
    match run.limit.deadline(limit).race(work).await {
        Some(done) => done.map_err(|error| format!("{what} failed: {error}")),
        None => Err(format!("{what} timed out after {limit:?}")),
    }
}

/// Returns a finding that reports the failing tests. Every finding needs a path, so this one uses the path of
/// the `most_severe` accepted finding.
fn test_failure_finding(most_severe: &Finding, output: &str) -> Finding {
    let body = format!(
        "The tests fail after the last repair of the findings below. Mend the code, and do not \
         weaken the tests. They printed:\n\n{output}"
    );
    let finding = Finding::new(most_severe.path.clone(), None, Severity::High, body);
    Finding { id: "tests".into(), role: "tests".into(), ..finding }
}
