//! The shell text of the pre-push hook.
//!
//! Git gives the hook the pushed refs on stdin, which can be read only once. Git LFS and other commands
//! in the same hook need them too.

use std::fs;

use crate::git::Repository;

use crate::command::exit::Failure;

/// Every release's hook opens with this, and no other is replaced.
const OPENING: &str = "#!/bin/sh\n# Reviews each ref that git is about to push.";
/// Defines the shell function that finds the program. Version managers remove the folder of the old
/// version, so a stored path alone would not survive an upgrade. Husky and direnv put folders of the
/// work tree on `PATH`, so the shell's own search could run a program that a change supplies.
const LAUNCHER: &str = r#"# Runs the program at $1, or else the first `review` on PATH that is outside this repository.
launch_review() (
    is_program() { [ -f "$1" ] && [ -s "$1" ] && [ -x "$1" ]; }
    is_program "$1" && exec "$@"
    shift
    review_trees=$({ pwd -P; git worktree list --porcelain | sed -n 's/^worktree //p'; } | sed 's|$|/|')
    set -f; IFS=:
    for review_dir in $PATH; do
        case $review_dir in /*) is_program "$review_dir/review" || continue ;; *) continue ;; esac
        review_paths=$(cd "$review_dir" && printf '%s/\n' "$review_dir" "$(pwd -P)" && readlink -f review) || continue
        printf '%s\n' "$review_paths" | grep -qF -e "$review_trees" || { [ $? = 1 ] && exec "$review_dir/review" "$@"; }
    done
    echo 'error: the push was stopped, because the review program was not found. Install it outside this' \
        'repository and put it on PATH, or skip the review with: git push --no-verify' >&2
    exit 2
)
"#;
/// Copies stdin to a file, and opens that once as the hook's stdin and once for `review`.
const BEFORE_COMMAND: &str = r#"review_refs=$(mktemp) && cat >"$review_refs" && exec <"$review_refs" 9<"$review_refs" && rm "$review_refs" && "#;
const AFTER_COMMAND: &str = r#" -- "$1" "$2" <&9 || exit"#;
const LFS_UPLOAD: &str = r#"
# Git LFS cannot install its own hook while this one is here.
if [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage >/dev/null; then
    ! command -v git-lfs >/dev/null || git lfs pre-push "$@" || exit
fi"#;

/// The lines that run `program` with `arguments`, and leave the refs on stdin for the rest of the hook.
/// An empty `program` is always looked for on `PATH`.
pub(crate) fn lines(program: &str, arguments: &[String]) -> String {
    let (program, arguments) = (shell_words::quote(program), shell_words::join(arguments));
    format!("{LAUNCHER}{BEFORE_COMMAND}launch_review {program} {arguments}{AFTER_COMMAND}")
}

/// A whole hook that consists of these [`lines`].
pub(crate) fn script(lines: &str) -> String {
    format!("{OPENING} `git push --no-verify` skips it.\n{lines}{LFS_UPLOAD}\n")
}

/// Whether a release of this program wrote `script`, and nobody has added a command to it.
pub(crate) fn is_ours(script: &str) -> bool {
    let script = script.replace("\r\n", "\n");
    let Some((_, body)) = script.strip_prefix(OPENING).and_then(|rest| rest.split_once('\n'))
    else {
        return false;
    };
    let body = body.trim();
    let body = body.strip_prefix(LAUNCHER).unwrap_or(body);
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
                 Run `review init --hook` again, and use the lines that it prints in place of the old one",
                hook.display()
            )
            .into());
        }
    }
    Ok(())
}
