//! The names and ranges in a patch's headers.

use std::ops::Range;

use super::{CommitId, path::unquote, svn};

/// A file's old and new name, where it has them.
pub(super) type Names = [Option<Vec<u8>>; 2];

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

/// The commit that `line` opens, in a mail or a log.
pub(super) fn commit(line: &[u8]) -> Option<CommitId> {
    let rest = line.strip_prefix(b"From ").or(line.strip_prefix(b"commit "))?;
    str::from_utf8(rest).ok()?.split_whitespace().next()?.parse().ok()
}

/// The message in what stands before a commit's first file: from a mail's subject to its statistics.
pub(super) fn message(text: &str) -> &str {
    let text = text.split_once("Subject: ").map_or(text, |(_, rest)| rest);
    text.split_once("\n---\n").map_or(text, |(message, _)| message).trim()
}

/// The name in `a/NAME b/NAME` or `NAME NAME`. Only its being there twice says which space divides
/// the two.
pub(super) fn shared_name(names: &[u8]) -> Option<Vec<u8>> {
    let (old, new) = names.split_at(names.len() / 2);
    common(&whole_name(old)?, &whole_name(new.strip_prefix(b" ")?)?).map(Vec::from)
}

/// The names in the `---` and `+++` lines of a patch that is not git's.
///
/// They label two copies of one file, such as `x.orig` and `x`, so they are never a rename.
pub(super) fn plain_names([old, new]: [&[u8]; 2]) -> Option<Names> {
    // A file that is dated at the epoch, in any time zone, is absent: `diff -N` marks one so.
    let read = |label: &[u8]| {
        let mut fields = label.trim_ascii_end().splitn(2, |&byte| byte == b'\t');
        let (name, date) = (whole_name(fields.next()?)?, fields.next().unwrap_or_default());
        let is_epoch = date.starts_with(b"1970-01-01 ") || date.starts_with(b"1969-12-31 ");
        Some((name != b"/dev/null" && !svn::says_absent(label.trim_ascii_end()), is_epoch, name))
    };
    let ((has_old, old_is_epoch, old), (has_new, new_is_epoch, new)) = (read(old)?, read(new)?);
    let own = if has_new { &new } else { &old };
    let unprefixed = own.strip_prefix(if has_new { b"b/" } else { b"a/" }).unwrap_or(own);
    let name = common(&old, &new).unwrap_or(unprefixed);
    let name = name.strip_prefix(b"./").or(name.strip_prefix(b"/")).unwrap_or(name);
    let is_there =
        [has_old && (!old_is_epoch || new_is_epoch), has_new && (!new_is_epoch || old_is_epoch)];
    Some(is_there.map(|is_there| is_there.then(|| name.into())))
}

/// The name that two have in common: all of it, or all after the first folder.
fn common<'a>(old: &'a [u8], new: &[u8]) -> Option<&'a [u8]> {
    fn inside(name: &[u8]) -> Option<&[u8]> {
        memchr::memchr(b'/', name).map(|slash| &name[slash + 1..])
    }
    if old == new { Some(old) } else { inside(old).filter(|name| Some(*name) == inside(new)) }
}

pub(super) fn whole_name(text: &[u8]) -> Option<Vec<u8>> {
    if text.starts_with(b"\"") {
        unquote(text).filter(|(_, rest)| rest.is_empty()).map(|(name, _)| name)
    } else {
        Some(text.to_vec())
    }
}
