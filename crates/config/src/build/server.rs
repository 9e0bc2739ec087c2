//! The process and its role: a single server, until clusters and ACLs are built.

use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Builder;
use crate::schema::reasons::SINGLE_SERVER;
use crate::{ProcessConfig, ServerConfig};

impl Builder<'_> {
    pub(super) fn process(&mut self) -> ProcessConfig {
        for name in ["CONSUL_LICENSE", "CONSUL_LICENSE_PATH"] {
            if self.host.env(name).is_some_and(|value| !value.is_empty()) {
                self.findings.warn(
                    None,
                    format!("{name} has no effect: tribune needs no licence"),
                    "unset it",
                );
            }
        }
        ProcessConfig {
            dev: self.dev,
            data_dir: self.data_dir(),
            pid_file: self.settings.text("pid_file").map(PathBuf::from),
            leave_on_terminate: self.settings.is_on("leave_on_terminate"),
            leave_on_interrupt: self.settings.bool("skip_leave_on_interrupt") == Some(false),
        }
    }

    fn data_dir(&mut self) -> Option<PathBuf> {
        if self.dev {
            self.unused(&["data_dir"], "-dev keeps everything in memory");
            return None;
        }
        let at = self.settings.at("data_dir");
        let dir = self.settings.text("data_dir").map(PathBuf::from);
        match &dir {
            None => self.findings.error(
                at,
                "`data_dir` is not set",
                "set it or pass -data-dir; -dev needs neither",
            ),
            Some(dir) if self.host.is_dir(dir).is_ok_and(|is_dir| !is_dir) => {
                let message = format!("`data_dir` is {}, which is not a directory", dir.display());
                self.findings.cannot_start(
                    at,
                    message,
                    "name a directory; the agent creates a missing one",
                );
            }
            Some(_) => {}
        }
        dir
    }

    pub(super) fn server(&mut self) -> ServerConfig {
        self.judge_role();
        self.judge_acls();
        self.judge_gossip_key();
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
        }
    }

    fn judge_role(&mut self) {
        let (settings, findings) = (self.settings, &mut *self.findings);
        let server = settings.bool("server").unwrap_or(self.dev);
        let expect: u32 = settings.int("bootstrap_expect").unwrap_or(0);
        let lacks = |what: &str| format!("{what} needs clustering, which this build lacks");
        match (server, settings.is_on("bootstrap"), expect) {
            (false, true, _) | (false, _, 1..) => {
                let key = if expect > 0 { "bootstrap_expect" } else { "bootstrap" };
                findings.error(
                    settings.at(key),
                    format!("`{key}` is only for servers"),
                    "add `server = true`, or -server",
                );
            }
            (false, ..) => {
                findings.cannot_start(settings.at("server"), lacks("a client agent"), SINGLE_SERVER)
            }
            (true, true, 1..) => {
                let message = "`bootstrap` and `bootstrap_expect` exclude each other";
                findings.error(settings.at("bootstrap"), message, "remove `bootstrap`");
            }
            (true, false, 2..) => {
                let message = lacks(&format!("waiting for {expect} servers"));
                findings.cannot_start(settings.at("bootstrap_expect"), message, SINGLE_SERVER);
            }
            (true, false, 0) if !self.dev => {
                let fix = "add `bootstrap_expect = 1`, or -bootstrap-expect=1";
                findings.cannot_start(
                    settings.at("server"),
                    lacks("a server that waits to be joined"),
                    fix,
                );
            }
            (true, ..) => {}
        }
    }

    fn judge_acls(&mut self) {
        if self.settings.is_on("acl.enabled") {
            let policy = self.settings.text("acl.default_policy").unwrap_or("allow");
            self.findings.cannot_start(
                self.settings.at("acl.enabled"),
                format!("this turns ACLs on, with the default policy \"{policy}\", and this build has no ACLs"),
                "remove it only if everyone who can reach the agent may read and change everything",
            );
        }
    }

    fn judge_gossip_key(&mut self) {
        let Some(key) = self.settings.text("encrypt") else { return };
        if !STANDARD.decode(key.trim()).is_ok_and(|bytes| matches!(bytes.len(), 16 | 24 | 32)) {
            let message = "`encrypt` is not 16, 24 or 32 bytes in base64";
            self.findings.error(
                self.settings.at("encrypt"),
                message,
                "make a key with `openssl rand -base64 32`",
            );
        }
    }
}
