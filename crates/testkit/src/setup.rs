//! An agent's directory, ports and command line, which outlast any one process.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, mem};

use serde_json::json;
use tempfile::TempDir;

use crate::{Agent, Output, Port, Process};

/// The name of every agent's node, unless its configuration gives another.
pub const NODE: &str = "n1";

/// An agent that is yet to start, from [`Agent::dev`] or [`Agent::on_disk`].
///
/// The agent and its CLI run in a temporary directory, to which all relative paths refer:
///
/// | Path | Holds |
/// | --- | --- |
/// | `base.json` | The node's name, address and ports; read first, so the rest overrides it |
/// | `conf.d/` | The `-config-dir`, with [`Setup::hcl`] in `agent.hcl` and [`Setup::joining`] in `_join.json` |
/// | `data/` | The `-data-dir` of an agent on disk |
#[must_use]
pub struct Setup {
    binary: PathBuf,
    wrapper: Vec<String>,
    dir: TempDir,
    flags: Vec<String>,
    env: Vec<(String, String)>,
    hcl: String,
    pub(crate) name: String,
    /// The address of the cluster's ports.
    pub(crate) host: Ipv4Addr,
    pub(crate) http: Port,
    pub(crate) dns: Port,
    pub(crate) rpc: Port,
    pub(crate) gossip: Port,
    /// Held so that no other test's agent takes the place where this one's peers still look.
    former_ports: Vec<Port>,
}

impl Setup {
    pub(crate) fn new(binary: &Path) -> Self {
        let [http, dns, rpc, gossip] = [(); 4].map(|()| Port::reserve());
        let setup = Self {
            binary: binary.to_owned(),
            wrapper: Vec::new(),
            dir: TempDir::with_prefix("tribune-").expect("a temporary directory"),
            flags: Vec::new(),
            env: Vec::new(),
            hcl: String::new(),
            name: NODE.into(),
            host: Ipv4Addr::LOCALHOST,
            http,
            dns,
            rpc,
            gossip,
            former_ports: Vec::new(),
        };
        fs::create_dir(setup.path("conf.d")).expect("a configuration directory");
        setup.write_base();
        setup
    }

    /// Gives the node another name than [`NODE`].
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self.write_base();
        self
    }

    /// Sets `retry_join` to these gossip addresses.
    pub fn joining(self, addresses: &[SocketAddr]) -> Self {
        self.write_join(addresses);
        self
    }

    pub fn gossip_addr(&self) -> SocketAddr {
        (self.host, self.gossip.number()).into()
    }

    /// Adds to the configuration.
    pub fn hcl(mut self, text: impl AsRef<str>) -> Self {
        self.hcl = format!("{}{}\n", self.hcl, text.as_ref());
        self.write_hcl(&self.hcl);
        self
    }

    /// Adds one argument to the agent's command line.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Sets a variable in the agent's environment.
    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Runs the binary through a program that becomes it, such as `taskset` or `prlimit`.
    pub fn wrapped_in(mut self, wrapper: &[&str]) -> Self {
        self.wrapper = wrapper.iter().map(ToString::to_string).collect();
        self
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(name, contents.as_ref());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Starts the agent, and waits until it leads and its node is in the catalog.
    #[track_caller]
    pub fn start(self) -> Agent {
        let mut agent = self.spawn();
        agent.wait_until_ready();
        agent
    }

    /// Starts the agent without waiting, for one that has no plain HTTP port or will not lead.
    #[track_caller]
    pub fn spawn(self) -> Agent {
        Agent::new(self)
    }

    /// Starts an agent that must refuse to run, and returns what it said.
    #[track_caller]
    pub fn start_fails(&self) -> Output {
        let output = self.launch().wait();
        let refused = output.status.code().is_some_and(|code| code != 0);
        assert!(refused, "expected a refusal, got {}:\n{}", output.status, output.text());
        output
    }

    #[track_caller]
    pub(crate) fn launch(&self) -> Process {
        Process::spawn(
            self.command()
                .args(["agent", "-config-file=base.json", "-config-dir=conf.d"])
                .args(&self.flags)
                .envs(self.env.iter().cloned()),
        )
    }

    /// The binary, shielded from the developer's own settings.
    pub(crate) fn command(&self) -> Command {
        let mut argv = self.wrapper.iter().map(Path::new).chain([&*self.binary]);
        let mut command = Command::new(argv.next().unwrap_or(&self.binary));
        command.args(argv);
        command.current_dir(self.dir.path()).env_remove("NOTIFY_SOCKET");
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().starts_with("CONSUL_") {
                command.env_remove(name);
            }
        }
        command
    }

    pub(crate) fn move_cluster_ports(&mut self) {
        self.host = Ipv4Addr::from_bits(self.host.to_bits() + 1);
        for port in [&mut self.rpc, &mut self.gossip] {
            self.former_ports.push(mem::replace(port, Port::reserve()));
        }
        self.write_base();
    }

    fn write_base(&self) {
        let mut base = json!({
            "node_name": self.name,
            "bind_addr": self.host,
            "disable_update_check": true,
            "ports": {
                "http": self.http.number(),
                "dns": self.dns.number(),
                "server": self.rpc.number(),
                "serf_lan": self.gossip.number(),
                "serf_wan": -1,
                "grpc": -1,
            },
        });
        // The Consul that tribune is compared with is too old for this key.
        if !self.binary.ends_with("consul") {
            base["ports"]["grpc_tls"] = (-1).into();
        }
        self.write("base.json", base.to_string().as_bytes());
    }

    pub(crate) fn write_join(&self, addresses: &[SocketAddr]) {
        let join = json!({ "retry_join": addresses, "retry_interval": "1s" });
        self.write("conf.d/_join.json", join.to_string().as_bytes());
    }

    pub(crate) fn write_hcl(&self, text: &str) {
        self.write("conf.d/agent.hcl", text.as_bytes());
    }

    pub(crate) fn write(&self, name: &str, contents: &[u8]) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a parent directory"))
            .and_then(|()| fs::write(&path, contents))
            .expect("a writable directory");
    }
}
