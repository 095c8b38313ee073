//! Grounds findings. To ground a finding is to locate the code that it is about, correct its path and lines,
//! and derive its id from that code.

use std::{collections::HashMap, sync::Arc};

use super::{
    Finding,
    quote::{Listing, Span, interpretations, normalize_lines},
    repair::{Rejection, Target},
};
use crate::{
    change::{Diff, Digest, FileDiff, RepoPath, Side},
    encoding,
    notes::Notes,
    outline::Outline,
    role::RoleName,
    snapshot::{MAX_FILE_BYTES, Snapshot, SourceError},
    text,
};

/// The maximum distance between the first and the last line that a finding reports. A longer range is cut.
const MAX_SPAN_LINES: u32 = 100;
/// The maximum length of the text that is stored in `Finding::code`.
const MAX_CODE_CHARS: usize = 4000;
/// The maximum number of leading folders that are stripped from a reported path. A reviewer that reads a copy
/// of the repository on disk may report `tmp/copy/src/a.rs` for `src/a.rs`.
const MAX_STRIPPED_FOLDERS: usize = 16;

/// The result of grounding a finding: whether the code that the finding is about exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// The code exists, or its absence could not be established.
    Plausible,
    /// The code does not exist. The value is the reason to show to the user.
    Missing(&'static str),
}

/// What could be read of a file.
#[derive(Clone)]
enum File {
    /// The complete file.
    Text(Arc<Listing>),
    /// Only the lines that the diff shows. All other lines are blank.
    Hunks(Arc<Listing>),
    Absent,
    Unreadable,
}

/// Locates the code of each finding in one change. It caches files, so that each is read only once.
pub(crate) struct Grounder<'a> {
    diff: &'a Diff,
    snapshot: &'a dyn Snapshot,
    /// The hash of the diff. If a finding cannot be tied to any lines of code, this hash goes into its id.
    packet: Digest,
    outline: Option<&'a dyn Outline>,
    /// Maps the old path of each renamed file to its new path.
    renames: HashMap<&'a RepoPath, &'a RepoPath>,
    files: HashMap<(Side, RepoPath), File>,
    pub(crate) notes: Notes,
}

impl<'a> Grounder<'a> {
    pub(crate) fn new(diff: &'a Diff, snapshot: &'a dyn Snapshot, packet: Digest) -> Self {
        let renames = diff
            .files()
            .iter()
            .filter_map(|file| Some((file.renamed_from()?, file.path())))
            .collect();
        Self {
            diff,
            snapshot,
            packet,
            outline: None,
            renames,
            files: HashMap::new(),
            notes: Notes::default(),
        }
    }

    /// Sets the parser that is used to reject suggestions that would add syntax errors.
    pub(crate) fn with_grammars(self, outline: Option<&'a dyn Outline>) -> Self {
        Self { outline, ..self }
    }

    /// Locates the code that `finding` is about. This corrects the finding's path, side and lines, and sets
    /// its `code`, `inline` and `id`. The finding's suggestion is repaired if necessary. An unusable
    /// suggestion is dropped with a warning.
    pub(crate) async fn place(&mut self, finding: &mut Finding) -> Placement {
        let (stated, suggestion) = ((finding.line, finding.end_line), finding.suggestion.take());
        let placement = self.locate(finding).await;
        finding.neighbours = None;
        if let Some(suggestion) = suggestion.filter(|_| placement == Placement::Plausible) {
            let is_in_place =
                stated == (finding.line, finding.end_line) && finding.side == Side::New;
            let attached = if is_in_place {
                self.attach_suggestion(finding, &suggestion).await
            } else {
                Err(Rejection::Misplaced)
            };
            if let Err(rejection) = attached {
                self.notes.warnings.push(format!(
                    "the suggestion for {} was dropped: {rejection}",
                    finding.location()
                ));
            }
        }
        placement
    }

    /// Repairs `suggestion` and stores it in `finding`, which must already have been located.
    async fn attach_suggestion(
        &mut self,
        finding: &mut Finding,
        suggestion: &str,
    ) -> Result<(), Rejection> {
        let file = self.open(Side::New, &finding.path).await;
        let (File::Text(listing) | File::Hunks(listing), Some(line), Some(_)) =
            (&file, finding.line, &finding.code)
        else {
            return Err(Rejection::Misplaced);
        };
        let span = line..=finding.end_line.unwrap_or(line);
        let (code, (above, below)) = (&listing.code(&span), listing.around(&span));
        let (quote, path) = (finding.quote.as_deref(), &finding.path);
        let repaired = Target { above, below, code, quote, path }.repair(suggestion)?;
        if let (Some(outline), File::Text(_)) = (self.outline, &file) {
            let with = |code: &str| [&above.join("\n"), code, &below.join("\n"), ""].join("\n");
            let errors = outline.syntax_errors(&finding.path, with(&repaired).as_bytes()).await;
            if errors > Some(0)
                && errors > outline.syntax_errors(&finding.path, with(code).as_bytes()).await
            {
                return Err(Rejection::Syntax);
            }
        }
        (finding.suggestion, finding.neighbours) =
            (Some(repaired), listing.neighbours_if_repeated(&span));
        Ok(())
    }

    /// Searches for the finding's code, and updates the finding's location and id.
    async fn locate(&mut self, finding: &mut Finding) -> Placement {
        // Lines are numbered from 1. A stored report or a custom check may still give 0, which means no line.
        if finding.line == Some(0) {
            (finding.line, finding.end_line) = (None, None);
        }
        let stated = finding.line.map(|line| {
            line..=finding.end_line.unwrap_or(line).clamp(line, line.saturating_add(MAX_SPAN_LINES))
        });
        let Some(path) = self.resolve(&finding.path).await else {
            return self.mark_missing(finding, "its file does not exist");
        };
        finding.path = path;
        // When a built-in check reports on an entire file, the finding's text identifies the file's content
        // (for compiled code, it includes the file's hash). So the id can be derived from the text.
        if stated.is_none() && finding.role == RoleName::Checks.as_str() {
            finding.id =
                Digest::of_fields([finding.path.as_bytes(), finding.body.as_bytes()]).short();
            return Placement::Plausible;
        }
        let changed = self.diff.file(&finding.path);
        let is_deleted = changed.is_some_and(|file| file.entry(Side::New).is_none());
        let has_both_sides = changed.is_some_and(|file| file.entries().count() == 2);
        let means_removed = has_both_sides && finding.side == Side::Old;
        let is_old = is_deleted || (means_removed && finding.quote.is_none());
        finding.side = if is_old { Side::Old } else { Side::New };
        let file = self.open(finding.side, &finding.path).await;
        let is_partial = matches!(file, File::Hunks(_));
        let (File::Text(listing) | File::Hunks(listing)) = file else {
            self.leave_unanchored(finding);
            finding.inline = is_inline(changed, finding);
            return Placement::Plausible;
        };
        let Some(quote) = finding.quote.clone() else {
            let is_known = |span: &Span| {
                *span.start() <= listing.len() && (!is_partial || is_inline(changed, finding))
            };
            match stated.filter(is_known) {
                Some(span) => anchor(
                    finding,
                    &listing,
                    *span.start()..=listing.len().min(*span.end()),
                    "",
                    changed,
                ),
                None => self.leave_unanchored(finding),
            }
            return Placement::Plausible;
        };

        let stated_here = stated.as_ref().filter(|_| !means_removed);
        let mut search = QuoteMatch::find(&listing, &quote, finding.side, stated_here, changed);
        // If the quote is found on the new side, the old side normally needs no search. The exception is a
        // finding about removed code. For such a finding, a match on added lines is accepted, because it
        // means that the code has moved. A match on unchanged lines is only a lookalike, so the old side is
        // searched too.
        let is_final = matches!(&search, QuoteMatch::Found(span, _)
            if !means_removed || touches(&changed_lines(changed, Side::New), span));
        let mut listing = listing;
        if !is_final
            && has_both_sides
            && let File::Text(old) | File::Hunks(old) = self.open(Side::Old, &finding.path).await
        {
            match QuoteMatch::find(&old, &quote, Side::Old, stated.as_ref(), changed) {
                QuoteMatch::Found(span, needle)
                    if touches(&changed_lines(changed, Side::Old), &span) =>
                {
                    (search, listing, finding.side) =
                        (QuoteMatch::Found(span, needle), old, Side::Old);
                }
                QuoteMatch::Absent => {}
                _ if matches!(search, QuoteMatch::Found(..)) => {}
                _ => search = QuoteMatch::Ambiguous,
            }
        }
        match search {
            QuoteMatch::Found(span, needle) => anchor(finding, &listing, span, &needle, changed),
            QuoteMatch::Ambiguous => self.leave_unanchored(finding),
            QuoteMatch::Absent if is_partial => {
                self.leave_unanchored(finding);
                finding.inline = is_inline(changed, finding);
            }
            QuoteMatch::Absent => {
                return self.mark_missing(finding, "the code that it quotes is not in its file");
            }
        }
        Placement::Plausible
    }

    /// Updates the `code` of an earlier finding to the current text of its lines. Returns those lines and
    /// `margin` lines on each side, with line numbers.
    pub(crate) async fn refresh(&mut self, finding: &mut Finding, margin: u32) -> Option<String> {
        finding.inline = is_inline(self.diff.file(&finding.path), finding);
        let listing = self.listing(finding.side, &finding.path).await?;
        let first = finding.line.filter(|line| (1..=listing.len()).contains(line))?;
        let last = finding.end_line.unwrap_or(first).clamp(first, listing.len());
        finding.code = Some(text::cut(&listing.code(&(first..=last)), MAX_CODE_CHARS).into());
        let around = first.saturating_sub(margin).max(1)..=listing.len().min(last + margin);
        Some(around.map(|line| format!("{line} {}\n", listing.code(&(line..=line)))).collect())
    }

    /// Searches `path` for the code of an earlier finding, ignoring indentation. Returns the match
    /// that is nearest to the finding's line.
    pub(crate) async fn search(&mut self, finding: &Finding, path: &RepoPath) -> Option<Span> {
        let code = finding.code.as_deref()?;
        let (listing, kept) = (self.listing(finding.side, path).await?, text::before_cut(code));
        let needle = normalize_lines(listing.masking.text(kept).lines());
        // A match inside a longer line means that the code was edited. Such a match is accepted only if the
        // stored code was truncated.
        let is_complete_match =
            |span: &Span| kept != code || normalize_lines(listing.code(span).lines()) == needle;
        let needles = [encoding::unescaped(&needle), needle.clone()];
        let spans = needles.iter().filter(|it| !it.is_empty()).flat_map(|it| listing.find_all(it));
        spans
            .filter(is_complete_match)
            .min_by_key(|span| span.start().abs_diff(finding.line.unwrap_or(0)))
    }

    async fn listing(&mut self, side: Side, path: &RepoPath) -> Option<Arc<Listing>> {
        match self.open(side, path).await {
            File::Text(listing) | File::Hunks(listing) => Some(listing),
            File::Absent | File::Unreadable => None,
        }
    }

    /// Returns the repository path that the `stated` path refers to, or `None` if there is no such file.
    /// Leading folders such as `a/`, `b/` or the directory of a copy of the repository are stripped until a
    /// file matches. The old path of a renamed file resolves to its new path.
    async fn resolve(&mut self, stated: &RepoPath) -> Option<RepoPath> {
        let bytes = stated.as_bytes();
        let tails = memchr::memchr_iter(b'/', bytes)
            .take(MAX_STRIPPED_FOLDERS)
            .map(|slash| &bytes[slash + 1..]);
        for path in std::iter::once(bytes).chain(tails).filter_map(|tail| RepoPath::new(tail).ok())
        {
            if self.diff.file(&path).is_some() {
                return Some(path);
            }
            if let Some(&renamed) = self.renames.get(&path) {
                return Some(renamed.clone());
            }
            if !matches!(self.open(Side::New, &path).await, File::Absent) {
                return Some(path);
            }
        }
        None
    }

    /// Reads the file at `path` on `side`, and caches the result. If a changed file cannot be read, its hunks
    /// are used instead.
    async fn open(&mut self, side: Side, path: &RepoPath) -> File {
        let changed = self.diff.file(path).filter(|file| file.entry(side).is_some());
        let path = changed.and_then(|file| file.entry(side)).map_or(path, |entry| &entry.path);
        let key = (side, path.clone());
        if let Some(file) = self.files.get(&key) {
            return file.clone();
        }
        let masking = changed.map_or_else(|| path.masking(), FileDiff::masking);
        let file = match (self.snapshot.read(side.into(), path, MAX_FILE_BYTES).await, changed) {
            (Ok(Some(blob)), _) => File::Text(Arc::new(Listing::new(&blob.bytes, masking))),
            (Ok(None), None) => File::Absent,
            (Err(_), None) => File::Unreadable,
            (read, Some(changed)) => {
                // `Precondition` means that the source never provides complete files, as with a bare patch.
                // The report already says so, and needs no second note.
                if !matches!(read, Err(SourceError::Precondition(_))) {
                    let why = read
                        .err()
                        .map_or("the snapshot lacks it".into(), |error| error.to_string());
                    self.notes.degrade(format!(
                        "findings in {path} were checked against its hunks alone: {why}"
                    ));
                }
                shown_lines(changed, side).map_or(File::Unreadable, |lines| {
                    File::Hunks(Arc::new(Listing::new(&lines, masking)))
                })
            }
        };
        self.files.insert(key, file.clone());
        file
    }

    /// Leaves the finding at its reported location, without tying it to any code. Its id is derived from the
    /// hash of the diff instead, so the id changes whenever the diff does.
    fn leave_unanchored(&self, finding: &mut Finding) {
        let quote = normalize_lines(finding.quote.iter().flat_map(|quote| quote.lines()));
        // Do not change these strings: ids that users have stored are derived from them.
        let line = finding.line.map_or("None".into(), |line| format!("Some({line})"));
        let place = format!("{} {line}", self.packet);
        finding.id =
            Digest::of_fields([finding.path.as_bytes(), quote.as_bytes(), place.as_bytes()])
                .short();
        (finding.inline, finding.code, finding.suggestion) = (false, None, None);
    }

    /// Clears the lines of a finding whose code does not exist, and returns `Placement::Missing`.
    fn mark_missing(&self, finding: &mut Finding, reason: &'static str) -> Placement {
        (finding.line, finding.end_line) = (None, None);
        self.leave_unanchored(finding);
        Placement::Missing(reason)
    }
}

/// The result of searching a file for a finding's quote.
enum QuoteMatch {
    /// The lines that match, and the form of the quote that matched them, for example without its diff signs.
    Found(Span, String),
    Ambiguous,
    Absent,
}

impl QuoteMatch {
    /// Searches `listing` for `quote`. A match at the `stated` lines is preferred. Otherwise the match must
    /// be the only one in the file, or the only one on changed lines.
    fn find(
        listing: &Listing,
        quote: &str,
        side: Side,
        stated: Option<&Span>,
        file: Option<&FileDiff>,
    ) -> Self {
        // A quote from a stored finding may contain a secret that `listing` masks, so also try the quote with
        // its secrets masked.
        let masked = interpretations(&listing.masking.text(quote), side);
        let literal = interpretations(quote, side);
        let masked = if masked == literal { Vec::new() } else { masked };
        for needle in literal.into_iter().chain(masked) {
            if let Some((stated, found)) =
                stated.and_then(|stated| Some((stated, listing.find_at(&needle, stated)?)))
            {
                let is_within_stated = stated.contains(found.start())
                    && stated.contains(found.end())
                    && *stated.end() <= listing.len();
                return Self::Found(if is_within_stated { stated.clone() } else { found }, needle);
            }
            let mut spans = listing.find_all(&needle);
            match spans.len() {
                0 => continue,
                1 => {}
                _ => {
                    let changed = changed_lines(file, side);
                    spans.retain(|span| touches(&changed, span));
                }
            }
            return match &spans[..] {
                [span] => Self::Found(span.clone(), needle),
                _ => Self::Ambiguous,
            };
        }
        Self::Absent
    }
}

/// Ties `finding` to the lines in `span`: sets its lines, `inline`, `code` and `id`. `needle` is the quote
/// that matched, or is empty if the finding has no quote.
fn anchor(
    finding: &mut Finding,
    listing: &Listing,
    span: Span,
    needle: &str,
    file: Option<&FileDiff>,
) {
    let lines = (Some(*span.start()), Some(*span.end()).filter(|end| end > span.start()));
    (finding.line, finding.end_line) = lines;
    finding.inline = is_inline(file, finding);
    let code = listing.code(&span);
    // If the quote covers only part of the lines, it is included in the id. Two defects on the same line then
    // get different ids.
    let whole = normalize_lines(code.lines());
    let fragment =
        if whole == needle || encoding::unescaped(&whole) == needle { "" } else { needle };
    let side = if finding.side == Side::Old { "Old" } else { "New" };
    let place = format!("{side} {}", listing.identity(&span));
    finding.id =
        Digest::of_fields([finding.path.as_bytes(), fragment.as_bytes(), place.as_bytes()]).short();
    finding.code = Some(text::cut(&code, MAX_CODE_CHARS).into_owned());
}

/// Reconstructs one side of a file from its hunks. Lines outside the hunks are blank, so that every line
/// keeps its number.
fn shown_lines(file: &FileDiff, side: Side) -> Option<Vec<u8>> {
    /// A file whose hunks reach this line number is not reconstructed, to limit the number of blank lines.
    const MAX_LINES: u32 = 1 << 20;
    file.hunks().last().filter(|hunk| hunk.range(side).end < MAX_LINES)?;
    let (mut text, mut next) = (Vec::new(), 1);
    for line in file.hunks().iter().flat_map(|hunk| hunk.lines()) {
        let Some(number) = line.number(side) else { continue };
        text.resize(text.len() + (number - next) as usize, b'\n');
        text.extend(file.masked_lines.get(line.text).map_or(line.text, String::as_bytes));
        text.push(b'\n');
        next = number + 1;
    }
    Some(text)
}

/// Returns whether the finding's first line is inside a hunk, where an inline comment can be posted.
fn is_inline(file: Option<&FileDiff>, finding: &Finding) -> bool {
    file.zip(finding.line).is_some_and(|(file, line)| file.hunk_at(finding.side, line).is_some())
}

fn changed_lines(file: Option<&FileDiff>, side: Side) -> Vec<u32> {
    file.map(|file| file.changed_lines(side)).unwrap_or_default()
}

/// Returns whether any of the sorted line numbers in `lines` is within `span`.
fn touches(lines: &[u32], span: &Span) -> bool {
    let first = lines.partition_point(|line| line < span.start());
    lines.get(first).is_some_and(|line| span.contains(line))
}
