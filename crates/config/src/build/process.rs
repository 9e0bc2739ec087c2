//! The process: its directory, and how it ends.

use std::path::PathBuf;

use super::Builder;
use crate::{Bearing, ProcessConfig, Role};

impl Builder<'_> {
    pub(super) fn process(&mut self, role: Role) -> ProcessConfig {
        for name in ["CONSUL_LICENSE", "CONSUL_LICENSE_PATH"] {
            if self.host.env(name).is_some_and(|value| !value.is_empty()) {
                self.findings.bearing(Bearing::Harmless).warn(
                    None,
                    format!("{name} has no effect: tribune needs no licence"),
                    "unset it",
                );
            }
        }
        ProcessConfig {
            dev: self.dev,
            reloads_on_change: self.settings.is_on("auto_reload_config"),
            data_dir: self.data_dir(),
            pid_file: self.settings.text("pid_file").map(PathBuf::from),
            leave_on_terminate: self
                .settings
                .bool("leave_on_terminate")
                .unwrap_or(!role.is_server()),
            leave_on_interrupt: !self
                .settings
                .bool("skip_leave_on_interrupt")
                .unwrap_or(role.is_server()),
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
}
