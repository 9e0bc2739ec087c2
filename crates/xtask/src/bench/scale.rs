//! One server at 10,000 nodes and 200,000 instances, beside one at a tenth of that.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tribune_testkit::{Agent, Http, Value, json};

use super::dataset::check;
use super::machine::{self, Cores};
use super::report::Limited;
use super::{changes, data_dir, server};

const NODES: usize = 10_000;
const PER_NODE: usize = 20;
const PER_SERVICE: usize = 20;
const WATCHES: usize = 10_000;
const OPERATIONS_PER_TXN: usize = 120;
const WRITERS: usize = 8;
const SAMPLES: usize = 3000;
const WIDE_INSTANCES_READ: usize = 500_000;
/// As long as the longest of the leader's usual intervals.
const REST: Duration = Duration::from_secs(15);

/// Of the server's time, in microseconds.
struct Costs {
    write: f64,
    read: f64,
    wake_up: f64,
    /// Of a write and a read of a service that is on every second node.
    per_instance: f64,
}

pub fn measure(binary: &Path, cores: &Cores) -> Result<Vec<Limited>> {
    eprintln!("Measuring {} at scale", binary.display());
    let start = |nodes: usize| {
        let data = data_dir()?;
        let agent = server(binary, cores, data.path()).start();
        let instances =
            (0..nodes * PER_NODE).map(|n| (format!("svc-{}", n / PER_SERVICE), n % nodes));
        register(&agent, nodes, instances.collect());
        anyhow::Ok((agent, data))
    };
    let small = costs(&start(NODES / 10)?.0, NODES / 10)?;
    let (mut agent, _data) = start(NODES)?;
    let large = costs(&agent, NODES)?;
    let stall = slowest_write(&agent, || {
        drop(agent.request("GET", "/v1/snapshot").unhurried().send().ok())
    });

    let at_rest =
        || anyhow::Ok(cost(&agent, 1, |_| thread::sleep(REST))? / 1e3 / REST.as_secs_f64());
    let unwatched = at_rest()?;
    let mut watchers = changes::connect(&agent, WATCHES)?;
    changes::park(&agent, &mut watchers, |n| format!("/v1/health/service/svc-{n}?passing"))?;
    let watched = at_rest()?;
    let memory = machine::peak_mib(agent.pid())?;
    drop(watchers);

    agent.kill();
    let restart = Instant::now();
    agent.restart();
    let instances = agent.get("/v1/health/service/wide").ok().json().as_array().map(Vec::len);
    assert_eq!(instances, Some(NODES / 2));
    Ok(vec![
        ("Peak resident memory (MiB)", memory, 1024.0),
        ("Restart after `kill -9` (ms)", restart.elapsed().as_secs_f64() * 1e3, 5000.0),
        ("Slowest write during a snapshot (ms)", stall.as_secs_f64() * 1e3, 100.0),
        (
            "CPU of a write, as a percentage of that at a tenth the size",
            100.0 * large.write / small.write,
            200.0,
        ),
        ("Of a first read", 100.0 * large.read / small.read, 200.0),
        ("Of a write and the watch that it wakes", 100.0 * large.wake_up / small.wake_up, 200.0),
        (
            "Of a write and a read of 5,000 instances, for each instance",
            100.0 * large.per_instance / small.per_instance,
            200.0,
        ),
        ("CPU at rest (ms a second)", unwatched, 20.0),
        ("What 10,000 open watches add to that", (watched - unwatched).max(0.0), 3.0),
    ])
}

/// Each instance is a service's name and its node's number.
fn register(http: &Http, nodes: usize, instances: Vec<(String, usize)>) {
    let node = |n| {
        let node = json!({"Node": format!("node-{n}"), "Address": format!("127.1.{}.{}", n / 250, n % 250 + 1)});
        json!({"Node": {"Verb": "set", "Node": node}})
    };
    let instance = |(name, node): &(String, usize)| {
        let service = json!({"ID": name, "Service": name, "Port": 8080, "Tags": ["v1"]});
        [
            json!({"Service": {"Verb": "set", "Node": format!("node-{node}"), "Service": service}}),
            json!({"Check": {"Verb": "set", "Check": check(name, *node, "")}}),
        ]
    };
    for operations in Vec::from_iter((0..nodes).map(node)).chunks(OPERATIONS_PER_TXN) {
        http.put("/v1/txn", Value::from(operations)).ok();
    }
    thread::scope(|scope| {
        for share in instances.chunks(instances.len().div_ceil(WRITERS)) {
            scope.spawn(move || {
                for some in share.chunks(OPERATIONS_PER_TXN / 2) {
                    http.put("/v1/txn", Value::from_iter(some.iter().flat_map(instance))).ok();
                }
            });
        }
    });
}

fn change(http: &Http, service: &str, node: usize, mark: &str) {
    let check = check(service, node, &format!("{mark}{node}"));
    http.put("/v1/txn", json!([{"Check": {"Verb": "set", "Check": check}}])).ok();
}

fn cost(agent: &Agent, samples: usize, sample: impl FnMut(usize)) -> Result<f64> {
    machine::wait_until_idle(agent.pid())?;
    let before = machine::cpu_seconds(agent.pid())?;
    (0..samples).for_each(sample);
    Ok((machine::cpu_seconds(agent.pid())? - before) * 1e6 / samples as f64)
}

fn costs(agent: &Agent, nodes: usize) -> Result<Costs> {
    let services = nodes * PER_NODE / PER_SERVICE;
    let service = |n: usize| format!("svc-{}", n % services);
    let write = |n: usize, mark: &str| {
        change(agent, &service(n), n % services * PER_SERVICE % nodes, &format!("{mark}{n}"))
    };
    let path = |n: usize| format!("/v1/health/service/{}?passing", service(n));
    Ok(Costs {
        // Each service once, so that no answer has been computed before.
        read: cost(agent, services.min(SAMPLES), |n| drop(agent.get(&path(n)).ok()))?,
        write: cost(agent, SAMPLES, |n| write(n, "write"))?,
        wake_up: cost(agent, SAMPLES, |n| {
            let watch = agent.watch(&path(n));
            write(n, "wake");
            watch.wait().ok().mentions(&format!("wake{n}"));
        })?,
        per_instance: cost_per_instance(agent, nodes / 2)?,
    })
}

fn cost_per_instance(agent: &Agent, instances: usize) -> Result<f64> {
    register(agent, 0, (0..instances).map(|node| ("wide".into(), node)).collect());
    let whole = cost(agent, WIDE_INSTANCES_READ / instances, |n| {
        change(agent, "wide", n % instances, &n.to_string());
        agent.get("/v1/health/service/wide").ok();
    })?;
    Ok(whole / instances as f64)
}

fn slowest_write(http: &Http, meanwhile: impl FnOnce()) -> Duration {
    let done = AtomicBool::new(false);
    let write = |n: usize| {
        let start = Instant::now();
        http.put("/v1/kv/meanwhile", n.to_string()).ok();
        start.elapsed()
    };
    thread::scope(|scope| {
        let writer =
            scope.spawn(|| (0..).take_while(|_| !done.load(Ordering::Relaxed)).map(write).max());
        meanwhile();
        done.store(true, Ordering::Relaxed);
        writer.join().ok().flatten().unwrap_or(Duration::MAX)
    })
}
