//! Runs an arbitrary program as a reviewer.

use std::time::Duration;

use async_trait::async_trait;
use review_core::reviewer::{
    Attestation, MAX_ANSWER_BYTES, Profile, Reply, Request, Reviewer, ReviewerError,
};

use super::{
    CommandLine, Environment,
    launcher::{Launch, Launcher},
};

/// The size of a pipe's buffer. A prompt that fits in the buffer can be written even if the program reads
/// nothing. So only a larger prompt can cause the warning that the program did not read all of it.
const PIPE_BYTES: usize = 64 << 10;

/// A reviewer that runs any program. The program gets the prompt on stdin, and prints its answer on stdout.
///
/// The program starts in an empty folder, with these environment variables:
///
/// - `REVIEW_TREE`: the path of an [`Export`](super::Export), a temporary copy of the code.
/// - `REVIEW_DIFF`: the path of a file with the complete diff.
/// - `REVIEW_ROLE`: the job that the program is asked to do, such as `reviewer` or `verifier`.
///
/// The review fails if the program or one of its arguments is a file that the change adds or edits. This
/// reviewer is unattested, which means that it cannot be shown to have stayed read-only.
#[derive(Debug)]
pub struct Command {
    launcher: Launcher,
}

impl Command {
    /// Creates a reviewer that runs the command `line` in `environment`.
    pub fn new(line: CommandLine, environment: Environment) -> Self {
        Self { launcher: Launcher::new(line, environment) }
    }

    /// Sets the size of the model's context window, so that larger changes are split to fit.
    #[must_use]
    pub fn context_tokens(mut self, tokens: u64) -> Self {
        self.launcher.context_tokens = Some(tokens);
        self
    }

    /// Sets how long the program may print nothing before it is stopped. The default is ten minutes.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.launcher.idle_timeout = timeout;
        self
    }

    /// Adds advice to `error` if an argument is a relative path to a local file, as in `sh review.sh`. The
    /// program cannot find such a file, because it runs in an empty folder.
    fn with_advice(&self, error: ReviewerError) -> ReviewerError {
        let Launcher { line, environment, .. } = &self.launcher;
        let is_local_file = |word: &&String| {
            std::path::Path::new(word).is_relative()
                && environment.folder().is_some_and(|here| here.join(word).is_file())
        };
        match line.arguments().iter().find(is_local_file) {
            Some(word) => ReviewerError::Failed(format!(
                "{error}\nIt runs in an empty folder, so give the full path of `{word}`."
            )),
            None => error,
        }
    }
}

#[async_trait]
impl Reviewer for Command {
    fn profile(&self) -> Profile {
        let mut profile = Profile::new("command");
        profile.configuration = self.launcher.line.to_string();
        profile.context_tokens = self.launcher.context_tokens;
        profile
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        self.launcher.locate().map(|_| Attestation::Unattested)
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let run = async |Launch { mut job, export, .. }: Launch<'_>| {
            job.max_output_bytes = MAX_ANSWER_BYTES;
            job.set("REVIEW_TREE", export.tree());
            job.set("REVIEW_DIFF", export.packet());
            job.set("REVIEW_ROLE", request.role());
            let prompt = request.prompt().to_string();
            let (exit, answer) = job.output(prompt.as_bytes()).await?;
            exit.check().map_err(|error| self.with_advice(error))?;

            let mut reply = export.reply(&job.environment.mask(&answer, &prompt));
            if !exit.read_all_input && prompt.len() > PIPE_BYTES {
                reply.degraded.push("the command answered without reading the whole prompt".into());
            }
            Ok(reply)
        };
        self.launcher.review(request, run).await
    }
}
