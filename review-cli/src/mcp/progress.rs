//! Sends progress notifications to the MCP client.

use std::{convert::Infallible, time::Duration};

use review_core::flow::{Event, Observer};
use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use tokio::{sync::watch, time::timeout};

/// The interval at which the latest message is resent, because a client may time out a call that sends
/// nothing.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// An observer that stores the latest progress message of a review.
pub(super) struct Progress(watch::Sender<String>);

impl Progress {
    /// Returns the observer, and the receiver of its messages.
    pub(super) fn channel() -> (Self, watch::Receiver<String>) {
        let (sender, latest) = watch::channel("capturing the change".to_owned());
        (Self(sender), latest)
    }
}

/// Forwards the `latest` messages to the client, if the call asked for progress notifications. Never returns.
pub(super) async fn report(
    context: &RequestContext<RoleServer>,
    mut latest: watch::Receiver<String>,
) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    for step in 1.. {
        let message = latest.borrow_and_update().clone();
        let note =
            ProgressNotificationParam::new(token.clone(), f64::from(step)).with_message(message);
        let was_sent = context.peer.notify_progress(note).await.is_ok();
        if !was_sent || matches!(timeout(HEARTBEAT, latest.changed()).await, Ok(Err(_))) {
            break;
        }
    }
    std::future::pending().await
}

impl Observer for Progress {
    fn observe(&self, event: Event<'_>) {
        self.0.send_replace(match event {
            Event::Stage(name, _) => name.into(),
            Event::Answered(role) => format!("the {role} has answered"),
            Event::ToolCalled(role, tool) => format!("the {role} called {tool}"),
            Event::Retrying { role, .. } => format!("the {role} is tried again"),
            _ => return,
        });
    }
}
