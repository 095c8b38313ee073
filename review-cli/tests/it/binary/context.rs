//! The code that syntax brings into a prompt, and linters' reports.

use super::*;

fn filler(lines: usize) -> String {
    (0..lines).map(|number| format!("    step_{number} = {number}\n")).collect()
}

fn cart(signature: &str, lines: usize, last: &str) -> String {
    let constants = filler(40).replace("    step", "LIMIT");
    format!(
        "from shop.money import round_cents\n{constants}\n\ndef {signature}:\n{}    {last}\n",
        filler(lines)
    )
}

fn shop(lines: usize) -> Repo {
    let repo = Repo::on_topic(&[
        ("shop/cart.py", &cart("total(items)", lines, "return sum(items)")),
        (
            "shop/money.py",
            "# Halves go down.\ndef round_cents(amount):\n    return int(amount)\n\n\ndef unrelated():\n    pass\n",
        ),
        (
            "web/checkout.py",
            "from shop import cart\n\n\ndef pay(items):\n    return charge(cart.total(items))\n",
        ),
        ("web/stats.py", "def sum_up(counter):\n    return counter.total()\n"),
        ("tools/money.go", "package tools\n\nfunc round_cents() {}\n"),
    ]);
    repo.commit_files(
        "Round",
        &[("shop/cart.py", &cart("total(items)", lines, "return round_cents(sum(items))"))],
    );
    repo
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let places = parts
        .iter()
        .map(|part| text.find(part).unwrap_or_else(|| panic!("no {part:?} in\n{text}")));
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn a_changed_function_is_whole_then_what_it_uses_then_its_callers() {
    let prompt = shop(90).review("prompt").exits(0).stdout;
    assert_in_order(
        &prompt,
        &[
            "44  def total(items):",
            "step_40 ",
            "+    return round_cents",
            "# Halves go down.",
            "3     return int(amount)",
            "5     return charge(cart.total(items))",
            "# Guidance",
        ],
    );
    for unwanted in ["LIMIT_", "unrelated", "counter.total", "package tools"] {
        assert!(!prompt.contains(unwanted), "{unwanted} in\n{prompt}");
    }
}

#[test]
fn a_function_of_two_hundred_lines_is_whole() {
    assert!(!shop(200).review("prompt").says("step_100 ").stdout.contains("not shown"));
}

#[test]
fn a_long_function_has_its_signature_and_the_cut_is_marked() {
    let prompt = shop(900).review("prompt").exits(0).stdout;
    assert_in_order(&prompt, &["@@\n 44  def total(items):\n\\ lines 45-941 are not shown\n942 "]);
}

#[test]
fn no_definition_or_user_is_shown_while_a_changed_function_is_cut() {
    let mut outcomes = Vec::new();
    for lines in [300, 400, 420, 440, 900] {
        let prompt = shop(lines).review("prompt").exits(0).stdout;
        let has_related = prompt.contains("Halves") || prompt.contains("charge(");
        outcomes.push((prompt.contains("are not shown"), has_related));
    }
    assert!(!outcomes.contains(&(true, true)), "{outcomes:?}");
    assert_eq!((outcomes[0], outcomes[4]), ((false, true), (true, false)));
}

#[test]
fn the_neighbours_of_a_changed_function_and_of_a_new_import_are_left_out() {
    let file = |import, value| {
        format!(
            "import os\n{import}import sys\n{}def above():\n    neighbour()\n\n# Adds.\ndef total():\n    return {value}\n\ndef below():\n    neighbour()\n",
            "\n".repeat(90)
        )
    };
    let repo = Repo::on_topic(&[("a.py", &file("", 1))]);
    repo.commit_files("Edit", &[("a.py", &file("import re\n", 2))]);
    repo.review("prompt").says(
        "@@\n  2 +import re\n@@\n 97  # Adds.\n 98  def total():\n 98 -    return 1\n 99 +    return 2\n```",
    );
}

#[test]
fn a_new_signature_changes_the_inner_function_and_not_the_one_around_it() {
    let file =
        |name| format!("def outer():\n{0}    def inner({name}):\n        pass\n{0}", filler(60));
    let repo = Repo::on_topic(&[("a.py", &file("old"))]);
    repo.commit_files("Edit", &[("a.py", &file("new"))]);
    assert!(!repo.review("prompt").says("def inner(new)").stdout.contains("step_30"));
}

#[test]
fn the_opening_of_a_prompt_repeats_nothing_and_has_no_commit_ids() {
    let repo = change();
    repo.commit_files("Merge branch 'main' into topic", &[("b.py", "b = 1\n")]);
    let head = repo.git(&["rev-parse", "HEAD"]);
    let prompt =
        repo.review(&format!("prompt --head {head}")).says("Not shown: 1 more commit").stdout;
    assert_eq!(prompt.matches("b.py").count(), 1, "{prompt}");
    assert!(!prompt.contains(&head[..10]) && !prompt.contains("Merge branch"), "{prompt}");
}

#[test]
fn the_users_of_a_removed_name_are_shown() {
    let repo = shop(1);
    repo.commit_files(
        "Rename",
        &[("shop/cart.py", &cart("grand_total(items)", 1, "return sum(items)"))],
    );
    repo.review("prompt").says("web/checkout.py: total, which shop/cart.py no longer defines");
}

#[test]
fn excluded_files_and_secrets_stay_out_of_the_code_around_the_diff() {
    let repo = shop(1);
    assert!(!repo.review("prompt --excluded-paths money.py").exits(0).stdout.contains("Halves"));

    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");
    let file = |last| {
        format!(
            "def key():\n    return '{token}'\n\n\ndef login():\n    own = '{token}'\n{}    {last}\n",
            filler(9)
        )
    };
    let repo = Repo::on_topic(&[("a.py", &file("pass"))]);
    repo.commit_files("Log in", &[("a.py", &file("send(key())"))]);
    let prompt =
        repo.review("prompt").exits(0).says("return '[masked").says("own = '[masked").stdout;
    assert!(!prompt.contains(&token));
}

#[test]
fn a_lint_report_fails_a_review_and_a_broken_one_runs_nothing() {
    let repo = change();
    let place = json!({"path": repo.path().join("calc.py"), "range": {"start": {"line": 2}}});
    let entry = json!({"message": "Divides.", "severity": "ERROR", "code": {"value": "D1"}, "location": place});
    let report = repo.file_outside(
        "lint.json",
        json!({"source": {"name": "ruff"}, "diagnostics": [entry]}).to_string(),
    );
    repo.review(&format!("--lint {report}")).exits(1).says("(ruff, id").says("D1: Divides.");
    repo.review(&format!("loop --fix-command true --lint {report}")).refused("outdate");
    repo.review(&format!("--lint {}", repo.file_outside("empty.json", "")))
        .refused("empty.json: it is not SARIF");
}

#[test]
fn a_low_finding_takes_one_line_unless_it_fails() {
    let repo = change();
    let flags = repo.reviewer_reporting(json!([defect("low")]));
    assert!(
        !repo.review(&flags).exits(0).says("Low findings\n  low calc.py:2").stdout.contains("2 |")
    );
    repo.review(&format!("{flags} --fail-on low")).exits(1).says("2 |");
}

#[test]
fn a_programs_export_and_diff_are_filtered_and_masked() {
    let policy = (".review/config.yaml", "excluded_paths: [secrets/]\n");
    let repo =
        Repo::on_topic(&[policy, ("secrets/a", "private-1\n"), ("old.env", "OLD=private-2\n")]);
    std::fs::remove_file(repo.path().join("old.env")).unwrap();
    repo.write("secrets/a", "private-3\n");
    repo.write(".env.local", "NAME=private-4\n");
    let taken = repo.outside("taken");
    let script = format!(
        "{{ cat - \"$REVIEW_DIFF\"; grep -r '' \"$REVIEW_TREE\"; }} > {}; echo '{{\"summary\": \"Read.\", \"findings\": []}}'",
        taken.display()
    );
    repo.review(&format!(
        "--uncommitted --reviewer command --command {}",
        repo.script("copy", &script)
    ))
    .exits(0);
    let taken = std::fs::read_to_string(taken).unwrap();
    assert!(
        taken.contains(".env.local:NAME=[masked value]") && taken.contains("\n-OLD=[masked value]")
    );
    assert!(!taken.contains("private-"), "{taken}");
}

#[test]
fn a_suggestion_that_adds_a_syntax_error_is_not_offered() {
    for (suggestion, is_offered) in [
        ("    return sum(xs) / max(len(xs), 1)", true),
        ("    return sum(xs) / max(len(xs), 1", false),
        ("    if xs:\n    return sum(xs)", false),
    ] {
        let (repo, mut finding) = (change(), defect("high"));
        finding["suggestion"] = json!(suggestion);
        let flags = repo.reviewer_reporting(json!([finding]));
        let report = repo.review(&format!("{flags} --format json")).exits(1).json();
        assert_eq!(report["findings"][0]["suggestion"].is_string(), is_offered, "{suggestion}");
        assert_eq!(report["warnings"].to_string().contains("syntax error"), !is_offered);
    }
}
