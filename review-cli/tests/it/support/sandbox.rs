//! A home, a temporary folder and an environment that owe nothing to the machine's.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use review_cli::process::{CommandLine, Environment};
use tempfile::TempDir;

use super::script::write_script;

pub(crate) const DUMMY_KEY: &str = "dummy-key-0123456789";
/// A shell command that prints a valid answer with no findings.
pub(crate) const PASS: &str = r#"echo '{"summary": "Fine.", "findings": []}'"#;

pub(crate) struct Sandbox {
    root: PathBuf,
    _folder: TempDir,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        ["home", "tmp"].into_iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        Self { root, _folder: folder }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Scripts find the sandbox in `$BOX`.
    pub(crate) fn environment(&self) -> Environment {
        let system = Environment::empty().with("PATH", "/usr/bin:/bin").with("BOX", &self.root);
        system.with("HOME", self.path("home")).with("TMPDIR", self.path("tmp"))
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes an executable shell script.
    pub(crate) fn script(&self, name: &str, body: &str) -> CommandLine {
        write_script(&self.path(name), body);
        line(&self.path(name))
    }

    /// Waits until a script has written a line to `name`.
    pub(crate) async fn wait_for(&self, name: &str) {
        eventually(name, || {
            fs::read_to_string(self.path(name)).is_ok_and(|text| text.ends_with('\n'))
        })
        .await;
    }

    /// Waits until every process whose id is in the file `pids` has ended.
    pub(crate) async fn assert_ended(&self, pids: &str) {
        for pid in self.read(pids).split_whitespace() {
            let has_ended = || match fs::read_to_string(format!("/proc/{pid}/stat")) {
                Ok(state) => state.contains(") Z "),
                Err(_) => !shell_succeeds(&format!("kill -0 {pid}")),
            };
            eventually(&format!("the end of process {pid}"), has_ended).await;
        }
    }

    #[track_caller]
    pub(crate) fn assert_no_temporary_files(&self) {
        let left: Vec<_> =
            fs::read_dir(self.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

pub(crate) fn line(program: &Path) -> CommandLine {
    CommandLine::new(program.to_str().unwrap())
}

pub(crate) fn shell(script: &str) -> CommandLine {
    CommandLine::new("sh").arg("-c").arg(script)
}

fn shell_succeeds(script: &str) -> bool {
    Command::new("sh").args(["-c", script]).output().unwrap().status.success()
}

/// Waits until `is_so`. It gives up after two minutes or more, only so that a broken test ends.
pub(crate) async fn eventually(what: &str, is_so: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if is_so() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("waited in vain for {what}");
}
