//! Runs one stage's requests.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use futures_util::{StreamExt as _, stream::FuturesUnordered};
use tracing::Instrument as _;

use crate::{
    report::Blocker,
    reviewer::{Attestation, Profile, Reply, Request, Reviewer},
    role::RoleName,
    time::Deadline,
};

/// Validates and keeps the reply to the request at an index. An error ends the stage.
pub(super) type Accept<'a> = dyn FnMut(usize, Reply) -> Result<(), Blocker> + Send + 'a;

/// A way to have requests answered: by a [`Reviewer`], or by a host's own agents.
#[async_trait]
pub(super) trait Dispatch: Send + Sync {
    fn profile(&self, role: &RoleName) -> Profile;

    /// Called before `role` gets a request. By default nothing is proven, as with a host's agents.
    async fn attest(&self, _role: &RoleName) -> Result<Attestation, Blocker> {
        Ok(Attestation::Unattested)
    }

    /// Passes each request's reply to `accept`, once. On the first failure, or at the deadline,
    /// it stops all that it started.
    async fn dispatch(
        &self,
        requests: &[Request],
        deadline: &Deadline,
        accept: &mut Accept<'_>,
    ) -> Result<(), Blocker>;
}

/// Runs a bounded number of executions at once, refilling a slot as it frees.
pub(super) struct Pool {
    pub(super) reviewer: Arc<dyn Reviewer>,
    pub(super) role_reviewers: BTreeMap<RoleName, Arc<dyn Reviewer>>,
    pub(super) slots: usize,
}

impl Pool {
    fn reviewer(&self, role: &RoleName) -> &dyn Reviewer {
        &**self.role_reviewers.get(role).unwrap_or(&self.reviewer)
    }
}

#[async_trait]
impl Dispatch for Pool {
    fn profile(&self, role: &RoleName) -> Profile {
        self.reviewer(role).profile()
    }

    async fn attest(&self, role: &RoleName) -> Result<Attestation, Blocker> {
        Ok(self.reviewer(role).attest().await?)
    }

    async fn dispatch(
        &self,
        requests: &[Request],
        deadline: &Deadline,
        accept: &mut Accept<'_>,
    ) -> Result<(), Blocker> {
        let mut waiting = 0..requests.len();
        let mut running = FuturesUnordered::new();
        loop {
            for index in waiting.by_ref().take(self.slots - running.len()) {
                let request = &requests[index];
                let review = self.reviewer(&request.role().into()).review(request);
                let review =
                    review.instrument(tracing::info_span!("execution", role = request.role()));
                running.push(async move { (index, request.usage_tracker.run(review).await) });
            }
            match deadline.race(running.next()).await {
                Some(None) => return Ok(()),
                Some(Some((index, reply))) if !deadline.remaining().is_zero() => {
                    accept(
                        index,
                        reply.map_err(|error| {
                            Blocker::from(error).in_role(requests[index].role())
                        })?,
                    )?;
                }
                _ => return Err(Blocker::timeout("the reviewer", deadline.limit)),
            }
        }
    }
}

impl Deadline {
    /// Runs `work`, which a blocker calls `what`.
    pub(super) async fn limit<T>(
        &self,
        what: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, Blocker> {
        self.race(work).await.ok_or_else(|| Blocker::timeout(what, self.limit))
    }
}
