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
