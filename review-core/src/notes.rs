//! Collects the problems that are reported without stopping a review.

/// Problems that did not stop the review.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// Warnings to show to the user.
    pub(crate) warnings: Vec<String>,
    /// Messages that each name an input or a feature that the review had to do without.
    pub(crate) degraded: Vec<String>,
}

impl Notes {
    /// Records that the review had to do without something. The message is also added as a warning.
    pub(crate) fn degrade(&mut self, message: String) {
        self.warnings.push(message.clone());
        self.degraded.push(message);
    }

    pub(crate) fn extend(&mut self, more: Self) {
        self.warnings.extend(more.warnings);
        self.degraded.extend(more.degraded);
    }
}
