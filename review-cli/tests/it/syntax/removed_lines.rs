//! The definitions that a prompt shows because removed lines used them.

use super::prompts::{Files, changed, related};

const NOTE: &str = "which removed lines used";
const LIBRARY: (&str, &str) = ("lib.py", "class Cart:\n    size = 1\n");

/// Replaces `OLD` in the first of `files` by `old` before the change and by `new` after it. Returns whether the
/// prompt shows a definition that removed lines used.
fn is_shown(files: &Files<'_>, old: &str, new: &str, excluded: &[&str]) -> bool {
    let (path, text) = files[0];
    let (old, new) = (text.replace("OLD", old), text.replace("OLD", new));
    let change = changed(&[files, &[(path, &old)]].concat(), &[(path, &new)]);
    related(change, excluded).contains(NOTE)
}

#[test]
fn a_word_counts_only_if_it_is_code_that_names_the_type() {
    let files = [("a.py", "from lib import Cart\n\ndef f(a):\n    pass\n    OLD\n"), LIBRARY];
    assert!(is_shown(&files, "g(Cart)", "", &[]));
    for old in ["g('Cart')", "g()  # A Cart.", "g(a.Cart)", "g(Cart=1)", "g(lambda Cart: 1)"] {
        assert!(!is_shown(&files, old, "", &[]), "{old}");
    }
}

#[test]
fn a_line_of_a_block_comment_is_no_use() {
    let files = [
        ("a.ts", "import { Cart } from './lib';\n/*\nOLD\n */\n"),
        ("lib.ts", "export class Cart {\n  size = 1;\n}\n"),
    ];
    assert!(!is_shown(&files, " * Fills a Cart", " *", &[]));
}

#[test]
fn a_removed_import_is_no_use() {
    assert!(!is_shown(&[("a.py", "OLD\na = 1\n"), LIBRARY], "from lib import Cart", "", &[]));
}

#[test]
fn a_type_that_the_added_lines_name_too_is_not_said_to_be_removed() {
    let files = [("a.py", "from lib import Cart\n\ndef f():\n    OLD\n"), LIBRARY];
    assert!(!is_shown(&files, "g(Cart)", "g('Cart')", &[]));
}

#[test]
fn a_plain_word_is_not_taken_for_a_name_of_another_file() {
    let files = [
        ("a.go", "package a\n\ntype box struct {\n\tOLD\n}\n"),
        (
            "b.go",
            "package a\n\ntype size struct {\n\ta int\n}\n\ntype lineItem struct {\n\ta int\n}\n",
        ),
    ];
    assert!(is_shown(&files, "a lineItem", "", &[]));
    assert!(!is_shown(&files, "size int", "", &[]));
}

#[test]
fn an_excluded_type_is_not_shown_and_no_namesake_takes_its_place() {
    let user = ("app/a.py", "from lib import Cart\n\ndef f():\n    pass\n    OLD\n");
    let files = [user, ("app/lib.py", LIBRARY.1), LIBRARY];
    assert!(is_shown(&files, "g(Cart)", "", &[]));
    assert!(!is_shown(&files, "g(Cart)", "", &["app/lib.py"]));
}

#[test]
fn a_type_in_a_file_that_is_left_out_of_the_diff_is_not_shown() {
    let view = |code| format!("from lib import Cart\n\ndef f():\n    pass\n    {code}\n");
    let (old, new, edited) = (view("g(Cart)"), view(""), format!("{}a = 1\n", LIBRARY.1));
    let change = changed(&[("a.py", &old), LIBRARY], &[("a.py", &new), ("lib.py", &edited)])
        .trusted(".gitattributes".parse().unwrap(), "lib.py linguist-generated\n");
    assert_eq!(related(change, &[]), "");
}

#[test]
fn old_line_numbers_are_not_applied_to_the_new_file() {
    let steps = "    step()\n".repeat(120);
    let removed = format!("def f():\n{steps}    verify()\n");
    let nested = format!("OLD\ndef g():\n{steps}{steps}    def verify():\n        deny()\n");
    assert!(!is_shown(&[("a.py", &nested)], &removed, "", &[]));

    let removed = format!("def f():\n{steps}    check(Cart)\nclass Cart:\n    size = 1\n");
    assert!(!is_shown(&[("a.py", &format!("OLD\ndef g():\n{steps}{steps}"))], &removed, "", &[]));
}
