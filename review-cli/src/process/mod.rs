//! Reviewers and repairers that are programs.
//!
//! None gets a shell or a forge's token. Each runs in a process group of its own, which ends when
//! the program does, on a timeout, and when its future is dropped.
//!
//! ```
//! use review_cli::process::{Command, Environment};
//!
//! let reviewer = Command::new("llm --model local".parse()?, Environment::inherit());
//! # Ok::<(), review_cli::process::InvalidCommandLine>(())
//! ```

mod claude;
mod codex;
mod command;
mod environment;
mod export;
mod group;
mod launcher;
mod program;
mod repairer;
mod runner;
mod scratch;

pub use claude::Claude;
pub use codex::Codex;
pub use command::Command;
pub use environment::Environment;
pub use export::Export;
pub use program::{CommandLine, InvalidCommandLine};
pub use repairer::CommandRepairer;
