//! Acting on a report: `show`, `apply`, `ask` and `dismiss --list`.

use std::fs;

use serde_json::{Value, json};

use super::{AFTER, change, defect, model};
use crate::support::{repo::Repo, server::Say};

const SAFE: &str = "    return sum(xs) / max(len(xs), 1)";

/// The ids of suggestions for `calc.py` and `run.sh`.
fn with_suggestions(repo: &Repo) -> [String; 2] {
    repo.write("run.sh", "rm -r $1\r\n");
    let mut first = defect("high");
    first["suggestion"] = SAFE.into();
    let second = json!({"path": "run.sh", "line": 1, "severity": "low", "body": "Unquoted.", "suggestion": "rm -r \"$1\""});
    let flags = repo.reviewer_reporting(json!([first, second]));
    let report =
        repo.review(&format!("--uncommitted --base main --format json {flags}")).exits(1).json();
    [0, 1].map(|at| report["findings"][at]["id"].as_str().unwrap().to_owned())
}

fn read(repo: &Repo, name: &str) -> String {
    fs::read_to_string(repo.path().join(name)).unwrap()
}

#[test]
fn a_report_is_shown_again_in_any_format_for_nothing() {
    let repo = change();
    repo.review("show").refused("no report");
    let (server, flags) = model(|request| Say::findings(request, json!([defect("high")])));
    let first = repo.review(&flags).exits(1);
    repo.review("--uncommitted").exits(0).says("Nothing to review");
    assert_eq!(repo.review("show --format json").exits(1).stdout, first.stdout);
    for format in ["text", "markdown", "sarif", "line", "rdjson", "gitlab"] {
        repo.review(&format!("show --format {format}")).exits(1).says("An empty list");
    }
    assert_eq!(server.requests().len(), 1);

    repo.review("").exits(0);
    let (older, finding) =
        (&repo.review("show --list --format json").json()[1]["id"], &first.json()["findings"][0]);
    repo.review(&format!("show {older}")).exits(1).says("NEEDS_FIXES");
    let prefix = &finding["id"].as_str().unwrap()[..8];
    assert_eq!(repo.review(&format!("show {prefix} --format json")).exits(0).json(), *finding);
}

#[test]
fn suggestions_are_applied_all_or_not_at_all() {
    let repo = change();
    let [first, second] = with_suggestions(&repo);
    repo.write("run.sh", "rm -rf $1\r\n");
    repo.review(&format!("apply {first} {second}")).refused("not what was reviewed");
    assert_eq!(read(&repo, "calc.py"), AFTER);

    repo.write("run.sh", "#!/bin/sh\r\nrm -r $1\r\n");
    assert!(repo.command("chmod").args(["+x", "run.sh"]).status().unwrap().success());
    repo.review(&format!("apply {first} {} {second}", &second[..8])).exits(0);
    assert_eq!(read(&repo, "calc.py"), format!("def mean(xs):\n{SAFE}\n"));
    assert_eq!(read(&repo, "run.sh"), "#!/bin/sh\r\nrm -r \"$1\"\r\n");
    assert!(repo.is_executable("run.sh"));
    assert_eq!(repo.git(&["status", "--porcelain"]), "M calc.py\n?? run.sh");
    repo.review(&format!("apply {first}")).refused("applied already");
}

/// Reviews `files` files of `lines` lines, and returns the id of a suggestion for each line.
fn with_many_suggestions(repo: &Repo, files: usize, lines: usize) -> Vec<String> {
    let mut findings = Vec::new();
    for path in (0..files).map(|file| format!("many/{file:03}.py")) {
        repo.write(&path, String::from_iter((1..=lines).map(|line| format!("old_{line} = 0\n"))));
        findings.extend((1..=lines).map(|line| {
            let suggestion = format!("new_{line} = 0");
            json!({"path": path, "line": line, "severity": "high", "body": format!("Rename {line}."), "suggestion": suggestion})
        }));
    }
    let flags = repo.reviewer_reporting(findings.into());
    let report = repo.review(&format!("--uncommitted --format json {flags}")).exits(1).json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), files * lines);
    findings.iter().map(|finding| finding["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn runs_of_apply_at_the_same_time_lose_no_edit() {
    let repo = change();
    let ids = with_many_suggestions(&repo, 1, 12);
    std::thread::scope(|scope| {
        for id in &ids {
            scope.spawn(|| repo.review(&format!("apply {}", &**id)).exits(0));
        }
    });
    assert_eq!(read(&repo, "many/000.py").matches("new_").count(), ids.len());
}

#[test]
fn the_next_apply_undoes_one_that_was_killed() {
    let repo = change();
    let line = format!("apply {}", with_many_suggestions(&repo, 40, 1).join(" "));
    let (journal, many) =
        (repo.path().join(".git/review/apply/journal.json"), repo.path().join("many"));
    let files = || fs::read_dir(&many).unwrap().map(|entry| entry.unwrap().path());
    // A run can finish before it is killed, so several are tried.
    let was_killed = (0..50).any(|_| {
        files().for_each(|file| fs::write(file, "old_1 = 0\n").unwrap());
        let mut child = repo.binary(&line).stdout(std::process::Stdio::null()).spawn().unwrap();
        while read(&repo, "many/000.py").contains("old") && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        journal.exists()
    });
    assert!(was_killed);
    repo.review(&line).exits(0).says("many/000.py, which is now restored");
    let contents = Vec::from_iter(files().map(|file| fs::read_to_string(file).unwrap()));
    assert_eq!(contents, ["new_1 = 0\n"; 40]);
}

#[test]
fn no_suggestion_is_written_through_a_link() {
    let repo = change();
    let [id, _] = with_suggestions(&repo);
    repo.remove("calc.py");
    std::os::unix::fs::symlink(repo.file_outside("outside.py", AFTER), repo.path().join("calc.py"))
        .unwrap();
    repo.review(&format!("apply {id}")).refused("not an ordinary file");
    assert!(repo.path().join("calc.py").is_symlink());
}

#[test]
fn a_question_is_about_the_code_that_was_reviewed() {
    let repo = change();
    let report =
        repo.review(&format!("--format json {}", repo.reviewer_reporting(json!([defect("high")]))));
    let id = &report.json()["findings"][0]["id"];
    repo.git(&["switch", "--quiet", "main"]);
    let (server, flags) = model(|_| Say::text("Only for [].\u{1b}[2J"));
    let flags = flags.replace("--format json", "");
    let answer = repo.review(&format!("ask {id} When is that? {flags}")).exits(0).stdout;
    assert!(answer.starts_with("Only for [].") && !answer.contains('\u{1b}'));
    let prompt = server.requests()[0].text();
    assert!(
        ["When is that?", "An empty list", "+    return sum"]
            .iter()
            .all(|part| prompt.contains(part))
    );
    repo.review(&format!("ask {id} Why?")).refused("--reviewer");
    repo.review("show").exits(1);
}

#[test]
fn dismissals_are_listed_and_withheld_findings_show_their_ids() {
    let repo = change();
    let flags = repo.reviewer_reporting(json!([defect("high")]));
    let report = repo.review(&format!("--format json {flags}")).json();
    let id = report["findings"][0]["id"].as_str().unwrap();
    repo.review(&format!("dismiss {} --reason 'Never empty.'", id[..4].to_uppercase()))
        .exits(0)
        .says(id);
    for line in ["show".into(), format!("show {id}")] {
        repo.review(&line).says("has been dismissed since: Never empty.");
    }
    repo.review("dismiss --list")
        .exits(0)
        .says(id)
        .says("calc.py:2: An empty list")
        .says("Never empty.");
    repo.review(&flags).exits(0).says(&format!("calc.py:2 (id {id})"));
    repo.review(&format!("dismiss {} --undo", &id[..4])).exits(0);
    assert_eq!(repo.review("dismiss --list --format json").json(), Value::Array(Vec::new()));
}

#[test]
fn a_file_saved_meanwhile_is_named_and_the_answer_is_not_lost() {
    let repo = change();
    repo.write("calc.py", "edited\n");
    let notes = repo.path().join("notes.txt");
    let (server, flags) = model(move |request| {
        fs::write(&notes, "later").unwrap();
        Say::findings(request, json!([]))
    });
    let flags = flags.replace("--format json", "--uncommitted");
    repo.review(&flags)
        .exits(3)
        .says("The review did not finish: the code changed")
        .says("notes.txt was changed while the review ran")
        .says("--resume");
    repo.remove("notes.txt");
    repo.review(&format!("{flags} --resume")).exits(0);
    assert_eq!(server.requests().len(), 1);
}
