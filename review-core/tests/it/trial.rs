//! A review under guidance that is not merged yet.

use review_core::{Outcome, publish::PublishError};

use crate::support::*;

fn trial(repo: &Repo, script: &Script) -> Outcome {
    block_on(review(repo, script.clone()).run_with(&*repo.change().snapshot)).unwrap()
}

#[test]
fn a_trial_uses_the_new_rules_and_says_so_in_every_format() {
    let (repo, script) = (Repo::sample().add("REVIEW.md", "Name every constant."), Script::clean());
    let outcome = Outcome::from_json(&trial(&repo, &script).to_json()).unwrap();
    assert!(outcome.guidance.iter().any(|layer| layer.path.as_deref() == Some("REVIEW.md")));
    assert!(outcome.work_tree_guidance && outcome.exit_code() == 0);
    for text in [
        outcome.headline(),
        outcome.to_markdown(),
        outcome.to_sarif(),
        outcome.to_lines(),
        outcome.to_rdjson(),
        outcome.to_code_quality(),
    ] {
        assert_has(&text, "a trial of the work tree");
    }
}

#[test]
fn a_trial_is_not_posted_and_stands_in_for_no_review() {
    let outcome = trial(&Repo::sample(), &Script::clean());
    assert_eq!(outcome.receipt(), None);
    assert!(!single(review(&Repo::sample(), Script::clean()).reuse([outcome])).findings_reused);

    let pull = Pull::new();
    pull.push(&[("a.py", "x = 1\n")]);
    let mut outcome = pull.review(&Script::clean());
    outcome.work_tree_guidance = true;
    assert!(matches!(pull.publish(&outcome), Err(PublishError::Unfit(_))));
    assert!(matches!(pull.plan(&outcome), Err(PublishError::Unfit(_))));
}

#[test]
fn a_trial_sends_nothing_that_the_base_excludes() {
    let repo = Repo::sample()
        .trusted(".review/config.yaml", "excluded_paths: [private.txt]")
        .add(".review/config.yaml", "excluded_paths: []")
        .add("private.txt", "The launch is in May.\n");
    let script = Script::clean();
    trial(&repo, &script);
    assert_lacks(&script.seen()[0].prompt, "The launch");
}

#[test]
fn a_trial_gives_no_advice_that_is_about_the_base_branch() {
    let repo = Repo::sample().add("AGENTS.md", "Name every constant.");
    assert_lacks(&trial(&repo, &Script::clean()).to_markdown(), "after merging");

    let repo = repo.add(".review/config.yaml", "excluded_paths: [");
    let report = trial(&repo, &Script::clean()).to_markdown();
    assert_has(&report, "the policy cannot be read, so");
    assert_lacks(&report, "on the base branch");
    assert_lacks(&report, "is excluded");
}
