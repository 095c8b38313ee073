//! A finding for people. Markdown reports and every forge render it here.

use crate::{
    finding::Finding,
    text::{self, fenced, for_markdown, shorten},
};

/// How a finding's Markdown is to be laid out.
#[derive(Clone, Copy)]
pub(crate) struct Style<'a> {
    /// The size of the page that it is on. Its texts are cut so that it takes about half, at worst.
    pub(crate) room: usize,
    /// Whether to quote the code, which a comment on its lines need not.
    pub(crate) with_code: bool,
    /// The info string of a suggestion's fence, if the forge can commit one from where it stands.
    pub(crate) offer: Option<&'a str>,
}

impl Finding {
    /// The labelled facts that a report for people shows under the body.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let mut details = Vec::new();
        if let Some(assessment) = &self.assessment {
            details.extend(
                assessment.impact_scope.map(|scope| ("Impact scope", scope.as_str().into())),
            );
            details.push(("Verified assumptions", assessment.verified_assumptions.join("; ")));
            details.push(("Unverified assumptions", assessment.unverified_assumptions.join("; ")));
            details.extend(assessment.why.clone().map(|why| ("Why it matters", why)));
            details.extend(assessment.fix.clone().map(|fix| ("Suggested fix", fix)));
        }
        details.extend(
            self.missing_verification.clone().map(|missing| ("Missing verification", missing)),
        );
        details.extend(self.verified.clone().map(|evidence| match self.missing_verification {
            Some(_) => ("A verifier checked", evidence),
            None => ("Confirmed by a verifier", evidence),
        }));
        details.extend(self.reworded().map(|other| match other.location() {
            here if here == self.location() => ("Also reported as", other.body),
            elsewhere => ("Also reported as", format!("{elsewhere}: {}", other.body)),
        }));
        details.retain(|(_, detail)| !detail.is_empty());
        details
    }

    /// What it says, as inert Markdown: its body, its code, its suggestion and its details.
    pub(crate) fn explanation(&self, Style { room, with_code, offer }: Style<'_>) -> String {
        let mut blocks = vec![for_markdown(&shorten(&text::visible(&self.body), room / 16))];
        blocks.extend(
            self.code
                .iter()
                .filter(|_| with_code)
                .map(|code| text::code_block(&text::defuse(code))),
        );
        match (self.suggestion.as_deref().filter(|code| code.len() <= room / 32), offer) {
            // A forge commits a suggestion as it stands, so it is offered only if it needs no defusing.
            (Some(code), Some(info)) if is_harmless(code) => blocks.push(fenced(info, code)),
            (Some(code), _) if !code.trim().is_empty() => {
                blocks.push(format!("Replace with:\n\n{}", text::code_block(&text::defuse(code))))
            }
            _ => {}
        }
        let details = self.details();
        let share = room / 16 / details.len().max(4);
        let details = details
            .iter()
            .map(|(label, detail)| format!("- {label}: {}\n", text::markdown_line(detail, share)));
        blocks.push(details.collect());
        let blocks = blocks.iter().map(|block| block.trim_end()).filter(|block| !block.is_empty());
        blocks.collect::<Vec<_>>().join("\n\n")
    }
}

/// `markdown` about `findings` that are `low`, in a block that a reader has to open.
pub(crate) fn folded(findings: usize, markdown: &str) -> String {
    let summary = text::count(findings, "low finding");
    format!("<details>\n<summary>{summary}</summary>\n\n{}\n\n</details>\n", markdown.trim())
}

/// Whether `code` can be posted as it is. A fence is no defence, as bots read a comment's source.
pub(super) fn is_harmless(code: &str) -> bool {
    let mentions =
        code.split('@').skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_alphanumeric()));
    !mentions
        && !code.contains("<!--")
        && !code.lines().any(text::is_slash_command)
        && text::for_terminal(code) == code
}
