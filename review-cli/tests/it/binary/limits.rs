//! Input that is huge or has no end, with too little memory to hold it.

use std::{
    fs::File,
    io::{Read as _, Write as _},
    net::TcpListener,
};

use super::*;
use crate::support::sandbox::PASS;

/// Memory, in MiB, for a run that holds none of its input.
const SMALL: u64 = 64;
/// The same, for one that reads up to a limit of 64 MiB into a buffer that doubles.
const LARGE: u64 = 320;
const HUGE_BYTES: u64 = (SMALL + 8) << 20;
const SKILL: &str = ".review/skills/review/SKILL.md";

impl Repo {
    /// `review` with `line`, which the shell reads, and `mebibytes` for its data.
    fn capped(&self, mebibytes: u64, line: &str) -> Command {
        let mut command = self.command("sh");
        let script = format!("ulimit -d {} && exec \"$0\" {line}", mebibytes << 10);
        command.args(["-c", &script, env!("CARGO_BIN_EXE_review")]);
        command
    }

    fn review_within(&self, mebibytes: u64, line: &str) -> Ran {
        Ran::of(&mut self.capped(mebibytes, line))
    }

    /// Runs `script` in the repository.
    fn shell(&self, script: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", script])).exits(0).stdout.trim().into()
    }

    /// A commit on top of `HEAD`, with the tree that `script` leaves in `$tree`.
    fn commit_tree(&self, script: &str) -> String {
        self.shell(&format!("blob=$(echo x | git hash-object -w --stdin); {script}; git commit-tree -p HEAD -m Odd $tree"))
    }
}

/// A server that answers every request with `piece`, over and over. Returns its address.
fn endless_server(content_type: &'static str, piece: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, piece) = (listener.local_addr().unwrap(), piece.to_owned());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            _ = client.read(&mut [0; 1024]);
            _ = write!(client, "HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\n\r\n");
            while client.write_all(piece.as_bytes()).is_ok() {}
        }
    });
    format!("http://{address}")
}

/// Expanded, its last key has ten thousand million strings.
fn alias_bomb(key: &str) -> String {
    let levels = (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10)));
    format!("a0: &a0 [x,x,x,x,x,x,x,x,x,x]\n{}{key}: *a9\n", String::from_iter(levels))
}

#[test]
fn the_cap_on_memory_binds() {
    let output = change().capped(SMALL, "--patch /dev/zero").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("out of memory") || said.contains("memory allocation"), "{said}");
}

#[test]
fn an_endless_file_is_refused_by_name() {
    let repo = change();
    let gate = format!("gate --base {} --replay .", repo.git(&["rev-parse", "main"]));
    for (line, limit) in [
        ("--config", "262144 bytes"),
        ("--context", "262144 bytes"),
        ("--lint", "67108864 bytes"),
        ("--patch", "64 MiB"),
        ("snapshot --verify", "67108864 bytes"),
        (&format!("{gate} --previous"), "67108864 bytes"),
        ("pr a/b#1 --reviewer checks --github-app 1 --github-app-key", "65536 bytes"),
    ] {
        repo.review_within(LARGE, &format!("{line} /dev/zero")).says("/dev/zero").refused(limit);
    }
    for line in ["--patch -", "pre-push origin"] {
        repo.review_within(LARGE, &format!("{line} </dev/zero")).says("stdin").refused("64 MiB");
    }
    let mut job = repo.capped(LARGE, "pr --reviewer checks");
    job.env("GITHUB_EVENT_NAME", "pull_request").env("GITHUB_EVENT_PATH", "/dev/zero");
    Ran::of(&mut job).refused("26214400 bytes");
}

#[test]
fn an_endless_recording_is_an_invalid_answer() {
    let repo = change();
    let name = format!("{}.txt", review_core::change::Digest::of(repo.review("prompt").stdout));
    std::os::unix::fs::symlink("/dev/zero", repo.outside(&name)).unwrap();
    repo.review_within(SMALL, "--format json --replay ..").blocked("INVALID_REVIEW_RESULT");
}

#[test]
fn huge_guidance_and_policy_are_never_read() {
    let names = [SKILL, ".review/config.yaml", "AGENTS.md", ".gitattributes"];
    let repo = Repo::new();
    File::create(repo.outside("huge")).unwrap().set_len(HUGE_BYTES).unwrap();
    let blob = repo.git(&["hash-object", "-w", "../huge"]);
    for name in names {
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},{name}")]);
    }
    repo.shell("git commit -qm Start; git switch -qc topic; echo a >a.py; git add a.py; git commit -qm Add");
    let flags = repo.reviewer_reporting(json!([]));
    let report = repo.review_within(SMALL, &format!("--format json {flags}")).exits(3).json();
    assert_eq!(report["blocker"]["cause"], "policy_unreadable");
    let degraded = report["coverage"]["degraded"].to_string();
    assert!(names[..3].iter().all(|name| degraded.contains(name)), "{report:#}");
    assert!(report["warnings"].to_string().contains(".gitattributes"), "{report:#}");
}

#[test]
fn a_huge_changed_file_is_unreviewed_and_never_held() {
    let repo = change();
    repo.write("huge.py", "x = 1\n".repeat(1 << 14));
    File::options()
        .write(true)
        .open(repo.path().join("huge.py"))
        .unwrap()
        .set_len(HUGE_BYTES)
        .unwrap();
    let flags = repo.reviewer_reporting(json!([]));
    let is_blocked = |scope: &str| {
        let ran = repo.review_within(SMALL, &format!("{scope} --format json {flags}"));
        let report = ran.blocked("REVIEW_INFRASTRUCTURE_BLOCKED");
        assert_eq!(report["blocker"]["cause"], "unreviewed_files");
        assert_eq!(report["coverage"]["omitted"][0]["path"], "huge.py");
    };
    is_blocked("--uncommitted --base main");
    repo.commit("Add");
    is_blocked("");
}

#[test]
fn an_alias_bomb_is_never_expanded() {
    let skill = format!("---\n{}---\nBe strict.", alias_bomb("paths"));
    let repo =
        change_over(&[(SKILL, &skill), (".review/config.yaml", &alias_bomb("excluded_paths"))]);
    let flags = repo.reviewer_reporting(json!([]));
    let report = repo.review_within(SMALL, &format!("--format json {flags}")).exits(3).json();
    assert_eq!(report["blocker"]["cause"], "policy_unreadable");
    assert_eq!(report["coverage"]["degraded"].as_array().unwrap().len(), 2, "{report:#}");

    let config = repo.file_outside("config.yaml", alias_bomb("excluded_paths"));
    repo.review_within(SMALL, &format!("--config {config}")).refused(&config);
}

#[test]
fn a_reviewers_output_is_stopped_and_its_chatter_is_not_kept() {
    let repo = change();
    let run = |body: &str| {
        let script = repo.script("reviewer", &format!("cat >/dev/null; {body}"));
        repo.review_within(SMALL, &format!("--reviewer command --command {script}"))
    };
    run("yes").exits(3).says("more than the limit");
    run(&format!("head -c {HUGE_BYTES} /dev/zero >&2; {PASS}")).exits(0);
}

#[test]
fn an_endless_reply_from_an_endpoint_is_cut_off() {
    let (repo, filler) = (change(), "x".repeat(1 << 16));
    for (content_type, piece, limit) in [
        ("application/json", filler.clone(), "more than 16 MiB"),
        ("text/event-stream", format!(": {filler}\n\n"), "more than 64 MiB"),
    ] {
        let endpoint = endless_server(content_type, &piece);
        let line = format!("--reviewer openai --model m --endpoint {endpoint}/v1");
        repo.review_within(SMALL, &line).exits(3).says(limit);
    }
}

#[test]
fn an_endless_reply_from_github_is_cut_off() {
    let api = endless_server("application/json", &" ".repeat(1 << 16));
    let line = format!("pr acme/shop#7 --reviewer checks --github-api {api}");
    Repo::new().review_within(LARGE, &line).exits(3).says("more than 64 MiB");
}

#[test]
fn a_tree_that_is_too_wide_too_deep_or_too_large_is_refused() {
    let repo = change();
    let leaf = r"tree=$(printf '100644 blob %s\tf\n' $blob | git mktree)";
    let nested = |levels: usize, names: &str| {
        format!(
            r"{leaf}; for _ in $(seq {levels}); do tree=$(printf '040000 tree '$tree'\t%s\n' {names} | git mktree); done"
        )
    };
    let large =
        "tree=$(head -c 34000000 /dev/zero | git hash-object -t tree --literally -w --stdin)";
    for (script, code, limit) in [
        (nested(9, "$(seq -f %0200g 10)"), 2, "limit of 1000000"),
        (nested(21, &"d".repeat(200)), 2, "limit of 4096 bytes"),
        (large.into(), 3, "32 MiB"),
    ] {
        let head = repo.commit_tree(&script);
        repo.review_within(LARGE, &format!("--base topic --head {head}")).exits(code).says(limit);
    }
}

#[test]
fn a_history_past_the_limit_blocks() {
    let repo = change();
    let message = "-".repeat(26 << 20);
    let script = format!(
        "id=HEAD; for _ in 1 2 3 4 5; do id=$(git commit-tree -p $id -F {} HEAD^{{tree}}); done; echo $id",
        repo.file_outside("message", message)
    );
    let head = repo.shell(&script);
    repo.review(&format!("--head {head}")).exits(3).says("only the newest 5 commits");
}

#[test]
fn guidance_past_the_counts_is_dropped_visibly() {
    let many =
        |count, name: fn(usize) -> String| (0..count).map(move |n| (name(n), format!("Rule {n}.")));
    let imports = String::from_iter((0..1001).map(|n| format!("@missing/{n}.md\n")));
    let files = many(101, |n| format!(".review/skills/s{n}/SKILL.md"))
        .chain(many(201, |n| format!(".claude/rules/{n}.md")))
        .chain([("AGENTS.md".into(), imports)]);
    let files = Vec::from_iter(files);
    let repo = change_over(&Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text))));
    let ran = repo.review_within(SMALL, &repo.reviewer_reporting(json!([]))).exits(0);
    ran.says("first 100 of 101").says("only 200 files").says("only 1000 imports");
}
