//! Which code a name in a change is taken to mean, and the facts that a prompt states about a change.

use super::*;

/// Returns the repository of a change from the files `before` to the edited files `after`. An empty text
/// deletes a file.
fn changed(before: &[(&str, &str)], after: &[(&str, &str)]) -> Repo {
    let repo = Repo::on_topic(before);
    let (deleted, written): (Vec<_>, Vec<_>) = after.iter().partition(|(_, text)| text.is_empty());
    deleted.iter().for_each(|(path, _)| repo.remove(path));
    repo.commit_files("Edit", &written);
    repo
}

/// Returns what a prompt shows between the diff and the guidance.
fn related(repo: &Repo, flags: &str) -> String {
    let prompt = repo.review(&format!("prompt {flags}")).exits(0).stdout;
    let diff = prompt.split("\n## Diff\n").nth(1).unwrap().split("\n# Guidance\n").next().unwrap();
    diff.split_once("\n## ").map_or("", |(_, rest)| rest).into()
}

/// Replaces `OLD` by `new` in the first of `files`. The related code must have every `RIGHT` of the other
/// files, and no `WRONG`.
#[track_caller]
fn check(files: &[(&str, &str)], new: &str) {
    let (path, text) = files[0];
    let shown = related(&changed(files, &[(path, &text.replace("OLD", new))]), "");
    let words = files[1..].iter().flat_map(|(_, text)| text.split(|c: char| !c.is_alphanumeric()));
    for word in words.filter(|word| word.starts_with("RIGHT")) {
        assert!(shown.contains(word), "{path}: no {word} in\n{shown}");
    }
    assert!(!shown.contains("WRONG"), "{path}:\n{shown}");
}

#[test]
fn a_definition_is_the_one_that_the_import_names() {
    check(
        &[
            (
                "web/a.ts",
                "import { Info as User } from './auth/index.js';\nimport { load } from 'yaml';\nimport { save } from '@shop/core';\nOLD;\n",
            ),
            ("web/auth/index.ts", "export * from './info.js';\n"),
            ("web/auth/info.ts", "export class Info {\n  RIGHT1 = 1;\n}\n"),
            (
                "web/info.ts",
                "export class Info {\n  WRONG = 1;\n}\nexport function load() { WRONG(); }\nexport function save() { WRONG(); }\n",
            ),
            ("core/package.json", "{\"name\": \"@shop/core\"}\n"),
            ("core/src/disk.ts", "export function save() { RIGHT2(); }\n"),
        ],
        "save(new User(load()))",
    );
    check(
        &[
            (
                "shop/a.py",
                "import json\nfrom . import money\nfrom shop.tax import (\n    rate,\n)\nOLD\n",
            ),
            ("shop/__init__.py", "\n"),
            ("shop/money.py", "def cents():\n    RIGHT1()\ndef rate():\n    WRONG()\n"),
            ("shop/tax.py", "def rate():\n    RIGHT2()\n"),
            ("shop/json.py", "def load():\n    WRONG()\n"),
        ],
        "json.load(money.cents(rate()))",
    );
    check(
        &[
            (
                "a/a.go",
                "package a\n\nimport (\n\t\"x.test/shop/v2/auth\"\n)\n\nfunc f() {\n\tOLD\n}\n",
            ),
            ("go.mod", "module x.test/shop\n"),
            ("a/b.go", "package a\n\nfunc send() { RIGHT1() }\n"),
            (
                "v2/auth/user.go",
                "package auth\n\ntype Info struct {\n\tRIGHT2 int\n}\n\nfunc send() { WRONG() }\n",
            ),
            ("auth/user.go", "package auth\n\ntype Info struct {\n\tWRONG int\n}\n"),
        ],
        "send(auth.Info{})",
    );
    check(
        &[
            ("src/a.rs", "use crate::{net::{self, State}};\nfn f() {\n    OLD;\n}\n"),
            ("src/lib.rs", "pub struct State {\n    WRONG: u8,\n}\npub fn accept() { WRONG() }\n"),
            ("src/net/mod.rs", "pub use self::state::State;\npub fn accept() { RIGHT1() }\n"),
            (
                "src/net/state.rs",
                "pub struct State;\nimpl State {\n    pub fn new() { RIGHT2() }\n}\n",
            ),
        ],
        "net::accept(State::new())",
    );
    check(
        &[
            (
                "app/A.java",
                "package app;\nimport b.Cart;\nclass A {\n  void f(Cart cart) {\n    OLD;\n  }\n}\n",
            ),
            (
                "b/Cart.java",
                "package b;\npublic class Cart {\n  void add(int a) { RIGHT(); }\n  void add() { WRONG(); }\n}\n",
            ),
            ("c/Cart.java", "package c;\npublic class Cart {\n  void add(int a) { WRONG(); }\n}\n"),
        ],
        "cart.add(1)",
    );
}

#[test]
fn a_member_is_found_through_its_type_or_left_out() {
    let stores = "class Disk:\n    def load(self):\n        RIGHT1()\n\nclass Net:\n    def load(self):\n        WRONG()\n    def drop(self):\n        WRONG()\n\nclass Base:\n    def run(self, any):\n        RIGHT2()\n    def size(self):\n        return self.WRONG\n";
    let job = "from stores import Base, Disk\n\nclass Job(Base):\n    def __init__(self, disk: Disk):\n        self.disk = disk\n\n    def run(self, any):\n        OLD\n";
    check(&[("job.py", job), ("stores.py", stores)], "self.disk.load(any.drop(), self.size())");
    check(
        &[
            ("a.go", "package a\n\nfunc (c *Cart) Sum() {\n\tOLD\n}\n"),
            ("cart.go", "package a\n\ntype Cart struct {\n\tRIGHT int\n}\n"),
        ],
        "println()",
    );
}

#[test]
fn a_csharp_type_is_not_taken_for_the_property_with_its_name() {
    let files = [
        ("Till.cs", "class Till : Base\n{\n    void Pay()\n    {\n        OLD;\n    }\n}\n"),
        ("Base.cs", "class Base\n{\n    public Cart Cart => WRONG();\n}\n"),
        ("Cart.cs", "class Cart\n{\n    int RIGHT;\n}\n"),
    ];
    check(&files, "Cart other = null");
}

#[test]
fn a_c_function_is_shown_by_its_body_and_not_at_all_if_it_has_two() {
    check(
        &[
            ("a.c", "void f(void)\n{\n    OLD;\n}\n"),
            ("api.h", "extern int open_door(int WRONG);\n"),
            ("alias.h", "#define open_door WRONG\n"),
            ("door.c", "int open_door(int a)\n{\n    return RIGHT(a);\n}\n"),
            ("unix.c", "int wait_now(void)\n{\n    return WRONG(1);\n}\n"),
            ("windows.c", "int wait_now(void)\n{\n    return WRONG(2);\n}\n"),
        ],
        "open_door(wait_now())",
    );
}

#[test]
fn what_a_removed_line_called_is_shown() {
    let view = |call| format!("from auth import verify\n\ndef view():\n    {call}\n");
    let before = [("a.py", &*view("verify()")), ("auth.py", "def verify():\n    deny()\n")];
    let shown = related(&changed(&before, &[("a.py", &view("pass"))]), "");
    assert!(
        shown.contains("auth.py: verify, which removed lines used\n1 def verify():"),
        "{shown}"
    );
}

#[test]
fn the_types_and_constants_that_a_removed_line_used_are_shown() {
    for (files, removed) in [
        (
            [
                (
                    "a.py",
                    "from lib import Cart, LIMIT, rate, spare\n\ndef f(spare: Size):\n    pass\nOLD",
                ),
                (
                    "lib.py",
                    "class Cart:\n    RIGHT1 = 1\nLIMIT = RIGHT2\nrate = RIGHT3\nspare = WRONG\n",
                ),
            ],
            "    cart: Cart = LIMIT * rate * spare\n",
        ),
        (
            [
                ("a.go", "package a\n\ntype box struct {\n\tsize int\nOLD}\n"),
                (
                    "b.go",
                    "package a\n\ntype cartItem struct {\n\tRIGHT1 int\n}\n\nconst maxItems = RIGHT2\n",
                ),
            ],
            "\titems [maxItems]cartItem\n",
        ),
        (
            [
                ("src/lib.rs", "mod b;\nuse b::Cart;\nfn f(\nOLD) {\n}\n"),
                ("src/b.rs", "pub struct Cart {\n    RIGHT1: u8,\n}\n"),
            ],
            "    cart: Cart,\n",
        ),
    ] {
        let [(path, text), other] = files;
        let before = [(path, &*text.replace("OLD", removed)), other];
        let shown = related(&changed(&before, &[(path, &text.replace("OLD", ""))]), "");
        assert_eq!(shown.matches("RIGHT").count(), other.1.matches("RIGHT").count(), "{shown}");
        assert!(!shown.contains("WRONG"), "{shown}");
    }
}

#[test]
fn the_users_and_the_tests_are_those_of_the_changed_declaration() {
    let other = "import { Other } from './other';\nconst it: Other = new Other(WRONG);\nit.load(WRONG);\nclass B {\n  constructor(WRONG) {}\n}\n";
    check(
        &[
            ("cart.ts", "export class Cart {\n  constructor(OLD) {}\n  load(OLD) {}\n}\n"),
            (
                "a.ts",
                "import { Cart } from './cart';\nfunction a(cart: Cart) {\n  cart.load(RIGHT1);\n}\n",
            ),
            ("b.ts", "import { Cart } from './cart';\nnew Cart(RIGHT2);\n"),
            (
                "cart.test.ts",
                "import { Cart } from './cart';\nit('RIGHT3', () => {\n  const cart = new Cart();\n});\n",
            ),
            ("other.ts", "export class Other {\n  load() {}\n}\n"),
            ("c.ts", other),
        ],
        "size",
    );
    check(
        &[
            ("cart.go", "package a\n\ntype Cart struct {\n\tSize OLD\n}\n"),
            ("a.go", "package a\n\nfunc a(c *Cart) {\n\tRIGHT1(c.Size)\n}\n"),
            ("b.go", "package a\n\nvar b = Cart{\n\tSize: RIGHT2,\n}\n"),
            (
                "c.go",
                "package a\n\ntype Box struct {\n\tSize int\n}\n\nfunc c(b Box) {\n\tWRONG(b.Size)\n}\n",
            ),
        ],
        "uint8",
    );
}

#[test]
fn a_use_is_shown_once_and_a_test_as_a_test() {
    let limits =
        |value| format!("LOW = {value}\nHIGH = {value}\n\ndef span():\n    return {value}\n");
    let before = [
        ("limits.py", &*limits(1)),
        ("a.py", "import limits\nlow = limits.LOW\nhigh = limits.HIGH\n"),
        ("Shop.Tests/b.py", "import limits\nlimits.span()\n"),
    ];
    let shown = related(&changed(&before, &[("limits.py", &limits(2))]), "");
    let (users, tests) = shown.split_once("## Tests that").unwrap();
    assert_eq!(users.matches("high = limits.HIGH").count(), 1, "{shown}");
    assert!(tests.contains("limits.span()"), "{shown}");
}

#[test]
fn a_new_comment_does_not_change_a_constant() {
    for (old, new, is_changed) in [
        ("1", "1 /* In bytes. */", false),
        ("1", "2 /* In bytes. */", true),
        ("\"a /* 1\" /* */", "\"a /* 2\" /* */", true),
    ] {
        let header = |value| format!("#define LIMIT {value}\n");
        let before = [("a.h", &*header(old)), ("a.c", "int f(void)\n{\n    return LIMIT;\n}\n")];
        let shown = related(&changed(&before, &[("a.h", &header(new))]), "");
        assert_eq!(shown.contains("return LIMIT"), is_changed, "{new}");
    }
}

#[test]
fn a_getter_is_left_out_whatever_it_returns() {
    let cart = "export class Cart {\n  prices(): Map<string, number> {\n    return this.WRONG;\n  }\n  add(a, b) {\n    return RIGHT;\n  }\n}\n";
    let user = "import { Cart } from './cart';\nfunction a(cart: Cart) {\n  OLD;\n}\n";
    let cart = cart.replace("  add", &format!("{}  add", "\n".repeat(30)));
    check(&[("a.ts", user), ("cart.ts", &cart)], "cart.add(cart.prices(), 1)");
}

/// Returns what `find_references` tells a model about `Cart.total` in `shop.py`.
fn references(repo: &Repo, flags: &str) -> String {
    let (server, reviewer) = model(|request| match request.raw.contains("tool_call_id") {
        true => Say::findings(request, json!([])),
        false => Say::call("find_references", json!({"name": "Cart.total", "path": "shop.py"})),
    });
    repo.review(format!("{reviewer} {flags}").trim_end());
    let requests = server.requests();
    let result = requests[1].body["messages"].as_array().unwrap().last().unwrap();
    result["content"].as_str().unwrap().into()
}

#[test]
fn an_excluded_file_is_in_no_excerpt_and_no_list_of_references() {
    let shop = |body| {
        format!(
            "from vault.keys import sign\n\nclass Cart:\n    def total(self):\n        {body}\n"
        )
    };
    let user = "from shop import Cart\n\ndef f(cart: Cart):\n    private_use(cart.total())\n";
    let before = [
        ("shop.py", &*shop("pass")),
        ("vault/keys.py", "def sign():\n    private_body()\n"),
        ("vault/user.py", user),
    ];
    let repo = changed(&before, &[("shop.py", &shop("sign()"))]);
    let leaks = |flags| {
        let (prompt, found) = (related(&repo, flags), references(&repo, flags));
        let in_prompt = ["private_body", "private_use", "vault/"].map(|it| prompt.contains(it));
        (in_prompt, ["private_use", "vault/"].map(|it| found.contains(it)))
    };
    assert_eq!(leaks(""), ([true; 3], [true; 2]));
    assert_eq!(leaks("--excluded-paths vault/"), ([false; 3], [false; 2]));
}

#[test]
fn no_fact_describes_the_excluded_side_of_a_renamed_file() {
    let lines = |name, count| String::from_iter((0..count).map(|it| format!("{name}({it})\n")));
    let (moved, kept) = (lines("step", 8), lines("kept", 40));
    let before = [("vault/a.py", &*format!("{kept}{moved}")), ("b.py", "b = 1\n")];
    let after = [("vault/a.py", ""), ("a.py", &kept), ("b.py", &format!("b = 1\n{moved}"))];
    let repo = changed(&before, &after);
    assert!(related(&repo, "").contains("of vault/a.py moved"));
    assert!(!related(&repo, "--excluded-paths vault/").contains("moved"));
}

#[test]
fn find_references_separates_uses_from_namesakes() {
    let user = "from shop import Cart, Bill\n\ndef f(cart: Cart, bill: Bill, any):\n    cart.total()\n    bill.total()\n    any.total()\n    'total'\n";
    let shop = "class Cart:\n    def total(self):\n        pass\n\nclass Bill:\n    def total(self):\n        pass\n";
    let repo = changed(&[("a.py", user), ("shop.py", shop)], &[("b.py", "b = 1\n")]);
    assert_eq!(
        references(&repo, "").split("```").nth(1).unwrap(),
        "text\nUses:\na.py\n4: cart.total()\nMatched by name only:\na.py\n6: any.total()\nLeft out: 1 line with another `total`.\n"
    );
}

#[test]
fn a_call_in_an_f_string_leads_to_its_definition_and_is_shown_as_a_caller() {
    let price = ("a.py", "def price(x):\n    return OLD\n");
    let label = ("b.py", "import a\n\ndef label(x):\n    return f\"{a.price(x)} RIGHT\"\n");
    check(&[price, label], "x + 1");
    let price = ("a.py", "def price(x):\n    return RIGHT(x)\n");
    check(&[("b.py", "import a\n\ndef label(x):\n    return OLD\n"), price], "f\"{a.price(x)}\"");
}

#[test]
fn a_removed_name_is_said_to_be_used_or_unused_only_if_that_is_certain() {
    let old = "def net():\n    pass\n\ndef gross():\n    pass\n";
    let facts = |new: &str, more: (&str, &str), flags| {
        let before = [("tax.py", old), ("a.py", "import tax\ntax.net()\n"), more];
        related(&changed(&before, &[("tax.py", new)]), flags)
    };
    let (nothing, used, unused) = (("b.py", "b = 1\n"), "no longer defines", "no longer named");
    for new in ["x = 1\n", ""] {
        let shown = facts(new, nothing, "");
        assert!(
            shown.contains("tax.py no longer defines `net`, which is still used at a.py:2."),
            "{shown}"
        );
        assert!(shown.contains("in this repository: `gross`."), "{shown}");
    }
    for new in
        ["from lib import net\n", "from lib import *\n", "def __getattr__(name):\n    pass\n"]
    {
        assert!(!facts(new, nothing, "").contains(used), "{new}");
    }
    for more in [("b.py", "getattr(tax, 'gross')\n"), ("b.html", "{{ tax.gross }}\n")] {
        assert!(!facts("x = 1\n", more, "").contains(unused), "{more:?}");
    }
    assert!(!facts("x = 1\n", ("b.py", "tax.gross()\n"), "--excluded-paths b.py").contains(unused));
}

#[test]
fn an_import_is_said_to_be_undefined_only_if_that_is_certain() {
    let before = [
        ("src/tax.ts", "export const net = 1;\n"),
        ("src/all.ts", "export * from 'lib';\n"),
        ("src/look.css", "a {}\n"),
        ("pkg/__init__.py", "\n"),
        ("pkg/tax.py", "net = 1\n"),
    ];
    let script = "import { net, gross } from './tax.js';\nimport a from './gone.js';\nimport { b } from './all';\nimport './look.css';\n\
        import c from './generated';\nconst text = `\nimport d from './quoted';\n`;\n";
    let python = "from pkg import tax\nfrom .tax import net, gross\ntry:\n    from .fast import e\nexcept ImportError:\n    pass\n";
    let repo = changed(&before, &[("src/a.ts", script), ("pkg/a.py", python)]);
    let shown = related(&repo, "");
    assert_eq!(
        Vec::from_iter(shown.lines().filter(|line| line.contains(" imports "))),
        [
            "pkg/a.py:2 imports `gross` from pkg/tax.py, which does not have that name.",
            "src/a.ts:1 imports `gross` from src/tax.ts, which does not have that name.",
            "src/a.ts:2 imports `./gone.js`, and the repository has no such file.",
        ]
    );
    assert!(!related(&repo, "--excluded-paths tax.ts").contains("no such file"));
}

#[test]
fn a_lockfile_is_said_to_be_unchanged_only_if_its_dependencies_changed() {
    let cargo = "[package]\nname = \"shop\"\n[dependencies]\nserde = \"1.0\"\n";
    let python = "[project]\ndependencies = [\n  \"a>=1\",\n]\nreadme = \"x\"\n";
    let before = [
        ("package.json", r#"{"scripts": {}, "dependencies": {"a": "1"}}"#),
        ("demo/package.json", "{}"),
        ("package-lock.json", "{}\n"),
        ("shop/Cargo.toml", cargo),
        ("Cargo.lock", "[[package]]\nname = \"shop\"\n"),
        ("pyproject.toml", python),
        ("uv.lock", "version = 1\n"),
        ("go.mod", "module shop\n"),
        ("go.sum", "x.test/a v1.0.0 h1:x\n"),
    ];
    let upgraded = ("package.json", r#"{"dependencies": {"a": "2"}}"#);
    for (after, is_stated) in [
        (&[upgraded][..], true),
        (&[upgraded, ("package-lock.json", "{ }\n")], false),
        (&[("package.json", r#"{"dependencies": {"a": "1"}}"#)], false),
        (&[("demo/package.json", upgraded.1)], false),
        (&[("shop/Cargo.toml", &format!("{cargo}hex = \"1\"\n"))], true),
        (&[("shop/Cargo.toml", &cargo.replace("1.0", "1"))], false),
        (&[("pyproject.toml", &python.replace(">=1", ">=2"))], true),
        (&[("pyproject.toml", &python.replace('x', "y"))], false),
        (&[("go.mod", "module shop\nrequire x.test/a v1.1.0\n")], true),
        (&[("go.mod", "module shop\nrequire x.test/a v1.0.0\n")], false),
    ] {
        let shown = related(&changed(&before, after), "");
        assert_eq!(shown.contains("and does not change"), is_stated, "{after:?}");
    }
}

#[test]
fn code_is_said_to_have_moved_only_as_far_as_it_is_unedited() {
    let code: String = (1..=9).map(|number| format!("step({number})\n")).collect();
    let kept: String = (1..=30).map(|number| format!("kept({number})\n")).collect();
    let before = [("a.py", &*format!("{kept}{code}")), ("b.py", "b = 1\n")];
    let edited = format!("b = 1\n{}", code.replace("(8)", "(0)"));
    let shown = related(&changed(&before, &[("a.py", &kept), ("b.py", &edited)]), "");
    assert!(
        shown.contains("Old lines 31-37 of a.py moved to lines 2-8 of b.py, unedited.\n```"),
        "{shown}"
    );
}

#[test]
fn a_small_file_is_whole_and_no_note_hides_a_line_or_two() {
    let lines =
        |count| (1..=count).map(|number| format!("key_{number}: {number}\n")).collect::<String>();
    let body: String =
        (1..=900).map(|number| format!("        step_{number} = {number}\n")).collect();
    let class =
        format!("class Cart(Base):\n{}    def total(self):\n{body}", "    a = 1\n".repeat(30));
    let edited = class.replace("= 6\n", "= 0\n").replace("= 15\n", "= 0\n");
    let repo = changed(
        &[("a.yaml", &lines(40)), ("a.py", &class)],
        &[("a.yaml", &lines(41)), ("a.py", &edited)],
    );
    let prompt = repo.review("prompt").says(" 1  key_1: 1\n").says("class Cart(Base):").stdout;
    assert_eq!(
        Vec::from_iter(prompt.lines().filter(|it| it.ends_with("not shown"))),
        ["\\ lines 51-932 are not shown"]
    );
}
