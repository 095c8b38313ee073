//! The skills that `review init` writes: a starter for reviewers, and one for coding agents.

use std::path::Path;

use crate::app::Config;
use clap::{ArgMatches, parser::ValueSource};

use super::create::create;
use crate::command::{exit::Exit, output};

const STARTER: &str = ".review/skills/review/SKILL.md";
/// The other places for the review skill. A starter would take the place of a skill in either.
const OTHER_PLACES: [&str; 2] = [".review/skills/review.md", ".pruefer/skills/review/SKILL.md"];

/// Writes a review skill that has no rule yet, unless the repository has a review skill.
pub(super) fn write_starter(top: &Path) -> Exit {
    let starter = top.join(STARTER);
    let mut places = [STARTER].into_iter().chain(OTHER_PLACES).map(|place| top.join(place));
    output::print(match places.find(|skill| skill.exists()) {
        None if create(&starter, include_str!("starter-skill.md"))? => format!(
            "Wrote {}. Add your rules at its end. They take effect once the file is on the base branch.\n",
            starter.display()
        ),
        existing => format!("Kept {}.\n", existing.unwrap_or(starter).display()),
    })
}

/// Writes the skill that has a coding agent review its own work.
pub(super) fn write_for_agents(top: &Path, flags: &ArgMatches, config: &Config) -> Exit {
    let mut said = String::new();
    // Claude Code reads the first folder, and Codex and others read the second.
    for folder in [".claude", ".agents"] {
        let skill = top.join(folder).join("skills/review-my-work/SKILL.md");
        let is_new = create(&skill, include_str!("agent-skill.md"))?;
        said += &format!("{} {}.\n", if is_new { "Wrote" } else { "Kept" }, skill.display());
    }
    let is_named_here = flags.value_source("reviewer") == Some(ValueSource::CommandLine);
    if is_named_here || config.options.reviewer.reviewer.is_none() {
        output::warn(
            "an agent runs `review` with no options, so name its reviewer in ~/.config/review/config.yaml",
        );
    }
    output::print(said)
}
