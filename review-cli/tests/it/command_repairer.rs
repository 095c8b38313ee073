//! The fixer and the judge as programs.

use review_cli::process::{CommandLine, CommandRepairer};
use review_core::{
    finding::{Finding, Severity},
    flow::{RepairError, Repairer},
    report::Decision,
};
use serde_json::Value;

use crate::support::sandbox::{Sandbox, shell};

fn findings() -> [Finding; 2] {
    ["one", "two"].map(|id| {
        let mut finding =
            Finding::new("a.rs".parse().unwrap(), Some(3), Severity::High, "$(touch injected)");
        finding.id = id.into();
        finding
    })
}

fn repairer(sandbox: &Sandbox, fix: &str) -> CommandRepairer {
    CommandRepairer::new(
        shell(fix),
        &sandbox.path("home"),
        sandbox.environment().with("GH_TOKEN", "canary"),
    )
}

#[tokio::test]
async fn the_fixer_runs_in_the_work_tree_with_the_findings_on_stdin() {
    let sandbox = Sandbox::new();
    let fix = r#"cat > given; env > env; touch "$TMPDIR/litter"; head -c 20000000 /dev/zero; sleep 600 & echo $! > pid"#;
    repairer(&sandbox, fix).repair(&findings()).await.unwrap();
    let given: Value = serde_json::from_str(&sandbox.read("home/given")).unwrap();
    assert_eq!(
        [&given[1]["id"], &given[1]["path"], &given[1]["body"]],
        ["two", "a.rs", "$(touch injected)"]
    );
    assert!(!sandbox.read("home/env").contains("canary"));
    sandbox.assert_ended("home/pid").await;
    sandbox.assert_no_temporary_files();
}

#[tokio::test]
async fn a_failed_fixer_is_quoted() {
    let error = repairer(&Sandbox::new(), "echo out of credit; exit 1")
        .repair(&findings())
        .await
        .unwrap_err();
    assert!(
        matches!(&error, RepairError::Failed(text) if text.ends_with("out of credit")),
        "{error}"
    );
}

#[tokio::test]
async fn without_a_judge_all_is_accepted() {
    let findings = findings();
    assert_eq!(
        Repairer::judge(&repairer(&Sandbox::new(), ""), &findings).await.unwrap(),
        findings.each_ref().map(Decision::accept)
    );
}

#[tokio::test]
async fn a_judge_prints_its_decisions() {
    let (sandbox, findings) = (Sandbox::new(), findings());
    let judged = async |script: &str| {
        Repairer::judge(&repairer(&sandbox, "").judge(shell(script)), &findings).await
    };
    let decisions = r#"[{"id": "one", "decision": "accept"}, {"id": "two", "decision": "reject", "evidence": "tested"}]"#;
    let expected = [Decision::accept(&findings[0]), Decision::reject(&findings[1], "tested")];
    assert_eq!(judged(&format!(r"printf '\357\273\277{decisions}\r\n'")).await.unwrap(), expected);

    for invalid in ["", "echo fine", r#"echo '[{"id": "one", "decision": "maybe"}]'"#] {
        assert!(matches!(judged(invalid).await, Err(RepairError::Invalid(_))), "{invalid}");
    }
    assert!(matches!(
        judged(&format!("echo '{decisions}'; exit 1")).await,
        Err(RepairError::Failed(_))
    ));
}

#[test]
fn a_missing_program_is_found_out_before_any_round() {
    let sandbox = Sandbox::new();
    repairer(&sandbox, "").check().unwrap();
    let error = repairer(&sandbox, "").judge(CommandLine::new("./absent")).check().unwrap_err();
    assert!(error.to_string().contains("`./absent` was not found"), "{error}");
}

#[tokio::test]
async fn a_key_that_is_split_where_long_output_is_cut_leaves_no_part() {
    let (sandbox, key) = (Sandbox::new(), "hush".repeat(100));
    let environment = sandbox.environment().with("MY_API_KEY", &key);
    for stream in ["1", "2"] {
        let noisy = || shell(&format!(r#"yes "$MY_API_KEY" | head -n 100 >&{stream}; exit 1"#));
        let repairer = CommandRepairer::new(noisy(), &sandbox.path("home"), environment.clone())
            .tests(noisy());
        let shown = [
            format!("{:?}", repairer.test().await.unwrap()),
            repairer.repair(&findings()).await.unwrap_err().to_string(),
        ];
        assert!(
            shown.iter().all(|it| it.contains("[secret]") && !it.contains("hush")),
            "{shown:?}"
        );
    }
}
