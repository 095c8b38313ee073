//! Stores the reviewers' answers from the last run that was blocked (could not finish), so that `--resume`
//! can reuse them. Answers that could not be parsed are saved as text files for the user to read.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use fs_err as fs;
use review_core::{
    Outcome,
    flow::{Checkpoint, CheckpointStore},
    report::Cause,
};
use serde::{Deserialize, Serialize};

use super::files::{read_text, user_folder, write_atomically};
use crate::git::Repository;

/// The version of the answers file's format. A file with another version is rejected.
const VERSION: u32 = 1;
const ANSWERS_FILE: &str = "answers.json";
/// Starts the name of each text file that holds a reviewer's answer that could not be parsed.
const UNUSABLE_FILE_PREFIX: &str = "unusable-";
/// The size limit of the answers file: a checkpoint's own size limit, plus space for JSON escapes.
const MAX_FILE_BYTES: u64 = 200 << 20;

/// A [`CheckpointStore`] that saves, in a folder, the answers that the last unfinished run received.
#[derive(Clone, Debug)]
pub(crate) struct Checkpoints {
    folder: PathBuf,
    saved: Arc<OnceLock<SaveSummary>>,
}

/// What the current run saved, for telling the user.
#[derive(Debug)]
struct SaveSummary {
    /// The number of valid answers that were saved.
    answers: usize,
    /// The files that contain the answers that could not be parsed.
    unusable: Vec<PathBuf>,
}

/// The JSON format of the answers file.
#[derive(Serialize, Deserialize)]
struct Stored<C> {
    version: u32,
    #[serde(flatten)]
    checkpoint: C,
}

impl Checkpoints {
    /// Returns the checkpoint store of `repository`'s work tree.
    pub(crate) fn of(repository: &Repository) -> Self {
        Self::in_folder(repository.git_dir())
    }

    /// Returns the checkpoint store in the user's cache folder, for a review that runs outside a repository.
    pub(crate) fn of_user() -> Option<Self> {
        user_folder("XDG_CACHE_HOME", ".cache").as_deref().map(Self::in_folder)
    }

    fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.join("review/blocked"), saved: Arc::default() }
    }

    /// If the review did not finish, appends to the message in `outcome.blocker` which answers were saved and
    /// how to resume the run.
    pub(crate) fn add_resume_advice(&self, outcome: &mut Outcome) {
        let Some((blocker, saved)) = outcome.blocker.as_mut().zip(self.saved.get()) else { return };
        for file in &saved.unusable {
            blocker.message += &format!("\nThe raw answer is in {}", file.display());
        }
        let advice = match blocker.cause() {
            _ if saved.answers == 0 => return,
            Some(Cause::UnreviewedFiles) => return,
            Some(Cause::WorkspaceChanged) => {
                "Undo that, or name only the other paths after `--`, and --resume takes them up."
            }
            _ => "Run the same command with --resume to ask only for the rest.",
        };
        blocker.message += &format!("\nAnswers kept: {}. {advice}", saved.answers);
    }
}

#[review_core::async_trait]
impl CheckpointStore for Checkpoints {
    async fn load(&self) -> io::Result<Checkpoint> {
        let file = self.folder.join(ANSWERS_FILE);
        if !file.exists() {
            return Ok(Checkpoint::default());
        }
        let problem = |problem: String| io::Error::other(format!("{}: {problem}", file.display()));
        let text = read_text(&file, MAX_FILE_BYTES).map_err(io::Error::other)?;
        match serde_json::from_str(&text).map_err(|error| problem(error.to_string()))? {
            Stored { version: VERSION, checkpoint } => Ok(checkpoint),
            _ => Err(problem("it was written by a later release".into())),
        }
    }

    async fn save(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(UNUSABLE_FILE_PREFIX) {
                fs::remove_file(entry.path())?;
            }
        }
        let write = |name: &str, content: &[u8]| {
            let file = self.folder.join(name);
            write_atomically(&file, content).map(|()| file)
        };
        write(ANSWERS_FILE, &serde_json::to_vec(&Stored { version: VERSION, checkpoint })?)?;
        let unusable = (1..).zip(checkpoint.unusable());
        let unusable = unusable
            .map(|(number, (role, text))| {
                write(&format!("{UNUSABLE_FILE_PREFIX}{number}-{role}.txt"), text.as_bytes())
            })
            .collect::<io::Result<_>>()?;
        self.saved.get_or_init(|| SaveSummary { answers: checkpoint.answers(), unusable });
        Ok(())
    }
}
