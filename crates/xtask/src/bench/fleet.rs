//! Three servers and a hundred client agents, each a real process.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use tribune_testkit::{Agent, Cluster, eventually, json};

use super::machine;
use super::report::Limited;

const CLIENTS: usize = 100;

pub fn measure(binary: &Path) -> Result<Vec<Limited>> {
    eprintln!("Measuring {CLIENTS} client agents of {}", binary.display());
    let since = |start: Instant| start.elapsed().as_secs_f64() * 1e3;
    let start = Instant::now();
    let mut cluster = Cluster::of(binary, 3, CLIENTS).hcl("retry_interval = \"200ms\"").start();
    let formed = since(start);

    let all_count = |cluster: &Cluster, instances: usize| {
        let counts = |agent: &Agent| {
            let passing = agent.get("/v1/health/service/web?passing").ok().json();
            passing.as_array().map(Vec::len) == Some(instances)
        };
        cluster.clients[1..].iter().for_each(|agent| eventually(|| counts(agent)));
    };
    let start = Instant::now();
    for client in &cluster.clients {
        client.put("/v1/agent/service/register", json!({"Name": "web", "Port": 80})).ok();
    }
    all_count(&cluster, CLIENTS);
    let registered = since(start);

    let start = Instant::now();
    cluster.clients[0].kill();
    all_count(&cluster, CLIENTS - 1);
    let withdrawn = since(start);
    let memory = cluster.clients[1..].iter().map(|client| machine::private_mib(client.pid()));
    let memory = memory.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max);
    Ok(vec![
        ("From starting all until each sees all as healthy (ms)", formed, 30_000.0),
        ("A service on each, until each finds all (ms)", registered, 5000.0),
        ("One killed, until none finds its service (ms)", withdrawn, 15_000.0),
        ("Memory of the largest client, not shared (MiB)", memory, 32.0),
    ])
}
