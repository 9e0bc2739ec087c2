//! What failures cost in a cluster of three servers and two clients, which share all cores.

use std::panic::resume_unwind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tribune_testkit::{Agent, Cluster, Http, Signal, eventually, eventually_some};

use super::figures::{ClusterFigures, Figure};
use super::load::Load;
use super::{Part, cluster_in, data_dir};

const LEADER_KILLS: usize = 5;
const NODE_KILLS: usize = 3;
/// How many rounds of requests are answered before and after each failure.
const STEADY_ROUNDS: usize = 50;
const ROUND_INTERVAL: Duration = Duration::from_millis(2);
/// The load under which elections are counted lasts this many times as long as the others.
pub const ELECTION_LOADS: u32 = 6;

pub fn measure(
    binary: &Path,
    load: &Load,
    wanted: impl Fn(Part) -> bool,
) -> Result<ClusterFigures> {
    eprintln!("Measuring a cluster of {}", binary.display());
    let data = data_dir()?;
    let mut cluster = cluster_in(binary, 2, &data)
        .hcl("retry_interval = \"200ms\"")
        // A server that is away for seconds keeps its vote, so every failure is one of three.
        .servers(|server| server.hcl("autopilot { cleanup_dead_servers = false }"))
        .start();
    let write_pause = wanted(Part::Failover).then(|| write_pause(&mut cluster));
    let detection = wanted(Part::Detection).then(|| detection(&mut cluster));
    let failed_requests = wanted(Part::Restart).then(|| rolling_restart(&mut cluster));
    // Last, since the faster server is left with more to load when it starts.
    let loaded = wanted(Part::Elections).then(|| elections(&cluster, load)).transpose()?;
    let (elections, writes) = loaded.unzip();
    Ok(ClusterFigures { write_pause, detection, failed_requests, elections, writes })
}

/// The longest time between two acknowledged writes through a client, around `kill -9`.
fn write_pause(cluster: &mut Cluster) -> Figure {
    median_ms("pauses in writes", LEADER_KILLS, || {
        let leader = cluster.leader();
        let client = Http::clone(&cluster.clients[0]);
        let rounds = during(
            |n| write(&client, n),
            |steady| {
                cluster.servers[leader].kill();
                steady();
            },
        );
        bring_back(cluster, leader);
        longest_gap(&rounds)
    })
}

/// From `kill -9` of a client until its `serfHealth` is critical, as the other client reads it.
fn detection(cluster: &mut Cluster) -> Figure {
    median_ms("times to notice", NODE_KILLS, || {
        let path = format!("/v1/health/node/{}", cluster.clients[1].name());
        let killed = Instant::now();
        cluster.clients[1].kill();
        eventually(|| cluster.clients[0].get(&path).ok().json()[0]["Status"] == "critical");
        let noticed = killed.elapsed();
        cluster.clients[1].respawn();
        wait_until_whole(cluster);
        noticed
    })
}

/// Writes and reads through a client, while each server in turn gets SIGTERM and starts again.
fn rolling_restart(cluster: &mut Cluster) -> Figure {
    let client = Http::clone(&cluster.clients[0]);
    let failed = AtomicUsize::new(0);
    let round = |n: usize| {
        let written = write(&client, n);
        let read = |mode| answer(&client, "GET", &format!("/v1/kv/round?raw{mode}"), "");
        let is_right =
            |value: Option<String>| value.is_some_and(|v| !written || v == n.to_string());
        let results = [written, is_right(read("&consistent")), read("").is_some()];
        let failures = results.iter().filter(|ok| !**ok).count();
        failed.fetch_add(failures, Ordering::Relaxed);
        failures == 0
    };
    during(round, |steady| {
        // The leader goes first, so that at least one restart is a leader's.
        let leader = cluster.leader();
        for position in (0..cluster.servers.len()).cycle().skip(leader).take(cluster.servers.len())
        {
            cluster.servers[position].signal(Signal::SIGTERM);
            cluster.servers[position].wait_for_exit();
            steady();
            bring_back(cluster, position);
        }
        steady();
    });
    Figure::exact(failed.into_inner() as f64)
}

/// How far the Raft term rises while the leader takes all the writes that it can, and their rate.
fn elections(cluster: &Cluster, load: &Load) -> Result<(Figure, Figure)> {
    let before = latest_term(cluster)?;
    let work = load.writes(&cluster.servers[cluster.leader()], ELECTION_LOADS)?;
    let rate = work.per(work.seconds);
    // No election under no load would mean nothing.
    let value = if rate.value > 0.0 { f64::from(latest_term(cluster)? - before) } else { f64::NAN };
    Ok((Figure::exact(value), rate))
}

pub fn latest_term(cluster: &Cluster) -> Result<u32> {
    cluster.servers.iter().try_fold(0, |latest, server| Ok(term(server)?.max(latest)))
}

fn term(server: &Agent) -> Result<u32> {
    let stats = server.get("/v1/agent/self").ok().json();
    Ok(stats["Stats"]["raft"]["term"].as_str().context("no Raft term")?.parse()?)
}

/// Plays one round after another while `disturb` runs, and returns when each one that succeeded
/// ended. `disturb` gets a function that waits until rounds succeed steadily.
fn during(round: impl Fn(usize) -> bool + Sync, disturb: impl FnOnce(&dyn Fn())) -> Vec<Instant> {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        // Also if `disturb` panics, or the scope would wait for ever.
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (done, succeeded) = (AtomicBool::new(false), AtomicUsize::new(0));
    let steady = || {
        let goal = succeeded.load(Ordering::Relaxed) + STEADY_ROUNDS;
        eventually(|| succeeded.load(Ordering::Relaxed) >= goal);
    };
    thread::scope(|scope| {
        let player = scope.spawn(|| {
            let mut ends = Vec::new();
            for n in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
                if round(n) {
                    ends.push(Instant::now());
                    succeeded.fetch_add(1, Ordering::Relaxed);
                }
                thread::sleep(ROUND_INTERVAL);
            }
            ends
        });
        let done = Done(&done);
        steady();
        disturb(&steady);
        drop(done);
        player.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

fn write(agent: &Http, n: usize) -> bool {
    answer(agent, "PUT", "/v1/kv/round", &n.to_string()).is_some_and(|text| text.trim() == "true")
}

fn answer(agent: &Http, method: &str, path: &str, body: &str) -> Option<String> {
    let reply = agent.request(method, path).body(body).try_send().ok()?;
    (reply.status == 200).then(|| reply.text())
}

/// Starts a server again, and waits until it has caught up.
fn bring_back(cluster: &mut Cluster, position: usize) {
    cluster.servers[position].respawn();
    let marker = cluster.servers[position].pid().to_string();
    eventually_some(|| answer(&cluster.clients[0], "PUT", "/v1/kv/marker", &marker));
    let copy = || answer(&cluster.servers[position], "GET", "/v1/kv/marker?raw&stale", "");
    eventually(|| copy().as_ref() == Some(&marker));
    wait_until_whole(cluster);
}

/// Waits until every agent also lists every other as alive.
fn wait_until_whole(cluster: &Cluster) {
    cluster.wait_until_formed();
    let sees_all = |agent: &Agent| {
        let members = agent.get("/v1/agent/members").ok().json();
        let alive = members.as_array().into_iter().flatten().filter(|m| m["Status"] == 1);
        alive.count() == cluster.agents().count()
    };
    eventually(|| cluster.agents().all(sees_all));
}

fn longest_gap(times: &[Instant]) -> Duration {
    times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default()
}

fn median_ms(what: &str, samples: usize, sample: impl FnMut() -> Duration) -> Figure {
    let mut times: Vec<_> = std::iter::repeat_with(sample).take(samples).collect();
    times.sort();
    eprintln!("  {what}: {times:.2?}");
    Figure::exact(times[samples / 2].as_secs_f64() * 1000.0)
}
