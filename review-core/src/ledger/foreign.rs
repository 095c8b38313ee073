//! Reviews that have our marker, but that another account posted.
//!
//! The account may be the one that we used before the token was replaced, or a stranger may have
//! copied the marker. Such a review can therefore only add open findings. Its verdict is never
//! reused, and it cannot end or dismiss a finding that any other account reported.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use super::{
    commands::Command,
    entry::{Entry, Status},
    history::{ForeignReview, History, OwnReview},
    recall::InheritedFindings,
};
use crate::{change::CommitId, finding::Tracking};

/// What one other account has recorded on a pull request.
pub(crate) struct ForeignAccount<'a> {
    pub(crate) login: &'a str,
    /// Whether the operator named the account, or an admin installed it.
    pub(crate) is_approved: bool,
    /// Its findings that have not ended, and that our own reviews have not recorded.
    pub(crate) open: Vec<Entry>,
    /// Whether one of its markers is damaged, or was written by a later release.
    pub(crate) has_unreadable_marker: bool,
    /// Whether it has posted since our own newest review.
    pub(crate) is_recent: bool,
}

impl InheritedFindings {
    /// Adds the `open` findings of other accounts. None of them replaces a finding that our own account
    /// recorded, and where two accounts have the same finding, the more severe one is kept.
    pub(crate) fn add_foreign(&mut self, mut open: Vec<Entry>) {
        let mut ids = HashSet::<_>::from_iter(self.entries.iter().map(|it| it.finding.id.clone()));
        open.sort_by_key(|entry| Reverse(entry.finding.severity));
        self.entries.extend(open.into_iter().filter(|entry| ids.insert(entry.finding.id.clone())));
    }
}

impl History {
    /// Returns the other accounts that have posted our marker, in the order of their first reviews.
    /// Only findings that were recorded at a commit that `is_wanted` are listed.
    pub(crate) fn foreign_accounts(
        &self,
        is_wanted: impl Fn(&CommitId) -> bool,
    ) -> Vec<ForeignAccount<'_>> {
        let mut by_login = HashMap::<&str, Vec<&ForeignReview>>::new();
        for foreign in &self.foreign_reviews {
            by_login.entry(&foreign.author).or_default().push(foreign);
        }
        let mut groups = Vec::from_iter(by_login);
        groups.sort_by_key(|(_, reviews)| reviews.iter().map(|it| it.review.id).min());

        let known = self.findings_known_to_us();
        // A restore that no marker has recorded yet could be about any dismissed finding.
        let has_restore = self
            .conversation()
            .any(|(comment, _)| matches!(Command::parse(&comment.body), Some(Command::Restore(_))));
        let accounts = groups.into_iter().map(|(login, foreign)| {
            let reviews: Vec<OwnReview> = foreign.iter().map(|it| it.review.clone()).collect();
            let theirs = Self::new(reviews, Vec::new(), Vec::new());
            let dismissals = theirs.dismissals(&HashMap::new());
            let is_dismissed = |entry: &Entry| {
                !has_restore && dismissals.holding.iter().any(|it| it.id == entry.finding.id)
            };
            let mut open = theirs.entries(|_, record| is_wanted(&record.receipt.head));
            open.retain(|entry| {
                entry.status == Status::Open
                    && !known.contains(&entry.finding.id)
                    && !is_dismissed(entry)
            });
            // Our marker will not say where a finding was first reported, so one that has moved
            // since can no longer be shown to have left the change.
            for entry in open.iter_mut().filter(|entry| entry.raised_at != entry.seen_at) {
                entry.finding.tracking = entry.finding.tracking.max(Tracking::Approximate);
            }
            let is_named = self.earlier_accounts.iter().any(|it| it.eq_ignore_ascii_case(login));
            ForeignAccount {
                login,
                is_approved: is_named || foreign.iter().all(|it| it.is_by_installed_app),
                open,
                has_unreadable_marker: !dismissals.lost_reviews.is_empty(),
                is_recent: foreign.iter().any(|it| it.review.id > self.newest()),
            }
        });
        accounts.collect()
    }

    /// Returns the ids of the findings that our own reviews have opened.
    fn findings_known_to_us(&self) -> HashSet<&String> {
        self.records().flat_map(|(_, record)| &record.opened).map(|stored| &stored.id).collect()
    }
}
