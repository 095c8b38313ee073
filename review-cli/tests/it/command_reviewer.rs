//! `Command`, and through it the runner that all programs share.

use std::{fs, os::unix::fs::symlink};

use review_cli::process::{Command, CommandLine, Environment, InvalidCommandLine};
use review_core::{
    Outcome,
    change::FileMode,
    report::BlockerCode::{Infrastructure, WorkspaceMismatch},
    reviewer::Reviewer,
};
use serde_json::json;

use crate::support::{
    clock::{HOUR, skip},
    memory::{Memory, assert_blocked, assert_found_defect, assert_passed},
    sandbox::{DUMMY_KEY, PASS, Sandbox, eventually, shell},
};

/// Leaves a child running, and records both ids.
const LINGER: &str = r#"touch "$TMPDIR/litter"; sleep 600 & echo $$ $! > "$BOX/pids""#;

async fn review(sandbox: &Sandbox, script: &str) -> Outcome {
    Memory::small().review(Command::new(shell(script), sandbox.environment())).await
}

#[test]
fn a_command_line_is_words_and_nothing_more() {
    let expected = CommandLine::new("my tool").arg("a b").arg("$HOME").arg("|").arg("*");
    assert_eq!("'my tool' \"a b\" $HOME | *\r\n".parse(), Ok(expected));
    assert_eq!(" ".parse::<CommandLine>(), Err(InvalidCommandLine::Empty));
    assert_eq!("a 'b".parse::<CommandLine>(), Err(InvalidCommandLine::OpenQuote));
}

#[tokio::test]
async fn it_gets_the_prompt_the_tree_and_an_empty_folder() {
    let sandbox = Sandbox::new();
    let answer = json!({"summary": "", "findings": Memory::defect()})
        .to_string()
        .replace("src/", "'$REVIEW_TREE'/src/");
    let script = format!(
        r#"cat > "$BOX/prompt"; ls -A > "$BOX/folder"; echo "$REVIEW_ROLE" > "$BOX/role"
        cp "$REVIEW_TREE/src/caller.rs" "$REVIEW_DIFF" "$BOX"; echo '{answer}'"#
    );
    let outcome = review(&sandbox, &script).await;
    assert_found_defect(&outcome);
    assert!(!outcome.reviewer.attested);
    assert!(
        sandbox.read("prompt").contains("n / 0")
            && sandbox.read("caller.rs").contains("unchanged_caller")
    );
    assert_eq!([sandbox.read("folder"), sandbox.read("role")], ["", "reviewer\n"]);
    assert_eq!(sandbox.read("change.diff").as_bytes(), Memory::small().diff().to_packet());
    sandbox.assert_no_temporary_files();
}

#[tokio::test]
async fn megabytes_in_both_directions_do_not_deadlock() {
    let sandbox = Sandbox::new();
    let large =
        || Memory::small().adding("big.rs", format!("// {}\n", "word ".repeat(30)).repeat(14_000));
    let run = async |script: &str| {
        let command = Command::new(shell(script), sandbox.environment());
        large().review_with(command, |settings| settings.max_diff_bytes = 8 << 20).await
    };
    let outcome = run(&format!(r#"yes ' ' | head -c 200000; tee "$BOX/prompt" >&2; {PASS}"#)).await;
    assert_passed(&outcome);
    assert!(sandbox.read("prompt").len() > 2_000_000 && outcome.coverage.degraded.is_empty());
    assert!(
        run(PASS).await.coverage.degraded.concat().contains("without reading the whole prompt")
    );
}

#[tokio::test]
async fn a_crash_blocks_even_after_an_answer_and_shows_no_key() {
    let sandbox = Sandbox::new();
    let environment = sandbox.environment().with("MY_API_KEY", DUMMY_KEY);
    let command = Command::new(
        shell(&format!(r#"{PASS}; echo "bad key $MY_API_KEY" >&2; exit 7"#)),
        environment,
    );
    assert!(!format!("{command:?}").contains(DUMMY_KEY));
    assert_blocked(&Memory::small().review(command).await, Infrastructure, "7): bad key [secret]");
    assert_blocked(
        &review(&sandbox, &format!("{PASS}; kill -KILL $$")).await,
        Infrastructure,
        "signal",
    );
}

#[tokio::test]
async fn an_answer_loses_keys_but_not_what_the_prompt_said() {
    let sandbox = Sandbox::new();
    let environment =
        sandbox.environment().with("MY_API_KEY", DUMMY_KEY).with("CACHE_KEY", "src/half.rs");
    let answer = json!({"summary": format!("Used {DUMMY_KEY}."), "findings": Memory::defect()});
    let outcome =
        Memory::small().review(Command::new(shell(&format!("echo '{answer}'")), environment)).await;
    assert_found_defect(&outcome);
    assert_eq!(outcome.summary, "Used [secret].");
}

#[tokio::test]
async fn endless_output_is_stopped() {
    let sandbox = Sandbox::new();
    assert_blocked(
        &review(&sandbox, &format!("{LINGER}; yes")).await,
        Infrastructure,
        "more than the limit",
    );
    sandbox.assert_ended("pids").await;
}

#[tokio::test]
async fn a_normal_exit_ends_what_was_left_running() {
    let sandbox = Sandbox::new();
    assert_passed(&review(&sandbox, &format!("{LINGER}; {PASS}")).await);
    sandbox.assert_ended("pids").await;
    sandbox.assert_no_temporary_files();
}

#[tokio::test]
async fn the_deadline_ends_a_program_that_keeps_talking() {
    let sandbox = Sandbox::new();
    // Each speech is longer than a pipe holds, so it has been heard by the time it is counted.
    let talk = r#"head -c 200000 /dev/zero >&2; echo >> "$BOX/speeches""#;
    let script = shell(&format!("trap '' TERM; {LINGER}; while sleep 0.01; do {talk}; done"));
    let command = Command::new(script, sandbox.environment()).idle_timeout(HOUR * 3);
    let review = Memory::small().review_with(command, |settings| settings.timeout = HOUR * 5);
    let six_hours = async {
        sandbox.wait_for("speeches").await;
        for _ in 0..3 {
            let speeches = || sandbox.read("speeches").len();
            let earlier = speeches();
            eventually("a whole new speech", || speeches() >= earlier + 2).await;
            skip(HOUR * 2).await;
        }
    };
    let (outcome, ()) = tokio::join!(review, six_hours);
    assert_eq!(outcome.blocker.unwrap().cause, "timeout");
    sandbox.assert_ended("pids").await;
    sandbox.assert_no_temporary_files();
}

#[tokio::test]
async fn silence_ends_a_program() {
    let sandbox = Sandbox::new();
    let command =
        Command::new(shell(&format!("cat > /dev/null; {LINGER}; wait")), sandbox.environment());
    let review = Memory::small()
        .review_with(command.idle_timeout(HOUR), |settings| settings.timeout = HOUR * 5);
    let an_hour = async {
        sandbox.wait_for("pids").await;
        skip(HOUR).await;
    };
    assert_blocked(&tokio::join!(review, an_hour).0, Infrastructure, "printed nothing for 3600s");
    sandbox.assert_ended("pids").await;
    sandbox.assert_no_temporary_files();
}

#[tokio::test]
async fn a_dropped_future_leaves_no_process_or_file() {
    let sandbox = Sandbox::new();
    let own_group = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let script =
        format!(r#"{LINGER}; {own_group} sh -c 'echo $$ > "$BOX/apart"; exec sleep 600' & wait"#);
    tokio::select! {
        outcome = review(&sandbox, &script) => panic!("{outcome:?}"),
        () = sandbox.wait_for("apart") => {}
    }
    sandbox.assert_no_temporary_files();
    sandbox.assert_ended("pids").await;
    sandbox.assert_ended("apart").await;
}

#[tokio::test]
async fn no_github_credential_or_way_to_the_repository_is_passed_on() {
    let sandbox = Sandbox::new();
    let names = "GITHUB_TOKEN GH_TOKEN GH_ENTERPRISE_TOKEN REVIEW_GITHUB_TOKEN INPUT_GITHUB-TOKEN GITHUB_APP_PRIVATE_KEY \
        ACTIONS_RUNTIME_TOKEN GIT_DIR GIT_INDEX_FILE";
    let environment = names
        .split(' ')
        .fold(sandbox.environment(), |all, name| all.with(name, format!("canary-{name}")));
    let environment = environment
        .with("A_COPY", "https://x:canary-GH_TOKEN@example.com")
        .with("BY_SHAPE", format!("Bearer ghs_canary{}", "0".repeat(30)))
        .with("GITHUB_REPOSITORY", "kept/kept")
        .with("OPENAI_API_KEY", DUMMY_KEY);
    assert_passed(
        &Memory::small()
            .review(Command::new(shell(&format!(r#"env > "$BOX/env"; {PASS}"#)), environment))
            .await,
    );
    let seen = sandbox.read("env");
    assert!(!seen.contains("canary") && !seen.contains("CARGO"), "{seen}");
    assert!(seen.contains("kept/kept") && seen.contains(DUMMY_KEY), "{seen}");
}

#[tokio::test]
async fn relative_entries_of_path_are_neither_searched_nor_passed_on() {
    let sandbox = Sandbox::new();
    sandbox.script("planted", PASS);
    let environment =
        || sandbox.environment().with("PATH", ".::bin:/usr/bin:/bin").in_folder(sandbox.path(""));
    let error =
        Command::new(CommandLine::new("planted"), environment()).attest().await.unwrap_err();
    assert!(error.to_string().contains("`planted` was not found"), "{error}");

    let change =
        Memory::small().keeping("planted", FileMode::Executable, format!("#!/bin/sh\n{PASS}"));
    let command = Command::new(shell(r#"cd "$REVIEW_TREE" && planted"#), environment());
    assert_blocked(&change.review(command).await, Infrastructure, "not found");
}

#[tokio::test]
async fn a_missing_program_is_explained_before_any_review() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.sh", PASS);
    let here = || sandbox.environment().in_folder(sandbox.path(""));
    for (program, environment, words) in [
        ("./absent.sh", here(), "was not found"),
        ("./plain.sh", here(), "chmod +x"),
        ("./plain.sh", sandbox.environment(), "full path"),
        ("sh", Environment::empty(), "PATH"),
    ] {
        let error =
            Command::new(CommandLine::new(program), environment).attest().await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    let outcome =
        Memory::small().review(Command::new("sh plain.sh".parse().unwrap(), here())).await;
    assert_blocked(&outcome, Infrastructure, "full path of `plain.sh`");
}

#[tokio::test]
async fn a_program_in_the_work_tree_runs_only_if_the_change_leaves_it_alone() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("repo/.git")).unwrap();
    let script = sandbox.script("repo/tools/review.sh", &format!(r#"touch "$BOX/ran"; {PASS}"#));
    symlink("repo/tools/review.sh", sandbox.path("alias")).unwrap();
    symlink("tools", sandbox.path("repo/bin")).unwrap();
    let path = format!("{}:/usr/bin:/bin", sandbox.path("repo/tools").display());
    let command = |line: &str| {
        Command::new(
            line.parse().unwrap(),
            sandbox.environment().with("PATH", &path).in_folder(sandbox.path("repo")),
        )
    };

    let by_interpreter = format!("sh {script}");
    for line in [
        "./tools/review.sh",
        &script.to_string(),
        "review.sh",
        "../alias",
        "bin/review.sh",
        &by_interpreter,
    ] {
        let outcome = Memory::small().adding("tools/review.sh", "new").review(command(line)).await;
        assert_blocked(
            &outcome,
            Infrastructure,
            "tools/review.sh, which this change adds or edits",
        );
    }
    assert_blocked(
        &Memory::small().adding("bin", "tools").review(command("bin/review.sh")).await,
        Infrastructure,
        "bin,",
    );
    assert!(!sandbox.path("ran").exists());
    assert_passed(&Memory::small().review(command("./tools/review.sh")).await);
}

#[tokio::test]
async fn git_does_not_take_the_export_for_a_bare_repository() {
    let sandbox = Sandbox::new();
    let files = [
        ("HEAD", "ref: refs/heads/a\n"),
        ("config", "[a]\nb = planted\n"),
        ("objects/x", ""),
        ("refs/x", ""),
    ];
    let change = files
        .into_iter()
        .fold(Memory::small(), |all, (path, text)| all.keeping(path, FileMode::Regular, text));
    let script = format!(r#"git -C "$REVIEW_TREE" config a.b > "$BOX/seen"; {PASS}"#);
    assert_passed(&change.review(Command::new(shell(&script), sandbox.environment())).await);
    assert_eq!(sandbox.read("seen"), "");
}

#[tokio::test]
async fn any_change_to_the_export_or_the_packet_is_a_mismatch() {
    let sandbox = Sandbox::new();
    for (tampering, words) in [
        ("tr 0 2 < src/half.rs > x; mv x src/half.rs", "src/half.rs is stale"),
        ("chmod +x src/half.rs", "src/half.rs is stale"),
        ("rm src/half.rs; mkfifo src/half.rs", "src/half.rs is stale"),
        ("rm src/caller.rs", "src/caller.rs is missing"),
        ("mkdir new; touch new/file", "new/file is extra"),
        (r#"echo >> "$REVIEW_DIFF""#, "the diff packet is stale"),
    ] {
        let outcome = review(&sandbox, &format!(r#"cd "$REVIEW_TREE"; {tampering}; {PASS}"#)).await;
        assert_blocked(&outcome, WorkspaceMismatch, words);
    }
    sandbox.assert_no_temporary_files();
}

#[tokio::test]
async fn requests_that_run_together_share_one_export() {
    let sandbox = Sandbox::new();
    let text = "fn filler() {}\n".repeat(300);
    let change = Memory::default()
        .adding("a/a.rs", &*text)
        .adding("b/b.rs", &*text)
        .adding("c/c.rs", &*text);
    let command = Command::new(
        shell(&format!(r#"echo "$REVIEW_TREE" >> "$BOX/trees"; {PASS}"#)),
        sandbox.environment(),
    );
    assert_passed(&change.review_with(command, |settings| settings.max_diff_bytes = 8000).await);
    let trees = sandbox.read("trees");
    let trees: Vec<_> = trees.lines().collect();
    assert!(trees.len() >= 3 && trees.iter().all(|tree| *tree == trees[0]), "{trees:?}");
    sandbox.assert_no_temporary_files();
}
