//! Schedules agents on a V1 host. Each V1 agent has an id, is awaited by that id, and must be closed
//! afterwards.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;

use super::{
    Agent, HostError, Spawn, Status,
    client::{
        CLEANUP_PAUSE, CLEANUP_ROUNDS, HostClient, after_cleanup, conflicting_answers, failed,
        require_time_left, timeout_blocker, within,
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

/// The maximum number of agents that run at once on a V1 host.
const MAX_AGENTS: usize = 6;
/// The longest timeout that is passed to one `wait_agent` call.
const MAX_WAIT: Duration = Duration::from_secs(600);

/// Gets requests answered by the agents of a V1 host.
pub(super) struct Scheduler {
    client: HostClient,
    concurrency: usize,
}

/// The agents of one stage.
#[derive(Default)]
struct StageAgents {
    /// For each agent id, the index of the agent's request, and the hash of its answer once it has answered.
    agents: HashMap<String, (usize, Option<Digest>)>,
    /// The ids of the agents that are not closed yet, oldest first.
    open: Vec<String>,
    /// Whether a spawn returned no usable id. If so, an agent may be running that cannot be closed.
    has_agent_without_id: bool,
}

impl Scheduler {
    pub(super) fn new(client: HostClient, concurrency: usize) -> Self {
        Self { client, concurrency: concurrency.min(MAX_AGENTS) }
    }

    /// Starts agents, waits for their answers and closes them, until every request is answered.
    async fn drive(
        &self,
        stage: &mut StageAgents,
        requests: &[Request],
        deadline: &Deadline,
        accept: &mut Accept<'_>,
    ) -> Result<(), Blocker> {
        let host = &self.client.host;
        loop {
            self.spawn_agents(stage, requests, deadline).await?;
            if stage.open.is_empty() {
                return Ok(());
            }
            let (since, timeout) = (self.client.timer.now(), MAX_WAIT.min(deadline.remaining()));
            let reports = within(deadline, "wait_agent", host.wait(&stage.open, timeout)).await?;
            require_time_left(deadline)?;
            let mut answered = Vec::new();
            for agent in reports {
                if let Some((index, answer)) = stage.take_report(&agent, requests)? {
                    accept(index, Reply::new(answer))?;
                    answered.push(agent.id);
                }
            }
            if answered.is_empty() {
                self.client.pace(since, deadline).await;
            }
            for id in answered {
                within(deadline, "close_agent", host.stop(&id)).await?;
                stage.open.retain(|open| *open != id);
            }
        }
    }

    /// Starts agents for the waiting requests, until the concurrency limit is reached or the host is full.
    async fn spawn_agents(
        &self,
        stage: &mut StageAgents,
        requests: &[Request],
        deadline: &Deadline,
    ) -> Result<(), Blocker> {
        while stage.open.len() < self.concurrency
            && let Some(request) = requests.get(stage.agents.len())
        {
            require_time_left(deadline)?;
            match self.client.spawn(Spawn { request, task_name: None }, deadline).await {
                Some(Ok(id)) => {
                    stage.register(id).map_err(|blocker| blocker.in_role(request.role()))?
                }
                // The host is full. This request is tried again after one of the gate's agents has been
                // closed.
                Some(Err(HostError::AtCapacity)) if !stage.open.is_empty() => break,
                Some(Err(error)) => {
                    return Err(
                        failed(format!("spawn_agent failed: {error}")).in_role(request.role())
                    );
                }
                None => {
                    stage.has_agent_without_id = true;
                    return Err(timeout_blocker(deadline));
                }
            }
        }
        Ok(())
    }

    /// Closes all open agents after a failure. Returns an error if an agent may still be running.
    async fn clean_up(&self, stage: StageAgents) -> Result<(), String> {
        let (mut open, mut problems) = (stage.open, Vec::new());
        for _ in 0..CLEANUP_ROUNDS {
            if !std::mem::take(&mut problems).is_empty() {
                self.client.timer.sleep(CLEANUP_PAUSE).await;
            }
            for id in std::mem::take(&mut open) {
                if let Err(error) = self.client.call(self.client.host.stop(&id)).await {
                    problems.push(format!("{id} could not be closed ({error})"));
                    open.push(id);
                }
            }
        }
        problems
            .extend(stage.has_agent_without_id.then(|| "a spawned agent has no known id".into()));
        if problems.is_empty() { Ok(()) } else { Err(problems.join(", ")) }
    }
}

impl StageAgents {
    /// Records `id` as the agent for the next request. Fails if the id is empty or already in use.
    fn register(&mut self, id: String) -> Result<(), Blocker> {
        if id.is_empty() || self.agents.contains_key(&id) {
            self.has_agent_without_id = true;
            return Err(failed("spawn_agent returned no new agent id"));
        }
        self.agents.insert(id.clone(), (self.agents.len(), None));
        self.open.push(id);
        Ok(())
    }

    /// Processes the status of `agent`. Returns the index of its request and its answer, the first time that
    /// the agent answers. An agent that the gate did not start is ignored.
    fn take_report<'a>(
        &mut self,
        agent: &'a Agent,
        requests: &[Request],
    ) -> Result<Option<(usize, &'a str)>, Blocker> {
        let Some((index, answer_digest)) = self.agents.get_mut(&agent.id) else { return Ok(None) };
        let blocker = match &agent.status {
            Status::Running => return Ok(None),
            Status::Completed(answer) => {
                let answer = answer.as_deref().unwrap_or_default();
                match answer_digest.replace(Digest::of(answer)) {
                    None => return Ok(Some((*index, answer))),
                    Some(first) if Some(first) == *answer_digest => return Ok(None),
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
        self.client.host.profile()
    }

    async fn dispatch(
        &self,
        requests: &[Request],
        deadline: &Deadline,
        accept: &mut Accept<'_>,
    ) -> Result<(), Blocker> {
        let mut stage = StageAgents::default();
        match self.drive(&mut stage, requests, deadline, accept).await {
            Ok(()) => Ok(()),
            Err(blocker) => Err(after_cleanup(blocker, self.clean_up(stage).await)),
        }
    }
}
