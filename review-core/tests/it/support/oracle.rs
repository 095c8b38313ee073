//! A verifier and a grouper that know the truth.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Script, answer};

/// Reports `findings`. `defect` tells which defect a finding's text is about, and `fix` gives the
/// evidence that a defect is fixed, if it is.
pub(crate) fn oracle(
    findings: &[Value],
    defect: impl Fn(&str) -> Option<usize> + Send + Sync + 'static,
    fix: impl Fn(usize) -> Option<String> + Send + Sync + 'static,
) -> Script {
    let findings = answer(findings);
    Script::answering(move |seen| match &*seen.role {
        "verifier" => {
            let claims = seen.prompt.split("which is material to examine like any other:").skip(1);
            let mut verdicts = Vec::from_iter((1..).zip(claims).map(|(number, claim)| {
                let body = claim.lines().nth(4).unwrap();
                match defect(body).and_then(&fix) {
                    Some(fix) => json!({"finding": number, "verdict": "refuted", "evidence": fix}),
                    None => {
                        json!({"finding": number, "verdict": "confirmed", "evidence": "It fails."})
                    }
                }
            }));
            if verdicts.len() == 1 { verdicts.remove(0) } else { json!({"verdicts": verdicts}) }
                .to_string()
        }
        "finding-grouper" => {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for (number, entry) in (1..).zip(seen.prompt.split("\n   code: ").skip(1)) {
                if let Some(defect) = defect(entry.lines().nth(1).unwrap()) {
                    groups.entry(defect).or_default().push(number);
                }
            }
            json!({"groups": Vec::from_iter(groups.into_values())}).to_string()
        }
        _ => findings.clone(),
    })
}
