//! Proves a finding with a test that fails on the change and passes on the base.
//!
//! Turn proofs on with [`Review::prove`](crate::Review::prove), which takes a [`Sandbox`]. Each finding that
//! would fail the review then gets a [`Proof`]:
//!
//! 1. A prover, which is a model with tools that write files and run commands in the sandbox, answers with a
//!    test: some files and one command.
//! 2. None of the prover's own runs is trusted. The test is run in fresh copies, twice on the head and once on
//!    the base.
//! 3. A verifier reads the test and its output, and says whether the failure is the one that the finding
//!    describes, and whether the change intended it.
//!
//! A finding that could not be proved still counts, unless the operator sets
//! [`require_proof`](crate::Settings::require_proof).

#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod output;
mod record;
mod rules;
mod runner;
mod sandbox;
mod scratch;
mod test;

pub(crate) use output::{ending, without_varying_parts};
pub use record::{Proof, ProofRun, ProofStatus, Rerun};
pub(crate) use rules::{Reproduction, Trial};
pub(crate) use runner::Runner;
pub use sandbox::{
    Exit, PreparedTree, RunOutput, Sandbox, SandboxError, SelfTestPassed, TestedSandbox, TreeCopy,
};
pub(crate) use scratch::ScratchCopy;
pub use test::TestFile;
pub(crate) use test::{MAX_TEST_BYTES, Test};
