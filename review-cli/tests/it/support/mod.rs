#[cfg(feature = "git")]
pub(crate) mod capture;
#[cfg(feature = "git")]
pub(crate) mod repo;
