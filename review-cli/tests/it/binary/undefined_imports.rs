//! The imports of Rust, Go and Java that a prompt states to be undefined. A false statement causes a false finding.

use super::resolution::{changed, related};

/// Adds the file `added` to `files`, or edits it, and returns what the prompt says about imports. An entry of
/// `more` replaces the entry of `files` with its path.
fn facts(files: &[(&str, &str)], more: &[(&str, &str)], added: (&str, &str)) -> Vec<String> {
    let shown = related(&changed(&[files, more].concat(), &[added]), "");
    shown.lines().filter(|line| line.contains(" imports ")).map(String::from).collect()
}

const CRATE: [(&str, &str); 5] = [
    ("Cargo.toml", "[package]\nname = \"shop\"\n"),
    ("src/lib.rs", "mod cart;\npub mod tax;\n"),
    ("src/cart/mod.rs", "mod line;\n"),
    ("src/cart/line.rs", "\n"),
    (
        "src/tax.rs",
        "#[derive(Debug)]\npub enum Rate { Low }\n#[cfg(test)]\nmod tests {\n    use super::*;\n}\n",
    ),
];

#[test]
fn a_rust_path_is_followed_through_its_modules() {
    let code = "use crate::tax::{Rate, Rate::Low, gross};\nuse super::Basket;\nuse self::parts::Part;\n\
        use crate::Shop;\nuse super::super::tax;\nuse crate::some_macro;\nuse std::nothing;\n";
    assert_eq!(
        facts(&CRATE, &[], ("src/cart/line.rs", code)),
        [
            "src/cart/line.rs:1 imports `gross` from src/tax.rs, which does not have that name.",
            "src/cart/line.rs:2 imports `Basket` from src/cart/mod.rs, which does not have that name.",
            "src/cart/line.rs:3 imports `parts` from src/cart/line.rs, which does not have that name.",
            "src/cart/line.rs:4 imports `Shop` from src/lib.rs, which does not have that name.",
        ]
    );
}

#[test]
fn nothing_is_said_where_rust_may_supply_the_name() {
    let added = ("src/cart/line.rs", "use crate::tax::Gross;\n");
    assert_eq!(facts(&CRATE, &[], added).len(), 1);
    for more in [
        ("src/tax.rs", "pub use money::*;\n"),
        ("src/tax.rs", "pub use money::{\n    net,\n    *,\n};\n"),
        ("src/tax.rs", "pub use money::Total as Gross;\n"),
        ("src/tax.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/tax.rs\"));\n"),
        ("src/tax.rs", "rates! {\n    net\n}\n"),
        ("src/tax.rs", "#[derive(Debug, Builder)]\nstruct Net;\n"),
        ("src/tax.rs", "#[derive(\n    Builder,\n)]\nstruct Net;\n"),
        ("src/tax.rs", "#[rpc::service]\ntrait Net {}\n"),
        ("src/lib.rs", "mod cart;\n#[path = \"other.rs\"]\nmod tax;\n"),
        ("src/lib.rs", "mod cart;\n#[cfg(unix)]\nmod tax;\n#[cfg(windows)]\nuse money as tax;\n"),
        ("src/lib.rs", "mod cart;\nuse money::tax;\n"),
        ("src/lib.rs", "mod tax;\n"),
    ] {
        assert_eq!(facts(&CRATE, &[more], added), [""; 0], "{more:?}");
    }
    let exported = ("src/tax.rs", "#[macro_export]\nmacro_rules! Gross { () => {} }\n");
    assert_eq!(facts(&CRATE, &[exported], (added.0, "use crate::Gross;\n")), [""; 0]);
    for path in ["src/bin/tool.rs", "tests/shop.rs"] {
        assert_eq!(facts(&CRATE, &[], (path, added.1)), [""; 0], "{path}");
    }
}

#[test]
fn a_go_package_of_the_same_module_is_missing_only_if_nothing_can_supply_it() {
    let module = [("go.mod", "module x.test/shop\n"), ("pkg/cart/a.go", "package cart\n")];
    let code = "package main\n\nimport (\n\t\"x.test/shop/pkg/cart\"\n\t\"x.test/shop/pkg/tax\"\n\t\"x.test/shopping/a\"\n)\n";
    assert_eq!(
        facts(&module, &[], ("main.go", code)),
        ["main.go:3 imports `x.test/shop/pkg/tax`, and the repository has no folder pkg/tax."]
    );
    for more in [
        ("go.mod", "module x.test/shop\n\nrequire x.test/shop/pkg/tax v1.0.0\n"),
        ("go.work", "use ../elsewhere\n"),
        ("pkg/tax/tax.proto", "message Rate {}\n"),
        (".gitignore", "/pkg/tax/\n"),
        ("pkg/.gitignore", "*.out.go\n"),
        ("pkg/doc.go", "package pkg\n\n//go:generate rates -out tax\n"),
    ] {
        assert_eq!(facts(&module, &[more], ("main.go", code)), [""; 0], "{more:?}");
    }
}

#[test]
fn a_go_import_that_ends_in_a_slash_does_not_stop_the_review() {
    // The repository is searched for the last part of the import, which is empty here.
    let module = [("go.mod", "module x.test/shop\n\n")];
    assert_eq!(
        facts(&module, &[], ("main.go", "package main\n\nimport \"x.test/shop/tax/\"\n")),
        ["main.go:3 imports `x.test/shop/tax/`, and the repository has no folder tax."]
    );
}

#[test]
fn a_java_class_or_member_is_missing_only_if_nothing_can_supply_it() {
    let project =
        [("src/shop/Cart.java", "package shop;\npublic class Cart {\n  static int size;\n}\n")];
    let facts = |more: &[(&str, &str)], imports: &str| {
        facts(
            &project,
            more,
            ("src/app/A.java", &format!("package app;\n{imports}\nclass A {{}}\n")),
        )
    };
    let (class, member) = ("import shop.Rate;", "import static shop.Cart.total;");
    let sound = "import shop.Cart;\nimport shop.*;\nimport static shop.Cart.size;\nimport java.util.List;\nimport shop.ImmutableCart;";
    assert_eq!(
        facts(&[], &format!("{class}\n{member}\n{sound}")),
        [
            "src/app/A.java:2 imports `shop.Rate`, which no file of the repository declares.",
            "src/app/A.java:3 imports `total` from src/shop/Cart.java, which does not have that name.",
        ]
    );
    for (import, more) in [
        (class, ("kotlin/Taxes.kt", "package shop\nclass Rate\n")),
        (class, ("src/app/B.java", "package app;\nimport shop.Rate;\n")),
        (class, ("api/rates.proto", "package shop;\n")),
        (member, ("src/shop/Cart.java", "package shop;\npublic class Cart extends Base {}\n")),
        (member, ("src/shop/Cart.java", "package shop;\n@Builder\npublic class Cart {}\n")),
    ] {
        assert_eq!(facts(&[more], import), [""; 0], "{more:?}");
    }
}
