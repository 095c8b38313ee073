use super::{Globs, Unreadable, unreadable::decode, yaml::Mapping};
use crate::{
    finding::{FailOn, Severity},
    settings::Settings,
};

const KEYS: [&str; 8] = [
    super::yaml::TABLE,
    "excluded_paths",
    "excluded_labels",
    "excluded_authors",
    "max_diff_bytes",
    "request_changes_threshold",
    "fail_on",
    "author_cannot_dismiss",
];

/// A repository's `config.yaml`. It has no way to name a reviewer or to loosen a limit.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    excluded_paths: Vec<String>,
    exempt_paths: Vec<(String, Vec<String>)>,
    excluded_labels: Vec<String>,
    excluded_authors: Vec<String>,
    max_diff_bytes: Option<usize>,
    request_changes_threshold: Option<FailOn>,
    fail_on: Option<FailOn>,
    author_cannot_dismiss: Option<FailOn>,
    unknown_keys: Vec<String>,
}

impl Policy {
    /// The largest policy file: 32 KiB.
    pub const MAX_BYTES: usize = 32 << 10;

    /// Reads a policy. One bad value drops it whole.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let mut keys = Mapping::parse(decode(bytes, Self::MAX_BYTES)?, &KEYS)?;
        let bytes = |value: String| {
            let bytes = value.parse().ok().filter(|&bytes| bytes > 0);
            bytes.ok_or(Unreadable(format!(
                "max_diff_bytes is {value:?}, not a positive whole number"
            )))
        };
        let policy = Self {
            excluded_paths: keys.list("excluded_paths"),
            exempt_paths: std::mem::take(&mut keys.table),
            excluded_labels: keys.list("excluded_labels"),
            excluded_authors: keys.list("excluded_authors"),
            max_diff_bytes: keys.scalar("max_diff_bytes").map(bytes).transpose()?,
            request_changes_threshold: threshold(&mut keys, "request_changes_threshold")?,
            fail_on: threshold(&mut keys, "fail_on")?,
            author_cannot_dismiss: threshold(&mut keys, "author_cannot_dismiss")?,
            unknown_keys: keys.warnings("a repository setting"),
        };
        Globs::new(&policy.excluded_paths)?;
        policy.exempt_paths.iter().try_for_each(|(_, paths)| Globs::new(paths).map(drop))?;
        Ok(policy)
    }

    /// Narrows `settings`, and returns a warning for each part of the policy that was ignored.
    pub fn narrow(&self, settings: &mut Settings) -> Vec<String> {
        let mut ignored = self.unknown_keys.clone();
        settings.excluded_paths.extend_from_slice(&self.excluded_paths);
        for (check, paths) in &self.exempt_paths {
            settings.exempt_paths.entry(check.clone()).or_default().extend_from_slice(paths);
        }
        settings.excluded_labels.extend_from_slice(&self.excluded_labels);
        settings.excluded_authors.extend_from_slice(&self.excluded_authors);
        match self.max_diff_bytes {
            Some(bytes) if bytes > settings.max_diff_bytes => {
                ignored.push("max_diff_bytes can only be lowered, and is ignored".into())
            }
            Some(bytes) => settings.max_diff_bytes = bytes,
            None => {}
        }
        let mut tighten = |key: &str, ours: Option<FailOn>, operators: FailOn| {
            let ours = ours.unwrap_or(operators);
            let stricter = ours.or_from(operators.threshold());
            if stricter != ours {
                ignored.push(format!("{key} can only be made stricter, and is ignored"));
            }
            stricter
        };
        let operators = FailOn::Nothing.or_from(settings.request_changes_threshold);
        settings.request_changes_threshold =
            tighten("request_changes_threshold", self.request_changes_threshold, operators)
                .threshold();
        settings.fail_on = tighten("fail_on", self.fail_on, settings.fail_on);
        settings.author_cannot_dismiss = tighten(
            "author_cannot_dismiss",
            self.author_cannot_dismiss,
            settings.author_cannot_dismiss,
        );
        ignored
    }

    /// The severity from which the repository wants a finding to fail any flow.
    pub(crate) fn fail_on(&self) -> Option<Severity> {
        self.fail_on?.threshold()
    }
}

/// A severity, or `never` or `none` for no threshold at all.
fn threshold(keys: &mut Mapping, key: &str) -> Result<Option<FailOn>, Unreadable> {
    let parse = |word: String| match word.eq_ignore_ascii_case("never") {
        true => Ok(FailOn::Nothing),
        false => word.parse().map_err(|error| Unreadable(format!("{key}: {error}"))),
    };
    keys.scalar(key).map(parse).transpose()
}
