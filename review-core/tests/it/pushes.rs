//! What a later review of a pull request reads, carries and closes.

use std::collections::HashSet;

use proptest::prelude::*;
use review_core::{
    Outcome, Review,
    finding::Severity,
    flow::Gate,
    publish::{self, Forge as _, PublishOptions},
    source::Memory,
    testing::Clock,
};
use serde_json::{Value, json};

use crate::support::*;

const A: (&str, &str) = ("a.py", "mean = total / count\n");
const B: (&str, &str) = ("b.py", "alpha = 1\n");
const B2: (&str, &str) = ("b.py", "alpha = 2\n");
const GUARD: &str = "if count == 0: return 0";

fn division(severity: &str) -> Value {
    quoting("a.py", 1, severity, "total / count")
}

fn carried(outcome: &Outcome) -> Vec<&str> {
    outcome.coverage.carried.iter().flat_map(|it| &it.files).map(String::as_str).collect()
}

fn reviewed(findings: &[Value]) -> Pull {
    let pull = Pull::new();
    pull.push(&[A, B]);
    pull.run(&Script::finding(findings));
    pull
}

#[test]
fn only_the_edited_file_is_read_again_and_the_findings_of_the_others_stand() {
    for (severity, code) in [("high", 1), ("medium", 0)] {
        let (pull, script) = (reviewed(&[division(severity)]), Script::clean());
        pull.push(&[A, B2]);
        let outcome = pull.run(&script);
        assert_eq!((outcome.exit_code(), outcome.findings.len()), (code, 1));
        assert_eq!(carried(&outcome), ["a.py"]);
        let prompt = &script.seen()[0].prompt;
        ["reviewed before", "-alpha = 1", "+alpha = 2"]
            .iter()
            .for_each(|part| assert_has(prompt, part));
        assert_lacks(prompt, "+mean = total");
    }
}

#[test]
fn what_ends_in_a_file_that_is_read_again_leaves_the_others_carried() {
    let pull = reviewed(&[division("high")]);
    pull.push(&[("a.py", "mean = safe(total)\n"), B]);
    let outcome = pull.run(&refuting("It is safe now."));
    assert_eq!((outcome.findings.len(), carried(&outcome)), (0, vec!["b.py"]));
}

#[test]
fn a_failure_whose_findings_are_not_on_record_is_read_again() {
    let (pull, script) = (Pull::new(), Script::clean());
    pull.push(&[A, B]);
    let mut failed = pull.review(&Script::finding(&[division("high")]));
    failed.findings.clear();
    pull.publish(&failed).unwrap();
    pull.push(&[A, B]);
    pull.run(&script);
    assert_eq!(script.seen().len(), 1);
}

#[test]
fn an_amend_calls_no_model_and_posts_only_its_check() {
    for findings in [&[][..], &[division("high")]] {
        let (pull, script) = (reviewed(findings), Script::clean());
        pull.push(&[A, B]);
        assert_eq!(usize::from(pull.run(&script).exit_code()), findings.len());
        let checks = pull.forge.checks();
        assert_eq!((script.seen().len(), pull.forge.reviews().len(), checks.len()), (0, 1, 2));
        assert_eq!(checks[0].conclusion, checks[1].conclusion);
    }
}

#[test]
fn any_doubt_has_every_file_read() {
    fn both() -> Memory {
        Memory::new().added(path(A.0), A.1).added(path(B.0), B.1)
    }
    let doubts: [fn(&mut Pull, &mut Script) -> Memory; 7] = [
        |pull, _| (pull.settings.full = true, both()).1,
        |pull, _| (pull.settings.force = true, both()).1,
        |pull, _| (pull.settings.passes = 2, both()).1,
        |_, script| (script.profile.model = Some("another".into()), both()).1,
        |_, _| both().trusted(path("AGENTS.md"), "Never divide."),
        |_, _| Memory::new().added(path(A.0), A.1),
        |_, _| Memory::new().edited(path(A.0), "guard()\n", A.1).added(path(B.0), B.1),
    ];
    for (index, doubt) in doubts.into_iter().enumerate() {
        let (mut pull, mut script) = (reviewed(&[]), Script::clean());
        let change = doubt(&mut pull, &mut script);
        pull.forge.push(change);
        assert!(!carried(&pull.run(&script)).contains(&"a.py"), "{index}");
        assert_has(&script.seen()[0].prompt, "+mean = total");
    }
}

#[test]
fn a_finding_whose_code_a_rebase_has_edited_goes_to_a_verifier() {
    for (script, exit_code) in [(Script::clean(), 1), (refuting("It is not zero now."), 0)] {
        let pull = Pull::new();
        let on = |caller: &str| Memory::new().added(path(A.0), A.1).unchanged(path("c.py"), caller);
        pull.forge.push(on("mean(0)\n"));
        pull.run(&Script::finding(&[quoting("c.py", 1, "high", "mean(0)")]));
        pull.forge.push(on("mean(one)\n"));
        assert_eq!((pull.run(&script).exit_code(), script.calls("verifier")), (exit_code, 1));
    }
}

#[test]
fn only_a_carried_finding_that_fails_costs_a_verifier() {
    for (severity, verifiers) in [("high", 1), ("medium", 0)] {
        let (pull, script) = (reviewed(&[division(severity)]), refuting("Nothing new."));
        pull.push(&[A, B2]);
        pull.run(&script);
        assert_eq!(script.seen().iter().filter(|it| it.role == "verifier").count(), verifiers);
    }
}

#[test]
fn a_push_that_changes_only_a_lockfile_is_read() {
    let (pull, script) = (Pull::new(), Script::clean());
    for version in ["1.0.0", "6.6.6"] {
        let lock =
            format!("version = 3\n\n[[package]]\nname = \"left-pad\"\nversion = \"{version}\"\n");
        pull.push(&[A, ("Cargo.lock", &lock)]);
        pull.run(&script);
        assert_has(&script.seen().pop().unwrap().prompt, version);
    }
}

#[test]
fn the_gate_reads_every_push_whole() {
    let (pull, script, clock) = (reviewed(&[]), Script::clean(), Clock::new());
    for _ in 0..2 {
        pull.push(&[A, B]);
        let (before, review) =
            (script.seen().len(), Review::new(pull.forge.clone(), clock.clone()));
        let outcome = clock.run(review.reviewer(script.clone()).gate(&Gate::new())).unwrap();
        clock
            .run(publish::publish(&pull.forge, &clock, &outcome, &PublishOptions::default()))
            .unwrap();
        assert_has(&script.seen()[before].prompt, "+mean = total");
    }
}

#[test]
fn three_thousand_files_are_carried_by_a_small_marker() {
    let names = Vec::from_iter((0..3000).map(|number| format!("part/file_{number}.txt")));
    let files = Vec::from_iter(names.iter().map(|name| (&**name, "x\n")));
    let pull = Pull::new();
    pull.push(&files);
    assert!(pull.run(&Script::clean()).is_whole());
    assert!(pull.forge.reviews()[0].body.lines().next().unwrap().len() < 2000);
    pull.push(&[&files[..], &[B]].concat());
    assert_eq!(carried(&pull.run(&Script::clean())).len(), 3000);
}

/// Finds nothing, and as a verifier refutes with `evidence`.
fn refuting(evidence: &str) -> Script {
    let ruling = json!({"verdict": "refuted", "evidence": evidence}).to_string();
    Script::answering(
        move |seen| if seen.role == "verifier" { ruling.clone() } else { answer(&[]) },
    )
}

#[test]
fn a_fix_on_another_line_closes_a_finding_while_it_is_there() {
    let pull = reviewed(&[division("high")]);
    pull.push(&[("a.py", &format!("{GUARD}\n{}", A.1)), B]);
    let outcome = pull.run(&refuting(&format!("a.py now has `{GUARD}`.")));
    assert_eq!((outcome.exit_code(), &*outcome.fixed[0].fix.as_ref().unwrap().code), (0, GUARD));
    assert_has(&pull.replies()[0], GUARD);

    pull.push(&[("a.py", &format!("{GUARD}\n{}", A.1)), B2]);
    assert_eq!((pull.run(&Script::clean()).exit_code(), pull.replies().len()), (0, 1));
    pull.push(&[A, B2]);
    assert_eq!(pull.run(&Script::clean()).exit_code(), 1);
}

#[test]
fn a_fix_counts_beside_a_comment() {
    let pull = reviewed(&[division("high")]);
    pull.push(&[("a.py", &format!("{GUARD} # Empty.\n{}", A.1)), B]);
    assert_eq!(pull.run(&refuting(&format!("`{GUARD}`"))).exit_code(), 0);
}

#[test]
fn a_request_gives_a_fix_the_verifier_that_failed_it() {
    let pull = reviewed(&[division("high")]);
    pull.push(&[("a.py", &format!("{GUARD}\n{}", A.1)), B]);
    assert_eq!(pull.run(&Script::clean()).exit_code(), 1);
    pull.forge.comment("author", "/review");
    assert_eq!(pull.run(&refuting(&format!("`{GUARD}`"))).exit_code(), 0);
}

#[test]
fn only_a_quote_of_new_code_closes_a_finding() {
    let (commented, trailing) =
        (format!("#{GUARD}\n{}", A.1), format!("{}x = 1 // {GUARD}\n", A.1));
    for (a, b, evidence, verifiers) in [
        (A.1, B, "`mean = total / count`", 0),
        ("mean = total / count\n\n", B, "`mean = total / count`", 0),
        (A.1, B2, "It is fixed.", 1),
        (A.1, B2, "`mean = total / count`", 1),
        (A.1, B2, &*format!("`{GUARD}`"), 1),
        (&commented, B, &format!("`#{GUARD}`"), 1),
        (&trailing, B, &format!("`{GUARD}`"), 1),
    ] {
        for verify in [false, verifiers == 0] {
            let (mut pull, script) = (Pull::new(), refuting(evidence));
            pull.settings.verify = verify;
            pull.push(&[A, B]);
            pull.run(&Script::answering(|seen| match &*seen.role {
                "verifier" => ruling("confirmed"),
                _ => answer(&[division("high")]),
            }));
            pull.push(&[("a.py", a), b]);
            assert_eq!(pull.run(&script).exit_code(), 1, "{evidence}");
            assert_eq!(script.seen().iter().filter(|it| it.role == "verifier").count(), verifiers);
        }
    }
}

#[test]
fn a_resolved_thread_hides_only_a_finding_below_the_bar() {
    for (severity, listed) in [("medium", 0), ("high", 1)] {
        let pull = reviewed(&[division(severity)]);
        Clock::new().run(pull.forge.resolve_thread("1-0")).unwrap();
        pull.push(&[("a.py", &format!("{}\n", A.1)), B]);
        assert_eq!(pull.run(&Script::finding(&[division(severity)])).findings.len(), listed);
    }
}

#[test]
fn no_finding_that_counts_is_lost_for_want_of_room() {
    let (pull, code) = (Pull::new(), numbered(1..=300));
    let findings = code.lines().zip(1..).map(|(quote, line)| {
        let body = fake::random(quote, 380);
        json!({"path": "a.py", "line": line, "severity": "high", "quote": quote, "body": body})
    });
    pull.push(&[("a.py", &code)]);
    pull.forge.lose_next_reply();
    pull.run(&Script::finding(&Vec::from_iter(findings)));
    assert!(pull.forge.reviews().iter().all(|review| review.body.len() <= 65_000));
    pull.push(&[("a.py", &format!("{code}\n"))]);
    let outcome = pull.run(&Script::clean());
    assert_eq!(outcome.findings.iter().filter(|it| it.severity == Severity::High).count(), 300);
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_changed_line_that_no_review_has_read_never_passes(pushes in prop::collection::vec(
        (
            prop::array::uniform3(prop::option::weighted(0.8, (0..2u8, 0..2u8))),
            prop::bool::weighted(0.7),
        ),
        1..8,
    )) {
        let (pull, mut read) = (Pull::new(), HashSet::new());
        for (files, answers) in pushes {
            let (mut change, mut edits) = (Memory::new().added(path(B.0), B.1), Vec::new());
            for (file, (old, new)) in files.into_iter().enumerate().filter_map(|(at, it)| Some((at, it?))) {
                let (old, new) = (format!("old_{file}_{old}()"), format!("new_{file}_{new}()"));
                change = change.edited(path(&format!("f{file}.py")), format!("{old}\n"), format!("{new}\n"));
                edits.push((old, new));
            }
            pull.forge.push(change);
            let script = if answers { Script::clean() } else { Script::answering(|_| "Hm.".into()) };
            let outcome = pull.run(&script);
            let prompts = String::from_iter(script.seen().into_iter().map(|seen| seen.prompt));
            let is_shown = |(old, new): &&(String, String)| prompts.contains(&format!("-{old}\n1 +{new}"));
            read.extend(edits.iter().filter(is_shown).filter(|_| answers).cloned());
            prop_assert!(outcome.exit_code() != 0 || edits.iter().all(|edit| read.contains(edit)));
            prop_assert!(!answers || outcome.exit_code() == 0);
        }
    }
}

#[test]
fn a_file_that_the_last_review_left_out_is_read_once_it_is_no_longer_excluded() {
    let (pull, script) = (Pull::new(), Script::clean());
    for attributes in ["[ac].py linguist-generated", ""] {
        let change = Memory::new().added(path(A.0), A.1).added(path(B.0), B.1);
        let change = change.added(path("c.py"), "made = 1\n");
        pull.forge.push(change.trusted(path(".gitattributes"), attributes));
        pull.run(&script);
    }
    let is_shown = |seen: &Seen| seen.prompt.contains("+mean = total");
    assert_eq!(Vec::from_iter(script.seen().iter().map(is_shown)), [false, true]);
}

#[test]
fn nothing_is_carried_from_a_partial_review() {
    let mut pull = Pull::new();
    pull.settings.allow_partial = true;
    pull.wire.amend_change = |change| change.unlisted_files = 1;
    pull.push(&[A, B]);
    assert!(!pull.run(&Script::clean()).is_whole());
    pull.wire.amend_change = |_| {};
    pull.push(&[A, B2]);
    assert_eq!(carried(&pull.review(&Script::clean())), [""; 0]);
}
