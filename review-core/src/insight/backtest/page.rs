//! Presents a backtest's report to people: on a terminal, as Markdown and as HTML.

use super::{CaseReport, CaseResult, Comparison, Measure, Report, Score, Spending, Status};
use crate::{
    insight::{
        cases::{Kind, commit_link},
        page::{
            Axis, Column, Link, Page, Point, ScatterPlot, Table, Text, Unit, dollars,
            with_separators,
        },
    },
    text::{self, count},
};

/// The mark on a result whose guidance may have been written with the bug in mind.
const NEWER_GUIDANCE: &str = "†";
/// The length to which a commit's subject is cut in the table of cases.
const MAX_SUBJECT_CHARS: usize = 48;

impl Report {
    /// Returns the tables of scores and cases, safe to print on a terminal. The findings are left out.
    pub fn to_text(&self) -> String {
        self.page().to_text()
    }

    /// Returns the report as Markdown, with the findings of each case.
    pub fn to_markdown(&self) -> String {
        self.page().to_markdown()
    }

    /// Returns the report as one HTML file, which loads nothing from the network.
    pub fn to_html(&self) -> String {
        self.page().to_html()
    }

    fn page(&self) -> Page {
        let mut page = Page::new("Backtest");
        page.paragraph(self.sample());
        if !self.is_complete() {
            page.paragraph("This backtest is incomplete. The rates leave out:").list(self.gaps());
        }
        page.table(self.score_table()).scatter_plot(self.plot());
        page.paragraph(
            "In brackets is the 95% interval: the range in which the rate on many more such commits \
             probably lies.",
        );
        for comparisons in self.comparisons.chunk_by(|a, b| a.configurations == b.configurations) {
            let [first, second] = &comparisons[0].configurations;
            page.heading(format!("{first} against {second}"));
            page.list(comparisons.iter().map(comparison_sentence));
        }
        page.heading("Cases").table(self.case_table());
        if self.cases.iter().flat_map(|it| &it.results).any(|it| it.guidance_is_newer_than_fix) {
            page.paragraph(format!(
                "{NEWER_GUIDANCE} The fix is older than the guidance, which may have been written with this \
                 bug in mind."
            ));
        }
        page.heading("How far to trust this").list(self.caveats.iter().cloned().chain([format!(
            "The judge's model: {}. Its tokens: {}. Its cost: {}.",
            self.judge.as_deref().unwrap_or("unknown"),
            tokens(self.judge_spending),
            cost(self.judge_spending)
        )]));
        page.details(|page| {
            page.heading("Findings");
            self.cases.iter().for_each(|case| self.add_findings(page, case));
        });
        page
    }

    /// Returns a paragraph about how many cases of each kind there are.
    fn sample(&self) -> String {
        let of_kind = |kind| self.cases.iter().filter(|it| it.case.kind == kind).count();
        let ordinary = of_kind(Kind::Ordinary);
        let mut sample = format!(
            "The cases are {} and {}.",
            count(self.cases.len() - ordinary, "regression"),
            count(ordinary, "ordinary commit")
        );
        if let blamed @ 1.. = of_kind(Kind::Blamed) {
            sample += &format!(
                " Weaker cases, which rest on blame and a model's word and not on a commit message: {blamed}."
            );
        }
        if let rejected @ 1.. = self.rejected.len() {
            sample += &format!(" Left out because the model doubted the blame: {rejected}.");
        }
        if let Some(base) = &self.base {
            sample += &format!(" The base branch was at {}.", base.short());
        }
        if let reused @ 1.. = self.reused {
            sample += &format!(" Reviews that were reused from an earlier run: {reused}.");
        }
        sample
    }

    /// Returns a line for each kind of result that is missing from the rates.
    fn gaps(&self) -> Vec<String> {
        let unconfirmed = self.unconfirmed.len();
        let mut gaps = Vec::from_iter((unconfirmed > 0).then(|| {
            format!(
                "{} for which the judge gave no usable answer",
                count(unconfirmed, "blamed commit")
            )
        }));
        for Score { configuration, blocked_by_cause, unjudged, not_run, .. } in &self.scores {
            let blocked = blocked_by_cause.iter().map(|(cause, reviews)| {
                (*reviews, format!("{} blocked by {cause}", count(*reviews, "review")))
            });
            let others = [
                (*unjudged, format!("{} that could not be judged", count(*unjudged, "review"))),
                (*not_run, format!("{} for which the money ran out", count(*not_run, "case"))),
            ];
            let present = blocked.chain(others).filter(|(number, _)| *number > 0);
            gaps.extend(present.map(|(_, gap)| format!("{configuration}: {gap}")));
        }
        gaps
    }

    fn score_table(&self) -> Table {
        let names = self.scores.iter().map(|score| Column::right(&score.configuration));
        let mut table = Table::new([Column::left("Measure")].into_iter().chain(names));
        let mut row = |label: &str, cell: &dyn Fn(&Score) -> String| {
            table.row([label.into()].into_iter().chain(self.scores.iter().map(cell)));
        };
        for measure in Measure::ALL {
            row(&measure.to_string(), &|score| score.rate(measure).to_string());
        }
        row("Findings for each review", &|score| {
            score.findings_per_review.map_or("no reviews".into(), |mean| format!("{mean:.1}"))
        });
        row("Blocked runs", &|score| score.blocked.to_string());
        row("Tokens", &|score| tokens(score.spending));
        row("Cost", &|score| cost(score.spending));
        row("Time for each review", &|score| {
            let seconds = score.spending.elapsed_ms as f64 / 1000.0;
            format!("{:.1} s", seconds / score.blocked.total.max(1) as f64)
        });
        table
    }

    /// Plots the catches against money, or against tokens if a configuration's cost is unknown.
    fn plot(&self) -> ScatterPlot {
        let has_costs = self.scores.iter().all(|score| score.spending.cost_usd().is_some());
        let point = |Score { configuration, caught, spending, blocked, .. }: &Score| Point {
            label: configuration.clone(),
            x: if has_costs { spending.known_cost_usd } else { spending.tokens as f64 }
                / blocked.total as f64,
            y: caught.share().unwrap_or(f64::NAN),
            interval: Some((caught.low, caught.high)),
        };
        ScatterPlot {
            title: "Catches against cost".into(),
            x: match has_costs {
                true => Axis { label: "Cost for each review".into(), unit: Unit::Dollars },
                false => Axis { label: "Tokens for each review".into(), unit: Unit::Count },
            },
            y: Axis { label: Measure::Caught.to_string(), unit: Unit::Share },
            points: self.scores.iter().map(point).collect(),
        }
    }

    fn case_table(&self) -> Table {
        let names = self.scores.iter().map(|score| score.configuration.as_str());
        let columns = ["Commit", "Subject", "Kind", "Fix"].into_iter().chain(names);
        let mut table = Table::new(columns.map(Column::left));
        for CaseReport { case, results } in &self.cases {
            let cells = [
                commit_link(self.web_url.as_deref(), Some(&case.commit)),
                (&*text::shorten(&case.subject, MAX_SUBJECT_CHARS)).into(),
                if case.kind == Kind::Blamed {
                    "blamed (weaker)".into()
                } else {
                    case.kind.to_string().into()
                },
                commit_link(self.web_url.as_deref(), case.fix.as_ref()),
            ];
            let results = results.iter().map(|result| {
                let words = result_in_words(result, case.is_regression());
                Text::link(words, Link::heading(case.commit.as_str()))
            });
            table.row(cells.into_iter().chain(results));
        }
        table
    }

    fn add_findings(&self, page: &mut Page, CaseReport { case, results }: &CaseReport) {
        let link = |id| commit_link(self.web_url.as_deref(), id);
        page.subheading(case.commit.as_str(), format!("{} {}", case.commit.short(), case.subject));
        let commit = Text::from("Commit ").then(link(Some(&case.commit)));
        page.paragraph(match &case.fix {
            Some(fix) => commit.then(", fixed by ").then(link(Some(fix))).then("."),
            None => commit.then(", which nobody fixed."),
        });
        for (score, result) in self.scores.iter().zip(results) {
            let words = result_in_words(result, case.is_regression());
            let mut summary = format!("{}: {words}.", score.configuration);
            summary.extend(result.blocker.iter().map(|blocker| format!(" {blocker}")));
            summary
                .extend(result.defect.iter().map(|it| format!(" The judge saw this defect: {it}")));
            page.paragraph(summary).list(result.findings.iter().map(|scored| {
                let mark = if scored.names_the_defect { ", names the defect" } else { "" };
                let finding = &scored.finding;
                format!("{} ({}{mark}): {}", finding.location(), finding.severity, finding.body)
            }));
        }
    }
}

fn result_in_words(result: &CaseResult, is_regression: bool) -> String {
    let verdict = match result.status {
        Status::Passed => "passed",
        Status::Failed => "failed",
        Status::Blocked => return "blocked".into(),
        Status::NotRun => return "not run".into(),
    };
    let judgement = match result.caught {
        _ if !is_regression => "",
        Some(true) => "caught, ",
        Some(false) => "missed, ",
        None => "not judged, ",
    };
    let mark = if result.guidance_is_newer_than_fix { NEWER_GUIDANCE } else { "" };
    format!("{judgement}{verdict}, {}{mark}", count(result.findings.len(), "finding"))
}

fn comparison_sentence(comparison: &Comparison) -> String {
    let Comparison { measure, configurations: [first, second], cases, only, p_value, better } =
        comparison;
    let conclusion = match better {
        Some(better) => format!("{better} is better"),
        None => "this sample cannot tell the two apart".into(),
    };
    let chance = if *p_value < 0.001 { "p < 0.001".into() } else { format!("p = {p_value:.3}") };
    format!(
        "{measure}: {conclusion}. Among {}, {} counted only for {first}, and {} only for {second} ({chance}).",
        count(*cases, "case"),
        only[0],
        only[1]
    )
}

fn tokens(spending: Spending) -> String {
    match spending.tokens {
        0 => "none reported".into(),
        tokens => with_separators(tokens),
    }
}

fn cost(spending: Spending) -> String {
    match spending.cost_usd() {
        Some(cost) => dollars(cost),
        None if spending.known_cost_usd > 0.0 => {
            format!("at least {}", dollars(spending.known_cost_usd))
        }
        None => "unknown".into(),
    }
}
