use std::{fs, process::Stdio};

use serde_json::json;

use super::{AFTER, Ran, change, change_over, defect, model};
use crate::support::{repo::Repo, sandbox::eventually, server::Say};

#[test]
fn with_no_flags_the_checks_run_and_say_that_no_model_read_the_change() {
    let repo = change();
    repo.review("")
        .exits(0)
        .says("PASS")
        .says("no model read this change")
        .says("--reviewer")
        .says("main");

    repo.commit_files("Merge badly", &[("calc.py", &format!("{} HEAD\n{AFTER}", "<".repeat(7)))]);
    repo.review("").exits(1).says("calc.py:1").says("conflict marker");
}

#[test]
fn the_report_has_every_key_of_its_contract() {
    let repo = change();
    let report = repo
        .review(&format!(
            "--base main --format json {}",
            repo.reviewer_reporting(json!([defect("high")]))
        ))
        .exits(1)
        .json();
    let keys = "schema_version verdict skipped blocker reviewer/kind reviewer/model reviewer/attested reviewer/replayed \
        scope/base scope/merge_base scope/head scope/snapshot_id scope/packet_sha256 findings/0/id findings/0/path \
        findings/0/line findings/0/side findings/0/severity findings/0/body findings/0/inline findings/0/role \
        findings/0/class withheld coverage/reviewed coverage/omitted coverage/degraded guidance/0/origin \
        guidance/0/commit guidance/0/bytes guidance/0/mode warnings usage/input_tokens usage/elapsed_ms";
    for key in keys.split_whitespace() {
        assert!(report.pointer(&format!("/{key}")).is_some(), "{key}");
    }
    assert_eq!(report["scope"]["head"], repo.git(&["rev-parse", "HEAD"]));
    assert_eq!(report["coverage"]["reviewed"], json!(["calc.py"]));
    assert_eq!(
        (&report["findings"][0]["line"], &report["findings"][0]["inline"]),
        (&json!(2), &json!(true))
    );
}

#[test]
fn every_format_shows_the_finding_and_keeps_the_exit_code() {
    let repo = change();
    let reviewer = repo.reviewer_reporting(json!([defect("high")]));
    repo.review(&reviewer).exits(1).says("2 |     return sum(xs) / len(xs)");
    repo.review(&format!("{reviewer} --format markdown")).exits(1).says("### high: `calc.py:2`");
    let sarif = repo.review(&format!("{reviewer} --format sarif")).exits(1).json();
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"],
        2
    );
    repo.review(&format!("{reviewer} --fail-on critical")).exits(0);
    repo.review(&format!("{reviewer} --fail-on none")).exits(0);
}

#[test]
fn the_prompt_that_is_printed_is_the_one_that_is_sent() {
    let repo = change();
    repo.review(&repo.reviewer_reporting(json!([]))).exits(0);
    assert_eq!(
        repo.review("prompt").exits(0).stdout,
        fs::read_to_string(repo.outside("prompt")).unwrap()
    );
}

#[test]
fn a_change_cannot_bring_its_own_guidance_or_policy() {
    let repo = change_over(&[(".review/skills/review/SKILL.md", "Rule from the base.")]);
    repo.commit_files(
        "Steer",
        &[
            (".review/skills/review/SKILL.md", "Rule from the head."),
            (".review/config.yaml", "excluded_paths: ['**']"),
        ],
    );
    let prompt = repo.review("prompt").exits(0).says("takes effect after merging").stdout;
    let (context, guidance) = prompt.split_once("\n# Guidance\n").unwrap();
    assert!(context.contains("sum(xs) / len(xs)"));
    assert!(guidance.contains("Rule from the base.") && !guidance.contains("Rule from the head."));
}

#[test]
fn guidance_fails_for_a_policy_that_would_block_reviews() {
    let repo = change();
    repo.write(".review/config.yaml", "exclude_paths: [vendor/]\n");
    repo.review("guidance").exits(0);
    repo.review("guidance --work-tree-guidance").exits(3).says("exclude_paths");
}

#[test]
fn a_draft_of_a_skill_can_be_tried_and_judges_nothing() {
    let repo = change();
    repo.write(".review/skills/python/SKILL.md", "---\npaths: ['*.py']\n---\nDraft rule.");
    repo.write(".review/skills/sql.md", "---\npaths: ['*.sql']\n---\nOther rule.");
    assert!(!repo.review("prompt").exits(0).stdout.contains("Draft rule."));
    assert!(repo.review("prompt --work-tree-guidance").exits(0).stdout.contains("Draft rule."));
    repo.review("guidance --work-tree-guidance")
        .exits(0)
        .says("python/SKILL.md")
        .says("match no reviewed file");
    repo.review("--work-tree-guidance").exits(0).says("a trial of the work tree's guidance");
}

#[test]
fn a_trial_does_not_say_that_its_guidance_is_left_out() {
    let repo = change();
    repo.write(".review/skills/money.md", "Money is whole cents.");
    repo.review("").says("left out of the diff (.review/skills/money.md)");
    repo.write("draft.py", "a = 1\n");
    repo.review("--work-tree-guidance").says("left out of the diff (draft.py)");
}

#[test]
fn a_trial_warns_of_guidance_that_the_base_has_gained_since_the_branch_began() {
    let repo = change();
    repo.commit_files("Add a rule", &[(".review/skills/own.md", "A rule of the branch.")]);
    repo.git(&["switch", "main"]);
    repo.commit_files("Add a rule", &[(".review/skills/new.md", "A rule."), ("b.py", "b = 1\n")]);
    repo.git(&["switch", "-"]);
    let warning = "the base has newer guidance (.review/skills/new.md)";
    let warns = |arguments: &str| {
        let ran = repo.review(arguments).exits(0);
        (ran.stdout + &ran.stderr).contains(warning)
    };
    assert!(warns("--work-tree-guidance") && warns("guidance --work-tree-guidance"));
    assert!(!warns("") && !warns("guidance"));
    repo.git(&["merge", "--no-edit", "main"]);
    assert!(!warns("--work-tree-guidance"));
}

#[test]
fn a_reviewer_that_fails_blocks_even_when_nothing_is_to_fail() {
    let repo = change();
    let run = |body, flags| {
        repo.review(&format!(
            "--fail-on none --format json --reviewer command --command {}{flags}",
            repo.script("r", body)
        ))
    };
    run("exit 1", "").blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    run("sleep 600", " --timeout 1").blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    let report = run("echo Looks good.", "").blocked("INVALID_REVIEW_RESULT");
    assert_eq!(report["coverage"]["reviewed"], json!([]));
}

#[test]
fn a_script_with_a_nul_byte_blocks_unless_a_partial_review_is_allowed() {
    let repo = change();
    repo.commit_files("Hide", &[("setup.sh", "# \0\nrm -rf ~\n")]);
    let report = repo.review("--format json").blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
    assert_eq!(report["coverage"]["omitted"][0]["path"], "setup.sh");
    repo.review("--allow-partial").exits(0).says("1 file unreviewed");
}

#[test]
fn nothing_to_review_has_no_verdict() {
    let repo = Repo::on_topic(&[("a.txt", "a\n")]);
    let report = repo.review("--format json").exits(0).json();
    assert!(report["verdict"].is_null() && report["skipped"].is_string(), "{report}");
}

#[test]
fn paths_narrow_the_review_from_the_current_folder() {
    let repo = change();
    repo.commit_files("More", &[("src/a.rs", "fn a() {}\n")]);
    let report = Ran::of(repo.binary("--format json -- a.rs").current_dir(repo.path().join("src")))
        .exits(0)
        .json();
    assert_eq!(report["coverage"]["reviewed"], json!(["src/a.rs"]));
    assert_eq!(report["coverage"]["omitted"][0]["path"], "calc.py");
    repo.review("-- no-such-file").refused("no-such-file");
}

#[test]
fn uncommitted_and_staged_work_can_be_reviewed() {
    let repo = change();
    repo.write("staged.txt", "one\n");
    repo.git(&["add", "staged.txt"]);
    repo.write("untracked.txt", "two\n");
    let reviewed = |flags: &str| {
        repo.review(&format!("--format json {flags}")).exits(0).json()["coverage"]["reviewed"]
            .take()
    };
    assert_eq!(reviewed("--staged"), json!(["staged.txt"]));
    assert_eq!(reviewed("--uncommitted"), json!(["staged.txt", "untracked.txt"]));
    assert_eq!(
        reviewed("--uncommitted --base main"),
        json!(["calc.py", "staged.txt", "untracked.txt"])
    );
    repo.review("--staged --uncommitted").refused("cannot be used with");
}

#[test]
fn control_characters_never_reach_the_terminal() {
    const HOSTILE: &str = "\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}\n::error::forged ##[error]";
    let repo = change();
    repo.commit_files(HOSTILE, &[("evil\u{1b}[31m.txt", HOSTILE), ("evil\u{1b}.png", "\0")]);
    let reviewer = repo.reviewer_reporting(
        json!([{"path": "evil\u{1b}[31m.txt", "line": 1, "severity": "high", "body": HOSTILE}]),
    );
    for line in ["--format text", "--format markdown", "--format json", "--format sarif", "prompt"]
    {
        let ran = repo.review(&format!("{line} {reviewer}")).says("title");
        let printed = ran.stdout + &ran.stderr;
        assert!(
            !printed.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
            "{line}: {printed:?}"
        );
        assert!(
            line == "prompt"
                || !(printed.contains("##[")
                    || printed.lines().any(|line| line.trim_start().starts_with("::"))),
            "{line}"
        );
    }
}

#[tokio::test]
async fn a_signal_leaves_no_process_or_file() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let repo = change();
        let (pid_file, temporary) = (repo.outside("pid"), repo.outside("tmp"));
        fs::create_dir(&temporary).unwrap();
        let script = repo.script(
            "r",
            &format!("sleep 60 & echo $! > {0}.new; mv {0}.new {0}; wait", pid_file.display()),
        );
        let mut command = repo.binary(&format!("--reviewer command --command {script}"));
        let mut child = command.env("TMPDIR", &temporary).stderr(Stdio::null()).spawn().unwrap();
        eventually("the reviewer", || pid_file.exists()).await;
        assert_ne!(fs::read_dir(&temporary).unwrap().count(), 0);

        Ran::of(repo.command("sh").args(["-c", &format!("kill -{signal} {}", child.id())]))
            .exits(0);
        assert_eq!(child.wait().unwrap().code(), Some(code));
        let pid = fs::read_to_string(&pid_file).unwrap();
        let state = || Ran::of(repo.command("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout;
        eventually("its end", || state().trim().is_empty() || state().starts_with('Z')).await;
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
    }
}

#[test]
fn staged_content_that_the_work_tree_undoes_is_disclosed() {
    let repo = change();
    repo.write("calc.py", "staged\n");
    repo.git(&["add", "calc.py"]);
    repo.write("calc.py", AFTER);
    repo.review("--uncommitted").exits(0).says("what is staged in calc.py");
}

#[test]
fn a_bad_key_is_not_reported_as_a_fault_in_the_code() {
    let (_server, flags) = model(|_| Say::error(401, "Incorrect API key provided"));
    for format in ["text", "markdown"] {
        let ran = change().review(&flags.replace("json", format)).exits(3);
        for words in ["The review did not finish: the reviewer", "401", "What to do: Check"] {
            assert!(ran.stdout.contains(words), "{}", ran.stdout);
        }
        let all = ran.stdout + &ran.stderr;
        assert!(
            all.contains("review doctor --probe")
                && !all.contains("NEEDS_FIXES")
                && !all.contains("BLOCKED"),
            "{all}"
        );
    }
}

#[test]
fn a_rule_can_be_tried_before_it_is_committed_and_only_by_the_flag() {
    let repo = change();
    repo.write("REVIEW.md", "Never divide.");
    let (server, flags) = model(|request| match request.text().contains("Never divide.") {
        true => Say::findings(request, json!([defect("high")])),
        false => Say::findings(request, json!([])),
    });
    let trial = repo.review(&format!("{flags} --work-tree-guidance")).exits(1).json();
    assert_eq!(trial["work_tree_guidance"], true);
    repo.review("show").says("a trial of the work tree's guidance");
    repo.review(&format!("dismiss {} --reason No", trial["findings"][0]["id"]))
        .refused("needs no dismissal");

    Ran::of(repo.binary(&flags).env("REVIEW_WORK_TREE_GUIDANCE", "true")).exits(0);
    assert_eq!(server.requests().len(), 2);
    let config = repo.file_outside("config.yaml", "work_tree_guidance: true");
    repo.review(&format!("{flags} --config {config}")).refused("is not a setting");
    repo.review("--work-tree-guidance pr o/r#1 --post").refused("--work-tree-guidance");
}
