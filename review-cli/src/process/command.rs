use std::time::Duration;

use async_trait::async_trait;
use review_core::reviewer::{
    Attestation, MAX_ANSWER_BYTES, Profile, Reply, Request, Reviewer, ReviewerError,
};

use super::{
    CommandLine, Environment,
    launcher::{Launch, Launcher},
};

/// A prompt up to this size never counts as unread: a pipe takes it whether or not anyone reads.
const PIPE_BYTES: usize = 64 << 10;

/// Any program as a reviewer: the prompt on stdin, the answer on stdout. It is unattested.
///
/// It starts in an empty folder. `REVIEW_TREE` is the path of an [`Export`](super::Export),
/// `REVIEW_DIFF` that of the whole diff, and `REVIEW_ROLE` the request's role. A command whose
/// program or arguments name a file that the change adds or edits is refused.
#[derive(Debug)]
pub struct Command {
    launcher: Launcher,
}

impl Command {
    /// A reviewer that runs `line`.
    pub fn new(line: CommandLine, environment: Environment) -> Self {
        Self { launcher: Launcher::new(line, environment) }
    }

    /// Stops the program once it has printed nothing for this long, in place of ten minutes.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.launcher.idle_timeout = timeout;
        self
    }

    /// Explains the usual reason why `sh review.sh` fails.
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
            if !exit.took_all_input && prompt.len() > PIPE_BYTES {
                reply.degraded.push("the command answered without reading the whole prompt".into());
            }
            Ok(reply)
        };
        self.launcher.review(request, run).await
    }
}
