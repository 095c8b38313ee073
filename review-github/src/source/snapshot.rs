//! Files at pinned commits, from trees and blobs. Unlike the contents API, these make absence
//! certain and never follow a symlink.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use async_trait::async_trait;
use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    change::{CommitId, Digest, Entry, FileMode, RepoPath},
    source::{Blob, CommitDiff, MAX_FILE_BYTES, PathFilter, Snapshot, SourceError, Tree, Visitor},
};
use tokio::sync::Mutex;

use super::commits::Commits;
use crate::{
    Error,
    client::Api,
    transport::encode,
    wire::{self, TreeEntry},
};

/// A search or an export costs a request for each file, and a workflow has 1,000 an hour.
const MAX_SCANNED_FILES: usize = 200;
const MAX_CACHED_BYTES: usize = 64 << 20;
const FOLDER_MODE: &str = "040000";

pub(super) struct Files {
    api: Api,
    trusted: CommitId,
    merge_base: CommitId,
    head: CommitId,
    commits: Commits,
    /// A failure is kept too, so that many paths do not each wait out the same outage.
    listings: Mutex<HashMap<(String, Depth), Result<Listing, Error>>>,
    blobs: Mutex<Blobs>,
}

/// Entries by path; `None` where GitHub cut the list short.
type Listing = Option<Arc<BTreeMap<String, TreeEntry>>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    Shallow,
    Recursive,
}

#[derive(Default)]
struct Blobs {
    by_id: HashMap<String, Vec<u8>>,
    bytes: usize,
}

/// A file in a tree.
#[derive(Clone, PartialEq)]
pub(super) struct Stored {
    pub(super) mode: FileMode,
    pub(super) id: String,
    size: Option<usize>,
}

impl Files {
    pub(super) fn new(
        api: Api,
        trusted: CommitId,
        merge_base: CommitId,
        head: CommitId,
        commits: Commits,
    ) -> Self {
        Self {
            api,
            trusted,
            merge_base,
            head,
            commits,
            listings: Mutex::default(),
            blobs: Mutex::default(),
        }
    }

    fn root(&self, tree: Tree) -> String {
        match tree {
            Tree::Trusted => self.trusted.to_string(),
            Tree::Old => self.merge_base.to_string(),
            Tree::New => self.head.to_string(),
        }
    }

    async fn listing(&self, id: &str, depth: Depth) -> Result<Listing, SourceError> {
        let mut listings = self.listings.lock().await;
        let key = (id.to_owned(), depth);
        if !listings.contains_key(&key) {
            let query = if depth == Depth::Recursive { "?recursive=1" } else { "" };
            let tree =
                self.api.get::<wire::Tree>(&format!("git/trees/{}{query}", encode(id))).await;
            let by_path = |entries: Vec<TreeEntry>| {
                entries.into_iter().map(|e| (e.path.clone(), e)).collect()
            };
            listings.insert(
                key.clone(),
                tree.map(|tree| (!tree.truncated).then(|| Arc::new(by_path(tree.tree)))),
            );
        }
        listings[&key].clone().map_err(|error| error.reading("a tree"))
    }

    async fn children(&self, id: &str) -> Result<Arc<BTreeMap<String, TreeEntry>>, SourceError> {
        let too_large =
            || SourceError::Unavailable("a folder has more entries than GitHub lists".into());
        self.listing(id, Depth::Shallow).await?.ok_or_else(too_large)
    }

    /// Where a tree is too large to list whole, this steps down into the folder that holds `path`.
    pub(super) async fn find(
        &self,
        tree: Tree,
        path: &RepoPath,
    ) -> Result<Option<Stored>, SourceError> {
        let (mut id, mut rest) = (self.root(tree), as_text(path)?);
        loop {
            if let Some(all) = self.listing(&id, Depth::Recursive).await? {
                return Ok(all.get(rest).and_then(Stored::new));
            }
            let children = self.children(&id).await?;
            let Some((name, below)) = rest.split_once('/') else {
                return Ok(children.get(rest).and_then(Stored::new));
            };
            let Some(folder) = children.get(name).filter(|entry| entry.mode == FOLDER_MODE) else {
                return Ok(None);
            };
            (id, rest) = (folder.sha.clone(), below);
        }
    }

    pub(super) async fn content(
        &self,
        stored: &Stored,
        limit: usize,
    ) -> Result<Vec<u8>, SourceError> {
        let bytes = match stored.mode {
            _ if stored.size.is_some_and(|size| size > limit) => {
                return Err(SourceError::TooLarge { limit });
            }
            FileMode::Submodule => format!("Subproject commit {}\n", stored.id).into_bytes(),
            _ => self.blob(stored).await.map_err(|error| error.reading("a file"))?,
        };
        if bytes.len() > limit { Err(SourceError::TooLarge { limit }) } else { Ok(bytes) }
    }

    async fn blob(&self, stored: &Stored) -> Result<Vec<u8>, Error> {
        let mut blobs = self.blobs.lock().await;
        if let Some(bytes) = blobs.by_id.get(&stored.id) {
            return Ok(bytes.clone());
        }
        let blob: wire::Blob = self.api.get(&format!("git/blobs/{}", encode(&stored.id))).await?;
        let bytes = STANDARD
            .decode(blob.content.replace('\n', ""))
            .ok()
            .filter(|_| blob.encoding == "base64");
        let whole = bytes.filter(|bytes| stored.size.is_none_or(|size| size == bytes.len()));
        let bytes = whole.ok_or_else(|| Error::Unexpected("a blob is not whole".into()))?;
        if blobs.bytes + bytes.len() <= MAX_CACHED_BYTES {
            blobs.bytes += bytes.len();
            blobs.by_id.insert(stored.id.clone(), bytes.clone());
        }
        Ok(bytes)
    }
}

#[async_trait]
impl Snapshot for Files {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        let Some(stored) = self.find(tree, path).await? else { return Ok(None) };
        Ok(Some(Blob::new(stored.mode, self.content(&stored, limit).await?)))
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        let mut entries = Vec::new();
        let mut unlisted = vec![(String::new(), self.root(tree))];
        while let Some((prefix, id)) = unlisted.pop() {
            let (listing, is_whole) = match self.listing(&id, Depth::Recursive).await? {
                Some(all) => (all, true),
                None => (self.children(&id).await?, false),
            };
            // Guidance is looked for in many folders, so each look visits only its own entries.
            let inside = folder.and_then(|folder| as_text(folder).ok()?.strip_prefix(&prefix));
            let start = inside.filter(|_| is_whole).unwrap_or_default();
            let from_start = listing.range(start.to_owned()..);
            for (name, entry) in from_start.take_while(|(name, _)| name.starts_with(start)) {
                let Ok(path) = RepoPath::new(format!("{prefix}{name}")) else { continue };
                let is_within = folder.is_none_or(|folder| path.is_within(folder));
                if let Some(stored) = Stored::new(entry) {
                    entries.extend(is_within.then(|| Entry::new(path, stored.mode)));
                } else if !is_whole
                    && (is_within || folder.is_some_and(|folder| folder.is_within(&path)))
                {
                    unlisted.push((format!("{prefix}{name}/"), entry.sha.clone()));
                }
            }
        }
        Ok(entries)
    }

    async fn commit_diff(&self, commit: &CommitId) -> Result<CommitDiff, SourceError> {
        self.commits.diff(commit, self).await
    }

    fn revisit(&self, merge_base: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        let (api, commits) = (self.api.clone(), Commits::new(self.api.clone(), &[]));
        Some(Arc::new(Self::new(
            api,
            self.trusted.clone(),
            merge_base.clone(),
            head.clone(),
            commits,
        )))
    }

    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>, SourceError> {
        let stored = self.find(tree, path).await?;
        Ok(stored.map(|Stored { mode, id, .. }| Digest::of(format!("{mode} {id}"))))
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        let mut entries = self.list(tree, folder).await?;
        entries.retain(|entry| wanted(&entry.path));
        if entries.len() > MAX_SCANNED_FILES {
            return Err(SourceError::Precondition(format!(
                "{} files are more than the {MAX_SCANNED_FILES} that can be read through GitHub's API at once; \
                 name a smaller folder",
                entries.len()
            )));
        }
        for entry in entries {
            match self.read(tree, &entry.path, MAX_FILE_BYTES).await {
                Ok(Some(blob)) if visit(&entry, &blob.bytes).is_break() => break,
                Ok(_) | Err(SourceError::TooLarge { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Stored {
    /// A file of which only the id is known.
    pub(super) fn blob(id: &str) -> Self {
        Self { mode: FileMode::Regular, id: id.into(), size: None }
    }

    fn new(entry: &TreeEntry) -> Option<Self> {
        Some(Self {
            mode: FileMode::from_octal(entry.mode.as_bytes())?,
            id: entry.sha.clone(),
            size: entry.size,
        })
    }
}

fn as_text(path: &RepoPath) -> Result<&str, SourceError> {
    str::from_utf8(path.as_bytes()).map_err(|_| {
        SourceError::Precondition(format!("GitHub's API cannot name {path}, which is not UTF-8"))
    })
}
