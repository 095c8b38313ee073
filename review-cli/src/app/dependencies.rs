//! Sets up the store of dependencies from the operator's `registries` and the package managers' usual folders.

use std::{collections::BTreeMap, env, path::PathBuf};

use clap::ValueEnum;
use review_core::dependencies::Ecosystem;

use super::{
    Error,
    files::{is_in_work_tree, read_text, user_folder},
};
use crate::{
    dependencies::{PackageManager, PackageStore},
    git::Repository,
};

/// The size limit of a package manager's own file of settings.
const MAX_SETTINGS_BYTES: u64 = 256 << 10;

/// The `registries` section of the configuration file, as a store that has no caches yet.
#[derive(Clone, Default)]
pub(super) struct Registries(Option<PackageStore>);

/// The keys of the `registries` section. The manual shows the variants' comments.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum RegistryKey {
    /// The URL of a sparse index of Rust crates.
    Cargo,
    /// The URL of an npm registry.
    Npm,
    /// The URL of a simple index of Python packages, which usually ends in `/simple`.
    Python,
    /// The URL of a Go module proxy.
    Go,
}

impl Registries {
    pub(super) fn parse(section: Option<BTreeMap<String, Option<String>>>) -> Result<Self, Error> {
        let mut store = None::<PackageStore>;
        for (name, url) in section.into_iter().flatten() {
            let ecosystem = match RegistryKey::from_str(&name, true) {
                Ok(RegistryKey::Cargo) => Ecosystem::Cargo,
                Ok(RegistryKey::Npm) => Ecosystem::Npm,
                Ok(RegistryKey::Python) => Ecosystem::Python,
                Ok(RegistryKey::Go) => Ecosystem::Go,
                Err(_) => {
                    return Err(format!("{name:?} is not one of cargo, npm, python and go").into());
                }
            };
            if let Some(url) = url {
                let with_registry = store.unwrap_or_default().registry(ecosystem, &url);
                store = Some(with_registry.map_err(|error| format!("{name}: {error}"))?);
            }
        }
        Ok(Self(store))
    }

    /// Returns a store with these registries and with the caches on this machine.
    pub(super) fn with_local_caches(&self) -> PackageStore {
        let mut store = self.0.clone().map(for_downloads).unwrap_or_default();
        let mut caches = cache_folders();
        caches.retain(|(_, folder)| folder.is_dir());
        // CI jobs often keep a cache in the checkout, where the change could forge its records.
        if !caches.is_empty()
            && let Ok(repository) = Repository::from_env()
        {
            caches.retain(|(_, folder)| !is_in_work_tree(folder, &repository));
        }
        for (manager, folder) in caches {
            store = store.cache(manager, folder);
        }
        store
    }
}

/// Gives `store` a folder for its downloads, and the names that this user's Go and npm treat as private.
fn for_downloads(mut store: PackageStore) -> PackageStore {
    if let Some(cache) = user_folder("XDG_CACHE_HOME", ".cache") {
        store = store.downloads(cache.join("review/packages"));
    }
    let read = |file: PathBuf| read_text(&file, MAX_SETTINGS_BYTES).ok();

    let go_file = [
        user_folder("XDG_CONFIG_HOME", ".config"),
        in_home("Library/Application Support"),
        named("APPDATA"),
    ];
    let go_files = go_file.into_iter().flatten().map(|it| it.join("go/env")).chain(named("GOENV"));
    let go_settings = Vec::from_iter(go_files.filter_map(read)).join("\n");
    for name in ["GOPRIVATE", "GONOPROXY"] {
        for glob in go_globs(&go_settings, name, &env::var(name).unwrap_or_default()) {
            store = store.private(Ecosystem::Go, glob);
        }
    }

    let npmrc =
        named("NPM_CONFIG_USERCONFIG").or(in_home(".npmrc")).and_then(read).unwrap_or_default();
    for scope in npm_scopes(&npmrc) {
        store = store.private(Ecosystem::Npm, scope);
    }
    store.proxy_from_environment()
}

/// Returns the globs that Go's file of `settings` lists under `name`, and those in the `exported` list.
pub(super) fn go_globs<'a>(settings: &'a str, name: &str, exported: &'a str) -> Vec<&'a str> {
    let saved = settings.lines().filter_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    let globs = saved.chain([exported]).flat_map(|list| list.split(',')).map(str::trim);
    globs.filter(|glob| !glob.is_empty()).collect()
}

/// Returns the scopes to which `npmrc` gives their own registry, in a line such as `@corp:registry=…`.
pub(super) fn npm_scopes(npmrc: &str) -> impl Iterator<Item = &str> {
    let scopes = npmrc.lines().filter_map(|line| Some(line.trim().split_once(":registry")?.0));
    scopes.filter(|scope| scope.starts_with('@'))
}

/// Returns the folders in which the package managers may keep their caches, on any operating system.
fn cache_folders() -> Vec<(PackageManager, PathBuf)> {
    use PackageManager::{Cargo, Go, Npm, Pip, Pnpm, Poetry, Uv, Yarn};
    let under = |folder: Option<PathBuf>, name: &str| folder.map(|folder| folder.join(name));
    let cache = |name| under(user_folder("XDG_CACHE_HOME", ".cache"), name);
    let data = |name| under(user_folder("XDG_DATA_HOME", ".local/share"), name);
    let macos = |name| under(in_home("Library"), name);
    let windows = |name| under(named("LOCALAPPDATA"), name);
    let npm_setting = |name: &str| named(name).or(named(&name.to_ascii_uppercase()));
    let go_path = env::var_os("GOPATH").and_then(|list| env::split_paths(&list).next());
    let go_path = go_path.filter(|folder| folder.is_absolute()).or(in_home("go"));

    let folders = [
        (Cargo, vec![user_folder("CARGO_HOME", ".cargo")]),
        (Npm, vec![npm_setting("npm_config_cache"), in_home(".npm"), windows("npm-cache")]),
        (Pnpm, vec![npm_setting("npm_config_store_dir"), under(named("PNPM_HOME"), "store")]),
        (Pnpm, vec![data("pnpm/store"), macos("pnpm/store"), windows("pnpm/store")]),
        (Yarn, vec![named("YARN_CACHE_FOLDER"), under(named("YARN_GLOBAL_FOLDER"), "cache")]),
        (Yarn, vec![cache("yarn"), macos("Caches/Yarn"), windows("Yarn/Cache")]),
        (
            Yarn,
            vec![
                in_home(".yarn/berry/cache"),
                data("yarn/berry/cache"),
                windows("Yarn/Berry/cache"),
            ],
        ),
        (Uv, vec![named("UV_CACHE_DIR"), cache("uv")]),
        (Poetry, vec![named("POETRY_CACHE_DIR"), cache("pypoetry")]),
        (Poetry, vec![macos("Caches/pypoetry"), windows("pypoetry/Cache")]),
        (
            Pip,
            vec![named("PIP_CACHE_DIR"), cache("pip"), macos("Caches/pip"), windows("pip/Cache")],
        ),
        (Go, vec![named("GOMODCACHE"), under(go_path, "pkg/mod")]),
    ];
    let each = |(manager, folders): (_, Vec<_>)| {
        folders.into_iter().flatten().map(move |it| (manager, it))
    };
    folders.into_iter().flat_map(each).collect()
}

/// Returns the absolute path in the environment variable `name`.
fn named(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn in_home(path: &str) -> Option<PathBuf> {
    env::home_dir().map(|home| home.join(path))
}
