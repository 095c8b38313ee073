//! Measures what a running command uses, and compares that with its limits.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt as _,
    path::PathBuf,
    time::{Duration, Instant},
};

use tokio::{task::spawn_blocking, time::sleep};

use super::{
    files,
    limits::{Limits, size},
};

/// The shortest pause between two measurements.
const MIN_PAUSE: Duration = Duration::from_millis(100);

/// A pause is at least this many times as long as the measurement before it, so that measuring a large copy
/// does not slow the command.
const PAUSE_FACTOR: u32 = 25;

/// The command to measure.
#[derive(Clone)]
pub(super) struct Meter {
    pub(super) copy: PathBuf,
    /// The process from which all of the command's processes descend. A container has none, and its engine
    /// limits memory and processes.
    pub(super) process: Option<u32>,
    pub(super) limits: Limits,
}

impl Meter {
    /// Waits until the command passes a limit, and returns a sentence that says which.
    pub(super) async fn watch(&self) -> String {
        tokio::select! {
            reason = self.repeat(Self::excess_of_processes) => reason,
            reason = self.repeat(Self::excess_of_disk) => reason,
        }
    }

    /// Checks the disk limit once, after the command has ended.
    pub(super) async fn check_disk(self) -> Option<String> {
        spawn_blocking(move || Self { process: None, ..self }.excess_of_disk()).await.ok()?
    }

    async fn repeat(&self, measure: fn(&Self) -> Option<String>) -> String {
        let mut pause = MIN_PAUSE;
        loop {
            sleep(pause).await;
            let (meter, start) = (self.clone(), Instant::now());
            if let Ok(Some(reason)) = spawn_blocking(move || measure(&meter)).await {
                return reason;
            }
            pause = MIN_PAUSE.max(start.elapsed() * PAUSE_FACTOR);
        }
    }

    fn excess_of_processes(&self) -> Option<String> {
        let (mut threads, mut kibibytes) = (0, 0);
        for id in descendants(self.process?) {
            let status = fs::read(format!("/proc/{id}/status")).unwrap_or_default();
            let status = String::from_utf8_lossy(&status);
            let number = |name| number_in_status(&status, name);
            threads += number("Threads:");
            kibibytes += number("RssAnon:") + number("RssShmem:") + number("VmSwap:");
        }
        let Limits { processes, memory_bytes, .. } = self.limits;
        if threads > processes {
            return Some(format!("it started more than {processes} processes and threads"));
        }
        (kibibytes * 1024 > memory_bytes)
            .then(|| format!("it used more than {} of memory", size(memory_bytes)))
    }

    fn excess_of_disk(&self) -> Option<String> {
        // A file that was removed takes space for as long as a process has it open.
        let processes = self.process.into_iter().flat_map(descendants);
        let open = processes.filter_map(|id| fs::read_dir(format!("/proc/{id}/fd")).ok()).flatten();
        let open = open.filter_map(|link| fs::metadata(link.ok()?.path()).ok());
        let removed = open.filter(|file| file.is_file() && file.nlink() == 0);
        let removed = BTreeSet::from_iter(removed.map(|it| (it.dev(), it.ino(), files::size(&it))));
        let sizes = removed.into_iter().map(|(.., bytes)| bytes);
        let total = sizes.fold(files::total_size(&self.copy), u64::saturating_add);
        let limit = self.limits.disk_bytes;
        (total > limit).then(|| format!("it used more than {} of disk", size(limit)))
    }
}

/// Returns the ids of the processes that descend from `root`, with its children first. This needs Linux.
pub(super) fn descendants(root: u32) -> Vec<u32> {
    let mut children = BTreeMap::<u32, Vec<u32>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let id = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some((id, parent)) = id.and_then(|id| Some((id, parent_of(id)?))) {
            children.entry(parent).or_default().push(id);
        }
    }
    let mut found = children.remove(&root).unwrap_or_default();
    let mut visited = 0;
    while let Some(id) = found.get(visited) {
        found.extend(children.remove(id).unwrap_or_default());
        visited += 1;
    }
    found
}

/// Returns the number after `name` in the text of `/proc/ID/status`, or 0 if there is none.
pub(super) fn number_in_status(status: &str, name: &str) -> u64 {
    let value = status.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|it| it.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

fn parent_of(id: u32) -> Option<u32> {
    parent_in_stat(&fs::read(format!("/proc/{id}/stat")).ok()?)
}

pub(super) fn parent_in_stat(line: &[u8]) -> Option<u32> {
    // The line is `ID (NAME) STATE PARENT …`, and a process can put any bytes in its name.
    String::from_utf8_lossy(line).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
}
