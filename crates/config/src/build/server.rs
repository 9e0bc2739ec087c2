//! The agent's role, and what only a server does.

use std::time::Duration;

use tribune_model::SnapshotSchedule;

use super::Builder;
use crate::{Autopilot, Bootstrap, Role, ServerConfig};

const SERVER_KEYS: &[&str] = &[
    "performance.raft_multiplier",
    "raft_snapshot_threshold",
    "raft_trailing_logs",
    "session_ttl_min",
    "snapshot_schedule.path",
    "autopilot.cleanup_dead_servers",
    "autopilot.last_contact_threshold",
    "autopilot.server_stabilization_time",
    "autopilot.max_trailing_logs",
    "autopilot.min_quorum",
    "limits.rpc_max_conns_per_client",
];

impl Builder<'_> {
    pub(super) fn role(&mut self) -> Role {
        let settings = self.settings;
        let alone = settings.is_on("bootstrap");
        let expect: u32 = settings.int("bootstrap_expect").unwrap_or(0);
        if !settings.bool("server").unwrap_or(self.dev) {
            if alone || expect > 0 {
                let key = if expect > 0 { "bootstrap_expect" } else { "bootstrap" };
                let message = format!("`{key}` is only for servers");
                self.findings.error(settings.at(key), message, "add `server = true`, or -server");
            }
            return Role::Client;
        }
        if alone && expect > 0 {
            let message = "`bootstrap` and `bootstrap_expect` exclude each other";
            self.findings.error(settings.at("bootstrap"), message, "remove `bootstrap`");
        }
        let bootstrap = match expect {
            0 if !(alone || self.dev) => Bootstrap::Never,
            0 | 1 => Bootstrap::Alone,
            _ => {
                self.judge_server_count(expect);
                Bootstrap::Expect(expect)
            }
        };
        Role::Server { bootstrap }
    }

    fn judge_server_count(&mut self, count: u32) {
        let at = self.settings.at("bootstrap_expect");
        if self.dev {
            let message = format!("-dev elects itself, so it cannot wait for {count} servers");
            self.findings.error(at, message, "replace -dev with -server and -data-dir");
        } else if count == 2 {
            let message = "bootstrap_expect = 2: a cluster of 2 servers stops when either fails";
            self.findings.warn(at, message, "run 3 or 5 servers");
        } else if count.is_multiple_of(2) {
            let message = format!(
                "bootstrap_expect = {count} is an even number: that survives no more failures than {} servers",
                count - 1
            );
            self.findings.warn(at, message, "run 3 or 5 servers");
        }
    }

    pub(super) fn server(&mut self, role: Role) -> ServerConfig {
        if !role.is_server() {
            self.unused(SERVER_KEYS, "this agent is not a server");
        }
        let settings = self.settings;
        // Zero asks for the default.
        let number = |path| settings.int::<u64>(path).filter(|number| *number > 0);
        let multiplier =
            settings.int("performance.raft_multiplier").filter(|multiplier| *multiplier > 0);
        let session_ttl_min = settings.duration("session_ttl_min").filter(|ttl| !ttl.is_zero());
        ServerConfig {
            raft_multiplier: multiplier.unwrap_or(if self.dev { 1 } else { 5 }),
            raft_snapshot_threshold: number("raft_snapshot_threshold").unwrap_or(16_384),
            raft_trailing_logs: number("raft_trailing_logs").unwrap_or(10_240),
            session_ttl_min: session_ttl_min.unwrap_or(Duration::from_secs(10)),
            disable_coordinates: settings.is_on("disable_coordinates"),
            autopilot: self.autopilot(),
            snapshots: self.snapshot_schedule(),
        }
    }

    fn snapshot_schedule(&mut self) -> Option<SnapshotSchedule> {
        let settings = self.settings;
        let (interval, retain) = ("snapshot_schedule.interval", "snapshot_schedule.retain");
        let Some(path) = settings.text("snapshot_schedule.path") else {
            // Somebody is counting on these backups.
            if let Some(at) = settings.at(interval).or(settings.at(retain)) {
                let message = "`snapshot_schedule` has no `path`, so nothing would be saved";
                self.findings.error(at, message, "name the directory to save to");
            }
            return None;
        };
        let every = settings.duration(interval).unwrap_or(Duration::from_secs(3600));
        if every < Duration::from_secs(1) {
            let message = "snapshots are named by the second, so at most one is saved in each";
            self.findings.error(settings.at(interval), message, "write an interval like \"1h\"");
        }
        let retain = settings.int(retain).unwrap_or(30);
        Some(SnapshotSchedule { path: path.into(), interval: every, retain })
    }

    fn autopilot(&mut self) -> Autopilot {
        let settings = self.settings;
        Autopilot {
            cleanup_dead_servers: settings.bool("autopilot.cleanup_dead_servers").unwrap_or(true),
            last_contact_threshold: self
                .period("autopilot.last_contact_threshold", Duration::from_millis(200)),
            max_trailing_logs: settings.int("autopilot.max_trailing_logs").unwrap_or(250),
            min_quorum: settings.int("autopilot.min_quorum").unwrap_or(0),
            server_stabilization_time: settings
                .duration("autopilot.server_stabilization_time")
                .unwrap_or(Duration::from_secs(10)),
        }
    }
}
