//! The built-in checks, which find mistakes on added lines without a model.

use std::collections::HashMap;

use async_trait::async_trait;

use super::{
    Check, CheckError,
    bidi::{self, TextKind},
    credentials, lockfile,
};
use crate::{
    change::{
        Digest, FileDiff, RepoPath, Side,
        classify::{has_extension, is_lockfile},
    },
    finding::{Finding, Severity},
    role::RoleName,
    secrets,
    snapshot::{MAX_FILE_BYTES, Snapshot, Tree},
};

/// The space-separated extensions of Markdown files.
const MARKDOWN: &str = "md markdown mdx";

/// The checks for conflict markers, credentials, bidirectional controls, lockfile edits and compiled code.
pub(crate) struct BuiltIn;

impl BuiltIn {
    /// The names by which the `exempt_paths` setting refers to the built-in checks.
    pub(crate) const NAMES: [&str; 5] =
        ["lockfiles", "credentials", "conflict-markers", "bidi-controls", "compiled-code"];

    /// Creates the finding for a file of compiled code. `content` is the hash of the file. The finding's text
    /// includes that hash, so dismissing the finding does not cover a later version of the file.
    pub(crate) fn compiled_code(path: &RepoPath, content: Digest) -> Finding {
        let body = format!(
            "This file is compiled code, which no reviewer can read (SHA-256 {content}). Build it from source instead, or \
             check where it came from and dismiss this finding."
        );
        Finding::new(path.clone(), None, Severity::High, body)
            .attributed_to(RoleName::Checks.as_str())
    }

    /// Returns the name of the built-in check that reported `finding`, if any did. All built-in checks put
    /// the same name in `Finding::role`, so the finding's text is the only way to tell them apart.
    pub(crate) fn name_of(finding: &Finding) -> Option<&'static str> {
        let words = [
            lockfile::FINDING_PREFIX,
            "holds a credential",
            "conflict marker",
            "bidirectional control",
            "is compiled code",
        ];
        let index = words.iter().position(|words| finding.body.contains(words))?;
        (finding.role == RoleName::Checks.as_str()).then_some(Self::NAMES[index])
    }
}

#[async_trait]
impl Check for BuiltIn {
    fn name(&self) -> &str {
        static NAME: RoleName = RoleName::Checks;
        NAME.as_str()
    }

    async fn run(
        &self,
        files: &[&FileDiff],
        snapshot: &dyn Snapshot,
    ) -> Result<Vec<Finding>, CheckError> {
        let mut findings = Vec::new();
        for file in files {
            findings.extend(check(file, snapshot).await);
            if file.entry(Side::New).is_some() && is_lockfile(file.path()) {
                findings.extend(lockfile::check(file, files, snapshot).await);
            }
        }
        Ok(findings)
    }
}

/// Checks the added lines of `file` for credentials, bidirectional controls and conflict markers.
async fn check(file: &FileDiff, snapshot: &dyn Snapshot) -> Vec<Finding> {
    let finding =
        |line, severity, body: &str| Finding::new(file.path().clone(), Some(line), severity, body);
    let (is_markdown, text_kind) =
        (has_extension(file.path(), MARKDOWN), TextKind::of(file.path()));
    let (mut findings, mut conflicts) = (Vec::new(), Vec::new());
    let mut in_conflict = false;
    for (line, kind) in added_secrets(file) {
        let body = format!(
            "This line holds a credential ({kind}). Revoke it, and remove it from the history."
        );
        findings.push(finding(line, Severity::Critical, &body));
    }
    for hunk in file.hunks() {
        for line in hunk.lines() {
            let (None, Some(number)) = (line.old, line.new) else { continue };
            if !line.text.is_ascii()
                && bidi::may_disguise(&String::from_utf8_lossy(line.text), text_kind)
            {
                let body = "This line has a bidirectional control character, so it may not read the way it runs.";
                findings.push(finding(number, Severity::High, body));
            }
            let (opens, closes) =
                (is_conflict_marker(line.text, b'<'), is_conflict_marker(line.text, b'>'));
            // A closing marker without an opening one is reported too, except in Markdown, where `>>>>>>>` is
            // a nested block quote.
            if opens || (closes && !in_conflict && !is_markdown) {
                conflicts.push(number);
            }
            in_conflict = opens || (in_conflict && !closes);
        }
    }
    if is_markdown
        && !conflicts.is_empty()
        && let Ok(Some(blob)) = snapshot.read(Tree::New, file.path(), MAX_FILE_BYTES).await
    {
        let examples = lines_in_fences(&String::from_utf8_lossy(&blob.bytes));
        conflicts.retain(|line| examples.binary_search(line).is_err());
    }
    let body = "A merge conflict marker was left in. Resolve the conflict, and remove its markers.";
    findings.extend(conflicts.into_iter().map(|line| finding(line, Severity::High, body)));
    findings
}

/// Returns the line number and kind of each secret that the file adds. A multi-line private key is listed
/// once.
fn added_secrets(file: &FileDiff) -> Vec<(u32, &'static str)> {
    let masks = file.masks();
    let lines = file.hunks().iter().flat_map(|hunk| hunk.lines()).filter(|_| !masks.is_empty());
    let found = credentials::in_diff(file, Side::New).into_iter();
    let kinds: HashMap<_, _> = found.rev().map(|found| (found.line, found.kind)).collect();
    let added = lines.filter(|line| line.old.is_none()).filter_map(|line| {
        // If a key's `BEGIN` and `END` lines are outside the hunk, `in_diff` misses the key. Only `masks`,
        // which also draws on the complete file, then identifies the key's lines.
        let key =
            Some(masks.get(&(None, line.new))?.kind).filter(|kind| *kind == secrets::PRIVATE_KEY);
        Some((line.new?, kinds.get(&line.new?).copied().or(key)?))
    });
    let added: Vec<_> = added.collect();
    let runs = added.chunk_by(|above, below| {
        *below == (above.0 + 1, secrets::PRIVATE_KEY) && above.1 == below.1
    });
    runs.map(|run| run[0]).collect()
}

/// Returns whether `line` is a merge conflict marker that starts with seven `sign` characters (`<` or `>`).
fn is_conflict_marker(line: &[u8], sign: u8) -> bool {
    line.strip_prefix(&[sign; 7]).is_some_and(|rest| {
        matches!(rest, [] | [b'\r'] | [b' ', ..]) && !rest.ends_with(&[sign; 2])
    })
}

/// Returns the numbers of the lines that are inside fenced code blocks, in order.
fn lines_in_fences(markdown: &str) -> Vec<u32> {
    let mut fence = None;
    let lines = (1..).zip(markdown.lines().map(str::trim_start));
    lines
        .filter(|(_, line)| {
            let run =
                ['`', '~'].map(|sign| &line[..line.len() - line.trim_start_matches(sign).len()]);
            match (fence, run.into_iter().find(|run| run.len() >= 3)) {
                (None, opening) => fence = opening,
                (Some(open), Some(run)) if run.starts_with(open) => fence = None,
                _ => {}
            }
            fence.is_some()
        })
        .map(|(number, _)| number)
        .collect()
}
