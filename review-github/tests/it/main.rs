//! The library against a fake GitHub.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod auth;
mod carried;
mod commits;
mod exactly_once;
mod http;
mod inert_text;
mod publishing;
mod reruns;
mod source;
mod stored;
mod story;
mod support;
mod webhook;
