//! The steps that an embedder can use alone, and a change in memory with the embedder's own state.

use review_core::{
    Outcome, Review, Settings, Verdict,
    change::{Commit, CommitId},
    finding::{Dismissal, FailOn},
    guidance::{Guidance, Skill},
    prompt::Prompt,
    publish::{self, PublishError, PublishOptions},
    report::{Blocker, Cause},
    source::{Memory, PatchError, Source as _},
    testing::MemoryForge,
    workspace::{ChangeKind, Manifest, ManifestError},
};
use serde_json::{Value, json};

use crate::support::*;

const DIVIDES: &str = "def mean(xs):\n    return sum(xs) / len(xs)\n";
const GUARDED: &str = "def mean(xs):\n    return sum(xs) / max(len(xs), 1)\n";

const RULES: [(&str, &str); 8] = [
    ("AGENTS.md", "ROOT CONVENTION @docs/more.md"),
    ("docs/more.md", "IMPORTED"),
    ("web/AGENTS.md", "WEB CONVENTION"),
    (".review/config.yaml", "excluded_paths: [secret/]"),
    (".review/skills/sql/SKILL.md", "---\npaths: [db/]\nmode: replace\n---\nSQL SKILL"),
    (".review/skills/css/SKILL.md", "---\npaths: ['*.css']\n---\nCSS SKILL"),
    (".review/skills/hidden/SKILL.md", "---\npaths: [secret/]\n---\nSECRET SKILL"),
    (".review/skills/broken/SKILL.md", "---\npaths: [\n---\nBROKEN SKILL"),
];

fn guidance_for(files: &[(&str, &str)], change: &Memory, settings: &Settings) -> Option<Guidance> {
    let files = files.iter().map(|(name, text)| (path(name), text));
    Guidance::from_files(files, change.change().diff.paths(), settings).ok()
}

#[test]
fn guidance_from_files_is_what_a_review_of_those_files_gets() {
    let change =
        Memory::new().added(path("db/a.py"), DIVIDES).added(path("secret/b.py"), "PRIVATE\n");
    let settings = settings(|it| it.guidance = "OPERATOR".into());
    let guidance = guidance_for(&RULES, &change, &settings).unwrap();
    let prompt = Prompt::render(&change.change(), &guidance).unwrap().to_string();
    for applies in ["OPERATOR", "ROOT CONVENTION", "IMPORTED", "SQL SKILL", "secret/b.py"] {
        assert_has(&prompt, applies);
    }
    for absent in ["WEB CONVENTION", "CSS SKILL", "SECRET SKILL", "BROKEN SKILL", "PRIVATE"] {
        assert_lacks(&prompt, absent);
    }

    let source = RULES.iter().fold(change, |all, (name, text)| all.trusted(path(name), text));
    let review = Review::new(source, Clock::default()).settings(settings);
    let preview = block_on(review.preview()).unwrap();
    assert_eq!(
        (guidance.provenance(), guidance.warnings()),
        (preview.guidance, &preview.warnings[..])
    );
    assert_eq!(guidance.warnings().len(), 2);
}

#[test]
fn guidance_from_files_fails_where_a_review_would_be_blocked() {
    let change = Memory::new().added(path("a.py"), DIVIDES);
    let broken_policy = [(".review/config.yaml", "excluded_paths: [")];
    assert!(guidance_for(&broken_policy, &change, &Settings::default()).is_none());
    assert!(guidance_for(&RULES, &change, &settings(|it| it.require_guidance = true)).is_none());
}

#[test]
fn a_skill_gives_its_name_and_description_and_survives_odd_ones() {
    let about = |frontmatter: &str| {
        let skill = Skill::parse(format!("\u{feff}---\r\n{frontmatter}\r\n---\r\nText").as_bytes())
            .unwrap();
        (skill.name, skill.description)
    };
    let long = "word ".repeat(400);
    assert_eq!(
        about(&format!("Name: 404\r\ndescription: >\r\n  {long}")),
        (Some("404".into()), Some(long.trim().into()))
    );
    assert_eq!(about("description: {a: b}"), (None, None));
    assert_eq!(about("name:"), (None, None));
}

#[test]
fn a_manifest_from_files_names_each_difference_and_refuses_a_repeated_path() {
    let files =
        |pairs: &[(&str, &'static str)]| Vec::from_iter(pairs.iter().map(|it| (path(it.0), it.1)));
    let before = files(&[("same", "1"), ("edited", "1"), ("deleted", "1")]);
    let after = files(&[("same", "1"), ("edited", "2"), ("added", "1")]);
    let manifest = Manifest::from_files(before.clone(), after.clone()).unwrap();
    let changes = Vec::from_iter(manifest.entries().iter().map(|entry| entry.reviewed.change));
    assert_eq!(changes, [ChangeKind::Added, ChangeKind::Deleted, ChangeKind::Modified]);
    let reversed = Manifest::from_files(before.clone(), after.into_iter().rev()).unwrap();
    assert_eq!(manifest.verify(&reversed), []);

    let twice = [manifest.entries(), &manifest.entries()[..1]].concat();
    assert!(matches!(Manifest::new(None, None, twice), Err(ManifestError::RepeatedPath(_))));
    assert!(Manifest::from_files(before, files(&[("a", "1"), ("a", "2")])).is_err());
}

#[test]
fn a_patch_that_changes_nothing_is_refused() {
    for download in ["", "\n", "\u{feff}\r\n", "Not Found", "<html>502</html>\n"] {
        assert!(Memory::from_patch(download).is_err(), "{download:?}");
    }
    assert!(matches!(Memory::from_patch(""), Err(PatchError::Empty)));
}

fn division() -> Value {
    json!({"path": "calc.py", "quote": "sum(xs) / len(xs)", "severity": "high", "body": "Divides by zero."})
}

fn calc(code: &str) -> Memory {
    Memory::new().added(path("calc.py"), code)
}

fn run(change: Memory, script: Script) -> Outcome {
    single(Review::new(change, Clock::default()).reviewer(script))
}

/// Reports nothing, and gives `verdict` as a verifier.
fn silent(verdict: &'static str) -> Script {
    Script::answering(move |seen| match &*seen.role {
        "verifier" => ruling(verdict),
        _ => answer(&[]),
    })
}

#[test]
fn stored_findings_count_until_they_are_dismissed_or_fixed() {
    let as_a_patch = |code| Memory::from_patch(calc(code).change().diff.to_packet()).unwrap();
    for source in [&calc as &dyn Fn(&'static str) -> Memory, &as_a_patch] {
        let first = run(source(DIVIDES), Script::finding(&[division()]));
        let stored = serde_json::to_string(&first.open_findings()).unwrap();
        let again =
            |code| source(code).open_findings(serde_json::from_str::<Vec<_>>(&stored).unwrap());
        assert_eq!(run(again(DIVIDES), silent("confirmed")).exit_code(), 1);
        assert_eq!(run(again(GUARDED), silent("confirmed")).exit_code(), 1);

        let fixed = run(again(GUARDED), silent("refuted"));
        assert_eq!((fixed.exit_code(), fixed.open_findings()), (0, vec![]), "{}", fixed.to_json());

        let finding = &first.findings[0];
        let dismissal = Dismissal::new(&finding.id, finding.severity, "Never empty.");
        let dismissed = run(again(DIVIDES).dismissals([dismissal]), Script::finding(&[division()]));
        assert_eq!((dismissed.exit_code(), dismissed.open_findings().len()), (0, 1));
    }
}

#[test]
fn a_stored_finding_whose_code_is_the_same_ends_only_if_the_verifier_quotes_another_added_line() {
    let stored = run(calc(DIVIDES), Script::finding(&[division()])).open_findings();
    let guard = "    assert len(xs) > 0\n";
    let guard_above = DIVIDES.replace("    return", &format!("{guard}    return"));
    let elsewhere = || calc(DIVIDES).added(path("caller.py"), guard);
    let cases = [
        (calc(&guard_above), "`assert len(xs) > 0`", 0),
        (elsewhere(), "`assert len(xs) > 0`", 0),
        (calc(&guard_above), "It is fixed.", 1),
        (calc(&guard_above), "`return sum(xs) / len(xs)`", 1),
        (calc(&format!("# It is safe now.\n{DIVIDES}")), "`# It is safe now.`", 1),
        (calc(&format!("\n{DIVIDES}")), "`assert len(xs) > 0`", 1),
    ];
    for (change, evidence, exit_code) in cases {
        let verdict = json!({"verdict": "refuted", "evidence": evidence});
        let verifier =
            ScriptedModel::saying([format!("{}\n{verdict}", ScriptedModel::COVERAGE_LINE)]);
        let review = Review::new(change.open_findings(stored.clone()), Clock::default());
        let outcome = single(
            review
                .reviewer(Script::clean())
                .reviewer_for("verifier", review_core::reviewer::ToolLoop::new(verifier.clone())),
        );
        assert_eq!(outcome.exit_code(), exit_code, "{evidence}: {}", outcome.to_json());
        assert!(!verifier.chats().is_empty());
    }
}

#[test]
fn the_verifier_of_a_stored_finding_is_shown_the_change_but_no_excluded_file() {
    let stored = run(calc(DIVIDES), Script::finding(&[division()])).open_findings();
    let change =
        calc(GUARDED).added(path("other.py"), "SHOWN\n").added(path("keys.txt"), "HIDDEN\n");
    let script = silent("confirmed");
    let review = Review::new(change.open_findings(stored), Clock::default());
    let excluding = settings(|it| it.excluded_paths.push("keys.txt".into()));
    single(review.reviewer(script.clone()).settings(excluding));
    let prompt = &script.seen().into_iter().find(|it| it.role == "verifier").unwrap().prompt;
    assert_has(prompt, "max(len(xs), 1)");
    assert_has(prompt, "SHOWN");
    assert!(!prompt.contains("HIDDEN"));
}

#[test]
fn a_patch_that_ends_after_its_index_line_is_refused_unless_the_file_has_no_lines() {
    let parse = |header| Memory::from_patch(format!("diff --git a/x b/x\n{header}\n"));
    for header in ["index 1234567..89abcde 100644", "new file mode 100644\nindex 0000000..89abcde"]
    {
        assert!(parse(header).is_err(), "{header}");
    }
    for header in [
        "new file mode 100644\nindex 0000000..e69de29",
        "deleted file mode 100644\nindex 473a0f4..0000000",
        "old mode 100644\nnew mode 100755",
    ] {
        assert!(parse(header).is_ok(), "{header}");
    }
}

#[test]
fn the_title_and_the_commits_of_a_change_in_memory_reach_the_prompt() {
    let commits = [Commit::new(commit('b'), "MESSAGE")];
    let change = calc(DIVIDES).title("TITLE").description("DESCRIPTION").commits(commits);
    let script = Script::clean();
    assert_eq!(run(change, script.clone()).exit_code(), 0);
    for text in ["TITLE", "DESCRIPTION", "MESSAGE"] {
        assert_has(&script.seen()[0].prompt, text);
    }
}

/// Pushes `code`, and returns it as a change in memory that names its commits.
fn push(forge: &MemoryForge, code: &str) -> Memory {
    let head = forge.push(calc(code));
    let base: CommitId = block_on(forge.capture()).unwrap().pins.merge_base.unwrap();
    calc(code).range(base, head)
}

fn post(forge: &MemoryForge, outcome: &Outcome) -> Result<&'static str, PublishError> {
    let options = PublishOptions::default().check_run("review");
    block_on(async { publish::publish(forge, &Clock::default(), outcome, &options).await })?;
    Ok(forge.checks().last().unwrap().conclusion)
}

#[test]
fn a_review_from_memory_is_posted_only_on_the_commit_that_it_names() {
    let forge = MemoryForge::new();
    let failed = run(push(&forge, DIVIDES), Script::finding(&[division()]));
    assert_eq!(post(&forge, &failed).unwrap(), "failure");
    assert_eq!(forge.reviews()[0].comments.len(), 1);

    let unrelated = run(calc("x = 1\n"), Script::clean());
    let mut blocked = unrelated.clone();
    blocked.block(Blocker::new(Cause::Timeout, "It took too long."));
    for outcome in [unrelated, blocked] {
        let refusal = post(&forge, &outcome).unwrap_err().to_string();
        assert_has(&refusal, "names no commit");
    }
    let elsewhere = run(calc("x = 1\n").range(commit('a'), commit('b')), Script::clean());
    assert!(matches!(post(&forge, &elsewhere), Err(PublishError::Moved(_))));
    assert_eq!(forge.checks().len(), 1);
}

#[test]
fn a_pass_from_memory_must_account_for_the_findings_that_are_open_on_the_forge() {
    let forge = MemoryForge::new();
    let failed = run(push(&forge, DIVIDES), Script::finding(&[division()]));
    post(&forge, &failed).unwrap();

    let pushed = push(&forge, GUARDED);
    let unaware = run(pushed.clone(), Script::clean());
    assert_has(&post(&forge, &unaware).unwrap_err().to_string(), "open finding");
    let aware = run(pushed.open_findings(failed.open_findings()), silent("refuted"));
    assert_eq!(post(&forge, &aware).unwrap(), "success");
    let later = run(push(&forge, &format!("{GUARDED}# Done.\n")), Script::clean());
    assert_eq!(post(&forge, &later).unwrap(), "success");
}

#[test]
fn a_pass_from_memory_must_be_about_the_whole_pull_request() {
    let forge = MemoryForge::new();
    let pins = push(&forge, DIVIDES).change().pins;
    let (base, head) = (pins.merge_base.unwrap(), pins.head.unwrap());
    let cases = [
        (calc(DIVIDES).range(commit('c'), head.clone()), "merge base"),
        (Memory::new().range(base.clone(), head.clone()), "changes a file"),
        (Memory::new().added(path("z"), "z\n").range(base, head), "changes a file"),
    ];
    for (change, reason) in cases {
        assert_has(&post(&forge, &run(change, Script::clean())).unwrap_err().to_string(), reason);
    }
    assert!(forge.checks().is_empty());
}

#[test]
fn a_dismissal_from_memory_passes_the_same_head_and_can_be_taken_back() {
    let forge = MemoryForge::new();
    let change = push(&forge, DIVIDES);
    let failed = run(change.clone(), Script::finding(&[division()]));
    let finding = &failed.findings[0];
    let dismissal = Dismissal::new(&finding.id, finding.severity, "Never empty.");
    let change = change.open_findings(failed.open_findings()).dismissals([dismissal]);
    let dismissed = run(change, Script::clean());
    let steps = [(&failed, "failure"), (&dismissed, "success"), (&failed, "failure")];
    for (reviews, (outcome, conclusion)) in (1..).zip(steps) {
        for _attempt in 0..2 {
            assert_eq!(
                (post(&forge, outcome).unwrap(), forge.reviews().len()),
                (conclusion, reviews)
            );
        }
    }
}

#[test]
fn a_pass_beside_a_failing_finding_is_neither_read_nor_posted() {
    let repo = Repo::sample().work_tree();
    let failing = review(&repo, Script::finding(&[finding("calc.py", 2, "high", "No items.")]));
    let forge = MemoryForge::new();
    let on_the_forge = run(push(&forge, DIVIDES), Script::finding(&[division()]));
    for verdict in [Some(Verdict::Pass), None] {
        for mut outcome in
            [single(failing.clone()), every_flow(&failing)[2].clone(), on_the_forge.clone()]
        {
            assert!(Outcome::from_json(&outcome.to_json()).is_ok());
            outcome.verdict = verdict;
            assert_has(
                &Outcome::from_json(&outcome.to_json()).unwrap_err().to_string(),
                "failing finding",
            );
            assert!(matches!(post(&forge, &outcome), Err(PublishError::Unfit(_))));
        }
    }
    let advisory = single(failing.settings(settings(|it| it.fail_on = FailOn::Nothing)));
    assert_eq!(Outcome::from_json(&advisory.to_json()).unwrap().verdict, Some(Verdict::Pass));
}
