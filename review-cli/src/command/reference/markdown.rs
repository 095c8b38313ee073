//! Turns help texts and doc comments into the cells of Markdown tables.

use std::any::TypeId;

use clap::{Arg, Args, Command};

/// What the manual says about one flag or key.
pub(super) struct Description {
    /// Whole sentences, in Markdown.
    pub(super) meaning: String,
    /// The default as it is written in the code: a value, or a phrase.
    pub(super) default: Option<String>,
}

impl Description {
    /// Reads the help of `argument`, which may end with `(repeatable)` and with `[default: …]`.
    pub(super) fn of_argument(argument: &Arg) -> Self {
        let help = argument.get_long_help().or(argument.get_help());
        let help = help.unwrap_or_else(|| panic!("{} has no help", argument.get_id())).to_string();
        let (meaning, stated) = split_default(&help, " [default: ", ']');
        let takes_values = argument.get_action().takes_values();
        let of_clap = argument.get_default_values().first().filter(|_| takes_values);
        let of_clap = of_clap.map(|value| value.display().to_string());
        let of_switch = (is_of_type::<bool>(argument) && takes_values).then(|| "false".into());
        let meaning = sentences(meaning.trim_end_matches(" (repeatable)"));
        Self { meaning, default: stated.or(of_clap).or(of_switch) }
    }

    /// Reads a doc comment, which may end with the sentence `Default: ….`.
    pub(super) fn of_comment(comment: &str) -> Self {
        let comment = comment.replace('\n', " ");
        let (meaning, default) = split_default(&comment, " Default: ", '.');
        Self { meaning: sentences(meaning), default }
    }

    /// Returns the default in Markdown. A single word is a value, and is shown as code.
    pub(super) fn default_cell(&self) -> Option<String> {
        let default = self.default.as_deref()?;
        Some(if default.contains(' ') { mark_code(default) } else { code(default) })
    }
}

fn split_default<'a>(text: &'a str, opening: &str, closing: char) -> (&'a str, Option<String>) {
    match text.split_once(opening) {
        Some((meaning, default)) => (meaning, Some(default.trim_end_matches(closing).into())),
        None => (text, None),
    }
}

/// Returns the flags that `T` defines.
pub(super) fn arguments_of<T: Args>() -> Vec<Arg> {
    T::augment_args(Command::new("review")).get_arguments().cloned().collect()
}

/// Returns whether the values of `argument` are parsed into a `T`.
pub(super) fn is_of_type<T: 'static>(argument: &Arg) -> bool {
    argument.get_value_parser().type_id() == TypeId::of::<T>()
}

/// Returns the words that `argument` accepts, if its help lists them.
pub(super) fn choices(argument: &Arg) -> Option<String> {
    let values = argument.get_possible_values();
    let is_listed = !values.is_empty() && !is_of_type::<bool>(argument);
    is_listed.then(|| code_list(values.iter().map(|value| value.get_name()), "or"))
}

/// Converts each paragraph of a help text to Markdown, and restores the full stop that clap removes.
pub(super) fn sentences(help: &str) -> String {
    let paragraph = |text: &str| format!("{}.", mark_code(text.trim_end_matches('.')));
    Vec::from_iter(help.split("\n\n").map(paragraph)).join("\n\n")
}

/// Puts backticks around the flags and the environment variables in `text` that have none.
fn mark_code(text: &str) -> String {
    let mark_word = |word: &str| {
        let name = word.trim_matches(['(', ')', ',', ';', '.']);
        let is_variable = name.contains('_') && !name.contains(char::is_lowercase);
        if name.starts_with("--") || is_variable {
            word.replace(name, &code(name))
        } else {
            word.into()
        }
    };
    let parts = text.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => Vec::from_iter(part.split(' ').map(mark_word)).join(" "),
        _ => code(part),
    });
    parts.collect()
}

pub(super) fn code(text: &str) -> String {
    format!("`{text}`")
}

/// Formats `words` as in "`a`, `b` or `c`".
pub(super) fn code_list(
    words: impl IntoIterator<Item = impl AsRef<str>>,
    conjunction: &str,
) -> String {
    let words = Vec::from_iter(words.into_iter().map(|word| code(word.as_ref())));
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} {conjunction} {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// Formats a table, without the columns in which every row is empty.
pub(super) fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let columns =
        Vec::from_iter((0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())));
    let line = |cells: [&str; N]| {
        let escape = |&column: &usize| cells[column].replace('|', "\\|").replace("\n\n", " ");
        format!("| {} |", Vec::from_iter(columns.iter().map(escape)).join(" | "))
    };
    let rows = rows.iter().map(|row| row.each_ref().map(String::as_str));
    Vec::from_iter([header, ["---"; N]].into_iter().chain(rows).map(line)).join("\n")
}

/// Groups `arguments` by their heading in the help, and formats each group with `table` under that heading.
pub(super) fn by_heading(arguments: &[Arg], table: impl Fn(&[Arg]) -> String) -> String {
    let groups = arguments.chunk_by(|a, b| a.get_help_heading() == b.get_help_heading());
    let section =
        |group: &[Arg]| format!("### {}\n\n{}", group[0].get_help_heading().unwrap(), table(group));
    Vec::from_iter(groups.map(section)).join("\n\n")
}

/// Replaces each `{{name}}` in `template` with its text.
pub(super) fn fill(template: &str, texts: &[(&str, String)]) -> String {
    texts.iter().fold(template.into(), |page, (name, text)| {
        let placeholder = ["{{", name, "}}"].concat();
        assert!(page.contains(&placeholder), "the template lacks {placeholder}");
        page.replace(&placeholder, text)
    })
}
