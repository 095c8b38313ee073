//! `dismiss`, `init`, `doctor`, `guidance`, `snapshot`, recordings and completions.

use std::fs;

use review_core::change::Digest;
use serde_json::json;

use super::{AFTER, Ran, change, change_over, defect};
use crate::support::repo::Repo;

#[test]
fn a_dismissal_survives_a_moved_line_and_lapses_with_the_code() {
    let repo = change();
    let review = |severity| {
        repo.review(&format!(
            "--format json {}",
            repo.reviewer_reporting(json!([defect(severity)]))
        ))
    };
    let id = review("high").exits(1).json()["findings"][0]["id"].as_str().unwrap().to_owned();
    repo.review("dismiss 0123456789ab --reason typo").refused("has reported");
    repo.review(&format!("dismiss {id} --reason 'Callers check first.'")).exits(0);
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");

    repo.commit_files("Move it", &[("calc.py", &format!("import os\n\n{AFTER}"))]);
    assert!(
        review("high").exits(0).json()["withheld"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("Callers check first.")
    );
    review("critical").exits(1);
    repo.commit_files("Edit it", &[("calc.py", &AFTER.replace("len(xs)", "len(xs) + 1"))]);
    review("high").exits(1);

    repo.commit_files("Restore it", &[("calc.py", AFTER)]);
    review("high").exits(0);
    repo.review(&format!("dismiss {id} --undo")).exits(0);
    review("high").exits(1);
}

#[test]
fn a_damaged_store_of_dismissals_is_reported_and_kept() {
    let repo = change();
    repo.write(".git/review/dismissals.json", "{\"version\": 1, \"entr");
    repo.review("").refused("dismissals.json");
    repo.review("dismiss 0123456789ab --reason r").refused("dismissals.json");
    assert!(
        fs::read_to_string(repo.path().join(".git/review/dismissals.json"))
            .unwrap()
            .ends_with("entr")
    );
}

#[test]
fn init_writes_a_skill_that_works_and_overwrites_nothing() {
    let repo = Repo::new();
    repo.review("init").exits(0).says("Wrote");
    let starter = fs::read_to_string(repo.path().join(".review/skills/review/SKILL.md")).unwrap();
    repo.write(".review/skills/review/SKILL.md", starter + "Mind the rounding.\n");
    repo.commit("Add guidance");
    repo.write("a.txt", "a\n");
    let ran =
        repo.review("guidance --uncommitted").exits(0).says(".review/skills/review/SKILL.md at");
    assert_eq!(ran.stderr, "");

    repo.write(".review/skills/review/SKILL.md", "Mine.");
    repo.review("init").exits(0).says("Kept");
    repo.review("init --agent").exits(0).says(".claude/skills/").says(".agents/skills/");
    assert_eq!(
        fs::read_to_string(repo.path().join(".review/skills/review/SKILL.md")).unwrap(),
        "Mine."
    );
}

#[test]
fn guidance_says_why_each_layer_applies() {
    let repo = change_over(&[
        (".review/skills/python/SKILL.md", "---\npaths: ['*.py']\n---\nUse type hints."),
        (".review/skills/sql/SKILL.md", "---\npaths: ['*.sql']\n---\nName columns."),
        ("AGENTS.md", "Be brief."),
    ]);
    let ran = repo.review("guidance").exits(0).says("its paths match calc.py").says("AGENTS.md at");
    assert!(!ran.stdout.contains("sql"));
    assert_eq!(
        repo.review("guidance --format json --max-convention-bytes 0")
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn doctor_marks_each_failed_check_as_an_error() {
    let repo = change();
    repo.review("doctor").exits(0).says("no model reads the change");
    repo.review("doctor --reviewer command --command /no/such/program")
        .exits(2)
        .says("error reviewer")
        .says("ok    repository");
    let (server, flags) = super::model(|_| crate::support::server::Say::text(""));
    repo.review(&format!("doctor {flags}")).exits(0).says("attested");
    assert!(server.requests().is_empty());
    repo.review("doctor --reviewer openai --model m --endpoint http://127.0.0.1:0")
        .exits(2)
        .says("nothing answers");
    repo.review("doctor --config /no/such/file")
        .exits(2)
        .says("error configuration")
        .says("ok    repository");
    Ran::of(repo.binary("doctor").current_dir(repo.outside("home")))
        .exits(2)
        .says("error repository");
    change_over(&[(".review/skills/review/SKILL.md", "---\nmode: append\n")])
        .review("doctor")
        .exits(2)
        .says("never closes");
}

#[test]
fn a_snapshot_verifies_until_the_work_tree_or_its_context_changes() {
    let repo = change();
    repo.write("new.txt", "one\n");
    let context = format!("--context {}", repo.file_outside("spec.md", "The spec."));
    let manifest = repo.review(&format!("snapshot {context}")).exits(0);
    assert_eq!(manifest.json()["entries"][0]["sha256"], Digest::of("one\n").to_string());
    let verify =
        format!("snapshot --verify {}", repo.file_outside("manifest.json", &manifest.stdout));

    repo.review(&format!("{verify} {context}")).exits(0).says("VERIFIED");
    assert_eq!(repo.review(&verify).exits(3).json()["mismatches"][0]["kind"], "missing");
    repo.write("new.txt", "two\n");
    let result =
        repo.review(&format!("{verify} {context}")).exits(3).says("WORKSPACE_MISMATCH").json();
    assert_eq!(
        (&result["mismatches"][0]["subject"], &result["mismatches"][0]["kind"]),
        (&json!("new.txt"), &json!("stale"))
    );
}

#[test]
fn a_recording_replays_and_a_prompt_can_be_answered_offline() {
    let repo = change();
    let folder = repo.outside("recordings").display().to_string();
    repo.review(&format!("--format json --replay {folder}"))
        .blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    repo.review(&format!("--record {folder} {}", repo.reviewer_reporting(json!([defect("high")]))))
        .exits(1);
    assert_eq!(
        repo.review(&format!("--format json --replay {folder}")).exits(1).json()["reviewer"]["replayed"],
        true
    );

    let name = format!("recordings/{}.txt", Digest::of(repo.review("prompt").stdout));
    repo.file_outside(
        &name,
        "\u{feff}REVIEW_SUMMARY_BEGIN\r\nFine.\r\nREVIEW_SUMMARY_END\r\n```json\r\n[]\r\n```\r\n",
    );
    repo.review(&format!("--replay {folder}")).exits(0).says("replayed");
}

#[test]
fn completions_know_the_subcommands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Repo::new().review(&format!("completions {shell}")).exits(0).says("gate").says("fail-on");
    }
}

#[test]
fn a_dismissal_holds_under_another_quote_and_covers_no_other_defect() {
    let repo = change();
    let quoting = |quote: &str, body: &str| {
        let finding =
            json!({"path": "calc.py", "line": 2, "severity": "high", "quote": quote, "body": body});
        repo.review(&format!("--format json {}", repo.reviewer_reporting(json!([finding]))))
    };
    let first = quoting("sum(xs) / len(xs)", "An empty list divides by zero.").exits(1).json();
    repo.review(&format!(
        "dismiss {} --reason 'Never empty.'",
        first["findings"][0]["id"].as_str().unwrap()
    ))
    .exits(0);
    quoting("len(xs)", "An empty list divides by zero.").exits(0);
    quoting("sum(xs) / len(xs)", "Huge floats overflow while they are added up.").exits(1);
}

#[test]
fn advice_from_the_libraries_gets_its_flag() {
    let repo = change();
    repo.review("").says("--reviewer names one");
    repo.write("later.py", "x\n");
    repo.review("").says("`review --uncommitted`");
    repo.git(&["branch", "-m", "main", "trunk"]);
    repo.review("").refused("name a base (--base)");
}

#[test]
fn the_help_of_pr_promises_no_default_reviewer() {
    let help = Repo::new().review("pr --help").exits(0).stdout;
    let help = Vec::from_iter(help.split_whitespace()).join(" ");
    assert!(help.contains("except for `review pr`, which has no default"), "{help}");
}

#[test]
fn only_a_command_that_reviews_lists_resume_and_estimate() {
    let repo = Repo::new();
    let (both, neither) = ([true; 2], [false; 2]);
    for (name, expected) in
        [("", both), ("gate", both), ("loop", [false, true]), ("apply", neither)]
    {
        let help = repo.review(&format!("{name} --help")).exits(0).stdout;
        let listed = ["--resume", "--estimate"]
            .map(|flag| help.lines().any(|it| it.trim().starts_with(flag)));
        assert_eq!(listed, expected, "{name}");
    }
    repo.review("show --resume").refused("apply to review, gate");
    repo.review("--estimate show").refused("apply to review, gate");
}
