//! Reads and answers the `/review` commands in a pull request's comments. Start with [`Inbox`].
//!
//! When our bot answers a command, it stores the comment's id in a marker, which is a hidden line in the
//! answer. A command is open until a marker has its id. Any run can therefore answer every open command,
//! and each command is handled once, even if a webhook event is lost or delivered twice.

use std::collections::{HashMap, HashSet};

use crate::{
    finding::{Finding, Severity},
    flow::{AskError, Review},
    ledger::{
        Command, Comment, History, LastResult, PostedThread, ReplyWork, Spending, Target,
        marker::{self, ReplyMarker},
    },
    publish::{self, Access, Forge, ForgeError, PlannedReply, PublishOptions},
    report::Outcome,
    text,
};

/// The reason that a refusal gives for an unknown command, or for `/review ask` without a question.
const USAGE: &str = "the commands are `/review`, `/review ask QUESTION`, \
    `/review dismiss [ID] [wrong|accepted] REASON` and `/review restore ID`";
/// The maximum number of refusals (replies that say why a command was not carried out) that one person gets
/// on a pull request. Further commands are refused without a reply, so that nobody can make our bot flood the
/// pull request.
const MAX_REFUSALS_PER_PERSON: usize = 3;
/// The maximum number of refusals that are posted on a pull request in total.
const MAX_REFUSALS: usize = 50;
/// The maximum number of people whose repository permissions are looked up in one run. Each lookup costs a
/// request. Commands by other people stay open for the next run.
const MAX_ACCESS_LOOKUPS: usize = 20;
/// A model's answer to a question is shortened to this many characters before it is posted.
const MAX_ANSWER_CHARS: usize = 10_000;

/// The commands on a pull request that have not been answered yet.
///
/// Use an inbox in these steps:
///
/// 1. Call [`read`](Self::read) before the run.
/// 2. Run the review. Set [`force`](crate::Settings::force) if [`forces`](Self::forces) returns true.
/// 3. Publish the outcome with [`PublishOptions::answering`].
/// 4. Call [`reply`](Self::reply).
///
/// Runs on the same pull request must not overlap.
#[derive(Debug, Default)]
pub struct Inbox {
    open: Vec<OpenCommand>,
    /// Whether the last review of the pull request's head commit was blocked (could not be completed).
    was_blocked: bool,
    warnings: Vec<String>,
}

/// A command that has not been answered yet.
#[derive(Debug)]
struct OpenCommand {
    /// The id of the comment that contains the command.
    comment: String,
    /// The login of the comment's author.
    by: String,
    /// The id of the thread to answer in, or `None` to answer on the pull request itself.
    thread: Option<String>,
    action: Action,
}

/// What to do in response to a command.
#[derive(Debug)]
enum Action {
    /// Run a new review.
    Review,
    /// Answer this question. If it was asked in the thread of a finding, the second field is that finding.
    Question(String, Option<Box<Finding>>),
    /// Reply that the command is refused, for this reason.
    Refused(String),
    /// The pull request's author has dismissed the finding with this id and severity. Whether an author may
    /// do so depends on `author_cannot_dismiss`, which only the review applies. A refusal is therefore posted
    /// afterwards, if the review still counts the finding.
    AuthorDismissal(String, Severity),
}

impl Inbox {
    /// The default limit on the number of reviews and answers that people can request on one pull request.
    pub const CAP: usize = 20;

    /// Reads the pull request's comments, and returns the open commands. Once the pull request has had
    /// `cap` requested reviews and answers in total, further requests are refused.
    pub async fn read(forge: &dyn Forge, cap: usize) -> Result<Self, ForgeError> {
        let limits = forge.limits();
        let history = forge.history().await?;
        let mut inbox = Self { was_blocked: was_blocked(&history), ..Self::default() };
        if let Some(failure) = &history.failure {
            inbox.warnings.push(format!("commands in comments could not be read: {failure}"));
            return Ok(inbox);
        }
        let (mut handled, mut access) = (Handled::of(&history), HashMap::new());
        let mut comments = Vec::from_iter(history.all_comments());
        comments.sort_by_key(|(comment, _)| &comment.created_at);
        let mut restores = Vec::from_iter(history.requested_ids(false));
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
            let needs_access = !history.is_author(by)
                || matches!(command, Some(Command::Dismiss(_) | Command::Restore(_)));
            if needs_access && !access.contains_key(by) && access.len() < MAX_ACCESS_LOOKUPS {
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
            let refused = |why: &str| Action::Refused(why.into());
            let tag = thread.and_then(|thread| thread.tag.as_ref());
            let action = match command {
                // An earlier review has applied this command, and noted that in a marker (a hidden line in
                // our bot's comment). Refusing the command now would undo its effect.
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
                    let is_by_author = matches!(command, Command::Dismiss(_))
                        && history.is_author(by)
                        && access < Access::Admin;
                    match history.target(rest, comment, tag).0 {
                        None => refused(
                            "it names no finding of ours. Reply in the finding's thread, or give at least the first four characters of its id, and more if another id starts the same way",
                        ),
                        Some(Target::Finding(id, severity))
                            if is_by_author
                                && last_restores.get(&id) < Some(&comment.created_at) =>
                        {
                            Action::AuthorDismissal(id, severity)
                        }
                        // A valid dismissal or restore needs no reply, because every run applies it when
                        // reading the pull request's review history.
                        Some(_) => continue,
                    }
                }
                _ if !can_write && !history.is_author(by) => {
                    refused("only the author and people with write access can ask")
                }
                None | Some(Command::Ask("")) => refused(USAGE),
                _ if handled.served >= cap => refused(&format!(
                    "this pull request has had its {}",
                    text::count(cap, "request")
                )),
                Some(Command::Review) => Action::Review,
                Some(Command::Ask(question)) => {
                    let mut findings =
                        history.entries(|_, _| true).into_iter().map(|entry| entry.finding);
                    let about = findings.find(|it| tag.is_some_and(|tag| tag.id == it.id));
                    Action::Question(question.into(), about.map(Box::new))
                }
            };
            if handled.try_count(&action, by) {
                let thread = thread.filter(|_| limits.manages_threads).map(|it| it.id.clone());
                inbox.open.push(OpenCommand {
                    comment: comment.id.clone(),
                    by: by.clone(),
                    thread,
                    action,
                });
            }
        }
        Ok(inbox)
    }

    /// Returns whether someone has asked for a new review with `/review`. If so, the run should set
    /// [`force`](crate::Settings::force), so that it does not reuse an earlier verdict.
    pub fn forces(&self) -> bool {
        self.reviews().next().is_some()
    }

    /// Returns whether a run that was started by a comment should review the change.
    ///
    /// This is normally true, because reusing a complete review costs nothing. If the last review of the head
    /// commit was blocked (could not be completed), another attempt would call the model again. The result is
    /// then true only if an authorised person has commented `/review`.
    pub fn calls_for_a_review(&self) -> bool {
        !self.was_blocked || self.forces()
    }

    /// Replies to the open commands. Questions are answered with the reviewer of `review`, and refused
    /// commands get the reason. A `/review` command is normally answered by posting the review. If none was
    /// posted, the reply to the command is the one-line headline of `outcome`.
    ///
    /// Returns warnings about anything that failed. A later run retries the commands that are still open.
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
        // A run that posted neither a review nor a notice of its blocker is recorded in its first reply.
        let mut unrecorded_run =
            outcome.map(Outcome::run_record).filter(|run| !history.has_run(run));
        for OpenCommand { comment, by, thread, action } in open {
            let answered =
                |work| ReplyMarker::Answered { comment: comment.clone(), work: Some(work) };
            let refused = || ReplyMarker::Refused { comment: comment.clone(), by: by.clone() };
            let (reply_marker, response) = match (action, outcome) {
                (Action::AuthorDismissal(id, severity), Some(outcome))
                    if outcome
                        .findings
                        .iter()
                        .any(|it| it.id == *id && it.severity <= *severity)
                        && outcome.blocker.is_none() =>
                {
                    let response = format!(
                        "That was not done: the author cannot dismiss a {severity} finding. Another person with write access can, and so can an admin."
                    );
                    (refused(), response)
                }
                (Action::Review, None) | (Action::AuthorDismissal(..), _) => continue,
                (Action::Review, Some(outcome)) => {
                    let work =
                        unrecorded_run.take().map_or(ReplyWork::RecordedElsewhere, ReplyWork::Run);
                    (answered(work), text::markdown_line(&outcome.headline(), 300))
                }
                (Action::Question(question, about), _) => {
                    let (response, spending) = answer(review, question, about.as_deref()).await;
                    (answered(ReplyWork::Question(spending)), response)
                }
                (Action::Refused(why), _) => (refused(), format!("That was not done: {why}.")),
            };
            let to = if thread.is_none() {
                format!("To {}:\n\n", text::code_span(by))
            } else {
                String::new()
            };
            let reply = PlannedReply {
                thread: thread.clone(),
                body: marker::with_marker(&reply_marker, &(to + &response)),
            };
            publish::reply_once(forge, review.clock(), &reply).await?;
        }
        Ok(())
    }

    /// Returns the ids of the comments that ask for a new review.
    fn reviews(&self) -> impl Iterator<Item = &String> {
        self.open.iter().filter(|it| matches!(it.action, Action::Review)).map(|it| &it.comment)
    }
}

impl PublishOptions {
    /// Records the published review as the answer to the `/review` comments in `inbox`, so that they get no
    /// separate reply.
    pub fn answering(mut self, inbox: &Inbox) -> Self {
        self.answers = inbox.reviews().cloned().collect();
        self
    }
}

/// The commands that have been answered or refused, according to the markers (hidden lines) in our bot's
/// comments. The limits on requests and refusals are counted from the markers, so that people cannot reset a
/// limit by deleting their comments.
#[derive(Default)]
struct Handled {
    /// The ids of the comments that were answered or refused.
    comments: HashSet<String>,
    /// The number of reviews and answers that were given on request.
    served: usize,
    /// The commenter's login for each refusal.
    refused: Vec<String>,
}

impl Handled {
    fn of(history: &History) -> Self {
        let mut handled = Self::default();
        let mut served = Vec::from_iter(history.records().flat_map(|(_, it)| it.answers.clone()));
        for reply_marker in history.reply_markers() {
            match reply_marker {
                ReplyMarker::Answered { comment, .. } => served.push(comment),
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

    /// Counts `action` towards the limits on requests and refusals, and returns whether to carry it out.
    /// Returns false only if the action could post a refusal and a limit on refusals has been reached.
    fn try_count(&mut self, action: &Action, by: &str) -> bool {
        if matches!(action, Action::Review | Action::Question(..)) {
            self.served += 1;
            return true;
        }
        let theirs = self.refused.iter().filter(|refused| *refused == by).count();
        let is_within_limits =
            theirs < MAX_REFUSALS_PER_PERSON && self.refused.len() < MAX_REFUSALS;
        self.refused
            .extend((is_within_limits && matches!(action, Action::Refused(_))).then(|| by.into()));
        is_within_limits
    }
}

/// Parses the command in `comment`. Returns `None` if a bot wrote the comment, or if it is not addressed to
/// our bot. Returns `Some(None)` if `/review` is followed by an unknown command. A mention of our bot in
/// one of its own threads is treated as a question.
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

/// Returns whether `body` mentions `@login`. Quoted lines are ignored, because someone else wrote them.
fn mentions(body: &str, login: &str) -> bool {
    let name = login.trim_end_matches("[bot]");
    let lines = body.lines().filter(|line| !line.trim_start().starts_with('>'));
    let mut words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"@-_/".contains(c)));
    words.any(|word| word.strip_prefix('@').is_some_and(|word| word.eq_ignore_ascii_case(name)))
}

/// Returns whether the last review of the pull request's head commit was blocked or incomplete, so that
/// its verdict cannot be reused.
fn was_blocked(history: &History) -> bool {
    let result = history.position.as_ref().and_then(|it| history.last_result(&it.head));
    matches!(result, Some(LastResult::Blocked | LastResult::PassedInPart))
}

/// Asks the reviewer `question`, and returns the answer or the error as Markdown that is safe to post. Also
/// returns what the answer cost.
async fn answer(review: &Review, question: &str, about: Option<&Finding>) -> (String, Spending) {
    let escape = |response: &str| {
        text::for_markdown(&text::shorten(&text::visible(response), MAX_ANSWER_CHARS))
    };
    match review.ask(question, about).await {
        Ok(response) => (
            format!("{}\n\n<sub>An answer changes no verdict.</sub>", escape(&response.text)),
            Spending::of_one_call(response.usage),
        ),
        Err(error) => {
            let may_have_called = matches!(error, AskError::Blocked(_));
            let spending = if may_have_called { Spending::unknown() } else { Spending::default() };
            (format!("That was not done: {}", escape(&error.to_string())), spending)
        }
    }
}
