//! Implements `review init`. Each flag writes only its own files. No file is overwritten, except for a hook
//! that `review init` generated earlier.

mod gitea;
mod github;
mod gitlab;
mod gitlab_rules;
mod hook;
mod job;
mod secrets;
mod skills;

use crate::app::Config;
use clap::ArgMatches;

use crate::command::{args::InitArgs, exit::Exit};

pub(crate) fn run(args: &InitArgs, flags: &ArgMatches, config: &Config) -> Exit {
    let repository = config.repository()?;
    let work_tree_root = repository
        .work_tree()
        .ok_or("`review init` needs a work tree, and this repository is bare")?;
    if args.github {
        github::write_workflow(work_tree_root, args.action.as_deref(), config)?;
    }
    if args.gitlab {
        gitlab::write_job(work_tree_root, args.action.as_deref(), config)?;
    }
    if args.gitea {
        gitea::write_workflow(work_tree_root, args, config)?;
    }
    let has_job = args.github || args.gitlab || args.gitea;
    if has_job {
        job::warn_of_unwritten_flags(flags, args.github, config);
    }
    if args.hook {
        hook::install(&repository, work_tree_root, &hook::command(args, flags, config)?)?;
    }
    if args.agent {
        skills::write_for_agents(work_tree_root, flags, config)?;
    }
    if !(has_job || args.hook || args.agent) {
        skills::write_starter(work_tree_root)?;
    }
    Ok(0)
}
