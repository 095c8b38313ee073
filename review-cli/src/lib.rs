//! The local side of a review.

mod timer;

pub use timer::TokioTimer;
