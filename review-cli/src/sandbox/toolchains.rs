//! Finds the toolchains and package caches of Rust, Python, Node and Go.
//!
//! Only named parts of an installation are shared. The folder above them often holds credentials, as
//! `~/.cargo` does.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    host::Host,
    layout::{Layout, is_in_system},
    private_files::share_without_private_files,
};

/// The parts of an installation of Python or Node that hold programs and libraries.
const PREFIX_PARTS: [&str; 5] = ["bin", "include", "lib", "lib64", "libexec"];

/// The parts of an installation of Go.
const GO_PARTS: [&str; 6] = ["bin", "go.env", "lib", "pkg", "src", "VERSION"];

/// Settings that keep the tools offline, and their build output small enough to copy.
const VARIABLES: [(&str, &str); 9] = [
    ("CARGO_INCREMENTAL", "0"),
    ("CARGO_NET_OFFLINE", "true"),
    ("CARGO_PROFILE_DEV_DEBUG", "false"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("GOPROXY", "off"),
    ("GOTOOLCHAIN", "local"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
];

/// Shares the packages that Cargo and Go have downloaded. They suit any back end.
pub(super) async fn share_caches(layout: &mut Layout, host: &Host) {
    for (name, value) in VARIABLES {
        layout.set(name, value);
    }

    let cargo_home = layout.home.join(".cargo");
    if let Some(source) = host.user_folder("CARGO_HOME", ".cargo") {
        for part in ["registry/index", "registry/cache", "registry/src", "git/db", "git/checkouts"]
        {
            layout.share(&source.join(part), cargo_home.join(part));
        }
    }
    layout.set("CARGO_HOME", cargo_home);

    let modules = layout.home.join("go/pkg/mod");
    let source = ask_for_path(host, "go", &["env", "GOMODCACHE"]).await;
    if let Some(source) = source.or_else(|| host.user_folder("GOMODCACHE", "go/pkg/mod")) {
        layout.share(&source, &modules);
        // These are clones of private modules, and a clone's remote can contain a token.
        if source.join("cache/vcs").is_dir() {
            layout.hide_folder(modules.join("cache/vcs"));
        }
    }
    layout.set("GOMODCACHE", modules);
}

/// Shares the toolchains that the user's `PATH` leads to. Each program is asked where it is installed,
/// because the file in `PATH` is often a version manager's script.
pub(super) async fn share_programs(layout: &mut Layout, host: &Host) {
    let (python, node, go, rust) = tokio::join!(
        // `-S` keeps Python from loading installed packages, among which may be the change itself.
        ask_for_path(host, "python3", &["-I", "-S", "-c", "import sys; print(sys.executable)"]),
        ask_for_path(host, "node", &["-p", "process.execPath"]),
        ask_for_path(host, "go", &["env", "GOROOT"]),
        ask_for_path(host, "rustc", &["--print", "sysroot"]),
    );
    let prefix = |program: &Path| Some(program.parent()?.parent()?.to_owned());

    match python.as_deref().and_then(prefix).filter(|folder| is_virtual_environment(folder)) {
        Some(environment) => {
            share_without_private_files(layout, &environment, &environment);
            layout.programs.push(environment.join("bin"));
            share_interpreter_of(layout, &environment);
        }
        None => {
            if let Some(prefix) = python.and_then(|it| prefix(&it.canonicalize().ok()?)) {
                share_installation(layout, &prefix, &PREFIX_PARTS);
            }
        }
    }
    // This is where `pip install --user` puts packages.
    if let Some(home) = host.named_folder("HOME") {
        for library in python_libraries(&home.join(".local")) {
            let target = layout.home.join(library.strip_prefix(&home).unwrap_or(&library));
            share_without_private_files(layout, &library, &target);
        }
    }
    if let Some(prefix) = node.as_deref().and_then(prefix) {
        share_installation(layout, &prefix, &PREFIX_PARTS);
    }
    if let Some(root) = go {
        share_installation(layout, &root, &GO_PARTS);
    }
    share_rustup(layout, host);
    if let Some(root) = rust {
        share_installation(layout, &root, &PREFIX_PARTS);
    }
}

pub(super) fn is_virtual_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Shares the installation of Python that the virtual `environment` was made from.
pub(super) fn share_interpreter_of(layout: &mut Layout, environment: &Path) {
    let settings = fs::read_to_string(environment.join("pyvenv.cfg")).unwrap_or_default();
    let named = python_home(&settings).map(|folder| folder.join("python3"));
    let linked = environment.join("bin/python").canonicalize().ok();
    for program in named.into_iter().chain(linked) {
        let Some(prefix) = program.ancestors().nth(2).filter(|it| it.is_absolute()) else {
            continue;
        };
        if python_libraries(prefix).any(|library| library.join("os.py").is_file()) {
            share_installation(layout, prefix, &PREFIX_PARTS);
        }
    }
}

/// Returns the interpreter's folder, as the `settings` of a `pyvenv.cfg` name it.
pub(super) fn python_home(settings: &str) -> Option<&Path> {
    let mut settings = settings.lines().filter_map(|line| line.split_once('='));
    settings.find(|(name, _)| name.trim() == "home").map(|(_, folder)| Path::new(folder.trim()))
}

/// Returns the folders such as `lib/python3.12` under `prefix`.
pub(super) fn python_libraries(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"py")).map(|it| it.path())
}

/// Shares rustup with all its toolchains, so that a project's `rust-toolchain.toml` takes effect.
fn share_rustup(layout: &mut Layout, host: &Host) {
    let rustup_home = layout.home.join(".rustup");
    if let Some(source) = host.user_folder("RUSTUP_HOME", ".rustup") {
        for part in ["toolchains", "settings.toml"] {
            layout.share(&source.join(part), rustup_home.join(part));
        }
    }
    layout.set("RUSTUP_HOME", rustup_home);
    let Some(cargo_home) = host.user_folder("CARGO_HOME", ".cargo") else { return };
    let programs = layout.home.join(".cargo/bin");
    layout.share(&cargo_home.join("bin"), &programs);
    layout.programs.push(programs);
    // Rust's own images keep this folder, and so its credentials, in `/usr/local`.
    if let Some(folder) = cargo_home.canonicalize().ok().filter(|folder| is_in_system(folder)) {
        layout.hide_folder(folder);
    }
}

/// Shares `parts` of the installation in `prefix` at their own paths, and puts its programs in `PATH`.
fn share_installation(layout: &mut Layout, prefix: &Path, parts: &[&str]) {
    for path in parts.iter().map(|part| prefix.join(part)) {
        let is_shared = |folder: &Path| folder != path && layout.mounts.contains_key(folder);
        let is_in_toolchains =
            path.ancestors().any(|it| it.ends_with("toolchains") && is_shared(it));
        if !is_in_system(&path) && !is_in_toolchains {
            layout.share(&path, &path);
        }
    }
    // The system's own folders come last in `PATH`, so that they do not hide another language's toolchain.
    if !["/", "/usr", "/usr/local"].iter().any(|system| prefix == Path::new(system)) {
        layout.programs.push(prefix.join("bin"));
    }
}

async fn ask_for_path(host: &Host, program: &str, arguments: &[&str]) -> Option<PathBuf> {
    let answer = host.ask(&host.locate(program)?, arguments).await.ok()?;
    Some(PathBuf::from(answer)).filter(|path| path.is_absolute())
}
