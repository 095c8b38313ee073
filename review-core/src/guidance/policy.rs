//! A repository's policy, which decides what is sent and what fails.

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

/// Without one of these, code would be sent or a finding would pass against the team's wish.
const STRICT_KEYS: [&str; 6] = [
    "excluded_paths",
    "excluded_labels",
    "excluded_authors",
    "request_changes_threshold",
    "fail_on",
    "author_cannot_dismiss",
];
/// A review can do without these.
const LENIENT_KEYS: [&str; 2] = [yaml::TABLE, "max_diff_bytes"];
/// What people write when they mean `excluded_paths`, beside near misses.
const MEANT_AS_EXCLUDED_PATHS: [&str; 7] = [
    "exclude",
    "excludes",
    "excluded",
    "ignore",
    "ignore_paths",
    "ignored_paths",
    "excluded_files",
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
    /// The parts that could not be read, and that a review can do without.
    pub(super) slips: Vec<String>,
    /// The parts that could not be read, and that no review may do without.
    pub(super) faults: Vec<String>,
}

impl Policy {
    /// The largest policy file: 32 KiB.
    pub const MAX_BYTES: usize = 32 << 10;

    /// Reads a policy. It fails if the file is not YAML, or a value that excludes or tightens is bad.
    /// Any other bad value is left out, and [`narrow`](Self::narrow) warns of it.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let policy = Self::parse_leniently(bytes);
        if policy.faults.is_empty() {
            Ok(policy)
        } else {
            Err(Unreadable(policy.faults.join("; ")))
        }
    }

    /// Keeps every key that can be read, and records the faults of the others.
    pub(super) fn parse_leniently(bytes: &[u8]) -> Self {
        let (mut policy, bytes) = (Self::default(), encoding::from_utf16(bytes));
        match decode(&bytes, Self::MAX_BYTES) {
            Ok(text) => policy.read(text),
            Err(error) => policy.faults.push(error.0),
        }
        policy
    }

    fn read(&mut self, text: &str) {
        let keys = [&STRICT_KEYS[..], &LENIENT_KEYS].concat();
        for (line, key) in yaml::nested(text, &STRICT_KEYS) {
            self.faults.push(format!(
                "line {line}: {key} has no effect inside another key; put it at the top level"
            ));
        }
        let whole = match Mapping::parse(text, &keys) {
            Ok(mapping) => return self.take(mapping, text),
            Err(error) => error,
        };
        let (is_yaml, mut is_explained) = (yaml::is_well_formed(text), false);
        for (key, entry) in yaml::entries(text) {
            match Mapping::parse(&entry, &keys) {
                Ok(mapping) => self.take(mapping, text),
                Err(error) if is_yaml && LENIENT_KEYS.contains(&&*key) => {
                    self.slips.push(format!("{key} is ignored: {error}"));
                    is_explained = true;
                }
                // An entry may fail only for lack of an anchor in another, so the whole file's error
                // is the one to show.
                Err(_) if self.faults.is_empty() && !is_explained => {
                    self.faults.push(whole.0.clone())
                }
                Err(error) if self.faults.is_empty() => self.faults.push(error.0),
                Err(_) => {}
            }
        }
        if self.faults.is_empty() && !is_explained {
            self.faults.push(whole.0);
        }
    }

    /// Takes over the values in `mapping`, which was read from `text`.
    fn take(&mut self, mut mapping: Mapping, text: &str) {
        let at = |key: &str, value: &str, problem: &dyn std::fmt::Display| {
            format!("line {}: {key}: {problem}", yaml::line_of(text, key, value))
        };
        let is_a_glob = |key, pattern: &String, problems: &mut Vec<String>| {
            let error = slip_in(pattern, text)
                .or_else(|| Globs::new(std::slice::from_ref(pattern)).err().map(|it| it.0));
            problems.extend(error.as_ref().map(|error| at(key, pattern, error)));
            error.is_none()
        };
        let mut paths = mapping.list("excluded_paths");
        paths.retain(|pattern| is_a_glob("excluded_paths", pattern, &mut self.faults));
        self.excluded_paths.extend(paths);
        for (check, mut paths) in std::mem::take(&mut mapping.table) {
            paths.retain(|pattern| is_a_glob(yaml::TABLE, pattern, &mut self.slips));
            self.exempt_paths.push((check, paths));
        }
        self.excluded_labels.extend(mapping.list("excluded_labels"));
        self.excluded_authors.extend(mapping.list("excluded_authors"));

        if let Some(value) = mapping.scalar("max_diff_bytes") {
            self.max_diff_bytes = value.parse().ok().filter(|&bytes| bytes > 0);
            let problem = format!("{value:?} is not a positive whole number, and is ignored");
            let warning = at("max_diff_bytes", &value, &problem);
            self.slips.extend(self.max_diff_bytes.is_none().then_some(warning));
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
                Err(error) => self.faults.push(at(key, &word, &error)),
            }
        }
        mapping.unknown.retain(|key| {
            let meant = strict_key_like(key);
            let problem = |meant| at(key, "", &format!("there is no such setting; write {meant}"));
            self.faults.extend(meant.map(problem));
            meant.is_none()
        });
        self.unknown_keys.extend(mapping.warnings("a repository setting"));
    }

    /// Narrows `settings`, and returns a warning for each part of the policy that was ignored.
    pub fn narrow(&self, settings: &mut Settings) -> Vec<String> {
        let mut ignored = [&self.slips[..], &self.unknown_keys].concat();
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

/// Returns the key that excludes or tightens, and that the unknown `key` was probably meant to be.
fn strict_key_like(key: &str) -> Option<&'static str> {
    let is_near = |known: &&str| strsim::damerau_levenshtein(key, known) <= known.len() / 7;
    let synonym = MEANT_AS_EXCLUDED_PATHS.contains(&key).then_some("excluded_paths");
    STRICT_KEYS.into_iter().find(is_near).or(synonym)
}

/// Returns the slip in a `pattern` that is valid YAML, and yet cannot be what was meant in `text`.
fn slip_in(pattern: &str, text: &str) -> Option<String> {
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
