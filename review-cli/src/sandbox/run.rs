//! Runs one command in a sandbox, within its limits, and collects the end of its output.

use std::{io, path::Path};

use review_core::proof::{Exit, RunOutput, SandboxError};
use tokio::{
    io::{AsyncRead, AsyncReadExt as _},
    time::sleep,
};

use super::{
    launcher::{Launcher, STARTED},
    layout::Layout,
    limits::{Limits, size},
    usage::Meter,
};

/// How much of the end of a command's output is kept.
const KEPT_BYTES: usize = 16 << 10;

/// The longest command. Linux refuses an argument of twice this size.
const MAX_COMMAND_BYTES: usize = 64 << 10;

/// The exit code of a command that got `SIGKILL`, which is how the kernel enforces a limit on memory.
const KILLED: i32 = 137;

/// Runs `command` over the folder `copy`. When this returns or is dropped, no process of it is left.
pub(super) async fn run(
    launcher: &Launcher,
    layout: &Layout,
    copy: &Path,
    limits: Limits,
    command: &str,
) -> Result<RunOutput, SandboxError> {
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        let limit = size(MAX_COMMAND_BYTES as u64);
        return Err(SandboxError::Refused(format!("a command must be text of at most {limit}")));
    }
    let failed = |error: io::Error| SandboxError::Failed(format!("the sandbox failed: {error}"));
    let mut running = launcher.start(layout, copy, &limits, command).map_err(failed)?;
    let meter = Meter { copy: copy.into(), process: running.ancestor(), limits };
    let leader = &mut running.group.leader;
    // The input stays open until the command has ended, because a container stops at the end of it.
    let (_input, stdout, stderr) =
        (leader.stdin.take(), leader.stdout.take(), leader.stderr.take());

    let (mut output, mut complaints) = (Tail::default(), Tail::default());
    let finished = async {
        let (output, complaints) = (
            output.read(stdout, limits.output_bytes),
            complaints.read(stderr, limits.output_bytes),
        );
        match tokio::try_join!(output, complaints) {
            Ok(_) => {
                running.group.wait().await.map(|status| Exit::Code(status.code().unwrap_or(KILLED)))
            }
            Err(TooMuchOutput) => {
                Ok(Exit::Killed(format!("it printed more than {}", size(limits.output_bytes))))
            }
        }
    };
    let exit = tokio::select! {
        exit = finished => exit.map_err(failed)?,
        reason = meter.watch() => Exit::Killed(reason),
        () = sleep(limits.time) => Exit::TimedOut,
    };
    drop(running);

    let exit = match exit {
        Exit::Code(_) if !output.has_started() => {
            let complaints = String::from_utf8_lossy(&complaints.end);
            return Err(SandboxError::Failed(format!(
                "the sandbox did not start: {}",
                complaints.trim()
            )));
        }
        Exit::Code(0) | Exit::TimedOut | Exit::Killed(_) => exit,
        // A test must not count as failing because it ran out of space or memory.
        Exit::Code(code) => match meter.check_disk().await {
            Some(reason) => Exit::Killed(reason),
            None if code == KILLED => {
                Exit::Killed("it was killed, perhaps for lack of memory".into())
            }
            None => exit,
        },
    };
    Ok(output.into_output(exit, &layout.root))
}

/// The first and the last bytes of a stream.
#[derive(Default)]
pub(super) struct Tail {
    start: Vec<u8>,
    end: Vec<u8>,
    total: u64,
}

struct TooMuchOutput;

impl Tail {
    /// Reads `stream` to its end, or until it passes `limit` bytes.
    async fn read(
        &mut self,
        stream: Option<impl AsyncRead + Unpin>,
        limit: u64,
    ) -> Result<(), TooMuchOutput> {
        let Some(mut stream) = stream else { return Ok(()) };
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = stream.read(&mut buffer).await {
            self.push(&buffer[..count]);
            if self.total > limit {
                return Err(TooMuchOutput);
            }
        }
        Ok(())
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.start.extend(bytes.iter().take(STARTED.len() - self.start.len()));
        self.end.extend_from_slice(bytes);
        self.end.drain(..self.end.len().saturating_sub(KEPT_BYTES + STARTED.len()));
        self.total += bytes.len() as u64;
    }

    pub(super) fn has_started(&self) -> bool {
        self.start == STARTED.as_bytes()
    }

    pub(super) fn into_output(self, exit: Exit, root: &Path) -> RunOutput {
        let is_truncated = self.total > self.end.len() as u64;
        let text = String::from_utf8_lossy(self.end.get(STARTED.len()..).unwrap_or_default());
        // The end of a secret would not be recognised without its start, so a word that was cut is dropped.
        let rest = text.split_once('\n').filter(|(_, rest)| !rest.is_empty());
        let rest = rest.or_else(|| text.split_once(' ')).filter(|_| is_truncated);
        let text = rest.map_or(&*text, |(_, rest)| rest);
        let mut output = RunOutput::new(exit, with_relative_paths(text, root));
        output.is_truncated = is_truncated;
        output
    }
}

/// Replaces `root` with `.` at the start of each path, so that output does not show where the repository is
/// checked out. A root such as `/app` stays, because it could as well be a part of the test's data.
fn with_relative_paths(text: &str, root: &Path) -> String {
    let Some(root) = root.to_str().filter(|root| root.matches('/').count() > 1) else {
        return text.into();
    };
    let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let mut pieces = text.split(root);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_another_path = result.ends_with(is_in_name) || piece.starts_with(is_in_name);
        result.extend([if is_another_path { root } else { "." }, piece]);
    }
    result
}
