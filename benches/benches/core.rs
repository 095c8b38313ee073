//! The core's steps, one by one.
//!
//! ```sh
//! cargo bench -p review-benches --no-default-features --bench core
//! ```

#![allow(clippy::unwrap_used, missing_docs, reason = "a benchmark has no caller")]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use review_benches::{Scripted, Workload, answer, block_on, review};
use review_core::{Outcome, change::Diff, reviewer::Answer};

const MEGABYTE: Workload = Workload { files: 200, lines: 100 };
const SMALL: Workload = Workload { files: 10, lines: 100 };
const FINDINGS: usize = 1000;

fn diffs(criterion: &mut Criterion) {
    let (patch, review) = (MEGABYTE.patch(), review(MEGABYTE.change().unwrap()));
    let mut group = criterion.benchmark_group("1 MB diff");
    group.throughput(Throughput::Bytes(patch.len() as u64));
    group.bench_function("parse", |b| b.iter(|| Diff::parse(black_box(patch.as_bytes())).unwrap()));
    group.bench_function("render prompts", |b| {
        b.iter(|| block_on(review.preview()).unwrap().unwrap())
    });
}

fn findings(criterion: &mut Criterion) {
    let stated = SMALL.findings(FINDINGS);
    let (answer, review) = (answer(&stated), review(SMALL.change().unwrap()));
    let review = review.reviewer(Scripted::new(&stated));
    let run = || block_on(review.run()).unwrap().unwrap();
    let (outcome, json) = (run(), run().to_json());
    assert_eq!(outcome.findings.iter().filter(|finding| finding.inline).count(), FINDINGS);

    let mut group = criterion.benchmark_group("1000 findings");
    group.throughput(Throughput::Elements(FINDINGS as u64));
    group.bench_function("parse", |b| b.iter(|| Answer::parse(black_box(&answer)).unwrap()));
    // Grounding has no entry of its own, so this is a whole review of a 50 KB diff.
    group.bench_function("parse, ground and merge", |b| b.iter(run));
    group.bench_function("write Markdown", |b| b.iter(|| outcome.to_markdown()));
    group.bench_function("write SARIF", |b| b.iter(|| outcome.to_sarif()));
    group.bench_function("write JSON", |b| b.iter(|| outcome.to_json()));
    group.bench_function("read JSON", |b| b.iter(|| Outcome::from_json(black_box(&json)).unwrap()));
}

criterion_group!(benches, diffs, findings);
criterion_main!(benches);
