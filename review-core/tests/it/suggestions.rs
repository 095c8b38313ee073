//! Putting suggestions into a file.

use review_core::finding::{Finding, SuggestionError, apply_suggestions};
use serde_json::json;

use crate::support::*;

/// What a review of `content` makes of suggestions for these first and last lines.
fn suggested(content: &str, edits: &[(u32, u32, &str)]) -> Vec<Finding> {
    let stated = edits.iter().map(|(line, end, code)| {
        json!({"path": "a.txt", "line": line, "end_line": end, "severity": "high", "body": code, "suggestion": code})
    });
    reporting(&Repo::default().add("a.txt", content), &Vec::from_iter(stated)).findings
}

fn applied(content: &str, findings: &[Finding]) -> Result<String, SuggestionError> {
    apply_suggestions(content.as_bytes(), findings).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn a_suggestion_that_is_written_from_the_margin_gets_the_depth_of_its_code() {
    for (code, stated, kept) in [
        ("    a()", "b()", Some("    b()")),
        ("\t\ta()", "b()\n", Some("\t\tb()\n")),
        ("    a()", "if x:\n    b()\n\na()", Some("    if x:\n        b()\n\n    a()")),
        ("    a()\n\n    b()", "b()\na()", Some("    b()\n    a()")),
        ("    a()", "  b()", Some("  b()")),
        ("    a()", "a()", Some("a()")),
        ("a()", "if x:\n    a()", Some("if x:\n    a()")),
        ("    a()", "b()\n    a()", None),
        ("    a()\n}", "b()\n}", None),
    ] {
        let last = 1 + code.lines().count() as u32;
        let findings = suggested(&format!("start\n{code}\nend\n"), &[(2, last, stated)]);
        assert_eq!(findings[0].suggestion.as_deref(), kept, "{code:?} to {stated:?}");
    }
}

#[test]
fn only_the_flagged_lines_change_however_the_file_was_saved() {
    let findings = suggested("a\nb\nc\nd\n", &[(1, 1, "A\r\nAA\n"), (3, 4, "C\nCC")]);
    for (before, after) in [
        ("a\nb\nc\nd\n", "A\nAA\nb\nC\nCC\n"),
        ("\u{feff}a\r\nb\r\nc\r\nd", "\u{feff}A\r\nAA\r\nb\r\nC\r\nCC"),
        ("new\n\na\r\nb\nc\nd\nlast", "new\n\nA\r\nAA\r\nb\nC\nCC\nlast"),
    ] {
        assert_eq!(applied(before, &findings).unwrap(), after);
    }
    let latin = apply_suggestions(b"a\n\xe9\nc\nd\n", &findings);
    assert_eq!(latin.unwrap(), b"A\nAA\n\xe9\nC\nCC\n");
    let wide = apply_suggestions(b"\xff\xfea\0\n\0", &findings);
    assert!(matches!(wide, Err(SuggestionError::Encoding(_))));
}

#[test]
fn code_that_is_not_what_was_reviewed_is_left_alone() {
    let findings = suggested("a\nb\n", &[(2, 2, "guard\nb")]);
    let error = |content| applied(content, &findings).unwrap_err().to_string();
    assert_has(&error("a\n  b\n"), "not what was reviewed");
    assert_has(&error("b\na\nb\n"), "several places");
    assert_has(&error("a\nguard\nb\n"), "applied already");

    let twins = suggested("x\nb\ny\nb\n", &[(2, 2, "B")]);
    assert_eq!(applied("x\nb\ny\nb\n", &twins).unwrap(), "x\nB\ny\nb\n");
    for other_twin in ["x\ny\nb\n", "y\nb\n"] {
        assert!(matches!(applied(other_twin, &twins), Err(SuggestionError::Ambiguous(_))));
    }
    let long = "word ".repeat(1000);
    let cut = suggested(&long, &[(1, 1, "short")]);
    assert!(matches!(applied(&long, &cut), Err(SuggestionError::Abridged(_))));

    let both = suggested("a\nb\nc\n", &[(1, 2, "first"), (2, 3, "second")]);
    assert!(matches!(applied("a\nb\nc\n", &both), Err(SuggestionError::Overlap(..))));
    let bare = reporting(&Repo::sample(), &[finding("calc.py", 2, "high", "Wrong.")]).findings;
    assert!(matches!(applied("a\n", &bare), Err(SuggestionError::Missing(_))));
}

const MEAN: &str = "def mean(xs):\n    log(xs)\n    return sum(xs) / len(xs)\n\nprint(mean([1]))\n";

/// The outcome of a suggestion for one line of `content`.
fn offered(
    name: &str,
    content: &str,
    line: u32,
    quote: &str,
    suggestion: &str,
) -> review_core::Outcome {
    let mut stated = quoting(name, line, "high", quote);
    stated["suggestion"] = json!(suggestion);
    reporting(&Repo::default().add(name, content), &[stated])
}

#[test]
fn a_suggestion_whose_meaning_is_plain_is_mended() {
    let (line, mended) = ("return sum(xs) / len(xs)", "    return sum(xs) / max(len(xs), 1)");
    for (quote, suggestion) in [
        ("len(xs)", "max(len(xs), 1)"),
        ("sum(xs) / len(xs)", "sum(xs) / max(len(xs), 1)"),
        ("len(xs)", mended),
        (line, "sum(xs) / max(len(xs), 1)"),
        (line, &format!("  {mended}")),
        ("len(xs)", mended.trim()),
        (line, &format!("```python\n{mended}\n```\n")),
        (line, &format!("`{}`", mended.trim())),
        (line, &format!("-    {line}\n+{mended}")),
        (line, &format!("    log(xs)\n{mended}")),
        (line, &format!("log(xs)\n{}", mended.trim())),
        (line, &format!("def mean(xs):\n    log(xs)\n{mended}\n\nprint(mean([1]))")),
    ] {
        let findings = offered("a.py", MEAN, 3, quote, suggestion).findings;
        assert_eq!(findings[0].suggestion.as_deref(), Some(mended), "{suggestion:?}");
        assert_eq!(applied(MEAN, &findings).unwrap(), MEAN.replace("len(xs)", "max(len(xs), 1)"));
    }
}

#[test]
fn any_other_is_dropped_with_the_reason() {
    let line = "return sum(xs) / len(xs)";
    for (quote, suggestion, reason) in [
        (line, "Check that the list is not empty.", "a sentence"),
        (line, "Use `statistics.mean(xs)`", "a sentence"),
        (line, "return zero for the empty list", "a sentence"),
        (line, "Try:\n```\nreturn 0\n```", "code blocks"),
        (line, "Remove", "a sentence"),
        (line, "return '[masked password]'", "holds a secret"),
        ("len(xs)", "n", "the quoted part or the whole line"),
        ("len(xs)", "len(xs)", "changes nothing"),
        (line, "    log(xs)", "only repeats"),
    ] {
        let outcome = offered("a.py", MEAN, 3, quote, suggestion);
        assert_eq!(outcome.findings[0].suggestion, None, "{suggestion:?}");
        assert_has(&outcome.warnings.concat(), "the suggestion for a.py:3 was dropped");
        assert_has(&outcome.warnings.concat(), reason);
    }
}

#[test]
fn what_only_looks_like_a_slip_is_kept() {
    for (name, content, suggestion) in [
        ("a.md", "# A\nIt is fast.\n", "Use the cache instead."),
        ("a.py", "x = 1\n# Old note.\n", "# Use the cache instead."),
        ("a.py", "x = 1\nfail()\n", "raise Error('the list should be full')"),
        ("a.c", "{\nrun();\n}\n", "if (ready) {\nrun();\n}"),
    ] {
        let outcome = offered(name, content, 2, content.lines().nth(1).unwrap(), suggestion);
        assert_eq!(outcome.findings[0].suggestion.as_deref(), Some(suggestion));
    }
}

#[test]
fn a_stored_suggestion_that_was_never_mended_is_not_written_as_it_is() {
    let mut findings = offered("a.py", MEAN, 3, "len(xs)", "max(len(xs), 1)").findings;
    findings[0].suggestion = Some("    max(len(xs), 1)".into());
    assert_eq!(applied(MEAN, &findings).unwrap(), MEAN.replace("len(xs)", "max(len(xs), 1)"));
    findings[0].suggestion = Some("    Guard the division.".into());
    assert!(matches!(applied(MEAN, &findings), Err(SuggestionError::Unusable(..))));
}

#[test]
fn a_comma_or_a_tab_that_the_file_needs_is_kept() {
    for (name, content, suggestion, mended) in [
        ("a.json", "{\n  \"a\": 1,\n  \"b\": 2\n}\n", "\"a\": 3", "  \"a\": 3,"),
        ("Makefile", "all:\n\tcc a\n", "    cc b", "\tcc b"),
    ] {
        let outcome = offered(name, content, 2, content.lines().nth(1).unwrap(), suggestion);
        assert_eq!(outcome.findings[0].suggestion.as_deref(), Some(mended));
    }
}
