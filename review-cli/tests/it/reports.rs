//! The store of the last reports.

use std::fs;

use review_cli::app::Reports;
use review_core::Outcome;

use crate::support::{memory::Memory, repo::Repo};

async fn outcome(summary: &str, ids: &[&str]) -> Outcome {
    let source = Memory::small().adding("notes.txt", "<<<<<<< HEAD\n");
    let mut outcome =
        review_core::Review::new(source, review_cli::TokioTimer::new()).run().await.unwrap();
    outcome.findings.resize(ids.len(), outcome.findings[0].clone());
    outcome.findings.iter_mut().zip(ids).for_each(|(finding, &id)| finding.id = id.into());
    outcome.summary = summary.into();
    outcome
}

fn store() -> (Repo, Reports) {
    let repo = Repo::on_topic(&[("a", "a\n")]);
    let reports = Reports::of(&repo.open());
    (repo, reports)
}

fn summaries(reports: &Reports) -> Vec<String> {
    reports.all().unwrap().map(|kept| kept.unwrap().outcome.summary).collect()
}

#[tokio::test]
async fn the_newest_are_kept_by_number_and_by_size() {
    let (repo, reports) = store();
    assert!(summaries(&reports).is_empty());
    let mut outcome = outcome("", &[]).await;
    for number in 1..=32 {
        outcome.summary = number.to_string();
        reports.save(&outcome).unwrap();
    }
    assert_eq!(summaries(&reports), Vec::from_iter((3..=32).rev().map(|n| n.to_string())));

    let folder = repo.path().join(".git/review/reports");
    fs::File::create(folder.join("33-large.json")).unwrap().set_len(32 << 20).unwrap();
    reports.save(&outcome).unwrap();
    assert_eq!(summaries(&reports), ["32"]);
}

#[tokio::test]
async fn a_unique_prefix_finds_the_newest_and_a_damaged_report_hides_no_other() {
    let (repo, reports) = store();
    reports.save(&outcome("old", &["xa1", "xb1"]).await).unwrap();
    reports.save(&outcome("new", &["xa1", "xa1-2"]).await).unwrap();
    let newest = reports.all().unwrap().next().unwrap().unwrap().id;
    fs::write(repo.path().join(".git/review/reports/3-broken.json"), "{").unwrap();

    let found = |id| reports.finding(id).map(|(kept, found)| kept.outcome.summary + &found.id);
    assert_eq!([found(" XB").unwrap(), found("xa1").unwrap()], ["oldxb1", "newxa1"]);
    for (id, why) in [("xa", "xa1, xa1-2"), ("", "empty"), ("y", "3-broken"), (&newest, "a report")]
    {
        assert!(found(id).unwrap_err().to_string().contains(why), "{id}");
    }
}
