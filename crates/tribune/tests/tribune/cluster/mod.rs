//! Datacenters of real agents. A cluster is costly, so each serves several related checks.
//!
//! A loaded machine can cause an election, or a brief false death, at any point in any of them.

mod failover;
mod members;
mod outage;
mod refusals;
mod requests;
mod servers;
mod tls;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use tribune_testkit::{Agent, Cluster, ClusterSetup, Http, Setup, Value, eventually};

use crate::TRIBUNE;
use crate::fixtures::{column, text};

/// So that no request fails just because the machine is slow.
const PATIENT: &str = r#"performance { rpc_hold_timeout = "50s" }"#;
const QUICK_PROMOTION: &str = r#"autopilot { server_stabilization_time = "500ms" }"#;

fn cluster(servers: usize, clients: usize) -> ClusterSetup {
    Cluster::of(TRIBUNE, servers, clients).hcl(PATIENT)
}

fn client(cluster: &Cluster, name: &str) -> Setup {
    Agent::client(TRIBUNE).named(name).joining(&cluster.seeds()).hcl(PATIENT)
}

#[track_caller]
fn member(agent: &Http, name: &str) -> Value {
    let members = agent.get("/v1/agent/members").ok().json();
    let found = members.as_array().expect("a list").iter().find(|it| it["Name"] == name);
    found.cloned().unwrap_or_default()
}

#[track_caller]
fn standing(agent: &Http, name: &str) -> &'static str {
    let status = member(agent, name)["Status"].as_u64().unwrap_or(0);
    ["unlisted", "alive", "leaving", "left", "failed"][status as usize]
}

#[track_caller]
fn nodes(agent: &Http) -> Vec<String> {
    column(agent.get("/v1/catalog/nodes"), "/Node")
}

/// Raft's members by name, with learners in brackets.
#[track_caller]
fn peers(agent: &Http) -> String {
    let raft = agent.get("/v1/operator/raft/configuration").ok().json();
    let name = |peer: &Value| match peer["Voter"] == true {
        true => text(&peer["Node"]),
        false => format!("({})", text(&peer["Node"])),
    };
    raft["Servers"].as_array().expect("a list").iter().map(name).collect::<Vec<_>>().join(" ")
}

/// Waits until the agent's own copy, or that of a client's server, has the value.
#[track_caller]
fn wait_for_copy(agent: &Http, key: &str, value: &str) {
    eventually(|| agent.get(&format!("/v1/kv/{key}?stale&raw")).text() == value);
}

/// Threads that create keys and read them back until told to stop. Every request must succeed, and
/// a write that was applied twice would be declined.
struct Load {
    stop: Arc<AtomicBool>,
    written: Arc<AtomicUsize>,
    threads: Vec<JoinHandle<()>>,
}

impl Load {
    fn through(agent: &Http) -> Self {
        let (stop, written) = (Arc::<AtomicBool>::default(), Arc::<AtomicUsize>::default());
        let spawn = |mode: &'static str| {
            let (agent, stop, written) = (agent.clone(), stop.clone(), written.clone());
            thread::spawn(move || {
                for n in (0..).take_while(|_| !stop.load(Relaxed)) {
                    let key = format!("/v1/kv/load/{mode}/{n}");
                    assert_eq!(agent.put(&format!("{key}?cas=0"), "x").ok().json(), true, "{key}");
                    let read = agent.get(&format!("{key}?{mode}"));
                    assert!(
                        read.status == 200 || (mode, read.status) == ("stale", 404),
                        "{read:?}"
                    );
                    written.fetch_add(1, Relaxed);
                }
            })
        };
        let threads = ["consistent", "stale"].map(spawn).into();
        Self { stop, written, threads }
    }

    #[track_caller]
    fn wait_for_progress(&self) {
        let goal = self.written.load(Relaxed) + 6;
        let has_failed = || self.threads.iter().any(JoinHandle::is_finished);
        eventually(|| self.written.load(Relaxed) >= goal || has_failed());
        assert!(!has_failed(), "a request failed");
    }

    /// Stops, and checks that every acknowledged write is there.
    #[track_caller]
    fn finish(mut self, agent: &Http) {
        self.stop.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| thread.join().expect("no request to fail"));
        let keys = agent.get("/v1/kv/load/?keys&consistent").ok().json();
        assert_eq!(keys.as_array().map(Vec::len), Some(self.written.load(Relaxed)));
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}
