//! One machine with no route out, on which `consul` is tribune.

use std::env;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use tribune_testkit::{Http, Output, Process, eventually};

use super::Run;
use crate::isolation::{self, ip};
use crate::workspace;

/// Allocations reach each other through ports that are mapped on this address.
pub const HOST: [u8; 4] = [10, 77, 0, 1];

pub struct Lab(TempDir);

impl Lab {
    pub fn build(run: &Run) -> Result<Self> {
        isolation::enter()?;
        // Nomad looks its tasks up by their IDs in this namespace.
        isolation::mount("proc", "/proc")?;
        // Where the CNI plugins keep their leases.
        fs::create_dir_all("/var/lib/cni")?;
        isolation::mount("tmpfs", "/var/lib/cni")?;
        for step in
            ["link set lo up", "link add lab0 up type bridge", "address add 10.77.0.1/24 dev lab0"]
        {
            ip(step)?;
        }
        // Short, since allocations hold unix sockets, whose paths end at 107 bytes.
        let lab = Self(tempfile::tempdir_in("/run")?);
        fs::set_permissions(lab.path(""), fs::Permissions::from_mode(0o755))?;
        // Every agent reads `fixes`, where a case puts what the doctor has told it to.
        for directory in ["bin", "own-cni", "fixes"] {
            fs::create_dir(lab.path(directory))?;
        }
        // Copies, since proxies run as another user, to whom the checkout may be closed.
        fs::copy(&run.tribune, lab.path("bin/consul"))?;
        fs::hard_link(lab.path("bin/consul"), lab.path("doctor"))?;
        fs::copy(&run.envoy, lab.path("bin/envoy"))?;
        for (target, name) in [
            (&lab.path("bin/consul"), "own-cni/consul-cni"),
            (&run.nomad, "bin/nomad"),
            (&run.cni_plugins, "cni"),
            (&workspace::path("e2e/nomad"), "files"),
        ] {
            symlink(target, lab.path(name))?;
        }
        lab.run("consul tls ca create");
        lab.run("consul tls cert create -server");
        Ok(lab)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).expect("a writable directory");
    }

    /// From words with spaces between them.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or_default());
        let path = format!(
            "{}:{}:/usr/sbin:/sbin",
            self.path("bin").display(),
            env::var("PATH").unwrap_or_default()
        );
        command.args(words).current_dir(self.path("")).env_clear();
        command.env("PATH", path).env("HOME", self.path("")).env("CHECKPOINT_DISABLE", "1");
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        Output::of(&mut self.command(line)).ok()
    }

    /// `consul` is the body of Nomad's block of that name.
    #[track_caller]
    pub fn start_nomad(&self, consul: &str) -> Process {
        let [cni, own, files, tasks] =
            ["cni", "own-cni", "files", "tasks"].map(|it| self.path(it).display().to_string());
        let client = format!(
            "cni_path = \"{cni}:{own}\"\nalloc_dir = {tasks:?}\nmeta {{ files = {files:?} }}"
        );
        self.write("own.hcl", &format!("client {{\n{client}\n}}\nconsul {{\n{consul}\n}}"));
        let data = self.path("nomad");
        let line = format!(
            "nomad agent -dev -config=files/nomad.hcl -config=own.hcl -data-dir={}",
            data.display()
        );
        let nomad = Process::spawn(&mut self.command(&line));
        eventually(|| nomad.log().contains("node registration complete"));
        nomad
    }

    /// What the server's application answers, through both sidecars. Empty if that fails.
    pub fn fetch(&self) -> String {
        let response = Http::new((HOST, 9000).into()).request("GET", "/").try_send();
        response.map(|response| response.text()).unwrap_or_default()
    }
}
