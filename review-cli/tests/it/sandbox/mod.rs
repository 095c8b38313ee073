//! The sandbox, through the traits that a review uses. Every file, variable and server that a command tries to
//! reach was set up by its test.

mod container;
mod isolation;
mod limits;
mod projects;
mod self_test;

use std::{fs, sync::Arc};

use review_cli::sandbox::{Limits, LocalSandbox};
use review_core::{
    change::RepoPath,
    proof::{Exit, PreparedTree, SandboxError, TestedSandbox, TreeCopy},
    source::{Memory, Snapshot, Tree},
};

use crate::support::{
    clock::{HOUR, skip},
    sandbox::{Sandbox as Machine, eventually},
};

fn path(text: &str) -> RepoPath {
    text.parse().unwrap()
}

/// A change in which `files` are the same on both sides.
fn unchanged(files: &[(&str, &str)]) -> Memory {
    files.iter().fold(Memory::new(), |change, (name, text)| change.unchanged(path(name), text))
}

/// Bubblewrap, for a work tree in the home folder.
fn bubblewrap(machine: &Machine) -> LocalSandbox {
    machine.write("home/project/.git/config", "planted");
    LocalSandbox::bubblewrap(machine.environment()).work_tree(machine.path("home/project"))
}

fn limits(adjust: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    adjust(&mut limits);
    limits
}

async fn tested(sandbox: LocalSandbox) -> TestedSandbox {
    TestedSandbox::new(Arc::new(sandbox)).await.unwrap()
}

/// Returns the message of a self-test that has to fail.
async fn refusal(sandbox: LocalSandbox) -> String {
    match TestedSandbox::new(Arc::new(sandbox)).await {
        Err(SandboxError::Unusable(message)) => message,
        other => panic!("the self-test gave {:?}", other.err()),
    }
}

/// Prepares the base and the head.
async fn sides(sandbox: LocalSandbox, files: &dyn Snapshot) -> [Box<dyn PreparedTree>; 2] {
    let sandbox = tested(sandbox).await;
    let base = sandbox.prepare(files, Tree::Old).await.unwrap();
    [base, sandbox.prepare(files, Tree::New).await.unwrap()]
}

async fn copy_of(sandbox: LocalSandbox, files: &dyn Snapshot) -> Box<dyn TreeCopy> {
    let head = tested(sandbox).await.prepare(files, Tree::New).await.unwrap();
    head.copy().await.unwrap()
}

/// Returns the output of a command that has to succeed.
async fn output(copy: &dyn TreeCopy, command: &str) -> String {
    let ran = copy.run(command).await.unwrap();
    assert_eq!(ran.exit, Exit::Code(0), "{command}: {}", ran.output);
    ran.output
}

/// Starts two processes that resist being stopped, in a `copy` whose time limit is an hour, and skips that hour.
async fn assert_no_process_outlives_an_hour(copy: &dyn TreeCopy, seconds: &str) {
    let command = format!("trap '' TERM HUP; setsid sleep {seconds} & sleep {seconds}");
    let an_hour = async {
        eventually("both processes", || sleepers(seconds) == 2).await;
        skip(HOUR).await;
    };
    let (ran, ()) = tokio::join!(copy.run(&command), an_hour);
    assert_eq!((ran.unwrap().exit, sleepers(seconds)), (Exit::TimedOut, 0));
}

/// Returns a number of seconds for `sleep` that no other test uses, by which its processes can be found.
fn unique_seconds(test: u32) -> String {
    format!("9{test}{}", std::process::id())
}

/// Returns how many processes on this machine are running `sleep SECONDS`.
fn sleepers(seconds: &str) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.filter(|line| *line == format!("sleep\0{seconds}\0").as_bytes()).count()
}
