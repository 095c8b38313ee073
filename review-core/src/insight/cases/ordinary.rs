//! Chooses the ordinary commits of a backtest, which show how often a reviewer would stop good work.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    edits::{ChangedFile, Edits},
    log::{Log, Position},
    mentions,
};
use crate::snapshot::SourceError;

/// Two commits have a similar size if the larger has at most this many times the lines of the smaller.
const SIMILAR_SIZE: f64 = 1.5;
/// The number of commits around a regression that are searched for one of a similar size. If none has one,
/// the closest in size is taken.
const NEIGHBOURS: usize = 150;

/// The commits that may still be chosen as ordinary commits.
pub(super) struct OrdinaryCommits<'a> {
    log: &'a Log<'a>,
    /// The positions of the commits that may be bug fixes, in ascending order.
    fixes: Vec<Position>,
    candidates: BTreeSet<Position>,
}

impl<'a> OrdinaryCommits<'a> {
    /// Collects the commits from `since` on that are not `excluded`. A pull request that was merged with a
    /// merge commit is one candidate, because its single commits may be unfinished work.
    pub(super) fn new(log: &'a Log<'a>, excluded: &HashSet<Position>, since: Option<i64>) -> Self {
        let is_candidate = |&position: &Position| {
            let commit = log.get(position);
            log.landing(position) == position
                && !excluded.contains(&position)
                && since.is_none_or(|since| commit.time >= since)
                && (!commit.is_merge() || mentions::merged_request(&commit.message).is_some())
        };
        let fixes = log.with_message(mentions::may_be_bug_fix);
        Self { log, fixes, candidates: log.positions().filter(is_candidate).collect() }
    }

    /// Returns a commit that nobody fixed, of about `lines` changed lines and at most `max_lines`. It is as
    /// near to `regression` as possible, so that both have had equally long for their bugs to be found.
    pub(super) fn take_similar(
        &mut self,
        edits: &mut Edits<'_>,
        regression: Position,
        lines: usize,
        max_lines: usize,
    ) -> Result<Option<Position>, SourceError> {
        while !self.candidates.is_empty() {
            let newer = self.candidates.range(..regression).rev().take(NEIGHBOURS);
            let older = self.candidates.range(regression..).take(NEIGHBOURS);
            let mut nearest = Vec::from_iter(newer.chain(older).copied());
            nearest.sort_by_key(|position| position.abs_diff(regression));
            nearest.truncate(NEIGHBOURS);

            let mut others = Vec::new();
            for position in nearest {
                let message = &self.log.get(position).message;
                let extent = edits.extent(position)?.filter(|extent| {
                    extent.changes_product
                        && extent.lines <= max_lines
                        && !mentions::is_revert(message)
                        && !mentions::is_routine(message)
                });
                let Some(extent) = extent else {
                    self.candidates.remove(&position);
                    continue;
                };
                let ratio = extent.lines.max(lines) as f64 / extent.lines.min(lines).max(1) as f64;
                if ratio > SIMILAR_SIZE {
                    others.push((ratio, position));
                } else if self.take_unless_fixed(edits, position)? {
                    return Ok(Some(position));
                }
            }
            others.sort_by(|(a, _), (b, _)| a.total_cmp(b));
            for (_, position) in others {
                if self.take_unless_fixed(edits, position)? {
                    return Ok(Some(position));
                }
            }
        }
        Ok(None)
    }

    /// Removes `commit` from the candidates. Returns false if a later commit that may be a bug fix removed a
    /// line that it wrote.
    fn take_unless_fixed(
        &mut self,
        edits: &mut Edits<'_>,
        commit: Position,
    ) -> Result<bool, SourceError> {
        self.candidates.remove(&commit);
        let files = edits.files(commit)?;
        let written = edits.lines(commit, ChangedFile::is_product)?.into_iter();
        let written = HashMap::<_, _>::from_iter(
            written.filter_map(|(index, lines)| Some((files[index].new_path.as_ref()?, lines))),
        );
        let written_in = |file: &ChangedFile| written.get(file.old_path.as_ref()?);
        // A bug is usually fixed soon, so the nearest fixes are tried first.
        for &fix in self.fixes[..self.fixes.partition_point(|&fix| fix < commit)].iter().rev() {
            let files = edits.files(fix)?;
            for (index, lines) in edits.lines(fix, |file| written_in(file).is_some())? {
                if written_in(&files[index]).is_some_and(|it| !it.added.is_disjoint(&lines.removed))
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
