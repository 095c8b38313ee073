//! The repository behind the fake. Git makes its diffs, so they are not of our own making.

use std::{
    env,
    io::Write as _,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use tempfile::TempDir;

pub(super) const HEAD: &str = "refs/pull/7/head";

/// The path of `git`. To start a program by its bare name in an emptied environment, the standard library forks
/// the whole test process, which costs more than most calls of git do.
pub static GIT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folders = env::var_os("PATH").unwrap();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join("git"));
    candidates.find(|path| path.is_file()).unwrap_or_else(|| "git".into())
});

pub struct Repo(TempDir);

impl Repo {
    pub(super) fn new(base: &[(&str, &[u8])], changed: &[(&str, &[u8])]) -> Self {
        let repo = Self(TempDir::new().unwrap());
        repo.git(&["init", "--bare", "--quiet", "--template=", "--initial-branch=main"]);
        repo.import("refs/heads/main", None, &writes(base));
        repo.import(HEAD, Some("refs/heads/main"), &writes(changed));
        repo
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.path().display())
    }

    pub fn commit(&self, reference: &str, files: &[(&str, &[u8])]) {
        self.import(reference, Some(reference), &writes(files));
    }

    /// Pushes a commit made of `git fast-import` commands, such as `R old new`, to the pull request.
    pub fn push_commands(&self, commands: &str) {
        self.import(HEAD, Some(HEAD), commands.as_bytes());
    }

    pub fn tip(&self, name: &str) -> String {
        self.text(&["rev-parse", name])
    }

    pub fn text(&self, arguments: &[&str]) -> String {
        String::from_utf8_lossy(&self.git(arguments)).trim_end_matches('\n').into()
    }

    pub fn git(&self, arguments: &[&str]) -> Vec<u8> {
        self.try_git(arguments).unwrap_or_else(|| panic!("git {arguments:?} failed"))
    }

    pub(super) fn try_git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let output = self.command().args(arguments).output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    fn command(&self) -> Command {
        let mut git = Command::new(&*GIT);
        git.current_dir(self.path())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_CONFIG_NOSYSTEM", "1");
        git
    }

    fn import(&self, reference: &str, parent: Option<&str>, commands: &[u8]) {
        let from = parent.map(|parent| format!("from {parent}^0\n")).unwrap_or_default();
        let header = format!(
            "commit {reference}\ncommitter Test <test@example.com> 0 +0000\ndata 5\nEdit\n{from}"
        );
        let mut git =
            self.command().args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&[header.as_bytes(), commands].concat()).unwrap();
        assert!(git.wait().unwrap().success());
    }
}

fn writes(files: &[(&str, &[u8])]) -> Vec<u8> {
    let write = |(path, bytes): &(&str, &[u8])| {
        [format!("M 100644 inline {path}\ndata {}\n", bytes.len()).as_bytes(), bytes, b"\n"]
            .concat()
    };
    files.iter().flat_map(write).collect()
}
