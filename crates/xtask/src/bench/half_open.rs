//! Connections to each of a server's ports, whose other ends vanish without a word.

use std::io::Write;
use std::net::TcpStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use socket2::{SockFilter, SockRef};
use tribune_testkit::{Agent, Port};

use super::report::Limited;
use super::{MANY_CONNECTIONS, machine};

const EACH: usize = 50;
/// The server gives a silent peer two minutes.
const LIMIT: Duration = Duration::from_secs(150);
const HEADERS: &str = "HTTP/1.1\r\nHost: bench\r\n";
/// A socket filter of one instruction, which keeps no byte of any packet.
const DROP_ALL: SockFilter = SockFilter::new(0x06, 0, 0, 0);

pub fn measure(binary: &Path) -> Result<Vec<Limited>> {
    eprintln!("Abandoning connections to {}", binary.display());
    let grpc = Port::reserve();
    let ports = format!("ports {{ grpc = {grpc} }}");
    let agent = Agent::on_disk(binary).hcl(MANY_CONNECTIONS).hcl(ports).start();
    let openings = [
        (agent.http_addr(), format!("GET /v1/kv/key?index=1000000&wait=10m {HEADERS}\r\n")),
        (agent.http_addr(), format!("GET /v1/kv/key {HEADERS}")),
        (agent.http_addr(), format!("PUT /v1/kv/key {HEADERS}Content-Length: 500000\r\n\r\nv")),
        (grpc.addr(), "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into()),
        (agent.dns_addr(), "\0".into()),
        (agent.rpc_addr(), String::new()),
        (agent.gossip_addr(), String::new()),
    ];
    let open = || machine::descriptors(agent.pid());
    let (descriptors, memory) = (open()?, machine::private_mib(agent.pid())?);
    let mut streams = Vec::new();
    for (address, opening) in openings.iter().flat_map(|it| [it; EACH]) {
        let mut stream = TcpStream::connect(address)?;
        stream.write_all(opening.as_bytes())?;
        streams.push(stream);
    }
    machine::wait_until_idle(agent.pid())?;
    let held = (machine::private_mib(agent.pid())? - memory) * 1024.0 / streams.len() as f64;
    ensure!(open()? > descriptors + streams.len() / 2, "the server closed most of them at once");

    streams.iter().try_for_each(|stream| SockRef::from(stream).attach_filter(&[DROP_ALL]))?;
    let vanished = Instant::now();
    while open()? > descriptors && vanished.elapsed() <= LIMIT {
        thread::sleep(Duration::from_secs(1));
    }
    Ok(vec![
        ("Memory held for each half-open connection (KiB)", held, 128.0),
        (
            "Until the last of them is closed (s)",
            vanished.elapsed().as_secs_f64(),
            LIMIT.as_secs_f64(),
        ),
    ])
}
