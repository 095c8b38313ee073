//! Temporary repositories, made by a `git` that sees nothing of the machine's configuration.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use tempfile::TempDir;

use super::fake_github::GIT;

/// The code under test runs in this process, where it does read the user's configuration.
const OVERRIDES: &str = "[core]\nautocrlf = false\nexcludesFile = /dev/null\nattributesFile = /dev/null\n\
    [credential]\nhelper =\n[http]\nproxy =\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// A repository that is removed when it, and every clone made from it, is dropped.
pub(crate) struct Repo {
    scratch: Arc<TempDir>,
    path: PathBuf,
}

impl Repo {
    /// On `main`, with no commit.
    pub(crate) fn new() -> Self {
        Self::init(&[])
    }

    /// With these further `options` for `git init`.
    pub(crate) fn init(options: &[&str]) -> Self {
        let scratch = Arc::new(TempDir::new().unwrap());
        let repo = Self { path: scratch.path().canonicalize().unwrap().join("repo"), scratch };
        fs::create_dir(&repo.path).unwrap();
        fs::create_dir(repo.outside("home")).unwrap();
        repo.git(&[&["init", "--quiet", "--template=", "--initial-branch=main"], options].concat());
        repo.isolated()
    }

    /// With `files` committed on `main`, and a new branch `topic` checked out.
    pub(crate) fn on_topic(files: &[(&str, &str)]) -> Self {
        let repo = Self::new();
        repo.commit_files("Start", files);
        repo.git(&["switch", "--quiet", "--create", "topic"]);
        repo
    }

    /// A clone in a sibling folder `name`, whose `origin` is this repository.
    pub(crate) fn clone_as(&self, name: &str, options: &[&str]) -> Self {
        let (url, path) = (format!("file://{}", self.path.display()), self.outside(name));
        self.git(
            &[&["clone", "--quiet", "--template=", &url, path.to_str().unwrap()], options].concat(),
        );
        self.at(path).isolated()
    }

    /// Another work tree or repository that lives as long as this one.
    pub(crate) fn at(&self, path: PathBuf) -> Self {
        Self { scratch: Arc::clone(&self.scratch), path }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// A path beside the repository, removed along with it.
    pub(crate) fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    /// `program`, set to run in the repository with an emptied environment and a `HOME` of its own.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.path).env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", self.outside("home")).env("GIT_CONFIG_NOSYSTEM", "1");
        // With `REVIEW_TEST_REF_FORMAT=reftable`, the tests run on repositories in that format.
        command
            .envs(env::var_os("REVIEW_TEST_REF_FORMAT").map(|it| ("GIT_DEFAULT_REF_FORMAT", it)));
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
            command.env(format!("GIT_{role}_DATE"), "2020-01-01T00:00:00Z");
        }
        command
    }

    /// The exact output of a `git` call that must succeed.
    pub(crate) fn git_bytes(&self, arguments: &[impl AsRef<OsStr>]) -> Vec<u8> {
        let mut command = self.command(&*GIT);
        let output = command.args(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    /// [`Repo::git_bytes`] as trimmed text.
    pub(crate) fn git(&self, arguments: &[&str]) -> String {
        String::from_utf8_lossy(&self.git_bytes(arguments)).trim().to_owned()
    }

    /// Writes a file, and the folders above it.
    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn remove(&self, path: impl AsRef<Path>) {
        fs::remove_file(self.path.join(path)).unwrap();
    }

    /// Commits everything in the work tree, and returns the commit's id.
    pub(crate) fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Writes `files`, then commits everything.
    pub(crate) fn commit_files(&self, message: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.commit(message)
    }

    pub(crate) fn open(&self) -> review_cli::git::Repository {
        review_cli::git::Repository::open(&self.path).unwrap()
    }

    fn isolated(self) -> Self {
        let config = [".git/config", "config"]
            .map(|name| self.path.join(name))
            .into_iter()
            .find(|path| path.exists());
        let config = config.unwrap();
        fs::write(&config, fs::read_to_string(&config).unwrap() + OVERRIDES).unwrap();
        self
    }
}
