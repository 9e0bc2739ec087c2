//! The built-in sidecar beside Envoy: wrk, a sidecar, mutual TLS, a sidecar, and an HTTP server.
//! The two sidecars share one core, and the rest has the other.

use std::path::Path;

use anyhow::Result;
use tribune_testkit::{Agent, Http, Port, Process, eventually, json};

use super::load::{Load, Target, Work};
use super::machine::{self, Cores};
use super::report::{Figure, SidecarFigures};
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
    let run = |exchanges, header: Option<&str>| -> Result<(Work, Figure)> {
        let before = total(machine::cpu_seconds)?;
        let work = load.http_reads(
            &Target { address: upstream.addr(), header: header.map(Into::into) },
            exchanges,
        )?;
        let rate = work.per(total(machine::cpu_seconds)? - before);
        Ok((work, rate))
    };
    let memory = || anyhow::Ok(Figure::exact(total(machine::resident_mib)? / 2.0));
    let idle_memory = memory()?;
    let ((work, requests), (_, replies)) = (run(&small, None)?, run(&large, None)?);
    Ok(SidecarFigures {
        requests,
        p99: Figure::exact(work.p99_microseconds),
        bulk: Figure { value: replies.value * LARGE_BYTES as f64 / f64::from(1 << 20), ..replies },
        idle_memory,
        loaded_memory: memory()?,
        connections: run(&small, Some("Connection: close"))?.1,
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
