//! The credentials in a text, without the identifiers that are public by design.

use crate::{
    change::{FileDiff, Hunk, Side},
    encoding,
    secrets::{self, AWS_KEY, GOOGLE_KEY, PRIVATE_KEY, Secret},
};

/// How far around an identifier its use is looked for.
const NEARBY_BYTES: usize = 400;
/// The other fields of a Firebase client's configuration, [squeezed](squeezed).
const FIREBASE_FIELDS: [&str; 4] = ["authdomain", "senderid", "firebaseapp", "firebaseoptions"];
/// The addresses from which a browser loads a map.
const MAPS: [&str; 2] = ["maps.googleapis.com/maps/api/js?", "google.com/maps/embed/"];

/// A token, or a whole private key.
pub(super) struct Credential {
    /// Where it starts.
    pub(super) line: u32,
    pub(super) kind: &'static str,
    /// The token, or each line of the key.
    pub(super) parts: Vec<String>,
}

pub(super) fn in_text(text: &str) -> Vec<Credential> {
    let (mut found, mut line, mut at) = (Vec::<Credential>::new(), 1, 0);
    for secret in
        secrets::find(text.as_bytes()).into_iter().filter(|secret| !is_public(text, secret))
    {
        let Secret { range, kind } = secret;
        let between = &text[at..range.start];
        line += between.matches('\n').count() as u32;
        at = range.end;
        let goes_on = |last: &&mut Credential| {
            [last.kind, kind] == [PRIVATE_KEY; 2] && !between.contains("-----")
        };
        match found.last_mut().filter(goes_on) {
            Some(key) => key.parts.push(text[range].into()),
            None => found.push(Credential { line, kind, parts: vec![text[range].into()] }),
        }
    }
    found
}

/// Those that the hunks show of one `side`, changed or not.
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

/// Whether `secret` stands where it is handed to every client, and only names an account.
fn is_public(text: &str, Secret { range, kind }: &Secret) -> bool {
    let before =
        &text[text.floor_char_boundary(range.start.saturating_sub(NEARBY_BYTES))..range.start];
    let after = &text[range.end..text.floor_char_boundary(range.end + NEARBY_BYTES)];
    let is_nearby = |word: &str| [before, after].iter().any(|text| squeezed(text).contains(word));
    match *kind {
        // A key's id is public in a signed request, which does not hold the key's secret.
        AWS_KEY => {
            starts_a_scope(after)
                || (["AWSAccessKeyId=", "AWSAccessKeyId%3D"]
                    .iter()
                    .any(|name| before.ends_with(name))
                    && is_nearby("signature"))
        }
        GOOGLE_KEY => {
            let address = before.rsplit(|c: char| c.is_whitespace() || "\"'".contains(c)).next();
            let is_for_a_map = address.is_some_and(|url| MAPS.iter().any(|map| url.contains(map)));
            is_for_a_map
                || match &*name(before) {
                    "currentkey" | "comgoogleandroidgeoapikey" => true,
                    "apikey" => FIREBASE_FIELDS.into_iter().any(is_nearby),
                    name => name.contains("firebase") && name.ends_with("apikey"),
                }
        }
        _ => false,
    }
}

/// Whether `text` starts with the slash and the date that follow a key's id in a signature.
fn starts_a_scope(text: &str) -> bool {
    let slashes = ["/", "\\/", "%2F", "%2f", "%252F", "%252f"];
    let date = slashes.iter().find_map(|slash| text.strip_prefix(slash)?.get(..8));
    date.is_some_and(|date| date.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The name to which the value after `before` is given, past any markup between the two.
fn name(before: &str) -> String {
    let words = before.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    let is_name = |word: &String| !matches!(&**word, "" | "string" | "key" | "value" | "android");
    words.map(squeezed).find(is_name).unwrap_or_default()
}

/// The letters of `text` in lower case, so that a name is one however it is spelt.
fn squeezed(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}
