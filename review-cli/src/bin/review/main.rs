//! The `review` command.
fn main() {}
