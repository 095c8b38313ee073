//! A child and everything that it starts.

use std::{io, process::ExitStatus, thread, time::Duration};

use tokio::process::{Child, Command};

/// How many milliseconds a drop waits for a killed child, so that it writes no more files.
const DEATH_POLLS: usize = 200;

/// A process group, which is killed when its leader exits or this is dropped.
pub(super) struct Group {
    pub(super) leader: Child,
    id: Option<u32>,
}

impl Group {
    pub(super) fn spawn(command: &mut Command) -> io::Result<Self> {
        #[cfg(unix)]
        command.process_group(0);
        let leader = command.kill_on_drop(true).spawn()?;
        Ok(Self { id: leader.id(), leader })
    }

    /// Waits for the leader, and ends what it left running.
    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.leader.wait().await?;
        self.id.take().into_iter().for_each(kill_group);
        Ok(status)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        // Each descendant's group is killed too, as agents and `timeout` start groups of their own.
        family(id).into_iter().for_each(kill_group);
        let _ = self.leader.start_kill();
        for _ in 0..DEATH_POLLS {
            if !matches!(self.leader.try_wait(), Ok(None)) {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// `root` and, on Linux, its living descendants.
fn family(root: u32) -> Vec<u32> {
    let mut family = vec![root];
    let mut visited = 0;
    while let Some(id) = family.get(visited).filter(|_| cfg!(target_os = "linux")) {
        for thread in std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten()
        {
            let children =
                std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            family
                .extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        visited += 1;
    }
    family
}

/// Kills the group that the process `id` founded, if there is one.
fn kill_group(_id: u32) {
    #[cfg(unix)]
    if let Some(id) = i32::try_from(_id).ok().and_then(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process_group(id, rustix::process::Signal::KILL);
    }
}
