//! Reads what a commit message says about other commits.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Words for something that is wrong, as alternatives of a regular expression.
const DEFECT: &str = "bugs?|regressions?|crash\\w*|deadlocks?|hangs?|leaks?|races?|panics?|segfaults?\
    |overflows?|corrupt\\w*|errors?|failures?|issues?|problems?|mistakes?|typos?|defects?|breakages?|slowdowns?";
/// Words that may stand directly before a reference, as in "broken by the commit `1a2b3c4`".
const INTRODUCTION: &str = r#"(?:(?:the |my |a |this )?(?:recent )?(?:commits?|changes?|changeset|revision|pr|mr|(?:pull|merge) request|patch):? (?:in )?)?[(\[`<'"]*$"#;
/// How far before and after a reference its sentence is read, in bytes.
const MAX_REACH: usize = 200;

/// A message's reference to a commit or a pull request. `project` is the `OWNER/NAME` that the reference
/// names, if it names one.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reference<'a> {
    Commit { prefix: &'a str, project: Option<&'a str> },
    Request { number: RequestNumber, project: Option<&'a str> },
}

/// The number of a pull request. GitLab writes `!12` for a merge request and `#12` for an unrelated issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RequestNumber {
    number: u64,
    is_gitlab: bool,
}

/// A reference, with the text of its sentence on both sides.
pub(super) struct Mention<'a> {
    pub(super) reference: Reference<'a>,
    before: &'a str,
    text: &'a str,
    after: &'a str,
}

/// What a message says about a commit that it mentions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Claim {
    /// The commit caused a bug.
    Cause,
    /// The commit is reverted.
    Revert,
}

/// Returns every reference in `message`.
pub(super) fn mentions(message: &str) -> impl Iterator<Item = Mention<'_>> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x-u)
              https?://[\w.:-]+/(?<url_project>[\w./-]+?)/(?:-/)?
                (?: (?:pull/\d+/)?commits?/(?<url_commit>[0-9a-f]{7,64})
                  | pulls?/(?<url_request>\d+)
                  | merge_requests/(?<url_gitlab>\d+) )\b
            | https?://[!-~]+
            | (?:\b(?<project>[\w.-]+/[\w./-]+)|\bGH|\bPR|\B)(?<sign>[\#!])(?<request>\d+)\b
            | \b(?<commit>[0-9a-f]{7,64})\b",
        )
    });
    REFERENCE.captures_iter(message).filter_map(|found| {
        let whole = found.get_match();
        Some(Mention {
            reference: reference(&found)?,
            before: sentence_before(&message[..whole.start()]),
            text: whole.as_str(),
            after: sentence_after(&message[whole.end()..]),
        })
    })
}

/// Returns the number of the pull request that a commit with this `message` merged or squashed.
pub(super) fn merged_request(message: &str) -> Option<RequestNumber> {
    static MERGED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)
              \AMerge\ (?:pull\ request|PR)\ (?:'[^\n]*'\ \()?(\#)(\d+)
            | \A[^\n]*\(([\#!])(\d+)\)\ *\r?(?:\n|\z)
            | \nSee\ merge\ request\ \S*(!)(\d+)",
        )
    });
    let (_, [sign, number]) = MERGED.captures(message)?.extract();
    RequestNumber::new(number, sign == "!")
}

/// Returns whether a commit with this `message` says that it fixes a bug.
pub(super) fn is_bug_fix(message: &str) -> bool {
    static FIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\A[^\n]*\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bugs?|crash\w*|regress\w*|deadlocks?|leaks?|panics?|segfaults?|broken?)\b|\n(?:fix(?:es|ed)?):? \S*(?:#|/)\d",
        )
    });
    FIX.is_match(message) && !is_cosmetic(message)
}

/// Returns whether a commit with this `message` may fix a bug. This is too weak a sign to blame a commit, as in
/// "Correct the name", but it is enough to doubt that the commit was free of bugs.
pub(super) fn may_be_bug_fix(message: &str) -> bool {
    static HINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"\b(?:{DEFECT}|(?:bug|hot)?fix(?:e[sd]|ing)?|(?:in)?correct\w*|repair\w*|mend(?:s|ed|ing)?|(?:re)?solv(?:e[sd]?|ing)|prevent\w*|avoid\w*|wrong\w*|broken?|fail\w*|oops)\b|\bclose[sd]?:? \S*(?:#|/)\d"
        ))
    });
    is_bug_fix(message) || (HINT.is_match(message) && !is_cosmetic(message))
}

/// Returns whether the subject of `message` is about something that does not change how a program behaves.
pub(super) fn is_cosmetic(message: &str) -> bool {
    static COSMETIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\A(?:docs?|style)\b|\Atests?(?:_\w+)?[:(]|\A[^\n]*\bfix\w* (?:\S+ ){0,2}(?:(?:compiler? |build )warnings?|warnings|comments?|docs?|documentation|(?:code |bad )formatting|code style|whitespace|indentation|spelling|grammar|lints?|clippy|rustfmt|typos)\b",
        )
    });
    COSMETIC.is_match(message)
}

/// Returns whether a commit with this `message` reverts or restores another commit.
pub(super) fn is_revert(message: &str) -> bool {
    static REVERT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\A(?:[\w/-]+: )?(?:(?:un-?)?revert|re-?apply|re-?land|back(?:ed)? ?out)|\nThis reverts commit ",
        )
    });
    REVERT.is_match(message)
}

/// Returns whether the subject of `message` is that of a release or of a new version of a dependency. A reviewer
/// has little to judge in such a commit.
pub(super) fn is_routine(message: &str) -> bool {
    static ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\A(?:[\w()/!-]+: )?(?:bump\b|release\W+v?\d|(?:update|upgrade) (?:dependencies|deps)\b)|\A\w+\(deps|\AMerge [^\n]*/(?:dependabot|renovate|release)/",
        )
    });
    ROUTINE.is_match(message)
}

/// Returns whether the subject of `message` says that the commit is meant to be taken back later.
pub(super) fn is_temporary(message: &str) -> bool {
    static TEMPORARY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\A[^\n]*\b(?:temporar(?:y|ily)|for now|work-?around)\b"));
    TEMPORARY.is_match(message)
}

/// Returns whether the body of a revert's `message` says that the reverted commit had a bug. Returns
/// `Some(false)` if it gives another reason, and `None` if the reason is unknown.
pub(super) fn revert_blames_a_bug(message: &str) -> Option<bool> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:no\s+longer|not|n't)\s+(?:\w+\s+)?(?:needed|necessary|required|used)|unnecessary|unneeded|superseded|(?:fixed|resolved)\s+(?:\w+\s+)?upstream|wrong\s+(?:branch|commit)|(?:accidentally|mistakenly)\s+(?:pushed|committed|merged)|(?:pushed|committed|merged)\s+by\s+(?:accident|mistake)",
        )
    });
    static BUG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"\b(?:{}|breaks?|breaking|broken?|caus(?:e[sd]|ing)|regress\w+|fail\w+|incorrect\w*|wrong\w*|(?:not|n't)\s+work\w*)\b",
            // "Issue" alone is mostly a pointer to a tracker, as in "Reference issue #12".
            DEFECT.replace("issues?", "issues")
        ))
    });
    // The subject only quotes the subject of the reverted commit.
    let body = message.split_once('\n').map_or("", |(_, body)| body);
    if HARMLESS.is_match(body) { Some(false) } else { BUG.is_match(body).then_some(true) }
}

impl Mention<'_> {
    /// Returns what the sentence says about the mentioned commit, or `None` if it merely refers to it.
    /// `is_bug_fix` tells whether the whole message is that of a bug fix.
    pub(super) fn claim(&self, is_bug_fix: bool) -> Option<Claim> {
        let ending = |words: &str| pattern(&format!(r"(?:{words}):? {INTRODUCTION}"));
        static PATTERNS: std::sync::OnceLock<[Regex; 6]> = std::sync::OnceLock::new();
        let [revert, cause, fixes, introduced, accused, denial] = PATTERNS.get_or_init(|| {
            [
                ending(r"(?:^|\bthis (?:commit )?|: )(?:reverts?|reverted|back(?:s|ed)? ?out(?: of)?)|\bis a revert of"),
                ending(&[
                    r#"\bregress(?:ed|ions?)"?[ -](?:(?:that )?(?:was )?(?:introduced|caused|added) )?(?:in|by|from|with|since|after|at|of)"#,
                    r"\b(?:broke|regressed)(?: \S+){0,6} (?:in|with|since|at|after)",
                    r"\b(?:broken|breakage)[ -](?:in|by|with|since|at|after|from)",
                    r"\bcaused[ -]by|\bintroduced-(?:by|in)|\bfallout (?:from|of)|\bculprit(?: is| was)?",
                    r"\bbisect(?:ed|s|ing)?(?: \S+){0,2} to(?:(?: \S+){1,6} in)?",
                    r"\b(?:wrong|incorrect|failing|crashing|leaking) (?:since|after)",
                    r"\b(?:accidentally|inadvertently|mistakenly|unintentionally)(?: \S+){1,5} (?:in|by)",
                    r"\bfix(?:e[sd])? (?:\S+ ){1,10}(?:after|since|due to|because of)",
                    &format!(r"\b(?:{DEFECT})(?: \S+){{0,4}} introduced (?:in|by|with|at)"),
                    &format!(r"\bfix(?:e[sd])? (?:\S+ ){{0,3}}(?:{DEFECT}) (?:from|in commit)"),
                ].join("|")),
                ending(r"\bfix(?:e[sd]|ing)?|\bfix for"),
                ending(r"(?:^|\b(?:this|it) (?:was |got |has been |\w+ to have been )(?:\w+ly )?)introduced (?:in|by|with|at)"),
                pattern(&format!(
                    r#"^[)\]`>',]*(?: \(?"[^"]*"\)?| \([^)]*\))?,? (?:which |that )?(?:has |had )?(?:accidentally|inadvertently|mistakenly|unintentionally|incorrectly|broke|breaks|regressed|regression|(?:cause[sd]|introduce[sd]|contains) (?:\S+ ){{0,3}}(?:{DEFECT}))\b"#
                )),
                pattern(r"(?:\bnot|n't|\bnever|\bno|\bwhether|\bif|\bsame|\bsimilar to|\blike) (?:\S+ ){0,2}$"),
            ]
        });
        let (before, after) = (single_spaced(self.before), single_spaced(self.after));
        let says = |words: &Regex| {
            words.find(&before).is_some_and(|found| !denial.is_match(&before[..found.start()]))
        };
        // "Fixes #12" closes an issue or replaces a pull request. It does not blame that pull request.
        let is_commit = matches!(self.reference, Reference::Commit { .. });
        if revert.is_match(&before) {
            Some(Claim::Revert)
        } else {
            let is_cause = says(cause)
                || (is_commit && says(fixes))
                || (is_bug_fix && says(introduced))
                || accused.is_match(&after);
            is_cause.then_some(Claim::Cause)
        }
    }

    /// Returns the sentence that contains the reference, on one line.
    pub(super) fn sentence(&self) -> String {
        single_spaced(&[self.before, self.text, self.after].concat()).trim().into()
    }
}

impl RequestNumber {
    fn new(digits: &str, is_gitlab: bool) -> Option<Self> {
        Some(Self { number: digits.parse().ok()?, is_gitlab })
    }
}

/// Converts a match of the pattern in [`mentions`]. Returns `None` for a URL of any other kind of page.
fn reference<'a>(found: &Captures<'a>) -> Option<Reference<'a>> {
    let group = |name| found.name(name).map(|it| it.as_str());
    let project = group("url_project").or(group("project"));
    if let Some(prefix) = group("url_commit").or(group("commit")) {
        return Some(Reference::Commit { prefix, project });
    }
    let digits = group("url_request").or(group("url_gitlab")).or(group("request"))?;
    let is_gitlab = group("url_gitlab").is_some() || group("sign") == Some("!");
    Some(Reference::Request { number: RequestNumber::new(digits, is_gitlab)?, project })
}

/// Matches what separates two sentences: a full stop, an empty line, a list item or a trailer such as
/// `Fixes:`. The name of the trailer belongs to the next sentence.
fn sentence_break() -> &'static Regex {
    static BREAK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[.!?]\s+|\n\s*\n\s*|\n\s*[-*] |\n([\w-]+: )"));
    &BREAK
}

fn sentence_before(text: &str) -> &str {
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_REACH))..];
    let last = sentence_break().captures_iter(text).last();
    &text[last.map_or(0, |it| it.get(1).map_or(it.get_match().end(), |name| name.start()))..]
}

fn sentence_after(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(MAX_REACH)];
    &text[..sentence_break().find(text).map_or(text.len(), |it| it.start())]
}

/// Replaces each run of white space with one space, because messages are wrapped at arbitrary places.
fn single_spaced(text: &str) -> String {
    static SPACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s+"));
    SPACE.replace_all(text, " ").into()
}

/// Compiles a regular expression that ignores letter case.
fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("the patterns in this file are valid")
}
