#[cfg(feature = "git")]
pub(crate) mod capture;
#[cfg(any(feature = "endpoints", feature = "process"))]
pub(crate) mod memory;
#[cfg(feature = "git")]
pub(crate) mod repo;
#[cfg(all(feature = "process", unix))]
pub(crate) mod sandbox;
#[cfg(any(feature = "endpoints", feature = "process"))]
pub(crate) mod server;
