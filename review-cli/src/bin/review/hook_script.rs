//! The shell text of the pre-push hook.
//!
//! Git gives the hook the pushed refs on stdin, which can be read only once. Git LFS and other commands
//! in the same hook need them too.

use std::fs;

use review_cli::git::Repository;

use crate::exit::Failure;

/// Every release's hook opens with this, and no other is replaced.
const OPENING: &str = "#!/bin/sh\n# Reviews each ref that git is about to push.";
/// Copies stdin to a file, and opens that once as the hook's stdin and once for `review`.
const BEFORE_COMMAND: &str = r#"review_refs=$(mktemp) && cat >"$review_refs" && exec <"$review_refs" 9<"$review_refs" && rm "$review_refs" && "#;
const AFTER_COMMAND: &str = r#" -- "$1" "$2" <&9 || exit"#;
const LFS_UPLOAD: &str = r#"
# Git LFS cannot install its own hook while this one is here.
if [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage >/dev/null; then
    ! command -v git-lfs >/dev/null || git lfs pre-push "$@" || exit
fi"#;

/// The line that runs `command`, and leaves the refs on stdin for the rest of the hook.
pub(crate) fn line(command: &str) -> String {
    format!("{BEFORE_COMMAND}{command}{AFTER_COMMAND}")
}

/// A whole hook that runs `command`.
pub(crate) fn script(command: &str) -> String {
    format!("{OPENING} `git push --no-verify` skips it.\n{}{LFS_UPLOAD}\n", line(command))
}

/// Whether a release of this program wrote `script`, and nobody has added a command to it.
pub(crate) fn is_ours(script: &str) -> bool {
    let script = script.replace("\r\n", "\n");
    let Some((_, body)) = script.strip_prefix(OPENING).and_then(|rest| rest.split_once('\n'))
    else {
        return false;
    };
    let body = body.trim();
    let current =
        || body.strip_prefix(BEFORE_COMMAND)?.strip_suffix(LFS_UPLOAD)?.strip_suffix(AFTER_COMMAND);
    let is_one_command = |command: &str| {
        shell_words::split(command).is_ok_and(|words| shell_words::join(words) == command)
    };
    current().or(body.strip_suffix(" -- \"$1\"")).is_some_and(is_one_command)
        || (body.starts_with("run_review() {") && body.ends_with("exit $status"))
}

/// Fails if the repository's hook runs `review` on its own stdin and then Git LFS. That push would
/// succeed without its LFS objects.
pub(crate) fn require_lfs_gets_the_refs(repository: &Repository) -> Result<(), Failure> {
    let husky = repository.work_tree().map(|top| top.join(".husky"));
    for hook in [repository.hooks_dir()?].into_iter().chain(husky).map(|it| it.join("pre-push")) {
        let script = fs::read_to_string(&hook).unwrap_or_default();
        let mut commands = script.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let has_own_stdin = |line: &str| !line.contains(" | ") && !line.contains('<');
        let is_review = |line: &str| {
            line.contains(" pre-push ") && line.contains(" -- \"$1\"") && has_own_stdin(line)
        };
        if commands.any(is_review)
            && commands.any(|it| it.contains("lfs pre-push") && has_own_stdin(it))
        {
            return Err(format!(
                "in {}, `review` reads the refs that Git LFS needs, so no LFS object would be uploaded. \
                 Run `review init --hook` again, and use the line that it prints in place of the old one",
                hook.display()
            )
            .into());
        }
    }
    Ok(())
}
