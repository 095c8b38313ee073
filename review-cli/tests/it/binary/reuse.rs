//! Code that has not changed is not reviewed again.

use review_core::change::Digest;
use serde_json::json;

use super::{AFTER, Ran, change, defect, model};
use crate::support::server::Say;

#[test]
fn an_amend_a_rebase_and_a_dismissal_cost_no_review_but_an_edit_does() {
    let repo = change();
    let (server, flags) = model(|request| Say::findings(request, json!([defect("high")])));
    repo.git(&["init", "--quiet", "--bare", "../remote"]);
    repo.git(&["remote", "add", "origin", "../remote"]);
    repo.git(&["push", "--quiet", "origin", "main"]);
    repo.review(&format!("init --hook {flags}")).exits(0);
    repo.git(&["clean", "--quiet", "--force", "-d"]);
    let push = || Ran::of(repo.command("git").args(["push", "--quiet", "origin", "topic"]));
    let id = &push().exits(1).json()["findings"][0]["id"];

    repo.git(&["commit", "--quiet", "--amend", "--message", "Reworded"]);
    push().exits(1).says("is reused");
    repo.git(&["switch", "--quiet", "main"]);
    repo.commit_files("Theirs", &[("theirs.txt", "theirs\n")]);
    repo.git(&["push", "--quiet", "--no-verify", "origin", "main"]);
    repo.git(&["rebase", "--quiet", "main", "topic"]);
    push().exits(1).says("is reused");
    repo.review(&format!("dismiss {id} --reason Never")).exits(0);
    push().exits(0).says("is reused");
    assert_eq!(server.requests().len(), 1);

    // A review that a person starts always asks.
    repo.review(&flags).exits(0);
    repo.commit_files("Edit", &[("calc.py", &format!("{AFTER}print(1)\n"))]);
    push();
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_credential_in_an_amended_message_fails_a_reused_pass_until_it_is_removed() {
    let repo = change();
    let (server, flags) = model(|request| Say::findings(request, json!([])));
    repo.git(&["init", "--quiet", "--bare", "../remote"]);
    repo.git(&["remote", "add", "origin", "../remote"]);
    repo.git(&["push", "--quiet", "origin", "main"]);
    repo.review(&format!("init --hook {flags}")).exits(0);
    let push = || Ran::of(repo.command("git").args(["push", "--quiet", "origin", "topic"]));
    repo.review(&flags).exits(0);
    let token = format!("ghp_{:.36}", Digest::of("token").to_string());
    repo.git(&["commit", "--quiet", "--amend", "--message", &format!("Use {token}")]);
    push().exits(1);
    repo.git(&["commit", "--quiet", "--amend", "--message", "Clean"]);
    push().exits(0);
    assert_eq!(server.requests().len(), 1);
}
