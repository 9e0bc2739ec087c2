//! Watches: blocking queries that run a handler on each change.

mod handler;
mod history;
mod watcher;

use tokio_util::sync::CancellationToken;
use tribune_client::Client;
use tribune_model::{WatchHandler, WatchPlan};

pub use handler::{HandlerError, Output, Program, describe_exit, program_command, shell_command};
pub use history::Change;
pub use watcher::Watcher;

/// Calls `handler` with the first result and with each change, until `stop`. Failures are logged.
pub async fn run(client: Client, plan: WatchPlan, handler: WatchHandler, stop: CancellationToken) {
    let mut watcher = Watcher::new(client, plan);
    let kind = watcher.kind();
    let follow = async {
        loop {
            let change = match watcher.next().await {
                Ok(change) => change,
                Err(error) => {
                    let retry = watcher.backoff();
                    tracing::error!(r#type = kind, %error, ?retry, "Watch errored");
                    continue;
                }
            };
            // In a task of its own, so that a reload lets a running handler finish: it may be the
            // handler that asked for the reload.
            let handler = handler.clone();
            let call = tokio::spawn(async move {
                if let Err(error) = handler::call(&handler, &change).await {
                    tracing::error!(r#type = kind, %error, "Failed to run watch handler");
                }
            });
            call.await.ok();
        }
    };
    stop.run_until_cancelled(follow).await;
}
