//! Counts what five pushes to one pull request send to the model.
//!
//! ```sh
//! cargo run --release -p review-benches --no-default-features --bin pushes
//! ```

#![allow(clippy::print_stdout, reason = "printing is this program's job")]

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use review_benches::{Result, Scripted, Workload};
use review_core::{
    Review,
    publish::{self, PublishOptions},
    source::Memory,
    testing::{Clock, MemoryForge},
};

const DIFF: Workload = Workload { files: 16, lines: 60 };

fn main() -> Result {
    let (forge, clock, bytes) = (MemoryForge::new(), Clock::new(), Arc::new(AtomicUsize::new(0)));
    let sent = Arc::clone(&bytes);
    let reviewer = Scripted::new(&[]).taking(move |_, prompt| {
        sent.fetch_add(prompt.to_string().len(), Relaxed);
        Default::default()
    });
    let review = Review::new(forge.clone(), clock.clone()).reviewer(reviewer);

    let mut costs = Vec::new();
    for (name, base, end) in [
        ("the first", "old", ""),
        ("a blank line", "old", "\n"),
        ("an amended message", "old", "\n"),
        ("a rebase", "new", "\n"),
        ("a one-line fix", "new", "\nclose(limit);\n"),
    ] {
        let mut change = Memory::new().unchanged("NEWS".parse()?, base);
        for file in 0..DIFF.files {
            let lines = (1..=DIFF.lines).map(|line| Workload::line(file, line) + "\n");
            let text = String::from_iter(lines) + if file == 0 { end } else { "" };
            change = change.added(Workload::path(file).parse()?, text);
        }
        forge.push(change);
        let outcome = clock.run(review.run())?;
        if outcome.exit_code() != 0 || outcome.coverage.reviewed.len() != DIFF.files {
            return Err(outcome.headline().into());
        }
        clock.run(publish::publish(&forge, &clock, &outcome, &PublishOptions::default()))?;
        let cost = bytes.swap(0, Relaxed);
        println!(
            "{name:20} {cost:7} bytes of prompt, {} reviews on the page",
            forge.reviews().len()
        );
        costs.push(cost as f64);
    }
    println!(
        "all five cost {:.2} times the first (target 1.5 or less)",
        costs.iter().sum::<f64>() / costs[0]
    );
    Ok(())
}
