//! Runs the `git` program with a timeout, without prompts or hooks, and without leaking credentials.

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

/// The time limit for one `git` command that is started by `run` or `run_blocking`.
const TIMEOUT: Duration = Duration::from_secs(300);
/// How often `run_blocking` checks whether git has exited or should be stopped.
const POLL: Duration = Duration::from_millis(5);
/// How much of git's stdout, and of its stderr, is kept. The rest is discarded.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Variables that are removed from git's environment. Git sets them when it runs this program as a hook, and
/// they may point to a different repository.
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

/// Settings that disable hooks, the file system monitor and automatic maintenance. Hooks and the monitor are
/// often scripts that the change under review can edit.
const SETTINGS: [&str; 4] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

/// Variables that are set for every `git` command, mainly to stop it from prompting.
const ENVIRONMENT: [(&str, &str); 6] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // Failures are told apart by their English wording.
    ("LC_ALL", "C"),
];

/// Phrases in git's error output which show that a sandbox or the network denied the operation.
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

/// Phrases in git's error output which show that credentials were missing or rejected.
const BAD_CREDENTIALS: [&str; 7] = [
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied (",
    "permission denied, please try again",
    "returned error: 401",
    "returned error: 403",
];

/// Phrases in git's error output which show that the remote lacks the requested reference or object.
const MISSING_REF: [&str; 3] = ["couldn't find remote ref", "not our ref", "unadvertised object"];

/// Phrases in git's error output for known failures that have no `Failure` variant of their own. An error
/// message may quote these, because they contain no secret.
const OTHER_CAUSES: [&str; 6] = [
    "does not appear to be a git repository",
    "repository not found",
    "host key verification failed",
    "certificate",
    "dubious ownership",
    "no space left on device",
];

/// A `git` command, which can be run more than once. It does not implement `Debug`, because its environment
/// may contain a token.
#[derive(Clone)]
pub(crate) struct Git {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

/// The reason why `git` failed. Git's own error output is never stored, because a URL or a trace in it can
/// contain a secret.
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
    /// Creates a command that runs in `folder` and operates on the repository at `git_dir`.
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

    /// Sets an environment variable. Pass secrets this way, because other users on the machine can read a
    /// process's arguments.
    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Prevents git from fetching objects that a partial clone lacks.
    pub(super) fn without_fetching(self) -> Self {
        self.env("GIT_NO_LAZY_FETCH", "1")
    }

    /// Runs the command with `input` on its standard input, and blocks until it exits. Setting `cancelled`
    /// terminates git and its child processes.
    pub(super) fn run_blocking(&self, input: &[u8], cancelled: &AtomicBool) -> Result<(), Failure> {
        let run = || {
            // Use temporary files, because pipes would need extra threads to write and drain them.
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
            let mut error_output = Vec::new();
            stderr.rewind()?;
            stderr.take(MAX_OUTPUT_BYTES).read_to_end(&mut error_output)?;
            Ok(Err(Failure::from_error_output(&error_output)))
        };
        run().map_err(|error: io::Error| Failure::NotRun(error.kind()))?
    }

    /// Runs the command and returns its standard output. Dropping the future terminates git and its child
    /// processes.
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
        let (output, error_output, status) = finished.map_err(not_run)?;
        if status.success() { Ok(output) } else { Err(Failure::from_error_output(&error_output)) }
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        // Remove the variables that hold credentials for GitLab, Gitea and Forgejo. Keep `GIT_*` variables,
        // because the user set those for git itself. GitHub's token stays, because `gh` needs it when it is
        // git's credential helper.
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

    /// Classifies a failure by the phrases in git's standard error.
    fn from_error_output(error_output: &[u8]) -> Self {
        let error_output = error_output.to_ascii_lowercase();
        let find = |phrases: &[&'static str], text: &[u8]| {
            phrases.iter().copied().find(|phrase| text.contains_str(phrase))
        };
        // Ignore lines from the server when looking for a denial. A denial can lead to lifting the sandbox,
        // and a server must not be able to trigger that.
        let mut own = error_output
            .lines()
            .filter(|line| !line.starts_with(b"remote:") && !line.contains_str("remote error:"));
        if let Some(phrase) = own.find_map(|line| find(&DENIALS, line)) {
            Self::Denied(phrase)
        } else if find(&BAD_CREDENTIALS, &error_output).is_some() {
            Self::BadCredentials
        } else if find(&MISSING_REF, &error_output).is_some() {
            Self::MissingRef
        } else {
            Self::Other(find(&OTHER_CAUSES, &error_output))
        }
    }
}

/// A running `git` process. On Unix, dropping it terminates the process group.
struct Running(tokio::process::Child);

#[cfg(unix)]
impl Drop for Running {
    fn drop(&mut self) {
        // `id` returns `None` if the process has already exited and been waited for.
        self.0.id().into_iter().for_each(end_group);
    }
}

/// Terminates the process group of `leader`. It sends `SIGTERM`, so that git can remove its lock files.
#[cfg(unix)]
fn end_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = leader.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::TERM);
    }
}

/// Reads `pipe` to its end, and returns at most the first [`MAX_OUTPUT_BYTES`].
async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(MAX_OUTPUT_BYTES).read_to_end(&mut kept).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(kept)
}
