//! A change past the budget is split, and covered whole.

use std::{collections::HashSet, time::Duration};

use review_core::{Review, report::BlockerCode, reviewer::ReviewerError};

use crate::support::*;

/// Each line names its file and its number.
fn files(count: usize, lines: usize) -> Repo {
    let content = |file| -> String {
        (0..lines).map(|line| format!("<{file}.{line}> {}\n", "word ".repeat(18))).collect()
    };
    (0..count)
        .fold(Repo::default(), |repo, n| repo.add(&format!("src/m{}/f{n}.rs", n % 20), content(n)))
}

fn within(max_diff_bytes: usize, repo: &Repo, script: &Script) -> Review {
    review(repo, script.clone()).settings(settings(|s| s.max_diff_bytes = max_diff_bytes))
}

/// How many lines of [`files`] were shown. None may be shown twice.
fn lines_shown(script: &Script, budget: usize) -> usize {
    let mut shown = HashSet::new();
    for seen in script.seen() {
        assert!(seen.prompt.len() <= budget, "{} bytes", seen.prompt.len());
        for rest in seen.prompt.split(" +<").skip(1) {
            assert!(shown.insert(rest.split_once('>').unwrap().0.to_owned()));
        }
    }
    shown.len()
}

#[test]
fn five_megabytes_in_a_thousand_files_are_covered_whole_inside_the_budget() {
    let (repo, script) = (files(1000, 52), Script::clean().taking(|_| Duration::from_secs(9)));
    assert!(repo.change().diff.to_packet().len() > 5 << 20);
    let outcome = single(review(&repo, script.clone()));
    assert_eq!((outcome.exit_code(), outcome.coverage.reviewed.len()), (0, 1000));
    assert_eq!(lines_shown(&script, 500_000), 52_000);
    assert!(script.seen().len() <= 13);
    assert_eq!(script.most_at_once(), 6);
}

#[test]
fn the_models_context_is_a_budget_too() {
    let mut script = Script::clean();
    script.profile.context_tokens = Some(8192);
    assert!(single(review(&files(20, 20), script.clone())).is_whole());
    assert_eq!(lines_shown(&script, 8192 * 3 * 3 / 4), 400);
}

#[test]
fn one_huge_file_is_split_between_hunks_and_else_between_lines() {
    let old = numbered(1..=3000);
    let script = Script::clean();
    single(within(14_000, &Repo::default().edit("a", &old, old.replace("0;", "0?")), &script));
    let pieces = script
        .seen()
        .into_iter()
        .map(|seen| seen.prompt.split_once("in part\n").unwrap().1.to_owned());
    let pieces: Vec<_> = pieces.collect();
    assert!(pieces.len() > 1 && pieces.iter().all(|piece| piece.starts_with("@@\n")));
    assert_eq!(pieces.concat().matches("0?").count(), 300);

    let script = Script::clean();
    assert!(single(within(14_000, &files(1, 500), &script)).is_whole());
    assert_eq!(lines_shown(&script, 14_000), 500);

    let script = Script::clean();
    assert!(
        single(within(14_000, &Repo::default().add("a", "é".repeat(20_000)), &script)).is_whole()
    );
    assert_eq!(
        script.seen().iter().map(|seen| seen.prompt.matches('é').count()).sum::<usize>(),
        20_000
    );
}

#[test]
fn related_files_stay_together_and_each_part_is_told_of_the_others() {
    let names = ["src/auth.py", "src/cart.py", "tests/test_auth.py", "tests/test_cart.py"];
    let repo = names.iter().fold(Repo::default(), |repo, name| repo.add(name, numbered(1..=300)));
    let script = Script::answering(|seen| {
        answer(&[finding(["src/auth.py", "src/cart.py"][seen.index], 1, "high", "Wrong.")])
    });
    let outcome = single(within(24_500, &repo, &script));
    let first = &script.seen()[0].prompt;
    assert!(first.contains("file: src/auth.py") && first.contains("file: tests/test_auth.py"));
    assert_has(first, "part 2: src/cart.py tests/test_cart.py");
    assert_eq!((outcome.findings.len(), outcome.coverage.reviewed.len()), (2, 4));
}

#[test]
fn one_failed_part_blocks_and_stops_the_rest() {
    let script = Script::new(|seen| match seen.index {
        1 => Err(ReviewerError::Failed("crashed".into())),
        _ => Ok(seen.reply(&answer(&[]))),
    });
    let script = script.taking(|seen| Duration::from_secs(1 + seen.index as u64));
    let outcome = single(within(14_000, &files(20, 50), &script));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "reviewer_failed");
    assert_eq!((script.seen().len(), script.running(), outcome.coverage.unreviewed()), (7, 0, 20));
}

#[test]
fn only_the_ceiling_on_parts_leaves_files_out_and_the_largest_go_first() {
    let (repo, script) = (files(6, 15).add("large.rs", numbered(1..=900)), Script::clean());
    let limits = settings(|s| (s.max_diff_bytes, s.max_parts) = (14_000, 2));
    let outcome = single(review(&repo, script.clone()).settings(limits.clone()));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "unreviewed_files");
    let [omitted] = &outcome.coverage.omitted[..] else { panic!("{:?}", outcome.coverage) };
    assert_eq!((&omitted.path, outcome.coverage.reviewed.len()), (&path("large.rs"), 6));
    assert_eq!(lines_shown(&script, 14_000), 90);
    assert_has(&script.seen()[0].prompt, "large.rs: the change does not fit");
    let preview = block_on(checks(&repo).settings(limits).preview()).unwrap();
    assert_has(&preview.warnings.concat(), "large.rs would be unreviewed");

    let outcome = single(within(1, &Repo::sample(), &Script::clean()));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "unreviewed_files");
}

#[test]
fn the_list_of_files_left_out_stays_inside_the_budget_too() {
    let script = Script::clean();
    let limits = settings(|s| (s.max_diff_bytes, s.max_parts) = (21_000, 3));
    let outcome = single(review(&files(400, 2), script.clone()).settings(limits));
    assert!(outcome.coverage.unreviewed() > 100);
    assert_eq!(lines_shown(&script, 21_000), 2 * outcome.coverage.reviewed.len());
    assert_has(&script.seen()[0].prompt, " more files.");
}

#[test]
fn the_parts_have_one_summary() {
    let script = Script::answering(|seen| {
        let first = if seen.index == 0 { "It adds files, e.g. these." } else { "It adds\nmore." };
        answer(&[]).replace("Read it.", &format!("{first} Part {} is fine.\n\nDone.", seen.index))
    });
    let outcome = single(within(20_000, &files(20, 20), &script));
    assert!(script.seen().len() > 2);
    assert_eq!(outcome.summary, "It adds files, e.g. these. It adds more.");
}
