//! The diff as a reviewer reads it.

use proptest::prelude::*;
use review_core::source::Memory;

use crate::support::*;

fn listing(name: &str, old: &str, new: &str) -> String {
    let change = Memory::new().edited(path(name), old, new).change();
    let prompt =
        review_core::prompt::Prompt::render(&change, &Default::default()).unwrap().to_string();
    let (_, rest) = prompt.split_once("(modified)\n@@").unwrap();
    format!("@@{}", rest.split_once("```").unwrap().0)
}

fn indented(lines: String) -> String {
    lines.lines().map(|line| format!("    {line}\n")).collect()
}

#[test]
fn a_reindented_line_is_shown_once_with_how_far_it_moved() {
    let old = "if a:\n    one()\n    two()\nthree()\n";
    assert_eq!(
        listing("a.py", old, "if a:\n    one()\ntwo()\nfour()\n"),
        "@@\n1  if a:\n2      one()\n\\ re-indented: -4 spaces\n3 ~two()\n4 -three()\n4 +four()\n"
    );
}

#[test]
fn a_short_function_is_completed_and_a_long_one_only_named() {
    let function = |last| {
        format!(
            "fn before() {{}}\nfn long(a: u8) {{\n{}}}\nfn after() {{}}\n",
            indented(numbered(3..=last))
        )
    };
    let short = listing("a", &function(30), &function(30).replace("= 15", "= 0"));
    assert!(
        short.starts_with("@@\n 2  fn long(a: u8) {\n") && short.ends_with("\n31  }\n"),
        "{short}"
    );

    let long = listing("a", &function(90), &function(90).replace("= 45", "= 0"));
    assert!(
        long.starts_with("@@\n 2  fn long(a: u8) {\n\\ lines 3-41 are not shown\n42 "),
        "{long}"
    );
}

#[test]
fn a_list_of_constants_or_imports_is_only_named() {
    for opener in ["const (", "from shop import (", "LIMITS = {"] {
        let old = format!("{opener}\n{})\n", indented(numbered(2..=25)));
        let shown = listing("a", &old, &old.replace("= 15", "= 0"));
        assert_has(&shown, opener);
        assert!(!shown.contains("value_5 ") && !shown.contains("value_22 "), "{shown}");
    }
}

#[test]
fn a_tight_budget_has_the_hunks_alone() {
    let old = format!("fn long(a: u8) {{\n{}}}\n", indented(numbered(2..=30)));
    let repo = Repo::default().edit("a.rs", &old, old.replace("= 15", "= 0"));
    let tight = prompt_of(checks(&repo).settings(settings(|s| s.max_diff_bytes = 400)));
    assert_has(&tight, "15 +    value_15 = 0");
    assert_lacks(&tight, "fn long");
}

/// Lines of few words at few depths, so that blocks, twins and re-indents are common.
fn lines() -> impl Strategy<Value = Vec<String>> {
    let line = (0..3_usize, prop::sample::select(vec!["f(x) {", "}", "a", "b", "c", "d", ""]));
    prop::collection::vec(line.prop_map(|(depth, word)| "  ".repeat(depth) + word), 1..80)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_number_agrees_with_the_files_and_every_gap_is_marked(
        old in lines(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, 0..3_usize), 1..5),
    ) {
        let mut new = old.clone();
        for (at, kind, length) in edits {
            let at = at.index(new.len());
            let run = at..new.len().min(at + length + 1);
            match kind {
                0 => new[run].iter_mut().for_each(|line| line.insert_str(0, "  ")),
                1 if run.len() < new.len() => drop(new.drain(run)),
                _ => new.insert(at, "    added".into()),
            }
        }
        prop_assume!(old != new);
        let shown = listing("a", &(old.join("\n") + "\n"), &(new.join("\n") + "\n"));
        // Undoing the listed edits must give the old file.
        let (mut undone, mut next, mut is_after_gap) = (Vec::<&str>::new(), 1, false);
        let mut pending = Vec::new();
        for row in shown.lines() {
            if row == "@@" || row.starts_with('\\') {
                is_after_gap |= !row.contains("re-indented");
                continue;
            }
            let (number, row) = row.trim_start().split_once(' ').unwrap();
            let (number, (sign, text)) = (number.parse::<usize>().unwrap(), row.split_at(1));
            if sign == "-" {
                prop_assert_eq!(&old[number - 1], text);
                pending.push(text);
                continue;
            }
            prop_assert_eq!(&new[number - 1], text);
            prop_assert!(number == next || (is_after_gap && number > next), "{}", shown);
            undone.extend(new[next - 1..number - 1].iter().map(String::as_str));
            undone.append(&mut pending);
            undone.extend((sign != "+").then_some(text));
            (next, is_after_gap) = (number + 1, false);
        }
        undone.extend(pending.into_iter().chain(new[next - 1..].iter().map(String::as_str)));
        prop_assert!(undone.iter().map(|it| it.trim()).eq(old.iter().map(|it| it.trim())), "{}", shown);
    }
}

#[test]
fn a_reviewer_can_see_that_an_edit_changes_only_a_line_ending() {
    let repo = Repo::default().edit("run.sh", "start\nstop\n", "start\nstop\r\n");
    let prompt = prompt_of(checks(&repo));
    let rest_of = |start: &str| prompt.split_once(start).unwrap().1.lines().next();
    assert_ne!(rest_of("-stop"), rest_of("+stop"));
}
