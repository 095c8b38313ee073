use std::fs;

use serde_json::{Value, json};

use super::{AFTER, BEFORE, Ran, defect, model};
use crate::support::{
    repo::Repo,
    server::{Received, Say},
};

const FIX: &str = "echo '# guarded' >> calc.py";

fn work_in_progress() -> Repo {
    let repo = Repo::on_topic(&[("calc.py", BEFORE)]);
    repo.write("calc.py", AFTER);
    repo
}

fn rounds(repo: &Repo, fix: &str, flags: &str) -> Ran {
    repo.review(&format!("loop --fix-command {} {flags}", repo.script("fix", fix)))
}

fn until_guarded(request: &Received) -> Say {
    Say::findings(
        request,
        if request.text().contains("# guarded") { json!([]) } else { json!([defect("low")]) },
    )
}

fn completed(report: &Value) -> usize {
    report["rounds"].as_array().unwrap().len()
}

#[test]
fn a_repair_leads_to_a_pass_and_the_next_reviewer_learns_nothing_of_it() {
    let repo = work_in_progress();
    let (server, flags) = model(until_guarded);
    let fix = format!("cat > ../findings; {FIX}; git commit -qam 'Mend the division'; echo noise");
    let report = rounds(&repo, &fix, &flags).exits(0).json();
    assert_eq!((completed(&report), &report["reviewer"]["attested"]), (2, &json!(true)));
    assert!(fs::read_to_string(repo.outside("findings")).unwrap().contains("An empty list"));
    let second = server.requests()[1].text();
    assert!(
        second.contains("sum(xs) / len(xs)")
            && !second.contains("An empty list")
            && !second.contains("Mend the division")
    );
}

#[test]
fn only_an_explicit_threshold_or_a_judge_rejects_findings() {
    let repo = work_in_progress();
    let (_server, flags) = model(until_guarded);
    rounds(&repo, "exit 1", &flags).exits(1).says("the repair failed");
    rounds(&repo, "true", &format!("{flags} --fail-on low")).exits(1).says("changed nothing");
    rounds(&repo, "true", &flags).exits(0).says("An empty list");
    rounds(&repo, "exit 1", &format!("{flags} --fail-on high"))
        .exits(0)
        .says("rejected by the operator")
        .says("not committed");

    let judged = |body| {
        rounds(&repo, "exit 1", &format!("{flags} --judge-command {}", repo.script("judge", body)))
    };
    judged("echo []").blocked("INVALID_REVIEW_RESULT");
    let reject = r#"id=$(grep -o '"id": *"[0-9a-f]*"' | head -1); echo "[{$id, \"decision\": \"reject\", \"evidence\": \"Callers check.\"}]""#;
    judged(reject).exits(0).says("Callers check.");
}

#[test]
fn an_unattested_reviewer_is_not_launched() {
    let repo = work_in_progress();
    rounds(&repo, FIX, "").refused("needs a model");
    rounds(&repo, FIX, &format!("--format json {}", repo.reviewer_reporting(json!([]))))
        .blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    assert!(!repo.outside("prompt").exists());
}

#[test]
fn asking_to_delegate_is_a_violation_that_is_not_retried() {
    let (server, flags) = model(|_| Say::call("spawn_agent", json!({})));
    let report = rounds(&work_in_progress(), FIX, &flags).blocked("REVIEW_ORCHESTRATION_VIOLATION");
    assert_eq!((completed(&report), server.requests().len()), (0, 1));
}

#[test]
fn an_edit_during_the_review_is_a_mismatch_with_no_findings() {
    let repo = work_in_progress();
    let file = repo.path().join("late.txt");
    let (_server, flags) = model(move |request| {
        fs::write(&file, "late").unwrap();
        until_guarded(request)
    });
    let report = rounds(&repo, FIX, &flags).says("late.txt").blocked("WORKSPACE_MISMATCH");
    assert_eq!(report["findings"], json!([]));
}

#[test]
fn an_answer_without_its_coverage_line_is_invalid() {
    let (_server, flags) =
        model(|_| Say::text(json!({"summary": "Fine.", "findings": []}).to_string()));
    rounds(&work_in_progress(), FIX, &flags).blocked("INVALID_REVIEW_RESULT");
}

#[test]
fn there_is_no_tenth_repair_and_no_eleventh_round() {
    let repo = work_in_progress();
    let (server, flags) = model(|request| Say::findings(request, json!([defect("high")])));
    let report = rounds(&repo, FIX, &flags).blocked("REVIEW_SAFETY_LIMIT_REACHED");
    let repairs =
        fs::read_to_string(repo.path().join("calc.py")).unwrap().matches("# guarded").count();
    assert_eq!((completed(&report), server.requests().len(), repairs), (10, 10, 9));
    rounds(&repo, FIX, &format!("{flags} --max-rounds 11")).refused("max_rounds");
}

#[test]
fn one_loop_runs_in_a_work_tree_at_a_time() {
    let repo = work_in_progress();
    let (_server, flags) = model(until_guarded);
    let nested = format!(
        "{} loop --fix-command true {flags} 2> ../nested; {FIX}",
        env!("CARGO_BIN_EXE_review")
    );
    rounds(&repo, &nested, &flags).exits(0);
    assert!(
        fs::read_to_string(repo.outside("nested"))
            .unwrap()
            .contains("another `review loop` is running")
    );
}

#[test]
fn a_repair_that_hides_a_file_from_git_is_disclosed() {
    let repo = work_in_progress();
    repo.write("other.py", "other\n");
    let (_server, flags) = model(|request| {
        let findings = Vec::from_iter(request.text().contains("len(xs)").then(|| defect("high")));
        Say::findings(request, json!(findings))
    });
    let ran = rounds(&repo, "git update-index --assume-unchanged calc.py", &flags);
    let report = ran.says("calc.py is no longer part of the change").json();
    assert!(report["coverage"]["degraded"].to_string().contains("calc.py"), "{report:#}");
}

#[test]
fn a_repair_that_breaks_the_tests_goes_back_and_their_output_goes_on() {
    let repo = work_in_progress();
    let (server, flags) = model(until_guarded);
    let tests = repo.script(
        "tests",
        "grep -q mended calc.py && echo '3 tests ok' || { echo 'test_mean FAILED' >&2; exit 1; }",
    );
    let flags = format!("{flags} --test-command {tests}");
    rounds(&repo, &format!("{FIX}; echo >> ../calls"), &flags)
        .exits(1)
        .says("still fail")
        .says("test_mean FAILED");
    assert_eq!((fs::read(repo.outside("calls")).unwrap().len(), server.requests().len()), (3, 1));

    rounds(&repo, FIX, &flags).exits(1).says("the tests fail").says("test_mean FAILED");
    rounds(&repo, FIX, "--test-command 'true && false'").refused("without a shell");

    repo.write("calc.py", AFTER);
    let fix = format!("{FIX}; ! grep -q 'test_mean FAILED' || echo '# mended' >> calc.py");
    assert_eq!(completed(&rounds(&repo, &fix, &flags).exits(0).json()), 2);
    assert!(server.requests()[3].text().contains("3 tests ok"));
    rounds(&repo, FIX, &flags.replace(&tests, "/no/such/tests")).refused("/no/such/tests");
}

#[test]
fn a_killed_loops_fixer_keeps_a_second_loop_out() {
    let repo = work_in_progress();
    let (_server, flags) = model(until_guarded);
    let fix = repo.script(
        "slow",
        "kill -9 $PPID; for _ in $(seq 6000); do [ -e ../enough ] || sleep 0.05; done",
    );
    let killed = repo.binary(&format!("loop --fix-command {fix} {flags}")).output().unwrap();
    assert_eq!(killed.status.code(), None);
    rounds(&repo, FIX, &flags).refused("a killed one");
    repo.file_outside("enough", "");
    fs::File::open(repo.path().join(".git/review/loop.lock")).unwrap().lock().unwrap();
    rounds(&repo, FIX, &flags).exits(0);
}

#[test]
fn on_a_clean_branch_the_loop_names_the_base_to_use() {
    let (_server, flags) = model(until_guarded);
    rounds(&super::change(), FIX, &flags).exits(0).says("`--base main`");
}

#[test]
fn ignoring_the_flagged_file_is_no_repair_and_deleting_it_is_one() {
    for (fix, code) in [
        ("echo calc.py > .gitignore", 1),
        ("echo calc.py >> .git/info/exclude", 1),
        ("rm calc.py", 0),
    ] {
        let repo = Repo::on_topic(&[("other.py", "a\n")]);
        repo.write("other.py", "b\n");
        repo.write("calc.py", AFTER);
        let (_server, flags) = model(|request| {
            let is_there = request.text().contains("sum(xs) / len(xs)");
            Say::findings(request, if is_there { json!([defect("high")]) } else { json!([]) })
        });
        let report =
            rounds(&repo, &format!("mkdir -p .git/info; {fix}"), &flags).exits(code).json();
        assert_eq!(report["summary"].as_str().unwrap().contains("no repair"), code == 1);
    }
}
