use std::{
    fs,
    io::{self, Read as _},
    path::PathBuf,
};

use review_core::{change::Digest, finding::MAX_ANSWER_BYTES, flow::Recordings};

/// Answers kept as files named `<SHA-256 of the prompt>.txt`, which hold the answer and nothing
/// else. A person can write one.
#[derive(Clone, Debug)]
pub struct RecordingFolder {
    folder: PathBuf,
}

impl RecordingFolder {
    /// The recordings in `folder`, which is created when the first is stored.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    fn file(&self, prompt: Digest) -> PathBuf {
        self.folder.join(format!("{prompt}.txt"))
    }
}

impl Recordings for RecordingFolder {
    fn load(&self, prompt: Digest) -> io::Result<Option<String>> {
        match fs::File::open(self.file(prompt)) {
            // One byte too many is enough for the answer to be refused as too long.
            Ok(file) => io::read_to_string(file.take(MAX_ANSWER_BYTES as u64 + 1)).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn store(&self, prompt: Digest, answer: &str) -> io::Result<()> {
        // An interrupted write must not leave half an answer for the next run to resume from.
        let unfinished = self.folder.join(format!("{prompt}.{}.partial", std::process::id()));
        fs::create_dir_all(&self.folder)?;
        fs::write(&unfinished, answer)?;
        fs::rename(unfinished, self.file(prompt))
    }
}
