//! The two ports, and the node's clock.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use super::link::{EXCHANGE_TIMEOUT, Link, LinkError, MAX_HELLO_BYTES, within};
use super::shared::Shared;
use super::{keys, sync};
use crate::Refusal;
use crate::protocol::Node;
use crate::wire::{Frame, Request, envelope};

/// Connections that have yet to say what they want. A new one pushes out the oldest, so idle
/// ones cannot keep members away.
const MAX_STRANGERS: usize = 128;
const MAX_EXCHANGES: usize = 128;
/// How many waiting packets are read before timers get their turn.
const PACKETS_PER_TURN: usize = 256;

pub struct Sockets {
    /// The same socket as `receiver`, for sending without waiting.
    pub sender: std::net::UdpSocket,
    pub receiver: UdpSocket,
    pub listener: TcpListener,
    pub bound: SocketAddr,
}

pub async fn bind(address: SocketAddr) -> io::Result<Sockets> {
    // A port that is free for TCP may be taken for UDP.
    let mut spare_attempts = if address.port() == 0 { 16 } else { 0 };
    loop {
        let listener = TcpListener::bind(address).await?;
        let bound = listener.local_addr()?;
        match std::net::UdpSocket::bind(bound) {
            Ok(sender) => {
                sender.set_nonblocking(true)?;
                let receiver = UdpSocket::from_std(sender.try_clone()?)?;
                return Ok(Sockets { sender, receiver, listener, bound });
            }
            Err(error) if spare_attempts == 0 => return Err(error),
            Err(_) => spare_attempts -= 1,
        }
    }
}

/// Packets and timers share a task, so that an answer which has arrived is seen before its timeout.
pub async fn packets(shared: Arc<Shared>, socket: UdpSocket) {
    let mut buffer = [0; 2048];
    loop {
        let due = shared.next_timer();
        tokio::select! {
            _ = socket.readable() => {}
            () = shared.rearm.notified() => {}
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
        }
        for _ in 0..PACKETS_PER_TURN {
            let Ok((length, source)) = socket.try_recv_from(&mut buffer) else { break };
            let source = canonical(source);
            if let Err(refusal) = receive(&shared, source, &buffer[..length]) {
                shared.warnings.refused(source, &refusal);
            }
        }
        shared.act(Node::run_timers);
        // Under a flood the socket is always ready, and this task would never let go.
        tokio::task::coop::consume_budget().await;
    }
}

fn receive(shared: &Shared, source: SocketAddr, bytes: &[u8]) -> Result<(), Refusal> {
    check_source(shared, source)?;
    let verify = shared.options.encrypt_verify_incoming;
    let (packet, _) = envelope::unwrap(bytes, &shared.keyring(), verify)?;
    shared.act(|node| node.receive(source, packet));
    Ok(())
}

pub async fn connections(shared: Arc<Shared>, listener: TcpListener) {
    let mut strangers = VecDeque::<oneshot::Sender<()>>::new();
    let exchanges = Arc::new(Semaphore::new(MAX_EXCHANGES));
    loop {
        let Ok((stream, source)) = listener.accept().await else {
            // Most likely out of file descriptors.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        strangers.retain(|stranger| !stranger.is_closed());
        if strangers.len() >= MAX_STRANGERS {
            strangers.pop_front();
        }
        let (place, pushed_out) = oneshot::channel();
        strangers.push_back(place);
        shared.spawn(serve(
            shared.clone(),
            stream,
            canonical(source),
            pushed_out,
            exchanges.clone(),
        ));
    }
}

async fn serve(
    shared: Arc<Shared>,
    stream: TcpStream,
    source: SocketAddr,
    pushed_out: oneshot::Receiver<()>,
    exchanges: Arc<Semaphore>,
) {
    let mut link = Link::new(&shared, stream);
    let exchange = async {
        let hello = tokio::select! {
            biased;
            hello = link.receive_up_to(MAX_HELLO_BYTES) => hello?,
            _ = pushed_out => return Ok(()),
        };
        check_source(&shared, source)?;
        let Frame::Hello { datacenter, to, request } = hello else {
            return Err(Refusal::NotGossip.into());
        };
        shared.read(|node| node.check_address(&datacenter, to))?;
        match (request, exchanges.try_acquire()) {
            (request @ (Request::Ping | Request::Probe), _) => {
                let own = shared.read(|node| node.profile().clone());
                if matches!(request, Request::Probe) {
                    shared.warnings.reached_by_tcp(&own.name);
                }
                Ok(link.send(&Frame::Pong(own)).await?)
            }
            (_, Err(_busy)) => Ok(()),
            (Request::Join(peer), Ok(_slot)) => sync::answer(&shared, &mut link, peer, true).await,
            (Request::Sync(peer), Ok(_slot)) => sync::answer(&shared, &mut link, peer, false).await,
            (Request::Keys(op), Ok(_slot)) => keys::answer(&shared, &mut link, op).await,
        }
    };
    if let Err(LinkError::Refused(refusal)) = within(EXCHANGE_TIMEOUT, exchange).await {
        shared.warnings.refused(source, &refusal);
        let _ = tokio::time::timeout(Duration::from_secs(1), link.refuse(&refusal)).await;
    }
}

fn check_source(shared: &Shared, source: SocketAddr) -> Result<(), Refusal> {
    let ip = source.ip();
    if shared.options.tuning.allows(ip) { Ok(()) } else { Err(Refusal::NotAllowed(ip)) }
}

/// A socket on `::` shows IPv4 peers as mapped addresses.
fn canonical(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}
