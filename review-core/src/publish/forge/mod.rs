//! A pull request on a forge: the trait that an adapter implements, and the source built on it.

mod anchors;
mod error;
mod interface;
mod limits;
mod pull;
mod source;

pub use anchors::Anchors;
pub use error::{ForgeError, ForgeErrorKind};
pub use interface::{Access, Forge};
pub use limits::Limits;
pub use pull::{MAX_OTHERS, Pull, other_numbers};
