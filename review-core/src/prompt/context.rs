//! Renders the information that precedes the diff in a prompt, such as the title, the commits and the review
//! threads. Wherever something is shortened or left out, the prompt says so.

use std::{collections::HashMap, fmt::Write as _};

use super::{SyntaxContext, fence_as_data, incremental, listing};
use crate::{
    change::{CommitId, Document, Hunk, Issue, Line, Thread},
    finding::{Dismissal, Finding},
    ledger::IncrementalReview,
    report::Omitted,
    secrets::Masking,
    source::Change,
    text::{count, cut},
    view::View,
};

/// The maximum number of review threads in a prompt, and also the maximum number of dismissed findings.
const MAX_THREADS: usize = 20;
/// The maximum number of comments that are shown from one review thread.
const MAX_COMMENTS: usize = 10;
const MAX_COMMENT_CHARS: usize = 2000;
/// The maximum length of the change's description, such as the body of a pull request.
const MAX_DESCRIPTION_CHARS: usize = 10_000;
/// The maximum length of the description of an issue that the change closes.
const MAX_ISSUE_CHARS: usize = 6000;
const MAX_COMMITS: usize = 50;
/// The maximum length of a title, a commit message, a dismissed finding or a dismissal's reason.
const MAX_MESSAGE_CHARS: usize = 1000;
/// The maximum number of files that are named in the list of files left out of the diff.
pub(super) const MAX_LISTED_PATHS: usize = 100;
/// The maximum number of findings from linters and other checks that are shown for changed lines, and again
/// for unchanged lines.
const MAX_CHECK_FINDINGS: usize = 50;
const MAX_CHECK_FINDING_CHARS: usize = 200;

/// The inputs of a prompt's first section, which shows the change and information about it. The guidance (the
/// text that says what to look for) is deliberately not an input, so it cannot affect this section.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) change: &'a Change,
    /// Tells which files are excluded from the review. Review comments on an excluded file are left out of
    /// the prompt, because they may quote the file.
    pub(crate) view: &'a View,
    /// The issues that the change closes. This is empty if they would leave too little room for the diff.
    pub(crate) issues: &'a [Issue],
    pub(crate) documents: &'a [Document],
    /// A short summary of the changes to lockfiles.
    pub(crate) lockfiles: &'a str,
    /// The findings of the linters and other checks that the operator configured.
    pub(crate) check_findings: &'a [Finding],
    pub(crate) syntax_context: &'a SyntaxContext,
    /// Set if the review covers only the changes since an earlier review.
    pub(crate) incremental: Option<&'a IncrementalReview>,
}

impl Context<'_> {
    /// Returns one line for each changed file, stopping when the lines would exceed `max_bytes`.
    pub(super) fn files(&self, mut max_bytes: usize) -> Vec<String> {
        let lines = self.change.diff.files().iter().map(|file| {
            let is_carried = self.incremental.is_some_and(|it| it.carried.contains(file.path()));
            let mark = if is_carried { ", reviewed before" } else { "" };
            format!("{} ({}{mark})\n", file.path(), listing::status(file))
        });
        let fitting = |line: String| {
            max_bytes = max_bytes.checked_sub(line.len())?;
            Some(line)
        };
        lines.map_while(fitting).collect()
    }

    /// Renders the sections before the diff. `files` is the result of [`Self::files`]. The first `named`
    /// files in `omitted` are listed by name, and the rest are only counted. `lockfile_chars` limits the
    /// summary of the lockfiles. The edits since an earlier review may take up to `4 * lockfile_chars` bytes.
    pub(super) fn render(
        &self,
        files: &[String],
        lockfile_chars: usize,
        omitted: &[Omitted],
        named: usize,
    ) -> String {
        let named = named.min(MAX_LISTED_PATHS);
        let change = self.change;
        let mut out = String::from(include_str!("preamble.md"));
        let mut section = |heading: &str, content: &str, left_out: Option<String>| {
            if !content.trim().is_empty() {
                let _ = write!(out, "## {heading}\n\n{}\n", fence_as_data(content));
                out.extend(left_out.map(|what| format!("Not shown: {what}.\n\n")));
            }
        };
        let more = |total: usize, shown: usize, noun| {
            (total > shown).then(|| count(total - shown, &format!("more {noun}")))
        };

        section(
            "Changed files",
            &files.concat(),
            more(change.diff.files().len(), files.len(), "file"),
        );
        let names = [("base", &change.base_name), ("head", &change.head_name)];
        // A commit's id, unlike a branch's name, says nothing about the change.
        let names: String = names
            .iter()
            .filter_map(|(side, name)| Some((side, name.as_ref()?)))
            .filter(|(_, name)| name.parse::<CommitId>().is_err())
            .map(|(side, name)| format!("{side}: {name}\n"))
            .collect();
        section("Branches", &names, None);
        section(
            "Title",
            &mask_and_cut(change.title.as_deref().unwrap_or_default(), MAX_MESSAGE_CHARS),
            None,
        );
        section(
            "Description",
            &mask_and_cut(change.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION_CHARS),
            None,
        );

        let messages = change.commits.iter().map(|commit| commit.message.trim());
        let log = messages.filter(|message| !is_plain_merge(message)).take(MAX_COMMITS);
        let log =
            Vec::from_iter(log.map(|it| format!("- {}\n", mask_and_cut(it, MAX_MESSAGE_CHARS))));
        section(
            "Commits, newest first",
            &log.concat(),
            more(change.commits.len(), log.len(), "commit"),
        );

        let listed = omitted
            .iter()
            .take(named)
            .map(|omitted| format!("{}: {}\n", omitted.path, omitted.reason));
        section(
            "Changed, but left out of the diff",
            &listed.collect::<String>(),
            more(omitted.len(), named, "file"),
        );

        section(
            "What changed in the lockfiles",
            &mask_and_cut(self.lockfiles, lockfile_chars),
            None,
        );
        for document in self.documents {
            let name = document.name.rsplit(['/', '\\']).next().unwrap_or_default();
            let text = Masking::for_name(&name.to_ascii_lowercase()).text(&document.text);
            section(
                "Supporting document, which is not part of the change",
                &format!("{}\n\n{text}", document.name),
                None,
            );
        }

        let check_findings =
            self.check_findings.iter().filter(|finding| !self.view.hides(&finding.path));
        let (on_changed, on_unchanged): (Vec<_>, Vec<_>) =
            check_findings.partition(|finding| self.is_on_changed_lines(finding));
        for (heading, check_findings) in [
            ("Found by linters and other checks, and in the report already", on_changed),
            (
                "Found by linters on lines that did not change. Report one as a defect if the change caused it",
                on_unchanged,
            ),
        ] {
            let shown = check_findings.iter().take(MAX_CHECK_FINDINGS).map(|finding| {
                let body = mask_and_cut(&finding.body, MAX_CHECK_FINDING_CHARS).replace('\n', " ");
                format!("{} ({}): {body}\n", finding.location(), finding.role)
            });
            section(
                heading,
                &shown.collect::<String>(),
                more(check_findings.len(), MAX_CHECK_FINDINGS, "result"),
            );
        }

        let mut threads: Vec<_> =
            change.threads.iter().filter(|it| !self.view.hides(&it.path)).collect();
        threads.sort_by_key(|thread| (thread.resolved, thread.outdated));
        let shown = threads.iter().take(MAX_THREADS).map(|thread| render_thread(thread));
        section(
            "Earlier review threads",
            &shown.collect::<Vec<_>>().join("\n"),
            more(threads.len(), MAX_THREADS, "thread"),
        );
        let dismissed = self.dismissed();
        section(
            "Findings that a maintainer has dismissed, and why",
            &dismissed[..dismissed.len().min(MAX_THREADS)].concat(),
            more(dismissed.len(), MAX_THREADS, "dismissal"),
        );
        if !self.issues.is_empty() {
            out.push_str(include_str!("issues.md"));
            out.extend(self.issues.iter().map(render_issue));
        }
        out.extend(
            self.incremental
                .map(|incremental| incremental::render(incremental, 4 * lockfile_chars)),
        );
        out
    }

    /// Returns whether `finding` covers an added or removed line, or is about a changed file as a whole.
    fn is_on_changed_lines(&self, finding: &Finding) -> bool {
        let Some(file) = self.change.diff.file(&finding.path) else { return false };
        let Some(first) = finding.line else { return true };
        let last = finding.end_line.unwrap_or(first);
        let is_changed_line_of_finding = |line: Line<'_>| {
            line.is_changed()
                && line.number(finding.side).is_some_and(|it| (first..=last).contains(&it))
        };
        let hunks = file.hunks().iter().filter(|it| {
            it.range(finding.side).start <= last && first < it.range(finding.side).end
        });
        hunks.flat_map(Hunk::lines).any(is_changed_line_of_finding)
    }

    /// Returns an entry for each finding that a maintainer dismissed on the pull request, newest first. Each
    /// entry has the finding and the reason for dismissing it.
    fn dismissed(&self) -> Vec<String> {
        let change = self.change;
        let earlier = change.ledger.entries.iter().map(|entry| &entry.finding);
        let mut earlier: HashMap<_, _> = earlier.map(|finding| (&finding.id, finding)).collect();
        let entry = |dismissal: &Dismissal| {
            let finding = earlier.remove(&dismissal.id).filter(|it| !self.view.hides(&it.path))?;
            let [body, reason] = [&finding.body, &dismissal.reason]
                .map(|text| mask_and_cut(text, MAX_MESSAGE_CHARS).replace('\n', " "));
            Some(format!("{}: {body}\n  Dismissed: {reason}\n", finding.location()))
        };
        change.ledger.dismissals.iter().rev().filter_map(entry).collect()
    }
}

/// Returns whether `message` is only the line that git or a forge writes for a merge.
fn is_plain_merge(message: &str) -> bool {
    let openings = ["Merge branch '", "Merge remote-tracking branch '", "Merge pull request #"];
    !message.contains('\n') && openings.iter().any(|opening| message.starts_with(opening))
}

fn render_issue(issue: &Issue) -> String {
    let title = mask_and_cut(&issue.title, MAX_MESSAGE_CHARS);
    let body = mask_and_cut(issue.body.trim(), MAX_ISSUE_CHARS);
    fence_as_data(format!("#{}: {title}\n\n{body}", issue.number).trim_end()) + "\n"
}

fn render_thread(thread: &Thread) -> String {
    let mut out = thread.path.to_string();
    out.extend(thread.line.map(|line| format!(":{line}")));
    out += if thread.resolved { " (resolved" } else { " (open" };
    out += if thread.outdated { ", outdated)\n" } else { ")\n" };
    for (author, body) in thread.comments.iter().take(MAX_COMMENTS) {
        let _ = writeln!(
            out,
            "  {author}: {}",
            mask_and_cut(body, MAX_COMMENT_CHARS).replace('\n', "\n    ")
        );
    }
    if thread.truncated || thread.comments.len() > MAX_COMMENTS {
        out += "  [later comments are not shown]\n";
    }
    out
}

/// Masks the secrets in `content`, and then cuts it to `max_chars`. The order matters: a secret that was cut
/// in half would not be recognised, and the remaining half would leak.
fn mask_and_cut(content: &str, max_chars: usize) -> String {
    cut(&super::sanitize(content), max_chars).into_owned()
}
