//! `review backtest` and `review learn`, on a small history and a scripted model.

mod browser;
mod isolation;
mod learn;
mod runs;

use serde_json::{Value, json};

use super::model;
use crate::support::{
    repo::Repo,
    server::{ModelServer, Received, Say},
};

/// A history with two named regressions, their fixes and two ordinary commits. Every text that is later than
/// the four cases contains `LATER`.
struct Project {
    repo: Repo,
    /// Divides by zero in `calc/mean.py`. The scripted reviewer catches it.
    caught: String,
    /// Gets the tax in `shop/tax.py` wrong. The scripted reviewer misses it.
    missed: String,
    /// The fixes of those two.
    fixes: [String; 2],
    /// The scripted reviewer fails the first of these ordinary commits.
    ordinary: [String; 2],
}

impl Project {
    fn new() -> Self {
        let repo = Repo::new();
        repo.commit_files("Start", &[("calc/mean.py", "def mean(xs):\n    return 0\n")]);
        let rate = repo.commit_files(
            "Add a rate",
            &[("calc/rate.py", "def rate(a, b):\n    return a / (b or 1)\n")],
        );
        let caught = repo.commit_files(
            "Compute the mean",
            &[("calc/mean.py", "def mean(xs):\n    return sum(xs) / len(xs)\n")],
        );
        let missed = repo.commit_files(
            "Add the tax",
            &[("shop/tax.py", "def tax(price):\n    return price * 19\n")],
        );
        let name = repo
            .commit_files("Add a name", &[("shop/name.py", "def name():\n    return 'Shop'\n")]);
        let fixes = [
            repo.commit_files(
                &format!("Guard the LATER mean\n\nFixes: {}", &caught[..12]),
                &[(
                    "calc/mean.py",
                    "def mean(xs):\n    return sum(xs) / max(1, len(xs))  # LATER\n",
                )],
            ),
            repo.commit_files(
                &format!("The LATER tax is a percentage\n\nRegressed in {missed}."),
                &[
                    ("shop/tax.py", "def tax(price):\n    return price * 0.19  # LATER\n"),
                    ("shop/LATER.py", "LATER = 1\n"),
                ],
            ),
        ];
        Self { repo, caught, missed, fixes, ordinary: [rate, name] }
    }
}

fn is_for_the_judge(request: &Received) -> bool {
    request.text().contains("## The later commit")
}

fn is_for_rules(request: &Received) -> bool {
    request.text().contains("## The existing guidance")
}

/// A reviewer that fails every added division, and a judge that accepts a finding on the mean.
fn scripted(request: &Received) -> Say {
    let text = request.text();
    if is_for_the_judge(request) {
        let matches =
            Vec::from_iter(text.contains("## Finding 1\n\n```text\ncalc/mean.py").then_some(1));
        return Say::text(
            json!({"defect": "An empty list crashes.", "matches": matches}).to_string(),
        );
    }
    let finding = |path: &str, severity| json!({"path": path, "line": 2, "severity": severity, "body": "It can divide by zero."});
    let findings = [("calc/mean.py", "high"), ("calc/rate.py", "high"), ("shop/tax.py", "low")];
    let findings =
        findings.into_iter().filter(|(path, _)| text.contains(&format!("file: {path} (")));
    Say::findings(request, findings.map(|(path, severity)| finding(path, severity)).collect())
}

fn reviews(server: &ModelServer) -> Vec<Received> {
    server.requests().into_iter().filter(|it| !is_for_the_judge(it) && !is_for_rules(it)).collect()
}

/// The count and the total of the rate `name`, for the configuration at `index`.
fn rate(report: &Value, index: usize, name: &str) -> [u64; 2] {
    ["count", "total"].map(|key| report["scores"][index][name][key].as_u64().unwrap())
}

/// The case of `commit` in `report`.
fn case<'a>(report: &'a Value, commit: &str) -> &'a Value {
    report["cases"].as_array().unwrap().iter().find(|case| case["commit"] == commit).unwrap()
}
