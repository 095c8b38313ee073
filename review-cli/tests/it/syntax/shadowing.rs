//! A parameter or a local variable hides an outer name, so a prompt must not take it for that name.

use super::prompts::{Files, changed, related};

/// Checks snippets in which `USE` stands for `usage`, a use of an outer name that `others` define. Each snippet
/// replaces `CODE` in `file`. The definition must be shown for every snippet in `visible`, and for none in
/// `hidden`.
#[track_caller]
fn check(file: (&str, &str), others: &Files<'_>, usage: &str, hidden: &[&str], visible: &[&str]) {
    let (path, frame) = file;
    let is_resolved = |snippet: &&str| {
        let text = |usage| frame.replace("CODE", snippet).replace("USE", usage);
        let before = text("other()");
        let change = changed(&[others, &[(path, &before)]].concat(), &[(path, &text(usage))]);
        related(change, &[]).contains("OUTER")
    };
    let wrongly_shown = Vec::from_iter(hidden.iter().copied().filter(is_resolved));
    let wrongly_left_out = Vec::from_iter(visible.iter().copied().filter(|it| !is_resolved(it)));
    assert_eq!((wrongly_shown, wrongly_left_out), (vec![], vec![]));
}

const TAX: (&str, &str) = ("tax.py", "def rate():\n    OUTER()\n");

#[test]
fn python_variables_hide_an_import() {
    let far = format!("def f(NAME):\n{}    USE", "    step()\n".repeat(400));
    let hidden = [
        "def f(NAME):\n    USE",
        "def f(a, NAME=None):\n    USE",
        "def f(NAME: int):\n    USE",
        "def f(a: dict[str, int] = {}, *NAME):\n    USE",
        "async def f(\n    a,  # It's (first.\n    NAME,\n):\n    USE",
        "class A:\n    def f(self, NAME):\n        def g():\n            USE",
        "f = lambda NAME: USE",
        "def f():\n    for a, (b, NAME) in rows:\n        USE",
        "for NAME in rows:\n    USE",
        "def f():\n    with a() as NAME:\n        pass\n    USE",
        "def f():\n    try:\n        pass\n    except E as NAME:\n        USE",
        "def f():\n    if a:\n        b, NAME = pair\n    USE",
        "def f():\n    NAME=1\n    USE",
        "def f():\n    while a:\n        USE\n        NAME = b",
        "def f():\n    if (NAME := a()):\n        USE",
        "a = [\n    USE\n    for NAME in rows\n]",
        "def f():\n    match a:\n        case Row(key=NAME):\n            USE",
        "def f():\n    from library import NAME\n    USE",
        &far,
    ];
    let visible = [
        "def f(a):\n    USE",
        "def g(NAME):\n    pass\ndef f():\n    USE",
        "def g():\n    NAME = 1\ndef f():\n    USE",
        "def g():\n    from library import NAME\ndef f():\n    USE",
        "def f(a=NAME, b: NAME = 1):\n    USE",
        "def f():\n    g(a, NAME, NAME=1)\n    USE",
        "def f():\n    a.NAME = b[NAME] = NAME.c = NAME\n    USE",
        "def f():\n    for a in NAME:\n        USE",
        "def f():\n    a = [NAME for NAME in rows]\n    USE",
        "def f():\n    \"\"\"\n    for NAME in rows\n    \"\"\"\n    # a, NAME = 1\n    USE",
    ];
    for (import, name, usage) in
        [("import tax", "tax", "tax.rate()"), ("from tax import rate", "rate", "rate()")]
    {
        let [hidden, visible] = [&hidden[..], &visible]
            .map(|snippets| Vec::from_iter(snippets.iter().map(|it| it.replace("NAME", name))));
        let [hidden, visible] =
            [&hidden, &visible].map(|snippets| Vec::from_iter(snippets.iter().map(String::as_str)));
        check(("a.py", &format!("{import}\nCODE\n")), &[TAX], usage, &hidden, &visible);
    }
}

#[test]
fn script_variables_hide_an_import() {
    check(
        ("a.ts", "import { rate } from './tax';\nCODE\n"),
        &[("tax.ts", "export function rate() {\n  OUTER();\n}\n")],
        "rate()",
        &[
            "function f(rate) {\n  USE;\n}",
            "function f(a: Map<A, B>, rate?: any): void {\n  USE;\n}",
            "function f({ a: [rate = 1] }) {\n  USE;\n}",
            "class A {\n  f(\n    ...rate\n  ) {\n    USE;\n  }\n}",
            "rows.map(rate => USE);",
            "const f = async (a, rate): Promise<A> => {\n  USE;\n};",
            "for (const rate of rows) {\n  USE;\n}",
            "function f() {\n  const a = 1,\n    { rate } = b;\n  USE;\n}",
            "function f() {\n  let rate;\n  USE;\n}",
            "function f() {\n  if (a) {\n    var b, rate;\n  }\n  USE;\n}",
            "try {\n  a();\n} catch (rate) {\n  USE;\n}",
        ],
        &[
            "function g(rate) {}\nfunction f() {\n  USE;\n}",
            "function f({ rate: a }, b = rate) {\n  USE;\n}",
            "function f() {\n  rows.map((rate) => 1);\n  USE;\n}",
            "function f() {\n  if (rate) {\n    USE;\n  }\n}",
            "function f() {\n  const a = rate\n  g(a, rate)\n  USE\n}",
            "function f() {\n  if (a) {\n    let rate;\n  }\n  USE;\n}",
        ],
    );
}

#[test]
fn rust_variables_hide_an_import_but_not_a_module() {
    let tax = [("src/tax.rs", "pub fn rate() {\n    OUTER()\n}\n")];
    check(
        ("src/lib.rs", "mod tax;\nuse tax::rate;\nCODE\n"),
        &tax,
        "rate()",
        &[
            "fn f<'a>(a: &'a u8, rate: fn()) {\n    USE;\n}",
            "fn f(\n    mut rate: impl for<'a> FnMut(),\n) {\n    USE;\n}",
            "fn f() {\n    rows.map(|(a, rate)| USE);\n}",
            "fn f() {\n    for rate in rows {\n        USE;\n    }\n}",
            "fn f() {\n    let Row { a, key: rate } = row;\n    USE;\n}",
            "fn f() {\n    if let Some(rate) = a {\n        USE;\n    }\n}",
            "fn f() {\n    match a {\n        None => {}\n        Some(rate) if b => USE,\n    }\n}",
        ],
        &[
            "fn g(rate: u8) {}\nfn f() {\n    USE;\n}",
            "fn f() {\n    let a = b | rate | c;\n    USE;\n}",
            "fn f() {\n    let Row { rate: a } = g(rate);\n    USE;\n}",
            "fn f() {\n    USE;\n    let (a, rate) = b;\n}",
            "fn f() {\n    match a {\n        Some(rate) => {}\n        b if g(rate) => USE,\n    }\n}",
        ],
    );
    let frame = ("src/lib.rs", "mod tax;\nCODE\n");
    check(frame, &tax, "tax::rate()", &[], &["fn f(tax: u8) {\n    USE;\n}"]);
}

#[test]
fn go_variables_hide_a_package() {
    check(
        ("a.go", "package a\n\nimport \"x.test/shop/tax\"\n\nCODE\n"),
        &[
            ("go.mod", "module x.test/shop\n"),
            ("tax/tax.go", "package tax\n\nfunc Rate() {\n\tOUTER()\n}\n"),
        ],
        "tax.Rate()",
        &[
            "func f(tax, b row) {\n\tUSE\n}",
            "func f() {\n\ta, tax := g()\n\tUSE\n}",
            "func f() {\n\tfor _, tax := range rows {\n\t\tUSE\n\t}\n}",
            "func f() {\n\tif tax, ok := a.(row); ok {\n\t\tUSE\n\t}\n}",
            "func f() {\n\tvar tax, b row\n\tUSE\n}",
        ],
        &[
            "func g(tax, b row) {}\n\nfunc f() {\n\tUSE\n}",
            "func f(a tax.Row) (tax.Row, error) {\n\tUSE\n}",
            "func f() {\n\ta, b := tax.Zero, 1\n\tUSE\n}",
        ],
    );
}

#[test]
fn java_and_csharp_variables_hide_a_field() {
    let frame = "class A {\n  Tax tax;\n  void f() {\n    CODE\n  }\n}\n";
    let tax = "class Tax {\n  void rate() {\n    OUTER();\n  }\n}\n";
    check(
        ("A.java", frame),
        &[("Tax.java", tax)],
        "tax.rate()",
        &[
            "rows.forEach(tax -> USE);",
            "rows.forEach((a, tax) -> {\n      USE;\n    });",
            "for (var tax : rows) {\n      USE;\n    }",
            "URL a, tax;\n    USE;",
        ],
        &[
            "g(a, tax);\n    USE;",
            "rows.forEach(tax -> g());\n    USE;",
            "a = b ? tax : c;\n    USE;",
        ],
    );
    check(
        ("A.cs", frame),
        &[("Tax.cs", tax)],
        "tax.rate()",
        &[
            "rows.Select(tax => USE);",
            "foreach (var tax in rows)\n    {\n      USE;\n    }",
            "g(out var tax);\n    USE;",
            "var (a, tax) = pair;\n    USE;",
        ],
        &["g(ref tax);\n    USE;"],
    );
}

#[test]
fn a_java_variable_does_not_hide_a_method() {
    check(
        ("A.java", "class A extends Tax {\n  CODE\n}\n"),
        &[("Tax.java", "class Tax {\n  void rate() {\n    OUTER();\n  }\n}\n")],
        "rate()",
        &[],
        &["void f(byte rate) {\n    USE;\n  }"],
    );
}

#[test]
fn c_variables_hide_a_function() {
    check(
        ("a.c", "CODE\n"),
        &[("tax.c", "int rate(void)\n{\n    return OUTER();\n}\n")],
        "rate()",
        &[
            "void f(int (*rate)(void))\n{\n    USE;\n}",
            "void f(int a, callback *rate)\n{\n    USE;\n}",
            "void f(void)\n{\n    callback *rate;\n    USE;\n}",
        ],
        &["void f(void)\n{\n    a = b * rate;\n    g(a & rate);\n    USE;\n}"],
    );
}

#[test]
fn ruby_and_php_variables_hide_the_type_of_an_earlier_variable() {
    check(
        ("a.rb", "def f\n  tax = Tax.new\n  CODE\nend\n"),
        &[("tax.rb", "class Tax\n  def rate(a)\n    OUTER(a)\n  end\nend\n")],
        "tax.rate(1)",
        &[
            "rows.each do |a, tax|\n    USE\n  end",
            "rows.each { |tax| USE }",
            "g = ->(tax) { USE }",
            "a, tax = pair\n  USE",
            "g\nrescue E => tax\n  USE",
        ],
        &["rows.each { |tax| g }\n  USE", "g(a | tax | b)\n  USE"],
    );
    check(
        ("a.php", "<?php\nfunction f(Tax $tax) {\n    CODE\n}\n"),
        &[("Tax.php", "<?php\nclass Tax {\n    function rate() {\n        OUTER();\n    }\n}\n")],
        "$tax->rate()",
        &["foreach ($rows as $a => $tax) {\n        USE;\n    }", "g(fn($tax) => USE);"],
        &["g(function ($a) use ($tax) {\n        USE;\n    });"],
    );
}

#[test]
fn the_innermost_of_two_local_names_counts() {
    // With this padding, neither the file nor the outer function is shown around the edit.
    let padding = "\n".repeat(180);
    let nested = format!("def f():\n    def rate():\n        OUTER()\n{padding}    CODE\n");
    let (hidden, visible) = ("def g(rate):\n        USE", "def g(a):\n        USE");
    check(("a.py", &nested), &[], "rate()", &[hidden], &[visible]);

    let global = format!("def rate():\n    OUTER()\n{padding}def f():\n    CODE\n");
    check(("a.py", &global), &[], "rate()", &["from library import rate\n    USE"], &["USE"]);
}

#[test]
fn a_variable_is_no_user_of_the_name_that_it_hides() {
    let user = |parameter| format!("import tax\n\ndef test_it({parameter}):\n    tax.rate()\n");
    for path in ["a.py", "test_a.py"] {
        for edited in ["def rate():\n    pass\n", "a = 1\n"] {
            let is_named = |parameter| {
                let change = changed(&[TAX, (path, &user(parameter))], &[("tax.py", edited)]);
                related(change, &[]).contains(path)
            };
            assert_eq!((is_named("other"), is_named("tax")), (true, false), "{path}: {edited}");
        }
    }
}

#[test]
fn odd_text_does_not_keep_a_variable_from_being_found() {
    for odd in ["/[(]/.test(a);", "g(<a>Don't</a>);", "g('\\'', `é ${a}`); /* ( */", "g(a));"] {
        let snippet = format!("{odd}\nfunction f(NAME) {{\n  USE;\n}}");
        check(
            ("a.tsx", "import { rate } from './tax';\nCODE\n"),
            &[("tax.ts", "export function rate() {\n  OUTER();\n}\n")],
            "rate()",
            &[&snippet.replace("NAME", "rate")],
            &[&snippet.replace("NAME", "other")],
        );
    }
}
