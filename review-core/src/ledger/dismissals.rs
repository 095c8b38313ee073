//! Reads what `/review dismiss` and `/review restore` have decided. The later of the two wins.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    commands::{Command, first_word},
    history::{Comment, History, ReviewState},
    marker::{FindingTag, ReplyMarker, StoredFinding},
};
use crate::finding::{Dismissal, DismissalKind, Severity};

/// What the people with write access have decided.
#[derive(Default)]
pub(crate) struct Dismissals {
    /// The dismissals that have not been restored, oldest first.
    pub(super) holding: Vec<Dismissal>,
    /// When each finding was last restored.
    restored: HashMap<String, String>,
    /// Our reviews whose record is lost, and that nobody has agreed to do without.
    pub(crate) lost_reviews: Vec<u64>,
    pub(crate) warnings: Vec<String>,
}

/// What a person may do on a repository.
#[derive(Clone, Copy)]
pub(crate) struct Rights {
    pub(crate) can_write: bool,
    pub(crate) is_admin: bool,
}

/// What a command is about.
pub(crate) enum Target {
    /// The finding with this id, at the highest severity that the person could have seen.
    Finding(String, Severity),
    LostReview(u64),
}

/// A comment that dismisses or restores something.
struct Order<'a> {
    comment: &'a Comment,
    login: &'a str,
    target: Option<Target>,
    /// The kind and the reason. A restore has none.
    dismissal: Option<(DismissalKind, &'a str)>,
}

impl Dismissals {
    pub(super) fn is_restored(&self, dismissal: &Dismissal) -> bool {
        self.restored.get(&dismissal.id).is_some_and(|at| *at >= dismissal.at)
    }
}

impl History {
    /// Returns the people whose rights decide whether a command counts.
    pub(crate) fn dismissers(&self) -> BTreeSet<&str> {
        let valid = self
            .orders()
            .filter(|it| it.target.is_some() && (!it.comment.is_altered || it.dismissal.is_none()));
        valid.map(|order| order.login).collect()
    }

    /// `rights` has an entry for each of the [`dismissers`](Self::dismissers).
    pub(crate) fn dismissals(&self, rights: &HashMap<&str, Result<Rights, String>>) -> Dismissals {
        let lost = self
            .reviews
            .iter()
            .filter(|it| matches!(it.record, Some(Err(_))) && it.state != ReviewState::Pending);
        let mut all =
            Dismissals { lost_reviews: lost.map(|it| it.id).collect(), ..Dismissals::default() };
        // Our own markers keep what they saw, so deleting or editing a comment undoes nothing.
        let mut restores = Vec::from_iter(self.records().flat_map(|(_, it)| it.restored.clone()));
        all.holding.extend(self.records().flat_map(|(_, record)| record.dismissed.clone()));

        for Order { comment, login, target, dismissal } in self.orders() {
            let mut ignore = |why: &str| {
                let what = if dismissal.is_some() { "dismissal" } else { "restore" };
                all.warnings.extend(
                    (!self.has_recorded(comment))
                        .then(|| format!("a {what} by {login} was ignored: {why}")),
                );
            };
            match (target, rights.get(login), dismissal) {
                (None, ..) => ignore("it names no finding of ours"),
                (_, _, Some(_)) if comment.is_altered => ignore("someone else may have edited it"),
                (_, Some(Err(error)), Some(_)) => {
                    ignore(&format!("their access could not be checked: {error}"))
                }
                (_, None | Some(Ok(Rights { can_write: false, .. })), _) => {
                    ignore("they have no write access")
                }
                // In doubt, a restore counts, because it can only make the review stricter.
                (Some(Target::Finding(id, severity)), _, None) => {
                    restores.extend(
                        self.group(&id, severity, comment)
                            .map(|(id, _)| (id, comment.created_at.clone())),
                    );
                }
                (Some(Target::LostReview(_)), _, None) => {}
                (Some(Target::LostReview(id)), ..) => all.lost_reviews.retain(|lost| *lost != id),
                (Some(Target::Finding(id, severity)), Some(Ok(rights)), Some((kind, reason))) => {
                    all.holding.extend(self.group(&id, severity, comment).map(|(id, severity)| {
                        Dismissal {
                            by: Some(login.into()),
                            kind,
                            at: comment.created_at.clone(),
                            is_by_author: self.is_author(login) && !rights.is_admin,
                            ..Dismissal::new(
                                id,
                                severity,
                                if reason.is_empty() { "no reason given" } else { reason },
                            )
                        }
                    }));
                }
            }
        }
        restores.sort_by(|a, b| a.1.cmp(&b.1));
        all.restored.extend(restores);
        let mut holding = std::mem::take(&mut all.holding);
        let mut seen = HashSet::new();
        holding.retain(|it| !all.is_restored(it) && seen.insert((it.id.clone(), it.at.clone())));
        holding.sort_by(|a, b| a.at.cmp(&b.at));
        all.warnings.sort();
        all.warnings.dedup();
        Dismissals { holding, ..all }
    }

    /// Returns whether one of our markers holds the dismissal or the restore that `comment` gave.
    pub(crate) fn has_recorded(&self, Comment { author, created_at, .. }: &Comment) -> bool {
        self.records().any(|(_, record)| {
            record.dismissed.iter().any(|it| (&it.by, &it.at) == (author, created_at))
                || record.restored.iter().any(|(_, at)| at == created_at)
        })
    }

    pub(crate) fn is_author(&self, login: &str) -> bool {
        self.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(login))
    }

    /// Returns the ids that any comment has asked to dismiss.
    pub(super) fn ever_dismissed(&self) -> HashSet<String> {
        let recorded = self.records().flat_map(|(_, it)| &it.dismissed).map(|it| it.id.clone());
        self.ordered(true).map(|(id, _)| id).chain(recorded).collect()
    }

    /// Returns the id and the time of each dismissal, or else of each restore, whoever asked for it.
    pub(crate) fn ordered(&self, dismisses: bool) -> impl Iterator<Item = (String, String)> {
        let orders = self.orders().filter(move |it| {
            it.dismissal.is_some() == dismisses && !(dismisses && it.comment.is_altered)
        });
        orders.flat_map(|Order { comment, target, .. }| {
            let ids = match target {
                Some(Target::Finding(id, severity)) => {
                    Vec::from_iter(self.group(&id, severity, comment))
                }
                _ => Vec::new(),
            };
            ids.into_iter().map(|(id, _)| (id, comment.created_at.clone()))
        })
    }

    /// Returns every such comment by a person, except those that we have refused.
    fn orders(&self) -> impl Iterator<Item = Order<'_>> {
        let refusal = |note| {
            if let ReplyMarker::Refused { comment, .. } = note { Some(comment) } else { None }
        };
        let refused = HashSet::<_>::from_iter(self.notes().filter_map(refusal));
        let by_people =
            self.conversation().filter(move |(it, _)| !it.is_bot && !refused.contains(&it.id));
        by_people.filter_map(|(comment, thread)| {
            let (rest, dismisses) = match Command::parse(&comment.body)? {
                Command::Dismiss(rest) => (rest, true),
                Command::Restore(rest) => (rest, false),
                Command::Review | Command::Ask(_) => return None,
            };
            let (target, kind, reason) =
                self.target(rest, comment, thread.and_then(|it| it.tag.as_ref()));
            Some(Order {
                comment,
                login: comment.author.as_deref()?,
                target,
                dismissal: dismisses.then_some((kind, reason)),
            })
        })
    }

    /// Reads `[ID] [KIND] REASON`, where the kind may also come first. Without an id, the command is
    /// about the finding of its thread.
    pub(crate) fn target<'a>(
        &self,
        rest: &'a str,
        comment: &Comment,
        tag: Option<&FindingTag>,
    ) -> (Option<Target>, DismissalKind, &'a str) {
        let word = |text: &'a str| {
            let (word, rest) = first_word(text);
            (word.trim_matches(['`', ':', ',']), rest)
        };
        let kind = |text: &'a str| {
            word(text).0.parse().map_or((None, text), |kind| (Some(kind), word(text).1))
        };
        let finding = |id: &str| {
            Some(Target::Finding(id.into(), self.severity_seen(id, &comment.created_at)?))
        };
        let (first_kind, rest) = kind(rest);
        let (name, after_name) = word(rest);
        let lost =
            name.strip_prefix("review-").and_then(|id| id.parse().ok()).map(Target::LostReview);
        let (target, rest) = match lost.or_else(|| finding(name)) {
            Some(target) => (Some(target), after_name),
            None => (tag.and_then(|tag| finding(&tag.id)), rest),
        };
        let (kind, reason) = if first_kind.is_some() { (first_kind, rest) } else { kind(rest) };
        (target, kind.unwrap_or_default(), reason)
    }

    /// Returns the finding `id`, and those that were shown as a part of it before `comment` was written.
    fn group(
        &self,
        id: &str,
        severity: Severity,
        comment: &Comment,
    ) -> impl Iterator<Item = (String, Severity)> + use<> {
        let members =
            self.opened_by(&comment.created_at).filter(|it| it.group.as_deref() == Some(id));
        let members = Vec::from_iter(members.map(|stored| (stored.id.clone(), stored.severity)));
        [(id.to_owned(), severity)].into_iter().chain(members)
    }

    fn opened_by(&self, time: &str) -> impl Iterator<Item = &StoredFinding> {
        let earlier = self.records().filter(move |(review, _)| *review.submitted_at <= *time);
        earlier.flat_map(|(_, record)| &record.opened)
    }

    /// Returns the highest severity that we had given the finding `id` by `time`.
    fn severity_seen(&self, id: &str, time: &str) -> Option<Severity> {
        let recorded = self.opened_by(time).map(|stored| (&stored.id, stored.severity));
        let opened = self
            .threads
            .iter()
            .filter(|it| it.comments.first().is_some_and(|first| *first.created_at <= *time));
        let tagged =
            opened.filter_map(|thread| thread.tag.as_ref()).map(|tag| (&tag.id, tag.severity));
        recorded.chain(tagged).filter(|(known, _)| *known == id).map(|(_, severity)| severity).max()
    }
}
