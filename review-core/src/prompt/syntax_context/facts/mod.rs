//! Facts about a change that are cheap to compute. A reviewer trusts a fact, so a false one causes a false
//! finding. Each is therefore stated only when it is certain, and its absence means nothing.

mod compiled_imports;
mod imports;
mod lockfiles;
mod moves;
mod removed;

pub(super) use imports::undefined_imports;
pub(super) use lockfiles::stale_lockfiles;
pub(super) use moves::moved_code;
pub(super) use removed::removed_names;
