//! Parses the file names, line ranges and commit details in the header lines of a patch.

use std::ops::Range;

use super::{CommitId, path::unquote, svn};

/// A file's old and new name. A name is `None` if the file does not exist on that side, or if the name is not
/// known.
pub(super) type Names = [Option<Vec<u8>>; 2];

/// Parses the old and new line ranges of a hunk header, given the text after `@@ `.
pub(super) fn ranges(header: &[u8]) -> Option<(Range<u32>, Range<u32>)> {
    let mut words = header.split(|&byte| byte == b' ');
    let mut range = |sign: char| {
        let span = str::from_utf8(words.next()?).ok()?.strip_prefix(sign)?;
        let (start, count) = span.split_once(',').unwrap_or((span, "1"));
        let (start, count): (u32, u32) = (start.parse().ok()?, count.parse().ok()?);
        let start = start.checked_add(u32::from(count == 0)).filter(|&start| start > 0)?;
        Some(start..start.checked_add(count)?)
    };
    range('-').zip(range('+'))
}

/// Returns the commit id if `line` starts a commit in `git format-patch` or `git log` output.
pub(super) fn commit(line: &[u8]) -> Option<CommitId> {
    let rest = line.strip_prefix(b"From ").or(line.strip_prefix(b"commit "))?;
    str::from_utf8(rest).ok()?.split_whitespace().next()?.parse().ok()
}

/// Extracts the commit message from the `text` before a commit's first file. In an email, the message runs
/// from the subject to the `---` line above the diffstat.
pub(super) fn message(text: &str) -> &str {
    let text = text.split_once("Subject: ").map_or(text, |(_, rest)| rest);
    text.split_once("\n---\n").map_or(text, |(message, _)| message).trim()
}

/// Extracts `NAME` from the `a/NAME b/NAME` or `NAME NAME` of a `diff --git` line. Returns `None` if the two
/// names differ.
///
/// A name may contain spaces, so the text is split in the middle instead of at a space.
pub(super) fn shared_name(names: &[u8]) -> Option<Vec<u8>> {
    let (old, new) = names.split_at(names.len() / 2);
    common_name(&parse_name(old)?, &parse_name(new.strip_prefix(b" ")?)?).map(Vec::from)
}

/// Parses the names in the `---` and `+++` lines of a patch that git did not make.
///
/// The two lines label two copies of one file, such as `x.orig` and `x`, so different names never mean a
/// rename.
pub(super) fn plain_names([old, new]: [&[u8]; 2]) -> Option<Names> {
    // `diff -N` marks a missing file with the date of the Unix epoch, in the local time zone.
    let read = |label: &[u8]| {
        let mut fields = label.trim_ascii_end().splitn(2, |&byte| byte == b'\t');
        let (name, date) = (parse_name(fields.next()?)?, fields.next().unwrap_or_default());
        let is_epoch = date.starts_with(b"1970-01-01 ") || date.starts_with(b"1969-12-31 ");
        Some((name != b"/dev/null" && !svn::says_absent(label.trim_ascii_end()), is_epoch, name))
    };
    let ((has_old, old_is_epoch, old), (has_new, new_is_epoch, new)) = (read(old)?, read(new)?);
    let chosen = if has_new { &new } else { &old };
    let unprefixed = chosen.strip_prefix(if has_new { b"b/" } else { b"a/" }).unwrap_or(chosen);
    let name = common_name(&old, &new).unwrap_or(unprefixed);
    let name = name.strip_prefix(b"./").or(name.strip_prefix(b"/")).unwrap_or(name);
    let exists =
        [has_old && (!old_is_epoch || new_is_epoch), has_new && (!new_is_epoch || old_is_epoch)];
    Some(exists.map(|exists| exists.then(|| name.into())))
}

/// Returns the name if `old` and `new` are equal. If only their first folders differ, returns the name
/// without that folder: `a/x.rs` and `b/x.rs` give `x.rs`.
fn common_name<'a>(old: &'a [u8], new: &[u8]) -> Option<&'a [u8]> {
    fn without_first_folder(name: &[u8]) -> Option<&[u8]> {
        memchr::memchr(b'/', name).map(|slash| &name[slash + 1..])
    }
    if old == new {
        Some(old)
    } else {
        without_first_folder(old).filter(|name| Some(*name) == without_first_folder(new))
    }
}

/// Parses `text` as one file name, and removes git's quoting if there is any.
pub(super) fn parse_name(text: &[u8]) -> Option<Vec<u8>> {
    if text.starts_with(b"\"") {
        unquote(text).filter(|(_, rest)| rest.is_empty()).map(|(name, _)| name)
    } else {
        Some(text.to_vec())
    }
}

/// Returns whether the two blob ids in `index`, the text after `index ` in a header, stand for different
/// lines. A missing file and an empty file both have no lines.
pub(super) fn announces_new_content(index: &[u8]) -> bool {
    /// The id of the empty blob, in a SHA-1 and in a SHA-256 repository.
    const EMPTY_BLOBS: [&str; 2] = [
        "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
        "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
    ];
    let has_lines = |id: &str| {
        id.contains(|digit| digit != '0') && !EMPTY_BLOBS.iter().any(|empty| empty.starts_with(id))
    };
    let index = String::from_utf8_lossy(index);
    let ids = index.split(' ').next().and_then(|ids| ids.split_once(".."));
    ids.is_some_and(|(old, new)| old != new && (has_lines(old) || has_lines(new)))
}
