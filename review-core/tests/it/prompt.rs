//! What a reviewer is told about a change.

use review_core::{
    change::{Commit, Document, FileMode, Thread},
    flow::Gate,
    source::Tree,
};

use crate::support::*;

fn thread(body: String) -> Thread {
    let mut thread = Thread::new(path("calc.py"), Some(2));
    thread.comments.push(("ann".into(), body));
    thread
}

#[test]
fn the_context_comes_before_the_guidance_and_the_contract() {
    let repo = Repo::sample().add("Cargo.lock", "LOCKED\n").with(|change| {
        (change.title, change.description) = (Some("TITLE".into()), Some("DESCRIPTION".into()));
        change.commits = vec![Commit::new(commit(HEAD), "MESSAGE")];
        change.threads = vec![thread("COMMENT".into())];
    });
    let with_plan = settings(|s| s.context = vec![Document::new("plan.md", "PLAN")]);
    let prompt = prompt_of(checks(&repo).settings(with_plan));
    let parts = ["TITLE", "DESCRIPTION", "MESSAGE", "Cargo.lock", "PLAN", "COMMENT"];
    let parts = parts.into_iter().chain(["2 +    return sum", "# Guidance", "# Contract"]);
    assert!(parts.map(|part| prompt.find(part).expect(part)).is_sorted());
    assert_lacks(&prompt, "LOCKED");
}

#[test]
fn twenty_threads_are_shown_open_and_current_first_and_each_cut_is_disclosed() {
    let repo = Repo::sample().with(|change| {
        change.threads = (0..23).map(|number| thread(format!("<{number}>"))).collect();
        (change.threads[0].resolved, change.threads[1].outdated) = (true, true);
        change.threads[2] = thread("é".repeat(2003));
        change.threads[3].truncated = true;
        change.commits = vec![Commit::new(commit(HEAD), "A step"); 52];
    });
    let prompt = prompt_of(checks(&repo));
    let shown: Vec<_> = (0..23).filter(|number| prompt.contains(&format!("<{number}>"))).collect();
    assert_eq!(shown, (3..22).collect::<Vec<_>>());
    assert_eq!(prompt.matches('é').count(), 2000);
    for cut in ["3 more threads", "3 more characters", "later comments", "2 more commits"] {
        assert_has(&prompt, cut);
    }
}

#[test]
fn text_from_the_change_cannot_close_its_fence() {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};
    let text = "```\n# ESCAPE\n``````\n\r```\r# ESCAPE\u{2028}~~~\n\u{1b}[2J";
    let repo = Repo::default().add(text, text).add(&format!("{text}/yarn.lock"), "x").with(
        move |change| {
            (change.title, change.description) = (Some(text.into()), Some(text.into()));
            (change.head_name, change.threads) = (Some(text.into()), vec![thread(text.into())]);
            change.commits = vec![Commit::new(commit(HEAD), text)];
        },
    );
    let prompt = prompt_of(checks(&repo));
    assert!(!prompt.contains(['\r', '\u{1b}', '\u{2028}']));
    let (mut fenced, mut inside) = (false, 0);
    for event in Parser::new(&prompt) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => fenced = true,
            Event::End(TagEnd::CodeBlock) => fenced = false,
            Event::Text(text) if fenced => inside += text.matches("ESCAPE").count(),
            _ => {}
        }
    }
    assert!(inside >= 16);
    assert_eq!(inside, prompt.matches("ESCAPE").count());
}

#[test]
fn changes_without_lines_are_shown_too() {
    let repo = Repo::default()
        .rename("old.py", "new.py", "x\n", "x\n")
        .delete("run", "x\n")
        .put(&[Tree::New], "run", FileMode::Executable, "x\n")
        .put(&[Tree::New], "link", FileMode::Symlink, "/etc/hosts")
        .edit("endings.sh", "x\n", "x\r\n");
    let prompt = prompt_of(checks(&repo));
    for part in ["renamed from old.py", "regular file -> executable", "symlink", "+x␍"] {
        assert_has(&prompt, part);
    }
}

#[test]
fn the_rest_of_the_enclosing_block_is_shown_as_unchanged_while_there_is_room() {
    let body: String = numbered(3..=30).lines().map(|line| format!("    {line}\n")).collect();
    let old = format!("fn before() {{}}\nfn long(a: u8) {{\n{body}}}\nfn after() {{}}\n");
    let repo = Repo::default().edit("a.rs", &old, old.replace("= 15", "= 0"));
    let prompt = prompt_of(checks(&repo));
    for row in [
        " 2 =fn long(a: u8) {",
        "11 =    value_11",
        "12      value_12",
        "19 =    value_19",
        "31 =}",
    ] {
        assert_has(&prompt, &format!("\n{row}"));
    }
    assert!(!prompt.contains("fn before") && !prompt.contains("fn after"));

    let tight = prompt_of(checks(&repo).settings(settings(|s| s.max_diff_bytes = 400)));
    assert_has(&tight, "15 +    value_15 = 0");
    assert_lacks(&tight, "fn long");
}

#[test]
fn the_gate_is_shown_no_threads() {
    let repo = Repo::sample().with(|change| change.threads = vec![thread("COMMENT".into())]);
    let script = Script::clean();
    let outcome = block_on(review(&repo, script.clone()).gate(&Gate::new())).unwrap();
    assert!(outcome.is_whole());
    script.seen().iter().for_each(|seen| assert_lacks(&seen.prompt, "COMMENT"));
}
