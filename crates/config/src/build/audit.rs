//! The audit log, in Consul Enterprise's keys.

use std::path::PathBuf;

use super::Builder;
use crate::fates::no_effect;

const ROTATION: [&str; 3] = ["rotate_bytes", "rotate_duration", "rotate_max_files"];

impl Builder<'_> {
    pub(super) fn audit_log(&mut self) -> Option<PathBuf> {
        let settings = self.settings;
        if !settings.is_on("audit.enabled") {
            self.unused(&["audit.sink"], "`audit.enabled` is off");
            return None;
        }
        let mut sinks = settings.entries("audit.sink").map(|(_, sink)| sink);
        let Some(sink) = sinks.next() else {
            let fix = r#"add `sink "main" { path = "audit.json" }` to the `audit` block"#;
            self.findings.error(settings.at("audit.enabled"), "the audit log has no sink", fix);
            return None;
        };
        if let Some(second) = sinks.next() {
            self.findings.error(&second.at, "the audit log takes one sink", "remove the others");
        }
        let keys = sink.record()?;
        let rotation: Vec<_> = ROTATION.into_iter().filter(|key| keys.get(key).is_some()).collect();
        if let Some(at) = rotation.first().and_then(|key| keys.at(key)) {
            let reason = "the agent does not rotate its audit log; rename the file, then reload";
            no_effect(&rotation, at, reason, self.findings);
        }
        if let Some(mode) = keys.get("mode").filter(|it| it.text().trim_start_matches('0') != "600")
        {
            no_effect(&["mode"], &mode.at, "the audit log's mode is always 0600", self.findings);
        }
        if keys.text("path").is_none() {
            self.findings.error(&sink.at, "the audit sink has no `path`", "name the file to write");
        }
        keys.text("path").map(PathBuf::from)
    }
}
