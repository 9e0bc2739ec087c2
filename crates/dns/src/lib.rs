//! Consul's DNS interface, over UDP and TCP.
//!
//! A packet becomes a `request`, whose name picks a `route`. The `resolver` reads the catalog, or
//! turns to a `recursor`. What the catalog says is encoded once, by `prepare`, and kept with the
//! shared answer, so that a `response` only has to copy records in a random order.

mod address;
mod edns;
mod hints;
mod prepare;
mod record;
mod recursor;
mod request;
mod resolver;
mod response;
mod route;
mod tcp;
#[cfg(test)]
mod tests;
mod udp;
mod zone;

use std::net::IpAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use async_trait::async_trait;
use tokio::net::{TcpListener, UdpSocket};
use tokio_util::sync::CancellationToken;
use tribune_model::DnsSettings;
use tribune_seam::{Cluster, Guard, Names, Token};

use crate::request::{Request, Transport, Unanswerable};
use crate::resolver::Resolver;

/// The agent that answers.
#[derive(Clone, Debug)]
pub struct Identity {
    pub datacenter: String,
    pub node_name: String,
}

/// A DNS server. Clones share their settings, so one can serve each socket.
#[derive(Clone)]
pub struct Dns {
    resolver: Arc<ArcSwap<Resolver>>,
}

impl Dns {
    /// Timings go to the metrics recorder that is installed when this is called.
    pub fn new(
        cluster: Arc<dyn Cluster>,
        guard: Arc<dyn Guard>,
        identity: Identity,
        settings: DnsSettings,
    ) -> Self {
        let resolver = Resolver::new(cluster, guard, identity, settings);
        Self { resolver: Arc::new(ArcSwap::from_pointee(resolver)) }
    }

    /// Applies to every request that arrives from now on.
    pub fn reload(&self, settings: DnsSettings) {
        self.resolver.store(Arc::new(self.resolver.load().with_settings(settings)));
    }

    /// Serves until `stop`, which abandons the requests still waiting for an answer.
    pub async fn serve_udp(self, socket: UdpSocket, stop: CancellationToken) {
        stop.run_until_cancelled(udp::serve(self, socket, udp::MAX_WAITING)).await;
    }

    /// Serves until `stop`, which closes the connections too.
    pub async fn serve_tcp(self, listener: TcpListener, stop: CancellationToken) {
        stop.run_until_cancelled(tcp::serve(self, listener, tcp::MAX_CONNECTIONS)).await;
    }

    /// The reply to a packet, if it gets one.
    fn reply(
        &self,
        packet: &[u8],
        client: IpAddr,
        transport: Transport,
    ) -> impl Future<Output = Option<Vec<u8>>> + use<> {
        self.answer(Request::parse(packet, client, transport))
    }

    fn answer(
        &self,
        request: Result<Request, Unanswerable>,
    ) -> impl Future<Output = Option<Vec<u8>>> + use<> {
        let resolver = self.resolver.load_full();
        async move {
            match &request {
                Ok(request) => Some(resolver.reply(request).await),
                Err(Unanswerable::Ignored) => None,
                Err(Unanswerable::Rejected(header, code)) => Some(response::bare(header, *code)),
            }
        }
    }
}

#[async_trait]
impl Names for Dns {
    async fn reply(
        &self,
        token: &Token,
        packet: &[u8],
        client: IpAddr,
        is_udp: bool,
    ) -> Option<Vec<u8>> {
        let transport = if is_udp { Transport::Udp } else { Transport::Tcp };
        let request = Request::parse(packet, client, transport);
        self.answer(request.map(|it| Request { token: Some(token.clone()), ..it })).await
    }
}
