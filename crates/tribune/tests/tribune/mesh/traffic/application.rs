//! An application that says its name, echoes what it is sent, and answers the end of that with `bye`.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use tribune_testkit::{DEADLINE, Port};

pub struct Application {
    pub port: Port,
}

impl Application {
    /// It serves until the tests end.
    pub fn start(name: &str) -> Self {
        let (port, name) = (Port::reserve(), name.to_owned());
        let listener = TcpListener::bind(port.addr()).expect("a reserved port");
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let name = name.clone();
                thread::spawn(move || serve(&stream, &name));
            }
        });
        Self { port }
    }
}

fn serve(mut stream: &TcpStream, name: &str) -> io::Result<()> {
    writeln!(stream, "{name}")?;
    io::copy(&mut { stream }, &mut stream)?;
    writeln!(stream, "bye")
}

/// A connection that has reached an application.
pub struct Call {
    pub name: String,
    stream: BufReader<TcpStream>,
}

impl Call {
    /// It sends nothing, since a client that is denied must not even be greeted.
    pub fn to(port: &Port) -> Option<Self> {
        let stream = TcpStream::connect(port.addr()).ok()?;
        stream.set_read_timeout(Some(DEADLINE)).ok()?;
        let mut stream = BufReader::new(stream);
        Some(Self { name: line(&mut stream)?, stream })
    }

    pub fn is_open(&mut self) -> bool {
        writeln!(self.stream.get_ref(), "ping").is_ok()
            && line(&mut self.stream).is_some_and(|it| it == "ping")
    }

    /// Sends `bytes` and no more, and returns all that comes back.
    pub fn finish(mut self, bytes: &[u8]) -> Vec<u8> {
        let (mut sender, mut reply) =
            (self.stream.get_ref().try_clone().expect("a handle"), Vec::new());
        thread::scope(|scope| {
            scope.spawn(|| sender.write_all(bytes).and_then(|()| sender.shutdown(Shutdown::Write)));
            self.stream.read_to_end(&mut reply).expect("a clean end");
        });
        reply
    }
}

pub fn line(stream: impl BufRead) -> Option<String> {
    stream.lines().next()?.ok()
}

/// Who answers one call; `nobody` if it fails.
pub fn reached(port: &Port) -> String {
    Call::to(port).map_or("nobody".into(), |call| call.name)
}

/// Who answers enough calls to reach every instance.
pub fn all_reached(port: &Port) -> Vec<String> {
    (0..24).map(|_| reached(port)).collect::<BTreeSet<_>>().into_iter().collect()
}
