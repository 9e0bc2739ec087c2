//! The release build, with its functions in the order of their use.
//!
//! The kernel maps a program 64 KiB at a time, and an agent runs a tenth of this one's functions.
//! As the compiler leaves them, those are spread over half of the file. So the program is built,
//! watched in each of its roles, and linked again with what each role runs side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tribune_testkit::{Agent, Http, Port, Process, Setup, Signal, eventually, json};

use crate::tools::{self, stdout_of};
use crate::workspace;

/// No role handles it, so the code that shuts down is not taken for code that runs.
const ABRUPT_END: Signal = Signal::SIGALRM;

pub fn build() -> Result<PathBuf> {
    let unordered = workspace::executable(&["build", "--release"], &[])?;
    eprintln!("Watching which functions run");
    let tracer =
        Tracer { valgrind: tools::debian("valgrind", "valgrind")?, output: tempfile::tempdir()? };
    let roles = [idle_server, cluster_at_work, sidecar].map(|role| role(&unordered, &tracer));
    let list = unordered.with_file_name("function-order.txt");
    fs::write(&list, order(&roles.into_iter().collect::<Result<Vec<_>>>()?).join("\n"))?;

    // Rust brings lld along, but does not use it on every machine.
    let libraries = stdout_of(Command::new("rustc").args(["--print", "target-libdir"]))?;
    let flags = [
        format!("-B{}/../bin/gcc-ld", libraries.trim()),
        "-fuse-ld=lld".into(),
        format!("-Wl,--symbol-ordering-file={}", list.display()),
        "-Wl,--no-warn-symbol-ordering".into(),
    ];
    workspace::executable(
        &["rustc", "--release", "--package=tribune"],
        &flags.map(|it| format!("-Clink-arg={it}")),
    )
}

type Functions = BTreeSet<String>;

/// Functions that the same roles run are together, and the first role's are first.
fn order(roles: &[Functions]) -> Vec<&str> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for function in BTreeSet::from_iter(roles.iter().flatten()) {
        let unused_by = Vec::from_iter(roles.iter().map(|role| !role.contains(function)));
        groups.entry(unused_by).or_default().push(function.as_str());
    }
    groups.into_values().flatten().collect()
}

struct Tracer {
    valgrind: PathBuf,
    output: tempfile::TempDir,
}

impl Tracer {
    fn wrapper(&self) -> [String; 5] {
        [
            self.valgrind.display().to_string(),
            "--tool=callgrind".into(),
            "--demangle=no".into(),
            "--compress-strings=no".into(),
            format!("--callgrind-out-file={}/%p", self.output.path().display()),
        ]
    }

    fn start(&self, agent: Setup) -> Agent {
        agent.wrapped_in(&self.wrapper().each_ref().map(String::as_str)).start()
    }

    fn finish(&self, mut agent: Agent) -> Result<Functions> {
        agent.signal(ABRUPT_END);
        agent.wait_for_exit();
        self.functions_of(agent.pid())
    }

    fn functions_of(&self, ended: u32) -> Result<Functions> {
        let trace = fs::read_to_string(self.output.path().join(ended.to_string()));
        let trace = trace.context("valgrind wrote no trace")?;
        // A recursive call has its depth after an apostrophe.
        let names = trace.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next());
        let functions: Functions = names.map(String::from).collect();
        ensure!(functions.contains("main"), "the trace has no names: do not strip the build");
        Ok(functions)
    }
}

fn idle_server(binary: &Path, tracer: &Tracer) -> Result<Functions> {
    let server = tracer.start(Agent::on_disk(binary));
    server.put("/v1/kv/key", "value").ok();
    tracer.finish(server)
}

fn cluster_at_work(binary: &Path, tracer: &Tracer) -> Result<Functions> {
    let server = tracer.start(Agent::on_disk(binary));
    let client =
        tracer.start(Agent::client(binary).named("client").joining(&[server.gossip_addr()]));
    for agent in [&server, &client] {
        let watch = agent.watch("/v1/health/service/web");
        let check = json!({"HTTP": format!("http://{}/", agent.http_addr()), "Interval": "1s"});
        agent.put("/v1/agent/service/register", json!({"Name": "web", "Check": check})).ok();
        watch.wait().ok();
        let service = json!({"Service": "db", "Port": 1, "Tags": ["v1"]});
        let check = json!({"Name": "alive", "ServiceID": "db", "Status": "passing"});
        let outside =
            json!({"Node": "far", "Address": "127.0.0.2", "Service": service, "Check": check});
        agent.put("/v1/catalog/register", outside).ok();
        agent.put("/v1/kv/key", "value").ok();
        for path in ["kv/key", "kv/?recurse", "health/service/db?passing", "catalog/services"] {
            agent.get(&format!("/v1/{path}")).ok();
        }
        for record_type in ["A", "SRV"] {
            agent.dns("db.service.consul", record_type);
        }
    }
    Ok(&tracer.finish(client)? | &tracer.finish(server)?)
}

/// The sidecar is its own upstream, and the agent its application.
fn sidecar(binary: &Path, tracer: &Tracer) -> Result<Functions> {
    let (agent, public, upstream) = (Agent::dev(binary).start(), Port::reserve(), Port::reserve());
    let sidecar = json!({
        "Port": public.number(),
        "Check": {"TTL": "1h", "Status": "passing"},
        "Proxy": {"Upstreams": [{"DestinationName": "web", "LocalBindPort": upstream.number()}]},
    });
    let port = agent.http_addr().port();
    let service = json!({"Name": "web", "Port": port, "Connect": {"SidecarService": sidecar}});
    agent.put("/v1/agent/service/register", service).ok();

    let [valgrind, options @ ..] = tracer.wrapper();
    let mut command = Command::new(valgrind);
    command.args(options).arg(binary).args(["connect", "proxy", "-sidecar-for=web"]);
    let mut proxy = Process::spawn(command.arg(format!("-http-addr={}", agent.http_addr())));
    eventually(|| Http::new(upstream.addr()).request("GET", "/").try_send().is_ok());
    proxy.signal(ABRUPT_END);
    proxy.wait();
    tracer.functions_of(proxy.pid())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_roles_functions_are_together() {
        let roles = [["a", "c", "e"], ["b", "c", "d"]].map(|names| names.map(String::from).into());
        assert_eq!(super::order(&roles), ["c", "a", "e", "b", "d"]);
    }
}
