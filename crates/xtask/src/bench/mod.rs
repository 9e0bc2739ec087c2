//! tribune and Consul under the same load: one on-disk server on one core, the load on another.

mod dataset;
mod load;
mod machine;
mod report;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tribune_testkit::{Agent, eventually};

use self::load::{Load, Work};
use self::machine::Cores;
use self::report::{Figure, Figures};
use crate::tools;
use crate::workspace::{self, Profile};

#[derive(Args)]
pub struct Options {
    /// Measure one server, and compare nothing
    #[arg(long)]
    only: Option<Server>,
    /// How long each load lasts
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Measure this binary instead of a fresh release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Server {
    Tribune,
    Consul,
}

/// Returns whether every reply was right and every target met.
pub fn run(options: &Options) -> Result<bool> {
    let wanted = |server| options.only.is_none_or(|only| only == server);
    let build = || workspace::tribune(options.binary.as_deref(), Profile::Release);
    let tribune = wanted(Server::Tribune).then(build).transpose()?;
    let consul = wanted(Server::Consul).then(tools::consul).transpose()?;
    let load = Load::install(options.seconds)?;
    let cores = Cores::divide()?;

    let measure = |binary: PathBuf| measure(&binary, &cores, &load);
    let (tribune, consul) = (tribune.map(measure).transpose()?, consul.map(measure).transpose()?);
    let (table, problems) = report::compare(tribune.as_ref(), consul.as_ref());
    println!("{table}\n{}; {} s of each load.", machine::describe()?, options.seconds);
    for problem in &problems {
        println!("FAIL {problem}");
    }
    Ok(problems.is_empty())
}

fn measure(binary: &Path, cores: &Cores, load: &Load) -> Result<Figures> {
    eprintln!("Measuring {}", binary.display());
    // Not under /tmp, which is often memory, where a flush costs nothing.
    let target = workspace::path("target");
    fs::create_dir_all(&target)?;
    let data = tempfile::tempdir_in(target)?;
    let setup = Agent::bare(binary)
        .wrapped_in(&["taskset", "--cpu-list", &cores.server.to_string()])
        .flag("-server")
        .flag("-bootstrap-expect=1")
        .flag(format!("-data-dir={}", data.path().display()))
        // Consul's advice for production; its default takes five times as long to elect.
        .hcl("performance { raft_multiplier = 1 }");

    let started = Instant::now();
    let mut agent = setup.spawn();
    let write = || agent.request("PUT", "/v1/kv/first").body("write").try_send();
    eventually(|| write().is_ok_and(|reply| reply.text().trim() == "true"));
    let first_write = Figure::exact(started.elapsed().as_secs_f64() * 1000.0);
    agent.wait_until_ready();
    let idle_memory = Figure::exact(machine::resident_mib(agent.pid())?);

    dataset::register(&agent);
    let per_cpu_second = |run: &dyn Fn() -> Result<Work>| -> Result<Figure> {
        let before = machine::cpu_seconds(agent.pid())?;
        let work = run()?;
        Ok(work.per(machine::cpu_seconds(agent.pid())? - before))
    };
    let (health, keys) = (dataset::verified_health(&agent), dataset::verified_keys(&agent));
    dataset::verify_dns(&agent);
    let health_reads = per_cpu_second(&|| load.http_reads(&agent, &health))?;
    let kv_reads = per_cpu_second(&|| load.http_reads(&agent, &keys))?;
    let dns_a = per_cpu_second(&|| load.dns(&agent, "A"))?;
    let dns_srv = per_cpu_second(&|| load.dns(&agent, "SRV"))?;
    // Before the writes, of which the faster server stores more.
    let loaded_memory = Figure::exact(machine::resident_mib(agent.pid())?);
    let writes = load.durable_writes(&mut agent)?;

    Ok(Figures {
        health_reads,
        kv_reads,
        dns_a,
        dns_srv,
        writes,
        idle_memory,
        loaded_memory,
        first_write,
    })
}
