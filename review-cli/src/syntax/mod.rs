//! Finds the definitions and the uses of names in source files, with tree-sitter.
//!
//! [`TreeSitter`] supports Rust, Python, Go, JavaScript, TypeScript, Java, C, C++, C#, Ruby and PHP.

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod grammars;
mod hazards;
mod names;
mod role;
mod walk;

use std::{cell::Cell, ops::ControlFlow, thread};

use async_trait::async_trait;
use review_core::{
    change::RepoPath,
    prompt::{Outline, Symbols},
};
use tokio::sync::oneshot;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use grammars::Grammar;

/// The size limit for a text to parse.
const MAX_BYTES: usize = 1 << 20;
/// How much text the lexer gets at a time.
const CHUNK_BYTES: usize = 1024;
/// The work budget that every parse gets, regardless of the text's size. One unit of work is one call of the
/// progress callback (which tree-sitter calls periodically while it parses), or one chunk read by the lexer.
const BASE_WORK: usize = 500;
/// A parse's work budget grows by one unit for this many bytes of text. Even dense code uses less than half
/// of the resulting budget.
const BYTES_PER_WORK: usize = 16;
/// The maximum number of progress callbacks during error recovery, which is far slower than normal parsing.
const MAX_RECOVERIES: usize = 100;
/// The stack size of the parsing thread in bytes, before `STACK_PER_BYTE` is added.
const BASE_STACK: usize = 2 << 20;
/// The extra stack space for each byte of text. tree-sitter frees an ambiguous parse recursively, with up to
/// one call for each token.
const STACK_PER_BYTE: usize = 256;

/// An [`Outline`] that parses files with tree-sitter, and chooses the grammar by the file's extension.
///
/// It returns `None` for a text over 1 MiB, for a text whose parse takes far more work than is usual for its
/// size, and for a few kinds of input that are known to break a grammar. For a file with syntax errors, it
/// returns the symbols that could be parsed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TreeSitter;

impl TreeSitter {
    /// Creates the outline. This is free, because a grammar is loaded only when a file first needs it.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Outline for TreeSitter {
    fn language(&self, path: &RepoPath) -> Option<&'static str> {
        Grammar::of(path).map(|grammar| grammar.language)
    }

    async fn symbols(&self, path: &RepoPath, text: &[u8]) -> Option<Symbols> {
        with_tree(path, text, walk::symbols).await
    }

    async fn syntax_errors(&self, path: &RepoPath, text: &[u8]) -> Option<usize> {
        with_tree(path, text, |_, tree, _, _| Some(count_errors(tree))).await
    }
}

/// Parses `text` on another thread, and calls `read` with the tree on that thread. The last argument of
/// `read` is a function that returns whether the work has been cancelled.
async fn with_tree<T: Send + 'static>(
    path: &RepoPath,
    text: &[u8],
    read: impl FnOnce(&'static Grammar, &Tree, &[u8], &dyn Fn() -> bool) -> Option<T> + Send + 'static,
) -> Option<T> {
    let grammar = Grammar::of(path).filter(|_| text.len() <= MAX_BYTES)?;
    let text = text.to_vec();
    let (sender, receiver) = oneshot::channel();
    tokio::task::spawn_blocking(move || {
        let cancelled = || sender.is_closed();
        let work = || read(grammar, &parse(grammar, &text, &cancelled)?, &text, &cancelled);
        // Parse on a dedicated thread, because the stacks in Tokio's blocking pool are too small.
        let thread = thread::Builder::new().stack_size(BASE_STACK + text.len() * STACK_PER_BYTE);
        let result = thread::scope(|scope| thread.spawn_scoped(scope, work).ok()?.join().ok()?)?;
        sender.send(result).ok()
    });
    receiver.await.ok()
}

/// Counts the places where the parser skipped text or inserted a missing token. Empty blocks count too,
/// because the Python grammar accepts them although Python does not.
fn count_errors(tree: &Tree) -> usize {
    let (mut cursor, mut errors) = (tree.walk(), 0);
    loop {
        let node = cursor.node();
        let is_an_empty_block = node.kind() == "block" && node.byte_range().is_empty();
        errors += usize::from(node.is_error() || node.is_missing() || is_an_empty_block);
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return errors;
                }
            }
        }
    }
}

/// Parses `text`. Returns `None` if the text is unsafe to parse, the parse exceeds its budget, or it is
/// cancelled. The budget counts work instead of time, so that the same input always gives the same result.
fn parse(grammar: &Grammar, text: &[u8], cancelled: &dyn Fn() -> bool) -> Option<Tree> {
    if hazards::has_hazard(grammar, text) {
        return None;
    }
    let left = Cell::new(BASE_WORK + text.len() / BYTES_PER_WORK);
    let spend = || {
        left.set(left.get().saturating_sub(1));
        left.get() > 0
    };
    // Reading a chunk also counts as work, because the lexer can scan to the end of the text for every token
    // without calling the progress callback.
    let mut read = |offset: usize, _| match text.get(offset..) {
        Some(rest) if spend() => &rest[..rest.len().min(CHUNK_BYTES)],
        _ => &[],
    };
    let mut recoveries = 0;
    let mut progress = |state: &ParseState| {
        recoveries += usize::from(state.has_error());
        let goes_on = spend() && recoveries <= MAX_RECOVERIES && !cancelled();
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };

    // Never reuse a parser, because an interrupted parser would resume its previous text.
    let mut parser = Parser::new();
    parser.set_language(&(grammar.load)()).ok()?;
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|_| left.get() > 0)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_cancelled_parse_ends_at_its_next_check() {
        let grammar = Grammar::of(&"a.rs".parse().unwrap()).unwrap();
        let (text, checks) = ("fn a() { b(1, 2) }\n".repeat(1000), Cell::new(0));
        assert!(parse(grammar, text.as_bytes(), &|| false).is_some());
        let is_the_third_check = || checks.replace(checks.get() + 1) == 2;
        assert!(parse(grammar, text.as_bytes(), &is_the_third_check).is_none());
        assert_eq!(checks.get(), 3);
    }

    #[tokio::test]
    async fn dropping_the_future_cancels_the_work() {
        let ((start, started), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let path = "a.rs".parse().unwrap();
        let work = with_tree(&path, b"", |_, _, _, cancelled| {
            start.send(cancelled()).ok()?;
            // The limit only ends a broken test.
            let mut looks = (0..12_000).map(|_| thread::sleep(Duration::from_millis(10)));
            end.send(looks.any(|()| cancelled())).ok()
        });
        tokio::select! {
            _ = work => panic!("the work ended by itself"),
            was_cancelled = started => assert_eq!(was_cancelled, Ok(false)),
        }
        assert_eq!(ended.await, Ok(true));
    }
}
