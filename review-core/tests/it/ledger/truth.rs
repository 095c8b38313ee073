//! Random pushes, checked against a model of the truth: no unfixed finding ends, and no fixed one stays.

use proptest::prelude::*;
use review_core::{ledger::PullState, source::Memory};
use serde_json::{Value, json};

use super::following::is_blocked;
use crate::support::*;

const FILES: [&str; 2] = ["a.py", "b.py"];
/// It has the same last line as every faulty function.
const INNOCENT: &str = "def is_ready():\n    if online:\n        return True\n\n";

/// A function that returns inside its loop, unless it is fixed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Function {
    file: usize,
    is_renamed: bool,
    has_comment: bool,
    fix: Option<Fix>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fix {
    Dedent,
    Rewrite,
    /// A line is added above, and the faulty one stays as it is.
    Guard,
    Delete,
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Rename,
    Comment,
    Move,
    Fix(Fix),
}

#[derive(Clone, Debug)]
enum Step {
    Push(Vec<(usize, Edit)>),
    SetState(PullState),
    /// The pull request is closed, and another is opened from the same commit.
    Reopen,
    /// The base now has `a.py` as it stands.
    Retarget,
}

impl Function {
    fn code(&self, number: usize) -> String {
        let xs = if self.is_renamed { "values" } else { "xs" };
        let comment = if self.has_comment { "  # Done." } else { "" };
        let (guard, last) = match self.fix {
            Some(Fix::Delete) => return String::new(),
            Some(Fix::Dedent) => (String::new(), "    return True"),
            Some(Fix::Rewrite) => (String::new(), "        yield True"),
            Some(Fix::Guard) => (format!("    only_one_{number}({xs})\n"), "        return True"),
            None => (String::new(), "        return True"),
        };
        format!(
            "def job_{number}({xs}):\n{guard}    for x in {xs}:\n        work_{number}(x)\n{last}{comment}\n\n"
        )
    }

    fn evidence(&self, number: usize) -> Option<String> {
        Some(match self.fix? {
            Fix::Dedent => "`return True` now follows the loop.".into(),
            Fix::Rewrite => "It has `yield True`.".into(),
            Fix::Guard => format!("It calls `only_one_{number}`."),
            Fix::Delete => format!("`work_{number}(x)` is gone."),
        })
    }
}

fn file(functions: &[Function], file: usize) -> String {
    let own = functions.iter().enumerate().filter(|(_, it)| it.file == file);
    own.map(|(number, it)| it.code(number)).chain([INNOCENT.into()]).collect()
}

fn report(functions: &[Function], number: usize, wording: u8) -> Value {
    let (at, work) = (functions[number].file, format!("work_{number}("));
    let line = file(functions, at).lines().position(|line| line.contains(&work)).unwrap() + 2;
    json!({"path": FILES[at], "line": line, "quote": "return True", "severity": "high", "body": format!("Wording {wording} of {number}")})
}

fn defect(body: &str) -> Option<usize> {
    body.rsplit(' ').next()?.parse().ok()
}

fn steps() -> impl Strategy<Value = Vec<(Step, [Option<u8>; 3], bool)>> {
    let fix = prop::sample::select(&[Fix::Dedent, Fix::Rewrite, Fix::Guard, Fix::Delete][..]);
    let edit = prop_oneof![
        Just(Edit::Rename),
        Just(Edit::Comment),
        Just(Edit::Move),
        fix.prop_map(Edit::Fix)
    ];
    let step = prop_oneof![
        10 => prop::collection::vec((0..3usize, edit), 0..3).prop_map(Step::Push),
        2 => prop::sample::select(&[PullState::Open, PullState::Draft][..]).prop_map(Step::SetState),
        1 => Just(Step::Reopen),
        1 => Just(Step::Retarget),
    ];
    let reports = prop::array::uniform3(prop::option::weighted(0.15, 0..2u8));
    prop::collection::vec((step, reports, prop::bool::weighted(0.8)), 1..10)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_unfixed_finding_ends_and_no_fixed_one_stays(steps in steps()) {
        let (mut pull, mut functions) = (Pull::new(), [0, 0, 1].map(|file| Function { file, ..Function::default() }));
        pull.settings.request_changes_threshold = Some("high".parse().unwrap());
        let push = |pull: &Pull, all: &[Function]| pull.push(&[(FILES[0], &file(all, 0)), (FILES[1], &file(all, 1))]);
        push(&pull, &functions);
        pull.run(&Script::finding(&[0, 1, 2].map(|number| report(&functions, number, 0))));

        let mut is_up_to_date = true;
        for (step, reports, verifier_works) in steps {
            match &step {
                Step::Push(edits) => {
                    for &(number, edit) in edits {
                        let function = &mut functions[number];
                        match edit {
                            Edit::Rename => function.is_renamed ^= true,
                            Edit::Comment => function.has_comment ^= true,
                            Edit::Move => function.file ^= 1,
                            Edit::Fix(fix) => function.fix = function.fix.or(Some(fix)),
                        }
                    }
                    push(&pull, &functions);
                }
                Step::SetState(state) => pull.forge.set_state(*state),
                Step::Reopen => {
                    pull.forge.set_state(PullState::Closed);
                    pull = pull.another();
                }
                Step::Retarget => {
                    let base = Memory::new().unchanged(path(FILES[0]), file(&functions, 0));
                    pull.forge.retarget("feature", base.added(path(FILES[1]), file(&functions, 1)));
                }
            }
            let is_retargeted = matches!(step, Step::Retarget);
            let is_faulty = |number: &usize| functions[*number].fix.is_none() && !(is_retargeted && functions[*number].file == 0);
            let faulty = Vec::from_iter((0..3).filter(is_faulty));
            let findings = Vec::from_iter(faulty.iter().filter_map(|&it| Some(report(&functions, it, reports[it]?))));
            let outcome = pull.run(&match verifier_works {
                true => oracle(&findings, defect, move |number| functions[number].evidence(number)),
                false => Script::finding(&findings),
            });

            let mut counting = Vec::from_iter(outcome.findings.iter().filter_map(|it| defect(&it.body)));
            counting.sort_unstable();
            counting.dedup();
            prop_assert!(faulty.iter().all(|it| counting.contains(it)), "{faulty:?} {counting:?}");
            prop_assert_eq!((outcome.exit_code() == 1, is_blocked(&pull)), (!counting.is_empty(), !counting.is_empty()));
            // Edits that no verifier has seen leave a doubt whether a retarget took the code away.
            if verifier_works && (is_up_to_date || !is_retargeted) {
                prop_assert_eq!(counting, faulty);
            }
            is_up_to_date = verifier_works;
            if is_retargeted {
                break;
            }
        }
    }
}
