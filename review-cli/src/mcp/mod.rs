//! A Model Context Protocol (MCP) server that lets a coding agent request reviews. Start with [`Server`].
//!
//! The calling agent wrote the change under review. So it cannot choose the reviewer, the settings, the base
//! or which paths are reviewed. It also cannot dismiss a finding or edit a file.

mod captured;
mod handler;
mod jobs;
mod progress;
mod roots;
mod server;
mod tools;

pub use server::Server;
