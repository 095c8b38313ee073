//! Times processes, with no shell between them and the clock.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use wait4::Wait4;

use crate::Result;

/// Commands that each read the output of the one before.
pub(crate) type Pipeline = Vec<Command>;

#[derive(Default)]
pub(crate) struct Cost {
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
    /// The resident memory of the largest process, mapped files included.
    pub(crate) peak_mib: f64,
}

/// Runs `pipelines` one after another, each writing to `output`.
pub(crate) fn run(pipelines: Vec<Pipeline>, output: &Path) -> Result<Cost> {
    let (output, mut cost) = (File::create(output)?, Cost::default());
    let start = Instant::now();
    for pipeline in pipelines {
        let (last, mut input, mut running) = (pipeline.len() - 1, None, Vec::new());
        for (place, mut command) in pipeline.into_iter().enumerate() {
            command.stdin(input.take().map_or(Stdio::null(), Stdio::from));
            command.stdout(if place == last { output.try_clone()?.into() } else { Stdio::piped() });
            let mut child = command.spawn()?;
            input = child.stdout.take();
            running.push((command.get_program().to_owned(), child));
        }
        for (program, child) in running {
            let ended = child.wait4()?;
            if !ended.status.success() {
                return Err(format!("{program:?} failed: {}", ended.status).into());
            }
            cost.cpu += ended.rusage.utime + ended.rusage.stime;
            cost.peak_mib = cost.peak_mib.max(ended.rusage.maxrss as f64 / f64::from(1 << 20));
        }
    }
    Ok(Cost { wall: start.elapsed(), ..cost })
}

/// How many lines of `file` hold `text`. It streams, as a child's peak starts from our own.
pub(crate) fn count(file: &Path, text: &str) -> Result<usize> {
    BufReader::new(File::open(file)?)
        .lines()
        .try_fold(0, |count, line| Ok(count + usize::from(line?.contains(text))))
}
