//! An HTTP server for an agent to call: the target of a check, or a watch's handler.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use crate::wait::DEADLINE;

/// Answers one request at a time and records each, until it is dropped.
pub struct Stub {
    addr: SocketAddr,
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

struct State {
    statuses: Vec<u16>,
    bodies: Vec<(String, String)>,
    received: Vec<String>,
    stopped: bool,
}

impl Stub {
    /// Answers with each status in turn, and from then on with the last.
    pub fn answering(statuses: &[u16]) -> Self {
        Self::behind(statuses, |stream| stream)
    }

    /// Like [`Stub::answering`], with a layer such as TLS around each connection.
    pub fn behind<S: Read + Write>(
        statuses: &[u16],
        layer: impl Fn(TcpStream) -> S + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port");
        let addr = listener.local_addr().expect("a bound address");
        let state = State {
            statuses: statuses.into(),
            bodies: Vec::new(),
            received: Vec::new(),
            stopped: false,
        };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let thread = thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !lock(&shared).stopped) {
                // A client that hangs up or fails its handshake is for the test to judge.
                stream.set_read_timeout(Some(DEADLINE)).ok();
                answer(layer(stream), &shared).ok();
            }
        });
        Self { addr, state, thread: Some(thread) }
    }

    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.addr)
    }

    pub fn answer_with(&self, status: u16) {
        lock(&self.state).statuses = vec![status];
    }

    /// From now on, requests for this path get this body.
    pub fn serve(&self, path: &str, body: impl ToString) {
        lock(&self.state).bodies.push((path.into(), body.to_string()));
    }

    /// Each request so far, head and body, as it was sent.
    pub fn received(&self) -> Vec<String> {
        lock(&self.state).received.clone()
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        lock(&self.state).stopped = true;
        // The connection wakes the thread, which then closes the port.
        if let (Ok(_), Some(thread)) = (TcpStream::connect(self.addr), self.thread.take()) {
            thread.join().ok();
        }
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn answer(stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        if stream.read_line(&mut request)? == 0 {
            return Ok(());
        }
    }
    let length = (request.to_lowercase().lines())
        .find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let is_chunked = request.to_lowercase().contains("transfer-encoding: chunked");
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    while is_chunked && !request.ends_with("\r\n0\r\n\r\n") && stream.read_line(&mut request)? > 0 {
    }

    let (status, body) = {
        let mut state = lock(state);
        let path = request.split(' ').nth(1).unwrap_or_default();
        let body = state.bodies.iter().rfind(|(served, _)| served == path).map(|it| it.1.clone());
        state.received.push(request);
        let number = state.received.len();
        let status = state.statuses[number.min(state.statuses.len()) - 1];
        (status, body.unwrap_or_else(|| format!("reply {number}")))
    };
    let head = format!("HTTP/1.1 {status} Stub\r\nConnection: close\r\nContent-Length");
    stream.get_mut().write_all(format!("{head}: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    stream.get_mut().flush()
}
