//! Lets the targets in `fuzz/` answer requests from memory, which is many times faster than a server.

use std::sync::OnceLock;

use reqwest::{Method, Response, Url, header::HeaderMap};

/// Once this is set, it answers every request of the process, and nothing is sent.
pub static SERVER: OnceLock<fn(&Method, &Url, &HeaderMap) -> Response> = OnceLock::new();
