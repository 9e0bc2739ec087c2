//! An instance of a service, for real clients to find through the agent.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;

/// Answers every HTTP request on a free port of `ip` with `body`, until xtask exits.
pub fn serve(ip: &str, body: &'static str) -> SocketAddr {
    let listener = TcpListener::bind((ip, 0)).expect("a loopback port");
    let addr = listener.local_addr().expect("a bound address");
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || answer(&stream, body));
        }
    });
    addr
}

fn answer(mut stream: &TcpStream, body: &str) -> io::Result<()> {
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/plain";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}
