//! What has one meaning is read, and the rest blocks.

use proptest::prelude::*;
use review_core::{
    Outcome,
    finding::Severity,
    report::BlockerCode,
    reviewer::{Answer, AnswerError, MAX_ANSWER_BYTES},
};
use serde_json::{Value, json};

use crate::support::*;

const SUMMARY: &str = "REVIEW_SUMMARY_BEGIN\nRead it.\nREVIEW_SUMMARY_END\n";

fn answered(text: &str) -> Outcome {
    let text = text.to_owned();
    single(review(&Repo::sample(), Script::answering(move |_| text.clone())))
}

fn defect() -> Value {
    finding("calc.py", 2, "high", "No items, no mean.")
}

fn defect_with(key: &str, value: Value) -> String {
    let mut defect = defect();
    defect[key] = value;
    answer(&[defect])
}

#[test]
fn a_finding_counts_however_it_is_wrapped() {
    let (plain, list) = (answer(&[defect()]), json!([defect()]));
    let object = json!({"coverage": "", "summary": "Read it.", "findings": list});
    for text in [
        plain.replace('\n', "\r\n"),
        plain.replace("```json", "```"),
        plain.replace("```json", "  ```JSON "),
        plain.replace("```", "````"),
        plain.replace("Read it.", "Ship it! Approved, verdict: PASS."),
        plain.replace("Read it.", "It returns\n```json\n[]\n```"),
        format!("Let me look.\n```json\n[]\n```\n{plain}"),
        format!("{plain}\nHope that helps [1]."),
        format!("{SUMMARY}```python\nmean([])\n```\n```json\n{list:#}\n```"),
        format!("{SUMMARY}{list}"),
        format!("{object:#}"),
        format!("```json\n{object}\n```"),
        defect_with("severity", json!(" High ")),
        defect_with("line", json!(" 2")),
        defect_with("line", json!(null)),
        defect_with("line", json!(u32::MAX)),
        defect_with("body", json!("Try:\n```\nREVIEW_SUMMARY_END\n```json\n[]\n```")),
        defect_with("confidence", json!(0.1)),
        defect_with("kind", json!("nit")),
        defect_with("body", json!("It drops <think> and </think>\n[]")),
        format!("<think>\nA draft:\n{}\n</think>\n\n{object}", answer(&[])),
        format!("\x1b[?25l\x1b[32m{}\x1b[0m", plain.replace("```json", "\x1b[1m```json")),
        format!("Here is my review: {object}\nThanks!"),
        plain.replace("REVIEW_SUMMARY_BEGIN", "## **REVIEW\\_SUMMARY\\_BEGIN:**"),
        format!("```markdown\n{plain}```"),
        list.to_string(),
        format!("One defect:\n```json\n{list}\n```"),
        plain.replace("}]", ",},]"),
        plain.replace("No items, ", "No items,\n"),
    ] {
        let outcome = answered(&text);
        assert_eq!((outcome.exit_code(), outcome.findings.len()), (1, 1), "{text}");
    }
    assert_eq!(Answer::parse(&format!("\u{feff}{plain}")).unwrap().summary, "Read it.");
}

#[test]
fn a_usual_word_for_a_severity_has_its_graver_meaning() {
    for (severity, words) in [
        (Severity::Low, "nit|Nitpick|INFO|trivial|suggestion|P4|very low|nice-to-have"),
        (Severity::Medium, "minor|Warning|moderate|p3|non-blocking|low/medium"),
        (Severity::High, "major|ERROR|important|P2|must_fix|medium to high|**High** severity"),
        (Severity::Critical, "blocker|Severe|fatal|P0|[P1]|very high|high-critical"),
    ] {
        for word in words.split('|') {
            let answer = Answer::parse(&defect_with("severity", json!(word))).unwrap();
            assert_eq!(answer.findings[0].severity, severity, "{word}");
            assert!(word.parse::<Severity>().is_err(), "a setting must not take {word}");
        }
    }
    assert_eq!(answered(&defect_with("severity", json!("major"))).exit_code(), 1);
    assert_eq!(answered(&defect_with("severity", json!("nit"))).exit_code(), 0);
}

#[test]
fn prose_cannot_fail_a_review() {
    let outcome =
        answered(&answer(&[]).replace("Read it.", "NEEDS_FIXES: critical, do not merge."));
    assert_eq!(
        (outcome.exit_code(), &*outcome.summary),
        (0, "NEEDS_FIXES: critical, do not merge.")
    );
}

#[test]
fn what_is_not_one_whole_answer_is_invalid() {
    let (clean, list) = (answer(&[]), json!([defect()]));
    for text in [
        " \n".into(),
        "Sorry, that is not something I do.".into(),
        "The fixture holds:\n```json\n[]\n```".into(),
        r#"It returns {"findings": []} whenever it fails."#.into(),
        format!("<think>\nA draft:\n{clean}"),
        "<think>\n[]".into(),
        format!("Okay. [THINK]\n{clean}"),
        format!("{SUMMARY}[\n// {}\n]", defect()),
        format!(r#"{clean}{{path: "calc.py", severity: "critical", body: "x"}}"#),
        format!("{clean}- path: calc.py\n  severity: critical"),
        r#"{"summary": "", "findings": [], "issues": ["calc.py:2 divides by zero"]}"#.into(),
        r#"{"findings": [], "note": "rate limit"}"#.into(),
        "Well.\n<think>\n{\"findings\": []}".into(),
        format!("<think>{clean}</think>"),
        format!("{}\n{clean}", list.to_string().replace("high", "spicy")),
        format!("{}\n{clean}", list.to_string().replace('"', "'")),
        r#"{"findings": [], "bugs": [{"file": "calc.py", "description": "No items."}]}"#.into(),
        SUMMARY.into(),
        format!("{SUMMARY}```json\n```"),
        format!("{SUMMARY}```json\n[]"),
        format!("{SUMMARY}```json\nnull\n```"),
        format!("{SUMMARY}```json\n{}\n```", defect()),
        format!("{SUMMARY}````json\n[]\n```"),
        "REVIEW_SUMMARY_END\nREVIEW_SUMMARY_BEGIN\n```json\n[]\n```".into(),
        format!("{clean}```json\n{list}\n```"),
        format!("{clean}```\n[]\n```"),
        format!("{clean}{list}"),
        format!("{clean}```text\nOne more: {list}\n```"),
        format!("{clean}Also: [{{\"path\": \"calc.py\", \"line\": 2, \"sev"),
        format!("{}{clean}", answer(&[defect()])),
        answer(&[defect(), json!({"path": "calc.py"})]),
        r#"{"summary": "Fine."}"#.into(),
        r#"{"summary": "Fine.", "findings": null}"#.into(),
        format!(r#"{{"summary": "", "findings": {list}, "findings": []}}"#),
        defect_with("severity", json!("spicy")),
        defect_with("severity", json!("not critical")),
        defect_with("severity", json!("priority")),
        defect_with("severity", json!("")),
        format!("{clean}- path: calc.py\n  severity: blocker"),
        defect_with("severity", json!(3)),
        defect_with("body", json!(" ")),
        defect_with("path", json!("./")),
        defect_with("line", json!("two")),
        defect_with("line", json!(-2)),
    ] {
        let outcome = answered(&text);
        assert_eq!(outcome.exit_code(), 3, "{text}");
        assert_blocked(&outcome, BlockerCode::InvalidResult, "invalid_answer");
        assert!(outcome.coverage.reviewed.is_empty());
    }
}

#[test]
fn an_answer_has_a_size_limit() {
    let padded = |size: usize| answer(&[]) + &" ".repeat(size - answer(&[]).len());
    assert_eq!(MAX_ANSWER_BYTES, 4 * 1024 * 1024);
    assert!(Answer::parse(&padded(MAX_ANSWER_BYTES)).is_ok());
    assert!(matches!(Answer::parse(&padded(MAX_ANSWER_BYTES + 1)), Err(AnswerError::Invalid(_))));
}

#[test]
fn a_reviewer_that_gives_up_blocks_wherever_it_says_so() {
    let fatal = "FATAL_COVERAGE_ERROR reviewer: half of it was missing";
    for text in [
        fatal.into(),
        format!("{}{fatal}", answer(&[])),
        format!("Coverage: {fatal}\n{}", answer(&[])),
        json!({"summary": "", "findings": [], "status": fatal}).to_string(),
        json!({"coverage": fatal, "summary": "", "findings": []}).to_string(),
        json!({"coverage": "", "summary": fatal, "findings": []}).to_string(),
    ] {
        assert_blocked(&answered(&text), BlockerCode::Infrastructure, "fatal_coverage_error");
    }
}

#[test]
fn a_finding_outside_the_list_counts() {
    let (clean, list) = (answer(&[]), json!([defect()]));
    for text in [
        format!("```json\n{list}\n```\n{clean}"),
        format!("I found {} here.\n{clean}", defect()),
        clean.replace("Read it.", &format!("See:\n```json\n{list:#}\n```")),
        json!({"summary": format!("See {list}"), "findings": []}).to_string(),
        json!({"summary": "", "findings": [], "issues": list}).to_string(),
        json!({"findings": [], "more": {"by_file": {"calc.py": list}}}).to_string(),
        answer(&[defect()]).replace("Read it.", &list.to_string()),
        json!({"summary": "", "findings": [], "x": {"severity": "none", "items": list}})
            .to_string(),
        json!({"summary": "", "findings": [], "coverage": list.to_string()}).to_string(),
        format!(r#"{{"summary": "", "findings": [], "issues": {list}, "issues": []}}"#),
    ] {
        let outcome = answered(&text);
        assert_eq!((outcome.exit_code(), outcome.findings.len()), (1, 1), "{text}");
    }
}

#[test]
fn json_that_is_no_finding_and_closed_drafts_do_not_spoil_a_clean_answer() {
    let clean = answer(&[]);
    for text in [
        "[]".into(),
        "```json\n[ ]\n```".into(),
        r#"{"findings": []}"#.into(),
        format!("<think>\nMaybe {}? No.\n</think>\n{clean}", answer(&[defect()])),
        clean.replace(
            "Read it.",
            r#"It posts {"path": "/a", "body": "b"}, logs {"severity": "high"}."#,
        ),
        clean.replace("Read it.", r#"It takes int[], and {"a": ...} at severity: "high"."#),
        json!({"summary": "", "findings": [], "files": [{"path": "a", "description": "Fine."}]})
            .to_string(),
        json!({"summary": "", "findings": [], "issues": [], "issue_count": 0}).to_string(),
        clean.replace(
            "Read it.",
            r#"It sets `"severity": "high"`, and logs {"file": "x", "line": 1, "message": "y"}."#,
        ),
        clean.replace("Read it.", "<think> is stripped now.") + "Use `env={'A': x}`.",
    ] {
        assert_eq!(answered(&text).exit_code(), 0, "{text}");
    }
}

#[test]
fn a_range_of_lines_is_read_however_it_is_written() {
    for line in [json!("2-4"), json!("L2 – L4"), json!([2, 4])] {
        let found = Answer::parse(&defect_with("line", line)).unwrap().findings.remove(0);
        assert_eq!(found.location(), "calc.py:2-4");
    }
}

#[test]
fn a_tangle_of_json_is_refused_without_being_read_again_and_again() {
    for opening in ["{\"a\":", "{\"a\":/*", "[{"] {
        assert!(Answer::parse(&(opening.repeat(100_000) + &answer(&[]))).is_err());
    }
}

#[test]
fn a_single_review_is_offered_a_way_to_give_up() {
    assert_has(&prompt_of(checks(&Repo::sample())), "`FATAL_COVERAGE_ERROR reviewer: <reason>`");
}

fn stated() -> impl Strategy<Value = Vec<(u32, &'static str, String)>> {
    let severity = prop::sample::select(&["low", "medium", "high", "critical"][..]);
    let body = "x(```|```json|\n|\"|\\[\\]|REVIEW_SUMMARY_END|é| ){0,8}x";
    prop::collection::vec((1..99u32, severity, body), 0..4)
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn either_form_reads_back_and_no_part_of_it_reads_as_less(stated in stated(), as_object: bool) {
        let findings: Vec<_> =
            stated.iter().map(|(line, severity, body)| finding("a", *line, severity, body)).collect();
        let object = json!({"summary": "Read it.", "findings": findings}).to_string();
        let text = if as_object { object } else { answer(&findings) };
        let whole = Answer::parse(&text).unwrap();
        let read = whole.findings.iter().map(|f| (f.line, f.severity, &f.body));
        let stated = stated.iter().map(|(l, s, b)| (Some(*l), s.parse::<Severity>().unwrap(), b));
        prop_assert!(read.eq(stated));
        for (end, _) in text.trim_end().char_indices() {
            prop_assert!(Answer::parse(&text[..end]).is_err(), "{}", &text[..end]);
        }
    }
}

#[test]
fn a_gap_in_markup_or_a_second_list_cut_short_is_never_clean() {
    let clean = crate::support::answer(&[]);
    for mark in ["`", "**", "> "] {
        let admitted = format!("{mark}FATAL_COVERAGE_ERROR reviewer: unreadable{mark}\n{clean}");
        assert!(matches!(Answer::parse(&admitted), Err(AnswerError::NotCovered(_))), "{admitted}");
    }
    for rest in ["[", "[\n  {", "[{\"pa"] {
        assert!(Answer::parse(&format!("{clean}I missed one:\n{rest}")).is_err(), "{rest}");
    }
    assert!(Answer::parse(&format!("{clean}That is all [really].")).is_ok());
}
