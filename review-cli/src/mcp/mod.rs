//! Serves reviews to a coding agent, by the Model Context Protocol.
//!
//! The caller wrote the change, so it chooses no reviewer, setting, base or path, and it can neither
//! dismiss a finding nor edit a file.

mod captured;
mod handler;
mod jobs;
mod progress;
mod roots;
mod server;
mod tools;

pub use server::Server;
