//! The manual's page of limits states the values that the code has.
//!
//! `limits.txt` says where the code sets the value of each row. The values are read from the source, so the
//! constants can stay private.

use std::{fs, path::Path};

use regex::Regex;

const SOURCES: &str = include_str!("limits.txt");

/// Reads a file by its path in the workspace.
fn read(path: &str) -> String {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Returns the first two cells of each row in the tables of `page`.
fn rows(page: &str) -> Vec<(&str, &str)> {
    let tables = page.split("\n\n").filter(|block| block.starts_with('|'));
    let rows = tables.flat_map(|table| table.lines().skip(2));
    let cells = rows.map(|row| Vec::from_iter(row.split('|').map(str::trim)));
    cells.map(|cells| (cells[1], cells[2])).collect()
}

/// Returns the numbers in a `cell`, with sizes in bytes and times in seconds.
fn stated_values(cell: &str) -> Vec<u64> {
    let words = Vec::from_iter(cell.split(' ').chain([""]));
    let value = |pair: &[&str]| {
        let unit = match pair[1].trim_end_matches(',') {
            "KiB" => 1 << 10,
            "MiB" => 1 << 20,
            "GiB" => 1 << 30,
            "minute" | "minutes" => 60,
            _ => 1,
        };
        Some((pair[0].replace(',', "").parse::<f64>().ok()? * f64::from(unit)) as u64)
    };
    words.windows(2).filter_map(value).collect()
}

/// Returns the value that `code` gives to the constant, field or match arm `name`. The value may be written
/// like `5_000`, `16 << 20` or `Duration::from_secs(5 * 60)`.
fn value_in_code(code: &str, name: &str) -> Option<u64> {
    let pattern = format!(
        r#"(?-u)\b{name}(?:: &?\w+ =|:| =>) (?:Duration::from_secs\(|")?(\d[\d_]*)(?: (<<|\*) (\d+))?[;,") ]"#
    );
    let found = Regex::new(&pattern).unwrap().captures(code)?;
    let number = |group: usize| found[group].replace('_', "").parse::<u64>().unwrap();
    Some(match found.get(2).map(|operator| operator.as_str()) {
        Some("<<") => number(1) << number(3),
        Some(_) => number(1) * number(3),
        None => number(1),
    })
}

#[test]
fn each_row_of_the_page_of_limits_has_the_value_in_the_code() {
    let page = read("docs/reference/limits.md").replace('\r', "");
    let mut lines = SOURCES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for (limit, cell) in rows(&page) {
        let (label, sources) = lines.next().and_then(|it| it.split_once(" | ")).unwrap_or_default();
        assert_eq!(label, limit, "limits.txt needs one line for each row, in the same order");
        for source in sources.split(", ").filter(|_| !sources.starts_with('(')) {
            let (file, name) = source.split_once(' ').unwrap();
            let value = value_in_code(&read(file), name);
            let is_stated = value.is_some_and(|value| stated_values(cell).contains(&value));
            assert!(is_stated, "{limit}: the page says {cell:?}, but {source} is {value:?}");
        }
    }
    assert_eq!(lines.next(), None, "the page has no such row");
}
