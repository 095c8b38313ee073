//! The container back end, against a stand-in for each engine, and against a real engine if one is named.

use std::{env, net::TcpListener};

use review_cli::process::Environment;

use super::*;

/// Records its arguments, and answers as an engine that has the image `tools`. It runs nothing: it writes the
/// self-test's file itself, and it waits if the command is `hang`.
const STAND_IN: &str = r#"
PATH=/usr/bin:/bin
printf '%s\n' "$@" > "$BOX/$1"
case $1 in
image) [ "$3" = tools ] || { echo 'no such image' >&2; exit 1; } ;;
--version) echo "${0##*/} version 1" ;;
info) cat "$BOX/mode" ;;
rm) kill "$(cat "$BOX/waiting")" ;;
run)
    for word; do
        case $word in --volume=*:/project:rw) word=${word#*=}; touch "${word%%:*}/canary" ;; esac
    done
    echo 'the sandbox has started'
    if [ "$word" = hang ]; then echo $$ > "$BOX/waiting"; exec sleep 600; fi
esac"#;

fn stand_in(machine: &Machine, engine: &str, image: &str) -> LocalSandbox {
    machine.script(&format!("bin/{engine}"), STAND_IN);
    LocalSandbox::container(image, machine.environment().with("PATH", machine.path("bin")))
}

#[tokio::test]
async fn a_container_has_no_network_no_privileges_and_only_its_copy_to_write_to() {
    let machine = Machine::new();
    machine.write("home/.cargo/credentials.toml", "");
    machine.write("home/.cargo/registry/cache/a.crate", "");
    let copy =
        copy_of(stand_in(&machine, "docker", "tools").env("MODE", "a b"), &Memory::new()).await;
    output(&*copy, "make test").await;

    let recorded = machine.read("run");
    let (options, rest) = recorded.split_once("\ntools\n").unwrap();
    assert!(rest.ends_with("\nmake test\n"));
    let options = Vec::from_iter(options.lines());
    for option in [
        "--network=none",
        "--read-only",
        "--cap-drop=ALL",
        "--security-opt=no-new-privileges",
        "--pull=never",
        "--pids-limit=4096",
        "--memory=8589934592",
        "--env=HTTPS_PROXY=",
        "--env=MODE=a b",
    ] {
        assert!(options.contains(&option), "{option} is not in {options:?}");
    }
    let (temporary, cache) = (machine.path("tmp"), machine.path("home/.cargo/registry/cache"));
    let volumes = options.iter().filter_map(|option| option.strip_prefix("--volume="));
    let shared = volumes.filter(|volume| !volume.starts_with(temporary.to_str().unwrap()));
    assert_eq!(Vec::from_iter(shared), [format!("{0}:{0}:ro", cache.display())]);
}

#[tokio::test]
async fn a_rootless_engine_runs_the_command_as_the_owner_of_the_copy() {
    for (engine, mode, option) in
        [("podman", "true", "--userns=keep-id"), ("docker", "[name=rootless]", "--user=0:0")]
    {
        let machine = Machine::new();
        machine.write("mode", mode);
        tested(stand_in(&machine, engine, "tools")).await;
        assert!(machine.read("run").lines().any(|line| line == option), "{engine}");
    }
}

#[tokio::test]
async fn a_cancel_removes_the_container() {
    let machine = Machine::new();
    let copy = copy_of(stand_in(&machine, "docker", "tools"), &Memory::new()).await;
    tokio::select! {
        ran = copy.run("hang") => panic!("{ran:?}"),
        () = machine.wait_for("waiting") => {}
    }
    let started = machine.read("run");
    let name = started.lines().find_map(|line| line.strip_prefix("--name=")).unwrap();
    assert_eq!(machine.read("rm"), format!("rm\n--force\n--volumes\n{name}\n"));
}

#[tokio::test]
async fn a_missing_engine_or_image_says_what_to_install() {
    let machine = Machine::new();
    let nothing = machine.environment().with("PATH", machine.path("bin"));
    assert!(
        refusal(LocalSandbox::container("tools", nothing)).await.contains("install one of them")
    );
    let message = refusal(stand_in(&machine, "podman", "other")).await;
    assert!(
        message.contains("`podman pull other`") && message.contains("no such image"),
        "{message}"
    );
    assert!(refusal(stand_in(&machine, "podman", "--privileged")).await.contains("not the name"));
}

#[tokio::test]
#[ignore = "needs Podman and an image; run `.ci/release container`"]
async fn real_container_isolates_and_is_removed() {
    let machine = Machine::new();
    let planted = machine.write("home/project/.git/config", "planted");
    let shared = machine.write("data/file", "shared\n");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let environment =
        Environment::inherit().with("DEPLOY_KEY", "planted").with("ftp_proxy", "planted");
    let sandbox = LocalSandbox::container(env::var("REVIEW_TEST_IMAGE").unwrap(), environment)
        .work_tree(machine.path("home/project"))
        .read(machine.path("data"))
        .limits(limits(|it| (it.time, it.memory_bytes) = (HOUR, 64 << 20)));
    let copy = copy_of(sandbox, &unchanged(&[("a.txt", "tracked\n")])).await;

    let (planted, shared) = (planted.display(), shared.display());
    assert_eq!(
        output(&*copy, &format!("echo new > b.txt; cat *.txt {shared}")).await,
        "tracked\nnew\nshared\n"
    );
    assert!(!output(&*copy, "export").await.contains("planted"));
    for command in [
        format!("cat {planted}"),
        format!("echo > {shared}"),
        "echo > /file".into(),
        format!("bash -c 'exec 3<>/dev/tcp/127.0.0.1/{}'", server.local_addr().unwrap().port()),
        "bash -c 'printf -v text %200000000s'".into(),
    ] {
        assert_ne!(copy.run(&command).await.unwrap().exit, Exit::Code(0), "{command}");
    }
    assert!(server.accept().is_err());

    assert_no_process_outlives_an_hour(&*copy, &unique_seconds(4)).await;
}
