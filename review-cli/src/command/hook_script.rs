//! Generates and recognizes the shell script of the pre-push hook.
//!
//! Git passes the pushed refs to the hook on stdin, which can be read only once. Git LFS and other commands
//! in the same hook also need the refs, so the script makes a copy of them.

use std::fs;

use crate::git::Repository;

use crate::command::exit::Failure;

/// The start of the hook script in every release. `review init` overwrites only a hook that starts with this
/// text.
const SCRIPT_HEADER: &str = "#!/bin/sh\n# Reviews each ref that git is about to push.";
/// Defines the shell function that finds and runs the `review` program.
///
/// The program's path at the time of `review init` is not enough, because version managers remove the old
/// version's folder in an upgrade. The shell's own `PATH` search is not safe, because Husky and direnv put
/// folders of the work tree on `PATH`, where the change under review could put its own `review` program.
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
/// Copies stdin to a temporary file, and opens the file twice: as the hook's new stdin, and as descriptor 9
/// for `review`.
const BEFORE_COMMAND: &str = r#"review_refs=$(mktemp) && cat >"$review_refs" && exec <"$review_refs" 9<"$review_refs" && rm "$review_refs" && "#;
/// Passes the remote's name and URL and the copy of the refs to `review`, and exits the hook if `review`
/// fails.
const AFTER_COMMAND: &str = r#" -- "$1" "$2" <&9 || exit"#;
/// Runs Git LFS's pre-push step, if the repository uses Git LFS.
const LFS_UPLOAD: &str = r#"
# Git LFS cannot install its own hook while this one is here.
if [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage >/dev/null; then
    ! command -v git-lfs >/dev/null || git lfs pre-push "$@" || exit
fi"#;

/// Returns the shell lines that run `program` with `arguments` and leave the refs on stdin for the rest of
/// the hook. If `program` is empty, the lines always search `PATH`.
pub(crate) fn lines(program: &str, arguments: &[String]) -> String {
    let (program, arguments) = (shell_words::quote(program), shell_words::join(arguments));
    format!("{LAUNCHER}{BEFORE_COMMAND}launch_review {program} {arguments}{AFTER_COMMAND}")
}

/// Returns a complete hook script around the result of [`lines`].
pub(crate) fn script(lines: &str) -> String {
    format!("{SCRIPT_HEADER} `git push --no-verify` skips it.\n{lines}{LFS_UPLOAD}\n")
}

/// Returns whether some release of this program generated `script`, and nobody has added a command to it.
pub(crate) fn is_generated(script: &str) -> bool {
    let script = script.replace("\r\n", "\n");
    let Some((_, body)) = script.strip_prefix(SCRIPT_HEADER).and_then(|rest| rest.split_once('\n'))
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
    // Besides the current form, accept the two forms of the script that earlier releases wrote.
    current().or(body.strip_suffix(" -- \"$1\"")).is_some_and(is_one_command)
        || (body.starts_with("run_review() {") && body.ends_with("exit $status"))
}

/// Fails if the repository's hook lets `review` consume the hook's stdin and then runs Git LFS. Git LFS would
/// see no refs, so the push would succeed without uploading its LFS objects.
pub(crate) fn require_lfs_receives_refs(repository: &Repository) -> Result<(), Failure> {
    let husky = repository.work_tree().map(|top| top.join(".husky"));
    for hook in [repository.hooks_dir()?].into_iter().chain(husky).map(|it| it.join("pre-push")) {
        if hides_refs_from_lfs(&fs::read_to_string(&hook).unwrap_or_default()) {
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

/// Returns whether `script` runs `review` and then Git LFS, and both read the script's own stdin.
pub(crate) fn hides_refs_from_lfs(script: &str) -> bool {
    let mut commands = script.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let has_own_stdin = |line: &str| !line.contains(" | ") && !line.contains('<');
    let is_review = |line: &str| {
        line.contains(" pre-push ") && line.contains(" -- \"$1\"") && has_own_stdin(line)
    };
    commands.any(is_review) && commands.any(|it| it.contains("lfs pre-push") && has_own_stdin(it))
}
