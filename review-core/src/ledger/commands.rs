//! The commands that people give us in comments.

/// What a comment asks of us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command<'a> {
    /// `/review`.
    Review,
    /// `/review dismiss`, with the rest of the comment.
    Dismiss(&'a str),
    /// `/review restore`, with the rest of the comment.
    Restore(&'a str),
    /// `/review ask`, with the question.
    Ask(&'a str),
}

impl<'a> Command<'a> {
    /// The command that opens `comment`. A quoted one is none.
    pub fn parse(comment: &'a str) -> Option<Self> {
        let (word, rest) = first_word(Self::arguments(comment)?);
        match &*word.trim_end_matches(':').to_ascii_lowercase() {
            "" => Some(Self::Review),
            "dismiss" => Some(Self::Dismiss(rest)),
            "restore" => Some(Self::Restore(rest)),
            "ask" => Some(Self::Ask(rest)),
            _ => None,
        }
    }

    /// What follows `/review`, if `comment` opens with that. It may be no command that we know.
    pub fn arguments(comment: &'a str) -> Option<&'a str> {
        let (first, rest) = first_word(comment);
        first.eq_ignore_ascii_case("/review").then_some(rest)
    }
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
