//! The fuzzers' way into the parsers of this module.

use super::{Exit, RunOutput, Test, output};
use crate::text;

/// Applies every pattern to `printed`, as the output of a test that failed.
pub fn test_output(printed: &str) {
    let run = RunOutput::new(Exit::Code(1), printed);
    assert!(!output::lacks_what_the_change_adds(&run, &run));
    _ = (output::failure(&run), output::lacks_a_dependency(&run), output::obstacle(&run));

    let masked = output::masked(&run);
    assert_eq!(masked.matches('\n').count(), printed.matches('\n').count());
    let stable = output::without_varying_parts(&masked);
    assert_eq!(stable.matches('\n').count(), printed.matches('\n').count());
    let ending = output::ending(&stable, 20);
    assert!(ending.chars().count() <= 21);
    assert!(stable.trim_end().ends_with(ending.trim_start_matches('…')));
}

/// Panics if `test` would write outside the copy of the change, or has text that a report would not show.
pub(crate) fn assert_safe(test: &Test) {
    assert!(!test.command.is_empty() && !test.command.contains(text::is_hidden));
    for file in &test.files {
        let path = file.path.to_string().to_ascii_lowercase();
        assert!(path.split(['/', '\\']).all(|part| !matches!(part, "" | "." | ".." | ".git")));
        let added = file.added_to(b"a\r\nb");
        assert!(added.starts_with(b"a\r\nb"));
        assert_eq!(file.added_to(&added), added);
    }
}
