//! Roles with reviewers of their own, prices, and the limit on money.

use review_core::{
    Review, Settings,
    flow::{Error, Gate},
    report::BlockerCode,
    reviewer::{Price, ToolCall, ToolLoop, Turn, Usage},
};

use crate::support::*;

fn named(mut script: Script, model: &str) -> Script {
    script.profile.model = Some(model.into());
    script.usage = Usage::new(1_000_000, 100_000);
    script.usage.cached_tokens = 500_000;
    script
}

fn finder() -> Script {
    named(Script::finding(&[finding("calc.py", 2, "high", "No items.")]), "cheap")
}

fn verifier() -> Script {
    named(Script::answering(|_| ruling("confirmed")), "strong")
}

/// Each priced request of [`named`] costs 2.25.
fn priced(models: &[&str], max_cost: Option<f64>) -> Settings {
    let mut price = Price::new(2.0, 10.0);
    price.cached = Some(0.5);
    settings(|s| {
        s.prices.extend(models.iter().map(|model| (model.to_string(), price)));
        (s.verify, s.max_cost) = (true, max_cost);
    })
}

fn verified(verifier: Script, settings: Settings) -> Review {
    review(&Repo::sample(), finder()).reviewer_for("verifier", verifier).settings(settings)
}

#[test]
fn each_role_is_reported_with_its_own_reviewer_attestation_and_usage() {
    let outcome = single(verified(verifier().unattested(), priced(&["cheap", "strong"], None)));
    assert_eq!((outcome.exit_code(), outcome.reviewer.attested), (1, false));
    let roles = outcome.roles.iter().map(|role| {
        (&*role.role, role.reviewer.model.as_deref(), role.reviewer.attested, role.usage.cost_usd)
    });
    assert_eq!(
        Vec::from_iter(roles),
        [
            ("reviewer", Some("cheap"), true, Some(2.25)),
            ("verifier", Some("strong"), false, Some(2.25))
        ]
    );
    assert_eq!(outcome.usage.total.cost_usd, Some(4.5));
    assert_has(&outcome.to_markdown(), "verifier: script strong, unattested; 1 answer");
}

#[test]
fn a_roles_reviewer_is_held_to_its_own_attestation_and_changes_the_fingerprint() {
    let unproven = Script::new(|seen| {
        let mut reply = seen.reply(&ruling("refuted"));
        reply.evidence = None;
        Ok(reply)
    });
    let lax = review(&Repo::sample(), finder().unattested()).settings(priced(&[], None));
    let outcome = single(lax.clone().reviewer_for("verifier", unproven));
    assert_blocked(&outcome, BlockerCode::Violation, "violation");
    assert_ne!(outcome.fingerprint, single(lax).fingerprint);
}

#[test]
fn a_misspelt_role_is_refused() {
    let review = review(&Repo::sample(), Script::clean()).reviewer_for("verifer", verifier());
    assert!(matches!(block_on(review.gate(&Gate::new())), Err(Error::Settings(_))));
}

#[test]
fn a_partial_cost_is_never_the_total() {
    let outcome = single(verified(verifier().unattested(), priced(&["cheap"], None)));
    assert_eq!((outcome.roles[0].usage.cost_usd, outcome.usage.total.cost_usd), (Some(2.25), None));

    let turns =
        [Turn::calling(vec![ToolCall::new("1", "list_files", "{}")]), Turn::new(answer(&[]))];
    for (costs, total) in [([Some(1.0), Some(2.0)], Some(3.0)), ([None, Some(2.0)], None)] {
        let turns = turns.clone().into_iter().zip(costs).map(|(mut turn, cost)| {
            turn.usage = Usage::new(5000, 10);
            turn.usage.cost_usd = cost;
            Ok(turn)
        });
        let outcome = single(review(&Repo::sample(), ToolLoop::new(ScriptedModel::new(turns))));
        assert_eq!(outcome.usage.total.cost_usd, total);
    }

    let hanging = verifier().taking(|_| std::time::Duration::from_secs(9999));
    let outcome = single(verified(hanging, priced(&["cheap", "strong"], None)));
    assert_eq!((outcome.exit_code(), outcome.usage.total.cost_usd), (3, None));
}

#[test]
fn a_run_stops_at_its_cost_or_does_not_start() {
    for (limit, exit_code, verifiers) in [(4.5, 1, 1), (4.4, 3, 1), (2.2, 3, 0), (2.2501, 3, 0)] {
        let script = verifier().unattested();
        let outcome = single(verified(script.clone(), priced(&["cheap", "strong"], Some(limit))));
        assert_eq!((outcome.exit_code(), script.seen().len()), (exit_code, verifiers), "{limit}");
        assert!(outcome.blocker.is_none_or(|blocker| blocker.cause == "cost_budget"));
    }
}

#[test]
fn a_limit_that_cannot_be_kept_is_never_ignored() {
    let refusal = block_on(verified(verifier(), priced(&["cheap"], Some(9.0))).run()).unwrap_err();
    assert_has(&refusal.to_string(), "\"strong\" in prices");

    let mut silent = verifier().unattested();
    silent.profile.states_cost = true;
    let outcome = single(verified(silent, priced(&["cheap"], Some(9.0))));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "cost_budget");
}

#[test]
fn an_estimate_counts_the_calls_that_the_gate_then_makes() {
    let script = named(Script::clean(), "cheap");
    let review = review(&Repo::sample(), script.clone()).settings(priced(&["cheap"], None));
    let estimate = block_on(review.estimate_gate(&Gate::new())).unwrap();
    assert!(script.seen().is_empty() && estimate.cost_usd > Some(0.0));

    block_on(review.gate(&Gate::new())).unwrap();
    let tokens = script.seen().into_iter().map(|seen| seen.prompt.len() as u64 / 4).sum();
    assert_eq!(
        (estimate.parts, estimate.calls, estimate.input_tokens),
        (1, script.seen().len(), tokens)
    );
    assert!(0 < estimate.cacheable_tokens && estimate.cacheable_tokens < tokens);
}
