//! Compares a command that takes five seconds with the same command in a fresh sandbox. Needs bubblewrap.
//!
//! ```sh
//! cargo run --release -p review-benches --bin sandbox
//! ```

#![allow(clippy::print_stdout, reason = "printing is this program's job")]

#[cfg(unix)]
fn main() -> review_benches::Result {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(unix::compare())
}

#[cfg(not(unix))]
fn main() -> review_benches::Result {
    Err("the sandbox needs Unix".into())
}

#[cfg(unix)]
mod unix {
    use std::{process::Command, sync::Arc, time::Instant};

    use review_benches::Result;
    use review_cli::{process::Environment, sandbox::LocalSandbox};
    use review_core::{
        proof::{Exit, TestedSandbox},
        source::{Memory, Tree},
    };

    /// The usual number of files, and ten times that.
    const FILES: [usize; 2] = [1000, 10_000];
    const FILE_BYTES: usize = 10_000;
    const PAIRS: usize = 5;
    const COMMAND: &str = "sleep 5";

    pub(super) async fn compare() -> Result {
        for count in FILES {
            compare_with(count).await?;
        }
        Ok(())
    }

    async fn compare_with(count: usize) -> Result {
        let mut files = Memory::new();
        for number in 0..count {
            let path = format!("src/{}/{number}.txt", number / 20).parse()?;
            files = files.unchanged(path, "x".repeat(FILE_BYTES));
        }
        let start = Instant::now();
        let sandbox = LocalSandbox::bubblewrap(Environment::inherit());
        let head = TestedSandbox::new(Arc::new(sandbox)).await?.prepare(&files, Tree::New).await?;
        println!("once: the self-test and writing {count} files, {:.0?}", start.elapsed());

        let mut ratios = Vec::new();
        for _ in 0..PAIRS {
            let start = Instant::now();
            let is_success = Command::new("sh").args(["-c", COMMAND]).status()?.success();
            let alone = start.elapsed();
            // This includes making the copy and removing it.
            let start = Instant::now();
            let exit = head.copy().await?.run(COMMAND).await?.exit;
            ratios.push(start.elapsed().div_duration_f64(alone));
            if !is_success || exit != Exit::Code(0) {
                return Err("the command failed".into());
            }
        }
        ratios.sort_by(f64::total_cmp);
        let [least, median, most] = [0, PAIRS / 2, PAIRS - 1].map(|index| ratios[index]);
        println!(
            "ratio {median:.3} ({least:.3}–{most:.3}; {PAIRS} pairs; target 1.1 or less for 1000 files)"
        );
        Ok(())
    }
}
