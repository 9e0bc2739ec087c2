//! The watches in the configuration, which run against the agent's own HTTP API.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio_util::sync::{CancellationToken, DropGuard};
use tribune_client::{Client, Settings, TlsSettings};
use tribune_config::{Config, Listener, Watch};

/// They stop when this is dropped.
#[derive(Default)]
pub struct Watches {
    running: Vec<(Watch, DropGuard)>,
    /// What they present to the API, if it demands a certificate.
    certificate: Option<Vec<u8>>,
}

impl Watches {
    /// A watch that is unchanged goes on, so that a reload does not call its handler again.
    pub fn configure(&mut self, config: &Config) {
        let client = match own_client(config) {
            Ok(client) => client,
            Err(_) if config.watches.is_empty() => return self.running.clear(),
            Err(error) => return tracing::error!("cannot start the watches: {error:#}"),
        };
        let mut running = std::mem::take(&mut self.running);
        let certificate = demanded_certificate(config);
        if certificate != self.certificate {
            // The old one would be refused at some later connection.
            running.clear();
            self.certificate = certificate;
        }
        for watch in &config.watches {
            self.running.push(match running.iter().position(|(known, _)| known == watch) {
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

fn demanded_certificate(Config { listeners, tls, .. }: &Config) -> Option<Vec<u8>> {
    let is_demanded = listeners.http.is_empty() && tls.https.verify_incoming;
    std::fs::read(tls.https.cert_file.as_ref().filter(|_| is_demanded)?).ok()
}

pub fn own_client(Config { listeners, tls, .. }: &Config) -> Result<Client> {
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
