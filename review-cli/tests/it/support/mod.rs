#[cfg(feature = "git")]
pub(crate) mod capture;
#[cfg(any(feature = "endpoints", feature = "process"))]
pub(crate) mod clock;
#[cfg(any(feature = "endpoints", feature = "git", feature = "process"))]
#[path = "../../../../review-github/tests/it/support/fake/mod.rs"]
pub(crate) mod fake_github;
#[cfg(any(feature = "endpoints", feature = "process"))]
pub(crate) mod memory;
#[cfg(feature = "git")]
pub(crate) mod repo;
#[cfg(all(feature = "process", unix))]
pub(crate) mod sandbox;
#[cfg(all(any(feature = "git", feature = "process"), unix))]
pub(crate) mod script;
#[cfg(any(feature = "endpoints", feature = "process"))]
pub(crate) mod server;
