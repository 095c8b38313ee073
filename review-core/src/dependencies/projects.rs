//! Finds and parses the lockfile and the manifests that govern a folder. Each file is parsed at most once, and
//! only when it is needed.

use std::{collections::HashMap, sync::Arc};

use super::{
    access::Surroundings,
    formats::{FORMATS, Format},
    imports,
    lock::{Lock, Manifest, Pin, Requirement, Scope},
    package::Ecosystem,
    registry_settings,
};
use crate::{
    change::{Digest, RepoPath},
    encoding,
    snapshot::{MAX_FILE_BYTES, Snapshot, SourceError, Tree},
    view::View,
};

/// The size of the largest manifest or file of settings that is read.
const MAX_MANIFEST_BYTES: usize = 1 << 20;
/// Lockfiles and manifests are looked for in folders down to this depth.
const MAX_DEPTH: usize = 32;

/// The lockfiles and manifests of one change that have been read so far.
pub(super) struct Projects {
    /// The unmasked files. Masking could alter a version or a checksum, and no text of a lockfile is shown but
    /// checked names and versions.
    files: Arc<dyn Snapshot>,
    /// Tells which files are excluded. They are never read.
    view: View,
    /// Whether a file exists, or `None` if the source cannot tell.
    existence: HashMap<(Tree, RepoPath), Option<bool>>,
    manifests: HashMap<(Tree, RepoPath), Option<Arc<Manifest>>>,
    locks: HashMap<(Tree, RepoPath), Result<Arc<Lock>, String>>,
    /// The parsed lockfiles by the hash of their text, which is usually the same in all trees.
    parsed: HashMap<Digest, Option<Arc<Lock>>>,
}

/// A folder's lockfile and manifests in one tree.
pub(super) struct Project {
    pub(super) lockfile: RepoPath,
    tree: Tree,
    format: &'static Format,
    /// The manifests from the folder up to the lockfile, nearest first.
    manifests: Vec<Arc<Manifest>>,
    /// The scopes in which the lockfile may pin the folder's dependencies, narrowest first.
    scopes: Vec<Scope>,
}

impl Projects {
    pub(super) fn new(files: Arc<dyn Snapshot>, view: View) -> Self {
        let (existence, manifests, locks, parsed) = Default::default();
        Self { files, view, existence, manifests, locks, parsed }
    }

    /// Returns the project of the nearest lockfile of `ecosystem` in or above `folder`. A lockfile that was left
    /// behind in a member of a workspace is passed over, as the package manager does.
    pub(super) async fn find(
        &mut self,
        tree: Tree,
        ecosystem: Ecosystem,
        folder: Option<&RepoPath>,
    ) -> Option<Project> {
        let below_root = folder.into_iter().flat_map(|it| it.folders().chain([it.clone()]));
        let mut folders =
            Vec::from_iter([None].into_iter().chain(below_root.map(Some)).take(MAX_DEPTH));
        folders.reverse();
        let (depth, nearest) = self.nearest_project(tree, ecosystem, &folders, 0).await?;
        if let Some((_, outer)) = self.nearest_project(tree, ecosystem, &folders, depth + 1).await
            && let Ok(lock) = self.lock(&outer).await
            && let name = outer.scopes.last().filter(|it| matches!(it, Scope::Member(_)))
            && name.into_iter().chain([&outer.scopes[depth]]).any(|it| lock.members.contains(it))
        {
            return Some(outer);
        }
        Some(nearest)
    }

    /// Returns the project of the first lockfile in `folders`, which start with the nearest, and the index of
    /// its folder. The first `skipped` folders are not searched for a lockfile.
    async fn nearest_project(
        &mut self,
        tree: Tree,
        ecosystem: Ecosystem,
        folders: &[Option<RepoPath>],
        skipped: usize,
    ) -> Option<(usize, Project)> {
        let (index, format, lockfile) =
            self.nearest_lockfile(tree, ecosystem, &folders[skipped..]).await?;
        let depth = skipped + index;
        let root_bytes = lockfile.parent().map_or(0, |root| root.as_bytes().len() + 1);
        let (mut manifests, mut scopes) = (Vec::new(), Vec::new());
        for folder in &folders[..=depth] {
            let path = RepoPath::in_folder(folder.as_ref(), format.manifest_name());
            manifests.extend(self.manifest(tree, format, path).await);
            let relative = folder.as_ref().and_then(|it| it.as_bytes().get(root_bytes..));
            scopes
                .push(Scope::Folder(String::from_utf8_lossy(relative.unwrap_or_default()).into()));
        }
        let member = manifests.first().and_then(|nearest| nearest.name.as_deref());
        scopes.extend(member.map(|name| Scope::Member(name.into())));
        Some((depth, Project { lockfile, tree, format, manifests, scopes }))
    }

    /// Returns the project's parsed lockfile. The error is a sentence for the model.
    pub(super) async fn lock(&mut self, project: &Project) -> Result<Arc<Lock>, String> {
        let key = (project.tree, project.lockfile.clone());
        if let Some(known) = self.locks.get(&key) {
            return known.clone();
        }
        let lock = self.parse_lock(project).await;
        self.locks.insert(key, lock.clone());
        lock
    }

    /// Returns what the repository says about the registries and the owner of the project's packages.
    pub(super) async fn surroundings(&self, project: &Project) -> Surroundings {
        let own_names = project.manifests.iter().filter_map(|it| it.name.clone()).collect();
        let mut settings = Vec::new();
        if project.ecosystem() == Ecosystem::Npm {
            let folders = project.lockfile.folders().map(Some).take(MAX_DEPTH);
            for folder in [None].into_iter().chain(folders) {
                for name in registry_settings::FILES {
                    let path = RepoPath::in_folder(folder.as_ref(), name);
                    // An excluded file that does not exist names no registry.
                    if exists(self.files.read(project.tree, &path, 0).await) != Some(false) {
                        settings
                            .push(self.text(project.tree, &path, MAX_MANIFEST_BYTES).await.ok());
                    }
                }
            }
        }
        Surroundings { own_names, settings: settings.into_iter().collect() }
    }

    pub(super) fn is_excluded(&self, path: &RepoPath) -> bool {
        self.view.hides(path)
    }

    /// Returns the index of the first of `folders` that has a lockfile of `ecosystem`, with the lockfile's
    /// format and path. An excluded lockfile counts, so that a lockfile further up is not mistaken for it.
    async fn nearest_lockfile(
        &mut self,
        tree: Tree,
        ecosystem: Ecosystem,
        folders: &[Option<RepoPath>],
    ) -> Option<(usize, &'static Format, RepoPath)> {
        let mut candidates = Vec::new();
        for (depth, folder) in folders.iter().enumerate() {
            for format in FORMATS.iter().filter(|format| format.ecosystem == ecosystem) {
                candidates.push((depth, format, RepoPath::in_folder(folder.as_ref(), format.name)));
            }
        }
        let paths = candidates.iter().map(|(.., path)| path.clone());
        let unknown =
            Vec::from_iter(paths.filter(|it| !self.existence.contains_key(&(tree, it.clone()))));
        if !unknown.is_empty() {
            let reads = self.files.read_many(tree, &unknown, 0).await;
            let keys = unknown.into_iter().map(|path| (tree, path));
            self.existence.extend(keys.zip(reads.into_iter().map(exists)));
        }
        for (depth, format, path) in candidates {
            if (*self.existence.get(&(tree, path.clone()))?)? {
                return Some((depth, format, path));
            }
        }
        None
    }

    async fn manifest(
        &mut self,
        tree: Tree,
        format: &Format,
        path: RepoPath,
    ) -> Option<Arc<Manifest>> {
        let key = (tree, path);
        if let Some(known) = self.manifests.get(&key) {
            return known.clone();
        }
        let text = self.text(tree, &key.1, MAX_MANIFEST_BYTES).await.ok();
        let manifest = text.and_then(|text| format.parse_manifest(&text)).map(Arc::new);
        self.manifests.insert(key, manifest.clone());
        manifest
    }

    async fn parse_lock(&mut self, project: &Project) -> Result<Arc<Lock>, String> {
        let Project { lockfile, tree, format, .. } = project;
        let text = self.text(*tree, lockfile, MAX_FILE_BYTES).await?;
        let checksums = match format.checksum_file {
            Some(name) => {
                let path = RepoPath::in_folder(lockfile.parent().as_ref(), name);
                self.text(*tree, &path, MAX_FILE_BYTES).await?
            }
            None => String::new(),
        };
        let digest = Digest::of_fields([format.name, &text, &checksums].map(str::as_bytes));
        let parse = || (format.parse)(&text, &checksums).map(Arc::new);
        let lock = self.parsed.entry(digest).or_insert_with(parse);
        lock.clone().ok_or_else(|| format!("{lockfile} cannot be parsed"))
    }

    /// Reads a text file that is not excluded. The error is a sentence for the model.
    async fn text(&self, tree: Tree, path: &RepoPath, limit: usize) -> Result<String, String> {
        if self.view.hides(path) {
            return Err(format!("{path} is excluded from review"));
        }
        match self.files.read(tree, path, limit).await {
            Ok(Some(blob)) if blob.mode.is_file() => {
                let bytes = encoding::decode_utf16(&blob.bytes);
                Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
            }
            Ok(_) => Err(format!("there is no file {path}")),
            Err(SourceError::TooLarge { .. }) => Err(format!("{path} is too large")),
            Err(_) => Err(format!("{path} cannot be read")),
        }
    }
}

impl Project {
    pub(super) fn ecosystem(&self) -> Ecosystem {
        self.format.ecosystem
    }

    /// Returns the declarations of the direct dependency that provides `import`, nearest first.
    pub(super) fn requirements(&self, import: &str) -> Vec<&Requirement> {
        let declared = |key: &String| {
            let lists = self.manifests.iter().filter_map(|it| it.requirements.get(key));
            Vec::from_iter(lists.flatten())
        };
        let keys = imports::keys_of_import(self.ecosystem(), import);
        keys.iter().map(declared).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Returns the pins in `lock` of the direct dependency that provides `import`.
    pub(super) fn direct_pins<'a>(&self, lock: &'a Lock, import: &str) -> Vec<&'a Pin> {
        let mut pins =
            self.requirements(import).into_iter().map(|it| lock.resolve(it, &self.scopes));
        pins.find(|pins| !pins.is_empty()).unwrap_or_default()
    }
}

/// Returns whether a file exists, given the result of reading it with a limit of zero bytes. Returns `None` if
/// the source cannot tell.
fn exists<T>(read: Result<Option<T>, SourceError>) -> Option<bool> {
    match read {
        Ok(file) => Some(file.is_some()),
        Err(SourceError::TooLarge { .. }) => Some(true),
        Err(_) => None,
    }
}
