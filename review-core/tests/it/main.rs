//! The core's behaviour, through its public API.

#![allow(clippy::unwrap_used, clippy::disallowed_methods, clippy::disallowed_types)]

#[allow(dead_code, unused_imports)]
mod support;

mod gate;
mod host;
mod single;
