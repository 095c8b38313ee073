//! What a long-running service needs: limits, cancelling, events, and hooks that wait for a database.

use std::{
    future::pending,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use review_core::{
    Outcome, Review, Settings, async_trait,
    change::{Digest, Document},
    finding::{Dismissal, FailOn, Finding},
    flow::{
        AskError, Checkpoint, CheckpointStore, Error, Event, Gate, Recordings, RepairError,
        Repairer, Role, Rounds, Route,
    },
    report::Cause,
    reviewer::{self, Capability, ModelError, Price, Tool, ToolLoop, ToolSpec, Turn, Usage},
    source::{Change, Memory, Snapshot, Source, SourceError},
    triage::{Filter, FilterError},
    workspace::Mismatch,
};
use serde_json::json;
use tokio::time::sleep;

use crate::support::*;

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn cause(outcome: &Outcome) -> Option<Cause> {
    outcome.blocker.as_ref().and_then(|blocker| blocker.cause())
}

/// Takes 50 seconds and 110 tokens for each answer. It reports one defect, and confirms it as a verifier.
fn slow() -> Script {
    let mut script = Script::answering(|seen| match &*seen.role {
        "verifier" => ruling("confirmed"),
        "finding-grouper" => r#"{"groups": []}"#.into(),
        _ => answer(&[finding("calc.py", 2, "high", "No items, no mean.")]),
    });
    script.usage = Usage::new(100, 10);
    script.taking(|_| seconds(50))
}

#[derive(Clone, Default)]
struct Database(Arc<Mutex<Checkpoint>>);

#[async_trait]
impl CheckpointStore for Database {
    async fn load(&self) -> io::Result<Checkpoint> {
        sleep(seconds(1)).await;
        Ok(self.0.lock().unwrap().clone())
    }

    async fn save(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        sleep(seconds(1)).await;
        self.0.lock().unwrap().clone_from(checkpoint);
        Ok(())
    }
}

/// Never answers, in any of its parts.
struct Hangs;

#[async_trait]
impl Recordings for Hangs {
    async fn load(&self, _: Digest) -> io::Result<Option<String>> {
        pending().await
    }

    async fn store(&self, _: Digest, _: &str) -> io::Result<()> {
        pending().await
    }
}

#[async_trait]
impl Filter for Hangs {
    fn name(&self) -> &str {
        "hangs"
    }

    async fn set_aside(&self, _: &Finding) -> Result<Option<String>, FilterError> {
        pending().await
    }
}

#[async_trait]
impl Repairer for Hangs {
    async fn repair(&self, _: &[Finding]) -> Result<(), RepairError> {
        pending().await
    }
}

#[test]
fn max_time_blocks_the_whole_run_and_keeps_what_was_paid_for() {
    let (script, store) = (slow(), Database::default());
    let limited = settings(|it| {
        (it.timeout, it.max_time, it.verify) = (seconds(60), Some(seconds(70)), true)
    });
    let review =
        review(&Repo::sample(), script.clone()).settings(limited).checkpoints(store.clone());
    let outcome = single(review);
    assert_eq!((cause(&outcome), outcome.exit_code()), (Some(Cause::Timeout), 3));
    assert_has(&outcome.blocker.unwrap().message, "max_time");
    assert_eq!((outcome.usage.total.tokens(), outcome.usage.elapsed_ms / 1000), (110, 71));
    assert_eq!((outcome.incomplete_findings.len(), script.running()), (1, 0));
    assert_eq!(store.0.lock().unwrap().answers(), 1);
}

#[test]
fn max_time_and_a_cancel_signal_stop_every_flow_at_any_moment() {
    let repo = Repo::sample().work_tree();
    for moment in [1, 49, 51, 99] {
        for flow in 0..3 {
            for expected in [Cause::Timeout, Cause::Cancelled] {
                let script = slow();
                let outcome = block_on(async {
                    let max_time = (expected == Cause::Timeout).then_some(seconds(moment));
                    let signal = sleep(max_time.map_or(seconds(moment), |_| seconds(9999)));
                    let review =
                        review(&repo, script.clone()).cancel_on(signal).cancel_on(pending());
                    let review =
                        review.settings(settings(|it| (it.max_time, it.verify) = (max_time, true)));
                    match flow {
                        0 => review.run().await,
                        1 => review.gate(&Gate::new()).await,
                        _ => review.rounds(&Rounds::new(Hangs)).await,
                    }
                });
                let outcome = outcome.unwrap();
                assert_eq!(cause(&outcome), Some(expected), "flow {flow} at {moment}");
                assert_eq!((outcome.usage.elapsed_ms / 1000, script.running()), (moment, 0));
            }
        }
    }
}

#[test]
fn an_interrupted_step_that_could_go_on_with_a_warning_still_blocks() {
    let pull = Pull::new();
    pull.push(&[("calc.py", "a = 1\nb = 1 / 0\n")]);
    pull.run(&slow());
    pull.push(&[("calc.py", "a = 1\nb = 1 / 2\n")]);
    let fixed =
        Script::answering(
            |seen| if seen.role == "verifier" { ruling("refuted") } else { answer(&[]) },
        );
    let review =
        Review::new(pull.forge.clone(), Clock::default()).reviewer(fixed.taking(|_| seconds(50)));
    let outcome = single(review.settings(settings(|it| it.max_time = Some(seconds(70)))));
    assert_eq!((cause(&outcome), outcome.findings.len()), (Some(Cause::Timeout), 1));
}

#[test]
fn a_run_that_is_cancelled_before_it_starts_sends_nothing() {
    let script = Script::clean();
    let review = review(&Repo::sample().work_tree(), script.clone()).cancel_on(async {});
    for outcome in every_flow(&review) {
        assert_eq!(cause(&outcome), Some(Cause::Cancelled));
    }
    let Err(AskError::Blocked(blocker)) = block_on(review.ask("Why?", None)) else { panic!() };
    assert_eq!((blocker.cause(), script.seen().len()), (Some(Cause::Cancelled), 0));
}

#[test]
fn a_hook_that_never_answers_blocks_within_the_limit() {
    let limited = settings(|it| it.max_time = Some(seconds(60)));
    let plain = review(&Repo::sample(), slow()).settings(limited);
    for review in [plain.clone().record(Hangs), plain.clone().replay(Hangs), plain.filter(Hangs)] {
        let outcome = single(review);
        assert_eq!((outcome.exit_code(), cause(&outcome)), (3, Some(Cause::Timeout)));
        assert!(outcome.usage.elapsed_ms < 72_000, "{}", outcome.usage.elapsed_ms);
    }
}

#[async_trait]
impl Source for Hangs {
    async fn capture(&self) -> Result<Change, SourceError> {
        pending().await
    }

    async fn drift(&self, _: &Change) -> Result<Vec<Mismatch>, SourceError> {
        pending().await
    }
}

#[test]
fn a_preview_an_estimate_and_a_briefing_obey_the_limits() {
    let review = Review::new(Hangs, Clock::default()).reviewer(Script::clean());
    let cases = [
        (review.clone().settings(settings(|it| it.max_time = Some(seconds(5)))), "max_time"),
        (review.clone().cancel_on(async {}), "cancelled"),
        (review, "reading the change"),
    ];
    for (review, reason) in cases {
        for error in [
            block_on(review.preview()).unwrap_err(),
            block_on(review.estimate()).unwrap_err(),
            block_on(review.estimate_gate(&Gate::new())).unwrap_err(),
            block_on(review.briefing(&[])).unwrap_err(),
        ] {
            assert_has(&error.to_string(), reason);
        }
    }
}

#[test]
fn an_interrupted_run_reports_the_part_of_its_cost_that_is_known() {
    let mut script = slow();
    script.usage.cost_usd = Some(0.5);
    let limited = settings(|it| (it.max_time, it.verify) = (Some(seconds(70)), true));
    let usage = single(review(&Repo::sample(), script.clone()).settings(limited)).usage;
    assert_eq!((usage.total.cost_usd, usage.cost_usd_at_least), (None, Some(0.5)));
    let usage = single(review(&Repo::sample(), script)).usage;
    assert_eq!((usage.total.cost_usd, usage.cost_usd_at_least), (Some(0.5), None));
}

#[test]
fn a_secret_in_a_retry_event_or_in_the_reason_for_a_dismissal_is_masked() {
    let token = format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    let busy = Err(ModelError::Transient { message: token.clone(), retry_after: None });
    let model = ToolLoop::new(ScriptedModel::new([busy, Ok(Turn::new("[]"))]));
    let change = Memory::new().added(path("calc.py"), "x = 1\ny = 1 / 0\n");
    let open =
        single(Review::new(change.clone(), Clock::default()).reviewer(slow())).open_findings();
    let dismissal = Dismissal::new(&open[0].id, open[0].severity, &token);
    let messages = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&messages);
    let review = Review::new(change.open_findings(open).dismissals([dismissal]), Clock::default());
    let outcome = single(review.reviewer(model).on_event(move |event| {
        if let Event::Retrying { message, .. } = event {
            seen.lock().unwrap().push(message.to_owned());
        }
    }));
    let messages = messages.lock().unwrap();
    assert_eq!((messages.len(), outcome.withheld.len()), (1, 1));
    assert!(!messages[0].contains(&token) && !outcome.to_json().contains(&token));
}

struct Offline;

#[async_trait]
impl Filter for Offline {
    fn name(&self) -> &str {
        "offline"
    }

    async fn set_aside(&self, _: &Finding) -> Result<Option<String>, FilterError> {
        Err("the database is down".into())
    }
}

#[test]
fn a_filter_that_fails_blocks_and_hides_nothing() {
    for outcome in every_flow(&review(&Repo::sample().work_tree(), slow()).filter(Offline)) {
        assert_eq!(
            (cause(&outcome), outcome.incomplete_findings.len()),
            (Some(Cause::FilterFailed), 1)
        );
    }
    let conflicted = Repo::default().add("a.txt", "<<<<<<< HEAD\n");
    let outcome = single(checks(&conflicted).filter(Offline));
    assert_eq!((cause(&outcome), outcome.findings.len()), (Some(Cause::FilterFailed), 1));
}

#[test]
fn a_function_reports_usage_and_is_retried_and_every_observer_sees_the_cost() {
    let has_failed = AtomicBool::new(false);
    let model = reviewer::from_turn_fn("mine", move |_| {
        let mut usage = Usage::new(3000, 500);
        usage.cached_tokens = 1000;
        std::future::ready(match has_failed.swap(true, Ordering::Relaxed) {
            false => Err(ModelError::Transient { message: "busy".into(), retry_after: None }),
            true => Ok(Turn::new("[]").with_usage(usage)),
        })
    });
    let priced = settings(|it| it.prices.extend([("mine".into(), Price::new(1000.0, 2000.0))]));
    let (usages, retries) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(0)));
    let (seen_usages, seen_retries) = (Arc::clone(&usages), Arc::clone(&retries));
    let configured = Review::without_source(Clock::default())
        .reviewer(model)
        .settings(priced)
        .on_event(move |event| {
            if let Event::Usage { usage, .. } = event {
                seen_usages.lock().unwrap().push(usage);
            }
        })
        .on_event(move |event| {
            *seen_retries.lock().unwrap() += u32::from(matches!(event, Event::Retrying { .. }));
        });
    for runs in 1..=2 {
        let outcome = single(configured.with_source(Repo::sample()));
        let total = outcome.usage.total;
        assert_eq!(
            (outcome.exit_code(), total.cached_tokens, total.cost_usd),
            (0, 1000, Some(4.0))
        );
        assert_eq!(*usages.lock().unwrap(), vec![total; runs]);
    }
    assert_eq!(*retries.lock().unwrap(), 1);
}

struct Named(String);

#[async_trait]
impl Tool for Named {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(self.0.clone(), format!("It is {}.", self.0), json!({"type": "object"}))
    }

    fn capability(&self) -> Capability {
        Capability::Observe
    }

    async fn call(&self, _: &str, _: &dyn Snapshot) -> Result<String, String> {
        Ok(String::new())
    }
}

#[test]
fn a_bad_or_clashing_tool_name_is_a_settings_error() {
    let with_tools = |names: &[&str]| {
        let model = ToolLoop::new(ScriptedModel::saying(["[]"]));
        names.iter().fold(model, |model, name| model.tool(Named(name.to_string())))
    };
    for names in
        [&["read_file"][..], &["mine", "mine"], &[""], &["two words"], &["é"], &[&"x".repeat(65)]]
    {
        let for_all = review(&Repo::sample(), with_tools(names));
        let for_one =
            review(&Repo::sample(), Script::clean()).reviewer_for("verifier", with_tools(names));
        for review in [for_all, for_one] {
            assert!(matches!(block_on(review.run()), Err(Error::Settings(_))), "{names:?}");
        }
    }
    assert_eq!(single(review(&Repo::sample(), with_tools(&["Get-ticket_2"]))).exit_code(), 0);
}

#[test]
fn a_reviewer_for_an_unknown_role_is_a_settings_error_in_every_flow() {
    let for_role = |role: &str| {
        review(&Repo::sample().work_tree(), Script::clean())
            .reviewer_for(role, Script::clean().unattested())
    };
    for review in ["verifer", "Verifier", "checks", ""].map(for_role) {
        let rounds = Rounds::new(GivesUp);
        for result in [
            block_on(review.run()),
            block_on(review.gate(&Gate::new())),
            block_on(review.rounds(&rounds)),
        ] {
            assert_has(&result.unwrap_err().to_string(), "no role is called that");
        }
    }
    for role in Gate::new().role_names().unwrap() {
        assert_eq!(single(for_role(&role)).exit_code(), 0);
    }
    let gate = Gate::new().role(Role::new("sql", Route::Always, "Read the queries."));
    assert_eq!(block_on(for_role("sql").gate(&gate)).unwrap().exit_code(), 0);
}

#[test]
fn settings_survive_being_stored() {
    let changed = settings(|it| {
        (it.fail_on, it.timeout, it.max_time) =
            (FailOn::Nothing, Duration::from_millis(1500), Some(seconds(9)));
        it.prices.insert("m".into(), Price::new(1.0, 2.0));
        it.context.push(Document::new("plan", "Text."));
    });
    let endless = settings(|it| (it.timeout, it.max_time) = (Duration::MAX, Some(Duration::MAX)));
    for settings in [Settings::default(), changed, endless] {
        let (json, yaml) = (serde_json::to_string(&settings), serde_yaml::to_string(&settings));
        assert_eq!(serde_json::from_str::<Settings>(&json.unwrap()).unwrap(), settings);
        assert_eq!(serde_yaml::from_str::<Settings>(&yaml.unwrap()).unwrap(), settings);
    }
}

struct AcceptsAll;

#[async_trait]
impl Filter for AcceptsAll {
    fn name(&self) -> &str {
        "accepts-all"
    }

    async fn set_aside(&self, _: &Finding) -> Result<Option<String>, FilterError> {
        Ok(Some("it is a prototype".into()))
    }
}

#[test]
fn a_later_filter_is_not_asked_about_a_finding_that_is_already_set_aside() {
    let script = Script::finding(&[finding("calc.py", 2, "high", "Wrong.")]);
    let outcome = single(review(&Repo::sample(), script).filter(AcceptsAll).filter(Offline));
    assert_eq!((outcome.exit_code(), outcome.withheld.len()), (0, 1));
}
