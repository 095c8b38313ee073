//! The repository and the settings that are served.

use crate::{
    app::{Config, Error},
    git::Repository,
};

/// The server for one repository.
pub struct Server {
    pub(super) config: Config,
    pub(super) repository: Repository,
    pub(super) base: Option<String>,
}

impl Server {
    /// Reviews the repository of the current folder, as `config` says.
    pub fn new(config: Config) -> Result<Self, Error> {
        config.settings()?;
        config.reviewer(&config.options.reviewer)?;
        Ok(Self { repository: config.repository()?, config, base: None })
    }

    /// Measures branches from `revision`, instead of from the default branch.
    #[must_use]
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("repository", &self.repository).finish_non_exhaustive()
    }
}
