//! The hook for the pre-commit framework.

use super::*;

/// A branch whose last commit but one leaves a conflict marker, with nothing staged.
fn committed_conflict() -> Repo {
    let repo = change();
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    repo.commit_files("Go on", &[("b.txt", "b\n")]);
    repo
}

#[test]
fn a_range_is_reviewed_and_a_run_with_nothing_staged_is_refused() {
    let repo = committed_conflict();
    let run = |variables: &[(&str, &str)]| {
        Ran::of(repo.binary("--staged").env("PRE_COMMIT", "1").envs(variables.iter().copied()))
    };
    let range = |from| [("PRE_COMMIT_FROM_REF", from), ("PRE_COMMIT_TO_REF", "topic")];
    run(&range("main")).exits(1).says("conflict marker");
    run(&range("topic~")).exits(0).says("PASS");
    run(&[]).refused("--from-ref");
    run(&[("GIT_INDEX_FILE", ".git/index")]).exits(0);
    repo.write("c.txt", "c\n");
    repo.git(&["add", "c.txt"]);
    run(&[]).exits(0).says("PASS");
}

#[test]
#[ignore = "run by .ci/run"]
fn installed_pre_commit_never_passes_unseen() {
    let repo = committed_conflict();
    let hooks = include_str!("../../../../.pre-commit-hooks.yaml")
        .replace("entry: review", concat!("entry: ", env!("CARGO_BIN_EXE_review")))
        // Older releases of pre-commit have another name for the stage.
        .replace("  stages: [pre-commit]\n", "");
    let config = format!("repos:\n- repo: local\n  hooks:\n  {}", hooks.replace('\n', "\n  "));
    repo.commit_files("Configure", &[(".pre-commit-config.yaml", &config)]);
    let run = |line: &str| Ran::of(repo.command("pre-commit").args(line.split(' ')));
    run("run --from-ref main --to-ref HEAD").exits(1).says("conflict marker");
    run("run --from-ref HEAD~2 --to-ref HEAD").exits(0);
    run("run --all-files").exits(1).says("nothing staged");
    run("install").exits(0);
    Ran::of(repo.command("git").args(["commit", "--amend", "--message", "Reword"]))
        .exits(0)
        .says("Passed");
}
