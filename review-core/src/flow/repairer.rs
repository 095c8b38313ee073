//! Who judges, repairs and tests between two rounds.

use std::time::Duration;

use async_trait::async_trait;

use super::{Event, run::Run};
use crate::{
    change::Document,
    finding::{Finding, Severity},
    report::Decision,
    secrets,
};

/// How often one round's repair is made, while the tests fail after it.
const ATTEMPTS: usize = 3;

/// Judges findings and repairs the work tree. Dropping a future must stop its work.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Repairer: Send + Sync {
    /// One decision for each finding. By default, all are accepted.
    async fn judge(&self, findings: &[Finding]) -> Result<Vec<Decision>, RepairError> {
        Ok(findings.iter().map(Decision::accept).collect())
    }

    /// Repairs the accepted findings.
    async fn repair(&self, accepted: &[Finding]) -> Result<(), RepairError>;

    /// Runs the tests: after each repair, and before a pass that needed none. By default there are none.
    ///
    /// A failure goes back to [`repair`](Self::repair), twice at most, as a first finding whose role
    /// is `tests`. No round follows a repair that leaves them failing.
    async fn test(&self) -> Result<Option<TestRun>, RepairError> {
        Ok(None)
    }
}

/// Why a [`Repairer`] did not do its job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RepairError {
    /// It crashed, or gave up.
    #[error("{0}")]
    Failed(String),
    /// Its decisions are unreadable.
    #[error("{0}")]
    Invalid(String),
}

/// What the tests made of a repair.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestRun {
    /// Whether they all passed.
    pub passed: bool,
    /// What they printed, or its end. The repairer or the next reviewer is shown it.
    pub output: String,
}

impl TestRun {
    /// Tests that `passed` or not, and printed `output`.
    pub fn new(passed: bool, output: impl Into<String>) -> Self {
        Self { passed, output: output.into() }
    }
}

/// Has `accepted` repaired until the tests pass, and returns their output. The error is why the loop
/// has to end.
pub(super) async fn repair_and_test(
    run: &Run<'_>,
    repairer: &dyn Repairer,
    limit: Duration,
    accepted: &[Finding],
) -> Result<Option<Document>, String> {
    let (mut asked, mut output) = (accepted.to_vec(), String::new());
    for _ in 0..ATTEMPTS {
        run.review.notify(Event::Repairing(asked.len()));
        within(run, limit, "the repair", repairer.repair(&asked)).await?;
        let Some(tests) = within(run, limit, "the test run", repairer.test()).await? else {
            return Ok(None);
        };
        output = secrets::mask(&tests.output).into_owned();
        if tests.passed {
            return Ok(Some(Document::new("the output of the tests, which passed", output)));
        }
        asked = accepted.first().map(|first| broken(first, &output)).into_iter().collect();
        asked.extend_from_slice(accepted);
    }
    Err(format!("the tests still fail after {ATTEMPTS} repairs:\n{output}"))
}

/// Why a change that no repair has touched cannot pass, if its tests do not. An earlier run's repair
/// may have broken them.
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

/// The failing tests, as a finding. It has to name a file, so it borrows that of the `gravest`.
fn broken(gravest: &Finding, output: &str) -> Finding {
    let body = format!(
        "The tests fail after the last repair of the findings below. Mend the code, and do not \
         weaken the tests. They printed:\n\n{output}"
    );
    let finding = Finding::new(gravest.path.clone(), None, Severity::High, body);
    Finding { id: "tests".into(), role: "tests".into(), ..finding }
}
