//! The software that a forge runs, and how it spells things.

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

/// How a forge spells things.
pub(super) struct Dialect {
    pub(super) name: &'static str,
    pub(super) api: &'static str,
    /// What stands between a repository and a number, in a name and in a URL.
    pub(super) sign: char,
    pub(super) page: &'static str,
    has_subgroups: bool,
}

impl Kind {
    const ALL: &[Self] = &[
        #[cfg(feature = "gitlab")]
        Self::Gitlab,
        #[cfg(feature = "gitea")]
        Self::Gitea,
    ];

    /// The kind whose API `url` is, by the end of its path.
    pub(crate) fn of_api(url: &str) -> Option<Self> {
        let url = url.trim().trim_end_matches('/');
        Self::ALL.iter().copied().find(|kind| url.ends_with(kind.dialect().api))
    }

    /// The kind that has pull requests at a `url` like this.
    pub fn of_pull_request(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok()?;
        Self::ALL.iter().copied().find(|kind| kind.split_page(url.path()).is_some())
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

    /// What stands before the number in a pull request's `path`, and the number. A tab may follow it.
    pub(super) fn split_page(self, path: &str) -> Option<(&str, u32)> {
        let page = self.dialect().page;
        let mut starts =
            (0..path.len()).rev().filter(|&at| path.as_bytes()[at..].starts_with(page.as_bytes()));
        starts
            .find_map(|at| Some((&path[..at], number(path[at + page.len()..].split('/').next()?)?)))
    }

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

pub(super) fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&number| number > 0)
}
