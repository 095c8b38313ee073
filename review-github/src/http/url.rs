//! Helpers for inspecting URLs and for percent-encoding.

use std::net::IpAddr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

/// Returns the origin and the path of `url`, for use in messages. The query and any credentials are omitted,
/// because some gateways take an API key in the query.
pub fn address(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// Returns whether `url` refers to this machine. This includes the unspecified address (`0.0.0.0` or `::`),
/// because connections to it are local.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost"
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

/// Returns whether a request to `url` would cross a network unencrypted.
pub fn is_unencrypted(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}

/// Returns whether `url` has a user name, a password, or a query that may contain an API key. Every query
/// parameter is suspect except for Azure's `api-version`.
pub fn may_hold_credential(url: &Url) -> bool {
    !url.username().is_empty()
        || url.password().is_some()
        || url.query_pairs().any(|(name, _)| name != "api-version")
}

/// Percent-encodes `text` for use as one path segment or one query value.
pub fn encode_segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Percent-encodes `text` for use in a path. Slashes, such as those in a branch name, are not encoded.
pub fn encode_path(text: &str) -> String {
    encode_segment(text).replace("%2F", "/")
}
