//! The local side of a review.

#[cfg(feature = "endpoints")]
pub mod endpoint;
#[cfg(feature = "git")]
pub mod git;
#[cfg(feature = "github")]
pub mod github;
#[cfg(feature = "process")]
pub mod process;
mod recordings;
mod timer;

pub use recordings::RecordingFolder;
pub use timer::TokioTimer;
