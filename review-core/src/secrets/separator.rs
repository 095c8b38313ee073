//! Recognises the less common separators between a name and its value, other than a plain `=` or `:`.

/// The maximum length of a separator. The limit keeps the search for secrets linear.
const MAX_BYTES: usize = 128;
/// The maximum length of the type in a type annotation.
const MAX_TYPE_BYTES: usize = 32;
const QUOTES: &[u8] = b"\"'";

/// Returns the separator with which `text` starts, including the value's opening quote if it has one.
pub(super) fn at_start_of(text: &[u8]) -> Option<&[u8]> {
    let text = &text[..text.len().min(MAX_BYTES)];
    let rest = after_type_annotation(text)
        .or_else(|| after_comma(text))
        .or_else(|| after_kubernetes_value(text))
        // These are the end of an XML tag, and the spaces that `.netrc` uses.
        .or_else(|| after_one_of(text, b">"))
        .or_else(|| after_one_of(text, b" ").map(after_spaces))?;
    Some(&text[..text.len() - rest.len()])
}

/// Skips a separator such as `: &str = "`.
fn after_type_annotation(text: &[u8]) -> Option<&[u8]> {
    let text = after_one_of(text, b": ")?;
    let is_in_a_type = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_&'<>[]. ?|".contains(byte);
    let length = text.iter().take(MAX_TYPE_BYTES).take_while(is_in_a_type).count();
    let text = after_one_of(&text[length..], b"=").filter(|_| length > 0)?;
    after_one_of(after_spaces(text), QUOTES)
}

/// Skips the `", "` between the name of a variable and its default value.
fn after_comma(text: &[u8]) -> Option<&[u8]> {
    let text = after_one_of(after_one_of(text, QUOTES)?, b",")?;
    after_one_of(after_spaces(text), QUOTES)
}

/// Skips to the value on the next line, after `value:`. That line may start with the sign of a diff.
fn after_kubernetes_value(text: &[u8]) -> Option<&[u8]> {
    let line = after_one_of(after_optional(after_optional(text, QUOTES), b"\r"), b"\n")?;
    let value = after_spaces(after_optional(line, b"-+")).strip_prefix(b"value:")?;
    Some(after_optional(after_spaces(value), QUOTES))
}

fn after_one_of<'a>(text: &'a [u8], bytes: &[u8]) -> Option<&'a [u8]> {
    text.split_first().filter(|(first, _)| bytes.contains(first)).map(|(_, rest)| rest)
}

fn after_optional<'a>(text: &'a [u8], bytes: &[u8]) -> &'a [u8] {
    after_one_of(text, bytes).unwrap_or(text)
}

fn after_spaces(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| byte == b' ').count()..]
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        sample::select,
        test_runner::{Config, RngSeed},
    };
    use regex::bytes::Regex;

    const GRAMMAR: &str = r#"(?-u)^(?:[: ][\w&'<>\[\]. ?|]{1,32}= *["']|["'], *["']|["']?\r?\n[-+]? *value: *["']?|>| +)"#;

    #[test]
    fn a_separator_is_what_the_grammar_matches() {
        let grammar = Regex::new(GRAMMAR).expect("the grammar is valid");
        let pieces = [
            ":",
            " ",
            " ",
            "\"",
            "'",
            ",",
            "=",
            "\r",
            "\n",
            "\n",
            "-",
            "+",
            ">",
            "value:",
            "= \"",
            "\", ",
            ": &str ",
            "Option<Vec<u8>>",
        ];
        let texts = prop::collection::vec(select(pieces.to_vec()), 0..7).prop_map(|it| it.concat());
        let config = Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..Config::default() };
        proptest!(config, |(text in texts)| {
            let expected = grammar.find(text.as_bytes()).map(|it| it.as_bytes());
            prop_assert_eq!(super::at_start_of(text.as_bytes()), expected);
        });
    }
}
