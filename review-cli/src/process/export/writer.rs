//! Writes a tree's files.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write as _},
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock},
};

use review_core::{
    change::{Entry, FileMode, RepoPath},
    source::{Snapshot, SourceError, Tree},
};

use super::{
    inventory::{Identity, Written},
    names,
};

/// Writes the new side into `root`. Returns what was written, and what could not be.
pub(super) async fn write(
    snapshot: &dyn Snapshot,
    root: &Path,
) -> io::Result<(Vec<Written>, Vec<RepoPath>)> {
    let writer = Arc::new(Writer {
        root: root.into(),
        is_open: RwLock::new(true),
        progress: Mutex::default(),
    });
    let closer = Closer(Arc::clone(&writer));
    let visit = Arc::new(move |entry: &Entry, bytes: &[u8]| writer.visit(entry, bytes));
    if let Err(error) = snapshot.scan(Tree::New, None, Arc::new(|_| true), visit).await {
        // A patch alone has no tree, and its report says so.
        let has_none =
            matches!(snapshot.list(Tree::New, None).await, Err(SourceError::Precondition(_)));
        has_none.then_some(()).ok_or(io::Error::other(error))?;
    }

    let mut progress = std::mem::take(&mut *closer.0.progress());
    // Symlinks come last, when every folder exists, so that nothing is ever written through one.
    #[cfg(unix)]
    for Link { path, local, target } in std::mem::take(&mut progress.links) {
        let made = std::os::unix::fs::symlink(&target, root.join(&local));
        progress.record(&path, made.map(|()| Some((local, Identity::of_link(&target)))));
    }
    progress.omitted.sort();
    progress.error.map_or(Ok((progress.written, progress.omitted)), Err)
}

struct Writer {
    root: PathBuf,
    is_open: RwLock<bool>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    written: Vec<Written>,
    links: Vec<Link>,
    omitted: Vec<RepoPath>,
    error: Option<io::Error>,
}

#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix gets symlinks"))]
struct Link {
    path: RepoPath,
    local: PathBuf,
    target: PathBuf,
}

/// A scan's threads can outlive its future. This stops them from refilling a removed folder.
struct Closer(Arc<Writer>);

impl Drop for Closer {
    fn drop(&mut self) {
        *self.0.is_open.write().unwrap_or_else(PoisonError::into_inner) = false;
    }
}

impl Writer {
    fn visit(&self, entry: &Entry, bytes: &[u8]) -> ControlFlow<()> {
        let is_open = self.is_open.read().unwrap_or_else(PoisonError::into_inner);
        if !*is_open {
            return ControlFlow::Break(());
        }
        let result = self.place(entry, bytes);
        let mut progress = self.progress();
        progress.record(&entry.path, result);
        if progress.error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn place(&self, entry: &Entry, bytes: &[u8]) -> io::Result<Option<Written>> {
        let local = names::local_path(&entry.path).ok_or(ErrorKind::InvalidFilename)?;
        let path = self.root.join(&local);
        let make_parent = || fs::create_dir_all(path.parent().unwrap_or(&self.root));
        match entry.mode {
            FileMode::Submodule => fs::create_dir_all(&path).map(|()| None),
            FileMode::Symlink if cfg!(unix) && names::stays_inside(&entry.path, bytes) => {
                make_parent()?;
                let target = names::from_bytes(bytes).ok_or(ErrorKind::InvalidFilename)?;
                self.progress().links.push(Link { path: entry.path.clone(), local, target });
                Ok(None)
            }
            mode => {
                let is_executable = cfg!(unix) && mode == FileMode::Executable;
                let mut options = File::options();
                options.write(true).create_new(true);
                #[cfg(unix)]
                std::os::unix::fs::OpenOptionsExt::mode(
                    &mut options,
                    if is_executable { 0o755 } else { 0o644 },
                );
                let file = match options.open(&path) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        make_parent().and_then(|()| options.open(&path))
                    }
                    file => file,
                };
                file?.write_all(bytes)?;
                Ok(Some((local, Identity::of_file(bytes, is_executable))))
            }
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress {
    fn record(&mut self, path: &RepoPath, result: io::Result<Option<Written>>) {
        match result {
            Ok(written) => self.written.extend(written),
            Err(error) if is_about_the_name(&error) => self.omitted.push(path.clone()),
            Err(error) => self.error = Some(error),
        }
    }
}

/// The name is taken, as `a` is by `A` on some systems, or is too long, or is not Unicode.
fn is_about_the_name(error: &io::Error) -> bool {
    #[cfg(unix)]
    if rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::ILSEQ) {
        return true;
    }
    matches!(
        error.kind(),
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
    )
}
