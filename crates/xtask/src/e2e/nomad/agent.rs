//! An agent that is started from one of the files, on Consul's default ports.

use tribune_testkit::{Output, Process, Value, eventually};

use super::lab::Lab;

/// The management token, wherever ACLs are on.
pub const TOKEN: &str = "0a0a0a0a-0000-4000-8000-000000000001";

pub struct Agent<'a> {
    lab: &'a Lab,
    url: &'static str,
    ca_file: &'static str,
    _process: Process,
}

impl<'a> Agent<'a> {
    /// Returns once it knows a leader.
    #[track_caller]
    pub fn start(lab: &'a Lab, file: &str, url: &'static str, ca_file: &'static str) -> Self {
        let line = format!(
            "consul agent -data-dir=data-{file} -config-file=files/agents/{file}.hcl -config-dir=fixes"
        );
        let agent = Self { lab, url, ca_file, _process: Process::spawn(&mut lab.command(&line)) };
        eventually(|| agent.curl("status/leader").stdout.contains(':'));
        agent
    }

    fn curl(&self, path: &str) -> Output {
        let mut curl = self.lab.command("curl --silent --show-error --fail-with-body --cacert");
        curl.args([self.ca_file, "--oauth2-bearer", TOKEN, &format!("{}/v1/{path}", self.url)]);
        Output::of(&mut curl)
    }

    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        self.curl(path).ok().stdout
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        self.curl(path).ok().json()
    }

    /// Runs a command that takes Consul's variables.
    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        let variables = [
            ("CONSUL_HTTP_ADDR", self.url),
            ("CONSUL_CACERT", self.ca_file),
            ("CONSUL_HTTP_TOKEN", TOKEN),
        ];
        Output::of(self.lab.command(line).envs(variables)).ok()
    }
}
