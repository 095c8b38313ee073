//! Runs a program with limits on its time and output. Every program in this module is run through [`Job`].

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

use super::{CommandLine, Environment, group::ProcessGroup};

/// The initial size of the buffers that a program's stdout and stderr are read into.
const CHUNK_BYTES: usize = 64 << 10;
/// How many bytes are stored from the end of an output that is not needed in full.
pub(super) const TAIL_BYTES: usize = 16 << 10;
/// How many characters from the end of an output are shown in an error message.
const SHOWN_CHARS: usize = 1500;
/// How long to wait for more output after the program has exited. A daemon that left the process group can
/// keep the pipes open indefinitely.
const LINGER: Duration = Duration::from_secs(1);

/// A program that is ready to run. `Duration::MAX` or `usize::MAX` in a limit's field means that there is no
/// limit.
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

/// The result of a program that exited without being stopped.
pub(super) struct Exit {
    name: String,
    pub(super) status: ExitStatus,
    /// The end of the program's stderr, with secrets masked.
    pub(super) output_tail: String,
    pub(super) read_all_input: bool,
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

    /// Sets an environment variable for the program.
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

    /// Runs the program, and calls `on_line` with each line of its stdout as the line arrives. If `on_line`
    /// returns an error, the program is killed.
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

    /// Runs the program, and calls `on_output` with each chunk of its stdout. `input` is written while stdout
    /// and stderr are being read, so that a full pipe cannot cause a deadlock.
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

        let mut write_input = pin!(async move { stdin.write_all(input).await.is_ok() });
        let mut deadline = pin!(sleep(self.timeout));
        let mut idle_timer = pin!(sleep(self.idle_timeout));
        let (mut input_written, mut status) = (None, None);
        let (mut stdout_is_open, mut stderr_is_open) = (true, true);
        let (mut chunk, mut stderr_tail) =
            (Vec::with_capacity(CHUNK_BYTES), Vec::with_capacity(CHUNK_BYTES));
        let mut bytes_left = self.max_output_bytes;
        let timeout_error = |what: String, stderr_tail: &[u8]| ReviewerError::Unavailable {
            message: with_output_tail(
                format!("{name} {what}, and was stopped"),
                &self.output_tail(stderr_tail),
            ),
            retry_after: None,
        };
        let status = loop {
            if let (Some(status), false, false) = (status, stdout_is_open, stderr_is_open) {
                break status;
            }
            tokio::select! {
                biased;
                () = &mut deadline => return Err(timeout_error("ran out of time".into(), &stderr_tail)),
                is_complete = &mut write_input, if input_written.is_none() => input_written = Some(is_complete),
                exit = group.wait(), if status.is_none() => status = Some(exit.map_err(failed)?),
                read = stdout.read_buf(&mut chunk), if stdout_is_open => {
                    stdout_is_open = read.map_err(failed)? > 0;
                    bytes_left = bytes_left.checked_sub(chunk.len()).ok_or_else(|| {
                        let limit = self.max_output_bytes;
                        ReviewerError::Failed(format!("{name} printed more than the limit of {limit} bytes"))
                    })?;
                    on_output(&chunk)?;
                    chunk.clear();
                }
                read = stderr.read_buf(&mut stderr_tail), if stderr_is_open => {
                    stderr_is_open = read.map_err(failed)? > 0;
                    truncate_to_tail(&mut stderr_tail);
                }
                () = &mut idle_timer => match status {
                    Some(status) => break status,
                    None => return Err(timeout_error(format!("printed nothing for {:?}", self.idle_timeout), &stderr_tail)),
                },
            }
            idle_timer.set(sleep(if status.is_some() { LINGER } else { self.idle_timeout }));
        };
        Ok(Exit {
            name: name.clone(),
            status,
            output_tail: self.output_tail(&stderr_tail),
            read_all_input: input_written == Some(true),
        })
    }

    fn spawn(&self) -> io::Result<ProcessGroup> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.folder);
        command.env_clear().envs(self.environment.child_variables()).env("PWD", &self.folder);
        ProcessGroup::spawn(
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()),
        )
    }

    /// Returns the end of `output` for an error message, with secrets masked.
    pub(super) fn output_tail(&self, output: &[u8]) -> String {
        self.masked_tail(output, SHOWN_CHARS)
    }

    /// Returns about the last `chars` characters of `output`, with secrets masked.
    ///
    /// Masking happens before shortening, so that no secret is cut in half. [`truncate_to_tail`] may already
    /// have cut `output` in the middle of a secret, so anything at its start that matches the end of a secret
    /// is removed.
    pub(super) fn masked_tail(&self, output: &[u8], chars: usize) -> String {
        let split = if output.len() == TAIL_BYTES {
            self.environment.leading_secret_fragment_len(output)
        } else {
            0
        };
        let output = self.environment.mask(String::from_utf8_lossy(&output[split..]).trim(), "");
        let start = output.char_indices().nth_back(chars).map_or(0, |(start, _)| start);
        output[start..].into()
    }
}

impl Exit {
    /// Fails unless the program exited successfully.
    pub(super) fn check(&self) -> Result<(), ReviewerError> {
        if self.status.success() { Ok(()) } else { Err(self.failure("failed")) }
    }

    /// Returns an error with the program's name, `what` it did (such as "failed"), its exit status and the
    /// end of its output.
    pub(super) fn failure(&self, what: &str) -> ReviewerError {
        ReviewerError::Failed(with_output_tail(
            format!("{} {what} ({})", self.name, self.status),
            &self.output_tail,
        ))
    }
}

/// Discards all but the last [`TAIL_BYTES`] of `output`.
pub(super) fn truncate_to_tail(output: &mut Vec<u8>) {
    output.drain(..output.len().saturating_sub(TAIL_BYTES));
}

fn with_output_tail(message: String, output_tail: &str) -> String {
    if output_tail.is_empty() { message } else { format!("{message}: {output_tail}") }
}
