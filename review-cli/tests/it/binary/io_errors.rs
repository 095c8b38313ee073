//! Output that cannot be delivered, and files that cannot be read or written.
//!
//! Permissions do not bind root, so a file stands in a folder's place, or a folder in a file's.

use std::{fs::File, io, path::Path, process::Stdio};

use super::*;
use crate::support::fake_github::{FakeGitHub, TOKEN};

fn full_disk() -> Stdio {
    File::create("/dev/full").unwrap().into()
}

fn closed_pipe() -> Stdio {
    io::pipe().unwrap().1.into()
}

/// A model that has no finding.
fn content_model() -> (ModelServer, String) {
    model(|request| Say::findings(request, json!([])))
}

fn put_file(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, "").unwrap();
}

fn put_folder(path: &Path) {
    _ = fs::remove_file(path);
    fs::create_dir_all(path).unwrap();
}

#[test]
fn a_lost_report_is_no_pass_and_a_reader_that_leaves_changes_no_verdict() {
    let (repo, github) = (change(), FakeGitHub::start());
    let (main, head) = (repo.git(&["rev-parse", "main"]), repo.git(&["rev-parse", "HEAD"]));
    let pushed = repo.file_outside("refs", format!("HEAD {head} refs/heads/topic {main}\n"));
    let (_server, flags) = content_model();
    let failing = repo.reviewer_reporting(json!([defect("high")]));
    for (line, verdict) in [
        (flags.clone(), 0),
        (failing.clone(), 1),
        (format!("--each-commit {flags}"), 0),
        (format!("--each-commit --format line {failing}"), 1),
        (format!("gate --base {main} {flags}"), 0),
        (format!("loop --base main --fix-command true {flags}"), 0),
        (format!("pr acme/shop#7 {flags}"), 0),
        (format!("pre-push --base main {flags} origin"), 0),
        ("show".into(), 0),
    ] {
        let run = |stdout| {
            let mut command = repo.binary(&line);
            command.env("GITHUB_API_URL", github.url()).env("GITHUB_TOKEN", TOKEN);
            Ran::of(command.stdin(File::open(&pushed).unwrap()).stdout(stdout))
        };
        assert_eq!(run(closed_pipe()).exits(verdict).stderr.matches("stdout").count(), 0);
        run(full_disk()).exits(3).says("cannot write to stdout: No space left");
    }
}

#[test]
fn a_lost_answer_exits_as_blocked_and_a_lost_preview_as_nothing_ran() {
    let repo = change();
    let flags = repo.reviewer_reporting(json!([defect("high")]));
    let report = repo.review(&format!("--format json {flags}")).exits(1).json();
    let ask = format!("ask {} Why? {flags}", report["findings"][0]["id"]);
    let dismiss = format!("dismiss {} --reason Wrong.", report["findings"][0]["id"]);
    let estimate = format!("--estimate {flags}");
    for (line, code) in [(&*ask, 3), (&dismiss, 3), ("prompt", 2), (&estimate, 2)] {
        Ran::of(repo.binary(line).stdout(full_disk())).exits(code).says("stdout");
    }
}

#[test]
fn a_failure_after_the_first_of_several_reviews_is_not_nothing_ran() {
    let repo = change();
    let head = repo.git(&["rev-parse", "HEAD"]);
    let refs = repo.file_outside("refs", format!("HEAD {head} refs/heads/topic 0\ndamaged\n"));
    let mut push = repo.binary("pre-push --base main origin");
    Ran::of(push.stdin(File::open(refs).unwrap())).exits(3).says("PASS").says("damaged");
}

#[test]
fn a_folder_that_takes_no_recording_is_found_before_the_model_is_asked() {
    let repo = change();
    let (server, flags) = content_model();
    let under_a_file = repo.file_outside("file", "") + "/recordings";
    let gate = format!("gate --base {}", repo.git(&["rev-parse", "main"]));
    for folder in [&*under_a_file, "/proc"] {
        for flow in ["", &gate, "loop --base main --fix-command true"] {
            let ran = repo.review(&format!("{flow} --record {folder} {flags}")).says(folder);
            assert_eq!(ran.exits(3).json()["blocker"]["cause"], "recording_failed");
        }
    }
    assert_eq!(server.requests().len(), 0);

    let folder = repo.outside("recordings");
    repo.review(&format!("--record {} {flags}", folder.display())).exits(0);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn a_recording_that_cannot_be_read_is_named() {
    let repo = change();
    let name = format!("{}.txt", review_core::change::Digest::of(repo.review("prompt").stdout));
    let file = repo.file_outside(&name, b"\xff");
    repo.review("--replay ..").exits(3).says(&name);
    put_folder(file.as_ref());
    repo.review("--replay ..").exits(3).says(&name);
}

#[test]
fn every_file_of_ours_that_is_in_the_way_is_named() {
    let (_server, blocked) = model(|_| Say::text("No answer."));
    let (_other, failing) = model(|request| Say::findings(request, json!([defect("high")])));
    let rounds = format!("loop --fix-command true {failing}");
    let [file, folder]: [fn(&Path); 2] = [put_file, put_folder];
    for (put, path, line, code) in [
        (file, ".git/review", "dismiss abc --reason no", 2),
        (file, ".git/review/reports", "show", 2),
        (file, ".git/review/reports", &failing, 1),
        (folder, ".git/review/reports/lock", &failing, 1),
        (folder, ".git/review/reports/1-a.json", "show", 2),
        (folder, ".git/review/store.lock", &failing, 1),
        (folder, ".git/review/reported.json", &failing, 1),
        (folder, ".git/review/dismissals.json", "", 2),
        (file, ".git/review/blocked", &blocked, 3),
        (folder, ".git/review/blocked/answers.json", &blocked, 3),
        (folder, ".git/review/blocked/unusable-1", &blocked, 3),
        (folder, ".git/review/loop.lock", &rounds, 2),
        (folder, ".git/index", "--uncommitted", 3),
        (folder, ".git/packed-refs", "", 3),
        (file, ".git/hooks", "init --hook --reviewer checks", 2),
        (folder, "lefthook.yml", "init --hook --reviewer checks", 2),
        (folder, ".github/workflows/review.yml", "init --github", 2),
        (file, ".review", "init", 2),
    ] {
        let repo = change();
        put(&repo.path().join(path));
        repo.review(line).says(path).exits(code);
    }
}

#[test]
fn a_temporary_folder_or_a_cache_that_is_in_the_way_is_named() {
    let (repo, github) = (change(), FakeGitHub::start());
    let (file, flags) = (repo.file_outside("in-the-way", ""), repo.reviewer_reporting(json!([])));
    Ran::of(repo.binary(&flags).env("TMPDIR", &file)).exits(3).says(&file);

    let mut pr = repo.binary(&format!("pr acme/shop#7 --cache-dir {file} {flags}"));
    pr.env("GITHUB_API_URL", github.url()).env("GITHUB_TOKEN", TOKEN);
    Ran::of(&mut pr).exits(3).says(&file);
}
