//! What a test may write, and what it sees.

use review_core::{change::FileMode, proof::ProofStatus::NotRun};

use super::*;

/// Proves the defect with `test`, and returns the outcome and the sandbox's runs.
fn trying(repo: &Repo, test: Value) -> (Outcome, Vec<ScriptedRun>) {
    let (script, sandbox) = (roles(&[defect()], test, "confirmed"), honest());
    let private = settings(|it| it.excluded_paths = vec!["private/".into()]);
    (single(review(repo, script).prove(sandbox.clone()).settings(private)), sandbox.runs())
}

#[test]
fn a_file_that_escapes_is_excluded_or_changes_a_line_is_refused_before_anything_runs() {
    let all = [Tree::Old, Tree::New];
    let repo = Repo::sample().put(&all, "link", FileMode::Symlink, "/etc/hosts");
    let repo = repo.keep("private/keys.py", "key = 1\n").keep("logo.png", b"\x89PNG\0\0");
    let twice = json!({"path": "a.py", "content": "x"});
    let files = |count: u32, bytes| {
        let file = |name: u32| json!({"path": name.to_string(), "content": "x".repeat(bytes)});
        Vec::from_iter((0..count).map(file))
    };
    for (test, reason) in [
        (adding("../outside.py", TEST), "not a path inside the repository"),
        (adding("/tmp/outside.py", TEST), "not a path inside the repository"),
        (adding("a\\..\\..\\outside.py", TEST), "not a path inside the repository"),
        (adding("sub/.GIT/hooks/pre-commit", TEST), "belongs to git"),
        (adding("private/keys.py", TEST), "is excluded"),
        (adding("private/test_new.py", TEST), "is excluded"),
        (adding("link", TEST), "not a plain text file"),
        (adding("logo.png", TEST), "not a plain text file"),
        (adding("calc.py", "def mean(xs):\n    raise Exception()\n"), "can change no line"),
        (adding("a.py", "x = '\u{202e}'"), "control character"),
        (adding("a.py", &"x".repeat(12_001)), "at most 12000 bytes"),
        (adding(&"a".repeat(301), TEST), "not a path inside the repository"),
        (adding("a\tb.py", TEST), "not a path inside the repository"),
        (adding("a\u{202e}.py", TEST), "not a path inside the repository"),
        (json!({"files": files(9, 1), "command": "true"}), "at most 8 files"),
        (json!({"files": files(2, 6001), "command": "true"}), "at most 12000 bytes"),
        (json!({"files": [], "command": "true \u{202e}"}), "plain text"),
        (json!({"files": [twice, twice], "command": "true"}), "listed twice"),
        (json!({"files": [], "command": "x".repeat(1001)}), "1 to 1000 bytes"),
    ] {
        let (outcome, runs) = trying(&repo, test);
        assert_counts_as(&outcome, NotRun, reason);
        assert!(runs.is_empty(), "{reason}");
    }
}

#[test]
fn a_command_may_write_a_lockfile_but_no_other_changed_file() {
    let repo = Repo::sample().edit("Cargo.lock", "a\n", "b\n");
    let writing = |path| single(review(&repo, competent()).prove(honest().writing(path, "x\n")));
    assert_counts_as(&writing("calc.py"), NotRun, "its command changes calc.py");
    assert!(
        proof_of(&writing("Cargo.lock")).is_proved() && proof_of(&writing("out.log")).is_proved()
    );
}

#[test]
fn text_for_a_file_that_exists_goes_after_the_last_line_of_each_side() {
    let repo = Repo::sample().rename("old_tests.py", "tests.py", "a = 1\nb = 1", "a = 1\nb = 2\n");
    for content in [TEST.to_owned(), format!("a = 1\nb = 2\n{TEST}")] {
        let (outcome, runs) = trying(&repo, adding("./tests.py", &content));
        assert_eq!(runs[0].files["tests.py"], format!("a = 1\nb = 2\n{TEST}"));
        assert_eq!(runs[2].files["old_tests.py"], format!("a = 1\nb = 1\n{TEST}"));
        let file = &proof_of(&outcome).files[0];
        assert_eq!((&*file.content, file.appended), (TEST, true));
    }
}

#[test]
fn a_test_sees_no_excluded_file_and_no_secret() {
    let repo = Repo::sample().keep("private/keys.py", "x\n").keep(".env", "DB_HOST=internal\n");
    let (_, runs) = trying(&repo, a_test());
    assert_eq!(runs.len(), 3);
    for run in runs {
        assert_eq!(Vec::from_iter(run.files.keys()), [".env", "calc.py", "test_mean.py"]);
        assert_lacks(&run.files[".env"], "internal");
    }
}

#[test]
fn a_test_gets_the_line_endings_of_the_file_that_it_is_appended_to() {
    let (repo, sandbox) = (Repo::default().add("calc.py", BAD.replace('\n', "\r\n")), honest());
    let script = roles(&[defect()], adding("calc.py", &format!("{BAD}{TEST}")), "confirmed");
    assert_eq!(
        proof_of(&single(review(&repo, script).prove(sandbox.clone()))).files[0].content,
        TEST
    );
    assert_eq!(sandbox.runs()[0].files["calc.py"], format!("{BAD}{TEST}").replace('\n', "\r\n"));
}

#[test]
fn a_command_may_not_change_a_file_that_the_change_adds() {
    let review = review(&Repo::sample().add("new.py", "x = 1\n"), competent());
    let outcome = single(review.prove(honest().writing("new.py", "x = 2\n")));
    assert_counts_as(&outcome, NotRun, "its command changes new.py");
}

#[test]
fn text_is_a_rewrite_only_if_it_starts_like_the_file_and_repeats_half_of_it() {
    let repo = Repo::sample().keep("tests.py", "\na\nb\nc\nd\ne\nf\n").keep("empty.py", "");
    for (name, content, is_refused) in [
        ("tests.py", "a\nb\nc\n", true),
        ("tests.py", "a\nb\nx\ny\n", false),
        ("tests.py", "x\nb\nc\nd\n", false),
        ("empty.py", "\n", false),
    ] {
        assert_eq!(trying(&repo, adding(name, content)).1.is_empty(), is_refused, "{content:?}");
    }
}

#[test]
fn a_short_test_is_no_rewrite_of_a_file_that_repeats_its_first_line() {
    let repo = Repo::sample().keep("tests.py", "a\na\na\na\nb\n");
    assert_eq!(trying(&repo, adding("tests.py", "a\nx\n")).1.len(), 3);
}
