//! Decodes the emails of a patch series that use base64, quoted-printable or multipart MIME.

use std::borrow::Cow;

use mailparse::{MailHeaderMap as _, ParsedMail};

use super::{binary::is_binary, hunk::split_lines};

/// The name of the email header that says how a body is encoded.
const ENCODING: &str = "Content-Transfer-Encoding";
/// The values of `Content-Transfer-Encoding` for which a body needs no decoding.
const PLAIN_ENCODINGS: [&str; 3] = ["7bit", "8bit", "binary"];

/// Returns `series` with each email decoded to plain text. The error is the line number at which an email
/// that cannot be decoded starts.
pub(super) fn decoded(series: &[u8]) -> Result<Cow<'_, [u8]>, usize> {
    let (mut starts, mut offset) = (vec![(1_usize, 0)], 0);
    for (number, line) in (1..).zip(split_lines(series)) {
        let next = split_lines(&series[offset + line.len()..]).next().unwrap_or_default();
        if offset > 0 && line.starts_with(b"From ") && is_a_header(next) {
            starts.push((number, offset));
        }
        offset += line.len();
    }
    let ends = starts.iter().skip(1).map(|(_, start)| *start).chain([series.len()]);
    let mails = starts
        .iter()
        .zip(ends)
        .map(|(&(line, start), end)| decode(&series[start..end]).ok_or(line));
    let mails = mails.collect::<Result<Vec<_>, _>>()?;
    let is_plain = mails.iter().all(|mail| matches!(mail, Cow::Borrowed(_)));
    Ok(if is_plain { series.into() } else { mails.concat().into() })
}

/// Returns whether `line` is a header that declares base64 or quoted-printable content. If such a header
/// remains after [`decoded`] has run, an encoded email was missed.
pub(super) fn announces_encoding(line: &[u8]) -> bool {
    let Some((name, value)) = line.split_at_checked(ENCODING.len()) else { return false };
    let value = value.strip_prefix(b":").unwrap_or_default().trim_ascii();
    name.eq_ignore_ascii_case(ENCODING.as_bytes())
        && [&b"base64"[..], b"quoted-printable"].iter().any(|it| value.eq_ignore_ascii_case(it))
}

/// Returns whether `line` looks like an email header. A `From` line starts a new email only if a header
/// follows it. Otherwise it is ordinary text that happens to start with "From".
fn is_a_header(line: &[u8]) -> bool {
    let name =
        line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
    name > 0 && line[name..].starts_with(b":")
}

/// Decodes one email. Plain text is returned unchanged. Returns `None` if a part cannot be decoded.
fn decode(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let separator =
        split_lines(text).next().filter(|line| line.starts_with(b"From ")).unwrap_or_default();
    let rest = &text[separator.len()..];
    let Some(mail) = is_a_header(rest).then(|| mailparse::parse_mail(rest).ok()).flatten() else {
        return Some(text.into());
    };
    if mail.subparts.is_empty() && is_plain(&mail) {
        return Some(text.into());
    }
    let subject = mail.headers.get_first_value("Subject").unwrap_or_default().replace('\n', " ");
    // Always start with a `From` line, so that the patch parser treats the following lines as a commit
    // message and not as stray diff lines.
    let separator = if separator.is_empty() { b"From mail\n" } else { separator };
    let mut out = [separator, format!("Subject: {subject}\n\n").as_bytes()].concat();
    for part in mail.parts().filter(|part| part.subparts.is_empty()) {
        if !part.ctype.mimetype.ends_with("-signature") {
            out.extend(body(part)?);
        }
    }
    Some(out.into())
}

fn encoding(part: &ParsedMail<'_>) -> Option<String> {
    Some(part.headers.get_first_value(ENCODING)?.trim().to_ascii_lowercase())
}

/// Returns whether the body of `part` needs no decoding.
fn is_plain(part: &ParsedMail<'_>) -> bool {
    encoding(part).is_none_or(|it| PLAIN_ENCODINGS.contains(&&*it))
}

/// Returns the decoded text of `part`, or `None` if the part is damaged, is not text or has an unknown
/// encoding.
fn body(part: &ParsedMail<'_>) -> Option<Vec<u8>> {
    let is_known =
        is_plain(part) || matches!(encoding(part).as_deref(), Some("base64" | "quoted-printable"));
    let body = part.get_body_raw().ok().filter(|body| is_known && !is_binary(body))?;
    let mut text = with_unix_line_ends(&body).into_owned();
    text.extend((!text.ends_with(b"\n")).then_some(b'\n'));
    Some(text)
}

/// Converts CRLF to LF, but only if every line of `patch` ends in CRLF. Git never writes CRLF in its own
/// header lines, so in that case an editor or a mail program converted the patch.
pub(crate) fn with_unix_line_ends(patch: &[u8]) -> Cow<'_, [u8]> {
    if !split_lines(patch).all(|line| line.ends_with(b"\r\n") || !line.ends_with(b"\n")) {
        return patch.into();
    }
    let unix = split_lines(patch).flat_map(|line| match line.strip_suffix(b"\r\n") {
        Some(text) => [text, b"\n"],
        None => [line, b""],
    });
    unix.flatten().copied().collect()
}
