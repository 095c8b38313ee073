//! Generates the two long histories in which `review backtest --list` is measured.

use std::io::Write;

use crate::{Result, repository};

/// The history on which `review` is compared with git.
pub(crate) const LONG: History = History { commits: 20_000, named_every: 500 };
/// The number of regressions that `--list` looks for by default.
pub(crate) const REGRESSIONS: usize = 20;
/// The branch on which some fixes name the pull request that caused the bug.
pub(crate) const NAMED: &str = "named";
/// The branch on which no message names another commit, so that every case has to be found by blame.
pub(crate) const UNNAMED: &str = "unnamed";

/// Each commit edits two of this many files.
const FILES: usize = 2000;
/// The number of lines of each file that commits edit, in turn.
const EDITED_LINES: usize = 5;

/// The size of a generated history.
#[derive(Clone, Copy)]
pub(crate) struct History {
    pub(crate) commits: usize,
    /// One commit in this many names the cause of a regression.
    pub(crate) named_every: usize,
}

impl History {
    /// Writes both branches as input for `git fast-import`. Every fifth commit is a bug fix. An edited line was
    /// last written 5,000 commits earlier, so blame has to go back that far.
    pub(crate) fn write(self, stream: &mut impl Write) -> Result {
        for branch in [NAMED, UNNAMED] {
            let mut versions = vec![0; FILES];
            for number in 0..self.commits {
                let mut message = match number % 5 {
                    0 => format!("Fix a crash in step {number} (#{number})\n"),
                    _ => format!("Add step {number} (#{number})\n"),
                };
                if branch == NAMED && number % self.named_every == 0 && number > 0 {
                    message += &format!("\nRegressed in #{}.\n", number + 3 - self.named_every);
                }
                let time = 1_600_000_000 + number;
                writeln!(stream, "commit refs/heads/{branch}")?;
                writeln!(stream, "committer Bench <bench@example.invalid> {time} +0000")?;
                write!(stream, "data {}\n{message}", message.len())?;
                let edited = if number == 0 { 0..FILES } else { 2 * number..2 * number + 2 };
                for file in edited.map(|file| file % FILES) {
                    let content = content(file, versions[file]);
                    versions[file] += 1;
                    let path = repository::path(file * (repository::FILES / FILES));
                    write!(stream, "M 100644 inline {path}\ndata {}\n{content}", content.len())?;
                }
            }
        }
        Ok(())
    }
}

/// Returns the text of `file` after it has been edited `version` times.
fn content(file: usize, version: usize) -> String {
    let line = |line| format!("const limit_{line} = {};\n", (version + line) / EDITED_LINES);
    String::from_iter((0..EDITED_LINES).map(line)) + &repository::content(file, false)
}
