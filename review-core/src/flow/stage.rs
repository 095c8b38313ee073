//! Has a set of prompts answered. No output leaves here until the evidence of every reviewer,
//! and the workspace, have been validated.

use std::{sync::Arc, time::Duration};

use futures_channel::mpsc;
use futures_util::{StreamExt as _, future::join};
use tracing::Instrument as _;

use super::{
    Estimate, Event,
    checkpoint::{Checkpoint, Saved},
    error::Failure,
    plan::ReviewPlan,
    prompts::Job,
    run::Run,
    storage::within,
};
use crate::{
    finding::Finding,
    progress::RoleEvents,
    prompt::AnswerKind,
    report::{Blocker, Cause, Flow},
    reviewer::{Answer, AnswerError, Reply, Request, UsageTracker},
    secrets,
    time::Deadline,
};

/// A job's result, as far as the stage got with it.
struct Slot<T> {
    answer: Option<T>,
    /// What its reviewer said that was no answer.
    unusable: Vec<String>,
}

/// Prompts that are answered side by side.
pub(super) struct Stage<'a> {
    pub(super) name: &'a str,
    pub(super) plan: &'a ReviewPlan,
    pub(super) jobs: Vec<Job>,
    pub(super) limit: Duration,
}

impl Stage<'_> {
    /// Returns the reviews as one answer, with each finding's role filled in. A failure has the
    /// findings that could be read.
    pub(super) async fn reviews(self, run: &mut Run<'_>) -> Result<Answer, Failure> {
        let (slots, result) = self.fill(run, |job, text| Answer::parse_as(&job.form, text)).await;
        let (mut findings, mut summaries) = (Vec::new(), Vec::new());
        for (job, Slot { answer, unusable }) in self.jobs.iter().zip(slots) {
            let salvaged =
                unusable.iter().map(|text| Answer::parse_leniently(job.form.shape, text));
            for answer in answer.map_or_else(|| salvaged.collect(), |answer| vec![answer]) {
                summaries.push(answer.summary);
                findings.extend(
                    answer
                        .findings
                        .into_iter()
                        .map(|it| Finding { role: job.role.to_string(), ..it }),
                );
            }
        }
        match result {
            Ok(()) => Ok(Answer { summary: one_summary(&summaries), findings }),
            Err(failure) => Err(Failure { stated: findings, ..failure }),
        }
    }

    /// Returns one answer for each job, in their order.
    pub(super) async fn answers<T: Send>(
        self,
        run: &mut Run<'_>,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
    ) -> Result<Vec<T>, Failure> {
        let (slots, result) = self.fill(run, parse).await;
        result.map(|()| slots.into_iter().filter_map(|slot| slot.answer).collect())
    }

    /// The same, for answers that a review can do without. If one is missing, it warns of the `loss`.
    pub(super) async fn answers_or_warning<T: Send>(
        self,
        run: &mut Run<'_>,
        loss: &str,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
    ) -> Result<Vec<Option<T>>, Failure> {
        let (slots, result) = self.fill(run, parse).await;
        match result {
            Ok(()) => {}
            Err(Failure { blocker, is_void: false, .. }) if blocker.is_only_unanswered() => {
                run.notes.warnings.push(format!("{loss}: {}", blocker.message));
            }
            Err(failure) => return Err(failure),
        }
        Ok(slots.into_iter().map(|slot| slot.answer).collect())
    }

    /// A slot for each job, all answered unless there is a blocker. After a violation, or unless
    /// the workspace is shown to be unchanged, there are none, and the run uses no output at all.
    async fn fill<T: Send>(
        &self,
        run: &mut Run<'_>,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
    ) -> (Vec<Slot<T>>, Result<(), Failure>) {
        let Self { name, plan, jobs, .. } = self;
        run.review.notify(Event::Stage(name, jobs.len()));
        let mut slots =
            Vec::from_iter(jobs.iter().map(|_| Slot { answer: None, unusable: Vec::new() }));
        let result = self
            .collect(run, parse, &mut slots)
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
            result => match (run.guard(plan).await, result) {
                (Ok(()), result) => return (slots, result.map_err(Failure::from)),
                // A workspace that moved explains more than the failure that it may have caused.
                (Err(moved), Err(blocker)) if !is_tainted(&moved) => blocker,
                (Err(moved), _) => moved,
            },
        };
        // An answer about the captured code holds again once a resumed run finds that code in place.
        if is_void || run.flow != Flow::Single {
            run.reviewers.checkpoint = Checkpoint::default();
        }
        (Vec::new(), Err(Failure::void(blocker)))
    }

    async fn collect<T: Send>(
        &self,
        run: &mut Run<'_>,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
        slots: &mut [Slot<T>],
    ) -> Result<(), Blocker> {
        let (plan, jobs, limit, mut live) = (self.plan, &self.jobs, self.limit, Vec::new());
        plan.require_policy()?;
        if !run.reviewers.has_attested {
            run.reviewers.attest().await?;
        }
        for (job, slot) in jobs.iter().zip(&mut *slots) {
            match replay(run, job).await? {
                Some(saved) => take(run, job, saved, &parse, slot)?,
                None => live.push((job, slot)),
            }
        }
        let Some(dispatch) = run.reviewers.dispatch.clone().filter(|_| !live.is_empty()) else {
            return Ok(());
        };
        let (recordings, run_limit) = (run.review.record.as_ref(), Arc::clone(&run.limit));
        let timeout = plan.settings.timeout;
        if let Some(recordings) = recordings {
            within(&run_limit, timeout, recordings.prepare()).await.map_err(recording_failed)?;
        }
        reserve(run, plan, live.iter().map(|(job, _)| *job))?;
        let deadline = run.limit.deadline(limit);
        if deadline.remaining().is_zero() {
            return Err(Blocker::timeout("the reviewer", limit));
        }
        let requests: Vec<_> =
            live.iter().map(|(job, _)| request(run, plan, job, &deadline)).collect();
        // Each answer is recorded as it arrives, so that a run that is killed keeps those before it.
        let (to_record, mut unrecorded) = mpsc::unbounded();
        let mut accept = |index: usize, reply: Reply| {
            let (job, slot) = &mut live[index];
            let in_role = |error| Blocker::from(error).in_role(job.role.as_str());
            let text = run.reviewers.admit(&job.role, &reply, &mut run.notes).map_err(in_role)?;
            // An answer is saved and recorded as it stands, so it is masked before it is read.
            let text = &*secrets::mask_escaped(text);
            let within_budget = requests[index].usage_tracker.close();
            take(
                run,
                job,
                Saved { text: text.into(), degraded: reply.degraded.clone() },
                &parse,
                slot,
            )?;
            if recordings.is_some() {
                // Sending fails only after storing has failed, whose own error is reported below.
                let sent = to_record.unbounded_send((job.prompt.sha256(), text.to_owned()));
                sent.map_err(|_| recording_failed(std::io::ErrorKind::BrokenPipe.into()))?;
            }
            run.review.notify(Event::Answered(job.role.as_str()));
            within_budget.map_err(in_role)
        };
        let dispatching = async {
            let result = dispatch.dispatch(&requests, &deadline, &mut accept).await;
            to_record.close_channel();
            result
        };
        let recording = async move {
            while let Some(((prompt, answer), recordings)) = unrecorded.next().await.zip(recordings)
            {
                within(&run_limit, timeout, recordings.store(prompt, &answer)).await?;
            }
            Ok(())
        };
        let result = match join(dispatching, recording).await {
            (Err(blocker), _) if blocker.cause() != Some(Cause::RecordingFailed) => Err(blocker),
            (result, recorded) => recorded.map_err(recording_failed).and(result),
        };

        for (request, (job, slot)) in requests.iter().zip(live) {
            if let Some(state) = run.reviewers.role_state(&job.role) {
                state.total_usage.get_or_insert_default().add(request.usage_tracker.total_usage());
            }
            if slot.answer.is_none() {
                slot.unusable.splice(..0, request.take_unusable());
                slot.unusable.iter().for_each(|text| {
                    run.reviewers.checkpoint.add_unusable(job.role.as_str(), text.clone())
                });
            }
        }
        result?;
        match slots.iter().all(|slot| slot.answer.is_some()) {
            true => Ok(()),
            false => Err(Blocker::new(Cause::ReviewerFailed, "a request was never answered")),
        }
    }
}

/// Fails unless the budget has room for `jobs`' prompts.
fn reserve<'j>(
    run: &Run<'_>,
    plan: &ReviewPlan,
    jobs: impl Iterator<Item = &'j Job>,
) -> Result<(), Blocker> {
    let estimate = Estimate::of(run, jobs);
    run.reviewers.budget.reserve(estimate.input_tokens).map_err(|tokens| {
        let limit = plan.settings.max_tokens;
        let message =
            format!("the run would take about {tokens} tokens, past max_tokens ({limit})");
        Blocker::new(Cause::TokenBudget, message)
    })?;
    Ok(run.reviewers.budget.afford(estimate.cost_usd.unwrap_or(0.0))?)
}

fn request(run: &Run<'_>, plan: &ReviewPlan, job: &Job, deadline: &Deadline) -> Request {
    Request {
        events: RoleEvents {
            role: job.role.as_str().into(),
            observers: run.review.observers.clone(),
        },
        prompt: job.prompt.clone(),
        form: job.form.clone(),
        verified_shape: match run.flow {
            _ if matches!(
                job.form.shape,
                AnswerKind::Grouping | AnswerKind::Question | AnswerKind::Verifiers
            ) =>
            {
                None
            }
            Flow::Gate => Some(AnswerKind::Specialist),
            Flow::Single => plan.settings.verify.then_some(AnswerKind::Review),
            Flow::Rounds => None,
        },
        view: job.view.clone(),
        outline: run.review.outline.clone(),
        must_explore: run.flow == Flow::Rounds,
        deadline: deadline.clone(),
        usage_tracker: Arc::new(UsageTracker::new(
            &run.reviewers.budget,
            run.reviewers.price(&job.role),
        )),
        unusable: Arc::default(),
    }
}

/// Reads an answer into its slot, and keeps it for a run that resumes this one.
fn take<T>(
    run: &mut Run<'_>,
    job: &Job,
    saved: Saved,
    parse: impl Fn(&Job, &str) -> Result<T, AnswerError>,
    slot: &mut Slot<T>,
) -> Result<(), Blocker> {
    saved.degraded.iter().for_each(|lack| run.notes.degrade(lack.clone()));
    match parse(job, &saved.text) {
        Ok(answer) => slot.answer = Some(answer),
        Err(error) => {
            slot.unusable.push(saved.text);
            return Err(Blocker::from(error).in_role(job.role.as_str()));
        }
    }
    if let Some(state) = run.reviewers.role_state(&job.role) {
        state.answers += 1;
        state.total_usage.get_or_insert_default();
    }
    if let Some(key) = run.reviewers.checkpoint_key(&job.role, &job.prompt) {
        run.reviewers.checkpoint.add(key, saved);
    }
    Ok(())
}

/// The answer that a recording, or the run that this one resumes, has for `job`.
async fn replay(run: &mut Run<'_>, job: &Job) -> Result<Option<Saved>, Blocker> {
    let mut saved = run
        .reviewers
        .checkpoint_key(&job.role, &job.prompt)
        .and_then(|key| run.reviewers.resumed.get(key))
        .cloned();
    if let Some(recordings) = run.review.replay.as_ref().filter(|_| saved.is_none()) {
        let key = job.prompt.sha256();
        let loading = within(&run.limit, run.review.settings.timeout, recordings.load(key));
        let recorded = loading.await.map_err(recording_failed)?;
        if recorded.is_none() && (run.review.record.is_none() || run.reviewers.dispatch.is_none()) {
            return Err(Blocker::new(Cause::ReplayMiss,
                    format!("no answer is recorded for the prompt {key}; a replay needs the change, guidance, dismissals and settings of its recording"),
                )
                .in_role(job.role.as_str()));
        }
        saved = recorded.map(|text| Saved { text, degraded: Vec::new() });
    }
    if let Some(state) = run.reviewers.role_state(&job.role) {
        state.replayed |= saved.is_some();
    }
    Ok(saved)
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
