//! Summarises which package versions a lockfile's diff changes. It reads only the hunks, and supports the
//! common lockfile formats.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{FileDiff, Side};
use crate::text;

/// The maximum number of changed packages that the summary of one lockfile lists.
const MAX_PACKAGES: usize = 40;
/// The maximum number of newly used download hosts that the summary of one lockfile lists.
const MAX_HOSTS: usize = 5;
/// The maximum length of the summary's line about one package.
const MAX_LINE_CHARS: usize = 120;

/// The patterns for, in order: a version field, a name field, a name with its version (`a@1.0`), a key that
/// opens a package's entry, and the host in a URL.
static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r#"^"?version"?\s*[:= ]\s*["']?([^"',\s]+)"#,
        r#"^"?name"?\s*[:=]\s*"?([^",\s]+)"#,
        r#"^(?:- )?["']?/?(@?[\w.:/-]+?)(?:@| \(| v|:|": \{:hex, :\w+, ")(\d[\w.+-]*)"#,
        r#"^(?:provider )?["']?(?:.*node_modules/)?(@?[^"'@:\s]+).*[:{]$"#,
        r"://([\w.-]+)",
    ]
    .map(|pattern| Regex::new(pattern).expect("these patterns are valid"))
});

/// The package versions and hosts that appear on one side of a lockfile's hunks.
#[derive(Default)]
struct LockedPackages {
    versions: BTreeMap<String, BTreeSet<String>>,
    hosts: BTreeSet<String>,
}

/// Returns a summary with one line for each package that `file` adds, removes or changes to another version.
pub(crate) fn summary(file: &FileDiff) -> String {
    let [old, new] = [Side::Old, Side::New].map(|side| LockedPackages::read(file, side));
    let none = BTreeSet::new();
    let change = |name: &String| {
        let [was, is] = [&old, &new].map(|side| side.versions.get(name).unwrap_or(&none));
        let only = |these: &BTreeSet<_>, others| {
            Vec::from_iter(these.difference(others).cloned()).join(", ")
        };
        match (only(was, is), only(is, was)) {
            (was, is) if was == is => None,
            (was, is) if was.is_empty() => Some((1, format!("{name}: added {is}"))),
            (was, is) if is.is_empty() => Some((1, format!("{name}: removed {was}"))),
            (was, is) => Some((0, format!("{name}: {was} -> {is}"))),
        }
    };
    let names: BTreeSet<_> = old.versions.keys().chain(new.versions.keys()).collect();
    let mut changes: Vec<_> = names.into_iter().filter_map(change).collect();
    changes.sort();

    let [removed, added] = [Side::Old, Side::New].map(|side| file.changed_lines(side).len());
    let mut lines =
        vec![format!("{}: {} added, {removed} removed", file.path(), text::count(added, "line"))];
    let hosts = Vec::from_iter(new.hosts.difference(&old.hosts).take(MAX_HOSTS).cloned());
    lines.extend(
        (!hosts.is_empty())
            .then(|| format!("  hosts on its added lines alone: {}", hosts.join(", "))),
    );
    lines.extend(
        changes
            .iter()
            .take(MAX_PACKAGES)
            .map(|(_, line)| format!("  {}", text::shorten(line, MAX_LINE_CHARS))),
    );
    lines.extend(
        changes
            .get(MAX_PACKAGES..)
            .filter(|more| !more.is_empty())
            .map(|more| format!("  and {} more", more.len())),
    );
    lines.join("\n") + "\n"
}

impl LockedPackages {
    fn read(file: &FileDiff, side: Side) -> Self {
        let ([version, name, pinned, key, host], mut locked) = (&*PATTERNS, Self::default());
        for hunk in file.hunks() {
            // The packages whose entries contain the current line, as (indentation, name). A line with less
            // indentation ends the entry.
            let mut names = Vec::<(usize, String)>::new();
            for line in hunk.lines().filter(|line| line.number(side).is_some()) {
                let line = String::from_utf8_lossy(line.text);
                let (code, depth) = (line.trim(), line.len() - line.trim_start().len());
                let group = |pattern: &Regex| Some(pattern.captures(code)?[1].to_owned());
                names.retain(|(min_depth, _)| *min_depth <= depth);
                let package = if let Some(version) = group(version) {
                    names.last().map(|(_, name)| (name.clone(), version))
                } else {
                    names.extend(
                        group(name)
                            .map(|name| (depth, name))
                            .or(group(key).map(|key| (depth + 1, key))),
                    );
                    pinned.captures(code).map(|found| (found[1].to_owned(), found[2].to_owned()))
                };
                if let Some((name, version)) = package {
                    locked.versions.entry(name).or_default().insert(version);
                }
                locked.hosts.extend(group(host));
            }
        }
        locked
    }
}
