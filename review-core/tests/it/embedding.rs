//! The hooks and pieces that an embedder builds on.

use std::{
    fmt::Write as _,
    sync::{Arc, Mutex},
    time::Duration,
};

use review_core::{
    Review, Settings, Timer, async_trait,
    change::FileDiff,
    checks::{Check, CheckError},
    finding::{FailOn, Finding, Severity},
    flow::Error,
    report::Cause,
    reviewer::{
        self, Capability, Model, ModelError, Reviewer, Tool, ToolCall, ToolLoop, ToolSpec, Turn,
    },
    source::{Memory, PatchError, Snapshot, Source, Tree},
    testing,
    triage::{Filter, FilterError},
};
use serde_json::json;

use crate::support::*;

const PATCH: &str = "--- a/calc.py\n+++ b/calc.py\n@@ -40,2 +40,2 @@\n def mean(xs):\n-    return 0\n+    return sum(xs) / len(xs)\n";

struct Lint(&'static str, Result<(), &'static str>);

#[async_trait]
impl Check for Lint {
    fn name(&self) -> &str {
        self.0
    }

    async fn run(&self, files: &[&FileDiff], _: &dyn Snapshot) -> Result<Vec<Finding>, CheckError> {
        self.1?;
        Ok(vec![Finding::new(
            files[0].path().clone(),
            Some(2),
            Severity::High,
            "Unchecked division.",
        )])
    }
}

struct Accepts(&'static str);

#[async_trait]
impl Filter for Accepts {
    fn name(&self) -> &str {
        "risk-register"
    }

    async fn set_aside(&self, finding: &Finding) -> Result<Option<String>, FilterError> {
        tokio::time::sleep(Duration::from_millis(1)).await;
        Ok(finding.body.contains(self.0).then(|| "it is a known risk".into()))
    }
}

struct Query(Capability);

#[async_trait]
impl Tool for Query {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("run_query", "Looks a ticket up.", json!({"type": "object"}))
    }

    fn capability(&self) -> Capability {
        self.0
    }

    async fn call(&self, arguments: &str, _: &dyn Snapshot) -> Result<String, String> {
        Ok(format!("``` {arguments} has the token {}", fake::token("one")))
    }
}

#[test]
fn a_check_adds_facts_under_its_name_and_its_failure_blocks() {
    let plain = review(&Repo::sample().work_tree(), Script::clean());
    for outcome in every_flow(&plain.clone().check(Lint("lint", Ok(())))) {
        assert_eq!((outcome.exit_code(), &*outcome.findings[0].role), (1, "lint"));
    }
    for outcome in every_flow(
        &plain.clone().check(Lint("broken", Err("no such program"))).check(Lint("lint", Ok(()))),
    ) {
        assert_eq!(
            (outcome.blocker.unwrap().cause(), outcome.findings.len()),
            (Some(Cause::CheckFailed), 1)
        );
    }
    for name in ["checks", "verifier", "Two Words"] {
        assert!(matches!(
            block_on(plain.clone().check(Lint(name, Ok(()))).run()),
            Err(Error::Settings(_))
        ));
    }
    assert_ne!(
        single(plain.clone().check(Lint("lint", Ok(())))).fingerprint,
        single(plain).fingerprint
    );
}

#[test]
fn a_filter_sets_aside_before_the_verdict_and_shows_in_the_report() {
    let script = Script::finding(&[finding("calc.py", 2, "high", "No items, no mean.")]);
    let plain = review(&Repo::sample().work_tree(), script);
    for outcome in every_flow(&plain.clone().filter(Accepts("No items"))) {
        assert_eq!(outcome.exit_code(), 0);
        assert_eq!(outcome.withheld[0].reason, "set aside by risk-register: it is a known risk");
    }
    assert_eq!(single(plain.filter(Accepts("something else"))).exit_code(), 1);
}

#[test]
fn a_tool_is_judged_by_what_it_declares_and_its_result_is_data() {
    let play = |capability| {
        let turns = [Turn::calling(vec![ToolCall::new("1", "run_query", "T-1")]), Turn::new("[]")];
        let model = ScriptedModel::new(turns.map(Ok));
        (
            single(review(&Repo::sample(), ToolLoop::new(model.clone()).tool(Query(capability)))),
            model.chats(),
        )
    };
    let (outcome, chats) = play(Capability::Observe);
    assert_eq!((outcome.exit_code(), outcome.reviewer.attested), (0, true));
    assert_eq!(
        chats[1].exchanges[0].results,
        ["````text\n``` T-1 has the token [masked GitHub token]\n````\n"]
    );
    for capability in [Capability::Mutate, Capability::Delegate, Capability::Unknown] {
        let (outcome, chats) = play(capability);
        assert_eq!((outcome.exit_code(), chats.len()), (3, 0));
    }
}

#[test]
fn a_patch_and_a_function_make_a_review_that_says_what_it_lacked() {
    let stated = answer(&[quoting("calc.py", 7, "high", "len(xs)")]);
    let model =
        reviewer::from_fn("mine", move |_| std::future::ready(Ok::<_, String>(stated.clone())));
    let clock = testing::Clock::new();
    let outcome = clock
        .run(Review::new(Memory::from_patch(PATCH).unwrap(), clock.clone()).reviewer(model).run())
        .unwrap();
    assert_eq!(
        (outcome.findings[0].location(), outcome.findings[0].inline),
        ("calc.py:41".into(), true)
    );
    assert_eq!(outcome.coverage.degraded.len(), 2, "{:?}", outcome.coverage.degraded);
    assert!(matches!(Memory::from_patch(PATCH.repeat(2)), Err(PatchError::Repeated(_))));
}

#[test]
fn files_in_memory_are_diffed_and_take_guidance_only_from_the_trusted_ones() {
    let source = Memory::new()
        .edited(
            path("a.py"),
            numbered(1..=40),
            numbered(1..=40).replace("= 3;", "= 0;").replace("= 33;", "= 0;"),
        )
        .unchanged(path("AGENTS.md"), "UNTRUSTED")
        .trusted(path("REVIEW.md"), "TRUSTED RULE");
    assert_eq!(source.change().diff.files()[0].hunks().len(), 2);
    let prompt = prompt_of(Review::new(source, testing::Clock::new()));
    assert_has(&prompt, "TRUSTED RULE");
    assert_lacks(&prompt, "UNTRUSTED");
}

#[test]
fn a_folder_in_memory_lists_its_own_files_and_none_that_only_start_alike() {
    let names = ["A/a", "a-b/c", "a.txt", "a/b", "a/c/d", "ab/c", "b"];
    let memory = names.into_iter().fold(Memory::new(), |all, name| all.trusted(path(name), ""));
    let list = |folder: Option<&str>| {
        let entries = block_on(memory.list(Tree::Trusted, folder.map(path).as_ref())).unwrap();
        Vec::from_iter(entries.iter().map(|entry| entry.path.to_string()))
    };
    assert_eq!(list(Some("a")), ["a/b", "a/c/d"]);
    assert_eq!(list(Some("b")), ["b"]);
    assert_eq!(list(None), names);
}

#[test]
fn boxes_and_constructors_let_each_piece_be_tried_alone() {
    let (clock, model) = (testing::Clock::new(), ScriptedModel::saying(["[]"]));
    let boxed: Box<dyn Model> = Box::new(model.clone());
    assert_eq!(clock.run(boxed.turn(&testing::chat("Hello."))).unwrap().text, "[]");

    let source: Box<dyn Source> = Box::new(Memory::from_patch(PATCH).unwrap());
    let (timer, reviewer): (Arc<dyn Timer>, Box<dyn Reviewer>) =
        (Arc::new(clock.clone()), Box::new(ToolLoop::new(boxed)));
    let request = testing::request(&clock.run(source.capture()).unwrap(), Arc::clone(&timer));
    assert!(clock.run(reviewer.review(&request)).unwrap().evidence.is_some());
    assert_has(&model.chats()[1].prompt.to_string(), "41 +    return sum");
    assert_eq!(
        clock.run(Review::new(source, timer).reviewer(reviewer).run()).unwrap().exit_code(),
        0
    );
    assert_eq!(
        testing::outcome(vec![Finding::new(path("a"), None, Severity::High, "x")]).exit_code(),
        1
    );
}

#[test]
fn settings_deserialise_with_their_defaults() {
    let settings: Settings =
        serde_yaml::from_str("fail_on: none\ntimeout: 90\nprices: {m: {input: 1, output: 2}}")
            .unwrap();
    assert_eq!(
        (settings.fail_on, settings.timeout, settings.max_parts),
        (FailOn::Nothing, Duration::from_secs(90), 32)
    );
    for wrong in ["fail_no: low", "fail_on: grave", "timeout: -1"] {
        assert!(serde_yaml::from_str::<Settings>(wrong).is_err(), "{wrong}");
    }
}

/// Writes down every span and event, with all of its fields.
#[derive(Clone, Default)]
struct Trace(Arc<Mutex<String>>);

impl tracing::Subscriber for Trace {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &tracing::span::Attributes<'_>) -> tracing::Id {
        writeln!(self.0.lock().unwrap(), "{} {}", span.metadata().name(), span.values()).unwrap();
        tracing::Id::from_u64(1)
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut write = |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            writeln!(self.0.lock().unwrap(), "{field}={value:?}").unwrap();
        };
        event.record(&mut write);
    }

    fn record(&self, _: &tracing::Id, _: &tracing::span::Record<'_>) {}
    fn record_follows_from(&self, _: &tracing::Id, _: &tracing::Id) {}
    fn enter(&self, _: &tracing::Id) {}
    fn exit(&self, _: &tracing::Id) {}
}

#[test]
fn a_trace_has_the_steps_and_none_of_the_code() {
    let calls =
        ["read_file", "calc"].map(|tool| ToolCall::new("1", tool, r#"{"path": "calc.py"}"#));
    let busy = Err(ModelError::Transient { message: "calc".into(), retry_after: None });
    let turns = [busy, Ok(Turn::calling(calls.into())), Ok(Turn::new("calc")), Ok(Turn::new("[]"))];
    let trace = Trace::default();
    // With a second subscriber, each call site asks its thread, not a cache that other tests fill.
    let _other = tracing::Dispatch::new(Trace::default());
    tracing::subscriber::with_default(trace.clone(), || {
        single(review(&Repo::sample(), ToolLoop::new(ScriptedModel::new(turns))))
    });
    let trace = trace.0.lock().unwrap();
    for step in [
        "review",
        "stage",
        "execution",
        "=retry",
        "=tool call",
        "read_file",
        "=correction",
        "=usage",
    ] {
        assert_has(&trace, step);
    }
    assert_lacks(&trace, "calc");
}

#[test]
fn a_filter_must_accept_each_wording_of_a_merged_finding() {
    let stated = ["None", "empty"].map(|value| {
        let body = format!(
            "The function crashes with an exception when the caller passes xs as {value} value"
        );
        finding("calc.py", 2, "high", &body)
    });
    for (accepted, exit_code) in [("crashes", 0), ("None", 1), ("empty", 1)] {
        let review = review(&Repo::sample(), Script::finding(&stated)).filter(Accepts(accepted));
        assert_eq!(single(review).exit_code(), exit_code, "{accepted}");
    }
}
