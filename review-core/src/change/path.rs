//! Paths inside a repository, and git's quoting of unusual file names.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt::{self, Write as _},
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

/// A path inside a repository. It is relative to the root, uses `/` as its separator and has no `..`
/// component.
///
/// The path is stored as bytes, as it is in git. It is displayed in git's quoted form if it has control
/// characters or is not UTF-8.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "StoredPath", into = "StoredPath")]
pub struct RepoPath(Vec<u8>);

/// The error for bytes that are not a valid [`RepoPath`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not a path inside the repository")]
pub struct InvalidPath(String);

impl RepoPath {
    /// Creates a path. Returns an error if `bytes` contain NUL, or a component that is empty, `.` or `..`.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Result<Self, InvalidPath> {
        let bytes = bytes.into();
        if bytes.split(|&byte| byte == b'/').all(is_valid_component) {
            Ok(Self(bytes))
        } else {
            Err(InvalidPath(String::from_utf8_lossy(&bytes).into_owned()))
        }
    }

    /// Returns the exact bytes of the path.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns the path as text. Invalid UTF-8 is replaced with U+FFFD.
    pub fn to_string_lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    /// Returns whether this path equals `folder` or is inside `folder`.
    pub fn is_within(&self, folder: &RepoPath) -> bool {
        self.0.strip_prefix(&*folder.0).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }

    /// Creates a path from `text` by dropping every invalid component. Returns `None` if no component is
    /// left.
    pub(crate) fn sanitized(text: &str) -> Option<Self> {
        let names: Vec<_> =
            text.split('/').filter(|name| is_valid_component(name.as_bytes())).collect();
        Self::new(names.join("/")).ok()
    }

    /// Returns the path of `name` inside `folder`, or at the root if `folder` is `None`. `name` is not
    /// validated, so it must be a constant that is known to be valid.
    pub(crate) fn in_folder(folder: Option<&RepoPath>, name: &'static str) -> Self {
        match folder {
            Some(folder) => Self([&folder.0[..], b"/", name.as_bytes()].concat()),
            None => Self(name.into()),
        }
    }

    /// Returns the last component of the path, in lower case.
    pub(crate) fn lowercase_name(&self) -> String {
        let start = memchr::memrchr(b'/', &self.0).map_or(0, |slash| slash + 1);
        let name = self.0[start..].to_ascii_lowercase();
        String::from_utf8(name)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        memchr::memrchr(b'/', &self.0).map(|slash| Self(self.0[..slash].to_vec()))
    }

    /// Returns the folders that contain this path, outermost first. The root is not included.
    pub(crate) fn folders(&self) -> impl Iterator<Item = Self> {
        memchr::memchr_iter(b'/', &self.0).map(|slash| Self(self.0[..slash].to_vec()))
    }

    /// Returns each folder that contains any of `paths`, once and in order. The root is not included.
    pub(crate) fn all_folders<'a>(paths: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut folders = BTreeSet::new();
        for Self(path) in paths {
            // If a folder is already known, so are the folders that contain it.
            for slash in memchr::memrchr_iter(b'/', path) {
                if !folders.insert(&path[..slash]) {
                    break;
                }
            }
        }
        folders.into_iter().map(|folder| Self(folder.into())).collect()
    }

    /// Resolves the `target` of a symbolic link at this path. Returns `None` if the target is outside the
    /// repository.
    pub(crate) fn link_target(&self, target: &[u8]) -> Option<Self> {
        if target.starts_with(b"/") {
            return None;
        }
        let mut names: Vec<&[u8]> = self.0.split(|&byte| byte == b'/').collect();
        names.pop();
        for name in target.split(|&byte| byte == b'/') {
            match name {
                b"" | b"." => {}
                b".." => drop(names.pop()?),
                name => names.push(name),
            }
        }
        Self::new(names.join(&b'/')).ok()
    }
}

fn is_valid_component(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.contains(&0)
}

/// Writes `prefix` followed by `path`. If `path` is not UTF-8 or contains a character that needs escaping,
/// the two are written in double quotes with C escapes, as git does.
pub(crate) fn write_quoted(out: &mut impl fmt::Write, prefix: &str, path: &[u8]) -> fmt::Result {
    let needs_escape = |c: char| matches!(c, '"' | '\\' | '\n' | '\t') || text::is_hidden(c);
    let is_usual = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
    if let Ok(plain) = str::from_utf8(path)
        && (path.iter().all(is_usual) || !plain.contains(needs_escape))
    {
        out.write_str(prefix)?;
        return out.write_str(plain);
    }
    write!(out, "\"{prefix}")?;
    for &byte in path {
        match byte {
            b'"' | b'\\' => write!(out, "\\{}", byte as char)?,
            b'\n' => out.write_str("\\n")?,
            b'\t' => out.write_str("\\t")?,
            b' '..=b'~' => out.write_char(byte as char)?,
            _ => write!(out, "\\{byte:03o}")?,
        }
    }
    out.write_char('"')
}

/// Parses a double-quoted name with C escapes at the start of `text`. Returns the name and the remaining
/// text.
pub(crate) fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = text.strip_prefix(b"\"")?;
    let mut name = Vec::new();
    loop {
        let (byte, after) = match *rest {
            [b'"', ref after @ ..] => return Some((name, after)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ref after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', escape, ref after @ ..] => {
                let index = b"abtnvfr\"\\".iter().position(|&known| known == escape)?;
                (b"\x07\x08\t\n\x0b\x0c\r\"\\"[index], after)
            }
            [byte, ref after @ ..] => (byte, after),
            [] => return None,
        };
        name.push(byte);
        rest = after;
    }
}

impl FromStr for RepoPath {
    type Err = InvalidPath;

    fn from_str(text: &str) -> Result<Self, InvalidPath> {
        Self::new(text)
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_quoted(f, "", &self.0)
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('`')?;
        write_quoted(f, "", &self.0)?;
        f.write_char('`')
    }
}

// The serialized form of a `RepoPath`.
#[derive(Serialize, Deserialize, JsonSchema)]
struct StoredPath {
    /// The path, relative to the repository's root.
    path: String,
    /// The exact bytes of the path in hexadecimal. It is present only if the path is not valid UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path_hex: Option<String>,
}

impl From<RepoPath> for StoredPath {
    fn from(path: RepoPath) -> Self {
        let path_hex = str::from_utf8(&path.0).is_err().then(|| hex::encode(&path.0));
        Self { path: path.to_string_lossy().into_owned(), path_hex }
    }
}

impl TryFrom<StoredPath> for RepoPath {
    type Error = InvalidPath;

    fn try_from(stored: StoredPath) -> Result<Self, InvalidPath> {
        let Some(digits) = stored.path_hex else { return Self::new(stored.path) };
        match hex::decode(digits) {
            Ok(bytes) if String::from_utf8_lossy(&bytes) == stored.path => Self::new(bytes),
            _ => Err(InvalidPath(stored.path)),
        }
    }
}
