//! A running agent, and what a test can do to it.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::wait::{DEADLINE, poll};
use crate::{Dns, DnsReply, Http, Output, Process, Setup, Signal};

/// An agent on loopback, killed when dropped. It dereferences to its [`Http`] client.
pub struct Agent {
    // First, so that the process ends before its directory and ports are given up.
    process: Process,
    setup: Setup,
    http: Http,
}

impl Agent {
    /// `agent -dev`.
    pub fn dev(binary: impl AsRef<Path>) -> Setup {
        Self::bare(binary).flag("-dev")
    }

    /// A single server that keeps its state in `data/`.
    pub fn on_disk(binary: impl AsRef<Path>) -> Setup {
        Self::bare(binary).flag("-server").flag("-bootstrap-expect=1").flag("-data-dir=data")
    }

    /// One of `expect` servers, on disk and with the quickest elections. See also [`crate::Cluster`].
    pub fn server(binary: impl AsRef<Path>, expect: usize) -> Setup {
        (Self::client(binary).flag("-server").flag(format!("-bootstrap-expect={expect}")))
            .file("conf.d/_server.hcl", "performance { raft_multiplier = 1 }")
    }

    /// A client agent that keeps its state in `data/`.
    pub fn client(binary: impl AsRef<Path>) -> Setup {
        Self::bare(binary).flag("-data-dir=data")
    }

    /// An agent whose mode is left to the test.
    pub fn bare(binary: impl AsRef<Path>) -> Setup {
        Setup::new(binary.as_ref())
    }

    #[track_caller]
    pub(crate) fn new(setup: Setup) -> Self {
        Self { process: setup.launch(), http: Http::new(setup.http.addr()), setup }
    }

    /// Waits until the agent leads and its node is in the catalog, as sessions need.
    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        let settled = poll(|| (self.process.has_exited() || self.is_ready()).then_some(()));
        assert!(settled.is_some(), "the agent was not ready within {DEADLINE:?}");
        assert!(!self.process.has_exited(), "the agent exited: {}", self.process.wait().status);
    }

    fn is_ready(&self) -> bool {
        let read = |path| {
            let response = self.request("GET", path).try_send().ok()?;
            serde_json::from_slice::<Value>(&response.body).ok()
        };
        read("/v1/status/leader").is_some_and(|leader| leader != "")
            && read("/v1/health/service/consul").is_some_and(|all| all[0]["Checks"][0].is_object())
    }

    /// Waits until the agent answers HTTP, whether or not it knows a leader.
    #[track_caller]
    pub fn wait_until_listening(&mut self) {
        let probe = || self.http.request("GET", "/v1/agent/version").try_send().is_ok();
        let settled = poll(|| (self.process.has_exited() || probe()).then_some(()));
        assert!(settled.is_some(), "the agent did not listen within {DEADLINE:?}");
        assert!(!self.process.has_exited(), "the agent exited: {}", self.process.wait().status);
    }

    pub fn name(&self) -> &str {
        &self.setup.name
    }

    pub fn gossip_addr(&self) -> SocketAddr {
        self.setup.gossip_addr()
    }

    /// `ports.server`, by which `/v1/status/leader` and `/v1/status/peers` name a server.
    pub fn rpc_addr(&self) -> SocketAddr {
        (self.setup.host, self.setup.rpc.number()).into()
    }

    pub fn http_addr(&self) -> SocketAddr {
        self.setup.http.addr()
    }

    pub fn dns_addr(&self) -> SocketAddr {
        self.setup.dns.addr()
    }

    /// One query over plain UDP; [`Dns`] has the other kinds.
    #[track_caller]
    pub fn dns(&self, name: &str, record_type: &str) -> DnsReply {
        Dns::new(self.dns_addr()).query(name, record_type)
    }

    /// Runs a CLI command against this agent, to its end.
    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// A CLI command aimed at this agent, to adjust or to give to [`Process::spawn`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.setup.command();
        command.args(args).env("CONSUL_HTTP_ADDR", self.http_addr().to_string());
        command
    }

    /// A path in the agent's directory, whose layout [`Setup`] describes.
    pub fn path(&self, name: &str) -> PathBuf {
        self.setup.path(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.setup.write(name, contents.as_ref());
    }

    /// A file in the agent's directory, as text; empty until something has written it.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Replaces all that [`Setup::hcl`] gave, for the next reload or restart.
    pub fn set_hcl(&self, text: impl AsRef<str>) {
        self.setup.write_hcl(text.as_ref());
    }

    /// Everything that the current process has printed.
    pub fn log(&self) -> String {
        self.process.log()
    }

    #[track_caller]
    pub fn wait_for_log(&self, phrase: &str) {
        let seen = poll(|| self.log().contains(phrase).then_some(()));
        assert!(seen.is_some(), "{phrase:?} was not logged within {DEADLINE:?}");
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// SIGSTOP, returning once every thread has stopped. SIGCONT undoes it.
    pub fn freeze(&self) {
        self.process.freeze();
    }

    /// `kill -9`, returning once the process is gone.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// SIGTERM, which must end the agent cleanly.
    #[track_caller]
    pub fn stop(&mut self) -> Output {
        self.signal(Signal::SIGTERM);
        self.process.wait().ok()
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> Output {
        self.process.wait()
    }

    /// Kills the agent if it still runs, and starts it on the same directory and ports.
    #[track_caller]
    pub fn restart(&mut self) {
        self.respawn();
        self.wait_until_ready();
    }

    /// Like [`Agent::restart`] without the wait, for a server that needs others to elect a leader.
    #[track_caller]
    pub fn respawn(&mut self) {
        self.kill();
        self.process = self.setup.launch();
    }

    /// Kills the agent, and gives its next start new gossip and RPC ports. HTTP and DNS stay.
    pub fn relocate(&mut self) {
        self.kill();
        self.setup.move_cluster_ports();
    }

    /// Replaces `retry_join`, for the next start.
    pub fn set_join(&self, addresses: &[SocketAddr]) {
        self.setup.write_join(addresses);
    }

    /// Like [`Agent::restart`], for a start that must be refused. Returns what the agent said.
    #[track_caller]
    pub fn restart_fails(&mut self) -> Output {
        self.kill();
        self.setup.start_fails()
    }
}

impl Deref for Agent {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}
