//! The built-in sidecar beside Envoy: wrk, a sidecar, mutual TLS, a sidecar, and an HTTP server.
//! The two sidecars share one core, and the rest has the other.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tribune_testkit::{Agent, Http, Port, Process, eventually, json};

use super::figures::{Figure, SidecarFigures};
use super::load::{Load, Target};
use super::machine::{self, Cores};
use crate::tools::{self, stdout_of};

const SMALL_BYTES: usize = 100;
const LARGE_BYTES: usize = 256 << 10;

/// Of Envoy if it is given, and otherwise of the built-in sidecar.
pub fn measure(
    binary: &Path,
    envoy: Option<&Path>,
    cores: &Cores,
    load: &Load,
) -> Result<SidecarFigures> {
    eprintln!("Measuring {} as a sidecar", envoy.unwrap_or(binary).display());
    machine::uncache(envoy.unwrap_or(binary))?;
    let [grpc, upstream, web, db, web_admin, db_admin] = [(); 6].map(|()| Port::reserve());
    // The agent is the application too, since it answers quickly with whatever it was given.
    let agent = Agent::dev(binary)
        .flag("-log-level=warn")
        .hcl(format!("ports {{ grpc = {grpc} }}"))
        .start();
    let upstreams = json!([{"DestinationName": "db", "LocalBindPort": upstream.number()}]);
    let mut sidecars = Vec::new();
    for (name, port, admin, upstreams) in
        [("db", &db, &db_admin, json!([])), ("web", &web, &web_admin, upstreams)]
    {
        let check = json!({"TTL": "1h", "Status": "passing"});
        let sidecar =
            json!({"Port": port.number(), "Check": check, "Proxy": {"Upstreams": upstreams}});
        let service = json!({"Name": name, "Port": agent.http_addr().port(), "Connect": {"SidecarService": sidecar}});
        agent.put("/v1/agent/service/register", service).ok();
        sidecars.push(start(&agent, name, envoy, admin));
    }
    let [small, large] = [SMALL_BYTES, LARGE_BYTES].map(|size| {
        let (path, value) = (format!("/v1/kv/{size}?raw"), vec![b'v'; size]);
        agent.put(&path, value.clone()).ok();
        [(path, value)]
    });
    eventually(|| Http::new(upstream.addr()).request("GET", &small[0].0).try_send().is_ok());
    for sidecar in &sidecars {
        let mut taskset = std::process::Command::new(tools::debian("taskset", "util-linux")?);
        taskset.args(["--all-tasks", "--pid", "--cpu-list"]);
        stdout_of(taskset.args([cores.server.to_string(), sidecar.pid().to_string()]))?;
    }

    let total = |read: fn(u32) -> Result<f64>| {
        sidecars.iter().map(|it| read(it.pid())).sum::<Result<f64>>()
    };
    let run = |exchanges, header: Option<&str>| -> Result<Figure> {
        let before = total(machine::cpu_seconds)?;
        let work = load.http_reads(
            &Target { address: upstream.addr(), header: header.map(Into::into) },
            exchanges,
        )?;
        Ok(work.per(total(machine::cpu_seconds)? - before))
    };
    let memory = || anyhow::Ok(Figure::exact(total(machine::resident_mib)? / 2.0));
    let idle_memory = memory()?;
    let (requests, p99) = with_p99(upstream.addr(), &small[0], || run(&small, None))?;
    let replies = run(&large, None)?;
    Ok(SidecarFigures {
        requests,
        p99: Figure::exact(p99),
        bulk: Figure { value: replies.value * LARGE_BYTES as f64 / f64::from(1 << 20), ..replies },
        idle_memory,
        loaded_memory: memory()?,
        private_memory: Figure::exact(total(machine::private_mib)? / 2.0),
        connections: run(&small, Some("Connection: close"))?,
    })
}

/// With the p99, in microseconds, of requests on one more connection, which is open before `load`
/// starts. wrk's own is mostly that of its first requests, which wait for 64 handshakes.
fn with_p99(
    address: SocketAddr,
    (path, value): &(String, Vec<u8>),
    load: impl FnOnce() -> Result<Figure> + Send,
) -> Result<(Figure, f64)> {
    let mut stream = TcpStream::connect(address)?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: db\r\n\r\n");
    let mut time = || {
        let (started, mut reply, mut chunk) = (Instant::now(), Vec::new(), [0; 1024]);
        stream.write_all(request.as_bytes())?;
        while !reply.ends_with(value) {
            let size = stream.read(&mut chunk)?;
            ensure!(size > 0, "the sidecar closed a connection");
            reply.extend(&chunk[..size]);
        }
        Ok(started.elapsed())
    };
    time()?;
    thread::scope(|scope| {
        let (running, mut times) = (scope.spawn(load), Vec::new());
        while !running.is_finished() {
            times.push(time()?);
        }
        times.sort();
        let p99 = times.get(times.len() * 99 / 100).context("no request was timed")?;
        Ok((running.join().ok().context("the load panicked")??, p99.as_secs_f64() * 1e6))
    })
}

fn start(agent: &Agent, service: &str, envoy: Option<&Path>, admin: &Port) -> Process {
    let mut command =
        agent.command(&["connect", envoy.map_or("proxy", |_| "envoy"), "-sidecar-for", service]);
    if let Some(envoy) = envoy {
        command.arg("-envoy-binary").arg(envoy).arg(format!("-admin-bind={}", admin.addr()));
        command.args(["--", "--concurrency", "1"]);
    }
    Process::spawn(&mut command)
}
