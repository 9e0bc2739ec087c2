//! The pod's DNS. Names in the mesh's domain go to the servers, with the pod's token, and the rest
//! go where they were meant to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hickory_proto::op::{Header, Query};
use hickory_proto::rr::Name;
use hickory_proto::serialize::binary::{BinDecodable, BinDecoder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tribune_kubernetes::pods::Brief;
use tribune_proxy::Uplink;

/// Beyond this, queries wait in the socket.
const MAX_WAITING: usize = 512;
const MAX_DATAGRAM_BYTES: usize = 4096;
/// Less than a resolver waits, which is 5 s.
const PATIENCE: Duration = Duration::from_secs(2);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

struct Forwarder {
    domain: Name,
    resolvers: Vec<IpAddr>,
    uplink: Uplink,
    turns: Arc<Semaphore>,
}

/// Those in resolv.conf.
pub fn resolvers() -> Result<Vec<IpAddr>> {
    let file = std::fs::read("/etc/resolv.conf").context("cannot read /etc/resolv.conf")?;
    Ok(resolv_conf::Config::parse_with_errors(&file)
        .0
        .nameservers
        .iter()
        .map(IpAddr::from)
        .collect())
}

/// Until what it returns is dropped, if the pod's DNS is redirected.
pub(crate) async fn serve(brief: &Brief, uplink: &Uplink) -> Result<JoinSet<()>> {
    let mut tasks = JoinSet::new();
    let Some(port) = brief.redirection.as_ref().map(|it| it.dns_port).filter(|it| *it != 0) else {
        return Ok(tasks);
    };
    let (domain, turns) = (Name::from_utf8(&brief.domain)?, Arc::new(Semaphore::new(MAX_WAITING)));
    let forwarder =
        Arc::new(Forwarder { domain, resolvers: resolvers()?, uplink: uplink.clone(), turns });
    let ipv6 =
        forwarder.resolvers.iter().any(IpAddr::is_ipv6).then_some(Ipv6Addr::LOCALHOST.into());
    for ip in [IpAddr::from(Ipv4Addr::LOCALHOST)].into_iter().chain(ipv6) {
        let sockets = tokio::try_join!(UdpSocket::bind((ip, port)), TcpListener::bind((ip, port)));
        let (udp, tcp) =
            sockets.with_context(|| format!("cannot listen for DNS on port {port}"))?;
        tasks.spawn(forwarder.clone().serve_udp(Arc::new(udp)));
        tasks.spawn(forwarder.clone().serve_tcp(tcp));
    }
    Ok(tasks)
}

impl Forwarder {
    async fn serve_udp(self: Arc<Self>, socket: Arc<UdpSocket>) {
        let mut buffer = [0; MAX_DATAGRAM_BYTES];
        while let Ok(turn) = self.turns.clone().acquire_owned().await {
            let Ok((length, from)) = socket.recv_from(&mut buffer).await else { continue };
            let (forwarder, socket, query) =
                (self.clone(), socket.clone(), buffer[..length].to_vec());
            tokio::spawn(async move {
                socket.send_to(&forwarder.answer(query, true).await, from).await.ok();
                drop(turn);
            });
        }
    }

    async fn serve_tcp(self: Arc<Self>, listener: TcpListener) {
        while let Ok(turn) = self.turns.clone().acquire_owned().await {
            let Ok((mut socket, _)) = listener.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let forwarder = self.clone();
            tokio::spawn(async move {
                while let Ok(Ok(query)) = timeout(IDLE_TIMEOUT, receive(&mut socket)).await {
                    let reply = forwarder.answer(query, false).await;
                    timeout(IDLE_TIMEOUT, send(&mut socket, &reply)).await.ok();
                }
                drop(turn);
            });
        }
    }

    async fn answer(&self, query: Vec<u8>, is_udp: bool) -> Vec<u8> {
        if name_in(&query).is_some_and(|name| self.domain.zone_of(&name)) {
            let client = self.uplink.client();
            match timeout(
                PATIENCE,
                client.post("agent/dns").flag("udp", is_udp).body(query.clone()).raw(),
            )
            .await
            {
                Ok(Ok(reply)) => return reply.value.into(),
                _ => self.uplink.report_trouble(),
            }
        } else {
            for ip in &self.resolvers {
                if let Ok(Ok(reply)) =
                    timeout(PATIENCE, ask((*ip, 53).into(), &query, is_udp)).await
                {
                    return reply;
                }
            }
        }
        failure(query)
    }
}

fn name_in(query: &[u8]) -> Option<Name> {
    let mut decoder = BinDecoder::new(query);
    Header::read(&mut decoder).ok()?;
    Some(Query::read(&mut decoder).ok()?.name)
}

/// The query, marked as a reply that says SERVFAIL.
fn failure(mut packet: Vec<u8>) -> Vec<u8> {
    if let [_, _, kind, code, ..] = &mut packet[..] {
        (*kind, *code) = (*kind | 0x80, 0x82);
    }
    packet
}

async fn ask(resolver: SocketAddr, query: &[u8], is_udp: bool) -> std::io::Result<Vec<u8>> {
    if !is_udp {
        let mut socket = TcpStream::connect(resolver).await?;
        send(&mut socket, query).await?;
        return receive(&mut socket).await;
    }
    let socket = UdpSocket::bind(if resolver.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).await?;
    socket.connect(resolver).await?;
    socket.send(query).await?;
    let mut reply = Vec::with_capacity(u16::MAX.into());
    socket.recv_buf(&mut reply).await.map(|_| reply)
}

async fn send(socket: &mut TcpStream, packet: &[u8]) -> std::io::Result<()> {
    socket.write_all(&[&(packet.len() as u16).to_be_bytes(), packet].concat()).await
}

async fn receive(socket: &mut TcpStream) -> std::io::Result<Vec<u8>> {
    let mut packet = vec![0; socket.read_u16().await?.into()];
    socket.read_exact(&mut packet).await.map(|_| packet)
}
