//! The agent that a sidecar asks, which another may replace.

use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tribune_client::Client;

#[derive(Clone)]
pub struct Uplink {
    client: watch::Sender<Client>,
    trouble: Arc<Notify>,
}

impl Uplink {
    pub fn new(client: Client) -> Self {
        Self { client: watch::Sender::new(client), trouble: Arc::default() }
    }

    pub fn client(&self) -> Client {
        self.client.borrow().clone()
    }

    /// Every question is asked again at once, of this one.
    pub fn replace(&self, client: Client) {
        self.client.send_replace(client);
    }

    /// Resolves once a request has failed.
    pub async fn troubled(&self) {
        self.trouble.notified().await;
    }

    pub fn report_trouble(&self) {
        self.trouble.notify_one();
    }

    pub(crate) fn replacements(&self) -> watch::Receiver<Client> {
        self.client.subscribe()
    }
}
