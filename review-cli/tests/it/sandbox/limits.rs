//! A command that passes a limit is stopped, and leaves nothing behind.

use super::*;

/// Returns how `command` ends under `limits`.
async fn exit_under(limits: Limits, command: &str) -> Exit {
    let machine = Machine::new();
    let copy = copy_of(bubblewrap(&machine).limits(limits), &Memory::new()).await;
    copy.run(command).await.unwrap().exit
}

fn killed(reason: &str) -> Exit {
    Exit::Killed(reason.into())
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_leaves_no_process_after_the_time_limit() {
    let machine = Machine::new();
    let copy =
        copy_of(bubblewrap(&machine).limits(limits(|it| it.time = HOUR)), &Memory::new()).await;
    assert_no_process_outlives_an_hour(&*copy, &unique_seconds(1)).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_leaves_no_process_after_the_command_ends() {
    let seconds = unique_seconds(2);
    let command =
        format!("setsid sleep {seconds} & until grep -q ^sleep /proc/$!/cmdline; do :; done");
    let exit = exit_under(Limits::default(), &command).await;
    assert_eq!((exit, sleepers(&seconds)), (Exit::Code(0), 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_leaves_no_process_or_file_after_a_cancel() {
    let (machine, seconds) = (Machine::new(), unique_seconds(3));
    let copy = copy_of(bubblewrap(&machine), &Memory::new()).await;
    let command = format!("mkdir -p a/b; chmod 0 a; setsid sleep {seconds} & sleep {seconds}");
    tokio::select! {
        ran = copy.run(&command) => panic!("{ran:?}"),
        () = eventually("both processes", || sleepers(&seconds) == 2) => {}
    }
    assert_eq!(sleepers(&seconds), 0);
    drop(copy);
    machine.assert_no_temporary_files();
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_limits_the_memory_of_all_processes_together() {
    let command = "for n in 1 2 3 4; do dd if=/dev/zero bs=20M count=1 | sleep 300 & done; wait";
    let exit = exit_under(limits(|it| it.memory_bytes = 64 << 20), command).await;
    assert_eq!(exit, killed("it used more than 64 MiB of memory"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_limits_the_number_of_processes() {
    let command = "for n in $(seq 30); do (setsid sleep 300 &); done; sleep 300";
    let exit = exit_under(limits(|it| it.processes = 20), command).await;
    assert_eq!(exit, killed("it started more than 20 processes and threads"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_limits_the_disk() {
    for command in [
        "for file in a ~/b /tmp/c /dev/shm/d; do head -c 300K /dev/zero > $file; done; sleep 300",
        "exec 3> a; rm a; head -c 1500K /dev/zero >&3; sleep 300",
        "head -c 50M /dev/zero > a",
    ] {
        let exit = exit_under(limits(|it| it.disk_bytes = 1 << 20), command).await;
        assert_eq!(exit, killed("it used more than 1 MiB of disk"), "{command}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_limits_the_output_and_keeps_whole_lines_of_its_end() {
    let machine = Machine::new();
    let sandbox = bubblewrap(&machine).limits(limits(|it| it.output_bytes = 1 << 20));
    let copy = copy_of(sandbox, &Memory::new()).await;
    let ran = copy.run("seq 100000 150000").await.unwrap();
    assert!(ran.is_truncated && ran.output.ends_with("\n150000\n") && ran.output.len() <= 16 << 10);
    assert!(ran.output.lines().all(|line| line.len() == 6));
    assert_eq!(copy.run("seq 1000000").await.unwrap().exit, killed("it printed more than 1 MiB"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn installed_bubblewrap_tells_a_failed_write_from_a_refused_one() {
    let machine = Machine::new();
    let copy = copy_of(bubblewrap(&machine), &Memory::new()).await;
    let written = copy.write_file(&path(&"long".repeat(70)), b"").await;
    assert!(matches!(written, Err(SandboxError::Refused(_))), "{written:?}");

    fs::remove_dir_all(machine.path("tmp")).unwrap();
    let written = copy.write_file(&path("test.sh"), b"").await;
    assert!(matches!(written, Err(SandboxError::Failed(_))), "{written:?}");
}
