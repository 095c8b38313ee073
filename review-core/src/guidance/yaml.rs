//! Parses the YAML in a repository's skills and policy, with limits on its size.
//!
//! YAML aliases can expand a small file into hundreds of megabytes, so this module never deserializes into a
//! generic `Value`. The values of unknown keys are skipped without expanding aliases. The sizes of other
//! values are checked during parsing.

use std::{collections::BTreeMap, fmt};

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use super::Unreadable;

/// The only key in a policy whose value is a nested mapping, as in `exempt_paths: {credentials: [tests/]}`.
pub(super) const TABLE_KEY: &str = "exempt_paths";
/// The maximum number of items in one YAML list, or in all the lists under `TABLE_KEY` together.
const MAX_ITEMS: usize = 1000;
/// The maximum size of one YAML key or value.
const MAX_SCALAR_BYTES: usize = 512;

/// A mapping whose values are a scalar or a list of scalars.
#[derive(Debug, Default)]
pub(super) struct Mapping {
    known: BTreeMap<String, Vec<String>>,
    /// The entries of the mapping under [`TABLE_KEY`]. Each entry is a name and a list of values.
    pub(super) table: Vec<(String, Vec<String>)>,
    /// The keys that were not recognized, in lower case.
    pub(super) unknown: Vec<String>,
}

impl Mapping {
    /// Parses `yaml`, and stores the values of the known `keys`. Key matching ignores letter case,
    /// underscores, hyphens and spaces.
    pub(super) fn parse(yaml: &str, keys: &[&str]) -> Result<Self, Unreadable> {
        let parsed = MappingSeed(keys).deserialize(serde_yaml::Deserializer::from_str(yaml));
        parsed.map_err(|error| {
            Unreadable(format!(
                "its YAML is invalid: {}",
                crate::text::cut(&error.to_string(), 300)
            ))
        })
    }

    /// Removes and returns the items under `key`. A multi-line value gives one item per line.
    pub(super) fn list(&mut self, key: &str) -> Vec<String> {
        let items = self.known.remove(key).unwrap_or_default();
        items.iter().flat_map(|item| lines(item)).map(Into::into).collect()
    }

    /// Returns warnings about the unknown keys. `what` describes a valid key, such as "a repository setting".
    pub(super) fn warnings(&self, what: &str) -> Vec<String> {
        const MAX_WARNINGS: usize = 10;
        let shown = self.unknown.iter().take(MAX_WARNINGS);
        let mut warnings =
            Vec::from_iter(shown.map(|key| format!("{key:?} is not {what}, and is ignored")));
        if self.unknown.len() > MAX_WARNINGS {
            warnings.push(format!("{} more keys are ignored", self.unknown.len() - MAX_WARNINGS));
        }
        warnings
    }

    /// Removes and returns the value under `key`. The items of a list are joined with commas.
    pub(super) fn scalar(&mut self, key: &str) -> Option<String> {
        Some(self.list(key).join(", ")).filter(|value| !value.is_empty())
    }
}

/// Returns the `name` and the `description` in a skill's frontmatter. They do not affect the review, so
/// values that are not text are treated as absent.
pub(super) fn name_and_description(yaml: &str) -> (Option<String>, Option<String>) {
    #[derive(Default, serde::Deserialize)]
    struct Metadata {
        #[serde(alias = "Name")]
        name: Option<String>,
        #[serde(alias = "Description")]
        description: Option<String>,
    }
    let Metadata { name, description } = serde_yaml::from_str(yaml).unwrap_or_default();
    let trimmed = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    (name.and_then(trimmed), description.and_then(trimmed))
}

pub(super) fn is_well_formed(yaml: &str) -> bool {
    serde_yaml::from_str::<IgnoredAny>(yaml).is_ok()
}

/// Splits `yaml` into pairs of a top-level key and the text of its entry. Parsing each entry separately keeps
/// one mistake from invalidating the other entries.
///
/// Each entry's text starts with enough blank lines that errors have the line numbers of the original file.
pub(super) fn entries(yaml: &str) -> Vec<(String, String)> {
    /// The maximum number of entries that are split off. Any further lines become part of the last entry.
    const MAX_ENTRIES: usize = 100;
    let mut entries = Vec::<(String, String)>::new();
    for (index, line) in yaml.lines().enumerate() {
        let starts_entry = line.starts_with(|c: char| c.is_alphabetic() || "\"'".contains(c));
        if entries.is_empty() || (starts_entry && entries.len() < MAX_ENTRIES) {
            entries.push((key_on(line).to_ascii_lowercase().replace('-', "_"), "\n".repeat(index)));
        }
        entries.last_mut().into_iter().for_each(|(_, entry)| entry.extend([line, "\n"]));
    }
    entries
}

/// Returns the line number of the first occurrence of `value` at or after `key`. If `value` is not found,
/// returns the line number of `key`.
pub(super) fn line_of(yaml: &str, key: &str, value: &str) -> usize {
    let first = yaml.lines().position(|line| is_same_key(key_on(line), key)).unwrap_or(0);
    1 + first + yaml.lines().skip(first).position(|line| line.contains(value)).unwrap_or(0)
}

/// Finds the `keys` that are indented under another key. Returns the line number and the key of each
/// occurrence.
pub(super) fn nested_keys<'k>(yaml: &str, keys: &[&'k str]) -> Vec<(usize, &'k str)> {
    let depth = |line: &str| line.find(|c: char| !c.is_whitespace());
    let entries = (1..)
        .zip(yaml.lines())
        .filter(|(_, line)| line.contains(':') && !line.trim_start().starts_with('#'));
    let top = entries.clone().filter_map(|(_, line)| depth(line)).min();
    let inner = entries.filter(|(_, line)| depth(line) > top);
    inner
        .filter_map(|(number, line)| {
            Some((number, *keys.iter().find(|key| is_same_key(key_on(line), key))?))
        })
        .collect()
}

/// Returns the text before the first colon in `line`, without quotes.
fn key_on(line: &str) -> &str {
    line.split(':').next().unwrap_or_default().trim().trim_matches(['"', '\''])
}

/// Compares two keys, ignoring letter case, underscores, hyphens and spaces.
fn is_same_key(a: &str, b: &str) -> bool {
    let letters = |key: &str| key.replace(['_', '-', ' '], "").to_ascii_lowercase();
    letters(a) == letters(b)
}

/// Splits a YAML string into one item per line. Removes bullets, quotes and comment lines. People write these
/// in a multi-line string (`key: |`), where YAML treats them as ordinary text.
pub(super) fn lines(block: &str) -> impl Iterator<Item = &str> {
    let is_block = block.contains('\n');
    let lines =
        block.lines().map(str::trim).filter(move |line| !(is_block && line.starts_with('#')));
    let items = lines.map(|line| line.strip_prefix("- ").unwrap_or(line).trim_matches(['"', '\'']));
    items.filter(|item| !item.is_empty())
}

/// Deserializes a [`Mapping`], given the list of known keys.
struct MappingSeed<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for MappingSeed<'_> {
    type Value = Mapping;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Mapping, D::Error> {
        yaml.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for MappingSeed<'_> {
    type Value = Mapping;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("lines of `key: value`")
    }

    fn visit_unit<E>(self) -> Result<Mapping, E> {
        Ok(Mapping::default())
    }

    fn visit_none<E>(self) -> Result<Mapping, E> {
        Ok(Mapping::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Mapping, A::Error> {
        let mut mapping = Mapping::default();
        while let Some(Scalar(key)) = map.next_key()? {
            let known = self.0.iter().find(|known| is_same_key(known, &key));
            let key = known.map_or(key.to_ascii_lowercase(), |known| (*known).into());
            if !self.0.contains(&&*key) {
                map.next_value::<IgnoredAny>()?;
                mapping.unknown.push(key);
            } else if key == TABLE_KEY {
                if !std::mem::replace(&mut mapping.table, map.next_value::<Table>()?.0).is_empty() {
                    return Err(de::Error::custom(format!("`{key}` is given twice")));
                }
            } else if mapping.known.insert(key.clone(), map.next_value::<Scalars>()?.0).is_some() {
                return Err(de::Error::custom(format!("`{key}` is given twice")));
            }
        }
        Ok(mapping)
    }
}

/// A mapping from names to lists, with at most `MAX_ITEMS` items in total.
#[derive(Default)]
struct Table(Vec<(String, Vec<String>)>);

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Table {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list for each name, such as `credentials: [tests/]`")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut total = 0;
        while let Some((Scalar(name), Scalars(items))) = map.next_entry()? {
            total += items.len().max(1);
            if total > MAX_ITEMS {
                return Err(de::Error::custom(format!("a table has more than {MAX_ITEMS} items")));
            }
            self.0.push((name, items));
        }
        Ok(self)
    }
}

/// A string of at most `MAX_SCALAR_BYTES` bytes.
struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        Ok(Self(yaml.deserialize_str(Scalars::default())?.0.concat()))
    }
}

/// A single scalar or a list of at most `MAX_ITEMS` scalars, converted to strings.
#[derive(Default)]
struct Scalars(Vec<String>);

impl<'de> Deserialize<'de> for Scalars {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Scalars {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, or a list of texts")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Self, E> {
        if value.len() > MAX_SCALAR_BYTES {
            return Err(E::custom(format!("a value is longer than {MAX_SCALAR_BYTES} bytes")));
        }
        Ok(Self(vec![value.trim().to_owned()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Scalar(item)) = items.next_element()? {
            if self.0.len() == MAX_ITEMS {
                return Err(de::Error::custom(format!("a list is longer than {MAX_ITEMS} items")));
            }
            self.0.push(item);
        }
        Ok(self)
    }
}
