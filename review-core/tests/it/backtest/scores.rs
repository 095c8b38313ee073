use review_core::{
    Review,
    insight::{
        backtest::{CaseReport, CaseResult, Judgement, Measure, Rate, Report, ReportError},
        cases::{Case, Kind},
        learn::Effect,
    },
    reviewer,
    source::Memory,
    testing::Clock,
};

use super::id;

/// The unjudged result of a review in which the model gives `answer`.
fn reviewed(answer: String) -> CaseResult {
    let (clock, change) =
        (Clock::new(), Memory::new().added("a.py".parse().unwrap(), "x = 1 / 0\n"));
    let model = reviewer::from_fn("model", move |_| {
        std::future::ready(Ok::<_, std::io::Error>(answer.clone()))
    });
    CaseResult::new(&clock.run(Review::new(change, clock.clone()).reviewer(model).run()).unwrap())
}

fn finding(severity: &str) -> CaseResult {
    reviewed(format!(
        r#"[{{"path": "a.py", "line": 1, "severity": "{severity}", "body": "It divides by zero."}}]"#
    ))
}

fn caught(severity: &str) -> CaseResult {
    finding(severity).judged(Judgement::new(None, vec![0]))
}

fn missed(severity: &str) -> CaseResult {
    finding(severity).judged(Judgement::default())
}

fn blocked() -> CaseResult {
    reviewed("No answer".into()).judged(Judgement::new(None, vec![0]))
}

fn report(kinds_and_results: Vec<(Kind, Vec<CaseResult>)>) -> Report {
    let names = &["first", "second"][..kinds_and_results[0].1.len()];
    let case = |(number, (kind, results))| {
        CaseReport::new(
            Case::new(kind, id(number), (kind != Kind::Ordinary).then(|| id(99))),
            results,
        )
    };
    Report::new(names, kinds_and_results.into_iter().enumerate().map(case).collect())
}

#[test]
fn a_rate_has_wilsons_interval() {
    // The first four are the worked examples in Newcombe's comparison of intervals for a proportion (1998).
    for (count, total, low, high) in [
        (81, 263, 0.2553, 0.3662),
        (15, 148, 0.0624, 0.1605),
        (0, 20, 0.0, 0.1611),
        (1, 29, 0.0061, 0.1718),
        (0, 0, 0.0, 1.0),
    ] {
        let rate = Rate::new(count, total);
        assert!((rate.low - low).abs() < 1e-4 && (rate.high - high).abs() < 1e-4, "{rate:?}");
    }
}

#[test]
fn a_review_that_did_not_finish_or_was_not_judged_is_neither_a_pass_nor_a_miss() {
    let regressions = [caught("high"), caught("low"), missed("high"), finding("high"), blocked()];
    let ordinary = [finding("high"), finding("low"), reviewed("[]".into()), blocked()];
    let regressions = regressions.map(|it| (Kind::Named, vec![it])).into_iter();
    let report = report(regressions.chain(ordinary.map(|it| (Kind::Ordinary, vec![it]))).collect());
    let score = &report.scores[0];
    let rates = [
        score.caught,
        score.stopped,
        score.regressions_failed,
        score.ordinary_failed,
        score.blocked,
    ];
    assert_eq!(rates.map(|it| (it.count, it.total)), [(2, 3), (1, 3), (3, 4), (1, 3), (2, 9)]);
    assert_eq!((score.findings_per_review, score.unjudged), (Some(6.0 / 7.0), 1));
    assert_eq!(Vec::from_iter(report.misses().map(|it| it.commit.clone())), [id(2)]);
    assert!(!report.is_complete());
    for words in [
        "is incomplete",
        "2 reviews blocked by invalid_answer",
        "1 review that could not be judged",
        "a model's judgement",
        "may have seen it",
    ] {
        assert!(
            Vec::from_iter(report.to_text().split_whitespace()).join(" ").contains(words),
            "{words}"
        );
    }

    assert_eq!(Report::from_json(&report.to_json()).unwrap().cases, report.cases);
    let later = report.to_json().replace("\"schema_version\": 1", "\"schema_version\": 2");
    assert!(matches!(Report::from_json(&later), Err(ReportError::LaterVersion)));

    let parse = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    let schema = jsonschema::validator_for(&parse(&Report::json_schema())).unwrap();
    schema.validate(&parse(&report.to_json())).unwrap();
    assert!(!schema.is_valid(&parse(&report.to_json().replace("\"passed\"", "\"approved\""))));
}

#[test]
fn a_comparison_names_a_winner_only_when_chance_is_unlikely() {
    let compare = |measure, kind, [first_only, second_only]: [usize; 2]| {
        let (yes, no) = (caught("high"), missed("low"));
        let mut results = vec![vec![yes.clone(), no.clone()]; first_only];
        results.extend(vec![vec![no.clone(), yes.clone()]; second_only]);
        results.extend([vec![yes.clone(), yes.clone()], vec![yes, blocked()]]);
        let report = report(results.into_iter().map(|it| (kind, it)).collect());
        let found = report.comparisons.iter().find(|it| it.measure == measure).unwrap();
        assert_eq!(
            (found.cases, found.only),
            (first_only + second_only + 1, [first_only, second_only])
        );
        let sentence = format!("{measure}: this sample cannot tell the two apart");
        assert_eq!(report.to_markdown().contains(&sentence), found.better.is_none());
        (found.better.clone(), (found.p_value * 1e4 - 0.01).round() / 1e4)
    };
    assert_eq!(compare(Measure::Caught, Kind::Named, [0, 0]), (None, 1.0));
    assert_eq!(compare(Measure::Caught, Kind::Named, [5, 0]), (None, 0.0625));
    assert_eq!(compare(Measure::Caught, Kind::Named, [6, 0]), (Some("first".into()), 0.0312));
    assert_eq!(compare(Measure::Caught, Kind::Named, [2, 10]), (Some("second".into()), 0.0386));
    assert_eq!(compare(Measure::Caught, Kind::Named, [600, 600]), (None, 1.0));
    assert_eq!(
        compare(Measure::OrdinaryFailed, Kind::Ordinary, [6, 0]),
        (Some("second".into()), 0.0312)
    );
}

#[test]
fn a_rule_hides_a_regression_if_it_is_no_longer_caught_or_no_longer_fails() {
    for (without, with, effect) in [
        (caught("high"), missed("high"), Effect::Hides),
        (caught("low"), missed("high"), Effect::Hides),
        (caught("high"), caught("low"), Effect::Hides),
        (caught("low"), caught("high"), Effect::Harmless),
        (caught("high"), caught("high"), Effect::Harmless),
        (caught("high"), blocked(), Effect::Unknown),
        (finding("high"), caught("high"), Effect::Unknown),
    ] {
        assert_eq!(Effect::between(&without, &with), effect);
    }
}

#[test]
fn a_stored_report_is_incomplete_however_large_its_gaps_are() {
    let mut report = report(vec![(Kind::Named, vec![blocked()])]);
    report.scores[0].not_run = usize::MAX;
    assert!(!Report::from_json(&report.to_json()).unwrap().is_complete());
}
