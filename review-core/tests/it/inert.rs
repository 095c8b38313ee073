//! Text from a model or a diff stays text in every report.

use proptest::prelude::*;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use review_core::{Outcome, reviewer::ReviewerError, text};
use serde_json::{Value, json};

use crate::support::*;

fn hostile() -> impl Strategy<Value = String> {
    const PIECES: [&str; 34] = [
        "`",
        "``",
        "```",
        "```suggestion\n",
        "~~~",
        "\n",
        "\n\n",
        "\r",
        "    ",
        "> ",
        "- ",
        "\\",
        "|",
        "x",
        "# HEADING",
        "\n===",
        "\n---",
        "<img src=x>",
        "<!-- ",
        "![a](//b)",
        "[a]: //b",
        "[a]",
        "<https://a.b>",
        "https://a.b",
        "www.a.b",
        "@team",
        "&#64;team",
        "\u{1b}[2J",
        "\u{9b}",
        "\u{202e}",
        "\n::error::",
        "##[error]",
        "\n/merge",
        "\n```\n/approve\n",
    ];
    prop::collection::vec(prop::sample::select(&PIECES[..]), 1..9)
        .prop_map(|pieces| pieces.concat())
}

/// Outcomes that carry `text` everywhere that outside text can go.
fn carrying(text: &str) -> [Outcome; 2] {
    let name = format!("x{}", text.replace('/', ""));
    let (head, message) = (text.to_owned(), text.to_owned());
    let repo =
        Repo::default().add(&name, format!("x{text}")).add(&format!("{name}x/yarn.lock"), "x");
    let repo = repo.with(move |change| {
        (change.head_name, change.base_name) = (Some(head.clone()), Some(head.clone()));
        (change.warnings, change.degraded) = (vec![format!("x{head}")], vec![head.clone()]);
    });
    let body = format!("{text}x");
    let findings =
        [finding(&name, 1, "high", &body), finding(&format!("no{name}"), 1, "low", &body)];
    let answer = json!({"summary": text, "findings": findings}).to_string();
    let crash = Script::new(move |_| Err(ReviewerError::Failed(message.clone())));
    [Script::answering(move |_| answer.clone()), crash].map(|script| single(review(&repo, script)))
}

fn assert_quiet(output: &str) {
    assert!(!output.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}']), "{output:?}");
    assert!(
        !output.contains("##[") && !output.lines().any(|line| line.trim_start().starts_with("::"))
    );
}

fn assert_inert(markdown: &str) {
    assert_quiet(markdown);
    assert!(!markdown.contains("@team") && !markdown.contains("<!--"), "{markdown}");
    assert!(!markdown.lines().any(|line| line.starts_with('/')), "{markdown}");
    let (mut in_code, mut in_heading, mut prose) = (false, false, String::new());
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                assert!(
                    !matches!(kind, CodeBlockKind::Fenced(info) if !info.is_empty()),
                    "{markdown}"
                );
                in_code = true;
            }
            Event::Start(Tag::Heading { .. }) => in_heading = true,
            Event::End(TagEnd::CodeBlock | TagEnd::Heading(_)) => {
                (in_code, in_heading) = (false, false)
            }
            Event::Start(Tag::Link { .. } | Tag::Image { .. })
            | Event::Html(_)
            | Event::InlineHtml(_) => {
                panic!("{event:?} in:\n{markdown}")
            }
            Event::Text(text) if !in_code => {
                assert!(!in_heading || !text.contains("HEADING"), "{markdown}");
                prose += &text;
            }
            _ => prose += " ",
        }
    }
    // Hosts link these by themselves. The report's last line shows that no block was left open.
    assert!(!["://", "www.", "@team"].iter().any(|live| prose.contains(live)), "{markdown}");
    assert_has(&prose, "Reviewer: script");
}

#[test]
fn a_blockers_message_may_open_with_a_fence() {
    assert_inert(&carrying("```\n![a](//b)\n```")[1].to_markdown());
}

#[test]
fn a_quotation_holds_no_heading() {
    for text in ["> HEADING\n>-", "> - HEADING\n>   ==="] {
        assert_inert(&carrying(text)[0].to_markdown());
    }
}

#[test]
fn code_in_a_finding_keeps_its_formatting() {
    let body = "Use `a[0] < b`:\n```\nif a < b {}\n```";
    assert_eq!(text::for_markdown(body), body);
    assert_eq!(text::for_terminal("a\tb\r\nstd::fs é"), "a\tb\nstd::fs é");
}

#[test]
fn sarif_has_no_link_or_placeholder() {
    for outcome in carrying("[a](b) {0}") {
        let sarif = outcome.to_sarif();
        assert_has(&sarif, r"\\[a\\](b) {{0}}");
        assert_lacks(&sarif, "[a](b)");
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_text_acts_in_any_report(text in hostile()) {
        assert_quiet(&text::for_terminal(&text));
        for outcome in carrying(&text) {
            assert_inert(&outcome.to_markdown());
            assert_quiet(&(outcome.to_json() + &outcome.to_sarif()));
            prop_assert!(serde_json::from_str::<Value>(&outcome.to_sarif()).is_ok());
            prop_assert_eq!(Outcome::from_json(&outcome.to_json()).unwrap(), outcome);
        }
    }
}
