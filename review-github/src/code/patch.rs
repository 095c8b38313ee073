//! GitHub's own account of what a pull request changes.

use review_core::{
    change::{Diff, Hunk, RepoPath},
    publish::Anchors,
};

use crate::{Error, api::Api, http::Call, wire::ListedFile};

pub(crate) enum Patch {
    Unified(Diff),
    /// What is left when the diff is too large for GitHub to send.
    Listed(Vec<ListedFile>),
}

impl Patch {
    pub(crate) async fn fetch(api: &Api, number: u32) -> Result<Self, Error> {
        let call =
            Call::get(api.url(&format!("pulls/{number}"))).accepting("application/vnd.github.diff");
        // Most failures fall back to the list of files: a diff that is too large gets a 406 or a
        // 422, or a 5xx when it takes too long to make.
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
        let mut anchors = Anchors::default();
        match self {
            Self::Unified(diff) => return diff.into(),
            Self::Listed(files) => {
                let patched = files.iter().filter_map(|file| file.path().zip(file.hunks()));
                patched.for_each(|(path, hunks)| anchors.insert(path, &hunks));
            }
        }
        anchors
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
