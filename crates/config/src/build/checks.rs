//! How checks run, and one check's definition.

use std::collections::BTreeMap;
use std::time::Duration;

use tribune_gostyle::GoDuration;
use tribune_model::{CheckDefinition, Secret, Status};

use super::Builder;
use crate::settings::Settings;
use crate::{CheckPolicy, ScriptChecks};

impl Builder<'_> {
    pub(super) fn check_policy(&mut self) -> CheckPolicy {
        let settings = self.settings;
        CheckPolicy {
            scripts: match (
                settings.is_on("enable_script_checks"),
                settings.is_on("enable_local_script_checks"),
            ) {
                (true, _) => ScriptChecks::All,
                (false, true) => ScriptChecks::Local,
                (false, false) => ScriptChecks::Off,
            },
            update_interval: settings
                .duration("check_update_interval")
                .unwrap_or(Duration::from_secs(300)),
            output_max_size: settings.int("check_output_max_size").unwrap_or(4096),
            discard_output: settings.is_on("discard_check_output"),
            tls: self.check_tls(),
        }
    }
}

/// Whether this build can run the check. The others have been reported by their keys' fates.
pub(super) fn is_built(check: &Settings) -> bool {
    check.text("os_service").is_none()
}

pub(super) fn definition(check: &Settings) -> CheckDefinition {
    let duration = |path| GoDuration(check.duration(path).unwrap_or_default());
    let count = |path| check.int::<u32>(path).unwrap_or(0);
    CheckDefinition {
        id: check.string("id"),
        name: check.string("name"),
        notes: check.string("notes"),
        service_id: check.string("service_id"),
        token: Secret(check.string("token")),
        status: check.text("status").and_then(status).unwrap_or_default(),
        args: check.texts("args"),
        docker_container_id: check.string("docker_container_id"),
        http: check.string("http"),
        header: headers(check, "header"),
        method: check.string("method"),
        body: check.string("body"),
        disable_redirects: check.is_on("disable_redirects"),
        tcp: check.string("tcp"),
        tcp_use_tls: check.is_on("tcp_use_tls"),
        udp: check.string("udp"),
        grpc: check.string("grpc"),
        grpc_use_tls: check.is_on("grpc_use_tls"),
        h2ping: check.string("h2ping"),
        h2ping_use_tls: check.bool("h2ping_use_tls"),
        tls_server_name: check.string("tls_server_name"),
        tls_skip_verify: check.is_on("tls_skip_verify"),
        alias_node: check.string("alias_node"),
        alias_service: check.string("alias_service"),
        interval: duration("interval"),
        timeout: duration("timeout"),
        ttl: duration("ttl"),
        success_before_passing: count("success_before_passing"),
        failures_before_warning: count("failures_before_warning"),
        failures_before_critical: count("failures_before_critical"),
        deregister_critical_service_after: duration("deregister_critical_service_after"),
        output_max_size: check.int("output_max_size").unwrap_or(0),
        ..CheckDefinition::default()
    }
}

pub(super) fn status(word: &str) -> Option<Status> {
    match word {
        "passing" => Some(Status::Passing),
        "warning" => Some(Status::Warning),
        "critical" => Some(Status::Critical),
        _ => None,
    }
}

pub(super) fn headers(settings: &Settings, path: &str) -> BTreeMap<String, Vec<String>> {
    settings.entries(path).map(|(name, values)| (name.clone(), values.texts())).collect()
}
