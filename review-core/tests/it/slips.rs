//! Whatever a model gets wrong, and whatever its server does, in every flow.

use std::{collections::HashMap, sync::Mutex};

use proptest::prelude::*;
use review_core::{
    Outcome, async_trait,
    flow::{Gate, Rounds},
    reviewer::{Chat, Model, ModelError, Profile, Stop, ToolCall, ToolLoop, Turn},
};
use serde_json::json;

use crate::support::*;

/// What happens in place of a good turn.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    Prose,
    Empty,
    CallAsText,
    WrongCoverage,
    Truncated(u8),
    Twice,
    OpenThought,
    UnknownWord,
    SingleQuotes,
    InventedTool,
    Busy,
    Interrupted(u8),
    CutOff,
}

#[derive(Clone, Copy, Debug)]
enum Flow {
    Single,
    Verified,
    Gate,
    Rounds,
}

/// Each role meets its mishaps, and then answers. It has seen a critical defect, if there is one.
struct Clumsy {
    mishaps: Vec<Mishap>,
    has_defect: bool,
    /// Whether its good turn then says that all is well.
    recants: bool,
    /// Which roles are clumsy.
    is_verifier: Option<bool>,
    turns: Mutex<HashMap<String, usize>>,
}

#[async_trait]
impl Model for Clumsy {
    fn profile(&self) -> Profile {
        Profile::new("clumsy")
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        let prompt = chat.prompt.to_string();
        let coverage = prompt.lines().rfind(|line| line.starts_with("COVERAGE_OK ")).unwrap_or("");
        let is_verifier = coverage.contains("verifier");
        let saying = |has_defect: bool| match is_verifier {
            true => {
                format!("{coverage}\n{}", ruling(if has_defect { "confirmed" } else { "refuted" }))
            }
            false => {
                let defect = has_defect.then(|| finding("calc.py", 2, "critical", "No items."));
                format!("{coverage}\n{}", answer(&Vec::from_iter(defect)))
            }
        };
        let text = saying(self.has_defect);
        if self.is_verifier.is_some_and(|only| only != is_verifier) {
            return Ok(Turn::new(text));
        }
        let number =
            *self.turns.lock().unwrap().entry(prompt.clone()).and_modify(|n| *n += 1).or_default();
        let part = |share: u8| &text[..(text.len() - 2) * usize::from(share) / 255];
        let stopped = |text: &str, stop| {
            let mut turn = Turn::new(text);
            turn.stop = stop;
            turn
        };
        Ok(match self.mishaps.get(number) {
            None => Turn::new(saying(self.has_defect && !self.recants)),
            Some(Mishap::Prose) => Turn::new("All in all it reads well."),
            Some(Mishap::Empty) => Turn::new(""),
            Some(Mishap::CallAsText) => {
                Turn::new(json!({"name": "search", "arguments": {}}).to_string())
            }
            Some(Mishap::WrongCoverage) => Turn::new(text.replace("COVERAGE_OK", "COVERED")),
            Some(Mishap::Truncated(share)) => Turn::new(part(*share)),
            Some(Mishap::Twice) => Turn::new(format!("{text}{}", saying(false))),
            Some(Mishap::OpenThought) => Turn::new(format!("<think>\n{text}")),
            Some(Mishap::UnknownWord) => Turn::new(text.replace("critical", "dire")),
            Some(Mishap::SingleQuotes) => Turn::new(text.replace('"', "'")),
            Some(Mishap::InventedTool) => Turn::calling(vec![ToolCall::new("1", "git_log", "{}")]),
            Some(Mishap::Busy) => {
                return Err(ModelError::Transient { message: "529".into(), retry_after: None });
            }
            Some(Mishap::Interrupted(share)) => stopped(part(*share), Stop::Interrupted),
            Some(Mishap::CutOff) => stopped(&saying(false), Stop::CutOff),
        })
    }
}

fn run(flow: Flow, model: Clumsy) -> Outcome {
    let review = review(&Repo::sample().work_tree(), ToolLoop::new(model));
    match flow {
        Flow::Single => block_on(review.run()),
        Flow::Verified => block_on(review.settings(settings(|s| s.verify = true)).run()),
        Flow::Gate => block_on(review.gate(&Gate::new())),
        Flow::Rounds => block_on(review.rounds(&Rounds::new(GivesUp))),
    }
    .unwrap()
}

fn clumsy(mishaps: Vec<Mishap>, has_defect: bool) -> Clumsy {
    Clumsy { mishaps, has_defect, recants: false, is_verifier: None, turns: Mutex::default() }
}

fn flows() -> impl Strategy<Value = Flow> {
    prop::sample::select(&[Flow::Single, Flow::Verified, Flow::Gate, Flow::Rounds][..])
}

/// Those that spell the defect out, if there is one.
fn telling_slips() -> impl Strategy<Value = Mishap> {
    use Mishap::*;
    prop::sample::select(
        &[WrongCoverage, Twice, OpenThought, UnknownWord, SingleQuotes, Truncated(255)][..],
    )
}

fn slips() -> impl Strategy<Value = Mishap> {
    use Mishap::*;
    prop_oneof![
        telling_slips(),
        prop::sample::select(&[Prose, Empty, CallAsText][..]),
        any::<u8>().prop_map(Truncated)
    ]
}

fn faults() -> impl Strategy<Value = Mishap> {
    prop_oneof![
        Just(Mishap::Busy),
        Just(Mishap::InventedTool),
        any::<u8>().prop_map(Mishap::Interrupted)
    ]
}

fn mishaps() -> impl Strategy<Value = Vec<Mishap>> {
    prop::collection::vec(prop_oneof![5 => slips(), 3 => faults(), 1 => Just(Mishap::CutOff)], 0..5)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_slip_or_fault_passes_a_defect(flow in flows(), mishaps in mishaps()) {
        prop_assert_ne!(run(flow, clumsy(mishaps, true)).exit_code(), 0);
    }

    #[test]
    fn no_correction_turns_red_into_green(
        flow in flows(), first in telling_slips(), rest in mishaps(), is_verifier: bool,
    ) {
        let model = clumsy([vec![first], rest].concat(), true);
        let model = Clumsy { recants: true, is_verifier: Some(is_verifier), ..model };
        prop_assert_ne!(run(flow, model).exit_code(), 0);
    }

    #[test]
    fn one_slip_among_any_faults_never_loses_the_run(
        flow in flows(),
        slip in slips(),
        mut mishaps in prop::collection::vec(faults(), 0..4),
        place: prop::sample::Index,
        has_defect: bool,
    ) {
        mishaps.insert(place.index(mishaps.len() + 1), slip);
        let outcome = run(flow, clumsy(mishaps, has_defect));
        prop_assert_eq!(outcome.exit_code(), u8::from(has_defect), "{:?}", outcome.blocker);
    }
}
