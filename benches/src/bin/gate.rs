//! Compares the gate with its reviewers' time alone, and measures what its prompts share.
//!
//! ```sh
//! cargo run --release -p review-benches --no-default-features --bin gate
//! ```

#![allow(clippy::print_stdout, reason = "printing is this program's job")]

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures_util::{StreamExt as _, stream};
use review_benches::{Result, Scripted, Workload, block_on, review};
use review_core::{Settings, flow::Gate};

const DIFF: Workload = Workload { files: 10, lines: 98 };
const FINDINGS: usize = 8;
const PAIRS: usize = 9;

/// Each stage's roles in order, and their milliseconds. A real reviewer takes a thousand times
/// as long, so overhead weighs far more here.
const STAGES: [&[(&str, u64)]; 3] = [
    &[
        ("code-reviewer", 90),
        ("security-reviewer", 70),
        ("adversarial-reviewer", 100),
        ("pr-test-analyzer", 60),
        ("comment-analyzer", 30),
        ("silent-failure-hunter", 50),
        ("type-design-analyzer", 80),
    ],
    &[("verifier", 20); FINDINGS],
    &[("code-simplifier", 40)],
];

fn main() -> Result {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&requests);
    let reviewer = Scripted::new(&DIFF.findings(FINDINGS)).taking(move |role, prompt| {
        log.lock().iter_mut().for_each(|log| log.push((role.to_owned(), prompt.clone())));
        let known = STAGES.into_iter().flatten().find(|(name, _)| *name == role);
        Duration::from_millis(known.map_or(0, |(_, time)| *time))
    });
    let (review, gate) = (review(DIFF.change()?).reviewer(reviewer), Gate::new());

    let (mut pairs, mut asked) = (Vec::new(), Vec::new());
    for _ in 0..PAIRS {
        let (ours, outcome) = block_on(timed(review.gate(&gate)))?;
        asked = std::mem::take(&mut *requests.lock().map_err(|_| "a reviewer panicked")?);
        let expected = STAGES.into_iter().flatten().map(|(role, _)| role);
        if outcome?.findings.len() != FINDINGS || !asked.iter().map(|(role, _)| role).eq(expected) {
            return Err("the gate did not run the roles that it is compared with".into());
        }
        pairs.push((ours, block_on(timed(sleeps_alone()))?.0));
    }
    pairs.sort_by(|a, b| a.0.div_duration_f64(a.1).total_cmp(&b.0.div_duration_f64(b.1)));
    let (ours, alone) = pairs[PAIRS / 2];
    println!("diff: {} bytes", DIFF.patch().len());
    println!(
        "gate: {ours:.1?}; its reviewers alone: {alone:.1?}; ratio {:.3} (median of {PAIRS} pairs; target 1.1 or less)",
        ours.div_duration_f64(alone)
    );

    let specialists = asked.iter().filter(|(role, _)| role != "verifier");
    let prompts: Vec<_> = specialists.map(|(_, prompt)| prompt.to_string()).collect();
    let common =
        |other: &String| prompts[0].bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let shared = prompts.iter().map(common).min().unwrap_or(0);
    let longest = prompts.iter().map(String::len).max().unwrap_or(1);
    println!(
        "prefix shared by {} specialists: {shared} bytes, {:.1}% of the longest prompt (target 90% or more)",
        prompts.len(),
        100.0 * shared as f64 / longest as f64
    );
    Ok(())
}

async fn sleeps_alone() {
    for stage in STAGES {
        let sleep = |(_, time): &(_, u64)| tokio::time::sleep(Duration::from_millis(*time));
        stream::iter(stage).for_each_concurrent(Settings::default().concurrency, sleep).await;
    }
}

async fn timed<T>(work: impl Future<Output = T>) -> (Duration, T) {
    let start = Instant::now();
    let done = work.await;
    (start.elapsed(), done)
}
