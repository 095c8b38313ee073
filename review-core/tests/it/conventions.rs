//! A team's rules reach the reviewer wherever the team keeps them, or the report says why not.

use review_core::{Review, change::FileMode, guidance::Missing, report::Cause, source::Tree};

use crate::support::*;

const SKILL: &str = ".review/skills/review/SKILL.md";

/// A change of `a/b/x.py`, to a repository that has `files`.
fn having(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::default().add("a/b/x.py", "x\n");
    files.iter().fold(repo, |repo, (name, text)| repo.trusted(name, text))
}

fn linking(repo: Repo, name: &str, target: &str) -> Repo {
    repo.put(&[Tree::Trusted], name, FileMode::Symlink, target)
}

fn sections(count: usize) -> String {
    let section = |n| format!("## Rule {n}\n\n{}\nEnd of {n}.\n\n", "Keep it short. ".repeat(66));
    (1..=count).map(section).collect()
}

fn strict(repo: &Repo, script: &Script) -> Review {
    review(repo, script.clone()).settings(settings(|s| s.require_guidance = true))
}

#[test]
fn they_come_from_the_root_and_the_folders_above_a_change() {
    for (name, applies) in [
        ("REVIEW.md", true),
        ("AGENTS.md", true),
        ("CLAUDE.md", true),
        ("GEMINI.md", true),
        (".claude/CLAUDE.md", true),
        (".github/copilot-instructions.md", true),
        (".cursorrules", true),
        ("a/CLAUDE.md", true),
        ("a/.claude/CLAUDE.md", true),
        ("a/b/REVIEW.md", true),
        ("a/.review/skills/sql/SKILL.md", true),
        (".review/skills/sql.md", true),
        ("a/c/REVIEW.md", false),
        ("a/c/.review/skills/sql/SKILL.md", false),
    ] {
        let (outcome, prompt) = reviewed(&having(&[(name, "THE RULE")]));
        assert_eq!(prompt.contains("THE RULE"), applies, "{name}");
        assert_eq!(outcome.to_markdown().contains("Guidance"), applies, "{name}");
        assert_eq!(outcome.warnings, [""; 0], "{name}");
    }
}

#[test]
fn other_tools_rules_apply_to_the_files_that_they_name() {
    let (claude, copilot, cursor) =
        (".claude/rules/r.md", ".github/instructions/r.instructions.md", ".cursor/rules/r.mdc");
    for (name, frontmatter, applies) in [
        (claude, "", true),
        (claude, "paths:\n  - \"a/**/*.py\"", true),
        (claude, "paths: [\"*.ts\"]", false),
        (copilot, "applyTo: \"**/*.ts,**/*.py\"", true),
        (copilot, "applyTo: '**/*.{ts,py}'", true),
        (copilot, "applyTo: \"**/*.ts\"", false),
        (copilot, "applyTo: \"**\"\nexcludeAgent: code-review", false),
        (cursor, "globs: *.ts,*.py\nalwaysApply: false", true),
        (cursor, "globs:\nalwaysApply: true", true),
        (cursor, "description: On request\nglobs:\nalwaysApply: false", false),
        ("a/.cursor/rules/r.mdc", "globs: b/*.py", true),
    ] {
        let file = format!("---\n{frontmatter}\n---\nTHE RULE\n");
        for file in [format!("\u{feff}{}", file.replace('\n', "\r\n")), file] {
            let (outcome, prompt) = reviewed(&having(&[(name, &file)]));
            assert_eq!(prompt.contains("THE RULE"), applies, "{file:?}");
            assert_eq!(outcome.warnings, [""; 0], "{file:?}");
        }
    }
}

#[test]
fn a_text_is_given_once_however_many_files_hold_it() {
    let repo = having(&[("AGENTS.md", "THE RULE\n"), ("a/CLAUDE.md", "THE RULE\r\n")]);
    let repo = linking(repo.trusted("GEMINI.md", "@AGENTS.md"), "CLAUDE.md", "AGENTS.md");
    assert_eq!(reviewed(&repo).1.matches("THE RULE").count(), 1);
}

#[test]
fn imports_are_followed_in_the_trusted_commit_alone() {
    let claude = "See @docs/one.md, ask @someone, and use @~/mine.md.\n`@docs/code.md`\n";
    let repo = having(&[
        ("CLAUDE.md", claude),
        ("docs/one.md", "FIRST @two.md"),
        ("docs/code.md", "QUOTED"),
    ]);
    let (outcome, prompt) = reviewed(&repo.edit("docs/two.md", "SECOND @one.md\n", "LAX\n"));
    let guidance = prompt.split_once("# Guidance\n").unwrap().1;
    for (word, times) in [("FIRST", 1), ("SECOND", 1), ("QUOTED", 0), ("LAX", 0)] {
        assert_eq!(guidance.matches(word).count(), times, "{word}");
    }
    assert_eq!(outcome.coverage.degraded, [""; 0]);
    assert_has(&outcome.warnings[0], "takes effect after merging");
}

#[test]
fn an_import_that_is_not_followed_is_named() {
    let (outcome, _) = reviewed(&having(&[("CLAUDE.md", "@gone.md @../outside.md")]));
    assert_has(&outcome.coverage.degraded.join("\n"), "gone.md");
    assert_has(&outcome.coverage.degraded.join("\n"), "outside.md");

    let link = |repo: Repo, n| repo.trusted(&format!("{n}.md"), format!("<{n}> @{}.md", n + 1));
    let (outcome, prompt) = reviewed(&(1..=7).fold(having(&[("CLAUDE.md", "@1.md")]), link));
    assert!(prompt.contains("<5>") && !prompt.contains("<6>"));
    assert_has(&outcome.coverage.degraded[0], "6.md");
}

#[test]
fn a_linked_folder_of_skills_is_read() {
    let repo = || having(&[("shared/skills/sql/SKILL.md", "THE RULE")]);
    for (name, target) in [
        (".review/skills/sql", "../../shared/skills/sql"),
        (".review/skills", "../shared/skills/"),
        (".review", "shared"),
    ] {
        assert_has(&reviewed(&linking(repo(), name, target)).1, "THE RULE");
    }
    for target in ["../../../shared/skills/sql", "/shared/skills/sql", "sql", ".."] {
        let (outcome, prompt) = reviewed(&linking(repo(), ".review/skills/sql", target));
        assert_lacks(&prompt, "THE RULE");
        assert_has(&outcome.warnings.join("\n"), ".review/skills/sql");
    }
}

#[test]
fn a_skills_slips_work_or_warn() {
    let with = |frontmatter: &str| {
        let skill = format!("---\n{frontmatter}\n---\nTHE RULE\n");
        let (outcome, prompt) = reviewed(&having(&[(".review/skills/x/SKILL.md", &skill)]));
        (prompt.contains("THE RULE"), outcome.warnings.join("\n"))
    };
    assert!(with("paths: |\n  *.sql\n  *.py").0);
    assert!(!with("paths: |\n  *.sql\n  *.ts").0);
    assert!(with("path: '*.py'").0);
    assert!(!with("path: '*.sql'").0);
    assert_has(&with("roles: [reviwer]").1, "reviwer");
    assert_has(&with("pahts: ['*.sql']").1, "pahts");
    assert_eq!(with("name: x\ndescription: y"), (true, String::new()));
    let stray = reviewed(&having(&[(".review/skills/x/rules.md", "THE RULE")])).0;
    assert_has(&stray.warnings[0], ".review/skills/NAME.md or .review/skills/NAME/SKILL.md");
}

#[test]
fn a_long_file_keeps_the_whole_sections_that_fit() {
    let repo = having(&[("AGENTS.md", &sections(34)), ("CLAUDE.md", "THE RULE")]);
    let (outcome, prompt) = reviewed(&repo);
    assert_has(&prompt, "THE RULE");
    assert_has(&prompt, "End of 32.");
    assert_lacks(&prompt, "Rule 33");
    for word in ["AGENTS.md", "max_convention_bytes", "Rule 33"] {
        assert_has(&outcome.coverage.degraded[0], word);
    }
    let without = || checks(&repo).settings(settings(|s| s.max_convention_bytes = 0));
    assert_lacks(&prompt_of(without()), "THE RULE");
    assert_eq!(single(without()).warnings, [""; 0]);
}

#[test]
fn a_long_file_with_no_section_that_fits_keeps_its_opening() {
    for (title, bullet, gap) in [("", "", "\n\n"), ("# Rules\n", "- ", "\n")] {
        let rule =
            |n| format!("{bullet}Rule {n}. {}End of {n}.{gap}", "Keep it short. ".repeat(66));
        let text = String::from(title) + &String::from_iter((1..=34).map(rule));
        let (outcome, prompt) = reviewed(&having(&[("AGENTS.md", &text)]));
        assert_has(&prompt, "End of 32.");
        assert_lacks(&prompt, "Rule 33");
        assert_has(&outcome.coverage.degraded[0], "goes without its end");
    }
}

#[test]
fn a_long_text_without_paragraphs_is_cut_after_a_line_or_a_sentence() {
    for (before, gap, after) in [("", "\n", ""), ("", " ", ""), ("```\n", "\n", "```\n")] {
        let rules = String::from_iter(
            (1..=1000).map(|n| format!("Rule {n} says to keep every name short.{gap}")),
        );
        let (outcome, prompt) =
            reviewed(&having(&[("AGENTS.md", &[before, &rules, after].concat())]));
        let kept = prompt.matches("says to keep").count();
        assert!((800..1000).contains(&kept), "{kept}");
        assert_has(&prompt, &format!("Rule {kept} says to keep every name short.\n{after}"));
        assert_has(&outcome.coverage.degraded[0], &format!("bytes, from \"Rule {} says", kept + 1));
    }
}

#[test]
fn an_oversized_section_keeps_its_opening_between_the_others() {
    let long = "Keep it short.\n".repeat(3000);
    let text = format!("# First\nOne.\n# Long\nThe opening.\n{long}The end.\n# Last\nThree.\n");
    let (outcome, prompt) = reviewed(&having(&[("AGENTS.md", &text)]));
    assert_has(&prompt, "One.\n# Long\nThe opening.\n");
    assert_has(&prompt, "Keep it short.\n\n# Last\nThree.");
    assert_lacks(&prompt, "The end.");
    assert_has(&outcome.coverage.degraded[0], "goes without the end of \"Long\"");
}

#[test]
fn a_small_window_cuts_the_rules_and_does_not_block() {
    let mut script = Script::clean();
    script.profile.context_tokens = Some(8192);
    let outcome = single(review(&having(&[("AGENTS.md", &sections(16))]), script.clone()));
    assert!(outcome.is_whole());
    assert_has(&script.seen()[0].prompt, "End of 1.");
    assert_has(&outcome.coverage.degraded[0], "context_tokens");
}

#[test]
fn guidance_that_cannot_be_fetched_is_said_beside_the_verdict() {
    let repo = having(&[(SKILL, "THE RULE")]).unreadable(Tree::Trusted, SKILL);
    let (outcome, _) = reviewed(&repo);
    assert_eq!(outcome.coverage.missing_guidance, Some(Missing::Unavailable));
    assert!(outcome.blocker.is_none() && !outcome.is_whole());
    assert_has(&outcome.headline(), "could not be fetched");

    let before_the_rule = reviewed(&having(&[])).0.receipt();
    let repo = repo.with(move |change| change.ledger.receipts.extend(before_the_rule.clone()));
    assert_eq!(reporting(&repo, &[]).reused, None);
}

#[test]
fn required_guidance_blocks_before_any_model_is_asked() {
    let broken = || having(&[(SKILL, "---\n\tx: y: z\n---\n")]);
    let away = having(&[(SKILL, "THE RULE")]).unreadable(Tree::Trusted, SKILL);
    for (repo, retryable) in [(broken(), false), (away, true)] {
        let script = Script::clean();
        let blocker = single(strict(&repo, &script)).blocker.unwrap();
        assert_eq!((blocker.cause(), blocker.retryable), (Some(Cause::GuidanceMissing), retryable));
        assert_has(&blocker.message, SKILL);
        assert_eq!(script.seen().len(), 0);
    }
    assert!(single(strict(&having(&[]), &Script::clean())).is_whole());
    let mending = Repo::default().edit(SKILL, "---\n\tx: y: z\n---\n", "THE RULE\n");
    assert!(single(strict(&mending, &Script::clean())).is_whole());
}
