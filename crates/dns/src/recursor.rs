//! Asks other DNS servers about names outside our domains.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hickory_proto::op::{Edns, Header, Message, MessageType, Metadata, Query, ResponseCode};
use hickory_proto::rr::{self, RData, RecordType};
use hickory_proto::serialize::binary::{
    BinDecodable, BinDecoder, BinEncodable, BinEncoder, NameEncoding,
};
use metrics::counter;
use rand::seq::SliceRandom;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket, lookup_host};
use tokio::sync::{OnceCell, Semaphore};
use tribune_model::{DnsSettings, RecursorStrategy};

use crate::record::{Name, Record};
use crate::request::{Request, Transport};
use crate::tcp::framed;

/// Each exchange holds a socket. The limit also ends a loop of recursors that leads back here.
pub const MAX_EXCHANGES: usize = 256;
/// The size of reply that we ask for ourselves: one that is not fragmented on any usual path.
const EDNS_BYTES: u16 = 1232;

pub struct Recursors {
    servers: Vec<Server>,
    strategy: RecursorStrategy,
    timeout: Duration,
    compress: bool,
    exchanges: Arc<Semaphore>,
}

struct Server {
    name: String,
    /// Looked up once, because the system's resolver may well be this agent.
    address: OnceCell<SocketAddr>,
    /// Lets an outage be logged once, not with every query.
    failing: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
pub enum Unresolved {
    #[error("{MAX_EXCHANGES} queries are already waiting for recursors")]
    Busy,
    #[error("None of the agent's `recursors` gave an answer")]
    NoAnswer,
}

/// A query on its way to a recursor, under an ID that only we know.
struct Exchange<'a> {
    packet: Vec<u8>,
    id: u16,
    name: &'a Name,
    kind: RecordType,
}

impl Recursors {
    pub fn new(settings: &DnsSettings) -> Self {
        let server = |name: &String| Server {
            name: name.clone(),
            address: OnceCell::new(),
            failing: AtomicBool::new(false),
        };
        Self {
            servers: settings.recursors.iter().map(server).collect(),
            strategy: settings.recursor_strategy,
            timeout: settings.recursor_timeout,
            compress: !settings.disable_compression,
            exchanges: Arc::new(Semaphore::new(MAX_EXCHANGES)),
        }
    }

    pub fn with_settings(&self, settings: &DnsSettings) -> Self {
        Self { exchanges: self.exchanges.clone(), ..Self::new(settings) }
    }

    /// A recursor's reply to the request, with its own code, flags and records.
    pub async fn relay(&self, request: &Request) -> Result<Vec<u8>, Unresolved> {
        let exchange = Exchange::new(request.packet.clone(), &request.name, request.kind);
        let mut reply = self.ask(&exchange, request.transport).await?;
        set_id(&mut reply, request.header.id);
        if self.compress { Ok(reply) } else { uncompressed(&reply).ok_or(Unresolved::NoAnswer) }
    }

    /// The aliases and addresses that `host` leads to; none if it cannot be resolved.
    pub async fn addresses(&self, host: &Name, kind: RecordType) -> Vec<Record> {
        let kind = if kind == RecordType::AAAA { kind } else { RecordType::A };
        let reply = self.resolve(host, kind).await;
        reply.map_or_else(Vec::new, |reply| chain(host, kind, &reply.answers))
    }

    async fn resolve(&self, host: &Name, kind: RecordType) -> Option<Message> {
        let mut query = Message::query();
        query.metadata.recursion_desired = true;
        query.add_query(Query::query(rr::Name::from_bytes(host.bytes()).ok()?, kind));
        query.edns.insert(Edns::new()).set_max_payload(EDNS_BYTES);
        let exchange = Exchange::new(query.to_vec().ok()?, host, kind);
        let mut reply = self.ask(&exchange, Transport::Udp).await.ok()?;
        if exchange.answered_by(&reply)?.truncation {
            reply = self.ask(&exchange, Transport::Tcp).await.ok()?;
        }
        Message::from_vec(&reply).ok()
    }

    /// The first reply that settles the question.
    async fn ask(
        &self,
        exchange: &Exchange<'_>,
        transport: Transport,
    ) -> Result<Vec<u8>, Unresolved> {
        let Ok(_permit) = self.exchanges.try_acquire() else {
            counter!("dns.overloaded", "limit" => "recursions").increment(1);
            return Err(Unresolved::Busy);
        };
        let mut servers: Vec<&Server> = self.servers.iter().collect();
        if self.strategy == RecursorStrategy::Random {
            servers.shuffle(&mut rand::rng());
        }
        for server in servers {
            let outcome = tokio::time::timeout(self.timeout, server.ask(exchange, transport)).await;
            let outcome = outcome.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
            let was_failing = server.failing.swap(outcome.is_err(), Ordering::Relaxed);
            match outcome {
                Ok((ResponseCode::NoError | ResponseCode::NXDomain, reply)) => return Ok(reply),
                Ok((code, _)) => tracing::debug!(recursor = server.name, %code, "No DNS answer"),
                Err(_) if was_failing => {}
                Err(error) => {
                    tracing::warn!(recursor = server.name, %error, "DNS recursor is not answering");
                }
            }
        }
        Err(Unresolved::NoAnswer)
    }
}

impl Server {
    async fn ask(
        &self,
        exchange: &Exchange<'_>,
        transport: Transport,
    ) -> io::Result<(ResponseCode, Vec<u8>)> {
        let look_up = || async {
            lookup_host(&self.name).await?.next().ok_or_else(|| io::Error::other("no address"))
        };
        let address = *self.address.get_or_try_init(look_up).await?;
        match transport {
            Transport::Udp => exchange.over_udp(address).await,
            Transport::Tcp => exchange.over_tcp(address).await,
        }
    }
}

impl<'a> Exchange<'a> {
    fn new(mut packet: Vec<u8>, name: &'a Name, kind: RecordType) -> Self {
        let id = rand::random();
        set_id(&mut packet, id);
        Self { packet, id, name, kind }
    }

    /// A socket of its own gives each query a random port, which a forger has to guess too.
    async fn over_udp(&self, server: SocketAddr) -> io::Result<(ResponseCode, Vec<u8>)> {
        let any: IpAddr = match server {
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(server).await?;
        socket.send(&self.packet).await?;
        let mut reply = Vec::with_capacity(u16::MAX.into());
        loop {
            reply.clear();
            socket.recv_buf(&mut reply).await?;
            if let Some(header) = self.answered_by(&reply) {
                return Ok((header.response_code, reply));
            }
        }
    }

    async fn over_tcp(&self, server: SocketAddr) -> io::Result<(ResponseCode, Vec<u8>)> {
        let mut stream = TcpStream::connect(server).await?;
        stream.write_all(&framed(&self.packet)).await?;
        let mut reply = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut reply).await?;
        match self.answered_by(&reply) {
            Some(header) => Ok((header.response_code, reply)),
            None => Err(io::Error::other("it replied to another question")),
        }
    }

    /// The header of `reply`, if it is the reply to this query.
    fn answered_by(&self, reply: &[u8]) -> Option<Metadata> {
        let mut decoder = BinDecoder::new(reply);
        let Header { metadata, counts } = Header::read(&mut decoder).ok()?;
        let on_topic = match counts.queries {
            // Servers may leave the question out of a refusal, which only makes us ask the next.
            0 => !matches!(metadata.response_code, ResponseCode::NoError | ResponseCode::NXDomain),
            1 => Query::read(&mut decoder).is_ok_and(|question| {
                question.query_type == self.kind && Name::from(&question.name).matches(self.name)
            }),
            _ => false,
        };
        let is_reply = metadata.id == self.id && metadata.message_type == MessageType::Response;
        (is_reply && on_topic).then_some(metadata)
    }
}

fn set_id(packet: &mut [u8], id: u16) {
    if let Some(field) = packet.first_chunk_mut() {
        *field = id.to_be_bytes();
    }
}

fn uncompressed(reply: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = BinEncoder::new(&mut bytes);
    encoder.set_name_encoding(NameEncoding::Uncompressed);
    Message::from_vec(reply).ok()?.emit(&mut encoder).ok()?;
    Some(bytes)
}

/// Keeps only what `host` leads to, since the rest would go out under our authority.
fn chain(host: &Name, kind: RecordType, answers: &[rr::Record]) -> Vec<Record> {
    let mut owner = host.clone();
    let mut chain = Vec::new();
    for answer in answers {
        if !Name::from(&answer.name).matches(&owner) {
            continue;
        }
        match answer.data.ip_addr().filter(|_| answer.record_type() == kind) {
            Some(ip) => chain.push(Record::address(ip, answer.ttl).owned_by(&owner)),
            None => {
                let RData::CNAME(target) = &answer.data else { continue };
                let target = Name::from(&target.0);
                chain.push(Record::link(RecordType::CNAME, &target, answer.ttl).owned_by(&owner));
                owner = target;
            }
        }
    }
    chain
}
