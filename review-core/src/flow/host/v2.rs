//! Schedules agents on a V2 host, whose tasks form a tree and send their answers as messages.
//!
//! This file makes the calls to the host. [`Tree`] tracks the tasks and makes the decisions.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;

use super::{
    Agent, Spawn,
    client::{
        CLEANUP_PAUSE, CLEANUP_ROUNDS, HostClient, after_cleanup, require_time_left,
        timeout_blocker, within,
    },
    tree::Tree,
};
use crate::{
    change::Digest,
    flow::{
        Error,
        dispatch::{Accept, Dispatch},
    },
    report::Blocker,
    reviewer::{Profile, Reply, Request},
    role::RoleName,
    time::Deadline,
};

/// The maximum number of tasks that run at once on a V2 host.
const MAX_TASKS: usize = 3;
/// The minimum timeout of `wait_agent`. The host raises a shorter timeout to this value.
const MIN_WAIT: Duration = Duration::from_secs(10);
/// The longest timeout that is passed to one `wait_agent` call.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The pause between two polls when too little time is left to call `wait_agent`.
const SHORT_POLL: Duration = Duration::from_millis(250);

/// Gets requests answered by the tasks (sub-agents) of a V2 host.
pub(super) struct Scheduler {
    client: HostClient,
    /// The state of the tasks between stages. A running stage takes the tree out, and puts it back at its
    /// end.
    tree: Mutex<Tree>,
}

/// The state of the stage that is running.
struct Stage<'a, 'b> {
    client: &'a HostClient,
    tree: Tree,
    deadline: &'a Deadline,
    accept: &'a mut Accept<'b>,
    /// Whether a call to spawn a task timed out. If so, the task may still appear later.
    has_unfinished_spawn: bool,
}

impl Scheduler {
    pub(super) async fn new(client: HostClient, concurrency: usize) -> Result<Self, Error> {
        let snapshot = client.call(client.host.list()).await;
        let snapshot =
            snapshot.map_err(|error| Error::Host(format!("list_agents failed: {error}")))?;
        // `token` becomes part of every task name, to make the name unique. It is derived from the clock,
        // because this crate has no source of randomness. The tree starts empty, so the names only need to
        // differ between runs.
        let token = Digest::of(client.timer.now().as_nanos().to_le_bytes()).short();
        let tree = Tree::fresh(client.host.own_path(), snapshot, token, concurrency.min(MAX_TASKS));
        Ok(Self { tree: Mutex::new(tree.map_err(Error::Host)?), client })
    }

    /// Stores `tree` in the scheduler, and returns the tree that was stored before.
    fn swap_tree(&self, tree: Tree) -> Tree {
        std::mem::replace(&mut self.tree.lock().unwrap_or_else(PoisonError::into_inner), tree)
    }
}

impl Stage<'_, '_> {
    /// Starts tasks and waits for them, until every request is answered.
    async fn drive(&mut self, requests: &[Request]) -> Result<(), Blocker> {
        self.tree.schedule(requests.iter().map(Request::role));
        self.reconcile().await?;
        while !self.tree.is_done() {
            match self.tree.next_spawn()? {
                Some((index, name)) => self.spawn(&requests[index], &name).await?,
                None => self.wait().await?,
            }
        }
        // Check once more after the last answer, because a task may have failed or answered again since.
        self.reconcile().await
    }

    /// Starts a task called `name` for `request`, and then updates the state of all tasks.
    async fn spawn(&mut self, request: &Request, name: &str) -> Result<(), Blocker> {
        match self.client.spawn(Spawn { request, task_name: Some(name) }, self.deadline).await {
            Some(Ok(path)) => self.tree.spawned(path)?,
            Some(Err(error)) => {
                let snapshot = self.list().await?;
                self.tree.spawn_failed(name, &error, &snapshot)?;
                self.apply_snapshot(snapshot)?;
            }
            None => {
                self.has_unfinished_spawn = true;
                return Err(timeout_blocker(self.deadline));
            }
        }
        self.reconcile().await
    }

    /// Waits until a task may have answered or ended, and then updates the state of the tasks.
    async fn wait(&mut self) -> Result<(), Blocker> {
        let (since, progress) = (self.client.timer.now(), self.tree.progress());
        let grace = self.tree.grace_left(since).unwrap_or(MAX_WAIT);
        let bound = MAX_WAIT.min(grace).min(self.deadline.remaining());
        if bound < MIN_WAIT {
            // `wait_agent` would wait longer than the remaining time, so poll instead.
            self.client.timer.sleep(bound.min(SHORT_POLL)).await;
            return self.reconcile().await;
        }
        within(self.deadline, "wait_agent", self.client.host.wait(&[], bound)).await?;
        self.reconcile().await?;
        if self.tree.progress() == progress {
            self.client.pace(since, self.deadline).await;
        }
        Ok(())
    }

    /// Updates the state of the tasks. The order matters: read the messages, list the agents, read the
    /// messages that arrived meanwhile, and only then evaluate the list. Otherwise a task that answered and
    /// left the list in between could look as if it had vanished.
    async fn reconcile(&mut self) -> Result<(), Blocker> {
        self.read_messages()?;
        let snapshot = self.list().await?;
        self.apply_snapshot(snapshot)
    }

    async fn list(&mut self) -> Result<Vec<Agent>, Blocker> {
        within(self.deadline, "list_agents", self.client.host.list()).await
    }

    /// Reads the messages that arrived while the agents were being listed, and then evaluates `snapshot`.
    fn apply_snapshot(&mut self, snapshot: Vec<Agent>) -> Result<(), Blocker> {
        self.read_messages()?;
        self.tree.observe(snapshot, self.client.timer.now())
    }

    /// Reads the new messages, and passes each new answer to `accept`.
    fn read_messages(&mut self) -> Result<(), Blocker> {
        require_time_left(self.deadline)?;
        let now = self.client.timer.now();
        for envelope in self.client.host.take_mail() {
            if let Some((index, answer)) = self.tree.deliver(envelope, now)? {
                (self.accept)(index, Reply::new(answer))?;
            }
        }
        Ok(())
    }

    /// Interrupts the gate's running tasks and their descendants, until the host lists none of them as
    /// running. Returns an error if that cannot be confirmed.
    async fn clean_up(&mut self) -> Result<(), String> {
        let (client, host) = (self.client, &self.client.host);
        let mut rounds = 0;
        loop {
            // Messages are discarded, because the stage has already failed.
            drop(host.take_mail());
            let (running, problem) = match client.call(host.list()).await {
                Ok(snapshot) => match self.tree.own_running_agents(&snapshot) {
                    running if !running.is_empty() => {
                        let problem = format!("still running: {}", running.join(", "));
                        (running, problem)
                    }
                    _ if self.has_unfinished_spawn => return Err("a spawn never returned".into()),
                    _ => return Ok(()),
                },
                Err(error) => (
                    self.tree.own_agents_last_seen_running(),
                    format!("list_agents failed: {error}"),
                ),
            };
            if rounds == CLEANUP_ROUNDS {
                return Err(problem);
            }
            for path in running {
                // The result is ignored, because only the next list of agents shows whether the task has
                // stopped.
                drop(client.call(host.stop(&path)).await);
            }
            if rounds > 0 {
                client.timer.sleep(CLEANUP_PAUSE).await;
            }
            rounds += 1;
        }
    }
}

#[async_trait]
impl Dispatch for Scheduler {
    fn profile(&self, _: &RoleName) -> Profile {
        self.client.host.profile()
    }

    async fn dispatch(
        &self,
        requests: &[Request],
        deadline: &Deadline,
        accept: &mut Accept<'_>,
    ) -> Result<(), Blocker> {
        let tree = self.swap_tree(Tree::default());
        let mut stage =
            Stage { client: &self.client, tree, deadline, accept, has_unfinished_spawn: false };
        let result = match stage.drive(requests).await {
            Ok(()) => Ok(()),
            Err(blocker) => Err(after_cleanup(blocker, stage.clean_up().await)),
        };
        self.swap_tree(stage.tree);
        result
    }
}
