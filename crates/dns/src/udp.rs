//! Serves datagrams.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use futures_util::FutureExt;
use hickory_proto::op::ResponseCode;
use metrics::counter;
use nix::libc::{in_pktinfo, in6_pktinfo};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, sendmsg, setsockopt,
    sockopt,
};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::task::JoinSet;

use crate::Dns;
use crate::request::{Request, Transport};

pub const MAX_REQUEST_BYTES: usize = 4096;
/// How many requests on one socket may be waiting for a server or a recursor.
pub const MAX_WAITING: usize = 2048;

pub async fn serve(dns: Dns, socket: UdpSocket, max_waiting: usize) {
    let socket = Arc::new(Socket::new(socket));
    let mut waiting = JoinSet::new();
    let mut buffer = vec![0; MAX_REQUEST_BYTES];
    loop {
        let (length, path) = match socket.receive(&mut buffer).await {
            Ok(received) => received,
            Err(error) => {
                tracing::debug!(%error, "DNS could not receive a datagram");
                continue;
            }
        };
        let (packet, client) = (&buffer[..length], path.client.ip());
        let mut reply = Box::pin(dns.reply(packet, client, Transport::Udp));
        // Most answers are in memory, and a task would cost more than they do.
        if let Some(reply) = reply.as_mut().now_or_never() {
            socket.send(reply, path).await;
            continue;
        }
        while waiting.try_join_next().is_some() {}
        if waiting.len() < max_waiting {
            let socket = socket.clone();
            waiting.spawn(async move { socket.send(reply.await, path).await });
        } else if let Ok(request) = Request::parse(packet, client, Transport::Udp) {
            counter!("dns.overloaded", "limit" => "udp_requests").increment(1);
            let reason = "Too many queries are waiting for an answer";
            let refusal = dns.resolver.load().fail(&request, ResponseCode::ServFail, reason);
            socket.send(Some(refusal), path).await;
        }
    }
}

/// A socket that replies from the address that was asked, since clients ignore any other.
struct Socket {
    inner: UdpSocket,
    /// Bound to every address, so that the kernel would choose a source by its routes alone.
    wildcard: bool,
}

/// The way back to a client.
#[derive(Clone, Copy)]
struct Path {
    client: SocketAddr,
    source: Option<Source>,
}

#[derive(Clone, Copy)]
enum Source {
    V4(in_pktinfo),
    V6(in6_pktinfo),
}

impl Socket {
    fn new(inner: UdpSocket) -> Self {
        let bound = inner.local_addr().ok().filter(|address| address.ip().is_unspecified());
        let enabled = match bound {
            None => Ok(()),
            Some(SocketAddr::V4(_)) => setsockopt(&inner, sockopt::Ipv4PacketInfo, &true),
            Some(SocketAddr::V6(_)) => setsockopt(&inner, sockopt::Ipv6RecvPacketInfo, &true),
        };
        if let Err(error) = enabled {
            tracing::warn!(%error, "DNS may reply from the wrong address: bind it to just one");
        }
        Self { inner, wildcard: bound.is_some() }
    }

    async fn receive(&self, buffer: &mut [u8]) -> io::Result<(usize, Path)> {
        if self.wildcard {
            return self.inner.async_io(Interest::READABLE, || self.receive_now(buffer)).await;
        }
        let (length, client) = self.inner.recv_from(buffer).await?;
        Ok((length, Path { client, source: None }))
    }

    fn receive_now(&self, buffer: &mut [u8]) -> io::Result<(usize, Path)> {
        let mut control = nix::cmsg_space!(in6_pktinfo);
        let (socket, mut parts) = (self.inner.as_raw_fd(), [IoSliceMut::new(buffer)]);
        let message =
            recvmsg::<SockaddrStorage>(socket, &mut parts, Some(&mut control), MsgFlags::empty())?;
        // The interface is cleared, to leave the way out to the routing table.
        let source = message.cmsgs()?.find_map(|control| match control {
            ControlMessageOwned::Ipv4PacketInfo(info) => {
                Some(Source::V4(in_pktinfo { ipi_ifindex: 0, ..info }))
            }
            ControlMessageOwned::Ipv6PacketInfo(info) => {
                Some(Source::V6(in6_pktinfo { ipi6_ifindex: 0, ..info }))
            }
            _ => None,
        });
        let client = message.address.and_then(|address| {
            let v4 = address.as_sockaddr_in().map(|&address| address.into());
            v4.or(address.as_sockaddr_in6().map(|&address| address.into()))
        });
        let client = client.ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok((message.bytes, Path { client, source }))
    }

    async fn send(&self, reply: Option<Vec<u8>>, Path { client, source }: Path) {
        let Some(reply) = reply else { return };
        let sent = match source {
            None => self.inner.send_to(&reply, client).await,
            Some(source) => {
                let send = || self.send_now(&reply, client, source);
                self.inner.async_io(Interest::WRITABLE, send).await
            }
        };
        if let Err(error) = sent {
            tracing::debug!(%client, %error, "DNS could not send a reply");
        }
    }

    fn send_now(&self, reply: &[u8], client: SocketAddr, source: Source) -> io::Result<usize> {
        let control = match &source {
            Source::V4(info) => ControlMessage::Ipv4PacketInfo(info),
            Source::V6(info) => ControlMessage::Ipv6PacketInfo(info),
        };
        let (socket, client) = (self.inner.as_raw_fd(), SockaddrStorage::from(client));
        Ok(sendmsg(socket, &[IoSlice::new(reply)], &[control], MsgFlags::empty(), Some(&client))?)
    }
}
