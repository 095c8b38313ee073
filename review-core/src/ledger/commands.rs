//! What comments ask of us, and how `/review dismiss` overrules a finding.

use std::collections::{BTreeSet, HashMap};

use super::{
    Comment, History, ReviewState,
    marker::{Note, StoredFinding, Tag},
};
use crate::finding::{Dismissal, Severity};

/// What a comment asks of us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command<'a> {
    /// `/review`.
    Review,
    /// `/review dismiss`, with the rest of the comment.
    Dismiss(&'a str),
    /// `/review ask`, with the question.
    Ask(&'a str),
}

/// What the people who may dismiss have decided.
#[derive(Default)]
pub(crate) struct Dismissals {
    pub(crate) findings: Vec<Dismissal>,
    /// Our reviews whose record is lost, and that nobody has agreed to do without.
    pub(crate) lost_reviews: Vec<u64>,
    pub(crate) warnings: Vec<String>,
}

enum Target {
    Finding(String, Severity),
    LostReview(u64),
}

impl<'a> Command<'a> {
    /// The command that opens `comment`. A quoted one is none.
    pub fn parse(comment: &'a str) -> Option<Self> {
        let (word, rest) = first_word(Self::arguments(comment)?);
        match &*word.trim_end_matches(':').to_ascii_lowercase() {
            "" => Some(Self::Review),
            "dismiss" => Some(Self::Dismiss(rest)),
            "ask" => Some(Self::Ask(rest)),
            _ => None,
        }
    }

    /// What follows `/review`, if `comment` opens with that. It may be no command that we know.
    pub fn arguments(comment: &'a str) -> Option<&'a str> {
        let (first, rest) = first_word(comment);
        first.eq_ignore_ascii_case("/review").then_some(rest)
    }
}

impl History {
    /// Those whose write access decides whether a dismissal counts.
    pub(crate) fn dismissers(&self) -> BTreeSet<&str> {
        let valid = self.by_people().filter(|(comment, tag)| {
            matches!(Command::parse(&comment.body), Some(Command::Dismiss(rest)) if !comment.is_altered && self.target(rest, comment, *tag).is_some())
        });
        valid.filter_map(|(comment, _)| comment.author.as_deref()).collect()
    }

    /// `access` says of each of the [`dismissers`](Self::dismissers) whether they can write.
    pub(crate) fn dismissals(&self, access: &HashMap<&str, Result<bool, String>>) -> Dismissals {
        let lost = self.reviews.iter().filter(|review| {
            matches!(review.record, Some(Err(_))) && review.state != ReviewState::Pending
        });
        let mut dismissals = Dismissals {
            lost_reviews: lost.map(|review| review.id).collect(),
            ..Dismissals::default()
        };
        let refusal = |note| match note {
            Note::Refused { comment, .. } => Some(comment),
            _ => None,
        };
        let told: BTreeSet<_> = self.notes().filter_map(refusal).collect();
        for (comment, tag) in self.by_people() {
            let (Some(Command::Dismiss(rest)), Some(login)) =
                (Command::parse(&comment.body), comment.author.as_deref())
            else {
                continue;
            };
            let mut ignore = |why: &str| {
                let warning = format!("a dismissal by {login} was ignored: {why}");
                dismissals.warnings.extend((!told.contains(&comment.id)).then_some(warning))
            };
            let Some((target, reason)) = self.target(rest, comment, tag) else {
                ignore("it names no finding of ours");
                continue;
            };
            if comment.is_altered {
                ignore("someone else may have edited it");
                continue;
            }
            match (access.get(login).unwrap_or(&Ok(false)), target) {
                (Ok(true), Target::LostReview(id)) => {
                    dismissals.lost_reviews.retain(|lost| *lost != id)
                }
                (Ok(true), Target::Finding(id, severity)) => {
                    let reason = if reason.is_empty() { "no reason given" } else { reason };
                    let grouped = self
                        .opened_by(&comment.created_at)
                        .filter(|stored| stored.group.as_ref() == Some(&id));
                    let grouped = grouped.map(|stored| (&stored.id, stored.severity));
                    dismissals.findings.extend([(&id, severity)].into_iter().chain(grouped).map(
                        |(id, severity)| Dismissal {
                            by: Some(login.into()),
                            ..Dismissal::new(id, severity, reason)
                        },
                    ));
                }
                (Ok(false), _) => ignore("they have no write access"),
                (Err(error), _) => ignore(&format!("their access could not be checked: {error}")),
            }
        }
        dismissals.warnings.sort();
        dismissals.warnings.dedup();
        dismissals
    }

    /// Whether `rest`, of a dismissal in `comment`, names something that can be dismissed.
    pub(crate) fn has_target(&self, rest: &str, comment: &Comment, tag: Option<&Tag>) -> bool {
        self.target(rest, comment, tag).is_some()
    }

    /// Every comment that no bot wrote, with the finding of its thread.
    fn by_people(&self) -> impl Iterator<Item = (&Comment, Option<&Tag>)> {
        let comments = self.conversation().filter(|(comment, _)| !comment.is_bot);
        comments.map(|(comment, thread)| (comment, thread.and_then(|it| it.tag.as_ref())))
    }

    /// What the command names, or else the finding of its thread; and the reason given.
    fn target<'a>(
        &self,
        rest: &'a str,
        comment: &Comment,
        tag: Option<&Tag>,
    ) -> Option<(Target, &'a str)> {
        let (name, reason) = first_word(rest);
        let name = name.trim_matches(['`', ':', ',']);
        if let Some(id) = name.strip_prefix("review-").and_then(|id| id.parse().ok()) {
            return Some((Target::LostReview(id), reason));
        }
        let finding = |id: &str| {
            Some(Target::Finding(id.into(), self.severity_seen(id, &comment.created_at)?))
        };
        finding(name).map(|target| (target, reason)).or_else(|| Some((finding(&tag?.id)?, rest)))
    }

    fn opened_by(&self, time: &str) -> impl Iterator<Item = &StoredFinding> {
        let earlier = self.records().filter(move |(review, _)| *review.submitted_at <= *time);
        earlier.flat_map(|(_, record)| &record.opened)
    }

    /// The gravest that we had called the finding `id` by `time`.
    fn severity_seen(&self, id: &str, time: &str) -> Option<Severity> {
        let recorded = self.opened_by(time).map(|stored| (&stored.id, stored.severity));
        let opened = self.threads.iter().filter(|thread| {
            thread.comments.first().is_some_and(|first| *first.created_at <= *time)
        });
        let tagged =
            opened.filter_map(|thread| thread.tag.as_ref()).map(|tag| (&tag.id, tag.severity));
        recorded.chain(tagged).filter(|(known, _)| *known == id).map(|(_, severity)| severity).max()
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
