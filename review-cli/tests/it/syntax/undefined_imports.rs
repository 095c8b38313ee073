//! The imports that a prompt states to be undefined. A false statement causes a false finding.

use std::sync::Arc;

use review_core::{
    async_trait,
    change::{Entry, RepoPath},
    source::{Blob, Change, Memory, Snapshot, Source, SourceError, Tree},
    workspace::Mismatch,
};

use super::prompts::{Files, changed, related};

const NOTHING: [&str; 0] = [];

/// Returns what the prompt for `change` says about imports.
fn facts_of(change: impl Source + 'static, excluded: &[&str]) -> Vec<String> {
    let shown = related(change, excluded);
    shown.lines().filter(|line| line.contains(" imports ")).map(String::from).collect()
}

/// Adds the file `added` to `files`, or edits it, and returns what the prompt says about imports. An entry of
/// `more` replaces the entry of `files` with its path.
fn facts(files: &Files<'_>, more: &Files<'_>, added: (&str, &str)) -> Vec<String> {
    facts_of(changed(&[files, more].concat(), &[added]), &[])
}

const TAX: (&str, &str) = ("src/tax.ts", "export const net = 1;\n");
const IMPORTS_GROSS: (&str, &str) = ("src/a.ts", "import { gross } from './tax';\n");
const IMPORTS_GONE: (&str, &str) = ("src/a.ts", "import a from './gone';\n");

#[test]
fn nothing_is_said_where_a_script_may_supply_the_name() {
    assert_eq!(facts(&[TAX], &[], IMPORTS_GROSS).len(), 1);
    for more in [
        ("src/tax.ts", "export { net as gross } from 'lib';\n"),
        ("src/tax.ts", "export * from 'lib';\n"),
        ("src/tax.ts", "export type * from 'lib';\n"),
        ("src/tax.ts", "export = lib;\n"),
        ("src/tax.ts", "module.exports = lib;\n"),
        ("src/tax.js", "export const gross = 1;\n"),
    ] {
        assert_eq!(facts(&[TAX], &[more], IMPORTS_GROSS), NOTHING, "{more:?}");
    }
    for code in [
        "import a from './tax';\n",
        "export * from './tax';\n",
        "import { __esModule } from './tax';\n",
        "import { gross } from 'src/tax';\n",
        "import { gross } from '@/tax.js';\n",
        "import { gross } from './look.css';\n",
        "const text = `\nimport { gross } from './tax';\n`;\n",
    ] {
        assert_eq!(
            facts(&[TAX], &[("src/look.css", "a {}\n")], ("src/a.ts", code)),
            NOTHING,
            "{code}"
        );
    }
}

#[test]
fn a_file_in_another_language_is_not_said_to_lack_a_name() {
    let added = [("a.ts", "import { init } from './lib.rs';\n"), ("lib.rs", "pub fn net() {}\n")];
    assert_eq!(facts_of(changed(&[], &added), &[]), NOTHING);
}

#[test]
fn nothing_is_said_where_a_script_may_exist() {
    assert_eq!(facts(&[TAX], &[], IMPORTS_GONE).len(), 1);
    for path in ["src/gone.json", "src/gone/package.json"] {
        assert_eq!(facts(&[TAX], &[(path, "{}\n")], IMPORTS_GONE), NOTHING, "{path}");
    }
    for module in ["./logo.svg?url", "./made/a", "./generated", "../dist", "./$types", "./+types"] {
        let code = format!("import a from '{module}';\n");
        assert_eq!(facts(&[TAX], &[], ("src/a.ts", &code)), NOTHING, "{module}");
    }
}

#[test]
fn nothing_is_said_where_python_may_supply_the_name() {
    let package = [("pkg/__init__.py", "\n"), ("pkg/tax.py", "net = 1\n"), ("json.py", "a = 1\n")];
    let added = ("pkg/a.py", "from pkg import gross\n");
    assert_eq!(facts(&package, &[], added).len(), 1);
    for more in [
        ("pkg/__init__.py", "from money import *\n"),
        ("pkg/__init__.py", "def __getattr__(name):\n    pass\n"),
        ("pkg/__init__.py", "globals().update(rates)\n"),
        ("pkg/__init__.py", "locals().update(rates)\n"),
        ("pkg/__init__.py", "sys.modules[__name__] = rates\n"),
        ("pkg/__init__.py", "exec(rates)\n"),
        ("pkg/__init__.py", "__path__ = extend_path(__path__, __name__)\n"),
        ("pkg/__init__.py", "pkg_resources.declare_namespace(__name__)\n"),
        ("pkg/__init__.pyi", "gross: int\n"),
        ("pkg/gross.pyx", "\n"),
    ] {
        assert_eq!(facts(&package, &[more], added), NOTHING, "{more:?}");
    }
    // A symbolic link to a folder is listed like a file.
    let link = ("pkg/rates", "../elsewhere");
    assert_eq!(facts(&package, &[link], (added.0, "from .rates import a\n")), NOTHING);
    for code in [
        "from pkg import _version\n",
        "from pkg import __doc__\n",
        "from pkg import *\n",
        "from json import loads\n",
        "import numpy\n",
        "try:\n    from pkg import gross\nexcept ImportError:\n    pass\n",
    ] {
        assert_eq!(facts(&package, &[], (added.0, code)), NOTHING, "{code}");
    }
}

#[test]
fn an_old_import_and_an_import_of_a_fixture_are_not_judged() {
    let edited = format!("{}a();\n", IMPORTS_GONE.1);
    assert_eq!(facts(&[TAX], &[IMPORTS_GONE], (IMPORTS_GONE.0, &edited)), NOTHING);
    assert_eq!(facts(&[TAX], &[], ("fixtures/a.ts", IMPORTS_GONE.1)), NOTHING);
}

#[test]
fn an_excluded_file_is_never_said_to_be_missing_or_to_lack_a_name() {
    let go = ("main.go", "package main\n\nimport \"x.test/shop/tax\"\n");
    for (hidden, added) in [
        (TAX, IMPORTS_GROSS),
        (("src/gone.json", "{}\n"), IMPORTS_GONE),
        (("tax/tax.proto", "\n"), go),
        ((".gitignore", "tax\n"), go),
        (("doc.go", "package main\n\n//go:generate rates -out tax\n"), go),
    ] {
        let files = [("go.mod", "module x.test/shop\n"), TAX, ("notes.txt", "\n")];
        assert_eq!(facts_of(changed(&files, &[added]), &["notes.txt"]).len(), 1, "{hidden:?}");
        let change = changed(&[&files[..], &[hidden]].concat(), &[added]);
        assert_eq!(facts_of(change, &[hidden.0]), NOTHING, "{hidden:?}");
    }
}

#[test]
fn nothing_is_said_if_code_is_left_out_of_the_diff() {
    let change = changed(&[TAX], &[IMPORTS_GONE, ("src/b.ts", "declare module '*/gone';\n")])
        .trusted(".gitattributes".parse().unwrap(), "b.ts linguist-generated\n");
    assert_eq!(facts_of(change, &[]), NOTHING);
}

/// A change whose repository cannot be listed, or has a file that cannot be read.
#[derive(Clone)]
struct Damaged {
    files: Memory,
    unreadable: Option<&'static str>,
}

#[async_trait]
impl Source for Damaged {
    async fn capture(&self) -> Result<Change, SourceError> {
        let mut change = self.files.change();
        change.snapshot = Arc::new(self.clone());
        Ok(change)
    }

    async fn drift(&self, _: &Change) -> Result<Vec<Mismatch>, SourceError> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Snapshot for Damaged {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        match self.unreadable == Some(&path.to_string()) {
            true => Err(SourceError::Precondition("it was not fetched".into())),
            false => self.files.read(tree, path, limit).await,
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        match (self.unreadable, tree) {
            (None, Tree::New) => Err(SourceError::Precondition("it was not fetched".into())),
            _ => self.files.list(tree, folder).await,
        }
    }
}

#[test]
fn nothing_is_said_if_the_repository_cannot_be_read_completely() {
    let files = changed(&[("gone.ts", "\n")], &[("a.ts", IMPORTS_GONE.1)]);
    assert_eq!(facts_of(Damaged { files, unreadable: None }, &[]), NOTHING);

    let module = [("go.mod", "module x.test/shop\n"), ("doc.go", "//go:generate rates -out tax\n")];
    let files = changed(&module, &[("main.go", "package main\n\nimport \"x.test/shop/tax\"\n")]);
    assert_eq!(facts_of(Damaged { files, unreadable: Some("doc.go") }, &[]), NOTHING);

    let before = [("tax.py", "def net():\n    pass\n"), ("a.py", "import tax\ntax.net()\n")];
    let files = changed(&before, &[("tax.py", "a = 1\n")]);
    assert_eq!(related(Damaged { files, unreadable: Some("a.py") }, &[]), "");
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
        ("src/tax.rs", "pub use money::{*};\n"),
        ("src/tax.rs", "pub use money::{ * };\n"),
        ("src/tax.rs", "pub use money::{net, *};\n"),
        ("src/tax.rs", "pub use money::Total as Gross;\n"),
        ("src/tax.rs", "unsafe extern \"C\" {\n    rates!();\n}\n"),
        ("src/tax.rs", "#[allow(unused)] rates!();\n"),
        ("src/tax.rs", "#[allow(unused)] #[rpc::service]\ntrait Net {}\n"),
        ("src/lib.rs", "mod cart;\n#[rpc::service]\n/// Taxes.\nmod tax;\n"),
        ("src/lib.rs", "mod cart;\nuse money::tax;\nmod old {\n    mod tax;\n}\n"),
        ("src/lib.rs", "mod cart;\n#[path = \"other.rs\"] mod tax;\n"),
        ("src/lib.rs", "#[path = \"other.rs\"]\nmod cart;\nmod tax;\n"),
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
        assert_eq!(facts(&CRATE, &[more], added), NOTHING, "{more:?}");
    }
    let exported = ("src/tax.rs", "#[macro_export]\nmacro_rules! Gross { () => {} }\n");
    assert_eq!(facts(&CRATE, &[exported], (added.0, "use crate::Gross;\n")), NOTHING);
    for code in [
        "use crate::tax::*;\n",
        "use crate::r#tax::Rate;\n",
        "struct Local;\nmod inner {\n    use super::Local;\n}\n",
        "use self::Kind::Low;\nenum Kind { Low }\n",
        "use {self::Net as Gross, std::u8 as Net};\n",
        "use money::Total;\n",
    ] {
        assert_eq!(facts(&CRATE, &[], (added.0, code)), NOTHING, "{code}");
    }
    let moved = [("src/tax.rs", ""), ("src/tax/mod.rs", "pub struct Gross;\n"), added];
    assert_eq!(facts_of(changed(&CRATE, &moved), &[]), NOTHING);
    // The crate does not use a second file for the same module.
    assert_eq!(
        facts(&CRATE, &[], ("src/tax/mod.rs", "use self::Rate::High;\nuse self::Net;\n")),
        NOTHING
    );
    for path in ["src/bin/tool.rs", "tests/shop.rs"] {
        assert_eq!(facts(&CRATE, &[], (path, added.1)), NOTHING, "{path}");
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
        (".gitignore", "t*/\n"),
        // A symbolic link and a submodule are listed like a file.
        ("pkg/tax", "../elsewhere"),
        ("pkg/doc.go", "package pkg\n\n//go:generate rates -out tax\n"),
    ] {
        assert_eq!(facts(&module, &[more], ("main.go", code)), NOTHING, "{more:?}");
    }
    for package in ["x.test/shop/made/tax", "x.test/shop/pkg/gen", "x.test/shop/pkg/mocks", "fmt"] {
        let code = format!("package main\n\nimport \"{package}\"\n");
        assert_eq!(facts(&module, &[], ("main.go", &code)), NOTHING, "{package}");
    }
}

const CART: (&str, &str) =
    ("src/shop/Cart.java", "package shop;\npublic class Cart {\n  static int size;\n}\n");
const MODULE: (&str, &str) = ("src/module-info.java", "module shop {}\n");
const IMPORTS_CLASS: &str = "import shop.Rate;";
const IMPORTS_MEMBER: &str = "import static shop.Cart.total;";

/// Returns what the prompt says about `imports` in a new class beside [`CART`] and `more`.
fn java_facts(more: &Files<'_>, imports: &str) -> Vec<String> {
    facts(&[CART], more, ("src/app/A.java", &format!("package app;\n{imports}\nclass A {{}}\n")))
}

#[test]
fn a_java_class_or_member_is_missing_only_if_nothing_can_supply_it() {
    let (class, member) = (IMPORTS_CLASS, IMPORTS_MEMBER);
    assert_eq!(
        java_facts(&[MODULE], &format!("{class}\n{member}")),
        [
            "src/app/A.java:2 imports `shop.Rate`, which no file of the repository declares.",
            "src/app/A.java:3 imports `total` from src/shop/Cart.java, which does not have that name.",
        ]
    );
    for (import, more) in [
        (class, ("kotlin/Taxes.kt", "package shop\nclass Rate\n")),
        (class, ("src/app/B.java", "package app;\nimport shop.Rate;\n")),
        (class, ("src/shop/taxes.template", "\n")),
        (class, ("api/rates.proto", "package shop;\n")),
        (class, ("api/openapi.yaml", "\n")),
        (class, ("api/swagger.json", "\n")),
        (class, ("AndroidManifest.xml", "\n")),
        (class, ("templates/Rate.java.in", "\n")),
        (member, ("src/shop/Cart.java", "package shop;\npublic class Cart extends Base {}\n")),
        (member, ("src/shop/Cart.java", "package shop;\npublic class Cart implements Base {}\n")),
        (member, ("src/shop/Cart.java", "package shop;\npublic enum Cart {}\n")),
        (member, ("src/shop/Cart.java", "package shop;\npublic record Cart() {}\n")),
        (member, ("src/shop/Cart.java", "package shop;\n@Builder\npublic class Cart {}\n")),
        ("import shop.generated.Rate;", ("src/shop/generated/Tax.java", "\n")),
        ("import shop.Rate;\nimport shop.Rate.Low;", ("src/shop/Tax.java", "class Rate {}\n")),
        ("import shop.tax.Rate;", ("src/shop/tax/low/Tax.java", "\n")),
    ] {
        assert_eq!(java_facts(&[MODULE, more], import), NOTHING, "{more:?}");
    }
    for import in [
        "import shop.Cart;",
        "import shop.*;",
        "import static shop.Cart.*;",
        "import static shop.Cart.size;",
        "import java.util.List;",
        "import shop.ImmutableCart;",
        "import shop.BuildConfig;",
    ] {
        assert_eq!(java_facts(&[MODULE], import), NOTHING, "{import}");
    }
    for added in [
        ("src/shop/Tax.java", "package shop;\nimport shop.Rate;\nclass Rate {}\n"),
        ("src/other/A.java", "package app;\nimport shop.Rate;\n"),
    ] {
        assert_eq!(facts(&[CART], &[MODULE], added), NOTHING, "{added:?}");
    }
}

#[test]
fn a_jar_may_add_classes_to_a_package_that_is_not_in_a_java_module() {
    assert_eq!(java_facts(&[], IMPORTS_CLASS), NOTHING);
    assert_eq!(java_facts(&[("other/module-info.java", MODULE.1)], IMPORTS_CLASS), NOTHING);
    assert_eq!(java_facts(&[], IMPORTS_MEMBER).len(), 1);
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
