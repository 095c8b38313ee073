//! A repository's policy can only narrow.

use review_core::{
    Settings, Verdict,
    finding::Severity,
    flow::Error,
    guidance::{Policy, Skill},
    report::BlockerCode,
    source::Tree,
};

use crate::support::*;

const POLICY: &str = ".review/config.yaml";

fn narrowed(policy: &str, edit: impl FnOnce(&mut Settings)) -> (Settings, Vec<String>) {
    let mut settings = settings(edit);
    let warnings = Policy::parse(policy.as_bytes()).unwrap().narrow(&mut settings);
    (settings, warnings)
}

#[test]
fn exclusions_add_to_the_operators() {
    let policy = "excluded_paths: [b]\nexcluded_labels: b\nexcluded_authors:\n  - b\n";
    let (settings, warnings) = narrowed(policy, |s| {
        for list in [&mut s.excluded_paths, &mut s.excluded_labels, &mut s.excluded_authors] {
            list.push("a".into());
        }
    });
    for list in [settings.excluded_paths, settings.excluded_labels, settings.excluded_authors] {
        assert_eq!(list, ["a", "b"]);
    }
    assert!(warnings.is_empty());
}

#[test]
fn limits_only_tighten() {
    for (asked, expected, warned) in [(99, 99, 0), (100, 100, 0), (101, 100, 1)] {
        let (settings, warnings) =
            narrowed(&format!("max_diff_bytes: {asked}"), |s| s.max_diff_bytes = 100);
        assert_eq!((settings.max_diff_bytes, warnings.len()), (expected, warned));
    }
    for (asked, operators, expected, warned) in [
        ("low", Some(Severity::High), Severity::Low, 0),
        ("high", Some(Severity::High), Severity::High, 0),
        ("critical", Some(Severity::High), Severity::High, 1),
        ("Critical", None, Severity::Critical, 0),
    ] {
        let policy = format!("request_changes_threshold: {asked}");
        let (settings, warnings) = narrowed(&policy, |s| s.request_changes_threshold = operators);
        assert_eq!((settings.request_changes_threshold, warnings.len()), (Some(expected), warned));
    }
}

#[test]
fn any_other_key_is_ignored_with_a_warning() {
    let (settings, warnings) = narrowed("verify: true\nallow_partial: true\ncommand: [sh]", |_| {});
    assert_eq!(format!("{settings:?}"), format!("{:?}", Settings::default()));
    assert_eq!(warnings.len(), 3);
    assert_has(&warnings[0], "verify");
}

#[test]
fn never_is_the_least_strict_threshold() {
    let policy = "request_changes_threshold: Never\nexcluded_paths: [a]\n";
    let (settings, warnings) = narrowed(policy, |_| {});
    assert_eq!((settings.request_changes_threshold, warnings.len()), (None, 0));
    assert_eq!(settings.excluded_paths, ["a"]);
    let (settings, warnings) =
        narrowed(policy, |s| s.request_changes_threshold = Some(Severity::High));
    assert_eq!(settings.request_changes_threshold, Some(Severity::High));
    assert_has(&warnings[0], "stricter");
}

#[test]
fn a_team_can_only_lower_the_bar_for_failing() {
    let verdict = |policy: &str, severity| {
        let repo = Repo::sample().trusted(POLICY, policy);
        reporting(&repo, &[finding("calc.py", 2, severity, "Divides by zero.")]).verdict
    };
    assert_ne!(verdict("", "medium"), Some(Verdict::NeedsFixes));
    assert_eq!(verdict("fail_on: medium", "medium"), Some(Verdict::NeedsFixes));
    for laxer in ["fail_on: critical", "fail_on: none", "fail_on: never"] {
        assert_eq!(verdict(laxer, "high"), Some(Verdict::NeedsFixes), "{laxer}");
    }
}

#[test]
fn only_the_trusted_commits_policy_counts() {
    let hide = "excluded_paths: ['*.py']\n";
    let defect = [finding("calc.py", 2, "high", "Divides by zero.")];
    let outcome = reporting(&Repo::sample().add(POLICY, hide), &defect);
    assert_eq!(outcome.coverage.reviewed, [POLICY, "calc.py"]);
    for name in [POLICY, ".pruefer/config.yaml"] {
        assert_eq!(reporting(&Repo::sample().trusted(name, hide), &defect).verdict, None);
    }
    let both = Repo::sample().trusted(POLICY, "").trusted(".pruefer/config.yaml", hide);
    assert_eq!(reporting(&both, &defect).verdict, Some(Verdict::NeedsFixes));
}

#[test]
fn a_policy_from_windows_reads_like_any_other() {
    let clean = "excluded_paths:\n  - docs/\nmax_diff_bytes: 9000\n";
    let windows = "\u{feff}# Ours\r\n\r\nExcluded_Paths:\r\n  - docs/\r\nmax_diff_bytes: 9000\r\n";
    assert_eq!(
        format!("{:?}", narrowed(windows, |_| {})),
        format!("{:?}", narrowed(clean, |_| {}))
    );
    for empty in ["", "\u{feff}\r\n", "# nothing yet\n", "---\n", "excluded_paths:\n"] {
        assert_eq!(narrowed(empty, |_| {}).1, [""; 0]);
    }
}

#[test]
fn a_broken_operator_setting_is_an_error_and_runs_nothing() {
    let edits: [fn(&mut Settings); 6] = [
        |s| s.excluded_paths = vec!["[a".into()],
        |s| s.max_diff_bytes = 0,
        |s| s.max_parts = 0,
        |s| s.max_tokens = 0,
        |s| s.concurrency = 0,
        |s| s.timeout = std::time::Duration::ZERO,
    ];
    for edit in edits {
        let script = Script::clean();
        let result =
            block_on(review(&Repo::sample(), script.clone()).settings(settings(edit)).run());
        assert!(matches!(result, Err(Error::Settings(_))) && script.seen().is_empty());
    }
}

#[test]
fn aliases_are_never_expanded_past_a_bound() {
    // Expanded, this would be a thousand million strings.
    let mut laughs = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n");
    for level in 1..9 {
        laughs += &format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(10));
    }
    assert!(narrowed(&laughs, |_| {}).0.excluded_paths.is_empty());
    assert!(Skill::parse(format!("---\n{laughs}---\nText").as_bytes()).is_ok());

    let long = format!("a: &a {}\npaths: [{}]\n", "x".repeat(3000), "*a,".repeat(900));
    let many = format!("a: &a x\npaths: [{}]\n", "*a,".repeat(1001));
    let nested = format!("{laughs}paths: *a8\n");
    for (bomb, cause) in
        [(long, "longer than 512"), (many, "longer than 1000"), (nested, "sequence")]
    {
        let skill = Skill::parse(format!("---\n{bomb}---\n").as_bytes());
        assert_has(&skill.unwrap_err().to_string(), cause);
        let policy = Policy::parse(bomb.replace("paths", "excluded_paths").as_bytes());
        assert_has(&policy.unwrap_err().to_string(), cause);
    }
}

#[test]
fn an_excluded_author_or_label_is_skipped_unless_forced() {
    for policy in ["excluded_authors: ['renovate[bot]']", "excluded_labels: [no-review]"] {
        let repo = Repo::sample().trusted(POLICY, policy).with(|change| {
            (change.author, change.labels) =
                (Some("Renovate[bot]".into()), vec!["No-Review".into()]);
        });
        let script = Script::clean();
        let outcome = single(review(&repo, script.clone()));
        assert_eq!((outcome.verdict, outcome.exit_code(), script.seen().len()), (None, 0, 0));
        assert_has(&outcome.skipped.unwrap(), "is excluded");
        let forced = single(review(&repo, script).settings(settings(|s| s.force = true)));
        assert_eq!(forced.verdict, Some(Verdict::Pass));
    }
}

#[test]
fn a_policy_that_may_leak_or_pass_blocks_every_flow_before_anything_is_sent() {
    let oversized = format!("#{}", " ".repeat(Policy::MAX_BYTES));
    for (rest, cause) in [
        ("  - *.snap", "line 3"),
        ("  - '!keep.py'", "line 3: excluded_paths: the pattern \"!keep.py\" is negated"),
        ("  - '[a'", "line 3"),
        ("  - a/, b/", "line 3"),
        ("    - vendor/", "would match nothing"),
        ("  - “a/”", "straight quotes"),
        ("  - a\\*", "separate folders"),
        ("review:\n  fail_on: low", "line 4: fail_on has no effect"),
        ("\nfail_on: always", "line 4: fail_on"),
        ("request_changes_threshold: always", "line 3"),
        ("author_cannot_dismiss: {a: b}", "line 3"),
        ("excluded_labels: {a: b}", "line 3"),
        ("excluded_paths: [b]", "given twice"),
        ("exclude_paths: [b]", "line 3: exclude_paths: there is no such setting"),
        ("\tx: y: z", "line 3"),
        ("\0", "UTF-8"),
        (&oversized, "32768"),
    ] {
        let policy = format!("excluded_paths:\n  - secrets/\n{rest}");
        let repo = Repo::sample().add("key", fake::token("a")).trusted(POLICY, policy).work_tree();
        let script = Script::clean();
        let review = review(&repo, script.clone());
        for outcome in every_flow(&review) {
            assert_blocked(&outcome, BlockerCode::Infrastructure, "policy_unreadable");
            assert_has(&outcome.blocker.unwrap().message, cause);
            assert_eq!(outcome.findings.len(), 1, "the checks still report");
        }
        assert!(block_on(review.ask("Why?", None)).is_err());
        assert!(block_on(review.preview()).unwrap().prompts.is_empty());
        assert!(script.seen().is_empty(), "{cause}");
    }
}

#[test]
fn a_policy_that_cannot_be_fetched_blocks_and_may_be_retried() {
    let repo = Repo::sample().trusted(POLICY, "fail_on: low").unreadable(Tree::Trusted, POLICY);
    let outcome = reporting(&repo, &[]);
    assert_blocked(&outcome, BlockerCode::Infrastructure, "policy_unreadable");
    assert!(outcome.blocker.unwrap().retryable);
}

#[test]
fn a_change_of_only_the_broken_policy_is_reviewed_by_its_readable_keys_and_sees_no_other_file() {
    let broken = "excluded_paths:\n  - secrets/\n  - *.snap\nfail_on: low\n";
    let repo = Repo::default()
        .edit(POLICY, broken, broken.replace("*.snap", "'*.snap'"))
        .keep("secrets/a", "hidden");
    assert_eq!(reporting(&repo, &[]).exit_code(), 0);
    assert_eq!(reporting(&repo, &[finding(POLICY, 3, "low", "Odd.")]).exit_code(), 1);
    let (result, _) =
        crate::tools::call(&repo, "read_file", serde_json::json!({"path": "secrets/a"}));
    assert_has(&result, "is excluded");
}

#[test]
fn a_bad_value_that_neither_excludes_nor_tightens_costs_only_itself() {
    for rest in
        ["max_diff_bytes: lots", "max_diff_bytes: 0", "max_diff_bytes: {a: b}", "exempt_paths: [a]"]
    {
        let policy = format!("excluded_paths: [b.py]\n{rest}\nfail_on: low\n");
        let repo = Repo::sample().add("b.py", "b\n").trusted(POLICY, policy);
        let outcome = reporting(&repo, &[finding("calc.py", 2, "low", "Odd.")]);
        assert_eq!(
            (outcome.exit_code(), &outcome.coverage.reviewed[..]),
            (1, &["calc.py".into()][..])
        );
        assert_has(&outcome.coverage.degraded[0], "line 2");
    }
}

#[test]
fn the_policy_is_read_under_the_names_and_keys_that_people_give_it() {
    let utf16 = "\u{feff}excluded_paths: [b.py]".encode_utf16().flat_map(u16::to_le_bytes);
    for (name, policy) in [
        (".review/config.yml", Vec::from("excluded_paths: [b.py]")),
        (".review/Config.YAML", "excluded-paths: [b.py]".into()),
        (".pruefer/config.yml", "excludedPaths: [b.py]".into()),
        (".review/policy.yml", "excluded_paths: [b.py]".into()),
        (".review.yaml", "excluded_paths: [b.py]".into()),
        (POLICY, utf16.collect()),
    ] {
        let repo = Repo::sample().add("b.py", "b\n").trusted(name, policy);
        assert_eq!(reporting(&repo, &[]).coverage.reviewed, ["calc.py"], "{name}");
    }
}

#[test]
fn an_invalid_exclusion_blocks_even_after_a_value_that_is_only_ignored() {
    for ignored in ["max_diff_bytes: {a: b}", "exempt_paths: [[a]]"] {
        let policy = format!("{ignored}\nexcluded_paths: {{secrets: true}}\n");
        let (repo, script) =
            (Repo::sample().trusted(".review/config.yaml", policy), Script::clean());
        let outcome = single(review(&repo, script.clone()));
        assert_eq!((outcome.exit_code(), script.seen().len()), (3, 0), "{ignored}");
    }
}
