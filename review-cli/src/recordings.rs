//! Stores reviewers' answers in a folder, so that a later run can replay them.

use std::{
    fmt::Display,
    io::{self, Read as _},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use fs_err as fs;
use review_core::{change::Digest, flow::Recordings, reviewer::MAX_ANSWER_BYTES};

/// A folder of recorded answers. Each answer is in a file named `<SHA-256 of the prompt>.txt`. The file
/// contains nothing but the answer, so it can also be written by hand.
#[derive(Clone, Debug)]
pub struct RecordingFolder {
    folder: PathBuf,
}

impl RecordingFolder {
    /// Uses the recordings in `folder`. The folder is created when a run is about to record.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// Returns the temporary path that a file is written to before it is renamed.
    fn temporary_path(&self, name: impl Display) -> PathBuf {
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
        // Read one byte more than the limit, which is enough for the caller to reject the answer as too long.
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
        // Check that the folder is writable. The counter gives each concurrent review its own test file.
        static TEST_FILES: AtomicU64 = AtomicU64::new(0);
        let test_file = self.temporary_path(TEST_FILES.fetch_add(1, Relaxed));
        fs::create_dir_all(&self.folder)?;
        // Write one byte, because creating an empty file succeeds even on a full disk.
        let written = fs::write(&test_file, "\n");
        written.and(fs::remove_file(test_file))
    }

    async fn store(&self, prompt: Digest, answer: &str) -> io::Result<()> {
        // An interrupted write must not leave half an answer for the next run to resume from.
        let temporary_path = self.temporary_path(prompt);
        fs::create_dir_all(&self.folder)?;
        fs::write(&temporary_path, answer)?;
        fs::rename(temporary_path, self.file(prompt))
    }
}
