//! Implements `review loop`, which alternates between reviewing and repairing the work tree.

use std::{fs::TryLockError, time::Duration};

use crate::{
    app::{Config, Store},
    git::Repository,
    process::{CommandRepairer, Environment},
};
use fs_err::{self as fs, File};
use review_core::{flow::Rounds, source::Source as _};

use crate::command::{
    args::{LoopArgs, Scope},
    estimate,
    exit::{Exit, Failure},
    local::run_with_progress,
    output,
};

pub(crate) async fn run(args: LoopArgs, config: &Config) -> Exit {
    if !config.options.lint.is_empty() {
        return Err(
            "the loop cannot take --lint, as the first repair would outdate its results".into()
        );
    }
    let repository = config.repository()?;
    let work_tree =
        repository.work_tree().ok_or("the loop needs a work tree, and this repository is bare")?;
    // `--judge-command` is a program that chooses which findings to fix. The severity threshold `fail_on`
    // makes that choice only if there is no such program.
    let fail_on = config.options.fail_on.filter(|_| args.judge_command.is_none());
    let repairer = with!(CommandRepairer::new(args.fix_command, work_tree, Environment::inherit()), judge: args.judge_command, tests: args.test_command);
    repairer.check()?;
    let rounds = with!(Rounds::new(repairer).max_rounds(args.max_rounds),
        fail_on: fail_on,
        repair_timeout: config.options.timeout.map(Duration::from_secs),
    );
    let scope = Scope { base: args.base, uncommitted: true, paths: args.paths, ..Scope::default() };
    let source = Store::of(&repository).attach_dismissals(scope.source(&repository)?)?;
    let review = config.review(source, config.settings()?)?;
    if config.estimate_only {
        return estimate::round(&review, config).await;
    }
    let _lock = LoopLock::acquire(&repository)?;
    let outcome =
        run_with_progress(&repository, review, async |review| review.rounds(&rounds).await).await?;
    let exit = output::report(&outcome, config.options.format);
    if outcome.verdict.is_none()
        && scope.base.is_none()
        && let Some(base) = default_base_if_branch_has_changes(&repository).await
    {
        output::inform(format!(
            "the work tree is clean; `--base {base}` reviews this branch's commits"
        ));
    }
    exit
}

/// Returns the name of the branch that reviews compare with by default, if the current branch has changes
/// relative to that branch.
async fn default_base_if_branch_has_changes(repository: &Repository) -> Option<String> {
    let change = repository.commits().quiet().capture().await.ok()?;
    change.base_name.filter(|_| !change.diff.files().is_empty())
}

/// A file lock that allows only one `review loop` in a work tree.
///
/// Every program that the loop starts inherits the lock. So if the loop is killed, the lock remains held for
/// as long as the fix command is still running.
struct LoopLock(File);

impl LoopLock {
    fn acquire(repository: &Repository) -> Result<Self, Failure> {
        let folder = repository.git_dir().join("review");
        fs::create_dir_all(&folder)?;
        let path = folder.join("loop.lock");
        let file = File::create(&path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => format!(
                "another `review loop` is running in this work tree, or a program that a killed one \
                 started; end whatever has {} open",
                path.display()
            ),
            TryLockError::Error(error) => format!("cannot lock {}: {error}", path.display()),
        })?;
        #[cfg(unix)]
        rustix::io::fcntl_setfd(file.file(), rustix::io::FdFlags::empty())?;
        Ok(Self(file))
    }
}

impl Drop for LoopLock {
    /// Unlocks explicitly. The fix or test command may have started a daemon that inherited the open file,
    /// and that daemon would otherwise keep holding the lock.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}
