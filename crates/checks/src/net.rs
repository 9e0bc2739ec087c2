//! Reaching an address, and the TCP and UDP probes, which do no more than that.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::{timeout, timeout_at};
use tribune_model::ProbeTls;

use crate::{Attempt, Failure, Outcome};

/// How long one of a name's addresses has before the next is tried alongside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

pub(crate) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

impl Attempt<'_> {
    pub(crate) async fn tcp(
        &self,
        address: &str,
        tls: Option<&ProbeTls>,
    ) -> Result<Outcome, Failure> {
        let mut stream = self.connect(address, tls, None).await?;
        // The verdict is in; saying goodbye only keeps errors out of the server's log.
        let _ = timeout_at(self.deadline, stream.shutdown()).await;
        let protocol = if tls.is_some() { "TCP+TLS" } else { "TCP" };
        Ok(Outcome::passing(format!("{protocol} connect {address}: Success")))
    }

    /// Many UDP services ignore an empty datagram, so silence passes and only a refusal fails.
    pub(crate) async fn udp(&self, address: &str) -> Result<Outcome, Failure> {
        let mut refusal = None;
        for target in self.resolve(address).await.map_err(|failure| failure.during("dial udp"))? {
            match timeout_at(self.deadline, exchange_datagram(target)).await {
                Ok(Err(error)) => {
                    refusal =
                        refusal.or(Some(Failure::from(error).during(format!("read udp {target}"))))
                }
                Ok(Ok(())) | Err(_) => {
                    return Ok(Outcome::passing(format!("UDP connect {address}: Success")));
                }
            }
        }
        Err(refusal.unwrap_or_else(no_address))
    }

    /// `protocol` is offered through ALPN.
    pub(crate) async fn connect(
        &self,
        address: &str,
        tls: Option<&ProbeTls>,
        protocol: Option<&str>,
    ) -> Result<Box<dyn Transport>, Failure> {
        let targets = self.resolve(address).await.map_err(|failure| failure.during("dial tcp"))?;
        let stream = self.within("connecting", dial(targets)).await;
        let stream = stream.map_err(|failure| failure.during(format!("dial tcp {address}")))?;
        let Some(settings) = tls else { return Ok(Box::new(stream)) };
        let handshake = self.tls.handshake(stream, split_address(address)?.0, settings, protocol);
        Ok(Box::new(
            self.within("shaking hands", handshake)
                .await
                .map_err(|failure| failure.during("tls"))?,
        ))
    }

    async fn resolve(&self, address: &str) -> Result<Vec<SocketAddr>, Failure> {
        let (host, port) = split_address(address)?;
        let lookup = async { Ok(tokio::net::lookup_host((host, port)).await?.collect()) };
        self.within("resolving", lookup)
            .await
            .map_err(|failure| failure.during(format!("lookup {host}")))
    }
}

/// As in Go, an empty host is this machine.
pub(crate) fn split_address(address: &str) -> Result<(&str, u16), Failure> {
    let invalid = |cause: &str| Failure(format!("address {address}: {cause}"));
    if address.contains("://") {
        return Err(invalid("write host:port, without a scheme"));
    }
    let parts = address.trim().rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    let (host, port) = parts.ok_or_else(|| invalid("missing port in address"))?;
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ipv6) => ipv6,
        None if host.contains(':') => {
            return Err(invalid("too many colons in address; write IPv6 as [::1]:80"));
        }
        None if host.is_empty() => "127.0.0.1",
        None => host,
    };
    Ok((host, port.parse().map_err(|_| invalid("the port must be a number up to 65535"))?))
}

async fn dial(targets: Vec<SocketAddr>) -> Result<TcpStream, Failure> {
    let mut untried = targets.into_iter();
    let mut connecting = FuturesUnordered::new();
    let mut first_failure = None;
    loop {
        connecting.extend(untried.next().map(TcpStream::connect));
        match timeout(HEAD_START, connecting.next()).await {
            Ok(Some(Ok(stream))) => {
                stream.set_nodelay(true)?;
                return Ok(stream);
            }
            Ok(Some(Err(error))) => {
                first_failure = first_failure.or(Some(Failure::from(error).during("connect")))
            }
            Ok(None) => return Err(first_failure.unwrap_or_else(no_address)),
            Err(_) => {}
        }
    }
}

async fn exchange_datagram(target: SocketAddr) -> io::Result<()> {
    let socket = match target {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?,
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).await?,
    };
    socket.connect(target).await?;
    socket.send(&[]).await?;
    socket.recv(&mut [0]).await.map(drop)
}

fn no_address() -> Failure {
    Failure("the host has no address".to_owned())
}

/// Runs `work` while polling the connection that it uses. If that ends, `work` learns why from its own handles.
pub(crate) async fn driving<T>(connection: impl Future, work: impl Future<Output = T>) -> T {
    let connection = async {
        connection.await;
        std::future::pending().await
    };
    tokio::select! {
        outcome = work => outcome,
        never = connection => never,
    }
}
