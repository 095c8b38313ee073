//! What a forge can take, and how long to wait for it.

use std::time::Duration;

use super::ForgeErrorKind;

/// What a [`Forge`](super::Forge) can take. The default sizes are GitHub's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// What a review calls it.
    pub name: &'static str,
    /// The largest body of a review or a comment.
    pub max_body_bytes: usize,
    /// The most inline comments in one review.
    pub max_comments: usize,
    /// Whether a comment can span lines, and offer to replace them.
    pub has_suggestions: bool,
    /// Whether a suggestion has to say how many lines above its comment it replaces.
    pub counts_suggested_lines: bool,
    /// Whether posting a review also publishes whatever the account has pending.
    pub publishes_pending: bool,
    /// Whether a thread can be replied in and resolved. If not, answers go on the pull request.
    pub manages_threads: bool,
    /// Whether a review can be [edited](super::Forge::edit_review), and so folded away.
    pub edits_reviews: bool,
    /// Whether a check can be [marked as running](super::Forge::start_check).
    pub starts_checks: bool,
    /// The unit of every wait that the forge does not dictate.
    pub pause: Duration,
    /// The longest wait for a rate limit to pass.
    pub patience: Duration,
}

impl Limits {
    /// How long to wait before trying a call again, after it has failed `failures` times and last
    /// with `kind`. `None` if waiting does not help, or if a rate limit outlasts the `patience`.
    pub fn retry_delay(&self, kind: ForgeErrorKind, failures: u32) -> Option<Duration> {
        match kind {
            ForgeErrorKind::RateLimited(asked) if asked <= self.patience => {
                Some(asked.saturating_mul(failures).min(self.patience))
            }
            ForgeErrorKind::Unreachable | ForgeErrorKind::Unanswered => {
                Some(self.pause.saturating_mul(failures))
            }
            _ => None,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            name: "the forge",
            max_body_bytes: 65_000,
            // No more, because larger batches have met server errors and secondary rate limits.
            max_comments: 40,
            has_suggestions: true,
            counts_suggested_lines: false,
            publishes_pending: false,
            manages_threads: true,
            edits_reviews: true,
            starts_checks: false,
            pause: Duration::from_secs(1),
            patience: Duration::from_secs(5 * 60),
        }
    }
}
