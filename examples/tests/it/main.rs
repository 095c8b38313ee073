//! The example programs, run as their users would run them.

mod bots;
#[path = "../../../review-github/tests/it/support/fake/mod.rs"]
mod fake_github;
