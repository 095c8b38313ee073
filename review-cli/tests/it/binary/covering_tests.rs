//! The tests that a prompt names as covering a change.

use super::resolution::{changed, related};

/// Replaces `OLD` in the first of `files`, and returns the prompt's section of tests.
fn tests_of(files: &[(&str, &str)]) -> String {
    let (path, text) = files[0];
    let shown = related(&changed(files, &[(path, &text.replace("OLD", "2"))]), "");
    let section = shown.split_once("Tests that use changed names").map_or("", |(_, rest)| rest);
    section.split("```").nth(1).unwrap_or_default().trim_start_matches("text\n").into()
}

const TESTS: &str = "from cart import total\n\ndef make():\n    return total(0)\n\n\
    def test_one():\n    assert total(1) == 1\n    assert total(2) == 2\n\n\
    def test_other():\n    assert True\n\ndef test_many():\n    assert total(9) == 9\n";

#[test]
fn the_best_test_is_shown_and_the_others_are_named() {
    assert_eq!(
        tests_of(&[("cart.py", "def total(n):\n    return OLD\n"), ("tests/test_cart.py", TESTS)]),
        "tests/test_cart.py: total\n6 def test_one():\n7     assert total(1) == 1\n8     assert total(2) == 2\n13 def test_many\n"
    );
}

#[test]
fn tests_are_named_even_if_there_is_no_room_for_code() {
    let cart = format!("def total(n):\n{}    return OLD\n", "    n = step(n, n, n)\n".repeat(900));
    assert_eq!(
        tests_of(&[("cart.py", &cart), ("tests/test_cart.py", TESTS)]),
        "tests/test_cart.py: total\n6 def test_one\n13 def test_many\n"
    );
}

#[test]
fn a_function_without_tests_gets_those_of_its_callers() {
    let cart = "def rate():\n    return OLD\n\ndef total(n):\n    return n * rate()\n\ndef tax(bank):\n    return bank.rate()\n";
    let tax = "from cart import tax\n\ndef test_tax():\n    tax(None)\n";
    let shown = tests_of(&[("cart.py", cart), ("test_cart.py", TESTS), ("test_tax.py", tax)]);
    assert!(shown.starts_with("test_cart.py: rate, through total\n6 def test_one"), "{shown}");
    assert!(!shown.contains("test_tax"), "{shown}");
}

#[test]
fn a_test_in_the_changed_file_and_a_test_of_a_constant_count() {
    let code = format!(
        "const LIMIT: u8 = OLD;\n{}#[cfg(test)]\nmod tests {{\n    use super::*;\n\n    #[test]\n    fn is_small() {{\n        assert!(LIMIT < 9);\n    }}\n}}\n",
        "\n".repeat(90)
    );
    let shown = tests_of(&[("src/lib.rs", &code)]);
    assert!(shown.starts_with("src/lib.rs: LIMIT\n97     fn is_small() {\n"), "{shown}");
}
