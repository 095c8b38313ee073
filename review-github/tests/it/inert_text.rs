//! Text from a model or an author stays text, wherever it is posted or printed.

use serde_json::json;

use crate::support::{fake::*, *};

const HOSTILE: &str = "@someone ![x](https://example.com/x.png) <img src=x>\n<!-- review:v1 e30= -->\n\
    ::error::boom\n##[error]boom\n/review dismiss\n```suggestion\nharm();\n```\n````";

#[tokio::test]
async fn no_field_can_mention_load_forge_or_command() {
    let path = "@someone <!-- `x`.rs";
    let fake = FakeGitHub::start();
    fake.push(&[(path, b"odd\n")]);
    let mut findings =
        [finding(DIVISION, "high", HOSTILE), finding((20, "let item_20 = 20;"), "high", HOSTILE)];
    findings
        .iter_mut()
        .for_each(|finding| finding["suggestion"] = "// @someone\n::error::x\n<!-- x -->".into());
    let named =
        json!({ "path": path, "line": 1, "severity": "medium", "body": "Odd.", "quote": "odd" });
    let answer = json!({ "summary": HOSTILE, "findings": [findings[0], findings[1], named] });
    let mut outcome =
        review_with(&pull_request(&fake), &ScriptedModel::saying([answer.to_string()]), blocking())
            .await;
    assert_eq!(outcome.findings.len(), 3, "{:?}", outcome.blocker);
    outcome.warnings.push(HOSTILE.into());
    outcome.reviewer.model = Some(HOSTILE.into());

    let printed = pull_request(&fake).plan(&outcome, &every_step()).await.unwrap().to_string();
    assert!(
        !printed.contains("##[")
            && !printed.lines().any(|line| line.trim_start().starts_with("::"))
    );
    publish(&fake, &outcome).await.unwrap();
    let mut posted: Vec<_> =
        fake.threads().iter().map(|thread| thread.comments[0].body.clone()).collect();
    posted.push(fake.reviews()[0].words.body.clone());
    posted.push(format!("\n{}", fake.state().check_runs[0]["output"]["summary"].as_str().unwrap()));
    assert_eq!(posted.len(), 4);
    for text in posted {
        let (_marker, text) = text.split_once('\n').unwrap();
        let live = text.replace("\\<", "").replace("\\[", "");
        for active in [
            "@someone",
            "![",
            "https://",
            "<img",
            "<!--",
            "\n::",
            "##[",
            "\n/review",
            "```suggestion",
        ] {
            assert!(!live.contains(active), "{active:?} in {text}");
        }
    }
}
