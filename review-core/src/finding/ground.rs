//! Ties a finding to the code that it is about.

use std::{collections::HashMap, sync::Arc};

use super::{
    Finding,
    mending::{Flaw, Site},
    quote::{Listing, Span, readings, squeeze_all},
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

const MAX_SPAN_LINES: u32 = 100;
const MAX_CODE_CHARS: usize = 4000;
/// How many leading folders of a stated path may belong to an export rather than the repository.
const MAX_FOREIGN_FOLDERS: usize = 16;

/// Whether a finding's code exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// It does, or that cannot be ruled out.
    Plausible,
    /// It does not, for this reason.
    Nowhere(&'static str),
}

#[derive(Clone)]
enum File {
    Text(Arc<Listing>),
    /// Only the lines that the diff shows. The others are blank.
    Hunks(Arc<Listing>),
    Absent,
    Unreadable,
}

/// Grounds the findings of one change, reading each file once.
pub(crate) struct Grounder<'a> {
    diff: &'a Diff,
    snapshot: &'a dyn Snapshot,
    packet: Digest,
    outline: Option<&'a dyn Outline>,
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

    /// Has suggestions checked against the grammars of `outline`.
    pub(crate) fn with_grammars(self, outline: Option<&'a dyn Outline>) -> Self {
        Self { outline, ..self }
    }

    /// Corrects the finding's path, side and lines, and gives it its `code`, `inline` and `id`. Its
    /// suggestion is mended, or dropped with a warning.
    pub(crate) async fn place(&mut self, finding: &mut Finding) -> Placement {
        let (stated, suggestion) = ((finding.line, finding.end_line), finding.suggestion.take());
        let placement = self.locate(finding).await;
        finding.neighbours = None;
        if let Some(suggestion) = suggestion.filter(|_| placement == Placement::Plausible) {
            let is_in_place =
                stated == (finding.line, finding.end_line) && finding.side == Side::New;
            let offered = if is_in_place {
                self.offer(finding, &suggestion).await
            } else {
                Err(Flaw::Misplaced)
            };
            if let Err(flaw) = offered {
                self.notes
                    .warnings
                    .push(format!("the suggestion for {} was dropped: {flaw}", finding.location()));
            }
        }
        placement
    }

    /// Gives a finding that has been located the mended `suggestion`.
    async fn offer(&mut self, finding: &mut Finding, suggestion: &str) -> Result<(), Flaw> {
        let file = self.open(Side::New, &finding.path).await;
        let (File::Text(listing) | File::Hunks(listing), Some(line), Some(_)) =
            (&file, finding.line, &finding.code)
        else {
            return Err(Flaw::Misplaced);
        };
        let span = line..=finding.end_line.unwrap_or(line);
        let (code, (above, below)) = (&listing.code(&span), listing.around(&span));
        let (quote, path) = (finding.quote.as_deref(), &finding.path);
        let mended = Site { above, below, code, quote, path }.mend(suggestion)?;
        if let (Some(outline), File::Text(_)) = (self.outline, &file) {
            let with = |code: &str| [&above.join("\n"), code, &below.join("\n"), ""].join("\n");
            let errors = outline.syntax_errors(&finding.path, with(&mended).as_bytes()).await;
            if errors > Some(0)
                && errors > outline.syntax_errors(&finding.path, with(code).as_bytes()).await
            {
                return Err(Flaw::Syntax);
            }
        }
        (finding.suggestion, finding.neighbours) =
            (Some(mended), listing.neighbours_of_a_twin(&span));
        Ok(())
    }

    async fn locate(&mut self, finding: &mut Finding) -> Placement {
        // Lines count from one, whatever a stored report or an embedder's check says.
        if finding.line == Some(0) {
            (finding.line, finding.end_line) = (None, None);
        }
        let stated = finding.line.map(|line| {
            line..=finding.end_line.unwrap_or(line).clamp(line, line.saturating_add(MAX_SPAN_LINES))
        });
        let Some(path) = self.resolve(&finding.path).await else {
            return self.lose(finding, "its file does not exist");
        };
        finding.path = path;
        // A built-in check's finding on a whole file names the file's content in its text.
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
            self.leave(finding);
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
                None => self.leave(finding),
            }
            return Placement::Plausible;
        };

        let stated_here = stated.as_ref().filter(|_| !means_removed);
        let mut search = Search::run(&listing, &quote, finding.side, stated_here, changed);
        // A match on the new side settles it, unless the reviewer meant removed code. Then only
        // added lines do: that code has moved, while a twin that was always there is other code.
        let is_settled = matches!(&search, Search::Found(span, _)
            if !means_removed || touches(&changed_lines(changed, Side::New), span));
        let mut listing = listing;
        if !is_settled
            && has_both_sides
            && let File::Text(old) | File::Hunks(old) = self.open(Side::Old, &finding.path).await
        {
            match Search::run(&old, &quote, Side::Old, stated.as_ref(), changed) {
                Search::Found(span, needle)
                    if touches(&changed_lines(changed, Side::Old), &span) =>
                {
                    (search, listing, finding.side) = (Search::Found(span, needle), old, Side::Old);
                }
                Search::Absent => {}
                _ if matches!(search, Search::Found(..)) => {}
                _ => search = Search::Ambiguous,
            }
        }
        match search {
            Search::Found(span, needle) => anchor(finding, &listing, span, &needle, changed),
            Search::Ambiguous => self.leave(finding),
            Search::Absent if is_partial => {
                self.leave(finding);
                finding.inline = is_inline(changed, finding);
            }
            Search::Absent => {
                return self.lose(finding, "the code that it quotes is not in its file");
            }
        }
        Placement::Plausible
    }

    /// Gives an earlier finding the `code` that is on its lines now. Returns those lines with
    /// `margin` lines on each side, numbered.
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
        let needle = squeeze_all(listing.masking.text(kept).lines());
        // A match inside a longer line is edited code, unless the stored code was cut short.
        let is_whole =
            |span: &Span| kept != code || squeeze_all(listing.code(span).lines()) == needle;
        let needles = [encoding::unescaped(&needle), needle.clone()];
        let spans = needles.iter().filter(|it| !it.is_empty()).flat_map(|it| listing.find_all(it));
        spans.filter(is_whole).min_by_key(|span| span.start().abs_diff(finding.line.unwrap_or(0)))
    }

    async fn listing(&mut self, side: Side, path: &RepoPath) -> Option<Arc<Listing>> {
        match self.open(side, path).await {
            File::Text(listing) | File::Hunks(listing) => Some(listing),
            File::Absent | File::Unreadable => None,
        }
    }

    /// The stated path, or what is left of it without `a/`, `b/` or an export's folder.
    async fn resolve(&mut self, stated: &RepoPath) -> Option<RepoPath> {
        let bytes = stated.as_bytes();
        let tails = memchr::memchr_iter(b'/', bytes)
            .take(MAX_FOREIGN_FOLDERS)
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
                // A source that holds no files by design has said so already.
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

    /// Leaves the finding where it was stated. With no code to follow, its id lasts only as
    /// long as the whole change stays the same.
    fn leave(&self, finding: &mut Finding) {
        let quote = squeeze_all(finding.quote.iter().flat_map(|quote| quote.lines()));
        // Stored ids are made of these very words.
        let line = finding.line.map_or("None".into(), |line| format!("Some({line})"));
        let place = format!("{} {line}", self.packet);
        finding.id =
            Digest::of_fields([finding.path.as_bytes(), quote.as_bytes(), place.as_bytes()])
                .short();
        (finding.inline, finding.code, finding.suggestion) = (false, None, None);
    }

    fn lose(&self, finding: &mut Finding, reason: &'static str) -> Placement {
        (finding.line, finding.end_line) = (None, None);
        self.leave(finding);
        Placement::Nowhere(reason)
    }
}

enum Search {
    /// These lines, by this reading of the quote.
    Found(Span, String),
    Ambiguous,
    Absent,
}

impl Search {
    fn run(
        listing: &Listing,
        quote: &str,
        side: Side,
        stated: Option<&Span>,
        file: Option<&FileDiff>,
    ) -> Self {
        // A stored quote may hold what is masked by now.
        let masked = readings(&listing.masking.text(quote), side);
        let literal = readings(quote, side);
        let masked = if masked == literal { Vec::new() } else { masked };
        for needle in literal.into_iter().chain(masked) {
            if let Some((stated, found)) =
                stated.and_then(|stated| Some((stated, listing.find_at(&needle, stated)?)))
            {
                let holds_it = stated.contains(found.start())
                    && stated.contains(found.end())
                    && *stated.end() <= listing.len();
                return Self::Found(if holds_it { stated.clone() } else { found }, needle);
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
    // A quote of only a part of the code goes into the id, which tells two defects on one line
    // apart.
    let whole = squeeze_all(code.lines());
    let fragment =
        if whole == needle || encoding::unescaped(&whole) == needle { "" } else { needle };
    let side = if finding.side == Side::Old { "Old" } else { "New" };
    let place = format!("{side} {}", listing.identity(&span));
    finding.id =
        Digest::of_fields([finding.path.as_bytes(), fragment.as_bytes(), place.as_bytes()]).short();
    finding.code = Some(text::cut(&code, MAX_CODE_CHARS).into_owned());
}

/// One side of a file as far as its hunks show it, with each line at its number.
fn shown_lines(file: &FileDiff, side: Side) -> Option<Vec<u8>> {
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

fn is_inline(file: Option<&FileDiff>, finding: &Finding) -> bool {
    file.zip(finding.line).is_some_and(|(file, line)| file.hunk_at(finding.side, line).is_some())
}

fn changed_lines(file: Option<&FileDiff>, side: Side) -> Vec<u32> {
    file.map(|file| file.changed_lines(side)).unwrap_or_default()
}

fn touches(lines: &[u32], span: &Span) -> bool {
    let first = lines.partition_point(|line| line < span.start());
    lines.get(first).is_some_and(|line| span.contains(line))
}
