//! What the targets share. This file runs whole reviews in memory, so that a target reaches what follows its
//! parser too.

pub mod archive;
pub mod forge;
pub mod json;
pub mod server;

use std::{
    hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher, Hash},
    pin::pin,
    sync::LazyLock,
    task::{Context, Poll, Waker},
};

use review_core::{
    Outcome, Review, Verdict, async_trait,
    change::RepoPath,
    reviewer::{Profile, Reply, Request, Reviewer, ReviewerError},
    source::Change,
    source::{Memory, Source, SourceError},
    testing::Clock,
    workspace::Mismatch,
};

/// `calc.py`, before the change.
pub const BEFORE: &str = "def mean(xs):\n    return 0\n";
/// The same, after it.
pub const AFTER: &str = "def mean(xs):\n    return sum(xs) / len(xs)\n";
/// An answer with no findings.
pub const CLEAN: &str = r#"{"summary": "", "findings": []}"#;
/// An answer that fails the change.
pub const DEFECT: &str =
    r#"[{"path": "calc.py", "line": 2, "severity": "high", "body": "Divides by zero."}]"#;

/// The change from [`BEFORE`] to [`AFTER`].
pub fn sample() -> Memory {
    Memory::new().edited(path("calc.py"), BEFORE, AFTER)
}

/// `name`, which is a valid path.
pub fn path(name: &str) -> RepoPath {
    name.parse().expect("a path")
}

/// A change that was captured already, and then altered.
pub struct Fixed(pub Change);

#[async_trait]
impl Source for Fixed {
    async fn capture(&self) -> Result<Change, SourceError> {
        Ok(self.0.clone())
    }

    async fn drift(&self, _: &Change) -> Result<Vec<Mismatch>, SourceError> {
        Ok(Vec::new())
    }
}

/// Picks one input in 256. A review and its reports cost far more than a parse, so a target that
/// can call its parser alone reviews only these.
pub fn is_sampled(input: impl Hash) -> bool {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(input).is_multiple_of(256)
}

/// Reviews `source` with a reviewer that gives `answer`.
pub fn review(
    source: impl Source + 'static,
    answer: impl Fn(&Request) -> String + Send + Sync + 'static,
) -> Outcome {
    run(answering(source, answer))
}

/// The same, not yet run.
pub fn answering(
    source: impl Source + 'static,
    answer: impl Fn(&Request) -> String + Send + Sync + 'static,
) -> Review {
    Review::new(source, Clock::new()).reviewer(Answering(answer))
}

/// Answers [`CLEAN`] to a prompt that ends as it would without any guidance.
pub fn under_the_contract(request: &Request) -> String {
    static CONTRACT: LazyLock<String> = LazyLock::new(|| {
        let preview = finish(answering(sample(), |_| CLEAN.into()).preview()).expect("a preview");
        let prompt = preview.prompts[0].to_string();
        prompt[prompt.find("\n# Contract").expect("a contract")..].into()
    });
    let [opening, rest] = request.prompt().parts();
    assert!(opening.starts_with("# Context") && rest.ends_with(&*CONTRACT));
    CLEAN.into()
}

/// Runs `review`, and checks what holds for every outcome.
pub fn run(review: Review) -> Outcome {
    try_run(review).expect("it starts")
}

/// The same, for a review that may refuse to start.
pub fn try_run(review: Review) -> Option<Outcome> {
    let outcome = finish(review.run()).ok()?;
    assert!(outcome.verdict != Some(Verdict::Pass) || outcome.is_whole());
    let json = outcome.to_json();
    // The outcomes themselves may differ, because a report leaves out the ledger's groups of findings.
    let read = Outcome::from_json(&json).expect("its own report");
    assert_eq!((&read.to_json(), read.exit_code()), (&json, outcome.exit_code()));
    [json, outcome.to_markdown(), outcome.to_sarif()]
        .iter()
        .for_each(|report| assert_quiet(report));
    Some(outcome)
}

/// The result of `work`, which waits for nothing.
pub fn finish<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => panic!("it waits"),
    }
}

/// Neither a terminal nor a CI log acts on `output`.
pub fn assert_quiet(output: &str) {
    let acts = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || c == '\u{202e}';
    assert!(!output.contains(acts) && !output.contains("##["), "{output:?}");
    assert!(!output.lines().any(|line| line.trim_start().starts_with("::")), "{output:?}");
}

/// Splits `input` at each `§` into exactly `N` texts, of which the last ones may be empty.
pub fn texts<const N: usize>(input: &str) -> [&str; N] {
    let mut texts = input.split('§');
    std::array::from_fn(|_| texts.next().unwrap_or_default())
}

/// Returns the item that the first byte of `input` chooses, where `0` is the first, and the rest of `input`.
pub fn choose<'a, 'b, T>(items: &'a [T], input: &'b str) -> Option<(&'a T, &'b str)> {
    let (first, rest) = input.split_at_checked(1)?;
    Some((&items[usize::from(first.as_bytes()[0].wrapping_sub(b'0')) % items.len()], rest))
}

/// `page` has no element that runs code or loads a file, and no attribute that runs code.
pub fn assert_inert_html(page: &str) {
    for tag in page.split('<').skip(1).map(|rest| rest.split('>').next().unwrap_or(rest)) {
        let name = tag.split([' ', '/']).next().unwrap_or_default().to_ascii_lowercase();
        assert!(!matches!(&*name, "script" | "img" | "iframe" | "link" | "object"), "{tag}");
        let mut outside_quotes = tag.split('"').step_by(2);
        assert!(
            !outside_quotes.any(|it| it.contains(" on")) && !tag.contains("\"javascript:"),
            "{tag}"
        );
    }
}

struct Answering<F>(F);

#[async_trait]
impl<F: Fn(&Request) -> String + Send + Sync> Reviewer for Answering<F> {
    fn profile(&self) -> Profile {
        Profile::new("fuzz")
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        Ok(Reply::new(self.0(request)))
    }
}
