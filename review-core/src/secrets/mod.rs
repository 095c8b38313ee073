//! Finds secrets and masks them.
//!
//! A secret is recognised by its published [format](formats), by its [context], or by being a value in an
//! [environment file](env). All three kinds are masked. Only a match by format is reliable enough to be
//! reported as a finding, which can fail a review.

mod context;
mod env;
mod formats;
mod literals;
mod private_key;
mod secret;
mod separator;
mod utf16;

use std::borrow::Cow;

pub(crate) use formats::{AWS_KEY, GOOGLE_KEY, PRIVATE_KEY, find, may_be_in};
pub(crate) use private_key::may_be_key_line;
use secret::MASK_OPENING;
pub(crate) use secret::Secret;

use crate::escapes::Unescaped;

/// The rule that decides which parts of a file are masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Masking {
    /// Mask the secrets that are recognised by their format or their context.
    Secrets,
    /// Also mask the value of every variable. This is for files such as `.env`.
    AllValues,
}

impl Masking {
    /// Returns the masking rule for a file with this lower-case `name`.
    pub(crate) fn for_name(name: &str) -> Self {
        if env::is_env_file(name) { Self::AllValues } else { Self::Secrets }
    }

    /// Returns `bytes` with each secret replaced by a mask, such as `[masked password]`.
    pub(crate) fn bytes(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let mut secrets = self.find(bytes);
        secrets.extend(utf16::find(bytes, |text| self.find(text)));
        replace(bytes, secrets)
    }

    /// Returns the secrets in `text`, in no particular order. They may overlap.
    pub(crate) fn find(self, text: &[u8]) -> Vec<Secret> {
        let mut secrets = formats::find(text);
        secrets.extend(context::find(text, &secrets));
        if self == Self::AllValues {
            secrets.extend(env::values(text));
        }
        secrets
    }

    /// Returns `text` with each secret replaced by a mask.
    pub(crate) fn text(self, text: &str) -> Cow<'_, str> {
        as_text(text, self.bytes(text.as_bytes()))
    }

    /// Returns the lines of the complete `file` that contain secrets, each paired with its masked form.
    ///
    /// A hunk may show too little to recognise a secret. For example, a hunk in the middle of a private key
    /// shows neither the `BEGIN` nor the `END` line. With `Masking::Secrets`, the result is empty unless the
    /// file contains a known token prefix, such as `ghp_`, a private key's label, or UTF-16.
    pub(crate) fn lines_of(self, file: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        if self == Self::Secrets && !may_be_in(file) && !utf16::may_be_in(file) {
            return Vec::new();
        }
        let Cow::Owned(masked) = self.bytes(file) else { return Vec::new() };
        let is_newline = |byte: &u8| *byte == b'\n';
        let lines = file.split(is_newline).zip(masked.split(is_newline));
        let hidden = lines.filter(|(line, masked)| line != masked);
        hidden.map(|(line, masked)| (line.into(), masked.into())).collect()
    }
}

/// Masks the secrets in `text`. Use this for text that is not the content of a file.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    Masking::Secrets.text(text)
}

/// Masks the secrets that have a published format, such as GitHub's `ghp_…` tokens, even if they are written
/// with escape sequences. If `text` is valid JSON, so is the result.
pub(crate) fn mask_escaped(text: &str) -> Cow<'_, str> {
    let plain = Unescaped::new(text);
    let in_the_original = |Secret { range, kind }| Secret { range: plain.source_of(range), kind };
    let secrets = formats::find(plain.as_bytes()).into_iter().map(in_the_original);
    as_text(text, replace(text.as_bytes(), secrets.collect()))
}

/// Returns whether `bytes` may contain a secret. This is a fast test without false negatives: `false` means
/// that [`mask`] would change nothing.
pub(crate) fn may_mask(bytes: &[u8]) -> bool {
    may_be_in(bytes) || utf16::may_be_in(bytes) || !context::find(bytes, &[]).is_empty()
}

/// Returns the kind of one secret that was masked, such as `password`. `original` is the text before masking,
/// and `shown` is the text after it. Masks that `original` already contained are ignored.
pub(crate) fn masked_kind(original: &str, shown: &str) -> Option<&'static str> {
    let masks = |text: &str, kind: &str| text.matches(&format!("{MASK_OPENING}{kind}]")).count();
    let mut kinds = formats::kinds().chain(context::KINDS).chain([env::VALUE]);
    let is_changed = original != shown && shown.contains(MASK_OPENING);
    let is_new = |kind: &&str| masks(shown, kind) > masks(original, kind);
    // No count grows if a value in an environment file contains the text of a mask, and is replaced as a whole.
    is_changed.then(|| kinds.find(is_new).unwrap_or(env::VALUE))
}

/// Returns whether `text` contains neither a secret nor a mask, such as `[masked password]`.
pub(crate) fn has_no_secret_or_mask(text: &str) -> bool {
    !text.contains(MASK_OPENING) && matches!(mask(text), Cow::Borrowed(_))
}

/// Replaces each of the `secrets` with a mask. Overlapping secrets share one mask, with the kind of the
/// first.
fn replace(bytes: &[u8], mut secrets: Vec<Secret>) -> Cow<'_, [u8]> {
    if secrets.is_empty() {
        return bytes.into();
    }
    secrets.sort_by_key(|secret| secret.range.start);
    let (mut masked, mut at) = (Vec::with_capacity(bytes.len()), 0);
    for Secret { range, kind } in secrets {
        if range.start >= at {
            masked.extend_from_slice(&bytes[at..range.start]);
            masked.extend([MASK_OPENING, kind, "]"].concat().bytes());
        }
        at = at.max(range.end);
    }
    masked.extend_from_slice(&bytes[at..]);
    masked.into()
}

/// Converts `masked`, the result of masking `original`, to text. Borrows `original` if nothing was masked.
fn as_text<'a>(original: &'a str, masked: Cow<'_, [u8]>) -> Cow<'a, str> {
    match masked {
        Cow::Borrowed(_) => original.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}
