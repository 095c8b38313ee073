//! Model-driven code review that a merge can rest on.
