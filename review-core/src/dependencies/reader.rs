//! The dependencies of one change: lists those that its files import, and opens one for a tool.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::lock::Mutex;

use super::{
    access,
    contents::Contents,
    formats::FORMATS,
    imports,
    lock::{Lock, Pin},
    package::{CacheAccess, Ecosystem, Package},
    projects::{Project, Projects},
    store::DependencyStore,
};
use crate::{
    change::{RepoPath, Side},
    snapshot::{Snapshot, Tree},
    text,
    time::{Deadline, Timer},
    view::{self, View},
};

/// The maximum number of dependencies that the prompt lists.
const MAX_LISTED: usize = 20;
/// The maximum number of versions of one package that are considered in a lockfile, or named to the model.
const MAX_VERSIONS: usize = 16;
/// The maximum number of changed files whose lockfile is looked for.
const MAX_CHANGED_FILES: usize = 200;
/// The size of the largest source file that is searched for imports.
const MAX_SOURCE_BYTES: usize = 1 << 20;
/// The maximum number of packages that one review asks its store for.
const MAX_PACKAGES: usize = 32;
/// Once the open packages hold this many bytes, no other package is opened.
const MAX_OPEN_BYTES: usize = 512 << 20;
/// The time limit for listing the dependencies, and for opening one package. Neither may take more than a
/// quarter of the time that the reviewer has left.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The dependencies of one change. All the reviewers of a run share it, so nothing is parsed or fetched twice.
pub(crate) struct Dependencies {
    store: Arc<dyn DependencyStore>,
    timer: Arc<dyn Timer>,
    files: Arc<dyn Snapshot>,
    /// The changed source files, manifests and lockfiles.
    changed: Vec<(Ecosystem, RepoPath)>,
    projects: Mutex<Projects>,
    /// The result of [`Self::imported`], once it is known.
    imported: Mutex<Option<Option<String>>>,
    /// Each package that was asked for. Its own lock is held while it is fetched.
    packages: Mutex<HashMap<Package, Arc<Mutex<Option<Fetched>>>>>,
    open_bytes: AtomicUsize,
}

/// A package that a tool can read.
pub(crate) struct OpenPackage {
    /// A line that tells the model which version it is reading.
    pub(crate) heading: String,
    /// The package's files, with secrets masked. They are the same in every tree.
    pub(crate) files: Arc<dyn Snapshot>,
}

/// The files of a package, or the reason why they are not available.
type Fetched = Result<Arc<dyn Snapshot>, String>;

/// A lock entry that matches what a model asked for.
struct Match {
    project: Arc<Project>,
    pin: Pin,
}

impl Dependencies {
    /// `files` is the change's unfiltered snapshot, and `changed` has the paths that are under review. Nothing
    /// is read yet.
    pub(crate) fn new(
        store: Arc<dyn DependencyStore>,
        files: Arc<dyn Snapshot>,
        view: &View,
        changed: &[&RepoPath],
        timer: Arc<dyn Timer>,
    ) -> Self {
        let mut seen = HashSet::new();
        let changed = changed.iter().filter(|path| seen.insert(**path) && !view.hides(path));
        let changed = changed.filter_map(|&path| Some((ecosystem_of(path)?, path.clone())));
        Self {
            store,
            timer,
            changed: changed.take(MAX_CHANGED_FILES).collect(),
            projects: Mutex::new(Projects::new(Arc::clone(&files), view.clone())),
            files,
            imported: Mutex::default(),
            packages: Mutex::default(),
            open_bytes: AtomicUsize::new(0),
        }
    }

    /// Returns a line for each direct dependency that the changed files import, unless it is certain that its
    /// source cannot be had. Returns `None` if no lockfile that may be read governs a changed file. The result
    /// does not depend on which packages the store has.
    pub(crate) async fn imported(&self, time_left: Duration) -> Option<String> {
        let mut known = self.imported.lock().await;
        if known.is_none() {
            *known = Some(self.deadline(time_left).race(self.list()).await.flatten());
        }
        known.clone().flatten()
    }

    /// Opens the package that `query` names, in the version that `side` pins. `query` is a package's name or
    /// an import, and may end in a version. The error is a sentence for the model.
    pub(crate) async fn open(
        &self,
        query: &str,
        side: Side,
        time_left: Duration,
    ) -> Result<OpenPackage, String> {
        let deadline = self.deadline(time_left);
        let matches = deadline.race(self.select(query, side)).await;
        let (Match { project, pin }, others) =
            matches.ok_or("the lockfiles took too long to read")??;
        let package = access::package(project.ecosystem(), &pin)
            .map_err(|reason| unavailable(&text::cut(query, 100), reason))?;
        let id = format!("{} {}", package.name(), package.version());

        let slot = {
            let mut packages = self.packages.lock().await;
            let is_full = packages.len() >= MAX_PACKAGES
                || self.open_bytes.load(Ordering::Relaxed) >= MAX_OPEN_BYTES;
            if is_full && !packages.contains_key(&package) {
                return Err(unavailable(&id, "this review has opened as many packages as it may"));
            }
            Arc::clone(packages.entry(package.clone()).or_default())
        };
        let mut slot = slot.lock().await;
        let fetched = match slot.clone() {
            Some(fetched) => fetched,
            None => {
                let fetched = deadline.race(self.fetch(&project, &pin, &package)).await;
                slot.insert(fetched.unwrap_or(Err("it took too long to fetch".into()))).clone()
            }
        };
        let files = fetched.map_err(|reason| unavailable(&id, &reason))?;
        let others = if others.is_empty() { others } else { format!(" (also locked: {others})") };
        Ok(OpenPackage { heading: format!("In {id}{others}:\n"), files })
    }

    fn deadline(&self, time_left: Duration) -> Deadline {
        Deadline::after(&self.timer, TIME_LIMIT.min(time_left / 4))
    }

    async fn list(&self) -> Option<String> {
        let projects = &mut *self.projects.lock().await;
        // The flag is `false` for a dependency whose version changes, so that those sort first.
        let (mut lines, mut has_lockfile) = (BTreeSet::<(bool, String)>::new(), false);
        for (ecosystem, path) in &self.changed {
            let (ecosystem, folder) = (*ecosystem, path.parent());
            let project = projects.find(Tree::New, ecosystem, folder.as_ref()).await;
            let Some(project) = project.filter(|it| !projects.is_excluded(&it.lockfile)) else {
                continue;
            };
            has_lockfile = true;
            let mut imports = self.imports_of(path).await;
            imports.retain(|import| !project.requirements(import).is_empty());
            let (has_cache, registry) =
                (self.store.has_cache(ecosystem), self.store.registry(ecosystem));
            if imports.is_empty() || (!has_cache && registry.is_none()) {
                continue;
            }
            let Ok(lock) = projects.lock(&project).await else { continue };
            let old = match projects.find(Tree::Old, ecosystem, folder.as_ref()).await {
                Some(project) => projects.lock(&project).await.ok().map(|lock| (project, lock)),
                None => None,
            };
            let trusted = trusted_lock(projects, &project).await;
            // The settings that can forbid a download from npm would take further reads for each file.
            let surroundings = match ecosystem {
                Ecosystem::Npm => None,
                _ => Some(projects.surroundings(&project).await),
            };
            let may_be_had = |pin: &Pin, package: &Package| {
                let may_download = surroundings.as_ref().map_or(registry.is_some(), |it| {
                    access::require_download(package, &pin.source, registry.as_ref(), it).is_ok()
                });
                may_download
                    || (has_cache && access::cache_access(package, trusted.as_deref()).is_some())
            };
            for import in &imports {
                let before = old
                    .as_ref()
                    .map(|(project, lock)| packages(project, lock, import, |_, _| true));
                let now = packages(&project, &lock, import, may_be_had);
                lines.extend(describe(&now, &before.unwrap_or_default()));
            }
        }
        let more = lines.len().checked_sub(MAX_LISTED).filter(|more| *more > 0);
        let lines = lines.into_iter().take(MAX_LISTED).map(|(_, line)| line);
        has_lockfile.then(|| lines.chain(more.map(|more| format!("and {more} more\n"))).collect())
    }

    /// Returns what the new side of the file at `path` imports.
    async fn imports_of(&self, path: &RepoPath) -> BTreeSet<String> {
        let Some(ecosystem) = imports::ecosystem_of_source(path) else { return BTreeSet::new() };
        let blob = self.files.read(Tree::New, path, MAX_SOURCE_BYTES).await.ok().flatten();
        blob.map(|blob| imports::in_code(ecosystem, &blob.bytes)).unwrap_or_default()
    }

    /// Returns the lock entry that `query` means, and a list of the other versions that it could mean.
    async fn select(&self, query: &str, side: Side) -> Result<(Match, String), String> {
        let (name, version) = split_version(query);
        let (mut matches, problem) = self.matches(name, side).await;
        if let Some(version) = version {
            // A model that names a version means that version, whichever side pins it.
            let other_side = if side == Side::New { Side::Old } else { Side::New };
            let is_named = |it: &Match| {
                it.pin.version.trim_start_matches('v') == version.trim_start_matches('v')
            };
            if !matches.iter().any(is_named) {
                matches.extend(self.matches(name, other_side).await.0);
            }
            return match matches.iter().position(is_named) {
                Some(index) => Ok((matches.swap_remove(index), String::new())),
                None if matches.is_empty() => Err(not_locked(name, side, problem)),
                None => Err(format!("that version is not locked, only {}", versions(&matches, ""))),
            };
        }
        if matches.is_empty() {
            return Err(not_locked(name, side, problem));
        }
        let first = matches.remove(0);
        let others = versions(&matches, &first.pin.version);
        Ok((first, others))
    }

    /// Returns the entries for `name` in the lockfiles of the changed files and of the repository's root, direct
    /// dependencies first. Also returns the first reason why a lockfile could not be used.
    async fn matches(&self, name: &str, side: Side) -> (Vec<Match>, Option<String>) {
        let projects = &mut *self.projects.lock().await;
        let of_changed = self.changed.iter().map(|(ecosystem, path)| (*ecosystem, path.parent()));
        let places = of_changed.chain(FORMATS.iter().map(|format| (format.ecosystem, None)));
        let (mut direct, mut indirect, mut problem) = (Vec::new(), Vec::new(), None);
        let mut searched = HashSet::new();
        for (ecosystem, folder) in places {
            let Some(project) = projects.find(side.into(), ecosystem, folder.as_ref()).await else {
                continue;
            };
            let lock = match projects.lock(&project).await {
                Ok(lock) => lock,
                Err(reason) => {
                    problem.get_or_insert(reason);
                    continue;
                }
            };
            let project = Arc::new(project);
            let to_match = |pin: &Pin| Match { project: Arc::clone(&project), pin: pin.clone() };
            direct.extend(project.direct_pins(&lock, name).into_iter().map(to_match));
            if searched.insert(project.lockfile.clone()) {
                let key = |name| imports::keys_of_package(ecosystem, name).into_iter().next();
                let wanted = key(name);
                let pins = lock.pins.iter().filter(|it| key(&it.name) == wanted);
                indirect.extend(pins.take(MAX_VERSIONS).map(to_match));
            }
        }
        direct.extend(indirect);
        // `name` may also be an import that leads to another package, so an exact name is preferred.
        direct.sort_by_key(|it| it.pin.name != name);
        (direct, problem)
    }

    /// Takes `package` from a cache, or else from the registry.
    async fn fetch(&self, project: &Project, pin: &Pin, package: &Package) -> Fetched {
        let (trusted, surroundings) = {
            let projects = &mut *self.projects.lock().await;
            (trusted_lock(projects, project).await, projects.surroundings(project).await)
        };
        let access = access::cache_access(package, trusted.as_deref());
        let cached = match access {
            Some(access) => self.store.cached(package, access).await,
            None => Ok(None),
        };
        let not_cached = match cached {
            Ok(Some(contents)) => return Ok(self.keep(contents)),
            Ok(None) if access == Some(CacheAccess::Any) => {
                "it is in no cache on this machine".into()
            }
            Ok(None) => "the base does not depend on it, and no cache shows it to be public".into(),
            Err(error) => error.to_string(),
        };
        let registry = self.store.registry(package.ecosystem());
        access::require_download(package, &pin.source, registry.as_ref(), &surroundings)
            .map_err(|reason| format!("{not_cached}, and {reason}"))?;
        let contents = self.store.download(package).await.map_err(|error| error.to_string())?;
        Ok(self.keep(contents))
    }

    fn keep(&self, contents: Contents) -> Arc<dyn Snapshot> {
        self.open_bytes.fetch_add(contents.kept_bytes, Ordering::Relaxed);
        view::masked(Arc::new(contents.files))
    }
}

/// Returns the ecosystem of a source file, a manifest or a lockfile.
fn ecosystem_of(path: &RepoPath) -> Option<Ecosystem> {
    imports::ecosystem_of_source(path).or_else(|| {
        let name = path.lowercase_name();
        let format = FORMATS.iter().find(|format| {
            let names =
                [format.name, format.manifest_name()].into_iter().chain(format.checksum_file);
            names.into_iter().any(|known| known.eq_ignore_ascii_case(&name))
        });
        format.map(|format| format.ecosystem)
    })
}

/// Returns the trusted commit's version of the lockfile of `project`.
async fn trusted_lock(projects: &mut Projects, project: &Project) -> Option<Arc<Lock>> {
    let folder = project.lockfile.parent();
    let trusted = projects.find(Tree::Trusted, project.ecosystem(), folder.as_ref()).await?;
    projects.lock(&trusted).await.ok()
}

/// Returns the packages that provide `import`, that come from a registry and that `is_wanted` accepts.
fn packages(
    project: &Project,
    lock: &Lock,
    import: &str,
    is_wanted: impl Fn(&Pin, &Package) -> bool,
) -> Vec<Package> {
    let package =
        |pin| access::package(project.ecosystem(), pin).ok().filter(|it| is_wanted(pin, it));
    project.direct_pins(lock, import).into_iter().filter_map(package).collect()
}

/// Returns the prompt's line for each of the packages that provide an import `now`, and whether its version is
/// the same as `before` the change.
fn describe(now: &[Package], before: &[Package]) -> Vec<(bool, String)> {
    let has = |list: &[Package], package: &Package| {
        list.iter().any(|it| it.version() == package.version())
    };
    let line = |package: &Package| {
        let id = format!("{} {}", package.name(), package.version());
        let replaced = before.iter().find(|old| old.name() == package.name() && !has(now, old));
        match replaced.filter(|_| !has(before, package)) {
            Some(old) => (false, format!("{id} (old side: {})\n", old.version())),
            None => (true, id + "\n"),
        }
    };
    now.iter().map(line).collect()
}

/// Splits `name@1.0`, `name==1.0` or `name 1.0`. A name may start with an `@` of its own.
fn split_version(query: &str) -> (&str, Option<&str>) {
    let separators = ['@', '=', ' '];
    match query.match_indices(separators).find(|(at, _)| *at > 0) {
        Some((at, _)) => (&query[..at], query[at..].split(separators).find(|it| !it.is_empty())),
        None => (query, None),
    }
}

/// Lists the versions in `matches` that can be read, except for the version `except`.
fn versions(matches: &[Match], except: &str) -> String {
    let readable =
        matches.iter().filter(|it| access::package(it.project.ecosystem(), &it.pin).is_ok());
    let versions =
        BTreeSet::from_iter(readable.map(|it| &*it.pin.version).filter(|it| *it != except));
    Vec::from_iter(versions.into_iter().take(MAX_VERSIONS)).join(", ")
}

fn not_locked(name: &str, side: Side, problem: Option<String>) -> String {
    let (name, side) = (text::cut(name, 100), if side == Side::New { "new" } else { "old" });
    let problem =
        problem.map(|problem| format!(" that can be used; {problem}")).unwrap_or_default();
    format!("on the {side} side, {name} is in no lockfile{problem}")
}

fn unavailable(package: &str, reason: &str) -> String {
    format!("the source of {package} is not available: {reason}. Go on without it")
}
