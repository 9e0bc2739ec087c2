//! One server on disk, with one core, under each load in turn.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use tribune_testkit::{Agent, eventually};

use super::figures::{Figure, Figures};
use super::load::{Load, Target};
use super::machine::{self, Cores};
use super::{changes, data_dir, dataset, per_cpu_second, server};

pub fn measure(binary: &Path, cores: &Cores, load: &Load) -> Result<Figures> {
    eprintln!("Measuring {}", binary.display());
    let data = data_dir()?;
    let setup = server(binary, cores, data.path());
    machine::uncache(binary)?;

    let started = Instant::now();
    let mut agent = setup.spawn();
    let write = || agent.request("PUT", "/v1/kv/first").body("write").try_send();
    eventually(|| write().is_ok_and(|reply| reply.text().trim() == "true"));
    let first_write = Figure::exact(started.elapsed().as_secs_f64() * 1000.0);
    agent.wait_until_ready();
    let idle_memory = Figure::exact(machine::resident_mib(agent.pid())?);

    dataset::register(&agent);
    let (health, keys) = (dataset::verified_health(&agent), dataset::verified_keys(&agent));
    dataset::verify_dns(&agent);
    let target = Target::of(&agent, None);
    let own = [agent.pid()];
    let health_reads = per_cpu_second(&own, || load.http_reads(&target, &health))?;
    let kv_reads = per_cpu_second(&own, || load.http_reads(&target, &keys))?;
    let dns_a = per_cpu_second(&own, || load.dns(agent.dns_addr(), "A"))?;
    let dns_srv = per_cpu_second(&own, || load.dns(agent.dns_addr(), "SRV"))?;
    // Before the writes, of which the faster server stores more.
    let loaded_memory = Figure::exact(machine::resident_mib(agent.pid())?);
    let client_reads = through_client(binary, &agent, cores, load)?;
    let reads = || per_cpu_second(&own, || load.changing_reads(&target, &health));
    let changing_reads = changes::while_checks_change(&agent, reads)?;
    dataset::verified_health(&agent);
    let last_watcher = changes::to_last_watcher(&agent)?;
    let writes = load.durable_writes(&mut agent)?;

    Ok(Figures {
        health,
        keys,
        health_reads,
        changing_reads,
        client_reads,
        last_watcher,
        kv_reads,
        dns_a,
        dns_srv,
        writes,
        idle_memory,
        loaded_memory,
        first_write,
    })
}

/// The client agent shares the server's core.
fn through_client(binary: &Path, server: &Agent, cores: &Cores, load: &Load) -> Result<Figure> {
    let client = Agent::client(binary).named("client").joining(&[server.gossip_addr()]);
    let mut client =
        client.wrapped_in(&["taskset", "--cpu-list", &cores.server.to_string()]).start();
    let (target, health) = (Target::of(&client, None), dataset::verified_health(&client));
    let figure =
        per_cpu_second(&[server.pid(), client.pid()], || load.http_reads(&target, &health));
    client.cli(&["leave"]).ok();
    client.wait_for_exit();
    figure
}
