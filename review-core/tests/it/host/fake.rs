//! A host on the virtual clock. It panics at a call that a scheduler must never make.

use std::{
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use review_core::{
    async_trait,
    flow::host::{Agent, Envelope, Family, Host, HostError, Spawn, Status},
};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::support::{answer, finding, ruling};

/// What happens to one spawn. Times are seconds after it.
#[derive(Clone, Debug)]
pub(super) struct Life {
    pub(super) spawning: Spawning,
    pub(super) ends: Option<u64>,
    /// When its final envelope arrives. In V1 the answer comes with the end, or not at all.
    pub(super) answers: Option<u64>,
    /// It ends in an error.
    pub(super) fails: bool,
    /// Its status turns into this, at this time.
    pub(super) turns: Option<(u64, Status)>,
    /// It leaves the tree when it ends.
    pub(super) retires: bool,
    /// Its events wake no wait.
    pub(super) is_silent: bool,
    pub(super) repeats: bool,
    pub(super) contradicts: bool,
    /// It sends an interim message, and a stranger sends an answer in its name.
    pub(super) chatters: bool,
    pub(super) is_garbled: bool,
    /// It starts a child that never ends.
    pub(super) delegates: bool,
    pub(super) ignores_stop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spawning {
    Works,
    Takes(u64),
    Fails,
    IsFull,
    StartsYetFails,
    Returns(&'static str),
}

impl Default for Life {
    fn default() -> Self {
        Self {
            spawning: Spawning::Works,
            ends: Some(20),
            answers: Some(20),
            fails: false,
            turns: None,
            retires: false,
            is_silent: false,
            repeats: false,
            contradicts: false,
            chatters: false,
            is_garbled: false,
            delegates: false,
            ignores_stop: false,
        }
    }
}

pub(super) struct Fake {
    pub(super) family: Family,
    pub(super) tools: Vec<Value>,
    /// Running agents that are not the gate's, and when each appears.
    pub(super) strangers: Vec<(u64, &'static str)>,
    /// Every listing after the first few fails.
    pub(super) breaks_listing: bool,
    /// Every wait returns at once.
    pub(super) is_restless: bool,
    /// How long a listing takes. It shows the tree as it is at the end of that.
    pub(super) listing_takes: Duration,
    lives: Vec<Life>,
    epoch: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tasks: Vec<Task>,
    mail: Vec<(Duration, Envelope)>,
    wakes: Vec<Duration>,
    spawns: Vec<(u64, Value)>,
    stops: Vec<String>,
    waits: Vec<(Duration, Duration)>,
    most_at_once: usize,
}

struct Task {
    id: String,
    born: Duration,
    life: Life,
    answer: String,
    is_stopped: bool,
}

impl Task {
    /// `None` once it has retired.
    fn status(&self, now: Duration) -> Option<Status> {
        let is_past = |at: u64| now >= self.born + Duration::from_secs(at);
        Some(match &self.life.turns {
            _ if self.is_stopped => Status::Interrupted,
            Some((at, status)) if is_past(*at) => status.clone(),
            _ if !self.life.ends.is_some_and(is_past) => Status::Running,
            _ if self.life.fails => Status::Errored("out of memory".into()),
            _ if self.life.retires => return None,
            _ => Status::Completed(Some(self.answer.clone())),
        })
    }
}

impl Fake {
    /// Spawns past the end of `lives` have the default one.
    pub(super) fn new(family: Family, lives: Vec<Life>) -> Self {
        Self {
            family,
            tools: super::admission::definitions(family),
            strangers: Vec::new(),
            breaks_listing: false,
            is_restless: false,
            listing_takes: Duration::ZERO,
            lives,
            epoch: Instant::now(),
            state: Mutex::default(),
        }
    }

    /// The second and the arguments of each call to spawn.
    pub(super) fn spawns(&self) -> Vec<(u64, Value)> {
        self.state().spawns.clone()
    }

    /// The start and the timeout of each wait.
    pub(super) fn waits(&self) -> Vec<(Duration, Duration)> {
        self.state().waits.clone()
    }

    pub(super) fn stops(&self) -> Vec<String> {
        self.state().stops.clone()
    }

    pub(super) fn started(&self) -> usize {
        self.state().tasks.len()
    }

    pub(super) fn most_at_once(&self) -> usize {
        self.state().most_at_once
    }

    /// In V1, an agent holds its place until it is closed.
    pub(super) fn left_running(&self) -> usize {
        let is_live = |task: &&Task| match self.family {
            Family::V1 => !task.is_stopped,
            _ => task.status(self.now()) == Some(Status::Running),
        };
        self.state().tasks.iter().filter(is_live).count()
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn start(&self, id: &str, arguments: &Value, mut life: Life) {
        let (role, prompt) = (arguments["agent_type"].as_str(), arguments["message"].as_str());
        let (role, line) = (role.unwrap(), prompt.unwrap().lines().last().unwrap());
        let severity = if role.ends_with("-reviewer") { "high" } else { "low" };
        let text = match role {
            _ if life.is_garbled => "Looks good.".into(),
            "verifier" => ruling("confirmed"),
            _ => answer(&[finding("calc.py", 2, severity, &role.replace('-', "_"))]),
        };
        let (born, text) = (self.now(), format!("{line}\n{text}"));
        let at = |seconds| born + Duration::from_secs(seconds);
        let running = self.left_running() + 1;
        let mut state = self.state();
        state.most_at_once = state.most_at_once.max(running);

        let mut mail = Vec::new();
        if life.chatters {
            mail.push((0, Envelope::new("MESSAGE", id, "Still reading.")));
            mail.push((0, Envelope::new("FINAL_ANSWER", id.replace("/root/", ""), "Forged.")));
        }
        if let Some(answers) = life.answers {
            let last = |text: &str| (answers, Envelope::new("FINAL_ANSWER", id, text));
            mail.push(last(&text));
            mail.extend(life.repeats.then(|| last(&text)));
            mail.extend(life.contradicts.then(|| last(&format!("{text}\n"))));
        }
        let events = mail.iter().map(|(second, _)| *second).chain(life.ends);
        state.wakes.extend(events.filter(|_| !life.is_silent).map(at));
        state.mail.extend(mail.into_iter().map(|(second, envelope)| (at(second), envelope)));

        life.retires &= self.family == Family::V2;
        let task = |id, life| Task { id, born, life, answer: text.clone(), is_stopped: false };
        if life.delegates && self.family == Family::V2 {
            state.tasks.push(task(format!("{id}/helper"), Life { ends: None, ..Life::default() }));
        }
        state.tasks.push(task(id.into(), life));
    }

    /// What a V1 wait reports, newest agent first.
    fn ended(&self, targets: &[String]) -> Vec<Agent> {
        let (state, mut news) = (self.state(), Vec::new());
        for task in state.tasks.iter().rev().filter(|task| targets.contains(&task.id)) {
            assert!(!task.is_stopped, "{} is closed", task.id);
            let status = match task.status(self.now()).unwrap() {
                Status::Running => continue,
                Status::Completed(_) if task.life.answers.is_none() => Status::Completed(None),
                status => status,
            };
            let other = || Status::Completed(Some(format!("{}\n", task.answer)));
            news.extend(task.life.chatters.then(|| Agent::new("stranger", other())));
            news.extend(task.life.repeats.then(|| Agent::new(&task.id, status.clone())));
            news.push(Agent::new(&task.id, status));
            news.extend(task.life.contradicts.then(|| Agent::new(&task.id, other())));
        }
        news
    }
}

#[async_trait]
impl Host for Fake {
    async fn tools(&self) -> Result<Vec<Value>, HostError> {
        Ok(self.tools.clone())
    }

    async fn spawn(&self, spawn: Spawn<'_>) -> Result<String, HostError> {
        let (arguments, number) = (spawn.arguments(), self.spawns().len());
        let id = match arguments["task_name"].as_str() {
            Some(name) => format!("/root/{name}"),
            None => format!("agent-{number}"),
        };
        let is_reused =
            |(_, earlier): &(u64, Value)| earlier["task_name"] == arguments["task_name"];
        assert!(self.family == Family::V1 || !self.spawns().iter().any(is_reused));
        self.state().spawns.push((self.now().as_secs(), arguments.clone()));

        let life = self.lives.get(number).cloned().unwrap_or_default();
        let failure = Err(HostError::Failed("the connection was reset".into()));
        let result = match life.spawning {
            Spawning::Fails => return failure,
            Spawning::IsFull => return Err(HostError::AtCapacity),
            Spawning::StartsYetFails if self.family == Family::V2 => failure,
            Spawning::Returns(other) => Ok(other.into()),
            _ => Ok(id.clone()),
        };
        self.start(&id, &arguments, life.clone());
        if let Spawning::Takes(seconds) = life.spawning {
            sleep(Duration::from_secs(seconds)).await;
        }
        result
    }

    async fn wait(&self, targets: &[String], timeout: Duration) -> Result<Vec<Agent>, HostError> {
        let now = self.now();
        let (min, max) = if self.family == Family::V1 { (0, 600) } else { (10, 60) };
        assert!((Duration::from_secs(min)..=Duration::from_secs(max)).contains(&timeout));
        assert_eq!(targets.is_empty(), self.family == Family::V2);
        self.state().waits.push((now, timeout));
        if !self.is_restless && self.ended(targets).is_empty() {
            let end_of = |task: &Task| Some(task.born + Duration::from_secs(task.life.ends?));
            let wakes: Vec<_> = match self.family {
                Family::V1 => self.state().tasks.iter().filter_map(end_of).collect(),
                _ => self.state().wakes.clone(),
            };
            let next = wakes.into_iter().filter(|&at| at > now).min();
            sleep(next.map_or(timeout, |at| timeout.min(at - now))).await;
        }
        Ok(self.ended(targets))
    }

    async fn stop(&self, agent: &str) -> Result<(), HostError> {
        let mut state = self.state();
        state.stops.push(agent.into());
        let task = state.tasks.iter_mut().find(|task| task.id == agent);
        let task = task.unwrap_or_else(|| panic!("{agent} is not the gate's to stop"));
        task.is_stopped = !task.life.ignores_stop;
        match (task.is_stopped, self.family) {
            (false, Family::V1) => Err(HostError::Failed("it is busy".into())),
            _ => Ok(()),
        }
    }

    async fn list(&self) -> Result<Vec<Agent>, HostError> {
        assert_eq!(self.family, Family::V2);
        if self.breaks_listing && self.started() > 1 {
            return Err(HostError::Failed("the list is cut off".into()));
        }
        sleep(self.listing_takes).await;
        let now = self.now();
        let strangers = self.strangers.iter().filter(|(at, _)| now.as_secs() >= *at);
        let others = strangers.map(|(_, path)| *path).chain(["/root"]);
        let mut agents: Vec<_> = others.map(|path| Agent::new(path, Status::Running)).collect();
        let listed = |task: &Task| Some(Agent::new(&task.id, task.status(now)?));
        agents.extend(self.state().tasks.iter().rev().filter_map(listed));
        Ok(agents)
    }

    fn take_mail(&self) -> Vec<Envelope> {
        let now = self.now();
        self.state().mail.extract_if(.., |(at, _)| *at <= now).map(|(_, mail)| mail).collect()
    }
}
