//! The watches in the configuration, which run against the agent's own HTTP API.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio_util::sync::{CancellationToken, DropGuard};
use tribune_client::Client;
use tribune_config::{Config, Listener, Watch};

/// They stop when this is dropped.
#[derive(Default)]
pub struct Watches(Vec<(Watch, DropGuard)>);

impl Watches {
    /// A watch that is unchanged goes on, so that a reload does not call its handler again.
    pub fn configure(&mut self, config: &Config) {
        // Watches without a listener are refused with the configuration.
        let Some(client) = config.listeners.http.first().map(client_of) else { return };
        let mut running = std::mem::take(&mut self.0);
        for watch in &config.watches {
            self.0.push(match running.iter().position(|(known, _)| known == watch) {
                Some(position) => running.swap_remove(position),
                None => (watch.clone(), start(client.clone(), watch.clone())),
            });
        }
    }
}

fn start(client: Client, Watch { plan, handler }: Watch) -> DropGuard {
    let stop = CancellationToken::new();
    tokio::spawn(tribune_watch::run(client, plan, handler, stop.clone()));
    stop.drop_guard()
}

fn client_of(listener: &Listener) -> Client {
    match *listener {
        Listener::Unix(ref path) => Client::unix(path),
        Listener::Tcp(address) if !address.ip().is_unspecified() => Client::tcp(address),
        Listener::Tcp(SocketAddr::V4(any)) => Client::tcp((Ipv4Addr::LOCALHOST, any.port()).into()),
        Listener::Tcp(SocketAddr::V6(any)) => Client::tcp((Ipv6Addr::LOCALHOST, any.port()).into()),
    }
}
