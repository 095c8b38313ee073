//! What people ask of us in a pull request's comments.
//!
//! A command is open until a marker of ours names it. So any run can answer all that is open, an
//! event that is lost or comes twice does no harm, and each command is handled once.

use std::collections::{HashMap, HashSet};

use crate::{
    finding::{Finding, Severity},
    flow::Review,
    ledger::{
        Command, Comment, History, LastResult, PostedThread, Target,
        marker::{self, ReplyMarker},
    },
    publish::{self, Access, Forge, ForgeError, PlannedReply, PublishOptions},
    report::Outcome,
    text,
};

const USAGE: &str = "the commands are `/review`, `/review ask QUESTION`, \
    `/review dismiss [ID] [wrong|accepted] REASON` and `/review restore ID`";
/// Past these, a refusal is silent, so that nobody can make us flood the page.
const MAX_REFUSALS_EACH: usize = 3;
const MAX_REFUSALS: usize = 50;
/// How many people's access is looked up in a run, at a request each. The others wait for the next.
const MAX_PEOPLE: usize = 20;
const MAX_ANSWER_CHARS: usize = 10_000;

/// The commands on a pull request that have had no answer.
///
/// Read it before a run, review with [`force`](crate::Settings::force) if it
/// [asks for that](Self::forces), publish [`answering`](PublishOptions::answering) it, and
/// then [`reply`](Self::reply). Runs on one pull request must not overlap.
#[derive(Debug, Default)]
pub struct Inbox {
    open: Vec<Open>,
    is_stalled: bool,
    warnings: Vec<String>,
}

#[derive(Debug)]
struct Open {
    comment: String,
    by: String,
    thread: Option<String>,
    wish: Wish,
}

#[derive(Debug)]
enum Wish {
    Review,
    Question(String, Option<Box<Finding>>),
    Refused(String),
    /// The author has dismissed the finding with this id. Whether they may depends on the policy.
    OwnDismissal(String, Severity),
}

impl Inbox {
    /// How many reviews and answers one pull request gets on request, by default.
    pub const CAP: usize = 20;

    /// Finds the open commands. Past `cap` reviews and answers in all, further ones are refused.
    pub async fn read(forge: &dyn Forge, cap: usize) -> Result<Self, ForgeError> {
        let limits = forge.limits();
        let history = forge.history().await?;
        let mut inbox = Self { is_stalled: is_stalled(&history), ..Self::default() };
        if let Some(failure) = &history.failure {
            inbox.warnings.push(format!("commands in comments could not be read: {failure}"));
            return Ok(inbox);
        }
        let (mut handled, mut access) = (Handled::of(&history), HashMap::new());
        let mut comments = Vec::from_iter(history.conversation());
        comments.sort_by_key(|(comment, _)| &comment.created_at);
        let mut restores = Vec::from_iter(history.ordered(false));
        restores.sort();
        let last_restores = HashMap::<_, _>::from_iter(restores);
        for (comment, thread) in comments {
            let (Some(command), Some(by)) = (command(&history, comment, thread), &comment.author)
            else {
                continue;
            };
            if handled.comments.contains(&comment.id) {
                continue;
            }
            let needs_access = history.author.as_ref() != Some(by)
                || matches!(command, Some(Command::Dismiss(_) | Command::Restore(_)));
            if needs_access && !access.contains_key(by) && access.len() < MAX_PEOPLE {
                let found = forge.access(by).await.inspect_err(|error| {
                    inbox.warnings.push(format!(
                        "a command by {by} waits, as their access is unknown: {error}"
                    ))
                });
                access.insert(by, found.ok());
            }
            let access = match access.get(by) {
                _ if !needs_access => Access::None,
                Some(&Some(access)) => access,
                _ => continue,
            };
            let can_write = access >= Access::Write;
            let refused = |why: &str| Wish::Refused(why.into());
            let tag = thread.and_then(|thread| thread.tag.as_ref());
            let wish = match command {
                // A refusal would undo a command that has already taken effect.
                Some(Command::Dismiss(_) | Command::Restore(_))
                    if history.has_recorded(comment) =>
                {
                    continue;
                }
                _ if comment.is_altered && !matches!(command, Some(Command::Restore(_))) => {
                    refused("someone else may have edited that comment; write a new one")
                }
                Some(Command::Dismiss(_)) if !can_write => refused("dismissing takes write access"),
                Some(Command::Restore(_)) if !can_write => refused("restoring takes write access"),
                Some(command @ (Command::Dismiss(rest) | Command::Restore(rest))) => {
                    let is_own = matches!(command, Command::Dismiss(_))
                        && history.is_author(by)
                        && access < Access::Admin;
                    match history.target(rest, comment, tag).0 {
                        None => refused(
                            "it names no finding of ours. Reply in the finding's thread, or give its id",
                        ),
                        Some(Target::Finding(id, severity))
                            if is_own && last_restores.get(&id) < Some(&comment.created_at) =>
                        {
                            Wish::OwnDismissal(id, severity)
                        }
                        // Every run applies it, so there is nothing to mark as handled.
                        Some(_) => continue,
                    }
                }
                _ if !can_write && history.author.as_ref() != Some(by) => {
                    refused("only the author and people with write access can ask")
                }
                None | Some(Command::Ask("")) => refused(USAGE),
                _ if handled.served >= cap => refused(&format!(
                    "this pull request has had its {}",
                    text::count(cap, "request")
                )),
                Some(Command::Review) => Wish::Review,
                Some(Command::Ask(question)) => {
                    let mut findings =
                        history.entries(|_, _| true).into_iter().map(|entry| entry.finding);
                    let about = findings.find(|it| tag.is_some_and(|tag| tag.id == it.id));
                    Wish::Question(question.into(), about.map(Box::new))
                }
            };
            if handled.admits(&wish, by) {
                let thread = thread.filter(|_| limits.manages_threads).map(|it| it.id.clone());
                inbox.open.push(Open { comment: comment.id.clone(), by: by.clone(), thread, wish });
            }
        }
        Ok(inbox)
    }

    /// Whether somebody has asked for a fresh review.
    pub fn forces(&self) -> bool {
        self.reviews().next().is_some()
    }

    /// Whether a run that a comment started should review. A whole review is repeated for nothing,
    /// but one that was blocked costs again, so that takes a `/review` from someone who may give it.
    pub fn calls_for_a_review(&self) -> bool {
        !self.is_stalled || self.forces()
    }

    /// Answers each question through `review`, and tells each refusal. A `/review` that no posted
    /// review has answered is told the `outcome`. Returns what went wrong; a later run tries again.
    pub async fn reply(
        &self,
        forge: &dyn Forge,
        review: &Review,
        outcome: Option<&Outcome>,
    ) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if let Err(error) = self.reply_to_all(forge, review, outcome).await {
            warnings.push(format!("a command in a comment was not answered: {error}"));
        }
        warnings
    }

    async fn reply_to_all(
        &self,
        forge: &dyn Forge,
        review: &Review,
        outcome: Option<&Outcome>,
    ) -> Result<(), ForgeError> {
        let history = if self.open.is_empty() { return Ok(()) } else { forge.history().await? };
        let handled = Handled::of(&history).comments;
        let open = self
            .open
            .iter()
            .filter(|it| history.failure.is_none() && !handled.contains(&it.comment));
        for Open { comment, by, thread, wish } in open {
            let mut note = ReplyMarker::Answered { comment: comment.clone() };
            let said = match (wish, outcome) {
                (Wish::OwnDismissal(id, severity), Some(outcome))
                    if outcome
                        .findings
                        .iter()
                        .any(|it| it.id == *id && it.severity <= *severity)
                        && outcome.blocker.is_none() =>
                {
                    note = ReplyMarker::Refused { comment: comment.clone(), by: by.clone() };
                    format!(
                        "That was not done: the author cannot dismiss a {severity} finding. Another person with write access can, and so can an admin."
                    )
                }
                (Wish::Review, None) | (Wish::OwnDismissal(..), _) => continue,
                (Wish::Review, Some(outcome)) => text::markdown_line(&outcome.headline(), 300),
                (Wish::Question(question, about), _) => {
                    answer(review, question, about.as_deref()).await
                }
                (Wish::Refused(why), _) => {
                    note = ReplyMarker::Refused { comment: comment.clone(), by: by.clone() };
                    format!("That was not done: {why}.")
                }
            };
            let to = if thread.is_none() {
                format!("To {}:\n\n", text::code_span(by))
            } else {
                String::new()
            };
            let reply =
                PlannedReply { thread: thread.clone(), body: marker::noted(&note, &(to + &said)) };
            publish::reply_once(forge, review.clock(), &reply).await?;
        }
        Ok(())
    }

    fn reviews(&self) -> impl Iterator<Item = &String> {
        self.open.iter().filter(|it| matches!(it.wish, Wish::Review)).map(|it| &it.comment)
    }
}

impl PublishOptions {
    /// Has the review stand as the answer to the `/review` comments in `inbox`.
    pub fn answering(mut self, inbox: &Inbox) -> Self {
        self.answers = inbox.reviews().cloned().collect();
        self
    }
}

/// What our markers say. Counting these, and not people's comments, keeps a deletion from lifting a cap.
#[derive(Default)]
struct Handled {
    comments: HashSet<String>,
    served: usize,
    refused: Vec<String>,
}

impl Handled {
    fn of(history: &History) -> Self {
        let mut handled = Self::default();
        let mut served = Vec::from_iter(history.records().flat_map(|(_, it)| it.answers.clone()));
        for note in history.notes() {
            match note {
                ReplyMarker::Answered { comment } => served.push(comment),
                ReplyMarker::Refused { comment, by } => {
                    handled.comments.insert(comment);
                    handled.refused.push(by);
                }
                ReplyMarker::Closed {} | ReplyMarker::Blocked { .. } => {}
            }
        }
        handled.served = served.len();
        handled.comments.extend(served);
        handled
    }

    /// Counts `wish`, unless it is one refusal too many.
    fn admits(&mut self, wish: &Wish, by: &str) -> bool {
        if matches!(wish, Wish::Review | Wish::Question(..)) {
            self.served += 1;
            return true;
        }
        let theirs = self.refused.iter().filter(|refused| *refused == by).count();
        let has_room = theirs < MAX_REFUSALS_EACH && self.refused.len() < MAX_REFUSALS;
        self.refused.extend((has_room && matches!(wish, Wish::Refused(_))).then(|| by.into()));
        has_room
    }
}

/// What `comment` asks, if it is a person's and is meant for us. `Some(None)` is no known command.
fn command<'a>(
    history: &History,
    comment: &'a Comment,
    thread: Option<&PostedThread>,
) -> Option<Option<Command<'a>>> {
    if comment.is_bot || comment.id.is_empty() || marker::is_marked(&comment.body) {
        return None;
    }
    let is_our_thread = thread.is_some_and(|thread| thread.tag.is_some());
    match Command::arguments(&comment.body) {
        Some(_) => Some(Command::parse(&comment.body)),
        None => (is_our_thread && mentions(&comment.body, history.login.as_deref()?))
            .then_some(Some(Command::Ask(&comment.body))),
    }
}

/// A mention in a quotation is somebody else's.
fn mentions(body: &str, login: &str) -> bool {
    let name = login.trim_end_matches("[bot]");
    let lines = body.lines().filter(|line| !line.trim_start().starts_with('>'));
    let mut words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"@-_/".contains(c)));
    words.any(|word| word.strip_prefix('@').is_some_and(|word| word.eq_ignore_ascii_case(name)))
}

/// Whether the head's last review was blocked.
fn is_stalled(history: &History) -> bool {
    history.position.as_ref().and_then(|it| history.last_result(&it.head))
        == Some(LastResult::Blocked)
}

async fn answer(review: &Review, question: &str, about: Option<&Finding>) -> String {
    let inert =
        |said: &str| text::for_markdown(&text::shorten(&text::visible(said), MAX_ANSWER_CHARS));
    match review.ask(question, about).await {
        Ok(said) => format!("{}\n\n<sub>An answer changes no verdict.</sub>", inert(&said.text)),
        Err(error) => format!("That was not done: {}", inert(&error.to_string())),
    }
}
