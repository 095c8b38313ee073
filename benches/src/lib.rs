//! Generated changes and scripted reviewers, for benchmarks of the core alone.

use std::{
    collections::HashMap,
    fmt::Write as _,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use review_core::{
    Review, Settings, Timer, async_trait,
    change::{Diff, Entry, FileMode, Pins, RepoPath},
    prompt::Prompt,
    reviewer::{Attestation, Evidence, Profile, Reply, Request, Reviewer, ReviewerError},
    source::Change,
    source::{Blob, Snapshot, Source, SourceError, Tree},
    workspace::Mismatch,
};
use serde_json::{Value, json};

/// A result that a benchmark can only print.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Equally long new files, no two of whose lines are alike. A line has about 50 bytes.
#[derive(Clone, Copy)]
pub struct Workload {
    /// How many files.
    pub files: usize,
    /// How many lines each has.
    pub lines: usize,
}

impl Workload {
    /// The name of a file.
    pub fn path(file: usize) -> String {
        format!("src/part_{:03}/file_{file:05}.rs", file / 20)
    }

    /// The text of a line, counted from 1. The first calls for every specialist of the gate.
    pub fn line(file: usize, line: usize) -> String {
        match line {
            1 => format!("struct Unit{file}; // A unit."),
            _ => format!("let value_{line:06} = compute({file:05}, limit) + 1_000;"),
        }
    }

    /// The change, as `git diff` prints it.
    pub fn patch(self) -> String {
        let mut patch = String::new();
        for (file, path) in (0..self.files).map(Self::path).enumerate() {
            let _ = writeln!(
                patch,
                "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@",
                self.lines
            );
            patch.extend((1..=self.lines).map(|line| format!("+{}\n", Self::line(file, line))));
        }
        patch
    }

    /// The change, as a source would capture it.
    pub fn change(self) -> Result<Change> {
        let file = |file| {
            let text: String = (1..=self.lines).map(|line| Self::line(file, line) + "\n").collect();
            Ok((Self::path(file).parse()?, text))
        };
        let files = Files((0..self.files).map(file).collect::<Result<_>>()?);
        let [trusted, merge_base, head] = ["a", "b", "c"].map(|digit| digit.repeat(40).parse());
        let pins = Pins::new(trusted?, merge_base?, head?);
        Ok(Change::new(pins, Diff::parse(self.patch().as_bytes())?, Arc::new(files)))
    }

    /// `count` failing findings, spread over the files. Every other one states a wrong line.
    pub fn findings(self, count: usize) -> Vec<Value> {
        let finding = |number: usize| {
            let (file, line) = (number % self.files, 1 + number / self.files % self.lines);
            json!({
                "path": Self::path(file), "line": line + number % 2 * 7, "severity": "high",
                "quote": Self::line(file, line), "body": format!("Defect {number} overflows."),
            })
        };
        (0..count).map(finding).collect()
    }
}

/// An answer that reports `findings`, without its coverage line.
pub fn answer(findings: &[Value]) -> String {
    format!("REVIEW_SUMMARY_BEGIN\nRead.\nREVIEW_SUMMARY_END\n```json\n{}\n```", json!(findings))
}

/// A review of `change` on the real clock, with no budget to run into.
pub fn review(change: Change) -> Review {
    let mut settings = Settings::default();
    (settings.max_tokens, settings.max_parts) = (u64::MAX, usize::MAX);
    Review::new(Fixed(change), Clock(Instant::now())).settings(settings)
}

/// Runs `work` on one thread.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(work))
}

/// An attested reviewer. Its first role reports the findings, for the first part alone, so that a
/// larger diff has no more of them. Its verifiers confirm them.
pub struct Scripted {
    answer: String,
    on_request: Box<OnRequest>,
    executions: AtomicUsize,
}

type OnRequest = dyn Fn(&str, &Prompt) -> Duration + Send + Sync;

impl Scripted {
    /// One that answers at once.
    pub fn new(findings: &[Value]) -> Self {
        let on_request = Box::new(|_: &str, _: &Prompt| Duration::ZERO);
        Self { answer: answer(findings), on_request, executions: AtomicUsize::new(0) }
    }

    /// Sleeps for as long as `time` says, given the role and its prompt.
    #[must_use]
    pub fn taking(self, time: impl Fn(&str, &Prompt) -> Duration + Send + Sync + 'static) -> Self {
        Self { on_request: Box::new(time), ..self }
    }
}

#[async_trait]
impl Reviewer for Scripted {
    fn profile(&self) -> Profile {
        Profile::new("scripted")
    }

    async fn attest(&self) -> std::result::Result<Attestation, ReviewerError> {
        Ok(Attestation::ReadOnly { tools: Vec::new() })
    }

    async fn review(&self, request: &Request) -> std::result::Result<Reply, ReviewerError> {
        let time = (self.on_request)(request.role(), request.prompt());
        if !time.is_zero() {
            tokio::time::sleep(time).await;
        }
        let [opening, rest] = request.prompt().parts();
        let head = opening.split_once("## Diff").map_or(opening, |(head, _)| head);
        let is_first_part = !head.contains("## Part ") || head.contains("## Part 1 of");
        let coverage = rest.lines().next_back().filter(|line| line.starts_with("COVERAGE_OK"));
        let answer = match request.role() {
            "reviewer" | "code-reviewer" if is_first_part => &self.answer,
            "verifier" => r#"{"verdict": "confirmed"}"#,
            _ => &answer(&[]),
        };
        let execution = self.executions.fetch_add(1, Ordering::Relaxed);
        let reply = Reply::new(format!("{}\n{answer}", coverage.unwrap_or_default()));
        Ok(reply.with_evidence(Evidence::new(format!("execution-{execution:08}"))))
    }
}

struct Clock(Instant);

#[async_trait]
impl Timer for Clock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

struct Fixed(Change);

type Read<T> = std::result::Result<T, SourceError>;

#[async_trait]
impl Source for Fixed {
    async fn capture(&self) -> Read<Change> {
        Ok(self.0.clone())
    }

    async fn drift(&self, _: &Change) -> Read<Vec<Mismatch>> {
        Ok(Vec::new())
    }
}

/// The new side. The other trees are empty.
struct Files(HashMap<RepoPath, String>);

#[async_trait]
impl Snapshot for Files {
    async fn read(&self, tree: Tree, path: &RepoPath, _: usize) -> Read<Option<Blob>> {
        let text = self.0.get(path).filter(|_| tree == Tree::New);
        Ok(text.map(|text| Blob::new(FileMode::Regular, text.as_bytes())))
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Read<Vec<Entry>> {
        let paths = (tree == Tree::New).then(|| self.0.keys()).into_iter().flatten();
        let within = paths.filter(|path| folder.is_none_or(|folder| path.is_within(folder)));
        Ok(within.map(|path| Entry::new(path.clone(), FileMode::Regular)).collect())
    }
}
