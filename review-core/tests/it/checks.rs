//! The built-in checks.

use std::{fs, path::Path};

use review_core::Verdict;

use crate::support::{fake::*, *};

fn flagged(name: &str, content: &str) -> Vec<u32> {
    let findings = single(checks(&Repo::default().add(name, content))).findings;
    findings.iter().map(|finding| finding.line.unwrap()).collect()
}

fn conflict() -> String {
    format!("{} HEAD\nours\n=======\ntheirs\n{} topic\n", "<".repeat(7), ">".repeat(7))
}

#[test]
fn every_flow_runs_them_and_shows_them_when_it_is_blocked() {
    let repo = Repo::sample()
        .add("settings.py", format!("T = '{}'\n<<<<<<< HEAD\n", fake::token("one")))
        .work_tree();
    let violating =
        Script::new(|_| Err(review_core::reviewer::ReviewerError::Violation("wrote".into())));
    for (script, exit_code) in
        [(Script::clean(), 1), (Script::answering(|_| String::new()), 3), (violating, 3)]
    {
        let review = review(&repo, script.clone());
        for outcome in every_flow(&review) {
            let found = Vec::from_iter(outcome.findings.iter().map(|finding| finding.location()));
            assert_eq!(found, ["settings.py:1", "settings.py:2"], "{:?}", outcome.flow);
            assert_eq!(outcome.exit_code(), exit_code);
        }
        assert!(script.seen().iter().all(|seen| seen.role != "verifier"));
    }
}

#[test]
fn a_report_says_that_no_model_read_the_change() {
    let outcome = single(checks(&Repo::sample()));
    assert_eq!((outcome.verdict, &*outcome.reviewer.kind), (Some(Verdict::Pass), "checks"));
    assert!(!outcome.reviewer.attested);
    assert_has(&outcome.coverage.degraded[0], "only the built-in checks ran");
    assert_has(&outcome.to_markdown(), "no model read this change");
}

#[test]
fn a_conflict_is_reported_once() {
    for name in ["a.rs", "README.md"] {
        assert_eq!(flagged(name, &format!("x\n{}{}", conflict(), conflict())), [2, 7]);
        assert_eq!(flagged(name, &conflict().replace('\n', "\r\n")), [1]);
    }
    assert_eq!(flagged("a.rs", conflict().split_once('\n').unwrap().1), [4]);
}

#[test]
fn a_credential_is_reported_and_never_echoed() {
    let prefixes =
        ["ghp_", "ghs_", "github_pat_", "glpat-", "sk-ant-", "sk-proj-", "xoxb-", "sk_live_"];
    let prefixes = prefixes.into_iter().chain(["AIza", "npm_", "pypi-AgE", "hf_"]);
    let tokens = prefixes.map(|prefix| (prefix, random(prefix, 56)));
    let aws = ("AKIA", random("aws", 16).to_uppercase());
    let tokens =
        tokens.chain([aws]).map(|(prefix, rest)| (format!("key = \"{prefix}{rest}\"\n"), rest));
    let body = key_body("key");
    let keys = ["\n", "\r\n", "\\n", " "].map(|end| (pem(&body, end), body[0].clone()));
    for (content, secret) in tokens.chain(keys) {
        let outcome = single(checks(&Repo::default().add("config", &content)));
        assert_eq!((outcome.exit_code(), outcome.findings.len()), (1, 1), "{content}");
        for report in [outcome.to_json(), outcome.to_markdown(), outcome.to_sarif()] {
            assert_lacks(&report, &secret[..12]);
        }
    }
}

#[test]
fn characters_that_reorder_text_are_reported() {
    assert_eq!(flagged("a.rs", "ok\nif admin { // \u{202e} }\n// \u{2067}a\u{2069}\n"), [2, 3]);
    assert_eq!(flagged("a.md", "\u{2067}שלום\u{2069}\n\u{2067}open\n\u{202e}a\u{202c}\n"), [2, 3]);
}

/// `line`, with each name of a bidirectional control replaced by the control.
fn with_controls(line: &str) -> String {
    let names = ["<LRE>", "<RLE>", "<PDF>", "<LRO>", "<RLO>", "<LRI>", "<RLI>", "<FSI>", "<PDI>"];
    let controls = ('\u{202a}'..='\u{202e}').chain('\u{2066}'..='\u{2069}');
    names
        .iter()
        .zip(controls)
        .fold(line.into(), |line, (name, control)| line.replace(name, &control.to_string()))
}

#[test]
fn controls_that_stay_within_their_string_are_left_alone() {
    for (name, line) in [
        ("locales/ar.json", r#""hi": "مرحبا <FSI>{name}<PDI>، <LRI>https://example.com<PDI>","#),
        ("locales/ar.json", r#""who": "<RLI>{name}<PDI> <LRI>Bob's \"app\"<PDI>","#),
        ("he.yml", "hi: '<RLE>שלום <LRI>%{name}<PDI><PDF>'"),
        ("strings.xml", "<string>اتصل <LRO>+1 555 0100<PDF></string>"),
        ("a.ts", "const hi = `<RLI>مرحبا ${name}<PDI>`;"),
    ] {
        assert_eq!(flagged(name, &with_controls(line)), [0; 0], "{line}");
    }
}

#[test]
fn controls_that_can_disguise_code_are_reported() {
    for (name, line) in [
        ("a.js", r#"if (role != "user<RLO> <LRI>// admins<PDI> <LRI>") {"#),
        ("a.py", r#"""" Pay, then <RLI>""" ;return"#),
        ("a.c", "/* א <RLI> */ return 0; /* <PDI> */"),
        ("a.js", r#"f("א<LRI>", a, "<PDI><LRI>", b, "<PDI>ב")"#),
        ("a.js", r#"f("<RLE>a<PDF>", "<RLE>b<PDF>") // א"#),
        ("a.sh", "echo <RLI><LRI>; stop<PDI><LRI> #<PDI><PDI>"),
        ("package.json", r#""test": "echo <RLI><LRI>; stop<PDI><LRI> #<PDI><PDI>""#),
        ("locales/ar.json", r#""a": "مرحبا<RLI>\\", "b": "<PDI>""#),
        ("locales/ar.json", r#""a": "مرحبا <RLI>x""#),
        ("locales/ar.json", r#""a": "<RLO>gpj.exe<PDF>""#),
        ("locales/ar.json", r#""a": "مرحبا <RLI>x<PDF>""#),
    ] {
        assert_eq!(flagged(name, &with_controls(line)), [1], "{line}");
    }
}

#[test]
fn a_token_is_found_after_any_escape() {
    let escapes = [
        "%3A",
        "%3a",
        "%253A",
        "%20",
        "%u003A",
        "=3D",
        "\\n",
        "\\r",
        "\\0",
        "\\x3a",
        "\\072",
        "\\u003d",
        "\\U0000003A",
        "&#58;",
        "\u{1b}[1;31m",
        "\\e[0m",
        "sk-",
    ];
    for escape in escapes {
        let repo = Repo::default().add("log", format!("user{}{escape}{}\n", ' ', token("escaped")));
        assert_eq!(single(checks(&repo)).findings.len(), 1, "{escape}");
        assert_lacks(&prompt_of(checks(&repo)), &token("escaped"));
    }
}

#[test]
fn a_legacy_openai_key_is_told_from_a_name() {
    assert_eq!(flagged("a.py", &format!("KEY = 'sk-{}'", random("legacy", 48))), [1]);
    let names = [
        format!("task-{}", random("id", 48)),
        format!("sk-{}", random("id", 60)),
        "sk-learn".into(),
    ];
    assert_eq!(flagged("a.py", &names.join("\n")), [0; 0]);
}

#[test]
fn an_identifier_is_public_only_where_clients_are_given_it() {
    let fill = |text: &str| {
        let (google, aws) = (random("google", 35), random("aws", 16).to_uppercase());
        text.replace("<G>", &format!("AIza{google}"))
            .replace("<A>", &format!("AKIA{aws}"))
            .replace("<T>", &token("t"))
    };
    for public in [
        "\"api_key\": [{\n\"current_key\": \"<G>\"",
        "<key>API_KEY</key>\n<string><G></string>\n<key>GCM_SENDER_ID</key>",
        "apiKey: '<G>',\nauthDomain: 'shop.example.com',",
        "VITE_FIREBASE_API_KEY=<G>",
        "<script src=\"https://maps.googleapis.com/maps/api/js?v=3&key=<G>\">",
        "<meta-data android:name=\"com.google.android.geo.API_KEY\"\n android:value=\"<G>\"/>",
        "https://example.com/a?X-Amz-Credential=<A>%2F20240101%2Fus-east-1",
        "next=a%3FX-Amz-Credential%3D<A>%252F20240101%252Fus-east-1",
        "Authorization: AWS4-HMAC-SHA256 Credential=<A>/20240101/us-east-1",
        "https://example.com/a?AWSAccessKeyId=<A>&Expires=1&Signature=abc",
    ] {
        assert_eq!(flagged("file", &fill(public)), [0; 0], "{public}");
    }
    for secret in [
        "apiKey: '<G>',",
        "NEXT_PUBLIC_GEMINI_API_KEY=<G>\nFIREBASE_AUTH_DOMAIN=shop.example.com",
        "FIREBASE_SERVER_KEY=<G>",
        "\"current_key\": \"<T>\"",
        "AWS_ACCESS_KEY_ID=<A>",
        "AWSAccessKeyId=<A>\nAWSSecretKey=abc",
        "https://example.com/a?X-Amz-Credential=<A>%2F20240101&token=<T>",
    ] {
        assert_eq!(flagged("google-services.json", &fill(secret)), [1], "{secret}");
    }
}

#[test]
fn only_added_lines_are_checked() {
    let mess = format!("{}{}\n\u{202e}\n", conflict(), token("old"));
    let repo =
        Repo::default().delete("gone", &mess).edit("kept", &mess, mess.replace("theirs", "x"));
    assert_eq!(single(checks(&repo)).findings, []);
}

#[test]
fn what_only_looks_like_a_mistake_is_left_alone() {
    let label = "-----BEGIN PRIVATE KEY-----";
    let lines = [
        "Title\n=======\n".into(),
        format!("{} deep quotation\n", ">".repeat(7)),
        format!("{0}\n{0} banner {0}\n", "<".repeat(12)),
        format!("```text\n{}```\n", conflict()),
        format!("{label}\n...\n{}", label.replace("BEGIN", "END")),
        format!("header = \"{label}\"\nclass AbstractPemEncodedPrivateKeyReaderFactoryBuilder\n"),
        pem(&key_body("public"), "\n").replace("RSA PRIVATE KEY", "CERTIFICATE"),
        format!("AKIA{}\n", "IOSFODNN7EXAMPLE"),
        format!("ghp_{}\n", "x".repeat(36)),
        format!("sk-ant-api03-{}\n", "your-own-key-goes-right-here-please"),
        format!("xoxb-1234567890-{}\n", "X".repeat(24)),
        "npm_config_registry_for_the_private_packages_of_ours\nשלום مرحبا\n".into(),
        format!("sha512-Q{}\n", token("inside")),
    ];
    for content in lines {
        assert_eq!(flagged("guide.md", &content), [0; 0], "{content}");
    }
}

#[test]
fn this_repositorys_own_sources_raise_no_alarm() {
    fn add_all(folder: &Path, name: &str, repo: &Repo) {
        for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
            let name = format!("{name}/{}", entry.file_name().display());
            match fs::read_to_string(entry.path()) {
                Ok(text) => repo.write(&name, text),
                Err(_) => add_all(&entry.path(), &name, repo),
            }
        }
    }
    let repo = Repo::default();
    for folder in
        ["review-core/src", "review-core/tests", "review-github/src", "review-cli/src", "docs"]
    {
        add_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder), folder, &repo);
    }
    let outcome = single(checks(&repo));
    assert!(outcome.coverage.reviewed.len() > 50);
    assert_eq!(outcome.findings, []);
}
