//! The tools that a model gets. They see the snapshot and nothing else.

use review_core::{
    Outcome,
    change::FileMode,
    report::BlockerCode,
    reviewer::{ToolCall, ToolLoop, Turn},
    source::Tree,
};
use serde_json::{Value, json};

use crate::support::*;

/// The result of one call, and the outcome of the review that made it.
pub(crate) fn call(repo: &Repo, tool: &str, arguments: Value) -> (String, Outcome) {
    let call = ToolCall::new("1", tool, arguments.to_string());
    let model = ScriptedModel::new([Turn::calling(vec![call]), Turn::new(answer(&[]))].map(Ok));
    let outcome = single(review(repo, ToolLoop::new(model.clone())));
    let result = model.chats().get(1).map(|chat| chat.exchanges[0].results.concat());
    (result.unwrap_or_default(), outcome)
}

fn repo() -> Repo {
    Repo::sample()
        .keep("src/a.py", numbered(1..=9))
        .keep("src/deep/b.py", "value\n")
        .keep("x.png", "value\0")
}

#[test]
fn a_file_is_read_by_range_on_either_side() {
    let read = |arguments| call(&repo(), "read_file", arguments).0;
    assert_eq!(
        read(json!({"path": "./src/a.py", "start_line": 2, "end_line": 3})),
        "```text\nsrc/a.py, 9 lines\n2 value_2 = 2;\n3 value_3 = 3;\n```\n"
    );
    assert_eq!(
        read(json!({"path": "src/a.py", "start_line": "2", "end_line": "3"})),
        read(json!({"path": "src/a.py", "start_line": 2, "end_line": 3}))
    );
    assert_has(&read(json!({"path": "src/a.py", "start_line": "two"})), "a whole number");
    assert_has(&read(json!({"path": "calc.py"})), "2     return sum");
    assert_has(&read(json!({"path": "calc.py", "side": "old"})), "2     return 0");
}

#[test]
fn files_are_searched_and_listed() {
    let text = |tool, arguments| call(&repo(), tool, arguments).0;
    assert_eq!(
        text("search", json!({"pattern": "^value(_9|$)"})),
        "```text\nsrc/a.py:9: value_9 = 9;\nsrc/deep/b.py:1: value\n```\n"
    );
    assert_lacks(&text("search", json!({"pattern": "value", "path": "src/deep/"})), "a.py");
    assert_has(&text("search", json!({"pattern": "return 0", "side": "old"})), "calc.py:2");
    assert_eq!(text("list_files", json!({})), "```text\ncalc.py\nsrc/ (2 files)\nx.png\n```\n");
    assert_eq!(
        text("list_files", json!({"path": "src"})),
        "```text\nsrc/a.py\nsrc/deep/ (1 file)\n```\n"
    );
}

#[test]
fn a_search_takes_a_glob_and_context_and_says_why_it_is_empty() {
    let search = |arguments| call(&repo(), "search", arguments).0;
    assert_eq!(
        search(json!({"pattern": "_[238] ", "context": 1})),
        "```text\nsrc/a.py\n1- value_1 = 1;\n2: value_2 = 2;\n3: value_3 = 3;\n4- value_4 = 4;\n--\n\
         7- value_7 = 7;\n8: value_8 = 8;\n9- value_9 = 9;\n```\n"
    );
    for glob in ["b.{py,rs}", "src/deep/*", "deep/**", "!a.py"] {
        let found = search(json!({"pattern": "value", "path": "src", "glob": glob}));
        assert_eq!(found, "```text\nsrc/deep/b.py:1: value\n```\n", "{glob}");
    }
    assert_has(&search(json!({"pattern": "zebra", "path": "src"})), "src exists");
    assert_has(&search(json!({"pattern": "value", "path": "lib"})), "no such file or folder: lib");
    assert_has(&search(json!({"pattern": "value", "glob": "*.go"})), "No file there matches");
}

#[test]
fn a_search_shows_only_the_matches_or_only_the_lines_after_them() {
    let search = |arguments| call(&repo(), "search", arguments).0;
    assert_eq!(
        search(json!({"pattern": "e_[28]", "only_matches": true})),
        "```text\nsrc/a.py\n2: e_2\n8: e_8\n```\n"
    );
    assert_eq!(
        search(json!({"pattern": "_8", "after": 5})),
        "```text\nsrc/a.py\n8: value_8 = 8;\n9- value_9 = 9;\n```\n"
    );
    let long = Repo::default().add("long.py", numbered(1..=300));
    let result = call(&long, "search", json!({"pattern": "value_1 ", "after": 95})).0;
    assert!(result.contains("96- value_96 ") && !result.contains("value_97 "), "{result}");
}

#[test]
fn references_are_whole_words_where_there_is_no_grammar() {
    let repo = repo().keep("cart.zig", "const x = total();\nconst y = subtotal();\n");
    let found = call(&repo, "find_references", json!({"name": "Cart.total"})).0;
    assert_has(&found, "cart.zig\n1: const x = total();\n");
    assert_lacks(&found, "subtotal");
}

/// Returns whether `find_references` lists a use of `price` in a file called `name` that has `code`.
fn uses_price(name: &str, code: &str) -> bool {
    let repo = repo().keep(name, format!("{code}\n"));
    !call(&repo, "find_references", json!({"name": "price"})).0.contains("No code uses")
}

#[test]
fn a_name_that_is_interpolated_into_a_string_is_a_reference() {
    let missed = [
        ("b.py", r#"x = f"{a.price(x)} EUR""#),
        ("b.py", r#"x = Rf'\d{{{price}}}'"#),
        ("b.py", r#"x = f"{row["a"]:#x} it's {b:>{price}}""#),
        ("b.py", r#"x = f"{ {1: 2}[price] }""#),
        ("b.py", r#"x = f"{a != price}""#),
        ("b.py", r#"x = f"{a:'>9}" + price()"#),
        ("b.py", "x = f\"\"\"\n  <a href=\"#{price(x)}\">\n\"\"\""),
        ("b.rb", r##"x = "#{a} and #{b.price}""##),
        ("b.rb", "x = /a#{price}/"),
        ("b.rb", "x = <<~SQL.strip\n  WHERE a = '#{price}'\nSQL"),
        ("b.cs", r#"x = $"{a.price(x):C} EUR";"#),
        ("b.cs", r#"x = $@"C:\{a}\""{price}";"#),
        ("b.cs", "x = $$\"\"\"\n  {\"a\": \"{{price}}\"}\n  \"\"\";"),
        ("b.php", r#"$x = "{$a->price($x)} EUR";"#),
        ("b.php", r#"$x = "é $a->price EUR";"#),
        ("b.php", "$x = <<<HTML\n  <a href=\"{$a->price()}\">\n  HTML;"),
        ("b.js", "x = `${a}` + price();"),
        ("b.js", "x = `\n  <a href=\"${price(x)}\">`;"),
        ("b.rs", r#"println!("{price:>9} EUR");"#),
        ("b.rs", "let a = '\"';\nwrite!(\n    f,\n    r#\"\"{price}\"\"#\n);"),
        ("b.kt", r#"x = "${price(x)} EUR""#),
    ]
    .into_iter()
    .filter(|(name, code)| !uses_price(name, code));
    assert_eq!(Vec::from_iter(missed), []);
}

#[test]
fn the_text_around_an_interpolation_is_no_reference() {
    let listed = [
        ("b.py", r#"x = "{price}""#),
        ("b.py", r#"x = 1 if"{price}" else 2"#),
        ("b.py", r#"x = f"{{price}} {a} price {b['price']} {c:price}"  # f"{price}""#),
        ("b.rb", r##"x = '#{price}' + "\#{price} #{a} price" # #{price}"##),
        ("b.rb", "x = <<~'SQL'\n  a = '#{price}'\nSQL"),
        ("b.rb", "x = <<~SQL\n  a\nSQL\ny = '#{price}'"),
        ("b.cs", r#"x = "{price}" + $"{{price}}" + $$"""{price}""";"#),
        ("b.php", r#"$x = '{$price}' . "\$price {price} $a price $a->b->price";"#),
        ("b.js", "x = `${a} price` + '${price}';"),
        ("b.rs", r#"println!("{{price}} {a} price"); route("/{price}");"#),
        ("b.java", r#"x = "${price} {price}";"#),
    ]
    .into_iter()
    .filter(|(name, code)| uses_price(name, code));
    assert_eq!(Vec::from_iter(listed), []);
}

#[test]
fn a_symbol_is_read_by_indentation_where_there_is_no_grammar() {
    let repo = repo().keep(
        "cart.zig",
        "const x = total();\n// Sums.\nfn total() u8 {\n    return 1;\n}\nfn subtotal() {}\n",
    );
    let read = |arguments| call(&repo, "read_symbol", arguments).0;
    assert_eq!(
        read(json!({"name": "Cart.total()"})),
        "```text\ncart.zig\n2 // Sums.\n3 fn total() u8 {\n4     return 1;\n5 }\n```\n"
    );
    assert_has(&read(json!({"name": "mean", "side": "old"})), "2     return 0");
    assert_has(&read(json!({"name": "total", "path": "src"})), "no definition of total");
    assert_has(&read(json!({"name": "total", "path": "lib"})), "no such file or folder");
}

#[test]
fn a_call_is_not_taken_for_a_definition_and_a_directive_does_not_end_one() {
    let calls = "- (void)draw\n{\n    total(1,\n          2);\n    [cart total: 1];\n    struct total *sum;\n    total(3); // Again.\n}\n";
    let method = "- (int)total:(int)size\n{\n#ifdef FAST\n    goto done;\n#endif\ndone:\n    return size;\n}\n";
    let repo = repo().keep("calls.m", calls).keep("cart.m", format!("{method}\n{calls}"));
    let numbered =
        String::from_iter((1..).zip(method.lines()).map(|(n, it)| format!("{n} {it}\n")));
    assert_eq!(
        call(&repo, "read_symbol", json!({"name": "total"})).0,
        format!("```text\ncart.m\n{numbered}```\n")
    );
}

#[test]
fn read_symbol_says_what_it_leaves_out() {
    let read = |files: usize, text: &str| {
        let repo = (0..files).fold(repo(), |repo, index| repo.keep(&format!("{index}.m"), text));
        call(&repo, "read_symbol", json!({"name": "total"})).0
    };
    let definition = "int total(int a) {\n}\n";
    assert_lacks(&read(16, definition), "Not read");
    assert_has(&read(18, definition), "Not read: 2 more files");
    assert_has(&read(17, "a = total;\n"), "Not read: 1 more file");
    assert_has(&read(1, &definition.repeat(6)), "Also at 0.m:11");
    assert_has(&read(1, &definition.repeat(60)), "There are more");
}

#[test]
fn a_path_outside_the_snapshot_is_a_denied_read() {
    for outside in ["../calc.py", "src/../../calc.py", "/calc.py", "calc.py\0"] {
        for tool in ["read_file", "search", "list_files", "read_symbol", "find_references"] {
            let (result, outcome) =
                call(&repo(), tool, json!({"path": outside, "pattern": ".", "name": "mean"}));
            assert!(result.starts_with("Error") && !result.contains("mean"), "{result}");
            assert_eq!(outcome.exit_code(), 0);
            assert_has(&outcome.warnings[0], "denied a read");
        }
    }
}

#[test]
fn a_link_is_not_followed() {
    let repo = repo().put(&[Tree::New], "link", FileMode::Symlink, "src/a.py");
    let result = call(&repo, "read_file", json!({"path": "link"})).0;
    assert_has(&result, "symbolic link");
    assert_lacks(&result, "value_1");
}

#[test]
fn a_models_mistake_is_explained_to_it() {
    for (tool, arguments, problem) in [
        ("read_file", json!({}), "missing field `path`"),
        ("read_file", json!({"path": "gone.py"}), "no such file"),
        ("read_file", json!({"path": "x.png"}), "binary"),
        ("read_file", json!({"path": "calc.py", "side": "trusted"}), "unreadable arguments"),
        ("search", json!({"pattern": "("}), "unclosed"),
        ("view_file", json!({}), "no such tool"),
    ] {
        let (result, outcome) = call(&repo(), tool, arguments);
        assert_has(&result, problem);
        assert_eq!(outcome.exit_code(), 0);
    }
}

#[test]
fn results_are_bounded_and_say_so() {
    let repo = Repo::sample().keep("big", numbered(1..=5000)).keep("wide", "x".repeat(99_000));
    for (tool, arguments, notice) in [
        ("read_file", json!({"path": "big"}), "was cut"),
        ("read_file", json!({"path": "wide"}), "more characters"),
        ("search", json!({"pattern": "value"}), "More lines match"),
    ] {
        let result = call(&repo, tool, arguments).0;
        assert_has(&result, notice);
        assert!(result.len() < 24_100);
    }
}

#[test]
fn a_file_that_cannot_be_read_blocks_instead_of_seeming_absent() {
    for tool in ["read_file", "search"] {
        let repo = repo().unreadable(Tree::New, "src/a.py");
        let outcome = call(&repo, tool, json!({"path": "src/a.py", "pattern": "."})).1;
        assert_blocked(&outcome, BlockerCode::Infrastructure, "source_failed");
    }
}
