//! Parses and formats the names of repositories and pull requests.

use std::{fmt, str::FromStr};

use reqwest::Url;

use crate::Error;

/// The name of a GitHub repository, in the form `OWNER/REPO`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepositoryName {
    owner: String,
    name: String,
}

/// Identifies a pull request. Parse it from `OWNER/REPO#N` or from the pull request's URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PullRequestId {
    repository: RepositoryName,
    number: u32,
    host: Option<String>,
}

impl RepositoryName {
    /// Returns the user or organisation that owns the repository.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// Returns the repository's name without the owner.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl PullRequestId {
    /// Creates the id of pull request `number` in `repository`.
    pub fn new(repository: RepositoryName, number: u32) -> Self {
        Self { repository, number, host: None }
    }

    /// Returns the repository that the pull request would be merged into.
    pub fn repository(&self) -> &RepositoryName {
        &self.repository
    }

    /// Returns the number of the pull request.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Returns the host, if this id was parsed from a URL.
    ///
    /// The host never determines where requests and tokens are sent. Use
    /// [`GitHub::serves`](crate::GitHub::serves) to check that a client is for this host.
    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    fn from_url(url: &Url) -> Option<Self> {
        let mut names = url.path_segments()?;
        let (owner, name, pull, number) =
            (names.next()?, names.next()?, names.next()?, names.next()?);
        let id = Self::from_parts(&format!("{owner}/{name}"), number).filter(|_| pull == "pull")?;
        Some(Self { host: url.host_str().map(str::to_owned), ..id })
    }

    fn from_parts(repository: &str, number: &str) -> Option<Self> {
        // GraphQL takes the number as a signed 32-bit integer.
        let number = number.parse::<i32>().ok().filter(|&number| number > 0)?;
        Some(Self::new(repository.parse().ok()?, number.unsigned_abs()))
    }
}

impl FromStr for RepositoryName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        };
        match text.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                Ok(Self { owner: owner.into(), name: name.into() })
            }
            _ => Err(Error::Invalid("a repository is named as OWNER/REPO".into())),
        }
    }
}

impl FromStr for PullRequestId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let id = match Url::parse(text) {
            Ok(url) => Self::from_url(&url),
            Err(_) => text
                .split_once('#')
                .and_then(|(repository, number)| Self::from_parts(repository, number)),
        };
        id.ok_or_else(|| {
            Error::Invalid(
                "a pull request is named as OWNER/REPO#N or https://HOST/OWNER/REPO/pull/N".into(),
            )
        })
    }
}

impl fmt::Display for RepositoryName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

impl fmt::Display for PullRequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repository, self.number)
    }
}
