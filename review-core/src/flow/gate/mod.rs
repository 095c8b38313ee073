//! The specialist gate: stage 1, verification, stage 2, and the final guard.

mod options;
mod previous;
mod routing;
mod stages;

pub use options::Gate;
