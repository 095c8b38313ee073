//! What is known of a V2 host's tasks, and what follows from it. Nothing here calls or waits.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use super::{
    Agent, Envelope, HostError, Status,
    link::{conflicting_answers, failed},
};
use crate::{
    change::Digest,
    report::{Blocker, Cause},
    role::RoleName,
};

/// How long after a task has ended its answer may still arrive.
const GRACE: Duration = Duration::from_secs(60);

/// The tasks of a whole run. Those of earlier stages stay, as the host may still list them.
#[derive(Default)]
pub(super) struct Tree {
    root: String,
    token: String,
    slots: usize,
    tasks: BTreeMap<String, Task>,
    /// Every name that was asked for. A failed spawn may have started a task all the same.
    names: BTreeSet<String>,
    /// How many requests each role has had.
    turns: HashMap<String, usize>,
    pending: VecDeque<Pending>,
    last_snapshot: Vec<Agent>,
}

/// A request that has no task yet.
struct Pending {
    index: usize,
    role: String,
    /// Its task's name, without the attempt.
    stem: String,
    /// How many of our tasks were active when the host had no room for it.
    refused_beside: Option<usize>,
}

/// It is usable once it has both an answer and an end.
struct Task {
    index: usize,
    role: String,
    seen_running: bool,
    answer: Option<Digest>,
    /// When it was first seen to be completed or retired.
    ended: Option<Duration>,
}

impl Tree {
    /// The tree under `root`, if `snapshot` shows it to be empty.
    pub(super) fn fresh(
        root: &str,
        snapshot: Vec<Agent>,
        token: String,
        slots: usize,
    ) -> Result<Self, String> {
        if !is_canonical(root) {
            return Err(format!("its own path, {root:?}, is not canonical"));
        }
        statuses(&snapshot)?;
        if let Some(agent) = snapshot.iter().find(|agent| beneath(&agent.id, root).is_some()) {
            return Err(format!("its agent tree is not fresh: {:?} exists", agent.id));
        }
        Ok(Self { root: root.into(), token, slots, last_snapshot: snapshot, ..Self::default() })
    }

    /// Queues a stage: one task for each of `roles`, in order.
    pub(super) fn schedule<'a>(&mut self, roles: impl Iterator<Item = &'a str>) {
        for (index, role) in roles.enumerate() {
            let stage = match role.into() {
                RoleName::Verifier => "v",
                RoleName::Simplifier => "2",
                _ => "1",
            };
            let turn = *self.turns.entry(role.into()).and_modify(|turn| *turn += 1).or_insert(1);
            let turn = if turn == 1 { String::new() } else { format!("n{turn}") };
            let stem = format!("prr_{}_s{stage}{turn}_{}", self.token, role.replace('-', "_"));
            self.pending.push_back(Pending {
                index,
                role: role.into(),
                stem,
                refused_beside: None,
            });
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.pending.is_empty() && self.active().next().is_none()
    }

    /// The request to spawn now, if there is one and a slot for it, and its task's name.
    pub(super) fn next_spawn(&mut self) -> Result<Option<(usize, String)>, Blocker> {
        let Some(next) = self.pending.front() else { return Ok(None) };
        let room = next.refused_beside.map_or(self.slots, |active| active.max(1));
        if self.active().count() >= room {
            return Ok(None);
        }
        let name = format!("{}_a{}", next.stem, if next.refused_beside.is_some() { 2 } else { 1 });
        if self.last_snapshot.iter().any(|agent| local_name(&agent.id) == name) {
            return Err(failed(format!("a task named {name} already exists")));
        }
        self.names.insert(name.clone());
        Ok(Some((next.index, name)))
    }

    /// Takes `path` as the identity of the task that [`Tree::next_spawn`] asked for.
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

    /// Decides from the `snapshot` that followed a failed spawn: adopt, retry once, or give up.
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
            ([], HostError::AtCapacity, Some(next)) if next.refused_beside.is_none() => {
                next.refused_beside = Some(active);
                Ok(())
            }
            _ => Err(failed(format!("spawn_agent failed for {name}: {error}"))),
        }
    }

    /// The request's index and its answer, the first time that one of our tasks delivers it.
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

    /// Weighs a whole snapshot, taken at `now`, after the envelopes that came with it.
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

    /// How long until the first grace runs out.
    pub(super) fn grace_left(&self, now: Duration) -> Option<Duration> {
        self.active().filter_map(Task::answer_due).min().map(|due| due.saturating_sub(now))
    }

    /// How many answers and ends have been seen.
    pub(super) fn progress(&self) -> usize {
        let signs =
            |task: &Task| usize::from(task.answer.is_some()) + usize::from(task.ended.is_some());
        self.tasks.values().map(signs).sum()
    }

    /// What is running in `snapshot` that is ours, or beneath something of ours.
    pub(super) fn ours_running(&self, snapshot: &[Agent]) -> Vec<String> {
        let is_ours = |path: &str| {
            let top = beneath(path, &self.root).and_then(|rest| rest.split('/').next());
            top.is_some_and(|top| {
                self.names.contains(top) || self.tasks.contains_key(&format!("{}/{top}", self.root))
            })
        };
        let running = snapshot.iter().filter(|agent| agent.status == Status::Running);
        running.filter(|agent| is_ours(&agent.id)).map(|agent| agent.id.clone()).collect()
    }

    /// The best guess at [`Tree::ours_running`], when the host will not say.
    pub(super) fn ours_last_running(&self) -> Vec<String> {
        let unended = self.tasks.iter().filter(|(_, task)| task.ended.is_none());
        let mut paths = BTreeSet::from_iter(self.ours_running(&self.last_snapshot));
        paths.extend(unended.map(|(path, _)| path.clone()));
        paths.into_iter().collect()
    }

    fn active(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| task.answer.is_none() || task.ended.is_none())
    }
}

impl Task {
    fn observe(&mut self, status: Option<&Status>, now: Duration) -> Result<(), Blocker> {
        let may_retire = self.seen_running || self.answer.is_some();
        let problem = match status {
            Some(Status::Running) if self.ended.is_none() => {
                self.seen_running = true;
                return Ok(());
            }
            Some(Status::Running) => "the agent is running again after it ended".into(),
            Some(Status::Errored(reason)) => format!("the agent failed: {reason}"),
            Some(Status::Interrupted) => "the agent was interrupted".into(),
            None if !may_retire => "the agent vanished before it was seen to run".into(),
            None | Some(Status::Completed(_)) => {
                self.ended.get_or_insert(now);
                return Ok(());
            }
        };
        Err(failed(problem).in_role(&self.role))
    }

    fn answer_due(&self) -> Option<Duration> {
        self.ended.filter(|_| self.answer.is_none()).map(|ended| ended + GRACE)
    }

    fn check_grace(&self, now: Duration) -> Result<(), Blocker> {
        if self.answer_due().is_none_or(|due| now < due) {
            return Ok(());
        }
        Err(Blocker::timeout("the delivery of an ended agent's answer", GRACE).in_role(&self.role))
    }
}

/// Each path's status, if the snapshot leaves no doubt about the tree.
fn statuses(snapshot: &[Agent]) -> Result<BTreeMap<&str, &Status>, String> {
    let mut statuses = BTreeMap::new();
    for Agent { id, status } in snapshot {
        if !is_canonical(id) || statuses.insert(&**id, status).is_some() {
            return Err(format!("its agent tree is ambiguous at {id:?}"));
        }
    }
    Ok(statuses)
}

fn is_canonical(path: &str) -> bool {
    let names = path.strip_prefix('/').map(|names| names.split('/'));
    names.is_some_and(|mut names| names.all(|name| !matches!(name, "" | "." | "..")))
}

/// The rest of `path`, if it lies beneath `ancestor`.
fn beneath<'a>(path: &'a str, ancestor: &str) -> Option<&'a str> {
    path.strip_prefix(ancestor)?.strip_prefix('/')
}

fn local_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
