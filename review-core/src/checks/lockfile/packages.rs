//! Reads the packages of a lockfile in any of the usual formats, by their layout.
//!
//! No format's own parser would do, since only a file's hunks may be at hand.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

/// Keys that open a part of a package's entry, and no package of their own.
const PARTS: [&str; 16] = [
    "dist",
    "source",
    "description",
    "resolution",
    "locked",
    "original",
    "state",
    "hashes",
    "engines",
    "bin",
    "requires",
    "dependencies",
    "packages",
    "funding",
    "support",
    "extra",
];
/// The addresses in these parts are for people, and nothing is fetched from them.
const LINKS: [&str; 5] = ["funding", "support", "authors", "extra", "suggest"];

struct Patterns {
    opener: Regex,
    one_line: Regex,
    field: Regex,
    source_key: Regex,
    address: Regex,
    checksum: Regex,
    local: Regex,
    string: Regex,
    substitute: Regex,
    alias: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let regex = |pattern| Regex::new(pattern).expect("these patterns are valid");
    Patterns {
        opener: regex(r#"^(?:provider )?["']?(.*?)["']?\s*(?::|:? ?[{\[])$"#),
        string: regex(r#""(?:[^"\\]|\\.)*""#),
        substitute: regex(r#"^'?([@\w./-]+)'?: ["']?/?(@?[a-zA-Z][\w./-]*)@(?:npm:)?\d"#),
        alias: regex(r#"([@\w./-]+?)["']?(?:@|:? ["']?)npm:(@?[a-zA-Z][^@"'\s]*)"#),
        one_line: regex(r#"^"([^"]+)": (?:\["|\{:)|^(\S+) \((\d[^)]*)\)"#),
        field: regex(r#"^"?(name|identity|version)"?\s*[:= ]\s*["']?([^"',\s]+)"#),
        source_key: regex(
            r#"(?:^|[\s"'{,])(resolved|resolution|tarball|url|source|git|repo|registry|remote|location|repositoryURL|version)["']?\s*[:= ]"#,
        ),
        address: regex(
            r#"(?:[a-zA-Z][\w+]*://|\bgit@|\b(?:github|gitlab|bitbucket):)[^\s"',}]+|\bfile:[^\s"',}]+\.(?:tgz|gz|tar|whl|zip)\b"#,
        ),
        checksum: regex(
            r#"(?:sha\d+[-:=]|h1:|(?:checksum|integrity|shasum|sha256|[hH]ash)["':= ]+)[\w/+=-]{8}"#,
        ),
        local: regex(
            r#"\b(?:file|link|workspace|portal|patch):|"(?:link|inBundle|bundled)": true|\b(?:path|editable|directory|virtual) = |(?:type = |source: )"?(?:directory|file|path|sdk)"#,
        ),
    }
});

/// One entry of a lockfile. Lines that belong to no entry get one without a name.
#[derive(Default)]
pub(super) struct Package {
    pub(super) line: u32,
    /// What opens the entry, such as `node_modules/a/node_modules/b`.
    pub(super) key: String,
    pub(super) name: String,
    pub(super) version: String,
    /// Each address that it is fetched from, with its line.
    pub(super) addresses: Vec<(u32, String)>,
    /// Where Yarn or pnpm resolve a name to a package: the line, the name and the package.
    pub(super) resolutions: Vec<(u32, String, String)>,
    /// Each `npm:` alias that it declares, with the package that this stands for.
    pub(super) aliases: Vec<(String, String)>,
    pub(super) has_checksum: bool,
    /// Python's formats list each archive on a line: its number, and whether it has a checksum.
    pub(super) archives: Vec<(u32, bool)>,
    /// It comes from the repository itself, or inside another package.
    pub(super) is_local: bool,
}

/// A block that the current line lies in.
struct Block {
    /// A line that is indented less than this ends the block.
    depth: usize,
    package: usize,
    holds_links: bool,
}

/// Reads numbered `lines`. A gap in their numbers ends every entry.
pub(super) fn read<'a>(lines: impl Iterator<Item = (u32, &'a [u8])>) -> Vec<Package> {
    let (mut packages, mut blocks, mut last) = (Vec::<Package>::new(), Vec::<Block>::new(), None);
    for (number, line) in lines {
        if last.replace(number).is_none_or(|last| last + 1 != number) {
            blocks = vec![Block { depth: 0, package: packages.len(), holds_links: false }];
            packages.push(Package { line: number, ..Package::default() });
        }
        let line = decoded(line);
        let (code, depth) = (line.trim(), line.len() - line.trim_start().len());
        if code.is_empty() || code.starts_with('#') {
            continue;
        }
        while blocks.pop_if(|block| block.depth > depth).is_some() {}
        let (mut package, in_links) =
            blocks.last().map_or((0, false), |it| (it.package, it.holds_links));
        if let Some((opened, holds_links)) = opening(code, depth, in_links, &packages[package]) {
            if let Some(opened) = opened {
                package = packages.len();
                packages.push(Package { line: number, ..opened });
            }
            // A table of TOML is not indented, and lasts until the next.
            let is_toml =
                code.starts_with("[[") || code.starts_with("name = ") || code == "[metadata]";
            blocks.push(Block { depth: depth + usize::from(!is_toml), package, holds_links });
        }
        packages[package].take(number, code, in_links);
    }
    packages
}

/// JSON may spell any character of a string as an escape.
fn decoded(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line);
    let plain = |string: &regex::Captures<'_>| {
        serde_json::from_str::<String>(&string[0])
            .map_or(string[0].into(), |it| format!("\"{it}\""))
    };
    if text.contains('\\') { PATTERNS.string.replace_all(&text, plain).into() } else { text.into() }
}

/// If `code` opens a block, returns its package, unless it is a part of the `current` one, and
/// whether it holds only links.
fn opening(
    code: &str,
    depth: usize,
    in_links: bool,
    current: &Package,
) -> Option<(Option<Package>, bool)> {
    let is_a_further_name = depth == 0 && code.starts_with("name = ") && !current.name.is_empty();
    if matches!(code, "{" | "[[package]]" | "[metadata]") || is_a_further_name {
        return Some(((!in_links).then(Package::default), in_links));
    }
    if let Some(found) = PATTERNS.one_line.captures(code) {
        let text = |index| found.get(index).map_or("", |it| it.as_str()).to_owned();
        // The key of a line of JSON makes every address on that line count.
        let package = Package {
            key: code.into(),
            name: text(1) + &text(2),
            version: text(3),
            ..Package::default()
        };
        return Some((Some(package), false));
    }
    let key = PATTERNS.opener.captures(code)?.get(1)?.as_str();
    let holds_links = in_links || LINKS.contains(&key);
    let is_part = holds_links || PARTS.contains(&key) || key.ends_with('=');
    Some(((!is_part).then(|| Package::named_by(key)), holds_links))
}

impl Package {
    /// `key` is such as `node_modules/a`, `a@^1.0, a@^1.2`, `/@scope/a@1.0(b@2.0)` or `/a/1.0`.
    fn named_by(key: &str) -> Self {
        let spec = key.rsplit("node_modules/").next().unwrap_or(key).trim_start_matches('/');
        let spec = spec.split(['(', ',', '"']).next().unwrap_or(spec);
        let versioned = spec.rsplit_once('/').filter(|(_, version)| {
            key.starts_with('/') && version.starts_with(|c: char| c.is_ascii_digit())
        });
        let at = spec.char_indices().skip(1).find(|(_, c)| *c == '@');
        let (name, version) =
            versioned.or(at.map(|(at, _)| (&spec[..at], &spec[at + 1..]))).unwrap_or((spec, ""));
        Self { key: key.into(), name: name.into(), version: version.into(), ..Self::default() }
    }

    /// Returns every name that the entry serves. One of Yarn's can serve several.
    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        let others =
            self.key.split(", ").skip(1).filter(|spec| spec.contains('@') && !spec.contains(": "));
        let others = others.map(|spec| Self::named_by(spec.trim_matches('"')).name);
        [self.name.clone()].into_iter().chain(others)
    }

    fn take(&mut self, number: u32, code: &str, in_links: bool) {
        let Patterns { field, source_key, address, checksum, local, .. } = &*PATTERNS;
        match field.captures(code).filter(|_| !in_links).map(|found| found.extract().1) {
            Some(["version", version]) => self.version = version.into(),
            Some([_, name]) if self.name.is_empty() => {
                (self.name, self.line) = (name.into(), number)
            }
            _ => {}
        }
        // Under these keys, the name is the entry's own. Under any other, it is the key.
        let name = |key: &str| match key {
            "version" | "resolution" | "specifier" => self.name.clone(),
            key => key.into(),
        };
        if code.contains('@') {
            let resolved = PATTERNS.substitute.captures(code);
            let resolved = resolved.map(|it| (number, name(&it[1]), it[2].to_owned()));
            let aliases =
                PATTERNS.alias.captures_iter(code).map(|it| (name(&it[1]), it[2].to_owned()));
            let aliases = Vec::from_iter(aliases);
            self.resolutions.extend(resolved);
            self.aliases.extend(aliases);
        }
        let is_fetched =
            |key: regex::Captures<'_>| !in_links || !matches!(&key[1], "url" | "source");
        let may_have_one = ["://", "git", "bitbucket:", "file:"].iter().any(|it| code.contains(it));
        let is_the_key = self.key == code || code.starts_with("\"http");
        if may_have_one && (is_the_key || source_key.captures_iter(code).any(is_fetched)) {
            self.addresses.extend(address.find_iter(code).map(|it| (number, it.as_str().into())));
        }
        // Yarn puts an archive that is not at its usual address into the resolution.
        if let Some((_, encoded)) = code.split_once("__archiveUrl=") {
            let encoded = encoded.split(['"', '&']).next().unwrap_or_default();
            self.addresses.push((number, percent_decode_str(encoded).decode_utf8_lossy().into()));
        }
        if ["{ url = ", "{url = ", "{ file = ", "{file = ", "sdist = {"]
            .iter()
            .any(|it| code.starts_with(it))
        {
            self.archives.push((number, checksum.is_match(code)));
        }
        self.has_checksum = self.has_checksum || checksum.is_match(code);
        self.is_local = self.is_local || local.is_match(code);
    }
}
