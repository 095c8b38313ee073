use std::{fmt, str::FromStr};

use reqwest::Url;

use crate::Error;

/// A repository's name: `OWNER/REPO`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepositoryName {
    owner: String,
    name: String,
}

/// A pull request's name, read from `OWNER/REPO#N` or from its URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PullRequestId {
    repository: RepositoryName,
    number: u32,
    host: Option<String>,
}

impl RepositoryName {
    /// The user or organisation.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// The part after the slash.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl PullRequestId {
    /// Pull request `number` of `repository`.
    pub fn new(repository: RepositoryName, number: u32) -> Self {
        Self { repository, number, host: None }
    }

    /// The base repository.
    pub fn repository(&self) -> &RepositoryName {
        &self.repository
    }

    /// Its number.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The host, if it was read from a URL. It never decides where a token is sent: compare it
    /// with [`GitHub::serves`](crate::GitHub::serves).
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
