//! Runs a change's tests in bubblewrap, or in a container through Podman or Docker.
//!
//! Those programs do the isolating. This module chooses what they show to a command, enforces the [`Limits`],
//! and keeps the copies of the change apart. Start with [`LocalSandbox`].
//!
//! ```
//! use review_cli::{process::Environment, sandbox::LocalSandbox};
//!
//! let sandbox = LocalSandbox::bubblewrap(Environment::inherit())
//!     .work_tree("/home/me/project")
//!     .read("/opt/test-data")
//!     .with_hint("Run one test with `make test NAME=…`.");
//! ```

mod bubblewrap;
mod canary;
mod container;
mod files;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod host;
mod launcher;
mod layout;
mod limits;
mod local;
mod private_files;
mod project;
mod run;
mod toolchains;
mod tree;
mod usage;

pub use limits::Limits;
pub use local::LocalSandbox;
