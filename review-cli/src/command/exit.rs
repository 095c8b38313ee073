//! The exit codes and result types of the subcommands.

/// Any error that ends the command early.
pub(crate) type Failure = Box<dyn std::error::Error>;
/// The result of a subcommand: its exit code, or the error that ended it early.
pub(crate) type Exit = Result<u8, Failure>;

/// The exit code for an error in the usage, the configuration or a precondition.
pub(crate) const NOTHING_RAN: u8 = 2;
/// The exit code for a review that did not finish.
pub(crate) const BLOCKED: u8 = 3;
