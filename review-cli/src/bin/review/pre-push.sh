#!/bin/sh
# Reviews each ref that git is about to push. `git push --no-verify` skips it.

run_review() {
    review "$@" </dev/null
}

remote=$1
status=0
while read -r local_ref pushed _ known; do
    # A deletion, or a tag of something other than a commit, pushes no change.
    head=$(git rev-parse --quiet --verify "$pushed^{commit}" 2>/dev/null) || continue
    echo "review: $local_ref" >&2
    # What the remote has of this ref; for a new one, its default branch.
    if base=$(git rev-parse --quiet --verify "$known^{commit}" 2>/dev/null) ||
        base=$(git symbolic-ref --quiet --short "refs/remotes/$remote/HEAD" 2>/dev/null); then
        run_review --base "$base" --head "$head" || status=1
    else
        run_review --head "$head" || status=1
    fi
done
exit $status
