//! The agents' processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::api::{wait_for, wait_until};
use super::network::{Host, Network};

pub struct Cluster {
    pub network: Network,
    binary: PathBuf,
    directory: PathBuf,
    running: Vec<(Host, Child)>,
}

impl Cluster {
    pub fn start(binary: &Path, directory: &Path) -> Result<Self> {
        let mut cluster = Self {
            network: Network::build()?,
            binary: binary.to_owned(),
            directory: directory.to_owned(),
            running: Vec::new(),
        };
        for host in Host::all() {
            let mut config = json!({
                "node_name": host.to_string(),
                "data_dir": host.to_string(),
                "bind_addr": host.address(),
                "client_addr": host.address(),
                "retry_join": Host::SERVERS.map(Host::address),
                "performance": {"raft_multiplier": 1},
            });
            if host.is_server() {
                config["server"] = true.into();
                config["bootstrap_expect"] = Host::SERVERS.len().into();
                // Autopilot removes a server that stays away; this brings it back sooner.
                config["autopilot"] = json!({"server_stabilization_time": "1s"});
            }
            fs::write(directory.join(format!("{host}.json")), config.to_string())?;
            cluster.launch(host)?;
        }
        Ok(cluster)
    }

    pub fn launch(&mut self, host: Host) -> Result<()> {
        let log = File::options().create(true).append(true).open(self.log_path(host))?;
        let child = (host.command(&self.binary)?)
            .args(["agent", &format!("-config-file={host}.json")])
            .current_dir(&self.directory)
            .env_clear()
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        self.running.push((host, child));
        Ok(())
    }

    /// `kill -9` of all at once, returning when they are gone.
    pub fn kill(&mut self, hosts: &[Host]) -> Result<()> {
        self.check()?;
        hosts.iter().try_for_each(|&host| self.signal(host, Signal::SIGKILL))?;
        for (_, mut child) in self.running.extract_if(.., |(host, _)| hosts.contains(host)) {
            child.wait()?;
        }
        Ok(())
    }

    pub fn signal(&self, host: Host, signal: Signal) -> Result<()> {
        let running = self.running.iter().find(|(other, _)| *other == host);
        let (_, child) = running.with_context(|| format!("{host} is not running"))?;
        Ok(kill(Pid::from_raw(child.id().cast_signed()), signal)?)
    }

    /// Waits until every agent can write and every server votes, and returns the leader.
    pub fn wait_until_whole(&mut self) -> Result<Host> {
        for host in Host::all() {
            wait_until(&format!("a write through {host}"), || {
                self.check_running()?;
                host.api().writes("whole")
            })?;
        }
        let api = Host::SERVERS[0].api();
        wait_for("all servers to vote", || {
            let raft = api.get("/v1/operator/raft/configuration")?.json().unwrap_or_default();
            let is = |role: &str, host: Host| {
                let mut servers = raft["Servers"].as_array().into_iter().flatten();
                servers.any(|server| server["Node"] == host.to_string() && server[role] == true)
            };
            let all_vote = Host::SERVERS.into_iter().all(|host| is("Voter", host));
            Ok(Host::SERVERS.into_iter().find(|&host| all_vote && is("Leader", host)))
        })
    }

    /// Fails if an agent has ended by itself, or one of its tasks has panicked.
    pub fn check(&mut self) -> Result<()> {
        for host in Host::all() {
            let log = fs::read_to_string(self.log_path(host))?;
            ensure!(!log.contains("panicked at"), "{host} panicked");
        }
        self.check_running()
    }

    fn check_running(&mut self) -> Result<()> {
        for (host, child) in &mut self.running {
            if let Some(status) = child.try_wait()? {
                bail!("{host} ended by itself ({status})");
            }
        }
        Ok(())
    }

    fn log_path(&self, host: Host) -> PathBuf {
        self.directory.join(format!("{host}.log"))
    }
}
