//! Parses the `/review` commands that people write in pull request comments.

/// A `/review` command in a pull request comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command<'a> {
    /// `/review`, which asks for a new review.
    Review,
    /// `/review dismiss`, with the rest of the comment.
    Dismiss(&'a str),
    /// `/review restore`, with the rest of the comment.
    Restore(&'a str),
    /// `/review ask`, with the question.
    Ask(&'a str),
}

impl<'a> Command<'a> {
    /// Parses the command at the start of `comment`. Returns `None` if the comment does not start with a
    /// known command. A command inside a quotation (`> /review`) is not recognised.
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

    /// Returns the text after `/review`, or `None` if `comment` does not start with `/review`. The text is
    /// returned even if it is not a known command.
    pub fn arguments(comment: &'a str) -> Option<&'a str> {
        let (first, rest) = first_word(comment);
        first.eq_ignore_ascii_case("/review").then_some(rest)
    }
}

/// Splits `text` into its first word and the rest, without the white space around either.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
