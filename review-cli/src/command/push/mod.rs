//! Implements `review pre-push`, which git's pre-push hook runs to review the commits being pushed.

mod advice;

use std::{
    collections::HashSet,
    io::{self, Read as _},
};

use crate::app::{Config, Error, Reports, Store};
use review_core::Outcome;

use crate::command::{
    exit::{Exit, Failure},
    hook_script,
    local::run_with_progress,
    output,
};

/// The size limit of the list of pushed refs that git writes to the hook's stdin.
const MAX_INPUT_BYTES: u64 = 64 << 20;

pub(crate) async fn run(
    remote: &str,
    url: Option<&String>,
    base: Option<String>,
    config: Result<Config, Error>,
) -> Exit {
    let stopped = |error: Failure| {
        format!(
            "{error}\nThe push was stopped. Correct this and push again. {}",
            advice::BYPASS_ADVICE
        )
    };
    let config = &config.map_err(|error| stopped(error.into()))?;
    let url = url.map(String::as_str).filter(|url| !url.is_empty());
    let outcomes = review_refs(remote, url, base, config).await.map_err(stopped)?;
    advice::next_steps(&outcomes, url, config).into_iter().for_each(output::inform);
    Ok(outcomes.iter().map(Outcome::exit_code).max().unwrap_or(0))
}

/// Reviews each ref that git names on stdin, prints the reports, and returns their outcomes.
async fn review_refs(
    remote: &str,
    url: Option<&str>,
    base: Option<String>,
    config: &Config,
) -> Result<Vec<Outcome>, Failure> {
    let (repository, lines) = (config.repository()?, read_refs()?);
    if url.is_none() {
        hook_script::require_lfs_receives_refs(&repository)?;
    }
    if lines.trim().is_empty() {
        output::inform("git named no ref on stdin, so there is nothing to review");
    }
    let (mut seen, mut outcomes) = (HashSet::new(), Vec::new());
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        // Split from the right, because the first field is the local ref as the user typed it and may contain
        // spaces.
        let [replaced, _, pushed, name] = Vec::from_iter(line.rsplitn(4, ' '))[..] else {
            return Err(format!("{line:?} is not what git gives a pre-push hook").into());
        };
        // Review a tag's own content, such as its message, separately from its commit. The commit may not get
        // a new review below, because an earlier report or an earlier ref of this push may already cover it.
        if let Some(source) = repository.tag(name, pushed) {
            let source = Store::of(&repository).attach_dismissals(source)?;
            let outcome = config.review(source, config.settings()?)?.run().await?;
            if outcome.exit_code() != 0 {
                Store::of(&repository).record_findings(&outcome)?;
                output::report(&outcome, config.options.format)?;
                outcomes.push(outcome);
            }
        }
        // Skip deletions, tags that do not point to a commit, and commits that were reviewed for an earlier
        // ref.
        let Some(head) = repository.commit_id(pushed).filter(|head| seen.insert(head.clone()))
        else {
            continue;
        };
        output::inform(format!("reviewing {name}"));
        let replaced = replaced.parse().ok();
        let source = repository.push_to_url(remote, url, head.as_str(), replaced.as_ref()).await?;
        let source = Store::of(&repository).attach_dismissals(with!(source, base: &base))?;
        let review =
            config.review(source, config.settings()?)?.reuse(Reports::of(&repository).reusable());
        let mut outcome =
            run_with_progress(&repository, review, async |review| review.run().await).await?;
        advice::remove_resume_hint(&mut outcome);
        output::report(&outcome, config.options.format)?;
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

fn read_refs() -> Result<String, String> {
    match io::read_to_string(io::stdin().take(MAX_INPUT_BYTES + 1)) {
        Ok(lines) if lines.len() as u64 <= MAX_INPUT_BYTES => Ok(lines),
        Ok(_) => Err(format!("stdin is larger than {} MiB", MAX_INPUT_BYTES >> 20)),
        Err(error) => Err(format!("cannot read stdin: {error}")),
    }
}
