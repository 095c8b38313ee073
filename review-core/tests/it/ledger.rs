//! A finding's life on a pull request, over the in-memory forge.

mod accounts;
mod comments;
mod dismissals;
mod fixes;
mod following;
mod matching;
mod reopening;
mod reports;
mod requests;
mod states;
mod stored;
mod trust;
mod truth;

use std::{cell::Cell, collections::BTreeSet};

use proptest::prelude::*;
use review_core::{
    Outcome, Review, Settings,
    finding::{FailOn, Severity},
    publish::{self, PublishOptions},
    source::Memory,
    testing::{Clock, MemoryForge},
};
use serde_json::{Value, json};

use crate::support::{Script, answer, assert_has, oracle, path, seeded, settings};

/// Each defect's line, a part of that, and two ways to say it.
const DEFECTS: [(&str, &str, [&str; 2]); 3] = [
    (
        "mean = total / count",
        "/ count",
        ["An empty cart divides by zero.", "Division by zero when the cart is empty."],
    ),
    (
        "first = items[0]",
        "items[0]",
        ["An empty list has no such index.", "The index is out of range in an empty list."],
    ),
    (
        "os.system(name)",
        "system(name)",
        ["A shell injection from the request.", "The request can inject shell commands."],
    ),
];

/// A defect's line as it is written: faulty, faulty with other spaces, or mended.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Code {
    Faulty,
    Respaced,
    Mended,
}

impl Code {
    fn line(self, defect: usize) -> String {
        match self {
            Self::Faulty => DEFECTS[defect].0.into(),
            Self::Respaced => DEFECTS[defect].0.replace(" = ", "=").replace('(', "( "),
            Self::Mended => format!("mended({defect})"),
        }
    }
}

const FAULTY: [Code; 3] = [Code::Faulty; 3];

struct PullRequest {
    forge: MemoryForge,
    settings: Settings,
    pushes: Cell<usize>,
    /// The code at the head.
    code: Cell<[Code; 3]>,
}

impl PullRequest {
    fn new(edit: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = settings(|s| s.request_changes_threshold = Some(Severity::High));
        edit(&mut settings);
        let forge = MemoryForge::new();
        forge.add_writer("maintainer");
        Self { forge, settings, pushes: Cell::new(0), code: Cell::new(FAULTY) }
    }

    /// Each defect is on line `2 * defect + 1`. Each push ends in one more blank line, so it is read again.
    fn push(&self, code: [Code; 3]) -> review_core::change::CommitId {
        self.code.set(code);
        let lines = code
            .iter()
            .enumerate()
            .map(|(defect, code)| format!("{}\nstep({defect})\n", code.line(defect)));
        let blank = "\n".repeat(self.pushes.replace(self.pushes.get() + 1));
        self.forge.push(Memory::new().added(path("cart.py"), String::from_iter(lines) + &blank))
    }

    fn run(&self, findings: &[Value]) -> Outcome {
        let code = self.code.get();
        let defect = |body: &str| {
            DEFECTS.iter().position(|(.., bodies)| bodies.iter().any(|it| body.contains(it)))
        };
        self.run_with(oracle(findings, defect, move |at| {
            (code[at] == Code::Mended).then(|| format!("`mended({at})`"))
        }))
    }

    fn run_with(&self, script: Script) -> Outcome {
        let clock = Clock::new();
        let review = Review::new(self.forge.clone(), clock.clone()).reviewer(script);
        let outcome = clock.run(review.settings(self.settings.clone()).run()).unwrap();
        let options = PublishOptions::default().check_run("review");
        clock.run(publish::publish(&self.forge, &clock, &outcome, &options)).unwrap();
        outcome
    }

    fn is_blocked(&self) -> bool {
        self.forge.reviews().iter().any(|review| review.requests_changes)
    }

    fn comments(&self) -> Vec<String> {
        self.forge
            .reviews()
            .into_iter()
            .flat_map(|review| review.comments)
            .map(|comment| comment.body)
            .collect()
    }
}

fn stated(defect: usize, severity: &str, quote: &str, body: &str) -> Value {
    json!({"path": "cart.py", "line": 2 * defect + 1, "severity": severity, "quote": quote, "body": body})
}

fn first_wording(defect: usize, severity: &str) -> Value {
    stated(defect, severity, DEFECTS[defect].0, DEFECTS[defect].2[0])
}

#[test]
fn a_request_for_changes_outlasts_a_miss_even_where_nothing_fails() {
    let edits: [fn(&mut Settings); 2] =
        [|s| s.request_changes_threshold = Some(Severity::Medium), |s| s.fail_on = FailOn::Nothing];
    for (edit, severity) in edits.into_iter().zip(["medium", "high"]) {
        let pull = PullRequest::new(edit);
        pull.push(FAULTY);
        pull.run(&[first_wording(0, severity)]);
        pull.push(FAULTY);
        assert_eq!(
            (pull.run(&[]).exit_code(), pull.run(&[]).exit_code(), pull.is_blocked()),
            (0, 0, true)
        );
        pull.push([Code::Mended; 3]);
        pull.run(&[]);
        assert!(!pull.is_blocked());
    }
}

#[test]
fn a_reset_does_not_bring_back_a_pass_of_code_that_has_failed_since() {
    let pull = PullRequest::new(|_| {});
    let passed = pull.push(FAULTY);
    assert_eq!(pull.run(&[]).exit_code(), 0);
    pull.push(FAULTY);
    pull.run(&[first_wording(0, "critical")]);
    pull.forge.reset(&passed);
    assert_eq!(
        (pull.run(&[]).exit_code(), pull.run(&[]).exit_code(), pull.is_blocked()),
        (1, 1, true)
    );
    assert_eq!(pull.forge.checks().pop().unwrap().conclusion, "failure");
}

#[test]
fn a_reset_to_failed_code_asks_for_changes_again() {
    let pull = PullRequest::new(|_| {});
    let failed = pull.push(FAULTY);
    pull.run(&[first_wording(0, "high")]);
    pull.push([Code::Mended; 3]);
    assert_eq!((pull.run(&[]).exit_code(), pull.is_blocked()), (0, false));
    pull.forge.reset(&failed);
    pull.code.set(FAULTY);
    assert_eq!((pull.run(&[]).exit_code(), pull.is_blocked()), (1, true));
    assert!(pull.run(&[]).reused.is_some());
}

#[test]
fn a_graver_or_another_defect_on_a_line_with_a_thread_is_posted() {
    for (severity, body) in [
        ("critical", "An empty cart divides by zero and ends the server."),
        ("medium", "Integers are truncated here."),
    ] {
        let pull = PullRequest::new(|_| {});
        pull.push(FAULTY);
        pull.run(&[first_wording(0, "medium")]);
        pull.push(FAULTY);
        pull.run(&[stated(0, severity, DEFECTS[0].0, body)]);
        assert_has(&pull.comments()[1], body);
    }
}

#[test]
fn a_low_finding_is_folded_into_the_body_unless_it_counts() {
    let edits: [fn(&mut Settings); 3] = [
        |_| {},
        |s| s.fail_on = FailOn::AtLeast(Severity::Low),
        |s| s.request_changes_threshold = Some(Severity::Low),
    ];
    for (edit, is_folded) in edits.into_iter().zip([true, false, false]) {
        let pull = PullRequest::new(edit);
        pull.push(FAULTY);
        let report = pull.run(&[first_wording(0, "low")]).to_markdown();
        for text in [&report, &pull.forge.reviews()[0].body] {
            let folded = text.split_once("<summary>1 low finding</summary>");
            assert_eq!(folded.is_some_and(|(_, rest)| rest.contains(DEFECTS[0].2[0])), is_folded);
        }
        assert_eq!(pull.comments().is_empty(), is_folded);
    }
}

#[test]
fn a_group_is_carried_by_each_of_its_places_and_dismissed_as_one() {
    let grouped = || {
        let (pull, clock) = (PullRequest::new(|_| {}), Clock::new());
        pull.push(FAULTY);
        let again = stated(1, "high", DEFECTS[1].0, DEFECTS[1].2[1]);
        let script = Script::answering(move |seen| match &*seen.role {
            "code-reviewer" => answer(&[first_wording(0, "high")]),
            "security-reviewer" => answer(std::slice::from_ref(&again)),
            "finding-grouper" => r#"{"groups": [[1, 2]]}"#.into(),
            "verifier" => r#"{"verdict": "confirmed"}"#.into(),
            _ => answer(&[]),
        });
        let review = Review::new(pull.forge.clone(), clock.clone()).reviewer(script);
        let outcome = clock.run(review.gate(&Default::default())).unwrap();
        clock.run(publish::publish(&pull.forge, &clock, &outcome, &Default::default())).unwrap();
        assert_eq!((outcome.findings.len(), pull.comments().len()), (1, 1));
        (pull, outcome.findings[0].id.clone())
    };
    let (pull, _) = grouped();
    pull.push([Code::Mended, Code::Faulty, Code::Faulty]);
    assert_eq!(pull.run(&[]).findings[0].location(), "cart.py:3");

    let (pull, id) = grouped();
    pull.forge.comment("maintainer", &format!("/review dismiss {id} Never empty."));
    assert_eq!(pull.run(&[]).exit_code(), 0);
}

#[test]
fn a_verifier_is_shown_every_wording_of_an_earlier_finding() {
    let pull = PullRequest::new(|_| {});
    for body in DEFECTS[0].2 {
        pull.push(FAULTY);
        pull.run(&[stated(0, "high", DEFECTS[0].0, body)]);
    }
    pull.push([Code::Mended; 3]);
    let script = Script::clean();
    pull.run_with(script.clone());
    DEFECTS[0].2.iter().for_each(|body| assert_has(&script.seen()[1].prompt, body));
}

#[test]
fn a_wider_quote_has_the_same_thread() {
    let pull = PullRequest::new(|_| {});
    pull.push(FAULTY);
    let first = pull.run(&[first_wording(0, "high")]);
    pull.push(FAULTY);
    let wider =
        pull.run(&[stated(0, "high", &format!("{}\nstep(0)", DEFECTS[0].0), DEFECTS[0].2[1])]);
    assert_eq!(
        (wider.findings.len(), &wider.findings[0].id, pull.comments().len()),
        (1, &first.findings[0].id, 1)
    );
}

/// What happens before a run.
#[derive(Clone, Debug)]
enum Step {
    Push([Code; 3]),
    /// A new commit with the same code.
    Amend,
    Reset(prop::sample::Index),
    Dismiss(usize),
    Rerun,
}

/// What the model says of one defect, if its code is there.
#[derive(Clone, Copy, Debug)]
enum Look {
    Miss,
    Quote,
    Requote,
}

#[derive(Clone, Copy, Debug)]
enum Post {
    Whole,
    LostReply,
    CutOff,
}

fn runs() -> impl Strategy<Value = Vec<(Step, [Look; 3], Post)>> {
    let code =
        prop::sample::select(&[Code::Faulty, Code::Faulty, Code::Respaced, Code::Mended][..]);
    let step = prop_oneof![
        prop::array::uniform3(code).prop_map(Step::Push),
        Just(Step::Amend),
        any::<prop::sample::Index>().prop_map(Step::Reset),
        (0..3usize).prop_map(Step::Dismiss),
        Just(Step::Rerun),
    ];
    let look = prop::sample::select(&[Look::Miss, Look::Miss, Look::Quote, Look::Requote][..]);
    let post = prop::sample::select(&[Post::Whole, Post::LostReply, Post::CutOff][..]);
    prop::collection::vec((step, prop::array::uniform3(look), post), 1..12)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_finding_counts_until_it_is_fixed_or_it_is_dismissed_and_a_run_posts_once(runs in runs()) {
        let pull = PullRequest::new(|_| {});
        let (mut code, mut commits) = (FAULTY, vec![(pull.push(FAULTY), FAULTY)]);
        let (mut ids, mut dismissed) = ([const { None::<String> }; 3], [false; 3]);
        for (step, looks, post) in runs {
            match step {
                Step::Push(new) => commits.push((pull.push(new), { code = new; new })),
                Step::Amend => commits.push((pull.push(code), code)),
                Step::Reset(index) => {
                    pull.forge.reset(&index.get(&commits).0);
                    code = index.get(&commits).1;
                    pull.code.set(code);
                }
                Step::Dismiss(defect) => if let Some(id) = &ids[defect] {
                    pull.forge.comment("maintainer", &format!("/review dismiss {id} It is guarded."));
                    dismissed[defect] = true;
                },
                Step::Rerun => {}
            }
            match post {
                Post::Whole => {}
                Post::LostReply => pull.forge.lose_next_reply(),
                Post::CutOff => pull.forge.cut_off_next_post(),
            }
            let faulty = || (0..3).filter(|&defect| code[defect] != Code::Mended);
            let findings = Vec::from_iter(faulty().filter_map(|defect| {
                let ((_, part, bodies), line) = (DEFECTS[defect], code[defect].line(defect));
                match looks[defect] {
                    Look::Miss => None,
                    Look::Quote => Some(stated(defect, "high", &line, bodies[0])),
                    Look::Requote => Some(stated(defect, "high", if line.contains(part) { part } else { &line }, bodies[1])),
                }
            }));
            let before = pull.forge.reviews().len();
            let outcome = pull.run(&findings);
            let (posted, is_new) = (pull.forge.reviews().len() - before, outcome.reused.is_none());
            let may_be_quiet = outcome.coverage.carried.as_ref().is_some_and(|it| !it.files.is_empty());
            prop_assert!(posted == usize::from(is_new) || (may_be_quiet && posted == 0));

            let mut counting = BTreeSet::new();
            for finding in &outcome.findings {
                let defect = finding.line.unwrap() as usize / 2;
                prop_assert!(counting.insert(defect));
                prop_assert_eq!(&*ids[defect].get_or_insert(finding.id.clone()), &finding.id);
            }
            let expected = BTreeSet::from_iter(faulty().filter(|&defect| ids[defect].is_some() && !dismissed[defect]));
            prop_assert_eq!(&counting, &expected);
            prop_assert_eq!((outcome.exit_code() == 1, pull.is_blocked()), (!expected.is_empty(), !expected.is_empty()));
            // A finding gets another thread only after its last has had a closing word.
            let (known, closed) = (ids.iter().flatten().count(), pull.forge.replies().len());
            prop_assert!((known..=known + closed).contains(&pull.comments().len()));
        }
    }
}
