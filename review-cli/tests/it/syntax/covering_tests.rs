//! The tests that a prompt names as covering a change.

use super::prompts::{Files, changed, related};

/// Replaces `OLD` in the first of `files`, and returns the prompt's section of tests.
fn tests_of(files: &Files<'_>) -> String {
    let (path, text) = files[0];
    let shown = related(changed(files, &[(path, &text.replace("OLD", "2"))]), &[]);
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

const CART: (&str, &str) = ("cart.py", "def total(n):\n    return OLD\n");
const RATE: (&str, &str) =
    ("cart.py", "def rate():\n    return OLD\n\ndef total(n):\n    return n * rate()\n");

#[test]
fn code_that_is_no_test_is_not_named_as_one() {
    let user = ("shop.py", "from cart import total\n\ndef test_mode():\n    total(1)\n");
    assert_eq!(tests_of(&[CART, user]), "");
    let ((path, rate), padding) = (RATE, "\n".repeat(90));
    assert_eq!(
        tests_of(&[(path, &format!("{rate}{padding}def test_mode():\n    total(1)\n"))]),
        ""
    );
}

#[test]
fn a_test_that_only_has_the_name_is_not_named() {
    for edited in [CART, RATE] {
        assert_ne!(tests_of(&[edited, ("test_cart.py", TESTS)]), "");
        for test in [
            "from bill import total\n\ndef test_it():\n    total(1)\n",
            "from cart import total\n\ndef test_it():\n    check('total')  # The total.\n",
            "from cart import total\n\ndef test_it(bill):\n    bill.total(1)\n",
        ] {
            let bill = ("bill.py", "def total(n):\n    return n\n");
            assert_eq!(tests_of(&[edited, bill, ("test_cart.py", test)]), "", "{test}");
        }
    }
}

#[test]
fn a_test_that_only_names_a_type_does_not_cover_its_constructor() {
    let cart = ("cart.py", "class Cart:\n    def __init__(self):\n        self.size = OLD\n");
    let is_named = |code| {
        let test = format!("from cart import Cart\n\ndef test_it():\n    {code}\n");
        !tests_of(&[cart, ("test_cart.py", &test)]).is_empty()
    };
    assert_eq!((is_named("Cart()"), is_named("check(Cart)")), (true, false));
}

#[test]
fn a_caller_counts_only_for_a_use_in_its_own_lines() {
    let cart = "def rate():\n    return OLD\n\ndef total(bank):\n    return bank.rate()\n\nDEFAULT = rate()\n";
    assert_eq!(tests_of(&[("cart.py", cart), ("test_cart.py", TESTS)]), "");
}

#[test]
fn a_test_that_is_excluded_or_left_out_of_the_diff_is_not_named() {
    for (path, text) in [CART, RATE] {
        let (before, new) = ([(path, text), ("test_cart.py", TESTS)], text.replace("OLD", "2"));
        assert_eq!(
            related(changed(&before, &[(path, &new)]), &["test_cart.py"]).matches("test_").count(),
            0
        );

        let edited = format!("{TESTS}a = 1\n");
        let change = changed(&before, &[(path, &new), ("test_cart.py", &edited)])
            .trusted(".gitattributes".parse().unwrap(), "test_cart.py linguist-generated\n");
        assert_eq!(related(change, &[]).matches("test_").count(), 0);
    }
}

#[test]
fn a_key_is_masked_even_if_the_excerpt_of_a_test_shows_only_its_end() {
    let (kind, line) = ("RSA PRIVATE KEY", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF".repeat(2));
    let body = format!("    {line}\n").repeat(12);
    let key = format!("-----BEGIN {kind}-----\n{body}    -----END {kind}-----");
    let test = format!(
        "from cart import total\n\ndef test_it():\n    key = \"\"\"{key}\"\"\"\n    total(key)\n"
    );
    let shown = tests_of(&[CART, ("test_cart.py", &test)]);
    assert!(shown.contains("total(key)") && !shown.contains(&line), "{shown}");
}
