//! Three servers, whose leader gets more writes than it can take, and readers that never read.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use tribune_testkit::Agent;

use super::load::Load;
use super::report::Limited;
use super::{MANY_CONNECTIONS, changes, cluster, cluster_in, data_dir, machine};

const WRITERS: u32 = 8000;
const STALLED_READERS: usize = 500;
const VALUE_BYTES: usize = 400_000;
/// A connection's buffers fit in this, and a copy of the reply does not.
const MOST_HELD_KIB: f64 = 128.0;
/// Enough to fill the kernel's buffers, so that the server is left holding a reply.
const REQUESTS_PER_READER: usize = 20;

pub fn measure(binary: &Path, load: &Load) -> Result<Vec<Limited>> {
    eprintln!("Overloading a cluster of {}", binary.display());
    let data = data_dir()?;
    let cluster = cluster_in(binary, 0, &data).hcl(MANY_CONNECTIONS).start();
    let leader = &cluster.servers[cluster.leader()];
    let held = held_for_stalled_readers(leader)?;

    let term = cluster::latest_term(&cluster)?;
    let work = load.flood(leader, WRITERS)?;
    let (made, elections) = (work.per(work.seconds), cluster::latest_term(&cluster)? - term);
    eprintln!("  {:.0} writes a second were made, and {} were shed", made.value, work.shed);
    anyhow::ensure!(made.value > 0.0 && work.shed > 0, "that was no overload: {work:?}");
    Ok(vec![
        ("Memory held for each reader that has stalled (KiB)", held, MOST_HELD_KIB),
        ("Elections under 8,000 writers", elections.into(), 0.0),
        ("Writes neither made nor shed", made.errors.into(), 0.0),
        ("The leader's peak resident memory (MiB)", machine::peak_mib(leader.pid())?, 1024.0),
    ])
}

fn held_for_stalled_readers(server: &Agent) -> Result<f64> {
    server.put("/v1/kv/large", "v".repeat(VALUE_BYTES)).ok();
    server.get("/v1/kv/large").ok();
    let before = machine::private_mib(server.pid())?;
    let requests = "GET /v1/kv/large HTTP/1.1\r\nHost: bench\r\n\r\n".repeat(REQUESTS_PER_READER);
    let mut readers = changes::connect(server, STALLED_READERS)?;
    for reader in &mut readers {
        reader.get_mut().write_all(requests.as_bytes())?;
    }
    machine::wait_until_idle(server.pid())?;
    Ok((machine::private_mib(server.pid())? - before) * 1024.0 / STALLED_READERS as f64)
}
