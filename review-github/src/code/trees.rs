//! Reads files at fixed commits through GitHub's tree and blob APIs.
//!
//! The contents API is not used, because it follows symlinks and cannot show for certain that a file does not
//! exist.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    change::{CommitId, Entry, FileMode, RepoPath},
    source::{Blob, SourceError, Tree},
};
use tokio::sync::Mutex;

use crate::{
    Error,
    api::Api,
    http::encode_segment,
    wire::{self, TreeEntry},
};

/// The maximum total size of the cached file contents. A file that does not fit is fetched again on each
/// read.
const MAX_CACHED_BYTES: usize = 64 << 20;
/// The mode of a folder in a git tree.
const FOLDER_MODE: &str = "040000";

/// Reads and caches the files of three commits: the tip of the base branch (`trusted`), the merge base and
/// the head.
pub(super) struct Trees {
    pub(super) api: Api,
    pub(super) trusted: CommitId,
    merge_base: CommitId,
    head: CommitId,
    /// The cached tree listings, by object id and depth. Errors are cached too, so that during an outage each
    /// path does not wait for the same request to fail again.
    listings: Mutex<HashMap<(String, Depth), Result<Listing, Error>>>,
    blobs: Mutex<BlobCache>,
}

/// The entries of a git tree by path, or `None` if GitHub truncated the listing.
type Listing = Option<Arc<BTreeMap<String, TreeEntry>>>;

/// Whether a tree listing has only the tree's direct entries, or also everything in its subfolders.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    Shallow,
    Recursive,
}

#[derive(Default)]
struct BlobCache {
    by_id: HashMap<String, Vec<u8>>,
    /// The total size of the cached blobs.
    bytes: usize,
}

/// The mode, object id and size of a file in a git tree.
#[derive(Clone, PartialEq)]
pub(super) struct TreeFile {
    pub(super) mode: FileMode,
    pub(super) id: String,
    size: Option<usize>,
}

impl Trees {
    pub(super) fn new(api: Api, trusted: CommitId, merge_base: CommitId, head: CommitId) -> Self {
        Self { api, trusted, merge_base, head, listings: Mutex::default(), blobs: Mutex::default() }
    }

    /// Returns the id of the commit that `tree` refers to.
    fn root(&self, tree: Tree) -> String {
        match tree {
            Tree::Trusted => self.trusted.to_string(),
            Tree::Old => self.merge_base.to_string(),
            Tree::New => self.head.to_string(),
        }
    }

    /// Returns the entries of the git tree `id`, from the cache if it was requested before.
    async fn listing(&self, id: &str, depth: Depth) -> Result<Listing, SourceError> {
        let mut listings = self.listings.lock().await;
        let key = (id.to_owned(), depth);
        if !listings.contains_key(&key) {
            let query = if depth == Depth::Recursive { "?recursive=1" } else { "" };
            let tree = self
                .api
                .get::<wire::Tree>(&format!("git/trees/{}{query}", encode_segment(id)))
                .await;
            let by_path = |entries: Vec<TreeEntry>| {
                entries.into_iter().map(|e| (e.path.clone(), e)).collect()
            };
            listings.insert(
                key.clone(),
                tree.map(|tree| (!tree.truncated).then(|| Arc::new(by_path(tree.tree)))),
            );
        }
        listings[&key].clone().map_err(|error| error.to_source_error("a tree"))
    }

    /// Returns the direct entries of the tree `id`.
    async fn children(&self, id: &str) -> Result<Arc<BTreeMap<String, TreeEntry>>, SourceError> {
        let too_large =
            || SourceError::Unavailable("a folder has more entries than GitHub lists".into());
        self.listing(id, Depth::Shallow).await?.ok_or_else(too_large)
    }

    /// Looks up the file at `path`. If a tree is too large to list recursively, descends one folder at a time
    /// towards `path`.
    pub(super) async fn find(
        &self,
        tree: Tree,
        path: &RepoPath,
    ) -> Result<Option<TreeFile>, SourceError> {
        let (mut id, mut rest) = (self.root(tree), path_as_str(path)?);
        loop {
            if let Some(all) = self.listing(&id, Depth::Recursive).await? {
                return Ok(all.get(rest).and_then(TreeFile::new));
            }
            let children = self.children(&id).await?;
            let Some((name, below)) = rest.split_once('/') else {
                return Ok(children.get(rest).and_then(TreeFile::new));
            };
            let Some(folder) = children.get(name).filter(|entry| entry.mode == FOLDER_MODE) else {
                return Ok(None);
            };
            (id, rest) = (folder.sha.clone(), below);
        }
    }

    /// Returns the content of a file. For a submodule, returns the line that git shows in a diff.
    pub(super) async fn content(
        &self,
        stored: &TreeFile,
        limit: usize,
    ) -> Result<Vec<u8>, SourceError> {
        let bytes = match stored.mode {
            _ if stored.size.is_some_and(|size| size > limit) => {
                return Err(SourceError::TooLarge { limit });
            }
            FileMode::Submodule => format!("Subproject commit {}\n", stored.id).into_bytes(),
            _ => self.blob(stored).await.map_err(|error| error.to_source_error("a file"))?,
        };
        if bytes.len() > limit { Err(SourceError::TooLarge { limit }) } else { Ok(bytes) }
    }

    async fn blob(&self, stored: &TreeFile) -> Result<Vec<u8>, Error> {
        let mut blobs = self.blobs.lock().await;
        if let Some(bytes) = blobs.by_id.get(&stored.id) {
            return Ok(bytes.clone());
        }
        let blob: wire::Blob =
            self.api.get(&format!("git/blobs/{}", encode_segment(&stored.id))).await?;
        let bytes = STANDARD
            .decode(blob.content.replace('\n', ""))
            .ok()
            .filter(|_| blob.encoding == "base64");
        let complete = bytes.filter(|bytes| stored.size.is_none_or(|size| size == bytes.len()));
        let bytes = complete.ok_or_else(|| Error::Unexpected("a blob is not whole".into()))?;
        if blobs.bytes + bytes.len() <= MAX_CACHED_BYTES {
            blobs.bytes += bytes.len();
            blobs.by_id.insert(stored.id.clone(), bytes.clone());
        }
        Ok(bytes)
    }

    pub(super) async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        let Some(stored) = self.find(tree, path).await? else { return Ok(None) };
        Ok(Some(Blob::new(stored.mode, self.content(&stored, limit).await?)))
    }

    pub(super) async fn list(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
    ) -> Result<Vec<Entry>, SourceError> {
        let mut entries = Vec::new();
        let mut pending_folders = vec![(String::new(), self.root(tree))];
        while let Some((prefix, id)) = pending_folders.pop() {
            let (listing, is_recursive) = match self.listing(&id, Depth::Recursive).await? {
                Some(all) => (all, true),
                None => (self.children(&id).await?, false),
            };
            // Visit only the range of entries that start with the folder's path. Many folders are listed when
            // the repository's review instructions are loaded, so scanning the entire tree each time would be
            // slow.
            let inside = folder.and_then(|folder| path_as_str(folder).ok()?.strip_prefix(&prefix));
            let start = inside.filter(|_| is_recursive).unwrap_or_default();
            let from_start = listing.range(start.to_owned()..);
            for (name, entry) in from_start.take_while(|(name, _)| name.starts_with(start)) {
                let Ok(path) = RepoPath::new(format!("{prefix}{name}")) else { continue };
                let is_within = folder.is_none_or(|folder| path.is_within(folder));
                if let Some(stored) = TreeFile::new(entry) {
                    entries.extend(is_within.then(|| Entry::new(path, stored.mode)));
                } else if !is_recursive
                    && (is_within || folder.is_some_and(|folder| folder.is_within(&path)))
                {
                    pending_folders.push((format!("{prefix}{name}/"), entry.sha.clone()));
                }
            }
        }
        Ok(entries)
    }
}

impl TreeFile {
    /// Creates a regular file of unknown size from a blob id.
    pub(super) fn blob(id: &str) -> Self {
        Self { mode: FileMode::Regular, id: id.into(), size: None }
    }

    /// Converts a tree entry. Returns `None` for a folder.
    fn new(entry: &TreeEntry) -> Option<Self> {
        Some(Self {
            mode: FileMode::from_octal(entry.mode.as_bytes())?,
            id: entry.sha.clone(),
            size: entry.size,
        })
    }
}

fn path_as_str(path: &RepoPath) -> Result<&str, SourceError> {
    str::from_utf8(path.as_bytes()).map_err(|_| {
        SourceError::Precondition(format!("GitHub's API cannot name {path}, which is not UTF-8"))
    })
}
