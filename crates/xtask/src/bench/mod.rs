//! tribune and Consul under the same load: one on-disk server on one core, the load on another;
//! a cluster that loses its members; the built-in sidecar beside Envoy; and catalog sync.

mod acl;
mod ceiling;
mod changes;
mod cluster;
mod dataset;
mod figures;
mod fleet;
mod half_open;
mod load;
pub mod machine;
mod overload;
mod report;
mod scale;
mod sidecar;
mod single;
mod streams;
mod sync;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use tempfile::TempDir;
use tribune_testkit::{Agent, Cluster, ClusterSetup, Setup};

use self::figures::Figure;
use self::load::{Load, Work};
use self::machine::Cores;
use crate::tools;
use crate::workspace::{self, Profile};

/// Every load comes from one address.
const MANY_CONNECTIONS: &str = "limits { http_max_conns_per_client = 20000 }";

#[derive(Args)]
pub struct Options {
    /// Measure only these programs or figures, such as `cluster` or `tribune,failover`
    #[arg(long, value_delimiter = ',', value_name = "PARTS")]
    only: Vec<Part>,
    /// How long each load lasts; that for elections lasts six times as long
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Measure this binary instead of a fresh release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// What `--only` can name.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Tribune,
    Consul,
    /// The figures of a single server
    Single,
    /// One server at 200,000 instances
    Scale,
    /// A thousand proxies on one server
    Streams,
    /// A hundred client agents
    Fleet,
    /// More writes than a cluster can take, and readers that stall
    Overload,
    /// Connections whose other ends vanish
    HalfOpen,
    /// The built-in sidecar, beside Envoy
    Sidecar,
    /// Catalog sync, on a real Kubernetes; it needs root
    Sync,
    /// The four that follow
    Cluster,
    /// The pause in writes when the leader is killed
    Failover,
    /// The time until a killed node is seen as failed
    Detection,
    /// Requests that fail in a rolling restart
    Restart,
    /// Elections under full write load
    Elections,
}

impl Part {
    const OF_CLUSTER: [Self; 4] = [Self::Failover, Self::Detection, Self::Restart, Self::Elections];

    /// Programs and figures are chosen separately: naming none of a sort means all of it.
    fn is_among(self, only: &[Self]) -> bool {
        let is_program = |part: &Self| matches!(part, Self::Tribune | Self::Consul);
        only.contains(&self)
            || (only.contains(&Self::Cluster) && Self::OF_CLUSTER.contains(&self))
            || only.iter().all(|part| is_program(part) != is_program(&self))
    }
}

/// Returns whether every reply was right and every target met.
pub fn run(options: &Options) -> Result<bool> {
    let wanted = |part: Part| part.is_among(&options.only);
    let build = || workspace::tribune(options.binary.as_deref(), Profile::Release);
    let tribune = wanted(Part::Tribune).then(build).transpose()?;
    let consul = wanted(Part::Consul).then(tools::consul).transpose()?;
    let (tribune, consul) = (tribune.as_deref(), consul.as_deref());
    let load = Load::install(options.seconds)?;

    let mut reports = Vec::new();
    // First, while this process and all that it starts may still use every core.
    if Part::OF_CLUSTER.into_iter().any(wanted) {
        let measure = |binary| cluster::measure(binary, &load, wanted);
        let (ours, theirs) = (tribune.map(measure).transpose()?, consul.map(measure).transpose()?);
        reports.push(report::compare_clusters(ours.as_ref(), theirs.as_ref()));
    }
    if let Some(binary) = tribune.filter(|_| wanted(Part::Sync)) {
        reports.push(report::judge_sync(&sync::measure(binary)?));
    }
    if let Some(binary) = tribune.filter(|_| wanted(Part::Fleet)) {
        reports.push(report::judge("100 client agents", &fleet::measure(binary)?));
    }
    machine::raise_open_file_limit()?;
    if let Some(binary) = tribune.filter(|_| wanted(Part::Overload)) {
        reports.push(report::judge("Overload", &overload::measure(binary, &load)?));
    }
    if let Some(binary) = tribune.filter(|_| wanted(Part::HalfOpen)) {
        reports.push(report::judge("Half-open connections", &half_open::measure(binary)?));
    }
    let cores = Cores::divide()?;
    if let Some(binary) = tribune.filter(|_| wanted(Part::Scale)) {
        reports.push(report::judge("At 200,000 instances", &scale::measure(binary, &cores)?));
    }
    if let Some(binary) = tribune.filter(|_| wanted(Part::Streams)) {
        reports.push(report::judge("1,000 proxies", &[streams::measure(binary, &cores)?]));
    }
    if let Some(binary) = tribune.filter(|_| wanted(Part::Sidecar)) {
        let measure = |envoy| sidecar::measure(binary, envoy, &cores, &load);
        let envoy = tools::envoy()?;
        reports.push(report::compare_sidecars(&measure(None)?, &measure(Some(&envoy))?));
    }
    if wanted(Part::Single) {
        let measure = |binary| single::measure(binary, &cores, &load);
        let (ours, theirs) = (tribune.map(measure).transpose()?, consul.map(measure).transpose()?);
        reports.insert(0, report::compare(ours.as_ref(), theirs.as_ref()));
        if let Some((binary, ours)) = tribune.zip(ours) {
            let [on, off] = acl::health_reads(binary, &cores, &load)?;
            reports.insert(1, report::compare_acls(on, off));
            let ceilings = ceiling::measure(&ours.health, &ours.keys, &cores, &load)?;
            reports.insert(1, report::compare_ceilings(&ours, &ceilings));
        }
    }
    let (tables, problems): (Vec<_>, Vec<_>) = reports.into_iter().unzip();
    let (seconds, longer) = (options.seconds, options.seconds * cluster::ELECTION_LOADS);
    println!("{}", tables.join("\n"));
    println!("{}; {seconds} s of each load, and {longer} s for elections.", machine::describe()?);
    let problems = problems.concat();
    for problem in &problems {
        println!("FAIL {problem}");
    }
    Ok(problems.is_empty())
}

/// Not under /tmp, which is often memory, where a flush costs nothing.
fn data_dir() -> Result<TempDir> {
    let target = workspace::path("target");
    fs::create_dir_all(&target)?;
    Ok(tempfile::tempdir_in(target)?)
}

/// Three servers, each with a directory under `data`.
fn cluster_in(binary: &Path, clients: usize, data: &TempDir) -> ClusterSetup {
    let mut number = 0;
    Cluster::of(binary, 3, clients).servers(|server| {
        number += 1;
        server.flag(format!("-data-dir={}/{number}", data.path().display()))
    })
}

fn server(binary: &Path, cores: &Cores, data: &Path) -> Setup {
    Agent::bare(binary)
        .wrapped_in(&["taskset", "--cpu-list", &cores.server.to_string()])
        .flag("-server")
        .flag("-bootstrap-expect=1")
        .flag(format!("-data-dir={}", data.display()))
        // Consul's advice for production; its default takes five times as long to elect.
        .hcl("performance { raft_multiplier = 1 }")
        .hcl(MANY_CONNECTIONS)
}

/// Of all these processes together.
fn per_cpu_second(processes: &[u32], run: impl FnOnce() -> Result<Work>) -> Result<Figure> {
    let used = || processes.iter().map(|pid| machine::cpu_seconds(*pid)).sum::<Result<f64>>();
    let before = used()?;
    let work = run()?;
    Ok(work.per(used()? - before))
}

#[cfg(test)]
mod tests {
    use super::Part::*;

    #[test]
    fn only_narrows_programs_and_figures_separately() {
        let chosen =
            |only: &[_]| [Tribune, Consul, Single, Failover, Restart].map(|p| p.is_among(only));
        assert_eq!(chosen(&[]), [true; 5]);
        assert_eq!(chosen(&[Consul]), [false, true, true, true, true]);
        assert_eq!(chosen(&[Cluster]), [true, true, false, true, true]);
        assert_eq!(chosen(&[Tribune, Restart]), [true, false, false, false, true]);
    }
}
