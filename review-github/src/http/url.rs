//! Reads and builds URLs.

use std::net::IpAddr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

/// `url` without its query, where some gateways want a key. It is safe to show.
pub fn address(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// Whether `url` is on this machine. A connection to the unspecified address stays on it too.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost"
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

/// Whether a request to `url` would cross a network unencrypted.
pub fn is_unencrypted(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}

/// Whether `url` has a user name, a password, or a query that may hold a key. Only Azure's
/// `api-version` is known to hold none.
pub fn may_hold_credential(url: &Url) -> bool {
    !url.username().is_empty()
        || url.password().is_some()
        || url.query_pairs().any(|(name, _)| name != "api-version")
}

/// `text` as one segment of a path, or as one value in a query.
pub fn encode_segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `text` as part of a path. Slashes stay, as in a branch's name.
pub fn encode_path(text: &str) -> String {
    encode_segment(text).replace("%2F", "/")
}
