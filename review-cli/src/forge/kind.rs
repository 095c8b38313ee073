//! The supported kinds of forge, and the formats of their URLs and pull request names.

use std::fmt;

use reqwest::Url;

/// The software that a [`Site`](super::Site) runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// GitLab.
    #[cfg(feature = "gitlab")]
    Gitlab,
    /// Gitea or Forgejo.
    #[cfg(feature = "gitea")]
    Gitea,
}

/// The formats of one forge's URLs and pull request names.
pub(super) struct Dialect {
    pub(super) name: &'static str,
    /// The path of the API, relative to the site's root.
    pub(super) api: &'static str,
    /// The character between the repository and the number in a short name, such as the `#` in `acme/shop#7`.
    pub(super) sign: char,
    /// The text between the repository and the number in a pull request's URL.
    pub(super) page: &'static str,
    /// Whether a repository's name can have more than two parts, as in `acme/web/shop`.
    has_subgroups: bool,
}

impl Kind {
    const ALL: &[Self] = &[
        #[cfg(feature = "gitlab")]
        Self::Gitlab,
        #[cfg(feature = "gitea")]
        Self::Gitea,
    ];

    /// Recognises the kind of forge from the end of its API's `url`, such as `/api/v4` for GitLab.
    pub(crate) fn of_api(url: &str) -> Option<Self> {
        let url = url.trim().trim_end_matches('/');
        Self::ALL.iter().copied().find(|kind| url.ends_with(kind.dialect().api))
    }

    /// Returns the kind of forge whose pull request URLs have the same form as `url`.
    pub fn of_pull_request(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok()?;
        Self::ALL.iter().copied().find(|kind| kind.split_pull_request_path(url.path()).is_some())
    }

    pub(super) fn dialect(self) -> Dialect {
        match self {
            #[cfg(feature = "gitlab")]
            Self::Gitlab => Dialect {
                name: "GitLab",
                api: "/api/v4",
                sign: '!',
                page: "/-/merge_requests/",
                has_subgroups: true,
            },
            #[cfg(feature = "gitea")]
            Self::Gitea => Dialect {
                name: "Gitea",
                api: "/api/v1",
                sign: '#',
                page: "/pulls/",
                has_subgroups: false,
            },
        }
    }

    /// Splits the path of a pull request's URL into the repository's path and the number. Anything after the
    /// number, such as `/files`, is ignored.
    pub(super) fn split_pull_request_path(self, path: &str) -> Option<(&str, u32)> {
        let page = self.dialect().page;
        let mut starts =
            (0..path.len()).rev().filter(|&at| path.as_bytes()[at..].starts_with(page.as_bytes()));
        starts
            .find_map(|at| Some((&path[..at], number(path[at + page.len()..].split('/').next()?)?)))
    }

    /// Returns whether `path` is a valid repository name on this kind of forge.
    pub(super) fn is_repository(self, path: &str) -> bool {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let depth = path.split('/').count();
        path.split('/').all(is_name) && (depth == 2 || depth > 2 && self.dialect().has_subgroups)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.dialect().name)
    }
}

/// Parses a pull request's number, which must be positive.
pub(super) fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&number| number > 0)
}
