//! What the pre-push hook tells the user to do next.

use crate::app::Config;
use review_core::Outcome;

use crate::command::exit::BLOCKED;

pub(super) const BYPASS: &str = "To push without a review, run `git push --no-verify`.";
const NEEDS_FIXES: u8 = 1;

const AFTER_FINDINGS: &str = "\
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
        notes.push(AFTER_FINDINGS.into());
    }
    if has_exit_code(BLOCKED) {
        notes.push(after_a_block(outcomes));
    }
    if notes.is_empty() && url.is_some_and(is_ssh) {
        notes.extend(after_a_pass_over_ssh(outcomes, config));
    }
    notes
}

/// Takes the advice to add `--resume` out of a blocked report, because `git push` has no such option.
pub(super) fn remove_resume_hint(outcome: &mut Outcome) {
    if let Some(blocker) = &mut outcome.blocker {
        let lines = blocker.message.lines().filter(|line| !line.starts_with("Answers kept: "));
        blocker.message = Vec::from_iter(lines).join("\n");
    }
}

fn after_a_block(outcomes: &[Outcome]) -> String {
    let mut blockers = outcomes.iter().filter_map(|outcome| outcome.blocker.as_ref());
    let remedy = match blockers.all(|blocker| blocker.retryable) {
        true => "The cause above may be temporary, so push again in a while.",
        false => {
            "Correct the cause above, and push again. To change the hook's reviewer or options, run \
             `review init --hook` with the new ones."
        }
    };
    format!("the push was stopped because the review did not finish. {remedy} {BYPASS}")
}

/// Git connects before it runs the hook, and a server may close an SSH session that is idle for some
/// minutes. Git then exits without a message of its own, and the hook cannot see that coming.
fn after_a_pass_over_ssh(outcomes: &[Outcome], config: &Config) -> Option<String> {
    let was_slow = |outcome: &Outcome| outcome.roles.iter().any(|role| role.answers > 0);
    let slow = Vec::from_iter(outcomes.iter().filter(|outcome| was_slow(outcome)));
    let is_kept = config.options.record.is_none() && slow.iter().all(|it| it.is_whole());
    let remedy = match is_kept {
        true => "push again; this verdict is reused at no cost",
        false => "run `git push --no-verify`, because this verdict cannot be reused",
    };
    (!slow.is_empty()).then(|| {
        format!("if the SSH connection closed during the review and the push fails, {remedy}")
    })
}

/// Whether git reaches `url` by SSH, as with `ssh://host/path` and `user@host:path`.
fn is_ssh(url: &str) -> bool {
    match url.split_once(':') {
        Some((scheme, rest)) if rest.starts_with("//") => scheme.split('+').any(|it| it == "ssh"),
        // One letter is a Windows drive, and a second colon follows the name of a remote helper.
        Some((host, rest)) => host.len() > 1 && !host.contains('/') && !rest.starts_with(':'),
        None => false,
    }
}
