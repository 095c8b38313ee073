//! Each defect is reported, and verified, once.

use review_core::{
    finding::Class::{Critical, Important, Suggestion},
    report::BlockerCode,
    reviewer::ReviewerError,
};

use super::*;
use crate::support::{assert_blocked, assert_has, assert_lacks, numbered, oracle};

const LEAK: &str = "The socket stays open when the handshake fails.";
const EXHAUSTS: &str = "A peer can exhaust descriptors by hanging up early.";
const TYPO: &str = "The message names the wrong flag.";

fn repo() -> Repo {
    Repo::default().add("a.py", numbered(1..=60))
}

/// Listed for the grouper in this order.
fn reports() -> Vec<(&'static str, Value)> {
    vec![
        (CODE, proven(finding("a.py", 10, "critical", LEAK))),
        (SECURITY, finding("a.py", 30, "medium", EXHAUSTS)),
        (ADVERSARY, finding("a.py", 50, "low", TYPO)),
    ]
}

fn grouping(
    groups: Value,
    judge: impl Fn(&Seen) -> &'static str + Send + Sync + 'static,
) -> Script {
    Script::answering(move |seen| match &*seen.role {
        GROUPER => json!({"groups": groups}).to_string(),
        VERIFIER => ruling(judge(seen)),
        role => {
            answer(&Vec::from_iter(reports().into_iter().filter(|it| it.0 == role).map(|it| it.1)))
        }
    })
}

#[tokio::test]
async fn reports_in_like_words_are_one_only_if_the_grouper_says_so() {
    let again = "If the handshake fails, the socket stays open.";
    let reports = [
        (CODE, finding("a.py", 10, "high", LEAK)),
        (ADVERSARY, finding("a.py", 12, "high", again)),
    ];
    assert_eq!(gate(&repo(), &confirming(&reports)).await.findings.len(), 2);

    let script = grouped(json!([[1, 2]]), &reports, |_| "confirmed");
    let outcome = gate(&repo(), &script).await;
    assert_eq!((outcome.findings.len(), verifiers(&script).len()), (1, 1));
    assert_has(&outcome.to_markdown(), "Also reported as: a.py:12: If the handshake");
    assert_has(&outcome.to_markdown(), "Confirmed by a verifier: Traced it.");
}

#[tokio::test]
async fn a_group_has_one_verifier_who_sees_every_wording() {
    let script = grouping(json!([[2, 1]]), |_| "confirmed");
    let outcome = gate(&repo(), &script).await;
    assert_eq!(
        (bodies(&outcome), classes(&outcome)),
        (vec![LEAK, TYPO], vec![Critical, Suggestion])
    );
    let [verifier] = &verifiers(&script)[..] else { panic!("{:?}", roles(&script)) };
    assert_has(&verifier.prompt, &format!("a.py:30: {EXHAUSTS}"));
    assert_eq!(Outcome::from_json(&outcome.to_json()).unwrap().findings, outcome.findings);
}

#[tokio::test]
async fn no_grouping_drops_or_lowers_a_finding() {
    for groups in
        [json!([[3, 2, 1]]), json!([[1, 1], [0, 9], []]), json!([[3, 2], [2, 1]]), json!("none")]
    {
        let outcome = gate(&repo(), &grouping(groups.clone(), |_| "confirmed")).await;
        let all = outcome.findings.iter().flat_map(|finding| finding.ungrouped());
        let mut all: Vec<_> = all.map(|it| (it.line.unwrap(), it.class.unwrap())).collect();
        all.sort();
        assert_eq!(all, [(10, Critical), (30, Important), (50, Suggestion)], "{groups}");
        assert_eq!((outcome.exit_code(), classes(&outcome)[0]), (1, Critical));
        assert_eq!(outcome.warnings.concat().contains("could not be grouped"), groups.is_string());
    }
}

#[tokio::test]
async fn the_rest_of_a_refuted_group_stands_at_its_own_place() {
    let script = grouping(json!([[1, 2, 3]]), refuting(LEAK));
    let outcome = gate(&repo(), &script).await;
    let places: Vec<_> = outcome.findings.iter().map(|finding| finding.location()).collect();
    assert_eq!((places, outcome.exit_code()), (vec!["a.py:30".into(), "a.py:50".to_owned()], 1));
    assert_lacks(&verifiers(&script)[1].prompt, LEAK);
}

#[tokio::test]
async fn a_groups_member_outlasts_the_mending_of_its_leader() {
    let first = gate(&repo(), &grouping(json!([[1, 2]]), |_| "confirmed")).await;
    let mended = Repo::default().add("a.py", numbered(1..=60).replace("value_10 ", "mended "));
    let mended = mended.with(move |change| change.ledger.add_open(&first.findings, None));
    let script = oracle(&[], |body| (body == LEAK).then_some(0), |_| Some("It is closed.".into()));
    assert_eq!(bodies(&gate(&mended, &script).await), [EXHAUSTS, TYPO]);
}

#[tokio::test]
async fn a_grouper_that_leaves_its_boundary_blocks() {
    let script = Script::new(|seen| match &*seen.role {
        GROUPER => Err(ReviewerError::Violation("it wrote a file".into())),
        role => Ok(seen.reply(&answer(&[finding("a.py", 1 + 9 * seen.index as u32, "low", role)]))),
    });
    assert_blocked(&gate(&repo(), &script).await, BlockerCode::Violation, "violation");
}

#[tokio::test]
async fn what_the_caps_hide_is_counted() {
    let many = (0..7).map(|number| (CODE, finding("a.py", 1 + 8 * number, "high", "Wrong.")));
    let report = gate(&repo(), &confirming(&Vec::from_iter(many))).await.to_markdown();
    assert_has(&report, "(5 shown, 2 left out)");
    assert_has(&report, "leaves out 2 findings. The JSON report has all");
}
