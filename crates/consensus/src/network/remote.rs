//! Another server: opening streams to it, the control lane, and telling the operator how it fares.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::Local;
use super::frames::{Connection, within};
use super::wire::{Control, FORMAT, Hello, Lane, Refusal, Welcome};
use crate::{Peer, RaftId};

/// More than a server has ways to fail, unless it makes up its refusals.
const FAILURES_PER_OUTAGE: usize = 16;

pub(super) struct Remote {
    pub local: Arc<Local>,
    id: RaftId,
    peer: Mutex<Peer>,
    control: Arc<tokio::sync::Mutex<Option<Connection>>>,
    outage: Mutex<Outage>,
}

/// The failures that the operator has been told of since the server last answered. Each is told,
/// or a timeout would hide the bad certificate that follows it.
#[derive(Default)]
struct Outage(Vec<String>);

impl Outage {
    fn is_news(&mut self, failure: String) -> bool {
        let is_news = self.0.len() < FAILURES_PER_OUTAGE && !self.0.contains(&failure);
        self.0.extend(is_news.then_some(failure));
        is_news
    }

    /// Whether there was one.
    fn end(&mut self) -> bool {
        !std::mem::take(&mut self.0).is_empty()
    }
}

impl Remote {
    pub fn new(local: Arc<Local>, id: RaftId) -> Self {
        Self {
            local,
            id,
            peer: Mutex::default(),
            control: Arc::default(),
            outage: Mutex::default(),
        }
    }

    pub fn moved(&self, peer: &Peer) {
        self.peer.lock().clone_from(peer);
    }

    pub fn name(&self) -> String {
        self.peer.lock().name.clone()
    }

    pub async fn open(&self, lane: Lane) -> io::Result<Connection> {
        let Local { id, name, allegiance, transport, timing, .. } = &*self.local;
        let hello = Hello {
            tribune_raft: FORMAT,
            cluster: allegiance.cluster().ok_or_else(|| io::Error::other("not in a cluster"))?,
            from: *id,
            from_name: name.chars().take(256).collect(),
            to: self.id,
            lane,
        };
        let peer = self.peer.lock().clone();
        within(timing.election * 2, async {
            let mut connection = Connection::new(transport.connect(&peer).await?);
            match connection.call(&hello).await? {
                Welcome::Accepted => Ok(connection),
                Welcome::Refused(refusal) => Err(io::Error::other(refusal)),
            }
        })
        .await
    }

    /// openraft gives up on a heartbeat when the next is due, which may be sooner than a connection
    /// can be made. So the exchange is a task, one at a time, that ends by its own time limits.
    pub async fn ask<T>(self: &Arc<Self>, request: Control) -> io::Result<T>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let mut kept = self.control.clone().lock_owned().await;
        let this = self.clone();
        let exchange = tokio::spawn(async move {
            let answer = this.exchange(&mut kept, &request).await;
            this.report(answer.as_ref().err());
            answer
        });
        exchange.await?
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        kept: &mut Option<Connection>,
        request: &Control,
    ) -> io::Result<T> {
        let limit = self.local.timing.election;
        // An election has no time to find out that a connection died while it lay unused.
        if let Some(mut connection) = kept.take().filter(|it| it.reader.heard.elapsed() < limit)
            && let Ok(answer) = within(limit / 2, connection.call(request)).await
        {
            *kept = Some(connection);
            return Ok(answer);
        }
        let mut connection = self.open(Lane::Control).await?;
        let answer = within(limit, connection.call(request)).await?;
        *kept = Some(connection);
        Ok(answer)
    }

    fn report(&self, error: Option<&io::Error>) {
        let refusal = error.and_then(|error| error.get_ref()?.downcast_ref::<Refusal>());
        let is_news = match error {
            Some(error) => self.outage.lock().is_news(error.to_string()),
            None => self.outage.lock().end(),
        };
        if !is_news {
            return;
        }
        let Peer { name: server, address, .. } = self.peer.lock().clone();
        match (error, refusal) {
            (None, _) => tracing::info!(server, "a server is answering again"),
            (Some(error), None) => {
                tracing::warn!(server, address, "cannot reach a server: {error}")
            }
            (_, Some(refusal @ Refusal::WrongServer)) => {
                tracing::warn!(server, address, "cannot reach a server: {refusal}");
            }
            (_, Some(refusal)) => {
                tracing::error!(server, address, "refused by a server: {refusal}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_is_told_once_in_an_outage() {
        let mut outage = Outage::default();
        let told = ["timeout", "certificate", "timeout"].map(|it| outage.is_news(it.into()));
        assert_eq!(told, [true, true, false]);
        assert!(outage.end() && !outage.end() && outage.is_news("timeout".into()));
    }
}
