//! `review init`. It overwrites no file but its own hook.

mod create;
mod github;
mod gitlab;
mod hook;
mod job;
mod secrets;

use clap::{ArgMatches, parser::ValueSource};
use create::create;
use review_cli::app::Config;

use crate::{args::InitArgs, exit::Exit, output};

pub(crate) fn run(args: &InitArgs, flags: &ArgMatches, config: &Config) -> Exit {
    let repository = config.repository()?;
    let top = repository
        .work_tree()
        .ok_or("`review init` needs a work tree, and this repository is bare")?;
    if args.github {
        github::write_workflow(top, args.action.as_deref(), config)?;
    }
    if args.gitlab {
        gitlab::write_job(top, args.action.as_deref(), config)?;
    }
    if args.hook {
        hook::install(&repository, top, &hook::command(args, flags, config)?)?;
    }
    // Claude Code reads the first, and Codex and others the second.
    for folder in [".claude", ".agents"].into_iter().filter(|_| args.agent) {
        let skill = top.join(folder).join("skills/review-my-work/SKILL.md");
        let is_new = create(&skill, include_str!("agent-skill.md"))?;
        output::print(format!("{} {}.\n", if is_new { "Wrote" } else { "Kept" }, skill.display()))?;
    }
    let is_named_here = flags.value_source("reviewer") == Some(ValueSource::CommandLine);
    if args.agent && (is_named_here || config.options.reviewer.reviewer.is_none()) {
        output::warn(
            "an agent runs `review` with no options, so name its reviewer in ~/.config/review/config.yaml",
        );
    }
    let skill = top.join(".review/skills/review/SKILL.md");
    // No starter is written beside this older skill, which it would silently switch off.
    let older = top.join(".pruefer/skills/review/SKILL.md");
    output::print(if older.exists() && !skill.exists() {
        format!("Kept {}.\n", older.display())
    } else if create(&skill, include_str!("starter-skill.md"))? {
        format!("Wrote {}. It takes effect once it is on the base branch.\n", skill.display())
    } else {
        format!("Kept {}.\n", skill.display())
    })
}
