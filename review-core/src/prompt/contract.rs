//! What a reviewer has to answer, and in which form. Nothing from a change or its guidance is in it,
//! but for what a brief fences as data.

use super::{AnswerKind, Assignment};

const BOUNDARY: &str = include_str!("contract.md");
/// The rest of the example finding, for a specialist.
const CASE: &str = r#", "unverified_assumptions": [], "verified_assumptions": ["What you checked."], "why": "Why it matters.", "fix": "How to mend it.", "kind": "issue", "impact_scope": "users", "blocking": true"#;

pub(super) fn render(
    Assignment { role, shape, brief, .. }: &Assignment<'_>,
    coverage_line: Option<&str>,
) -> String {
    let (findings, specialist) = (include_str!("findings.md"), include_str!("specialist.md"));
    let form = match shape {
        AnswerKind::Review => findings.replace("{case}", ""),
        AnswerKind::Specialist => findings.replace("{case}", CASE) + specialist,
        AnswerKind::Verifier => [include_str!("verifier.md"), include_str!("verdicts.md")].concat(),
        AnswerKind::Verifiers => {
            [include_str!("verifiers.md"), include_str!("verdicts.md")].concat()
        }
        AnswerKind::Grouping => return include_str!("grouping.md").into(),
        AnswerKind::Question => {
            return [BOUNDARY, include_str!("question.md"), "\n", brief].concat();
        }
    };
    let first_line = coverage_line.map(|line| format!("{line}\n")).unwrap_or_default();
    let mut contract =
        [BOUNDARY, include_str!("no-verdict.md"), &form.replace("{coverage}", &first_line)]
            .concat();
    if !brief.is_empty() {
        contract += &format!("\n## Your role: {role}\n\n{}\n", brief.trim());
    }
    contract += &include_str!("coverage.md").replace("{role}", role.as_str());
    match coverage_line {
        Some(line) => format!(
            "{contract}\nOtherwise the first line of your answer, or `coverage` under a response schema, must be exactly this line:\n\n{line}\n"
        ),
        None => contract,
    }
}
