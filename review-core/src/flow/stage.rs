//! Has a set of prompts answered. No output leaves here until the evidence of every reviewer,
//! and the workspace, have been validated.

use std::{sync::Arc, time::Duration};

use tracing::Instrument as _;

use super::{
    Event,
    checkpoint::{Checkpoint, Saved},
    plan::Plan,
    prompts::{Job, Prompts},
    run::Run,
};
use crate::{
    change::Digest,
    finding::Finding,
    progress::Listener,
    prompt::Shape,
    report::{Blocker, Cause, Flow},
    reviewer::{Account, Answer, AnswerError, Reply, Request},
    time::Deadline,
};

/// A job's result, as far as the stage got with it.
struct Slot<T> {
    answer: Option<T>,
    /// What its reviewer said that was no answer.
    unusable: Vec<String>,
}

impl Run<'_> {
    /// Has `jobs` reviewed, and returns their answers with each finding's role filled in.
    pub(super) async fn review_stage(
        &mut self,
        name: &str,
        Prompts { plan, .. }: &Prompts,
        jobs: Vec<Job>,
        limit: Duration,
    ) -> Result<Answer, Blocker> {
        let parse = |job: &Job, text: &str| Answer::parse_as(&job.form, text);
        let (slots, result) = self.fill(name, plan, &jobs, limit, parse).await;
        let (mut all, mut summaries) = (Answer::default(), Vec::new());
        for (job, Slot { answer, unusable }) in jobs.iter().zip(slots) {
            let salvaged = unusable.iter().map(|text| Answer::salvage(job.form.shape, text));
            for answer in answer.map_or_else(|| salvaged.collect(), |answer| vec![answer]) {
                let findings = answer.findings.into_iter();
                summaries.push(answer.summary);
                all.findings
                    .extend(findings.map(|found| Finding { role: job.role.to_string(), ..found }));
                all.strengths.extend(answer.strengths);
            }
        }
        all.summary = one_summary(&summaries);
        // The gate and the rounds take nothing from a stage that failed.
        if result.is_err() && self.flow == Flow::Single {
            let mut triage = plan.triage(&[]).await;
            let salvaged = triage.admit(std::mem::take(&mut all.findings)).await;
            self.so_far.incomplete =
                triage.with_further(std::mem::take(&mut self.so_far.incomplete), salvaged);
        }
        result.map(|()| all)
    }

    /// One answer for each of `jobs`, in their order, or none at all.
    pub(super) async fn stage<T: Send>(
        &mut self,
        name: &str,
        Prompts { plan, .. }: &Prompts,
        jobs: Vec<Job>,
        limit: Duration,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
    ) -> Result<Vec<T>, Blocker> {
        let (slots, result) = self.fill(name, plan, &jobs, limit, parse).await;
        result.map(|()| slots.into_iter().filter_map(|slot| slot.answer).collect())
    }

    /// A slot for each job, all answered unless there is a blocker. After a violation, or unless
    /// the workspace is shown to be unchanged, there are none, and the run uses no output at all.
    async fn fill<T: Send>(
        &mut self,
        name: &str,
        plan: &Plan,
        jobs: &[Job],
        limit: Duration,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
    ) -> (Vec<Slot<T>>, Result<(), Blocker>) {
        self.review.notify(Event::Stage(name, jobs.len()));
        let mut slots =
            Vec::from_iter(jobs.iter().map(|_| Slot { answer: None, unusable: Vec::new() }));
        let result = self
            .collect(plan, jobs, limit, parse, &mut slots)
            .instrument(tracing::info_span!("stage", name, requests = jobs.len()))
            .await;
        let is_tainted = |blocker: &Blocker| {
            matches!(
                blocker.cause(),
                Some(Cause::Violation | Cause::WorkspaceChanged | Cause::CleanupFailed)
            )
        };
        let is_void = result.as_ref().is_err_and(is_tainted);
        let blocker = match result {
            Err(blocker) if is_tainted(&blocker) => blocker,
            result => match (self.guard(plan).await, result) {
                (Ok(()), result) => return (slots, result),
                // A workspace that moved explains more than the failure that it may have caused.
                (Err(moved), Err(blocker)) if !is_tainted(&moved) => blocker,
                (Err(moved), _) => moved,
            },
        };
        // An answer about the captured code holds again once a resumed run finds that code in place.
        if is_void || self.flow != Flow::Single {
            self.staff.checkpoint = Checkpoint::default();
        }
        self.so_far.incomplete.clear();
        (Vec::new(), Err(blocker))
    }

    async fn collect<T: Send>(
        &mut self,
        plan: &Plan,
        jobs: &[Job],
        limit: Duration,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
        slots: &mut [Slot<T>],
    ) -> Result<(), Blocker> {
        let mut live = Vec::new();
        for (job, slot) in jobs.iter().zip(&mut *slots) {
            match self.replay(job)? {
                Some(saved) => self.take(job, saved, &parse, slot)?,
                None => live.push((job, slot)),
            }
        }
        let Some(dispatch) = self.staff.dispatch.clone().filter(|_| !live.is_empty()) else {
            return Ok(());
        };
        if let Some(recordings) = &self.review.record {
            recordings.prepare().map_err(recording_failed)?;
        }
        self.reserve(plan, live.iter().map(|(job, _)| *job))?;
        let deadline = Deadline::after(&self.review.timer, limit);
        let requests: Vec<_> =
            live.iter().map(|(job, _)| self.request(plan, job, &deadline)).collect();
        let mut accept = |index: usize, reply: Reply| {
            let (job, slot) = &mut live[index];
            let in_role = |error| Blocker::from(error).in_role(job.role.as_str());
            let text = self.staff.admit(&job.role, &reply, &mut self.notes).map_err(in_role)?;
            let within_budget = requests[index].account.close();
            self.take(
                job,
                Saved { text: text.into(), degraded: reply.degraded.clone() },
                &parse,
                slot,
            )?;
            if let Some(recordings) = &self.review.record {
                recordings.store(job.prompt.sha256(), text).map_err(recording_failed)?;
            }
            self.review.notify(Event::Answered(job.role.as_str()));
            within_budget.map_err(in_role)
        };
        let result = dispatch.dispatch(&requests, &deadline, &mut accept).await;

        for (request, (job, slot)) in requests.iter().zip(live) {
            if let Some(seat) = self.staff.seat(&job.role) {
                seat.bill.get_or_insert_default().add(request.account.bill());
            }
            if slot.answer.is_none() {
                slot.unusable.splice(..0, request.take_unusable());
                slot.unusable.iter().for_each(|text| {
                    self.staff.checkpoint.add_unusable(job.role.as_str(), text.clone())
                });
            }
        }
        result?;
        match slots.iter().all(|slot| slot.answer.is_some()) {
            true => Ok(()),
            false => Err(Blocker::new(Cause::ReviewerFailed, "a request was never answered")),
        }
    }

    /// Fails unless the budget has room for `jobs`' prompts.
    fn reserve<'j>(&self, plan: &Plan, jobs: impl Iterator<Item = &'j Job>) -> Result<(), Blocker> {
        let estimate = self.estimate(jobs);
        self.staff.meter.reserve(estimate.input_tokens).map_err(|tokens| {
            let limit = plan.settings.max_tokens;
            let message =
                format!("the run would take about {tokens} tokens, past max_tokens ({limit})");
            Blocker::new(Cause::TokenBudget, message)
        })?;
        Ok(self.staff.meter.afford(estimate.cost_usd.unwrap_or(0.0))?)
    }

    fn request(&self, plan: &Plan, job: &Job, deadline: &Deadline) -> Request {
        Request {
            listener: Listener {
                role: job.role.as_str().into(),
                observer: self.review.observer.clone(),
            },
            prompt: job.prompt.clone(),
            form: job.form.clone(),
            verified_shape: match self.flow {
                _ if matches!(job.form.shape, Shape::Grouping | Shape::Question) => None,
                Flow::Gate => Some(Shape::Specialist),
                Flow::Single => plan.settings.verify.then_some(Shape::Review),
                Flow::Rounds => None,
            },
            snapshot: Arc::clone(&plan.view),
            outline: self.review.outline.clone(),
            diff: plan.change.diff.clone(),
            must_explore: self.flow == Flow::Rounds,
            deadline: deadline.clone(),
            account: Arc::new(Account::new(&self.staff.meter, self.staff.price(&job.role))),
            unusable: Arc::default(),
        }
    }

    /// Reads an answer into its slot, and keeps it for a run that resumes this one.
    fn take<T>(
        &mut self,
        job: &Job,
        saved: Saved,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError>,
        slot: &mut Slot<T>,
    ) -> Result<(), Blocker> {
        saved.degraded.iter().for_each(|lack| self.notes.degrade(lack.clone()));
        match parse(job, &saved.text) {
            Ok(answer) => slot.answer = Some(answer),
            Err(error) => {
                slot.unusable.push(saved.text);
                return Err(Blocker::from(error).in_role(job.role.as_str()));
            }
        }
        if let Some(seat) = self.staff.seat(&job.role) {
            seat.answers += 1;
            seat.bill.get_or_insert_default();
        }
        if let Some(key) = self.checkpoint_key(job) {
            self.staff.checkpoint.add(key, saved);
        }
        Ok(())
    }

    /// The answer that a recording, or the run that this one resumes, has for `job`.
    fn replay(&mut self, job: &Job) -> Result<Option<Saved>, Blocker> {
        let mut saved =
            self.checkpoint_key(job).and_then(|key| self.staff.resumed.get(key)).cloned();
        if let Some(recordings) = self.review.replay.as_ref().filter(|_| saved.is_none()) {
            let key = job.prompt.sha256();
            let recorded = recordings.load(key).map_err(recording_failed)?;
            if recorded.is_none() && (self.review.record.is_none() || self.staff.dispatch.is_none())
            {
                return Err(Blocker::new(Cause::ReplayMiss,
                    format!("no answer is recorded for the prompt {key}; a replay needs the change, guidance, dismissals and settings of its recording"),
                )
                .in_role(job.role.as_str()));
            }
            saved = recorded.map(|text| Saved { text, degraded: Vec::new() });
        }
        if let Some(seat) = self.staff.seat(&job.role) {
            seat.replayed |= saved.is_some();
        }
        Ok(saved)
    }

    /// `None` where no answer is kept. Every round needs a live reviewer.
    pub(super) fn checkpoint_key(&self, job: &Job) -> Option<Digest> {
        self.review.checkpoints.as_ref().filter(|_| self.flow != Flow::Rounds)?;
        Some(Checkpoint::key(job.prompt.sha256(), &self.staff.profile(&job.role)?))
    }
}

/// The parts of a split change each contribute their first sentence, to one paragraph.
fn one_summary(summaries: &[String]) -> String {
    if let [only] = summaries {
        return only.trim().into();
    }
    let mut sentences = Vec::new();
    for summary in summaries {
        let text = Vec::from_iter(summary.split_whitespace()).join(" ");
        let mut ends = text.match_indices(". ").map(|(at, _)| at + 1);
        let end = ends.find(|&end| !text[end + 1..].starts_with(char::is_lowercase));
        let sentence = text[..end.unwrap_or(text.len())].to_owned();
        if !sentence.is_empty() && !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences.join(" ")
}

fn recording_failed(error: std::io::Error) -> Blocker {
    Blocker::new(Cause::RecordingFailed, format!("the recordings could not be used: {error}"))
}
