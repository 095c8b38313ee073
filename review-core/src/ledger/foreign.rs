//! Reads the reviews that another account posted, but that start with a marker (the hidden record of findings
//! that our bot puts in its reviews).
//!
//! Our bot may have posted from that account before the bot's token was replaced, but a stranger could also
//! have copied the marker. Such a review can therefore only add open findings. Its verdict is never reused,
//! and it can end or dismiss only the findings that its own account reported.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use super::{
    commands::Command,
    entry::{Entry, Status},
    history::{ForeignReview, History, OwnReview},
    rebuild::InheritedFindings,
};
use crate::change::CommitId;

/// The findings that an account other than our bot's has recorded on a pull request.
pub(crate) struct ForeignAccount<'a> {
    pub(crate) login: &'a str,
    /// Whether the operator listed the account as one that our bot used before, or the account is an app
    /// that an admin installed.
    pub(crate) is_approved: bool,
    /// The account's open findings that our bot's reviews have not recorded.
    pub(crate) open: Vec<Entry>,
    /// Whether one of the account's markers is damaged, or was written by a later release.
    pub(crate) has_unreadable_marker: bool,
    /// Whether the account has posted a review after our bot's newest review.
    pub(crate) is_recent: bool,
}

impl InheritedFindings {
    /// Adds the `open` findings of other accounts. They never replace a finding that our bot's account
    /// recorded. If two accounts have the same finding, the more severe version is used.
    pub(crate) fn add_foreign(&mut self, mut open: Vec<Entry>) {
        let mut ids = HashSet::<_>::from_iter(self.entries.iter().map(|it| it.finding.id.clone()));
        open.sort_by_key(|entry| Reverse(entry.finding.severity));
        self.entries.extend(open.into_iter().filter(|entry| ids.insert(entry.finding.id.clone())));
    }
}

impl History {
    /// Returns the other accounts that have posted our bot's marker, in the order of their first reviews. A
    /// finding is included only if `is_wanted` returns true for the commit at which it was recorded.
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
        // A `/review restore` comment that no marker has recorded could refer to any dismissed finding. So
        // if there is any restore comment, the other accounts' dismissals are ignored.
        let has_restore = self
            .all_comments()
            .any(|(comment, _)| matches!(Command::parse(&comment.body), Some(Command::Restore(_))));
        let accounts = groups.into_iter().map(|(login, foreign)| {
            let reviews: Vec<OwnReview> = foreign.iter().map(|it| it.review.clone()).collect();
            let theirs = Self::new(reviews, Vec::new(), Vec::new());
            let dismissals = theirs.dismissals(&HashMap::new());
            let is_dismissed = |entry: &Entry| {
                !has_restore && dismissals.active.iter().any(|it| it.id == entry.finding.id)
            };
            let mut open = theirs.entries(|_, record| is_wanted(&record.receipt.head));
            open.retain(|entry| {
                entry.status == Status::Open
                    && !known.contains(&entry.finding.id)
                    && !is_dismissed(entry)
            });
            let is_named = self.earlier_accounts.iter().any(|it| it.eq_ignore_ascii_case(login));
            ForeignAccount {
                login,
                is_approved: is_named || foreign.iter().all(|it| it.is_by_installed_app),
                open,
                has_unreadable_marker: !dismissals.lost_reviews.is_empty(),
                is_recent: foreign.iter().any(|it| it.review.id > self.newest_review_id()),
            }
        });
        accounts.collect()
    }

    /// Returns the ids of the findings that our bot's reviews have recorded.
    fn findings_known_to_us(&self) -> HashSet<&String> {
        self.records().flat_map(|(_, record)| &record.opened).map(|stored| &stored.id).collect()
    }
}
