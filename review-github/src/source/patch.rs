//! GitHub's own account of what a pull request changes.

use std::{collections::HashMap, ops::Range};

use review_core::change::{Diff, Hunk, RepoPath, Side};

use crate::{Error, client::Api, transport::Call, wire::ListedFile};

pub(crate) enum Patch {
    Unified(Diff),
    /// What is left when the diff is too large for GitHub to send.
    Listed(Vec<ListedFile>),
}

/// The lines on which GitHub takes a comment: each hunk's old and new range, by file.
#[derive(Debug, Default)]
pub(crate) struct Anchors(HashMap<RepoPath, Vec<[Range<u32>; 2]>>);

impl Patch {
    pub(crate) async fn fetch(api: &Api, number: u32) -> Result<Self, Error> {
        let call =
            Call::get(api.url(&format!("pulls/{number}"))).accepting("application/vnd.github.diff");
        // Too large is a 406, but also a 422, or a 5xx when it takes too long to make.
        match api.send(&call).await.map(|reply| Diff::parse(&reply.bytes)) {
            Ok(Ok(diff)) => Ok(Self::Unified(diff)),
            Ok(Err(_))
            | Err(Error::Refused { .. } | Error::Unavailable(_) | Error::Unexpected(_)) => {
                Ok(Self::Listed(api.list(&format!("pulls/{number}/files")).await?))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) fn anchors(&self) -> Anchors {
        let ranges = |hunks: &[Hunk]| {
            hunks.iter().map(|hunk| [Side::Old, Side::New].map(|s| hunk.range(s))).collect()
        };
        let mut anchors = HashMap::new();
        match self {
            Self::Unified(diff) => {
                anchors.extend(
                    diff.files().iter().map(|file| (file.path().clone(), ranges(file.hunks()))),
                );
            }
            Self::Listed(files) => {
                anchors.extend(
                    files.iter().filter_map(|file| Some((file.path()?, ranges(&file.hunks()?)))),
                );
            }
        }
        Anchors(anchors)
    }
}

impl Anchors {
    /// Whether one hunk shows both lines.
    pub(crate) fn spans(&self, path: &RepoPath, side: Side, first: u32, last: u32) -> bool {
        let mut ranges = self
            .0
            .get(path)
            .into_iter()
            .flatten()
            .map(|hunk| &hunk[usize::from(side == Side::New)]);
        str::from_utf8(path.as_bytes()).is_ok()
            && ranges.any(|range| range.contains(&first) && range.contains(&last))
    }
}

impl ListedFile {
    pub(super) fn path(&self) -> Option<RepoPath> {
        self.filename.parse().ok()
    }

    /// `None` unless the patch is there, holds every changed line, and lost no byte to JSON.
    pub(super) fn hunks(&self) -> Option<Vec<Hunk>> {
        let patch =
            self.patch.as_ref().filter(|patch| !patch.contains(char::REPLACEMENT_CHARACTER))?;
        let hunks = Hunk::parse_all(patch.as_bytes()).ok()?;
        let changed = hunks.iter().flat_map(Hunk::lines).filter(|line| line.is_changed()).count();
        (changed > 0 && changed >= self.changes).then_some(hunks)
    }
}
