//! Tells the client how far a call has come.

use std::{convert::Infallible, time::Duration};

use review_core::flow::{Event, Observer};
use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use tokio::{sync::watch, time::timeout};

/// The last message is repeated this often, as a client may give up on a silent call.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub(super) struct Progress(watch::Sender<String>);

/// The observer, and the future that passes on what it sees, if the client asked for that.
pub(super) fn channel(
    context: &RequestContext<RoleServer>,
) -> (Progress, impl Future<Output = Infallible>) {
    let (sender, mut latest) = watch::channel("capturing the change".to_owned());
    let reporting = async move {
        let Some(token) = context.meta.get_progress_token() else {
            return std::future::pending().await;
        };
        for step in 1.. {
            let message = latest.borrow_and_update().clone();
            let note = ProgressNotificationParam::new(token.clone(), f64::from(step))
                .with_message(message);
            let is_heard = context.peer.notify_progress(note).await.is_ok();
            if !is_heard || matches!(timeout(HEARTBEAT, latest.changed()).await, Ok(Err(_))) {
                break;
            }
        }
        std::future::pending().await
    };
    (Progress(sender), reporting)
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
