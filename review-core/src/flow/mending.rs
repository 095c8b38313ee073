//! Asks whether the open findings that a review no longer reports were fixed on another line.

use std::collections::HashSet;

use super::{
    plan::Plan,
    prompts::{Job, Prompts},
    run::Run,
    since::{self, Since},
    verifier,
};
use crate::{
    change::{FileDiff, RepoPath, Side},
    finding::{Finding, Verification},
    report::{Blocker, Fix},
    role::RoleName,
    source::{Snapshot, Tree},
    triage::{Triage, bare, bare_code},
};

const BRIEF: &str = "This finding is from an earlier commit, and the code has changed since. It is `refuted` only if a \
    change since then has fixed it. In that case, copy the new code that fixes it into `evidence`, as whole lines \
    between backticks, and name its file. For code that was removed, copy the two lines that now meet. The quote \
    is checked, and a comment is not code. ";
/// A quote shorter than this counts only as a whole line in backticks, as it could turn up in prose
/// by chance.
const FEWEST_CHARS: usize = 8;
const MAX_QUOTE_CHARS: usize = 600;
const MAX_FILES: usize = 8;
const MAX_FILE_BYTES: usize = 1 << 20;

impl Run<'_> {
    /// Whether the code differs from the last review's by more than white space. Only that gives a
    /// finding a second chance, so an empty commit never does.
    pub(super) async fn has_new_code(&self, plan: &Plan) -> bool {
        let Some(last) = plan.change.receipts.last() else { return false };
        let compare = async {
            let since = Since::of(&plan.change, last).await.ok()?;
            Some(since.has_new_code(&plan.change).await)
        };
        self.timed("comparing with the last review", compare).await == Ok(Some(true))
    }

    /// Returns those of `missed` that stand. A verifier's failure leaves them all standing.
    pub(super) async fn close_fixed(
        &mut self,
        prompts: &Prompts,
        triage: &mut Triage<'_>,
        missed: Vec<Finding>,
    ) -> Result<Vec<Finding>, Blocker> {
        // Each wording is a claim of its own, as a merge is only a guess.
        let claims = |finding: &Finding| Vec::from_iter(triage.claims(finding));
        let claims = Vec::from_iter(missed.iter().map(claims));
        let jobs = claims.iter().flatten().map(|claim| verifier::job(prompts, claim, BRIEF));
        let jobs: Option<Vec<Job>> = jobs.collect();
        let Some(jobs) = jobs.filter(|_| self.staff.has_seat(&RoleName::Verifier)) else {
            return Ok(missed);
        };
        let mut verdicts =
            match self.ask_verifiers(prompts, jobs, prompts.plan.settings.timeout).await {
                Ok(verdicts) => verdicts.into_iter(),
                Err(blocker) if blocker.is_only_unanswered() => {
                    self.guard(&prompts.plan).await?;
                    let why = blocker.message;
                    self.notes
                        .warnings
                        .push(format!("open findings may be fixed, but stay open: {why}"));
                    return Ok(missed);
                }
                Err(blocker) => return Err(blocker),
            };
        let mut standing = Vec::new();
        for (finding, claims) in missed.into_iter().zip(claims) {
            let mut fixes = Vec::new();
            for (verdict, _) in verdicts.by_ref().take(claims.len()) {
                if let Verification::Refuted { evidence } = verdict {
                    let fix = proof(&prompts.plan, &finding, &evidence).await;
                    self.notes.warnings.extend(fix.is_none().then(|| {
                        let place = finding.location();
                        format!("a verifier took {place} for fixed, but quoted no code that is new since the finding")
                    }));
                    fixes.extend(fix);
                }
            }
            match fixes.len() == claims.len() {
                true => triage.close(finding, fixes.swap_remove(0)),
                false => standing.push(finding),
            }
        }
        Ok(standing)
    }
}

/// Code that `evidence` quotes, which is there now, and was not when `finding` was raised.
async fn proof(plan: &Plan, finding: &Finding, evidence: &str) -> Option<Fix> {
    let [merge_base, head] = &plan.change.pasts.get(&finding.id)?.raised_at;
    let then = since::revisit(&plan.change, merge_base, head).ok()?;
    let all = bare(evidence);
    let spans = Vec::from_iter(evidence.split('`').skip(1).step_by(2));
    let is_quoted = |line: &str| {
        let line = bare(line);
        (line.len() >= FEWEST_CHARS && all.contains(&line))
            || spans.iter().any(|it| bare(it) == line)
    };
    // Code that moved with its file is not new.
    let moved_from = plan.change.diff.file(&finding.path).and_then(FileDiff::renamed_from);
    let mut known = read(&*then, moved_from.unwrap_or(&finding.path)).await?;
    known += &read(&*then, &finding.path).await?;
    for path in candidates(plan, finding, evidence, &is_quoted) {
        let (Some(now), Some(was)) = (read(&*plan.view, &path).await, read(&*then, &path).await)
        else {
            continue;
        };
        let (code, was) = (bare_code(&now), bare_code(&(was + &known)));
        let long = spans.iter().copied().filter(|span| bare_code(span).len() >= FEWEST_CHARS);
        let mut quotes = long.chain(now.lines().filter(|line| is_quoted(line)));
        let is_new = |quote: &&str| {
            let quote = bare_code(quote);
            quote.chars().any(char::is_alphanumeric)
                && quote.len() <= MAX_QUOTE_CHARS
                && code.contains(&quote)
                && !was.contains(&quote)
        };
        if let Some(quote) = quotes.find(is_new) {
            return Some(Fix { path, code: quote.trim().into() });
        }
    }
    None
}

/// The finding's file, those whose added lines are quoted, and those that `evidence` names.
fn candidates(
    plan: &Plan,
    finding: &Finding,
    evidence: &str,
    is_quoted: &impl Fn(&str) -> bool,
) -> Vec<RepoPath> {
    let adds_a_quote = |file: &&FileDiff| {
        let lines = file.hunks().iter().flat_map(|hunk| hunk.lines());
        let mut added = lines.filter(|line| line.number(Side::Old).is_none());
        added.any(|line| {
            !line.text.trim_ascii().is_empty() && is_quoted(&String::from_utf8_lossy(line.text))
        })
    };
    let quoted = plan.change.diff.files().iter().filter(adds_a_quote).map(|it| it.path().clone());
    let words = evidence.split(|c: char| c.is_whitespace() || "`:,;()\"'".contains(c));
    let named =
        words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains(['.', '/']));
    let mut seen = HashSet::new();
    let all = [finding.path.clone()].into_iter().chain(quoted).chain(named.flat_map(str::parse));
    all.filter(|path| seen.insert(path.clone())).take(MAX_FILES).collect()
}

/// Empty if there is no such file, and `None` if that cannot be told.
async fn read(snapshot: &dyn Snapshot, path: &RepoPath) -> Option<String> {
    let blob = snapshot.read(Tree::New, path, MAX_FILE_BYTES).await.ok()?;
    Some(
        blob.map(|blob| String::from_utf8_lossy(&blob.bytes).into_owned() + "\n")
            .unwrap_or_default(),
    )
}
