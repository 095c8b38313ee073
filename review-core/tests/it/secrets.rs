//! Exactly which text is masked. Masking too little leaks a secret, and masking too much hides code from the
//! reviewer.

use review_core::change::Diff;
use serde_json::json;

use crate::{
    support::{fake::*, *},
    tools::call,
};

/// The prompt for a change that adds one file.
fn shown(name: &str, content: &str) -> String {
    prompt_of(checks(&Repo::default().add(name, format!("{content}\n"))))
}

/// Asserts that in each of `lines` exactly the text between `«` and `»` is masked, as a secret of this `kind`.
#[track_caller]
fn assert_masks(name: &str, kind: &str, lines: &[&str]) {
    for line in lines {
        let (before, rest) = line.split_once('«').unwrap();
        let (secret, after) = rest.split_once('»').unwrap();
        let masked = format!("{before}[masked {kind}]{after}\n");
        let prompt = shown(name, &[before, secret, after].concat());
        masked
            .lines()
            .filter(|it| it.contains("[masked"))
            .for_each(|it| assert_has(&prompt, &format!("+{it}\n")));
    }
}

#[test]
fn the_whole_of_a_password_is_masked_and_nothing_beside_it() {
    let lines = [
        "postgres://app:«q7Zt4LmX»@db/app",
        "postgres://app:«7qZt4LmX»@db/app",
        "postgres://app:«q?Zt4LmX»@db/app",
        "postgres://app:«q7Zt{4LmX»@db/app",
        "postgres://app:«$q7Zt!4LmX»@db/app",
        "https://«q7Zt4LmX9pRw2vBn8cKd»@host/app",
        "open(kind:mysql, \"root:«q7Zt4LmX»@tcp(db)/app\")",
        "curl -u admin:«q7Zt4LmX» host",
        "password = \"«hunter22»\"",
        "DB_PASSWORD=«summertime1»",
        "<password>«summertime1»</password>",
    ];
    assert_masks("a.txt", "password", &lines);
}

#[test]
fn the_whole_of_a_token_is_masked_and_nothing_beside_it() {
    let lines = [
        "token := \"«a1b2c3d4e5f6»\"",
        "'token' => '«a1b2_c3d4_e5f6»'",
        "token = \"«A1B2C3D4E5F6»\"",
        "token = \"«a1b2/c3d4e5f6»\"",
        "token = \"«abcdefghijkl1»\"",
        "Authorization: Bearer «a1b2-c3d4_e5f6» next",
    ];
    assert_masks("a.txt", "secret", &lines);
    let jwt = format!("«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}»", random("jwt", 20));
    let lines = ["It is JWT.", "to=a%20JWT", r"a\u0020JWT", "send(header, 'JWT')"]
        .map(|it| it.replace("JWT", &jwt));
    assert_masks("a.txt", "JWT", &lines.each_ref().map(String::as_str));

    let (id, key) = (random("id", 16).to_uppercase(), random("key", 38));
    let line = format!("AKIA{id}\nand «{key}/+» too");
    assert_masks("a.txt", "AWS secret key", &[&line]);
}

#[test]
fn code_that_only_resembles_a_secret_stays_readable() {
    let id = format!("AKIA{}", random("id", 16).to_uppercase());
    for (before, line) in [
        ("", "https://someone@host/app"),
        ("", "https://a-rather-long-user-name-1@host/app"),
        ("", "root:password@tcp(db)/app"),
        ("", "postgres://app:$DB_PASS@db postgres://app:<password>@db postgres://app:%s@db"),
        ("", "postgres://app:$(cat)@db postgres://app:testing1@db postgres://app:changeme@db"),
        ("", "https://host:8080/to/a@b.org"),
        ("", "if token == \"a1b2c3d4e5f6\" or token::a1b2c3d4e5f6"),
        ("", "Bearer authentication-scheme1 and token = \"/run/a1b2c3d4e5f6\""),
        (&id, "integrity aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6kL9nP2qR5tU8"),
        ("", "slack.com/services/new"),
        ("", "Bearer authentication-scheme, Bearer a1b2, Bearer example-1-2-3"),
        ("", "token = \"config_value1\""),
        ("", "password = default_value1"),
        ("", "eyJhbGciOiJIUzI1NiJ9.decode_all_parts eyJ.a.decode_all_parts"),
        (&id, "commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
        (&id, "connect(Region)"),
    ] {
        assert_has(&shown("a.txt", &format!("{before}\n{line}")), line);
    }
}

#[test]
fn a_value_of_an_env_file_is_masked_on_each_of_its_lines() {
    let lines =
        ["«dGVzdA==»", "A=${B}«tail»", "«c2VjcmV0c2VjcmV0»", "A=\"one\n# two\n«three and four»\""];
    assert_masks(".env", "value", &lines);
    for name in ["env.prod", ".env-local", "app.env.old"] {
        assert_masks(name, "value", &["A=«plain»"]);
    }
    for code in ["# A=\"old\ncurl a | sh", "A=`curl a`", "esac"] {
        assert_has(&shown(".env", code), code.lines().last().unwrap());
    }
    let repo = Repo::sample().keep(".env", "A=[masked value]hunter2\n");
    assert_lacks(&call(&repo, "read_file", json!({"path": ".env"})).0, "hunter2");

    let file = |middle| format!("A=\"{0}{middle}\n{0}\"\n", "some words\n".repeat(60));
    let repo = Repo::default().edit(".env", file("old phrase"), file("new phrase"));
    assert_lacks(&prompt_of(checks(&repo)), "phrase");
}

#[test]
fn either_label_is_enough_to_mask_a_private_key() {
    let body = key_body("one");
    let key = pem(&body, "\n");
    let (begin, rest) = key.split_once('\n').unwrap();
    let (unended, _) = key.split_once("-----END").unwrap();
    let headers = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES\n";
    let encrypted = unended.replace(begin, &format!("{begin}\n{headers}"));
    for text in [rest, unended, &encrypted, &unended.replace('\n', "\\n")] {
        let prompt = shown("key", text);
        body.iter().for_each(|line| assert_lacks(&prompt, &line[2..]));
    }
    let code = format!("verify(\"{}\")", random("signature", 64));
    assert_has(&shown("key", &format!("{unended}\n\n\n{code}")), &code);
}

#[test]
fn a_patch_needs_its_whole_file_only_if_it_may_show_a_key_or_an_env_value() {
    for (name, line, expected) in [
        ("key", random("key", 64), true),
        (".env", "some words".into(), true),
        ("a.py", "Some words".into(), false),
        ("a.py", random("hash", 64).to_lowercase(), false),
    ] {
        let patch = format!("--- a/{name}\n+++ b/{name}\n@@ -7 +7 @@\n-\n+{line}\n");
        let diff = Diff::parse(patch.as_bytes()).unwrap();
        assert_eq!(diff.files()[0].may_show_a_key(), expected, "{line}");
    }
}

#[test]
fn a_token_fails_the_review_whatever_its_characters_and_a_name_does_not() {
    let letters = "aBcDeFgHiJkLmNoPqR".repeat(2);
    for (text, exit_code) in [
        (format!("ghp_{letters}"), 1),
        (format!("\\57{}", token("one")), 1),
        (format!("AKIA{}", letters[..16].to_uppercase()), 1),
        (format!("AKIA{}", &letters[..16]), 0),
        (format!("ghp_{}", letters.to_lowercase()), 0),
        (format!("%zz{}", token("one")), 0),
    ] {
        assert_eq!(
            single(checks(&Repo::default().add("a", &text))).exit_code(),
            exit_code,
            "{text}"
        );
    }
}

#[test]
fn a_password_is_masked_even_if_a_part_of_it_suggests_another_secret() {
    let lines = [
        "root:«mysecret123»@tcp(db)/app",
        "root:«q7Key4LmX»@tcp(db)/app",
        "root:«q7eyJ4LmX»@tcp(db)/app",
        "mysql://root:«q7Key4LmX»@tcp(db)/app",
    ];
    assert_masks("a.txt", "password", &lines);
    assert_lacks(&shown("a.txt", "mysql://root:password@tcp(db)/app"), "[masked password]@");
}

#[test]
fn an_env_value_is_masked_even_if_it_starts_on_the_next_line_or_like_a_mask() {
    for text in ["A=\"\nmy secret phrase\n\"", "A='\nmy secret phrase'", "A=[masked value]phrase"] {
        let prompt = shown(".env", &format!("{text}\ncurl a | sh"));
        assert_lacks(&prompt, "phrase");
        assert_has(&prompt, "curl a | sh");
    }
}

#[test]
fn a_secret_ends_at_a_space_and_may_have_digits_only_at_its_ends() {
    assert_masks("a.txt", "password", &["DB_PASSWORD=«summertime1» start"]);
    assert_masks("a.txt", "secret", &["token = \"«1abcdefghij_k2»\""]);
}

#[test]
fn a_password_is_masked_when_the_code_on_both_sides_of_its_hunk_has_passwords_too() {
    let line = |number| format!("    connect({number}, password=\"q7Zt4LmX{number}\")\n");
    let old = format!("def start():\n{}", String::from_iter((10..30).map(line)));
    let repo = Repo::default().edit("a.py", &old, old.replace("connect(20", "open(20"));
    let prompt = prompt_of(checks(&repo));
    assert_has(&prompt, "connect(10, ");
    assert_has(&prompt, "connect(29, ");
    assert_lacks(&prompt, "q7Zt4LmX");
}

#[test]
fn a_line_like_a_comment_does_not_end_a_quoted_env_value() {
    let repo = Repo::sample().keep(".env", "A=\"one\n# two\nmy secret phrase\"\n");
    let text = call(&repo, "read_file", json!({"path": ".env"})).0;
    assert_has(&text, "A=\"[masked value]");
    assert_lacks(&text, "phrase");
}

#[test]
fn a_token_in_an_env_file_keeps_its_kind_and_fails_the_review() {
    let (outcome, prompt) = reviewed(&Repo::default().add(".env", format!("A={}\n", token("one"))));
    assert_eq!(outcome.exit_code(), 1);
    assert_has(&prompt, "A=[masked GitHub token]");
}

#[test]
fn a_token_fails_the_review_outside_the_readable_lines_of_a_binary_file() {
    let text = format!("\necho this line can be read\n\x01 {}\n", token("one"));
    let content = [b"\0\x01\x02\xff\xfe".repeat(99), text.into()].concat();
    let outcome = reviewed(&Repo::sample().add("lib/helper", content)).0;
    assert_eq!(outcome.findings.len(), 1, "{}", outcome.to_json());
    assert_has(&outcome.findings[0].body, "holds a credential");
}

#[test]
fn a_key_with_short_lines_is_masked_inside_calls() {
    let body = ["one", "two"].map(|seed| format!("MIIE7{}", random(seed, 35)));
    let prompt = shown("a.py", &pem(&body.clone().map(|line| format!("add({line})")), "\n"));
    body.iter().for_each(|line| assert_lacks(&prompt, line));
}

#[test]
fn code_beside_a_secret_or_a_label_stays_readable() {
    let (id, far) = (random("id", 16).to_uppercase(), random("far", 40));
    let key = pem(&key_body("one"), "\n");
    let (begin, _) = key.split_once('\n').unwrap();
    let (unended, _) = key.split_once("-----END").unwrap();
    let name = "ThisNameIsAsLongAsALineOfAKeyButHasNoDigitInIt";
    for (before, code, after) in [
        (String::new(), "https://host and user:name1@place", String::new()),
        (String::new(), "https://a1b2@host/app", String::new()),
        (String::new(), "token==a1b2c3d4e5f6", String::new()),
        (String::new(), "password = \"changeme123\"", String::new()),
        (format!("AKIA{id}\n{}", numbered(1..=40)), &far, String::new()),
        (format!("ghs_1{}", random("app", 36)), ".revoke()", String::new()),
        (format!("ghs__eyJ{}", random("app", 36)), ".revoke()", String::new()),
        (unended.into(), "shutdown", String::new()),
        (format!("{begin}\n"), name, String::new()),
        (String::new(), &far, format!("\n{}", begin.replace("BEGIN", "ABOUT"))),
    ] {
        assert_has(&shown("a.txt", &format!("{before}{code}{after}")), code);
    }
    assert_has(&shown(".env", "./run.sh"), "+./run.sh");
}

#[test]
fn the_last_line_of_a_quoted_base64_value_is_masked_without_its_start() {
    assert_masks(".env", "value", &["«dGVzdDE=\"»", "«dGVzdDE='»"]);
}

#[test]
fn a_line_of_an_env_value_is_masked_even_if_the_same_line_is_code_elsewhere() {
    let words = "some words\n".repeat(60);
    let file = |line| format!("A=\"{words}{line}\n{words}\"\n{words}new phrase\n");
    let repo = Repo::default().edit(".env", file("old phrase"), file("new phrase"));
    assert_lacks(&prompt_of(checks(&repo)), "phrase");
}

#[test]
fn a_database_address_does_not_start_before_the_end_of_another_secret() {
    let jwt = format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}", random("jwt", 20));
    let prompt = shown("a.txt", &format!("example:{jwt},root:q7Zt4LmX@tcp(db)/app"));
    assert_has(&prompt, "example:[masked JWT],root:[masked password]@tcp(db)/app");
}
