use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fmt,
    path::{Path, PathBuf},
};

use crate::tokens;

const GITHUB_TOKEN_PREFIXES: [&str; 6] = ["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"];

/// The variables that a program is started with, and the folder that its name is relative to.
///
/// A forge's credentials, `REVIEW_HEADER` and the relative entries of `PATH` are never passed on.
/// `TMPDIR` says where exports are written.
#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    folder: Option<PathBuf>,
}

impl Environment {
    /// This process's variables and current folder.
    pub fn inherit() -> Self {
        Self { variables: env::vars_os().collect(), folder: env::current_dir().ok() }
    }

    /// No variables, not even `PATH`, and no folder.
    pub fn empty() -> Self {
        Self::default()
    }

    /// The same, with `name` set to `value`.
    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// The same, for an operator who stands in the absolute `folder`. No reviewer runs there.
    #[must_use]
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        self.folder.as_deref().filter(|folder| folder.is_absolute())
    }

    pub(super) fn get(&self, name: &str) -> Option<&OsStr> {
        let is_named =
            |key: &OsStr| if cfg!(windows) { key.eq_ignore_ascii_case(name) } else { key == name };
        self.variables
            .iter()
            .find(|(key, value)| is_named(key) && !value.is_empty())
            .map(|(_, value)| &**value)
    }

    pub(crate) fn without(mut self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        self.variables.retain(|name, _| !is_unwanted(&name.to_string_lossy()));
        self
    }

    /// The absolute entries of `PATH`. Any other would mean whatever folder a program runs in.
    pub(super) fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        self.get("PATH")
            .into_iter()
            .flat_map(env::split_paths)
            .filter(|folder| folder.is_absolute())
    }

    pub(super) fn temp_folder(&self) -> PathBuf {
        let named = ["TMPDIR", "TEMP"].into_iter().filter_map(|name| self.get(name)).map(Path::new);
        named.into_iter().find(|folder| folder.is_absolute()).unwrap_or(Path::new("/tmp")).into()
    }

    /// What a program may see.
    pub(super) fn passed_on(&self) -> BTreeMap<OsString, OsString> {
        let holders = tokens::holders(&self.variables, |name| {
            is_github_credential(name) || tokens::is_of_other_forges(name)
        });
        let mut variables = self.variables.clone();
        variables.retain(|name, value| {
            !holders.contains(&name)
                && !holds_github_token(&value.to_string_lossy())
                && !name.eq_ignore_ascii_case("REVIEW_HEADER")
                && !name.eq_ignore_ascii_case("PATH")
        });
        // An empty `PATH` would mean the current folder.
        let path = env::join_paths(self.search_path()).ok().filter(|path| !path.is_empty());
        variables.extend(path.map(|path| ("PATH".into(), path)));
        variables
    }

    /// `text` without the values of variables that are named like secrets.
    ///
    /// What the program was `told` is spared: a `CACHE_KEY` may be the commit id that it has to repeat.
    pub(super) fn mask(&self, text: &str, told: &str) -> String {
        let mut secrets = tokens::values(&self.variables, tokens::is_secret);
        secrets.retain(|secret| !told.contains(secret));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.into(), |text, secret| {
            review_core::text::without_secret(&text, secret, "[secret]")
        })
    }

    /// How many bytes at the start of `text` may be the end of a secret whose start was cut off.
    pub(super) fn split_secret(&self, text: &[u8]) -> usize {
        let secrets = tokens::values(&self.variables, tokens::is_secret);
        let ends = secrets.iter().flat_map(|it| (0..it.len()).map(|at| &it.as_bytes()[at..]));
        ends.filter(|end| text.starts_with(end)).map(<[u8]>::len).max().unwrap_or(0)
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("names", &self.variables.keys()).finish_non_exhaustive()
    }
}

fn is_github_credential(name: &str) -> bool {
    tokens::has_word(name, &["GITHUB", "GH", "GHE", "ACTIONS"]) && tokens::is_secret(name)
}

fn holds_github_token(value: &str) -> bool {
    let mut words = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| {
        word.len() >= 30 && GITHUB_TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
    })
}
