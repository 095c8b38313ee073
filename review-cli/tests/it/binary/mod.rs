//! The `review` binary, run as a user would, in an emptied environment.

mod action;
mod backtest;
mod configuration;
mod context;
mod credentials;
mod dependencies;
mod everyday;
mod files;
mod forges;
mod gate;
mod hooks;
#[cfg(target_os = "linux")]
mod io_errors;
mod kept;
mod keys;
#[cfg(target_os = "linux")]
mod limits;
mod manual;
mod mcp;
mod models;
mod pre_commit;
#[cfg(target_os = "linux")]
mod proofs;
mod pull_request;
mod released;
mod resolution;
mod reuse;
mod rounds;
#[cfg(target_os = "linux")]
mod sandbox;
mod scopes;
mod single;
mod stats;
mod unused_options;

use std::{fs, os::unix::fs::PermissionsExt as _, process::Command};

use serde_json::{Value, json};

use crate::support::{
    repo::Repo,
    server::{ModelServer, Received, Say},
};

const BEFORE: &str = "def mean(xs):\n    return 0\n";
const AFTER: &str = "def mean(xs):\n    return sum(xs) / len(xs)\n";

/// A branch whose one commit divides by zero on line 2 of `calc.py`.
fn change() -> Repo {
    change_over(&[])
}

fn change_over(base_files: &[(&str, &str)]) -> Repo {
    let repo = Repo::on_topic(&[&[("calc.py", BEFORE)], base_files].concat());
    repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);
    repo
}

/// What the built-in checks fail.
fn conflict() -> String {
    format!("{} HEAD\n", "<".repeat(7))
}

fn defect(severity: &str) -> Value {
    json!({"path": "calc.py", "line": 2, "severity": severity, "body": "An empty list divides by zero.", "quote": "sum(xs) / len(xs)"})
}

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    fn refused(self, why: &str) {
        assert_eq!(self.exits(2).says(why).stdout, "");
    }

    #[track_caller]
    fn blocked(self, code: &str) -> Value {
        let report = self.exits(3).json();
        assert_eq!(
            (&report["verdict"], &report["blocker"]["code"]),
            (&json!("NEEDS_FIXES"), &json!(code)),
            "{report:#}"
        );
        report
    }

    /// The files that its JSON report covers.
    fn reviewed(&self) -> Value {
        self.json()["coverage"]["reviewed"].clone()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Repo {
    /// `review` with `line` split into words.
    fn binary(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_review"));
        command.args(shell_words::split(line).unwrap());
        command
    }

    fn review(&self, line: &str) -> Ran {
        Ran::of(&mut self.binary(line))
    }

    /// The path of a file beside the repository that holds `content`.
    fn file_outside(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.outside(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }

    /// A command that runs `body`. It is not executed itself, as another thread's fork may still
    /// hold it open for writing.
    fn script(&self, name: &str, body: &str) -> String {
        format!("'sh {}'", self.file_outside(name, body))
    }

    /// Flags for a reviewer that saves its prompt as `prompt`, and reports `findings`.
    fn reviewer_reporting(&self, findings: Value) -> String {
        let answer = self.file_outside(
            "answer",
            json!({"summary": "Read it.", "findings": findings}).to_string(),
        );
        let script = self.script(
            "reviewer",
            &format!("cat > {}; cat {answer}", self.outside("prompt").display()),
        );
        format!("--reviewer command --command {script}")
    }

    fn is_executable(&self, path: &str) -> bool {
        fs::metadata(self.path().join(path)).unwrap().permissions().mode() & 0o100 != 0
    }
}

/// A scripted model, and the flags that name it.
fn model(answer: impl Fn(&Received) -> Say + Send + Sync + 'static) -> (ModelServer, String) {
    let server = ModelServer::answering(answer);
    let flags =
        format!("--reviewer openai --model scripted --endpoint {} --format json", server.url());
    (server, flags)
}
