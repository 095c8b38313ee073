//! How a command ends.

/// Anything that ends the command early.
pub(crate) type Failure = Box<dyn std::error::Error>;
/// An exit code, or why the command ended early.
pub(crate) type Exit = Result<u8, Failure>;

pub(crate) const NOTHING_RAN: u8 = 2;
pub(crate) const BLOCKED: u8 = 3;
