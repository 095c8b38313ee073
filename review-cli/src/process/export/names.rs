//! Which names and symlinks are safe to write.

use std::path::PathBuf;

use review_core::change::RepoPath;

/// Below every system's limit on a symlink's target.
const MAX_TARGET_BYTES: usize = 1000;

/// `path` in this system's terms, unless some file system would read a part of it as `.git`.
pub(super) fn local_path(path: &RepoPath) -> Option<PathBuf> {
    if path.to_string_lossy().split(['/', '\\']).any(is_git) {
        None
    } else {
        from_bytes(path.as_bytes())
    }
}

#[cfg(unix)]
pub(super) fn from_bytes(bytes: &[u8]) -> Option<PathBuf> {
    Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into())
}

#[cfg(not(unix))]
pub(super) fn from_bytes(bytes: &[u8]) -> Option<PathBuf> {
    str::from_utf8(bytes).ok().filter(|path| !path.contains(['\\', ':'])).map(PathBuf::from)
}

/// Whether some file system reads `name` as `.git`. HFS+ ignores some invisible characters. NTFS
/// ignores final dots and streams, and has short names.
fn is_git(name: &str) -> bool {
    let is_ignored = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name: String = name.chars().take_while(|&c| c != ':').filter(|&c| !is_ignored(c)).collect();
    [".git", "git~1"].iter().any(|git| name.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(git))
}

/// Whether a symlink at `path` stays in the tree, whatever other symlinks it passes.
///
/// It may first climb through its own folders, which are real, and then only descend. Every
/// symlink that it meets on the way down obeys the same rule.
pub(super) fn stays_inside(path: &RepoPath, target: &[u8]) -> bool {
    if matches!(target, [] | [b'/', ..]) || target.contains(&0) || target.len() > MAX_TARGET_BYTES {
        return false;
    }
    let depth = path.as_bytes().iter().filter(|&&byte| byte == b'/').count();
    let names: Vec<_> =
        target.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")).collect();
    let climbs = names.iter().take_while(|name| **name == b"..").count();
    climbs <= depth && names[climbs..].iter().all(|name| *name != b"..")
}
