//! Serving over real sockets, on loopback.

use std::net::SocketAddr;
use std::time::Duration;

use hickory_proto::op::{Message, ResponseCode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, duplex};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{CLIENT, answers, configured, question, server};
use crate::tcp::{self, framed};
use crate::{Dns, udp};

pub const ANY_PORT: &str = "127.0.0.1:0";
const CATALOG: &str = "node n1 10.0.0.1\nnode n2 10.0.0.2";

fn packet(line: &str) -> Vec<u8> {
    question(line).0.to_vec().unwrap()
}

pub async fn read_message(stream: &mut (impl AsyncRead + Unpin)) -> Message {
    let mut packet = vec![0; stream.read_u16().await.unwrap().into()];
    stream.read_exact(&mut packet).await.unwrap();
    Message::from_vec(&packet).unwrap()
}

async fn is_closed(stream: &mut (impl AsyncRead + Unpin)) -> bool {
    stream.read_u8().await.is_err()
}

struct Serving {
    address: SocketAddr,
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Serving {
    async fn udp(dns: Dns, address: &str) -> Self {
        let (socket, stop) = (UdpSocket::bind(address).await.unwrap(), CancellationToken::new());
        let address = socket.local_addr().unwrap();
        let task = tokio::spawn(dns.serve_udp(socket, stop.clone()));
        Self { address, stop, task: AbortOnDropHandle::new(task) }
    }

    async fn tcp(dns: Dns) -> Self {
        let (listener, stop) =
            (TcpListener::bind(ANY_PORT).await.unwrap(), CancellationToken::new());
        let address = listener.local_addr().unwrap();
        let task = tokio::spawn(dns.serve_tcp(listener, stop.clone()));
        Self { address, stop, task: AbortOnDropHandle::new(task) }
    }

    async fn stop(self) {
        self.stop.cancel();
        self.task.await.unwrap();
    }
}

/// Sends all the packets, and returns the first reply and where it came from.
async fn exchange(server: SocketAddr, packets: &[&[u8]]) -> (Message, SocketAddr) {
    let client = UdpSocket::bind(ANY_PORT).await.unwrap();
    for packet in packets {
        client.send_to(packet, server).await.unwrap();
    }
    let mut reply = [0; 512];
    let (length, source) = client.recv_from(&mut reply).await.unwrap();
    (Message::from_vec(&reply[..length]).unwrap(), source)
}

/// A server whose only recursor is the socket, which never replies.
async fn with_silent_recursor() -> (Dns, UdpSocket) {
    let recursor = UdpSocket::bind(ANY_PORT).await.unwrap();
    let dns = configured(CATALOG, |settings| {
        settings.recursors = vec![recursor.local_addr().unwrap().to_string()];
        settings.recursor_timeout = Duration::from_secs(3600);
    });
    (dns, recursor)
}

#[tokio::test]
async fn udp_is_held_up_by_neither_noise_nor_a_slow_answer() {
    let (dns, _recursor) = with_silent_recursor().await;
    let serving = Serving::udp(dns, ANY_PORT).await;
    let packets = [&[][..], b"noise", &packet("slow.test A"), &packet("n1.node.consul A")];
    assert_eq!(answers(&exchange(serving.address, &packets).await.0), ["10.0.0.1"]);
    serving.stop().await;
}

#[tokio::test]
async fn waiting_datagrams_are_bounded() {
    let (dns, _recursor) = with_silent_recursor().await;
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    let address = socket.local_addr().unwrap();
    let _serving = AbortOnDropHandle::new(tokio::spawn(udp::serve(dns, socket, 1)));
    let (reply, _) = exchange(address, &[&packet("first.test A"), &packet("second.test A")]).await;
    assert_eq!(reply.queries[0].name.to_string(), "second.test.");
    assert_eq!(reply.metadata.response_code, ResponseCode::ServFail);
}

/// Only Linux puts all of 127/8 on loopback.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_wildcard_socket_replies_from_the_address_that_was_asked() {
    let serving = Serving::udp(server(CATALOG), "0.0.0.0:0").await;
    // The server sets its socket up when it first runs.
    tokio::task::yield_now().await;
    let asked = SocketAddr::from(([127, 0, 0, 2], serving.address.port()));
    let (reply, source) = exchange(asked, &[&packet("n1.node.consul A")]).await;
    assert_eq!((answers(&reply), source), (vec!["10.0.0.1".into()], asked));
}

#[tokio::test]
async fn tcp_answers_pipelined_requests_after_the_client_stops_sending() {
    let serving = Serving::tcp(server(CATALOG)).await;
    let mut stream = TcpStream::connect(serving.address).await.unwrap();
    stream.write_all(&framed(&packet("n2.node.consul A")).repeat(100)).await.unwrap();
    stream.shutdown().await.unwrap();
    for _ in 0..100 {
        assert_eq!(answers(&read_message(&mut stream).await), ["10.0.0.2"]);
    }
    assert!(is_closed(&mut stream).await);
}

/// A connection on which a request was answered, if the server takes one.
async fn served_connection(server: SocketAddr) -> Option<TcpStream> {
    let mut stream = TcpStream::connect(server).await.unwrap();
    stream.write_all(&framed(&packet("n1.node.consul A"))).await.ok()?;
    let length = stream.read_u16().await.ok()?;
    stream.read_exact(&mut vec![0; length.into()]).await.unwrap();
    Some(stream)
}

#[tokio::test]
async fn stopping_closes_connections() {
    let serving = Serving::tcp(server(CATALOG)).await;
    let mut stream = served_connection(serving.address).await.unwrap();
    serving.stop().await;
    let _ = stream.write_all(&framed(&packet("n1.node.consul A"))).await;
    assert!(is_closed(&mut stream).await);
}

#[tokio::test]
async fn connections_are_bounded() {
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let address = listener.local_addr().unwrap();
    let _serving = AbortOnDropHandle::new(tokio::spawn(tcp::serve(server(CATALOG), listener, 1)));
    let mut first = served_connection(address).await.unwrap();
    assert!(served_connection(address).await.is_none());
    first.shutdown().await.unwrap();
    assert!(is_closed(&mut first).await);
    assert!(served_connection(address).await.is_some());
}

#[tokio::test]
async fn a_request_may_arrive_a_byte_at_a_time_and_noise_ends_the_connection() {
    let (dns, (mut client, stream)) = (server(CATALOG), duplex(1));
    let talk = async {
        client.write_all(&framed(&packet("n1.node.consul A"))).await.unwrap();
        assert_eq!(answers(&read_message(&mut client).await), ["10.0.0.1"]);
        client.write_all(&framed(b"noise")).await.unwrap();
        assert!(is_closed(&mut client).await);
    };
    tokio::join!(tcp::converse(&dns, stream, CLIENT, Duration::from_secs(3600)), talk).0.unwrap();
}

#[tokio::test]
async fn a_client_that_stops_sending_or_reading_is_dropped() {
    let (dns, request) = (server(CATALOG), framed(&packet("n1.node.consul A")));
    let patience = Duration::from_millis(10);
    let (mut client, stream) = duplex(request.len());
    client.write_all(&request[..5]).await.unwrap();
    tcp::converse(&dns, stream, CLIENT, patience).await.unwrap();
    assert!(is_closed(&mut client).await);

    let (mut client, stream) = duplex(request.len());
    client.write_all(&request).await.unwrap();
    let error = tcp::converse(&dns, stream, CLIENT, patience).await.unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
}
