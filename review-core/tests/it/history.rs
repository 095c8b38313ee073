//! Credentials in a change's commits.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use review_core::{
    Outcome, async_trait,
    change::{Commit, CommitId, Diff, Entry, RepoPath},
    finding::{Dismissal, Severity},
    flow::Gate,
    source::{Blob, CommitDiff, Snapshot, SourceError, Tree, VersionControl},
    triage::{SeverityRule, SeverityRules},
};

use crate::support::{fake::*, *};

/// A commit's digit, and its diff against each parent.
type Step = (char, Result<Vec<Diff>, SourceError>);

struct WithCommits(Arc<dyn Snapshot>, Vec<Step>, Arc<AtomicUsize>);

#[async_trait]
impl Snapshot for WithCommits {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        self.0.read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.0.list(tree, folder).await
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for WithCommits {
    async fn commit_diff(&self, id: &CommitId) -> Result<CommitDiff, SourceError> {
        self.2.fetch_add(1, Relaxed);
        let mut read = CommitDiff::default();
        read.against_parents =
            self.1.iter().find(|step| commit(step.0) == *id).unwrap().1.clone()?;
        Ok(read)
    }
}

/// `repo`, reached by `steps`, which are newest first. Also counts the commits that are read.
fn counted(repo: Repo, steps: Vec<Step>) -> (Repo, Arc<AtomicUsize>) {
    let reads = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&reads);
    let repo = repo.with(move |change| {
        change.commits = steps.iter().map(|step| Commit::new(commit(step.0), "A step")).collect();
        change.snapshot = Arc::new(WithCommits(
            Arc::clone(&change.snapshot),
            steps.clone(),
            Arc::clone(&counter),
        ));
    });
    (repo, reads)
}

fn reached_by(repo: Repo, steps: Vec<Step>) -> Repo {
    counted(repo, steps).0
}

fn adding(name: &str, content: &str) -> Diff {
    Repo::default().add(name, content).change().diff
}

fn step(digit: char, name: &str, content: &str) -> Step {
    (digit, Ok(vec![adding(name, content)]))
}

fn ids(outcome: &Outcome) -> Vec<&str> {
    outcome.findings.iter().map(|finding| &*finding.id).collect()
}

#[test]
fn a_credential_that_was_removed_again_fails_every_flow() {
    let key = key_body("gone");
    for (content, secret) in [(token("gone"), token("gone")), (pem(&key, "\n"), key[3].clone())] {
        // The second change has nothing left in its diff.
        for repo in [Repo::sample(), Repo::default()] {
            let repo = reached_by(repo.work_tree(), vec![step('1', ".env", &content)]);
            let review = review(&repo, Script::clean());
            for outcome in every_flow(&review) {
                assert_eq!(
                    (outcome.exit_code(), outcome.findings.len()),
                    (1, 1),
                    "{}",
                    outcome.to_json()
                );
                assert_eq!(outcome.findings[0].commit, Some(commit('1')));
                assert_has(&outcome.findings[0].body, "rewrite the history");
                for report in [outcome.to_json(), outcome.to_markdown(), outcome.to_sarif()] {
                    assert_lacks(&report, &secret[4..16]);
                }
            }
        }
    }
}

#[test]
fn a_message_is_checked_and_masked() {
    let repo = Repo::sample().with(|change| {
        change.commits =
            vec![Commit::new(commit(HEAD), format!("Deploy\n\nwith {}", token("said")))];
    });
    let outcome = single(checks(&repo));
    assert_eq!((outcome.exit_code(), &*outcome.findings[0].location()), (1, "COMMIT_MSG"));
    assert_lacks(&outcome.to_json(), &token("said"));
    assert_has(&prompt_of(checks(&repo)), "with [masked GitHub token]");
}

#[test]
fn each_credential_is_reported_once_and_none_of_the_base() {
    let [old, kept, gone] = ["old", "kept", "gone"].map(token);
    let repo = Repo::sample().keep("untouched", &old).add("config", &kept);
    let all = format!("{old}\n{kept}\n{gone}\n");
    let outcome =
        single(checks(&reached_by(repo, vec![step('2', "b", &all), step('1', "a", &all)])));
    let found = outcome.findings.iter().map(|finding| (finding.location(), finding.commit.clone()));
    assert_eq!(Vec::from_iter(found), [("a".into(), Some(commit('1'))), ("config:1".into(), None)]);
}

#[test]
fn a_key_is_not_known_by_a_line_that_it_shares_with_another() {
    let (old, mut new) = (key_body("old"), key_body("new"));
    new[0].clone_from(&old[0]);
    let repo = Repo::sample().keep("test.pem", pem(&old, "\n"));
    assert_eq!(
        single(checks(&reached_by(repo, vec![step('1', "id", &pem(&new, "\n"))]))).exit_code(),
        1
    );
}

#[test]
fn a_merge_answers_for_what_no_parent_had() {
    let both = format!("{}\n{}\n", token("theirs"), token("own"));
    let second = Repo::default().edit("a", format!("{}\n", token("theirs")), &both).change().diff;
    let outcome = single(checks(&reached_by(
        Repo::sample(),
        vec![('1', Ok(vec![adding("a", &both), second]))],
    )));
    assert_eq!(outcome.findings.len(), 1);
    assert_has(&outcome.findings[0].body, "on line 2");
}

#[test]
fn a_dismissal_covers_one_credential_and_outlasts_a_rebase() {
    let both = format!("{}\n{}\n", token("one"), token("two"));
    let first = single(checks(&reached_by(Repo::sample(), vec![step('1', "a", &both)])));
    let [dismissed, other] = &first.findings[..] else { panic!("{}", first.to_json()) };
    let dismissed = dismissed.clone();
    let rebased = reached_by(Repo::sample(), vec![step('2', "a", &format!("\n{both}"))]).with(
        move |change| {
            change.ledger.dismissals =
                vec![Dismissal::new(&dismissed.id, Severity::Critical, "Revoked.")];
            change.ledger.add_closed(std::slice::from_ref(&dismissed));
        },
    );
    let second = single(checks(&rebased));
    assert_eq!((ids(&second), second.withheld.len()), (vec![&*other.id], 1));
}

#[test]
fn an_open_finding_lasts_as_long_as_its_commit() {
    let first =
        single(checks(&reached_by(Repo::sample(), vec![step('1', "calc.py", &token("one"))])));
    let later = |digit| {
        let (open, unread) =
            (first.findings.clone(), Err(SourceError::Precondition("too many".into())));
        let repo = reached_by(Repo::sample(), vec![(digit, unread)]);
        single(checks(&repo.with(move |change| change.ledger.add_open(&open, None))))
    };
    assert_eq!(ids(&later('1')), ids(&first));
    assert_eq!(later('2').exit_code(), 0);
}

#[test]
fn a_commit_that_cannot_be_read_is_named_or_blocks() {
    let failing = |error| single(checks(&reached_by(Repo::sample(), vec![('1', Err(error))])));
    let limited = failing(SourceError::Precondition("too many".into()));
    assert_eq!(limited.exit_code(), 0);
    assert_has(&limited.to_markdown(), "not fully checked for credentials, in commit 111");
    assert_eq!(failing(SourceError::Unavailable("no network".into())).exit_code(), 3);
}

#[test]
fn a_preview_reads_no_commit_and_a_review_not_the_last() {
    let (repo, reads) = counted(Repo::sample(), vec![step(HEAD, "b", "b"), step('1', "a", "a")]);
    prompt_of(checks(&repo));
    assert_eq!(reads.load(Relaxed), 0);
    single(checks(&repo));
    assert_eq!(reads.load(Relaxed), 1);
}

#[test]
fn an_exempt_place_does_not_cover_for_another() {
    let exempt = settings(|settings| {
        settings.exempt_paths = [("credentials".into(), vec!["tests/".into()])].into()
    });
    let run = |steps| single(checks(&reached_by(Repo::sample(), steps)).settings(exempt.clone()));
    let in_tests = || step('1', "tests/a", &token("one"));
    assert_eq!(run(vec![in_tests()]).exit_code(), 0);
    assert_eq!(run(vec![step('2', "a", &token("one")), in_tests()]).exit_code(), 1);
}

#[test]
fn a_gap_blocks_every_flow_unless_a_single_review_may_be_partial() {
    let repo = Repo::sample().work_tree().with(|change| change.gaps = vec!["too long".into()]);
    let exit_codes =
        |review| Vec::from_iter(every_flow(&review).into_iter().map(|it| it.exit_code()));
    assert_eq!(exit_codes(review(&repo, Script::clean())), [3, 3, 3]);
    let partial = settings(|settings| settings.allow_partial = true);
    assert_eq!(exit_codes(review(&repo, Script::clean()).settings(partial)), [0, 3, 3]);
}

#[test]
fn a_dismissal_does_not_cover_another_commits_credential_on_the_same_line() {
    let one = || step('1', "a", &token("one"));
    let first = single(checks(&reached_by(Repo::sample(), vec![one()])));
    let (open, receipt) = (first.findings.clone(), first.receipt());
    let both = reached_by(Repo::sample(), vec![step('2', "a", &token("two")), one()]);
    let both = both.with(move |change| {
        change.ledger.dismissals = vec![Dismissal::new(&open[0].id, open[0].severity, "Revoked.")];
        change.ledger.add_open(&open, receipt.as_ref());
    });
    assert_eq!(single(checks(&both)).exit_code(), 1);
}

#[test]
fn a_pass_with_a_gap_is_not_whole_and_is_not_reused() {
    let mut pull = Pull::new();
    pull.settings.allow_partial = true;
    pull.wire.amend_change = |change| change.gaps = vec!["too long".into()];
    pull.push(&[("a.py", "start()\n")]);
    let outcome = pull.run(&Script::clean());
    assert_eq!((outcome.exit_code(), outcome.is_whole()), (0, false));
    assert!(!review_core::Outcome::from_json(&outcome.to_json()).unwrap().is_whole());

    pull.wire.amend_change = |_| {};
    let again = pull.review(&Script::clean());
    assert!(again.is_whole() && again.reused.is_none());
}

#[test]
fn a_dismissed_credential_stays_dismissed_in_a_gate_that_has_a_rule_for_the_checks() {
    let repo = || reached_by(Repo::sample(), vec![step('1', ".env", &token("gone"))]);
    let leak = single(checks(&repo())).findings.remove(0);
    let dismissal = Dismissal::new(&leak.id, leak.severity, "It is revoked.");
    let dismissed = repo().with(move |change| change.ledger.dismissals = vec![dismissal.clone()]);

    let mut rules = SeverityRules::default();
    rules.critical = vec![SeverityRule::new(Severity::High, Some("checks"))];
    rules.important.clear();
    let gate = Gate::new().only(["code-reviewer"]).rules(rules);
    for (repo, exit_code) in [(repo(), 1), (dismissed, 0)] {
        let outcome = block_on(review(&repo, Script::clean()).gate(&gate)).unwrap();
        assert_eq!(outcome.exit_code(), exit_code);
    }
}
