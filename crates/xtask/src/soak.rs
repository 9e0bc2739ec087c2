//! A cluster under churn and faults for a long time, to see that nothing grows.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use tribune_testkit::{Agent, Cluster, Http, Signal, json};

use crate::bench::machine;
use crate::workspace::{self, Profile};

/// Names are used again, since a deletion is remembered for up to half an hour.
const NAMES: u64 = 2000;
const ROUND_PAUSE: Duration = Duration::from_millis(20);
const FAULT_INTERVAL: Duration = Duration::from_secs(15);
const FAULT_LENGTH: Duration = Duration::from_secs(3);
/// What is measured, and by how much its mean may rise. It depends a little on which server leads.
const GAUGES: [(&str, f64); 3] = [("memory (MiB)", 2.0), ("disk (MiB)", 4.0), ("descriptors", 4.0)];

#[derive(Args)]
pub struct Options {
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(2..))]
    minutes: u64,
    /// Run this binary instead of a fresh release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// Returns whether the last quarter's means are those of the second, on the agents never restarted.
pub fn run(options: &Options) -> Result<bool> {
    let binary = workspace::tribune(options.binary.as_deref(), Profile::Release)?;
    let keep_votes =
        |server: tribune_testkit::Setup| server.hcl("autopilot { cleanup_dead_servers = false }");
    let mut cluster = Cluster::of(binary, 3, 2).servers(keep_votes).start();
    let (start, length) = (Instant::now(), Duration::from_secs(60 * options.minutes));
    let (succeeded, mut samples) = (AtomicU64::new(0), Vec::new());
    let apis =
        Vec::from_iter(cluster.agents().map(|agent| (Http::clone(agent), agent.http_addr())));
    thread::scope(|scope| {
        for (http, address) in &apis {
            let succeeded = &succeeded;
            scope.spawn(move || {
                for round in (0..).take_while(|_| start.elapsed() < length) {
                    succeeded.fetch_add(
                        churn(http, *address, round).is_some().into(),
                        Ordering::Relaxed,
                    );
                    thread::sleep(ROUND_PAUSE);
                }
            });
        }
        for fault in (0..).take_while(|_| start.elapsed() < length) {
            thread::sleep(FAULT_INTERVAL - FAULT_LENGTH);
            samples.push(survivors(&cluster).map(gauges).collect::<Result<Vec<_>>>()?);
            disturb(&mut cluster, fault);
        }
        anyhow::Ok(())
    })?;
    cluster.wait_until_formed();

    let (rounds, quarter) = (succeeded.into_inner(), samples.len() / 4);
    println!("{rounds} rounds of churn succeeded, through {} faults", samples.len());
    let mut is_flat = rounds > 60 * options.minutes;
    for (position, agent) in survivors(&cluster).enumerate() {
        for (gauge, (name, slack)) in GAUGES.into_iter().enumerate() {
            let means = [0, 1, 2, 3].map(|nth| {
                let within = &samples[nth * quarter..][..quarter];
                within.iter().map(|it| it[position][gauge]).sum::<f64>() / quarter as f64
            });
            let holds = means[3] <= means[1] + slack;
            let verdict = if holds { "ok  " } else { "FAIL" };
            println!("{verdict} {} {name}, by quarter: {means:.1?}", agent.name());
            is_flat &= holds;
        }
    }
    Ok(is_flat)
}

fn survivors(cluster: &Cluster) -> impl Iterator<Item = &Agent> {
    cluster.servers[1..].iter().chain(&cluster.clients[1..])
}

fn disturb(cluster: &mut Cluster, fault: usize) {
    let leader = cluster.leader();
    let victim = match fault % 3 {
        0 => &mut cluster.servers[0],
        1 => &mut cluster.clients[0],
        _ => {
            cluster.servers[leader].freeze();
            thread::sleep(FAULT_LENGTH);
            return cluster.servers[leader].signal(Signal::SIGCONT);
        }
    };
    victim.kill();
    thread::sleep(FAULT_LENGTH);
    victim.respawn();
}

/// `None` if any step failed, as some must under faults.
fn churn(http: &Http, address: std::net::SocketAddr, round: u64) -> Option<()> {
    let (name, old) = (round % NAMES, (round + NAMES - 20) % NAMES);
    let send = |method, path: String, body: String| {
        http.request(method, &format!("/v1/{path}"))
            .body(body)
            .try_send()
            .ok()
            .filter(|it| it.status < 500)
    };
    // A watcher that hangs up without its answer.
    let watch = format!(
        "GET /v1/health/service/svc-{name}?index=99999999999 HTTP/1.1\r\nHost: soak\r\n\r\n"
    );
    let mut watcher = TcpStream::connect(address).ok()?;
    watcher.write_all(watch.as_bytes()).ok()?;

    let service = json!({"Name": format!("svc-{name}"), "Check": {"TTL": "10s", "DeregisterCriticalServiceAfter": "1m"}});
    send("PUT", "agent/service/register".into(), service.to_string())?;
    send("PUT", format!("agent/check/pass/service:svc-{name}?note={round}"), String::new())?;
    send("PUT", format!("agent/service/deregister/svc-{old}"), String::new())?;
    let session = send(
        "PUT",
        "session/create".into(),
        json!({"TTL": "10s", "Behavior": "delete", "LockDelay": "1ms"}).to_string(),
    )?;
    let session = session.json()["ID"].as_str()?.to_owned();
    send("PUT", format!("kv/soak/{name}?acquire={session}"), "v".repeat(2000))?;
    send("GET", format!("health/service/svc-{name}?filter=Service.Port!={round}"), String::new())?;
    send("PUT", format!("session/destroy/{session}"), String::new()).map(drop)
}

fn gauges(agent: &Agent) -> Result<[f64; 3]> {
    let descriptors = machine::descriptors(agent.pid())?;
    let disk = size(&agent.path("data")) as f64 / f64::from(1 << 20);
    Ok([machine::resident_mib(agent.pid())?, disk, descriptors as f64])
}

/// Files come and go meanwhile.
fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}
