//! The watches in the configuration, which run against the agent's own HTTP API.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio_util::sync::{CancellationToken, DropGuard};
use tribune_client::{Client, Settings, TlsSettings};
use tribune_config::{Config, Listener, Watch};

/// They stop when this is dropped.
#[derive(Default)]
pub struct Watches(Vec<(Watch, DropGuard)>);

impl Watches {
    /// A watch that is unchanged goes on, so that a reload does not call its handler again.
    pub fn configure(&mut self, config: &Config) {
        let client = match own_client(config) {
            Ok(client) => client,
            Err(_) if config.watches.is_empty() => return self.0.clear(),
            Err(error) => return tracing::error!("cannot start the watches: {error:#}"),
        };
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

fn own_client(Config { listeners, tls, .. }: &Config) -> Result<Client> {
    match listeners.http.first() {
        Some(Listener::Unix(path)) => return Ok(Client::unix(path)),
        Some(Listener::Tcp(address)) => return Ok(Client::tcp(reachable(*address))),
        None => {}
    }
    let address = reachable(*listeners.https.first().context("the HTTP API is off")?);
    let tls = TlsSettings {
        cert_file: tls.https.cert_file.clone(),
        key_file: tls.https.key_file.clone(),
        // The other end is this process, whose certificate need not name the address.
        skip_verify: true,
        ..TlsSettings::default()
    };
    Ok(Client::new(&Settings {
        address: Some(format!("https://{address}")),
        tls,
        ..Settings::default()
    })?)
}

fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}
