//! Compiles and runs the programs in the manual's page on embedding, as documentation tests.

#[cfg(doctest)]
#[doc = include_str!("../docs/tasks/embedding.md")]
struct Embedding;
