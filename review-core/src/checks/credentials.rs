//! Finds credentials in text, and ignores identifiers that are public by design, such as a Firebase API key.

use crate::{
    change::{FileDiff, Hunk, Side},
    encoding,
    secrets::{self, AWS_KEY, GOOGLE_KEY, PRIVATE_KEY, Secret},
};

/// How many bytes before and after a possible credential are searched for signs that it is public by design.
const NEARBY_BYTES: usize = 400;
/// The field names that appear next to `apiKey` in a Firebase client configuration, in the form that
/// [`lowercase_letters`] returns.
const FIREBASE_FIELDS: [&str; 4] = ["authdomain", "senderid", "firebaseapp", "firebaseoptions"];
/// The URLs from which a browser loads Google Maps. An API key in such a URL is public.
const MAP_URLS: [&str; 2] = ["maps.googleapis.com/maps/api/js?", "google.com/maps/embed/"];

/// A token, or a complete private key.
pub(super) struct Credential {
    /// The line on which the credential starts.
    pub(super) line: u32,
    pub(super) kind: &'static str,
    /// The token as a single part, or one part for each line of a private key.
    pub(super) parts: Vec<String>,
}

/// Returns the credentials in `text`, in order.
pub(super) fn in_text(text: &str) -> Vec<Credential> {
    let (mut found, mut line, mut at) = (Vec::<Credential>::new(), 1, 0);
    for secret in
        secrets::find(text.as_bytes()).into_iter().filter(|secret| !is_public(text, secret))
    {
        let Secret { range, kind } = secret;
        let between = &text[at..range.start];
        line += between.matches('\n').count() as u32;
        at = range.end;
        let continues_key = |last: &&mut Credential| {
            [last.kind, kind] == [PRIVATE_KEY; 2] && !between.contains("-----")
        };
        match found.last_mut().filter(continues_key) {
            Some(key) => key.parts.push(text[range].into()),
            None => found.push(Credential { line, kind, parts: vec![text[range].into()] }),
        }
    }
    found
}

/// Returns the credentials on one `side` of the file's hunks, including those on unchanged lines.
pub(super) fn in_diff(file: &FileDiff, side: Side) -> Vec<Credential> {
    if !file.hunks().iter().flat_map(Hunk::lines).any(|line| secrets::may_be_in(line.text)) {
        return Vec::new();
    }
    let (mut text, mut numbers) = (String::new(), Vec::new());
    for line in file.hunks().iter().flat_map(Hunk::lines) {
        if let Some(number) = line.number(side) {
            text.extend([&encoding::escaped(line.text), "\n"]);
            numbers.push(number);
        }
    }
    let numbered =
        |found: Credential| Credential { line: numbers[found.line as usize - 1], ..found };
    in_text(&text).into_iter().map(numbered).collect()
}

/// Returns whether the secret that was found in `text` is used in a way that is public by design: every
/// client receives the value, and it only identifies an account.
fn is_public(text: &str, Secret { range, kind }: &Secret) -> bool {
    let before =
        &text[text.floor_char_boundary(range.start.saturating_sub(NEARBY_BYTES))..range.start];
    let after = &text[range.end..text.floor_char_boundary(range.end + NEARBY_BYTES)];
    let is_nearby =
        |word: &str| [before, after].iter().any(|text| lowercase_letters(text).contains(word));
    match *kind {
        // A signed AWS request exposes the key's id, but not the secret key.
        AWS_KEY => {
            starts_with_signing_scope(after)
                || (["AWSAccessKeyId=", "AWSAccessKeyId%3D"]
                    .iter()
                    .any(|name| before.ends_with(name))
                    && is_nearby("signature"))
        }
        GOOGLE_KEY => {
            let address = before.rsplit(|c: char| c.is_whitespace() || "\"'".contains(c)).next();
            let is_for_a_map =
                address.is_some_and(|url| MAP_URLS.iter().any(|map| url.contains(map)));
            is_for_a_map
                || match &*assigned_name(before) {
                    "currentkey" | "comgoogleandroidgeoapikey" => true,
                    "apikey" => FIREBASE_FIELDS.into_iter().any(is_nearby),
                    name => name.contains("firebase") && name.ends_with("apikey"),
                }
        }
        _ => false,
    }
}

/// Returns whether `text` starts with the slash and the date that follow the key id in a signed AWS request.
fn starts_with_signing_scope(text: &str) -> bool {
    let slashes = ["/", "\\/", "%2F", "%2f", "%252F", "%252f"];
    let date = slashes.iter().find_map(|slash| text.strip_prefix(slash)?.get(..8));
    date.is_some_and(|date| date.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Returns the name that a value is assigned to, given the text `before` the value. XML markup between the
/// name and the value is skipped.
fn assigned_name(before: &str) -> String {
    let words = before.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    let is_name = |word: &String| !matches!(&**word, "" | "string" | "key" | "value" | "android");
    words.map(lowercase_letters).find(is_name).unwrap_or_default()
}

/// Returns only the letters of `text`, in lower case, so that `apiKey` and `API_KEY` compare equal.
fn lowercase_letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}
