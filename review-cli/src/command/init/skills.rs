//! Writes the skills (Markdown files of instructions) of `review init`: a starter skill for reviewers, and a
//! skill for coding agents.

use std::path::Path;

use crate::app::Config;
use clap::ArgMatches;

use crate::command::{create::create, exit::Exit, output, unused::is_flag};

/// Where `review init` writes the template for the repository's review instructions.
const STARTER_PATH: &str = ".review/skills/review/SKILL.md";
/// The other paths at which a repository may already have its review instructions. A new file at
/// `STARTER_PATH` would override a file at either path. `.pruefer` is a legacy folder with the same purpose
/// as `.review`.
const OTHER_SKILL_PATHS: [&str; 2] =
    [".review/skills/review.md", ".pruefer/skills/review/SKILL.md"];

/// Writes a template for the repository's review instructions, unless the repository already has such a file.
pub(super) fn write_starter(work_tree_root: &Path) -> Exit {
    let starter = work_tree_root.join(STARTER_PATH);
    let mut paths =
        [STARTER_PATH].into_iter().chain(OTHER_SKILL_PATHS).map(|path| work_tree_root.join(path));
    output::print(match paths.find(|skill| skill.exists()) {
        None if create(&starter, include_str!("starter-skill.md"))? => format!(
            "Wrote {}. Add your rules at its end. They take effect once the file is on the base branch.\n",
            starter.display()
        ),
        existing => format!("Kept {}.\n", existing.unwrap_or(starter).display()),
    })
}

/// Writes the skill that tells a coding agent to review its own work.
pub(super) fn write_for_agents(work_tree_root: &Path, flags: &ArgMatches, config: &Config) -> Exit {
    let mut messages = String::new();
    // Claude Code reads the first folder, and Codex and others read the second.
    for folder in [".claude", ".agents"] {
        let skill = work_tree_root.join(folder).join("skills/review-my-work/SKILL.md");
        let is_new = create(&skill, include_str!("agent-skill.md"))?;
        messages += &format!("{} {}.\n", if is_new { "Wrote" } else { "Kept" }, skill.display());
    }
    if is_flag(flags, "reviewer") || config.options.reviewer.reviewer.is_none() {
        output::warn(
            "an agent runs `review` with no options, so name its reviewer in ~/.config/review/config.yaml",
        );
    }
    output::print(messages)
}
