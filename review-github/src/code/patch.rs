//! Fetches a pull request's diff from GitHub.

use review_core::{
    change::{Diff, Hunk, RepoPath},
    publish::Anchors,
};

use crate::{Error, api::Api, http::Call, wire::ListedFile};

/// The changes of a pull request, as GitHub reports them.
pub(crate) enum Patch {
    /// The complete unified diff.
    Unified(Diff),
    /// The list of changed files. This is the fallback when GitHub cannot send the complete diff.
    Listed(Vec<ListedFile>),
}

impl Patch {
    pub(crate) async fn fetch(api: &Api, number: u32) -> Result<Self, Error> {
        let call =
            Call::get(api.url(&format!("pulls/{number}"))).accepting("application/vnd.github.diff");
        // Fall back to the file list after most errors. For a diff that is too large, GitHub responds with
        // 406 or 422, or with a 5xx status if generating the diff takes too long.
        match api.send(&call).await.map(|reply| Diff::parse(&reply.bytes)) {
            Ok(Ok(diff)) => Ok(Self::Unified(diff)),
            Ok(Err(_))
            | Err(Error::Refused { .. } | Error::Unavailable(_) | Error::Unexpected(_)) => {
                Ok(Self::Listed(api.list(&format!("pulls/{number}/files")).await?))
            }
            Err(error) => Err(error),
        }
    }

    /// Returns the lines that accept inline comments.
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

    /// Parses the file's patch. Returns `None` if the patch is absent, invalid or truncated, or if GitHub
    /// replaced bytes that are not UTF-8.
    pub(super) fn hunks(&self) -> Option<Vec<Hunk>> {
        let patch =
            self.patch.as_ref().filter(|patch| !patch.contains(char::REPLACEMENT_CHARACTER))?;
        let hunks = Hunk::parse_all(patch.as_bytes()).ok()?;
        let changed = hunks.iter().flat_map(Hunk::lines).filter(|line| line.is_changed()).count();
        (changed > 0 && changed >= self.changes).then_some(hunks)
    }
}
