//! The one way in which a program is run.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    pin::pin,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use review_core::reviewer::ReviewerError;
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    time::sleep,
};

use super::{CommandLine, Environment, group::Group};

const CHUNK_BYTES: usize = 64 << 10;
/// How much of the end of an output is kept, where the whole is not needed.
pub(super) const KEPT_BYTES: usize = 16 << 10;
const SHOWN_CHARS: usize = 1500;
/// How long pipes may stay open and silent after the exit, held by a daemon that left the group.
const LINGER: Duration = Duration::from_secs(1);

/// A program, ready to run. A limit of `MAX` is none.
pub(super) struct Job {
    name: String,
    pub(super) program: PathBuf,
    arguments: Vec<OsString>,
    pub(super) folder: PathBuf,
    pub(super) environment: Environment,
    pub(super) timeout: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) max_output_bytes: usize,
}

/// How a program ended by itself.
pub(super) struct Exit {
    name: String,
    pub(super) status: ExitStatus,
    /// The end of its stderr, with secrets masked.
    pub(super) last_words: String,
    pub(super) took_all_input: bool,
}

impl Job {
    pub(super) fn new(
        line: &CommandLine,
        program: PathBuf,
        folder: &Path,
        environment: Environment,
    ) -> Self {
        Self {
            name: format!("`{}`", line.name()),
            program,
            arguments: line.arguments().iter().map(OsString::from).collect(),
            folder: folder.into(),
            environment,
            timeout: Duration::MAX,
            idle_timeout: Duration::MAX,
            max_output_bytes: usize::MAX,
        }
    }

    pub(super) fn args(&mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) {
        self.arguments.extend(arguments.into_iter().map(Into::into));
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment = std::mem::take(&mut self.environment).with(name, value);
    }

    /// Runs the program, and returns its stdout.
    pub(super) async fn output(&self, input: &[u8]) -> Result<(Exit, String), ReviewerError> {
        let mut output = Vec::new();
        let keep = |chunk: &[u8]| {
            output.extend_from_slice(chunk);
            Ok(())
        };
        let exit = self.run(input, keep).await?;
        Ok((exit, String::from_utf8_lossy(&output).into_owned()))
    }

    /// Runs the program, and shows `on_line` each line of its stdout at once. An error ends it.
    pub(super) async fn lines(
        &self,
        input: &[u8],
        mut on_line: impl FnMut(&str) -> Result<(), ReviewerError>,
    ) -> Result<Exit, ReviewerError> {
        let mut line = Vec::new();
        let split = |chunk: &[u8]| {
            chunk.split_inclusive(|&byte| byte == b'\n').try_for_each(|piece| {
                line.extend_from_slice(piece);
                if !piece.ends_with(b"\n") {
                    return Ok(());
                }
                on_line(&String::from_utf8_lossy(&std::mem::take(&mut line)))
            })
        };
        let exit = self.run(input, split).await?;
        on_line(&String::from_utf8_lossy(&line))?;
        Ok(exit)
    }

    /// Feeds `input` while reading both outputs, so that no full pipe can stall either side.
    pub(super) async fn run(
        &self,
        input: &[u8],
        mut on_output: impl FnMut(&[u8]) -> Result<(), ReviewerError>,
    ) -> Result<Exit, ReviewerError> {
        let name = &self.name;
        let failed =
            |error: io::Error| ReviewerError::Failed(format!("{name} could not be run: {error}"));
        let mut group = self.spawn().map_err(failed)?;
        let (Some(mut stdin), Some(mut stdout), Some(mut stderr)) =
            (group.leader.stdin.take(), group.leader.stdout.take(), group.leader.stderr.take())
        else {
            return Err(failed(io::ErrorKind::BrokenPipe.into()));
        };

        let mut feed = pin!(async move { stdin.write_all(input).await.is_ok() });
        let mut deadline = pin!(sleep(self.timeout));
        let mut silence = pin!(sleep(self.idle_timeout));
        let (mut fed, mut status) = (None, None);
        let (mut stdout_is_open, mut stderr_is_open) = (true, true);
        let (mut chunk, mut said) =
            (Vec::with_capacity(CHUNK_BYTES), Vec::with_capacity(CHUNK_BYTES));
        let mut room = self.max_output_bytes;
        let too_slow = |what: String, said: &[u8]| ReviewerError::Unavailable {
            message: with_last_words(
                format!("{name} {what}, and was stopped"),
                &self.last_words(said),
            ),
            retry_after: None,
        };
        let status = loop {
            if let (Some(status), false, false) = (status, stdout_is_open, stderr_is_open) {
                break status;
            }
            tokio::select! {
                biased;
                () = &mut deadline => return Err(too_slow("ran out of time".into(), &said)),
                whole = &mut feed, if fed.is_none() => fed = Some(whole),
                exit = group.wait(), if status.is_none() => status = Some(exit.map_err(failed)?),
                read = stdout.read_buf(&mut chunk), if stdout_is_open => {
                    stdout_is_open = read.map_err(failed)? > 0;
                    room = room.checked_sub(chunk.len()).ok_or_else(|| {
                        let limit = self.max_output_bytes;
                        ReviewerError::Failed(format!("{name} printed more than the limit of {limit} bytes"))
                    })?;
                    on_output(&chunk)?;
                    chunk.clear();
                }
                read = stderr.read_buf(&mut said), if stderr_is_open => {
                    stderr_is_open = read.map_err(failed)? > 0;
                    keep_end(&mut said);
                }
                () = &mut silence => match status {
                    Some(status) => break status,
                    None => return Err(too_slow(format!("printed nothing for {:?}", self.idle_timeout), &said)),
                },
            }
            silence.set(sleep(if status.is_some() { LINGER } else { self.idle_timeout }));
        };
        Ok(Exit {
            name: name.clone(),
            status,
            last_words: self.last_words(&said),
            took_all_input: fed == Some(true),
        })
    }

    fn spawn(&self) -> io::Result<Group> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.folder);
        command.env_clear().envs(self.environment.passed_on()).env("PWD", &self.folder);
        Group::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    pub(super) fn last_words(&self, said: &[u8]) -> String {
        self.last_chars(said, SHOWN_CHARS)
    }

    /// The end of `said`, with no part of a secret. It masks before it cuts, and allows for the cut
    /// that [`keep_end`] may have made.
    pub(super) fn last_chars(&self, said: &[u8], chars: usize) -> String {
        let split = if said.len() == KEPT_BYTES { self.environment.split_secret(said) } else { 0 };
        let said = self.environment.mask(String::from_utf8_lossy(&said[split..]).trim(), "");
        let start = said.char_indices().nth_back(chars).map_or(0, |(start, _)| start);
        said[start..].into()
    }
}

impl Exit {
    /// Fails unless the status is success.
    pub(super) fn check(&self) -> Result<(), ReviewerError> {
        if self.status.success() { Ok(()) } else { Err(self.failure("failed")) }
    }

    pub(super) fn failure(&self, what: &str) -> ReviewerError {
        ReviewerError::Failed(with_last_words(
            format!("{} {what} ({})", self.name, self.status),
            &self.last_words,
        ))
    }
}

pub(super) fn keep_end(output: &mut Vec<u8>) {
    output.drain(..output.len().saturating_sub(KEPT_BYTES));
}

fn with_last_words(message: String, last_words: &str) -> String {
    if last_words.is_empty() { message } else { format!("{message}: {last_words}") }
}
