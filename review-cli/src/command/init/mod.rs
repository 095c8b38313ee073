//! `review init`. Each flag writes only its own files, and no file is overwritten but our own hook.

mod create;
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
    let top = repository
        .work_tree()
        .ok_or("`review init` needs a work tree, and this repository is bare")?;
    if args.github {
        github::write_workflow(top, args.action.as_deref(), config)?;
    }
    if args.gitlab {
        gitlab::write_job(top, args.action.as_deref(), config)?;
    }
    if args.gitea {
        gitea::write_workflow(top, args, config)?;
    }
    if args.hook {
        hook::install(&repository, top, &hook::command(args, flags, config)?)?;
    }
    if args.agent {
        skills::write_for_agents(top, flags, config)?;
    }
    if !(args.github || args.gitlab || args.gitea || args.hook || args.agent) {
        skills::write_starter(top)?;
    }
    Ok(0)
}
