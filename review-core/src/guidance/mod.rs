//! What a repository may tell its reviewer, and what it may narrow. All of it is read at the
//! trusted commit.

mod conventions;
mod files;
mod globs;
mod in_memory;
mod layers;
mod load;
mod markdown;
mod policy;
mod provenance;
mod reach;
mod room;
mod rule;
mod skill;
mod skills;
mod unreadable;
mod yaml;

pub(crate) use files::{GuidanceSources, below};
pub(crate) use globs::Globs;
pub use layers::Guidance;
pub(crate) use load::{AppliedPolicy, Audience, GuidanceLoader, TrustedCommit, is_guidance_file};
pub use policy::Policy;
pub use provenance::{Missing, Origin, Provenance};
pub use skill::Skill;
pub use unreadable::Unreadable;

pub use crate::settings::Mode;
