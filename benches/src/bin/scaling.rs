//! Measures how time and memory grow with ten times the input, and what 10,000 reviews at once
//! take. Every run is a process of its own.
//!
//! ```sh
//! cargo run --release -p review-benches --no-default-features --bin scaling
//! ```

#![allow(clippy::print_stdout, reason = "printing is this program's job")]

use std::{
    env,
    hint::black_box,
    io::read_to_string,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use clap::Parser;
use futures_util::future::join_all;
use review_benches::{Result, Scripted, Workload, answer, block_on, review};
use review_core::{
    Outcome, Review, async_trait,
    change::{Diff, Thread},
    finding::{Dismissal, Severity},
    flow::Gate,
    insight::{Activity, FalseAlarm, Period, stats::Stats},
    publish::{self, Access, Forge, ListedPull, PublishOptions},
    reviewer::{Chat, Model, ModelError, Profile, ToolCall, ToolLoop, Turn},
    source::{Change, Memory},
    testing::{Clock, MemoryForge},
};
use serde_json::{Value, json};
use tokio::sync::Barrier;
use wait4::Wait4;

/// Runs at a size, checks its result, and returns the time of the core's work alone.
type Job = fn(usize) -> Result<Duration>;

/// The change that findings and threads are on: 400 KB, which is one part.
const BASE: Workload = Workload { files: 80, lines: 100 };
const AT_ONCE: &str = "reviews at once";

/// Each with its smaller size.
const JOBS: [(&str, usize, Job); 13] = [
    ("diff: files", 400, |files| diff(Workload { files, lines: 100 }, None)),
    ("diff: tiny files", 5000, |files| diff(Workload { files, lines: 2 }, None)),
    ("diff: lines of one file", 30_000, |lines| diff(Workload { files: 1, lines }, None)),
    ("diff: files, gate", 400, |files| diff(Workload { files, lines: 100 }, Some(&Gate::new()))),
    ("findings", 800, |count| run(BASE.change()?, &BASE.findings(count), None, count)),
    ("findings on one line", 2000, on_one_line),
    ("findings, dismissed", 800, dismissed),
    ("findings, gate", 800, |count| {
        run(BASE.change()?, &BASE.findings(count), Some(&Gate::new()), count)
    }),
    ("findings, gate's second pass", 800, second_pass),
    ("threads", 10_000, threads),
    ("stats: pull requests", 100, stats),
    (AT_ONCE, 1000, at_once),
    ("nothing", 0, |_| run(Workload { files: 1, lines: 1 }.change()?, &[], None, 0)),
];

/// Prints how the core's time and memory grow. Each figure is the least of several runs.
#[derive(Parser)]
struct Options {
    /// Runs only the cases whose name contains this.
    #[arg(long, default_value = "")]
    only: String,
    /// How many times each size runs.
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Be the process that runs the case named exactly by --only, at this size.
    #[arg(long, hide = true)]
    size: Option<usize>,
}

#[derive(Clone, Copy)]
struct Cost {
    milliseconds: f64,
    peak_mib: f64,
}

fn main() -> Result {
    let Options { only, runs, size } = Options::parse();
    if let Some(size) = size {
        let (.., job) = JOBS.iter().find(|(name, ..)| *name == only).ok_or("no such case")?;
        println!("{}", job(size)?.as_secs_f64() * 1000.0);
        return Ok(());
    }
    let [floor] = measure("nothing", [0], runs)?.map(|cost| cost.peak_mib);
    println!(
        "Target: 12x or less. Memory is peak RSS with the input, above the {floor:.1} MiB of a one-line review.\n"
    );
    println!(
        "{:30} {:>7} {:>9} {:>9} {:>6} {:>7} {:>7} {:>6}",
        "case", "n", "ms", "at 10n", "", "MiB", "at 10n", ""
    );
    for (name, size, _) in
        JOBS.into_iter().filter(|(name, size, _)| *size > 0 && name.contains(&only))
    {
        let [small, large] = measure(name, [size, 10 * size], runs)?;
        let (time, more_time) = (small.milliseconds, large.milliseconds);
        let (memory, more_memory) = (small.peak_mib - floor, large.peak_mib - floor);
        println!(
            "{name:30} {size:7} {time:9.1} {more_time:9.1} {:5.1}x {memory:7.1} {more_memory:7.1} {:5.1}x",
            more_time / time,
            more_memory / memory
        );
        if name == AT_ONCE {
            println!(
                "\n{} {AT_ONCE}: none lost, {:.1} MiB in all (target: under 1024)",
                10 * size,
                large.peak_mib
            );
        }
    }
    Ok(())
}

/// Takes the sizes in turn, so that a busy spell of the machine hits all of them.
fn measure<const N: usize>(name: &str, sizes: [usize; N], runs: u16) -> Result<[Cost; N]> {
    let mut least = [Cost { milliseconds: f64::MAX, peak_mib: f64::MAX }; N];
    for _ in 0..runs {
        for (size, least) in sizes.iter().zip(&mut least) {
            let mut child = Command::new(env::current_exe()?)
                .args(["--only", name, "--size", &size.to_string()])
                .stdout(Stdio::piped())
                .spawn()?;
            let printed = read_to_string(child.stdout.take().ok_or("the child has no output")?)?;
            let ended = child.wait4()?;
            if !ended.status.success() {
                return Err(format!("{name} failed at {size}").into());
            }
            least.milliseconds = least.milliseconds.min(printed.trim().parse()?);
            least.peak_mib = least.peak_mib.min(ended.rusage.maxrss as f64 / f64::from(1 << 20));
        }
    }
    Ok(least)
}

fn outcome(change: Change, findings: &[Value], gate: Option<&Gate>) -> Result<(Outcome, Duration)> {
    let review = review(change).reviewer(Scripted::new(findings));
    let start = Instant::now();
    let outcome = match gate {
        Some(gate) => block_on(review.gate(gate))??,
        None => block_on(review.run())??,
    };
    black_box((outcome.to_json(), outcome.to_markdown(), outcome.to_sarif()));
    Ok((outcome, start.elapsed()))
}

/// A whole review and its three reports, which has to end with `expected` findings.
fn run(
    change: Change,
    findings: &[Value],
    gate: Option<&Gate>,
    expected: usize,
) -> Result<Duration> {
    let (outcome, time) = outcome(change, findings, gate)?;
    if !outcome.is_whole() || outcome.findings.len() != expected {
        return Err(format!("expected {expected} findings: {}", outcome.headline()).into());
    }
    Ok(time)
}

fn diff(workload: Workload, gate: Option<&Gate>) -> Result<Duration> {
    let (patch, start) = (workload.patch(), Instant::now());
    black_box(Diff::parse(patch.as_bytes())?);
    let parsing = start.elapsed();
    drop(patch);
    Ok(parsing + run(workload.change()?, &workload.findings(2), gate, 2)?)
}

fn on_one_line(count: usize) -> Result<Duration> {
    let finding = |number| json!({"path": Workload::path(0), "line": 2, "severity": "high", "body": format!("D{number}")});
    run(BASE.change()?, &(0..count).map(finding).collect::<Vec<_>>(), None, count)
}

fn dismissed(count: usize) -> Result<Duration> {
    let (mut change, stated) = (BASE.change()?, BASE.findings(count));
    let found = outcome(change.clone(), &stated, None)?.0.findings.into_iter();
    change.ledger.dismissals =
        found.map(|found| Dismissal::new(found.id, Severity::High, "No.")).collect();
    run(change, &stated, None, 0)
}

/// Every earlier finding is reported again, and half of them have been dismissed.
fn second_pass(count: usize) -> Result<Duration> {
    let (mut change, stated) = (BASE.change()?, BASE.findings(count));
    let (first, _) = outcome(change.clone(), &stated, Some(&Gate::new()))?;
    let dismissed = first.findings.iter().step_by(2);
    change.ledger.dismissals =
        dismissed.map(|found| Dismissal::new(&found.id, Severity::High, "No.")).collect();
    change.diff = Workload { files: BASE.files + 1, ..BASE }.change()?.diff;
    run(change, &stated, Some(&Gate::new().previous(first)), count / 2)
}

fn threads(count: usize) -> Result<Duration> {
    let mut change = BASE.change()?;
    for number in 0..count {
        let mut thread = Thread::new(Workload::path(number % BASE.files).parse()?, Some(2));
        thread.resolved = number % 3 == 0;
        thread.comments =
            vec![("someone".into(), format!("Is step {number} right? ").repeat(8)); 2];
        change.threads.push(thread);
    }
    run(change, &[], None, 0)
}

/// Counts pull requests that each have five findings, one of them dismissed as wrong, and writes every
/// form of the statistics.
fn stats(count: usize) -> Result<Duration> {
    let (workload, clock) = (Workload { files: 1, lines: 20 }, Clock::new());
    let text = String::from_iter((1..=workload.lines).map(|line| Workload::line(0, line) + "\n"));
    let mut histories = Vec::new();
    for _ in 0..count {
        let forge = MemoryForge::new();
        forge.push(Memory::new().added(Workload::path(0).parse()?, text.clone()));
        let reviewer = Scripted::new(&workload.findings(5));
        let outcome =
            clock.run(Review::new(forge.clone(), clock.clone()).reviewer(reviewer).run())?;
        clock.run(publish::publish(&forge, &clock, &outcome, &PublishOptions::default()))?;
        let id = &outcome.findings.first().ok_or("nothing was found")?.id;
        forge.comment("maintainer", &format!("/review dismiss {id} wrong It cannot overflow."));
        histories.push(clock.run(forge.history())?);
    }

    let (mut activity, start) = (Activity::new("shop", Period::default()), Instant::now());
    for (number, history) in (1..).zip(&histories) {
        let pull = ListedPull::new(number, format!("shop#{number}"), "");
        activity.add_pull_request(&pull, history, |_| Ok(Access::Write));
    }
    let stats = Stats::of(&activity);
    black_box((stats.to_json(), stats.to_text(), stats.to_markdown(), stats.to_html()));
    if FalseAlarm::all_in(&activity).len() != count {
        return Err("a dismissal was lost".into());
    }
    Ok(start.elapsed())
}

/// Reads a file, waits until every other review has too, and then reports its own number.
struct Rendezvous(usize, Arc<Barrier>);

#[async_trait]
impl Model for Rendezvous {
    fn profile(&self) -> Profile {
        Profile::new("scripted")
    }

    async fn turn(&self, chat: &Chat) -> std::result::Result<Turn, ModelError> {
        let path = Workload::path(0);
        let Some(read) = chat.exchanges.first() else {
            let call = ToolCall::new("1", "read_file", json!({"path": path}).to_string());
            return Ok(Turn::calling(vec![call]));
        };
        self.1.wait().await;
        if !read.results.concat().contains(&Workload::line(0, 2)) {
            return Err(ModelError::Rejected("the file was not read".into()));
        }
        let body = self.0.to_string();
        Ok(Turn::new(answer(&[json!({"path": path, "line": 2, "severity": "high", "body": body})])))
    }
}

/// Each review has its own change, of 5 files and 10 KB.
fn at_once(count: usize) -> Result<Duration> {
    let barrier = Arc::new(Barrier::new(count));
    let review = |number| {
        let model = ToolLoop::new(Rendezvous(number, Arc::clone(&barrier)));
        Ok(review(Workload { files: 5, lines: 40 }.change()?).reviewer(model))
    };
    let reviews = (0..count).map(review).collect::<Result<Vec<_>>>()?;
    let start = Instant::now();
    let outcomes = block_on(join_all(reviews.iter().map(|review| review.run())))?;
    let time = start.elapsed();
    for (number, outcome) in outcomes.into_iter().enumerate() {
        if !matches!(&outcome?.findings[..], [only] if only.body == number.to_string()) {
            return Err(format!("review {number} was lost").into());
        }
    }
    Ok(time)
}
