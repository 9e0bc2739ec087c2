//! Bytes on a socket, for what an HTTP client would not send or cannot reach.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::wait::DEADLINE;

/// Sends `request`, and returns all that arrives before the server closes the connection.
#[track_caller]
pub fn exchange_tcp(addr: SocketAddr, request: impl AsRef<[u8]>) -> String {
    let stream = TcpStream::connect(addr).expect("a listening port");
    stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
    exchange(stream, request.as_ref())
}

#[track_caller]
pub fn exchange_unix(path: &Path, request: impl AsRef<[u8]>) -> String {
    let stream = UnixStream::connect(path).expect("a listening socket");
    stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
    exchange(stream, request.as_ref())
}

fn exchange(mut stream: impl Read + Write, request: &[u8]) -> String {
    // A server that refuses early resets the connection; what it said first is still the answer.
    stream.write_all(request).ok();
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).ok();
    String::from_utf8_lossy(&reply).into_owned()
}
