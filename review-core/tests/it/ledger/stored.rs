//! Pull requests out there hold the markers of earlier releases, so those must go on counting.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    Outcome,
    ledger::{OwnReview, ReviewState},
};
use serde_json::Value;

use crate::support::*;

/// Written by the second release. Never regenerate it: add a file for a new version instead.
///
/// The first review opens a finding in each of [`FILES`]. By the second, `run.py` is dismissed, a
/// verifier has seen the fix in `first.py`, and a comment in `mean.py` was taken for a fix.
const PULL_REQUEST: &str = include_str!("../stored/pull-request.v1.json");
const REPORT: &str = include_str!("../stored/later-report.v1.json");

const FILES: [(&str, &str); 4] = [
    ("mean.py", "def mean(xs):\n    return sum(xs) / len(xs)\n"),
    ("first.py", "def first(xs):\n    return xs[0]\n"),
    ("run.py", "def run(name):\n    os.system(name)\n"),
    ("load.py", "def load(text):\n    return eval(text)\n"),
];
const COMMENTED: (&str, &str) =
    ("mean.py", "def mean(xs):\n    return sum(xs) / len(xs)  # The mean.\n");
const GUARDED: (&str, &str) =
    ("first.py", "def first(xs):\n    if not xs: return None\n    return xs[0]\n");

/// The pull request after both reviews, and the id of its dismissed finding.
fn stored() -> (Pull, String) {
    let (mut pull, stored) = (Pull::new(), serde_json::from_str::<Value>(PULL_REQUEST).unwrap());
    pull.push(&FILES);
    pull.push(&[COMMENTED, GUARDED, FILES[2], FILES[3]]);
    let review =
        |(id, body): (_, &Value)| OwnReview::new(id, ReviewState::Commented, "1", body.as_str());
    let reviews = (1..).zip(stored["reviews"].as_array().unwrap()).map(review).collect();
    let dismissal = stored["dismissal"].as_str().unwrap();
    pull.wire.page =
        Some(Page { reviews, comments: vec![said("maintainer", dismissal)], ..Page::default() });
    (pull, dismissal.split(' ').nth(2).unwrap().into())
}

fn open(pull: &Pull) -> Vec<String> {
    pull.review(&Script::clean()).findings.iter().map(|it| it.location()).collect()
}

#[test]
fn what_was_open_counts_and_so_does_what_was_called_fixed_without_evidence() {
    let (pull, _) = stored();
    assert_eq!(open(&pull), ["load.py:2", "mean.py:2"]);
    assert_eq!(pull.review(&Script::clean()).dismissed().count(), 1);
}

#[test]
fn a_stored_fix_can_be_undone_and_a_stored_dismissal_restored() {
    let (mut pull, id) = stored();
    pull.push(&FILES);
    let restore = said("maintainer", &format!("/review restore {id}"));
    pull.wire.page.as_mut().unwrap().comments.push(restore);
    assert_eq!(open(&pull), ["first.py:2", "load.py:2", "mean.py:2", "run.py:2"]);
}

#[test]
fn the_report_of_a_later_review_opens_whole() {
    let report = Outcome::from_json(REPORT).unwrap();
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(json(&report.to_json()), json(REPORT));
    assert_eq!((report.exit_code(), report.fixed.len(), report.withheld.len()), (1, 2, 1));
}

#[test]
fn a_stored_finding_without_a_last_line_covers_the_lines_that_it_quotes() {
    let first = Pull::new();
    first.push(&FILES[..1]);
    first.run(&Script::finding(&[quoting("mean.py", 1, "high", FILES[0].1.trim())]));
    let body = first.forge.reviews().remove(0).body;
    let record =
        String::from_utf8(STANDARD.decode(body.split(' ').nth(2).unwrap()).unwrap()).unwrap();
    assert_has(&record, r#""end_line":2,"#);
    let body =
        format!("<!-- review:v1 {} -->", STANDARD.encode(record.replace(r#""end_line":2,"#, "")));

    let mut pull = Pull::new();
    pull.push(&FILES[..1]);
    let reviews = vec![OwnReview::new(1, ReviewState::Commented, "1", Some(&body))];
    pull.wire.page = Some(Page { reviews, ..Page::default() });
    assert_eq!(pull.review(&Script::clean()).findings[0].end_line, Some(2));
}

#[test]
fn a_stored_dismissal_outlasts_an_edit_to_its_comment() {
    let (mut pull, _) = stored();
    pull.wire.page.as_mut().unwrap().comments[0].is_altered = true;
    assert_eq!(open(&pull), ["load.py:2", "mean.py:2"]);
}
