//! `/review dismiss`: how a person with write access overrules a finding.

use std::collections::HashMap;

use review_core::finding::{Dismissal, Severity};

use super::{History, Words};
use crate::{client::Api, marker::Tag};

/// What a comment asks of us.
pub(crate) enum Command<'a> {
    Review,
    /// With the rest of the comment.
    Dismiss(&'a str),
}

/// What the people who may dismiss have decided.
#[derive(Default)]
pub(crate) struct Rulings {
    pub(crate) dismissals: Vec<Dismissal>,
    /// Our reviews whose record is lost, and that nobody has agreed to do without.
    pub(crate) lost_reviews: Vec<u64>,
    pub(crate) warnings: Vec<String>,
}

enum Target {
    Finding(String, Severity),
    LostReview(u64),
}

impl<'a> Command<'a> {
    /// A command opens its comment, so a quoted one is none.
    pub(crate) fn parse(comment: &'a str) -> Option<Self> {
        let (first, rest) = first_word(comment);
        if !first.eq_ignore_ascii_case("/review") {
            return None;
        }
        match first_word(rest) {
            ("", _) => Some(Self::Review),
            (word, rest) => word.eq_ignore_ascii_case("dismiss").then_some(Self::Dismiss(rest)),
        }
    }
}

impl History {
    pub(crate) async fn rulings(&self, api: &Api) -> Rulings {
        let lost =
            self.reviews.iter().filter(|review| review.record.is_err() && !review.is_pending());
        let mut rulings =
            Rulings { lost_reviews: lost.map(|review| review.id).collect(), ..Rulings::default() };
        let mut access = HashMap::new();
        for (words, tag) in self.conversation() {
            let (Some(Command::Dismiss(rest)), Some(login)) =
                (Command::parse(&words.body), words.login())
            else {
                continue;
            };
            let mut ignore = |why: &str| {
                rulings.warnings.push(format!("a dismissal by {login} was ignored: {why}"))
            };
            let Some((target, reason)) = self.target(rest, words, tag) else {
                ignore("it names no finding of ours");
                continue;
            };
            if words.is_altered() {
                ignore("someone else edited it");
                continue;
            }
            if !access.contains_key(&login) {
                access.insert(login.clone(), api.can_write(&login).await);
            }
            match (&access[&login], target) {
                (Ok(true), Target::LostReview(id)) => {
                    rulings.lost_reviews.retain(|lost| *lost != id)
                }
                (Ok(true), Target::Finding(id, severity)) => {
                    let reason = if reason.is_empty() { "no reason given" } else { reason };
                    let mut dismissal = Dismissal::new(id, severity, reason);
                    dismissal.by = Some(login);
                    rulings.dismissals.push(dismissal);
                }
                (Ok(false), _) => ignore("they have no write access"),
                (Err(error), _) => ignore(&format!("their access could not be checked: {error}")),
            }
        }
        rulings.warnings.sort();
        rulings.warnings.dedup();
        rulings
    }

    /// Every comment, with the finding of its thread.
    fn conversation(&self) -> Vec<(&Words, Option<&Tag>)> {
        let mut all: Vec<_> = self.comments.iter().map(|words| (words, None)).collect();
        for thread in &self.threads {
            all.extend(thread.comments.iter().map(|words| (words, thread.tag.as_ref())));
        }
        all
    }

    /// What the command names, or else the finding of its thread; and the reason given.
    fn target<'a>(
        &self,
        rest: &'a str,
        words: &Words,
        tag: Option<&Tag>,
    ) -> Option<(Target, &'a str)> {
        let (name, reason) = first_word(rest);
        let name = name.trim_matches(['`', ':', ',']);
        if let Some(id) = name.strip_prefix("review-").and_then(|id| id.parse().ok()) {
            return Some((Target::LostReview(id), reason));
        }
        let finding =
            |id: &str| Some(Target::Finding(id.into(), self.severity_seen(id, &words.created_at)?));
        finding(name).map(|target| (target, reason)).or_else(|| Some((finding(&tag?.id)?, rest)))
    }

    /// The gravest that we had called the finding `id` by `time`.
    fn severity_seen(&self, id: &str, time: &str) -> Option<Severity> {
        let earlier = self.records().filter(|(review, _)| *review.submitted_at <= *time);
        let recorded =
            earlier.flat_map(|(_, record)| &record.opened).map(|kept| (&kept.id, kept.severity));
        let opened = self.threads.iter().filter(|thread| *thread.comments[0].created_at <= *time);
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
