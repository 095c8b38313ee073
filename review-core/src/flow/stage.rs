//! Has a set of prompts answered. No answer leaves here until the evidence of every reviewer,
//! and the workspace, have been validated.

use std::{sync::Arc, time::Duration};

use super::{
    Event,
    plan::{Job, Plan},
    run::Run,
};
use crate::{
    finding::{Answer, AnswerError, Finding},
    report::{Blocker, BlockerCode, Flow},
    reviewer::{Attestation, Reply, Request, ReviewerError},
    text,
    time::Deadline,
};

impl Run<'_> {
    /// Has `jobs` reviewed, and returns their answers with each finding's role filled in.
    pub(super) async fn review_stage(
        &mut self,
        name: &str,
        plan: &Plan,
        jobs: Vec<Job>,
        limit: Duration,
    ) -> Result<Answer, Blocker> {
        let parse = |job: &Job, text: &str| {
            let mut answer = Answer::parse_as(job.shape, text, job.coverage_line.as_deref())?;
            answer
                .findings
                .iter_mut()
                .for_each(|finding: &mut Finding| finding.role.clone_from(&job.role));
            Ok(answer)
        };
        let mut all = Answer::default();
        for answer in self.stage(name, plan, jobs, limit, parse).await? {
            all.summary = format!("{}\n\n{}", all.summary, answer.summary).trim().into();
            all.findings.extend(answer.findings);
            all.strengths.extend(answer.strengths);
        }
        Ok(all)
    }

    /// One answer for each of `jobs`, in their order, or none at all.
    pub(super) async fn stage<T: Send>(
        &mut self,
        name: &str,
        plan: &Plan,
        jobs: Vec<Job>,
        limit: Duration,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
    ) -> Result<Vec<T>, Blocker> {
        self.review.notify(Event::Stage(name, jobs.len()));
        let answers = self.collect(plan, &jobs, limit, parse).await;
        match answers {
            Ok(answers) => self.guard(plan).await.map(|()| answers),
            Err(blocker) if blocker.code == BlockerCode::Violation => Err(blocker),
            Err(blocker) if blocker.cause == super::host::CLEANUP_FAILED => Err(blocker),
            // A workspace that moved explains more than the failure that it may have caused.
            Err(blocker) => Err(self
                .guard(plan)
                .await
                .err()
                .filter(|moved| moved.code == BlockerCode::WorkspaceMismatch)
                .unwrap_or(blocker)),
        }
    }

    async fn collect<T: Send>(
        &mut self,
        plan: &Plan,
        jobs: &[Job],
        limit: Duration,
        parse: impl Fn(&Job, &str) -> Result<T, AnswerError> + Send + Sync,
    ) -> Result<Vec<T>, Blocker> {
        let parse = |job: &Job, text: &str| {
            parse(job, text).map_err(|error| Blocker::from(error).in_role(&job.role))
        };
        let mut answers = Vec::new();
        for job in jobs {
            answers.push(self.replay(job)?.map(|text| parse(job, &text)).transpose()?);
        }
        let live: Vec<_> = (0..jobs.len()).filter(|&index| answers[index].is_none()).collect();
        if let Some(dispatch) = self.dispatch.clone().filter(|_| !live.is_empty()) {
            self.meter.reserve(live.iter().map(|&index| jobs[index].prompt.len()).sum()).map_err(
                |estimate| {
                    let limit = plan.settings.max_tokens;
                    Blocker::infrastructure(
                        "token_budget",
                        format!(
                            "the run would take about {estimate} tokens, past max_tokens ({limit})"
                        ),
                    )
                },
            )?;
            let deadline = Deadline::after(&self.review.timer, limit.min(plan.settings.timeout));
            let requests: Vec<_> =
                live.iter().map(|&index| self.request(plan, &jobs[index], &deadline)).collect();
            let mut accept = |index: usize, reply: Reply| {
                let job = &jobs[live[index]];
                let text =
                    self.admit(&reply).map_err(|error| Blocker::from(error).in_role(&job.role))?;
                answers[live[index]] = Some(parse(job, text)?);
                if let Some(recordings) = &self.review.record {
                    recordings.store(job.prompt.sha256(), text).map_err(recording_failed)?;
                }
                self.review.notify(Event::Answered(&job.role));
                Ok(())
            };
            dispatch.dispatch(&requests, &deadline, &mut accept).await?;
        }
        answers
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Blocker::infrastructure("reviewer_failed", "a request was never answered"))
    }

    fn request(&self, plan: &Plan, job: &Job, deadline: &Deadline) -> Request {
        Request {
            role: job.role.clone(),
            prompt: job.prompt.clone(),
            shape: job.shape,
            snapshot: Arc::clone(&plan.view),
            diff: plan.diff.clone(),
            must_explore: self.outcome.flow == Flow::Rounds,
            deadline: deadline.clone(),
            meter: Arc::clone(&self.meter),
        }
    }

    /// Validates a reply's evidence, takes over its notes, and only then gives out its text.
    fn admit<'r>(&mut self, reply: &'r Reply) -> Result<&'r str, ReviewerError> {
        let answer = reply.open(&self.attestation)?;
        if let Some(evidence) = &reply.evidence {
            if self.attestation != Attestation::Unattested
                && self.executions.contains(&evidence.execution_id)
            {
                return Err(ReviewerError::Violation(
                    "the reviewer reused an earlier execution".into(),
                ));
            }
            self.executions.insert(evidence.execution_id.clone());
            self.last_execution.clone_from(&evidence.execution_id);
            let denied = evidence.denied_reads.iter().take(10);
            self.outcome.warnings.extend(
                denied.map(|what| {
                    format!("the reviewer was denied a read: {}", text::cut(what, 200))
                }),
            );
        }
        self.meter.check()?;
        let outcome = &mut self.outcome;
        outcome.reviewer.model = reply.model.clone().or(outcome.reviewer.model.take());
        outcome.warnings.extend(reply.warnings.iter().chain(&reply.degraded).cloned());
        outcome.coverage.degraded.extend_from_slice(&reply.degraded);
        Ok(answer)
    }

    fn replay(&mut self, job: &Job) -> Result<Option<String>, Blocker> {
        let Some(recordings) = &self.review.replay else { return Ok(None) };
        let key = job.prompt.sha256();
        let recorded = recordings.load(key).map_err(recording_failed)?;
        if recorded.is_none() && (self.review.record.is_none() || self.dispatch.is_none()) {
            return Err(Blocker::infrastructure(
                "replay_miss",
                format!("no answer is recorded for the prompt {key}; replay with the flags that the recording was made with"),
            )
            .in_role(&job.role));
        }
        self.outcome.reviewer.replayed |= recorded.is_some();
        Ok(recorded)
    }
}

fn recording_failed(error: std::io::Error) -> Blocker {
    Blocker::infrastructure(
        "recording_failed",
        format!("the recordings could not be used: {error}"),
    )
}
