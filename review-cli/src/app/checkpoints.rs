//! What the last blocked run left behind: its answers for `--resume`, and raw texts for a person.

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

use super::files::{read_text, replace, user_folder};
use crate::git::Repository;

const VERSION: u32 = 1;
const ANSWERS: &str = "answers.json";
const UNUSABLE: &str = "unusable-";
/// A checkpoint's own limit, with room for escapes.
const MAX_FILE_BYTES: u64 = 200 << 20;

/// The folder in which the last blocked run is kept.
#[derive(Clone, Debug)]
pub(crate) struct Checkpoints {
    folder: PathBuf,
    saved: Arc<OnceLock<Saved>>,
}

#[derive(Debug)]
struct Saved {
    answers: usize,
    unusable: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Stored<C> {
    version: u32,
    #[serde(flatten)]
    checkpoint: C,
}

impl Checkpoints {
    /// Those of `repository`'s work tree.
    pub(crate) fn of(repository: &Repository) -> Self {
        Self::under(repository.git_dir())
    }

    /// Those in the user's cache folder, for a review without a repository.
    pub(crate) fn of_user() -> Option<Self> {
        user_folder("XDG_CACHE_HOME", ".cache").as_deref().map(Self::under)
    }

    fn under(folder: &Path) -> Self {
        Self { folder: folder.join("review/blocked"), saved: Arc::default() }
    }

    /// Has a blocked outcome say what was kept of it.
    pub(crate) fn explain(&self, outcome: &mut Outcome) {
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
        let file = self.folder.join(ANSWERS);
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
            if entry.file_name().to_string_lossy().starts_with(UNUSABLE) {
                fs::remove_file(entry.path())?;
            }
        }
        let write = |name: &str, content: &[u8]| {
            let file = self.folder.join(name);
            replace(&file, content).map(|()| file)
        };
        write(ANSWERS, &serde_json::to_vec(&Stored { version: VERSION, checkpoint })?)?;
        let unusable = (1..).zip(checkpoint.unusable());
        let unusable = unusable
            .map(|(number, (role, text))| {
                write(&format!("{UNUSABLE}{number}-{role}.txt"), text.as_bytes())
            })
            .collect::<io::Result<_>>()?;
        self.saved.get_or_init(|| Saved { answers: checkpoint.answers(), unusable });
        Ok(())
    }
}
