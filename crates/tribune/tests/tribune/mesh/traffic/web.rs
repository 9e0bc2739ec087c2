//! An HTTP application, and a client of it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use tribune_testkit::{DEADLINE, Port};

/// Answers each request with its own name, and then the request's head. It serves until the tests end.
pub fn serve(name: &str) -> Port {
    let (port, name) = (Port::reserve(), name.to_owned());
    let listener = TcpListener::bind(port.addr()).expect("a reserved port");
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let name = name.clone();
            thread::spawn(move || answer(&mut BufReader::new(stream), &name));
        }
    });
    port
}

pub fn answer(stream: &mut BufReader<impl Read + Write>, name: &str) -> io::Result<()> {
    loop {
        let body = format!("{name}\n{}", head(stream)?);
        let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.get_mut().write_all(reply.as_bytes())?;
    }
}

fn head(stream: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// One connection. It sends a path exactly as it is given, which no library would.
pub struct Browser<S = TcpStream>(pub BufReader<S>);

pub fn connect(port: &Port) -> Option<TcpStream> {
    let stream = TcpStream::connect(port.addr()).ok()?;
    stream.set_read_timeout(Some(DEADLINE)).ok().map(|()| stream)
}

impl Browser {
    pub fn to(port: &Port) -> Option<Self> {
        connect(port).map(|stream| Self(BufReader::new(stream)))
    }
}

impl<S: Read + Write> Browser<S> {
    /// `request` is a method, a path and then headers, with commas between lines. The reply is the
    /// body, or else the status.
    pub fn ask(&mut self, request: &str) -> Option<String> {
        let mut lines = Vec::from_iter(request.split(", "));
        let first = lines.remove(0);
        lines.extend((!request.contains("host:")).then_some("host: any"));
        let request = format!("{first} HTTP/1.1\r\n{}\r\n\r\n", lines.join("\r\n"));
        self.0.get_mut().write_all(request.as_bytes()).ok()?;
        let head = head(&mut self.0).ok()?;
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        self.0.read_exact(&mut body).ok()?;
        match head.split(' ').nth(1)? {
            "200" => String::from_utf8(body).ok(),
            status => Some(status.into()),
        }
    }

    /// The name of the application that answers, or else the status.
    pub fn who(&mut self, request: &str) -> String {
        self.ask(request)
            .and_then(|reply| reply.lines().next().map(String::from))
            .unwrap_or("nobody".into())
    }
}

/// As [`Browser::who`], on a new connection.
pub fn who(port: &Port, request: &str) -> String {
    Browser::to(port).map_or("nobody".into(), |mut browser| browser.who(request))
}

/// As [`Browser::ask`], on a new connection.
pub fn echo(port: &Port, request: &str) -> String {
    Browser::to(port).and_then(|mut browser| browser.ask(request)).unwrap_or_default()
}
