//! Finds the declaration that a name refers to, through imports, modules and the enclosing type.
//!
//! There is no type checker here. The rules follow what the code states plainly, such as an import or the
//! declared type of a variable. A name that they cannot settle is [`Unresolved`], because showing a reviewer
//! the wrong code is worse than showing none.
//!
//! A [`Codebase`] reads and parses the files, and a [`Resolver`] answers questions about them.

mod bindings;
mod code_file;
mod codebase;
mod expression;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod imports;
mod language;
mod lookup;
mod members;
mod modules;
mod names;
mod patterns;
mod strings;
mod structure;
mod tokens;
mod variables;

pub(crate) use code_file::{CodeFile, Declaration, Kind};
pub(crate) use codebase::{Budget, Codebase, Resolver, Unresolved};
pub(crate) use expression::{Use, is_several_words};
pub(crate) use imports::Import;
pub(crate) use language::Language;
pub(crate) use lookup::Target;
pub(crate) use structure::{is_one_of, words};
