//! Model-driven code review that a merge can rest on.

pub mod change;
pub mod finding;
pub mod flow;
pub mod guidance;
pub mod prompt;
pub mod report;
pub mod reviewer;
pub mod source;
pub mod text;
mod time;
pub mod workspace;

pub use async_trait::async_trait;
pub use flow::{Review, Settings};
pub use report::{Outcome, Verdict};
pub use time::Timer;
