//! Serves connections, on which requests may overlap and replies overtake them (RFC 7766).

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use metrics::counter;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::Dns;
use crate::request::Transport;

/// On one listener. Any more are closed at once.
pub const MAX_CONNECTIONS: usize = 512;
/// Requests being answered on one connection. The rest wait unread.
const MAX_PIPELINED: usize = 32;
/// How long a client has to send a whole request, or to take a reply.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting fails for want of file descriptors, which trying again at once would not bring.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
const READ_BYTES: usize = 1024;

pub async fn serve(dns: Dns, listener: TcpListener, max_connections: usize) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, client) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "DNS could not accept a connection");
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        while connections.try_join_next().is_some() {}
        if connections.len() >= max_connections {
            counter!("dns.overloaded", "limit" => "tcp_connections").increment(1);
            tracing::debug!(%client, "DNS closed a connection: {max_connections} are open");
            continue;
        }
        let dns = dns.clone();
        connections.spawn(async move {
            stream.set_nodelay(true)?;
            converse(&dns, stream, client.ip(), IDLE_TIMEOUT).await
        });
    }
}

pub async fn converse(
    dns: &Dns,
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    client: IpAddr,
    patience: Duration,
) -> io::Result<()> {
    let mut received = Vec::new();
    let mut replies = FuturesUnordered::new();
    let mut more_to_come = true;
    let mut deadline = Instant::now() + patience;
    loop {
        while replies.len() < MAX_PIPELINED
            && let Some(packet) = take_packet(&mut received)
        {
            replies.push(dns.reply(&packet, client, Transport::Tcp));
        }
        if replies.is_empty() && !more_to_come {
            return Ok(());
        }
        received.reserve(READ_BYTES);
        let may_read = more_to_come && replies.len() < MAX_PIPELINED;
        tokio::select! {
            biased;
            Some(reply) = replies.next() => {
                // A client that sends what is not a request has lost its place in the stream.
                let Some(reply) = reply else { return Ok(()) };
                timeout(patience, stream.write_all(&framed(&reply))).await??;
                deadline = Instant::now() + patience;
            }
            read = stream.read_buf(&mut received), if may_read => more_to_come = read? > 0,
            () = sleep_until(deadline), if replies.is_empty() => return Ok(()),
        }
    }
}

fn take_packet(received: &mut Vec<u8>) -> Option<Vec<u8>> {
    let (length, rest) = received.split_first_chunk()?;
    let packet = rest.get(..u16::from_be_bytes(*length).into())?.to_vec();
    received.drain(..size_of::<u16>() + packet.len());
    Some(packet)
}

/// A packet as TCP carries it, after its length.
pub fn framed(packet: &[u8]) -> Vec<u8> {
    [&(packet.len() as u16).to_be_bytes(), packet].concat()
}
