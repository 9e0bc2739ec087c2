//! Each mistake gives the joiner a typed error, and the other side one line in its log.

use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tracing::field::Field;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tribune_gossip::generate_key;

use crate::keys::keyed;
use crate::*;

/// The warnings of this thread, on which all of a test's members run.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl<S: tracing::Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() <= tracing::Level::WARN {
            event
                .record(&mut |_: &Field, text: &dyn Debug| self.0.lock().push(format!("{text:?}")));
        }
    }
}

impl Log {
    fn capture() -> (Self, DefaultGuard) {
        // With a default for every thread, tracing never caches that a line is unwanted.
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry());
        let log = Self::default();
        (log.clone(), tracing::subscriber::set_default(tracing_subscriber::registry().with(log)))
    }

    async fn has_once(&self, refusal: &Refusal) {
        let count = || self.0.lock().iter().filter(|l| l.ends_with(&refusal.to_string())).count();
        let logged = async {
            while count() == 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = tokio::time::timeout(PATIENCE, logged).await;
        assert_eq!(count(), 1, "{refusal:?} in {:#?}", self.0.lock());
    }
}

async fn check(seed: &Gossip, joiner: Options) -> Refusal {
    let (log, _guard) = Log::capture();
    let (joiner, before) = (start(joiner).await, seed.members().borrow().len());
    refusal(&joiner, seed.local().address).await;
    let refusal = refusal(&joiner, seed.local().address).await;
    log.has_once(&refusal).await;
    assert_eq!((seed.members().borrow().len(), joiner.members().borrow().len()), (before, 1));
    refusal
}

async fn unused_address() -> SocketAddr {
    TcpListener::bind(loopback()).await.and_then(|port| port.local_addr()).expect("bind")
}

#[tokio::test]
async fn wrong_key() {
    let seed = start(keyed("a", &generate_key())).await;
    assert_eq!(check(&seed, keyed("b", &generate_key())).await, Refusal::WrongKey);
}

#[tokio::test]
async fn encrypted_against_plain() {
    let sealed = || keyed("a", &generate_key());
    for (seed, joiner) in [(sealed(), options("b")), (options("b"), sealed())] {
        assert_eq!(check(&start(seed).await, joiner).await, Refusal::EncryptionMismatch);
    }
}

#[tokio::test]
async fn another_datacenter() {
    let joiner = Options { datacenter: "dc2".into(), ..options("b") };
    let refusal = check(&start(options("a")).await, joiner).await;
    assert_eq!(refusal, Refusal::Datacenter("dc1".into(), "dc2".into()));
}

#[tokio::test]
async fn duplicate_name() {
    // The seed's own name, another member's in other letters, and a twin with the ID as well.
    for (name, id) in [("a", "id-a"), ("B", "other"), ("b", "id-b")] {
        let mut patient = options("a");
        patient.tuning.probe_timeout = Duration::from_secs(5);
        let [a, b] = cluster([patient, options("b")]).await;
        let holder = if name == "a" { a.local() } else { b.local() };
        let refusal = check(&a, Options { node_id: id.into(), ..options(name) }).await;
        assert_eq!(refusal, Refusal::DuplicateName { name: holder.name, address: holder.address });
    }
}

#[tokio::test]
async fn duplicate_id() {
    let [a, b] = cluster(["a", "b"].map(options)).await;
    let refusal = check(&a, Options { node_id: "id-b".into(), ..options("c") }).await;
    let address = b.local().address;
    assert_eq!(refusal, Refusal::DuplicateId { id: "id-b".into(), name: "b".into(), address });
}

#[tokio::test]
async fn unreachable_joiner() {
    let seed = start(options("a")).await;
    let nowhere = unused_address().await;
    let refusal = check(&seed, Options { advertise: Some(nowhere), ..options("b") }).await;
    assert!(matches!(refusal, Refusal::Unreachable { address, .. } if address == nowhere));
}

#[tokio::test]
async fn unreachable_seed() {
    let (log, _guard) = Log::capture();
    // Somebody else's address is as useless as nobody's.
    let other = start(options("other")).await;
    let seed = start(Options { advertise: Some(other.local().address), ..options("a") }).await;
    let refusal = refusal(&start(options("b")).await, seed.bound_address()).await;
    assert!(matches!(&refusal, Refusal::Unreachable { name, .. } if name == "a"));
    log.has_once(&refusal).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn outside_the_allowed_networks() {
    let mut seed = Options { bind: ([127, 0, 0, 2], 0).into(), ..options("a") };
    seed.tuning.allowed_cidrs = vec!["127.0.0.2/32".parse().unwrap()];
    assert!(matches!(check(&start(seed).await, options("b")).await, Refusal::NotAllowed(_)));
}

/// `bytes` are a peer's first words: as an answer to a join, and when it calls.
async fn check_stream(bytes: &[u8], expected: Refusal) {
    let (log, _guard) = Log::capture();
    let member = start(options("a")).await;
    let peer = TcpListener::bind(loopback()).await.expect("bind");
    let address = peer.local_addr().expect("address");
    let answer = async {
        let (mut stream, _) = peer.accept().await?;
        stream.write_all(bytes).await.map(|()| stream)
    };
    assert_eq!(tokio::join!(refusal(&member, address), answer).0, expected);

    let mut call = TcpStream::connect(member.local().address).await.expect("connect");
    call.write_all(bytes).await.expect("write");
    log.has_once(&expected).await;
}

#[tokio::test]
async fn newer_version() {
    check_stream(b"\nTRIB\x02\x00\x00\x00\x00\x03new", Refusal::Version { older: 1, newer: 2 })
        .await;
}

/// How Consul 1.7.3 began its answer to a join and its own join, plain and then encrypted.
#[tokio::test]
async fn consul_over_tcp() {
    for bytes in [
        "0982a4416c676f00a3427566da00440d",
        "0982a4416c676f00a3427566da013b06",
        "0a0000006f013666df270f24fbdb1656",
        "0a0000016801402fd01afc9e9947dfd9",
    ] {
        check_stream(&hex::decode(bytes).unwrap(), Refusal::Consul).await;
    }
}

/// How Consul 1.7.3 began a ping and a suspicion, sent to the address of a member it had known.
#[tokio::test]
async fn consul_over_udp() {
    for bytes in ["0085a44e6f6465a57265616c32a55365", "0c7f48c1f10383a446726f6da5726561"] {
        let (log, _guard) = Log::capture();
        let (member, consul) =
            (start(options("a")).await, UdpSocket::bind(loopback()).await.unwrap());
        consul.send_to(&hex::decode(bytes).unwrap(), member.local().address).await.unwrap();
        log.has_once(&Refusal::Consul).await;
    }
}

#[tokio::test]
async fn another_protocol() {
    check_stream(b"HTTP/1.1 400 Bad Request\r\n\r\n", Refusal::NotGossip).await;
}

#[tokio::test]
async fn garbage_costs_few_lines_and_connections_and_harms_nothing() {
    let (log, _guard) = Log::capture();
    let a = start(options("a")).await;
    let address = a.local().address;
    let udp = UdpSocket::bind(loopback()).await.unwrap();
    let mut dice = SmallRng::seed_from_u64(1);
    for round in 0..600 {
        let mut bytes =
            [&b""[..], b"\nTRIB\x01\x00", b"\nTRIB\x01\x00\xff\xff\xff\xff"][round % 3].to_vec();
        bytes.extend((0..dice.random_range(0..1500)).map(|_| dice.random::<u8>()));
        udp.send_to(&bytes, address).await.unwrap();
        let _ = TcpStream::connect(address).await.unwrap().write_all(&bytes).await;
    }
    let mut idle = Vec::new();
    for _ in 0..200 {
        idle.push(TcpStream::connect(address).await.unwrap());
    }
    // The oldest is closed to make room, well before it would time out.
    let closed = tokio::time::timeout(Duration::from_secs(8), idle[0].read(&mut [0])).await;
    assert_eq!(closed.unwrap().unwrap(), 0);

    start(options("b")).await.join(address).await.unwrap();
    assert_eq!(a.members().borrow().len(), 2);
    assert!(log.0.lock().len() <= 6, "{:#?}", log.0.lock());
}
