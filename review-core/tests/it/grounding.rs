//! Findings are tied to the code, merged and named.

use proptest::prelude::*;
use review_core::{finding::Severity, source::Tree};
use serde_json::{Value, json};

use crate::support::*;

const OLD: &str = "def pay(user, sum):\n    check(user)\n    log()\n    send(sum)\n    log()\n";
const NEW: &str = "def pay(user, sum):\n    log()\n    send(sum * 2)\n    log()\n";

fn repo() -> Repo {
    Repo::default()
        .rename("src/old.py", "src/pay.py", OLD, NEW)
        .delete("gone.py", "first()\nsecond()\n")
        .keep("a/caller.py", "pay(1, 2)\n")
}

/// Where a finding lands, with `*` if it can be inline.
fn landing(repo: &Repo, stated: Value) -> String {
    let finding = reporting(repo, &[stated]).findings.remove(0);
    finding.location() + if finding.inline { "*" } else { "" }
}

#[test]
fn a_quote_decides_the_place() {
    for (line, quote, expected) in [
        (3, "send(sum * 2)", ":3*"),
        (1, "\tsend(sum  *  2)  ", ":3*"),
        (90, "+    send(sum * 2)", ":3*"),
        (1, "3 +    send(sum * 2)", ":3*"),
        (1, "sum * 2", ":3*"),
        (1, "-    send(sum)\n+    send(sum * 2)", ":3*"),
        (1, "send(sum * 2)\r\n\r\nlog()", ":3-4*"),
        (4, "log()", ":4*"),
        (2, "check(user)", ":2 (old side)*"),
        (9, "-    send(sum)", ":4 (old side)*"),
    ] {
        let place = landing(&repo(), quoting("src/pay.py", line, "low", quote));
        assert_eq!(place, format!("src/pay.py{expected}"), "{quote}");
    }
}

#[test]
fn of_several_matches_the_changed_one_is_meant() {
    let repo = Repo::default().edit("a.py", "x()\ny()\nz()\n", "x()\ny()\nx()\n");
    assert_eq!(landing(&repo, quoting("a.py", 2, "low", "x()")), "a.py:3*");
    let both = Repo::default().add("a.py", "x()\ny()\nx()\n");
    assert_eq!(landing(&both, quoting("a.py", 2, "low", "x()")), "a.py:2");
}

#[test]
fn a_path_resolves_however_it_is_spelled() {
    for stated in
        ["./src/pay.py", "a/src/old.py", "b/src/pay.py", "src/old.py", "/tmp/export-1/src/pay.py"]
    {
        assert_eq!(landing(&repo(), finding(stated, 3, "low", "Wrong.")), "src/pay.py:3*");
    }
    assert_eq!(landing(&repo(), finding("gone.py", 2, "low", "Needed.")), "gone.py:2 (old side)*");
    let odd = Repo::default().add("a\"b\n.py", "x\n");
    assert_eq!(landing(&odd, finding(r#""a\"b\n.py""#, 1, "low", "Wrong.")), r#""a\"b\n.py":1*"#);
}

#[test]
fn a_finding_outside_the_diff_counts_but_is_not_inline() {
    for (name, line) in [("a/caller.py", 1), ("src/pay.py", 400)] {
        let outcome = reporting(&repo(), &[finding(name, line, "high", "Wrong.")]);
        assert_eq!(outcome.findings[0].location(), format!("{name}:{line}"));
        assert_eq!((outcome.exit_code(), outcome.findings[0].inline), (1, false));
    }
}

#[test]
fn an_invented_finding_is_withheld_unless_it_would_fail_the_review() {
    for (name, reason) in [("ghost.py", "does not exist"), ("src/pay.py", "is not in its file")] {
        let outcome = reporting(&repo(), &[quoting(name, 3, "medium", "imagined()")]);
        assert_eq!(outcome.findings, []);
        assert_has(&outcome.withheld[0].reason, reason);

        let outcome = reporting(&repo(), &[quoting(name, 3, "high", "imagined()")]);
        assert_eq!((outcome.exit_code(), outcome.withheld.len()), (1, 0));
        assert_eq!((outcome.findings[0].line, outcome.findings[0].inline), (None, false));
    }
}

#[test]
fn a_file_that_cannot_be_read_disproves_nothing() {
    let repo = repo().unreadable(Tree::New, "src/pay.py");
    assert_eq!(landing(&repo, quoting("src/pay.py", 3, "low", "unknown()")), "src/pay.py:3*");
}

#[test]
fn a_snapshot_that_lacks_a_changed_file_leaves_its_hunks_and_says_so() {
    let diff = Repo::sample().change().diff;
    let repo = Repo::default().with(move |change| change.diff = diff.clone());
    let outcome = reporting(&repo, &[quoting("calc.py", 9, "low", "len(xs)")]);
    assert_eq!(outcome.findings[0].location(), "calc.py:2");
    assert_has(&outcome.coverage.degraded[0], "calc.py were checked against its hunks alone");
}

#[test]
fn a_suggestion_survives_only_on_the_lines_that_it_was_written_for() {
    for (line, end_line, kept) in [(3, 3, true), (2, 4, true), (1, 1, false), (3, 5, false)] {
        let mut stated = quoting("src/pay.py", line, "low", "send(sum * 2)");
        (stated["end_line"], stated["suggestion"]) = (json!(end_line), json!("    send(sum)"));
        let suggestion = reporting(&repo(), &[stated]).findings.remove(0).suggestion;
        assert_eq!(suggestion.as_deref(), kept.then_some("    send(sum)"), "{line}-{end_line}");
    }
}

#[test]
fn identical_reports_merge_keeping_the_higher_severity() {
    let stated = [
        finding("calc.py", 2, "low", "An empty list divides by zero."),
        finding("./calc.py", 2, "high", "An empty list divides by zero."),
        finding("calc.py", 2, "low", "Large floats lose precision in the sum."),
        finding("calc.py", 1, "low", "An empty list divides by zero."),
    ];
    let findings = reporting(&Repo::sample(), &stated).findings;
    let merged: Vec<_> =
        findings.iter().map(|f| (f.severity, f.line.unwrap(), f.also.len())).collect();
    assert_eq!(merged, [(Severity::High, 2, 0), (Severity::Low, 1, 0), (Severity::Low, 2, 0)]);
    assert_ne!(findings[0].id, findings[2].id);
}

#[test]
fn an_id_follows_the_code_and_not_its_line_or_wording() {
    let id = |content: &str, stated| {
        reporting(&Repo::default().add("a.py", content), &[stated]).findings.remove(0).id
    };
    let first = id("f(a / b)\n", finding("a.py", 1, "low", "One wording."));
    assert_eq!(first, id("\nif x:\n    f(a / b)\n", finding("a.py", 3, "high", "Another.")));
    assert_eq!(first, id("f(a / b)\n", quoting("a.py", 7, "low", "f(a / b)")));
    assert_ne!(first, id("f(a / c)\n", finding("a.py", 1, "low", "One wording.")));
    assert_ne!(first, id("f(a / b)\nf(a / b)\n", finding("a.py", 2, "low", "One wording.")));
    let part = |quote| id("f(a / b)\n", quoting("a.py", 1, "low", quote));
    assert_ne!(part("a / b"), part("f("));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_unique_quote_lands_on_its_line_whatever_line_was_stated(
        lines in prop::collection::vec(("[ \t]{0,3}", "(-|\\+|\\* |7 |é)?", any::<bool>()), 1..40),
        stated in prop::collection::vec((any::<prop::sample::Index>(), 0..60u32, "(\\+| {4})?"), 1..6),
        ending in "\r?\n",
    ) {
        let code = |at: usize| format!("{}call({at});", lines[at].1);
        let file = |is_new: bool| -> String {
            let line = |at: usize| if is_new || lines[at].2 { code(at) } else { "old".into() };
            (0..lines.len()).map(|at| format!("{}{}{ending}", lines[at].0, line(at))).collect()
        };
        let findings = stated.iter().map(|(index, line, prefix)| {
            let at = index.index(lines.len());
            let quote = prefix.clone() + &code(at);
            json!({"path": "a", "line": line, "severity": "low", "body": (at + 1).to_string(), "quote": quote})
        });
        let repo = Repo::sample().edit("a", file(false), file(true));
        let outcome = reporting(&repo, &findings.collect::<Vec<_>>());
        prop_assert!(outcome.withheld.is_empty() && !outcome.findings.is_empty());
        for finding in outcome.findings {
            prop_assert_eq!(finding.location(), format!("a:{}", finding.body));
        }
    }
}

#[test]
fn removed_code_is_cited_by_its_old_number_even_where_a_twin_remains() {
    let old = format!("lock()\n{}lock()\nend()\n", numbered(2..=20));
    let repo = Repo::default().edit("a.py", &old, old.replace("lock()\nend", "end"));
    assert_has(&prompt_of(checks(&repo)), "21 -lock()");
    for quote in [json!("lock()"), json!(null)] {
        let stated = json!({"path": "a.py", "line": 21, "side": "old", "quote": quote, "severity": "high", "body": "Races."});
        let found = reporting(&repo, &[stated]).findings;
        assert_eq!((found[0].location(), found[0].inline), ("a.py:21 (old side)".into(), true));
        let later = repo.clone().with(move |change| change.ledger.add_open(&found, None));
        assert_eq!(reporting(&later, &[]).exit_code(), 1);
    }
}

#[test]
fn a_finding_says_what_it_could_not_verify_and_still_counts() {
    let mut stated = finding("calc.py", 2, "high", "Divides by zero.");
    stated["unverified_assumptions"] = json!(["A caller passes no items."]);
    let outcome = reporting(&Repo::sample(), &[stated]);
    assert_eq!(outcome.exit_code(), 1);
    assert_has(&outcome.to_markdown(), "Missing verification: A caller passes no items.");
}

#[test]
fn an_earlier_finding_is_followed_whatever_lines_it_claims() {
    let first = reporting(&Repo::sample(), &[finding("calc.py", 2, "high", "Empty.")]).findings;
    let numbers = [None, Some(0), Some(1), Some(9), Some(u32::MAX)];
    for (line, end) in numbers.into_iter().flat_map(|line| numbers.map(|end| (line, end))) {
        for code in [first[0].code.clone(), None] {
            let mut open = first[0].clone();
            (open.line, open.end_line, open.code) = (line, end, code.clone());
            let repo = Repo::sample()
                .with(move |it| it.ledger.add_open(std::slice::from_ref(&open), None));
            let carried = reporting(&repo, &[]).findings;
            assert!(carried.iter().all(|it| it.line != Some(0)), "{line:?}-{end:?}");
            if code.is_some() {
                assert_eq!(carried[0].location(), "calc.py:2", "{line:?}-{end:?}");
            }
        }
    }
}
