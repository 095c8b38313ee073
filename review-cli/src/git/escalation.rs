//! Retries a network operation that a sandbox denied, with the embedding program's help.

use std::{future::Future, pin::Pin, sync::Arc};

use async_trait::async_trait;

/// Lets the embedding program lift its own sandbox's restrictions for one operation.
///
/// It is called only after a sandbox or the network denied a fetch or a lookup. It is never called after bad
/// credentials, a missing branch or a failure with an unknown cause.
///
/// ```
/// use review_cli::git::{Escalation, Retry};
///
/// struct AskTheUser;
///
/// #[review_core::async_trait]
/// impl Escalation for AskTheUser {
///     async fn escalate(&self, operation: &str, retry: Retry<'_>) {
/// #       let open_network_if_approved = |_| Some(());
///         if let Some(_open_until_dropped) = open_network_if_approved(operation) {
///             retry.await;
///         }
///     }
/// }
/// ```
#[async_trait]
pub trait Escalation: Send + Sync {
    /// Lifts the restriction, awaits `retry`, and then restores the restriction. To refuse, return without
    /// awaiting `retry`. `operation` describes what was denied, and contains no secret.
    async fn escalate(&self, operation: &str, retry: Retry<'_>);
}

#[async_trait]
impl Escalation for Box<dyn Escalation + '_> {
    async fn escalate(&self, operation: &str, retry: Retry<'_>) {
        (**self).escalate(operation, retry).await;
    }
}

#[async_trait]
impl<T: Escalation + ?Sized> Escalation for Arc<T> {
    async fn escalate(&self, operation: &str, retry: Retry<'_>) {
        (**self).escalate(operation, retry).await;
    }
}

/// A future that reruns the denied operation. It can run only once, and the operation cannot be altered.
pub type Retry<'a> = Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

/// Runs `attempt`. If it fails with an error that `is_denial` accepts, offers `escalation` one retry.
pub(crate) async fn retry_denial<T: Send, E: Send, F: Future<Output = Result<T, E>> + Send>(
    escalation: Option<&dyn Escalation>,
    operation: &str,
    attempt: impl Fn() -> F + Sync,
    is_denial: impl FnOnce(&E) -> bool,
) -> Result<T, E> {
    let mut result = attempt().await;
    if let Some(escalation) = escalation
        && result.as_ref().is_err_and(is_denial)
    {
        escalation.escalate(operation, Box::pin(async { result = attempt().await })).await;
    }
    result
}
