//! What large files cost: the memory for excluded ones, the time for a hard diff, and a cancel.

use std::{
    fmt::Write as _,
    fs,
    path::Path,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use crate::{Result, measure, repository::Repository};

const EXCLUDED_FILES: usize = 150;
const EXCLUDED_BYTES: usize = 10_000_000;
/// About 6 MB.
const ROWS: u64 = 250_000;

pub(crate) fn print(review: &Path, scratch: &Path) -> Result {
    let (folder, output) = (scratch.join("large"), scratch.join("output"));
    fs::create_dir_all(folder.join("vendor"))?;
    let repo = Repository::at(&folder, scratch);
    repo.git(&["init", "--quiet"])?;
    fs::write(folder.join("table.csv"), table(1))?;
    repo.commit_all("Start")?;
    fs::write(folder.join("table.csv"), table(7919))?;
    repo.commit_all("Shuffle")?;
    let filler = table(1).repeat(2);
    for file in 0..EXCLUDED_FILES {
        let text = format!("{file}\n{}", &filler[..EXCLUDED_BYTES]);
        fs::write(folder.join(format!("vendor/{file}.txt")), text)?;
    }
    fs::write(folder.join("main.txt"), "the one reviewed line\n")?;
    repo.commit_all("Vendor")?;
    drop(filler);

    let run = |arguments: &[&str], proof| {
        let cost = measure::run(vec![vec![repo.command(review, arguments)]], &output)?;
        match measure::count(&output, proof)? {
            0 => Err(format!("the output of {arguments:?} lacks {proof:?}").into()),
            _ => Result::Ok(cost),
        }
    };
    let excluded =
        run(&["prompt", "--base", "HEAD~", "--excluded-paths", "vendor/"], "one reviewed")?;
    println!("1.5 GB of excluded files: {:.0} MiB (target 150)", excluded.peak_mib);

    let ours = run(&["prompt", "--base", "HEAD~2", "--head", "HEAD~"], "bulk data")?;
    let git = measure::run(vec![vec![repo.command("git", &["diff", "HEAD~2", "HEAD~"])]], &output)?;
    let ratio = ours.cpu.div_duration_f64(git.cpu);
    println!("a shuffled table: {:.2?} of CPU, {ratio:.2} times git diff's", ours.cpu);

    let mut slowest = Duration::ZERO;
    for delay in [20, 50, 100, 200, 400, 800].map(Duration::from_millis) {
        let mut command = repo.command(review, &["prompt", "--base", "HEAD~2"]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        thread::sleep(delay);
        repo.command("kill", &["-INT", &child.id().to_string()]).status()?;
        let sent = Instant::now();
        if child.wait()?.success() {
            return Err("the run ended before it was cancelled".into());
        }
        slowest = slowest.max(sent.elapsed());
    }
    println!("the slowest of six cancels: {slowest:.2?} (target 1 s)");
    Ok(())
}

/// The same rows for each `step`, in another order. Each stands many times, which is the hard case.
fn table(step: u64) -> String {
    (0..ROWS).map(|row| row * step % ROWS % 2003).fold(String::new(), |mut text, row| {
        _ = writeln!(text, "{row},{},north,{}.25", row * 7919, row % 97);
        text
    })
}
