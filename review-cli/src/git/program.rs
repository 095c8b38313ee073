//! Runs the `git` program: with no prompts or hooks, for a limited time, and leaking nothing.

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{self, Read as _, Seek as _, Write as _},
    path::Path,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use gix::bstr::ByteSlice;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::tokens;

const TIMEOUT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(5);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// These are removed: a hook that runs us has them set, perhaps for another repository.
const LOCATION_VARIABLES: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
];

/// No hook, monitor or upkeep runs. The first two often name scripts that the change can edit.
const SETTINGS: [&str; 4] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

const ENVIRONMENT: [(&str, &str); 6] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // Failures are told apart by their English wording.
    ("LC_ALL", "C"),
];

const DENIALS: [&str; 14] = [
    "operation not permitted",
    "read-only file system",
    "fetch_head': permission denied",
    "fetch_head: permission denied",
    ".lock': permission denied",
    "insufficient permission for adding an object",
    "could not resolve host",
    "could not resolve proxy",
    "network is unreachable",
    "no route to host",
    "connection refused",
    "failed to connect",
    "connect tunnel failed",
    "ssh: connect to host",
];

const BAD_CREDENTIALS: [&str; 7] = [
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied (",
    "permission denied, please try again",
    "returned error: 401",
    "returned error: 403",
];

const MISSING_REF: [&str; 3] = ["couldn't find remote ref", "not our ref", "unadvertised object"];

const OTHER_CAUSES: [&str; 6] = [
    "does not appear to be a git repository",
    "repository not found",
    "host key verification failed",
    "certificate",
    "dubious ownership",
    "no space left on device",
];

/// One call of `git`, which can be made again unchanged. It is not `Debug`: its environment may
/// hold a token.
#[derive(Clone)]
pub(crate) struct Git {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

/// Why `git` failed. Its own words are never kept, as a URL or a trace in them can hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Failure {
    #[error("a sandbox or the network denied it ({0})")]
    Denied(&'static str),
    #[error("the remote did not accept git's credentials")]
    BadCredentials,
    #[error("the remote does not have it")]
    MissingRef,
    #[error("git did not finish within {} seconds", TIMEOUT.as_secs())]
    TimedOut,
    #[error("GIT_NO_LAZY_FETCH forbids that")]
    Forbidden,
    #[error("the `git` program could not be run ({0})")]
    NotRun(io::ErrorKind),
    #[error("git failed{}", .0.map_or(String::new(), |cause| format!(" ({cause})")))]
    Other(Option<&'static str>),
}

impl Git {
    /// A call from `folder`, on the repository at `git_dir`.
    pub(crate) fn new(folder: &Path, git_dir: &Path) -> Self {
        let git = Self { arguments: Vec::new(), environment: Vec::new() };
        let git = ENVIRONMENT.into_iter().fold(git, |git, (name, value)| git.env(name, value));
        git.env("GIT_DIR", git_dir)
            .args(["-C"])
            .args([folder])
            .args(SETTINGS.into_iter().flat_map(|set| ["-c", set]))
    }

    pub(crate) fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// The place for a secret: other users can read arguments.
    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Keeps git from fetching an object that a partial clone lacks.
    pub(super) fn without_fetching(self) -> Self {
        self.env("GIT_NO_LAZY_FETCH", "1")
    }

    /// Runs it with `input`, and blocks the thread. Setting `cancelled` ends it and all that it started.
    pub(super) fn run_blocking(&self, input: &[u8], cancelled: &AtomicBool) -> Result<(), Failure> {
        let run = || {
            // Unlike pipes, files need no thread to keep them flowing.
            let (mut stdin, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
            stdin.write_all(input)?;
            stdin.rewind()?;
            let mut command = self.command();
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            command.stdin(stdin).stdout(Stdio::null()).stderr(stderr.try_clone()?);
            let (mut child, started) = (command.spawn()?, Instant::now());
            while child.try_wait()?.is_none() {
                if cancelled.load(Relaxed) || started.elapsed() > TIMEOUT {
                    #[cfg(unix)]
                    end_group(child.id());
                    #[cfg(not(unix))]
                    child.kill()?;
                    return child.wait().map(|_| Err(Failure::TimedOut));
                }
                thread::sleep(POLL);
            }
            if child.wait()?.success() {
                return Ok(Ok(()));
            }
            let mut complaint = Vec::new();
            stderr.rewind()?;
            stderr.take(MAX_OUTPUT_BYTES).read_to_end(&mut complaint)?;
            Ok(Err(Failure::from_complaint(&complaint)))
        };
        run().map_err(|error: io::Error| Failure::NotRun(error.kind()))?
    }

    /// Runs it, and returns its output. Dropping the future ends it and all that it started.
    pub(crate) async fn run(&self) -> Result<Vec<u8>, Failure> {
        let not_run = |error: io::Error| Failure::NotRun(error.kind());
        let mut command = tokio::process::Command::from(self.command());
        #[cfg(unix)]
        command.process_group(0);
        #[cfg(not(unix))]
        command.kill_on_drop(true);
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(not_run)?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut running = Running(child);
        let finish = async { tokio::try_join!(drain(stdout), drain(stderr), running.0.wait()) };
        let finished =
            tokio::time::timeout(TIMEOUT, finish).await.map_err(|_| Failure::TimedOut)?;
        let (output, complaint, status) = finished.map_err(not_run)?;
        if status.success() { Ok(output) } else { Err(Failure::from_complaint(&complaint)) }
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        // What the operator gave git itself stays, and so does GitHub's token, for `gh` as its helper.
        let variables = env::vars_os().collect();
        for name in tokens::holders(&variables, tokens::is_of_other_forges) {
            if !name.as_encoded_bytes().starts_with(b"GIT_") {
                command.env_remove(name);
            }
        }
        command.args(&self.arguments).envs(self.environment.iter().cloned()).stdin(Stdio::null());
        command
    }
}

impl Failure {
    pub(crate) fn is_denial(&self) -> bool {
        matches!(self, Self::Denied(_))
    }

    fn from_complaint(complaint: &[u8]) -> Self {
        let complaint = complaint.to_ascii_lowercase();
        let find = |phrases: &[&'static str], text: &[u8]| {
            phrases.iter().copied().find(|phrase| text.contains_str(phrase))
        };
        // Only git's own lines can show a denial, so that a server cannot ask for wider rights.
        let mut own = complaint
            .lines()
            .filter(|line| !line.starts_with(b"remote:") && !line.contains_str("remote error:"));
        if let Some(phrase) = own.find_map(|line| find(&DENIALS, line)) {
            Self::Denied(phrase)
        } else if find(&BAD_CREDENTIALS, &complaint).is_some() {
            Self::BadCredentials
        } else if find(&MISSING_REF, &complaint).is_some() {
            Self::MissingRef
        } else {
            Self::Other(find(&OTHER_CAUSES, &complaint))
        }
    }
}

struct Running(tokio::process::Child);

#[cfg(unix)]
impl Drop for Running {
    fn drop(&mut self) {
        // There is no id once it has been waited for.
        self.0.id().into_iter().for_each(end_group);
    }
}

/// Ends the process group that `leader` started, with a signal that lets git remove its locks.
#[cfg(unix)]
fn end_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = leader.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::TERM);
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(&mut kept).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(kept)
}
