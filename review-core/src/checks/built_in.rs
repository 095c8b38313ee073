//! Mistakes that can be found on added lines without a model.

use std::collections::HashMap;

use async_trait::async_trait;

use super::{
    Check, CheckError,
    bidi::{self, Medium},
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

const MARKDOWN: &str = "md markdown mdx";

/// Conflict markers, credentials, bidirectional characters, lockfiles and compiled code.
pub(crate) struct BuiltIn;

impl BuiltIn {
    /// What `exempt_paths` calls them.
    pub(crate) const NAMES: [&str; 5] =
        ["lockfiles", "credentials", "conflict-markers", "bidi-controls", "compiled-code"];

    /// The finding for compiled code. It names the `content`, so a dismissal covers no other.
    pub(crate) fn compiled_code(path: &RepoPath, content: Digest) -> Finding {
        let body = format!(
            "This file is compiled code, which no reviewer can read (SHA-256 {content}). Build it from source instead, or \
             check where it came from and dismiss this finding."
        );
        Finding::new(path.clone(), None, Severity::High, body).stated_by(RoleName::Checks.as_str())
    }

    /// Which of them reported `finding`. They share one role, so a stored finding tells only by its words.
    pub(crate) fn name_of(finding: &Finding) -> Option<&'static str> {
        let words = [
            lockfile::OPENING,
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

async fn check(file: &FileDiff, snapshot: &dyn Snapshot) -> Vec<Finding> {
    let finding =
        |line, severity, body: &str| Finding::new(file.path().clone(), Some(line), severity, body);
    let (is_markdown, medium) = (has_extension(file.path(), MARKDOWN), Medium::of(file.path()));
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
                && bidi::may_disguise(&String::from_utf8_lossy(line.text), medium)
            {
                let body = "This line has a bidirectional control character, so it may not read the way it runs.";
                findings.push(finding(number, Severity::High, body));
            }
            let (opens, closes) = (is_marker(line.text, b'<'), is_marker(line.text, b'>'));
            // A closing marker counts by itself too, except in Markdown, where it is a deep
            // quotation.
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

/// The line and kind of each secret that the file adds. A key of many lines counts once.
fn added_secrets(file: &FileDiff) -> Vec<(u32, &'static str)> {
    let masks = file.masks();
    let lines = file.hunks().iter().flat_map(|hunk| hunk.lines()).filter(|_| !masks.is_empty());
    let found = credentials::in_diff(file, Side::New).into_iter();
    let kinds: HashMap<_, _> = found.rev().map(|found| (found.line, found.kind)).collect();
    let added = lines.filter(|line| line.old.is_none()).filter_map(|line| {
        // Only the masks know the lines of a key whose labels lie outside the hunk.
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

fn is_marker(line: &[u8], sign: u8) -> bool {
    line.strip_prefix(&[sign; 7]).is_some_and(|rest| {
        matches!(rest, [] | [b'\r'] | [b' ', ..]) && !rest.ends_with(&[sign; 2])
    })
}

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
