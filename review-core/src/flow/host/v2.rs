//! Makes the calls for a host whose tasks form a tree and answer by mail. [`Tree`] decides.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;

use super::{
    Agent, Spawn,
    link::{CLEANUP_ROUNDS, Link, PAUSE, after_cleanup, in_time, late, within},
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

const MAX_TASKS: usize = 3;
/// `wait_agent` stretches a shorter timeout to this.
const MIN_WAIT: Duration = Duration::from_secs(10);
const MAX_WAIT: Duration = Duration::from_secs(60);
const SHORT_POLL: Duration = Duration::from_millis(250);

pub(super) struct Scheduler {
    link: Link,
    /// Rests here between stages.
    tree: Mutex<Tree>,
}

struct Stage<'a, 'b> {
    link: &'a Link,
    tree: Tree,
    deadline: &'a Deadline,
    accept: &'a mut Accept<'b>,
    /// A spawn never returned, so its task may yet appear.
    is_spawning: bool,
}

impl Scheduler {
    pub(super) async fn new(link: Link, slots: usize) -> Result<Self, Error> {
        let snapshot = link.call(link.host.list()).await;
        let snapshot =
            snapshot.map_err(|error| Error::Host(format!("list_agents failed: {error}")))?;
        // The names' token comes from the clock, as the core has no randomness. In a fresh tree,
        // they need only differ from run to run.
        let token = Digest::of(link.timer.now().as_nanos().to_le_bytes()).short();
        let tree = Tree::fresh(link.host.own_path(), snapshot, token, slots.min(MAX_TASKS));
        Ok(Self { tree: Mutex::new(tree.map_err(Error::Host)?), link })
    }

    fn swap_tree(&self, tree: Tree) -> Tree {
        std::mem::replace(&mut self.tree.lock().unwrap_or_else(PoisonError::into_inner), tree)
    }
}

impl Stage<'_, '_> {
    async fn drive(&mut self, requests: &[Request]) -> Result<(), Blocker> {
        self.tree.schedule(requests.iter().map(Request::role));
        self.reconcile().await?;
        while !self.tree.is_done() {
            match self.tree.next_spawn()? {
                Some((index, name)) => self.spawn(&requests[index], &name).await?,
                None => self.wait().await?,
            }
        }
        // One more cycle follows the last answer, as evidence against a task may have come since.
        self.reconcile().await
    }

    async fn spawn(&mut self, request: &Request, name: &str) -> Result<(), Blocker> {
        match self.link.spawn(Spawn { request, task_name: Some(name) }, self.deadline).await {
            Some(Ok(path)) => self.tree.spawned(path)?,
            Some(Err(error)) => {
                let snapshot = self.list().await?;
                self.tree.spawn_failed(name, &error, &snapshot)?;
                self.weigh(snapshot)?;
            }
            None => {
                self.is_spawning = true;
                return Err(late(self.deadline));
            }
        }
        self.reconcile().await
    }

    async fn wait(&mut self) -> Result<(), Blocker> {
        let (since, progress) = (self.link.timer.now(), self.tree.progress());
        let grace = self.tree.grace_left(since).unwrap_or(MAX_WAIT);
        let bound = MAX_WAIT.min(grace).min(self.deadline.remaining());
        if bound < MIN_WAIT {
            // A wait would overshoot, so look for ourselves until time is up.
            self.link.timer.sleep(bound.min(SHORT_POLL)).await;
            return self.reconcile().await;
        }
        within(self.deadline, "wait_agent", self.link.host.wait(&[], bound)).await?;
        self.reconcile().await?;
        if self.tree.progress() == progress {
            self.link.pace(since, self.deadline).await;
        }
        Ok(())
    }

    /// One ordered cycle: mail, a snapshot, the mail that came with it, and then the judgement.
    async fn reconcile(&mut self) -> Result<(), Blocker> {
        self.harvest()?;
        let snapshot = self.list().await?;
        self.weigh(snapshot)
    }

    async fn list(&mut self) -> Result<Vec<Agent>, Blocker> {
        within(self.deadline, "list_agents", self.link.host.list()).await
    }

    fn weigh(&mut self, snapshot: Vec<Agent>) -> Result<(), Blocker> {
        self.harvest()?;
        self.tree.observe(snapshot, self.link.timer.now())
    }

    fn harvest(&mut self) -> Result<(), Blocker> {
        in_time(self.deadline)?;
        let now = self.link.timer.now();
        for envelope in self.link.host.take_mail() {
            if let Some((index, answer)) = self.tree.deliver(envelope, now)? {
                (self.accept)(index, Reply::new(answer))?;
            }
        }
        Ok(())
    }

    /// Interrupts what is ours and still runs, until a snapshot shows that nothing does.
    async fn clean_up(&mut self) -> Result<(), String> {
        let (link, host) = (self.link, &self.link.host);
        let mut rounds = 0;
        loop {
            // Mail is discarded, as no answer can undo the failure.
            drop(host.take_mail());
            let (running, problem) = match link.call(host.list()).await {
                Ok(snapshot) => match self.tree.ours_running(&snapshot) {
                    running if !running.is_empty() => {
                        let problem = format!("still running: {}", running.join(", "));
                        (running, problem)
                    }
                    _ if self.is_spawning => return Err("a spawn never returned".into()),
                    _ => return Ok(()),
                },
                Err(error) => {
                    (self.tree.ours_last_running(), format!("list_agents failed: {error}"))
                }
            };
            if rounds == CLEANUP_ROUNDS {
                return Err(problem);
            }
            for path in running {
                // The result is ignored, as only the next snapshot shows whether it worked.
                drop(link.call(host.stop(&path)).await);
            }
            if rounds > 0 {
                link.timer.sleep(PAUSE).await;
            }
            rounds += 1;
        }
    }
}

#[async_trait]
impl Dispatch for Scheduler {
    fn profile(&self, _: &RoleName) -> Profile {
        self.link.host.profile()
    }

    async fn dispatch(
        &self,
        requests: &[Request],
        deadline: &Deadline,
        accept: &mut Accept<'_>,
    ) -> Result<(), Blocker> {
        let tree = self.swap_tree(Tree::default());
        let mut stage = Stage { link: &self.link, tree, deadline, accept, is_spawning: false };
        let result = match stage.drive(requests).await {
            Ok(()) => Ok(()),
            Err(blocker) => Err(after_cleanup(blocker, stage.clean_up().await)),
        };
        self.swap_tree(stage.tree);
        result
    }
}
