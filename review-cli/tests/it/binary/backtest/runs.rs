use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{super::Ran, *};

#[test]
fn a_backtest_counts_what_was_caught_and_what_was_stopped_and_changes_nothing() {
    let Project { repo, caught, missed, fixes, ordinary } = Project::new();
    repo.git(&[
        "remote",
        "add",
        "origin",
        "https://user:hunter2@git.example.invalid/acme/shop.git",
    ]);
    repo.write("draft.txt", "Work in progress.\n");
    let state = || {
        [
            repo.git(&["status", "--porcelain", "--ignored"]),
            repo.git(&["for-each-ref"]),
            repo.git(&["reflog"]),
        ]
    };
    let (before, (server, flags)) = (state(), model(scripted));

    let report = repo.review(&format!("backtest {flags}")).exits(0).json();
    let rates = ["caught", "stopped", "regressions_failed", "ordinary_failed", "blocked"];
    assert_eq!(rates.map(|name| rate(&report, 0, name)), [[1, 2], [1, 2], [1, 2], [1, 2], [0, 4]]);
    assert_eq!(report["scores"][0]["findings_per_review"], 0.75);
    assert_eq!(case(&report, &caught)["fix"], fixes[0]);
    assert_eq!(case(&report, &caught)["results"][0]["findings"][0]["names_the_defect"], true);
    assert_eq!(case(&report, &missed)["results"][0]["caught"], false);
    assert_eq!(case(&report, &ordinary[0])["results"][0]["status"], "failed");
    assert_eq!((reviews(&server).len(), server.requests().len()), (4, 6));
    assert_eq!(state(), before);
    assert!(!repo.path().join(".git/review/reports").exists());

    // The other formats cost nothing more.
    let flags = flags.replace("--format json", "");
    repo.review(&format!("backtest {flags}"))
        .exits(0)
        .says("1 of 2, 50% (9–91%)")
        .says("caught, failed, 1 finding");
    for format in ["markdown", "html"] {
        let link = format!("https://git.example.invalid/acme/shop/commit/{}", fixes[1]);
        let page = repo.review(&format!("backtest {flags} --format {format}")).exits(0).says(&link);
        assert!(!page.says("It can divide by zero.").stdout.contains("hunter2"));
    }
    assert_eq!(server.requests().len(), 6);
    repo.review(&format!("backtest {flags} --fresh")).exits(0);
    assert_eq!(reviews(&server).len(), 8);
    repo.review(&format!("backtest {flags}")).says("reused from an earlier run: 4");
}

#[test]
fn the_list_needs_no_model_and_can_be_edited_and_given_back() {
    let Project { repo, caught, missed, fixes, .. } = Project::new();
    let (server, flags) = model(scripted);
    let list = repo.review("backtest --list").exits(0).stdout;
    assert!(
        list.contains(&format!(
            "named    {} {}  # Compute the mean",
            &caught[..12],
            &fixes[0][..12]
        )),
        "{list}"
    );
    let json = repo.review(&format!("backtest --list {flags}")).exits(0);
    assert_eq!(json.json()["cases"].as_array().unwrap().len(), 4);
    assert_eq!(
        repo.review("backtest --list --limit 1 --format json").json()["cases"][0]["commit"],
        missed
    );
    assert_eq!(
        repo.review("backtest --list --since 2021-01-01 --format json").exits(0).json()["cases"],
        json!([])
    );
    assert!(server.requests().is_empty());

    let edited =
        Vec::from_iter(list.lines().filter(|line| !line.contains("Add the tax"))).join("\r\n");
    let file = repo.file_outside("cases.txt", format!("\u{feff}{edited}"));
    let report = repo.review(&format!("backtest --cases {file} {flags}")).exits(0).json();
    assert_eq!([rate(&report, 0, "caught"), rate(&report, 0, "ordinary_failed")], [[1, 1], [1, 2]]);

    for (list, message) in [
        (format!("named {} {caught}", fixes[0]), "is not later than it"),
        (format!("ordinary {caught}\nordinary {}", &caught[..8]), "is listed twice"),
        ("ordinary 1234567".into(), "does not resolve to a commit"),
    ] {
        let file = repo.file_outside("cases.txt", list);
        repo.review(&format!("backtest --cases {file} {flags}")).refused(message);
    }
    repo.review("backtest").refused("name a --reviewer");
    repo.review(&format!("backtest --since 2021-01-01 {flags}")).refused("no cases to review");
    repo.review("backtest --list --format sarif").refused("text, markdown, json and html");
}

#[test]
fn the_cases_are_the_same_in_a_partial_clone_and_a_shallow_one_says_what_it_lacks() {
    let Project { repo, .. } = Project::new();
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let list = |repo: &Repo| repo.review("backtest --list").exits(0);
    let partial = repo.clone_as("partial", &["--filter=blob:none", "--no-checkout"]);
    assert_eq!(list(&partial).stdout, list(&repo).stdout);
    list(&repo.clone_as("shallow", &["--depth=2"])).says("git fetch --unshallow");
}

#[test]
fn a_blamed_commit_counts_only_if_the_judge_confirms_it() {
    let repo = Repo::new();
    repo.commit_files("Start", &[("a.py", "a = 0\n"), ("b.py", "b = 0\n")]);
    let guilty = repo.commit_files("Raise a", &[("a.py", "a = 1\n")]);
    repo.commit_files("Add c", &[("c.py", "c = 1\n")]);
    let innocent = repo.commit_files("Raise b", &[("b.py", "b = 1\n")]);
    repo.commit_files("Add d", &[("d.py", "d = 1\n")]);
    repo.commit_files("Fix a crash in a", &[("a.py", "a = 2\n")]);
    repo.commit_files("Fix a crash in b", &[("b.py", "b = 2\n")]);
    let (server, flags) = model(|request| match is_for_the_judge(request) {
        true => Say::text(
            json!({"evidence": "Read.", "caused": request.text().contains("Raise a")}).to_string(),
        ),
        false => Say::findings(request, json!([])),
    });
    let report = repo.review(&format!("backtest {flags}")).exits(0).json();
    assert_eq!(case(&report, &guilty)["kind"], "blamed");
    assert_eq!(report["rejected"][0]["commit"], innocent);
    // The rejected commit takes its ordinary commit with it. A review without findings needs no judge.
    assert_eq!([rate(&report, 0, "caught"), rate(&report, 0, "ordinary_failed")], [[0, 1], [0, 1]]);
    assert_eq!(server.requests().len(), 4);
    repo.review(&format!("backtest {}", flags.replace("--format json", "")))
        .says("blamed (weaker)");

    let (_server, flags) = model(|_| Say::text("Perhaps."));
    repo.review(&format!("backtest --fresh {}", flags.replace("--format json", "")))
        .says("2 blamed commits for which the judge gave no usable answer");
}

#[test]
fn a_backtest_that_failed_in_part_says_so_and_goes_on_where_it_stopped() {
    let Project { repo, missed, .. } = Project::new();
    let is_down = Arc::new(AtomicBool::new(true));
    let down = Arc::clone(&is_down);
    let (server, flags) = model(move |request| match down.load(Relaxed) {
        true if is_for_the_judge(request) => Say::text(r#"{"defect": "A crash.", "matches": [2]}"#),
        true if request.text().contains("Add the tax") => Say::error(401, "The key has expired."),
        _ => scripted(request),
    });
    let report = repo
        .review(&format!("backtest {flags}"))
        .exits(3)
        .says("Run the same command again")
        .json();
    assert_eq!([rate(&report, 0, "caught"), rate(&report, 0, "blocked")], [[0, 0], [1, 4]]);
    assert_eq!(
        (&case(&report, &missed)["results"][0]["status"], &report["scores"][0]["unjudged"]),
        (&json!("blocked"), &json!(1))
    );

    is_down.store(false, Relaxed);
    let before = server.requests().len();
    let report = repo.review(&format!("backtest {flags}")).exits(0).json();
    assert_eq!(rate(&report, 0, "caught"), [1, 2]);
    // One review and two judgements were missing.
    assert_eq!(server.requests().len() - before, 3);
}

#[test]
fn a_fresh_backtest_that_was_blocked_goes_on_and_mixes_in_no_older_review() {
    let Project { repo, .. } = Project::new();
    let is_down = Arc::new(AtomicBool::new(false));
    let down = Arc::clone(&is_down);
    let (_server, flags) = model(move |request| match down.load(Relaxed) {
        true if request.text().contains("Add the tax") => Say::text("Sorry, overloaded."),
        _ => scripted(request),
    });
    repo.review(&format!("backtest {flags}")).exits(0);
    is_down.store(true, Relaxed);
    repo.review(&format!("backtest {flags} --fresh")).exits(3).says("without --fresh");
    is_down.store(false, Relaxed);
    assert_eq!(repo.review(&format!("backtest {flags}")).exits(0).json()["reused"], 3);
}

#[test]
fn a_killed_backtest_keeps_the_reviews_that_it_paid_for() {
    let Project { repo, .. } = Project::new();
    let (reached, wait) = std::sync::mpsc::channel();
    let is_first = AtomicBool::new(true);
    let (server, flags) = model(move |request| {
        if request.text().contains("Compute the mean") && is_first.swap(false, Relaxed) {
            reached.send(()).unwrap();
            return scripted(request).after(std::time::Duration::from_secs(3600));
        }
        scripted(request)
    });
    let line = format!("backtest --concurrency 1 {flags}");
    let mut child = repo.binary(&line).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait.recv().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(reviews(&server).len(), 3);
    assert_eq!(rate(&repo.review(&line).exits(0).json(), 0, "caught"), [1, 2]);
    assert_eq!(reviews(&server).len(), 5);
}

#[test]
fn the_limit_on_cost_holds_for_the_whole_backtest_and_an_estimate_sends_nothing() {
    let Project { repo, .. } = Project::new();
    // A request costs one dollar for its answer of 20 tokens, and next to nothing for its prompt.
    let config =
        repo.file_outside("config.yaml", "prices: {scripted: {input: 0.001, output: 50000}}");
    let (server, flags) = model(scripted);
    repo.review(&format!("backtest {flags} --max-cost 1")).refused("max_cost needs an entry");
    let line = format!("backtest {flags} --config {config} --concurrency 1");

    let estimate = repo.review(&format!("{line} --estimate")).exits(0).json();
    assert_eq!(
        (&estimate["configurations"][0][1]["calls"], &estimate["judge"]["calls"]),
        (&json!(4), &json!(2))
    );
    assert!(server.requests().is_empty());

    let report = repo.review(&format!("{line} --max-cost 3.5")).exits(3).json();
    // The fourth answer passes the limit. It has been paid for, so it is kept.
    assert_eq!((server.requests().len(), &report["scores"][0]["not_run"]), (4, &json!(1)));
    assert_eq!(repo.review(&format!("{line} --estimate")).json()["stored"], 3);

    let report = repo.review(&format!("{line} --max-cost 3.5")).exits(0).json();
    let dollars = |spending: &Value| spending["known_cost_usd"].as_f64().unwrap().round();
    assert_eq!(
        [dollars(&report["scores"][0]["spending"]), dollars(&report["judge_spending"])],
        [4.0, 2.0]
    );
}

#[test]
fn other_models_guidance_and_flows_are_compared_by_one_judge_that_cannot_tell_them_apart() {
    let Project { repo, .. } = Project::new();
    let (server, flags) = model(scripted);
    let other = ModelServer::answering(|request| Say::findings(request, json!([])));
    let judge = ModelServer::answering(scripted);
    let config = repo.file_outside(
        "config.yaml",
        format!("roles: {{judge: {{model: referee, endpoint: '{}'}}}}", judge.url()),
    );
    let files = [
        repo.file_outside(
            "cheap.yaml",
            format!(
                "\u{feff}Model: tiny\r\nendpoint: {}\r\nroles: {{reviewer: {{effort: low}}}}\r\n",
                other.url()
            ),
        ),
        repo.file_outside("b.yaml", "name: lenient\nguidance: Be kind.\nfail_on: critical"),
        repo.file_outside(
            "specialists.yaml",
            "flow: gate\nspecialists: [code-reviewer]\nmodel: tiny\nendpoint: ".to_owned()
                + &other.url(),
        ),
    ];
    let line =
        format!("backtest {flags} --config {config} --compare {}", files.join(" --compare "));
    let report =
        Ran::of(repo.binary(&line).env("OPENAI_API_KEY", "dummy-key-0123456789")).exits(0).json();

    let names = Vec::from_iter(
        report["scores"].as_array().unwrap().iter().map(|it| it["configuration"].as_str().unwrap()),
    );
    assert_eq!(names, ["scripted", "cheap", "lenient", "specialists"]);
    assert_eq!([0, 1, 2, 3].map(|index| rate(&report, index, "caught")[0]), [1, 0, 1, 0]);
    assert_eq!([0, 2].map(|index| rate(&report, index, "stopped")[0]), [1, 0]);
    assert_eq!(
        (&report["comparisons"][0]["only"], &report["comparisons"][0]["better"]),
        (&json!([1, 0]), &Value::Null)
    );
    assert_eq!(server.requests().iter().filter(|it| it.text().contains("Be kind.")).count(), 4);
    assert_eq!(
        other.requests().iter().filter(|it| it.text().contains("Your role: code-reviewer")).count(),
        4
    );

    assert_eq!(report["judge"], "referee");
    assert!(!judge.requests().is_empty() && !server.requests().iter().any(is_for_the_judge));
    for text in judge.requests().iter().map(Received::text) {
        assert!(
            ["scripted", "lenient", "Be kind", "high", "(reviewer"]
                .iter()
                .all(|word| !text.contains(word)),
            "{text}"
        );
    }
    // The key was meant for the first endpoint alone.
    assert!(server.requests().iter().all(|it| it.header("authorization").is_some()));
    assert!(
        other
            .requests()
            .iter()
            .chain(&judge.requests())
            .all(|it| it.header("authorization").is_none())
    );
    // A judge is no role of an ordinary review.
    repo.review(&format!("--commit HEAD {flags} --config {config}")).exits(0);
}

#[test]
fn a_mistake_in_a_compared_file_is_refused_before_anything_is_sent() {
    let Project { repo, .. } = Project::new();
    let (server, flags) = model(scripted);
    for (yaml, message) in [
        ("modle: tiny", "b.yaml: \"modle\" is not a setting"),
        ("flow: loop", "flow must be single or gate"),
        ("max_cost: 3", "is for the whole backtest"),
        ("flow: gate\nspecialists: [nobody]", "b: no specialist is called"),
    ] {
        let file = repo.file_outside("b.yaml", yaml);
        repo.review(&format!("backtest {flags} --compare {file}")).refused(message);
    }
    repo.write("b.yaml", "model: tiny");
    repo.review(&format!("backtest {flags} --compare b.yaml"))
        .refused("inside the reviewed repository");
    assert!(server.requests().is_empty());
}
