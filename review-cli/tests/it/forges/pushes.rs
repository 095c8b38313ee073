//! What a second push does to a finding, on a real Gitea whose base is a protected branch.

use serde_json::{Value, json};

use super::{
    bot::*,
    hosts::{gitea::*, *},
};

const MEAN: &str = "def mean(xs):\n    return sum(xs) / len(xs)\n";
const EMPTY: &str = "An empty cart divides by zero and checkout crashes";
const LOCKFILE: (&str, &str) = ("Cargo.lock", "version = 3\n");
const FIXED: Opinions = Opinions { is_fixed: true, is_same: false };
const UNFIXED: Opinions = Opinions { is_fixed: false, is_same: false };

fn on(path: &str, line: usize, body: &str) -> Value {
    json!({ "path": path, "line": line, "severity": "high", "body": body })
}

/// Makes the head one commit that adds `files` to `main`.
fn replace(host: &Gitea, files: &[(&str, &str)]) {
    host.repo.git(&["reset", "--quiet", "--hard", "main"]);
    host.repo.commit_files("Add", files);
    host.publish();
}

/// A pull request that adds `files`, and has failed for a finding on `line` of the first.
async fn failed(files: &[(&str, &str)], line: usize) -> Gitea {
    let host = Gitea::start();
    let rule = json!({ "rule_name": "main", "enable_status_check": true, "status_check_contexts": ["review"], "block_on_rejected_reviews": true });
    host.call(MAINTAINER, "POST", "branch_protections", rule);
    replace(&host, files);
    run(&host, &[on(files[0].0, line, EMPTY)]).await.exits(1);
    host
}

async fn rerun(host: &Gitea, findings: &[Value], opinions: Opinions) -> Run {
    try_run(host, findings, opinions, || ()).await
}

fn merges(host: &Gitea) -> bool {
    wait_for(|| host.call(BOT, "GET", "pulls/1", Value::Null)["mergeable"] == true);
    !host.fails(MAINTAINER, "POST", "pulls/1/merge", json!({ "Do": "merge" }))
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_rename_a_comment_or_a_move_does_not_let_a_defect_merge() {
    let host = failed(&[("calc.py", MEAN)], 2).await;
    let renamed = MEAN.replace("xs", "values");
    let commented = renamed.replace(")\n", ")  # The mean.\n");
    for (path, code) in
        [("calc.py", &renamed), ("calc.py", &commented), ("stats.py", &format!("\n{commented}"))]
    {
        replace(&host, &[(path, code)]);
        let run = rerun(&host, &[], UNFIXED).await.exits(1);
        assert_eq!(
            (run.outcome.findings[0].path.to_string(), run.outcome.fixed.len()),
            (path.into(), 0)
        );
        assert!(!merges(&host));
    }
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn the_review_account_can_force_a_merge_unless_admins_must_follow_the_rule() {
    let host = failed(&[("calc.py", MEAN)], 2).await;
    for must_follow in [true, false] {
        let setting = json!({ "block_admin_merge_override": must_follow });
        host.call(MAINTAINER, "PATCH", "branch_protections/main", setting);
        // This also waits for Gitea, which checks the pull request again after the rule has changed.
        assert!(!merges(&host));
        let merge = json!({ "Do": "merge", "force_merge": true });
        assert_eq!(host.fails(BOT, "POST", "pulls/1/merge", merge), must_follow);
    }
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_dedent_and_a_fix_beside_an_innocent_twin_can_merge() {
    let early = "def total(xs):\n    for x in xs:\n        add(x)\n        return result\n";
    let twins = "def is_admin(user):\n    return True\n\ndef is_ready():\n    return True\n";
    for (code, line, fixed) in [
        (early, 4, early.replace("        return", "    return")),
        (twins, 2, twins.replacen("True", "user.admin", 1)),
    ] {
        let host = failed(&[("calc.py", code)], line).await;
        host.push("calc.py", &fixed);
        assert_eq!(rerun(&host, &[], FIXED).await.exits(0).outcome.fixed.len(), 1);
        assert!(merges(&host));
    }
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn when_only_a_lockfile_remains_only_a_finding_on_that_still_blocks() {
    let source = ("calc.py", MEAN);
    for (files, exit_code) in [([source, LOCKFILE], 0), ([LOCKFILE, source], 1)] {
        let host = failed(&files, 1).await;
        replace(&host, &[LOCKFILE]);
        rerun(&host, &[], UNFIXED).await.exits(exit_code);
        assert_eq!((host.page().blocking, merges(&host)), (exit_code.into(), exit_code == 0));
    }
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_retarget_takes_the_finding_with_its_file() {
    let host = failed(&[("calc.py", MEAN)], 2).await;
    host.upload(&host.name, "HEAD:refs/heads/lower");
    host.push("upper.py", "answer = 42\n");
    rerun(&host, &[], UNFIXED).await.exits(1);
    wait_for(|| !host.fails(AUTHOR, "PATCH", "pulls/1", json!({ "base": "lower" })));
    rerun(&host, &[], UNFIXED).await.exits(0).says("has left the change");
    assert_eq!((host.page().blocking, host.page().status.as_deref()), (0, Some("success")));
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_dismissal_does_not_cover_another_defect_in_like_words_and_can_be_restored() {
    let host = failed(&[("calc.py", MEAN)], 2).await;
    let id = run(&host, &[]).await.id().to_owned();
    host.say(MAINTAINER, None, &format!("/review dismiss {id} accepted It is never empty."));
    run(&host, &[]).await.exits(0);
    host.push("calc.py", &format!("{MEAN}\n"));
    let refund =
        on("calc.py", 2, "A refund has no price, so the sum raises TypeError and checkout crashes");
    assert_eq!(rerun(&host, &[refund], UNFIXED).await.exits(1).outcome.dismissed().count(), 1);
    host.say(MAINTAINER, None, &format!("/review restore {id}"));
    assert_eq!(rerun(&host, &[], UNFIXED).await.outcome.findings.len(), 2);
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn the_same_defect_in_new_words_has_one_thread() {
    let host = failed(&[("calc.py", MEAN)], 2).await;
    host.push("calc.py", &format!("{MEAN}\n"));
    let again = on("calc.py", 2, "Without items: ZeroDivisionError");
    let run = rerun(&host, &[again], Opinions { is_same: true, ..UNFIXED }).await.exits(1);
    assert_eq!((run.outcome.findings.len(), host.page().threads.len()), (1, 1));
}
