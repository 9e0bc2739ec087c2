//! Drives wrk and dnsperf, and counts only right replies as work.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use tempfile::NamedTempFile;
use tribune_testkit::{Agent, Dns};

use super::dataset::{self, Exchange, SERVICES, VALUE_BYTES};
use super::figures::Figure;
use crate::tools::{self, stdout_of};
use crate::workspace;

/// Open connections for wrk, and queries in flight for dnsperf.
const CONCURRENCY: u32 = 64;
const DNS_SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Load {
    wrk: PathBuf,
    dnsperf: PathBuf,
    connections: u32,
    seconds: u32,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Work {
    right: u32,
    /// Wrong replies, and requests that got none.
    wrong: u32,
    /// Refusals for overload, where a load expects them.
    pub shed: u32,
    pub seconds: f64,
}

pub struct Target {
    pub address: SocketAddr,
    /// Sent with every request.
    pub header: Option<String>,
}

impl Target {
    pub fn of(agent: &Agent, token: Option<&str>) -> Self {
        let header = token.map(|token| format!("X-Consul-Token: {token}"));
        Self { address: agent.http_addr(), header }
    }
}

impl Work {
    pub fn per(&self, seconds: f64) -> Figure {
        Figure { value: f64::from(self.right) / seconds, errors: self.wrong }
    }
}

impl Load {
    pub fn install(seconds: u32) -> Result<Self> {
        Ok(Self {
            wrk: tools::debian("wrk", "wrk")?,
            dnsperf: tools::debian("dnsperf", "dnsperf")?,
            connections: CONCURRENCY,
            seconds,
        })
    }

    /// The same load, a second at a time.
    pub fn seconds(&self) -> impl Iterator<Item = Self> {
        (0..self.seconds).map(|_| Self { seconds: 1, ..self.clone() })
    }

    /// Asks for each path in turn. A reply is right if it is one of the bodies, byte for byte.
    pub fn http_reads(&self, target: &Target, exchanges: &[Exchange]) -> Result<Work> {
        self.reads(target, "reads", exchanges)
    }

    /// Likewise, but a reply is right if it is a whole list, and as long as the shortest body.
    pub fn changing_reads(&self, target: &Target, exchanges: &[Exchange]) -> Result<Work> {
        self.reads(target, "changing", exchanges)
    }

    /// Through its JSON gateway.
    pub fn etcd_writes(&self, target: &Target) -> Result<Work> {
        self.wrk(target, "etcd", &VALUE_BYTES.to_string(), self.seconds)
    }

    fn reads(&self, target: &Target, mode: &str, exchanges: &[Exchange]) -> Result<Work> {
        let mut file = NamedTempFile::new()?;
        for (path, body) in exchanges {
            file.write_all(&[path.as_bytes(), b"\0", body, b"\0"].concat())?;
        }
        self.wrk(target, mode, &file.path().to_string_lossy(), self.seconds)
    }

    /// Writes new keys for `loads` times the usual length.
    pub fn writes(&self, agent: &Agent, loads: u32) -> Result<Work> {
        self.wrk(&Target::of(agent, None), "writes", &VALUE_BYTES.to_string(), self.seconds * loads)
    }

    /// Writes a second. Those acknowledged but missing after `kill -9` count as errors.
    pub fn durable_writes(&self, agent: &mut Agent) -> Result<Figure> {
        let mut work = self.writes(agent, 1)?;
        agent.restart();
        // A write is applied after the whole log, so the read that follows sees all of that.
        agent.put("/v1/kv/last", "write").ok();
        let keys = agent.get("/v1/kv/write/?keys").ok().json();
        let stored = u32::try_from(keys.as_array().map_or(0, Vec::len))?;
        work.wrong += work.right.saturating_sub(stored);
        Ok(work.per(work.seconds))
    }

    /// Writes over so many connections that some are shed.
    pub fn flood(&self, agent: &Agent, connections: u32) -> Result<Work> {
        let flood = Self { connections, ..self.clone() };
        flood.wrk(&Target::of(agent, None), "flood", &VALUE_BYTES.to_string(), self.seconds)
    }

    fn wrk(&self, target: &Target, mode: &str, argument: &str, seconds: u32) -> Result<Work> {
        let output = stdout_of(
            Command::new(&self.wrk)
                .args(["--threads=1", "--timeout=30s"])
                .arg(format!("--connections={}", self.connections))
                .args(target.header.iter().map(|header| format!("--header={header}")))
                .args(["--duration", &seconds.to_string(), "--script"])
                .arg(workspace::path("crates/xtask/src/bench/wrk.lua"))
                .args([&format!("http://{}", target.address), "--", mode, argument]),
        )?;
        serde_json::from_str(output.lines().last().unwrap_or_default())
            .with_context(|| format!("wrk gave no counts:\n{output}"))
    }

    /// Asks for each service in turn. dnsperf reads only response codes, so samples taken while it
    /// runs check the records.
    pub fn dns(&self, server: SocketAddr, record_type: &str) -> Result<Work> {
        let mut queries = NamedTempFile::new()?;
        for service in 0..SERVICES {
            writeln!(queries, "{} {record_type}", dataset::dns_name(service))?;
        }
        let mut dnsperf = Command::new(&self.dnsperf);
        dnsperf.args(["-s", &server.ip().to_string(), "-p", &server.port().to_string()]);
        dnsperf
            .args(["-q", &CONCURRENCY.to_string(), "-l", &self.seconds.to_string(), "-d"])
            .arg(queries.path());

        let running = thread::spawn(move || stdout_of(&mut dnsperf));
        let mut wrong_samples = 0;
        for service in (0..SERVICES).cycle().take_while(|_| !running.is_finished()) {
            wrong_samples +=
                u32::from(!dataset::dns_is_right(Dns::new(server), service, record_type));
            thread::sleep(DNS_SAMPLE_INTERVAL);
        }
        let output = running.join().ok().context("dnsperf's thread panicked")??;
        let work = dnsperf_work(&output).with_context(|| format!("no counts in:\n{output}"))?;
        Ok(Work { wrong: work.wrong + wrong_samples, ..work })
    }
}

fn dnsperf_work(output: &str) -> Option<Work> {
    let word_after = |label| output.split_once(label)?.1.split_whitespace().next();
    let count = |label| word_after(label)?.parse::<u32>().ok();
    let right = count(" NOERROR ").unwrap_or(0);
    let wrong = count("Queries sent:")?.checked_sub(right)?;
    Some(Work { right, wrong, shed: 0, seconds: word_after("Run time (s):")?.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_and_failed_queries_are_not_work() {
        let output = "
  Queries sent:         100
  Queries completed:    98 (98.00%)
  Queries lost:         2 (2.00%)

  Response codes:       NOERROR 90 (91.84%), SERVFAIL 8 (8.16%)
  Run time (s):         1.500000";
        assert_eq!(
            dnsperf_work(output),
            Some(Work { right: 90, wrong: 10, shed: 0, seconds: 1.5 })
        );
    }
}
