//! Loads a repository's review guidance and policy.
//!
//! *Guidance* is text that tells a reviewer what to look for, such as a [`Skill`] or an `AGENTS.md` file. A
//! [`Policy`] excludes files from the review or makes the operator's settings stricter. Both are read from
//! the trusted commit, which is the tip of the base branch, so a change cannot alter the rules for its own
//! review.
//!
//! Start with [`Guidance::from_files`].

mod budget;
mod conventions;
mod files;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod globs;
mod in_memory;
mod layers;
mod load;
mod markdown;
mod policy;
mod provenance;
mod rule;
mod scope;
mod skill;
mod skills;
mod unreadable;
mod yaml;

pub(crate) use files::{GuidanceSources, relative_to_folder};
pub(crate) use globs::Globs;
pub use layers::Guidance;
pub use load::is_guidance_file;
pub(crate) use load::{AppliedPolicy, Audience, GuidanceLoader, TrustedCommit};
pub(crate) use markdown::has_imports;
pub use policy::Policy;
pub use provenance::{Missing, Origin, Provenance};
pub use skill::Skill;
pub use unreadable::Unreadable;

pub use crate::settings::Mode;
