//! Tracks the tasks on a V2 host, and decides what to start and when a task has failed. This file never calls
//! the host or waits.
//!
//! A snapshot is the list of agents that one call to `list_agents` returned.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use super::{
    Agent, Envelope, HostError, Status,
    client::{conflicting_answers, failed},
};
use crate::{
    change::Digest,
    report::{Blocker, Cause},
    role::RoleName,
};

/// The grace period: how long after a task has ended its answer may still arrive.
const GRACE: Duration = Duration::from_secs(60);

/// The tasks of a whole run. Tasks of earlier stages are retained, because the host may still list them.
#[derive(Default)]
pub(super) struct Tree {
    /// The path of the agent that runs the gate. The gate's tasks are its children.
    root: String,
    /// The part of each task name that is unique to this run.
    token: String,
    concurrency: usize,
    /// The started tasks, by their canonical path.
    tasks: BTreeMap<String, Task>,
    /// Every task name that the gate has tried to spawn. A spawn that failed may still have started a task.
    names: BTreeSet<String>,
    /// The number of requests for each role so far. It is used to give each request its own task name.
    request_counts: HashMap<String, usize>,
    pending: VecDeque<Pending>,
    last_snapshot: Vec<Agent>,
}

/// A request that has no task yet.
struct Pending {
    index: usize,
    role: String,
    /// The name for the request's task, without the suffix that numbers the attempt.
    stem: String,
    /// Set if the host refused this request because it could not run another agent. The value is the number
    /// of the gate's tasks that were active at that time. The retry waits until a task has finished.
    active_when_refused: Option<usize>,
}

/// A started task. It is finished once it has both answered and ended.
struct Task {
    /// The index of the task's request in its stage.
    index: usize,
    role: String,
    seen_running: bool,
    /// The hash of the task's answer, once it has answered. It is used to detect a second, different answer.
    answer: Option<Digest>,
    /// The time at which the task was first seen to be completed, or to have left the list of agents.
    ended: Option<Duration>,
}

impl Tree {
    /// Creates an empty tree under `root`. Fails if `snapshot` already has an agent under `root`.
    pub(super) fn fresh(
        root: &str,
        snapshot: Vec<Agent>,
        token: String,
        concurrency: usize,
    ) -> Result<Self, String> {
        if !is_canonical(root) {
            return Err(format!("its own path, {root:?}, is not canonical"));
        }
        statuses(&snapshot)?;
        if let Some(agent) = snapshot.iter().find(|agent| beneath(&agent.id, root).is_some()) {
            return Err(format!("its agent tree is not fresh: {:?} exists", agent.id));
        }
        Ok(Self {
            root: root.into(),
            token,
            concurrency,
            last_snapshot: snapshot,
            ..Self::default()
        })
    }

    /// Queues the requests of a stage: one task for each of `roles`, in order.
    pub(super) fn schedule<'a>(&mut self, roles: impl Iterator<Item = &'a str>) {
        for (index, role) in roles.enumerate() {
            let stage = match role.into() {
                RoleName::Verifier => "v",
                RoleName::Simplifier => "2",
                _ => "1",
            };
            let turn =
                *self.request_counts.entry(role.into()).and_modify(|turn| *turn += 1).or_insert(1);
            let turn = if turn == 1 { String::new() } else { format!("n{turn}") };
            let stem = format!("prr_{}_s{stage}{turn}_{}", self.token, role.replace('-', "_"));
            self.pending.push_back(Pending {
                index,
                role: role.into(),
                stem,
                active_when_refused: None,
            });
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.pending.is_empty() && self.active().next().is_none()
    }

    /// Returns the index and the task name of the request to start now. Returns `None` if no request is
    /// waiting or too many tasks are active.
    pub(super) fn next_spawn(&mut self) -> Result<Option<(usize, String)>, Blocker> {
        let Some(next) = self.pending.front() else { return Ok(None) };
        let max_active = next.active_when_refused.map_or(self.concurrency, |active| active.max(1));
        if self.active().count() >= max_active {
            return Ok(None);
        }
        let name =
            format!("{}_a{}", next.stem, if next.active_when_refused.is_some() { 2 } else { 1 });
        if self.last_snapshot.iter().any(|agent| local_name(&agent.id) == name) {
            return Err(failed(format!("a task named {name} already exists")));
        }
        self.names.insert(name.clone());
        Ok(Some((next.index, name)))
    }

    /// Records `path` as the path of the task that [`Tree::next_spawn`] returned last.
    pub(super) fn spawned(&mut self, path: String) -> Result<(), Blocker> {
        let is_child = beneath(&path, &self.root).is_some_and(|rest| !rest.contains('/'));
        let is_new = is_canonical(&path) && is_child && !self.tasks.contains_key(&path);
        let Some(Pending { index, role, .. }) = self.pending.pop_front().filter(|_| is_new) else {
            return Err(failed(format!("spawn_agent gave {path:?}, which is not a new child")));
        };
        let task = Task { index, role, seen_running: false, answer: None, ended: None };
        self.tasks.insert(path, task);
        Ok(())
    }

    /// Handles a failed spawn, given a `snapshot` taken after it. If the host started the task despite the
    /// error, the task is tracked like any other. If the host could not run another agent at that moment, the
    /// request is retried once. Otherwise the stage fails.
    pub(super) fn spawn_failed(
        &mut self,
        name: &str,
        error: &HostError,
        snapshot: &[Agent],
    ) -> Result<(), Blocker> {
        let active = self.active().count();
        let named: Vec<_> = snapshot.iter().filter(|agent| local_name(&agent.id) == name).collect();
        match (&named[..], error, self.pending.front_mut()) {
            ([agent], ..) => self.spawned(agent.id.clone()),
            ([], HostError::AtCapacity, Some(next)) if next.active_when_refused.is_none() => {
                next.active_when_refused = Some(active);
                Ok(())
            }
            _ => Err(failed(format!("spawn_agent failed for {name}: {error}"))),
        }
    }

    /// Processes one message. Returns the index of the request and its answer, the first time that one of the
    /// gate's tasks answers.
    pub(super) fn deliver(
        &mut self,
        envelope: Envelope,
        now: Duration,
    ) -> Result<Option<(usize, String)>, Blocker> {
        let is_final = envelope.message_type == "FINAL_ANSWER";
        let Some(task) = self.tasks.get_mut(&envelope.sender).filter(|_| is_final) else {
            return Ok(None);
        };
        task.check_grace(now)?;
        let digest = Digest::of(&envelope.payload);
        match task.answer.replace(digest) {
            None => Ok(Some((task.index, envelope.payload))),
            Some(first) if first == digest => Ok(None),
            Some(_) => Err(conflicting_answers().in_role(&task.role)),
        }
    }

    /// Updates every task from a complete `snapshot` that was taken at `now`. Fails if a task has failed or
    /// an unknown agent has appeared. Before calling this, pass to `deliver` the messages that arrived while
    /// the snapshot was being taken.
    pub(super) fn observe(&mut self, snapshot: Vec<Agent>, now: Duration) -> Result<(), Blocker> {
        self.last_snapshot = snapshot;
        let statuses = statuses(&self.last_snapshot).map_err(failed)?;
        let is_unexpected =
            |path: &&&str| beneath(path, &self.root).is_some() && !self.tasks.contains_key(**path);
        if let Some(path) = statuses.keys().find(is_unexpected) {
            let problem = format!("{path:?} appeared, which the gate did not start");
            return Err(Blocker::new(Cause::Violation, problem));
        }
        self.tasks.iter_mut().try_for_each(|(path, task)| {
            task.observe(statuses.get(&**path).copied(), now)?;
            task.check_grace(now)
        })
    }

    /// Returns the time until the next answer is overdue. A task that has ended must answer within `GRACE`.
    /// Returns `None` if every ended task has answered.
    pub(super) fn grace_left(&self, now: Duration) -> Option<Duration> {
        self.active().filter_map(Task::answer_due).min().map(|due| due.saturating_sub(now))
    }

    /// Returns the number of answers plus the number of ended tasks. The count grows whenever there is
    /// progress.
    pub(super) fn progress(&self) -> usize {
        let events =
            |task: &Task| usize::from(task.answer.is_some()) + usize::from(task.ended.is_some());
        self.tasks.values().map(events).sum()
    }

    /// Returns the paths of the gate's running agents in `snapshot`. These are the tasks that the gate
    /// started, and any agents beneath those tasks.
    pub(super) fn own_running_agents(&self, snapshot: &[Agent]) -> Vec<String> {
        let is_own = |path: &str| {
            let top = beneath(path, &self.root).and_then(|rest| rest.split('/').next());
            top.is_some_and(|top| {
                self.names.contains(top) || self.tasks.contains_key(&format!("{}/{top}", self.root))
            })
        };
        let running = snapshot.iter().filter(|agent| agent.status == Status::Running);
        running.filter(|agent| is_own(&agent.id)).map(|agent| agent.id.clone()).collect()
    }

    /// Returns the paths of the gate's agents that may still be running, based on the last snapshot. This is
    /// the fallback for when the host cannot list its agents.
    pub(super) fn own_agents_last_seen_running(&self) -> Vec<String> {
        let unended = self.tasks.iter().filter(|(_, task)| task.ended.is_none());
        let mut paths = BTreeSet::from_iter(self.own_running_agents(&self.last_snapshot));
        paths.extend(unended.map(|(path, _)| path.clone()));
        paths.into_iter().collect()
    }

    /// Returns the tasks that have not yet both answered and ended.
    fn active(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| task.answer.is_none() || task.ended.is_none())
    }
}

impl Task {
    /// Updates the task from its `status` in a snapshot. `None` means that the snapshot does not list the
    /// task.
    fn observe(&mut self, status: Option<&Status>, now: Duration) -> Result<(), Blocker> {
        let may_leave_list = self.seen_running || self.answer.is_some();
        let problem = match status {
            Some(Status::Running) if self.ended.is_none() => {
                self.seen_running = true;
                return Ok(());
            }
            Some(Status::Running) => "the agent is running again after it ended".into(),
            Some(Status::Errored(reason)) => format!("the agent failed: {reason}"),
            Some(Status::Interrupted) => "the agent was interrupted".into(),
            None if !may_leave_list => "the agent vanished before it was seen to run".into(),
            None | Some(Status::Completed(_)) => {
                self.ended.get_or_insert(now);
                return Ok(());
            }
        };
        Err(failed(problem).in_role(&self.role))
    }

    /// Returns the end of the grace period, if the task has ended without an answer.
    fn answer_due(&self) -> Option<Duration> {
        self.ended.filter(|_| self.answer.is_none()).map(|ended| ended + GRACE)
    }

    /// Fails if the task ended at least `GRACE` ago and has still not answered.
    fn check_grace(&self, now: Duration) -> Result<(), Blocker> {
        if self.answer_due().is_none_or(|due| now < due) {
            return Ok(());
        }
        Err(Blocker::timeout("the delivery of an ended agent's answer", GRACE).in_role(&self.role))
    }
}

/// Returns the status of each path. Fails if a path is not canonical or is listed twice.
fn statuses(snapshot: &[Agent]) -> Result<BTreeMap<&str, &Status>, String> {
    let mut statuses = BTreeMap::new();
    for Agent { id, status } in snapshot {
        if !is_canonical(id) || statuses.insert(&**id, status).is_some() {
            return Err(format!("its agent tree is ambiguous at {id:?}"));
        }
    }
    Ok(statuses)
}

/// Returns whether `path` is absolute and has no empty, `.` or `..` component.
fn is_canonical(path: &str) -> bool {
    let names = path.strip_prefix('/').map(|names| names.split('/'));
    names.is_some_and(|mut names| names.all(|name| !matches!(name, "" | "." | "..")))
}

/// Returns `path` relative to `ancestor`, or `None` if `path` is not a descendant of `ancestor`.
fn beneath<'a>(path: &'a str, ancestor: &str) -> Option<&'a str> {
    path.strip_prefix(ancestor)?.strip_prefix('/')
}

/// Returns the last component of `path`.
fn local_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
