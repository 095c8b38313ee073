//! Works out which findings are dismissed, from the `/review dismiss` and `/review restore` comments. If a
//! finding has both commands, the later command applies.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    commands::{Command, first_word},
    history::{Comment, History, ReviewState},
    marker::{FindingTag, ReplyMarker, Restore, StoredFinding},
};
use crate::finding::{Dismissal, DismissalKind, Severity};

/// The minimum length of an abbreviated finding id. A shorter word, such as `a` or `bad`, is more likely to
/// be the start of the reason.
const MIN_PREFIX_CHARS: usize = 4;

/// The combined effect of the dismiss and restore commands by people with write access.
#[derive(Default)]
pub(crate) struct Dismissals {
    /// The dismissals that have not been restored, oldest first.
    pub(super) active: Vec<Dismissal>,
    /// The time at which each finding was last restored, by finding id.
    pub(super) restored: HashMap<String, String>,
    /// The ids of our bot's reviews whose marker (the hidden record of its findings) cannot be read. A review
    /// is removed from this list once someone dismisses it with `/review dismiss review-ID`.
    pub(crate) lost_reviews: Vec<u64>,
    pub(crate) warnings: Vec<String>,
}

/// A person's permissions in a repository.
#[derive(Clone, Copy)]
pub(crate) struct Rights {
    pub(crate) can_write: bool,
    pub(crate) is_admin: bool,
}

/// The thing that a dismiss or restore command refers to.
pub(crate) enum Target {
    /// A finding's id, and the highest severity that had been posted for it when the command was written.
    Finding(String, Severity),
    /// The id of one of our bot's reviews whose marker cannot be read.
    LostReview(u64),
}

/// A parsed `/review dismiss` or `/review restore` comment.
struct DismissOrRestore<'a> {
    comment: &'a Comment,
    login: &'a str,
    target: Option<Target>,
    /// The kind and the reason of the dismissal, or `None` if the command is a restore.
    dismissal: Option<(DismissalKind, &'a str)>,
}

impl Dismissals {
    /// Returns whether the finding was restored at or after the time of `dismissal`.
    pub(super) fn is_restored(&self, dismissal: &Dismissal) -> bool {
        self.restored.get(&dismissal.id).is_some_and(|at| *at >= dismissal.at)
    }
}

impl History {
    /// Returns the logins whose permissions must be looked up before calling [`Self::dismissals`].
    pub(crate) fn dismissers(&self) -> BTreeSet<&str> {
        let valid = self
            .dismiss_and_restore_commands()
            .filter(|it| it.target.is_some() && (!it.comment.is_altered || it.dismissal.is_none()));
        valid.map(|command| command.login).collect()
    }

    /// Applies the dismiss and restore commands, and returns the result. `rights` must have an entry for
    /// each of the [`dismissers`](Self::dismissers).
    pub(crate) fn dismissals(&self, rights: &HashMap<&str, Result<Rights, String>>) -> Dismissals {
        let lost = self
            .reviews
            .iter()
            .filter(|it| matches!(it.record, Some(Err(_))) && it.state != ReviewState::Pending);
        let mut all =
            Dismissals { lost_reviews: lost.map(|it| it.id).collect(), ..Dismissals::default() };
        // Each review by our bot has a marker, a hidden record that lists the dismissals and restores. Start
        // with the recorded commands, so that deleting or editing a comment does not undo its command.
        let mut restores = Vec::from_iter(self.recorded_restores().cloned());
        all.active.extend(self.recorded_dismissals().cloned());

        for DismissOrRestore { comment, login, target, dismissal } in
            self.dismiss_and_restore_commands()
        {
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
                // A restore applies even if someone else edited its comment or the access lookup failed,
                // because a restore can only make the review stricter.
                (Some(Target::Finding(id, severity)), _, None) => {
                    restores.extend(
                        self.group_members(&id, severity, comment)
                            .map(|(id, _)| (id, comment.created_at.clone())),
                    );
                }
                (Some(Target::LostReview(_)), _, None) => {}
                (Some(Target::LostReview(id)), ..) => all.lost_reviews.retain(|lost| *lost != id),
                (Some(Target::Finding(id, severity)), Some(Ok(rights)), Some((kind, reason))) => {
                    all.active.extend(self.group_members(&id, severity, comment).map(
                        |(id, severity)| Dismissal {
                            by: Some(login.into()),
                            kind,
                            at: comment.created_at.clone(),
                            is_by_author: self.is_author(login) && !rights.is_admin,
                            ..Dismissal::new(
                                id,
                                severity,
                                if reason.is_empty() { "no reason given" } else { reason },
                            )
                        },
                    ));
                }
            }
        }
        restores.sort_by(|a, b| a.1.cmp(&b.1));
        all.restored.extend(restores);
        let mut active = std::mem::take(&mut all.active);
        let mut seen = HashSet::new();
        let key = |it: &Dismissal| (it.id.clone(), it.severity, it.by.clone(), it.at.clone());
        active.retain(|it| !all.is_restored(it) && seen.insert(key(it)));
        active.sort_by(|a, b| a.at.cmp(&b.at));
        all.warnings.sort();
        all.warnings.dedup();
        Dismissals { active, ..all }
    }

    /// Returns whether the dismiss or restore command in the given comment is already stored in the marker
    /// (hidden record) of one of our bot's reviews.
    pub(crate) fn has_recorded(&self, Comment { author, created_at, .. }: &Comment) -> bool {
        self.recorded_dismissals().any(|it| (&it.by, &it.at) == (author, created_at))
            || self.recorded_restores().any(|(_, at)| at == created_at)
    }

    /// Returns the dismissals that the markers of our bot's reviews store.
    pub(super) fn recorded_dismissals(&self) -> impl Iterator<Item = &Dismissal> {
        self.records().flat_map(|(_, record)| &record.dismissed)
    }

    /// Returns those of `dismissals` that no marker stores yet.
    pub(super) fn unrecorded_dismissals<'a>(
        &'a self,
        dismissals: &'a [Dismissal],
    ) -> impl Iterator<Item = &'a Dismissal> {
        let recorded =
            HashSet::<_>::from_iter(self.recorded_dismissals().map(|it| (&it.id, &it.at)));
        dismissals.iter().filter(move |it| !recorded.contains(&(&it.id, &it.at)))
    }

    /// Returns the restores that the markers of our bot's reviews store.
    fn recorded_restores(&self) -> impl Iterator<Item = &Restore> {
        self.records().flat_map(|(_, record)| &record.restored)
    }

    /// Returns those of `restores` that no marker stores yet.
    pub(super) fn unrecorded_restores(
        &self,
        restores: impl IntoIterator<Item = Restore>,
    ) -> impl Iterator<Item = Restore> {
        let recorded = HashSet::<_>::from_iter(self.recorded_restores());
        restores.into_iter().filter(move |it| !recorded.contains(it))
    }

    /// Returns whether `login` is the author of the pull request.
    pub(crate) fn is_author(&self, login: &str) -> bool {
        self.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(login))
    }

    /// Returns the id of every finding that anyone has asked to dismiss, even if it was restored later.
    pub(super) fn ever_dismissed(&self) -> HashSet<String> {
        let recorded = self.recorded_dismissals().map(|it| it.id.clone());
        self.requested_ids(true).map(|(id, _)| id).chain(recorded).collect()
    }

    /// Returns the finding id and the comment time of each dismiss command if `dismisses` is true, or of
    /// each restore command if it is false. The commenter's permissions are not checked.
    pub(crate) fn requested_ids(&self, dismisses: bool) -> impl Iterator<Item = (String, String)> {
        let commands = self.dismiss_and_restore_commands().filter(move |it| {
            it.dismissal.is_some() == dismisses && !(dismisses && it.comment.is_altered)
        });
        commands.flat_map(|DismissOrRestore { comment, target, .. }| {
            let ids = match target {
                Some(Target::Finding(id, severity)) => {
                    Vec::from_iter(self.group_members(&id, severity, comment))
                }
                _ => Vec::new(),
            };
            ids.into_iter().map(|(id, _)| (id, comment.created_at.clone()))
        })
    }

    /// Returns every dismiss or restore command that a person wrote, except those that our bot has refused.
    fn dismiss_and_restore_commands(&self) -> impl Iterator<Item = DismissOrRestore<'_>> {
        let refusal = |marker| {
            if let ReplyMarker::Refused { comment, .. } = marker { Some(comment) } else { None }
        };
        let refused = HashSet::<_>::from_iter(self.reply_markers().filter_map(refusal));
        let by_people =
            self.all_comments().filter(move |(it, _)| !it.is_bot && !refused.contains(&it.id));
        by_people.filter_map(|(comment, thread)| {
            let (rest, dismisses) = match Command::parse(&comment.body)? {
                Command::Dismiss(rest) => (rest, true),
                Command::Restore(rest) => (rest, false),
                Command::Review | Command::Ask(_) => return None,
            };
            let (target, kind, reason) =
                self.target(rest, comment, thread.and_then(|it| it.tag.as_ref()));
            Some(DismissOrRestore {
                comment,
                login: comment.author.as_deref()?,
                target,
                dismissal: dismisses.then_some((kind, reason)),
            })
        })
    }

    /// Parses the arguments of a dismiss or restore command, and returns the target, the kind and the
    /// reason. The syntax is `[ID] [KIND] REASON`, and the kind may also come before the id. Without an id,
    /// the target is the finding in `tag`, which is the finding of the comment's thread. The id may be
    /// [abbreviated](Self::complete_id).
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
        // In a finding's thread, a word such as `8080` may begin the reason, so it never names another finding.
        let completed = || {
            let id = self.complete_id(name, &comment.created_at)?;
            finding(id).filter(|_| tag.is_none_or(|tag| tag.id == id))
        };
        let (target, rest) = match lost.or_else(|| finding(name)).or_else(completed) {
            Some(target) => (Some(target), after_name),
            None => (tag.and_then(|tag| finding(&tag.id)), rest),
        };
        let (kind, reason) = if first_kind.is_some() { (first_kind, rest) } else { kind(rest) };
        (target, kind.unwrap_or_default(), reason)
    }

    /// Returns the id and severity of the finding `id`, and of the other members of its group. A group is
    /// several findings that were shown as one, under the id of the main finding. Members that joined after
    /// `comment` was written are left out.
    fn group_members(
        &self,
        id: &str,
        severity: Severity,
        comment: &Comment,
    ) -> impl Iterator<Item = (String, Severity)> + use<> {
        let members = self
            .findings_recorded_until(&comment.created_at)
            .filter(|it| it.group.as_deref() == Some(id));
        let members = Vec::from_iter(members.map(|stored| (stored.id.clone(), stored.severity)));
        [(id.to_owned(), severity)].into_iter().chain(members)
    }

    /// Returns the findings that our bot's reviews had recorded at or before `time`.
    fn findings_recorded_until(&self, time: &str) -> impl Iterator<Item = &StoredFinding> {
        let earlier = self.records().filter(move |(review, _)| *review.submitted_at <= *time);
        earlier.flat_map(|(_, record)| &record.opened)
    }

    /// Returns the highest severity that our bot had posted for the finding `id` at or before `time`.
    fn severity_seen(&self, id: &str, time: &str) -> Option<Severity> {
        let posted = self.findings_posted_until(time);
        posted.filter(|(known, _)| *known == id).map(|(_, severity)| severity).max()
    }

    /// Returns the id that starts with `prefix`, if our bot had posted exactly one such finding at or before
    /// `time`. Later findings are ignored, so that they cannot change what a comment means.
    fn complete_id(&self, prefix: &str, time: &str) -> Option<&str> {
        let prefix = (prefix.len() >= MIN_PREFIX_CHARS).then(|| prefix.to_ascii_lowercase())?;
        let mut ids =
            self.findings_posted_until(time).map(|(id, _)| id).filter(|id| id.starts_with(&prefix));
        let first = ids.next()?;
        ids.all(|id| id == first).then_some(first.as_str())
    }

    /// Returns the id and severity of each finding that our bot had posted at or before `time`. A finding
    /// can be returned more than once.
    fn findings_posted_until(&self, time: &str) -> impl Iterator<Item = (&String, Severity)> {
        let recorded =
            self.findings_recorded_until(time).map(|stored| (&stored.id, stored.severity));
        let opened = self
            .threads
            .iter()
            .filter(move |it| it.comments.first().is_some_and(|first| *first.created_at <= *time));
        let tagged =
            opened.filter_map(|thread| thread.tag.as_ref()).map(|tag| (&tag.id, tag.severity));
        recorded.chain(tagged)
    }
}
