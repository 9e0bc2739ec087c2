//! A real one-node Kubernetes with a machine beside it, as `e2e/kubernetes/kube` makes them.

use std::fs::{self, File};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::Result;
use nix::sched::{CloneFlags, setns};
use tribune_testkit::{Agent, Output, Port, Value};

use crate::tools::stdout_of;
use crate::workspace;

pub const NODE_IP: &str = "10.77.0.1";
pub const VM_IP: &str = "10.77.0.2";

/// The cluster runs until this is dropped.
pub struct Kube {
    pub tribune: PathBuf,
}

impl Kube {
    /// Runs `work` on the node's network, where pods and Services can be reached, as can whatever
    /// it starts.
    pub fn with<T: Send>(tribune: &Path, work: impl FnOnce(&Self) -> T + Send) -> Result<T> {
        let kube = Self { tribune: tribune.into() };
        for step in ["install", "down", "up"] {
            stdout_of(&mut script(step))?;
        }
        let pid = fs::read_to_string(state("pid"))?;
        let network = File::open(format!("/proc/{}/ns/net", pid.trim()))?;
        let inside = || {
            setns(network, CloneFlags::CLONE_NEWNET)?;
            Ok(work(&kube))
        };
        thread::scope(|scope| scope.spawn(inside).join()).unwrap_or_else(|it| resume_unwind(it))
    }

    /// Gives the node an image of busybox and `programs`.
    pub fn import(&self, image: &str, programs: &[&Path]) -> Result<()> {
        stdout_of(script("image").arg(image).args(programs)).map(drop)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        state("pki/admin.conf")
    }

    /// With `kubectl` and `helm` on its PATH. `line` is words with spaces between them.
    pub fn on_node(&self, line: &str) -> Command {
        let mut command = script("exec");
        command.args(line.split_whitespace());
        command
    }

    pub fn on_vm(&self, line: &str) -> Command {
        let mut command = script("vm");
        command.args(line.split_whitespace());
        command
    }

    /// It may take longer than the test kit waits. Returns stdout.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let output = stdout_of(&mut self.on_node(line));
        output.map_err(|error| format!("{line}: {error}")).expect("a command that succeeds")
    }

    /// `Null` if there is no such object.
    pub fn get(&self, object: &str) -> Value {
        let found = Output::of(&mut self.on_node(&format!("kubectl get --output=json {object}")));
        serde_json::from_str(&found.stdout).unwrap_or_default()
    }

    /// Catalog sync as a process on the node, for the agent's catalog.
    pub fn sync_command(&self, agent: &Agent, readiness: &Port) -> Command {
        let mut command = Command::new(&self.tribune);
        command.args(["k8s", "sync-catalog"]).env("KUBECONFIG", self.kubeconfig());
        command.arg(format!("-http-port={}", agent.http_addr().port()));
        command.arg(format!("-listen={}", readiness.addr()));
        command
    }
}

impl Drop for Kube {
    fn drop(&mut self) {
        if let Err(error) = stdout_of(&mut script("down")) {
            eprintln!("The cluster may still be running: {error:#}");
        }
    }
}

fn script(action: &str) -> Command {
    let mut command = Command::new(workspace::path("e2e/kubernetes/kube"));
    command.arg(action).current_dir(workspace::path(""));
    command.env("LAB_DIR", workspace::path("target/tools"));
    command
}

fn state(name: &str) -> PathBuf {
    workspace::path("target/tools/kube/run").join(name)
}
