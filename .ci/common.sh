# shellcheck shell=bash disable=SC2034 # The variables are for the scripts that source this file.
# What the scripts in this folder share. They source it from the repository's root.

tools=$PWD/.ci/tools
system_path=/usr/bin:/bin:/usr/sbin:/sbin

# The filters by which the scripts choose ignored tests. `.ci/ignored` checks that each test has exactly one.
installed_tests=(::installed_ action::)
forge_tests=(forges::)
agent_tests=(real_agents:: hooks::setup::real_ mcp::real_)
container_tests=(container::real_)
ollama_tests=(real_ollama::)
git_install_tests=(binary::manual::)

# Prints a command, and runs it.
step() {
    printf '\n== %s\n' "$*"
    "$@"
}

# Runs the named commands at the same time, and prints their output in that order. Fails if any of them failed.
together() {
    local name index=0 ids=() failed=()
    logs=$(mktemp -d)
    trap 'stop_jobs; rm -rf "$logs"' EXIT
    # With job control, each command has a process group that can be stopped, and does not ignore SIGINT.
    set -m
    for name; do
        (
            TIMEFORMAT=$'\n'"== $name took %0R s, and %0U + %0S s of CPU time"
            time "$name"
        ) </dev/null >"$logs/${#ids[@]}" 2>&1 &
        ids+=($!)
    done
    set +m
    for name; do
        wait "${ids[index]}" || failed+=("$name")
        printf '\n==== %s\n' "$name"
        cat "$logs/$index"
        index=$((index + 1))
    done
    rm -r "$logs"
    if [ ${#failed[@]} -gt 0 ]; then
        printf '\nFailed: %s\n' "${failed[*]}" >&2
        return 1
    fi
}

stop_jobs() {
    local id
    for id in $(jobs -p); do
        kill -- "-$id" 2>/dev/null || true
    done
}

# Prints the path of review-cli's integration tests, after building them and the `review` binary.
cli_tests() {
    # One package alone would compile its dependencies again, with other features.
    cargo test --workspace --test it --no-run --message-format json-render-diagnostics |
        sed -n 's|.*review-cli/Cargo.toml.*"executable":"\([^"]*/it-[^"]*\)".*|\1|p'
}

# Runs a command that runs tests, and fails unless a test passed. A filter that matches nothing would pass.
some_pass() {
    "$@" | {
        local line status=1
        while IFS= read -r line; do
            printf '%s\n' "$line"
            [[ $line != 'test result: ok. '[1-9]* ]] || status=0
        done
        exit "$status"
    }
}

# Runs `env -i` with the arguments, in a network namespace that has only loopback.
isolated() {
    local namespace=(unshare --net)
    [ "$(id -u)" = 0 ] || namespace+=(--map-root-user)
    "${namespace[@]}" env -i PATH="$system_path" sh -c 'ip link set lo up && exec env "$@"' sh "$@"
}

apt_install() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    step "${as_root[@]}" apt-get update -qq
    step "${as_root[@]}" apt-get install -qq -y "$@"
}

# Installs packages from conda-forge into the folder of `.ci/tools` that the first argument names.
conda_install() {
    step micromamba create -q -y -p "$tools/$1" -c conda-forge "${@:2}"
}
