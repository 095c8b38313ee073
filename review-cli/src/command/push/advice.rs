//! Composes the advice that the pre-push hook prints after a review.

use crate::app::Config;
use review_core::Outcome;

use crate::command::exit::BLOCKED;

pub(super) const BYPASS_ADVICE: &str = "To push without a review, run `git push --no-verify`.";
/// The exit code for a review that failed because of its findings.
const NEEDS_FIXES: u8 = 1;

const FINDINGS_ADVICE: &str = "\
the push was stopped because of the findings above. Each has an ID.
  To read one in full:      review show ID
  To fix it:                edit the code or run `review apply ID`, then commit and push again
  If it should not count:   review dismiss ID --reason \"WHY\", then push again
  To push without a review: git push --no-verify";

/// Returns the notes to print after the `outcomes` of a push to `url`.
pub(super) fn next_steps(outcomes: &[Outcome], url: Option<&str>, config: &Config) -> Vec<String> {
    let has_exit_code = |code| outcomes.iter().any(|outcome| outcome.exit_code() == code);
    let mut notes = Vec::new();
    if has_exit_code(NEEDS_FIXES) {
        notes.push(FINDINGS_ADVICE.into());
    }
    if has_exit_code(BLOCKED) {
        notes.push(blocked_advice(outcomes));
    }
    if notes.is_empty() && url.is_some_and(is_ssh) {
        notes.extend(ssh_timeout_advice(outcomes, config));
    }
    notes
}

/// Removes the advice to use `--resume` from the report of an unfinished review, because `git push` has no
/// such option.
pub(super) fn remove_resume_hint(outcome: &mut Outcome) {
    if let Some(blocker) = &mut outcome.blocker {
        let lines = blocker.message.lines().filter(|line| !line.starts_with("Answers kept: "));
        blocker.message = Vec::from_iter(lines).join("\n");
    }
}

/// Returns the advice for a push that was stopped because a review did not finish.
fn blocked_advice(outcomes: &[Outcome]) -> String {
    let mut blockers = outcomes.iter().filter_map(|outcome| outcome.blocker.as_ref());
    let remedy = match blockers.all(|blocker| blocker.retryable) {
        true => "The cause above may be temporary, so push again in a while.",
        false => {
            "Correct the cause above, and push again. To change the hook's reviewer or options, run \
             `review init --hook` with the new ones."
        }
    };
    format!("the push was stopped because the review did not finish. {remedy} {BYPASS_ADVICE}")
}

/// Returns advice for a push over SSH whose review passed, if the review called a model and so may have been
/// slow.
///
/// Git connects before it runs the hook, and a server may close an SSH session that is idle for a few
/// minutes. Git then exits without an error message. The hook cannot detect this in advance.
fn ssh_timeout_advice(outcomes: &[Outcome], config: &Config) -> Option<String> {
    let called_a_model = |outcome: &Outcome| outcome.roles.iter().any(|role| role.answers > 0);
    let model_reviews = Vec::from_iter(outcomes.iter().filter(|outcome| called_a_model(outcome)));
    let is_reusable =
        config.options.record.is_none() && model_reviews.iter().all(|it| it.is_whole());
    let remedy = match is_reusable {
        true => "push again; this verdict is reused at no cost",
        false => "run `git push --no-verify`, because this verdict cannot be reused",
    };
    (!model_reviews.is_empty()).then(|| {
        format!("if the SSH connection closed during the review and the push fails, {remedy}")
    })
}

/// Returns whether git connects to `url` by SSH, as it does for `ssh://host/path` and `user@host:path`.
pub(super) fn is_ssh(url: &str) -> bool {
    match url.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => scheme.split('+').any(|it| it == "ssh"),
        // Exclude Windows drives (`C:path`), local paths and remote helpers (`helper::address`).
        Some((host, rest)) => host.len() > 1 && !host.contains('/') && !rest.starts_with(':'),
        None => false,
    }
}
