use std::{
    fmt::Display,
    io::{self, Read as _},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use fs_err as fs;
use review_core::{change::Digest, flow::Recordings, reviewer::MAX_ANSWER_BYTES};

/// Answers kept as files named `<SHA-256 of the prompt>.txt`, which hold the answer and nothing
/// else. A person can write one.
#[derive(Clone, Debug)]
pub struct RecordingFolder {
    folder: PathBuf,
}

impl RecordingFolder {
    /// The recordings in `folder`, which is created when a run is about to record.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// Where a file is written before it gets its name.
    fn unfinished(&self, name: impl Display) -> PathBuf {
        self.folder.join(format!("{name}.{}.partial", std::process::id()))
    }

    fn file(&self, prompt: Digest) -> PathBuf {
        self.folder.join(format!("{prompt}.txt"))
    }
}

#[review_core::async_trait]
impl Recordings for RecordingFolder {
    async fn load(&self, prompt: Digest) -> io::Result<Option<String>> {
        let file = self.file(prompt);
        // One byte too many is enough for the answer to be refused as too long.
        let read =
            |opened: std::fs::File| io::read_to_string(opened.take(MAX_ANSWER_BYTES as u64 + 1));
        match std::fs::File::open(&file).and_then(read) {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(io::Error::new(
                error.kind(),
                format!("cannot read {}: {error}", file.display()),
            )),
        }
    }

    async fn prepare(&self) -> io::Result<()> {
        // Reviews that run at once each need a file of their own.
        static TRIALS: AtomicU64 = AtomicU64::new(0);
        let trial = self.unfinished(TRIALS.fetch_add(1, Relaxed));
        fs::create_dir_all(&self.folder)?;
        // A full disk still takes an empty file.
        let written = fs::write(&trial, "\n");
        written.and(fs::remove_file(trial))
    }

    async fn store(&self, prompt: Digest, answer: &str) -> io::Result<()> {
        // An interrupted write must not leave half an answer for the next run to resume from.
        let unfinished = self.unfinished(prompt);
        fs::create_dir_all(&self.folder)?;
        fs::write(&unfinished, answer)?;
        fs::rename(unfinished, self.file(prompt))
    }
}
