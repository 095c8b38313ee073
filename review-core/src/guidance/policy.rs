//! Parses a repository's policy, which can exclude code from the review and make less severe findings fail
//! the review.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::{
    Globs, Unreadable, globs,
    unreadable::decode,
    yaml::{self, Mapping},
};
use crate::{
    encoding,
    finding::{FailOn, Severity},
    settings::Settings,
};

/// The policy keys for which an invalid value stops the review. Ignoring such a value could send excluded
/// code to a model, or let a change pass when the team's threshold should have failed it.
const STRICT_KEYS: [&str; 6] = [
    "excluded_paths",
    "excluded_labels",
    "excluded_authors",
    "request_changes_threshold",
    "fail_on",
    "author_cannot_dismiss",
];
/// The keys for which an invalid value is ignored with a warning.
const LENIENT_KEYS: [&str; 2] = [yaml::TABLE_KEY, "max_diff_bytes"];
/// Keys that people write by mistake for `excluded_paths`. Misspellings are detected separately, by edit
/// distance.
const EXCLUDED_PATHS_SYNONYMS: [&str; 7] = [
    "exclude",
    "excludes",
    "excluded",
    "ignore",
    "ignore_paths",
    "ignored_paths",
    "excluded_files",
];

/// A repository's review policy, usually read from `.review/config.yaml`.
///
/// A policy can exclude changes from review and make the operator's settings stricter. It cannot choose a
/// reviewer or raise a limit.
///
/// Its keys are `excluded_paths`, `exempt_paths`, `excluded_labels`, `excluded_authors`, `max_diff_bytes`,
/// `fail_on`, `request_changes_threshold` and `author_cannot_dismiss`. Each has the meaning of the field of
/// [`Settings`](crate::Settings) with that name. The type's JSON Schema describes these keys.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(default)]
pub struct Policy {
    /// Patterns of paths that are not reviewed, and that no reviewer can read. They are added to the
    /// operator's patterns.
    excluded_paths: Vec<String>,
    /// For each check, patterns of paths in which its findings do not count, as in
    /// `{credentials: [tests/keys/]}`. They are added to the operator's patterns.
    #[schemars(with = "BTreeMap<String, Vec<String>>", skip_serializing_if = "Vec::is_empty")]
    exempt_paths: Vec<(String, Vec<String>)>,
    /// Pull requests with one of these labels are skipped. The labels are added to the operator's labels.
    excluded_labels: Vec<String>,
    /// Pull requests by one of these logins are skipped. The logins are added to the operator's logins.
    excluded_authors: Vec<String>,
    /// The most bytes of diff in one request to a model. A value above the operator's is ignored. Default:
    /// the operator's value.
    max_diff_bytes: Option<usize>,
    /// The review is posted as a request for changes if a finding has at least this severity. A severity
    /// above the operator's is ignored. Default: the operator's value.
    #[schemars(with = "Option<Severity>")]
    request_changes_threshold: Option<FailOn>,
    /// The lowest severity of a finding that fails the review, also in the gate and the loop. A severity
    /// above the operator's is ignored. Default: the operator's value.
    #[schemars(with = "Option<Severity>")]
    fail_on: Option<FailOn>,
    /// The lowest severity that a pull request's author cannot dismiss, unless the author is an admin. A
    /// severity above the operator's is ignored. Default: the operator's value.
    #[schemars(with = "Option<Severity>")]
    author_cannot_dismiss: Option<FailOn>,
    #[schemars(skip)]
    unknown_key_warnings: Vec<String>,
    /// Messages about invalid values that are ignored. The review continues without those values.
    #[schemars(skip)]
    pub(super) minor_errors: Vec<String>,
    /// Messages about errors that stop the review, such as invalid YAML or an invalid value for one of
    /// `STRICT_KEYS`.
    #[schemars(skip)]
    pub(super) blocking_errors: Vec<String>,
}

impl Policy {
    /// The maximum size of a policy file: 32 KiB.
    pub const MAX_BYTES: usize = 32 << 10;

    /// Parses the contents of a policy file.
    ///
    /// # Errors
    ///
    /// Fails if the file is not valid YAML, or if an exclusion or a severity threshold is invalid. Any other
    /// invalid value is ignored, and [`narrow`](Self::narrow) returns a warning about it.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let policy = Self::parse_leniently(bytes);
        if policy.blocking_errors.is_empty() {
            Ok(policy)
        } else {
            Err(Unreadable(policy.blocking_errors.join("; ")))
        }
    }

    /// Parses a policy without failing. Stores every valid value, and records an error for each invalid
    /// value.
    pub(super) fn parse_leniently(bytes: &[u8]) -> Self {
        let (mut policy, bytes) = (Self::default(), encoding::decode_utf16(bytes));
        match decode(&bytes, Self::MAX_BYTES) {
            Ok(text) => policy.read(text),
            Err(error) => policy.blocking_errors.push(error.0),
        }
        policy
    }

    /// Reads the policy from its YAML `text`. If the file does not parse as a whole, parses each top-level
    /// entry separately, so that the valid entries still apply.
    fn read(&mut self, text: &str) {
        let keys = [&STRICT_KEYS[..], &LENIENT_KEYS].concat();
        for (line, key) in yaml::nested_keys(text, &STRICT_KEYS) {
            self.blocking_errors.push(format!(
                "line {line}: {key} has no effect inside another key; put it at the top level"
            ));
        }
        let file_error = match Mapping::parse(text, &keys) {
            Ok(mapping) => return self.merge(mapping, text),
            Err(error) => error,
        };
        let (is_yaml, mut has_minor_error) = (yaml::is_well_formed(text), false);
        for (key, entry) in yaml::entries(text) {
            match Mapping::parse(&entry, &keys) {
                Ok(mapping) => self.merge(mapping, text),
                Err(error) if is_yaml && LENIENT_KEYS.contains(&&*key) => {
                    self.minor_errors.push(format!("{key} is ignored: {error}"));
                    has_minor_error = true;
                }
                // An entry that is parsed alone may fail only because it uses a YAML anchor from another
                // entry. Report the error from parsing the entire file instead.
                Err(_) if self.blocking_errors.is_empty() && !has_minor_error => {
                    self.blocking_errors.push(file_error.0.clone())
                }
                Err(error) if self.blocking_errors.is_empty() => self.blocking_errors.push(error.0),
                Err(_) => {}
            }
        }
        if self.blocking_errors.is_empty() && !has_minor_error {
            self.blocking_errors.push(file_error.0);
        }
    }

    /// Validates the values in `mapping` and stores them in the policy. `text` is the policy file, which is
    /// used to find line numbers for errors.
    fn merge(&mut self, mut mapping: Mapping, text: &str) {
        let message_at = |key: &str, value: &str, problem: &dyn std::fmt::Display| {
            format!("line {}: {key}: {problem}", yaml::line_of(text, key, value))
        };
        let check_glob = |key, pattern: &String, problems: &mut Vec<String>| {
            let error = mistake_in(pattern, text)
                .or_else(|| Globs::new(std::slice::from_ref(pattern)).err().map(|it| it.0));
            problems.extend(error.as_ref().map(|error| message_at(key, pattern, error)));
            error.is_none()
        };
        let mut paths = mapping.list("excluded_paths");
        paths.retain(|pattern| check_glob("excluded_paths", pattern, &mut self.blocking_errors));
        self.excluded_paths.extend(paths);
        for (check, mut paths) in std::mem::take(&mut mapping.table) {
            paths.retain(|pattern| check_glob(yaml::TABLE_KEY, pattern, &mut self.minor_errors));
            self.exempt_paths.push((check, paths));
        }
        self.excluded_labels.extend(mapping.list("excluded_labels"));
        self.excluded_authors.extend(mapping.list("excluded_authors"));

        if let Some(value) = mapping.scalar("max_diff_bytes") {
            self.max_diff_bytes = value.parse().ok().filter(|&bytes| bytes > 0);
            let problem = format!("{value:?} is not a positive whole number, and is ignored");
            let warning = message_at("max_diff_bytes", &value, &problem);
            self.minor_errors.extend(self.max_diff_bytes.is_none().then_some(warning));
        }
        for (key, threshold) in [
            ("request_changes_threshold", &mut self.request_changes_threshold),
            ("fail_on", &mut self.fail_on),
            ("author_cannot_dismiss", &mut self.author_cannot_dismiss),
        ] {
            let Some(word) = mapping.scalar(key) else { continue };
            let is_never = word.eq_ignore_ascii_case("never");
            match if is_never { Ok(FailOn::Nothing) } else { word.parse() } {
                Ok(value) => *threshold = Some(value),
                Err(error) => self.blocking_errors.push(message_at(key, &word, &error)),
            }
        }
        mapping.unknown.retain(|key| {
            let meant = strict_key_like(key);
            let problem =
                |meant| message_at(key, "", &format!("there is no such setting; write {meant}"));
            self.blocking_errors.extend(meant.map(problem));
            meant.is_none()
        });
        self.unknown_key_warnings.extend(mapping.warnings("a repository setting"));
    }

    /// Applies the policy to `settings`, by adding exclusions, adding `exempt_paths` (paths in which a given
    /// check's findings do not count) and making limits stricter. Returns a warning for each part of the
    /// policy that was ignored.
    pub fn narrow(&self, settings: &mut Settings) -> Vec<String> {
        let mut ignored = [&self.minor_errors[..], &self.unknown_key_warnings].concat();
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
        let mut tighten = |key: &str, requested: Option<FailOn>, operator_value: FailOn| {
            let requested = requested.unwrap_or(operator_value);
            let stricter = requested.tightened_to(operator_value.threshold());
            if stricter != requested {
                ignored.push(format!("{key} can only be made stricter, and is ignored"));
            }
            stricter
        };
        let operator_value = FailOn::Nothing.tightened_to(settings.request_changes_threshold);
        settings.request_changes_threshold =
            tighten("request_changes_threshold", self.request_changes_threshold, operator_value)
                .threshold();
        settings.fail_on = tighten("fail_on", self.fail_on, settings.fail_on);
        settings.author_cannot_dismiss = tighten(
            "author_cannot_dismiss",
            self.author_cannot_dismiss,
            settings.author_cannot_dismiss,
        );
        ignored
    }

    /// Returns the lowest severity that fails a review, if the policy sets one. It applies to every kind of
    /// review, and not only to an ordinary review by one reviewer.
    pub(crate) fn fail_on(&self) -> Option<Severity> {
        self.fail_on?.threshold()
    }
}

/// Returns the entry of `STRICT_KEYS` that the author probably meant by the unknown `key`. For example, both
/// `exclude_paths` and `ignore` give `excluded_paths`.
fn strict_key_like(key: &str) -> Option<&'static str> {
    let is_near = |known: &&str| strsim::damerau_levenshtein(key, known) <= known.len() / 7;
    let synonym = EXCLUDED_PATHS_SYNONYMS.contains(&key).then_some("excluded_paths");
    STRICT_KEYS.into_iter().find(is_near).or(synonym)
}

/// Returns an error message if `pattern` is valid YAML but is clearly a mistake, such as several patterns on
/// one line. `text` is the policy file.
fn mistake_in(pattern: &str, text: &str) -> Option<String> {
    let is_several =
        globs::split(pattern).len() > 1 || pattern.contains("/ ") || pattern.contains(" *");
    let is_folded = pattern.contains(' ') && !text.contains(pattern);
    let escapes = pattern.split('\\').skip(1);
    let advice = if is_several || is_folded || pattern.starts_with('-') {
        "write each pattern on a line of its own, after a dash and a space"
    } else if pattern.contains(['“', '”', '‘', '’']) {
        "use straight quotes"
    } else if escapes
        .into_iter()
        .any(|rest| !rest.starts_with(['[', ']', '{', '}', '?', '!', '#', ' ', ',']))
    {
        "separate folders with `/`"
    } else {
        return None;
    };
    Some(format!("the pattern {pattern:?} would match nothing; {advice}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{LENIENT_KEYS, Policy, STRICT_KEYS};

    #[test]
    fn the_schema_describes_exactly_the_keys_that_are_parsed() {
        let schema = schemars::schema_for!(Policy).to_value();
        let described = schema["properties"].as_object().unwrap().keys().map(String::as_str);
        let parsed = STRICT_KEYS.into_iter().chain(LENIENT_KEYS);
        assert_eq!(BTreeSet::from_iter(described), BTreeSet::from_iter(parsed));
    }
}
