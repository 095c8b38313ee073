//! Schedules agents that have ids, are waited for by name, and have to be closed.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;

use super::{
    Agent, HostError, Spawn, Status,
    link::{
        CLEANUP_ROUNDS, Link, PAUSE, after_cleanup, conflicting_answers, failed, in_time, late,
        within,
    },
};
use crate::{
    change::Digest,
    flow::dispatch::{Accept, Dispatch},
    report::Blocker,
    reviewer::{Profile, Reply, Request},
    role::RoleName,
    time::Deadline,
};

const MAX_AGENTS: usize = 6;
const MAX_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Scheduler {
    link: Link,
    slots: usize,
}

/// The agents of one stage.
#[derive(Default)]
struct Roster {
    /// Each one's request, and the hash of its answer once it has given one.
    agents: HashMap<String, (usize, Option<Digest>)>,
    /// Those that are not yet closed, oldest first.
    open: Vec<String>,
    /// A spawn gave no usable id, so an agent may be running that cannot be closed.
    has_nameless: bool,
}

impl Scheduler {
    pub(super) fn new(link: Link, slots: usize) -> Self {
        Self { link, slots: slots.min(MAX_AGENTS) }
    }

    async fn drive(
        &self,
        roster: &mut Roster,
        requests: &[Request],
        deadline: &Deadline,
        accept: &mut Accept<'_>,
    ) -> Result<(), Blocker> {
        let host = &self.link.host;
        loop {
            self.fill(roster, requests, deadline).await?;
            if roster.open.is_empty() {
                return Ok(());
            }
            let (since, timeout) = (self.link.timer.now(), MAX_WAIT.min(deadline.remaining()));
            let news = within(deadline, "wait_agent", host.wait(&roster.open, timeout)).await?;
            in_time(deadline)?;
            let mut answered = Vec::new();
            for agent in news {
                if let Some((index, answer)) = roster.take_report(&agent, requests)? {
                    accept(index, Reply::new(answer))?;
                    answered.push(agent.id);
                }
            }
            if answered.is_empty() {
                self.link.pace(since, deadline).await;
            }
            for id in answered {
                within(deadline, "close_agent", host.stop(&id)).await?;
                roster.open.retain(|open| *open != id);
            }
        }
    }

    async fn fill(
        &self,
        roster: &mut Roster,
        requests: &[Request],
        deadline: &Deadline,
    ) -> Result<(), Blocker> {
        while roster.open.len() < self.slots
            && let Some(request) = requests.get(roster.agents.len())
        {
            in_time(deadline)?;
            match self.link.spawn(Spawn { request, task_name: None }, deadline).await {
                Some(Ok(id)) => {
                    roster.enrol(id).map_err(|blocker| blocker.in_role(request.role()))?
                }
                // The role keeps its place until one of ours makes room.
                Some(Err(HostError::AtCapacity)) if !roster.open.is_empty() => break,
                Some(Err(error)) => {
                    return Err(
                        failed(format!("spawn_agent failed: {error}")).in_role(request.role())
                    );
                }
                None => {
                    roster.has_nameless = true;
                    return Err(late(deadline));
                }
            }
        }
        Ok(())
    }

    async fn clean_up(&self, roster: Roster) -> Result<(), String> {
        let (mut open, mut problems) = (roster.open, Vec::new());
        for _ in 0..CLEANUP_ROUNDS {
            if !std::mem::take(&mut problems).is_empty() {
                self.link.timer.sleep(PAUSE).await;
            }
            for id in std::mem::take(&mut open) {
                if let Err(error) = self.link.call(self.link.host.stop(&id)).await {
                    problems.push(format!("{id} could not be closed ({error})"));
                    open.push(id);
                }
            }
        }
        problems.extend(roster.has_nameless.then(|| "a spawned agent has no known id".into()));
        if problems.is_empty() { Ok(()) } else { Err(problems.join(", ")) }
    }
}

impl Roster {
    /// Takes `id` as that of the next request's agent.
    fn enrol(&mut self, id: String) -> Result<(), Blocker> {
        if id.is_empty() || self.agents.contains_key(&id) {
            self.has_nameless = true;
            return Err(failed("spawn_agent returned no new agent id"));
        }
        self.agents.insert(id.clone(), (self.agents.len(), None));
        self.open.push(id);
        Ok(())
    }

    /// The request's index and its answer, the first time that one of our agents gives it.
    fn take_report<'a>(
        &mut self,
        agent: &'a Agent,
        requests: &[Request],
    ) -> Result<Option<(usize, &'a str)>, Blocker> {
        let Some((index, heard)) = self.agents.get_mut(&agent.id) else { return Ok(None) };
        let blocker = match &agent.status {
            Status::Running => return Ok(None),
            Status::Completed(answer) => {
                let answer = answer.as_deref().unwrap_or_default();
                match heard.replace(Digest::of(answer)) {
                    None => return Ok(Some((*index, answer))),
                    Some(first) if Some(first) == *heard => return Ok(None),
                    Some(_) => conflicting_answers(),
                }
            }
            Status::Errored(reason) => failed(format!("the agent failed: {reason}")),
            Status::Interrupted => failed("the agent was interrupted"),
        };
        Err(blocker.in_role(requests[*index].role()))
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
        let mut roster = Roster::default();
        match self.drive(&mut roster, requests, deadline, accept).await {
            Ok(()) => Ok(()),
            Err(blocker) => Err(after_cleanup(blocker, self.clean_up(roster).await)),
        }
    }
}
